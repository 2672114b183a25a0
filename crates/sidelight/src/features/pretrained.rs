//! Which columns a pretrained encoder reads, and which encoder that is.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sidelight_pretrained::{Encoder, Network};

use super::fitting::column_types;
use super::{Preprocessor, Statistics};
use crate::data::{ColumnType, NameIndex, Table, ValueKind, is_phrase, limits};
use crate::{Result, Run, ensure};

/// Of the encoders of this size, it needs the fewest labels on average in `benchmarks/pretrained.py`. It reads English.
const DEFAULT_FOR_TEXT: &str = "intfloat/e5-small-v2";
const DEFAULT_FOR_IMAGES: &str = "facebook/dinov2-small";

/// Whether pretrained encoders read the columns of text and of images, among the inputs and the side data.
///
/// An encoder that is named is a folder, or else a model on the Hugging Face hub, which is downloaded once.
///
/// ```
/// use sidelight::{Options, Pretrained};
///
/// let mut options = Options::default();
/// options.pretrained = true.into();
/// options.pretrained = "sentence-transformers/all-MiniLM-L6-v2".into();
/// options.pretrained = Pretrained::by_column([("review", true.into()), ("photo", "models/dinov2".into())]);
/// ```
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Pretrained {
    choice: Choice,
    /// Encoders that a model holds, by the names that were asked for. An update takes these, and so needs no download.
    #[serde(skip)]
    held: Vec<(String, Arc<Encoder>)>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(
    untagged,
    expecting = "pretrained must be true, false, the name or the folder of a model, or those by column"
)]
enum Choice {
    /// The default encoders, or none.
    Switch(bool),
    /// One encoder, for the columns of its kind.
    Named(String),
    /// By the names or the positions of columns. Others get none.
    ByColumn(BTreeMap<String, Choice>),
}

impl Default for Choice {
    fn default() -> Self {
        Self::Switch(false)
    }
}

impl From<bool> for Pretrained {
    fn from(is_on: bool) -> Self {
        Self { choice: Choice::Switch(is_on), held: Vec::new() }
    }
}

impl From<&str> for Pretrained {
    fn from(name: &str) -> Self {
        Self { choice: Choice::Named(name.into()), held: Vec::new() }
    }
}

impl PartialEq for Pretrained {
    fn eq(&self, other: &Self) -> bool {
        self.choice == other.choice
    }
}

/// The encoder of one column.
pub struct ChosenEncoder {
    /// The name or the folder that was asked for.
    pub name: String,
    pub encoder: Arc<Encoder>,
}

impl Pretrained {
    /// A choice for each of these columns. Any other column gets no encoder.
    pub fn by_column<S: Into<String>>(columns: impl IntoIterator<Item = (S, Self)>) -> Self {
        let choices = columns.into_iter().map(|(column, own)| (column.into(), own.choice));
        Self { choice: Choice::ByColumn(choices.collect()), held: Vec::new() }
    }

    /// Returns true if no column gets an encoder.
    pub fn is_off(&self) -> bool {
        self.choice.is_off()
    }

    /// The values of the command's `--pretrained` flags that make this choice.
    pub(crate) fn as_flag_values(&self) -> Vec<String> {
        self.choice.as_flag_values()
    }

    /// The same choice, with the encoders that a fitted `preprocessor` has.
    pub(crate) fn holding(&self, preprocessor: &Preprocessor) -> Self {
        let held = preprocessor.embedded().map(|(_, code)| (code.name.clone(), code.encoder.0.clone()));
        Self { choice: self.choice.clone(), held: held.collect() }
    }

    /// The encoder of each column that gets one, by position, given the columns' `types`.
    pub(super) fn encoders(
        &self,
        statistics: &Statistics,
        types: &[ColumnType],
        run: &Run,
    ) -> Result<BTreeMap<usize, ChosenEncoder>> {
        let mut found = BTreeMap::new();
        if self.is_off() || statistics.is_sparse() {
            return Ok(found);
        }
        if let Choice::ByColumn(choices) = &self.choice {
            let index = name_index(statistics);
            for (column, choice) in choices.iter().filter(|(_, choice)| !choice.is_off()) {
                let Ok(column) = index.find(column) else { continue };
                found.extend(
                    self.for_named_column(choice, statistics, column, types[column], run)?
                        .map(|own| (column, own)),
                );
            }
            return Ok(found);
        }
        for (column, &column_type) in types.iter().enumerate() {
            let is_text = column_type == ColumnType::Category && are_few_texts(statistics, column);
            let column_type = if is_text { ColumnType::Text } else { column_type };
            found.extend(self.open(&self.choice, column_type, run)?.map(|own| (column, own)));
        }
        Ok(found)
    }

    /// To name a column of short or repeated strings is to say that they are text. An empty column gets no encoder.
    fn for_named_column(
        &self,
        choice: &Choice,
        statistics: &Statistics,
        column: usize,
        column_type: ColumnType,
        run: &Run,
    ) -> Result<Option<ChosenEncoder>> {
        let values = statistics.values(column);
        if values.rows == 0 && !statistics.varies(column) {
            return Ok(None);
        }
        let may_be_text = matches!(column_type, ColumnType::Category | ColumnType::Id)
            && values.kind == ValueKind::Text
            && values.rows > 0
            && statistics.declared(column).given.is_none();
        let chosen = self.open(choice, if may_be_text { ColumnType::Text } else { column_type }, run)?;
        ensure!(
            chosen.is_some(),
            Options,
            "column {} has the type \"{column_type}\", which the encoder that pretrained gives it does not read; give a text \
             encoder for text and an image encoder for images, or leave the column out of pretrained",
            statistics.describe(column)
        );
        Ok(chosen)
    }

    /// The encoder that a `choice` names, if it reads columns of this type.
    fn open(&self, choice: &Choice, column_type: ColumnType, run: &Run) -> Result<Option<ChosenEncoder>> {
        let name = match (choice, column_type) {
            (Choice::Switch(true), ColumnType::Text) => DEFAULT_FOR_TEXT,
            (Choice::Switch(true), ColumnType::Image) => DEFAULT_FOR_IMAGES,
            (Choice::Named(name), ColumnType::Text | ColumnType::Image) => name,
            _ => return Ok(None),
        };
        let encoder = match self.held.iter().find(|(own, _)| own == name) {
            Some((_, held)) => held.clone(),
            None => Encoder::open(name, run)?,
        };
        let suits = matches!(encoder.network, Network::Image(_)) == (column_type == ColumnType::Image);
        Ok(suits.then(|| ChosenEncoder { name: name.into(), encoder }))
    }

    /// Returns true if an encoder reads any column of these `tables`.
    fn reads_any(&self, tables: &[&Statistics], run: &Run) -> Result<bool> {
        let mut count = 0;
        for statistics in tables {
            count += self.encoders(statistics, &column_types(statistics)?, run)?.len();
        }
        Ok(count > 0)
    }

    /// The same for the inputs and the side data of a fit.
    pub(crate) fn reads_any_of(
        &self,
        inputs: &Table<'_>,
        side: Option<&Table<'_>>,
        run: &Run,
    ) -> Result<bool> {
        if self.is_off() {
            return Ok(false);
        }
        self.reads_any(&statistics_of(inputs, side)?.iter().collect::<Vec<_>>(), run)
    }

    /// Opens the encoders of these `tables` before any other work, and says if the choice does not suit them.
    pub(crate) fn check(&self, tables: &[&Statistics], run: &Run) -> Result<()> {
        if self.is_off() {
            return Ok(());
        }
        if let Choice::ByColumn(choices) = &self.choice {
            let indexes: Vec<NameIndex> = tables.iter().map(|statistics| name_index(statistics)).collect();
            for column in choices.keys() {
                ensure!(
                    indexes.iter().any(|index| index.find(column).is_ok()),
                    Options,
                    "pretrained names {column:?}, which is no column of the inputs or of the side data; correct the name"
                );
            }
        }
        if !self.reads_any(tables, run)? {
            run.warn(
                "pretrained has no effect, since no column is text or images that its encoder reads; if one is, give its \
                 type in column_types (--text)",
            );
        }
        Ok(())
    }

    /// The same for the inputs and the side data of a fit.
    pub(crate) fn check_tables(&self, inputs: &Table<'_>, side: Option<&Table<'_>>, run: &Run) -> Result<()> {
        if self.is_off() {
            return Ok(());
        }
        self.check(&statistics_of(inputs, side)?.iter().collect::<Vec<_>>(), run)
    }
}

impl Choice {
    fn as_flag_values(&self) -> Vec<String> {
        match self {
            Self::Switch(is_on) => is_on.then(|| "true".into()).into_iter().collect(),
            Self::Named(name) => vec![name.clone()],
            Self::ByColumn(choices) => {
                let values =
                    choices.iter().filter_map(|(column, own)| Some((column, own.as_flag_values().pop()?)));
                values.map(|(column, value)| format!("{column}={value}")).collect()
            }
        }
    }

    fn is_off(&self) -> bool {
        match self {
            Self::Switch(is_on) => !is_on,
            Self::Named(_) => false,
            Self::ByColumn(choices) => choices.values().all(Self::is_off),
        }
    }
}

/// Returns true if a column that was taken for categories has phrases that hardly recur. A few texts are too few for n-grams, but
/// not for an encoder.
fn are_few_texts(statistics: &Statistics, column: usize) -> bool {
    let values = statistics.values(column);
    let phrases =
        values.supports().filter(|(value, support)| is_phrase(value) && support.rows < limits::GROUP_ROWS);
    let rows: usize = phrases.map(|(_, support)| support.rows).sum();
    statistics.declared(column).given.is_none()
        && values.kind == ValueKind::Text
        && 2 * rows > values.counted_rows()
}

fn statistics_of(inputs: &Table<'_>, side: Option<&Table<'_>>) -> Result<Vec<Statistics>> {
    [inputs].into_iter().chain(side).map(|table| Statistics::of(table, None, None, None)).collect()
}

fn name_index(statistics: &Statistics) -> NameIndex {
    let positions = || (0..statistics.numbers.len()).map(|position| position.to_string()).collect();
    NameIndex::new(statistics.names.clone().unwrap_or_else(positions))
}
