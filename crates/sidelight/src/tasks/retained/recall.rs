//! Tasks, as far as a model kept them.

use std::collections::HashMap;

use super::moments::MAX_LABELLED_ROWS;
use super::stand_ins::StandIns;
use super::{RetainedRows, TaskMoments};
use crate::Result;
use crate::matrix::Matrix;
use crate::random::Random;
use crate::tasks::{
    Assignments, Comparison, Counts, History, Labelled, Level, NamedRow, Reader, Summary, Task,
};
use crate::tensor::Tensor;

pub struct Recall<'a> {
    reader: &'a Reader,
    summary_width: usize,
    assignments: &'a Assignments,
    retained: &'a RetainedRows,
    moments: Option<&'a TaskMoments>,
    /// The labelled and the unlabelled stand-ins of each task, if the model has moments.
    stand_ins: Option<[HashMap<&'a str, StandIns>; 2]>,
}

impl<'a> Recall<'a> {
    /// Draws the stand-ins, if there are `moments`. They are the same each time.
    pub fn new(
        reader: &'a Reader,
        comparison: &Comparison,
        assignments: &'a Assignments,
        retained: &'a RetainedRows,
        moments: Option<&'a TaskMoments>,
    ) -> Result<Self> {
        let random = Random::new(reader.seed);
        let draw = |moments: &'a TaskMoments| -> Result<_> {
            Ok([
                moments.labelled.stand_ins(
                    MAX_LABELLED_ROWS,
                    !reader.classifies(),
                    &moments.kind_weights(reader),
                    &random.stream("labelled"),
                )?,
                moments.unlabelled.stand_ins(
                    reader.max_rows.min(MAX_LABELLED_ROWS),
                    false,
                    &[],
                    &random.stream("unlabelled"),
                )?,
            ])
        };
        Ok(Self {
            reader,
            summary_width: comparison.width(),
            assignments,
            retained,
            moments,
            stand_ins: moments.map(draw).transpose()?,
        })
    }

    /// The task with this id, if the model has it.
    pub fn task(&self, id: &str) -> Option<Task> {
        let (position, retained, width) =
            (self.assignments.position(id)?, self.retained, self.reader.width());
        let matrix = |run: &[f32]| Matrix::new(run.len() / width, width, run.to_vec());
        let (Counts { rows, labels }, summary) =
            (self.assignments.counts(position), retained.summaries.get(position));
        let mut task = Task {
            id: id.to_owned(),
            level: Level { rows, mean: Tensor(retained.means.get(position).to_vec()) },
            labels,
            unlabelled: matrix(retained.unlabelled.get(position)),
            labelled: Some(retained.labels.get(position))
                .filter(|labels| !labels.is_empty())
                .map(|labels| Labelled::new(matrix(retained.labelled.get(position)), labels, self.reader))
                .map(|own| own.weighted(retained.weights.get(position).iter().copied())),
            named: NamedRow::from_run(retained.named.get(position)),
            remembered: (!summary.is_empty()).then(|| Summary::from_run(summary, self.summary_width)),
            ..Task::default()
        };
        if let Some([labelled, unlabelled]) = &self.stand_ins {
            task.has_stand_ins = true;
            task.labelled = labelled.get(id).map(|drawn| self.labelled(drawn));
            task.unlabelled = unlabelled.get(id).map_or(task.unlabelled, |drawn| drawn.rows.values.clone());
            let mut all = task.unlabelled.clone();
            task.labelled.iter().for_each(|own| all.append_rows(&own.inputs));
            // The mean that was kept is rounded, so rows that come one at a time would never move it.
            if all.rows() == rows {
                task.level = Level::of(&all);
            }
        }
        if let Some(own) = &mut task.labelled {
            own.history =
                History::from_run(retained.history.get(position), own.inputs.rows(), self.reader.scores());
        }
        Some(task.with_mixed_rows(self.reader))
    }

    fn labelled(&self, StandIns { rows, weights }: &StandIns) -> Labelled {
        let count = self.reader.classes().unwrap_or(1) as u32;
        let mut labelled = match self.reader.classifies() {
            true => {
                let classes: Vec<f32> = rows.classes.iter().map(|&kind| (kind % count) as f32).collect();
                Labelled::new(rows.values.clone(), &classes, self.reader)
            }
            false => {
                let inputs = rows.values.view().column_range(1..rows.values.columns()).to_matrix();
                Labelled::new(inputs, rows.values.take_columns(&[0]).values(), self.reader)
            }
        };
        labelled.count = weights.iter().map(|&weight| f64::from(weight)).sum::<f64>().round() as usize;
        let own = |kind: u32| self.moments.map_or(1.0, |moments| moments.weights[(kind / count) as usize]);
        labelled.weighted(weights.iter().zip(&rows.classes).map(|(stands_for, &kind)| stands_for * own(kind)))
    }
}
