//! What a model's figures do not show.

use sidelight::Holdout;

use super::{ModelFacts, Output};
use crate::text::counted;

/// With fewer held-out rows of a class, its errors say little.
const FEW_ROWS: usize = 10;

impl ModelFacts {
    /// Each limit, as a sentence or two.
    pub fn limits(&self) -> Vec<String> {
        let mut limits = Vec::new();
        if self.output == Output::Representation {
            return limits;
        }
        if let Some(scores) = self.held_out.first() {
            limits.push(format!(
                "The held-out figures rest on {}. They hold for the whole table only if those rows were drawn at random, and not by active learning.",
                counted(scores.rows, "labelled row")
            ));
            if self.search.is_some() {
                limits.push("The same rows served for model selection, so the figures may be a little optimistic. Score it on fresh labels to be sure.".into());
            }
            let rare = scores
                .confusion
                .iter()
                .flat_map(|all| all.classes.iter().zip(&all.counts))
                .filter(|(_, row)| row.iter().sum::<usize>() < FEW_ROWS);
            let rare: Vec<&String> = rare.map(|(class, _)| class).collect();
            limits.extend((!rare.is_empty()).then(|| {
                format!(
                    "Fewer than {FEW_ROWS} of those rows are of each of these classes: {}.",
                    crate::text::listed(&rare, 12)
                )
            }));
            if self.held_out.iter().all(|scores| scores.holdout != Some(Holdout::Later)) {
                limits.push(
                    "The model was not tested on later rows than it learned from, and may do worse as time passes."
                        .into(),
                );
            }
            if self.tasks.is_some() && scores.holdout != Some(Holdout::Tasks) {
                limits.push(
                    "Only one task has labels, so nothing shows how the model does on the others.".into(),
                );
            }
        }
        limits.extend(
            self.no_intervals
                .as_ref()
                .map(|why| format!("The model gives no 90% intervals or sets, since {why}.")),
        );
        if self.no_intervals.is_none() {
            limits.push(
                "The coverage of prediction intervals and sets is marginal: it holds on average, and not for each kind of row."
                    .into(),
            );
        }
        limits.push("Importances say what the model uses, and not what causes the label. Check new rows for drift before you rely on it.".into());
        limits
    }
}
