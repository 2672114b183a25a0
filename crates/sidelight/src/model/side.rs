//! The fitted side model.

use std::borrow::Cow;

use super::Predictions;
use crate::data::{Table, TargetCoding, ValueKind};
use crate::encoder::FittedEncoder;
use crate::features::Preprocessor;
use crate::linear::blocks;
use crate::matrix::Matrix;
use crate::predictor::{Batch, NoTasks, Predictor, Shapes};
use crate::search::{OutOfFold, Search, SideOptions};
use crate::side::LossCurve;
use crate::store::{Cached, check_part};
use crate::{Error, Result, Run};

/// Rows converted at a time, so that memory does not grow with the rows.
const BLOCK_ROWS: usize = 8192;
/// Up to this many rows, prediction stays on the caller's thread.
const FEW_ROWS: usize = 256;

/// A predictor on top of encoders, from [`fit_side`](crate::fit_side), or an encoder alone, from
/// [`fit_encoder`](crate::fit_encoder). It holds no side data and needs none.
#[derive(Debug, Clone, PartialEq)]
pub struct SideModel {
    #[doc(hidden)]
    pub preprocessor: Preprocessor,
    /// Only one, unless the predictor is an ensemble.
    pub(crate) encoders: Vec<FittedEncoder>,
    pub(crate) predictor: Option<Predictor>,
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
}

impl SideModel {
    /// Predicts each row. Named columns are found by name, and other columns are ignored.
    pub fn predict(&self, rows: &Table<'_>, run: &Run) -> Result<Predictions> {
        let coding = self.coding.as_ref().ok_or_else(only_transforms)?;
        Predictions::from_scores(
            self.map_rows(rows, coding.outputs(), &|features| self.scores(features), run)?,
            coding,
        )
    }

    /// The logits, or the standardised number, of each row of `features`.
    pub(crate) fn scores(&self, features: &Matrix) -> Result<Matrix> {
        let (predictor, coding) =
            self.predictor.as_ref().zip(self.coding.as_ref()).ok_or_else(only_transforms)?;
        Batch::new(features, &self.encoders, &NoTasks, coding.outputs()).scores(predictor)
    }

    /// The representation of each row, as `rows × width`, row by row.
    pub fn transform(&self, rows: &Table<'_>, run: &Run) -> Result<Vec<f32>> {
        let encoder = self.representation();
        self.map_rows(rows, encoder.width(), &|features| encoder.transform(features), run)
            .map(Matrix::into_values)
    }

    fn map_rows(
        &self,
        rows: &Table<'_>,
        width: usize,
        map: &(dyn Fn(&Matrix) -> Result<Matrix> + Sync),
        run: &Run,
    ) -> Result<Matrix> {
        let work = || {
            let (bound, mut out) = (self.preprocessor.bind(rows)?, Matrix::zeros(0, width));
            for block in blocks(rows.rows(), BLOCK_ROWS) {
                run.check()?;
                out.append_rows(&map(&bound.features(block.len(), |position| block.start + position)?)?);
            }
            bound.give_notice(run);
            Ok(out)
        };
        if rows.rows() <= FEW_ROWS { work() } else { run.install(work) }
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
        }
    }

    /// Checks a model read from a file.
    pub(crate) fn check(&self) -> Result<()> {
        self.preprocessor.check()?;
        check_part(!self.encoders.is_empty(), "encoders")?;
        self.encoders.iter().try_for_each(|encoder| encoder.check(self.preprocessor.width()))?;
        self.coding.iter().try_for_each(TargetCoding::check)?;
        let outputs = self.coding.as_ref().map(TargetCoding::outputs);
        let widths: Vec<usize> = self.encoders.iter().map(FittedEncoder::width).collect();
        let shapes = Shapes { encoders: &widths, tables: 0, scores: outputs.unwrap_or(0) };
        let given = self.predictor.as_ref().map(|predictor| predictor.check(&shapes)).transpose()?;
        check_part(given == outputs && self.width() > 0, "predictors")
    }
}

fn only_transforms() -> Error {
    Error::Input("this model was fitted without labels, so it can only transform".into())
}
