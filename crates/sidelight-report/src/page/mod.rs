//! Whole pages. The template engine escapes every name.

mod confusion;
mod evidence;
mod parts;
mod representation;
mod sign_off;
mod signals;
mod tasks;
mod training;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use sidelight::{Assessment, Measure, Scoring, Subject, TaskPlan};

use crate::facts::{ModelFacts, Output, TaskFacts};
use crate::text::{counted, listed, shortened};

/// The page can run nothing and fetch nothing.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

fn page(title: &str, opening: Markup, cards: Markup) -> String {
    document(title, html! { (opening) .cards { (cards) } })
}

fn document(title: &str, content: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                title { (title) " · Sidelight" }
                style { (PreEscaped(crate::STYLE)) }
            }
            body {
                main { (content) }
                footer { "Sidelight " (env!("CARGO_PKG_VERSION")) }
            }
        }
    };
    page.into_string()
}

pub fn assessment(assessment: &Assessment, model: Option<&ModelFacts>) -> String {
    let question = |one: &Assessment| match (&one.question[..], one.subject) {
        ("", Subject::Transfer) => "Did transfer between tasks help?".into(),
        ("", _) => "Did the side data help?".into(),
        (question, _) => question.to_owned(),
    };
    let familiar = match assessment.familiar_scoring {
        Scoring::R2 => Measure::R2,
        Scoring::RocAuc => Measure::RocAuc,
        _ => Measure::Accuracy,
    };
    let side = assessment.side.as_deref();
    let cards = html! {
        (evidence::comparisons(assessment, "Against the controls"))
        @if let Some(side) = side { (evidence::comparisons(side, "The side data against its controls")) }
        (evidence::curve(assessment))
        (evidence::columns(assessment))
        @if let Some(model) = model {
            (parts::card("The model", "The final model is fitted to all the labels.", description(model)))
            (sign_off::assessed_scores(assessment, model, &[familiar, Measure::BrierScore]))
            (sign_off::cards(model))
            (inner_workings(model, &assessment.budget))
        }
        (representation::card(&assessment.projection))
    };
    let opening = html! { @for (one, id) in [assessment].into_iter().chain(side).zip(["verdict", "side-verdict"]) { (evidence::verdict(one, &question(one), id)) } };
    page(&question(assessment), opening, cards)
}

pub fn model(model: &ModelFacts) -> String {
    document(model.title(), about_model(model, model.title()))
}

pub fn targets(names: &[String], models: &[ModelFacts]) -> String {
    let content = html! { @for (name, model) in names.iter().zip(models) {
        (about_model(model, &format!("{}: {}", shortened(name, 200), model.title())))
    } };
    document(&format!("A model of {}", counted(names.len(), "target")), content)
}

fn about_model(model: &ModelFacts, title: &str) -> Markup {
    let eyebrow = model.data.as_ref().map_or("Fitted model".into(), |name| shortened(name, 200));
    html! {
        header { p.eyebrow { (eyebrow) } h1 { (title) } (sign_off::tiles(model)) (description(model)) }
        .cards {
            @if model.output != Output::Representation { (sign_off::scores(model)) (sign_off::cards(model)) }
            (columns(model))
            (inner_workings(model, &[]))
        }
    }
}

pub fn plan(plan: &TaskPlan) -> String {
    let (title, facts) =
        (format!("Label these {}", counted(plan.tasks.len(), "task")), TaskFacts::of(&plan.assignments));
    let opening = html! { header { p.eyebrow { "The most useful first" } h1 { (title) } p.summary { (listed(&plan.tasks, 60)) }
    @if let Some(advice) = plan.advice() { p { (advice) } } } };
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
    parts::wide_card(
        "The columns",
        &format!("The model turns each input column into features as follows.{rest}"),
        table,
    )
}

fn description(model: &ModelFacts) -> Markup {
    html! { dl.facts { @for (heading, fact) in model.lines() { dt { (heading) } dd { (fact) } } } }
}
