//! Solves the groupings' intercepts again, from the sums that every labelled task keeps.
//!
//! A task keeps the weight of its labels, and their mean residual without its own effect. With its levels' intercepts added back,
//! that is what the shared model leaves of them, and all that the [mixed model](super::mixed_model) needs. When a task's levels
//! move, its own intercept gives back the share of the move that its labels had settled.

use super::grouped_rows::CONSTANT_PRECISION;
use super::mixed_model::{Levels, Solution, TaskSums};
use super::{Grouping, Groupings, levels_in};
use crate::Result;
use crate::data::Categories;
use crate::linear::dot;
use crate::matrix::Matrix;
use crate::tasks::effects::score_per_residual;
use crate::tasks::{EffectSums, Effects, HeadLearner, LabelSums, SharedModel, TaskModels, fade};

/// A task whose labels have given it an effect.
struct LabelledTask {
    /// Among all tasks.
    position: usize,
    /// The time of its latest label.
    latest: f64,
    sums: EffectSums,
}

impl SharedModel {
    /// Fits the groupings' intercepts to the labels of all `models`, and adjusts the tasks' own effects to them. A fit
    /// `learns_variances` too, while an update keeps them. Nothing happens if it has no groupings.
    pub fn settle_groupings(&mut self, models: &mut TaskModels, learns_variances: bool) -> Result<()> {
        let (Some(mut groupings), Some(effects)) = (self.groupings.clone(), self.effects(false)) else {
            return Ok(());
        };
        let tasks = labelled_tasks(models);
        if tasks.is_empty() {
            return Ok(());
        }
        let scores = self.reader.scores();
        let step = score_per_residual(self.learner, scores);
        let ids: Vec<Vec<String>> = tasks
            .iter()
            .map(|task| Categories::split_id(&models.assignments.tasks()[task.position]))
            .collect();
        let levels: Vec<Levels> =
            groupings.each.iter_mut().map(|grouping| grouping.take_levels(&ids)).collect();

        let mut targets = groupings.summed_intercepts(&levels, scores);
        targets.scale(step.recip());
        for (place, task) in tasks.iter().enumerate() {
            for (output, residual) in task.sums.residual.iter().enumerate() {
                targets[(output, place)] += residual;
            }
        }
        let now = tasks.iter().map(|task| task.latest).fold(f64::MIN, f64::max);
        let faded_weight =
            |task: &LabelledTask| task.sums.weight * fade(task.latest, now, self.blend.half_life);
        let sums = TaskSums {
            levels: &levels,
            weights: tasks.iter().map(faded_weight).collect(),
            features: Matrix::from_fn(tasks.len(), 1, |_, _| 1.0),
            feature_precisions: vec![CONSTANT_PRECISION],
            targets,
            within: None,
        };

        let mut variances = groupings.variances();
        if learns_variances {
            // The shared model may leave less noise than the linear one did.
            if effects.noise > 0.0 {
                variances.noise = effects.noise;
            }
            let values = sums.targets.values();
            let total = variances.noise + dot(values, values) / values.len() as f64;
            variances = sums.learn_variances(variances, total)?;
        }
        let solutions = sums.solve(&variances)?;
        let uncertainties = variances.uncertainties(&levels, &sums.weights);
        for (at, grouping) in groupings.each.iter_mut().enumerate() {
            grouping.set_intercepts(at, &solutions, step);
            grouping.variance = variances.groupings[at];
            grouping.uncertainties = uncertainties.of_levels[at].clone();
        }
        if learns_variances {
            groupings.task_variance = variances.task;
            groupings.noise = variances.noise;
            groupings.usual_uncertainty = uncertainties.usual;
        }

        let own_prior =
            Effects { level: variances.task / variances.noise, noise: variances.noise, ..effects };
        self.adjust_own_effects(models, &tasks, &solutions, &own_prior);
        self.groupings = Some(groupings);
        Ok(())
    }

    /// Gives each of the `tasks` the intercept that suits what the `solutions` leave of its labels.
    fn adjust_own_effects(
        &self,
        models: &mut TaskModels,
        tasks: &[LabelledTask],
        solutions: &[Solution],
        prior: &Effects,
    ) {
        let step = score_per_residual(self.learner, solutions.len());
        let intercepts = |sums: &EffectSums| -> Vec<f64> {
            let evidence = sums.level_variance * sums.weight;
            sums.residual.iter().map(|mean| mean * evidence / (1.0 + evidence / step)).collect()
        };

        let mut states = Vec::with_capacity(tasks.len());
        for (place, task) in tasks.iter().enumerate() {
            let mut sums = task.sums.clone();
            sums.residual = solutions.iter().map(|solution| solution.residuals[place]).collect();
            if self.learner == HeadLearner::Ridge {
                sums.level_variance = prior.level_variance(&sums.residual, sums.weight);
            }
            let changes = intercepts(&sums)
                .into_iter()
                .zip(intercepts(&task.sums))
                .map(|(new, old)| (new - old) as f32);
            let mut state = models.state(task.position);
            self.add_to_intercepts(&mut state, changes.collect());
            state.kept.labels.get_or_insert_default().effect = Some(sums);
            states.push(state);
        }
        // Changing states loses what holds for all tasks, and none of that has changed.
        let assignments = models.assignments.clone();
        *models = TaskModels { assignments, ..std::mem::take(models).with_states(&states) };
    }
}

fn labelled_tasks(models: &TaskModels) -> Vec<LabelledTask> {
    let task_at = |position: usize| {
        let LabelSums { latest, effect, .. } = LabelSums::from_run(models.kept.labels.get(position))?;
        Some(LabelledTask { position, latest, sums: effect? })
    };
    (0..models.assignments.tasks().len()).filter_map(task_at).collect()
}

impl Groupings {
    /// `scores × tasks`: the sum of the intercepts of each task's `levels`.
    fn summed_intercepts(&self, levels: &[Levels], scores: usize) -> Matrix<f64> {
        Matrix::from_fn(scores, levels[0].of_task.len(), |score, task| {
            let of_grouping = |(grouping, levels): (&Grouping, &Levels)| {
                f64::from(grouping.heads[(levels.of_task[task], grouping.intercept_column(score, scores))])
            };
            self.each.iter().zip(levels).map(of_grouping).sum()
        })
    }
}

impl Grouping {
    /// Makes the levels of the tasks with these split `ids` its own. Those that are new to it start with no effect.
    fn take_levels(&mut self, ids: &[Vec<String>]) -> Levels {
        let (names, levels) = levels_in(self.column, ids);
        let mut heads = Matrix::zeros(names.len(), self.heads.columns());
        for (name, head) in names.iter().zip(heads.iter_rows_mut()) {
            if let Ok(known) = self.levels.binary_search(name) {
                head.copy_from_slice(self.heads.row(known));
            }
        }
        self.levels = names;
        self.heads = heads;
        levels
    }

    /// Where a run has the intercept of this `score`, which is one of so many `scores`.
    pub(super) fn intercept_column(&self, score: usize, scores: usize) -> usize {
        (score + 1) * (self.heads.columns() / scores) - 1
    }

    /// Takes its intercepts from the `solutions`, in which it has this `position`. The first grouping takes the constant too.
    fn set_intercepts(&mut self, position: usize, solutions: &[Solution], step: f64) {
        for (score, solution) in solutions.iter().enumerate() {
            let constant = if position == 0 { solution.coefficients[0] } else { 0.0 };
            let column = self.intercept_column(score, solutions.len());
            for (head, intercept) in self.heads.iter_rows_mut().zip(&solution.intercepts[position]) {
                head[column] = (step * (constant + intercept)) as f32;
            }
        }
    }
}
