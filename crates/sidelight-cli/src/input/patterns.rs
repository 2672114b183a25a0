//! The side columns that patterns name for themselves.

use sidelight::{Id, Pattern, PatternKind, Result};

use crate::files::TableFile;

/// Replaces the wildcards in each pattern's columns by names, and returns `side` with any other
/// columns that they name. A wildcard looks among `side`, if that has any.
pub fn with_own_columns(
    file: &TableFile,
    patterns: &mut [Pattern],
    mut side: Vec<usize>,
    taken: &[usize],
) -> Result<Vec<usize>> {
    let outside: Vec<usize> = match side.is_empty() {
        true => taken.to_vec(),
        false => (0..file.width()).filter(|column| !side.contains(column)).collect(),
    };
    let mut expand = |ids: Vec<Id>| -> Result<Vec<Id>> {
        let mut expanded = Vec::new();
        for id in ids {
            let Id::Text(name) = id else {
                expanded.push(id);
                continue;
            };
            for column in file.select(&[name], &outside)? {
                side.extend((!side.contains(&column)).then_some(column));
                expanded.push(file.column_name(column).into());
            }
        }
        Ok(expanded)
    };
    for pattern in patterns {
        pattern.columns = expand(std::mem::take(&mut pattern.columns))?;
        if let PatternKind::RoboticPriors(priors) = &mut pattern.kind {
            priors.action = expand(std::mem::take(&mut priors.action))?;
            priors.reward = expand(priors.reward.take().into_iter().collect())?.pop();
        }
    }
    Ok(side)
}
