//! The walk of Jonschkowski, Höfer and Brock: one hidden position among 49 distractors.

use sidelight::patterns::{Direct, MultiTask, MultiView, MultiViewPrediction, SlowFeatures, Transformation};
use sidelight::{
    EncoderOptions, MainLoss, Optimizer, Pattern, Procedure, Result, Run, SideData, SideOptions, Table,
    fit_encoder, fit_side,
};
use sidelight_engines::linear::{argmax, default_gamma, dot, logistic, product};
use sidelight_engines::matrix::Matrix;
use sidelight_engines::random::Random;

use crate::experiment::{Experiment, Method, Outline};
use crate::rows::{accuracy, labels, table};

const INPUTS: usize = 50;
const EMBEDDED: usize = 25;
const NOISE: f64 = 0.05;
/// As near to none as a converged solver allows.
const NO_PENALTY: f64 = 1e-4;
const EPOCHS: usize = 1000;
const SIDES: [&str; 3] = ["direct side data", "embedded side data", "relative side data"];

/// The walk experiment.
pub struct Walk;

enum Learner {
    Logistic,
    Components,
    Slow,
    /// With one of [`SIDES`].
    Side(usize, Box<Pattern>, Procedure),
}

fn learners() -> Vec<(Method, Learner)> {
    let mut all = vec![
        (Method::new("", "logistic regression"), Learner::Logistic),
        (Method::new("", "PCA"), Learner::Components),
        (Method::new("", "SFA"), Learner::Slow),
    ];
    let mut add = |side: usize, pattern: Pattern, procedure: Procedure, weight: f64| {
        let method = Method::new(SIDES[side], format!("{}, {procedure}", pattern.name()));
        all.push((method, Learner::Side(side, pattern.weight(weight).into(), procedure)));
    };
    let (together, apart) = (Procedure::Simultaneous, Procedure::Decoupled);
    for side in 0..SIDES.len() {
        for procedure in [together, apart] {
            match side {
                0 => add(side, Direct::default().into(), procedure, 1.0),
                2 => add(side, Transformation::default().difference(true).into(), procedure, 1.0),
                _ => {}
            }
        }
        if side < 2 {
            [together, apart]
                .into_iter()
                .for_each(|procedure| add(side, MultiTask::default().into(), procedure, 1.0));
            add(side, MultiView::default().unit_variance(false).into(), together, 0.01 / 0.99);
            add(side, MultiView::default().into(), apart, 1.0);
            add(side, MultiViewPrediction::default().into(), together, 1.0);
        }
    }
    all
}

/// A random orthogonal matrix, by Gram and Schmidt's process.
fn rotation(size: usize, random: &mut Random) -> Matrix {
    let mut rows = Matrix::from_fn(size, size, |_, _| random.normal() as f32);
    for row in 0..size {
        let (before, rest) = rows.values_mut().split_at_mut(row * size);
        let own = &mut rest[..size];
        for earlier in before.chunks(size) {
            let along = dot(own, earlier);
            own.iter_mut().zip(earlier).for_each(|(value, earlier)| *value -= along * earlier);
        }
        let length = dot(own, own).sqrt();
        own.iter_mut().for_each(|value| *value /= length);
    }
    rows
}

/// A walk in each column.
fn walks(rows: usize, columns: usize, random: &mut Random) -> Matrix {
    let mut position = vec![0.0; columns];
    Matrix::from_fn(rows, columns, |_, column| {
        position[column] += random.normal() as f32;
        position[column]
    })
}

fn signs(hidden: &Matrix) -> Vec<u32> {
    hidden.iter_rows().map(|row| u32::from(row[0] > 0.0)).collect()
}

struct Draw {
    inputs: Matrix,
    classes: Vec<u32>,
    sides: [Matrix; 3],
    test_inputs: Matrix,
    test_classes: Vec<u32>,
}

impl Draw {
    fn new(rows: usize, test_rows: usize, mut random: Random) -> Self {
        let (mixing, embedding) = (rotation(INPUTS, &mut random), rotation(EMBEDDED, &mut random));
        let balanced =
            |hidden: &Matrix| (rows..=9 * rows).contains(&(10 * signs(hidden).iter().sum::<u32>() as usize));
        let hidden =
            std::iter::repeat_with(|| walks(rows, INPUTS, &mut random)).find(balanced).unwrap_or_default();
        let mut noisy = |value: f32| value + (NOISE * random.normal()) as f32;
        let direct = Matrix::from_fn(rows, 1, |row, _| noisy(hidden[(row, 0)]));
        let step =
            |row: usize| if row + 1 < rows { hidden[(row + 1, 0)] - hidden[(row, 0)] } else { f32::NAN };
        let relative = Matrix::from_fn(rows, 1, |row, _| noisy(step(row)));
        let embedded =
            product(direct.beside(&walks(rows, EMBEDDED - 1, &mut random)).view(), embedding.view());
        let mut test = Matrix::zeros(0, INPUTS);
        (0..test_rows.div_ceil(rows)).for_each(|_| test.append_rows(&walks(rows, INPUTS, &mut random)));
        Self {
            inputs: product(hidden.view(), mixing.view()),
            classes: signs(&hidden),
            sides: [direct, embedded, relative],
            test_inputs: product(test.view(), mixing.view()),
            test_classes: signs(&test),
        }
    }

    fn score(&self, learner: &Learner, run: &Run) -> Result<f64> {
        let (inputs, test, labels) =
            (table(&self.inputs)?, table(&self.test_inputs)?, labels(&self.classes, |_| true));
        let score =
            |inputs: &Table<'_>, side: Option<&Table<'_>>, test: &Table<'_>, options: &SideOptions| {
                let model = fit_side(&SideData::new(inputs).labels(&labels).side(side), options, run)?;
                Ok(accuracy(&model.predict(test, run)?, &self.test_classes))
            };
        let mut options = SideOptions::default();
        options.intervals = Some(false);
        (options.pattern, options.encoder) = (Some(Vec::new()), EncoderOptions::linear());
        (options.loss, options.penalty) = (MainLoss::Softmax, Some(NO_PENALTY));
        let mut narrow = options.clone();
        narrow.encoder = EncoderOptions::linear().with_width(1);
        match learner {
            Learner::Logistic => self.best_logistic(run),
            Learner::Components => {
                let encoder = fit_encoder(&SideData::new(&inputs), &narrow, run)?;
                let encoded = |rows: &Table<'_>| {
                    Table::from_f32(encoder.transform(rows, run)?.into_values(), rows.rows(), 1)
                };
                score(&encoded(&inputs)?, None, &encoded(&test)?, &options)
            }
            Learner::Slow => {
                narrow.pattern = Some(vec![SlowFeatures::default().into()]);
                narrow.procedure = Procedure::Decoupled;
                score(&inputs, None, &test, &narrow)
            }
            Learner::Side(side, pattern, procedure) => {
                // The paper's weights are on losses in the side data's own units, which a fit standardises.
                let side = &self.sides[*side];
                let variance =
                    1.0 / f64::from(default_gamma(&side.head(side.rows() - 1)) * side.columns() as f32);
                let weight = pattern.weight.unwrap_or(1.0) * variance;
                (narrow.pattern, narrow.procedure) = (Some(vec![pattern.clone().weight(weight)]), *procedure);
                if *procedure == Procedure::Simultaneous {
                    (narrow.optimizer, narrow.epochs) = (Some(Optimizer::Nesterov), Some(EPOCHS));
                    narrow.learning_rate = Some(0.01 / (weight / 5.0).max(1.0));
                }
                score(&inputs, Some(&table(side)?), &test, &narrow)
            }
        }
    }

    /// As in the paper, it sees the inputs unscaled, and gets its best C on the test rows.
    fn best_logistic(&self, run: &Run) -> Result<f64> {
        let targets = Matrix::from_fn(self.classes.len(), 2, |row, class| {
            f32::from(self.classes[row] as usize == class)
        });
        // With a column of weights for each class, the penalty is 2 / C.
        [2000.0, 200.0, 20.0, 2.0, NO_PENALTY].into_iter().try_fold(0.0, |best: f64, penalty| {
            let scores = logistic(&self.inputs, &targets, None, penalty, run)?.apply(&self.test_inputs);
            let right = scores
                .iter_rows()
                .zip(&self.test_classes)
                .filter(|(row, class)| argmax(row) == **class as usize);
            Ok(best.max(right.count() as f64 / scores.rows() as f64))
        })
    }
}

impl Experiment for Walk {
    fn outline(&self) -> Outline {
        Outline { name: "walk", size: "training rows", measure: "test accuracy", limits: (10, 100_000) }
    }

    fn usual(&self, quick: bool) -> (usize, Vec<usize>) {
        if quick { (3, vec![100, 200]) } else { (10, vec![25, 50, 100, 200, 400, 800]) }
    }

    fn families(&self) -> Vec<Vec<Method>> {
        vec![learners().into_iter().map(|(method, _)| method).collect()]
    }

    fn measure(&self, _: usize, wanted: &[(usize, usize)], quick: bool, run: &Run) -> Result<Vec<f64>> {
        let (learners, mut draws) = (learners(), std::collections::HashMap::new());
        let measure = |&(method, rows): &(usize, usize)| {
            let draw =
                || Draw::new(rows, if quick { 5000 } else { 50_000 }, run.random("walk").fork(rows as u64));
            draws.entry(rows).or_insert_with(draw).score(&learners[method].1, run)
        };
        wanted.iter().map(measure).collect()
    }
}
