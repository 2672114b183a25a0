//! Values to positions, with round numbers to mark.

use std::ops::Range;

use maud::{Markup, html};

use super::{GRID, MUTED, at};
use crate::text::{count, figure, shortened};

/// One direction of a chart.
pub struct Axis {
    /// The least and greatest values shown, as logarithms if the axis is logarithmic.
    values: Range<f64>,
    positions: Range<f64>,
    logarithmic: bool,
    whole: bool,
}

impl Axis {
    /// An axis that shows all finite `values`, with a margin. It is logarithmic only if all are positive.
    pub fn covering(values: impl IntoIterator<Item = f64>, positions: Range<f64>, logarithmic: bool) -> Self {
        let (mut least, mut most, mut whole) = (f64::INFINITY, f64::NEG_INFINITY, true);
        for value in values.into_iter().filter(|value| value.is_finite()) {
            (least, most, whole) = (least.min(value), most.max(value), whole && value.fract() == 0.0);
        }
        let (least, most) = if least > most { (0.0, 1.0) } else { (least, most) };
        let logarithmic = logarithmic && least > 0.0 && most >= 4.0 * least;
        let (least, most) = if logarithmic { (least.log10(), most.log10()) } else { (least, most) };
        let size = least.abs().max(most.abs());
        let margin = if most - least > 1e-9 * size { 0.04 * (most - least) } else { 0.5f64.max(0.05 * size) };
        Self { values: least - margin..most + margin, positions, logarithmic, whole }
    }

    pub fn position(&self, value: f64) -> f64 {
        let value = if self.logarithmic { value.log10() } else { value };
        let share = (value - self.values.start) / (self.values.end - self.values.start);
        self.positions.start + share * (self.positions.end - self.positions.start)
    }

    /// Round values inside the axis, with their labels.
    fn ticks(&self) -> Vec<(f64, String)> {
        let Range { start, end } = self.values;
        let label = |value: f64, decimals: usize| match value {
            _ if decimals > 6 || value.abs() >= 1e9 => figure(value),
            1000.0.. if decimals == 0 => count(value.round() as usize),
            _ => format!("{value:.decimals$}"),
        };
        if self.logarithmic {
            let multiples: &[f64] = if end - start > 3.5 { &[1.0] } else { &[1.0, 2.0, 5.0] };
            let powers = (start.floor() as i32..=end.ceil() as i32).step_by((end - start) as usize / 8 + 1);
            let marks =
                powers.flat_map(|power| multiples.iter().map(move |m| (m * 10f64.powi(power), power)));
            let inside = marks.filter(|(value, _)| (start..end).contains(&value.log10()));
            return inside.map(|(value, power)| (value, label(value, (-power).max(0) as usize))).collect();
        }
        let rough = ((end - start) / 7.0).max(if self.whole { 1.0 } else { 0.0 });
        let unit = 10f64.powf(rough.log10().floor());
        let step = [1.0, 2.0, 5.0].map(|m| m * unit).into_iter().find(|&step| step >= rough);
        let step = step.unwrap_or(10.0 * unit);
        let decimals = (-(step.log10() + 1e-9).floor()).max(0.0) as usize;
        // Adding zero turns -0 into 0.
        let marks = (0..9).map(|index| ((start / step).ceil() + f64::from(index)) * step + 0.0);
        marks.filter(|&value| value <= end).map(|value| (value, label(value, decimals))).collect()
    }

    /// Grid lines from `top` to `bottom`, with labels and the axis's name below them.
    pub fn along_bottom(&self, name: &str, top: f64, bottom: f64) -> Markup {
        let middle = (self.positions.start + self.positions.end) / 2.0;
        html! {
            g text-anchor="middle" fill=(MUTED) {
                @for (value, label) in self.ticks() {
                    @let x = at(self.position(value));
                    line x1=(x) x2=(x) y1=(at(top)) y2=(at(bottom)) stroke=(GRID) {}
                    text x=(x) y=(at(bottom + 16.0)) { (label) }
                }
                text x=(at(middle)) y=(at(bottom + 34.0)) { (shortened(name, 80)) }
            }
        }
    }

    /// Grid lines from `left` to `right`, with labels and the axis's name beside them.
    pub fn along_left(&self, name: &str, left: f64, right: f64) -> Markup {
        let middle = (self.positions.start + self.positions.end) / 2.0;
        html! {
            g fill=(MUTED) {
                @for (value, label) in self.ticks() {
                    @let y = self.position(value);
                    line x1=(at(left)) x2=(at(right)) y1=(at(y)) y2=(at(y)) stroke=(GRID) {}
                    text x=(at(left - 6.0)) y=(at(y + 4.0)) text-anchor="end" { (label) }
                }
                text transform={ "translate(14 " (at(middle)) ") rotate(-90)" } text-anchor="middle" {
                    (shortened(name, 44))
                }
            }
        }
    }
}
