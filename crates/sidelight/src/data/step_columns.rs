//! A signal that a wide table has as one column for each step, such as `nm_1100`, `nm_1102` and so on.
//!
//! The numbers in the names order the steps. Names that differ in more than that number are channels: `acc_x_0`, `acc_y_0`, `acc_x_1`.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::names::{Wildcard, name_key};
use super::{Arrays, ColumnType, Declared, Table};
use crate::{Error, Result, ensure};

/// The plain columns that a signal was gathered from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StepColumns {
    /// Step by step, with the channels of a step together.
    pub names: Vec<String>,
    pub channels: usize,
    /// Whether the table had them in another order, or with other columns between them. Only their names can then find them.
    #[serde(default)]
    pub are_rearranged: bool,
}

/// A name, as the number of its step and all else in it.
struct StepName {
    place: f64,
    channel: String,
}

/// Where a `name` has numbers such as `12`, `1100.5`, `1.1e+03` or, after a separator, `-3`.
fn numbers_in(name: &str) -> Vec<Range<usize>> {
    let bytes = name.as_bytes();
    let digits_end =
        |start: usize| start + bytes[start..].iter().take_while(|own| own.is_ascii_digit()).count();
    let mut found = Vec::new();
    let mut next = 0;
    while let Some(offset) = bytes[next..].iter().position(u8::is_ascii_digit) {
        let mut start = next + offset;
        let mut end = digits_end(start);
        if matches!(bytes.get(end), Some(b'.' | b',')) && digits_end(end + 1) > end + 1 {
            end = digits_end(end + 1);
        }
        if matches!(bytes[end..], [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..]) {
            end = digits_end(end + 2);
        }
        // In `t-3` the dash separates, and in `t_-3` it is a sign.
        if matches!(bytes[..start], [b'-'] | [.., b'_' | b' ' | b'=', b'-']) {
            start -= 1;
        }
        found.push(start..end);
        next = end;
    }
    found
}

/// Each of the `names`, split at whichever of its numbers takes the most values. It is `None` unless all have as many numbers.
fn step_names(names: &[String]) -> Option<Vec<StepName>> {
    let numbers: Vec<_> = names.iter().map(|name| numbers_in(name)).collect();
    let count = numbers.first()?.len();
    if numbers.iter().any(|own| own.len() != count) {
        return None;
    }
    let values = |which: &usize| {
        let texts = names.iter().zip(&numbers).map(|(name, own)| &name[own[*which].clone()]);
        texts.collect::<HashSet<_>>().len()
    };
    let which = (0..count).max_by_key(values)?;
    let split = |(name, own): (&String, &Vec<Range<usize>>)| {
        let Range { start, end } = own[which];
        let place = name[start..end].replace(',', ".").parse().ok()?;
        Some(StepName { place, channel: name_key(&format!("{}#{}", &name[..start], &name[end..])) })
    };
    names.iter().zip(&numbers).map(split).collect()
}

/// The number in each of these `names` of one channel's steps, if they have one and it only rises or only falls.
pub fn step_places(names: &[String]) -> Option<Vec<f64>> {
    let places: Vec<f64> = step_names(names)?.into_iter().map(|step| step.place).collect();
    (places.is_sorted_by(|a, b| a < b) || places.is_sorted_by(|a, b| a > b)).then_some(places)
}

/// The order of the columns with these `names` in the `signal`, and its number of channels.
fn arrange(signal: &str, names: &[String]) -> Result<(Vec<usize>, usize)> {
    let Some(steps) = step_names(names) else {
        let unnumbered: Vec<&String> = names.iter().filter(|name| numbers_in(name).is_empty()).collect();
        ensure!(
            unnumbered.is_empty() || unnumbered.len() == names.len(),
            Input,
            "the signal {signal:?} takes in column {:?}, which has no step's number as the others have; give that column \
             its own type, or use a wildcard that leaves it out",
            unnumbered[0]
        );
        return Ok(((0..names.len()).collect(), 1));
    };
    // Wavenumbers are written in falling order, which is then the signal's.
    let sign = if steps.is_sorted_by(|a, b| a.place > b.place) { -1.0 } else { 1.0 };
    let place = |column: usize| sign * steps[column].place;
    let mut order: Vec<usize> = (0..names.len()).collect();
    order.sort_by(|&a, &b| steps[a].channel.cmp(&steps[b].channel).then(place(a).total_cmp(&place(b))));
    let channels: Vec<&[usize]> = order.chunk_by(|&a, &b| steps[a].channel == steps[b].channel).collect();
    let places = |channel: &[usize]| channel.iter().map(|&column| steps[column].place).collect::<Vec<_>>();
    if let Some(other) = channels.iter().find(|channel| places(channel) != places(channels[0])) {
        return Err(Error::Input(format!(
            "the channels of the signal {signal:?} have different steps: {} from column {:?} on, and {} from {:?} on; give each \
             channel the same steps, or make it a signal of its own",
            channels[0].len(),
            names[channels[0][0]],
            other.len(),
            names[other[0]]
        )));
    }
    let by_step = (0..channels[0].len()).flat_map(|step| channels.iter().map(move |channel| channel[step]));
    Ok((by_step.collect(), channels.len()))
}

impl Table<'_> {
    /// The positions of the columns whose names, or else whose positions, match a wildcard, and that were given no other type.
    pub(super) fn columns_matching(&self, wildcard: &str) -> Vec<usize> {
        let wildcard = Wildcard::new(wildcard);
        let is_open = |column: usize| matches!(self.declared(column).given, None | Some(ColumnType::Signal));
        (0..self.columns())
            .filter(|&column| is_open(column) && wildcard.matches(&self.name(column)))
            .collect()
    }

    /// A copy in which these `columns` of numbers are one signal with this `name`, in the place of the first.
    #[doc(hidden)]
    pub fn with_signal_of(&self, name: &str, columns: &[usize]) -> Result<Table<'static>> {
        ensure!(self.sparse().is_none(), Input, "a signal cannot be sparse; give its steps as a dense array");
        for &column in columns {
            let has_other_values = self.categories(column).is_some() || self.arrays(column).is_some();
            ensure!(
                !has_other_values || !self.has_values(column),
                Input,
                "column {} is a step of the signal {name:?}, so it must hold numbers; convert it, or leave it out",
                self.describe(column)
            );
        }
        let names: Vec<String> = columns.iter().map(|&column| self.name(column)).collect();
        let (order, channels) = arrange(name, &names)?;
        let mut values = Vec::with_capacity(self.rows() * columns.len());
        for row in 0..self.rows() {
            values.extend(order.iter().map(|&place| self.number(row, columns[place])));
        }
        let signal = Arrays::from_f64(values, &vec![columns.len(); self.rows()])?.with_channels(channels)?;
        let steps = StepColumns {
            names: order.iter().map(|&place| names[place].clone()).collect(),
            channels,
            are_rearranged: !order.is_sorted_by(|&a, &b| columns[a] + 1 == columns[b]),
        };

        let first = columns.iter().copied().min().unwrap_or(0);
        let gathered: HashSet<usize> = columns.iter().copied().collect();
        let kept: Vec<usize> =
            (0..self.columns()).filter(|column| *column == first || !gathered.contains(column)).collect();
        let mut table = self.take_columns(&kept);
        table.replace_column(first, signal.into());
        *table.declare(first) = Declared {
            given: Some(ColumnType::Signal),
            step_columns: self.names().map(|_| Arc::new(steps)),
            ..Declared::default()
        };
        let Some(mut names) = table.names().map(<[String]>::to_vec) else { return Ok(table) };
        names[first] = name.into();
        table.with_names(names)
    }
}
