//! Adding tasks and labels to a fitted model, from what it kept of the others.

use std::collections::BTreeMap;

use super::census::joint_kind;
use super::draft::BATCH_TASKS;
use super::sample::{Sample, choose_sources};
use super::teach::{Size, Start, teach};
use super::{Draft, TaskData};
use crate::error::ensure;
use crate::tasks::{Task, in_rounds};
use crate::{Result, Run, TaskModel};

impl TaskModel {
    /// Adds tasks, rows or labels. The rows of earlier fits are not needed, and on an error nothing changes.
    ///
    /// Every label is added to those that the model has, even for inputs that it has seen. The only exception is a
    /// label whose [`row_id`](TaskData::row_id) its task has had before, which replaces the earlier one. A row
    /// without a label counts once if the model holds a row with the same inputs, or such a row comes later.
    ///
    /// The scaling and the encoder stay. New labels reach every task's model, and whatever was left automatic is
    /// chosen again each time the labels have grown by a quarter. Those of tasks whose side data trained the
    /// encoder do not count towards that, since they cannot be held out.
    pub fn partial_fit(&mut self, data: &TaskData<'_>, run: &Run) -> Result<()> {
        *self = self.updated(data, run)?;
        Ok(())
    }

    #[doc(hidden)]
    pub fn updated(&self, data: &TaskData<'_>, run: &Run) -> Result<Self> {
        let plain = data.side.is_none() && data.encoder.is_none();
        ensure!(
            plain,
            Options,
            "partial_fit keeps the encoder, so it takes no side data or encoder; leave them out"
        );
        ensure!(data.inputs.rows() > 0, Input, "the table has no rows; give at least one");
        run.install(|| {
            let (reader, known) = (&self.tutor.reader, self.assignments());
            let ids = self.task_ids(data.task, data.inputs.rows())?;
            let data = data.task(&*ids);
            let shard = data.open(reader, 0)?;
            let kind = joint_kind((known.kind(), 1), (shard.ids.kind(), 1));
            let arrivals = reader.tasks(shard.samples(|_| true, run)?);
            if arrivals.iter().all(|task| task.labels == 0 && !self.knows(&task.id)) {
                let draft = Draft::model(self.clone(), kind, known.tasks().len() + arrivals.len());
                let parts = serve(&draft, arrivals.len(), |task| arrivals[task].clone(), run)?;
                return draft.into_model([self.served.clone()].into_iter().chain(parts).collect());
            }
            let mut changed = BTreeMap::new();
            for arrival in arrivals {
                let task = match self.recall(&arrival.id) {
                    Some(known) => known.merged(arrival, reader, &self.tutor.sources.comparison)?,
                    None => Some(arrival),
                };
                changed.extend(task.map(|task| (task.id.clone(), task)));
            }
            if changed.is_empty() {
                return Ok(self.clone());
            }
            let unchanged =
                (0..known.tasks().len()).filter(|&task| !changed.contains_key(&known.tasks()[task]));
            let mut all: Vec<(&str, [usize; 2])> =
                unchanged.map(|task| (known.tasks()[task].as_str(), known.counts(task).into())).collect();
            all.extend(changed.iter().map(|(id, task)| (id.as_str(), [task.level.rows, task.labels])));
            let task = |id: &str| changed.get(id).cloned().or_else(|| self.recall(id));

            let sources = choose_sources(all.iter().copied(), reader.seed);
            let wanted = Sample::choose(all.iter().copied(), sources, None, reader);
            let sample = wanted.with_tasks(wanted.tasks.iter().filter_map(|id| task(id)).collect());
            let size = Size::of(all.iter().map(|pair| pair.1), reader.most_rows);
            let model = teach(
                reader,
                &sample,
                size,
                &self.options,
                Start { earlier: Some(self), ..Start::default() },
                run,
            )?;
            let draft = Draft::model(model, kind, all.len());
            let parts = serve(&draft, all.len(), |place| task(all[place].0), run)?;
            draft.into_model(parts)
        })
    }
}

fn serve<T: Into<Option<Task>>>(
    draft: &Draft,
    count: usize,
    task: impl Fn(usize) -> T + Sync,
    run: &Run,
) -> Result<Vec<crate::tasks::Served>> {
    draft.prepare(run)?;
    in_rounds(count.div_ceil(BATCH_TASKS), "serving tasks", run, |batch| {
        let places = batch * BATCH_TASKS..count.min((batch + 1) * BATCH_TASKS);
        draft.serve_tasks(&places.filter_map(|place| task(place).into()).collect::<Vec<_>>(), run)
    })
}
