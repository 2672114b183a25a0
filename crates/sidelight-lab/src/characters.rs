//! The handwritten characters of Jonschkowski, Höfer and Brock, with the pen's path as side data.

use std::collections::BTreeMap;

use sidelight::patterns::{Direct, MultiTask, MultiView};
use sidelight::{
    Categories, EncoderOptions, Error, ImageShape, Optimizer, Pattern, Procedure, Result, Run, SideData,
    SideOptions, Table, fit_side,
};
use sidelight_engines::linear::kmeans;
use sidelight_engines::matrix::Matrix;
use sidelight_engines::random::Random;

use crate::autoencoder::{Autoencoder, BATCH_SIZE, LEARNING_RATE};
use crate::drawing::{SIZE, draw};
use crate::experiment::{Experiment, Method, Outline};
use crate::rows::{accuracy, labels, table};

const SHAPE: ImageShape = ImageShape { height: SIZE, width: SIZE, channels: 1 };
/// The paper's 100 epochs at the full rate, and 10 at a tenth of it.
const EPOCHS: usize = 110;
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

impl Split {
    fn table(&self) -> Result<Table<'_>> {
        table(&self.images)?.with_image_shape(SHAPE)
    }

    fn letters(&self) -> Vec<u32> {
        (0..self.images.rows()).map(|row| (row / IMAGES) as u32).collect()
    }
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

enum Learner {
    Autoencoder,
    /// The paper's network, through [`fit_side`].
    Network {
        side: Side,
        patterns: Vec<Pattern>,
        procedure: Procedure,
    },
}

fn learners() -> Vec<(Method, Learner)> {
    let network = |side, patterns, procedure| Learner::Network { side, patterns, procedure };
    let mut all = vec![
        (Method::new("", "labels alone"), network(Side::None, Vec::new(), Procedure::Auto)),
        (Method::new("", "autoencoder"), Learner::Autoencoder),
        (
            Method::new("", "clusters of the images"),
            network(Side::ImageCluster, vec![MultiTask::default().into()], Procedure::Finetune),
        ),
    ];
    let every = [Procedure::Decoupled, Procedure::Finetune, Procedure::Simultaneous];
    // Multi-view has no option to cluster its side data, so it is given the clusters.
    for (panel, clusters, direct_side, view_side) in [
        ("clusters", Some(CLUSTERS), Side::Stroke, Side::StrokeCluster),
        ("continuous", None, Side::ShortStroke, Side::Stroke),
    ] {
        let view = MultiView::default().hidden(vec![32, 32]).dropout(0.5).unit_variance(false);
        let patterns: [(Pattern, Side, f64, &[Procedure]); 3] = [
            (MultiTask::default().clusters(clusters).into(), Side::Stroke, 1.0, &every),
            (Direct::default().clusters(clusters).into(), direct_side, 1.0, &every),
            (view.into(), view_side, 0.05 / 0.95, &[Procedure::Simultaneous]),
        ];
        for (pattern, side, weight, procedures) in patterns {
            for &procedure in procedures {
                let method = Method::new(panel, format!("{}, {procedure}", pattern.name()));
                all.push((method, network(side, vec![pattern.clone().weight(weight)], procedure)));
            }
        }
    }
    all
}

/// The paper's network and training.
fn options(patterns: Vec<Pattern>, procedure: Procedure, epochs: usize) -> SideOptions {
    let mut options = SideOptions::default();
    options.intervals = Some(false);
    (options.pattern, options.procedure) = (Some(patterns), procedure);
    (options.encoder, options.optimizer) = (EncoderOptions::conv(), Some(Optimizer::Nesterov));
    (options.learning_rate, options.batch_size) = (Some(LEARNING_RATE), Some(BATCH_SIZE));
    options.epochs = Some(epochs);
    options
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
        learners().into_iter().map(|(method, _)| vec![method]).collect()
    }

    fn measure(&self, family: usize, wanted: &[(usize, usize)], quick: bool, run: &Run) -> Result<Vec<f64>> {
        let ([data, test], epochs) =
            (self.draw(run.random("images")), if quick { EPOCHS / 10 } else { EPOCHS });
        let (letters, test_letters) = (data.letters(), test.letters());
        let sizes = wanted.iter().map(|&(_, size)| size);
        match learners().swap_remove(family).1 {
            Learner::Autoencoder => {
                let pretrained = Autoencoder::pretrain(&data.images, SHAPE, epochs, run)?;
                let score = |size| {
                    let labelled = (0..letters.len()).filter(|row| row % IMAGES < size).collect();
                    let found = pretrained.clone().classify(&letters, labelled, &test.images, run)?;
                    let right = found.iter().zip(&test_letters).filter(|(found, letter)| found == letter);
                    Ok(right.count() as f64 / found.len() as f64)
                };
                sizes.map(score).collect()
            }
            Learner::Network { side, patterns, procedure } => {
                let (images, side) = (data.table()?, side_table(side, &data, run)?);
                let options = options(patterns, procedure, epochs);
                let score = |size| {
                    let labels = labels(&letters, |row| row % IMAGES < size);
                    let model =
                        fit_side(&SideData::new(&images).labels(&labels).side(side.as_ref()), &options, run)?;
                    Ok(accuracy(&model.predict(&test.table()?, run)?, &test_letters))
                };
                sizes.map(score).collect()
            }
        }
    }

    fn fingerprint(&self) -> u64 {
        let values = self.letters.iter().flatten().flatten().flatten();
        values.fold(0, |sum: u64, &value| sum.rotate_left(7) ^ u64::from((value as f32).to_bits()))
    }
}
