//! Finds the columns of new rows that no longer go with the others, and what the rows would be if they did.
//!
//! Each [relation](Relation) is tested by the share of rows beyond its bounds. One faulty column also raises the residuals of those
//! that follow it. So the worst column is replaced by what the others imply, and then the next, until no test fails.

use super::Novelty;
use super::conditional::Conditional;
use super::difference::{MIN_SHIFT, RARE, evidence};
use super::relations::{Relation, share_beyond, timeless_positions};
use crate::features::Preprocessor;
use crate::linear::mean_row;
use crate::matrix::Matrix;
use crate::{Result, Run};

/// The most that rows from the same table are flagged by chance.
const FALSE_ALARMS: f64 = 0.01;
/// The least rise that is worth reporting in the share of rows beyond each bound: as for a column's bulk, and for its strays.
const MIN_RISES: [f64; 2] = [MIN_SHIFT, RARE];
/// If replacing this many parts does not mend the rows, the change is one of the table as a whole. Each costs a pass over the rows.
const MAX_CULPRITS: usize = 8;

/// A change in how the columns go together.
pub struct BrokenRelations {
    /// The parts that are chiefly involved, the worst first.
    pub parts: Vec<usize>,
    /// The share of the rows in which it shows. More may be touched, since a wrong value can happen to fit.
    pub share: f64,
    /// The timeless features of the rows, with the columns that have a finding of their own replaced.
    pub given: Matrix,
    /// The same as they would be without the change. There is a version for each way to account for it.
    pub mended: Vec<Matrix>,
}

/// A relation that fails its test.
#[derive(Clone)]
struct Failure<'a> {
    relation: &'a Relation,
    share: f64,
    /// Each row's residual over the first bound.
    ratios: Vec<f64>,
    /// The mean of `ln(1 + ratio)`, which no single row dominates.
    severity: f64,
}

/// Different new rows, and what they are compared with.
pub struct RelationTest<'a> {
    pub preprocessor: &'a Preprocessor,
    pub novelty: &'a Novelty,
    pub relations: &'a [Relation],
    /// The mean of each timeless feature in the fit, and those features of the rows.
    pub centre: &'a [f32],
    pub features: &'a Matrix,
    pub copies: &'a [f64],
    /// The independent rows that they would be worth without tasks.
    pub rows: f64,
    /// Those of them in the task of an average row; 0 if they have no tasks.
    pub task_size: f64,
    pub run: &'a Run,
}

impl<'a> RelationTest<'a> {
    /// The change that is left when the `explained` parts, which have findings of their own, are set aside.
    pub fn find(&self, explained: &[usize]) -> Result<Option<BrokenRelations>> {
        let given = self.replaced(explained)?;
        let tested = self.relations.iter().filter(|relation| !explained.contains(&relation.part));
        let failures = self.failures(&given, tested)?;
        let Some(share) = failures.iter().map(|one| one.share).reduce(f64::max) else { return Ok(None) };
        let Some(culprits) = self.culprits(&failures, explained, &[], MAX_CULPRITS)? else {
            let parts: Vec<usize> = failures.iter().map(|one| one.relation.part).collect();
            let smoothed = in_touched_rows(self.each_replaced(&given, &parts)?, &given, &failures, &parts);
            let mended = vec![smoothed, self.recentred(&given)];
            return Ok(Some(BrokenRelations { parts, share, given, mended }));
        };
        // Of two columns that only follow each other, either may be the faulty one.
        let rivals = self.culprits(&failures, explained, &culprits, culprits.len())?;
        let suspects: Vec<Vec<usize>> = [culprits].into_iter().chain(rivals).collect();
        let mut mended = Vec::new();
        for parts in &suspects {
            mended.push(in_touched_rows(
                self.replaced(&[explained, parts].concat())?,
                &given,
                &failures,
                parts,
            ));
        }
        Ok(Some(BrokenRelations { parts: suspects.concat(), share, given, mended }))
    }

    /// At `most` so many parts, none of them `spared`, whose replacement ends all the `failures`.
    fn culprits(
        &self,
        failures: &[Failure<'a>],
        explained: &[usize],
        spared: &[usize],
        most: usize,
    ) -> Result<Option<Vec<usize>>> {
        let mut culprits = Vec::new();
        let mut left = failures.to_vec();
        while !left.is_empty() {
            let worst = left.iter().map(|one| one.relation.part).find(|part| !spared.contains(part));
            let Some(worst) = worst.filter(|_| culprits.len() < most) else { return Ok(None) };
            culprits.push(worst);
            let tested = failures.iter().map(|one| one.relation).filter(|own| !culprits.contains(&own.part));
            left = self.failures(&self.replaced(&[explained, &culprits].concat())?, tested)?;
        }
        Ok(Some(culprits))
    }

    /// The features, with those of these `parts` replaced by what the remaining ones imply.
    fn replaced(&self, parts: &[usize]) -> Result<Matrix> {
        let positions = timeless_positions(self.preprocessor);
        let hidden: Vec<usize> = parts.iter().flat_map(|&part| positions[part].iter().copied()).collect();
        let mut features = self.features.clone();
        Conditional::new(self.novelty, self.features).fill(&hidden, &mut features)?;
        Ok(features)
    }

    /// The `given` features, with those of each of the `parts` replaced by what all others imply, the other `parts` included.
    fn each_replaced(&self, given: &Matrix, parts: &[usize]) -> Result<Matrix> {
        let positions = timeless_positions(self.preprocessor);
        let conditional = Conditional::new(self.novelty, given);
        let mut features = given.clone();
        for &part in parts {
            conditional.fill(&positions[part], &mut features)?;
        }
        Ok(features)
    }

    /// The `given` features, moved so that their mean is the fit's. The residuals miss the part of a change that lies along the
    /// components, which is often the part that a model reads. If it is alike in all rows, as in a shifted spectrum, the mean shows it.
    fn recentred(&self, given: &Matrix) -> Matrix {
        let weights: Vec<f32> = self.copies.iter().map(|&copies| copies as f32).collect();
        let mean = mean_row(given, Some(&weights));
        let offset: Vec<f32> = self.centre.iter().zip(mean).map(|(centre, mean)| centre - mean).collect();
        let mut features = given.clone();
        features.add_to_rows(&offset);
        features
    }

    /// Those of the `tested` relations that rows with these `features` break, the worst first.
    fn failures(
        &self,
        features: &Matrix,
        tested: impl Iterator<Item = &'a Relation>,
    ) -> Result<Vec<Failure<'a>>> {
        self.run.check()?;
        let positions = timeless_positions(self.preprocessor);
        let conditional = Conditional::new(self.novelty, features);
        let mut failures = Vec::new();
        for relation in tested {
            let residuals = conditional.residuals(&positions[relation.part])?;
            if let Some(share) = self.broken_share(relation, &residuals) {
                let ratios: Vec<f64> = residuals.iter().map(|own| own / relation.bounds[0]).collect();
                let severity = ratios.iter().map(|ratio| ratio.ln_1p()).sum::<f64>() / ratios.len() as f64;
                failures.push(Failure { relation, share, ratios, severity });
            }
        }
        failures.sort_by(|a, b| b.severity.total_cmp(&a.severity));
        Ok(failures)
    }

    /// If clearly more of the `residuals` are beyond a bound than in the fit: the least share of changed rows that accounts for it.
    fn broken_share(&self, relation: &Relation, residuals: &[f64]) -> Option<f64> {
        let min_evidence = ((MIN_RISES.len() * self.relations.len()) as f64 / FALSE_ALARMS).ln();
        let new_rows = self.rows / (1.0 + (self.task_size - 1.0).max(0.0) * relation.task_share);
        let at_bound = |at: usize| {
            let was = relation.shares[at];
            let is = share_beyond(relation.bounds[at], residuals, self.copies);
            let is_clear =
                is - was >= MIN_RISES[at] && evidence([was, is], [relation.rows, new_rows]) > min_evidence;
            is_clear.then(|| (is - was) / (1.0 - was))
        };
        (0..MIN_RISES.len()).filter_map(at_bound).reduce(f64::max)
    }
}

/// The `mended` features in the rows where these `parts` are beyond their bounds on average, and elsewhere the `given` ones.
fn in_touched_rows(mut mended: Matrix, given: &Matrix, failures: &[Failure<'_>], parts: &[usize]) -> Matrix {
    let involved: Vec<_> = failures.iter().filter(|one| parts.contains(&one.relation.part)).collect();
    for row in 0..given.rows() {
        if involved.iter().map(|one| one.ratios[row]).sum::<f64>() <= involved.len() as f64 {
            mended.row_mut(row).copy_from_slice(given.row(row));
        }
    }
    mended
}
