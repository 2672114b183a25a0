//! From a classifier's probabilities to a decision: by costs, or only where it is precise enough.

use super::{Extra, Serving};
use crate::data::{Categories, KnownValues, Table, ValueKind};
use crate::linear::argmax;
use crate::model::FittedModel;
use crate::{Error, Result, Run, ensure};

/// What each mistake costs. One that is not named costs 1, and a right answer 0.
///
/// ```
/// // A missed fraud costs twenty false alarms.
/// let costs = sidelight::Costs::default().missing("fraud", 20.0);
/// ```
#[derive(Debug, Clone, Default, PartialEq, serde::Deserialize)]
pub struct Costs(Vec<(String, Option<String>, f64)>);

impl Costs {
    /// With this `cost` for giving a row of the class `label` any other.
    pub fn missing(mut self, label: impl Into<String>, cost: f64) -> Self {
        self.0.push((label.into(), None, cost));
        self
    }

    /// With this `cost` for giving a row of the class `label` the one that is `decided`.
    pub fn deciding(mut self, label: impl Into<String>, decided: impl Into<String>, cost: f64) -> Self {
        self.0.push((label.into(), Some(decided.into()), cost));
        self
    }

    /// Each label and decision whose cost is not the usual one, with the difference, among these `classes`.
    fn differences(&self, classes: &[String], kind: ValueKind) -> Result<Vec<([usize; 2], f64)>> {
        let known = KnownValues::new(classes, kind);
        let find = |name: &String| {
            let unknown = || Error::Options(format!("costs names {name:?}, but the classes are {classes:?}"));
            known.find(name, kind, false).ok_or_else(unknown)
        };
        let mut costs = std::collections::BTreeMap::new();
        // The cost of one pair overrules that of its whole class.
        let (of_classes, of_pairs): (Vec<_>, Vec<_>) = self.0.iter().partition(|own| own.1.is_none());
        for (label, decided, cost) in of_classes.into_iter().chain(of_pairs) {
            ensure!(cost.is_finite(), Options, "a cost of {label:?} is {cost}; give a finite one");
            let label = find(label)?;
            let decided: Vec<usize> = match decided {
                Some(class) => vec![find(class)?],
                None => (0..classes.len()).filter(|&class| class != label).collect(),
            };
            costs.extend(decided.into_iter().map(|class| ([label, class], cost - f64::from(class != label))));
        }
        Ok(costs.into_iter().collect())
    }
}

impl FittedModel {
    /// Each row's class of least expected cost, as a position in the model's classes.
    pub fn decide_by_costs(
        &self,
        rows: &Table<'_>,
        task: Option<&Categories>,
        costs: &Costs,
        run: &Run,
    ) -> Result<Vec<u32>> {
        Serving::new(self, rows, task, run)?.decide_by_costs(costs, run)
    }

    /// Each row's most probable class, or `None` if it is left to a person. Held-out rows show that at least the share
    /// `precision` of the answers is right, in nine fits of ten.
    pub fn decide_at_precision(
        &self,
        rows: &Table<'_>,
        task: Option<&Categories>,
        precision: f64,
        run: &Run,
    ) -> Result<Vec<Option<u32>>> {
        Serving::new(self, rows, task, run)?.decide_at_precision(precision, run)
    }

    /// For each of its [held-out scores](Self::held_out_scores), the share of the rows that it answers at this `precision`.
    #[doc(hidden)]
    pub fn answered_shares(&self, precision: f64) -> Result<[f64; 2]> {
        self.classes_to_decide()?;
        Ok(self.errors()?.answers(precision)?.shares())
    }

    fn classes_to_decide(&self) -> Result<(&[String], ValueKind)> {
        self.coding()?
            .classes()
            .ok_or_else(|| Error::Options("the model is a regressor, so it has no class to decide on".into()))
    }
}

impl Serving<'_> {
    /// See [`FittedModel::decide_by_costs`].
    pub fn decide_by_costs(&self, costs: &Costs, run: &Run) -> Result<Vec<u32>> {
        let (classes, kind) = self.model.classes_to_decide()?;
        let differences = costs.differences(classes, kind)?;
        let logits = self.answers(&self.bound(run)?, Extra::Nothing, run)?.logits;
        let cheapest = |probabilities: &[f32]| {
            let mut expected: Vec<f64> = probabilities.iter().map(|&own| -f64::from(own)).collect();
            for &([label, decided], more) in &differences {
                expected[decided] += more * f64::from(probabilities[label]);
            }
            (0..expected.len()).min_by(|&a, &b| expected[a].total_cmp(&expected[b])).unwrap_or(0) as u32
        };
        Ok(self.model.coding()?.likelihood().link().means(logits).iter_rows().map(cheapest).collect())
    }

    /// See [`FittedModel::decide_at_precision`].
    pub fn decide_at_precision(&self, precision: f64, run: &Run) -> Result<Vec<Option<u32>>> {
        self.model.classes_to_decide()?;
        let errors = self.model.errors()?;
        let answered = errors.answers(precision)?;
        let situations = self.situations(errors, &run.silenced());
        let least: Vec<Option<f32>> =
            situations.into_iter().map(|own| answered.least_confidence(own)).collect();
        if least.iter().all(Option::is_none) {
            run.warn(&format!(
                "no held-out rows like these support a precision of {precision}, so every row is left to a person; label more \
                 rows, or ask for less"
            ));
        }
        let answers = self.answers(&self.bound(run)?, Extra::Nothing, run)?;
        let probabilities = self.model.coding()?.likelihood().link().means(answers.logits);
        let decide = |(row, own): (usize, &[f32])| {
            let class = argmax(own);
            // No held-out row speaks for a far one.
            let is_sure = own[class] >= least[self.task_of(row)]? && answers.findings.remoteness[row] <= 1.0;
            is_sure.then_some(class as u32)
        };
        Ok(probabilities.iter_rows().enumerate().map(decide).collect())
    }
}
