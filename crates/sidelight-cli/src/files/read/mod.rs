//! Reading CSV, TSV, gzip, Parquet and workbooks.

mod again;
mod block;
mod chunk;
mod columns;
mod convert;
mod parquet;
mod reader;
mod records;
mod source;
mod survey;
mod text;
mod workbook;

use std::fmt::Display;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flate2::read::MultiGzDecoder;
use sidelight::unstable::NameIndex;
use sidelight::unstable::cell::quoted;
use sidelight::{Error, Result, Run};

use self::block::Block;
pub use self::chunk::{Chunk, Names, Places, Values};
use self::columns::{Heading, Wildcard};
use self::parquet::{ParquetBlocks, ParquetLayout, is_parquet};
pub use self::reader::{Reader, Request, Want};
use self::source::Source;
use self::text::{TextBlocks, TextLayout};
use super::{Decimal, Reading};

/// A block has about this many cells, so that it stays in the cache while it is converted column by column.
const BLOCK_CELLS: usize = 1 << 17;

/// A table whose header has been read.
pub struct TableFile {
    source: Source,
    layout: Layout,
    reading: Reading,
    headings: Vec<Heading>,
    index: NameIndex,
    /// Where the paths in its cells start.
    folder: Option<PathBuf>,
}

enum Layout {
    Text(TextLayout),
    Parquet(Arc<ParquetLayout>),
}

impl TableFile {
    /// Opens a file, a folder of Parquet files, or standard input for `-`. Its first bytes tell its format, whatever its name. The
    /// names or wildcards that are `expected` help to tell the header from a title above it.
    pub fn open<'a>(
        path: &Path,
        reading: &Reading,
        expected: impl IntoIterator<Item = &'a String>,
        run: &Run,
    ) -> Result<Self> {
        let (mut source, mut reading) = (Source::open(path)?, reading.clone());
        let mut start = Vec::new();
        let is_folder = source.name.is_dir();
        if !is_folder {
            source.bytes(false).take(6).read_to_end(&mut start).map_err(|error| source.io_error(error))?;
        }
        // Text is unpacked as it streams, while Parquet is read from its end.
        let mut inner = [0; 5];
        if start.starts_with(&[0x1f, 0x8b])
            && MultiGzDecoder::new(source.bytes(false)).read_exact(&mut inner).is_ok()
            && is_parquet(&inner)
        {
            (source, start) = (source.unzipped()?, inner.into());
        }
        let names = expected.into_iter().flat_map(|value| value.split(','));
        let expected: Vec<_> = names
            .filter(|name| !name.trim_matches(['*', '?']).is_empty())
            .take(8)
            .map(Wildcard::new)
            .collect();
        if start.starts_with(b"PK\x03\x04") {
            source = workbook::sheet_as_text(&source, &reading, &expected, run)?;
            let decimal = reading.decimal.or(Some(Decimal::Point));
            reading = Reading { delimiter: Some(b','), encoding: None, decimal, ..reading };
        }
        let text = |gzip| {
            TextLayout::find(&source, gzip, &reading, &expected, run)
                .map(|(found, headings)| (Layout::Text(found), headings))
        };
        let typed = |(found, headings)| (Layout::Parquet(found), headings);
        let (layout, headings) = match start[..] {
            _ if is_folder => typed(ParquetLayout::of_folder(&source, run)?),
            _ if is_parquet(&start) => typed(ParquetLayout::of_file(&source)?),
            [0x1f, 0x8b, ..] => text(true)?,
            [0xd0, 0xcf, 0x11, 0xe0, ..] => {
                return Err(source.error(
                    "this is an old .xls spreadsheet, or has a password; save it as .xlsx or CSV, with none",
                ));
            }
            [0x28, 0xb5, 0x2f, 0xfd, ..]
            | [0xfd, b'7', b'z', b'X', b'Z', 0]
            | [b'B', b'Z', b'h', _, b'1', b'A'] => {
                return Err(source
                    .error("only gzip compression can be read; unpack the file, into a pipe if you like"));
            }
            _ => text(false)?,
        };
        let index = NameIndex::new(headings.iter().map(|heading| heading.name.clone()).collect());
        Ok(Self { source, layout, reading, index, headings, folder: path.parent().map(Path::to_owned) })
    }

    /// The file as messages name it.
    pub fn name(&self) -> impl Display {
        self.source.name.display()
    }

    /// About how many cells the file has, unless it is a pipe.
    pub fn rough_cells(&self) -> Option<u64> {
        match &self.layout {
            Layout::Parquet(layout) => Some(layout.rows().saturating_mul(self.headings.len() as u64)),
            Layout::Text(layout) => Some(self.source.length()? / if layout.dialect.gzip { 2 } else { 6 }),
        }
    }

    /// The error for a file that has only a header.
    pub fn no_rows(&self) -> Error {
        self.source.error("there are no rows below the header")
    }

    /// Whether `1.234` has a decimal point when nothing else in the file shows its mark.
    fn points_by_default(&self) -> bool {
        !matches!(&self.layout, Layout::Text(layout) if layout.dialect.delimiter != b',')
    }

    /// Whether its columns have types, so that nothing need be guessed.
    fn is_typed(&self) -> bool {
        matches!(self.layout, Layout::Parquet(_))
    }

    fn place_prefix(&self) -> String {
        format!("{}, {}", self.name(), if matches!(self.layout, Layout::Text(_)) { "line" } else { "row" })
    }

    fn cell_error(&self, line: u64, column: usize, problem: impl Display) -> Error {
        Error::Input(format!(
            "{} {line}, column {}: {problem}",
            self.place_prefix(),
            quoted(self.column_name(column))
        ))
    }

    /// One pass over these columns, each as text or as it is stored.
    fn blocks(&self, columns: &[(usize, bool)], last: bool) -> Result<Blocks> {
        let rows = |width: usize| (BLOCK_CELLS / width.max(1)).clamp(64, 1 << 15);
        let source = self.source.clone();
        Ok(match &self.layout {
            Layout::Text(layout) => {
                let columns: Vec<_> = columns.iter().map(|&(column, _)| column).collect();
                Blocks::Text(
                    Box::new(layout.blocks(&source, &columns, rows(self.headings.len()), last)),
                    source,
                )
            }
            Layout::Parquet(layout) => Blocks::Parquet(Box::new(layout.blocks(columns, rows(columns.len())))),
        })
    }
}

enum Blocks {
    Text(Box<TextBlocks>, Source),
    Parquet(Box<ParquetBlocks>),
}

impl Blocks {
    fn next_block(&mut self) -> Result<Option<Block>> {
        match self {
            Self::Text(blocks, source) => blocks.next_block(source),
            Self::Parquet(blocks) => blocks.next_block(),
        }
    }
}
