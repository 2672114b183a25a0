//! Runs many candidates side by side, sharing what they have in common. One that fails is set aside.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::linear::map_blocks;
use crate::{Error, Result, Run};

/// What came of a candidate, or why it was dropped.
pub type Outcome<T> = Result<T, Arc<Error>>;

/// Calls `prepare` once for each different one of the `keys`, and `attempt` on each candidate with what was prepared
/// for its key. Each gets a run that ends after `time_limit` seconds, except for the first candidate, the cheapest.
///
/// Only an interruption, a fault in the caller's own code or the failure of every candidate ends them all.
pub fn try_all<K: PartialEq + Sync, S: Clone + Sync, T: Send>(
    keys: &[Option<K>],
    time_limit: Option<f64>,
    run: &Run,
    prepare: impl Fn(&K, &Run) -> Result<S> + Sync,
    attempt: impl Fn(usize, Option<S>, &Run) -> Result<T> + Sync,
) -> Result<Vec<Outcome<T>>> {
    let timed = run.without_progress().within(time_limit);
    let run_of = |position: usize| {
        if position > 0 && time_limit.is_some() { timed.dropped_if_late() } else { timed.clone() }
    };
    let families = families(keys);
    let done = AtomicUsize::new(0);
    run.report("trying candidates", 0, keys.len())?;
    let try_family = |family: &[usize]| {
        let first = run_of(family[0]);
        let shared = keys[family[0]].as_ref().map(|key| first.check().and_then(|()| prepare(key, &first)));
        let shared = shared.transpose().map_err(Arc::new);
        map_blocks(family.len(), 1, |place| {
            let position = family[place.start];
            let own = run_of(position);
            let outcome = shared.clone().and_then(|shared| {
                own.check().and_then(|()| attempt(position, shared, &own)).map_err(Arc::new)
            });
            _ = run.report("trying candidates", done.fetch_add(1, Ordering::Relaxed) + 1, keys.len());
            (position, outcome)
        })
    };
    let by_family = map_blocks(families.len(), 1, |family| try_family(&families[family.start]));
    run.check()?;
    let mut outcomes: Vec<_> = by_family.into_iter().flatten().collect();
    outcomes.sort_by_key(|(position, _)| *position);
    unless_fatal(outcomes.into_iter().map(|(_, outcome)| outcome).collect())
}

/// The positions of the candidates that share each key. One without a key is alone.
fn families<K: PartialEq>(keys: &[Option<K>]) -> Vec<Vec<usize>> {
    let mut families: Vec<Vec<usize>> = Vec::new();
    for (position, key) in keys.iter().enumerate() {
        match families.iter_mut().find(|family| key.is_some() && keys[family[0]] == *key) {
            Some(family) => family.push(position),
            None => families.push(vec![position]),
        }
    }
    families
}

/// The `outcomes`, or else the first fault in the caller's own code, or the first error if all are errors.
fn unless_fatal<T>(outcomes: Vec<Outcome<T>>) -> Result<Vec<Outcome<T>>> {
    let errors = || outcomes.iter().filter_map(|outcome| outcome.as_ref().err());
    let callers_fault = errors().find(|error| matches!(***error, Error::External(_)));
    let first_of_all = errors().next().filter(|_| outcomes.iter().all(Result::is_err));
    let Some(error) = callers_fault.or(first_of_all).cloned() else { return Ok(outcomes) };
    // A family shares its error, which can be taken only once the others have let go of it.
    drop(outcomes);
    Err(Arc::try_unwrap(error).unwrap_or_else(|shared| Error::Input(shared.to_string())))
}

/// The outcomes of this many candidates that were `tried`, where other candidates may serve if all of these failed.
pub fn beside_others<T: Clone>(tried: Result<Vec<Outcome<T>>>, count: usize) -> Result<Vec<Outcome<T>>> {
    match tried {
        Err(error @ (Error::Cancelled | Error::External(_))) => Err(error),
        Err(of_all) => Ok(vec![Err(Arc::new(of_all)); count]),
        outcomes => outcomes,
    }
}

/// Removes the `candidates` that an ablation leaves out by their `name`, unless that is all of them.
pub fn drop_ablated<T>(candidates: &mut Vec<T>, name: impl Fn(&T) -> String, run: &Run) {
    if candidates.iter().any(|own| run.keeps(&name(own))) {
        candidates.retain(|own| run.keeps(&name(own)));
    }
}

/// Says so if the time limit of `run` cut any training short.
pub fn warn_if_shortened(run: &Run) {
    if run.has_shortened() {
        run.warn("training was shortened to keep to the time limit; raise it for a better model");
    }
}

/// Why a candidate was dropped, in words.
pub fn reason_dropped(error: &Error) -> String {
    match error {
        Error::Cancelled => "the time limit came first".into(),
        _ => error.to_string(),
    }
}
