//! What must not change a result: instructions, threads, and the other rows of a batch.

use crate::Run;
use crate::net::{Architecture, FittedNetwork, Instructions, Mode};

use super::{conv, distance, image, network, normal};

/// Each is large enough for threads to share its steps.
fn workloads() -> [(Architecture, usize); 3] {
    let encoder = conv(image(24, 24, 2), &[32, 24, 32], 3, 0.3);
    [(Architecture::dense(520, &[300, 70, 9], 0.2), 250), (encoder.mirrored(6), 40), (encoder, 23)]
}

fn train(architecture: &Architecture, rows: usize, instructions: Instructions) -> FittedNetwork {
    let inputs = normal(rows, architecture.inputs(), 1);
    let mut network = network(architecture).with_instructions(instructions);
    for _ in 0..3 {
        let slopes = network.forward_rows(&inputs, &(0..rows).collect::<Vec<_>>(), Mode::Training).clone();
        network.backward(&slopes);
        network.step(1e-5);
    }
    network.freeze()
}

#[test]
fn every_path_trains_the_same_network() {
    for (architecture, rows) in workloads() {
        let portable = train(&architecture, rows, Instructions::Portable);
        assert_ne!(portable, network(&architecture).freeze());
        for instructions in Instructions::available() {
            for (found, expected) in
                train(&architecture, rows, instructions).layers().iter().zip(portable.layers())
            {
                assert!(
                    distance(found.weights.values(), expected.weights.values()) < 1e-3,
                    "{instructions:?}"
                );
            }
        }
    }
}

#[test]
fn threads_change_no_bit() {
    for (architecture, rows) in workloads() {
        let alone = train(&architecture, rows, Instructions::best());
        for threads in [2, 3, 7] {
            let shared =
                Run::new().n_jobs(threads).install(|| Ok(train(&architecture, rows, Instructions::best())));
            assert!(shared.unwrap() == alone, "{threads} threads");
        }
    }
}

#[test]
fn a_rows_output_does_not_depend_on_its_batch() {
    for architecture in
        [Architecture::dense(300, &[260, 256, 3], 0.5), conv(image(9, 9, 2), &[16, 5], 3, 0.5)]
    {
        let (mut network, inputs) = (network(&architecture), normal(1100, architecture.inputs(), 1));
        let fitted = network.freeze();
        let all = Run::new().n_jobs(2).install(|| Ok(fitted.transform(&inputs))).unwrap();
        assert!(network.forward(&inputs, Mode::Evaluation) == &all);
        for rows in [&[][..], &[1099], &[4, 700, 2, 9, 1030]] {
            assert_eq!(fitted.transform(&inputs.take_rows(rows)), all.take_rows(rows));
        }
    }
}
