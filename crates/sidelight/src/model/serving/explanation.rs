//! What each input column adds to each row's score.

use std::collections::HashMap;

use super::far_rows::Revision;
use super::{Extra, Serving};
use crate::data::{Shaped, Table, TargetCoding, limits};
use crate::explain::{Contributions, Explainer, TaskExplainer};
use crate::features::Preprocessor;
use crate::linear::{blocks, map_blocks};
use crate::model::FittedModel;
use crate::profile::FeatureRows;
use crate::sparse::Entry;
use crate::tasks::{SourceWeight, TaskRef};
use crate::{Result, Run, ensure};

/// The most rows of a given background, and the rows that are converted at a time.
const BACKGROUND_ROWS: usize = 128;
const BLOCK_ROWS: usize = 256;

/// Why rows got their predictions: Shapley values of the input columns.
///
/// A row's `base` and its `values` add up to its score. That is a regressor's prediction, or for each class a logit,
/// whose softmax is the probability.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Explanation {
    /// The model's input columns.
    pub columns: usize,
    /// The classes, or 1.
    pub outputs: usize,
    /// `rows × columns × outputs`.
    pub values: Shaped<f64, 3>,
    /// `rows × outputs`: the mean score of rows like those of the fit, under the model of the row's task.
    pub base: Shaped<f64, 2>,
    /// `rows × outputs`: the part of `base` by which that differs from the pooled model's. A side model's has no rows.
    pub task_effect: Shaped<f64, 2>,
    /// Each task among the rows, and those whose labels it learned from, the heaviest first. Of very many, only the heaviest are listed.
    pub sources: Vec<(String, Vec<SourceWeight>)>,
}

/// Both views of these rows, without the learned features.
pub(super) fn feature_rows(inputs: &Preprocessor, rows: &Table<'_>) -> Result<FeatureRows> {
    let (dense, sparse) = inputs.bind(rows)?.both(0..rows.rows())?;
    Ok(FeatureRows { dense: dense.view().column_range(0..inputs.own_width()).to_matrix(), sparse })
}

impl FittedModel {
    /// For the model of this `task`, or with `None` for the side model or the pooled one.
    pub(super) fn explain_task<'b>(
        &self,
        explainer: &'b Explainer<'b>,
        task: Option<TaskRef<'_>>,
    ) -> Result<TaskExplainer<'b>> {
        match self.tasks() {
            None => explainer.for_task(&crate::predictor::NoTasks),
            Some(model) => explainer.for_task(&model.shared.block_tasks(vec![task])),
        }
    }
}

/// Of a row with these `dense` and `sparse` features. If its scores are a weighted sum over some `stops`, so are its values.
fn explain_row(
    explainer: &TaskExplainer<'_>,
    dense: &[f32],
    sparse: &[Entry],
    stops: &[(f32, Vec<f32>)],
) -> Result<Contributions> {
    let Some(((weight, features), others)) = stops.split_first() else {
        return explainer.explain(dense, sparse);
    };
    let mut sum = explainer.explain(&features[..dense.len()], sparse)?;
    sum.values.scale(*weight);
    for (weight, features) in others {
        sum.values.add_scaled(*weight, &explainer.explain(&features[..dense.len()], sparse)?.values);
    }
    Ok(sum)
}

impl Serving<'_> {
    /// Against these `background` rows, or else against stand-ins for those of the fit.
    pub fn explain(&self, background: Option<&Table<'_>>, run: &Run) -> Result<Explanation> {
        let model = self.model;
        let inputs = self.model.preprocessor();
        let rows = self.rows.rows();
        let profile = model.profile()?;
        let coding = model.coding()?;
        let most = limits::VALUES;
        let columns = inputs.columns();
        let outputs = coding.outputs();
        let size = rows.saturating_mul(columns * outputs);
        ensure!(
            size <= most,
            Limit,
            "explaining {rows} rows gives {size} values, and the limit is {most}; explain fewer rows at a time"
        );
        ensure!(
            background.is_none_or(|rows| rows.rows() > 0),
            Input,
            "the background has no rows; give at least one"
        );
        run.install(|| {
            let sampled = background
                .map(|all| all.take_rows(&run.random("background").sample(all.rows(), BACKGROUND_ROWS)));
            let given = sampled.map(|rows| feature_rows(inputs, &rows)).transpose()?;
            let explainer = Explainer::new(model.scorer()?, profile, given.as_ref());
            let tasks = self.task_models();
            let pooled = model.explain_task(&explainer, None)?;
            let answers = self.answers(&self.bound(run)?, Extra::Revisions, &run.without_progress())?;
            let revisions: HashMap<usize, Revision> = answers.findings.revisions.into_iter().collect();
            let rows_with_task = if model.tasks().is_some() { rows } else { 0 };
            let mut all = Explanation {
                columns,
                outputs,
                values: Shaped::filled([rows, columns, outputs], 0.0),
                base: Shaped::filled([rows, outputs], 0.0),
                task_effect: Shaped::filled([rows_with_task, outputs], 0.0),
                sources: self.sources(),
            };
            let mut order: Vec<usize> = (0..rows).collect();
            order.sort_by_key(|&row| self.task_of(row));
            for block in blocks(rows, BLOCK_ROWS) {
                run.report("explaining", block.start, rows)?;
                let block = &order[block];
                let task_of = |row: usize| self.task_of(row);
                let features = feature_rows(inputs, &self.rows.take_rows(block))?;
                let mut codes: Vec<usize> = block.iter().map(|&row| task_of(row)).collect();
                codes.dedup();
                let own = map_blocks(codes.len(), 1, |at| {
                    tasks[codes[at.start]].map(|task| model.explain_task(&explainer, Some(task))).transpose()
                });
                let own = own.into_iter().collect::<Result<Vec<_>>>()?;
                let of_row = |at: usize| {
                    own[codes.partition_point(|&code| code < task_of(block[at]))].as_ref().unwrap_or(&pooled)
                };
                let found = map_blocks(block.len(), 1, |at| {
                    run.check()?;
                    let at = at.start;
                    let stops = revisions.get(&block[at]).map_or(&[][..], |revision| &revision.stops);
                    explain_row(of_row(at), features.dense.row(at), features.sparse.row(at), stops)
                });
                for (at, (&row, found)) in block.iter().zip(found).enumerate() {
                    let damping = revisions.get(&row).map_or(1.0, |revision| revision.damping);
                    let damping = f64::from(damping) * self.exposure_of(row);
                    all.write(row, &found?, [&of_row(at).base, &pooled.base], coding, damping);
                }
            }
            Ok(all)
        })
    }

    fn sources(&self) -> Vec<(String, Vec<SourceWeight>)> {
        let ids = self.tasks.iter().flat_map(|(ids, _)| ids.levels());
        let known = self.model.tasks().map_or(&[][..], |tasks| tasks.assignments().sources());
        let source = |(source, weight, discrepancy): (usize, f32, f32)| SourceWeight {
            task: known[source].clone(),
            weight,
            discrepancy,
        };
        ids.zip(self.task_models())
            .map(|(id, task)| (id.clone(), task.into_iter().flat_map(TaskRef::links).map(source).collect()))
            .collect()
    }
}

impl Explanation {
    /// Fills in one row, given the base of its task's model and of the pooled one, and the factor on its logits or its rate.
    fn write(
        &mut self,
        row: usize,
        found: &Contributions,
        [base, pooled]: [&[f32]; 2],
        coding: &TargetCoding,
        damping: f64,
    ) {
        let outputs = self.outputs;
        let link = coding.likelihood().link();
        // Where a prediction bends away from 0, all values shrink alike.
        let score = found.values.iter_rows().fold(base[0], |sum, own| sum + own[0]);
        let factor = damping * coding.mean_slope(base[0], score);
        let damped =
            |scores: &[f32]| coding.explained(scores).into_iter().map(|score| damping * score).collect();
        let [base, pooled]: [Vec<f64>; 2] = [base, pooled].map(damped);
        for (&column, own) in found.columns.iter().zip(found.values.iter_rows()) {
            let values = &mut self.values.row_mut(row)[column * outputs..][..outputs];
            values.iter_mut().zip(link.centred(own, outputs)).for_each(|(value, own)| *value = factor * own);
        }
        if !self.task_effect.is_empty() {
            for (output, effect) in self.task_effect.row_mut(row).iter_mut().enumerate() {
                *effect = base[output] - pooled[output];
            }
        }
        self.base.row_mut(row).copy_from_slice(&base);
    }
}
