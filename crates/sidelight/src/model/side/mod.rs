//! The fitted side model.

mod options;
mod search;

pub use options::{Blend, Member, SideOptions};
pub use search::{Candidate, Search, Uses};
use serde::{Deserialize, Serialize};

use super::Predictions;
use crate::data::{Preprocessor, TargetCoding};
use crate::encoder::FittedEncoder;
use crate::error::ensure;
use crate::linear::{Affine, blocks};
use crate::matrix::Matrix;
use crate::side::LossCurve;
use crate::{Error, Pattern, PatternKind, Result, Run, Table, ValueKind, patterns};

/// Rows converted at a time, so that memory does not grow with the rows.
const BLOCK_ROWS: usize = 8192;
/// Up to this many rows, prediction stays on the caller's thread.
const FEW_ROWS: usize = 256;

/// `head(encoder(x))`, from [`fit_side`](crate::fit_side), or an encoder alone, from
/// [`fit_encoder`](crate::fit_encoder). It holds no side data and needs none.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SideModel {
    #[doc(hidden)]
    pub preprocessor: Preprocessor,
    #[doc(hidden)]
    pub encoder: FittedEncoder,
    #[doc(hidden)]
    pub head: Option<Affine>,
    #[doc(hidden)]
    pub coding: Option<TargetCoding>,
    /// As the user gave them.
    #[serde(default, serialize_with = "without_listed_pairs")]
    pub(crate) options: SideOptions,
    #[serde(serialize_with = "without_listed_pairs")]
    pub(crate) recipe: SideOptions,
    pub(crate) search: Option<Search>,
    pub(crate) losses: Vec<LossCurve>,
}

impl SideModel {
    /// Predicts each row. Named columns are found by name, and other columns are ignored.
    pub fn predict(&self, rows: &Table<'_>, run: &Run) -> Result<Predictions> {
        let (Some(head), Some(coding)) = (&self.head, &self.coding) else {
            return Err(Error::Input(
                "this model was fitted without labels, so it can only transform".into(),
            ));
        };
        Predictions::from_scores(self.map_rows(rows, Some(head), run)?, coding)
    }

    /// The representation of each row, as `rows × width`, row by row.
    pub fn transform(&self, rows: &Table<'_>, run: &Run) -> Result<Vec<f32>> {
        self.map_rows(rows, None, run).map(Matrix::into_values)
    }

    fn map_rows(&self, rows: &Table<'_>, head: Option<&Affine>, run: &Run) -> Result<Matrix> {
        let work = || {
            let bound = self.preprocessor.bind(rows)?;
            let mut out = Matrix::zeros(0, head.map_or_else(|| self.width(), Affine::outputs));
            for block in blocks(rows.rows(), BLOCK_ROWS) {
                run.check()?;
                let features = bound.features(block.len(), |position| block.start + position)?;
                let encoded = self.encoder.apply(&features)?;
                match head {
                    Some(head) => out.append_rows(&head.apply(&encoded)),
                    None => out.append_rows(&encoded),
                }
            }
            Ok(out)
        };
        if rows.rows() <= FEW_ROWS { work() } else { run.install(work) }
    }

    /// The numbers in one representation.
    pub fn width(&self) -> usize {
        self.encoder.width()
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

    /// The number of training rows that the model holds, as kernel landmarks.
    pub fn retained_rows(&self) -> usize {
        self.encoder.retained_rows()
    }

    /// A model that only transforms. All that is known of its training is whether it `read_side` data or labels.
    pub(crate) fn of_encoder(preprocessor: Preprocessor, encoder: FittedEncoder, read_side: bool) -> Self {
        let pattern = read_side.then(|| vec![patterns::MultiTask::default().into()]);
        let (options, recipe) = (SideOptions::default(), SideOptions { pattern, ..SideOptions::default() });
        Self {
            preprocessor,
            encoder,
            head: None,
            coding: None,
            options,
            recipe,
            search: None,
            losses: Vec::new(),
        }
    }

    /// Whether labels or side data have shaped its representation.
    pub(crate) fn has_learned_representation(&self) -> bool {
        let SideOptions { pattern, encoder, blend, .. } = &self.recipe;
        let reads_side = |pattern: &Pattern| !matches!(pattern.kind, PatternKind::SlowFeatures(_));
        pattern.iter().flatten().any(reads_side)
            || (self.head.is_some() && (blend.is_some() || !encoder.is_linear()))
    }

    /// Checks a model read from a file.
    pub(crate) fn check(&self) -> Result<()> {
        self.preprocessor.check()?;
        self.encoder.check(self.preprocessor.width())?;
        self.coding.iter().try_for_each(TargetCoding::check)?;
        self.head.iter().try_for_each(|head| head.check(self.encoder.width()))?;
        let fits = self.head.as_ref().map(Affine::outputs) == self.coding.as_ref().map(TargetCoding::outputs);
        ensure!(fits, ModelFile, "the model file is damaged: its head does not fit its labels");
        Ok(())
    }
}

fn without_listed_pairs<S: serde::Serializer>(
    recipe: &SideOptions,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let mut recipe = recipe.clone();
    let members = recipe.blend.iter_mut().flat_map(|blend| &mut blend.members);
    members
        .flat_map(|member| &mut member.pattern)
        .chain(recipe.pattern.iter_mut().flatten())
        .for_each(Pattern::forget_pairs);
    recipe.serialize(serializer)
}
