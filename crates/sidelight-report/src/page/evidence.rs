//! The verdict, and the measurements behind it.

use maud::{Markup, html};
use sidelight::{Assessment, Comparison, CurvePoint, Role, Subject, Verdict};

use super::parts::{Intervals, card, table, tile, wide_card};
use crate::chart::{Curve, LineChart, Point};
use crate::text::{count, counted, figure, listed, signed};

/// More side columns than this are left to the JSON.
const MAX_COLUMNS: usize = 12;

fn with_role(assessment: &Assessment, role: Role) -> Option<&Comparison> {
    assessment.comparisons.iter().find(|comparison| comparison.role == role)
}

/// The model and the plain one. Unless the verdict is "helps", also a control that did better than the plain one, since
/// the first two alone could look like a clear win.
fn headline(assessment: &Assessment) -> Vec<&Comparison> {
    let rivals = assessment.comparisons.iter().filter(|one| one.role != Role::Model);
    let strongest = rivals
        .max_by(|a, b| a.score.total_cmp(&b.score))
        .filter(|one| one.role != Role::Plain && assessment.verdict != Verdict::Helps);
    [with_role(assessment, Role::Model), with_role(assessment, Role::Plain), strongest]
        .into_iter()
        .flatten()
        .collect()
}

fn span([low, high]: [f64; 2]) -> String {
    // An end that is next to nothing beside the other would otherwise be shown with an exponent.
    let end = |value: f64| signed(if value.abs() < 1e-4 * (high - low) { 0.0 } else { value });
    format!("{} to {}", end(low), end(high))
}

pub fn verdict(assessment: &Assessment, question: &str, id: &str) -> Markup {
    let (verdict, familiar) = (assessment.verdict, assessment.familiar_scoring.in_words());
    let plain = if assessment.subject == Subject::Transfer { "pooled model" } else { "plain model" };
    html! {
        header.helps[verdict == Verdict::Helps].hurts[verdict == Verdict::Hurts] {
            p.eyebrow { (question) }
            h1 id=(id) { (verdict.to_string()) }
            p.summary { (assessment.summary) }
            .tiles {
                @for one in headline(assessment) {
                    @let ends = one.familiar_interval.map(|[low, high]| format!(", 90% interval {} to {}", figure(low), figure(high)));
                    (tile(&one.name, &figure(one.familiar_score), &format!("held-out {familiar}{}", ends.unwrap_or_default())))
                }
                @if let (Some(gain), Some(interval)) = (assessment.gain, assessment.interval) {
                    @let name = format!("gain in {}", assessment.scoring.in_words());
                    (tile(&name, &signed(gain), &format!("over the {plain}, 90% interval {}", span(interval))))
                }
                @if let Some(worth) = assessment.worth {
                    @let name = format!("{} do the work of", counted(worth.labels_with, "label"));
                    (tile(&name, &format!("≈ {}", count(worth.labels_without)), "labels without side data"))
                }
            }
        }
    }
}

pub fn comparisons(assessment: &Assessment, heading: &str) -> Markup {
    let all = &assessment.comparisons;
    if all.is_empty() {
        return html! {};
    }
    let scale = Intervals::covering(all.iter().map(|one| one.interval));
    let has_two = assessment.scoring != assessment.familiar_scoring;
    let rows = html! {
        @for one in all {
            tr.chosen[one.role == Role::Model] {
                td.name { (one.name) }
                td.number { (figure(one.familiar_score)) }
                @if has_two { td.number { (figure(assessment.scoring.as_usual(one.score))) } }
                @if one.role == Role::Model {
                    td colspan="3" {}
                } @else {
                    td.number { (signed(one.gain)) }
                    td.number.quiet { (span(one.interval)) }
                    td.plot { (scale.draw(one.gain, one.interval)) }
                }
            }
        }
    };
    let note = format!(
        "Nested cross-validation of {} in {}. Where an interval lies right of the line, the model is clearly better.",
        counted(assessment.labelled_rows, "labelled row"),
        counted(assessment.folds, "fold"),
    );
    let [familiar, score] =
        [assessment.familiar_scoring, assessment.scoring].map(|one| format!("#{}", one.in_words()));
    let mut headings = vec!["", &familiar, "#the model's gain", "#90% interval", ""];
    headings.splice(2..2, has_two.then_some(score.as_str()));
    wide_card(heading, &note, table(&headings, rows))
}

pub fn curve(assessment: &Assessment) -> Markup {
    if assessment.curve.is_empty() {
        return html! {};
    }
    let line = |role: Role, score: fn(&CurvePoint) -> f64| Curve {
        name: with_role(assessment, role).map(|one| one.name.clone()).unwrap_or_default(),
        points: assessment
            .curve
            .iter()
            .map(|point| Point { x: point.labels as f64, y: score(point), error: 0.0 })
            .collect(),
        dashed: role == Role::Plain,
    };
    let chart = LineChart {
        x_label: "labelled rows".into(),
        y_label: assessment.familiar_scoring.in_words().into(),
        curves: vec![line(Role::Model, |point| point.model), line(Role::Plain, |point| point.plain)],
        ..LineChart::default()
    };
    card("Learning curves", "The cross-validated score, as the number of labels grows.", chart.markup())
}

pub fn columns(assessment: &Assessment) -> Markup {
    let shown = &assessment.columns[..assessment.columns.len().min(MAX_COLUMNS)];
    if shown.is_empty() {
        return html! {};
    }
    let scale = Intervals::covering(shown.iter().map(|one| one.interval));
    let rows = html! {
        @for one in shown {
            tr {
                td.name { (listed(&one.columns, 2)) }
                td.number { (signed(one.gain)) }
                td.plot title=(span(one.interval)) { (scale.draw(one.gain, one.interval)) }
            }
        }
    };
    let note = "Each line is the gain over the plain model with only these side columns.";
    card("Which side columns carry the gain", note, table(&["columns", "#gain", "90% interval"], rows))
}
