//! From the user's labels to those of a [likelihood](crate::likelihood), and from a model's scores back.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::{Categories, KnownValues, Labels, MISSING, ValueKind, check_finite, limits, natural_order};
use crate::likelihood::{Distribution, Family, Favours, MeanMap, Scoring, Target, Tweedie};
use crate::matrix::Matrix;
use crate::{Error, Result, ensure};

/// How labels map to the numbers that are learned; a model keeps it to map predictions back.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TargetCoding {
    /// Class `i` is `classes[i]`.
    Classes {
        /// In natural order.
        classes: Vec<String>,
        /// The type that they came in.
        kind: ValueKind,
        /// If present, a row is not simply given its most probable class.
        favours: Option<Favours>,
    },
    /// The label is `mean + scale · target`.
    Numbers {
        /// The labels' mean.
        mean: f64,
        /// Their standard deviation, or 1 if they are all equal.
        scale: f64,
        /// If no label was negative, predictions bend towards 0 below this.
        floor: Option<f64>,
    },
    /// The label is `mean` times an amount of the `likelihood`, which has a log link.
    Amounts {
        /// The labels' mean.
        mean: f64,
        /// Their standard deviation. It only serves to judge later labels, and to measure errors.
        deviation: f64,
        /// How amounts become working labels.
        likelihood: Tweedie,
        /// How scores become means.
        map: MeanMap,
    },
}

crate::data::named_choices!(Distribution => "distribution");

/// The user's units of numbers, as [`TargetCoding::Numbers`] has them.
#[derive(Debug, Clone, Copy)]
pub struct Units {
    pub mean: f64,
    pub scale: f64,
    pub floor: Option<f64>,
}

impl Units {
    pub fn standardised(self, number: f64) -> f64 {
        (number - self.mean) / self.scale
    }

    /// The inverse of [`standardised`](Self::standardised).
    pub fn restored(self, standardised: f64) -> f64 {
        self.mean + self.scale * standardised
    }

    /// Below the floor `k`, a prediction `y` becomes `k² / (2k − y)`, which has the same slope there and never reaches 0.
    pub fn kept_positive(self, number: f64) -> f64 {
        match self.floor {
            Some(floor) if number < floor => floor * floor / (2.0 * floor - number),
            _ => number,
        }
    }

    /// The number that is predicted for this standardised `mean`.
    pub fn predicted(self, mean: f32) -> f64 {
        self.kept_positive(self.restored(mean.into()))
    }
}

impl TargetCoding {
    /// For the classes of some `labels`, of which there is at least one. The `expected` classes need no label.
    pub fn of_classes(labels: &Categories, expected: &[String]) -> Result<Self> {
        let classes = with_expected(labels, expected)?;
        let count = classes.len();
        let only = &classes[0];
        ensure!(
            count > 1,
            Input,
            "the labels have only one class, {only:?}; label rows of another class, since an empty cell is no label"
        );
        let most = limits::CLASSES;
        ensure!(
            count <= most,
            Limit,
            "the labels have {count} classes and the limit is {most}; if they are numbers, use regression"
        );
        Ok(Self::Classes { classes, kind: labels.kind(), favours: None })
    }

    /// For this many labels, with this `mean`, this standard deviation and this `least` one.
    pub fn of_numbers(count: f64, mean: f64, spread: f64, least: f64) -> Self {
        // Labels that are as often negative as positive are all positive by chance once in 256 sets of eight.
        let is_positive = least >= 0.0 && count >= 8.0;
        // The bend is below every label, and too near 0 to spoil a linear law.
        let floor = is_positive.then_some((0.5 * least).min(0.25 * spread.max(1e-3 * least)));
        Self::Numbers { mean, scale: if spread > 1e-14 * mean.abs() { spread } else { 1.0 }, floor }
    }

    /// The same with no floor if `may_be_negative`.
    pub fn signed_if(self, may_be_negative: bool) -> Self {
        match self {
            Self::Numbers { mean, scale, .. } if may_be_negative => {
                Self::Numbers { mean, scale, floor: None }
            }
            other => other,
        }
    }

    /// The distribution of the coded labels.
    pub fn likelihood(&self) -> Family {
        match self {
            Self::Classes { classes, .. } => Family::categorical(classes.len()),
            Self::Numbers { .. } => Family::NORMAL,
            Self::Amounts { likelihood, .. } => Family::Tweedie(*likelihood),
        }
    }

    /// Its distribution as the options name it. That of classes is automatic.
    pub fn distribution(&self) -> Distribution {
        match self {
            Self::Classes { .. } => Distribution::Auto,
            Self::Numbers { .. } => Distribution::Normal,
            Self::Amounts { likelihood, .. } => Distribution::of_power(likelihood.power),
        }
    }

    /// The coding in which predictions are set against labels: without a log link.
    pub fn plain(&self) -> Self {
        match *self {
            Self::Amounts { mean, deviation, .. } => Self::Numbers { mean, scale: deviation, floor: None },
            _ => self.clone(),
        }
    }

    /// These coded `labels`, as its [plain](Self::plain) coding has them.
    pub(crate) fn plain_labels(&self, labels: &Target) -> Vec<f32> {
        let labels = labels.labels().values();
        match self {
            Self::Amounts { .. } => {
                labels.iter().map(|&own| self.units().standardised(self.label(own.into())) as f32).collect()
            }
            _ => labels.to_vec(),
        }
    }

    /// The coding that suits held-out rows with these `logits`, if it has anything for them to tune.
    pub(crate) fn tuned(&self, logits: &Matrix, target: &Target, weights: &[f32]) -> Option<Self> {
        let mut tuned = self.clone();
        match &mut tuned {
            Self::Amounts { likelihood, map, .. } => {
                let scores = Tweedie::unbiased(logits, target, weights);
                *map = MeanMap::fit(likelihood, &scores, &likelihood.amounts(target), weights);
            }
            Self::Classes { favours: Some(favours), .. } => {
                *favours = Favours::of_held_out(favours.tuned_to, logits, target, weights)?;
            }
            _ => return None,
        }
        Some(tuned)
    }

    /// The `logits`, moved so that the greatest of each row is that of the class to give.
    pub(crate) fn favoured<'a>(&self, logits: &'a Matrix) -> Cow<'a, Matrix> {
        match self {
            Self::Classes { favours: Some(favours), .. } => Cow::Owned(favours.apply(logits)),
            _ => Cow::Borrowed(logits),
        }
    }

    /// The number of scores for a row: one for each class, or one.
    pub fn outputs(&self) -> usize {
        self.likelihood().outputs()
    }

    /// The classes and the type that they came in, if the labels are classes.
    pub fn classes(&self) -> Option<(&[String], ValueKind)> {
        match self {
            Self::Classes { classes, kind, .. } => Some((classes, *kind)),
            _ => None,
        }
    }

    /// Their units, if the labels are numbers.
    pub fn numbers(&self) -> Option<Units> {
        match *self {
            Self::Classes { .. } => None,
            Self::Numbers { mean, scale, floor } => Some(Units { mean, scale, floor }),
            Self::Amounts { mean, deviation, .. } => Some(Units { mean, scale: deviation, floor: Some(0.0) }),
        }
    }

    /// The units of the [plain](Self::plain) means. Those of classes are probabilities, which stay as they are.
    pub fn units(&self) -> Units {
        self.numbers().unwrap_or(Units { mean: 0.0, scale: 1.0, floor: None })
    }

    /// The number that a regressor's `score` stands for.
    pub fn number(&self, score: f32) -> f64 {
        match *self {
            Self::Amounts { mean, likelihood, map, .. } => mean * map.mean(&likelihood, score),
            _ => self.units().predicted(score),
        }
    }

    /// The number that a regressor's coded `label` stands for. An interval ends at such labels.
    pub fn label(&self, label: f64) -> f64 {
        match *self {
            Self::Amounts { mean, likelihood, .. } => mean * likelihood.amount(label),
            _ => self.units().restored(label),
        }
    }

    /// One row's `scores` on the scale of an explanation: centred logits, or the number that is predicted.
    pub fn explained(&self, scores: &[f32]) -> Vec<f64> {
        match self {
            Self::Classes { classes, .. } => {
                self.likelihood().link().centred(scores, classes.len()).collect()
            }
            _ => scores.iter().map(|&score| self.number(score)).collect(),
        }
    }

    /// The factor that takes a change from one score to another to [that scale](Self::explained).
    pub fn mean_slope(&self, from: f32, to: f32) -> f64 {
        let Some(units) = self.numbers() else { return 1.0 };
        let bends = units.floor.is_some_and(|floor| units.restored(from.min(to).into()) < floor);
        if !bends && !matches!(self, Self::Amounts { .. }) {
            return units.scale;
        }
        // Values that cancel still have a size.
        let to = if from == to { from + 1e-3 * from.abs().max(1.0) } else { to };
        (self.number(to) - self.number(from)) / (f64::from(to) - f64::from(from))
    }

    /// The score that stands for a `predicted` number or probability.
    pub fn score(&self, predicted: f64) -> f32 {
        match *self {
            // A prediction of 0 or less counts as a thousandth of the mean label, so that its deviance is finite.
            Self::Amounts { mean, likelihood, map, .. } => {
                map.score(&likelihood, (predicted / mean).max(1e-3))
            }
            _ => self.likelihood().link().score(self.units().standardised(predicted)) as f32,
        }
    }

    /// Codes `labels`, which need not be those that it was made from.
    pub fn encode(&self, labels: &Labels) -> Result<Target> {
        let mut unknown = Vec::new();
        let target = self.encode_with_unknown(labels, &mut unknown);
        let Some(level) = unknown.first() else { return target };
        Err(Error::Input(format!("the model has no class {level:?}; fit it again to add a class")))
    }

    /// As [`encode`](Self::encode), for labels that are only scored. A class that the model lacks comes after its own, by
    /// its position in `unknown`, to which it is added.
    pub fn encode_with_unknown(&self, labels: &Labels, unknown: &mut Vec<String>) -> Result<Target> {
        match (self, labels) {
            (Self::Classes { classes, kind, .. }, Labels::Classes(given)) => {
                recoded(given, classes, *kind, unknown)
            }
            (Self::Numbers { .. }, Labels::Numbers(numbers)) => {
                check_finite(numbers)?;
                let units = self.units();
                let labels = numbers.iter().map(|&number| units.standardised(number) as f32);
                Ok(Target::new(self.likelihood(), labels.collect()))
            }
            (Self::Amounts { mean, likelihood, .. }, Labels::Numbers(numbers)) => {
                check_finite(numbers)?;
                if let Some(row) = numbers.iter().position(|&number| number < 0.0) {
                    let problem = "the label is negative, and the model is of counts or amounts; correct it, or fit again \
                                   with distribution=\"normal\" (--distribution normal)";
                    return Err(Error::Cell { column: "of labels".into(), row, problem: problem.into() });
                }
                let labels = numbers.iter().map(|number| likelihood.working_label(number / mean));
                Ok(Target::new(self.likelihood(), labels.collect()))
            }
            (Self::Classes { .. }, _) => {
                Err(Error::Input("the model is a classifier; give it classes".into()))
            }
            _ => Err(Error::Input("the model is a regressor; give it numbers".into())),
        }
    }

    /// The `labels`, with each class that it knows in its own spelling.
    pub fn spelled_as_known(&self, labels: &Labels) -> Labels {
        let (Some(given), Some((classes, kind))) = (labels.classes(), self.classes()) else {
            return labels.clone();
        };
        let known = KnownValues::new(classes, kind);
        let spelled =
            given.respelled(|level| known.find(level, given.kind(), false).map(|class| &classes[class]));
        if spelled.levels().iter().all(|level| classes.contains(level)) {
            // Known classes keep their type, whatever container they came in this time.
            let typed = Categories::from_codes(spelled.levels().to_vec(), spelled.codes().to_vec(), kind);
            return Labels::Classes(typed.unwrap_or_else(|_| spelled.into_owned()));
        }
        Labels::Classes(spelled.into_owned())
    }

    /// The inverse of [`encode`](Self::encode), for classes or standardised numbers of which NaN is none.
    pub fn decode(&self, labels: &[f32]) -> Result<Labels> {
        if let Some((classes, kind)) = self.classes() {
            let codes = Target::new(self.likelihood(), labels.to_vec()).codes();
            return Categories::from_codes(classes.to_vec(), codes, kind).map(Labels::Classes);
        }
        let units = self.units();
        // Rounding must not take a label of 0 below the floor.
        let least = if units.floor.is_some() { 0.0 } else { f64::MIN };
        let number = |&label: &f32| self.label(label.into()).clamp(least, f64::MAX);
        Ok(Labels::Numbers(labels.iter().map(number).collect()))
    }

    /// Refuses classes that are too many for a score of each to be held for these `rows`.
    pub fn check_size(&self, rows: usize) -> Result<()> {
        let classes = self.outputs();
        let most = limits::VALUES
            .min(limits::SEARCHED_SCORES.saturating_mul(rows) / rows.clamp(1, limits::SEARCHED_ROWS));
        ensure!(
            classes <= 2 || rows.saturating_mul(classes) <= most,
            Limit,
            "{classes} classes for {rows} rows are more than the {most} scores that a fit holds; merge rare classes or use \
             fewer rows, or if the labels are numbers, use regression"
        );
        Ok(())
    }

    /// The labels of no rows, of this kind.
    pub fn empty_target(&self) -> Target {
        Target::new(self.likelihood(), Vec::new())
    }

    /// Checks a coding read from a file.
    pub fn check(&self) -> Result<()> {
        let sound = match self {
            Self::Classes { classes, favours, .. } => {
                favours.as_ref().is_none_or(|own| own.offsets.len() == classes.len())
                    && (2..=limits::CLASSES).contains(&classes.len())
                    && classes.is_sorted_by(|a, b| natural_order(a, b).is_lt())
            }
            Self::Numbers { scale, floor, .. } => *scale > 0.0 && floor.is_none_or(|floor| floor >= 0.0),
            Self::Amounts { mean, deviation, likelihood, map } => {
                *mean > 0.0 && *deviation > 0.0 && likelihood.is_valid() && map.is_valid()
            }
        };
        ensure!(sound, ModelFile, "the model file is damaged: its description of the labels is not valid");
        Ok(())
    }
}

/// The classes of the `labels` and the `expected` ones, each once and in natural order.
fn with_expected(labels: &Categories, expected: &[String]) -> Result<Vec<String>> {
    let known = KnownValues::new(labels.levels(), labels.kind());
    let further = expected.iter().filter(|class| known.find(class, labels.kind(), false).is_none());
    let all = labels.levels().iter().chain(further);
    Ok(Categories::one_of_each(all, labels.kind())?.levels().to_vec())
}

/// The `given` labels by their positions among `classes` of this `kind`, or after those among the `unknown` ones.
fn recoded(
    given: &Categories,
    classes: &[String],
    kind: ValueKind,
    unknown: &mut Vec<String>,
) -> Result<Target> {
    let known = std::cell::LazyCell::new(|| KnownValues::new(classes, kind));
    let mut positions = Vec::new();
    for level in given.levels() {
        let as_spelled = classes.binary_search_by(|class| natural_order(class, level)).ok();
        let position = as_spelled.or_else(|| known.find(level, given.kind(), false));
        if position.is_none() && !unknown.contains(level) {
            unknown.push(level.clone());
        }
        ensure!(
            unknown.len() <= classes.len().max(100),
            Input,
            "the labels have many classes that the model lacks, such as {level:?}; check that they are the right column"
        );
        let after_own = || classes.len() + unknown.iter().take_while(|&class| class != level).count();
        positions.push(position.unwrap_or_else(after_own) as u32);
    }
    let code = |&level: &u32| positions.get(level as usize).copied().unwrap_or(MISSING);
    Ok(Target::of_codes(classes.len() + unknown.len(), given.codes().iter().map(code)))
}

impl Scoring {
    /// The factor that puts a score into the labels' own units, and on scikit-learn's scale.
    pub(crate) fn unit(self, coding: &TargetCoding) -> f64 {
        let scale =
            if let TargetCoding::Amounts { mean, .. } = coding { *mean } else { coding.units().scale };
        match self {
            Self::NegMeanSquaredError => scale * scale,
            Self::NegMeanAbsoluteError => scale,
            _ => self.usual_factor(coding.likelihood()),
        }
    }
}
