//! The largest inputs that Sidelight accepts. Anything larger is refused at once.

/// Columns of a table, and features after categories are encoded.
pub const COLUMNS: usize = 1_000_000;
/// Classes of a classifier.
pub const CLASSES: usize = 10_000;
/// Values of one categorical column that get a feature. Rarer ones count as unseen.
pub const CATEGORIES: usize = 1_000;
/// Tasks in a matrix of all their discrepancies, which then takes 6 GiB. Nothing else limits the tasks.
pub const COMPARED_TASKS: usize = 40_000;
/// Bytes of a model file.
pub const MODEL_BYTES: u64 = 16 << 30;

/// The fewest rows behind any mean that a model keeps in place of rows. Statistical offices commonly publish no cell
/// of fewer than three to five people.
pub const GROUP_ROWS: usize = 5;
