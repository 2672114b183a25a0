//! The passes over a table in shards, and the sample of a table that is too large for a model without tasks.

use std::collections::BTreeMap;

use sidelight::internals::fit::{TableLimit, TableSample, TaskCounts};
use sidelight::unstable::{Aim, Found, Pass, Passes, Samples, ShardBytes};
use sidelight::{Categories, Dataset, Error, Labels, Model, Result, Run, SideOptions, Table};

fn sent<T: ShardBytes>(value: &T) -> T {
    T::from_bytes(&value.to_bytes().unwrap()).unwrap()
}

/// The model of these shards, each with its number of rows. All that would travel is sent as bytes.
pub fn fit_in_shards(shards: &[(Dataset<'_>, usize)], aim: Aim) -> Model {
    let run = &Run::new();
    let read = |pass: &Pass| -> Result<Found> {
        let pass = sent(pass);
        let mut found = Vec::new();
        let mut spanning = Samples::default();
        let mut first_row = 0;
        for (data, rows) in shards {
            let (own, pieces) = pass.on_shard(data, first_row, run)?;
            found.push(sent(&own));
            spanning.merge(sent(&pieces));
            first_row += rows;
        }
        if pass.split_values().is_some() {
            found.push(sent(&pass.on_whole_tasks(spanning, run)?));
        }
        let mut all = found.remove(0);
        found.into_iter().try_for_each(|later| all.merge(later))?;
        Ok(all)
    };
    Passes::new(aim, None).unwrap().drive(run, read).unwrap().into_model().unwrap().into()
}

/// Twelve episodes of 50 steps, which take turns in the table. A row's one input is its position.
const ROWS: usize = 600;
const EPISODES: usize = 12;

fn is_labelled(row: usize) -> bool {
    row.is_multiple_of(31)
}

/// The position and the weight of each row that a fit gets, if the table is cut at these `ends` and has room for 220 rows.
fn sampled(ends: &[usize]) -> Vec<(usize, f64)> {
    let mut limit = TableLimit::new(&SideOptions::default());
    limit.cells = 220;
    let shard = |(&start, &end): (&usize, &usize)| {
        let positions: Vec<f64> = (start..end).map(|row| row as f64).collect();
        let inputs = Table::from_f64(positions, end - start, 1).unwrap();
        let labels =
            Labels::Numbers((start..end).map(|row| if is_labelled(row) { 1.0 } else { f64::NAN }).collect());
        let episodes = Categories::from_integers((start..end).map(|row| Some((row % EPISODES) as i64)));
        TableSample::of(&Dataset::new(&inputs).labels(&labels).sequence(&episodes), start, limit).unwrap()
    };
    let mut shards = [0].iter().chain(ends).zip(ends).map(shard);
    let mut sample = shards.next().unwrap();
    shards.for_each(|later| sample.merge(&later).unwrap());
    let mut found = Vec::new();
    let note = |data: &Dataset<'_>, _: &[u64], _: &Run| {
        let weights = data.sample_weight.unwrap();
        found = (0..weights.len()).map(|row| (data.inputs.number(row, 0) as usize, weights[row])).collect();
        Err(Error::Cancelled)
    };
    sample.fit(note, &Run::new()).unwrap_err();
    found
}

#[test]
fn a_sample_has_every_label_and_no_step_that_was_not_in_the_table() {
    let rows = sampled(&[ROWS]);
    assert_eq!(rows, sampled(&[7, 290, 300, 550, ROWS]));
    let counted: Vec<usize> = rows.iter().filter(|row| row.1 > 0.0).map(|row| row.0).collect();
    assert_eq!(counted.len(), 220);
    assert!((0..ROWS).filter(|&row| is_labelled(row)).all(|row| counted.contains(&row)));

    let mut episodes = BTreeMap::<usize, Vec<(usize, f64)>>::new();
    rows.iter().for_each(|&row| episodes.entry(row.0 % EPISODES).or_default().push(row));
    let steps = episodes.values().flat_map(|rows| rows.windows(2));
    assert!(
        steps.filter(|step| step[0].1 > 0.0 && step[1].1 > 0.0).all(|step| step[1].0 == step[0].0 + EPISODES)
    );
    let is_whole =
        |rows: &&Vec<(usize, f64)>| rows.iter().filter(|row| row.1 > 0.0).count() == ROWS / EPISODES;
    assert_eq!(episodes.values().filter(is_whole).count(), 4);
}

#[test]
fn counts_have_episodes_whichever_shard_has_them() {
    let inputs = Table::from_f64(&[1.0, 2.0], 2, 1).unwrap();
    let episodes = Categories::from_integers([Some(1), Some(1)]);
    let plain = Dataset::new(&inputs);
    let ordered = plain.sequence(&episodes);
    let merged = |first: &Dataset<'_>, second: &Dataset<'_>| {
        let mut counts = TaskCounts::of(first).unwrap();
        counts.merge(TaskCounts::of(second).unwrap()).unwrap();
        Found::Counts(counts.into()).to_bytes().unwrap()
    };
    assert!(merged(&plain, &ordered) == merged(&ordered, &ordered));
    assert!(merged(&plain, &plain) != merged(&ordered, &ordered));
}
