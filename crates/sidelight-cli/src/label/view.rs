//! A sitting as the JSON from which the page is drawn.

use serde_json::{Value, json};
use sidelight::Measurement;
use sidelight::unstable::CurveScores;

use super::learner::TargetFindings;
use super::queue::Question;
use super::{Saving, Sitting, Target};
use crate::sheets::ChosenBy;

impl Sitting {
    pub(super) fn view(&self) -> Value {
        let targets = self.targets.iter().zip(&self.findings.targets);
        json!({
            "turn": self.turn,
            "table": self.table.name,
            "rows": self.table.row_count(),
            "sheet": self.journal.file.path.to_string_lossy(),
            "in_sheet": self.in_sheet.len(),
            "answered": self.queue.answered(),
            "skipped": self.queue.skipped().len(),
            "budget": self.budget,
            "can_undo": self.can_undo(),
            "suspects": self.suspects().count(),
            "is_reviewing": self.is_reviewing,
            "is_learning": self.findings.finished < self.changes,
            "problem": self.findings.problem,
            "row": self.question.map(|question| self.table.view(question.row)),
            "following": self.following().map(|question| question.row + 1),
            "targets": targets.map(|(target, found)| self.target_view(target, found)).collect::<Value>(),
            "saving": match &self.saving {
                Saving::NotAsked => Value::Null,
                Saving::Wanted => json!({ "status": "fitting" }),
                Saving::Done { words, .. } => json!({ "status": "done", "words": words }),
                Saving::Failed(words) => json!({ "status": "failed", "words": words }),
            },
        })
    }

    /// The row whose image the page may fetch ahead.
    fn following(&self) -> Option<Question> {
        self.queue.next(Some(self.question?)).filter(|_| !self.is_reviewing)
    }

    fn target_view(&self, target: &Target, found: &TargetFindings) -> Value {
        let row = self.question.map(|question| question.row);
        let suspect =
            self.question.filter(|own| own.chosen_by == Some(ChosenBy::SecondLook)).map(|own| own.row);
        let likelier = found.suspects.iter().find(|(row, _)| Some(*row) == suspect);
        json!({
            "name": target.name,
            "kind": if target.has_classes() { "classes" } else if target.has_numbers() { "numbers" } else { "open" },
            "classes": target.classes,
            "is_closed": target.is_closed(),
            // A test row has none, since the model would sway its own examiner.
            "guess": row.and_then(|row| found.guesses.get(&row)),
            "label": suspect.and_then(|row| target.label_of(row)),
            "likelier": likelier.map(|(_, label)| label),
            "agreement": found.agreement,
            "curve": found.scores.as_ref().map(curve_view),
        })
    }
}

fn curve_view(scores: &CurveScores) -> Value {
    let point = |(labels, score): &(usize, Measurement)| json!({ "labels": labels, "value": score.value, "interval": score.interval });
    json!({
        "measure": scores.points.last().map(|(_, score)| score.measure.to_string()),
        "points": scores.points.iter().map(point).collect::<Value>(),
        "test_rows": scores.test_rows,
        "payoff": scores.payoff,
    })
}
