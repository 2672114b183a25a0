//! Fits several targets of the same rows.
//!
//! Each target gets a model of its own, and they share two things. Without tasks, the columns are encoded once. And a target
//! that lacks labels where others have them takes those as side data: a teacher then labels its other rows, and the search says
//! how far to trust that. Where all targets have the same rows, that costs four times the time for about 1% of the loss
//! (`benchmarks/targets.py`), so it is not done.

use std::cmp::Reverse;

use super::{Dataset, SharedColumns, fit_side, fit_tasks};
use crate::data::{Labels, Table, Targets};
use crate::model::{Model, MultiTargetModel};
use crate::search::{Options, UNLABELLED_SHARE};
use crate::{Error, Result, Run, ensure};

/// As [`fit_side`], for several targets. The `data` has no labels of its own.
///
/// ```
/// use sidelight::{Dataset, Labels, Options, Run, Table, Targets, fit_side_targets};
///
/// // The moisture of 100 samples is known, and the protein of the first 20.
/// let reading: Vec<f64> = (0..100).map(|row| f64::from(row).sin()).collect();
/// let moisture = Labels::Numbers(reading.iter().map(|reading| 2.0 * reading).collect());
/// let protein = Labels::Numbers((0..100).map(|row| if row < 20 { -reading[row] } else { f64::NAN }).collect());
/// let targets = Targets::new([("moisture", moisture), ("protein", protein)])?;
/// let inputs = Table::from_f64(&reading, 100, 1)?;
///
/// let model = fit_side_targets(&Dataset::new(&inputs), &targets, &Options::default(), &Run::new())?;
///
/// let predicted = model.target("protein")?.predict(&Table::from_f64(&[0.5], 1, 1)?, None, &Run::new())?;
/// assert!((predicted.numbers().unwrap()[0] + 0.5).abs() < 0.05);
/// # Ok::<(), sidelight::Error>(())
/// ```
pub fn fit_side_targets(
    data: &Dataset<'_>,
    targets: &Targets,
    options: &Options,
    run: &Run,
) -> Result<MultiTargetModel> {
    options.check(false)?;
    fit_each(data, targets, options, run, &|data, options, run| fit_side(data, options, run).map(Model::from))
}

/// As [`fit_tasks`], for several targets. The `data` has no labels of its own.
pub fn fit_task_targets(
    data: &Dataset<'_>,
    targets: &Targets,
    options: &Options,
    run: &Run,
) -> Result<MultiTargetModel> {
    options.check(true)?;
    fit_each(data, targets, options, run, &|data, options, run| {
        fit_tasks(data, options, run).map(Model::from)
    })
}

type Fit<'a> = dyn Fn(&Dataset<'_>, &Options, &Run) -> Result<Model> + 'a;

fn fit_each(
    data: &Dataset<'_>,
    targets: &Targets,
    options: &Options,
    run: &Run,
    fit: &Fit<'_>,
) -> Result<MultiTargetModel> {
    check_rows(data, targets)?;
    let names = targets.names();
    let labels: Vec<Option<&Labels>> = targets.labels().iter().map(Some).collect();
    if let Some(empty) = targets.labels().iter().position(|own| own.given() == 0) {
        let name = &names[empty];
        return Err(Error::Input(format!("target {name:?} has no labels; label some rows, or leave it out")));
    }
    // A rare tag may be on none of the labelled rows.
    let classes = targets.tag_classes().filter(|_| options.classes.is_empty());
    let options = &Options { classes: classes.unwrap_or_else(|| options.classes.clone()), ..options.clone() };

    // The first fit encodes the columns, and labels tell a row number from a quantity, so it is the one with most.
    let mut order: Vec<usize> = (0..names.len()).collect();
    order.sort_by_key(|&target| Reverse(targets.labels()[target].given()));
    let others_know_more = others_know_more(data, targets);
    let columns = SharedColumns::default();
    let mut models = vec![None; names.len()];
    for target in order {
        let is_helped = takes_further_side(data, options) && others_know_more[target];
        let side = is_helped.then(|| side_with_others(data.side, names, &labels, target)).transpose()?;
        let own = Dataset {
            shared: Some(&columns),
            ..data.labels(labels[target]).side(side.as_ref().or(data.side))
        };
        let options = &Options { side_has_targets: is_helped, ..options.clone() };
        let seconds = options.time_limit.map(|seconds| seconds / names.len() as f64);
        let mut model = for_target(&names[target], &run.within(seconds), |run| fit(&own, options, run))?;
        model.columns.label = Some(names[target].clone());
        models[target] = Some(model);
    }
    MultiTargetModel::new(names.to_vec(), models.into_iter().flatten().collect())
}

impl MultiTargetModel {
    /// As [`FittedModel::partial_fit`](crate::FittedModel::partial_fit), for rows that have labels of any of the `targets`.
    pub fn partial_fit(&mut self, data: &Dataset<'_>, targets: Option<&Targets>, run: &Run) -> Result<()> {
        targets.map(|targets| check_rows(data, targets)).transpose()?;
        let names = self.names();
        let labels = targets.map_or(Ok(vec![None; names.len()]), |targets| targets.in_order_of(names))?;
        let update = |(target, model): (usize, &Model)| {
            let side = later_side(model, data, names, &labels, target)?;
            let own = data.labels(labels[target]).side(side.as_ref().or(data.side));
            for_target(&names[target], run, |run| model.updated(&own, run).map(Model::from))
        };
        let models = self.models().iter().enumerate().map(update).collect::<Result<_>>()?;
        *self = Self::new(names.to_vec(), models)?;
        Ok(())
    }
}

fn check_rows(data: &Dataset<'_>, targets: &Targets) -> Result<()> {
    ensure!(data.labels.is_none(), Options, "the labels of several targets are given apart from the dataset");
    data.labels(targets.labels().first()).check_lengths()
}

/// Whether columns may be added to the side data. A pattern or a recipe that the user names means their own.
fn takes_further_side(data: &Dataset<'_>, options: &Options) -> bool {
    let is_plain = |side: &Table<'_>| side.sparse().is_none() && side.image_shape().is_none();
    options.pattern.is_none()
        && options.blend.is_none()
        && data.encoder.is_none()
        && data.side.is_none_or(is_plain)
}

/// For each target, whether enough rows lack its label and have one of another, for the search to try a teacher.
fn others_know_more(data: &Dataset<'_>, targets: &Targets) -> Vec<bool> {
    let all = targets.labels();
    let counted = || (0..data.inputs.rows()).filter(|&row| data.weight(row) > 0.0);
    let any = counted().filter(|&row| all.iter().any(|labels| labels.is_given(row))).count();
    let lacks_enough = |labels: &Labels| {
        let own = counted().filter(|&row| labels.is_given(row)).count();
        (any - own) as f64 >= UNLABELLED_SHARE * own as f64
    };
    all.iter().map(lacks_enough).collect()
}

/// What the column of a target is called in the side data of the others.
fn side_name(target: &str) -> String {
    format!("target {target}")
}

/// The user's `side` data, and beside it the `labels` of all targets but this one.
fn side_with_others(
    side: Option<&Table<'_>>,
    names: &[String],
    labels: &[Option<&Labels>],
    target: usize,
) -> Result<Table<'static>> {
    let others = names.iter().zip(labels).enumerate().filter(|(other, _)| *other != target);
    let columns = others.filter_map(|(_, (name, labels))| Some((side_name(name), (*labels)?.to_column())));
    match side {
        Some(side) => side.with_columns(columns),
        None => Table::from_columns(columns),
    }
}

/// The side data of later rows for a `model` that took the other targets as side data; `None` for any other.
fn later_side(
    model: &Model,
    data: &Dataset<'_>,
    names: &[String],
    labels: &[Option<&Labels>],
    target: usize,
) -> Result<Option<Table<'static>>> {
    let Some(held) = model.held.get().and_then(|held| held.rows.side.as_ref()) else { return Ok(None) };
    let own_columns = model.given_side_names(names).len();
    if own_columns == held.columns() || held.names().is_none() {
        return Ok(None);
    }
    let rows = data.inputs.rows();
    let unlabelled = Labels::Numbers(vec![f64::NAN; rows]);
    let labels: Vec<_> = labels.iter().map(|own| own.or(Some(&unlabelled))).collect();
    let blank = (data.side.is_none() && own_columns > 0).then(|| {
        held.take_rows(&vec![0; rows]).take_columns_hiding(&(0..own_columns).collect::<Vec<_>>(), |_| true)
    });
    side_with_others(data.side.or(blank.as_ref()), names, &labels, target).map(Some)
}

impl crate::FittedModel {
    /// The names of the side columns that it holds, less those that are other `targets`.
    #[doc(hidden)]
    pub fn given_side_names(&self, targets: &[String]) -> Vec<String> {
        let added: Vec<String> = targets.iter().map(|target| side_name(target)).collect();
        self.side_names().unwrap_or_default().into_iter().filter(|name| !added.contains(name)).collect()
    }
}

/// Does `work` for the target with this `name`, which its warnings and errors then give.
fn for_target<T>(name: &str, run: &Run, work: impl FnOnce(&Run) -> Result<T>) -> Result<T> {
    let named = format!("target {name:?}");
    let outer = run.clone();
    let start = named.clone();
    let run = run.clone().on_warning(move |message| outer.warn(&format!("{start}: {message}")));
    work(&run).map_err(|error| match error {
        Error::Cell { column, row, problem } if column == "of labels" => {
            Error::Cell { column: format!("{name:?}"), row, problem }
        }
        Error::Input(problem) => Error::Input(format!("{named}: {problem}")),
        Error::Options(problem) => Error::Options(format!("{named}: {problem}")),
        Error::Limit(problem) => Error::Limit(format!("{named}: {problem}")),
        other => other,
    })
}
