//! Fits a model without tasks to rows that are all at hand.

use super::{Coded, Dataset};
use crate::data::ClassWeight;
use crate::encoder::FittedEncoder;
use crate::features::Preprocessor;
use crate::likelihood::Distribution;
use crate::model::{FittedModel, Parts, SinglePart};
use crate::search::{Options, learn_encoder, learn_sparse_encoder, search_pooled};
use crate::side::Trained;
use crate::{Error, Result, Run};

/// A model if it `predicts`, and otherwise an encoder alone.
pub fn fit_single(data: &Dataset<'_>, options: &Options, predicts: bool, run: &Run) -> Result<FittedModel> {
    if predicts {
        let coded = Coded::new(data, options, run)?;
        // Under a log link, only held-out rows show how far the mean lies above the fit.
        let needs_folds = coded.coding.as_ref().is_some_and(|coding| coding.likelihood().tweedie().is_some());
        let intervals = if needs_folds { Some(true) } else { options.intervals };
        return coded.fit(&Options { intervals, ..options.clone() }, options, run);
    }
    let coded = Coded::new(
        data,
        &Options {
            class_weight: ClassWeight::Uniform,
            distribution: Distribution::Normal,
            ..options.clone()
        },
        run,
    )?;
    let single = match learn_sparse_encoder(&coded.problem(), options, run)? {
        Some(map) => {
            let encoder = FittedEncoder::Affine(map.on_learned_features());
            let preprocessor = Preprocessor { learned: Some(map.sparse), ..coded.preprocessor };
            SinglePart { recipe: options.clone(), ..SinglePart::of_encoder(preprocessor, encoder, true) }
        }
        None => {
            let (Trained { encoder, losses, .. }, recipe) = learn_encoder(&coded.problem(), options, run)?;
            let has_learned = recipe.shapes_representation(false);
            SinglePart { recipe, losses, ..SinglePart::of_encoder(coded.preprocessor, encoder, has_learned) }
        }
    };
    Ok(FittedModel::new(Parts::Single(SinglePart { options: options.clone(), ..single })))
}

impl Coded {
    /// The model that `options` name, with a search over whatever they leave open. It records those that were `given`.
    pub(super) fn fit(&self, options: &Options, given: &Options, run: &Run) -> Result<FittedModel> {
        let Some(coding) = &self.coding else {
            return Err(Error::Input("no labels were given; give some, or fit an encoder alone".into()));
        };
        let mut chosen = search_pooled(&self.problem(), coding, options, run)?;
        chosen.recipe.intervals = given.intervals;
        Ok(self.model(chosen, given).0)
    }
}
