//! What a model's predictions rest on: its columns' importances, and each task's own effect.

use serde::Serialize;

use sidelight::{Measurement, Model, Result, Run, SignalEvidence};

use super::{ModelFacts, Output};

/// The most columns and tasks that are listed.
const COLUMNS: usize = 100;
const TASKS: usize = 100;

/// One column's share of all that moves the predictions.
#[derive(Debug, Clone, Serialize)]
pub struct Importance {
    /// Its name, or its position. A curve has those of its first and last columns.
    pub column: String,
    /// From 0 to 1.
    pub share: f64,
}

/// How one task differs from the pooled model, and how well it is served.
#[derive(Debug, Clone, Serialize)]
pub struct TaskEffect {
    /// Its id.
    pub task: String,
    /// Its labelled rows.
    pub labels: usize,
    /// As an explanation has it, in the label's units or in the logit of `class`.
    pub effect: Option<f64>,
    /// For a classifier.
    pub class: Option<String>,
    /// The main measure of each of the model's held-out scores, if that has five of its rows.
    pub errors: Vec<Option<Measurement>>,
}

impl ModelFacts {
    /// Describes a model that was fitted on the `data` of this name, with what takes some work to find.
    pub fn in_full(model: &Model, data: Option<&str>, run: &Run) -> Result<Self> {
        let mut facts = Self { data: data.map(String::from), ..Self::of(model) };
        if facts.rows.is_none() || facts.output == Output::Representation {
            return Ok(facts);
        }
        facts.signals = model.signal_evidence(run)?;
        facts.importances = facts.largest(&model.feature_importances(run)?);
        facts.telling_words = model.telling_words(run)?;
        if let Model::Tasks(model) = model {
            let all = model.assignments();
            let mut seen = std::collections::HashSet::new();
            let scored = facts.held_out.iter().flat_map(|scores| &scores.tasks).map(|one| &one.task);
            let ids: Vec<&str> = scored
                .chain(all.sources())
                .chain(all.tasks())
                .map(String::as_str)
                .filter(|id| seen.insert(*id))
                .take(TASKS)
                .collect();
            let describe = |(&id, effect): (&&str, Option<(f64, usize)>)| TaskEffect {
                task: id.into(),
                labels: all.get(id).map_or(0, |own| own.labels),
                effect: effect.map(|(effect, _)| effect),
                class: effect.zip(facts.classes.as_ref()).map(|((_, class), classes)| classes[class].clone()),
                errors: facts
                    .held_out
                    .iter()
                    .map(|scores| scores.tasks.iter().find(|one| one.task == id)?.measures.first().copied())
                    .collect(),
            };
            let mut effects: Vec<TaskEffect> =
                ids.iter().zip(model.task_effects(&ids)?).map(describe).collect();
            effects.sort_by(|a, b| {
                (b.labels > 0)
                    .cmp(&(a.labels > 0))
                    .then(b.effect.unwrap_or(0.0).abs().total_cmp(&a.effect.unwrap_or(0.0).abs()))
            });
            facts.task_effects = effects;
        }
        Ok(facts)
    }

    /// The largest of the columns' `shares`. The columns of a curve count as one.
    fn largest(&self, shares: &[f64]) -> Vec<Importance> {
        let mut lines = Vec::new();
        let mut column = 0;
        while column < shares.len() {
            let curve = self.signals.iter().find(|own| own.columns.contains(&column));
            let end = curve.map_or(column + 1, |own| own.columns.end);
            lines.push((shares[column..end].iter().sum::<f64>(), column, curve));
            column = end;
        }
        lines.sort_by(|a, b| b.0.total_cmp(&a.0));
        let name = |column: usize| {
            self.features.as_ref().map_or_else(|| column.to_string(), |names| names[column].clone())
        };
        let importance = |(share, column, curve): (f64, usize, Option<&SignalEvidence>)| Importance {
            column: curve.map_or_else(|| name(column), |own| own.column.clone()),
            share,
        };
        lines.into_iter().take(COLUMNS).map(importance).collect()
    }
}
