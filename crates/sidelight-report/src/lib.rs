//! Sidelight's results as HTML and SVG.
//!
//! A page is one file with no script and no link to anything else. It is drawn from the same facts that
//! [`json`] gives, whose size does not grow with the rows or the tasks.
//!
//! This crate serves the command line and the Python package. Its interface may change in any release.

mod chart;
mod facts;
mod page;
pub mod text;

pub use chart::{Curve, EvidenceChart, LineChart, Point};
pub use facts::{Importance, ModelFacts, Output, Retained, Source, TaskEffect, TaskFacts};
use serde_json::Value;
use sidelight::unstable::FileKind;
use sidelight::{Assessment, TaskPlan};

/// The style sheet of the pages.
pub const STYLE: &str = include_str!("page/style.css");
/// Any of the pages.
pub const PAGE: FileKind = FileKind { name: "a report", signature: " · Sidelight</title>" };
/// The file of [`json`], indented.
pub const FACTS: FileKind = FileKind { name: "an assessment's JSON", signature: "\n  \"budget\": [" };
/// The file of [`LineChart::side_by_side`].
pub const CHARTS: FileKind =
    FileKind { name: "a chart", signature: "sans-serif\" font-size=\"12\" fill=\"#1f2933\"" };

/// The report of an assessment. With the model that it fitted, it also has all that [`model_html`] shows.
pub fn html(assessment: &Assessment, model: Option<&ModelFacts>) -> String {
    page::assessment(assessment, model)
}

/// The facts behind [`html`].
pub fn json(assessment: &Assessment, model: Option<&ModelFacts>) -> Value {
    let mut facts = serde_json::json!(assessment);
    facts["model"] = serde_json::json!(model);
    facts
}

/// A page that shows the tasks to label.
pub fn plan_html(plan: &TaskPlan) -> String {
    page::plan(plan)
}

/// A page for whoever must sign a model off.
pub fn model_html(model: &ModelFacts) -> String {
    page::model(model)
}

/// The same for several targets, given each one's name and facts.
pub fn targets_html(names: &[String], models: &[ModelFacts]) -> String {
    page::targets(names, models)
}
