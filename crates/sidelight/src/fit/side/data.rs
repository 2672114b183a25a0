//! What a side model is fitted on, and its conversion to a [`Problem`].

use std::borrow::Cow;

use crate::data::{
    Categories, ClassWeight, Labels, Table, Target, TargetCoding, check_no_placeholder, row_weights,
};
use crate::features::{Preprocessor, Statistics};
use crate::matrix::Matrix;
use crate::model::SideModel;
use crate::search::{ChosenSide, SideOptions};
use crate::side::Problem;
use crate::{Error, Result, Run, ensure};

/// Inputs and whatever else is known of each row. Everything is by row, and may have gaps.
#[derive(Debug, Clone, Copy)]
pub struct SideData<'a> {
    inputs: &'a Table<'a>,
    labels: Option<&'a Labels>,
    side: Option<&'a Table<'a>>,
    groups: Option<&'a Categories>,
    sequence: Option<&'a Categories>,
    time: Option<&'a [f64]>,
    sample_weight: Option<&'a [f64]>,
}

impl<'a> SideData<'a> {
    /// The inputs, which prediction will need too.
    pub fn new(inputs: &'a Table<'a>) -> Self {
        Self {
            inputs,
            labels: None,
            side: None,
            groups: None,
            sequence: None,
            time: None,
            sample_weight: None,
        }
    }

    /// What is to be predicted.
    pub fn labels(self, labels: impl Into<Option<&'a Labels>>) -> Self {
        Self { labels: labels.into(), ..self }
    }

    /// The columns that exist at training time only.
    pub fn side(self, side: impl Into<Option<&'a Table<'a>>>) -> Self {
        Self { side: side.into(), ..self }
    }

    /// Each row's group, such as its patient. A group never straddles a fold.
    pub fn groups(self, groups: impl Into<Option<&'a Categories>>) -> Self {
        Self { groups: groups.into(), ..self }
    }

    /// Each row's episode. A row's action leads to the next row of its episode.
    pub fn sequence(self, sequence: impl Into<Option<&'a Categories>>) -> Self {
        Self { sequence: sequence.into(), ..self }
    }

    /// Each row's place in its episode; by default, row order. Each fold is then one stretch of time.
    pub fn time(self, time: impl Into<Option<&'a [f64]>>) -> Self {
        Self { time: time.into(), ..self }
    }

    /// How much each row counts.
    pub fn sample_weight(self, sample_weight: impl Into<Option<&'a [f64]>>) -> Self {
        Self { sample_weight: sample_weight.into(), ..self }
    }

    fn check(&self) -> Result<()> {
        let rows = self.inputs.rows();
        let lengths = [
            ("the labels have", self.labels.map(Labels::len)),
            ("the side data has", self.side.map(Table::rows)),
            ("groups has", self.groups.map(Categories::len)),
            ("sequence has", self.sequence.map(Categories::len)),
            ("time has", self.time.map(<[f64]>::len)),
            ("sample_weight has", self.sample_weight.map(<[f64]>::len)),
        ];
        for (what, length) in lengths {
            let length = length.unwrap_or(rows);
            ensure!(
                length == rows,
                Input,
                "{what} {length} rows but the inputs have {rows}; give one for each row"
            );
        }
        if let Some(row) = self.time.and_then(|time| time.iter().position(|time| !time.is_finite())) {
            let problem = "the time is missing or infinite; give every row a time".into();
            return Err(Error::Cell { column: "of times".into(), row, problem });
        }
        // This refuses infinite side values, whether or not a pattern would read them.
        self.side.map_or(Ok(()), |side| Statistics::of(side).map(drop))
    }
}

/// [`SideData`] with its inputs and labels coded.
pub struct Coded<'a> {
    data: SideData<'a>,
    /// The map that made the features.
    pub preprocessor: Preprocessor,
    /// The map that made the target, if there are labels.
    pub coding: Option<TargetCoding>,
    features: Matrix,
    target: Option<Target>,
    weights: Option<Vec<f32>>,
    class_weights: Option<Vec<f32>>,
}

impl<'a> Coded<'a> {
    /// Checks the data, and learns its scaling and its classes.
    pub fn new(data: &SideData<'a>, class_weight: &ClassWeight, run: &Run) -> Result<Self> {
        data.check()?;
        let preprocessor = Preprocessor::fit_inputs(data.inputs, data.labels, run)?;
        if let Some(Labels::Classes(classes)) = data.labels {
            check_no_placeholder(
                classes.levels().iter().zip(classes.counts()),
                classes.kind(),
                classes.len(),
            )?;
        }
        let coding = data.labels.map(TargetCoding::fit).transpose()?;
        let target =
            coding.as_ref().zip(data.labels).map(|(coding, labels)| coding.encode(labels)).transpose()?;
        let (weights, class_weights) = match (&target, &coding) {
            (Some(target), Some(coding)) => {
                let own = row_weights(target, coding, &ClassWeight::Uniform, data.sample_weight)?;
                let both = row_weights(target, coding, class_weight, data.sample_weight)?;
                let factor =
                    |(row, both): (usize, f32)| both / own.as_ref().map_or(1.0, |own| own[row].max(1e-30));
                let factors = both.filter(|_| *class_weight != ClassWeight::Uniform);
                let factors = factors.map(|both| both.into_iter().enumerate().map(factor).collect());
                (own, factors)
            }
            _ => {
                let every_row = Target::Numbers(vec![0.0; data.inputs.rows()]);
                let coding = TargetCoding::Numbers { mean: 0.0, scale: 1.0 };
                (row_weights(&every_row, &coding, &ClassWeight::Uniform, data.sample_weight)?, None)
            }
        };
        let features = preprocessor.transform(data.inputs)?;
        Ok(Self { data: *data, preprocessor, coding, features, target, weights, class_weights })
    }

    /// The model that takes the user's columns and gives the user's labels.
    pub fn model(&self, chosen: ChosenSide, options: &SideOptions) -> SideModel {
        let ChosenSide { encoders, predictor, losses, recipe, search, out_of_fold } = chosen;
        SideModel {
            preprocessor: self.preprocessor.clone(),
            encoders,
            predictor: Some(predictor),
            coding: self.coding.clone(),
            has_learned: recipe.shapes_representation(true),
            options: options.clone(),
            recipe,
            search,
            out_of_fold: out_of_fold.into(),
            losses,
        }
    }

    /// The rows as the patterns and the search take them.
    pub fn problem(&self) -> Problem<'_> {
        Problem {
            image: self.preprocessor.image_shape(),
            target: self.target.as_ref().map(Cow::Borrowed),
            classes: match &self.coding {
                Some(TargetCoding::Classes { classes, .. }) => classes,
                _ => &[],
            },
            weights: self.weights.as_deref().map(Cow::Borrowed),
            label_weights: self.class_weights.as_deref().map(Cow::Borrowed),
            side: self.data.side.map(Cow::Borrowed),
            groups: self.data.groups.map(Cow::Borrowed),
            sequence: self.data.sequence.map(Cow::Borrowed),
            time: self.data.time.map(Cow::Borrowed),
            ..Problem::new(&self.features)
        }
    }
}
