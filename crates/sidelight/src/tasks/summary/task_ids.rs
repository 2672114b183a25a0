//! Rows with their task ids.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::data::{Categories, MISSING, ValueKind, value_key};
use crate::{Error, Result, ensure};

/// The id of the one task that rows without ids make up.
pub const ONLY_TASK: &str = "all";

/// The ids of `rows` rows: those given, which must be complete, or one id for all.
pub fn task_ids(given: Option<&Categories>, rows: usize) -> Result<Cow<'_, Categories>> {
    let most = u32::MAX as usize;
    ensure!(rows < most, Limit, "the table has {rows} rows and the limit is {most}; stream it in parts");
    let Some(ids) = given else {
        return Categories::from_codes(vec![ONLY_TASK.into()], vec![0; rows], ValueKind::Text)
            .map(Cow::Owned);
    };
    let count = ids.len();
    ensure!(
        count == rows,
        Input,
        "task has {count} rows but the inputs have {rows}; give one id for each row"
    );
    check_complete(ids)?;
    Ok(Cow::Borrowed(ids))
}

/// Refuses the first row that lacks its id, or one of the values that its id combines.
fn check_complete(ids: &Categories) -> Result<()> {
    let missing = |column: String, row: usize| {
        let problem = "the task id is missing; give every row a task, or drop the row".into();
        Err(Error::Cell { column, row, problem })
    };
    if let Some(row) = ids.codes().iter().position(|&code| code == MISSING) {
        return missing("of task ids".into(), row);
    }
    let columns = ids.id_columns();
    if columns.is_empty() {
        return Ok(());
    }
    let empty_column =
        |id: &String| Categories::split_id(id).iter().take(columns.len()).position(String::is_empty);
    let empty_columns: Vec<Option<usize>> = ids.levels().iter().map(empty_column).collect();
    for (row, &code) in ids.codes().iter().enumerate() {
        if let Some(position) = empty_columns[code as usize] {
            return missing(format!("{} of task ids", columns[position].describe(position)), row);
        }
    }
    Ok(())
}

/// By their keys, the spellings that a fit gives its tasks, where those are not the keys themselves.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct IdSpellings(pub BTreeMap<String, String>);

impl IdSpellings {
    /// The spelling of the task that `id` names.
    pub fn of<'a>(&'a self, id: &'a str) -> Cow<'a, str> {
        let key = value_key(id);
        self.0.get(&*key).map_or(key, Cow::from)
    }

    /// [`task_ids`], each in its task's spelling.
    pub fn task_ids<'a>(&self, given: Option<&'a Categories>, rows: usize) -> Result<Cow<'a, Categories>> {
        let Some(given) = given else { return task_ids(None, rows) };
        let ids = given.respelled(|id| {
            Some(self.of(id)).filter(|spelling| spelling != id || id.is_empty()).map(Cow::into_owned)
        });
        task_ids(Some(&ids), rows)?;
        Ok(ids)
    }
}

/// The rows of each task.
pub struct RowsByTask {
    starts: Vec<u32>,
    rows: Vec<u32>,
}

impl RowsByTask {
    /// Sorts the rows by their ids, which come from [`task_ids`].
    pub fn of(ids: &Categories) -> Self {
        let mut starts = vec![0; ids.levels().len() + 1];
        ids.codes().iter().for_each(|&code| starts[code as usize + 1] += 1);
        (1..starts.len()).for_each(|task| starts[task] += starts[task - 1]);
        let mut next = starts.clone();
        let mut rows = vec![0; ids.len()];
        for (row, &code) in (0..).zip(ids.codes()) {
            rows[next[code as usize] as usize] = row;
            next[code as usize] += 1;
        }
        Self { starts, rows }
    }

    /// One task's rows, ascending.
    pub fn rows(&self, task: usize) -> &[u32] {
        &self.rows[self.starts[task] as usize..self.starts[task + 1] as usize]
    }
}
