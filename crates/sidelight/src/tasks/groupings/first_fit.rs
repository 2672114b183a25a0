//! The groupings' effects before there is a shared model. A linear model stands in for that, and is fitted with them.

use super::grouped_rows::{GroupedRows, shared_columns};
use super::mixed_model::{Solution, Variances};
use super::slopes::Slopes;
use super::{Grouping, Groupings};
use crate::encoder::FittedEncoder;
use crate::linear::{Affine, Moments, principal_components};
use crate::matrix::Matrix;
use crate::predictor::{Predictor, Weighted, head_to_run};
use crate::tasks::effects::score_per_residual;
use crate::tasks::{
    Basis, Centring, Features, HeadLearner, Labelled, Reader, SharedModel, Task, TaskSample, sample_sizes,
};
use crate::{Result, Run};

/// Past this many features, the linear model and the slopes read the leading principal components of so many rows.
pub const MAX_FEATURES: usize = 64;
const COMPONENT_ROWS: usize = 6000;
/// Slopes and intercepts are fitted in turn, this many times.
const ROUNDS: usize = 3;

/// The groupings' effects, and what it takes to fit them again without some tasks.
pub struct FirstFit {
    groupings: Groupings,
    model: LinearModel,
}

/// The rows, and all that is settled about their effects.
struct LinearModel {
    data: GroupedRows,
    /// The features that the slopes are on.
    basis: Basis,
    variances: Variances,
    /// For each grouping; `None` if it has only intercepts.
    slopes: Vec<Option<Slopes>>,
    classifies: bool,
    learner: HeadLearner,
}

/// Each level's effect, by grouping.
type Heads = Vec<Vec<Affine>>;

impl FirstFit {
    /// Fits the effects to the `sample`. It is `None` unless its tasks share levels, and several of them have labels.
    pub fn new(
        reader: &Reader,
        sample: &TaskSample,
        centring: &Centring,
        learner: HeadLearner,
        run: &Run,
    ) -> Result<Option<Self>> {
        if reader.id_columns.is_empty() || sample.sources < 2 {
            return Ok(None);
        }
        let columns = shared_columns(&sample.tasks, reader);
        if columns.is_empty() {
            return Ok(None);
        }
        let basis = linear_basis(reader, centring, sample.representative(), run)?;
        let data = GroupedRows::new(&sample.tasks, columns, &basis, learner)?;
        let mut model = LinearModel {
            variances: data.even_variances(),
            slopes: data.columns.iter().map(|_| None).collect(),
            classifies: reader.classifies(),
            data,
            basis,
            learner,
        };
        model.learn_variances_and_slopes(run)?;
        Ok(Some(Self { groupings: model.groupings(&model.data.rows.weights)?, model }))
    }

    /// The `sample` as the members learn from it: numbers are less their levels' effects.
    ///
    /// Classes stay as they are, so it is `None` for them. There the effects [make up](LinearModel::remove_pooled_part) for what
    /// the members take of them.
    pub fn for_members(&self, sample: &TaskSample) -> Result<Option<TaskSample>> {
        if self.model.classifies {
            return Ok(None);
        }
        let mut sample = sample.clone();
        for task in &mut sample.tasks {
            if let Some(Labelled { inputs, targets, .. }) = &mut task.labelled {
                self.groupings.add_effects(&task.id, inputs, &self.model.basis, -1.0, targets)?;
            }
        }
        Ok(Some(sample))
    }

    /// For each of the `held_out` tasks, the effects on some of its rows, as the other tasks' labels up to the time `cutoff` give them.
    pub fn held_out_effects(&self, held_out: &[(&str, Matrix)], cutoff: Option<f64>) -> Result<Vec<Matrix>> {
        let GroupedRows { ids, ranges, rows, .. } = &self.model.data;
        let hidden: std::collections::HashSet<&str> = held_out.iter().map(|(id, _)| *id).collect();
        let mut weights = rows.weights.to_vec();
        for (id, own_rows) in ids.iter().zip(ranges) {
            let is_hidden = hidden.contains(id.as_str());
            for row in own_rows.clone() {
                if is_hidden || cutoff.is_some_and(|cutoff| rows.history.time(row) > cutoff) {
                    weights[row] = 0.0;
                }
            }
        }
        let groupings = self.model.groupings(&weights)?;
        let effects_on = |(id, inputs): &(&str, Matrix)| {
            let mut effects = Matrix::zeros(inputs.rows(), rows.targets.columns());
            groupings.add_effects(id, inputs, &self.model.basis, 1.0, &mut effects)?;
            Ok(effects)
        };
        held_out.iter().map(effects_on).collect()
    }

    /// Makes the effects a part of `shared`. Each grouping is one more table of heads, after those of the tasks.
    pub fn add_to(&self, shared: &mut SharedModel) {
        let model = &self.model;
        let mut groupings = self.groupings.clone();
        let mut basis = model.basis.clone();
        if !model.classifies && model.slopes.iter().all(Option::is_none) {
            // A head needs some feature, and one is enough to hold slopes of 0.
            for grouping in &mut groupings.each {
                grouping.heads = grouping.heads.take_columns(&[0, basis.width()]);
            }
            basis.encoder = FittedEncoder::Chain(vec![FittedEncoder::Columns(0..1)]);
        }
        // A basis is found by its features, and the first counts. So that of any later effects must come before this one.
        if shared.effects(false).is_none() {
            shared.add_default_basis();
        }
        groupings.basis = shared.add_basis(basis);
        let first_table = shared.table_bases().len();
        let terms = (first_table..first_table + groupings.each.len()).map(|table| Weighted {
            weight: 1.0,
            predictor: Predictor::PerTask { encoder: groupings.basis, table, fallback: None },
        });
        if let Some(members) = shared.members_mut() {
            members.extend(terms);
        }
        shared.groupings = Some(groupings);
    }
}

/// The features themselves, or their leading components. An encoder's outputs are left out, since they may have seen the side
/// data of tasks that will be held out.
fn linear_basis(reader: &Reader, centring: &Centring, tasks: &[Task], run: &Run) -> Result<Basis> {
    let features = Features { without_side: reader.has_side_columns(), ..Features::default() };
    let basis = Basis::fit(features, reader, centring, tasks, run)?;
    if basis.width() <= MAX_FEATURES {
        return Ok(basis);
    }
    let mut rows = Matrix::zeros(0, basis.width());
    for (task, count) in sample_sizes(&tasks.iter().map(Task::rows).collect::<Vec<_>>(), COMPONENT_ROWS) {
        rows.append_rows(&basis.encoder.transform(&tasks[task].rows().head(count))?);
    }
    let (projection, _) = principal_components(&rows, MAX_FEATURES, run)?;
    let mut steps = if basis.encoder.is_identity() { Vec::new() } else { basis.encoder.parts().to_vec() };
    steps.push(FittedEncoder::Affine(projection));
    Ok(Basis::of_steps(features, steps, reader.width(), basis.spread))
}

impl LinearModel {
    /// Learns the variances, and gives slopes to each grouping that the labels support them in, the coarsest first.
    fn learn_variances_and_slopes(&mut self, run: &Run) -> Result<()> {
        let weights = self.data.rows.weights.to_vec();
        let mut heads = self.blank_heads();
        self.learn_variances(&heads)?;
        for grouping in 0..self.slopes.len() {
            run.check()?;
            let residuals = self.refit_intercepts(&mut heads, &weights)?;
            let level_variance = self.variances.groupings[grouping] / self.variances.noise;
            self.slopes[grouping] = Slopes::if_supported(&self.data, grouping, &residuals, level_variance)?;
            if self.slopes[grouping].is_some() {
                heads = self.fit(&weights)?;
                self.learn_variances(&heads)?;
            }
        }
        Ok(())
    }

    fn learn_variances(&mut self, heads: &Heads) -> Result<()> {
        let sums = self.data.sums(&self.targets_less_slopes(heads), &self.data.rows.weights);
        self.variances = sums.learn_variances(self.variances.clone(), self.data.variance)?;
        Ok(())
    }

    fn blank_heads(&self) -> Heads {
        let outputs = self.data.rows.targets.columns();
        let blank = Affine::new(Matrix::zeros(self.basis.width(), outputs), vec![0.0; outputs]);
        self.data.levels.iter().map(|levels| vec![blank.clone(); levels.count]).collect()
    }

    /// The effects for these `weights` of the rows, by backfitting.
    fn fit(&self, weights: &[f32]) -> Result<Heads> {
        let mut heads = self.blank_heads();
        let mut residuals = self.refit_intercepts(&mut heads, weights)?;
        if self.slopes.iter().all(Option::is_none) {
            return Ok(heads);
        }
        for _ in 0..ROUNDS {
            for (slopes, heads) in self.slopes.iter().zip(&mut heads) {
                if let Some(slopes) = slopes {
                    slopes.refit(&self.data, weights, heads, &mut residuals)?;
                }
            }
            residuals = self.refit_intercepts(&mut heads, weights)?;
        }
        Ok(heads)
    }

    /// Gives `heads` the best intercepts for their slopes. Returns what the whole model, with the tasks' own intercepts, leaves of each row.
    fn refit_intercepts(&self, heads: &mut Heads, weights: &[f32]) -> Result<Matrix> {
        let mut residuals = self.targets_less_slopes(heads);
        let sums = self.data.sums(&residuals, weights);
        let solutions = sums.solve(&self.variances)?;
        for (output, Solution { coefficients, intercepts, residuals: task_residuals }) in
            solutions.iter().enumerate()
        {
            for (heads, intercepts) in heads.iter_mut().zip(intercepts) {
                for (head, &intercept) in heads.iter_mut().zip(intercepts) {
                    head.bias[output] = intercept as f32;
                }
            }
            for (task, rows) in self.data.ranges.iter().enumerate() {
                let own_share = self.variances.task * self.variances.precision_of_mean(sums.weights[task]);
                let fitted_mean = sums.targets[(output, task)] - (1.0 - own_share) * task_residuals[task];
                for row in rows.clone() {
                    let features = self.data.rows.inputs.row(row).iter().zip(sums.features.row(task));
                    let distances = features.map(|(&value, mean)| f64::from(value) - mean);
                    let from_mean: f64 =
                        distances.zip(coefficients).map(|(distance, slope)| distance * slope).sum();
                    residuals[(row, output)] -= (fitted_mean + from_mean) as f32;
                }
            }
        }
        Ok(residuals)
    }

    /// What the levels of its task add to each row.
    fn effects_on_rows(&self, heads: &Heads) -> Matrix {
        let Labelled { inputs, targets, .. } = &self.data.rows;
        let mut all = Matrix::zeros(0, targets.columns());
        for (task, rows) in self.data.ranges.iter().enumerate() {
            let features = inputs.view().row_range(rows.clone()).to_matrix();
            let mut effects = Matrix::zeros(rows.len(), targets.columns());
            for (heads, levels) in heads.iter().zip(&self.data.levels) {
                effects.add_scaled(1.0, &heads[levels.of_task[task]].apply(&features));
            }
            all.append_rows(&effects);
        }
        all
    }

    fn targets_less_slopes(&self, heads: &Heads) -> Matrix {
        let mut targets = self.data.rows.targets.clone();
        if self.slopes.iter().any(Option::is_some) {
            let mut slopes = heads.clone();
            for head in slopes.iter_mut().flatten() {
                head.bias.fill(0.0);
            }
            targets.add_scaled(-1.0, &self.effects_on_rows(&slopes));
        }
        targets
    }

    /// A pooled model of the labels themselves contains whatever the features can tell of the effects. This takes the linear part
    /// of that out of the first grouping, lest it count twice.
    fn remove_pooled_part(&self, heads: &mut Heads, weights: &[f32]) -> Result<()> {
        let moments = Moments::of(&self.data.rows.inputs, &self.effects_on_rows(heads), Some(weights));
        let pooled_part = moments.ridge(self.data.spread)?;
        for head in &mut heads[0] {
            head.add_scaled(-1.0, &pooled_part);
        }
        Ok(())
    }

    /// The effects for these `weights` of the rows, as a model holds them.
    fn groupings(&self, weights: &[f32]) -> Result<Groupings> {
        let mut heads = self.fit(weights)?;
        if self.classifies && weights.iter().any(|&weight| weight > 0.0) {
            self.remove_pooled_part(&mut heads, weights)?;
        }
        let scores = self.data.rows.targets.columns();
        let uncertainties = self.variances.uncertainties(&self.data.levels, &self.data.task_weights(weights));
        let grouping = |at: usize| {
            let runs: Vec<Vec<f32>> = heads[at].iter().map(head_to_run).collect();
            let mut heads = Matrix::new(runs.len(), runs[0].len(), runs.concat());
            heads.scale(score_per_residual(self.learner, scores) as f32);
            Grouping {
                column: self.data.columns[at],
                levels: self.data.level_names[at].clone(),
                heads,
                uncertainties: uncertainties.of_levels[at].clone(),
                variance: self.variances.groupings[at],
                slope_variance: self.slopes[at]
                    .as_ref()
                    .map_or(0.0, |slopes| slopes.prior.slopes * slopes.prior.noise),
            }
        };
        Ok(Groupings {
            each: (0..heads.len()).map(grouping).collect(),
            basis: 0,
            task_variance: self.variances.task,
            noise: self.variances.noise,
            usual_uncertainty: uncertainties.usual,
        })
    }
}
