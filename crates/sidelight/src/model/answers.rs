//! What a model says of rows: its predictions, how sure it is of them, why, and whether it still holds.

use super::{Check, Explanation, FittedModel, Predictions, Serving, SideModel, SignalEvidence, WordEffect};
use crate::data::{Categories, Labels, Shaped, Table};
use crate::uncertainty::Scores;
use crate::{Result, Run};

impl SideModel {
    /// Predicts each row. Named columns are found by name, and other columns are ignored.
    pub fn predict(&self, rows: &Table<'_>, run: &Run) -> Result<Predictions> {
        self.predict_pooled(rows, run)
    }

    /// For each row, the ends of an interval that holds its label with about the probability `coverage`.
    ///
    /// It comes from the errors on rows that the fit held out, and is wider where those were larger and far from the data.
    ///
    /// ```
    /// use sidelight::{Labels, Run, SideData, SideOptions, Table, fit_side};
    ///
    /// let wave = |speed: f64| (0..200).map(move |row| (speed * f64::from(row)).sin());
    /// let inputs = Table::from_columns([("load", wave(1.0).collect::<Vec<_>>().into()), ("hum", wave(2.7).collect::<Vec<_>>().into())])?;
    /// let noise = (0..200).map(|row| f64::from(row * row).sin());
    /// let wear = Labels::Numbers(wave(1.0).zip(noise).map(|(load, noise)| 5.0 * load + noise).collect());
    /// let (run, new) = (Run::new(), Table::from_f64(&[0.5, 0.0], 1, 2)?);
    /// let model = fit_side(&SideData::new(&inputs).labels(&wear), &SideOptions::default(), &run)?;
    ///
    /// let [low, high] = model.predict_interval(&new, 0.9, &run)?[0];
    /// assert!(low < 2.5 && 2.5 < high && high - low < 3.0);
    /// let why = model.explain(&new, None, &run)?;
    /// assert_eq!(why.values.shape(), [1, 2, 1]);
    /// assert!(why.values[0] > 2.0 && why.values[1].abs() < 0.2);
    /// assert!(model.feature_importances(&run)?[0] > 0.9);
    /// assert!(model.check(&inputs, &run)?.ok);
    /// assert_eq!(model.score(&inputs, &wear, 0.9, &run)?.rows, 200);
    /// # Ok::<(), sidelight::Error>(())
    /// ```
    pub fn predict_interval(&self, rows: &Table<'_>, coverage: f64, run: &Run) -> Result<Vec<[f64; 2]>> {
        Serving::pooled(self, rows).intervals(coverage, run)
    }

    /// `rows × classes`: whether each class is in a set that holds the row's label with about the probability
    /// `coverage`. The most probable class always is.
    pub fn predict_set(&self, rows: &Table<'_>, coverage: f64, run: &Run) -> Result<Shaped<bool, 2>> {
        Serving::pooled(self, rows).sets(coverage, run)
    }

    /// What each input column adds to each row's score, against rows like those of the fit or against a sample of the `background`.
    /// It is exact for linear parts and for trees on the columns, and a seeded estimate for the rest.
    pub fn explain(
        &self,
        rows: &Table<'_>,
        background: Option<&Table<'_>>,
        run: &Run,
    ) -> Result<Explanation> {
        Serving::pooled(self, rows).explain(background, run)
    }

    /// The words behind the prediction of one of the `rows`, the largest effect first. Each costs a prediction without it.
    pub fn explain_words(&self, rows: &Table<'_>, row: usize, run: &Run) -> Result<Vec<WordEffect>> {
        Serving::pooled(self, rows).words(row, run)
    }

    /// Where in the signals of one of the `rows` the evidence for its prediction lies: along each, and by band.
    pub fn explain_signals(&self, rows: &Table<'_>, row: usize, run: &Run) -> Result<Vec<SignalEvidence>> {
        Serving::pooled(self, rows).signals(row, run)
    }

    /// Which columns of these rows differ from those of the fit, how, and whether that matters.
    pub fn check(&self, rows: &Table<'_>, run: &Run) -> Result<Check> {
        self.0.check(rows, None, run)
    }

    /// The usual measures on the rows that have a label, with the share that intervals or sets of this `coverage` hold.
    pub fn score(&self, rows: &Table<'_>, labels: &Labels, coverage: f64, run: &Run) -> Result<Scores> {
        Serving::pooled(self, rows).score(labels, None, coverage, run)
    }
}

impl FittedModel {
    /// Predicts each row with its task's model. `task` may be left out unless the model has several tasks.
    ///
    /// A row's prediction depends on that row alone. A task that the model has not seen gets the pooled model and a
    /// warning, unless [`new_tasks`](crate::TaskModel::new_tasks) says to adapt to it.
    pub fn predict(&self, rows: &Table<'_>, task: Option<&Categories>, run: &Run) -> Result<Predictions> {
        Serving::new(self, rows, task, run)?.predict(run)
    }

    /// Predicts each row with the pooled model, which is for a task about which nothing is known.
    pub fn predict_pooled(&self, rows: &Table<'_>, run: &Run) -> Result<Predictions> {
        Serving::pooled(self, rows).predict(run)
    }

    /// As for a [side model](SideModel::predict_interval). It is wider for a task with few labels or none.
    pub fn predict_interval(
        &self,
        rows: &Table<'_>,
        task: Option<&Categories>,
        coverage: f64,
        run: &Run,
    ) -> Result<Vec<[f64; 2]>> {
        Serving::new(self, rows, task, run)?.intervals(coverage, run)
    }

    /// As for a [side model](SideModel::predict_set).
    pub fn predict_set(
        &self,
        rows: &Table<'_>,
        task: Option<&Categories>,
        coverage: f64,
        run: &Run,
    ) -> Result<Shaped<bool, 2>> {
        Serving::new(self, rows, task, run)?.sets(coverage, run)
    }

    /// As for a [side model](SideModel::explain), with each task's own effect and whom it learned from.
    pub fn explain(
        &self,
        rows: &Table<'_>,
        task: Option<&Categories>,
        background: Option<&Table<'_>>,
        run: &Run,
    ) -> Result<Explanation> {
        Serving::new(self, rows, task, run)?.explain(background, run)
    }

    /// As for a [side model](SideModel::explain_words), under the model of the row's task.
    pub fn explain_words(
        &self,
        rows: &Table<'_>,
        task: Option<&Categories>,
        row: usize,
        run: &Run,
    ) -> Result<Vec<WordEffect>> {
        Serving::new(self, rows, task, run)?.words(row, run)
    }

    /// As for a [side model](SideModel::explain_signals), under the model of the row's task.
    pub fn explain_signals(
        &self,
        rows: &Table<'_>,
        task: Option<&Categories>,
        row: usize,
        run: &Run,
    ) -> Result<Vec<SignalEvidence>> {
        Serving::new(self, rows, task, run)?.signals(row, run)
    }

    /// As for a [side model](SideModel::score), and for each task.
    pub fn score(
        &self,
        rows: &Table<'_>,
        task: Option<&Categories>,
        labels: &Labels,
        coverage: f64,
        run: &Run,
    ) -> Result<Scores> {
        Serving::new(self, rows, task, run)?.score(labels, None, coverage, run)
    }
}
