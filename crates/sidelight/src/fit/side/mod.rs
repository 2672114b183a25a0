//! Options in, a side model out.

mod data;

pub use data::Coded;

use super::Dataset;
use crate::data::ClassWeight;
use crate::encoder::FittedEncoder;
use crate::features::Preprocessor;
use crate::model::{SideModel, SinglePart};
use crate::search::{SideOptions, learn_encoder, learn_sparse_encoder, search_side};
use crate::side::Trained;
use crate::{Error, Result, Run};

/// Fits a classifier or a regressor, as the labels say, with whatever help the side data gives.
///
/// ```
/// use sidelight::{Labels, Run, SideData, SideOptions, Table, fit_side};
///
/// // Two cheap sensors on 200 days; a reference reading, in training only; labels on ten days.
/// let truth: Vec<f64> = (0..200).map(|day| f64::from(day).sin()).collect();
/// let drift = |day: usize| (day as f64 * 0.37).cos();
/// let sensors: Vec<f64> = (0..200).flat_map(|day| [truth[day] + drift(day), drift(day)]).collect();
/// let labels = Labels::Numbers((0..200).map(|day| if day < 10 { 3.0 * truth[day] } else { f64::NAN }).collect());
/// let (sensors, reference) = (Table::from_f64(sensors, 200, 2)?, Table::from_f64(&truth, 200, 1)?);
///
/// let data = SideData::new(&sensors).labels(&labels).side(&reference);
/// let model = fit_side(&data, &SideOptions::default(), &Run::new())?;
///
/// let predicted = model.predict(&Table::from_f64(&[0.7, 0.2], 1, 2)?, &Run::new())?;
/// assert!((predicted.numbers().unwrap()[0] - 1.5).abs() < 0.2);
/// # Ok::<(), sidelight::Error>(())
/// ```
pub fn fit_side(data: &Dataset<'_>, options: &SideOptions, run: &Run) -> Result<SideModel> {
    options.check()?;
    run.install(|| {
        let coded = Coded::new(data, options, run)?;
        let Some(coding) = &coded.coding else {
            return Err(Error::Input("no labels were given; give some, or fit an encoder alone".into()));
        };
        Ok(coded.model(search_side(&coded.problem(), coding, options, run)?, options))
    })
}

/// Learns a representation from side data, time or groups. It needs no labels, and the model can
/// only [`transform`](SideModel::transform).
///
/// With no labels there is nothing to validate on, so "auto" is multi-task if there is side data,
/// slow features if there are only sequences, and otherwise principal components.
pub fn fit_encoder(data: &Dataset<'_>, options: &SideOptions, run: &Run) -> Result<SideModel> {
    options.check()?;
    run.install(|| {
        let coded =
            Coded::new(data, &SideOptions { class_weight: ClassWeight::Uniform, ..options.clone() }, run)?;
        if let Some(map) = learn_sparse_encoder(&coded.problem(), options, run)? {
            let encoder = FittedEncoder::Affine(map.on_learned_features());
            let bare = SinglePart::of_encoder(
                Preprocessor { learned: Some(map.sparse), ..coded.preprocessor },
                encoder,
                true,
            );
            return Ok(SinglePart { options: options.clone(), recipe: options.clone(), ..bare }.into());
        }
        let (Trained { encoder, losses, .. }, recipe) = learn_encoder(&coded.problem(), options, run)?;
        let bare = SinglePart::of_encoder(coded.preprocessor, encoder, recipe.shapes_representation(false));
        Ok(SinglePart { options: options.clone(), recipe, losses, ..bare }.into())
    })
}
