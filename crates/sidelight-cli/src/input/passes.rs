//! Many tasks from a file that need not fit in memory: it is read three times, a part at a time.

use std::fs::File;
use std::io::{self, Read, Seek, Write};

use sidelight::unstable::fit::tasks::{Census, Draft, Goal, Sampler};
use sidelight::unstable::tasks::{Samples, Served};
use sidelight::unstable::{from_bytes, to_bytes};
use sidelight::{Error, Result, Run, SideModel};
use sidelight_report::text::{count, counted};

use super::training::Training;
use crate::terminal::Terminal;

/// The most numbers held in memory of the tasks that span parts of the file.
const HELD_VALUES: usize = 1 << 25;
const MOST_BUCKETS: usize = 500;

/// Counts, samples and serves. Returns the draft of the model or plan, and all tasks.
pub fn passes(
    table: &mut Training,
    goal: Goal,
    encoder: Option<&SideModel>,
    terminal: &Terminal,
) -> Result<(Draft, Vec<Served>)> {
    let (run, mut census) = (&terminal.run, None::<Census>);
    table.each_part("counting", false, |rows, _| {
        let part = run.install(|| Census::of(&rows.task_data()))?;
        match &mut census {
            Some(census) => census.merge(part)?,
            None => census = Some(part),
        }
        Ok(())
    })?;
    let census = census.ok_or_else(|| table.no_rows())?;
    let (tasks, labels) = census.tasks_and_labels();
    let labelled = if labels > 0 { format!(", {} labelled", count(labels)) } else { String::new() };
    let (rows, features) = (counted(census.rows(), "row"), counted(table.features(), "feature"));
    terminal.note(format!("Read {rows} of {}{labelled}; {features}", counted(tasks, "task")));

    let sampler = Sampler::new(&census, goal, encoder.map(|model| census.reader_of(model, run)), run)?;
    drop(census);
    let (mut samples, quiet) = (Samples::default(), run.without_progress());
    table.each_part("sampling", false, |rows, first_row| {
        samples.merge(run.install(|| sampler.sample(&rows.task_data(), first_row, &quiet))?);
        Ok(())
    })?;
    let draft = run.install(|| sampler.draft(samples, run))?;

    let (mut served, mut spanning) = (Vec::new(), Spanning::new(sampler.split_values())?);
    table.each_part("serving tasks", true, |rows, first_row| {
        let (whole, pieces) = run.install(|| draft.serve_shard(&rows.task_data(), first_row, &quiet))?;
        served.extend(whole);
        spanning.add(pieces)
    })?;
    served.extend(spanning.each(run, |samples| draft.serve(samples, run))?);
    Ok((draft, served))
}

/// The pieces of tasks that span parts: in memory, or if they are too many, in temporary files by task.
pub struct Spanning {
    held: Samples,
    buckets: Vec<File>,
}

fn failed(source: io::Error) -> Error {
    Error::Io { path: std::env::temp_dir(), source }
}

impl Spanning {
    /// For pieces that will hold about this many numbers.
    pub fn new(values: usize) -> Result<Self> {
        let count =
            if values > HELD_VALUES { (2 * values.div_ceil(HELD_VALUES)).min(MOST_BUCKETS) } else { 0 };
        let buckets = (0..count).map(|_| tempfile::tempfile()).collect::<io::Result<_>>().map_err(failed)?;
        Ok(Self { held: Samples::default(), buckets })
    }

    pub fn add(&mut self, pieces: Samples) -> Result<()> {
        if self.buckets.is_empty() {
            self.held.merge(pieces);
            return Ok(());
        }
        for (pieces, file) in pieces.split(self.buckets.len()).iter().zip(&mut self.buckets) {
            if pieces.is_empty() {
                continue;
            }
            let bytes = to_bytes(pieces)?;
            file.write_all(&bytes.len().to_le_bytes())
                .and_then(|()| file.write_all(&bytes))
                .map_err(failed)?;
        }
        Ok(())
    }

    /// `work` on each set of whole tasks.
    pub fn each<T: Send>(self, run: &Run, work: impl Fn(Samples) -> Result<T> + Sync) -> Result<Vec<T>> {
        let read = |mut file: File| {
            let (end, mut samples) = (file.stream_position().map_err(failed)?, Samples::default());
            file.rewind().map_err(failed)?;
            while file.stream_position().map_err(failed)? < end {
                let mut length = [0; size_of::<usize>()];
                file.read_exact(&mut length).map_err(failed)?;
                let mut bytes = vec![0; usize::from_le_bytes(length)];
                file.read_exact(&mut bytes).map_err(failed)?;
                samples.merge(from_bytes(&bytes)?);
            }
            Ok(samples)
        };
        let sets = [Ok(self.held)].into_iter().chain(self.buckets.into_iter().map(read));
        sets.map(|samples: Result<Samples>| run.install(|| work(samples?))).collect()
    }
}

#[cfg(test)]
mod tests {
    use sidelight::{Categories, SelectOptions, Table, TaskData};

    use super::*;

    #[test]
    fn pieces_that_go_through_files_make_the_same_tasks() -> Result<()> {
        let (run, rows) = (Run::new(), Table::from_f64((0..90).map(f64::from).collect::<Vec<_>>(), 90, 1)?);
        let ids = Categories::from_integers((0..90).map(|row| Some(row % 9)));
        let data = TaskData::new(&rows).task(&ids);
        let sampler =
            Sampler::new(&Census::of(&data)?, Goal::Select(1, SelectOptions::default()), None, &run)?;
        let gathered = |values| {
            let mut spanning = Spanning::new(values)?;
            (0..3).try_for_each(|part| spanning.add(sampler.sample(&data, 90 * part, &run)?))?;
            let sets = spanning.each(&run, Ok)?;
            let pieces =
                sets.iter().flat_map(|set| &set.0).map(|(id, piece)| (id.clone(), piece.row_numbers(20)));
            Ok::<_, Error>((sets.len(), pieces.collect::<std::collections::BTreeMap<_, _>>()))
        };
        let (in_memory, on_disk) = (gathered(0)?, gathered(2 * HELD_VALUES)?);
        assert!(in_memory.0 == 1 && on_disk.0 > 1);
        assert_eq!((in_memory.1.len(), &in_memory.1), (9, &on_disk.1));
        Ok(())
    }
}
