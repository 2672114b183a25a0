//! How work is carried out: seed, threads, progress, warnings and cancellation.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crate::ensure;
use crate::random::Random;
use crate::{Error, Result};

const MAX_THREADS: usize = 4096;

/// How far one stage of long work has come.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// What is being done, such as `"training"`.
    pub stage: &'a str,
    /// Steps finished.
    pub done: usize,
    /// Steps in all.
    pub total: usize,
}

type ProgressListener = dyn Fn(Progress<'_>) + Send + Sync;
type WarningListener = dyn Fn(&str) + Send + Sync;
type PartFilter = dyn Fn(&str) -> bool + Send + Sync;
type RowNamer = dyn Fn(usize) -> String + Send + Sync;

/// The settings that everything which computes takes. Clones share one cancellation flag.
///
/// ```
/// # use sidelight_engines::Run;
/// let run = Run::new().random_state(7).n_jobs(2);
/// run.clone().cancel();
/// assert!(run.is_cancelled());
/// ```
#[derive(Clone, Default)]
pub struct Run {
    seed: u64,
    threads: usize,
    pool: Arc<OnceLock<rayon::ThreadPool>>,
    cancelled: Arc<AtomicBool>,
    deadline: Option<Instant>,
    /// When training should be over, and whether any was shortened for that.
    time_limit: Option<Arc<(Instant, AtomicBool)>>,
    progress: Option<Arc<ProgressListener>>,
    warning: Option<Arc<WarningListener>>,
    row_namer: Option<Arc<RowNamer>>,
    part_filter: Option<Arc<PartFilter>>,
}

impl Run {
    /// Seed 0, all cores, and nothing reported.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the seed. The same seed and data give the same model, whatever the thread count.
    pub fn random_state(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Sets the number of threads; 0 means all cores.
    pub fn n_jobs(self, threads: usize) -> Self {
        Self { threads, pool: Arc::default(), ..self }
    }

    /// Calls `listener`, from any thread, as long work advances.
    pub fn on_progress(self, listener: impl Fn(Progress<'_>) + Send + Sync + 'static) -> Self {
        Self { progress: Some(Arc::new(listener)), ..self }
    }

    /// Calls `listener`, from any thread, with what the user should know though the work goes on.
    pub fn on_warning(self, listener: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { warning: Some(Arc::new(listener)), ..self }
    }

    /// Makes all work under this run and its clones end promptly with [`Error::Cancelled`].
    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    /// Whether [`cancel`](Self::cancel) was called.
    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::Relaxed)
    }
}

/// For Sidelight's own crates; outside the compatibility promise.
#[doc(hidden)]
impl Run {
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// The random stream for one purpose. Streams do not depend on the order in which they are asked for.
    pub fn random(&self, purpose: &str) -> Random {
        Random::new(self.seed).stream(purpose)
    }

    /// The run for one part of a larger job: its own seed, and no progress or warnings of its own.
    pub fn part(&self, purpose: &str, index: usize) -> Self {
        let seed = self.random(purpose).fork(index as u64).next_u64();
        Self { seed, ..self.silenced() }
    }

    /// This run, with no progress or warnings of its own.
    pub fn silenced(&self) -> Self {
        Self { progress: None, warning: None, ..self.clone() }
    }

    /// This run, for work inside a stage that shows its own progress.
    pub fn without_progress(&self) -> Self {
        Self { progress: None, ..self.clone() }
    }

    /// This run, with a time limit of so many `seconds` from now, unless it has one.
    pub fn within(&self, seconds: Option<f64>) -> Self {
        let end = seconds
            .and_then(|seconds| Instant::now().checked_add(Duration::try_from_secs_f64(seconds).ok()?));
        let time_limit = self.time_limit.clone().or(end.map(|end| Arc::new((end, false.into()))));
        Self { time_limit, ..self.clone() }
    }

    /// This run, except that its work is cancelled at its time limit.
    pub fn dropped_if_late(&self) -> Self {
        Self { deadline: self.time_limit.as_ref().map(|limit| limit.0), ..self.clone() }
    }

    /// Undoes [`dropped_if_late`](Self::dropped_if_late).
    pub fn never_dropped(&self) -> Self {
        Self { deadline: None, ..self.clone() }
    }

    /// The steps for a stage of training that began at `start`, and has `done` some of those `planned`. One that would
    /// overrun the time limit gets half of the time that is left, so that later stages get some too.
    pub fn steps_in_time(&self, start: Instant, done: usize, planned: usize) -> usize {
        let Some((end, shortened)) = self.time_limit.as_deref() else { return planned };
        let (spent, left) =
            (start.elapsed().as_secs_f64(), end.saturating_duration_since(Instant::now()).as_secs_f64());
        let affordable = left / spent * done as f64;
        // The first steps are slow, so they are judged only once they have taken a twentieth of the time.
        if 20.0 * spent < left || affordable >= (planned - done) as f64 {
            return planned;
        }
        shortened.store(true, Ordering::Relaxed);
        done + (affordable / 2.0) as usize
    }

    /// Whether [`steps_in_time`](Self::steps_in_time) has shortened any training.
    pub fn has_shortened(&self) -> bool {
        self.time_limit.as_ref().is_some_and(|limit| limit.1.load(Ordering::Relaxed))
    }

    /// Fails if the run was cancelled. Every long loop calls this.
    pub fn check(&self) -> Result<()> {
        let late = self.deadline.is_some_and(|deadline| Instant::now() > deadline);
        if late || self.is_cancelled() { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// Reports progress, then [checks](Self::check).
    pub fn report(&self, stage: &str, done: usize, total: usize) -> Result<()> {
        if let Some(listener) = &self.progress {
            listener(Progress { stage, done, total });
        }
        self.check()
    }

    pub fn warn(&self, message: &str) {
        if let Some(listener) = &self.warning {
            listener(message);
        }
    }

    /// This run, with `namer` to say where a row of the table is, such as on which line of a file.
    pub fn naming_rows(self, namer: impl Fn(usize) -> String + Send + Sync + 'static) -> Self {
        Self { row_namer: Some(Arc::new(namer)), ..self }
    }

    /// The row at this position, as a warning names it.
    pub fn describe_row(&self, row: usize) -> String {
        self.row_namer.as_ref().map_or_else(|| format!("row {row} (counting from 0)"), |namer| namer(row))
    }

    /// This run, with only the candidates and heuristics whose names pass the `filter`. It serves `benchmarks/ablation.py`.
    pub fn filtering_parts(self, filter: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        Self { part_filter: Some(Arc::new(filter)), ..self }
    }

    /// Returns true unless an ablation leaves out the candidate or the heuristic of this name. Ask only where it would be used.
    pub fn keeps(&self, part: &str) -> bool {
        self.part_filter.as_ref().is_none_or(|filter| filter(part))
    }

    /// Does `work` on this run's threads. Each public entry point that computes calls this once.
    ///
    /// The pool belongs to the run, not the process, so that a forked child never inherits dead threads.
    pub fn install<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        self.check()?;
        let (mut work, mut result) = (Some(work), Err(Error::Cancelled));
        self.on_pool(&mut || work.take().into_iter().for_each(|work| result = work()))?;
        if self.is_cancelled() { Err(Error::Cancelled) } else { result }
    }

    /// Not generic, so that the scheduler is compiled once and not for each caller.
    #[inline(never)]
    fn on_pool(&self, work: &mut (dyn FnMut() + Send)) -> Result<()> {
        self.pool().map(|pool| pool.install(work))
    }

    fn pool(&self) -> Result<&rayon::ThreadPool> {
        if let Some(pool) = self.pool.get() {
            return Ok(pool);
        }
        let threads = self.threads;
        ensure!(threads <= MAX_THREADS, Options, "n_jobs is {threads}; use at most {MAX_THREADS}");
        let flag = self.cancelled.clone();
        let builder = rayon::ThreadPoolBuilder::new().num_threads(threads);
        let pool =
            builder.start_handler(move |_| crate::cancel::watch(flag.clone())).build().map_err(|error| {
                Error::Limit(format!("could not start the threads ({error}); use a smaller n_jobs"))
            })?;
        Ok(self.pool.get_or_init(|| pool))
    }
}

impl std::fmt::Debug for Run {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut fields = f.debug_struct("Run");
        fields.field("random_state", &self.seed).field("n_jobs", &self.threads).finish_non_exhaustive()
    }
}
