//! Points in a plane whose axes have no units: a representation, or a map of tasks.

use maud::{Markup, html};

use super::axis::Axis;
use super::{CHARACTER, GRID, INK, WIDTH, at, canvas, legend};
use crate::text::shortened;

const HEIGHT: f64 = 330.0;

/// One row or task.
pub struct Dot {
    pub position: [f32; 2],
    pub colour: String,
    /// Drawn larger, ringed and on top.
    pub marked: bool,
    /// Written beside it, where there is room.
    pub label: Option<String>,
    /// Shown under the pointer.
    pub hint: Option<String>,
    /// Where a faint line from it ends.
    pub link: Option<[f32; 2]>,
}

pub struct Scatter<'a> {
    pub description: &'a str,
    pub dots: Vec<Dot>,
    /// The name of each colour.
    pub key: Vec<(String, String)>,
    /// What a ring means.
    pub ringed: &'a str,
}

impl Scatter<'_> {
    pub fn markup(&self) -> Markup {
        let dots = || self.dots.iter().filter(|dot| dot.position.iter().all(|value| value.is_finite()));
        let across = Axis::covering(dots().map(|dot| dot.position[0].into()), 8.0..WIDTH - 8.0, false);
        let up = Axis::covering(dots().map(|dot| dot.position[1].into()), HEIGHT - 8.0..8.0, false);
        let place = |[x, y]: [f32; 2]| [across.position(x.into()), up.position(y.into())];
        let radius = |count: usize, most: f64| at((90.0 / (count as f64).sqrt()).clamp(0.45 * most, most));
        let marked = dots().filter(|dot| dot.marked).count();
        let (small, large) = (radius(self.dots.len(), 4.5), radius(4 * marked, 6.5));

        let swatches = self
            .key
            .iter()
            .map(|(name, colour)| (name.as_str(), html! { circle cx="14" r="5" fill=(colour) {} }));
        let ring = html! { circle cx="14" r="5" fill="#fff" stroke=(INK) stroke-width="1.3" {} };
        let (legend, height) =
            legend(HEIGHT + 18.0, swatches.chain((marked > 0).then_some((self.ringed, ring))));
        let circle = |dot: &Dot, radius: f32| {
            let [x, y] = place(dot.position).map(at);
            html! { circle cx=(x) cy=(y) r=(radius) fill=(dot.colour) { @if let Some(hint) = &dot.hint { title { (hint) } } } }
        };
        let content = html! {
            rect x="0.5" y="0.5" width=(WIDTH - 1.0) height=(HEIGHT) rx="6" fill="#fbfcfd" stroke=(GRID) {}
            g stroke-opacity="0.3" {
                @for (dot, end) in dots().filter_map(|dot| Some((dot, dot.link?))) {
                    @let ([x1, y1], [x2, y2]) = (place(dot.position).map(at), place(end).map(at));
                    line x1=(x1) y1=(y1) x2=(x2) y2=(y2) stroke=(dot.colour) {}
                }
            }
            g fill-opacity="0.55" { @for dot in dots().filter(|dot| !dot.marked) { (circle(dot, small)) } }
            g.marked stroke=(INK) stroke-width="1.3" { @for dot in dots().filter(|dot| dot.marked) { (circle(dot, large)) } }
            (labels(dots().filter_map(|dot| Some((dot.label.as_deref()?, place(dot.position))))))
            (legend)
        };
        canvas(self.description, height, content)
    }
}

/// Each label beside its point, unless it would cover an earlier one.
fn labels<'a>(wanted: impl Iterator<Item = (&'a str, [f64; 2])>) -> Markup {
    let mut placed: Vec<(String, f64, f64, f64)> = Vec::new();
    for (label, [x, y]) in wanted {
        let label = shortened(label, 16);
        let width = CHARACTER * label.chars().count() as f64;
        let left = if x + 9.0 + width < WIDTH { x + 9.0 } else { x - 9.0 - width };
        if placed
            .iter()
            .all(|&(_, start, end, line)| left > end || left + width < start || (y - line).abs() > 13.0)
        {
            placed.push((label, left, left + width, y));
        }
    }
    html! {
        g font-weight="600" font-size="11" stroke="#fff" stroke-width="3" paint-order="stroke" pointer-events="none" {
            @for (label, left, _, y) in &placed { text x=(at(*left)) y=(at(y + 4.0)) { (label) } }
        }
    }
}
