//! Rows that are all at hand, converted to the [`Problem`] that patterns and learners take.

use std::borrow::Cow;

use crate::data::{
    ClassWeight, Labels, Table, Target, TargetCoding, check_finite, check_no_placeholder, row_weights,
};
use crate::features::{LabelSample, Preprocessor, RareValues, prepare_side};
use crate::fit::{CountedRows, Dataset};
use crate::learners::TrainingRows;
use crate::model::{FittedModel, Parts, SideModel, SinglePart};
use crate::profile::{Profile, ProfileSample};
use crate::search::{ChosenPooled, Options, with_dependence};
use crate::side::{Pattern, Problem};
use crate::{Error, Result, Run, ensure};

/// [`Dataset`] with its inputs, labels and side data coded.
pub struct Coded {
    /// The map that made the features.
    pub preprocessor: Preprocessor,
    /// The map that made the target, if there are labels.
    pub coding: Option<TargetCoding>,
    rows: Problem<'static>,
    /// There is one if there are labels.
    profile: Option<Profile>,
}

impl Coded {
    /// Checks the data, and learns its features and its classes.
    pub fn new(data: &Dataset<'_>, options: &Options, run: &Run) -> Result<Self> {
        Self::after(None, data, options, run)
    }

    /// The same, but with the features, the classes and the profile of an `earlier` model, if there is one.
    pub(super) fn after(
        earlier: Option<&FittedModel>,
        data: &Dataset<'_>,
        options: &Options,
        run: &Run,
    ) -> Result<Self> {
        Self::check(data)?;
        let weights = sample_weights(data)?;
        let counted = CountedRows::of(weights.as_deref());
        let labels = data.labels.map(|labels| counted.labels(labels));
        let coding = match (earlier, &labels) {
            (Some(model), _) => Some(model.coding()?.clone()),
            (None, Some(labels)) => {
                let coding = code_labels(labels, &options.classes, data.is_held())
                    .map_err(|error| counted.in_table(error))?;
                Some(coding.signed_if(options.allow_negative))
            }
            (None, None) => None,
        };
        let target =
            coding.as_ref().zip(labels.as_ref()).map(|(coding, labels)| coding.encode(labels)).transpose()?;
        let own = data.sample_weight.map(|weights| counted.values(weights));
        let label_weights = match target.as_ref().zip(coding.as_ref()) {
            Some((target, coding)) => class_weights(target, coding, &options.class_weight, own.as_deref())?,
            None => None,
        };

        let groups = data.groups.map(|groups| counted.ids(groups));
        let rare_values = RareValues::of_model(options.retain_rows);
        let (preprocessor, (features, sparse), profile) = counted.with(data.inputs, |inputs| {
            if let Some(model) = earlier {
                let preprocessor = Preprocessor { learned: None, ..model.preprocessor().clone() };
                let views = preprocessor.views(inputs, run)?;
                return Ok((preprocessor, views, model.profile.clone()));
            }
            let preprocessor = Preprocessor::fit(inputs, labels.as_ref(), groups.as_ref(), rare_values, run)?
                .with_types_of(data.side);
            let views = preprocessor.views(inputs, run)?;
            let profile = coding.as_ref().map(|_| {
                Profile::fit(&preprocessor, &ProfileSample::of_table(inputs, &preprocessor, run), run)
            });
            Ok((preprocessor, views, profile.transpose()?))
        })?;
        let prepare =
            |side: &Table<'_>| prepare_side(side, &Pattern::side_use(options.pattern.as_deref(), side), run);
        let affords_sparse = preprocessor.affords_sparse(coding.as_ref().map_or(1, TargetCoding::outputs));
        let mut rows = Problem {
            tails: preprocessor.tails().into(),
            layout: Some(preprocessor.layout().into()),
            sparse: sparse.filter(|_| affords_sparse).map(Cow::Owned),
            table_rows: counted.positions().map(|rows| rows.to_vec().into()),
            image: preprocessor.image_shape(),
            target: target.map(Cow::Owned),
            weights: weights
                .as_ref()
                .map(|weights| counted.values(weights))
                .filter(|own| own.iter().any(|&weight| weight != 1.0))
                .map(Cow::Owned),
            label_weights: label_weights.map(Cow::Owned),
            side: data.side.map(|side| counted.with(side, prepare)).transpose()?.map(Cow::Owned),
            groups: groups.map(Cow::Owned),
            sequence: data.sequence.map(|sequence| Cow::Owned(counted.ids(sequence))),
            time: data.time.map(|time| counted.values(time).into()),
            ..Problem::of(Cow::Owned(features))
        };
        let reads_order = data.sequence.is_some() || options.patterns().any(Pattern::reads_order);
        if let Some(weights) = weights.filter(|_| reads_order && counted.positions().is_some()) {
            rows = with_places_kept(&rows, data, weights);
        }
        let rows = with_dependence(rows, options, reads_order);
        Ok(Self { preprocessor, coding, rows, profile })
    }

    /// The model that takes the user's columns and gives the user's labels.
    pub fn model(&self, chosen: ChosenPooled, options: &Options) -> SideModel {
        let ChosenPooled { encoders, predictor, learned, losses, recipe, search, out_of_fold, reliability } =
            chosen;
        let single = SinglePart {
            preprocessor: Preprocessor { learned, ..self.preprocessor.clone() },
            encoders,
            predictor: Some(predictor),
            coding: self.coding.clone(),
            has_learned: recipe.shapes_representation(true),
            options: options.clone(),
            recipe,
            losses,
            has_effect: false,
            label_totals: Vec::new(),
            latest_label: None,
        };
        SideModel(FittedModel {
            search,
            out_of_fold: out_of_fold.into(),
            profile: self.profile.clone(),
            reliability,
            ..FittedModel::new(Parts::Single(single))
        })
    }

    /// The rows as the patterns and the search take them.
    pub fn problem(&self) -> Problem<'_> {
        let classes =
            self.coding.as_ref().and_then(TargetCoding::classes).map_or(&[][..], |(classes, _)| classes);
        Problem { classes, ..self.rows.view() }
    }

    /// Refuses what one model for all rows cannot take.
    pub(super) fn check(data: &Dataset<'_>) -> Result<()> {
        data.check_lengths()?;
        ensure!(
            data.task.is_none() && data.encoder.is_none(),
            Options,
            "this fits one model for all rows; for tasks or a fitted encoder, call fit_tasks"
        );
        if let Some(row) = data.time.and_then(|time| time.iter().position(|time| !time.is_finite())) {
            let problem = "the time is missing or infinite; give every row a time".into();
            return Err(Error::Cell { column: "of times".into(), row, problem });
        }
        Ok(())
    }
}

/// The checked weight of each row, if any are given.
fn sample_weights(data: &Dataset<'_>) -> Result<Option<Vec<f32>>> {
    let Some(given) = data.sample_weight else { return Ok(None) };
    let is_labelled = |row: usize| data.labels.is_none_or(|labels| labels.is_given(row));
    let any = (0..given.len()).any(is_labelled);
    let marks = (0..given.len()).map(|row| if is_labelled(row) || !any { 0.0 } else { f32::NAN });
    let coding = TargetCoding::Numbers { mean: 0.0, scale: 1.0, floor: None };
    row_weights(
        &Target::new(coding.likelihood(), marks.collect()),
        &coding,
        &ClassWeight::Uniform,
        Some(given),
    )
}

/// The coding of `labels`, unless they are unfit to learn from. Held labels `were_judged` as they came.
fn code_labels(labels: &Labels, expected: &[String], were_judged: bool) -> Result<TargetCoding> {
    match labels {
        Labels::Classes(classes) => {
            check_no_placeholder(
                classes.levels().iter().zip(classes.counts()),
                classes.kind(),
                classes.len(),
            )?;
        }
        Labels::Numbers(_) if were_judged => {}
        Labels::Numbers(numbers) => {
            check_finite(numbers)?;
            LabelSample::of(numbers, None)?
                .bounds()
                .iter()
                .try_for_each(|bounds| bounds.check(Some(labels)))?;
        }
    }
    let coding = TargetCoding::fit(labels, expected)?;
    coding.check_size(TrainingRows::scored(labels.given(), labels.len())).map(|()| coding)
}

/// The factor that each row's class puts on its `own` weight, unless classes count alike.
fn class_weights(
    target: &Target,
    coding: &TargetCoding,
    class_weight: &ClassWeight,
    own: Option<&[f64]>,
) -> Result<Option<Vec<f32>>> {
    let both =
        row_weights(target, coding, class_weight, own)?.filter(|_| *class_weight != ClassWeight::Uniform);
    let factor = |(row, both): (usize, f32)| both / own.map_or(1.0, |own| own[row] as f32);
    Ok(both.map(|both| both.into_iter().enumerate().map(factor).collect()))
}

/// The `counted` rows, with a stand-in for each row of weight 0. Without it, the rows on either side would follow each other.
fn with_places_kept(counted: &Problem<'static>, data: &Dataset<'_>, weights: Vec<f32>) -> Problem<'static> {
    let mut sources = vec![0; weights.len()];
    counted
        .table_rows
        .iter()
        .flat_map(|rows| rows.iter())
        .zip(0..)
        .for_each(|(&row, source)| sources[row] = source);
    let all = counted.take_rows(&sources);
    let is_stand_in = |row: usize| weights[row] == 0.0;
    let stand_ins: Vec<usize> = (0..weights.len()).filter(|&row| is_stand_in(row)).collect();
    let blanked = |side: &Table<'_>| side.hiding(is_stand_in);
    Problem {
        table_rows: None,
        target: all.target.as_ref().map(|target| Cow::Owned(target.hiding(&stand_ins))),
        side: all.side.as_deref().map(blanked).map(Cow::Owned),
        groups: data.groups.map(|groups| Cow::Owned(groups.unified().into_owned())),
        sequence: data.sequence.map(|sequence| Cow::Owned(sequence.unified().into_owned())),
        time: data.time.map(|time| time.to_vec().into()),
        weights: Some(weights.into()),
        ..all
    }
}
