//! Many tasks from a file that need not fit in memory: it is read three times, a part at a time.

use std::fs::File;
use std::io::{self, Read, Seek, Write};

use sidelight::unstable::ShardBytes;
use sidelight::unstable::{Goal, Sampler, SharedFit, TaskCounts};
use sidelight::unstable::{SampledRows, Samples, TaskModels};
use sidelight::{Error, Result, Run, SideModel};
use sidelight_report::text::{count, counted};

use super::training::Training;
use crate::terminal::Terminal;

/// The most numbers held in memory of the tasks that span parts of the file.
pub const HELD_VALUES: usize = 1 << 25;
const MAX_BUCKETS: usize = 500;

/// Counts, samples and serves. Returns what all tasks share, and each one's model.
pub fn passes(
    table: &mut Training,
    goal: Goal,
    encoder: Option<&SideModel>,
    terminal: &Terminal,
) -> Result<(SharedFit, Vec<TaskModels>)> {
    let (run, mut counts) = (&terminal.run, None::<TaskCounts>);
    table.each_part("counting", false, |rows, _| {
        let part = run.install(|| TaskCounts::of(&rows.dataset()))?;
        match &mut counts {
            Some(counts) => counts.merge(part)?,
            None => counts = Some(part),
        }
        Ok(())
    })?;
    let counts = counts.ok_or_else(|| table.no_rows())?;
    let (tasks, labels) = counts.tasks_and_labels();
    let labelled = if labels > 0 { format!(", {} labelled", count(labels)) } else { String::new() };
    let (rows, features) = (counted(counts.rows(), "row"), counted(table.features(), "feature"));
    let side = Some(table.side_columns())
        .filter(|&side| side > 0)
        .map(|side| format!(" and {}", counted(side, "side column")));
    terminal.note(format!(
        "Read {rows} of {}{labelled}; {features}{}",
        counted(tasks, "task"),
        side.unwrap_or_default()
    ));
    let retains_rows = matches!(&goal, Goal::Fit(options) if options.retain_rows);
    let mut sampler = run.install(|| Sampler::new(&counts, goal, encoder, run))?;
    if !retains_rows {
        sampler = sampler.holding_no_rows();
    }
    drop(counts);

    let mut sampled = None::<SampledRows>;
    table.each_part("sampling", false, |rows, first_row| {
        let part = sampler.sample(&rows.dataset(), first_row)?;
        match &mut sampled {
            Some(sampled) => sampled.merge(&part)?,
            None => sampled = Some(part),
        }
        Ok(())
    })?;
    let sampled = sampled.ok_or_else(|| table.no_rows())?;
    let shared = run.install(|| sampler.fit_shared(sampled, run))?;

    let (mut models, mut spanning, quiet) =
        (Vec::new(), Spanning::new(sampler.split_values())?, run.without_progress());
    table.each_part("serving tasks", true, |rows, first_row| {
        let (whole, pieces) = run.install(|| shared.serve_shard(&rows.dataset(), first_row, &quiet))?;
        models.extend(whole);
        spanning.add(pieces)
    })?;
    models.extend(spanning.each(run, |samples| shared.serve(samples, run))?);
    Ok((shared, models))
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
            if values > HELD_VALUES { (2 * values.div_ceil(HELD_VALUES)).min(MAX_BUCKETS) } else { 0 };
        let buckets = (0..count).map(|_| tempfile::tempfile()).collect::<io::Result<_>>().map_err(failed)?;
        Ok(Self { held: Samples::default(), buckets })
    }

    /// Keeps the pieces that one part has.
    pub fn add(&mut self, pieces: Samples) -> Result<()> {
        if self.buckets.is_empty() {
            self.held.merge(pieces);
            return Ok(());
        }
        for (pieces, file) in pieces.split(self.buckets.len()).iter().zip(&mut self.buckets) {
            if pieces.is_empty() {
                continue;
            }
            let bytes = pieces.to_bytes()?;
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
                samples.merge(Samples::from_bytes(&bytes)?);
            }
            Ok(samples)
        };
        let sets = [Ok(self.held)].into_iter().chain(self.buckets.into_iter().map(read));
        sets.map(|samples: Result<Samples>| run.install(|| work(samples?))).collect()
    }
}
