//! The fitted side model.

use std::borrow::Cow;

use super::serving::Influence;
use super::{Predicting, Predictions, Serving};
use crate::data::{Table, TargetCoding, ValueKind};
use crate::encoder::FittedEncoder;
use crate::features::{Bound, Preprocessor};
use crate::linear::blocks;
use crate::matrix::Matrix;
use crate::predictor::{Batch, NoTasks, Predictor, ScoredRows, Shapes};
use crate::profile::Profile;
use crate::search::{OutOfFold, Search, SideOptions};
use crate::side::LossCurve;
use crate::store::{Cached, check_part};
use crate::uncertainty::Reliability;
use crate::{Error, Result, Run};

/// Rows converted at a time, so that memory does not grow with the rows.
const BLOCK_ROWS: usize = 8192;
/// Up to this many rows, the work stays on the caller's thread.
const FEW_ROWS: usize = 256;

/// A predictor on top of encoders, from [`fit_side`](crate::fit_side), or an encoder alone, from
/// [`fit_encoder`](crate::fit_encoder). It holds no side data and needs none.
#[derive(Debug, Clone, PartialEq)]
pub struct SideModel {
    #[doc(hidden)]
    pub preprocessor: Preprocessor,
    /// Only one, unless the predictor is an ensemble.
    pub(crate) encoders: Vec<FittedEncoder>,
    #[doc(hidden)]
    pub predictor: Option<Predictor>,
    #[doc(hidden)]
    pub coding: Option<TargetCoding>,
    /// Whether labels or side data have shaped its representation.
    pub(crate) has_learned: bool,
    /// As the user gave them.
    pub(crate) options: SideOptions,
    pub(crate) recipe: SideOptions,
    pub(crate) search: Option<Search>,
    pub(crate) out_of_fold: Cached<OutOfFold>,
    pub(crate) losses: Vec<LossCurve>,
    /// The name of a file's column of labels, so that a front end can find it again.
    #[doc(hidden)]
    pub label_column: Option<String>,
    /// An encoder alone has none, and nor has a model of format 1.
    pub(crate) profile: Option<Profile>,
    pub(crate) reliability: Reliability,
    pub(crate) influence: Cached<Influence>,
}

impl SideModel {
    /// Predicts each row. Named columns are found by name, and other columns are ignored.
    pub fn predict(&self, rows: &Table<'_>, run: &Run) -> Result<Predictions> {
        Serving::pooled(Predicting::Side(self), rows).predict(run)
    }

    /// Its predictor and its coding, unless it only transforms.
    pub(super) fn parts(&self) -> Result<(&Predictor, &TargetCoding)> {
        self.predictor.as_ref().zip(self.coding.as_ref()).ok_or_else(only_transforms)
    }

    /// The logits, or the standardised number, of each row of `features`.
    #[doc(hidden)]
    pub fn scores(&self, features: &Matrix) -> Result<Matrix> {
        let (predictor, coding) = self.parts()?;
        Batch::new(features, &self.encoders, &NoTasks, coding.outputs()).scores(predictor)
    }

    /// What `finish` makes of each block of the `bound` rows, once that is scored.
    pub(super) fn map_scored<T>(
        &self,
        bound: &Bound<'_>,
        finish: &dyn Fn(ScoredRows<'_>) -> T,
        run: &Run,
    ) -> Result<Vec<T>> {
        let score = |first_row: usize, features: &Matrix| {
            let logits = self.scores(features)?;
            Ok(finish(ScoredRows { first_row, features, representation: features, logits }))
        };
        map_features(bound, score, run)
    }

    /// The representation of each row, as `rows × width`, row by row.
    pub fn transform(&self, rows: &Table<'_>, run: &Run) -> Result<Vec<f32>> {
        let (encoder, bound, mut all) = (self.representation(), self.preprocessor.bind(rows)?, Vec::new());
        let mut work = || {
            map_features(
                &bound,
                |_, features| encoder.apply(features).map(|own| all.extend_from_slice(own.values())),
                run,
            )
        };
        if rows.rows() <= FEW_ROWS { work() } else { run.install(work) }?;
        bound.give_notice(run);
        Ok(all)
    }

    /// From features to the representation: its encoder, or for an ensemble, the scores that each part gives.
    pub(crate) fn representation(&self) -> Cow<'_, FittedEncoder> {
        match &self.predictor {
            None | Some(Predictor::Linear { .. }) => Cow::Borrowed(&self.encoders[0]),
            Some(ensemble) => Cow::Owned(ensemble.scores_of_parts(&self.encoders.iter().collect::<Vec<_>>())),
        }
    }

    /// The numbers in one representation.
    pub fn width(&self) -> usize {
        self.representation().width()
    }

    /// The names of the input columns, if they had any.
    pub fn features(&self) -> Option<&[String]> {
        self.preprocessor.names()
    }

    /// The classes, in the order of the probabilities; `None` unless this is a classifier.
    pub fn classes(&self) -> Option<&[String]> {
        match &self.coding {
            Some(TargetCoding::Classes { classes, .. }) => Some(classes),
            _ => None,
        }
    }

    /// The type that the classes came in; `None` unless this is a classifier.
    pub fn class_kind(&self) -> Option<ValueKind> {
        match &self.coding {
            Some(TargetCoding::Classes { kind, .. }) => Some(*kind),
            _ => None,
        }
    }

    /// The options that it was fitted with. Fitting them again makes every choice anew.
    pub fn options(&self) -> &SideOptions {
        &self.options
    }

    /// The options that fit this model again with no search. Listed pairs are side data, so a saved
    /// model leaves them out.
    pub fn recipe(&self) -> &SideOptions {
        &self.recipe
    }

    /// What the search tried and why it chose as it did; `None` if there was nothing to choose.
    pub fn search(&self) -> Option<&Search> {
        self.search.as_ref()
    }

    /// The course of each loss that was trained by gradient steps.
    pub fn losses(&self) -> &[LossCurve] {
        &self.losses
    }

    /// What the search's ensemble said of the rows that it held out; `None` if it held out none, or the model was loaded.
    #[doc(hidden)]
    pub fn out_of_fold(&self) -> Option<&OutOfFold> {
        self.out_of_fold.get()
    }

    /// The number of training rows that the model holds, as a kernel's centres. It is 0 unless it may
    /// [retain rows](SideOptions::retain_rows).
    pub fn retained_rows(&self) -> usize {
        if self.options.retain_rows { FittedEncoder::count_centres(&self.encoders) } else { 0 }
    }

    /// A model that only transforms. It `has_learned` if side data or labels shaped the encoder.
    pub(crate) fn of_encoder(preprocessor: Preprocessor, encoder: FittedEncoder, has_learned: bool) -> Self {
        Self {
            preprocessor,
            encoders: vec![encoder],
            predictor: None,
            coding: None,
            has_learned,
            options: SideOptions::default(),
            recipe: SideOptions::default(),
            search: None,
            out_of_fold: Default::default(),
            losses: Vec::new(),
            label_column: None,
            profile: None,
            reliability: Reliability::default(),
            influence: Cached::default(),
        }
    }

    /// Checks a model read from a file.
    pub(crate) fn validate(&self) -> Result<()> {
        self.preprocessor.check()?;
        check_part(!self.encoders.is_empty(), "encoders")?;
        self.encoders.iter().try_for_each(|encoder| encoder.check(self.preprocessor.width()))?;
        self.coding.iter().try_for_each(TargetCoding::check)?;
        let outputs = self.coding.as_ref().map(TargetCoding::outputs);
        let widths: Vec<usize> = self.encoders.iter().map(FittedEncoder::width).collect();
        let shapes = Shapes { encoders: &widths, tables: 0, scores: outputs.unwrap_or(0) };
        let given = self.predictor.as_ref().map(|predictor| predictor.check(&shapes)).transpose()?;
        self.profile.iter().try_for_each(|profile| profile.check(&self.preprocessor))?;
        self.reliability.check(self.preprocessor.own_width(), outputs.unwrap_or(0))?;
        check_part(given == outputs && self.width() > 0, "predictors")
    }
}

/// What `map` makes of the first row's position and the features of each block of the `bound` rows.
fn map_features<T>(
    bound: &Bound<'_>,
    mut map: impl FnMut(usize, &Matrix) -> Result<T>,
    run: &Run,
) -> Result<Vec<T>> {
    let of_block = |block: std::ops::Range<usize>| {
        run.check().and_then(|()| map(block.start, &bound.features(block.len(), |at| block.start + at)?))
    };
    blocks(bound.table().rows(), BLOCK_ROWS).map(of_block).collect()
}

fn only_transforms() -> Error {
    Error::Input("this model was fitted without labels, so it can only transform".into())
}
