//! A training step allocates nothing.

use sidelight::{EncoderOptions, Run};
use sidelight_engines::matrix::Matrix;
use sidelight_engines::net::{Architecture, Batches, Loss, Mode, Network, Optimizer, Targets};
use sidelight_engines::random::Random;

use super::{blueprint, encoder, image, normal};
use crate::allocator::ALLOCATIONS;

/// The allocations of the pool's other threads, then of this one.
fn allocations(others: bool) -> usize {
    let me = rayon::current_thread_index();
    let count = |context: rayon::BroadcastContext<'_>| {
        if Some(context.index()) == me { 0 } else { ALLOCATIONS.get() }
    };
    if others { rayon::broadcast(count).into_iter().sum() } else { ALLOCATIONS.get() }
}

/// The allocations in an epoch after the first, of an encoder with a head and a decoder.
fn in_second_epoch(options: &EncoderOptions, batch: usize, optimizer: Optimizer) -> sidelight::Result<usize> {
    let features = normal(3 * batch - 1, 24 * 24, 1);
    let classes: Vec<u32> = (0..features.rows() as u32).map(|row| row % 10).collect();
    let blueprint = blueprint(&features, Some(image(24, 24, 1)), optimizer);
    let mut encoder = encoder(options, &blueprint)?;
    let new = |architecture| Network::new(&architecture, optimizer.into(), Random::new(2));
    let mut tops = [
        (
            new(Architecture::linear(encoder.width(), 10).input_dropout(0.5)),
            Loss::Softmax,
            Targets::Classes(&classes),
        ),
        (new(options.decoder(&blueprint, encoder.width())?), Loss::Squared, Targets::from(&features)),
    ];
    let (mut batches, mut slopes) =
        (Batches::new((0..features.rows()).collect(), batch, Random::new(3)), Matrix::default());
    let mut epoch = || -> sidelight::Result<()> {
        for _ in 0..batches.per_epoch() {
            let rows = batches.draw();
            for (top, loss, targets) in &mut tops {
                let outputs = top.forward(encoder.forward(rows)?, Mode::Training);
                loss.evaluate(outputs, *targets, rows, None, 1.0, &mut slopes);
                encoder.backward(top.backward_to_input(&slopes))?;
                top.step(1e-4);
            }
            encoder.step(1e-4)?;
        }
        Ok(())
    };
    let start = allocations(false);
    epoch()?;
    assert!(allocations(false) > start, "the first epoch makes the buffers");
    let before = allocations(true) + allocations(false);
    epoch()?;
    Ok(allocations(false) + allocations(true) - before)
}

#[test]
fn steps_after_the_first_allocate_nothing() {
    let encoders = [
        (EncoderOptions::linear(), 32),
        (EncoderOptions::kernel_with(40, 1.0), 32),
        (EncoderOptions::dense([256, 64], 0.1), 256),
        (EncoderOptions::conv().with_shift(2), 20),
    ];
    for (options, batch) in encoders {
        for (threads, optimizer) in [(1, Optimizer::Adam), (2, Optimizer::Nesterov)] {
            let count = Run::new().n_jobs(threads).install(|| in_second_epoch(&options, batch, optimizer));
            assert_eq!(count.unwrap(), 0, "{options:?} on {threads} threads");
        }
    }
}
