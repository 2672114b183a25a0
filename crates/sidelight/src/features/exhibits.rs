//! The columns of a row that a person must see large to label it: its texts, images and signals.

use std::io::Cursor;
use std::ops::Range;

use image::codecs::jpeg::JpegEncoder;
use image::{DynamicImage, ImageFormat, Rgb, RgbImage};
use serde::Serialize;
use sidelight_pretrained::ImageFiles;

use super::fitting::column_types;
use super::image_paths::ImagePaths;
use super::{Preprocessor, Pretrained, RareValues, Statistics};
use crate::data::{ColumnType, Table, step_places};
use crate::{Error, ImageShape, Result, Run};

/// The rows that show what the columns hold.
const SAMPLED_ROWS: usize = 1000;
/// The files that show how many bits a column's images use.
const SAMPLED_FILES: usize = 16;
/// The most pixels on the shorter edge of an image: about what a screen has room for.
const SHORTER_EDGE: u32 = 768;
/// An image with at most this many pixels is enlarged on a screen, where JPEG's flaws would show.
const MAX_LOSSLESS_PIXELS: u32 = 256 * 256;
const JPEG_QUALITY: u8 = 90;
/// A longer signal is cut into so many stretches, each drawn from its least to its greatest value.
const MAX_STRETCHES: usize = 1000;

/// One text, image or signal that each row of a table has.
#[derive(Debug, Clone)]
pub struct Exhibit {
    /// Its column's name, or those of the first and the last.
    pub name: String,
    /// The names of the columns that it was read from.
    pub columns: Vec<String>,
    source: Source,
}

#[derive(Debug, Clone)]
enum Source {
    Text(usize),
    File {
        column: usize,
        used_bits: u32,
    },
    /// All columns, whose values go from black to white over this range.
    Pixels(ImageShape, [f64; 2]),
    /// A column of arrays, with the place of each step if the names of columns give them.
    Arrays(usize, Option<Vec<f64>>),
    /// Plain columns that form a curve.
    Steps(Vec<usize>, Option<Vec<f64>>),
}

/// What one row has for an [`Exhibit`].
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "snake_case", tag = "kind", content = "value")]
pub enum Shown {
    /// The whole text.
    Text(String),
    /// Its pixels come from [`Exhibit::image`].
    Image,
    /// For each channel, the place and the value of each point.
    Signal(Vec<Vec<[f64; 2]>>),
}

impl Exhibit {
    /// Those of the `table`, by the types that a fit would give its columns.
    pub fn all_of(table: &Table<'_>, run: &Run) -> Result<Vec<Self>> {
        let sample = table.take_rows(&run.random("exhibits").sample(table.rows(), SAMPLED_ROWS));
        if let Some(shape) = table.image_shape() {
            return Ok(vec![Self::of_columns(table, 0..table.columns(), pixels(&sample, shape))]);
        }
        let types = column_types(&Statistics::of(&sample, None, None, None)?)?;
        let mut all = Vec::new();
        for (column, column_type) in types.iter().enumerate() {
            let source = match column_type {
                ColumnType::Text => Source::Text(column),
                ColumnType::Image => Source::File { column, used_bits: used_bits(&sample, column) },
                ColumnType::Signal => Source::Arrays(column, places_of_signal(table, column)),
                _ => continue,
            };
            all.push(Self::of_columns(table, column..column + 1, source));
        }
        let is_numeric = |&column: &usize| matches!(types[column], ColumnType::Number | ColumnType::Vector);
        all.extend(Self::curves(&sample, (0..types.len()).filter(is_numeric).collect(), run));
        Ok(all)
    }

    fn of_columns(table: &Table<'_>, columns: impl IntoIterator<Item = usize>, source: Source) -> Self {
        let positions: Vec<usize> = columns.into_iter().collect();
        let name = match positions[..] {
            [first, .., last] => format!("{} to {}", table.name(first), table.name(last)),
            _ => table.name(positions[0]),
        };
        let as_given = |&column: &usize| match &table.declared(column).step_columns {
            Some(steps) => steps.names.clone(),
            None => vec![table.name(column)],
        };
        Self { name, columns: positions.iter().flat_map(as_given).collect(), source }
    }

    /// The curves that these `numeric` columns of a `sample` form, though nobody has said so.
    fn curves(sample: &Table<'_>, numeric: Vec<usize>, run: &Run) -> Vec<Self> {
        if numeric.is_empty() {
            return Vec::new();
        }
        let numbers = sample.take_columns(&numeric);
        let fitted = Preprocessor::fit(
            &numbers,
            None,
            None,
            RareValues::Kept,
            &Pretrained::default(),
            &run.silenced(),
        );
        // Where there is nothing to learn from, there is no curve either.
        let Ok(fitted) = fitted else { return Vec::new() };
        let parts = fitted.parts();
        let exhibit = |steps: Range<usize>| {
            let mut columns: Vec<usize> = parts[steps].iter().map(|part| numeric[part.column]).collect();
            columns.dedup();
            let names: Vec<String> = columns.iter().map(|&column| sample.name(column)).collect();
            let source = match columns[..] {
                [vector] => Source::Arrays(vector, None),
                _ => Source::Steps(columns.clone(), step_places(&names)),
            };
            Self::of_columns(sample, columns, source)
        };
        fitted.curves().iter().map(|curve| exhibit(curve.parts.clone())).collect()
    }

    /// What this `row` of the `table` has, unless its cell is empty.
    pub fn shown(&self, table: &Table<'_>, row: usize) -> Option<Shown> {
        match &self.source {
            Source::Text(column) => Some(Shown::Text(table.categories(*column)?.get(row)?.into())),
            Source::File { column, .. } => table.categories(*column)?.get(row).map(|_| Shown::Image),
            Source::Pixels(..) => Some(Shown::Image),
            Source::Arrays(column, places) => {
                let arrays = table.arrays(*column).filter(|_| !table.is_missing(row, *column))?;
                let channel = |channel: usize| {
                    let values: Vec<f64> = arrays.get(row).skip(channel).step_by(arrays.channels()).collect();
                    points(&values, places.as_deref())
                };
                Some(Shown::Signal((0..arrays.channels()).map(channel).collect()))
            }
            Source::Steps(columns, places) => {
                let values: Vec<f64> = columns.iter().map(|&column| table.number(row, column)).collect();
                Some(Shown::Signal(vec![points(&values, places.as_deref())]))
            }
        }
    }

    /// The image of this `row` as a browser takes it, with its media type; `None` if it has none.
    ///
    /// A file is decoded as a fit decodes it, so the person sees what the model does, and a file that is no image is never given out.
    pub fn image(&self, table: &Table<'_>, row: usize) -> Result<Option<(Vec<u8>, &'static str)>> {
        let image = match self.source {
            Source::File { column, used_bits } => {
                let Some(cell) = table.categories(column).and_then(|cells| cells.get(row)) else {
                    return Ok(None);
                };
                let name = table.describe(column);
                let folder = table.declared(column).folder.as_deref();
                let paths = ImagePaths::new(&[cell], folder, &name).using_bits(used_bits);
                DynamicImage::from(paths.decode(0, &paths.read(0)?, SHORTER_EDGE)?).into_rgb8()
            }
            Source::Pixels(shape, [black, white]) => {
                RgbImage::from_fn(shape.width as u32, shape.height as u32, |x, y| {
                    let first = (y as usize * shape.width + x as usize) * shape.channels;
                    let value = |channel: usize| {
                        table.number(row, first + if shape.channels < 3 { 0 } else { channel })
                    };
                    Rgb([0, 1, 2]
                        .map(|channel| (255.0 * (value(channel) - black) / (white - black)).round() as u8))
                })
            }
            _ => return Ok(None),
        };
        let mut bytes = Vec::new();
        let (written, format) = if image.width() * image.height() <= MAX_LOSSLESS_PIXELS {
            (image.write_to(&mut Cursor::new(&mut bytes), ImageFormat::Png), ImageFormat::Png)
        } else {
            (JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY).encode_image(&image), ImageFormat::Jpeg)
        };
        written.map_err(|error| Error::Input(format!("the image cannot be shown ({error})")))?;
        Ok(Some((bytes, format.to_mime_type())))
    }
}

fn pixels(sample: &Table<'_>, shape: ImageShape) -> Source {
    let values = || {
        (0..sample.rows()).flat_map(|row| (0..sample.columns()).map(move |column| sample.number(row, column)))
    };
    Source::Pixels(
        shape,
        [values().fold(f64::INFINITY, f64::min), values().fold(f64::NEG_INFINITY, f64::max)],
    )
}

/// That of [`ImagePaths::used_bits`]. A file that cannot be read is refused when it is shown.
fn used_bits(sample: &Table<'_>, column: usize) -> u32 {
    let paths = sample.as_categories(column);
    let cells: Vec<&str> = (0..paths.len()).filter_map(|row| paths.get(row)).take(SAMPLED_FILES).collect();
    ImagePaths::new(&cells, sample.declared(column).folder.as_deref(), "").used_bits().unwrap_or(u16::BITS)
}

fn places_of_signal(table: &Table<'_>, column: usize) -> Option<Vec<f64>> {
    let steps = table.declared(column).step_columns.as_ref()?;
    step_places(&steps.names.iter().step_by(steps.channels).cloned().collect::<Vec<_>>())
}

/// The points that draw these `values`. Of a long signal they keep every peak, which taking each tenth step would lose.
fn points(values: &[f64], places: Option<&[f64]>) -> Vec<[f64; 2]> {
    let place = |step: usize| places.and_then(|places| places.get(step)).copied().unwrap_or(step as f64);
    let known: Vec<usize> = (0..values.len()).filter(|&step| values[step].is_finite()).collect();
    let mut steps = Vec::new();
    for stretch in known.chunks(known.len().div_ceil(MAX_STRETCHES).max(1)) {
        let by_value = |a: &&usize, b: &&usize| values[**a].total_cmp(&values[**b]);
        steps.extend(stretch.iter().min_by(by_value).into_iter().chain(stretch.iter().max_by(by_value)));
    }
    steps.sort_unstable();
    steps.dedup();
    steps.into_iter().map(|step: usize| [place(step), values[step]]).collect()
}
