//! A grid of methods, sizes and runs, of which any part can be done on its own.

use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use sidelight::{Error, Result, Run};

use crate::journal::Journal;
use crate::results::Results;

/// How much of an experiment to run.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    /// Smaller data and shorter training, to see that it works.
    pub quick: bool,
    /// The number of runs; by default the experiment's own.
    pub runs: Option<usize>,
    /// The points on the horizontal axis; by default the experiment's own.
    pub sizes: Vec<usize>,
    /// Only the methods whose names contain one of these; by default all.
    pub methods: Vec<String>,
}

/// What an experiment's table and plot say.
#[derive(Debug, Clone, Copy)]
pub struct Outline {
    pub name: &'static str,
    /// What a size counts, and what is measured.
    pub size: &'static str,
    pub measure: &'static str,
    /// The range that a size may have.
    pub limits: (usize, usize),
}

/// One line of the plot.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Method {
    /// The plot that it belongs in; empty for a baseline, which is in all.
    pub panel: String,
    pub name: String,
}

impl Method {
    pub fn new(panel: &str, name: impl Into<String>) -> Self {
        Self { panel: panel.into(), name: name.into() }
    }

    pub fn title(&self) -> String {
        if self.panel.is_empty() { self.name.clone() } else { format!("{}: {}", self.panel, self.name) }
    }
}

/// A published experiment.
pub trait Experiment: Sync {
    #[doc(hidden)]
    fn outline(&self) -> Outline;

    /// The usual runs and sizes.
    #[doc(hidden)]
    fn usual(&self, quick: bool) -> (usize, Vec<usize>);

    /// All methods, in families that share their work.
    #[doc(hidden)]
    fn families(&self) -> Vec<Vec<Method>>;

    /// One value for each of `wanted`, which is a method's place in the family and a size. The data
    /// depends on the run's seed alone, and a value does not depend on which others are wanted.
    #[doc(hidden)]
    fn measure(&self, family: usize, wanted: &[(usize, usize)], quick: bool, run: &Run) -> Result<Vec<f64>>;

    /// Tells apart the data that it was given.
    #[doc(hidden)]
    fn fingerprint(&self) -> u64 {
        0
    }
}

/// Runs an experiment. With a `journal`, finished work is recorded in that file and is not done again.
pub fn reproduce(
    experiment: &dyn Experiment,
    settings: &Settings,
    journal: Option<&Path>,
    run: &Run,
) -> Result<Results> {
    let (outline, (runs, sizes)) = (experiment.outline(), experiment.usual(settings.quick));
    let (runs, mut sizes) = (
        settings.runs.unwrap_or(runs),
        if settings.sizes.is_empty() { sizes } else { settings.sizes.clone() },
    );
    sizes.sort_unstable();
    sizes.dedup();
    let (least, most) = outline.limits;
    if !(1..=1000).contains(&runs) || sizes.iter().any(|size| !(least..=most).contains(size)) {
        return Err(Error::Options(format!(
            "give 1 to 1,000 runs, and {} from {least} to {most}",
            outline.size
        )));
    }
    let chosen = |method: &Method| {
        settings.methods.is_empty() || settings.methods.iter().any(|part| method.title().contains(part))
    };
    let families = experiment.families();
    let methods: Vec<Method> = families.iter().flatten().filter(|method| chosen(method)).cloned().collect();
    if methods.is_empty() {
        let all: Vec<_> = families.iter().flatten().map(Method::title).collect();
        return Err(Error::Options(format!(
            "no method has such a name; the methods are:\n  {}",
            all.join("\n  ")
        )));
    }

    let conditions =
        format!("{} {} {} {}", outline.name, settings.quick, run.seed(), experiment.fingerprint());
    let journal = Journal::open(journal, conditions)?;
    let mut jobs = Vec::new();
    for (repeat, (family, members)) in
        (0..runs).flat_map(|repeat| families.iter().enumerate().map(move |family| (repeat, family)))
    {
        let all = (0..members.len()).flat_map(|member| sizes.iter().map(move |&size| (member, size)));
        let open = |&(member, size): &(usize, usize)| {
            chosen(&members[member]) && journal.get(&members[member], size, repeat).is_none()
        };
        jobs.extend(
            Some((repeat, family, all.filter(open).collect::<Vec<_>>())).filter(|job| !job.2.is_empty()),
        );
    }
    let (journal, done) = (Mutex::new(journal), AtomicUsize::new(0));
    let lock = || journal.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
    run.report(outline.name, 0, jobs.len())?;
    run.install(|| {
        jobs.iter().par_bridge().try_for_each(|(repeat, family, wanted)| {
            let values = experiment.measure(*family, wanted, settings.quick, &run.part("run", *repeat))?;
            for (&(member, size), value) in wanted.iter().zip(values) {
                lock().record(&families[*family][member], size, *repeat, value)?;
            }
            run.report(outline.name, done.fetch_add(1, Ordering::Relaxed) + 1, jobs.len())
        })
    })?;
    let journal = lock();
    Ok(Results::new(outline, methods, sizes, |method, size| {
        (0..runs).filter_map(|repeat| journal.get(method, size, repeat)).collect()
    }))
}
