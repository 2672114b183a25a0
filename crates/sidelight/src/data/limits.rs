//! The largest inputs that Sidelight accepts. Anything larger is refused at once.

/// Columns of a table, and features after categories are encoded.
pub const COLUMNS: usize = 1_000_000;
/// Classes of a classifier.
pub const CLASSES: usize = 10_000;
/// Targets of one model.
pub const TARGETS: usize = 1_000;
/// Steps times channels in one cell of a signal: four minutes of sound at 16 kHz.
pub const SIGNAL_VALUES: usize = 1 << 22;
/// Channels of a signal.
pub const SIGNAL_CHANNELS: usize = 256;
/// Columns of a sparse table.
pub const SPARSE_COLUMNS: usize = 1 << 24;
/// A sparse table with no more columns than this is made dense, so that every model sees all of them.
pub const DENSIFIED_COLUMNS: usize = 256;
/// Numbers that a fit holds at once, where the table's own cells are far fewer: features, sparse entries, or one for each
/// class of each row. A fit keeps several copies, and then stays under 6 GB.
pub const VALUES: usize = 1 << 27;
/// About the most rows that a search scores at once.
pub const SEARCHED_ROWS: usize = 24_000;
/// Those rows times the classes. A search keeps scores for each of its candidates.
pub const SEARCHED_SCORES: usize = 1 << 25;
/// Tasks in a matrix of all their discrepancies, which then takes 6 GiB. Nothing else limits the tasks.
pub const COMPARED_TASKS: usize = 40_000;
/// Bytes of a model file.
pub const MODEL_BYTES: u64 = 16 << 30;

/// The fewest rows behind any mean that a model keeps in place of rows. Statistical offices commonly publish no cell
/// of fewer than three to five people.
pub const GROUP_ROWS: usize = 5;
/// The rows that are chosen for labelling at once.
pub const CHOSEN_ROWS: usize = 20_000;
