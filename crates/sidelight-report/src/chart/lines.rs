//! Curves with error bars: learning curves, losses and budgets.

use maud::{Markup, html};

use super::axis::Axis;
use super::{Drawn, WIDTH, at, canvas, colour, legend, side_by_side};
use crate::text::{figure, shortened};

/// A curve with more points than this has no dots.
const MAX_DOTS: usize = 40;
/// A longer curve is thinned to about this many points.
const MAX_POINTS: usize = 500;

/// A measurement.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Point {
    /// Where it was taken.
    pub x: f64,
    /// What was measured.
    pub y: f64,
    /// Half the length of its error bar, or 0.
    pub error: f64,
}

/// One line of a [`LineChart`].
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Curve {
    /// Its name in the legend.
    pub name: String,
    /// Ascending in `x`. Points that are not finite are left out.
    pub points: Vec<Point>,
    /// Baselines are dashed.
    pub dashed: bool,
}

/// Curves on one pair of axes.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct LineChart {
    /// Shown above, unless it is empty.
    pub title: String,
    /// The name of the horizontal axis.
    pub x_label: String,
    /// The name of the vertical axis.
    pub y_label: String,
    /// Makes the horizontal axis logarithmic, where its values are positive and far enough apart.
    pub log_x: bool,
    /// The lines, in the order of the legend.
    pub curves: Vec<Curve>,
}

impl Curve {
    fn shown(&self) -> impl Iterator<Item = &Point> {
        let (count, step) = (self.points.len(), self.points.len().div_ceil(MAX_POINTS));
        let kept = self.points.iter().enumerate().filter(move |(at, _)| at % step == 0 || at + 1 == count);
        kept.map(|(_, point)| point).filter(|point| point.x.is_finite() && point.y.is_finite())
    }

    fn dashes(&self) -> Option<&str> {
        self.dashed.then_some("5 4")
    }

    fn draw(&self, colour: &str, across: &Axis, up: &Axis) -> Markup {
        let place = |point: &Point| (at(across.position(point.x)), at(up.position(point.y)));
        let path: Vec<_> = self.shown().map(place).map(|(x, y)| format!("{x},{y}")).collect();
        html! {
            polyline points=(path.join(" ")) fill="none" stroke=(colour) stroke-width="2"
                stroke-linejoin="round" stroke-dasharray=[self.dashes()] {}
            @for point in self.shown().filter(|_| path.len() <= MAX_DOTS) {
                @let (x, y) = place(point);
                @if point.error > 0.0 && point.error.is_finite() {
                    line x1=(x) x2=(x) y1=(at(up.position(point.y - point.error)))
                        y2=(at(up.position(point.y + point.error))) stroke=(colour) stroke-opacity="0.55" {}
                }
                circle cx=(x) cy=(y) r="3" fill=(colour) {
                    title { (shortened(&self.name, 80)) ": " (figure(point.y)) " at " (point.x as f32) }
                }
            }
        }
    }
}

impl LineChart {
    /// The charts in a row, as a whole SVG file.
    pub fn side_by_side(charts: &[Self]) -> String {
        side_by_side(&charts.iter().map(Self::draw).collect::<Vec<_>>())
    }

    pub(crate) fn markup(&self) -> Markup {
        self.draw().markup
    }

    fn draw(&self) -> Drawn {
        let top = if self.title.is_empty() { 12.0 } else { 36.0 };
        let (left, right, bottom) = (68.0, WIDTH - 20.0, top + 250.0);
        let points = || self.curves.iter().flat_map(Curve::shown);
        let across = Axis::covering(points().map(|point| point.x), left..right, self.log_x);
        let heights = points().flat_map(|point| [point.y, point.y - point.error, point.y + point.error]);
        let up = Axis::covering(heights, bottom..top, false);
        let entries = self.curves.iter().enumerate().map(|(series, curve)| {
            let mark = html! {
                line x2="20" stroke=(colour(series)) stroke-width="2" stroke-dasharray=[curve.dashes()] {}
            };
            (curve.name.as_str(), mark)
        });
        let (legend, height) = legend(bottom + 56.0, entries);
        let content = html! {
            @if !self.title.is_empty() {
                text x=(left) y="22" font-size="14" font-weight="600" { (shortened(&self.title, 64)) }
            }
            (across.along_bottom(&self.x_label, top, bottom))
            (up.along_left(&self.y_label, left, right))
            @for (series, curve) in self.curves.iter().enumerate() { (curve.draw(colour(series), &across, &up)) }
            (legend)
        };
        Drawn { markup: canvas(&format!("{} by {}", self.y_label, self.x_label), height, content), height }
    }
}
