//! A column of names: classes, task ids, groups or a categorical input.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::collections::HashMap;

use super::spelling::{spell_number, value_key};
use super::{IdColumn, MISSING, ValueKind};
use crate::{Result, ensure};

/// One name, or none, for each row.
///
/// ```
/// let stores = sidelight::Categories::from_text([Some("10"), Some("9"), None, Some("10")]);
/// assert_eq!(stores.levels(), ["9", "10"]);
/// assert_eq!(stores.get(2), None);
/// ```
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Categories {
    levels: Vec<String>,
    codes: Vec<u32>,
    kind: ValueKind,
    /// Empty unless each level [combines several columns](Self::from_columns).
    id_columns: Vec<IdColumn>,
}

/// The order of levels: numbers by value, then other text by its bytes.
pub fn natural_order(a: &str, b: &str) -> Ordering {
    SortKey::of(a).cmp(&SortKey::of(b))
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum SortKey<'a> {
    /// The float's rank, then the integer (floats cannot tell large ids apart), then the spelling.
    Number(i64, Option<i128>, &'a str),
    Text(&'a str),
}

impl<'a> SortKey<'a> {
    fn of(text: &'a str) -> Self {
        match text.parse::<f64>() {
            Ok(number) if number.is_finite() => {
                let bits = number.to_bits() as i64;
                Self::Number(if bits < 0 { bits ^ i64::MAX } else { bits }, text.parse().ok(), text)
            }
            _ => Self::Text(text),
        }
    }
}

/// By the key of each value that is more than padding: its commonest spelling, and its count in all spellings.
pub fn usual_spellings<'a>(
    counts: impl Iterator<Item = (&'a str, usize)>,
) -> HashMap<Cow<'a, str>, (&'a str, usize)> {
    let (mut counts, mut usual) = (counts.collect::<Vec<_>>(), HashMap::new());
    counts.sort_unstable_by_key(|&(value, count)| (std::cmp::Reverse(count), value));
    counts
        .into_iter()
        .for_each(|(value, count)| usual.entry(value_key(value)).or_insert((value, 0)).1 += count);
    usual.remove("");
    usual
}

impl Categories {
    /// The number of rows with each level.
    pub(crate) fn counts(&self) -> Vec<usize> {
        let mut counts = vec![0; self.levels.len()];
        self.codes.iter().filter(|&&code| code != MISSING).for_each(|&code| counts[code as usize] += 1);
        counts
    }

    /// From strings; `None` is a missing value.
    pub fn from_text<S: AsRef<str>>(values: impl IntoIterator<Item = Option<S>>) -> Self {
        let mut seen = HashMap::<String, u32>::new();
        let mut levels = Vec::new();
        let mut code = |text: &str| match seen.get(text) {
            Some(&code) => code,
            None => {
                seen.insert(text.to_owned(), levels.len() as u32);
                levels.push(text.to_owned());
                levels.len() as u32 - 1
            }
        };
        let codes =
            values.into_iter().map(|value| value.map_or(MISSING, |text| code(text.as_ref()))).collect();
        Self::sorted(levels, codes, ValueKind::Text)
    }

    /// From whole numbers; `None` is a missing value.
    pub fn from_integers(values: impl IntoIterator<Item = Option<i64>>) -> Self {
        Self::from_keys(values, |value| value.to_string(), ValueKind::Integer)
    }

    /// From floating-point numbers; NaN is a missing value.
    pub fn from_floats(values: impl IntoIterator<Item = f64>) -> Self {
        // Adding zero turns -0 into 0.
        let keys = values.into_iter().map(|value| (!value.is_nan()).then(|| (value + 0.0).to_bits()));
        Self::from_keys(keys, |bits| spell_number(f64::from_bits(bits)), ValueKind::Float)
    }

    /// From levels in any order and each row's position among them. `u32::MAX` is a missing value.
    /// Levels that are not text may be printed in any way: `7.00` and `7` are one number.
    pub fn from_codes(levels: Vec<String>, codes: Vec<u32>, kind: ValueKind) -> Result<Self> {
        let count = levels.len();
        let known = codes.iter().all(|&code| code == MISSING || (code as usize) < count);
        ensure!(known, Input, "a category's code is past the {count} levels given");
        Ok(Self::sorted(levels.into_iter().map(|level| kind.spell(level)).collect(), codes, kind))
    }

    /// A row for each of these `levels`.
    pub(crate) fn one_of_each<'a>(
        levels: impl IntoIterator<Item = &'a String>,
        kind: ValueKind,
    ) -> Result<Self> {
        let levels: Vec<String> = levels.into_iter().cloned().collect();
        let codes = (0..levels.len() as u32).collect();
        Self::from_codes(levels, codes, kind)
    }

    /// With each level for which `respell` has another spelling in that. Levels that become equal are joined, and one that
    /// becomes empty is a gap.
    pub(crate) fn respelled<S: Into<String>>(
        &self,
        mut respell: impl FnMut(&str) -> Option<S>,
    ) -> Cow<'_, Self> {
        let changes = |(position, level): (usize, &String)| {
            Some((position, respell(level)?.into()))
                .filter(|(_, new): &(_, String)| new != level || new.is_empty())
        };
        let changes: Vec<(usize, String)> = self.levels.iter().enumerate().filter_map(changes).collect();
        if changes.is_empty() {
            return Cow::Borrowed(self);
        }
        let mut levels = self.levels.clone();
        changes.into_iter().for_each(|(position, level)| levels[position] = level);
        let code =
            |&code: &u32| if levels.get(code as usize).is_none_or(String::is_empty) { MISSING } else { code };
        let codes = self.codes.iter().map(code).collect();
        Cow::Owned(Self::sorted(levels, codes, self.kind).with_id_columns(self.id_columns.clone()))
    }

    /// With the spellings of one value joined under the commonest of them.
    pub(crate) fn unified(&self) -> Cow<'_, Self> {
        if self.kind != ValueKind::Text
            || self.levels.iter().all(|level| !level.is_empty() && value_key(level) == *level)
        {
            return Cow::Borrowed(self);
        }
        let usual = usual_spellings(self.levels.iter().map(String::as_str).zip(self.counts()));
        self.respelled(|level| Some(usual.get(&*value_key(level)).map_or("", |usual| usual.0)))
    }

    pub(super) fn from_keys<K: Copy + Eq + std::hash::Hash>(
        values: impl IntoIterator<Item = Option<K>>,
        spell: impl Fn(K) -> String,
        kind: ValueKind,
    ) -> Self {
        let (mut seen, mut levels, mut last) = (HashMap::new(), Vec::new(), None);
        let mut code = |key: K| match last {
            // Rows of one task usually come together.
            Some((previous, code)) if previous == key => code,
            _ => {
                let code = *seen.entry(key).or_insert_with(|| {
                    levels.push(spell(key));
                    levels.len() as u32 - 1
                });
                last = Some((key, code));
                code
            }
        };
        let codes = values.into_iter().map(|value| value.map_or(MISSING, &mut code)).collect();
        Self::sorted(levels, codes, kind)
    }

    /// Sorts the levels, joins equal ones and drops those that no row has.
    fn sorted(levels: Vec<String>, mut codes: Vec<u32>, kind: ValueKind) -> Self {
        let mut used = vec![false; levels.len()];
        codes.iter().filter(|&&code| code != MISSING).for_each(|&code| used[code as usize] = true);
        let mut order: Vec<usize> = (0..levels.len()).filter(|&level| used[level]).collect();
        order.sort_by_cached_key(|&level| SortKey::of(&levels[level]));
        let (mut kept, mut renumbered) = (Vec::<String>::new(), vec![MISSING; levels.len()]);
        for level in order {
            if kept.last() != Some(&levels[level]) {
                kept.push(levels[level].clone());
            }
            renumbered[level] = kept.len() as u32 - 1;
        }
        codes.iter_mut().filter(|code| **code != MISSING).for_each(|code| *code = renumbered[*code as usize]);
        Self { levels: kept, codes, kind, id_columns: Vec::new() }
    }

    /// The distinct values, numbers first and by value.
    pub fn levels(&self) -> &[String] {
        &self.levels
    }

    /// Each row's position in [`levels`](Self::levels), or `u32::MAX` where it has no value.
    pub fn codes(&self) -> &[u32] {
        &self.codes
    }

    /// The type that the values came in.
    pub fn kind(&self) -> ValueKind {
        self.kind
    }

    /// The columns that its values [combine](Self::from_columns). It is empty for the values of one column.
    pub fn id_columns(&self) -> &[IdColumn] {
        &self.id_columns
    }

    /// Marks its values as combinations of these columns.
    #[doc(hidden)]
    pub fn with_id_columns(self, id_columns: Vec<IdColumn>) -> Self {
        Self { id_columns, ..self }
    }

    /// One row's value.
    pub fn get(&self, row: usize) -> Option<&str> {
        self.levels.get(*self.codes.get(row)? as usize).map(String::as_str)
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.codes.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.codes.is_empty()
    }

    /// A column of this many gaps.
    pub(crate) fn missing(rows: usize) -> Self {
        Self { codes: vec![MISSING; rows], ..Self::default() }
    }

    /// Adds the rows of `more`.
    pub(crate) fn append(&mut self, more: &Self) {
        let Self { mut levels, mut codes, kind, id_columns } = std::mem::take(self);
        let kind = ValueKind::joint((kind, levels.len()), (more.kind, more.levels.len()));
        codes.extend(more.codes.iter().map(|&code| code.saturating_add(levels.len() as u32)));
        levels.extend_from_slice(&more.levels);
        *self =
            Self::sorted(levels, codes, kind).with_id_columns(IdColumn::joint(&id_columns, &more.id_columns));
    }

    /// A copy in which the `hidden` rows have no value.
    pub(crate) fn hiding(&self, hidden: impl Fn(usize) -> bool) -> Self {
        self.take_rows_or_gaps((0..self.len()).map(|row| (!hidden(row)).then_some(row)))
    }

    /// The same as [`take_rows`](Self::take_rows), with a gap for each `None`.
    pub(super) fn take_rows_or_gaps(&self, rows: impl Iterator<Item = Option<usize>>) -> Self {
        let codes = rows.map(|row| row.map_or(MISSING, |row| self.codes[row]));
        Self::sorted(self.levels.clone(), codes.collect(), self.kind)
    }

    /// These ids, each of which lies inside its row's `task`: the same id in two tasks is two.
    pub(crate) fn inside(&self, task: &Self) -> Self {
        let pairs =
            task.codes.iter().zip(&self.codes).map(|(&task, &own)| (own != MISSING).then_some((task, own)));
        let spell = |(outer, own): (u32, u32)| {
            let outer = task.levels.get(outer as usize).map_or("", String::as_str);
            format!("{}\0{}", value_key(outer), value_key(&self.levels[own as usize]))
        };
        Self::from_keys(pairs, spell, ValueKind::Text)
    }

    /// These rows, with only the levels that they have.
    #[doc(hidden)]
    pub fn take_rows(&self, rows: &[usize]) -> Self {
        let codes = rows.iter().map(|&row| Some(self.codes[row]).filter(|&code| code != MISSING));
        Self::from_keys(codes, |code| self.levels[code as usize].clone(), self.kind)
            .with_id_columns(self.id_columns.clone())
    }
}
