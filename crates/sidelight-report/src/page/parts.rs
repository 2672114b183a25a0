//! What pages are made of.

use maud::{Markup, html};

/// A section that shares its row with another.
pub fn card(heading: &str, note: &str, content: Markup) -> Markup {
    html! { section { h2 { (heading) } p.note { (note) } (content) } }
}

/// A section with a row to itself.
pub fn wide_card(heading: &str, note: &str, content: Markup) -> Markup {
    html! { section.wide { h2 { (heading) } p.note { (note) } (content) } }
}

/// A table that scrolls sideways on a narrow screen. A heading that starts with `#` is over numbers.
pub fn table(headings: &[&str], rows: Markup) -> Markup {
    html! {
        .scroll { table {
            thead { tr { @for heading in headings {
                th.number[heading.starts_with('#')] { (heading.trim_start_matches('#')) }
            } } }
            tbody { (rows) }
        } }
    }
}

/// A headline figure.
pub fn tile(name: &str, value: &str, detail: &str) -> Markup {
    html! { .tile { span { (name) } strong { (value) } small { (detail) } } }
}

/// A bar that fills this share of its cell.
pub fn bar(share: f64, colour: &str) -> Markup {
    html! { .bar { i style=(format!("width:{:.1}%;background:{colour}", 100.0 * share.clamp(0.0, 1.0))) {} } }
}

/// The scale that a column of intervals shares. It always shows zero.
pub struct Intervals {
    least: f64,
    most: f64,
}

impl Intervals {
    pub fn covering(intervals: impl Iterator<Item = [f64; 2]>) -> Self {
        let ends = intervals.flatten().filter(|end| end.is_finite());
        let (least, most) = ends.fold((0.0f64, 0.0f64), |(least, most), end| (least.min(end), most.max(end)));
        let margin = 0.06 * (most - least).max(1e-9);
        Self { least: least - margin, most: most + margin }
    }

    /// A gain and its interval, coloured by the side of zero on which all of it lies.
    pub fn draw(&self, gain: f64, [low, high]: [f64; 2]) -> Markup {
        let place = |value: f64| 100.0 * ((value - self.least) / (self.most - self.least)).clamp(0.0, 1.0);
        html! {
            .interval.helps[low > 0.0].hurts[high < 0.0] {
                u style=(format!("left:{:.1}%", place(0.0))) {}
                i style=(format!("left:{:.1}%;width:{:.1}%", place(low), place(high) - place(low))) {}
                b style=(format!("left:{:.1}%", place(gain))) {}
            }
        }
    }
}
