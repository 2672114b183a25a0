//! The groupings' effects in the user's units.

use serde::Serialize;

use super::Grouping;
use crate::data::{TargetCoding, natural_order};
use crate::linear::{dot, product};
use crate::matrix::Matrix;
use crate::predictor::Predictor;
use crate::tasks::SharedModel;
use crate::tasks::effects::score_per_residual;

/// How the levels of one column of the task differ. Sizes are in the label's units, in its logarithm under a log link, or in logits.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct GroupingSummary {
    /// The column's position in a task's id.
    pub column: usize,
    /// The standard deviation of its levels' intercepts.
    pub deviation: f64,
    /// That of what their slopes add to a typical row; 0 if the labels support no slopes.
    pub slope_deviation: f64,
    /// Each level that has labels, in order.
    pub levels: Vec<LevelEffect>,
}

/// What one level adds to the scores of a task.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct LevelEffect {
    /// The column's value.
    pub level: String,
    /// One number, or one for each of three or more classes. Of two classes, it is the logit of the second.
    pub intercepts: Vec<f64>,
}

impl SharedModel {
    /// One summary for each grouping, in the order of their columns.
    pub fn grouping_summaries(&self) -> Vec<GroupingSummary> {
        let scores = self.reader.scores();
        let (unit, mixing) = match (&self.reader.coding, &self.predictor) {
            (Some(TargetCoding::Numbers { scale, .. }), _) => (*scale, None),
            (Some(TargetCoding::Amounts { likelihood, map, .. }), _) => {
                (map.log_slope(likelihood, 0.0), None)
            }
            (_, Predictor::Calibrated { calibration, .. }) => {
                (calibration.inverse_temperature.into(), calibration.mixing.as_ref())
            }
            _ => (1.0, None),
        };
        let residual_unit = unit * score_per_residual(self.learner, scores);
        let length = |all: &Matrix| f64::from(dot(all.values(), all.values())).sqrt();
        let summarise = |grouping: &Grouping| {
            let columns: Vec<usize> =
                (0..scores).map(|score| grouping.intercept_column(score, scores)).collect();
            let mut intercepts = grouping.heads.take_columns(&columns);
            // The deviations grow as much as the classes' mixing stretches the intercepts.
            let mut stretch = 1.0;
            if let Some(mixing) = mixing {
                let mixed = product(intercepts.view(), mixing.view());
                stretch = length(&mixed) / length(&intercepts).max(f64::MIN_POSITIVE);
                intercepts = mixed;
            }
            let effect = |(level, own): (&String, &[f32])| LevelEffect {
                level: level.clone(),
                intercepts: own.iter().map(|&intercept| unit * f64::from(intercept)).collect(),
            };
            let mut levels: Vec<LevelEffect> =
                grouping.levels.iter().zip(intercepts.iter_rows()).map(effect).collect();
            levels.sort_by(|a, b| natural_order(&a.level, &b.level));
            GroupingSummary {
                column: grouping.column,
                deviation: stretch * residual_unit * grouping.variance.sqrt(),
                slope_deviation: stretch * residual_unit * grouping.slope_variance.sqrt(),
                levels,
            }
        };
        let mut all: Vec<GroupingSummary> =
            self.groupings.iter().flat_map(|groupings| &groupings.each).map(summarise).collect();
        all.sort_by_key(|summary| summary.column);
        all
    }
}
