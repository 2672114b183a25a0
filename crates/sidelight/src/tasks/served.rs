//! All that has been worked out for some tasks. It merges across shards.

use serde::{Deserialize, Serialize};

use super::{Assignments, Kept, Ragged, Totals};
use crate::data::natural_order;

/// Tasks with their sources and their models.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Served {
    /// Who learns from whom.
    pub assignments: Assignments,
    /// What remains of their rows.
    pub kept: Kept,
    /// For each member of the blend, each task's [head](super::head_of); empty where it is the pooled one.
    pub heads: Vec<Ragged<f32>>,
    /// The terms of the objective, with the sums that all tasks share.
    pub totals: Totals,
}

impl Served {
    /// The tasks of all `parts`, in turn.
    pub fn joined(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut all = Self::default();
        for part in parts {
            all.assignments.append(part.assignments);
            all.kept.append(&part.kept);
            all.heads.resize_with(all.heads.len().max(part.heads.len()), Ragged::default);
            all.heads.iter_mut().zip(&part.heads).for_each(|(heads, more)| heads.append(more));
            all.totals.add(1.0, &part.totals);
        }
        all
    }

    /// These tasks, in this order. The totals stay as they are.
    pub fn take(&self, positions: &[usize]) -> Self {
        Self {
            assignments: self.assignments.take(positions),
            kept: if self.heads.is_empty() { Kept::default() } else { self.kept.take(positions) },
            heads: self.heads.iter().map(|heads| heads.take(positions)).collect(),
            totals: self.totals.clone(),
        }
    }

    /// In the order of their ids.
    pub fn sorted(self) -> Self {
        let ids = self.assignments.tasks();
        if ids.is_sorted_by(|a, b| natural_order(a, b).is_lt()) {
            return self;
        }
        let mut order: Vec<usize> = (0..ids.len()).collect();
        order.sort_by(|&a, &b| natural_order(&ids[a], &ids[b]));
        self.take(&order)
    }
}
