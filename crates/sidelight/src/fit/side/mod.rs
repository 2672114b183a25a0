//! Options in, a side model out.

mod data;

pub use data::{Coded, SideData};

use super::search;
use crate::encoder::FittedEncoder;
use crate::linear::principal_components;
use crate::side::labelling::teach;
use crate::side::{Problem, Trained, usual_width};
use crate::{ClassWeight, EncoderOptions, Error, Result, Run, SideModel, SideOptions, patterns};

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
pub fn fit_side(data: &SideData<'_>, options: &SideOptions, run: &Run) -> Result<SideModel> {
    options.check()?;
    run.install(|| {
        let coded = Coded::new(data, &options.class_weight, run)?;
        let Some(coding) = &coded.coding else {
            return Err(Error::Input("no labels were given; give some, or fit an encoder alone".into()));
        };
        Ok(coded.model(search::choose(&coded.problem(), coding, options, run)?, options))
    })
}

/// Learns a representation from side data, time or groups. It needs no labels, and the model can
/// only [`transform`](SideModel::transform).
///
/// With no labels there is nothing to validate on, so "auto" is multi-task if there is side data,
/// slow features if there are only sequences, and otherwise principal components.
pub fn fit_encoder(data: &SideData<'_>, options: &SideOptions, run: &Run) -> Result<SideModel> {
    options.check()?;
    run.install(|| {
        let coded = Coded::new(data, &ClassWeight::Uniform, run)?;
        let (Trained { encoder, losses, .. }, recipe) = learn_encoder(&coded.problem(), options, run)?;
        let bare = SideModel::of_encoder(coded.preprocessor, encoder, false);
        Ok(SideModel { options: options.clone(), recipe, losses, ..bare })
    })
}

/// [`fit_encoder`] on coded rows. It returns the options that it settled on too.
pub fn learn_encoder(
    problem: &Problem<'_>,
    options: &SideOptions,
    run: &Run,
) -> Result<(Trained, SideOptions)> {
    let mut options = options.clone();
    let patterns = options.pattern.get_or_insert_with(|| match (&problem.side, &problem.sequence) {
        (Some(_), _) => vec![patterns::MultiTask::default().into()],
        (None, Some(_)) => vec![patterns::SlowFeatures::default().into()],
        (None, None) => Vec::new(),
    });
    let usual_width = usual_width(patterns);
    if patterns.is_empty() && problem.target.is_none() {
        let fixed = options.encoder.fixed_features(&problem.features, &run.random("encoder"))?;
        let width = options.encoder.width().unwrap_or(usual_width);
        let (components, _) = principal_components(&*fixed.apply(&problem.features)?, width, run)?;
        let encoder = fixed.then(FittedEncoder::Affine(components));
        return Ok((Trained { encoder, head: None, losses: Vec::new() }, options));
    }
    if options.encoder == EncoderOptions::Auto && problem.image.is_none() && problem.side.is_some() {
        options.encoder = EncoderOptions::dense([128, usual_width], 0.0);
    }
    Ok((teach(problem, &options.recipe(&options.member()), run)?, options))
}
