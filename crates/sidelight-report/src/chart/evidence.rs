//! Where in a signal the evidence lies: a bar for each stretch or band, and behind them the signal itself.

use maud::{Markup, html};
use sidelight::{Series, SignalEvidence};

use super::axis::Axis;
use super::{Drawn, OTHER, WIDTH, at, canvas, colour, side_by_side};
use crate::text::{figure, shortened};

/// The channels that are drawn.
const MAX_CHANNELS: usize = 4;

/// One chart of a signal's evidence.
pub struct EvidenceChart<'a> {
    title: String,
    x_label: &'a str,
    y_label: &'a str,
    effects: &'a Series,
    /// Each is drawn on the whole height, without a scale.
    behind: &'a [Series],
}

impl<'a> EvidenceChart<'a> {
    /// That of the stretches, whose effects have this `y_label`.
    pub fn along(evidence: &'a SignalEvidence, y_label: &'a str) -> Self {
        let behind = &evidence.channels[..evidence.channels.len().min(MAX_CHANNELS)];
        let title = format!("Along {}", evidence.column);
        Self { title, x_label: "place, with the signal in grey", y_label, effects: &evidence.along, behind }
    }

    /// That of the bands.
    pub fn by_band(evidence: &'a SignalEvidence, y_label: &'a str) -> Self {
        let title = format!("By band of {}", evidence.column);
        Self { title, x_label: "frequency, in cycles a step", y_label, effects: &evidence.bands, behind: &[] }
    }

    /// The charts of one row's `evidence`, as a whole SVG file.
    pub fn of_row(evidence: &SignalEvidence) -> String {
        let charts = [EvidenceChart::along, EvidenceChart::by_band]
            .map(|chart| chart(evidence, "effect on the score"));
        let shown = charts.iter().filter(|chart| !chart.effects.values.is_empty());
        side_by_side(&shown.map(EvidenceChart::draw).collect::<Vec<_>>())
    }

    pub(crate) fn markup(&self) -> Markup {
        self.draw().markup
    }

    fn draw(&self) -> Drawn {
        let Series { places, values, .. } = self.effects;
        let (left, right, top, bottom) = (68.0, WIDTH - 20.0, 36.0, 236.0);
        let all_places = places.iter().chain(self.behind.iter().flat_map(|own| &own.places));
        let across = Axis::covering(all_places.copied(), left..right, false);
        let up = Axis::covering(values.iter().copied().chain([0.0]), bottom..top, false);
        let scale = Axis::covering(self.behind.iter().flat_map(|own| own.values.clone()), bottom..top, false);
        let line = |series: &Series| {
            let point =
                |(&x, &y): (&f64, &f64)| format!("{},{}", at(across.position(x)), at(scale.position(y)));
            series.places.iter().zip(&series.values).map(point).collect::<Vec<_>>().join(" ")
        };
        let width = 0.8 * (right - left) / (places.len() + 2) as f64;
        let content = html! {
            text x=(left) y="22" font-size="14" font-weight="600" { (shortened(&self.title, 64)) }
            (across.along_bottom(self.x_label, top, bottom))
            (up.along_left(self.y_label, left, right))
            @for series in self.behind {
                polyline points=(line(series)) fill="none" stroke=(OTHER) stroke-width="1.2" {}
            }
            @for (&place, &effect) in places.iter().zip(values) {
                @let [end, base] = [effect, 0.0].map(|value| up.position(value));
                rect x=(at(across.position(place) - width / 2.0)) y=(at(end.min(base))) width=(at(width))
                    height=(at((end - base).abs())) fill=(colour(usize::from(effect < 0.0))) fill-opacity="0.8" {
                    title { (figure(effect)) " at " (figure(place)) }
                }
            }
        };
        let height = bottom + 46.0;
        Drawn { markup: canvas(&self.title, height, content), height }
    }
}
