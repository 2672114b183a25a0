//! What holds for every pattern: units, gaps, weights, sequences, slices, epochs and seeds.

use std::borrow::Cow;
use std::sync::{Arc, Mutex};

use proptest::prelude::*;
use sidelight::internals::data::Target;
use sidelight::internals::likelihood::Family;
use sidelight::internals::side::{Problem, Recipe, RowSampler, train};
use sidelight::{Categories, Error, MainLoss, Run};
use sidelight_engines::matrix::Matrix;
use sidelight_engines::random::Random;

use super::world::{ROWS, World, accuracy, recipe, scores, table};

const ON_POSITION: [&str; 5] = ["direct", "multi-task", "multi-view", "similarity", "distance"];

#[test]
fn the_units_of_a_side_column_do_not_matter() {
    let world = World::new(2).with_position(|_, _, value| value);
    let scaled = world.with_position(|_, column, value| value * [1e6, 1e-6][column]);
    for pattern in ON_POSITION {
        for (encoder, procedure) in [("linear", "decoupled"), ("dense", "simultaneous")] {
            let recipe = Recipe { effort: 0.5, ..recipe(pattern, encoder, procedure) };
            assert!((world.accuracy(&recipe) - scaled.accuracy(&recipe)).abs() < 0.02, "{pattern} {encoder}");
        }
    }
}

#[test]
fn side_columns_may_be_partly_missing() {
    let world = World::new(2)
        .with_position(|row, column, value| if row % [3, 4][column] == 0 { f64::NAN } else { value });
    let plain = world.accuracy(&recipe("", "linear", "auto"));
    for pattern in ON_POSITION {
        let own = world.accuracy(&recipe(pattern, "linear 2", "auto"));
        assert!(own > plain + 0.15, "{pattern}: {own} against {plain}");
    }
}

#[test]
fn the_side_values_of_rows_without_weight_are_ignored() {
    let world = World::new(2);
    // Swapping values between such rows leaves each column's scale as it was.
    let swapped = world.with_position(
        |row, column, value| if row < 200 { world.side.number(199 - row, column) } else { value },
    );
    let weights: Vec<f32> =
        (0..ROWS).map(|row| if row < 200 { 0.0 } else { 1.0 + (row % 2) as f32 }).collect();
    for pattern in ON_POSITION.into_iter().chain(["transformation"]) {
        let state = |world: &World| {
            let problem =
                Problem { weights: Some(Cow::Borrowed(&weights[..])), target: None, ..world.problem() };
            let recipe = Recipe { effort: 0.1, ..recipe(pattern, "linear", "auto") };
            train(&problem, &recipe, &Run::new()).unwrap().encoder.transform(&world.test_x).unwrap()
        };
        let mut difference = state(&swapped);
        difference.add_scaled(-1.0, &state(&world.with_position(|_, _, value| value)));
        assert!(difference.values().iter().all(|value| value.abs() < 1e-3), "{pattern}");
    }
}

#[test]
fn no_step_crosses_the_end_of_a_sequence_and_time_orders_the_rows() {
    // Two episodes, far apart, whose rows are shuffled together. Within each, x moves by the action.
    let (order, mut random) = (Random::new(1).permutation(40), Random::new(2));
    let places: Vec<f32> =
        (0..41).map(|step| random.normal() as f32 + if step < 20 { -50.0 } else { 50.0 }).collect();
    let x = Matrix::from_fn(40, 1, |row, _| places[order[row]]);
    let action = |step: usize| if step == 19 { 0.0 } else { places[step + 1] - places[step] };
    let side = table(&Matrix::from_fn(40, 1, |row, _| action(order[row])));
    let problem = Problem {
        sequence: Some(Cow::Owned(Categories::from_integers(
            order.iter().map(|&step| Some(step as i64 / 20)),
        ))),
        time: Some(order.iter().map(|&step| (step % 20) as f64).collect()),
        side: Some(Cow::Borrowed(&side)),
        ..Problem::of(Cow::Borrowed(&x))
    };
    let encoder =
        train(&problem, &recipe("transformation:difference", "linear", "auto"), &Run::new()).unwrap().encoder;
    let s = encoder.transform(&Matrix::new(2, 1, vec![0.0, 1.0])).unwrap();
    let (mean, square) = (0..40).fold((0.0, 0.0), |(mean, square), step| {
        (mean + action(step) / 40.0, square + action(step).powi(2) / 40.0)
    });
    let slope = (s[(1, 0)] - s[(0, 0)]) * (square - mean * mean).sqrt();
    assert!((slope - 1.0).abs() < 1e-2, "{slope}");
}

#[test]
fn each_pattern_shapes_its_own_slice() {
    let world = World::new(1);
    for encoder in ["linear", "dense"] {
        let trained = world
            .train(&recipe("direct:columns=u,slice=3+4 direct:columns=v,slice=1+2", encoder, "auto"))
            .unwrap();
        let s = trained.encoder.transform(&world.x).unwrap();
        for (unit, column) in [(3, 0), (1, 1)] {
            let error = (0..ROWS)
                .map(|row| (f64::from(s[(row, unit)]) - world.side.number(row, column)).powi(2))
                .sum::<f64>();
            assert!(error / (ROWS as f64) < 0.15, "{encoder}, unit {unit}: {error}");
        }
    }
}

#[test]
fn decoupled_keeps_the_representation_and_finetune_moves_it() {
    let world = World::new(1);
    let with = |procedure| Recipe { effort: 0.1, ..recipe("multi-task:columns=u+v", "dense", procedure) };
    let unlabelled = train(&Problem { target: None, ..world.problem() }, &with("auto"), &Run::new()).unwrap();
    assert_eq!(unlabelled.head, None);
    assert_eq!(world.train(&with("decoupled")).unwrap().encoder, unlabelled.encoder);
    assert_ne!(world.train(&with("finetune")).unwrap().encoder, unlabelled.encoder);
}

#[test]
fn epochs_runs_exactly_that_many() {
    let (world, steps) = (World::new(1), Arc::new(Mutex::new(0)));
    let seen = steps.clone();
    let run = Run::new().on_progress(move |progress| *seen.lock().unwrap() = progress.done);
    for (pattern, expected) in [("", 3 * 2), ("direct:columns=u", 3 * 60)] {
        let recipe =
            Recipe { epochs: Some(3), batch_size: Some(10), ..recipe(pattern, "dense", "simultaneous") };
        train(&world.problem(), &recipe, &run).unwrap();
        assert_eq!(*steps.lock().unwrap(), expected);
    }
    run.cancel();
    assert!(matches!(train(&world.problem(), &recipe("", "dense", "auto"), &run), Err(Error::Cancelled)));
}

#[test]
fn the_model_depends_on_the_seed_and_not_on_the_threads() {
    let (world, recipe) =
        (World::new(1), Recipe { effort: 0.1, ..recipe("similarity:columns=u+v", "kernel", "finetune") });
    let fit = |seed, threads| {
        let run = Run::new().random_state(seed).n_jobs(threads);
        run.install(|| train(&world.problem(), &recipe, &run)).unwrap()
    };
    assert_eq!(fit(1, 1), fit(1, 3));
    assert_ne!(fit(1, 1), fit(2, 1));
}

#[test]
fn every_main_loss_learns_from_soft_labels_on_unlabelled_rows() {
    let world = World::new(1);
    let quadrant =
        |row| usize::from(world.side.number(row, 0) > 0.0) + 2 * usize::from(world.side.number(row, 1) > 0.0);
    let soft = Matrix::from_fn(ROWS, 4, |row, class| if class == quadrant(row) { 0.97 } else { 0.01 });
    let problem = Problem { soft_labels: Some(Cow::Borrowed(&soft)), ..world.problem() };
    for loss in [MainLoss::Softmax, MainLoss::Hinge, MainLoss::Squared] {
        for encoder in ["linear", "dense"] {
            let trained =
                train(&problem, &Recipe { loss, ..recipe("", encoder, "auto") }, &Run::new()).unwrap();
            let accuracy = accuracy(&trained, &world.test_x, &world.test_classes);
            assert!(accuracy > 0.75, "{loss} {encoder}: {accuracy}");
        }
    }
}

#[test]
fn side_data_helps_regression_under_every_procedure() {
    let mut world = World::new(1);
    let truth: Vec<f32> =
        (0..ROWS).map(|row| (world.side.number(row, 0) - world.side.number(row, 1)) as f32 / 1.4).collect();
    world.target = Target::new(Family::NORMAL, truth.clone())
        .hiding(&(0..ROWS).filter(|row| row % 60 > 0).collect::<Vec<_>>());
    let error = |recipe: Recipe| {
        let predicted = scores(&world.train(&recipe).unwrap(), &world.x);
        predicted.values().iter().zip(&truth).map(|(a, b)| (a - b).powi(2)).sum::<f32>()
    };
    for procedure in ["decoupled", "simultaneous", "finetune"] {
        for encoder in ["linear", "dense"] {
            let (own, plain) = (
                error(recipe("multi-task:columns=u+v", encoder, procedure)),
                error(recipe("", encoder, "auto")),
            );
            assert!(own < 0.3 * plain, "{encoder} {procedure}: {own} against {plain}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(0), failure_persistence: None, cases: 64, ..ProptestConfig::default() })]

    #[test]
    fn an_epoch_draws_each_row_in_proportion_to_its_weight(weights in prop::collection::vec(0u8..5, 1..40), size in 1usize..9) {
        let mut sampler = RowSampler::new(0..weights.len(), |row| weights[row].into(), size, Random::new(0));
        let mean = weights.iter().map(|&weight| f64::from(weight)).sum::<f64>() / sampler.items().len().max(1) as f64;
        let mut counts = vec![0.0; weights.len()];
        for _ in 0..sampler.per_epoch() {
            sampler.draw().iter().for_each(|&row| counts[row] += 1.0);
        }
        for (count, weight) in counts.into_iter().zip(weights) {
            let sound = if weight == 0 { count == 0.0 } else { (count - f64::from(weight) / mean).abs() < 1.0 };
            prop_assert!(sound);
        }
    }
}
