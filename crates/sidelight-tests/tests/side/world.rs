//! A world that fits most patterns' beliefs: a point in the plane, moved by actions and seen among distractors.

use std::borrow::Cow;

use sidelight::internals::data::{MISSING, Target};
use sidelight::internals::side::{Problem, Recipe, Trained, recipe_of, train};
use sidelight::{Categories, Column, EncoderOptions, Options, Result, Run, Table};
use sidelight_engines::linear::{Eigen, argmax, product};
use sidelight_engines::matrix::Matrix;
use sidelight_engines::random::Random;

pub const ROWS: usize = 600;
const MOVES: [[f32; 2]; 4] = [[0.5, 0.0], [-0.5, 0.0], [0.0, 0.5], [0.0, -0.5]];

pub fn normal(rows: usize, columns: usize, random: &mut Random) -> Matrix {
    Matrix::from_fn(rows, columns, |_, _| random.normal() as f32)
}

pub fn classes(codes: impl IntoIterator<Item = usize>, count: usize) -> Target {
    Target::of_codes(count, codes.into_iter().map(|code| code as u32))
}

pub fn table(values: &Matrix) -> Table<'static> {
    Table::from_f32(values.values().to_vec(), values.rows(), values.columns()).unwrap()
}

/// A recipe from patterns joined by spaces, and the names of an encoder and a procedure.
pub fn recipe(patterns: &str, encoder: &str, procedure: &str) -> Recipe {
    let encoder = match encoder {
        "dense" => EncoderOptions::dense([32, 4], 0.0),
        "kernel" => EncoderOptions::kernel_with(150, 3.0),
        "linear 2" => EncoderOptions::linear().with_width(2),
        named => named.parse().unwrap(),
    };
    let mut options = Options::default();
    options.pattern = Some(patterns.split_whitespace().map(|pattern| pattern.parse().unwrap()).collect());
    options.encoder = encoder;
    options.procedure = procedure.parse().unwrap();
    recipe_of(&options)
}

/// These features with these labels.
pub fn labelled<'a>(x: &'a Matrix, target: &'a Target) -> Problem<'a> {
    Problem { target: Some(Cow::Borrowed(target)), ..Problem::of(Cow::Borrowed(x)) }
}

pub fn scores(trained: &Trained, x: &Matrix) -> Matrix {
    trained.head.as_ref().unwrap().apply(&trained.encoder.transform(x).unwrap())
}

pub fn accuracy(trained: &Trained, x: &Matrix, truth: &[usize]) -> f64 {
    let right =
        scores(trained, x).iter_rows().zip(truth).filter(|&(row, &class)| argmax(row) == class).count();
    right as f64 / truth.len() as f64
}

#[derive(Clone)]
pub struct World {
    pub x: Matrix,
    pub target: Target,
    pub side: Table<'static>,
    pub time: Vec<f64>,
    pub test_x: Matrix,
    pub test_classes: Vec<usize>,
}

impl World {
    /// The class is the point's quadrant, and four rows of each have a label.
    pub fn new(seed: u64) -> Self {
        Self::with_distractors(seed, 0.0)
    }

    /// Each distractor keeps this share of its last value. At 0.93 they are as slow as the point.
    pub fn with_distractors(seed: u64, memory: f32) -> Self {
        Self::with_steps(seed, memory, |action, _| MOVES[action])
    }

    /// Each of the four actions is a stride of one of these `lengths`, whose direction is left to chance.
    pub fn with_strides(seed: u64, memory: f32, lengths: [f32; 4]) -> Self {
        Self::with_steps(seed, memory, |action, random| {
            let (length, angle) = (lengths[action], std::f32::consts::TAU * random.uniform() as f32);
            [length * angle.cos(), length * angle.sin()]
        })
    }

    fn with_steps(seed: u64, memory: f32, step: impl Fn(usize, &mut Random) -> [f32; 2]) -> Self {
        let mut random = Random::new(seed);
        let moves: Vec<usize> = (0..2 * ROWS).map(|_| random.below(4)).collect();
        let steps: Vec<[f32; 2]> = moves.iter().map(|&action| step(action, &mut random)).collect();
        let mut hidden = normal(2 * ROWS, 20, &mut random);
        for row in 1..2 * ROWS {
            for axis in 2..20 {
                hidden[(row, axis)] =
                    memory * hidden[(row - 1, axis)] + (1.0 - memory * memory).sqrt() * hidden[(row, axis)];
            }
            for axis in 0..2 {
                hidden[(row, axis)] = 0.93 * hidden[(row - 1, axis)] + steps[row - 1][axis];
            }
        }
        let mixing = normal(20, 20, &mut random).cast();
        let rotation = Eigen::new(&product(mixing.t(), mixing.view())).unwrap().vectors.cast();
        let x = product(hidden.view(), rotation.view());
        let quadrant =
            |row: usize| usize::from(hidden[(row, 0)] > 0.0) + 2 * usize::from(hidden[(row, 1)] > 0.0);

        let (mut codes, mut counts) = (vec![MISSING; ROWS], [0; 4]);
        for row in random.permutation(ROWS) {
            counts[quadrant(row)] += 1;
            if counts[quadrant(row)] <= 4 {
                codes[row] = quadrant(row) as u32;
            }
        }
        let mut noisy = |value: &dyn Fn(usize) -> f32| {
            Column::from((0..ROWS).map(|row| value(row) + 0.05 * random.normal() as f32).collect::<Vec<_>>())
        };
        let named = |value: &dyn Fn(usize) -> i64| {
            Column::from(Categories::from_integers((0..ROWS).map(|row| Some(value(row)))))
        };
        let cell = |row: usize, axis: usize| (1.5 * hidden[(row, axis)]).floor() as i64;
        let side = Table::from_columns([
            ("u", noisy(&|row| hidden[(row, 0)])),
            ("v", noisy(&|row| hidden[(row, 1)])),
            ("du", noisy(&|row| steps[row][0])),
            ("dv", noisy(&|row| steps[row][1])),
            ("move", named(&|row| moves[row] as i64)),
            ("cell", named(&|row| 100 * cell(row, 0) + cell(row, 1))),
            (
                "reward",
                Column::from(
                    (0..ROWS)
                        .map(|row| (cell(row, 0).pow(2) + cell(row, 1).pow(2)).min(2) as f32)
                        .collect::<Vec<_>>(),
                ),
            ),
            ("id", named(&|row| row as i64)),
        ]);
        let (train, test): (Vec<_>, Vec<_>) = (0..2 * ROWS).partition(|&row| row < ROWS);
        Self {
            x: x.take_rows(&train),
            target: Target::of_codes(4, codes),
            side: side.unwrap(),
            time: train.iter().map(|&row| row as f64).collect(),
            test_x: x.take_rows(&test),
            test_classes: test.into_iter().map(quadrant).collect(),
        }
    }

    /// The placebo: side data and time belong to other rows.
    pub fn shuffled(&self) -> Self {
        let order = Random::new(99).permutation(self.x.rows());
        let time = Random::new(98).permutation(order.len()).into_iter().map(|row| row as f64).collect();
        Self { side: self.side.take_rows(&order), time, ..self.clone() }
    }

    /// With `change(row, column, value)` in place of the side data `u` and `v`.
    pub fn with_position(&self, change: impl Fn(usize, usize, f64) -> f64) -> Self {
        let column = |column| {
            (0..ROWS).map(|row| change(row, column, self.side.number(row, column))).collect::<Vec<_>>()
        };
        let side = Table::from_columns([("u", column(0).into()), ("v", column(1).into())]).unwrap();
        Self { side, ..self.clone() }
    }

    pub fn problem(&self) -> Problem<'_> {
        let time = Some(Cow::Borrowed(&self.time[..]));
        Problem { time, side: Some(Cow::Borrowed(&self.side)), ..labelled(&self.x, &self.target) }
    }

    pub fn train(&self, recipe: &Recipe) -> Result<Trained> {
        train(&self.problem(), recipe, &Run::new())
    }

    pub fn accuracy(&self, recipe: &Recipe) -> f64 {
        accuracy(&self.train(recipe).unwrap(), &self.test_x, &self.test_classes)
    }
}
