//! Runs the passes of a fit over a file that need not fit in memory, a part at a time.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::sync::{Arc, Mutex, PoisonError};

use sidelight::unstable::{Found, Outcome, Pass, Passes, Samples, ShardBytes};
use sidelight::{Error, Result, Run};

use super::RowReader;
use super::tally::Tally;
use crate::files::Places;
use crate::terminal::Terminal;

/// The most numbers held in memory of the tasks that span parts of the file.
pub const HELD_VALUES: usize = 1 << 25;
const MAX_BUCKETS: usize = 500;

/// The model or the plan that the `passes` make of the `table`.
pub fn run_passes(passes: Passes<'_>, table: &mut RowReader, terminal: &Terminal) -> Result<Outcome> {
    // A model without tasks refuses a cell only once the file has been read, and so are labels judged. So the lines of the
    // rows are kept.
    let places = Arc::new(Mutex::new(Places::default()));
    let shared = places.clone();
    let places = || places.lock().unwrap_or_else(PoisonError::into_inner);
    let describe = move |row| shared.lock().unwrap_or_else(PoisonError::into_inner).describe(row);
    let run = &terminal.run.clone().naming_rows(describe);
    let quiet = run.without_progress();
    let mut tally = Some(Tally::default());
    let outcome = passes.for_file().drive(run, |pass| {
        let mut all = None::<Found>;
        let mut add = |found: Found| match &mut all {
            Some(all) => all.merge(found),
            None => {
                all = Some(found);
                Ok(())
            }
        };
        let mut spanning = Spanning::new(pass.split_values().unwrap_or(0))?;
        table.each_part(pass.stage(), pass.is_last(), |rows, first_row| {
            let (found, pieces) = pass.on_shard(&rows.dataset(), first_row, &quiet)?;
            tally.iter_mut().for_each(|tally| tally.add(rows));
            if let Pass::SampleTable(_) | Pass::Suspects(_) = pass {
                places().append(rows.places.clone());
            }
            spanning.add(pieces)?;
            add(found)
        })?;
        if pass.split_values().is_some() {
            spanning.each(run, |tasks| pass.on_whole_tasks(tasks, run))?.into_iter().try_for_each(add)?;
        }
        let all = all.ok_or_else(|| table.no_rows())?;
        if let Some(tally) = tally.take() {
            let tasks =
                if let Found::Counts(counts) = &all { Some(counts.tasks_and_labels().0) } else { None };
            terminal.note(tally.in_words(tasks));
        }
        Ok(all)
    });
    outcome.map_err(|error| places().locate(error))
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
