//! Results as text for a terminal.

use console::{Alignment, measure_text_width, pad_str};
use sidelight::unstable::AnyModel;
use sidelight::{Candidate, ColumnSummary, Measure, Scores, Search, TaskScores};
use sidelight_report::ModelFacts;
use sidelight_report::text::{figure, measured, percent, shortened};

/// Of more candidates than fit on a screen, only those with a share are listed.
const CANDIDATES: usize = 24;

/// Rows with their cells in line. A heading that starts with `#` is over numbers, which stand to the right.
pub fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let header = headings.iter().map(|heading| heading.trim_start_matches('#').to_owned()).collect();
    let rows: Vec<Vec<String>> = [header].into_iter().chain(rows).collect();
    let width =
        |column: usize| rows.iter().filter_map(|row| Some(measure_text_width(row.get(column)?))).max();
    let widths: Vec<usize> = (0..headings.len()).filter_map(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).zip(headings).map(|((cell, &width), heading)| {
            pad_str(
                cell,
                width,
                if heading.starts_with('#') { Alignment::Right } else { Alignment::Left },
                None,
            )
        });
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}

/// What a model is, and how it was chosen.
pub fn model(facts: &ModelFacts) -> String {
    let lines = facts
        .lines()
        .into_iter()
        .chain(facts.expectations())
        .map(|(heading, fact)| vec![format!("  {heading}"), fact]);
    let outline = format!("{}\n{}", facts.title(), table(&["", ""], lines));
    match &facts.search {
        Some(search) => format!("{outline}\n\n{}\n\n{}", candidates(search), shortened(&search.reason, 2000)),
        None => outline,
    }
}

/// What a model does with each of its first columns.
pub fn columns(facts: &ModelFacts) -> String {
    let (shown, more) = facts.listed_inputs();
    let row = |one: &&ColumnSummary| {
        vec![
            shortened(&one.name, 40),
            one.column_type.to_string(),
            one.features.to_string(),
            one.treatment.clone(),
        ]
    };
    let rest = (more > 0)
        .then(|| vec![format!("and {more} more"), String::new(), String::new(), "see --json".into()]);
    table(&["column", "type", "#features", "treatment"], shown.iter().map(row).chain(rest))
}

/// The columns that move a model's predictions most.
pub fn importances(facts: &ModelFacts) -> String {
    let rows =
        facts.importances.iter().take(15).map(|one| vec![shortened(&one.column, 40), percent(one.share)]);
    if facts.importances.is_empty() { String::new() } else { table(&["column", "#importance"], rows) }
}

/// The measures of all rows, and the main ones of the tasks that fare worst.
pub fn scores(scores: &Scores) -> String {
    const TASKS: usize = 40;
    let all = table(
        &["measure", "value (90% interval)"],
        scores.measures.iter().map(|one| vec![one.measure.to_string(), measured(one)]),
    );
    let shown: Vec<Measure> = scores
        .measures
        .iter()
        .map(|one| one.measure)
        .enumerate()
        .filter(|&(at, one)| at < 2 || one == Measure::Coverage)
        .map(|(_, one)| one)
        .collect();
    let mut tasks: Vec<_> = scores.tasks.iter().collect();
    let loss = |task: &TaskScores| {
        task.measures
            .first()
            .map_or(0.0, |main| if main.measure == Measure::Accuracy { -main.value } else { main.value })
    };
    tasks.sort_by(|a, b| loss(b).total_cmp(&loss(a)));
    let row = |task: &&TaskScores| {
        let cell = |measure: &Measure| {
            task.measures.iter().find(|one| one.measure == *measure).map(measured).unwrap_or_default()
        };
        [shortened(&task.task, 40), task.rows.to_string()].into_iter().chain(shown.iter().map(cell)).collect()
    };
    let headings: Vec<String> = ["task, the worst first", "#rows"]
        .map(String::from)
        .into_iter()
        .chain(shown.iter().map(Measure::to_string))
        .collect();
    let by_task =
        table(&headings.iter().map(String::as_str).collect::<Vec<_>>(), tasks.iter().take(TASKS).map(row));
    match tasks.len() {
        0 => all,
        1..=TASKS => format!("{all}\n\n{by_task}"),
        count => format!("{all}\n\n{by_task}\nand {} more: see --json", count - TASKS),
    }
}

fn candidates(search: &Search) -> String {
    let all = &search.candidates;
    let is_shown = |one: &&Candidate| all.len() <= CANDIDATES || one.weight > 0.0 || one.dropped.is_some();
    let more = all.len() - all.iter().filter(is_shown).count();
    let rest = (more > 0).then(|| vec![format!("and {more} more, with no weight")]);
    let rows = all.iter().filter(is_shown).map(|one| {
        vec![
            shortened(&one.name, 100),
            one.score.map(|score| figure(search.scoring.as_usual(score))).unwrap_or_default(),
            one.standard_error.map(|error| format!("± {}", figure(error))).unwrap_or_default(),
            if one.weight > 0.0 { percent(one.weight) } else { String::new() },
            one.dropped.as_ref().map(|why| format!("dropped: {}", shortened(why, 300))).unwrap_or_default(),
        ]
    });
    table(&["candidate", &format!("#{}", search.scoring.in_words()), "", "#share", ""], rows.chain(rest))
}

/// What was found of each target, as JSON and as text. If the targets have `names`, each comes under its own.
pub fn by_target(
    names: Option<&[String]>,
    findings: Vec<(serde_json::Value, String)>,
    as_json: bool,
) -> String {
    let (facts, texts): (Vec<_>, Vec<_>) = findings.into_iter().unzip();
    match (names, as_json) {
        (None, true) => format!("{:#}", facts[0]),
        (None, false) => texts.concat(),
        (Some(names), true) => {
            format!("{:#}", serde_json::Value::Object(names.iter().cloned().zip(facts).collect()))
        }
        (Some(names), false) => under_names(names, texts),
    }
}

fn under_names(names: &[String], texts: Vec<String>) -> String {
    let parts = names.iter().zip(texts).map(|(name, text)| format!("Target {name:?}\n{}", text.trim_end()));
    parts.collect::<Vec<_>>().join("\n\n")
}

/// The summary of each target's model.
pub fn models(all: &AnyModel) -> String {
    let texts: Vec<String> = all.models().iter().map(|own| model(&ModelFacts::of(own))).collect();
    all.names().map_or_else(|| texts.concat(), |names| under_names(names, texts.clone()))
}

/// The page of a model, given the `facts` of each target.
pub fn page(all: &AnyModel, facts: &[ModelFacts]) -> String {
    match all.names() {
        Some(names) => sidelight_report::targets_html(names, facts),
        None => sidelight_report::model_html(&facts[0]),
    }
}
