//! What learns from side data without labels, prepared so that no fold is scored by what has seen its side data.

use super::plan::Plan;
use crate::Result;
use crate::linear::map_blocks;

/// One value for the final model, and unless that can serve the folds too, one for each of them.
pub struct PerFold<T> {
    whole: T,
    by_fold: Vec<T>,
}

impl<T: Send> PerFold<T> {
    /// A value that has seen no side data that a fold hides.
    pub fn shared(whole: T) -> Self {
        Self { whole, by_fold: Vec::new() }
    }

    /// `prepare` gets the labelled rows that are held out: those of each fold, and none for the final model.
    pub fn each(plan: &Plan<'_>, prepare: impl Fn(&[usize]) -> Result<T> + Sync) -> Result<Self> {
        let count = plan.folds.len();
        let all =
            map_blocks(count + 1, 1, |at| prepare(plan.held_out((at.start < count).then_some(at.start))));
        let mut by_fold = all.into_iter().collect::<Result<Vec<_>>>()?;
        Ok(Self { whole: by_fold.remove(count), by_fold })
    }

    /// The one for this fold, or for the final model.
    pub fn for_fold(&self, fold: Option<usize>) -> &T {
        fold.and_then(|fold| self.by_fold.get(fold)).unwrap_or(&self.whole)
    }

    /// Whether one serves every fold.
    pub fn is_shared(&self) -> bool {
        self.by_fold.is_empty()
    }
}
