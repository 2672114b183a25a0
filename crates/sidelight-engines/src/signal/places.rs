//! Where a view's features come from: from a stretch of the signal, or from some frequencies.

use std::f64::consts::TAU;
use std::ops::Range;

use super::{Extractor, Filters, RAMPS, SignalViews, View, stretches};
use crate::matrix::Matrix;

/// The points at which a feature's stretch or a band is sampled.
const POINTS: usize = 16;

/// The weight that the `part`-th of `count` overlapping triangles gives a `place` from 0 to 1. At any place the weights add up to 1.
pub fn triangle(part: usize, count: usize, place: f64) -> f32 {
    let position = (place * count as f64 - 0.5).clamp(0.0, count as f64 - 1.0);
    (1.0 - (position - part as f64).abs()).max(0.0) as f32
}

/// Evenly spread points of an interval.
fn points(interval: Range<f64>) -> impl Iterator<Item = f64> {
    (0..POINTS).map(move |point| {
        interval.start + (point as f64 + 0.5) / POINTS as f64 * (interval.end - interval.start)
    })
}

impl Filters {
    /// The factor that a `filter` puts on the power at a `frequency`, in cycles a step.
    fn gain(&self, filter: usize, frequency: f64) -> f64 {
        let angle = TAU * frequency * f64::from(self.dilations[filter]);
        let squares = [f64::cos, f64::sin].map(|wave| {
            let terms = self.weights.row(filter).iter().zip(0..);
            terms.map(|(&weight, tap)| f64::from(weight) * wave(angle * f64::from(tap))).sum::<f64>().powi(2)
        });
        let reads_differences = self.mixes.row(filter)[self.mixes.columns() / 2..].contains(&1.0);
        (squares[0] + squares[1]) * if reads_differences { 2.0 - 2.0 * (TAU * frequency).cos() } else { 1.0 }
    }
}

impl SignalViews {
    /// `count × features`: each feature's share in each of so many [triangles](triangle) along the signal. It is 0 for one that sums up
    /// the whole.
    pub fn shares_along(&self, count: usize) -> Matrix {
        let channels = self.channels.channels();
        let mut shares = Matrix::zeros(count, self.width());
        for (view, span) in self.spans() {
            let part = |start: usize, length: usize, of: usize| {
                Some(start as f64 / of as f64..(start + length) as f64 / of as f64)
            };
            // The stretch of each feature of one series, and the number of series.
            let (places, series): (Vec<Option<Range<f64>>>, usize) = match view.extractor {
                Extractor::Steps(steps) => ((0..steps).map(|step| part(step, 1, steps)).collect(), channels),
                Extractor::Slope(steps) => {
                    ((0..steps - 2).map(|step| part(step, 3, steps)).collect(), channels)
                }
                Extractor::Quantiles(depth) => {
                    let of_stretch = |(own, quantiles): (Range<usize>, usize)| {
                        vec![
                            part(own.start, own.len(), 1 << depth).filter(|_| own.len() < 1 << depth);
                            quantiles
                        ]
                    };
                    (
                        [None].into_iter().chain(stretches(1 << depth, depth).flat_map(of_stretch)).collect(),
                        3 * channels,
                    )
                }
                _ => continue,
            };
            for (feature, place) in span.zip(places.iter().cycle().take(series * places.len())) {
                for point in place.iter().cloned().flat_map(points) {
                    for (stretch, own) in shares.iter_rows_mut().enumerate() {
                        own[feature] += triangle(stretch, count, point) / POINTS as f32;
                    }
                }
            }
        }
        shares
    }

    /// The same for so many equal bands, up to half a cycle a step. A filter's features go by the power that it passes of a usual signal.
    pub fn shares_by_band(&self, count: usize) -> Matrix {
        let band = |band: usize| band as f64 / (2 * count) as f64..(band + 1) as f64 / (2 * count) as f64;
        let spectrum = self.usual_spectrum();
        let power =
            |frequency: f64| spectrum[(2.0 * frequency * (spectrum.len() - 1) as f64).round() as usize];
        let mut shares = Matrix::zeros(count, self.width());
        for (view, span) in self.spans() {
            let (filters, pooled) = match &view.extractor {
                Extractor::Convolutions(filters, _) => (filters, RAMPS + 1),
                Extractor::Energies(filters) => (filters, 1),
                Extractor::Bands(window) => {
                    for (feature, bin) in span.zip((0..=window / 2).cycle()) {
                        for point in points(bin as f64 - 0.5..bin as f64 + 0.5) {
                            let own = (point * (2 * count) as f64 / *window as f64) as usize;
                            shares.row_mut(own.min(count - 1))[feature] += (POINTS as f32).recip();
                        }
                    }
                    continue;
                }
                _ => continue,
            };
            for filter in 0..filters.count() {
                let passed = |own: usize| {
                    points(band(own)).map(|point| filters.gain(filter, point) * power(point)).sum()
                };
                let powers: Vec<f64> = (0..count).map(passed).collect();
                let total = powers.iter().sum::<f64>().max(f64::MIN_POSITIVE);
                for (own, power) in shares.iter_rows_mut().zip(powers) {
                    own[span.start + filter * pooled..][..pooled].fill((power / total) as f32);
                }
            }
        }
        shares
    }

    /// The power of a usual signal at evenly spaced frequencies, over all channels. It is flat without the view of the bands.
    fn usual_spectrum(&self) -> Vec<f64> {
        for View { extractor, scale, .. } in &self.views {
            if let (Extractor::Bands(window), Some(units)) = (extractor, &scale.units) {
                let mut spectrum = vec![0.0; window / 2 + 1];
                for ((unit, centre), bin) in
                    units.iter().zip(scale.centres.iter()).zip((0..=window / 2).cycle())
                {
                    spectrum[bin] += f64::from(*unit) * f64::from(*centre).sinh();
                }
                return spectrum;
            }
        }
        vec![1.0]
    }
}
