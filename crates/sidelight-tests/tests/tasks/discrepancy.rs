//! The vector kernels of discrepancy against the portable ones.

use sidelight::internals::tasks::{Comparison, PackedTasks};
use sidelight::{DiscrepancyOptions, Estimate, Run};
use sidelight_engines::matrix::Matrix;
use sidelight_engines::random::Random;

#[test]
fn vector_and_portable_discrepancies_agree() {
    let (mut random, run) = (Random::new(0), Run::new());
    let mut task = |task: usize| {
        Matrix::from_fn(41 + task, 7, |_, column| random.normal() as f32 + (task * column % 5) as f32 / 4.0)
    };
    let tasks: Vec<Matrix> = (0..45).map(&mut task).collect();
    for estimate in [Estimate::Training, Estimate::HeldOut, Estimate::Graded] {
        let mut options = DiscrepancyOptions::default();
        options.estimate = estimate;
        let comparison = Comparison::fit(&tasks.iter().collect::<Vec<_>>(), 7, &options, &run).unwrap();
        let summaries: Vec<_> = tasks.iter().map(|rows| comparison.summarise(rows)).collect();
        let [vector, portable] = [PackedTasks::new, PackedTasks::portable].map(|lay_out| {
            lay_out(&comparison, &summaries[..])
                .against(&lay_out(&comparison, &summaries[8..]), &run)
                .unwrap()
        });
        let gaps = vector.values().iter().zip(portable.values()).map(|(a, b)| (a - b).abs());
        assert!(gaps.sum::<f32>() < 1e-4 * vector.values().len() as f32, "{estimate}");
        assert!(vector.values().iter().any(|&value| value > 0.5) && vector[(8, 0)] == 0.0);
    }
}
