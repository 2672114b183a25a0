//! Charts as SVG. They carry their own colours and fonts, so each is a whole file as well as part of a page.

mod axis;
mod evidence;
mod lines;
mod scatter;

use maud::{Markup, html};

pub use evidence::EvidenceChart;
pub use lines::{Curve, LineChart, Point};
pub use scatter::{Dot, Scatter};

use crate::text::shortened;

/// Okabe and Ito's colours, which readers with any colour vision can tell apart, then a few more.
pub const COLOURS: [&str; 12] = [
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#5b4b9a", "#8c6d31", "#222222",
    "#9acd32", "#b2182b", "#17becf",
];
/// For whatever has no colour of its own.
pub const OTHER: &str = "#a9b2bc";
pub const INK: &str = "#1f2933";
pub const MUTED: &str = "#66727f";
pub const GRID: &str = "#e6e9ed";

/// The width of every chart, in its own units.
const WIDTH: f64 = 560.0;
/// About the width of one character of a label.
const CHARACTER: f64 = 6.6;

pub fn colour(series: usize) -> &'static str {
    COLOURS[series % COLOURS.len()]
}

/// A colour from blue at 0, through grey-green, to orange at 1.
pub fn shade(share: f64) -> String {
    const STOPS: [[f64; 3]; 3] = [[0.0, 82.0, 155.0], [140.0, 190.0, 170.0], [230.0, 110.0, 0.0]];
    let (from, part) = if share < 0.5 { (0, 2.0 * share) } else { (1, 2.0 * share - 1.0) };
    let [red, green, blue] =
        [0, 1, 2].map(|at| (STOPS[from][at] * (1.0 - part) + STOPS[from + 1][at] * part) as u8);
    format!("#{red:02x}{green:02x}{blue:02x}")
}

/// A coordinate, to the precision that a screen can show.
fn at(value: f64) -> f32 {
    ((value * 10.0).round() / 10.0) as f32
}

fn canvas(description: &str, height: f64, content: Markup) -> Markup {
    html! {
        svg xmlns="http://www.w3.org/2000/svg" viewBox={ "0 0 " (WIDTH) " " (at(height)) } role="img"
            aria-label=(shortened(description, 200)) font-family="system-ui, sans-serif" font-size="12"
            fill=(INK) {
            rect width="100%" height="100%" fill="#fff" {}
            (content)
        }
    }
}

/// A chart that is ready.
struct Drawn {
    markup: Markup,
    height: f64,
}

/// The `charts` in a row, as a whole SVG file.
fn side_by_side(charts: &[Drawn]) -> String {
    let height = at(charts.iter().map(|chart| chart.height).fold(0.0, f64::max));
    let file = html! {
        svg xmlns="http://www.w3.org/2000/svg" viewBox={ "0 0 " (WIDTH * charts.len() as f64) " " (height) } {
            rect width="100%" height="100%" fill="#fff" {}
            @for (place, chart) in charts.iter().enumerate() {
                svg x=(WIDTH * place as f64) width=(WIDTH) height=(at(chart.height)) { (chart.markup) }
            }
        }
    };
    file.into_string()
}

/// Names with their marks, flowing in rows from `top`. Returns the markup and where it ends.
fn legend<'a>(top: f64, entries: impl Iterator<Item = (&'a str, Markup)>) -> (Markup, f64) {
    let (left, mut x, mut y) = (16.0, 16.0, top);
    let mut placed = Vec::new();
    for (name, mark) in entries {
        let name = shortened(name, 60);
        let width = 36.0 + CHARACTER * name.chars().count() as f64;
        if x > left && x + width > WIDTH {
            (x, y) = (left, y + 18.0);
        }
        placed.push(html! {
            g transform={ "translate(" (at(x)) " " (at(y)) ")" } { (mark) text x="26" y="4" { (name) } }
        });
        x += width;
    }
    (html! { @for entry in &placed { (entry) } }, if placed.is_empty() { top } else { y + 16.0 })
}
