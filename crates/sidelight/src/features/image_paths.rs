//! From the cells of a column of images to their files.

use std::path::{Path, PathBuf};

use image::Rgb32FImage;
use sidelight_pretrained::ImageFiles;

use super::image_file::{Flattening, Header, Picture, Shrinking};
use super::{CategoryCode, Code, Fitting, Kind};
use crate::data::{Table, text_key};
use crate::linear::map_blocks;
use crate::{Error, Result};

/// The files from which a column's size, colours and mean are learned.
pub const SAMPLED_FILES: usize = 256;
/// The side at which a file's brightness is judged: about that at which it is read. A hot pixel is then averaged away.
const JUDGED_SIDE: u32 = 256;

/// Some cells of one column.
pub struct ImagePaths<'a> {
    paths: Vec<PathBuf>,
    /// As a message names it.
    column: &'a str,
    /// In images of 16 bits, white is the largest number that so many hold.
    used_bits: u32,
}

impl<'a> ImagePaths<'a> {
    /// The paths of these `cells` start in `folder`, if their files are there.
    pub fn new(cells: &[&str], folder: Option<&Path>, column: &'a str) -> Self {
        Self { paths: cells.iter().map(|cell| locate(cell, folder)).collect(), column, used_bits: u16::BITS }
    }

    pub fn using_bits(self, used_bits: u32) -> Self {
        Self { used_bits, ..self }
    }

    /// The image at this `position`.
    pub fn open(&self, position: usize, shrinking: Shrinking, flattening: Flattening) -> Result<Picture> {
        Picture::decode(&self.read(position)?, shrinking, flattening)
            .map_err(|error| self.unreadable(position, error))
    }

    /// From the files' headers alone; 0 if there are none.
    pub fn median_shorter_edge(&self) -> Result<usize> {
        let edge = |position: usize| self.header(position).map(|header| header.shorter_edge);
        let mut edges = (0..self.paths.len()).map(edge).collect::<Result<Vec<usize>>>()?;
        edges.sort_unstable();
        Ok(edges.get(edges.len() / 2).copied().unwrap_or(0))
    }

    /// The bits that hold the brightest pixel of its images of 16 bits. Cameras and microscopes often save 10 or 12 in such files,
    /// which would be nearly black. It is 16 if there are no such images.
    pub fn used_bits(&self) -> Result<u32> {
        let brightest = |position: usize| -> Result<u32> {
            if !self.header(position)?.has_16_bits {
                return Ok(0);
            }
            let picture =
                self.open(position, Shrinking::LongerEdge(JUDGED_SIDE), Flattening::BeforeShrinking)?;
            Ok((picture.pixels.iter().copied().fold(0.0, f32::max) * f32::from(u16::MAX)).round() as u32)
        };
        let all = map_blocks(self.paths.len(), 1, |at| brightest(at.start));
        let brightest = all.into_iter().collect::<Result<Vec<u32>>>()?.into_iter().max().unwrap_or(0);
        // Sensors have an even number.
        Ok(brightest.checked_ilog2().map_or(u16::BITS, |top| (top + 1).next_multiple_of(2).max(u8::BITS)))
    }

    fn header(&self, position: usize) -> Result<Header> {
        Header::read(&self.paths[position]).map_err(|error| self.unreadable(position, error))
    }

    fn unreadable(&self, position: usize, cause: impl std::fmt::Display) -> Error {
        Error::Input(format!(
            "column {}: {} cannot be read as a PNG, JPEG, WebP, TIFF or BMP image ({}); save it again, or leave its cell empty, \
             or take it out of a folder that is read whole",
            self.column,
            self.paths[position].display(),
            cause.to_string().trim_end()
        ))
    }
}

impl ImageFiles for ImagePaths<'_> {
    fn count(&self) -> usize {
        self.paths.len()
    }

    fn read(&self, position: usize) -> Result<Vec<u8>> {
        std::fs::read(&self.paths[position]).map_err(|error| self.unreadable(position, error))
    }

    fn decode(&self, position: usize, bytes: &[u8], shorter_edge: u32) -> Result<Rgb32FImage> {
        let picture =
            Picture::decode(bytes, Shrinking::ShorterEdge(shorter_edge), Flattening::BeforeShrinking);
        let Picture { mut pixels, has_16_bits, .. } =
            picture.map_err(|error| self.unreadable(position, error))?;
        if has_16_bits {
            let gain = f32::from(u16::MAX) / ((1 << self.used_bits) - 1) as f32;
            pixels.iter_mut().for_each(|value| *value = (gain * *value).min(1.0));
        }
        Ok(pixels)
    }

    fn settings(&self) -> u32 {
        self.used_bits
    }
}

/// Some different cells of a `column` that lead to files, chosen by their hashes.
pub fn sampled_files<'a>(column: &'a Fitting<'_>) -> Vec<&'a str> {
    let folder = column.declared().folder.as_deref();
    let mut cells: Vec<&str> = column.values().supports().map(|(cell, _)| cell).collect();
    cells.sort_by_cached_key(|cell| text_key(cell));
    cells.into_iter().filter(|cell| locate(cell, folder).is_file()).take(SAMPLED_FILES).collect()
}

/// For a `column` in which no cell leads to a file. A few names that recur, such as those of icons, need none.
pub fn code_without_files(column: &Fitting<'_>) -> Result<Code> {
    let paths = column.values();
    if column.declared().given.is_none() && 2 * paths.counts.len() <= paths.rows {
        return CategoryCode::fit(column);
    }
    let first = paths.counts.keys().next().map_or("", String::as_str);
    Err(Error::Input(format!("column {}: {}", column.name(), no_such_file(first))))
}

/// Where a cell's file is: in `folder` if it is there, and otherwise as the cell says.
fn locate(cell: &str, folder: Option<&Path>) -> PathBuf {
    let cell = cell.trim();
    folder.map(|folder| folder.join(cell)).filter(|path| path.is_file()).unwrap_or_else(|| cell.into())
}

/// Refuses a column in which a file is missing.
pub fn check_files(table: &Table<'_>, column: usize) -> Result<()> {
    let (paths, folder) = (table.as_categories(column), table.declared(column).folder.as_deref());
    let is_lost: Vec<bool> = paths
        .levels()
        .iter()
        .map(|cell| !cell.trim().is_empty() && !locate(cell, folder).is_file())
        .collect();
    paths.codes().iter().position(|&code| is_lost.get(code as usize) == Some(&true)).map_or(Ok(()), |row| {
        Err(table.cell_error(row, column, no_such_file(paths.get(row).unwrap_or_default())))
    })
}

/// What to tell the user of a path that leads nowhere.
fn no_such_file(cell: &str) -> String {
    format!(
        "there is no image file {cell:?}; correct the path, or if the column only names the rows, leave it out (--ignore)"
    )
}
