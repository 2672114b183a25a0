//! Finds an id among those that a model knows, however it is spelled now.

use std::collections::BTreeSet;

use crate::data::{Categories, IdColumn, KnownValues, ValueKind, natural_order, value_key};

/// The position of exactly this `id` among `ids`, which are in their natural order.
pub fn position_among(ids: &[String], id: &str) -> Option<usize> {
    ids.binary_search_by(|own| natural_order(own, id)).ok()
}

/// The distinct values in each of so many `columns` that these `ids` combine.
pub fn distinct_values<'a>(columns: usize, ids: impl Iterator<Item = &'a String>) -> Vec<BTreeSet<String>> {
    let mut distinct = vec![BTreeSet::new(); columns];
    for id in ids {
        for (seen, value) in distinct.iter_mut().zip(Categories::split_id(id)) {
            seen.insert(value);
        }
    }
    distinct
}

/// An index of the few known ids that a search for their key would not find.
#[derive(Debug, Clone)]
pub struct UnusualIds {
    /// Their positions among all ids.
    positions: Vec<usize>,
    lookup: KnownValues,
    /// The type that the known ids came in.
    kind: ValueKind,
}

impl UnusualIds {
    /// For these `ids`, which are in their natural order and came as this `kind`.
    pub fn new(ids: &[String], kind: ValueKind) -> Self {
        let is_usual =
            |id: &str| value_key(id) == id && (!id.contains('.') || ValueKind::Float.spell(id.into()) == id);
        let positions: Vec<usize> = (0..ids.len()).filter(|&position| !is_usual(&ids[position])).collect();
        let unusual: Vec<String> = positions.iter().map(|&position| ids[position].clone()).collect();
        Self { positions, lookup: KnownValues::new(&unusual, kind), kind }
    }

    /// The position among the same `ids` of an `id` that is now of this `kind`.
    pub fn find(&self, ids: &[String], id: &str, kind: ValueKind) -> Option<usize> {
        let by_key = || position_among(ids, &value_key(id));
        let as_typed = || self.lookup.find(id, kind, false).map(|found| self.positions[found]);
        // As text, `2.50` is the number 2.5 only to a model whose ids are numbers.
        let as_number = || position_among(ids, &self.kind.spell(id.into())).filter(|_| id.contains('.'));
        position_among(ids, id).or_else(by_key).or_else(as_typed).or_else(as_number)
    }
}

/// The distinct values that one column has in a model's combined ids.
#[derive(Debug, Clone)]
pub struct ColumnValues {
    /// In their natural order.
    pub values: Vec<String>,
    unusual: UnusualIds,
}

impl ColumnValues {
    /// Those of each of the `columns` that these `ids` combine.
    pub fn of_each(columns: &[IdColumn], ids: &[String]) -> Vec<Self> {
        let distinct = distinct_values(columns.len(), ids.iter());
        let of_column = |(seen, column): (BTreeSet<String>, &IdColumn)| {
            let mut values = Vec::from_iter(seen);
            values.sort_by(|a, b| natural_order(a, b));
            Self { unusual: UnusualIds::new(&values, column.kind), values }
        };
        distinct.into_iter().zip(columns).map(of_column).collect()
    }

    /// The model's spelling of a `value` of this `kind`, or its key if the model does not know it.
    pub fn spelling(&self, value: &str, kind: ValueKind) -> String {
        match self.unusual.find(&self.values, value, kind) {
            Some(position) => self.values[position].clone(),
            None => value_key(value).into_owned(),
        }
    }
}
