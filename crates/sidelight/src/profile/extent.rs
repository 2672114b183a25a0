//! Where the rows of a fit lie as a whole, and how far from there another row is.

use serde::{Deserialize, Serialize};

use super::column::rounded;
use crate::Result;
use crate::features::{Bound, Preprocessor};
use crate::linear::squared_distance;
use crate::matrix::Matrix;
use crate::tensor::Tensor;

/// The fewest columns of an image, or of a like table of amounts: four by four.
const MIN_AMOUNTS: usize = 16;

/// The features of a row of zeros, and a distance from them within which no row of the fit comes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub features: Tensor<f32>,
    pub radius: f32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Extent {
    /// A row is far if its features are farther than this from their mean.
    pub radius: f32,
    /// Pixels in too small a unit are all near 0, which is not far from their mean. So such a row is far too.
    pub origin: Option<Origin>,
}

/// The features of a row of zeros, if the `bound` rows are of many amounts, none of which is negative.
pub(super) fn origin(preprocessor: &Preprocessor, bound: &Bound<'_>) -> Result<Option<Tensor<f32>>> {
    let mut features = Tensor(vec![0.0; preprocessor.own_width()]);
    let parts = preprocessor.parts();
    for part in &parts {
        let Some(code) = part.code.as_number() else { return Ok(None) };
        for row in 0..bound.table().rows() {
            if bound.number(part, row)? < 0.0 {
                return Ok(None);
            }
        }
        if code.write(0.0, &mut features[part.features.clone()]) {
            return Ok(None);
        }
    }
    Ok((parts.len() >= MIN_AMOUNTS).then_some(features))
}

/// Each row's distance from a `point`, ascending.
fn distances(features: &Matrix, point: &[f32]) -> Vec<f32> {
    let mut all: Vec<f32> =
        features.iter_rows().map(|row| squared_distance(&row[..point.len()], point).sqrt()).collect();
    all.sort_unstable_by(f32::total_cmp);
    all
}

/// To two digits, so that it gives no row away. The `factor` keeps the rounding on the safe side.
fn roughly(distance: f32, factor: f32) -> f32 {
    rounded(f64::from(factor * distance), 2) as f32
}

impl Extent {
    /// The remoteness of a row of zeros: five radii.
    pub const AT_ORIGIN: f32 = 25.0;

    /// The radius holds every one of the rows, and is half as large again as what holds all but one in 200: for one normal
    /// column, 4.2 standard deviations. Few rows show less of the tails, and get more room.
    pub fn fit(features: &Matrix, centre: &[f32], origin: Option<Tensor<f32>>) -> Self {
        let (all, last, room) =
            (distances(features, centre), features.rows() - 1, 1.5 + 10.0 / features.rows() as f32);
        let around = |zeros: Tensor<f32>| Origin {
            radius: roughly(distances(features, &zeros)[0], room.recip()),
            features: zeros,
        };
        Self {
            radius: roughly(all[last].max(room * all[last - all.len() / 200]).max(1.0), 1.05),
            origin: origin.map(around).filter(|own| own.radius > 0.0),
        }
    }

    /// Makes it hold these rows too.
    pub fn widen(&mut self, features: &Matrix, centre: &[f32]) {
        self.radius = self.radius.max(roughly(distances(features, centre).pop().unwrap_or(0.0), 1.05));
        self.origin.take_if(|own| {
            own.radius = distances(features, &own.features)
                .first()
                .map_or(own.radius, |&least| own.radius.min(roughly(least, 0.95)));
            own.radius == 0.0
        });
    }

    /// The square of a row's distance from the `centre`, in radii, or of its nearness to the origin. It is above 1 for a far row.
    #[inline]
    pub fn remoteness(&self, features: &[f32], centre: &[f32]) -> f32 {
        let in_radii = squared_distance(&features[..centre.len()], centre) / self.radius.powi(2);
        in_radii.max(self.origin.as_ref().map_or(0.0, |origin| Self::nearness(origin, features)))
    }

    /// The square of the `origin`'s radius over a row's distance from it. It is above 1 for a row that is too faint.
    #[inline]
    pub fn nearness(origin: &Origin, features: &[f32]) -> f32 {
        let distance = squared_distance(&features[..origin.features.len()], &origin.features);
        (origin.radius.powi(2) / distance).min(Self::AT_ORIGIN)
    }

    pub fn is_valid(&self, width: usize) -> bool {
        self.radius > 0.0
            && self.origin.as_ref().is_none_or(|own| own.features.len() == width && own.radius > 0.0)
    }
}
