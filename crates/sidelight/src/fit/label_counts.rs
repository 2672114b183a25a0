//! What a table's labels are like, in a form that merges across shards. Their coding and their classes' weights come from it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::odd_labels::{LabelSample, Screen};
use crate::data::{
    Categories, ClassWeight, Labels, TargetCoding, ValueKind, check_finite, check_no_placeholder, limits,
    usual_spellings,
};
use crate::likelihood::{Distribution, Favours, Scoring};
use crate::search::Options;
use crate::{Error, Result, ensure};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum LabelCounts {
    /// By each spelling of a class.
    Classes(BTreeMap<String, ClassCount>, ValueKind),
    Numbers(Box<NumberCounts>),
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct ClassCount {
    labels: usize,
    /// The sum of their rows' weights.
    weight: f64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct NumberCounts {
    count: f64,
    mean: f64,
    /// The sum of squared distances from the mean.
    squares: f64,
    sample: LabelSample,
}

impl NumberCounts {
    fn of(numbers: &[f64], task: Option<&Categories>) -> Result<Self> {
        check_finite(numbers)?;
        let known = || numbers.iter().filter(|value| !value.is_nan());
        let count = known().count() as f64;
        let mean = known().sum::<f64>() / count.max(1.0);
        let squares: f64 = known().map(|value| (value - mean).powi(2)).sum();
        ensure!(squares.is_finite(), Input, "the labels are too large to square; divide them by a constant");
        Ok(Self { count, mean, squares, sample: LabelSample::of(numbers, task)? })
    }

    fn merge(&mut self, other: &Self) -> Result<()> {
        let step = other.mean - self.mean;
        let share = other.count / (self.count + other.count).max(1.0);
        self.squares += other.squares + step * step * self.count * share;
        self.mean += step * share;
        self.count += other.count;
        self.sample.merge(&other.sample)
    }
}

impl LabelCounts {
    /// Of rows that have these `labels`, and perhaps these tasks and `weights`.
    pub fn of(labels: &Labels, task: Option<&Categories>, weights: Option<&[f64]>) -> Result<Self> {
        let classes = match labels {
            Labels::Numbers(numbers) => return Ok(Self::Numbers(NumberCounts::of(numbers, task)?.into())),
            Labels::Classes(classes) => classes,
        };
        let mut counts = vec![ClassCount::default(); classes.levels().len()];
        for (row, &code) in classes.codes().iter().enumerate() {
            if let Some(count) = counts.get_mut(code as usize) {
                count.labels += 1;
                count.weight += weights.map_or(1.0, |all| all[row]);
            }
        }
        Ok(Self::Classes(classes.levels().iter().cloned().zip(counts).collect(), classes.kind()))
    }

    /// Adds those of another shard.
    pub fn merge(&mut self, other: Self) -> Result<()> {
        match (self, other) {
            (Self::Numbers(own), Self::Numbers(more)) => own.merge(&more),
            (Self::Classes(counts, kind), Self::Classes(more, other_kind)) => {
                *kind = ValueKind::joint((*kind, counts.len()), (other_kind, more.len()));
                for (class, ClassCount { labels, weight }) in more {
                    let count = counts.entry(class).or_default();
                    count.labels += labels;
                    count.weight += weight;
                }
                Ok(())
            }
            _ => Err(Error::Input("some parts of the table have classes and others numbers".into())),
        }
    }

    /// The number of spellings of classes, if the labels are classes.
    pub fn classes(&self) -> Option<usize> {
        if let Self::Classes(counts, _) = self { Some(counts.len()) } else { None }
    }

    /// Where the regular labels lie, if they are numbers and some are far.
    pub fn screen(&self) -> Option<Screen> {
        if let Self::Numbers(numbers) = self { numbers.sample.screen() } else { None }
    }

    /// Their coding under these `options`, unless they are unfit to learn from. The table has this many `rows`.
    pub fn coding(&self, options: &Options, rows: usize) -> Result<TargetCoding> {
        let none = "no row has a label; give labels for at least a few rows";
        match self {
            Self::Numbers(numbers) => {
                let NumberCounts { count, mean, squares, ref sample } = **numbers;
                ensure!(count > 0.0, Input, "{none}");
                let coding = TargetCoding::of_numbers(count, mean, (squares / count).sqrt(), sample.least());
                Ok(coding.signed_if(options.allow_negative))
            }
            Self::Classes(counts, kind) => {
                let usual =
                    usual_spellings(counts.iter().map(|(class, count)| (class.as_str(), count.labels)));
                let usual: BTreeMap<String, usize> =
                    usual.into_values().map(|(class, count)| (class.into(), count)).collect();
                ensure!(!usual.is_empty(), Input, "{none}");
                check_no_placeholder(usual.iter().map(|(class, &count)| (class, count)), *kind, rows)?;
                let named = options.distribution;
                ensure!(
                    named == Distribution::Auto,
                    Options,
                    "the {named} distribution is for numbers; leave it out"
                );
                let mut coding = TargetCoding::of_classes(
                    &Categories::one_of_each(usual.keys(), *kind)?,
                    &options.classes,
                )?;
                // A fit holds scores for every label, and a search for a sample of the other rows.
                coding.check_size(usual.values().sum::<usize>().max(rows.min(limits::SEARCHED_ROWS)))?;
                let found = self.favours(&coding, options)?;
                if let TargetCoding::Classes { favours, .. } = &mut coding {
                    *favours = found;
                }
                Ok(coding)
            }
        }
    }

    /// The factor on the labels of each class of the `coding`; none if they count alike.
    pub fn class_factors(&self, coding: &TargetCoding, class_weight: &ClassWeight) -> Result<Vec<f64>> {
        if *class_weight == ClassWeight::Uniform {
            return Ok(Vec::new());
        }
        let Some((classes, _)) = coding.classes() else {
            return Err(Error::Options("class_weight is for classification; leave it out".into()));
        };
        let (codes, weights) = self.weights_of_spellings(coding)?;
        class_weight.factors(classes, &codes, &weights)
    }

    /// For each spelling of a class: its position in the `coding`, and the weight of its labels.
    fn weights_of_spellings(&self, coding: &TargetCoding) -> Result<(Vec<u32>, Vec<f64>)> {
        let Self::Classes(counts, kind) = self else { return Ok(Default::default()) };
        let spellings =
            Labels::Classes(Categories::one_of_each(counts.keys(), *kind)?.unified().into_owned());
        Ok((coding.encode(&spellings)?.codes(), counts.values().map(|count| count.weight).collect()))
    }

    /// What the scoring of the `options` favours among the classes of the `coding`, as their shares show.
    fn favours(&self, coding: &TargetCoding, options: &Options) -> Result<Option<Favours>> {
        let factors = self.class_factors(coding, &options.class_weight)?;
        let (codes, weights) = self.weights_of_spellings(coding)?;
        let mut shares = vec![0.0; coding.outputs()];
        for (&class, weight) in codes.iter().zip(weights) {
            if let Some(share) = shares.get_mut(class as usize) {
                *share += weight * factors.get(class as usize).unwrap_or(&1.0);
            }
        }
        let total: f64 = shares.iter().sum();
        shares.iter_mut().for_each(|share| *share /= total);
        check_scored_class(coding, &shares, options.scoring)?;
        // Tuning takes the probabilities to be calibrated, which under class weights they are not.
        let untuned = |favours: Favours| Favours { tuned_to: Scoring::Auto, ..favours };
        let favours = Favours::of_shares(options.scoring, &shares);
        Ok(if factors.is_empty() { favours } else { favours.map(untuned) })
    }
}

/// Refuses a `scoring` of the second of two classes if only the alphabet has put a clear majority there, as with "fraud" and "ok".
fn check_scored_class(coding: &TargetCoding, shares: &[f64], scoring: Scoring) -> Result<()> {
    let Some(([first, second], ValueKind::Text)) = coding.classes() else { return Ok(()) };
    let is_of_one =
        matches!(scoring, Scoring::Precision | Scoring::Recall | Scoring::F1 | Scoring::AveragePrecision);
    ensure!(
        !is_of_one || shares[1] <= 2.0 * shares[0],
        Options,
        "the scoring {scoring} would be that of {second:?}, which most rows have, and not of {first:?}; give the labels as \
         true and false, with true for the class that is to be found"
    );
    Ok(())
}
