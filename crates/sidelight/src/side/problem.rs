//! The rows that a recipe trains on.

use std::borrow::Cow;
use std::sync::Arc;

use super::Pattern;
use crate::data::{Categories, Table, Target};
use crate::encoder::Signals;
use crate::features::{Embeddings, SparseRows};
use crate::layout::Layout;
use crate::matrix::Matrix;
use crate::{Error, ImageShape, Result};

/// An encoder can do without this share of the rows: the error of what it learns goes as one over the root of
/// their number, so it grows by at most 15%.
const SPARE_SHARE: f64 = 0.25;

/// What is known of a row in a table that has copies.
#[derive(Debug, Clone, Copy)]
pub struct CopiedRow {
    /// A number that it shares with its copies; `MISSING` if it has none.
    pub set: u32,
    /// The weight that it came with, before one row of the set took the weight of all.
    pub weight: f32,
}

/// Features, labels and side data, all by row.
#[derive(Debug, Clone, Default)]
pub struct Problem<'a> {
    /// The preprocessed inputs.
    pub features: Cow<'a, Matrix>,
    /// The columns that they came from, unless each is a number of its own.
    pub layout: Option<Arc<Layout>>,
    /// There is one if some of them come from a pretrained encoder.
    pub embeddings: Option<Arc<Embeddings>>,
    /// There is one if some of them are views of a signal, or form a curve.
    pub signals: Option<Arc<Signals>>,
    /// Their sparse view, if they have one.
    pub sparse: Option<Cow<'a, SparseRows>>,
    /// Each row's position in the user's table, if that has other rows too.
    pub table_rows: Option<Cow<'a, [usize]>>,
    /// Their shape, if they are images.
    pub image: Option<ImageShape>,
    /// The labels. Without them only the representation is learned.
    pub target: Option<Cow<'a, Target>>,
    /// `rows × outputs` probabilities or numbers. If given, the main loss uses these in place of
    /// `target`, on every row whose label weight is above 0; `target` still says which kind they are.
    pub soft_labels: Option<Cow<'a, Matrix>>,
    /// The names of the classes, for label-distance. If empty they are named by position.
    pub classes: &'a [String],
    /// Each row's weight in every loss.
    pub weights: Option<Cow<'a, [f32]>>,
    /// A further factor in the main loss alone: class weights, or trust in a soft label.
    pub label_weights: Option<Cow<'a, [f32]>>,
    /// The side columns, as numbers and categories.
    pub side: Option<Cow<'a, Table<'a>>>,
    /// Each row's group.
    pub groups: Option<Cow<'a, Categories>>,
    /// Each row's episode.
    pub sequence: Option<Cow<'a, Categories>>,
    /// Each row's place in its episode.
    pub time: Option<Cow<'a, [f64]>>,
    /// There is one for each row if some rows are copies of others.
    pub copies: Option<Cow<'a, [CopiedRow]>>,
    /// If the rows are a log in its own order, the number of rows over which they stay alike.
    pub reach: Option<f64>,
}

impl<'a> Problem<'a> {
    /// Features and nothing else.
    pub fn of(features: Cow<'a, Matrix>) -> Self {
        Self { features, ..Self::default() }
    }

    /// The columns that the features came from.
    pub fn layout(&self) -> Arc<Layout> {
        Layout::or_numbers(&self.layout, self.features.columns())
    }

    /// The side data, without which `pattern` cannot work.
    pub fn side_for(&self, pattern: &Pattern) -> Result<&Table<'a>> {
        let remedy = "give side columns, or use pattern \"none\"";
        self.side
            .as_deref()
            .ok_or_else(|| Error::Input(format!("{} needs side data; {remedy}", pattern.name())))
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.features.rows()
    }

    /// The same problem with nothing copied, to change one field: `Problem { target, ..problem.view() }`.
    pub fn view(&self) -> Problem<'_> {
        Problem {
            features: Cow::Borrowed(&self.features),
            layout: self.layout.clone(),
            embeddings: self.embeddings.clone(),
            signals: self.signals.clone(),
            sparse: self.sparse.as_deref().map(Cow::Borrowed),
            table_rows: self.table_rows.as_deref().map(Cow::Borrowed),
            image: self.image,
            target: self.target.as_deref().map(Cow::Borrowed),
            soft_labels: self.soft_labels.as_deref().map(Cow::Borrowed),
            classes: self.classes,
            weights: self.weights.as_deref().map(Cow::Borrowed),
            label_weights: self.label_weights.as_deref().map(Cow::Borrowed),
            side: self.side.as_deref().map(Cow::Borrowed),
            groups: self.groups.as_deref().map(Cow::Borrowed),
            sequence: self.sequence.as_deref().map(Cow::Borrowed),
            time: self.time.as_deref().map(Cow::Borrowed),
            copies: self.copies.as_deref().map(Cow::Borrowed),
            reach: self.reach,
        }
    }

    /// The same rows with other `features`, whose columns have this `layout`.
    pub fn with_features<'b>(&'b self, features: &'b Matrix, layout: Option<Arc<Layout>>) -> Problem<'b> {
        let features = Cow::Borrowed(features);
        Problem { features, layout, embeddings: None, signals: None, sparse: None, ..self.view() }
    }

    /// A copy of these rows, in this order. Rows on either side of a gap become successors, so keep
    /// sequences whole.
    pub fn take_rows(&self, rows: &[usize]) -> Problem<'a> {
        fn take<T: Copy>(values: &Option<Cow<'_, [T]>>, rows: &[usize]) -> Option<Cow<'static, [T]>> {
            values.as_ref().map(|values| rows.iter().map(|&row| values[row]).collect())
        }
        Problem {
            features: Cow::Owned(self.features.take_rows(rows)),
            layout: self.layout.clone(),
            embeddings: self.embeddings.clone(),
            signals: self.signals.clone(),
            sparse: self.sparse.as_ref().map(|sparse| Cow::Owned(sparse.take_rows(rows))),
            table_rows: take(&self.table_rows, rows),
            image: self.image,
            target: self.target.as_ref().map(|target| Cow::Owned(target.take_rows(rows))),
            soft_labels: self.soft_labels.as_ref().map(|soft| Cow::Owned(soft.take_rows(rows))),
            classes: self.classes,
            weights: take(&self.weights, rows),
            label_weights: take(&self.label_weights, rows),
            side: self.side.as_ref().map(|side| Cow::Owned(side.take_rows(rows))),
            groups: self.groups.as_ref().map(|groups| Cow::Owned(groups.take_rows(rows))),
            sequence: self.sequence.as_ref().map(|sequence| Cow::Owned(sequence.take_rows(rows))),
            time: take(&self.time, rows),
            copies: take(&self.copies, rows),
            reach: self.reach,
        }
    }

    /// The same rows with no labels, and with no weight on those that are `hidden`.
    pub fn unlabelled_hiding(&self, hidden: &[bool]) -> Problem<'_> {
        let weight = |(row, &hidden): (usize, &bool)| if hidden { 0.0 } else { self.weight(row) };
        let weights = Some(hidden.iter().enumerate().map(weight).collect());
        Problem { weights, target: None, label_weights: None, ..self.view() }
    }

    /// Whether the `hidden` rows are a small share of all rows, and of the values in each side column.
    pub fn can_spare(&self, hidden: &[bool]) -> bool {
        let is_small = |counts: &dyn Fn(usize) -> bool| {
            let mut rows = [0; 2];
            (0..self.rows()).filter(|&row| counts(row)).for_each(|row| rows[usize::from(hidden[row])] += 1);
            f64::from(rows[1]) <= SPARE_SHARE * f64::from(rows[0] + rows[1])
        };
        let in_each_column = |side: &Table<'_>| {
            (0..side.columns()).all(|column| is_small(&|row| !side.is_missing(row, column)))
        };
        is_small(&|_| true) && self.side.as_deref().is_none_or(in_each_column)
    }

    /// The positions of these rows in the user's table.
    pub fn in_table(&self, rows: Vec<usize>) -> Vec<usize> {
        self.table_rows.as_ref().map(|all| rows.iter().map(|&row| all[row]).collect()).unwrap_or(rows)
    }

    /// A row's weight in a side loss.
    #[inline]
    pub fn weight(&self, row: usize) -> f32 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    /// A row's weight without that of its copies.
    pub fn own_weight(&self, row: usize) -> f32 {
        self.copies.as_ref().map_or_else(|| self.weight(row), |copies| copies[row].weight)
    }

    /// A row's weight in the main loss; 0 if it has no label.
    #[inline]
    pub fn label_weight(&self, row: usize) -> f32 {
        let known = self.target.as_ref().is_some_and(|target| target.is_labelled(row));
        if !known && self.soft_labels.is_none() {
            return 0.0;
        }
        self.weight(row) * self.label_weights.as_ref().map_or(1.0, |weights| weights[row])
    }
}
