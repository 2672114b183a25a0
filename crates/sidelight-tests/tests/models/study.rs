//! A study with two hidden causes, which the inputs show among many distractors and the side data shows clearly.

use sidelight::{Categories, Labels, Run, SideData, SideModel, SideOptions, Table, fit_side};
use sidelight_engines::random::Random;

pub const COLUMNS: usize = 30;

#[derive(Clone)]
pub struct Study {
    pub inputs: Table<'static>,
    pub side: Table<'static>,
    pub labels: Labels,
    /// Every row's number, whose sign is its class.
    pub truth: Vec<f64>,
}

impl Study {
    /// The first `labelled` rows have a number as their label.
    pub fn numbers(rows: usize, labelled: usize, seed: u64) -> Self {
        let (mut fixed, mut random) = (Random::new(1000), Random::new(seed));
        let loadings: Vec<[f64; 2]> =
            (0..COLUMNS).map(|_| [0.2 * fixed.normal(), 0.2 * fixed.normal()]).collect();
        let inputs: Vec<f64> = (0..rows * COLUMNS).map(|_| random.normal()).collect();
        let cause =
            |row: &[f64], which: usize| row.iter().zip(&loadings).map(|(x, l)| x * l[which]).sum::<f64>();
        let causes: Vec<f64> =
            inputs.chunks(COLUMNS).flat_map(|row| [cause(row, 0), cause(row, 1)]).collect();
        let truth: Vec<f64> =
            causes.chunks(2).map(|pair| pair[0] - pair[1] + 0.1 * random.normal()).collect();
        let side: Vec<f64> = causes.iter().map(|cause| cause + 0.1 * random.normal()).collect();
        Self {
            inputs: Table::from_f64(inputs, rows, COLUMNS).unwrap(),
            side: Table::from_f64(side, rows, 2).unwrap(),
            labels: Labels::Numbers(
                (0..rows).map(|row| if row < labelled { truth[row] } else { f64::NAN }).collect(),
            ),
            truth,
        }
    }

    /// The first `labelled` rows have the class `down` or `up`.
    pub fn classes(rows: usize, labelled: usize, seed: u64) -> Self {
        let study = Self::numbers(rows, labelled, seed);
        let class =
            |row: usize| (row < labelled).then_some(if study.truth[row] > 0.0 { "up" } else { "down" });
        Self { labels: Labels::Classes(Categories::from_text((0..rows).map(class))), ..study }
    }

    /// With side data that has nothing to do with the rows.
    pub fn with_noise_as_side(self, seed: u64) -> Self {
        let (rows, mut random) = (self.inputs.rows(), Random::new(seed).stream("noise"));
        let noise: Vec<f64> = (0..3 * rows).map(|_| random.normal()).collect();
        Self { side: Table::from_f64(noise, rows, 3).unwrap(), ..self }
    }

    pub fn data(&self) -> SideData<'_> {
        SideData::new(&self.inputs).labels(&self.labels).side(&self.side)
    }

    pub fn fit(&self, options: &SideOptions) -> SideModel {
        fit_side(&self.data(), options, &Run::new()).unwrap()
    }
}

/// The accuracy or R² on fresh rows.
pub fn score(model: &SideModel) -> f64 {
    let Study { inputs, truth, .. } = Study::numbers(2000, 0, 999);
    let predicted = model.predict(&inputs, &Run::new()).unwrap();
    match predicted.classes() {
        Some(classes) => {
            classes.iter().zip(&truth).filter(|&(&class, &truth)| (class == 1) == (truth > 0.0)).count()
                as f64
                / 2000.0
        }
        None => {
            let errors = predicted.numbers().unwrap().iter().zip(&truth).map(|(a, b)| (a - b).powi(2));
            1.0 - errors.sum::<f64>() / truth.iter().map(|value| value * value).sum::<f64>()
        }
    }
}

/// The default options after `change`.
pub fn options(change: impl FnOnce(&mut SideOptions)) -> SideOptions {
    let mut options = SideOptions::default();
    change(&mut options);
    options
}

/// The search without its networks.
pub fn quick() -> SideOptions {
    options(|options| options.effort = 0.2)
}

pub fn plain() -> SideOptions {
    options(|options| options.pattern = Some(Vec::new()))
}
