//! Many tasks: their map, who learns from whom, and what more labels would bring.

use std::collections::HashMap;

use maud::{Markup, html};
use sidelight::{Assignment, BudgetPoint};

use super::parts::{bar, card, table};
use crate::chart::{Curve, Dot, LineChart, OTHER, Point, Scatter, colour};
use crate::facts::{Source, TaskFacts};
use crate::text::{count, counted, figure, percent, shortened};

const LISTED_SOURCES: usize = 12;
const NAMED_SOURCES: usize = 40;
/// With more tasks than this on the map, lines would hide them.
const MAX_LINES: usize = 600;

/// `ringed` says what the sources are, such as "labelled".
pub fn cards(facts: &TaskFacts, ringed: &str, budget: &[BudgetPoint]) -> Markup {
    html! { (map(facts, ringed)) (sources(facts)) (farthest(facts)) (budget_curve(budget)) }
}

fn teachers(task: &Assignment) -> String {
    let each = task
        .sources
        .iter()
        .map(|source| format!("{} ({})", shortened(&source.task, 24), percent(source.weight.into())));
    each.collect::<Vec<_>>().join(", ")
}

fn map(facts: &TaskFacts, ringed: &str) -> Markup {
    let ranks: HashMap<&str, usize> =
        facts.sources.iter().map(|source| source.task.as_str()).zip(0..).collect();
    let learner = |task: &Assignment| {
        let rank = task.sources.first().and_then(|source| ranks.get(source.task.as_str())).copied();
        Dot {
            position: task.position,
            colour: rank.map_or(OTHER, colour).into(),
            marked: false,
            label: None,
            hint: Some(format!("{} learns from {}", shortened(&task.task, 40), teachers(task))),
            link: rank.filter(|_| facts.sample.len() <= MAX_LINES).map(|rank| facts.sources[rank].position),
        }
    };
    let source = |(rank, source): (usize, &Source)| Dot {
        position: source.position,
        colour: colour(rank).into(),
        marked: true,
        label: (rank < NAMED_SOURCES).then(|| source.task.clone()),
        hint: Some(shortened(&source.task, 40)),
        link: None,
    };
    let dots: Vec<_> =
        facts.sample.iter().map(learner).chain(facts.sources.iter().enumerate().map(source)).collect();
    let shown = if dots.len() < facts.tasks { format!("{} of ", count(dots.len())) } else { String::new() };
    let note = format!(
        "{shown}{}, with similar ones close. Each has the colour of its heaviest source.",
        counted(facts.tasks, "task")
    );
    card(
        "Map of the tasks",
        &note,
        Scatter { description: "a map of the tasks", dots, key: Vec::new(), ringed }.markup(),
    )
}

fn sources(facts: &TaskFacts) -> Markup {
    let rows = html! {
        @for (rank, source) in facts.sources.iter().take(LISTED_SOURCES).enumerate() {
            tr {
                td.name { (shortened(&source.task, 60)) }
                td.number { (count(source.labels)) }
                td.number { (count(source.leads)) }
                td.number { (percent(source.load)) }
                td.plot { (bar(source.load / facts.sources[0].load, colour(rank))) }
            }
        }
    };
    let which = if facts.sources.len() > LISTED_SOURCES {
        format!("The {LISTED_SOURCES} busiest of ")
    } else {
        String::new()
    };
    let note = format!(
        "{which}{}. A task's weighted discrepancy to its sources averages {}, on a scale from 0 to 2.",
        counted(facts.sources.len(), "source"),
        figure(facts.bound.discrepancy)
    );
    card("Who learns from whom", &note, table(&["source", "#labels", "#tasks led", "#weight", ""], rows))
}

fn farthest(facts: &TaskFacts) -> Markup {
    if facts.farthest.is_empty() {
        return html! {};
    }
    let rows = html! {
        @for task in &facts.farthest {
            tr {
                td.name { (shortened(&task.task, 60)) }
                td.number { (figure(task.nearest_discrepancy.into())) }
                td { (teachers(task)) }
            }
        }
    };
    let note = "These tasks are the least like any labelled one, so transfer is least certain for them.";
    card("Farthest from any labelled task", note, table(&["task", "#discrepancy", "learns from"], rows))
}

fn budget_curve(budget: &[BudgetPoint]) -> Markup {
    if budget.len() < 2 {
        return html! {};
    }
    let line = |name: &str, value: fn(&BudgetPoint) -> f64, dashed| Curve {
        name: name.into(),
        points: budget.iter().map(|point| Point { x: point.k as f64, y: value(point), error: 0.0 }).collect(),
        dashed,
    };
    let chart = LineChart {
        x_label: if budget[0].k == 0 { "more tasks labelled" } else { "tasks labelled" }.into(),
        y_label: "mean over tasks".into(),
        curves: vec![
            line("objective", |point| point.objective, false),
            line("discrepancy", |point| point.discrepancy, true),
        ],
        ..LineChart::default()
    };
    card(
        "Budget",
        "Where the curve flattens, more labelled tasks bring little. It is no guarantee of error.",
        chart.markup(),
    )
}
