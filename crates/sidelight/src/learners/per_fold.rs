//! Folds as learners see them, and what is prepared once for each.

use crate::Result;
use crate::linear::map_blocks;

/// Rows that are held out together.
#[derive(Debug, Clone, Default)]
pub struct Fold {
    /// The sampled rows that are scored, ascending.
    pub scored: Vec<usize>,
    /// The sampled rows whose labels and side data nothing may learn from meanwhile, ascending: those that are
    /// scored, and the rest of their groups or of their stretch of time.
    pub withheld: Vec<usize>,
    /// For each row of the whole table, whether it is withheld. Empty if none is.
    pub hidden: Vec<bool>,
}

impl Fold {
    /// The same fold, for a table of only the sampled rows, which are at these `positions`.
    pub fn within(&self, positions: &[usize]) -> Self {
        Self { hidden: positions.iter().map(|&row| self.hidden[row]).collect(), ..self.clone() }
    }

    /// `weights`, which are for the sampled rows, with 0 for those that are withheld.
    pub fn masked(&self, weights: &[f32]) -> Vec<f32> {
        let mut weights = weights.to_vec();
        self.withheld.iter().for_each(|&row| weights[row] = 0.0);
        weights
    }
}

/// One value for the final model, and unless that can serve the folds too, one for each of them.
pub struct PerFold<T> {
    whole: T,
    by_fold: Vec<T>,
}

impl<T: Send> PerFold<T> {
    /// A value that has seen no side data that a fold withholds.
    pub fn shared(whole: T) -> Self {
        Self { whole, by_fold: Vec::new() }
    }

    /// Calls `prepare` with each fold, and for the final model with one that withholds nothing.
    pub fn each(folds: &[Fold], prepare: impl Fn(&Fold) -> Result<T> + Sync) -> Result<Self> {
        let all =
            map_blocks(folds.len() + 1, 1, |at| prepare(folds.get(at.start).unwrap_or(&Fold::default())));
        let mut by_fold = all.into_iter().collect::<Result<Vec<_>>>()?;
        Ok(Self { whole: by_fold.remove(folds.len()), by_fold })
    }

    /// What `of` makes of each.
    pub fn map<U>(&self, of: impl Fn(&T) -> U) -> PerFold<U> {
        PerFold { whole: of(&self.whole), by_fold: self.by_fold.iter().map(of).collect() }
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
