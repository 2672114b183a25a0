//! The handwritten characters of Jonschkowski, Höfer and Brock, with the pen's path as side data.

use std::borrow::Cow;
use std::collections::BTreeMap;

use sidelight::patterns::{Direct, MultiTask, MultiView};
use sidelight::unstable::data::{MISSING, Target};
use sidelight::unstable::side::{Problem, Recipe, Trained, train, train_heads};
use sidelight::{
    Categories, EncoderOptions, Error, ImageShape, MainLoss, Optimizer, Pattern, Procedure, Result, Run,
    Table,
};
use sidelight_engines::linear::{argmax, kmeans};
use sidelight_engines::matrix::Matrix;
use sidelight_engines::random::Random;

use crate::drawing::{SIZE, draw};
use crate::experiment::{Experiment, Method, Outline};
use crate::rows::table;

const POINTS: usize = 32;
const CLUSTERS: usize = 32;
/// For each letter, the strokes kept for testing, and the images drawn for each of training and testing.
const TEST_STROKES: usize = 15;
const IMAGES: usize = 100;

/// One letter as it was written.
pub struct Stroke {
    /// Which letter it is.
    pub character: String,
    /// The pen's velocity at each tick.
    pub velocities: Vec<[f64; 2]>,
}

/// The characters experiment.
pub struct Characters {
    /// By letter, each stroke's points.
    letters: Vec<Vec<Vec<[f64; 2]>>>,
}

/// Points evenly spaced in time, centred in a unit box.
fn unit_stroke(velocities: &[[f64; 2]]) -> Vec<[f64; 2]> {
    let advance = |at: &mut [f64; 2], step: &[f64; 2]| {
        *at = [at[0] + step[0], at[1] + step[1]];
        Some(*at)
    };
    let path: Vec<[f64; 2]> = velocities.iter().scan([0.0; 2], advance).collect();
    let tick = |point: usize| (point as f64 * (path.len() - 1) as f64 / (POINTS - 1) as f64).round() as usize;
    let points: Vec<[f64; 2]> = (0..POINTS).map(|point| path[tick(point)]).collect();
    let bound = |pick: fn(f64, f64) -> f64| {
        [0, 1].map(|axis| points.iter().map(|point| point[axis]).fold(points[0][axis], pick))
    };
    let (low, high) = (bound(f64::min), bound(f64::max));
    let extent = (high[0] - low[0]).max(high[1] - low[1]).max(f64::MIN_POSITIVE);
    points
        .iter()
        .map(|point| [0, 1].map(|axis| (point[axis] - (low[axis] + high[axis]) / 2.0) / extent))
        .collect()
}

/// Row `i` is image `i % 100` of letter `i / 100`.
struct Split {
    /// From −1 to 1.
    images: Matrix,
    strokes: Matrix,
}

impl Characters {
    /// From labelled strokes.
    pub fn new(strokes: &[Stroke]) -> Result<Self> {
        let mut letters = BTreeMap::<&str, Vec<_>>::new();
        for stroke in strokes.iter().filter(|stroke| !stroke.velocities.is_empty()) {
            letters.entry(&stroke.character).or_default().push(unit_stroke(&stroke.velocities));
        }
        if letters.len() < 2 || letters.values().any(|strokes| strokes.len() <= TEST_STROKES) {
            return Err(Error::Input(format!(
                "give two characters or more, each with more than {TEST_STROKES} samples"
            )));
        }
        Ok(Self { letters: letters.into_values().collect() })
    }

    /// The training images, and the test images.
    fn draw(&self, mut random: Random) -> [Split; 2] {
        let mut splits = [(); 2]
            .map(|()| Split { images: Matrix::zeros(0, SIZE * SIZE), strokes: Matrix::zeros(0, 2 * POINTS) });
        for strokes in &self.letters {
            let order = random.permutation(strokes.len());
            for (split, chosen) in splits.iter_mut().zip([&order[TEST_STROKES..], &order[..TEST_STROKES]]) {
                for stroke in chosen.iter().cycle().take(IMAGES).map(|&stroke| &strokes[stroke]) {
                    let pixels = draw(stroke, &mut random).into_iter().map(|pixel| 2.0 * pixel - 1.0);
                    split.images.append_rows(&Matrix::new(1, SIZE * SIZE, pixels.collect()));
                    split
                        .strokes
                        .append_rows(&Matrix::from_fn(1, 2 * POINTS, |_, at| stroke[at / 2][at % 2] as f32));
                }
            }
        }
        splits
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    None,
    Stroke,
    /// Every second point, so that it is as wide as the representation.
    ShortStroke,
    StrokeCluster,
    ImageCluster,
}

/// Methods that share one pre-training, or one method that has none.
struct Family {
    panel: &'static str,
    name: &'static str,
    side: Side,
    pattern: Option<Pattern>,
    procedures: Vec<Procedure>,
}

fn families() -> Vec<Family> {
    let baseline = |name, side, pattern| Family {
        panel: "",
        name,
        side,
        pattern,
        procedures: vec![Procedure::Finetune],
    };
    let mut all = vec![
        Family { procedures: vec![Procedure::Simultaneous], ..baseline("labels alone", Side::None, None) },
        baseline("autoencoder", Side::None, None),
        baseline("clusters of the images", Side::ImageCluster, Some(MultiTask::default().into())),
    ];
    for (panel, side, short) in [
        ("clusters", Side::StrokeCluster, Side::StrokeCluster),
        ("continuous", Side::Stroke, Side::ShortStroke),
    ] {
        let view = MultiView::default().hidden(vec![32, 32]).dropout(0.5).unit_variance(false);
        let patterns: [(Pattern, Side, f64); 3] = [
            (MultiTask::default().into(), side, 1.0),
            (Direct::default().into(), short, 1.0),
            (view.into(), side, 0.05 / 0.95),
        ];
        for (pattern, side, weight) in patterns {
            let (name, pattern) = (pattern.name(), Some(pattern.weight(weight)));
            if name != "multi-view" {
                let procedures = vec![Procedure::Decoupled, Procedure::Finetune];
                all.push(Family { panel, name, side, pattern: pattern.clone(), procedures });
            }
            all.push(Family { panel, name, side, pattern, procedures: vec![Procedure::Simultaneous] });
        }
    }
    all
}

fn side_table<'a>(side: Side, data: &'a Split, run: &Run) -> Result<Option<Table<'a>>> {
    let clusters = |rows: &Matrix| {
        let ids = kmeans(rows, CLUSTERS, run)?.assignments.into_iter().map(|cluster| Some(cluster as i64));
        Table::from_columns([("cluster", Categories::from_integers(ids).into())])
    };
    let short: Vec<usize> = (0..2 * POINTS).filter(|at| at % 4 < 2).collect();
    Ok(Some(match side {
        Side::None => return Ok(None),
        Side::Stroke => table(&data.strokes)?,
        Side::ShortStroke => table(&data.strokes)?.take_columns(&short),
        Side::StrokeCluster => clusters(&data.strokes)?,
        Side::ImageCluster => clusters(&data.images)?,
    }))
}

impl Experiment for Characters {
    fn outline(&self) -> Outline {
        Outline {
            name: "characters",
            size: "labels for each letter",
            measure: "test accuracy",
            limits: (1, IMAGES),
        }
    }

    fn usual(&self, quick: bool) -> (usize, Vec<usize>) {
        if quick { (1, vec![5]) } else { (10, vec![1, 2, 5, 10, 20, 50, 100]) }
    }

    fn families(&self) -> Vec<Vec<Method>> {
        let methods = |Family { panel, name, procedures, .. }: Family| {
            let title =
                |procedure| if panel.is_empty() { name.to_owned() } else { format!("{name}, {procedure}") };
            procedures.into_iter().map(|procedure| Method::new(panel, title(procedure))).collect()
        };
        families().into_iter().map(methods).collect()
    }

    fn measure(&self, family: usize, wanted: &[(usize, usize)], quick: bool, run: &Run) -> Result<Vec<f64>> {
        let (family, [data, test]) = (&families()[family], self.draw(run.random("images")));
        let recipe = Recipe {
            patterns: family.pattern.iter().cloned().collect(),
            procedure: family.procedures[0],
            encoder: EncoderOptions::conv(),
            loss: MainLoss::Softmax,
            optimizer: Some(Optimizer::Nesterov),
            learning_rate: Some(0.003),
            batch_size: Some(20),
            epochs: Some(if quick { 11 } else { 110 }),
            head_by_descent: true,
            autoencoder: family.name == "autoencoder",
            ..Recipe::default()
        };
        let side = side_table(family.side, &data, run)?;
        let variant = |&(member, labels): &(usize, usize)| {
            let code = |row: usize| if row % IMAGES < labels { (row / IMAGES) as u32 } else { MISSING };
            let target = Target::Classes {
                codes: (0..data.images.rows()).map(code).collect(),
                count: self.letters.len(),
            };
            let problem = Problem {
                image: Some(ImageShape { height: SIZE, width: SIZE, channels: 1 }),
                target: Some(Cow::Owned(target)),
                side: side.as_ref().map(Cow::Borrowed),
                ..Problem::new(&data.images)
            };
            (problem, Recipe { procedure: family.procedures[member], ..recipe.clone() })
        };
        let variants: Vec<_> = wanted.iter().map(variant).collect();
        let models = match recipe.procedure {
            Procedure::Simultaneous => {
                variants.iter().map(|(problem, recipe)| train(problem, recipe, run)).collect()
            }
            _ => train_heads(&variants[0].0, &recipe, &variants, run),
        };
        let accuracy = |Trained { encoder, head, .. }: Trained| {
            let scores = head.iter().fold(encoder.transform(&test.images)?, |rows, head| head.apply(&rows));
            let right = scores.iter_rows().enumerate().filter(|(row, scores)| argmax(scores) == row / IMAGES);
            Ok(right.count() as f64 / scores.rows() as f64)
        };
        models?.into_iter().map(accuracy).collect()
    }

    fn fingerprint(&self) -> u64 {
        let values = self.letters.iter().flatten().flatten().flatten();
        values.fold(0, |sum: u64, &value| sum.rotate_left(7) ^ u64::from((value as f32).to_bits()))
    }
}
