//! The learned map from a table's columns to features.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::fitting::{column_types, fit_codes};
use super::ids::find_ids;
use super::notices::give_notices;
use super::pixels::share_pixel_scale;
use super::{
    Bound, Code, ColumnSummary, Curve, Kind, NumberCode, Pretrained, RareValues, Scale, SparseRows,
    Statistics,
};
use crate::data::{Categories, ColumnType, FoundColumns, Labels, NameIndex, Table, WantedColumns, limits};
use crate::layout::Layout;
use crate::matrix::Matrix;
use crate::{ImageShape, Result, Run, ensure};

/// The most weights in a linear map of the sparse view. Its solver keeps some twenty copies, in double precision.
const MAX_SPARSE_WEIGHTS: usize = 1 << 23;

/// The code of each column of a model's inputs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Preprocessor {
    pub(crate) names: Option<Vec<String>>,
    /// The shape of a row, if the columns are its pixels.
    pub(crate) image: Option<ImageShape>,
    pub(crate) codes: Vec<Code>,
    /// Those of the [`Statistics`] that it was learned from.
    pub(crate) fingerprints: Vec<f64>,
    /// The types that the user gave, of side columns too.
    pub(crate) given_types: BTreeMap<String, ColumnType>,
    /// A linear map of the sparse view that a model has learned. Its outputs follow the columns' own dense features, so
    /// that no encoder or predictor needs to know of that view.
    pub(crate) learned: Option<Matrix>,
    /// The runs of its numbers that form a curve, if any do.
    pub(crate) curves: Option<Vec<Curve>>,
}

/// What is profiled as one: a column, or one [element](Kind::elements) of its cells.
#[derive(Clone)]
pub struct Part<'a> {
    /// The position of the column's code.
    pub column: usize,
    pub element: Option<usize>,
    pub code: &'a dyn Kind,
    /// Its dense features.
    pub features: Range<usize>,
}

/// Whether two fingerprints differ only by the order of their sums.
fn are_equal(own: f64, found: f64) -> bool {
    (own - found).abs() <= 1e-9 * found.abs()
}

impl Preprocessor {
    /// Learns the map from all rows of `table`, whose features will be held at once. Its labels help to tell an id from a quantity.
    /// They and the `groups` also tell which rows are distinct.
    pub fn fit(
        table: &Table<'_>,
        labels: Option<&Labels>,
        groups: Option<&Categories>,
        rare_values: RareValues,
        pretrained: &Pretrained,
        run: &Run,
    ) -> Result<Self> {
        Self::learn(
            &Statistics::of(table, None, labels, groups)?,
            Some(table),
            labels,
            rare_values,
            pretrained,
            run,
        )
    }

    /// Learns the map from statistics, perhaps merged from many shards.
    pub fn from_statistics(
        statistics: &Statistics,
        rare_values: RareValues,
        pretrained: &Pretrained,
        run: &Run,
    ) -> Result<Self> {
        Self::learn(statistics, None, None, rare_values, pretrained, run)
    }

    fn learn(
        statistics: &Statistics,
        table: Option<&Table<'_>>,
        labels: Option<&Labels>,
        rare_values: RareValues,
        pretrained: &Pretrained,
        run: &Run,
    ) -> Result<Self> {
        ensure!(statistics.rows > 0, Input, "the table has no rows; give at least one");
        let mut types = column_types(statistics)?;
        find_ids(statistics, table.zip(labels), &mut types)?;
        let mut codes = fit_codes(statistics, &types, table.map(Table::rows), rare_values, pretrained, run)?;
        share_pixel_scale(&mut codes, statistics);
        let mut fitted = Self::of_codes(codes, statistics);
        let (width, most) = (fitted.width(), limits::COLUMNS);
        let has_only_rare_values =
            |code: &Code| matches!(code.column_type(), ColumnType::Category | ColumnType::Number);
        ensure!(
            width > 0 || rare_values == RareValues::Kept || !fitted.codes.iter().any(has_only_rare_values),
            Input,
            "there is nothing to learn from: no level or sparse column has a value in five distinct {}; give more, or \
             keep rare ones with retain_rows (--retain-rows true)",
            if statistics.has_groups { "groups" } else { "rows" }
        );
        ensure!(
            width > 0,
            Input,
            "there is nothing to learn from: column {} looks like an id, or like text in which no word recurs; give other \
             columns, give its type in column_types (--categorical, --text), or for text set pretrained=True (--pretrained)",
            statistics.describe(0)
        );
        ensure!(width <= most, Limit, "the columns make {width} features and the limit is {most}; use fewer");
        // A cell that cannot be read is refused later, with its own row and not the sample's.
        fitted.curves =
            fitted.find_curves(&statistics.sample.rows.inputs).ok().filter(|found| !found.is_empty());
        give_notices(&fitted.codes, statistics, "column", run);
        Ok(fitted)
    }

    pub(super) fn of_codes(codes: Vec<Code>, statistics: &Statistics) -> Self {
        Self {
            names: statistics.names.clone(),
            image: statistics.image,
            fingerprints: statistics.fingerprints(&codes, 0..codes.len()),
            codes,
            given_types: statistics.sample.rows.inputs.given_types().collect(),
            learned: None,
            curves: None,
        }
    }

    /// The map that gives this many `columns` of numbers as they are.
    pub(crate) fn unchanging(columns: usize) -> Self {
        Self {
            names: None,
            image: None,
            codes: vec![NumberCode::linear(0.0, 1.0, None).into(); columns],
            fingerprints: Vec::new(),
            given_types: BTreeMap::new(),
            learned: None,
            curves: None,
        }
    }

    /// With the types that were given for the columns of `side` too.
    pub(crate) fn with_types_of(mut self, side: Option<&Table<'_>>) -> Self {
        self.given_types
            .extend(side.filter(|side| side.names().is_some()).into_iter().flat_map(Table::given_types));
        self
    }

    /// Whether it was learned from the very rows that have these statistics.
    pub(crate) fn is_of(&self, statistics: &Statistics) -> bool {
        let positions = match (&self.names, &statistics.names) {
            (Some(own), Some(given)) => NameIndex::new(given.clone()).find_all(own).ok(),
            _ => Some((0..self.codes.len()).collect()),
        };
        let Some(positions) = positions else { return self.is_of_elements(statistics) };
        let found = statistics.fingerprints(&self.codes, positions.iter().copied());
        let agrees = |(place, (own, found)): (usize, (&f64, f64))| {
            self.codes[place].matches_rows(statistics, positions[place], are_equal(*own, found))
        };
        self.fingerprints.iter().zip(found).enumerate().all(agrees)
    }

    /// The same for a map that has a column for each element of the vectors in those rows. Its numbers are compared.
    fn is_of_elements(&self, statistics: &Statistics) -> bool {
        let means = statistics.means_of_elements();
        let own = self.names().unwrap_or_default().iter().zip(&self.codes).zip(&self.fingerprints);
        let mut compared =
            own.filter_map(|((name, code), own)| Some((code, own, means.get(name)?))).peekable();
        compared.peek().is_some()
            && compared.all(|(code, own, found)| {
                code.as_number().is_none_or(NumberCode::is_constant) || are_equal(*own, *found)
            })
    }

    /// Whether it has levels or terms, of which a fit may have kept rare ones.
    pub(crate) fn has_levels_or_terms(&self) -> bool {
        self.codes.iter().any(|code| code.stores_values())
    }

    /// Whether the cells of some column only name files.
    pub(crate) fn reads_files(&self) -> bool {
        self.codes.iter().any(|code| code.reads_files())
    }

    /// Whether some column holds signals.
    pub(crate) fn has_signals(&self) -> bool {
        self.codes.iter().any(|code| code.as_signal().is_some())
    }

    /// The number of dense features that only summarise sparse ones.
    pub(crate) fn components(&self) -> usize {
        self.codes.iter().map(|code| code.components()).sum()
    }

    /// The number of dense features that the columns give.
    pub(crate) fn own_width(&self) -> usize {
        self.codes.iter().map(|code| code.width()).sum()
    }

    /// The number of dense features, the learned ones included.
    pub(crate) fn width(&self) -> usize {
        self.own_width() + self.learned.as_ref().map_or(0, Matrix::columns)
    }

    /// The number of sparse features.
    pub(crate) fn sparse_width(&self) -> usize {
        self.codes.iter().map(|code| code.sparse_width()).sum()
    }

    /// Whether it has a sparse view, and that is narrow enough for a linear map to this many `outputs`.
    pub(crate) fn affords_sparse(&self, outputs: usize) -> bool {
        (1..=MAX_SPARSE_WEIGHTS / outputs).contains(&self.sparse_width())
    }

    /// The number of columns seen in fit.
    pub fn columns(&self) -> usize {
        self.sparse_table().map_or(self.codes.len(), |code| code.columns)
    }

    /// The values that a row holds: one for each code, or for each number of its arrays.
    pub(crate) fn cells_per_row(&self) -> usize {
        self.codes.iter().map(|code| code.array_cells().map_or(1, |arrays| arrays.length)).sum()
    }

    /// Their names, if they had any.
    pub fn names(&self) -> Option<&[String]> {
        self.names.as_deref()
    }

    /// The code that reads a column.
    pub(super) fn code(&self, column: usize) -> &Code {
        &self.codes[column.min(self.codes.len() - 1)]
    }

    /// The type of a column.
    pub fn column_type(&self, column: usize) -> ColumnType {
        self.code(column).column_type()
    }

    /// The types that the user gave, by name or position.
    pub fn given_types(&self) -> &BTreeMap<String, ColumnType> {
        &self.given_types
    }

    /// The name or the position of the column that this code reads. A sparse table has one code for all.
    pub(crate) fn name_of(&self, code: usize) -> String {
        match self.names() {
            _ if self.columns() > self.codes.len() => format!("0 to {}", self.columns() - 1),
            Some(names) => names[code].clone(),
            None => code.to_string(),
        }
    }

    /// The same, as a message has it.
    pub(crate) fn describe(&self, code: usize) -> String {
        if self.names.is_some() { format!("{:?}", self.name_of(code)) } else { self.name_of(code) }
    }

    /// What is done with each column. A sparse table has one line for all.
    pub fn summaries(&self) -> Vec<ColumnSummary> {
        self.codes.iter().enumerate().map(|(column, code)| code.summary(self.name_of(column))).collect()
    }

    /// The dense features that each code gives.
    pub(crate) fn spans(&self) -> impl Iterator<Item = Range<usize>> {
        self.codes.iter().scan(0, |end, code| {
            *end += code.width();
            Some(*end - code.width()..*end)
        })
    }

    /// Each column in turn, or each of its elements if it has any.
    pub(crate) fn parts(&self) -> Vec<Part<'_>> {
        let mut parts = Vec::with_capacity(self.codes.len());
        for (column, (code, features)) in self.codes.iter().zip(self.spans()).enumerate() {
            let mut start = features.start;
            if code.elements().is_empty() {
                parts.push(Part { column, element: None, code: &**code, features });
            }
            for (element, code) in code.elements().iter().enumerate() {
                parts.push(Part {
                    column,
                    element: Some(element),
                    code,
                    features: start..start + code.width(),
                });
                start += code.width();
            }
        }
        parts
    }

    /// The parts that are plain numbers, each with its code.
    pub(crate) fn numbers(&self) -> impl Iterator<Item = (Part<'_>, &NumberCode)> {
        self.parts().into_iter().filter_map(|part| part.code.as_number().map(|code| (part, code)))
    }

    /// Its own features but for those of dates, in which later rows always differ.
    pub(crate) fn timeless_features(&self) -> Vec<usize> {
        let parts = self.parts().into_iter().filter(|part| !matches!(part.code.scale(), Scale::Time(_)));
        parts.flat_map(|part| part.features).collect()
    }

    /// Which of its own features come from which column.
    pub(crate) fn layout(&self) -> Layout {
        let mut layout = Layout::default();
        self.codes.iter().flat_map(|code| code.layout()).for_each(|(width, kind)| layout.push(width, kind));
        layout
    }

    /// Finds this map's columns in `table`, as [`WantedColumns`] does.
    pub(crate) fn bind<'a>(&'a self, table: &'a Table<'a>) -> Result<Bound<'a>> {
        if let (Some(fitted), Some(given)) = (self.image, table.image_shape()) {
            let show = |shape: ImageShape| format!("{} × {} × {}", shape.height, shape.width, shape.channels);
            ensure!(
                fitted == given,
                Input,
                "the model takes {} images, not {}; resize them",
                show(fitted),
                show(given)
            );
        }
        // A sparse table may have millions of columns, and its one code needs the position of none.
        if self.sparse_table().is_some_and(|code| code.columns == table.columns()) && table.names().is_none()
        {
            return Bound::new(table, self, FoundColumns::at(vec![0]));
        }
        Bound::new(table, self, self.as_wanted(|wanted| wanted.find_in(table))?)
    }

    /// The names of the columns that it would read in a table with this `index`. They are its own, unless that table has a
    /// vector in place of its elements, or the reverse.
    pub fn names_in(&self, index: &NameIndex) -> Vec<String> {
        self.as_wanted(|wanted| wanted.names_in(index))
    }

    fn as_wanted<T>(&self, find: impl FnOnce(WantedColumns<'_>) -> T) -> T {
        let arrays = |column: usize| self.code(column).array_cells();
        find(WantedColumns { names: self.names(), count: self.columns(), arrays: &arrays })
    }

    /// The dense features of every row.
    pub fn transform(&self, table: &Table<'_>) -> Result<Matrix> {
        self.bind(table)?.features(table.rows(), |row| row)
    }

    /// Both views of every row, to learn from. There is no sparse one if the dense one leaves nothing out.
    pub(crate) fn views(&self, table: &Table<'_>, run: &Run) -> Result<(Matrix, Option<SparseRows>)> {
        let (rows, width, most) = (table.rows(), self.width(), limits::VALUES);
        let cells = if table.sparse().is_some() { 0 } else { table.cells_per_row() };
        ensure!(
            rows.saturating_mul(width) <= most || width <= 3 * cells,
            Limit,
            "{rows} rows of {width} features are more than the {most} values that a fit holds; use fewer rows without labels"
        );
        let (dense, matrix) = self.bind(table)?.reporting(rows, run).views(rows, run)?;
        let own = |(code, span): (&Code, Range<usize>)| span.skip(code.components());
        let own_features = self.codes.iter().zip(self.spans()).flat_map(own).collect();
        let plain = |(code, span): (&Code, Range<usize>)| {
            let of_views = code.as_signal().map(|own| own.views.width());
            span.skip(code.as_embedded().map(|own| own.length()).or(of_views).unwrap_or(code.components()))
        };
        let plain_features = self.codes.iter().zip(self.spans()).flat_map(plain).collect();
        Ok((dense, (matrix.columns() > 0).then_some(SparseRows { matrix, own_features, plain_features })))
    }

    /// Checks a map read from a file.
    pub(crate) fn check(&self) -> Result<()> {
        let sound = self.codes.iter().all(|code| code.is_sound())
            && (1..=2 * limits::COLUMNS).contains(&self.width())
            && (self.codes.len() == 1 || !self.codes.iter().any(|code| matches!(code, Code::Sparse(_))))
            && self.has_valid_curves()
            && self.names().is_none_or(|names| names.len() == self.columns())
            && self.learned.as_ref().is_none_or(|learned| learned.rows() == self.sparse_width())
            && self
                .image
                .is_none_or(|shape| shape.size() == self.width() && shape.size() == self.codes.len());
        ensure!(sound, ModelFile, "the model file is damaged: its description of the columns is not valid");
        Ok(())
    }
}
