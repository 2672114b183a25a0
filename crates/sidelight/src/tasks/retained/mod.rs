//! What a model keeps of each task, so that it can take new tasks and labels without the earlier table.
//!
//! With `retain_rows` that is the rows. Otherwise it is [`TaskMoments`], from which stand-in rows are drawn. Either way
//! [`Recall`] gives back a [`Task`](super::Task), and nothing else can tell the two apart.

mod corrections;
mod deviations;
mod grouped_rows;
mod levels;
mod merge;
mod moments;
mod recall;
mod row_groups;
mod rows;
mod stand_ins;

pub use grouped_rows::{GroupedRows, Link, TaskGroups};
pub use merge::Merged;
pub use moments::{Correction, NewTask, TaskMoments};
pub use recall::Recall;
pub use row_groups::RowGroups;
pub use rows::{Keep, RetainedRows};
