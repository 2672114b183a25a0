//! One of the files that a table is read from: its format, its header and its rows.

use std::fmt::Display;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flate2::read::MultiGzDecoder;
use sidelight::unstable::cell::{SERIAL_OF_1970, quoted};
use sidelight::unstable::{NameIndex, Wildcard};
use sidelight::{Error, Result, Run};

use super::block::{Block, Cells};
use super::columns::Heading;
use super::parquet::{ParquetBlocks, ParquetLayout, is_parquet};
use super::source::Source;
use super::text::{TextBlocks, TextLayout};
use super::{image_folder, workbook};
use crate::files::{Decimal, Reading};

/// A block has about this many cells, so that it stays in the cache while it is converted column by column.
const BLOCK_CELLS: usize = 1 << 17;

/// A file, or a folder of Parquet parts or of images, whose header has been read.
pub struct InputFile {
    pub source: Source,
    layout: Layout,
    pub headings: Vec<Heading>,
    pub index: NameIndex,
    /// Its decimal mark, if that is settled whatever its numbers show.
    pub decimal: Option<Decimal>,
    /// The serial number that 1970-01-01 has in it, if its dates are written as such.
    pub serial_of_1970: f64,
    /// Where the paths in its cells start.
    pub folder: Option<PathBuf>,
    /// Whether it is a folder of images.
    pub lists_images: bool,
}

enum Layout {
    Text(TextLayout),
    Parquet(Arc<ParquetLayout>),
}

/// Where the cells of a wanted column come from.
#[derive(Clone, Copy)]
pub enum Supply {
    /// This column of the file, as text or as it is stored.
    Column { position: usize, as_text: bool },
    /// The file lacks the column, so every row gets this cell.
    Filler(&'static str),
}

impl InputFile {
    /// Unless the file `is_alone` in its table, `--encoding` and `--decimal` may be meant for another file, so they hold
    /// only where this file leaves the matter open.
    pub fn open(
        path: &Path,
        reading: &Reading,
        expected: &[Wildcard],
        is_alone: bool,
        run: &Run,
    ) -> Result<Self> {
        let mut source = Source::open(path)?;
        let mut start = Vec::new();
        let is_folder = source.name.is_dir();
        let listing = if is_folder { image_folder::listing(&source, run)? } else { None };
        let lists_images = listing.is_some();
        source = listing.unwrap_or(source);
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
        let mut decimal = reading.decimal.filter(|_| is_alone);
        let mut serial_of_1970 = SERIAL_OF_1970;
        let text = |gzip| {
            let mut reading = reading.clone();
            if (!is_alone || reading.shares_encoding)
                && reading.encoding.is_some()
                && source.is_utf8(gzip, run)?
            {
                reading.encoding = None;
            }
            TextLayout::find(&source, gzip, &reading, expected, run)
                .map(|(found, headings)| (Layout::Text(found), headings))
        };
        let typed = |(found, headings)| (Layout::Parquet(found), headings);
        let (layout, headings) = match start[..] {
            _ if lists_images => {
                let reading = Reading { delimiter: Some(b','), ..Reading::default() };
                let (layout, headings) =
                    TextLayout::find(&source, false, &reading, &[Wildcard::new(image_folder::IMAGE)], run)?;
                (Layout::Text(layout), headings)
            }
            _ if is_folder => typed(ParquetLayout::of_folder(&source, run)?),
            _ if is_parquet(&start) => typed(ParquetLayout::of_file(&source)?),
            [0x1f, 0x8b, ..] => text(true)?,
            [b'P', b'K', 3, 4, ..] => {
                let sheet = workbook::read_sheet(&source, reading, expected, run)?;
                source = sheet.text;
                decimal = reading.decimal.or(Some(Decimal::Point));
                serial_of_1970 = sheet.serial_of_1970;
                (Layout::Text(sheet.layout), sheet.headings)
            }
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
        let folder = if lists_images { Some(path) } else { path.parent() }.map(Path::to_owned);
        Ok(Self { source, layout, headings, index, decimal, serial_of_1970, folder, lists_images })
    }

    /// About how many cells the file has, unless it is a pipe.
    pub fn rough_cells(&self) -> Option<u64> {
        match &self.layout {
            Layout::Parquet(layout) => {
                let width: u64 = self.headings.iter().map(|heading| heading.row_values as u64).sum();
                Some(layout.rows().saturating_mul(width))
            }
            Layout::Text(layout) => Some(self.source.length()? / if layout.dialect.gzip { 2 } else { 6 }),
        }
    }

    /// The character between its cells, if it is text.
    pub fn delimiter(&self) -> Option<u8> {
        match &self.layout {
            Layout::Text(layout) => Some(layout.dialect.delimiter),
            Layout::Parquet(_) => None,
        }
    }

    /// The same, unless it is compressed or a workbook.
    pub fn plain_delimiter(&self) -> Option<u8> {
        let is_plain =
            matches!(&self.layout, Layout::Text(layout) if !layout.dialect.gzip && !layout.dialect.is_sheet);
        self.delimiter().filter(|_| is_plain)
    }

    /// Whether its columns have types, so that nothing need be guessed.
    pub fn is_typed(&self) -> bool {
        matches!(self.layout, Layout::Parquet(_))
    }

    /// Such as `train.csv, line`.
    pub fn place_prefix(&self) -> String {
        format!("{}, {}", self.source.name.display(), if self.is_typed() { "row" } else { "line" })
    }

    pub fn cell_error(&self, line: u64, column: &str, problem: impl Display) -> Error {
        Error::Input(format!("{} {line}, column {}: {problem}", self.place_prefix(), quoted(column)))
    }

    /// One pass over these columns.
    pub fn blocks(&self, supplies: Vec<Supply>, last: bool) -> Blocks {
        let rows = |width: usize| (BLOCK_CELLS / width.max(1)).clamp(64, 1 << 15);
        let mut columns = Vec::new();
        for supply in &supplies {
            if let Supply::Column { position, as_text } = *supply {
                columns.push((position, as_text));
            }
        }
        let stored = match &self.layout {
            Layout::Text(layout) => {
                let positions: Vec<_> = columns.iter().map(|&(position, _)| position).collect();
                let width = self.headings.len().max(supplies.len());
                let blocks = layout.blocks(&self.source, &positions, rows(width), last);
                StoredBlocks::Text(Box::new(blocks), self.source.clone())
            }
            Layout::Parquet(layout) => {
                let values = |supply: &Supply| match *supply {
                    Supply::Column { position, .. } => self.headings[position].row_values,
                    Supply::Filler(_) => 1,
                };
                let width = supplies.iter().map(values).sum();
                StoredBlocks::Parquet(Box::new(layout.blocks(&columns, rows(width))))
            }
        };
        Blocks { stored, supplies }
    }
}

/// See [`InputFile::blocks`].
pub struct Blocks {
    stored: StoredBlocks,
    supplies: Vec<Supply>,
}

enum StoredBlocks {
    Text(Box<TextBlocks>, Source),
    Parquet(Box<ParquetBlocks>),
}

impl Blocks {
    pub fn next_block(&mut self) -> Result<Option<Block>> {
        let block = match &mut self.stored {
            StoredBlocks::Text(blocks, source) => blocks.next_block(source)?,
            StoredBlocks::Parquet(blocks) => blocks.next_block()?,
        };
        let Some(block) = block else { return Ok(None) };
        let mut stored = block.columns.into_iter();
        let cells = |supply: &Supply| match supply {
            Supply::Column { .. } => stored.next(),
            Supply::Filler(cell) => Some(Cells::repeated(cell, block.lines.len())),
        };
        Ok(Some(Block { columns: self.supplies.iter().filter_map(cells).collect(), ..block }))
    }
}
