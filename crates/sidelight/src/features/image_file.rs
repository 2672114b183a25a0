//! Reads a PNG, JPEG, WebP, TIFF or BMP file.

use std::error::Error;
use std::io::Cursor;
use std::path::Path;

use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, Rgb, Rgb32FImage, RgbImage, Rgba};
use serde::{Deserialize, Serialize};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::options::DecoderOptions;

/// JPEG leaves a little colour in a grey image: up to this many steps of a channel.
const GREY_STEPS: f32 = 5.1;

/// When an image with transparent pixels is put on white.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Flattening {
    /// The colour under those pixels then counts for nothing.
    BeforeShrinking,
    /// As the models of format 2 learned them.
    #[default]
    AfterShrinking,
}

/// The most pixels that an edge keeps.
#[derive(Clone, Copy)]
pub enum Shrinking {
    LongerEdge(u32),
    ShorterEdge(u32),
}

/// What the start of a file says of its image.
pub struct Header {
    pub shorter_edge: usize,
    pub has_16_bits: bool,
}

impl Header {
    pub fn read(path: &Path) -> Result<Self, Box<dyn Error>> {
        let decoder = ImageReader::open(path)?.with_guessed_format()?.into_decoder()?;
        let (width, height) = decoder.dimensions();
        Ok(Self { shorter_edge: width.min(height) as usize, has_16_bits: has_16_bits(decoder.color_type()) })
    }
}

fn has_16_bits(colour: image::ColorType) -> bool {
    colour.bytes_per_pixel() == 2 * colour.channel_count()
}

/// An image upright and on white, with channels from 0 to 1.
pub struct Picture {
    pub pixels: Rgb32FImage,
    /// The least difference that its file could hold in a channel.
    step: f32,
    pub has_16_bits: bool,
}

impl Picture {
    /// From the `bytes` of a file.
    pub fn decode(
        bytes: &[u8],
        shrinking: Shrinking,
        flattening: Flattening,
    ) -> Result<Self, Box<dyn Error>> {
        let reader = ImageReader::new(Cursor::new(bytes)).with_guessed_format()?;
        let is_jpeg = reader.format() == Some(ImageFormat::Jpeg);
        let mut decoder = reader.into_decoder()?;
        image::Limits::default().reserve(decoder.total_bytes())?;
        let orientation = decoder.orientation()?;
        let colour = decoder.color_type();
        let mut image = if is_jpeg {
            whole_jpeg(bytes, decoder.dimensions())?
        } else {
            DynamicImage::from_decoder(decoder)?
        };

        let longer = image.width().max(image.height());
        let shorter = image.width().min(image.height());
        if shorter == 0 {
            return Err("it has no pixels".into());
        }
        let max_side = match shrinking {
            Shrinking::LongerEdge(most) => most,
            Shrinking::ShorterEdge(most) => (f64::from(most) * f64::from(longer) / f64::from(shorter)) as u32,
        };
        if longer > max_side {
            if colour.has_alpha() && flattening == Flattening::BeforeShrinking {
                image = opaque(image);
            }
            image = image.thumbnail(max_side, max_side);
        }
        image.apply_orientation(orientation);
        let image = image.into_rgba32f();
        let pixels =
            Rgb32FImage::from_fn(image.width(), image.height(), |x, y| on_white(*image.get_pixel(x, y)));
        let is_fine = colour.bytes_per_pixel() > colour.channel_count();
        let step = f32::from(if is_fine { u16::MAX } else { u8::MAX.into() }).recip();
        Ok(Self { pixels, step, has_16_bits: has_16_bits(colour) })
    }

    pub fn is_grey(&self) -> bool {
        let tint = |&Rgb([red, green, blue]): &Rgb<f32>| (red - green).abs().max((blue - green).abs());
        self.pixels.pixels().all(|pixel| tint(pixel) < GREY_STEPS * self.step)
    }
}

/// The `image` crate paints the rest of a JPEG that is cut short grey, so its decoder is called directly. That one's strict mode
/// would also refuse the harmless flaws that cameras leave, while its incremental mode only reports the early end.
fn whole_jpeg(bytes: &[u8], (width, height): (u32, u32)) -> Result<DynamicImage, Box<dyn Error>> {
    let options =
        DecoderOptions::default().set_strict_mode(false).set_max_width(usize::MAX).set_max_height(usize::MAX);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(bytes), options);
    decoder.set_incremental_mode(true);
    let pixels = match decoder.decode() {
        Err(error) if error.is_recoverable_eof() => return Err("it is cut short".into()),
        decoded => decoded?,
    };
    Ok(RgbImage::from_raw(width, height, pixels).ok_or("its pixels do not fit its size")?.into())
}

fn on_white(Rgba([red, green, blue, alpha]): Rgba<f32>) -> Rgb<f32> {
    Rgb([red, green, blue].map(|value| value * alpha + 1.0 - alpha))
}

/// The image on white. It stays in whole numbers, which for a large one take half the memory.
fn opaque(image: DynamicImage) -> DynamicImage {
    let full = f32::from(u16::MAX);
    let mut image = image.into_rgba16();
    for pixel in image.pixels_mut() {
        let Rgb([red, green, blue]) = on_white(Rgba(pixel.0.map(|value| f32::from(value) / full)));
        pixel.0 = [red, green, blue, 1.0].map(|value| (value * full).round() as u16);
    }
    image.into()
}
