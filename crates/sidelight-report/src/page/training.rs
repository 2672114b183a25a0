//! How a model was chosen and trained.

use maud::{Markup, html};
use sidelight::{LossCurve, Uses};

use super::parts::{bar, card, table, wide_card};
use crate::chart::{Curve, LineChart, Point, colour};
use crate::facts::ModelFacts;
use crate::text::{figure, percent, shortened};

const MAX_LOSSES: usize = 12;

pub fn candidates(model: &ModelFacts) -> Markup {
    let Some(search) = &model.search else {
        return card("Candidates", "The options named one model, so there was no search.", html! {});
    };
    let rows = html! {
        @for one in &search.candidates {
            tr.chosen[one.weight > 0.0] {
                td.name { (shortened(&one.name, 200)) }
                td { (uses(one.uses)) }
                @if let Some(why) = &one.dropped {
                    td.quiet colspan="4" { "dropped: " (shortened(why, 300)) }
                } @else {
                    td.number { (figure(search.scoring.as_usual(one.score.unwrap_or(f64::NAN)))) }
                    td.number.quiet { @if let Some(error) = one.standard_error { "± " (figure(error)) } }
                    td.number { @if one.weight > 0.0 { (percent(one.weight)) } }
                    td.plot { (bar(one.weight, colour(0))) }
                }
            }
        }
    };
    let score = format!("#{}", search.scoring.in_words());
    wide_card("Candidates", &search.reason, table(&["", "learns from", &score, "", "#weight", ""], rows))
}

fn uses(uses: Uses) -> Markup {
    match uses {
        Uses::Labels => html! { span.tag { "labels alone" } },
        Uses::UnlabelledRows => html! { span.tag.rows { "unlabelled rows" } },
        _ => html! { span.tag.side { "side data" } },
    }
}

pub fn losses(model: &ModelFacts) -> Markup {
    if model.losses.is_empty() {
        return card("Training losses", "There are none, since this model took no gradient steps.", html! {});
    }
    let line = |loss: &LossCurve| {
        let largest = loss.values.iter().fold(f32::MIN_POSITIVE, |most, value| most.max(value.abs()));
        let point = |(value, step): (&f32, u32)| Point {
            x: 100.0 * f64::from(step) / loss.values.len() as f64,
            y: (value / largest).into(),
            error: 0.0,
        };
        let [first, last] = [loss.values.first(), loss.values.last()]
            .map(|value| figure(value.map_or(f64::NAN, |&value| value.into())));
        let name = format!("{} ({first} to {last})", shortened(&loss.name, 36));
        Curve { name, points: loss.values.iter().zip(1..).map(point).collect(), dashed: false }
    };
    let chart = LineChart {
        x_label: "share of its training (%)".into(),
        y_label: "loss, relative to its largest".into(),
        curves: model.losses.iter().take(MAX_LOSSES).map(line).collect(),
        ..LineChart::default()
    };
    card("Training losses", "A curve that still falls at its end could use more effort.", chart.markup())
}
