//! How each candidate of a side model's search does on fresh rows. `benchmarks/priors.py` tries other priors on it.

use serde::{Deserialize, Serialize};

use crate::data::{Labels, Scoring, Table};
use crate::fit::{Coded, Dataset};
use crate::matrix::Matrix;
use crate::search::{
    EnsembleSize, EnsembleWeights, HeldOut, SideInputs, SideOptions, side_candidates, try_members,
};
use crate::{Error, Result, Run};

/// Every candidate's evidence for the labelled rows, out of fold, and for the fresh ones.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CandidateTrial {
    /// Each candidate's name, whatever the kind of label.
    pub roles: Vec<String>,
    rows: [HeldOut; 2],
    evidence: [Vec<Matrix>; 2],
}

impl CandidateTrial {
    /// Runs the default search on `data`, and scores the `fresh` rows, which have these `labels`.
    pub fn run(data: &Dataset<'_>, fresh: &Table<'_>, labels: &Labels, run: &Run) -> Result<Self> {
        let options = &SideOptions::default();
        run.install(|| {
            let coded = Coded::new(data, options, run)?;
            let coding = coded.coding.as_ref().ok_or_else(|| Error::Input("a trial needs labels".into()))?;
            let (problem, (dense, sparse)) = (coded.problem(), coded.preprocessor.views(fresh, run)?);
            let inputs = SideInputs::new(&problem, options.effort, run)?;
            let members = side_candidates(&inputs, options, run)?.members;
            let inputs = inputs.with_folds_for(&members, run);
            let (folds, mut roles, mut evidence) =
                (inputs.split.all_folds(), Vec::new(), [Vec::new(), Vec::new()]);
            let outcomes = try_members(&members, &inputs, options, run, |candidate, run| {
                let fitted = candidate.fit_all(run)?;
                let mut scores = fitted.scores(&dense, None)?;
                sparse
                    .iter()
                    .zip(&fitted.sparse)
                    .for_each(|(rows, map)| rows.matrix.add_product(map, &mut scores));
                Ok((
                    candidate.member.role(),
                    candidate.out_of_fold(&folds, &inputs.rows.target, run)?,
                    scores,
                ))
            })?;
            for (role, out_of_fold, scores) in outcomes.into_iter().flatten() {
                roles.push(role);
                evidence[0].push(out_of_fold);
                evidence[1].push(scores);
            }
            let fresh =
                HeldOut::new(coding.encode(labels)?, vec![1.0; labels.len()], (0..labels.len()).collect());
            Ok(Self { roles, rows: [inputs.held_out(&folds), fresh], evidence })
        })
    }

    fn weights(&self, rows: usize, priors: &[f32]) -> EnsembleWeights {
        let evidence: Vec<&Matrix> = self.evidence[rows].iter().collect();
        EnsembleWeights::fit(&evidence, priors, &self.rows[rows], Scoring::Auto, EnsembleSize::SINGLE_MODEL)
    }

    /// The share that each candidate would get if the fresh rows' labels chose.
    pub fn earned_shares(&self) -> Vec<f32> {
        self.weights(1, &vec![1.0; self.roles.len()]).shares
    }

    /// The Brier score or the squared error, on the fresh rows, of the ensemble that the search chooses under these `priors`.
    pub fn loss(&self, priors: &[f32]) -> f64 {
        let logits = self
            .weights(0, priors)
            .apply(&self.evidence[1].iter().collect::<Vec<_>>(), &self.rows[0].log_shares);
        let scoring =
            if logits.columns() > 1 { Scoring::NegBrierScore } else { Scoring::NegMeanSquaredError };
        -scoring.terms(&logits, &self.rows[1].target, None).iter().sum::<f64>() / logits.rows() as f64
    }
}
