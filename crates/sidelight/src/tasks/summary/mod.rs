//! From a table's rows to a bounded sample of each task, which merges across shards.

mod centring;
mod far_values;
mod history;
mod known_ids;
mod labelled;
mod reader;
mod row_ids;
mod sampled_rows;
mod samples;
mod shard;
mod sizes;
mod task;
mod task_ids;
mod task_sample;

pub use centring::{Centring, Level, Variation, round_mean};
pub use history::{History, fade, faded};
pub use known_ids::{ColumnValues, UnusualIds, distinct_values, position_among};
pub use labelled::{LabelDetails, Labelled};
pub use reader::Reader;
pub use row_ids::{NO_ID, labelled_keys, row_id_key, row_id_keys};
pub use sampled_rows::{RowIds, SampleLimits, SampledRows};
pub use samples::{Samples, task_key};
pub use shard::{Shard, in_rounds};
pub use sizes::{fair_share, leading_within, sample_sizes};
use task::scrambled;
pub use task::{Counts, Task};
pub use task_ids::{IdSpellings, ONLY_TASK, RowsByTask, task_ids};
pub use task_sample::{MAX_SOURCES, TaskSample, choose_sources, max_sources};
