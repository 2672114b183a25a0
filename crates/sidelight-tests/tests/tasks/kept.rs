//! What a model keeps in place of rows is exact, and gives no row away.

use proptest::prelude::*;

use sidelight::internals::data::{Categories, Labels, Table};
use sidelight::internals::tasks::Sums;
use sidelight::{Adapt, EncoderOptions, Model, Run, TaskData, TaskModel, TaskOptions, fit_tasks};
use sidelight_engines::linear::{Moments, dot};
use sidelight_engines::matrix::Matrix;
use sidelight_engines::random::Random;

fn normal(rows: usize, columns: usize, random: &mut Random) -> Matrix {
    Matrix::from_fn(rows, columns, |_, _| random.normal() as f32)
}

/// The cosine of the angle between two vectors, without its sign.
fn alignment(a: &[f32], b: &[f32]) -> f32 {
    dot(a, b).abs() / (dot(a, a) * dot(b, b)).sqrt().max(1e-20)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: prop::test_runner::RngSeed::Fixed(0), ..Default::default() })]

    #[test]
    fn sums_of_batches_are_those_of_all_rows(sizes in prop::collection::vec(1..9usize, 0..6), seed: u64) {
        let mut random = Random::new(seed);
        let mut all = Matrix::zeros(0, 4);
        let mut weights = Vec::new();
        let mut sums = None;
        for size in [40].into_iter().chain(sizes) {
            let rows = normal(size, 4, &mut random);
            let own: Vec<f32> = (0..size).map(|_| 0.5 + random.uniform() as f32).collect();
            sums = Sums::from_run(&Sums::to_run(Sums::extended(sums, &rows, &own, size).as_ref()));
            all.append_rows(&rows);
            weights.extend(own);
        }
        let found = sums.unwrap().to_moments(3);
        let expected = Moments::of(&all.take_columns(&[0, 1, 2]), &all.take_columns(&[3]), Some(&weights));
        for (found, expected) in [(found.xx, expected.xx), (found.xy, expected.xy), (found.x, expected.x)] {
            prop_assert!(found.values().iter().zip(expected.values()).all(|(a, b)| (a - b).abs() < 1e-3));
        }
    }
}

#[test]
fn too_few_rows_or_one_heavy_row_get_no_sums() {
    let rows = normal(9, 4, &mut Random::new(0));
    assert!(Sums::extended(None, &rows.head(8), &[1.0; 8], 8).is_none());
    let sums = Sums::extended(None, &rows, &[1.0; 9], 9).unwrap();
    assert!(Sums::extended(Some(sums.scaled(1e-4)), &rows.head(1), &[1.0], 1).is_none());
}

#[test]
fn a_rare_value_does_not_expose_its_row() {
    let mut rows = normal(40, 8, &mut Random::new(0));
    (0..40).for_each(|row| rows[(row, 0)] = f32::from(row == 39));
    let at_once = Sums::extended(None, &rows, &[1.0; 40], 40);
    let earlier = Sums::extended(None, &rows.head(39), &[1.0; 39], 39);
    let added = Sums::extended(earlier, &rows.take_rows(&[39]), &[1.0], 1);
    for sums in [at_once, added] {
        assert!(sums.unwrap().scatter.row(0).iter().all(|covariance| covariance.abs() < 1e-6));
    }
}

/// A default model as its file holds it, of tasks with their own slopes. The last has the last row alone.
fn saved_model(x: &Matrix) -> TaskModel {
    let rows = x.rows();
    let task = |row: usize| if row + 1 == rows { 99 } else { row as i64 % 6 };
    let inputs = Table::from_f32(x.values(), rows, x.columns()).unwrap();
    let ids = Categories::from_integers((0..rows).map(|row| Some(task(row))));
    let labels = Labels::Numbers((0..rows).map(|row| f64::from(x[(row, task(row) as usize % 6)])).collect());
    let mut options = TaskOptions::default();
    options.encoder = EncoderOptions::linear();
    options.adapt = Adapt::None;
    let model = fit_tasks(&TaskData::new(&inputs).task(&ids).labels(&labels), &options, &Run::new()).unwrap();
    let Model::Tasks(model) = Model::from_bytes(&Model::from(model).to_bytes().unwrap()).unwrap() else {
        panic!()
    };
    model
}

#[test]
fn labels_that_come_one_at_a_time_leave_no_row_in_a_head_or_a_mean() {
    let x = normal(181, 8, &mut Random::new(0));
    let mut model = saved_model(&x);
    let later = normal(1, 8, &mut Random::new(1));
    let inputs = Table::from_f32(later.values(), 1, 8).unwrap();
    let (id, label) = (Categories::from_integers([Some(99)]), Labels::Numbers(vec![2.0]));
    for _ in 0..2 {
        let state = model.tasks().unwrap().models.state(6);
        let offset = state.offset(8, 1);
        assert!(offset.bias[0] != 0.0 && offset.weights.values().iter().all(|&slope| slope == 0.0));
        assert!(state.kept.labelled_inputs.is_none() && state.kept.tables.iter().all(Option::is_none));
        assert!(alignment(&state.kept.mean, x.row(180)) < 0.95);
        model.partial_fit(&TaskData::new(&inputs).task(&id).labels(&label), &Run::new()).unwrap();
    }
    assert!(model.tasks().unwrap().models.state(0).offset(8, 1).weights[(0, 0)] > 0.1);
}
