//! How rows become representations, and pieces of tasks become [`Task`]s.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::far_values::replace_far_values;
use super::samples::{Piece, take_runs};
use super::{History, Labelled, Level, Samples, Task, scrambled};
use crate::data::{IdColumn, TargetCoding, limits};
use crate::encoder::FittedEncoder;
use crate::features::Preprocessor;
use crate::likelihood::{Family, compact};
use crate::linear::mean_row;
use crate::matrix::Matrix;
use crate::store::check_part;
use crate::tensor::Tensor;
use crate::{Result, Run};

/// How rows become representations, and how many of a task's rows are kept.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Reader {
    /// Columns to features.
    pub preprocessor: Preprocessor,
    /// Features to the representation.
    pub encoder: FittedEncoder,
    /// Tasks are compared on this many leading columns of it. Any others are the features themselves.
    pub leading: usize,
    /// Labels to targets; `None` if labels are ignored.
    pub coding: Option<TargetCoding>,
    /// The weight of each class; empty if they count alike.
    pub class_weights: Tensor<f32>,
    /// The most rows that stand for a task's inputs.
    pub max_rows: usize,
    /// The most labelled rows kept of a task.
    pub max_labels: usize,
    /// The seed of the keys by which those rows are drawn.
    pub seed: u64,
    /// The tasks whose side data trained the encoder, in the order of their ids. No search may score them with it.
    pub side_tasks: Vec<String>,
    /// Whether the encoder came fitted, on the labels or the side data of the rows that it now reads.
    pub fitted_on_these_rows: bool,
    /// The weight that counts as 1: the mean of the first fit's labels.
    pub weight_unit: f64,
    /// Whether labels have times.
    pub has_time: bool,
    /// The columns that the tasks' ids combine; empty if they came as one.
    pub id_columns: Vec<IdColumn>,
}

impl Reader {
    /// Reads `encoder`'s output for all rows, and no labels.
    pub fn new(preprocessor: Preprocessor, encoder: FittedEncoder, run: &Run) -> Self {
        let leading = encoder.width();
        let seed = run.random("rows").next_u64();
        Self {
            preprocessor,
            encoder,
            leading,
            coding: None,
            class_weights: Tensor::default(),
            max_rows: usize::MAX,
            max_labels: usize::MAX,
            seed,
            side_tasks: Vec::new(),
            fitted_on_these_rows: false,
            weight_unit: 1.0,
            has_time: false,
            id_columns: Vec::new(),
        }
    }

    /// The columns of the representation.
    pub fn width(&self) -> usize {
        self.encoder.width()
    }

    /// Whether the representation is one that side data shaped, followed by the features.
    pub fn has_side_columns(&self) -> bool {
        self.leading < self.width()
    }

    /// The columns of the representation that side data did not shape.
    pub fn plain_columns(&self) -> Range<usize> {
        if self.has_side_columns() { self.leading..self.width() } else { 0..self.width() }
    }

    /// Whether those are the preprocessor's own features.
    pub fn reads_features(&self) -> bool {
        (self.encoder.is_identity() || self.has_side_columns())
            && self.plain_columns().len() == self.preprocessor.own_width()
    }

    /// Whether the encoder has learned from this task's side data.
    pub fn has_seen_side_of(&self, task: &str) -> bool {
        super::position_among(&self.side_tasks, task).is_some()
    }

    /// The scores that a model gives for a row: one for each class, or one for two classes or a number.
    pub fn scores(&self) -> usize {
        compact::width(self.likelihood())
    }

    /// That of its labels. A reader that ignores labels has the one of numbers.
    pub fn likelihood(&self) -> Family {
        self.coding.as_ref().map_or(Family::NORMAL, TargetCoding::likelihood)
    }

    /// Whether the labels are classes.
    pub fn classifies(&self) -> bool {
        self.classes().is_some()
    }

    /// The number of classes, if the labels are classes.
    pub fn classes(&self) -> Option<usize> {
        self.likelihood().classes()
    }

    /// The weight of a row with this class or number, beside its own.
    pub fn class_weight(&self, label: f32) -> f32 {
        self.class_weights.get(label as usize).copied().unwrap_or(1.0)
    }

    /// The weight that learners give a row to which the user gave this `weight`.
    pub fn relative_weight(&self, weight: f64) -> f32 {
        ((weight / self.weight_unit) as f32).clamp(1e-12, 1e12)
    }

    /// Whether a task's mean is that of all its rows. Embeddings are so costly that it is then taken from the task's sample.
    pub fn sums_all_rows(&self) -> bool {
        !self.preprocessor.embeds()
    }

    /// The task that a whole piece describes.
    pub fn task(&self, id: String, piece: Piece) -> Task {
        let rows = piece.rows();
        let mut level =
            Level { rows, mean: piece.sums.iter().map(|sum| (sum / rows as f64) as f32).collect() };
        let [mut without, mut with] = piece.kinds;
        let mut unlabelled = without.matrix(level.mean.len());
        let inputs = with.matrix(level.mean.len());
        if !self.sums_all_rows() {
            let weight =
                |sample: &Matrix, seen: usize| vec![seen as f32 / sample.rows() as f32; sample.rows()];
            let weights = [weight(&unlabelled, without.seen), weight(&inputs, with.seen)].concat();
            let mut sampled = unlabelled.clone();
            sampled.append_rows(&inputs);
            level.mean = Tensor(mean_row(&sampled, Some(&weights)));
        }
        for (column, lost) in replace_far_values(&mut unlabelled) {
            level.mean[column] -= lost * without.seen as f32 / (unlabelled.rows() * rows) as f32;
        }
        let unlabelled = unlabelled.take_rows(&scrambled(&unlabelled, &[], self.seed));
        let labelled = (with.seen > 0).then(|| {
            let order = scrambled(&inputs, &with.labels, self.seed);
            let labels: Vec<f32> = order.iter().map(|&row| with.labels[row]).collect();
            let positions = order.iter().map(|&row| with.numbers[row] as usize).collect();
            let details = || order.iter().filter_map(|&row| with.details.get(2 * row..2 * row + 2));
            let times: Vec<f64> = details().map(|both| both[1]).filter(|_| self.has_time).collect();
            let history = History::of_times(times);
            let scores = take_runs(&with.sparse_scores, order.len(), &order);
            let sparse_scores = Matrix::new(scores.len() / self.scores(), self.scores(), scores.0);
            Labelled {
                positions,
                history,
                sparse_scores,
                ..Labelled::new(inputs.take_rows(&order), &labels, self)
            }
            .weighted(details().map(|both| self.relative_weight(both[0])))
        });
        Task { id, level, labels: with.seen, unlabelled, labelled, mixed: None }.with_mixed_rows(self)
    }

    /// The tasks that whole pieces describe.
    pub fn tasks(&self, samples: Samples) -> Vec<Task> {
        samples.0.into_iter().map(|(id, piece)| self.task(id, piece)).collect()
    }

    /// Checks what was read from a file.
    pub fn check(&self) -> Result<()> {
        self.preprocessor.check()?;
        self.encoder.check(self.preprocessor.width())?;
        self.coding.iter().try_for_each(TargetCoding::check)?;
        let classes = self.classes().unwrap_or(0);
        let fits = (1..=self.width()).contains(&self.leading)
            && [0, classes].contains(&self.class_weights.len())
            && self.class_weights.iter().all(|&weight| weight > 0.0)
            && self.weight_unit > 0.0
            && self.max_rows.min(self.max_labels) >= limits::GROUP_ROWS;
        check_part(fits, "settings for reading rows")
    }
}
