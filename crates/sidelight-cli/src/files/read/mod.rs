//! Reading CSV, TSV, gzip, Parquet, workbooks and folders of images.

mod again;
mod block;
mod chunk;
mod columns;
mod convert;
mod file;
mod folder;
mod image_folder;
mod join;
mod parquet;
mod reader;
mod records;
mod sample;
mod source;
mod survey;
mod text;
mod workbook;

use std::fmt::Display;
use std::path::{Path, PathBuf};

use sidelight::unstable::{NameIndex, Wildcard};
use sidelight::{Error, Result, Run};

pub use self::chunk::{Chunk, Names, Places, Values};
use self::columns::Heading;
use self::file::InputFile;
pub use self::reader::{Reader, Request, Want};
use super::Reading;

/// A table whose header has been read. It has the rows of one file, or of several in turn.
pub struct TableFile {
    files: Vec<InputFile>,
    /// For each file, its own position of each of the table's columns. The list may end after the last that it has.
    positions: Vec<Vec<Option<usize>>>,
    reading: Reading,
    headings: Vec<Heading>,
    index: NameIndex,
}

impl TableFile {
    /// Opens a file, a folder of Parquet files or of images, or standard input for `-`. Its first bytes tell its format, whatever its name. The
    /// names or wildcards that are `expected` help to tell the header from a title above it.
    pub fn open<'a>(
        path: &Path,
        reading: &Reading,
        expected: impl IntoIterator<Item = &'a String>,
        run: &Run,
    ) -> Result<Self> {
        Self::open_all(&[path.to_owned()], reading, expected, run)
    }

    /// Opens at least one file as [`open`](Self::open) does, and matches the columns of all by name.
    pub fn open_all<'a>(
        paths: &[PathBuf],
        reading: &Reading,
        expected: impl IntoIterator<Item = &'a String>,
        run: &Run,
    ) -> Result<Self> {
        let names = expected.into_iter().flat_map(|value| value.split(','));
        let expected: Vec<_> = names
            .filter(|name| !name.trim_matches(['*', '?']).is_empty())
            .take(8)
            .map(Wildcard::new)
            .collect();
        join::refuse_repeats(paths)?;
        let mut table = Self {
            files: Vec::new(),
            positions: Vec::new(),
            reading: reading.clone(),
            headings: Vec::new(),
            index: NameIndex::new(Vec::new()),
        };
        for path in paths {
            run.check()?;
            table.append(InputFile::open(path, reading, &expected, paths.len() == 1, run)?);
        }
        Ok(table)
    }

    /// The table as messages name it.
    pub fn name(&self) -> impl Display {
        let names: Vec<String> =
            self.files.iter().map(|file| file.source.name.display().to_string()).collect();
        name_of_all(&names)
    }

    /// Whether it has the rows of several files.
    pub fn is_joined(&self) -> bool {
        self.files.len() > 1
    }

    /// The column that tells its rows apart though no flag says so: the file names of a folder of images.
    pub fn own_id(&self) -> Option<usize> {
        matches!(&self.files[..], [only] if only.lists_images).then_some(0)
    }

    /// The character between its cells, if it is one file of plain text.
    pub fn plain_delimiter(&self) -> Option<u8> {
        if let [only] = &self.files[..] { only.plain_delimiter() } else { None }
    }

    /// Makes these `words` mark a missing value too.
    pub fn add_missing(&mut self, words: Vec<String>) {
        self.reading.missing.extend(words);
    }

    /// About how many cells the table has, unless some come from a pipe.
    pub fn rough_cells(&self) -> Option<u64> {
        self.files.iter().try_fold(0, |cells: u64, file| Some(cells.saturating_add(file.rough_cells()?)))
    }

    /// The error for a table that has only a header.
    pub fn no_rows(&self) -> Error {
        self.error("there are no rows below the header")
    }

    /// A fault of the table as a whole.
    fn error(&self, problem: impl Display) -> Error {
        Error::Input(format!("{}: {problem}", self.name()))
    }

    /// The progress of a pass that has read this `share` of this one of its files.
    fn percent_read(&self, file: usize, share: f64) -> usize {
        (100.0 * (file as f64 + share) / self.files.len() as f64) as usize
    }

    /// Whether the columns of all its files have types.
    fn is_typed(&self) -> bool {
        self.files.iter().all(InputFile::is_typed)
    }
}

/// One short name for a table whose files have these `names`.
pub fn name_of_all(names: &[String]) -> String {
    match names {
        [first, rest @ ..] if rest.len() > 2 => format!("{first} + {} more tables", rest.len()),
        _ => names.join(" + "),
    }
}
