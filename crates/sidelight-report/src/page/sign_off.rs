//! What someone who must answer for a model needs first: how well it does, what it rests on, and its limits.

use maud::{Markup, html};
use sidelight::{Assessment, Measure, Scores};

use super::confusion;
use super::parts::{bar, card, table, tile, wide_card};
use crate::chart::{Curve, LineChart, Point, colour};
use crate::facts::ModelFacts;
use crate::text::{count, counted, figure, measured, percent, shortened, signed};

/// The columns, tasks and warnings that are shown.
const COLUMNS: usize = 15;
const TASKS: usize = 30;
const WARNINGS: usize = 30;

fn rows_in_words(scores: &Scores, model: &ModelFacts) -> &'static str {
    scores.holdout.unwrap_or_default().in_words(model.tasks.is_some())
}

/// The main measure for each kind of new row.
pub fn tiles(model: &ModelFacts) -> Markup {
    html! { .tiles { @for scores in &model.held_out { @if let Some(main) = scores.measures.first() {
        @let ends = main.interval.map(|[low, high]| format!(", 90% interval {} to {}", figure(low), figure(high)));
        (tile(&format!("{} on {}", main.measure, rows_in_words(scores, model)), &figure(main.value), &format!("held out{}", ends.unwrap_or_default())))
    } } } }
}

/// The held-out scores of a model's own page, for each kind of new row that its tiles have.
pub fn scores(model: &ModelFacts) -> Markup {
    html! {
        (measures(model, &[]))
        @for scores in &model.held_out {
            @if let Some(matrix) = &scores.confusion { (confusion::matrix(matrix, rows_in_words(scores, model))) }
            (calibration(scores, model))
        }
    }
}

/// The same for a page that answers the question of an `assessment`, and has `shown` some measures already.
pub fn assessed_scores(assessment: &Assessment, model: &ModelFacts, shown: &[Measure]) -> Markup {
    let rows = assessment.holdout.in_words(model.tasks.is_some());
    let of_question = model.held_out.iter().find(|scores| scores.holdout == Some(assessment.holdout));
    html! {
        (measures(model, shown))
        @if let Some(matrix) = &assessment.confusion { (confusion::matrix(matrix, rows)) }
        @if let Some(scores) = of_question { (calibration(scores, model)) }
    }
}

/// What follows the scores: what the model can take over, what it rests on, and its limits.
pub fn cards(model: &ModelFacts) -> Markup {
    html! {
        (automation(model))
        (importances(model))
        (super::signals::cards(model))
        (telling_words(model))
        (task_effects(model))
        (list("Data warnings", "These were unusual in the training data.", &model.warnings))
        (list("Limits", "The figures on this page have these limits.", &model.limits()))
    }
}

fn measures(model: &ModelFacts, shown: &[Measure]) -> Markup {
    let Some(first) = model.held_out.first() else { return html! {} };
    let headings: Vec<String> = [String::new()]
        .into_iter()
        .chain(model.held_out.iter().map(|scores| format!("#{}", rows_in_words(scores, model))))
        .collect();
    let rows = html! { @for measure in first.measures.iter().map(|one| one.measure).filter(|one| !shown.contains(one)) {
        tr { td.name { (measure.to_string()) } @for scores in &model.held_out { td.number { (scores.get(measure).map(measured).unwrap_or_default()) } } }
    } };
    let units = if model.classes.is_none() { " Errors are in the label's units." } else { "" };
    let note = format!(
        "The fit's own cross-validation gave these scores and 90% intervals, on {}.{units}",
        counted(first.rows, "row")
    );
    card("Held-out scores", &note, table(&headings.iter().map(String::as_str).collect::<Vec<_>>(), rows))
}

fn calibration(scores: &Scores, model: &ModelFacts) -> Markup {
    let bins = &scores.calibration;
    // One point is no curve.
    let [first, .., last] = &bins[..] else { return html! {} };
    let (heading, x_label, y_label, bars) = match model.classes.as_deref() {
        None => ("Predicted against actual", "predicted".into(), "actual", "the root mean squared error"),
        Some([_, second]) => (
            "Calibration",
            format!("probability of {}", shortened(second, 30)),
            "share that are",
            "a standard error",
        ),
        Some(_) => (
            "Calibration",
            "probability of the likeliest class".into(),
            "share that are right",
            "a standard error",
        ),
    };
    let error = |rows: usize, spread: f64| {
        if model.classes.is_none() { spread } else { spread / (rows as f64).sqrt() }
    };
    let points = bins
        .iter()
        .map(|bin| Point { x: bin.predicted, y: bin.actual, error: error(bin.rows, bin.spread) })
        .collect();
    let ideal = [first, last].map(|bin| Point { x: bin.predicted, y: bin.predicted, error: 0.0 }).into();
    let curves = vec![
        Curve { name: "held-out rows".into(), points, dashed: false },
        Curve { name: "ideal".into(), points: ideal, dashed: true },
    ];
    let note = format!(
        "For {}. Each point is the mean of about {} with similar predictions, and its bar is {bars}.",
        rows_in_words(scores, model),
        counted(first.rows, "row")
    );
    card(
        heading,
        &note,
        LineChart { x_label, y_label: y_label.into(), curves, ..LineChart::default() }.markup(),
    )
}

fn automation(model: &ModelFacts) -> Markup {
    if model.automation.is_empty() || model.held_out.is_empty() {
        return html! {};
    }
    let kinds = model.held_out.iter().map(|scores| format!("#{}", rows_in_words(scores, model)));
    let headings: Vec<String> = ["precision".into()].into_iter().chain(kinds).collect();
    let rows = html! { @for one in &model.automation { tr {
        td.name { (percent(one.precision)) }
        @for &share in one.shares.iter().take(model.held_out.len()) { td.number { (percent(share)) } }
    } } };
    card(
        "Rows that the model can decide alone",
        "At each precision, the model answers this share of the held-out rows, and leaves the others to a person.",
        table(&headings.iter().map(String::as_str).collect::<Vec<_>>(), rows),
    )
}

fn importances(model: &ModelFacts) -> Markup {
    let Some(top) = model.importances.first().filter(|top| top.share > 0.0) else { return html! {} };
    let rows = html! { @for one in model.importances.iter().take(COLUMNS) {
        tr { td.name { (shortened(&one.column, 60)) } td.number { (percent(one.share)) } td.plot { (bar(one.share / top.share, colour(0))) } }
    } };
    let rest = if model.importances.len() > COLUMNS {
        format!(" These are the first {COLUMNS}, of {}.", counted(model.columns, "column"))
    } else {
        String::new()
    };
    card(
        "Feature importance",
        &format!("A share is the column's part of the mean absolute Shapley values.{rest}"),
        table(&["column", "#share", ""], rows),
    )
}

fn telling_words(model: &ModelFacts) -> Markup {
    html! { @for lists in model.telling_words.chunk_by(|a, b| a.column == b.column) {
        @let rows = html! { @for one in lists {
            tr { td.name { (shortened(&one.towards, 60)) } td { (one.words.join(", ")) } }
        } };
        (wide_card(
            &format!("Words behind the predictions, in {}", shortened(&lists[0].column, 60)),
            "Of the words that five or more rows have, these move a prediction most when each is the whole text.",
            table(&["towards", "words"], rows),
        ))
    } }
}

fn task_effects(model: &ModelFacts) -> Markup {
    let Some(tasks) = model.tasks.as_ref().filter(|_| !model.task_effects.is_empty()) else {
        return html! {};
    };
    let heading = |scores: &Scores| {
        let how = if scores.holdout == Some(sidelight::Holdout::Tasks) { "without" } else { "with" };
        format!(
            "#{} {how} its own labels",
            scores.measures.first().map(|main| main.measure.to_string()).unwrap_or_default()
        )
    };
    let shown = &model.task_effects[..model.task_effects.len().min(TASKS)];
    let has_errors = |&kind: &usize| shown.iter().any(|one| one.errors[kind].is_some());
    let kinds: Vec<usize> = (0..model.held_out.len()).filter(has_errors).collect();
    let headings: Vec<String> = ["task", "#labels", "#effect"]
        .map(String::from)
        .into_iter()
        .chain(kinds.iter().map(|&kind| heading(&model.held_out[kind])))
        .collect();
    let rows = html! { @for one in shown { tr {
        td.name { (shortened(&one.task, 60)) }
        td.number { (count(one.labels)) }
        td.number { (one.effect.map(signed).unwrap_or_default()) @if let Some(class) = &one.class { span.quiet { " for " (shortened(class, 16)) } } }
        @for &kind in &kinds { td.number { (one.errors[kind].as_ref().map(measured).unwrap_or_default()) } }
    } } };
    let note = format!(
        "A task's effect is its mean output minus that of the pooled model, in {}. A task with five held-out labels also has its error. Shown: {} of {}.",
        if model.classes.is_none() { "the label's units" } else { "logits" },
        shown.len(),
        counted(tasks.tasks, "task")
    );
    wide_card(
        "Each task's random effect and error",
        &note,
        table(&headings.iter().map(String::as_str).collect::<Vec<_>>(), rows),
    )
}

fn list(heading: &str, note: &str, items: &[String]) -> Markup {
    let content = html! { ul {
        @for item in items.iter().take(WARNINGS) { li { (shortened(item, 400)) } }
        @if items.len() > WARNINGS { li { "And " (count(items.len() - WARNINGS)) " more." } }
        @if items.is_empty() { li.quiet { "None." } }
    } };
    card(heading, note, content)
}
