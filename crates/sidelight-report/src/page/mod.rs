//! Whole pages. The template engine escapes every name.

mod evidence;
mod parts;
mod representation;
mod tasks;
mod training;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use sidelight::{Assessment, Subject, TaskPlan};

use crate::facts::{ModelFacts, TaskFacts};
use crate::text::{counted, listed};

/// The page can run nothing and fetch nothing.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

fn page(title: &str, opening: Markup, cards: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                title { (title) " · Sidelight" }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                main { (opening) .cards { (cards) } }
                footer { "Sidelight " (env!("CARGO_PKG_VERSION")) }
            }
        }
    };
    page.into_string()
}

pub fn assessment(assessment: &Assessment, model: Option<&ModelFacts>) -> String {
    let question = match assessment.subject {
        Subject::Transfer => "Did transfer between tasks help?",
        _ => "Did the side data help?",
    };
    let cards = html! {
        (evidence::comparisons(assessment))
        (evidence::curve(assessment))
        (evidence::columns(assessment))
        @if let Some(model) = model { (inner_workings(model, &assessment.budget)) }
        (representation::card(&assessment.projection))
        @if let Some(model) = model { (parts::card("The model", "Fitted to all the labels.", description(model))) }
    };
    page(question, evidence::verdict(assessment, question), cards)
}

pub fn model(model: &ModelFacts) -> String {
    let opening =
        html! { header { p.eyebrow { "Fitted model" } h1 { (model.title()) } (description(model)) } };
    page(model.title(), opening, html! { (inner_workings(model, &[])) (columns(model)) })
}

pub fn plan(plan: &TaskPlan) -> String {
    let (title, facts) =
        (format!("Label these {}", counted(plan.tasks.len(), "task")), TaskFacts::of(&plan.assignments));
    let opening = html! { header { p.eyebrow { "The most useful first" } h1 { (title) } p.summary { (listed(&plan.tasks, 60)) } } };
    page(&title, opening, tasks::cards(&facts, "chosen or labelled", &plan.curve))
}

fn inner_workings(model: &ModelFacts, budget: &[sidelight::BudgetPoint]) -> Markup {
    match &model.tasks {
        Some(facts) => html! { (tasks::cards(facts, "labelled", budget)) (training::candidates(model)) },
        None => html! { (training::candidates(model)) (training::losses(model)) },
    }
}

fn columns(model: &ModelFacts) -> Markup {
    let (shown, more) = model.listed_inputs();
    let rows = html! { @for one in shown {
        tr { td { (one.name) } td { (one.column_type) } td.number { (one.features) } td { (one.treatment) } }
    } };
    let rest = if more > 0 { format!(" {} are not shown.", counted(more, "other")) } else { String::new() };
    let table = parts::table(&["Column", "Type", "#Features", "Treatment"], rows);
    parts::wide_card("The columns", &format!("What is done with each input.{rest}"), table)
}

fn description(model: &ModelFacts) -> Markup {
    html! { dl.facts { @for (heading, fact) in model.lines() { dt { (heading) } dd { (fact) } } } }
}
