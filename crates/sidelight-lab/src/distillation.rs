//! Two of the generated problems of Lopez-Paz, Bottou, Schölkopf and Vapnik.

use sidelight::{EncoderOptions, MainLoss, Result, Run, SideData, SideOptions, fit_side, patterns};
use sidelight_engines::linear::dot;
use sidelight_engines::matrix::Matrix;

use crate::experiment::{Experiment, Method, Outline};
use crate::rows::{accuracy, labels, table};

const INPUTS: usize = 50;
const RELEVANT: usize = 3;
const TEST_ROWS: usize = 10_000;
const PROBLEMS: [&str; 2] = ["clean margins", "relevant columns"];

/// The distillation experiment.
pub struct Distillation;

impl Experiment for Distillation {
    fn outline(&self) -> Outline {
        Outline {
            name: "distillation",
            size: "training rows",
            measure: "test accuracy",
            limits: (30, 100_000),
        }
    }

    fn usual(&self, quick: bool) -> (usize, Vec<usize>) {
        if quick { (20, vec![200]) } else { (100, vec![50, 100, 200, 400]) }
    }

    fn families(&self) -> Vec<Vec<Method>> {
        PROBLEMS.map(|problem| vec![Method::new(problem, "plain"), Method::new(problem, "distilled")]).into()
    }

    fn measure(&self, problem: usize, wanted: &[(usize, usize)], _: bool, run: &Run) -> Result<Vec<f64>> {
        let mut random = run.random(PROBLEMS[problem]);
        let slopes: Vec<f32> = (0..INPUTS).map(|_| random.normal() as f32).collect();
        let draw = |rows: usize, purpose: &str| {
            let mut random = random.stream(purpose).fork(rows as u64);
            let inputs = Matrix::from_fn(rows, INPUTS, |_, _| random.normal() as f32);
            let (used, noise) = if problem == 0 { (INPUTS, 1.0) } else { (RELEVANT, 0.0) };
            let margins = Matrix::from_fn(rows, 1, |row, _| dot(&inputs.row(row)[..used], &slopes[..used]));
            let class = |margin: &f32| u32::from(margin + noise * random.normal() as f32 > 0.0);
            let classes: Vec<u32> = margins.values().iter().map(class).collect();
            let side =
                if problem == 0 { margins } else { inputs.view().column_range(0..RELEVANT).to_matrix() };
            (inputs, side, classes)
        };
        let (test, _, test_classes) = draw(TEST_ROWS, "test");
        let measure = |&(method, rows): &(usize, usize)| {
            let (inputs, side, classes) = draw(rows, "training");
            let mut options = SideOptions::default();
            options.intervals = Some(false);
            options.pattern =
                Some((method == 1).then(|| patterns::Distillation::default().into()).into_iter().collect());
            (options.encoder, options.loss) = (EncoderOptions::linear(), MainLoss::Softmax);
            let (inputs, side, labels) = (table(&inputs)?, table(&side)?, labels(&classes, |_| true));
            let model = fit_side(&SideData::new(&inputs).labels(&labels).side(&side), &options, run)?;
            Ok(accuracy(&model.predict(&table(&test)?, run)?, &test_classes))
        };
        wanted.iter().map(measure).collect()
    }
}
