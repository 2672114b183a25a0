//! The rows of the farthest labels and a sample of the other labelled rows, in a form that merges across shards.

use serde::{Deserialize, Serialize};

use super::expected::expected_distances;
use super::verdict::Suspect;
use super::{OddLabels, Screen};
use crate::data::{Categories, ContentSample, Labels, RawRows};
use crate::fit::Dataset;
use crate::{Error, Result, Run};

/// The most different labels that are judged one by one, and the rows of each that are predicted.
const MAX_LABELS: usize = 128;
const ROWS_OF_A_LABEL: usize = 5;
/// The other rows. So many settle a linear model as far as a ratio of four.
const REGULAR_ROWS: usize = 1000;

/// The rows that have one label.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct SameLabel {
    label: f64,
    count: usize,
    /// The first few: their positions in the table, and among the rows that were copied.
    positions: Vec<usize>,
    copies: Vec<usize>,
}

/// What a [`Screen`] found in one or more shards.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Suspects {
    screen: Screen,
    /// Sentinels first, and then the farthest.
    labels: Vec<SameLabel>,
    rows: RawRows,
    regular: ContentSample,
}

impl Suspects {
    /// Of one shard, which follows `first_row` other rows.
    pub fn of(data: &Dataset<'_>, first_row: usize, screen: Screen) -> Result<Self> {
        data.check_lengths()?;
        let numbers = data.labels.and_then(Labels::numbers).unwrap_or_default();
        let labelled = (0..numbers.len()).filter(|&row| data.label_weight(row) > 0.0);
        let (mut suspect, regular): (Vec<usize>, Vec<usize>) =
            labelled.partition(|&row| screen.is_suspect(numbers[row]));
        suspect.retain(|&row| screen.judges(numbers[row], data.weight(row)));
        let alone = |row: usize| SameLabel {
            label: numbers[row],
            count: 1,
            positions: vec![first_row + row],
            copies: vec![row],
        };
        let mut labels = foremost(suspect.into_iter().map(alone).collect(), &screen);

        let task = match data.task {
            Some(task) => task.unified().into_owned(),
            None => Categories::missing(data.inputs.rows()),
        };
        let data = Dataset::new(data.inputs).labels(data.labels);
        let rows = data.raw_rows(&renumbered(&mut labels), &task);
        let RawRows { inputs, labels: given, task, .. } = data.raw_rows(&regular, &task);
        let task = Some(&task).filter(|task| !task.levels().is_empty());
        let regular = ContentSample::of(&inputs, None, task, given.as_ref(), REGULAR_ROWS);
        Ok(Self { screen, labels, rows, regular })
    }

    /// Adds those of later shards.
    pub fn merge(&mut self, mut later: Self) -> Result<()> {
        let earlier_rows = self.rows.task.len();
        later.labels.iter_mut().flat_map(|same| &mut same.copies).for_each(|copy| *copy += earlier_rows);
        self.rows.append(&later.rows)?;
        self.labels.extend(later.labels);
        self.labels = foremost(std::mem::take(&mut self.labels), &self.screen);
        self.rows = self.rows.take_rows(&renumbered(&mut self.labels));
        self.regular.merge(&later.regular)
    }

    /// The verdict, by what the other rows lead one to expect. It warns of the labels that it sets aside.
    pub fn judge(&self, run: &Run) -> Result<OddLabels> {
        let expected = match expected_distances(&self.rows, &self.regular.rows, &self.screen, &run.silenced())
        {
            Ok(expected) => expected,
            Err(Error::Cancelled) => return Err(Error::Cancelled),
            // Rows that cannot be read explain nothing. The fit refuses them, and knows their numbers.
            Err(_) => vec![0.0; self.rows.task.len()],
        };
        Ok(self.judge_by(&expected, run))
    }

    /// The rows of the suspects.
    pub fn rows(&self) -> &RawRows {
        &self.rows
    }

    /// The same, given how far out the label of each of those [`rows`](Self::rows) is `expected` to lie.
    pub fn judge_by(&self, expected: &[f64], run: &Run) -> OddLabels {
        let suspect = |same: &SameLabel| {
            let mut own: Vec<f64> = same.copies.iter().map(|&copy| expected[copy]).collect();
            own.sort_unstable_by(f64::total_cmp);
            Suspect {
                label: same.label,
                count: same.count,
                first_row: same.positions[0],
                expected: own[own.len() / 2],
            }
        };
        OddLabels::among(&self.labels.iter().map(suspect).collect::<Vec<_>>(), self.screen, run)
    }
}

/// The first [`MAX_LABELS`] different ones among these `labels`, with the rows of each joined.
fn foremost(mut labels: Vec<SameLabel>, screen: &Screen) -> Vec<SameLabel> {
    labels.sort_by(|a, b| {
        let sentinels_first = screen.is_sentinel(b.label).cmp(&screen.is_sentinel(a.label));
        let farthest_first = screen.distance(b.label).total_cmp(&screen.distance(a.label));
        sentinels_first.then(farthest_first).then(a.label.total_cmp(&b.label))
    });
    let joined = |parts: &[SameLabel]| {
        let mut rows: Vec<(usize, usize)> = parts
            .iter()
            .flat_map(|part| part.positions.iter().copied().zip(part.copies.iter().copied()))
            .collect();
        rows.sort_unstable();
        let (positions, copies) = rows.into_iter().take(ROWS_OF_A_LABEL).unzip();
        SameLabel {
            label: parts[0].label,
            count: parts.iter().map(|part| part.count).sum(),
            positions,
            copies,
        }
    };
    labels.chunk_by(|a, b| a.label == b.label).take(MAX_LABELS).map(joined).collect()
}

/// Numbers the copies of these `labels` from 0, and returns the numbers that they had.
fn renumbered(labels: &mut [SameLabel]) -> Vec<usize> {
    let copies = labels.iter_mut().flat_map(|same| &mut same.copies);
    copies.zip(0..).map(|(copy, number)| std::mem::replace(copy, number)).collect()
}
