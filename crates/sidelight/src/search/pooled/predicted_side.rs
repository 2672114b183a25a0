//! The direct pattern's first stage by any learner: the side data is predicted from the inputs, and set beside them.

use std::sync::Arc;

use super::{Member, Options, PooledInputs};
use crate::data::Target;
use crate::encoder::FittedEncoder;
use crate::layout::Layout;
use crate::learners::{Encoded, Fold, LearnerInputs, Penalty, PerFold, Targets};
use crate::likelihood::Family;
use crate::linear::principal_components;
use crate::matrix::Matrix;
use crate::search::candidates::Listed;
use crate::side::{MainLoss, PatternKind, Space};
use crate::{Result, Run};

/// Wider side data is cut to this many principal components, since trees cost in line with their outputs.
const MAX_COLUMNS: usize = 22;

/// Learns `part`, which names a side learner, without the side data that `fold` withholds.
pub fn predicted_side(
    part: &Member,
    inputs: &PooledInputs<'_>,
    options: &Options,
    fold: &Fold,
    run: &Run,
) -> Result<Encoded> {
    let problem = inputs.rows.sample_without(fold);
    let pattern = &part.pattern[0];
    let Space { rows, mut points } = Space::of_side(pattern, &problem, None, &[], run)?;
    if points.columns() > MAX_COLUMNS {
        points = principal_components(&points, MAX_COLUMNS, run)?.0.apply(&points);
    }
    let seen =
        Encoded { layout: problem.layout.clone(), ..Encoded::plain(problem.features.take_rows(&rows)) };
    let learner = (Listed::find(part.side_learner.as_deref(), MainLoss::Squared)?.prepare)(LearnerInputs {
        encoded: Arc::new(PerFold::shared(seen)),
        folds: &[],
        fixed_weights: None,
        penalty: Penalty::Auto,
        context: options.context(MainLoss::Squared),
    })?;
    let weights: Vec<f32> = rows.iter().map(|&row| problem.weight(row)).collect();
    let targets = Targets {
        labels: &Target::new(Family::NORMAL, vec![f32::NAN; rows.len()]),
        soft: Some(&points),
        weights: &weights,
    };
    let mut encoder = learner.fit(None, &targets, run)?.into_encoder();
    let mut layout = Layout::default();
    if matches!(&pattern.kind, PatternKind::Direct(direct) if direct.with_inputs) {
        encoder = FittedEncoder::Beside(vec![FittedEncoder::Identity(problem.features.columns()), encoder]);
        layout = Layout::clone(&problem.layout());
    }
    Ok(Encoded {
        features: encoder.transform(&problem.features)?,
        encoder: Arc::new(encoder),
        layout: Some(layout.with_side(points.columns()).into()),
        ..Encoded::plain(Matrix::default())
    })
}
