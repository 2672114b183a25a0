//! Where in each signal a model finds its evidence.

use maud::{Markup, html};
use sidelight::{Series, SignalEvidence};

use super::parts::card;
use crate::chart::EvidenceChart;
use crate::facts::ModelFacts;
use crate::text::{listed, percent};

/// A plot or a view with less than this share of a signal's effect is not shown.
const MIN_SHARE: f64 = 0.05;
const SHARE: &str = "share of the signal's effect";

/// Such as "The model reads its band powers (70%) and its steps (30%). ", unless it is a curve.
fn views_in_words(evidence: &SignalEvidence) -> String {
    let mut views: Vec<_> = evidence.views.iter().filter(|(_, share)| *share >= MIN_SHARE).collect();
    views.sort_by(|a, b| b.1.total_cmp(&a.1));
    let words: Vec<String> =
        views.iter().map(|(kind, share)| format!("{} ({})", kind.name(), percent(*share))).collect();
    if words.is_empty() {
        String::new()
    } else {
        format!("The model reads its {}. ", listed(&words, words.len()))
    }
}

pub fn cards(model: &ModelFacts) -> Markup {
    let is_shown = |effects: &Series| effects.values.iter().sum::<f64>() >= MIN_SHARE;
    html! { @for evidence in &model.signals {
        @let views = views_in_words(evidence);
        @if is_shown(&evidence.along) {
            (card(
                "Where along the signal the evidence lies",
                &format!("{views}A bar is how far one segment moves the predictions, for rows like the training data."),
                EvidenceChart::along(evidence, SHARE).markup(),
            ))
        }
        @if is_shown(&evidence.bands) {
            (card(
                "In which band the evidence lies",
                &format!(
                    "{}A bar is how far one band moves the predictions, wherever in the signal it occurs. Multiply a frequency by \
                     the sampling rate for hertz.",
                    if is_shown(&evidence.along) { "" } else { &views }
                ),
                EvidenceChart::by_band(evidence, SHARE).markup(),
            ))
        }
    } }
}
