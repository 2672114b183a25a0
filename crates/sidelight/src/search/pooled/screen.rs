//! Leaves out side data that is noise. Among its many candidates, one would suit a few labels by luck, and the scores would flatter it.
//!
//! Side data can teach in two ways. The inputs may predict it, which every row with side data can show. Or it may explain what the inputs
//! leave of the labels, so that a teacher learns their effect with less noise.

use crate::learners::TrainingRows;
use crate::linear::{Embedding, RidgePath, association_leads, default_gamma};
use crate::patterns::Direct;
use crate::side::Space;
use crate::{Error, Result, Run};

const ROWS: usize = 2000;
/// With fewer rows the test would miss real side data, so it passes everything.
const MIN_ROWS: usize = 40;
/// A bound on the chance that columns of noise pass one test. That is so small that the labels' part in it flatters no score.
const FALSE_PASSES: f64 = 0.02;

/// What some side column goes with.
#[derive(Clone, Copy, PartialEq)]
pub enum SideRelation {
    Inputs,
    /// What the inputs leave of the labels. Only a teacher that sees both can use that.
    Residuals,
    Nothing,
}

/// That of the sampled `rows`.
pub fn side_relation(rows: &TrainingRows<'_>, run: &Run) -> Result<SideRelation> {
    let side = match Space::of_side(&Direct::default().into(), &rows.sample, None, &[], run) {
        Err(Error::Input(_)) => return Ok(SideRelation::Nothing),
        side => side?,
    };
    if side.rows.len() < MIN_ROWS {
        return Ok(SideRelation::Inputs);
    }
    let least_lead = (2.0 * (side.points.columns() as f64 / FALSE_PASSES).ln()).sqrt();
    let passes = |leads: Vec<f64>| leads.into_iter().any(|lead| lead > least_lead);
    let in_sample = |places: &[usize]| places.iter().map(|&place| side.rows[place]).collect::<Vec<_>>();

    let mut order = run.random("screen").permutation(side.rows.len());
    let tested = &order[..ROWS.min(order.len())];
    let features = rows.sample.features.take_rows(&in_sample(tested));
    let embedding = Embedding::fit(&features, run)?;
    if passes(association_leads(&embedding.standardised(&features), &side.points.take_rows(tested))?) {
        return Ok(SideRelation::Inputs);
    }

    order.retain(|&place| rows.target.is_labelled(side.rows[place]));
    order.truncate(ROWS);
    if order.len() < 2 {
        return Ok(SideRelation::Nothing);
    }
    let labelled = in_sample(&order);
    let mut residuals = rows.target.dense(&labelled);
    let path = RidgePath::new(
        &embedding.standardised(&rows.sample.features.take_rows(&labelled)),
        &residuals,
        None,
    )?;
    residuals.add_scaled(-1.0, &path.leave_one_out(path.tuned_penalty()));
    residuals.scale(default_gamma(&residuals).sqrt());
    let explains = passes(association_leads(&residuals, &side.points.take_rows(&order))?);
    Ok(if explains { SideRelation::Residuals } else { SideRelation::Nothing })
}
