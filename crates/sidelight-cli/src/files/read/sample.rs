//! Some of a column's values, by which it is judged.

use std::collections::HashMap;

use sidelight::limits;
use sidelight::unstable::cell::Gaps;

use crate::files::cell::trimmed;

/// Labels with more distinct values than this are numbers.
const MAX_LABELS: usize = 2 * limits::CLASSES;

/// A line of one of a table's files.
#[derive(Clone, Copy)]
pub struct Line {
    pub file: usize,
    pub number: u64,
}

/// The distinct values of one column, in order of appearance, with the count and first line of each.
#[derive(Default)]
pub struct Sample {
    positions: HashMap<Box<[u8]>, Option<usize>>,
    pub values: Vec<Value>,
    /// The cells that have a value.
    pub size: usize,
    /// The size to reach: `usize::MAX` for labels, of which every class must be seen.
    pub target: usize,
}

pub struct Value {
    pub text: String,
    pub count: usize,
    pub line: Line,
}

impl Sample {
    pub fn new(target: usize) -> Self {
        Self { target, ..Self::default() }
    }

    pub fn is_full(&self) -> bool {
        self.size >= self.target || (self.target == usize::MAX && self.values.len() > MAX_LABELS)
    }

    pub fn add(&mut self, cell: &[u8], line: Line, gaps: &Gaps) {
        let position = self.positions.get(cell).copied().unwrap_or_else(|| {
            let text = trimmed(&String::from_utf8_lossy(cell)).to_owned();
            let position = (!gaps.among_names(&text)).then_some(self.values.len());
            self.values.extend(position.map(|_| Value { text, count: 0, line }));
            self.positions.insert(cell.into(), position);
            position
        });
        if let Some(position) = position {
            self.values[position].count += 1;
            self.size += 1;
        }
    }

    /// Adds the sample of one more file, unless this one already has more distinct values than there is `room` for.
    pub fn pool(&mut self, more: Self, room: usize) {
        let room = if more.target == usize::MAX { MAX_LABELS } else { room };
        if self.values.is_empty() {
            *self = more;
        } else if self.values.len() <= room {
            self.size += more.size;
            for value in more.values {
                match self.positions.entry(value.text.as_bytes().into()).or_default() {
                    Some(position) => self.values[*position].count += value.count,
                    unseen => {
                        *unseen = Some(self.values.len());
                        self.values.push(value);
                    }
                }
            }
        }
    }

    /// Its values, as the library judges them.
    pub fn counts(&self) -> Vec<(&str, usize)> {
        self.values.iter().map(|value| (value.text.as_str(), value.count)).collect()
    }
}
