//! Sets a model's predictions against labels.

use super::{Extra, Serving};
use crate::data::{Categories, Labels, MISSING, Target, TargetCoding};
use crate::uncertainty::{Graded, Scores};
use crate::{Result, Run, ensure};

impl Serving<'_> {
    /// Adds the rows that have a label to `graded`, with their intervals or sets if a `coverage` is given.
    pub fn grade(
        &self,
        labels: &Labels,
        weights: Option<&[f64]>,
        coverage: Option<f64>,
        graded: &mut Graded,
        run: &Run,
    ) -> Result<()> {
        self.rows.check_lengths([
            ("the labels have", Some(labels.len())),
            ("sample_weight has", weights.map(<[f64]>::len)),
        ])?;
        if let Some(row) = weights.and_then(|all| all.iter().position(|weight| !(0.0..1e30).contains(weight)))
        {
            let problem =
                "the weight is missing, negative or infinite; give every row a weight of 0 or more".into();
            return Err(crate::Error::Cell { column: "of weights".into(), row, problem });
        }
        let (coding, quiet) = (self.model.coding()?, run.silenced());
        let logits = self.answers(&self.model.preprocessor().bind(self.rows)?, Extra::Nothing, run)?.logits;
        let weight = |row: usize| weights.map_or(1.0, |all| all[row] as f32);
        let rows: Vec<usize> =
            (0..labels.len()).filter(|&row| labels.is_given(row) && weight(row) > 0.0).collect();
        match (labels, coding) {
            (Labels::Classes(given), TargetCoding::Classes { classes, .. }) => {
                let (codes, sets) = (
                    class_codes(given, coding, &mut graded.classes)?,
                    coverage.map(|coverage| self.sets(coverage, &quiet)).transpose()?,
                );
                for &row in &rows {
                    graded.logits.push_row(logits.row(row));
                    let set = sets.as_ref().map(|sets| &sets[row * classes.len()..][..classes.len()]);
                    graded.covers.extend(set.map(|set| {
                        (
                            set.get(codes[row] as usize) == Some(&true),
                            set.iter().filter(|&&is_in| is_in).count() as f64,
                        )
                    }));
                }
                if let Target::Classes { codes: all, count } = &mut graded.target {
                    all.extend(rows.iter().map(|&row| codes[row]));
                    *count = graded.classes.len();
                }
            }
            _ => {
                // This refuses labels of the wrong kind, and infinite ones.
                let (Target::Numbers(_), Labels::Numbers(numbers)) = (coding.encode(labels)?, labels) else {
                    return Ok(());
                };
                let ends = coverage.map(|coverage| self.intervals(coverage, &quiet)).transpose()?;
                for &row in &rows {
                    let [predicted, label] = [coding.number(logits[(row, 0)]), numbers[row]]
                        .map(|number| graded.standardised(number));
                    graded.logits.push_row(&[predicted]);
                    graded.covers.extend(
                        ends.as_ref()
                            .map(|ends| ends[row])
                            .map(|[low, high]| ((low..=high).contains(&numbers[row]), high - low)),
                    );
                    if let Target::Numbers(all) = &mut graded.target {
                        all.push(label);
                    }
                }
            }
        }
        for &row in &rows {
            if let Some(id) = self.tasks.as_ref().and_then(|(ids, _)| ids.get(row)) {
                graded.tasks.entry(id.into()).or_default().push(graded.weights.len());
            }
            graded.weights.push(weight(row));
        }
        Ok(())
    }

    /// The scores of the rows that have a label. They include the `coverage` that was reached, if the model can give that.
    pub fn score(
        &self,
        labels: &Labels,
        weights: Option<&[f64]>,
        coverage: f64,
        run: &Run,
    ) -> Result<Scores> {
        let mut graded = Graded::new(self.model.coding()?);
        self.grade(labels, weights, self.model.coverage_to_score(coverage, run)?, &mut graded, run)?;
        graded.finish()
    }
}

impl crate::model::FittedModel {
    /// This `coverage`, or with a warning `None` if the model cannot give it.
    #[doc(hidden)]
    pub fn coverage_to_score(&self, coverage: f64, run: &Run) -> Result<Option<f64>> {
        crate::uncertainty::ErrorModel::check_range(coverage)?;
        Ok(self.obstacle(coverage).map_or(Some(coverage), |why| {
            run.warn(&format!("the coverage is not scored, since {why}"));
            None
        }))
    }
}

impl Graded {
    /// The scores of rows that are independent of each other.
    pub fn finish(&self) -> Result<Scores> {
        ensure!(
            self.rows() > 0,
            Input,
            "no row has a label, so there is nothing to score; give labels for some rows"
        );
        Ok(self.scores(None))
    }
}

/// Each row's position among the `classes`. One that the model lacks is added to them, and is always an error.
fn class_codes(given: &Categories, coding: &TargetCoding, classes: &mut Vec<String>) -> Result<Vec<u32>> {
    let mut positions = Vec::new();
    for level in given.levels() {
        let alone = Labels::Classes(Categories::from_codes(vec![level.clone()], vec![0], given.kind())?);
        positions.push(match coding.encode(&alone) {
            Ok(Target::Classes { codes, .. }) => codes[0],
            _ => classes.iter().position(|class| class == level).unwrap_or_else(|| {
                classes.push(level.clone());
                classes.len() - 1
            }) as u32,
        });
        let (known, strange) = (coding.outputs(), classes.len() - coding.outputs());
        ensure!(
            strange <= known.max(100),
            Input,
            "the labels have many classes that the model lacks, such as {level:?}; check that they are the right column"
        );
    }
    Ok(given.codes().iter().map(|&code| positions.get(code as usize).copied().unwrap_or(MISSING)).collect())
}
