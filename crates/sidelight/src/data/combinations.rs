//! Ids that combine several columns, such as a region and a store.
//!
//! A combined id is one text, `(north, 12)`, so everything that handles ids handles these too. Each of its values is in
//! the spelling that [all its spellings share](value_key), with a backslash before any comma or backslash.

use serde::{Deserialize, Serialize};

use super::{Categories, MISSING, NameIndex, ValueKind, value_key};
use crate::{Error, Result, ensure};

/// One of the columns that make up combined ids.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct IdColumn {
    /// Its name. It is empty if the column came without one.
    pub name: String,
    /// The type that its values came in.
    pub kind: ValueKind,
}

impl IdColumn {
    /// For a message: its quoted name, or else its `position`, counted from 1.
    pub(crate) fn describe(&self, position: usize) -> String {
        if self.name.is_empty() { (position + 1).to_string() } else { format!("{:?}", self.name) }
    }

    /// The columns of a table whose parts have the columns `earlier` and `later`. Either may be empty.
    pub(crate) fn joint(earlier: &[Self], later: &[Self]) -> Vec<Self> {
        let mut columns = if earlier.is_empty() { later } else { earlier }.to_vec();
        for (column, other) in columns.iter_mut().zip(later) {
            column.kind = ValueKind::joint((column.kind, 1), (other.kind, 1));
        }
        columns
    }

    /// For each of a model's columns, the position of the same one among those that are `given`.
    ///
    /// Columns are found by name. If some name is not there, they are taken in order, unless another name contradicts that.
    pub(crate) fn positions(known: &[Self], given: &[Self]) -> Result<Vec<usize>> {
        let index = NameIndex::new(given.iter().map(|column| column.name.clone()).collect());
        let is_named = |column: &Self| !column.name.is_empty() && index.has(&column.name);
        if !known.is_empty() && known.iter().all(is_named) {
            let names: Vec<String> = known.iter().map(|column| column.name.clone()).collect();
            return index.find_all(&names);
        }
        let is_in_place = |(position, column): (usize, &Self)| {
            !is_named(column) || index.find(&column.name).is_ok_and(|found| found == position)
        };
        ensure!(
            known.len() == given.len() && known.iter().enumerate().all(is_in_place),
            Input,
            "the model's tasks have {}, but task has {}; give the columns that it was fitted with",
            in_words(known),
            in_words(given)
        );
        Ok((0..known.len()).collect())
    }
}

/// Such as `the columns ["region", "store"]`.
fn in_words(columns: &[IdColumn]) -> String {
    let names: Vec<&str> = columns.iter().map(|column| column.name.as_str()).collect();
    if names.is_empty() {
        "one column".into()
    } else if names.contains(&"") {
        format!("{} columns", names.len())
    } else {
        format!("the columns {names:?}")
    }
}

impl Categories {
    /// Task ids from several named columns, nested or crossed. Each distinct combination is one task, and each column gets
    /// effects of its own. An empty name is none. A single column is returned as it is.
    ///
    /// ```
    /// use sidelight::Categories;
    ///
    /// let region = Categories::from_text(["north", "north", "south"].map(Some));
    /// let store = Categories::from_integers([1, 2, 3].map(Some));
    /// let task = Categories::from_columns([("region", &region), ("store", &store)])?;
    /// assert_eq!(task.get(1), Some("(north, 2)"));
    /// assert_eq!(Categories::split_id("(north, 2)"), ["north", "2"]);
    /// # Ok::<(), sidelight::Error>(())
    /// ```
    pub fn from_columns<'a>(columns: impl IntoIterator<Item = (&'a str, &'a Self)>) -> Result<Self> {
        let (names, columns): (Vec<&str>, Vec<&Self>) = columns.into_iter().unzip();
        let rows = match columns[..] {
            [] => return Err(Error::Input("task has no columns; give at least one".into())),
            [only] => return Ok(only.clone()),
            [first, ..] => first.len(),
        };
        ensure!(
            columns.iter().all(|column| column.len() == rows),
            Input,
            "the columns of task differ in length; give each a value for every row"
        );
        for (position, name) in names.iter().enumerate() {
            let is_repeated = !name.is_empty() && names[..position].contains(name);
            ensure!(!is_repeated, Input, "task has the column {name:?} twice; give it once");
        }

        let (first_rows, codes) = distinct_rows(&columns);
        let id_of = |&row: &usize| {
            let values = columns.iter().map(|column| value_key(column.get(row).unwrap_or_default()));
            Self::join_id(values)
        };
        let ids = Self::from_codes(first_rows.iter().map(id_of).collect(), codes, ValueKind::Text)?;
        let describe =
            |(name, column): (&&str, &&Self)| IdColumn { name: (*name).into(), kind: column.kind() };
        Ok(ids.with_id_columns(names.iter().zip(&columns).map(describe).collect()))
    }

    /// The id of the combination of these `values`.
    #[doc(hidden)]
    pub fn join_id<S: AsRef<str>>(values: impl IntoIterator<Item = S>) -> String {
        let escape = |value: S| value.as_ref().replace('\\', "\\\\").replace(',', "\\,");
        let escaped: Vec<String> = values.into_iter().map(escape).collect();
        format!("({})", escaped.join(", "))
    }

    /// The value of each column in an id that [`from_columns`](Self::from_columns) made. A missing value is empty.
    pub fn split_id(id: &str) -> Vec<String> {
        let inner = id.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).unwrap_or(id);
        let mut values = Vec::new();
        let mut value = String::new();
        let mut letters = inner.chars().peekable();
        while let Some(letter) = letters.next() {
            match letter {
                '\\' => value.extend(letters.next()),
                ',' => {
                    letters.next_if_eq(&' ');
                    values.push(std::mem::take(&mut value));
                }
                _ => value.push(letter),
            }
        }
        values.push(value);
        values
    }
}

/// The first row of each distinct combination of the `columns`, and each row's position among those.
fn distinct_rows(columns: &[&Categories]) -> (Vec<usize>, Vec<u32>) {
    let mut first_rows = Vec::new();
    let mut codes = vec![MISSING; columns[0].len()];
    for column in columns {
        // Each pass numbers the pairs of the combination so far and one more column.
        let mut seen = std::collections::HashMap::new();
        first_rows.clear();
        for (row, (code, &value)) in codes.iter_mut().zip(column.codes()).enumerate() {
            *code = *seen.entry((*code, value)).or_insert_with(|| {
                first_rows.push(row);
                first_rows.len() as u32 - 1
            });
        }
    }
    (first_rows, codes)
}
