//! The encoders and the predictor of a model without tasks.

use std::borrow::Cow;

use crate::data::{Shaped, Table, TargetCoding};
use crate::encoder::FittedEncoder;
use crate::features::{Bound, Preprocessor};
use crate::linear::{Affine, blocks};
use crate::matrix::Matrix;
use crate::predictor::{Predictor, Shapes, Weighted};
use crate::search::Options;
use crate::side::LossCurve;
use crate::store::check_part;
use crate::{Result, Run};

/// Rows converted at a time, so that memory does not grow with the rows.
const BLOCK_ROWS: usize = 8192;
/// Up to this many rows, the work stays on the caller's thread, unless they are embedded.
const FEW_ROWS: usize = 256;

/// A predictor on top of encoders, or an encoder alone.
#[derive(Debug, Clone, PartialEq)]
pub struct SinglePart {
    pub preprocessor: Preprocessor,
    /// Only one, unless the predictor is an ensemble.
    pub encoders: Vec<FittedEncoder>,
    pub predictor: Option<Predictor>,
    pub coding: Option<TargetCoding>,
    /// Whether labels or side data have shaped its representation.
    pub has_learned: bool,
    /// As the user gave them.
    pub options: Options,
    pub recipe: Options,
    pub losses: Vec<LossCurve>,
    /// Whether labels came after its rows were gone. The predictor is then the sum of the fit's and of a linear effect.
    pub has_effect: bool,
    /// The total weight of its labels: of each class, or of all numbers. It is empty in formats 1 and 2.
    pub label_totals: Vec<f64>,
    /// If labels fade, the time of the latest one, by which the totals have faded.
    pub latest_label: Option<f64>,
}

impl SinglePart {
    /// The representation of each row, as `rows × width`.
    pub fn transform(&self, rows: &Table<'_>, run: &Run) -> Result<Shaped<f32, 2>> {
        let encoder = self.representation();
        let bound = self.preprocessor.bind(rows)?.reporting(rows.rows(), run);
        let mut all = Vec::new();
        let mut work = || {
            map_features(
                &bound,
                |_, features| encoder.apply(features).map(|own| all.extend_from_slice(own.values())),
                run,
            )
        };
        if needs_no_threads(rows, &self.preprocessor) { work() } else { run.install(work) }?;
        bound.give_notice(run);
        Ok(Shaped::new([rows.rows(), encoder.width()], all))
    }

    /// From features to the representation: its encoder, or for an ensemble, the scores that each part gives.
    pub fn representation(&self) -> Cow<'_, FittedEncoder> {
        match self.fitted_predictor() {
            None | Some(Predictor::Linear { .. }) => Cow::Borrowed(&self.encoders[0]),
            Some(ensemble) => Cow::Owned(ensemble.scores_of_parts(&self.encoders.iter().collect::<Vec<_>>())),
        }
    }

    /// The predictor as its fit left it, without any later effect.
    fn fitted_predictor(&self) -> Option<&Predictor> {
        let predictor = self.predictor.as_ref()?;
        if self.has_effect { predictor.children().first().copied() } else { Some(predictor) }
    }

    /// Adds this `change` to its effect, which reads the features of the columns themselves.
    pub fn add_to_effect(&mut self, change: Affine) {
        if let (true, Some(Predictor::Ensemble(parts))) = (self.has_effect, &mut self.predictor)
            && let [_, Weighted { predictor: Predictor::Linear { head, .. }, .. }] = &mut parts[..]
            && head.inputs() == change.inputs()
        {
            return head.add_scaled(1.0, &change);
        }
        let Some(fitted) = self.predictor.take() else { return };
        self.encoders.push(FittedEncoder::Columns(0..change.inputs()));
        let effect = Predictor::Linear { encoder: self.encoders.len() - 1, head: change };
        self.predictor = Some(Predictor::Ensemble(
            [fitted, effect].map(|predictor| Weighted { weight: 1.0, predictor }).into(),
        ));
        self.has_effect = true;
    }

    /// A model that only transforms. It `has_learned` if side data or labels shaped the encoder.
    pub fn of_encoder(preprocessor: Preprocessor, encoder: FittedEncoder, has_learned: bool) -> Self {
        Self {
            preprocessor,
            encoders: vec![encoder],
            predictor: None,
            coding: None,
            has_learned,
            options: Options::default(),
            recipe: Options::default(),
            losses: Vec::new(),
            has_effect: false,
            label_totals: Vec::new(),
            latest_label: None,
        }
    }

    /// Checks a model read from a file.
    pub fn validate(&self) -> Result<()> {
        self.preprocessor.check()?;
        check_part(!self.encoders.is_empty(), "encoders")?;
        self.encoders.iter().try_for_each(|encoder| encoder.check(self.preprocessor.width()))?;
        self.coding.iter().try_for_each(TargetCoding::check)?;
        let outputs = self.coding.as_ref().map(TargetCoding::outputs);
        let widths: Vec<usize> = self.encoders.iter().map(FittedEncoder::width).collect();
        let shapes = Shapes { encoders: &widths, tables: 0, scores: outputs.unwrap_or(0) };
        let given = self.predictor.as_ref().map(|predictor| predictor.check(&shapes)).transpose()?;
        let totals = &self.label_totals;
        let has_totals =
            Some(totals.len()) == outputs && totals.iter().all(|total| (0.0..f64::MAX).contains(total));
        check_part(totals.is_empty() || has_totals, "labels")?;
        check_part(given == outputs && self.representation().width() > 0, "predictors")
    }
}

/// What `map` makes of the first row's position and the features of each block of the `bound` rows.
pub(super) fn map_features<T>(
    bound: &Bound<'_>,
    mut map: impl FnMut(usize, &Matrix) -> Result<T>,
    run: &Run,
) -> Result<Vec<T>> {
    let of_block = |block: std::ops::Range<usize>| {
        run.check().and_then(|()| map(block.start, &bound.features(block.len(), |at| block.start + at)?))
    };
    blocks(bound.table().rows(), BLOCK_ROWS).map(of_block).collect()
}

/// Whether these `rows` are so quick to read that other threads would gain nothing.
pub(super) fn needs_no_threads(rows: &Table<'_>, inputs: &Preprocessor) -> bool {
    rows.rows() <= FEW_ROWS && !inputs.embeds()
}
