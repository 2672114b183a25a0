//! Adds a batch to the held rows, under one rule: a label is lost to nothing but a later label with the same row id.
//!
//! Equal inputs never make two labels one, since a setting may be measured again. They do make two rows one where either
//! has no label, since no label is at stake, unless the two differ in their side data, their group or their episode.

use std::collections::{BTreeSet, HashMap};

use super::HeldRows;
use crate::Result;
use crate::data::{Categories, Labels, Table, array_bits, row_key};
use crate::tasks::NO_ID;

/// The held rows with equal inputs that a new row is compared with. A table that is sent again finds its match first.
const MAX_COMPARED: usize = 64;

/// What a batch changed.
#[derive(Default)]
pub struct Changes {
    /// The number of labels that it added or corrected.
    pub labels: usize,
    /// The number that it corrected, and for numbers the sum of the squares by which they moved.
    pub corrections: usize,
    pub corrected_squares: f64,
    /// The number of held rows that it gave side data.
    pub late_side_rows: usize,
    /// The tasks that got a row, a label or side data.
    pub tasks: BTreeSet<String>,
}

/// What becomes of one row of a batch.
enum Fate {
    Added,
    /// It takes the place of the held row at this position.
    Replaces(usize),
    /// It says nothing that the held row at this position does not.
    Repeats(usize),
}

/// A row's task and a hash of its inputs.
type Content = (u32, u64);

/// The held rows of the batch's tasks, by what a new row may be matched on. Each is matched by its inputs at most once.
#[derive(Default)]
struct Index {
    labelled_by_id: HashMap<u64, usize>,
    labelled: HashMap<Content, Vec<usize>>,
    unlabelled: HashMap<Content, Vec<usize>>,
    /// For each task, the number of its unlabelled rows.
    unlabelled_rows: HashMap<u32, usize>,
}

/// In single precision, which is what a number keeps in any container.
fn bits(value: f32) -> u32 {
    if value.is_nan() { u32::MAX } else { (value + 0.0).to_bits() }
}

/// Equal cells of one column have equal bits.
fn cell_bits(table: &Table<'_>, row: usize, column: usize) -> u32 {
    match (table.categories(column), table.arrays(column)) {
        (Some(values), _) => values.codes()[row],
        (_, Some(arrays)) => array_bits(arrays, row),
        _ => bits(table.number(row, column) as f32),
    }
}

fn hash_inputs(table: &Table<'_>, row: usize) -> u64 {
    let add = |hash: u64, word: u32| row_key(hash, u64::from(word) + 1);
    if let Some(matrix) = table.sparse() {
        return matrix.row(row).iter().flat_map(|&(column, value)| [column, bits(value)]).fold(0, add);
    }
    (0..table.columns()).map(|column| cell_bits(table, row, column)).fold(0, add)
}

impl HeldRows {
    /// Adds `batch`, which has the same columns.
    pub fn merge(&mut self, batch: &Self) -> Result<Changes> {
        let earlier = self.len();
        self.append(batch)?;
        let mut index = self.index(earlier);
        let mut changes = Changes::default();
        // For each row of the result, where its cells come from, and where its side data does.
        let mut order: Vec<usize> = (0..earlier).collect();
        let mut side_order = order.clone();
        let mut matched_in_sample = HashMap::<u32, usize>::new();
        // Labelled rows go first, so that no row without a label takes their match.
        let mut arrivals: Vec<usize> = (earlier..self.len()).collect();
        arrivals.sort_by_key(|&row| !self.rows.is_labelled(row));
        let mut added = Vec::new();
        for row in arrivals {
            let fate = self.fate(row, &mut index);
            if let Fate::Replaces(held) | Fate::Repeats(held) = fate {
                if !self.rows.is_labelled(held) {
                    *matched_in_sample.entry(self.rows.task.codes()[row]).or_default() += 1;
                }
                if self.has_side_data(row) && !self.has_side_data(held) {
                    side_order[held] = row;
                    changes.late_side_rows += 1;
                    changes.tasks.extend(self.rows.task.get(row).map(str::to_owned));
                }
            }
            match fate {
                Fate::Repeats(_) => continue,
                Fate::Added => added.push(row),
                Fate::Replaces(held) => {
                    if self.rows.is_labelled(held) {
                        changes.corrections += 1;
                        if let Some(numbers) = self.rows.labels.as_ref().and_then(Labels::numbers) {
                            changes.corrected_squares += (numbers[row] - numbers[held]).powi(2);
                        }
                    }
                    order[held] = row;
                    side_order[held] = if self.has_side_data(row) { row } else { held };
                }
            }
            changes.labels += usize::from(self.rows.is_labelled(row));
            changes.tasks.extend(self.rows.task.get(row).map(str::to_owned));
        }

        // Where only a sample of a task is held, each match in it stands for as many among the rows that are not.
        for (task, matched) in matched_in_sample {
            if let Some(unheld) = self.unheld.get_mut(&self.rows.task.levels()[task as usize]) {
                *unheld -= *unheld * matched / index.unlabelled_rows[&task];
            }
        }
        added.sort_unstable();
        order.extend(&added);
        side_order.extend(&added);
        if !order.iter().copied().eq(0..self.len()) || order != side_order {
            // A row that replaces another stays in that one's group and episode, unless it names its own.
            let ids_of = |ids: &Categories| {
                let source = |(place, &row): (usize, &usize)| {
                    if place < earlier && ids.get(row).is_none() { place } else { row }
                };
                ids.take_rows(&order.iter().enumerate().map(source).collect::<Vec<_>>())
            };
            let groups = self.rows.groups.as_ref().map(ids_of);
            let sequence = self.rows.sequence.as_ref().map(ids_of);
            let side = self.rows.side.take();
            *self = self.take_rows(&order);
            self.rows.groups = groups;
            self.rows.sequence = sequence;
            self.rows.side = side.map(|side| side.take_rows(&side_order));
        }
        Ok(changes)
    }

    fn content(&self, row: usize) -> Content {
        (self.rows.task.codes()[row], hash_inputs(&self.rows.inputs, row))
    }

    fn id(&self, row: usize) -> Option<u64> {
        self.details.ids.get(row).copied().filter(|&id| id != NO_ID)
    }

    pub fn has_side_data(&self, row: usize) -> bool {
        let side = self.rows.side.as_ref().filter(|_| self.counts_at_all(row));
        side.is_some_and(|side| (0..side.columns()).any(|column| !side.is_missing(row, column)))
    }

    /// A row of weight 0 is held only to keep its place in an episode.
    fn counts_at_all(&self, row: usize) -> bool {
        self.details.weights.get(row) != Some(&0.0)
    }

    /// Whether two rows with equal inputs agree in all else that both have, apart from their labels.
    fn may_be_one(&self, first: usize, second: usize) -> bool {
        let agree = |ids: &Categories| ids.get(first).zip(ids.get(second)).is_none_or(|(a, b)| a == b);
        let has_same_side = |side: &Table<'_>| {
            let mut shared = (0..side.columns())
                .filter(|&column| !side.is_missing(first, column) && !side.is_missing(second, column));
            shared.all(|column| cell_bits(side, first, column) == cell_bits(side, second, column))
        };
        // In an episode, the time says which step a row is.
        let times = &self.details.times;
        self.rows.groups.iter().chain(&self.rows.sequence).all(agree)
            && (self.rows.sequence.is_none() || times.get(first) == times.get(second))
            && self.rows.side.as_ref().is_none_or(has_same_side)
            && self.counts_at_all(first) == self.counts_at_all(second)
    }

    /// Takes from `alike`, which have the inputs of `row`, the first that may be that row.
    fn take_match(&self, alike: Option<&mut Vec<usize>>, row: usize) -> Option<usize> {
        let alike = alike?;
        let place =
            (0..alike.len()).rev().take(MAX_COMPARED).find(|&place| self.may_be_one(alike[place], row))?;
        Some(alike.remove(place))
    }

    /// Of the first `earlier` rows, for the batch that follows them.
    fn index(&self, earlier: usize) -> Index {
        let codes = self.rows.task.codes();
        let mut is_in_batch = vec![false; self.rows.task.levels().len()];
        codes[earlier..].iter().for_each(|&task| is_in_batch[task as usize] = true);
        let mut index = Index::default();
        for row in (0..earlier).rev().filter(|&row| is_in_batch[codes[row] as usize]) {
            if self.rows.is_labelled(row) {
                index.labelled.entry(self.content(row)).or_default().push(row);
                index.labelled_by_id.extend(self.id(row).map(|id| (id, row)));
            } else {
                index.unlabelled.entry(self.content(row)).or_default().push(row);
                *index.unlabelled_rows.entry(codes[row]).or_default() += 1;
            }
        }
        index
    }

    fn fate(&self, row: usize, index: &mut Index) -> Fate {
        let content = self.content(row);
        let is_labelled = self.rows.is_labelled(row);
        if let Some(&held) = self.id(row).and_then(|id| index.labelled_by_id.get(&id)) {
            let is_same = self.content(held) == content && self.have_one_label(held, row);
            return if is_labelled && !is_same { Fate::Replaces(held) } else { Fate::Repeats(held) };
        }
        let unlabelled = self.take_match(index.unlabelled.get_mut(&content), row);
        if is_labelled {
            return unlabelled.map_or(Fate::Added, Fate::Replaces);
        }
        let labelled = || self.take_match(index.labelled.get_mut(&content), row);
        unlabelled.or_else(labelled).map_or(Fate::Added, Fate::Repeats)
    }

    fn have_one_label(&self, first: usize, second: usize) -> bool {
        self.rows.labels.as_ref().is_none_or(|labels| labels.are_same(first, second))
    }
}
