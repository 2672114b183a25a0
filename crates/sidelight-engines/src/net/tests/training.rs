//! Optimisers, schedules, batches, dropout and shifts.

use crate::matrix::Matrix;
use crate::net::{Architecture, Batches, Mode, Optimizer, Parameters, Schedule, Update};
use crate::random::Random;

use super::{distance, image, network, normal};

/// Five steps on `Σ w⁴ / 4` at rate 0.1.
fn descend(update: Update) -> Vec<f32> {
    let mut parameters = Parameters::new(&[1.0, -0.5, 2.0], update);
    for _ in 0..5 {
        let (values, gradient) = parameters.values_and_gradient();
        gradient.iter_mut().zip(values).for_each(|(slope, value)| *slope += value.powi(3));
        parameters.step(0.1);
    }
    parameters.values().to_vec()
}

/// The expected values are those of PyTorch's `SGD(momentum=0.9, nesterov=True)`, `Adam` and `AdamW`.
#[test]
fn optimisers_match_pytorch() {
    let decaying = Update { optimizer: Optimizer::Adam, weight_decay: 0.3 };
    assert!(distance(&descend(Optimizer::Nesterov.into()), &[0.195061, -0.337983, -1.316046]) < 1e-5);
    assert!(distance(&descend(Optimizer::Adam.into()), &[0.533922, -0.087121, 1.511966]) < 1e-5);
    assert!(distance(&descend(decaying), &[0.435235, -0.056012, 1.269404]) < 1e-5);
}

#[test]
fn a_dead_units_momentum_reaches_zero_without_becoming_subnormal() {
    for optimizer in [Optimizer::Nesterov, Optimizer::Adam] {
        let mut parameters = Parameters::new(&[0.0], optimizer.into());
        parameters.gradient()[0] = 1.0;
        for step in 0..1200 {
            parameters.values_mut()[0] = 0.0;
            parameters.gradient();
            parameters.step(1e-3);
            let change = parameters.values()[0];
            assert!(
                !change.is_subnormal() && (change != 0.0 || step > 100) && (change == 0.0 || step < 1000)
            );
        }
    }
}

#[test]
fn the_drop_schedule_is_a_hundred_epochs_and_then_ten() {
    let rates: Vec<f32> = (0..110).map(|epoch| Schedule::Drop.rate(1.0, epoch, 110)).collect();
    assert_eq!(rates, [[1.0; 100].as_slice(), &[0.1; 10]].concat());
    assert!((Schedule::Cosine.rate(2.0, 5, 10) - 1.0).abs() < 1e-6);
}

#[test]
fn each_epoch_sees_each_row_once_in_even_batches() {
    let mut batches = Batches::new((10..31).collect(), 10, Random::new(1));
    let mut epoch = || (0..batches.per_epoch()).map(|_| batches.draw().to_vec()).collect::<Vec<_>>();
    let (first, second) = (epoch(), epoch());
    assert_ne!(first, second);
    assert!(second.iter().all(|batch| batch.len() == 7));
    let mut seen = second.concat();
    seen.sort_unstable();
    assert_eq!(seen, (10..31).collect::<Vec<_>>());
    assert!(Batches::new(Vec::new(), 10, Random::new(1)).draw().is_empty());
}

#[test]
fn dropout_keeps_the_mean_and_acts_only_in_training() {
    let mut network = network(&Architecture::linear(1, 1).input_dropout(0.3));
    network.parameters(0).values_mut().copy_from_slice(&[1.0, 0.0]);
    let ones = Matrix::from_fn(40_000, 1, |_, _| 1.0);
    assert_eq!(network.forward(&ones, Mode::Evaluation), &ones);
    let outputs = network.forward(&ones, Mode::Training).values();
    let dropped = outputs.iter().filter(|&&value| value == 0.0).count() as f32 / 40_000.0;
    assert!((dropped - 0.3).abs() < 0.01 && (outputs.iter().sum::<f32>() / 40_000.0 - 1.0).abs() < 0.02);
}

#[test]
fn shifts_move_training_images_by_every_amount_up_to_the_limit() {
    let dot =
        |y: usize, x: usize| Matrix::from_fn(1, 12 * 13 * 2, |_, at| f32::from(at == (y * 13 + x) * 2 + 1));
    let mut network = network(&Architecture::convolutions(image(12, 13, 2), &[8], 3, 1));
    let expected: Vec<Matrix> =
        (0..9).map(|at| network.freeze().transform(&dot(4 + at / 3, 5 + at % 3))).collect();
    assert_eq!(network.forward_rows(&dot(5, 6), &[0], Mode::Evaluation), &expected[4]);
    let outputs = network.forward_rows(&dot(5, 6), &[0; 100], Mode::Training);
    assert!(outputs.iter_rows().all(|row| expected.iter().any(|shifted| shifted.values() == row)));
    assert!(expected.iter().all(|shifted| outputs.iter_rows().any(|row| shifted.values() == row)));
}

#[test]
fn an_empty_batch_changes_nothing() {
    let mut network = network(&super::conv(image(8, 8, 1), &[4], 3, 0.5));
    let before = network.freeze();
    let slopes = network.forward_rows(&normal(3, 64, 1), &[], Mode::Training).clone();
    assert_eq!(network.backward_to_input(&slopes).rows(), 0);
    network.step(0.1);
    assert_eq!(network.freeze(), before);
}
