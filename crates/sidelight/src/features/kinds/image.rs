//! A column of paths to image files as features: the pixels of each, at one size and on one scale.

use image::imageops::{self, FilterType};
use image::{Rgb, Rgb32FImage};
use serde::{Deserialize, Serialize};
use sidelight_pretrained::ImageFiles;

use crate::data::{ColumnType, Table};
use crate::features::image_file::{Flattening, Picture, Shrinking};
use crate::features::image_paths::{ImagePaths, check_files, code_without_files, sampled_files};
use crate::features::{
    Cell, CellFeatures, Cells, Code, Converted, Fitting, GraphInput, Kind, Preprocessor, Subject,
};
use crate::linear::map_blocks;
use crate::{ImageShape, Result, Run};

/// The longest side that images are shrunk to. The default network costs over twice as much there as at 32.
const MAX_SIDE: u32 = 48;
/// The same beside other inputs, where pixels are plain features.
const MAX_SIDE_BESIDE: u32 = 16;
/// There, an image has the variance of this many columns of numbers.
const VARIANCE_BESIDE: f32 = 16.0;
/// A file is first shrunk quickly, to a size from which the rest is smooth.
const SHRINKING: Shrinking = Shrinking::LongerEdge(4 * MAX_SIDE);

/// `(pixel − mean of its channel) · factor`, with pixels from 0 to 1.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ImageCode {
    pub shape: ImageShape,
    pub means: Vec<f32>,
    pub factor: f32,
    #[serde(default)]
    pub flattening: Flattening,
}

impl ImageCode {
    /// From some `files`, of which there is at least one. The images take their median size, within a limit.
    fn of_files(files: &ImagePaths<'_>, is_alone: bool, run: &Run) -> Result<Self> {
        let flattening = Flattening::BeforeShrinking;
        let images = map_blocks(files.count(), 1, |at| {
            run.check().and_then(|()| files.open(at.start, SHRINKING, flattening))
        });
        let images = images.into_iter().collect::<Result<Vec<_>>>()?;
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
        Ok(code)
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
            let column = cells.table.describe(cells.column);
            let file =
                ImagePaths::new(&[cell], cells.table.declared(cells.column).folder.as_deref(), &column);
            self.write_pixels(&file.open(0, SHRINKING, self.flattening)?, features);
        }
        Ok(())
    }
}

impl Kind for ImageCode {
    fn fit(column: &Fitting<'_>) -> Result<Code> {
        let cells = sampled_files(column);
        if cells.is_empty() {
            return code_without_files(column);
        }
        let name = column.name();
        let files = ImagePaths::new(&cells, column.declared().folder.as_deref(), &name);
        Ok(Self::of_files(&files, column.table.has_one_column, column.table.run)?.into())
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
                "beside other columns, the images of {column} are read as a few pixels; a convolutional network needs them alone, and pretrained=True (--pretrained) reads them in full"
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
        "its images are among the darker ones".into()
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
