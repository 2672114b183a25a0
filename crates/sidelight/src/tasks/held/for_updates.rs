//! What a pass over the table collects for later updates. It merges across shards.

use serde::{Deserialize, Serialize};

use super::{Allowance, HeldRows};
use crate::Result;
use crate::tensor::Tensor;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ForUpdates {
    /// The rows that the model will hold, if any, and the allowance that chose them.
    pub rows: Option<(HeldRows, Allowance)>,
    /// The [keys](crate::tasks::row_id_keys) of the labelled rows that have an id.
    pub row_ids: Tensor<u64>,
}

impl ForUpdates {
    /// Adds a later shard.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        self.row_ids.extend_from_slice(&other.row_ids);
        if let (Some((rows, allowance)), Some((more, _))) = (&mut self.rows, &other.rows) {
            let earlier = rows.len();
            rows.append(more)?;
            // Rows are dropped only each time that their number doubles, so that many shards cost no more than few.
            if rows.len().checked_ilog2() != earlier.checked_ilog2() {
                rows.thin(*allowance);
            }
        }
        Ok(())
    }

    /// Brings it into its final form, once it has every shard.
    pub fn finish(&mut self) {
        self.row_ids.sort_unstable();
        self.row_ids.dedup();
        if let Some((rows, allowance)) = &mut self.rows {
            rows.thin(*allowance);
        }
    }
}
