//! Finds columns by name, whatever its letter case and padding.

use std::collections::{HashMap, HashSet};

use wildmatch::WildMatch;

use super::spelling::normalised;
use crate::{Error, Result, ensure};

/// What all ways of typing one column's name share.
pub fn name_key(name: &str) -> String {
    // In capitals, ß is SS.
    let lower_case = normalised(name).to_uppercase().to_lowercase();
    // A name may wrap in the cell of a header.
    lower_case.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A name in which `*` stands for any text and `?` for any character. Case and padding do not count.
pub struct Wildcard(WildMatch);

impl Wildcard {
    /// Of this pattern.
    pub fn new(pattern: &str) -> Self {
        Self(WildMatch::new(&name_key(pattern)))
    }

    /// Whether it stands for this name.
    pub fn matches(&self, name: &str) -> bool {
        self.0.matches(&name_key(name))
    }
}

/// A table's names, ready for many searches.
pub struct NameIndex {
    names: Vec<String>,
    by_key: HashMap<String, Vec<usize>>,
}

impl NameIndex {
    /// Of these names, in order.
    pub fn new(names: Vec<String>) -> Self {
        let mut by_key = HashMap::<_, Vec<_>>::new();
        names
            .iter()
            .zip(0..)
            .for_each(|(name, position)| by_key.entry(name_key(name)).or_default().push(position));
        Self { names, by_key }
    }

    /// Whether some column has this name, in any spelling.
    pub fn has(&self, name: &str) -> bool {
        self.by_key.contains_key(&name_key(name))
    }

    /// The column with exactly this name, or else the only one that has it in another spelling.
    pub fn find(&self, wanted: &str) -> Result<usize> {
        let alike = self.by_key.get(&name_key(wanted)).ok_or_else(|| self.no_such_column(wanted))?;
        let spelled = |is_same: &dyn Fn(&str) -> bool| {
            Some(alike.iter().copied().filter(|&at| is_same(&self.names[at])).collect::<Vec<_>>())
                .filter(|found| !found.is_empty())
        };
        let same_case = || spelled(&|name| normalised(name) == normalised(wanted));
        match spelled(&|name| name == wanted).or_else(same_case).as_ref().unwrap_or(alike)[..] {
            [first, second, ..] => Err(Error::Input(format!(
                "columns {} and {} are both named {wanted:?}; rename one",
                first + 1,
                second + 1
            ))),
            ref only => Ok(only[0]),
        }
    }

    /// Each of the `wanted` columns. No column stands in for two of them.
    pub fn find_all(&self, wanted: &[String]) -> Result<Vec<usize>> {
        let positions = wanted.iter().map(|name| self.find(name)).collect::<Result<Vec<_>>>()?;
        let is_exact = |at: &usize| self.names[positions[*at]] == wanted[*at];
        let (exact, others): (Vec<usize>, Vec<usize>) = (0..wanted.len()).partition(is_exact);
        let mut taken = HashSet::new();
        for at in exact.into_iter().chain(others) {
            let (name, found) = (&wanted[at], &self.names[positions[at]]);
            ensure!(
                taken.insert(positions[at]),
                Input,
                "there is no column {name:?}, and {found:?} is another of the model's columns; give both"
            );
        }
        Ok(positions)
    }

    fn no_such_column(&self, wanted: &str) -> Error {
        // A null character marks the further features of a side column, which have no name of their own.
        let names: Vec<_> = self.names.iter().filter(|name| !name.contains('\0')).collect();
        let shown = &names[..names.len().min(12)];
        let more = match names.len() - shown.len() {
            0 => String::new(),
            count => format!(" and {count} more"),
        };
        Error::Input(format!("there is no column {wanted:?}; the columns are {shown:?}{more}"))
    }
}
