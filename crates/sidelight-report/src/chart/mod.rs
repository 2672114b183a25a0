//! Charts as SVG. They carry their own colours and fonts, so each is a whole file as well as part of a page.

mod axis;
mod lines;

use maud::{Markup, html};

pub use lines::{Curve, LineChart, Point};

use crate::text::shortened;

/// Okabe and Ito's colours, which readers with any colour vision can tell apart, then a few more.
const COLOURS: [&str; 12] = [
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#5b4b9a", "#8c6d31", "#222222",
    "#9acd32", "#b2182b", "#17becf",
];
pub const INK: &str = "#1f2933";
pub const MUTED: &str = "#66727f";
pub const GRID: &str = "#e6e9ed";

/// The width of every chart, in its own units.
const WIDTH: f64 = 640.0;
/// About the width of one character of a label.
const CHARACTER: f64 = 6.6;

pub fn colour(series: usize) -> &'static str {
    COLOURS[series % COLOURS.len()]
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

/// Names with their marks, flowing in rows from `top`. Returns the markup and where it ends.
fn legend<'a>(top: f64, entries: impl Iterator<Item = (&'a str, Markup)>) -> (Markup, f64) {
    let (left, mut x, mut y) = (16.0, 16.0, top);
    let mut placed = Vec::new();
    for (name, mark) in entries {
        let name = shortened(name, 60);
        let width = 40.0 + CHARACTER * name.chars().count() as f64;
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
