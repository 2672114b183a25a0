//! A column of paths to PNG or JPEG files as features: the pixels of each, at one size and on one scale.

use std::path::{Path, PathBuf};

use image::imageops::{self, FilterType};
use image::{Rgb, Rgb32FImage};
use serde::{Deserialize, Serialize};

use super::category::CategoryCode;
use crate::data::{ColumnType, Table, ValueCounts, text_key};
use crate::features::image_file::{Flattening, Picture};
use crate::features::{
    Cell, CellFeatures, Cells, Code, Converted, Fitting, GraphInput, Kind, Preprocessor, Subject,
};
use crate::linear::map_blocks;
use crate::{Error, ImageShape, Result, Run};

/// The longest side that images are shrunk to. The default network costs over twice as much there as at 32.
const MAX_SIDE: u32 = 48;
/// The same beside other inputs, where pixels are plain features.
const MAX_SIDE_BESIDE: u32 = 16;
/// There, an image has the variance of this many columns of numbers.
const VARIANCE_BESIDE: f32 = 16.0;
/// The files from which the size, the colours and the scale are learned.
const SAMPLED_FILES: usize = 256;

/// `(pixel − mean of its channel) · factor`, with pixels from 0 to 1.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ImageCode {
    pub shape: ImageShape,
    pub means: Vec<f32>,
    pub factor: f32,
    #[serde(default)]
    pub flattening: Flattening,
}

/// Where a cell's file is: in `folder` if it is there, and otherwise as the cell says.
fn locate(cell: &str, folder: Option<&Path>) -> PathBuf {
    let cell = cell.trim();
    folder.map(|folder| folder.join(cell)).filter(|path| path.is_file()).unwrap_or_else(|| cell.into())
}

/// The image, no larger than it need be to be shrunk smoothly. `column` is as a message names it.
fn open(path: &Path, column: &str, flattening: Flattening) -> Result<Picture> {
    let unreadable = |error| {
        format!(
            "column {column}: {} cannot be read as a PNG or JPEG image ({error}); save it again, or leave its cell empty",
            path.display()
        )
    };
    Picture::read(path, 4 * MAX_SIDE, flattening).map_err(|error| Error::Input(unreadable(error)))
}

/// Refuses a column in which a file is missing.
fn check_files(table: &Table<'_>, column: usize) -> Result<()> {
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

impl ImageCode {
    /// From the paths of a `column`; `None` if none of them leads to a file. The images take their median size, within a limit.
    fn of_files(
        paths: &ValueCounts,
        folder: Option<&Path>,
        column: &str,
        is_alone: bool,
        run: &Run,
    ) -> Result<Option<Self>> {
        let mut paths = paths.values();
        paths.sort_by_cached_key(|path| text_key(path.0));
        let found = paths.iter().map(|path| locate(path.0, folder)).filter(|path| path.is_file());
        let found: Vec<PathBuf> = found.take(SAMPLED_FILES).collect();
        let flattening = Flattening::BeforeShrinking;
        let images = map_blocks(found.len(), 1, |at| {
            run.check().and_then(|()| open(&found[at.start], column, flattening))
        });
        let images = images.into_iter().collect::<Result<Vec<_>>>()?;
        if images.is_empty() {
            return Ok(None);
        }
        let [height, width] = [Rgb32FImage::height, Rgb32FImage::width].map(|side| {
            let mut sides: Vec<u32> = images.iter().map(|image| side(&image.pixels)).collect();
            f64::from(*sides.select_nth_unstable(images.len() / 2).1)
        });
        let shrink =
            (f64::from(if is_alone { MAX_SIDE } else { MAX_SIDE_BESIDE }) / height.max(width)).min(1.0);
        let [height, width] = [height, width].map(|side| (side * shrink).round().max(1.0) as usize);
        let channels = if images.iter().all(Picture::is_grey) { 1 } else { 3 };
        let mut code = Self {
            shape: ImageShape { height, width, channels },
            means: vec![0.0; channels],
            factor: 1.0,
            flattening,
        };

        let mut pixels = vec![0.0; images.len() * code.shape.size()];
        images
            .iter()
            .zip(pixels.chunks_mut(code.shape.size()))
            .for_each(|(image, pixels)| code.write_pixels(image, pixels));
        let mean = |channel: usize| {
            pixels[channel..].iter().step_by(channels).map(|&x| f64::from(x)).sum::<f64>()
                / (pixels.len() / channels) as f64
        };
        code.means = (0..channels).map(|channel| mean(channel) as f32).collect();
        let squares: f64 =
            pixels.iter().zip(code.means.iter().cycle()).map(|(x, mean)| f64::from(x - mean).powi(2)).sum();
        let variance = if is_alone { 1.0 } else { VARIANCE_BESIDE / code.shape.size() as f32 };
        code.factor = (variance / (squares / pixels.len() as f64).max(1e-12) as f32).sqrt();
        Ok(Some(code))
    }

    fn write_pixels(&self, image: &Picture, features: &mut [f32]) {
        let resized = imageops::resize(
            &image.pixels,
            self.shape.width as u32,
            self.shape.height as u32,
            FilterType::Triangle,
        );
        for (&Rgb([red, green, blue]), features) in
            resized.pixels().zip(features.chunks_mut(self.shape.channels))
        {
            // Grey is the luma of ITU-R BT.601.
            let values = if features.len() == 1 {
                [0.299 * red + 0.587 * green + 0.114 * blue; 3]
            } else {
                [red, green, blue]
            };
            features
                .iter_mut()
                .zip(values)
                .zip(&self.means)
                .for_each(|((feature, value), mean)| *feature = (value - mean) * self.factor);
        }
    }

    /// Writes the features of the file that a cell names. A gap is the mean.
    fn write(&self, cells: Cells<'_>, row: usize, features: &mut [f32]) -> Result<()> {
        features.fill(0.0);
        if let Some(cell) = cells.text(row) {
            let path = locate(cell, cells.table.declared(cells.column).folder.as_deref());
            self.write_pixels(&open(&path, &cells.table.describe(cells.column), self.flattening)?, features);
        }
        Ok(())
    }
}

impl Kind for ImageCode {
    fn fit(column: &Fitting<'_>) -> Result<Code> {
        let paths = column.values();
        let declared = column.declared();
        let table = column.table;
        if let Some(code) = Self::of_files(
            paths,
            declared.folder.as_deref(),
            &column.name(),
            table.has_one_column,
            table.run,
        )? {
            return Ok(code.into());
        }
        // A few names that recur, such as those of icons, need no files.
        if declared.given.is_none() && 2 * paths.counts.len() <= paths.rows {
            return CategoryCode::fit(column);
        }
        let first = paths.counts.keys().next().map_or("", String::as_str);
        Err(Error::Input(format!("column {}: {}", column.name(), no_such_file(first))))
    }

    fn column_type(&self) -> ColumnType {
        ColumnType::Image
    }

    fn in_words(&self) -> Vec<String> {
        let ImageShape { height, width, channels } = self.shape;
        vec![format!("resized to {height} × {width}, in {}", if channels == 1 { "grey" } else { "colour" })]
    }

    fn notice(&self, column: &Subject<'_>) -> Option<String> {
        (!column.is_alone).then(|| {
            format!(
                "beside other columns, the images of {column} are read as a few pixels; a convolutional network needs them alone"
            )
        })
    }

    fn width(&self) -> usize {
        self.shape.size()
    }

    fn reads_files(&self) -> bool {
        true
    }

    fn convert(&self, table: &Table<'_>, column: usize) -> Result<Converted> {
        check_files(table, column)?;
        Ok(Converted::Nothing)
    }

    fn write_row(&self, cells: Cells<'_>, row: usize, features: &mut CellFeatures<'_>) -> Result<()> {
        self.write(cells, row, features.dense)
    }

    fn cell(&self, cells: Cells<'_>, row: usize) -> Result<Cell> {
        Ok(if cells.table.is_missing(row, cells.column) { Cell::Gap } else { Cell::Unread })
    }

    /// Its mean pixel.
    fn measure(&self, cells: Cells<'_>, row: usize) -> Result<Option<f64>> {
        let mut pixels = vec![0.0; self.width()];
        self.write(cells, row, &mut pixels)?;
        Ok(Some(f64::from(pixels.iter().sum::<f32>()) / pixels.len() as f64))
    }

    fn below_in_words(&self, _: f64) -> String {
        "its images are of the darker kind".into()
    }

    fn is_valid(&self) -> bool {
        let ImageShape { height, width, channels } = self.shape;
        [1, 3].contains(&channels)
            && self.means.len() == channels
            && [height, width].iter().all(|side| (1..=1024).contains(side))
    }

    fn graph_input(&self) -> GraphInput {
        GraphInput::Unreadable("the paths of images")
    }
}

impl Preprocessor {
    /// The shape of the features, if they are an image: that of the columns, or of the files that the only one names.
    pub fn image_shape(&self) -> Option<ImageShape> {
        let of_files = |code: &Code| if let Code::Image(code) = code { Some(code.shape) } else { None };
        self.image
            .or_else(|| self.codes.iter().find_map(of_files).filter(|shape| shape.size() == self.width()))
    }
}
