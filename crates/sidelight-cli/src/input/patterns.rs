//! The side columns that patterns name for themselves.

use std::collections::HashSet;

use sidelight::{Id, Pattern, PatternKind, Result};

use crate::files::{TableFile, Want};

/// Replaces the wildcards in each pattern's columns by names, and returns `side` with any other
/// columns that they name. A wildcard looks among `side`, if that has any, and a pattern that names no
/// columns gets those.
pub fn with_own_columns(
    file: &TableFile,
    patterns: &mut [Pattern],
    mut side: Vec<usize>,
    taken: &[usize],
) -> Result<Vec<(usize, Want)>> {
    let (shared, mut known): (_, HashSet<_>) = (side.len(), side.iter().copied().collect());
    let outside: Vec<usize> = match shared {
        0 => taken.to_vec(),
        _ => (0..file.width()).filter(|column| !known.contains(column)).collect(),
    };
    let mut expand = |ids: Vec<Id>| -> Result<Vec<Id>> {
        let mut expanded = Vec::new();
        for id in ids {
            let name = id.to_string();
            let holder = file.index().names_holding(std::slice::from_ref(&name)).remove(0);
            match id {
                Id::Number(_) if !file.has(&name) => expanded.push(id),
                // It names an element of a vector, which is read as a whole.
                _ if holder != name => {
                    let column = file.find(&holder)?;
                    side.extend(known.insert(column).then_some(column));
                    expanded.push(id);
                }
                _ => {
                    for column in file.select(&[name], &outside)? {
                        side.extend(known.insert(column).then_some(column));
                        expanded.push(file.column_name(column).into());
                    }
                }
            }
        }
        Ok(expanded)
    };
    let mut row_ids = Vec::new();
    for pattern in patterns.iter_mut() {
        pattern.columns = expand(std::mem::take(&mut pattern.columns))?;
        match &mut pattern.kind {
            PatternKind::RoboticPriors(priors) => {
                priors.action = expand(std::mem::take(&mut priors.action))?;
                priors.reward = expand(priors.reward.take().into_iter().collect())?.pop();
            }
            PatternKind::Similarity(pairs) if pairs.similar.len() + pairs.dissimilar.len() > 0 => {
                row_ids.extend(pattern.columns.iter().map(Id::to_string));
            }
            _ => {}
        }
    }
    let takes_all = |pattern: &&mut Pattern| {
        use PatternKind::{LabelDistance, RoboticPriors, SlowFeatures};
        pattern.columns.is_empty()
            && !matches!(pattern.kind, LabelDistance(_) | RoboticPriors(_) | SlowFeatures(_))
    };
    for pattern in patterns.iter_mut().filter(takes_all).filter(|_| side.len() > shared) {
        pattern.columns = side[..shared].iter().map(|&column| file.column_name(column).into()).collect();
    }
    let is_row_id = |column| row_ids.iter().any(|name| name == file.column_name(column));
    Ok(side
        .into_iter()
        .map(|column| (column, if is_row_id(column) { Want::Ids } else { Want::Any }))
        .collect())
}
