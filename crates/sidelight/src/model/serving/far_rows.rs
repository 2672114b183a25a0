//! Revises the scores of the rows that lie outside those of the fit: [continued](super::continuation) from its edges, and
//! damped if they are [garbled](Garbling).

use std::borrow::Cow;

use super::Serving;
use super::continuation::{self, STOPS};
use crate::Result;
use crate::features::{Bound, is_sentinel};
use crate::likelihood::Extrapolation;
use crate::matrix::Matrix;
use crate::predictor::NoTasks;
use crate::profile::{Edges, FarRows, Garbling, Profile, ScreenedRows, WayOut};
use crate::sparse::add_product;
use crate::tasks::TaskRef;

/// The rows whose stops are scored at a time.
const BLOCK_ROWS: usize = 256;

/// How the scores of one row came about, for its explanation.
pub struct Revision {
    /// The scores are the weighted sum of those of these features. If there are none, they are the row's own.
    pub stops: Vec<(f32, Vec<f32>)>,
    /// They were then multiplied by this.
    pub damping: f32,
}

impl Default for Revision {
    fn default() -> Self {
        Self { stops: Vec::new(), damping: 1.0 }
    }
}

/// What the revision of a block of rows found.
#[derive(Default)]
pub struct Findings {
    /// See [`Profile::remoteness`].
    pub remoteness: Vec<f32>,
    pub far: FarRows,
    pub screened: ScreenedRows,
    /// The first code that had a wild value, which was read as a very large or very small one.
    pub wild_code: Option<usize>,
    /// Whether a sentinel that the fit did not see has counted as missing.
    pub has_new_sentinel: bool,
    /// With each row's position in the table. Empty unless they were asked for.
    pub revisions: Vec<(usize, Revision)>,
}

impl Findings {
    /// Adds those of the next rows.
    pub fn append(&mut self, later: Self) {
        self.remoteness.extend(later.remoteness);
        self.far = self.far.joined(later.far);
        self.screened.append(later.screened);
        self.wild_code = self.wild_code.or(later.wild_code);
        self.has_new_sentinel |= later.has_new_sentinel;
        self.revisions.extend(later.revisions);
    }
}

/// Revises the rows of one table.
pub struct Reviser<'a> {
    pub serving: &'a Serving<'a>,
    pub bound: &'a Bound<'a>,
    pub profile: &'a Profile,
    pub edges: Cow<'a, Edges>,
    /// See [`Serving::task_models`].
    pub tasks: &'a [Option<TaskRef<'a>>],
    pub extrapolation: Extrapolation,
    pub keeps_revisions: bool,
}

impl Reviser<'_> {
    /// Revises the `logits` of rows with these `features`, which follow `first_row` others.
    pub fn revise(&self, first_row: usize, features: &Matrix, logits: &mut Matrix) -> Result<Findings> {
        let is_continued = self.extrapolation == Extrapolation::Continued;
        let mut found = Findings::default();
        let mut features = Cow::Borrowed(features);
        if is_continued {
            self.read_wild_values(first_row, &mut features, &mut found)?;
        }
        found.screened = ScreenedRows::among(&features, first_row, self.bound.table().rows());
        found.remoteness = features.iter_rows().map(|row| self.profile.remoteness(row)).collect();

        let mut garbling = None;
        for block in crate::linear::blocks(features.rows(), BLOCK_ROWS) {
            let mut ways = Vec::new();
            for row in block.clone() {
                if self.may_continue(first_row + row, found.remoteness[row]) {
                    ways.extend(self.edges.way_out(features.row(row)).map(|way| (row, way)));
                }
            }
            let mut continued = self.continue_rows(first_row, &ways, logits)?.into_iter().peekable();
            for row in block {
                let own = continued.next_if(|(position, _)| *position == row);
                let mut revision = own.map(|(_, revision)| revision).unwrap_or_default();
                let remoteness = found.remoteness[row];
                if remoteness > 1.0 {
                    found.far.add(features.row(row), remoteness, self.serving.model.preprocessor());
                }
                if remoteness > 1.0 && is_continued {
                    let garbling = garbling.get_or_insert_with(|| Garbling::new(self.profile, &self.edges));
                    let level = garbling.level(features.row(row), remoteness);
                    revision.damping = Garbling::damping(level, logits.row(row));
                    logits.row_mut(row).iter_mut().for_each(|logit| *logit *= revision.damping);
                }
                if self.keeps_revisions && (revision.damping < 1.0 || !revision.stops.is_empty()) {
                    found.revisions.push((first_row + row, revision));
                }
            }
        }
        Ok(found)
    }

    /// A wild value has no place, which would rank the hottest machine as an average one. This gives it the features of
    /// the last value that is not wild, unless the fit had wild values in that column, and so learned what they mean.
    fn read_wild_values(
        &self,
        first_row: usize,
        features: &mut Cow<'_, Matrix>,
        found: &mut Findings,
    ) -> Result<()> {
        let inputs = self.serving.model.preprocessor();
        let numbers: Vec<_> =
            inputs.numbers().filter(|(_, code)| !code.had_wild && !code.is_constant()).collect();
        for row in 0..features.rows() {
            for (part, code) in &numbers {
                // The feature of a value with no place is 0, so few cells need to be read again.
                if features[(row, part.features.start)] != 0.0 {
                    continue;
                }
                let value = self.bound.number(part, first_row + row)?;
                if value.is_nan() || !code.has_no_place(value) {
                    continue;
                }
                if is_sentinel(value) {
                    found.has_new_sentinel = true;
                    continue;
                }
                let [least, most] = code.bounds;
                code.write(
                    value.max(least).min(most),
                    &mut features.to_mut().row_mut(row)[part.features.clone()],
                );
                found.wild_code.get_or_insert(part.column);
            }
        }
        Ok(())
    }

    /// Returns false if the row keeps the model's own scores, wherever it lies.
    fn may_continue(&self, row: usize, remoteness: f32) -> bool {
        if self.profile.edges.is_none() && remoteness <= 1.0 {
            return false;
        }
        let Some(model) = self.serving.model.tasks() else { return true };
        // A model that mostly centres the rows of an adapted task has already moved them back among those of the fit.
        let centring = model.shared.blend.members.iter().filter(|member| member.features.centred);
        let centres = centring.map(|member| member.weight).sum::<f32>() > 0.5;
        let is_adapted = |task: TaskRef<'_>| !task.is_pooled() && !task.is_among(&model.models);
        !(centres && self.tasks[self.serving.task_of(row)].is_some_and(is_adapted))
    }

    /// Replaces the `logits` of the rows that these `ways` lead to.
    fn continue_rows(
        &self,
        first_row: usize,
        ways: &[(usize, WayOut)],
        logits: &mut Matrix,
    ) -> Result<Vec<(usize, Revision)>> {
        if ways.is_empty() {
            return Ok(Vec::new());
        }
        let at_stops = self.score_stops(first_row, ways)?;
        let mut revisions = Vec::new();
        for (at, (row, way)) in ways.iter().enumerate() {
            let scores = at_stops.view().row_range(at * STOPS.len()..(at + 1) * STOPS.len()).to_matrix();
            let weights = match self.extrapolation {
                Extrapolation::Guarded => continuation::of_regressor(&scores, logits[(*row, 0)]),
                Extrapolation::Continued => Some(continuation::of_classifier(&scores, way.distance)),
            };
            let Some(weights) = weights else { continue };
            for (output, logit) in logits.row_mut(*row).iter_mut().enumerate() {
                *logit =
                    weights.iter().zip(scores.iter_rows()).map(|(weight, own)| weight * own[output]).sum();
            }
            if self.keeps_revisions {
                let used = weights.into_iter().zip(STOPS).filter(|(weight, _)| *weight != 0.0);
                let stops = used.map(|(weight, stop)| (weight, way.at(stop))).collect();
                revisions.push((*row, Revision { stops, damping: 1.0 }));
            }
        }
        Ok(revisions)
    }

    /// The logits at each stop of each of the `ways`, under the model of the row's task.
    fn score_stops(&self, first_row: usize, ways: &[(usize, WayOut)]) -> Result<Matrix> {
        let scorer = self.serving.model.scorer()?;
        let mut features = Matrix::zeros(0, scorer.preprocessor.width());
        let mut rows = Vec::new();
        for (row, way) in ways {
            for stop in STOPS {
                features.push_row(&way.at(stop));
                rows.push(first_row + row);
            }
        }
        let Some(model) = self.serving.model.tasks() else {
            return scorer.dense_logits(&features, &NoTasks);
        };
        let tasks = rows.iter().map(|&row| self.tasks[self.serving.task_of(row)]).collect();
        let mut logits = scorer.dense_logits(&features, &model.shared.block_tasks(tasks))?;
        if let Some(map) = scorer.sparse {
            for (at, (row, _)) in ways.iter().enumerate() {
                let (_, sparse) = self.bound.without_embeddings(first_row + row..first_row + row + 1)?;
                for stop in at * STOPS.len()..(at + 1) * STOPS.len() {
                    add_product(sparse.row(0), &map.sparse, logits.row_mut(stop));
                }
            }
        }
        Ok(logits)
    }
}
