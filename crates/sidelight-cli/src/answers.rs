//! The columns that `predict` writes.

use clap::Args;
use sidelight::unstable::{MISSING, Serving, TargetCoding};
use sidelight::{
    ColumnType, Costs, Error, Explanation, FittedModel, Predictions, Result, Run, Series, SignalEvidence,
    SourceWeight, ValueKind, WordEffect,
};
use sidelight_report::text::{figure, percent, signed};

use crate::files::{Field, Names};

/// Those of its columns that have one name, and are not always there.
pub const OPTIONAL: [&str; 10] = [
    "decision",
    "lower",
    "upper",
    "rather_than",
    "base",
    "task_effect",
    "learned_from",
    "words",
    "evidence",
    "novelty",
];
/// The sources that are written for a task.
const SOURCES: usize = 3;
/// The words that are written for a row.
const WORDS: usize = 5;

/// What is wanted beside the prediction.
#[derive(Args)]
pub struct Wanted {
    /// Add a column for each class, named probability_CLASS
    #[arg(long)]
    pub probabilities: bool,
    /// Add an interval that holds the label this often, such as 0.9, as `lower` and `upper`; for classes a set, as in_set_CLASS
    #[arg(long, visible_alias = "set", value_name = "COVERAGE", allow_negative_numbers = true)]
    interval: Option<f64>,
    /// Add the class of least expected cost, as `decision`. fraud=20 prices a missed fraud, and fraud:ok=20 one mistake. Others cost 1
    #[arg(long, value_name = "LABEL[:DECISION]=COST", value_delimiter = ',', value_parser = cost)]
    costs: Vec<(String, f64)>,
    /// Add a `decision` only where held-out rows support this precision, such as 0.95, and leave it empty for a person elsewhere
    #[arg(long, value_name = "SHARE", conflicts_with = "costs", allow_negative_numbers = true)]
    precision: Option<f64>,
    /// Add each input's Shapley value, which it adds to `base`, as contribution_COLUMN. For classes they add up to the log odds of the prediction
    /// against the class in `rather_than`
    #[arg(long)]
    explain: bool,
    /// Add the `words` of its texts that move each prediction most. It predicts again without each word, so keep the rows few
    #[arg(long)]
    words: bool,
    /// Add the segment and the band of each signal that hold the most `evidence`. It predicts again without each, so keep the rows few
    #[arg(long)]
    evidence: bool,
    /// Add each row's `novelty`: the share of the training rows that are less unusual
    #[arg(long)]
    novelty: bool,
}

/// The columns of a matrix that is stored row by row.
pub fn columns<T: Copy>(values: &[T], width: usize) -> impl Iterator<Item = Vec<T>> {
    (0..width).map(move |column| values.iter().skip(column).step_by(width).copied().collect())
}

fn cost(text: &str) -> std::result::Result<(String, f64), String> {
    let parts = text
        .rsplit_once('=')
        .and_then(|(mistake, cost)| Some((mistake.to_owned(), cost.trim().parse().ok()?)));
    parts.ok_or_else(|| "write a class and its cost, such as fraud=20".into())
}

fn classes_of(coding: &TargetCoding) -> (&[String], ValueKind) {
    coding.classes().unwrap_or((&[], ValueKind::Text))
}

impl Wanted {
    /// Each row's decision, if any is wanted. A row that is left to a person has [`MISSING`].
    fn decisions(&self, serving: &Serving<'_>, classes: &[String], run: &Run) -> Result<Option<Vec<u32>>> {
        if let Some(precision) = self.precision {
            let decided = serving.decide_at_precision(precision, run)?;
            return Ok(Some(decided.into_iter().map(|class| class.unwrap_or(MISSING)).collect()));
        }
        // A class may have a colon in its name.
        let add = |costs: Costs, (mistake, cost): &(String, f64)| match mistake.split_once(':') {
            Some((label, decided)) if !classes.contains(mistake) => costs.deciding(label, decided, *cost),
            _ => costs.missing(mistake, *cost),
        };
        let costs = self.costs.iter().fold(Costs::default(), add);
        (!self.costs.is_empty()).then(|| serving.decide_by_costs(&costs, run)).transpose()
    }

    /// It refuses what the model cannot give, before any row is read.
    pub fn header(&self, model: &FittedModel) -> Result<Vec<String>> {
        let ((classes, _), inputs, mut header) =
            (classes_of(model.coding()?), model.preprocessor(), vec!["prediction".to_owned()]);
        header.extend((self.precision.is_some() || !self.costs.is_empty()).then(|| "decision".into()));
        let for_classes = |start: &'static str| classes.iter().map(move |class| format!("{start}_{class}"));
        header.extend(for_classes("probability").filter(|_| self.probabilities));
        if let Some(coverage) = self.interval {
            model.check_coverage(coverage)?;
            header.extend(
                for_classes("in_set")
                    .chain(["lower", "upper"].map(String::from).into_iter().filter(|_| classes.is_empty())),
            );
        }
        if self.explain {
            model.profile()?;
            let name = |column: usize| {
                inputs.names().map_or_else(|| column.to_string(), |names| names[column].clone())
            };
            header.extend(
                (!classes.is_empty()).then(|| "rather_than".into()).into_iter().chain(["base".into()]),
            );
            header.extend((0..inputs.columns()).map(|column| format!("contribution_{}", name(column))));
            header.extend(
                ["task_effect", "learned_from"]
                    .map(String::from)
                    .into_iter()
                    .filter(|_| model.tasks().is_some()),
            );
        }
        if self.words && !(0..inputs.columns()).any(|column| inputs.column_type(column) == ColumnType::Text) {
            return Err(Error::Options("the model has no column of text; leave out --words".into()));
        }
        header.extend(self.words.then(|| "words".into()));
        if self.evidence && !inputs.has_signals_or_curves() {
            return Err(Error::Options(
                "the model has no signal; leave out --evidence, or fit with --signal".into(),
            ));
        }
        header.extend(self.evidence.then(|| "evidence".into()));
        header.extend(self.novelty.then(|| "novelty".into()));
        Ok(header)
    }

    /// The fields under that header, for one chunk of so many `rows`.
    pub fn fields(
        &self,
        serving: &Serving<'_>,
        rows: usize,
        model: &FittedModel,
        run: &Run,
    ) -> Result<Vec<Field>> {
        let (classes, kind) = classes_of(model.coding()?);
        let (predicted, names) = (serving.predict(run)?, |codes: Vec<u32>| {
            Field::Names(Names { levels: classes.to_vec(), codes, kind })
        });
        let mut fields = vec![predicted.classes().map_or_else(
            || Field::Wide(predicted.numbers().unwrap_or_default().to_vec()),
            |codes| names(codes.to_vec()),
        )];
        fields.extend(self.decisions(serving, classes, run)?.map(names));
        if let Some(probabilities) = predicted.probabilities().filter(|_| self.probabilities) {
            fields.extend(columns(probabilities, classes.len()).map(Field::Narrow));
        }
        match self.interval {
            Some(coverage) if classes.is_empty() => {
                fields.extend(columns(serving.intervals(coverage, run)?.as_flattened(), 2).map(Field::Wide))
            }
            Some(coverage) => {
                fields.extend(columns(&serving.sets(coverage, run)?, classes.len()).map(|flags| {
                    let (levels, codes) =
                        (vec!["false".into(), "true".into()], flags.into_iter().map(u32::from).collect());
                    Field::Names(Names { levels, codes, kind: ValueKind::Boolean })
                }))
            }
            None => {}
        }
        if self.explain {
            let (why, rivals) = (serving.explain(None, run)?, runners_up(&predicted, classes.len()));
            fields.extend(reasons(
                &why,
                predicted.classes().zip(rivals.as_deref()),
                rivals.clone().map(names),
                model.tasks().is_some(),
            ));
            if model.tasks().is_some() {
                fields.push(Field::text(
                    (0..rows).map(|row| sources_in_words(why.sources.get(serving.task_of(row)))),
                ));
            }
        }
        if self.words {
            let of_row =
                |row: usize| run.report("explaining", row, rows).and_then(|()| serving.words(row, run));
            let all = (0..rows).map(of_row).collect::<Result<Vec<_>>>()?;
            fields.push(Field::text(all.iter().map(|words| strongest(words))));
        }
        if self.evidence {
            let of_row =
                |row: usize| run.report("explaining", row, rows).and_then(|()| serving.signals(row, run));
            let all = (0..rows).map(of_row).collect::<Result<Vec<_>>>()?;
            fields.push(Field::text(all.iter().map(|signals| strongest_places(signals))));
        }
        if self.novelty {
            fields.push(Field::Wide(serving.novelty(run)?));
        }
        Ok(fields)
    }
}

/// Such as `loved (+1.20), small (-0.31)`.
fn strongest(words: &[WordEffect]) -> String {
    let listed = words.iter().take(WORDS).map(|one| format!("{} ({})", one.word, signed(one.effect)));
    listed.collect::<Vec<_>>().join(", ")
}

/// Such as `vibration: at 130.5 (+1.20), at 0.206 cycles a step (+0.31)`.
fn strongest_places(signals: &[SignalEvidence]) -> String {
    let strongest = |effects: &Series, unit: &str| {
        let pairs = effects.places.iter().zip(&effects.values);
        let (place, effect) = pairs.max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()))?;
        Some(format!("at {}{unit} ({})", figure(*place), signed(*effect)))
    };
    let of_signal = |one: &SignalEvidence| {
        let places = [strongest(&one.along, ""), strongest(&one.bands, " cycles a step")];
        format!("{}: {}", one.column, places.into_iter().flatten().collect::<Vec<_>>().join(", "))
    };
    signals.iter().map(of_signal).collect::<Vec<_>>().join("; ")
}

/// Each row's second most probable class.
fn runners_up(predicted: &Predictions, classes: usize) -> Option<Vec<u32>> {
    let second = |(row, &first): (&[f32], &u32)| {
        (0..classes as u32)
            .filter(|&class| class != first)
            .max_by(|&a, &b| row[a as usize].total_cmp(&row[b as usize]))
    };
    predicted.probabilities()?.iter_rows().zip(predicted.classes()?).map(second).collect()
}

/// The `rival` column, the base, the contributions and any task's effect. For classes each is the first's less the second's.
fn reasons(
    why: &Explanation,
    pairs: Option<(&[u32], &[u32])>,
    rival: Option<Field>,
    has_tasks: bool,
) -> Vec<Field> {
    let column = |values: &[f64], column: usize, width: usize| {
        let of_row = |(row, own): (usize, &[f64])| {
            let own = &own[column * why.outputs..];
            pairs.map_or(own[0], |(first, second)| own[first[row] as usize] - own[second[row] as usize])
        };
        Field::Wide(values.chunks(width * why.outputs).enumerate().map(of_row).collect())
    };
    let mut fields: Vec<Field> = rival.into_iter().chain([column(&why.base, 0, 1)]).collect();
    fields.extend((0..why.columns).map(|at| column(&why.values, at, why.columns)));
    fields.extend(has_tasks.then(|| column(&why.task_effect, 0, 1)));
    fields
}

fn sources_in_words(task: Option<&(String, Vec<SourceWeight>)>) -> String {
    let sources = task.map_or(&[][..], |(_, sources)| sources);
    let named =
        sources.iter().take(SOURCES).map(|one| format!("{} of {}", percent(one.weight.into()), one.task));
    let words: Vec<String> = named.chain((sources.len() > SOURCES).then(|| "and others".into())).collect();
    if words.is_empty() { "all labelled tasks".into() } else { words.join(", ") }
}
