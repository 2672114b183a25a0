//! The views of signals against closed forms and brute force.

use std::f32::consts::TAU;

use proptest::prelude::*;
use sidelight_engines::Run;
use sidelight_engines::matrix::Matrix;
use sidelight_engines::random::Random;
use sidelight_engines::signal::{
    ChannelScale, Extractor, Filters, RAMPS, Signal, SignalViews, TAPS, resampled, triangle, within_band,
};
use sidelight_engines::simd::Instructions;
use sidelight_engines::tensor::Tensor;

use super::{assert_close, normal, seeded};

fn sine(steps: usize, frequency: f32) -> Vec<f32> {
    (0..steps).map(|step| (TAU * frequency * step as f32).sin()).collect()
}

/// All outputs of one filter, by its definition.
fn outputs(filters: &Filters, filter: usize, signal: &Signal) -> Vec<f32> {
    let mut series = signal.0.clone();
    series.append_rows(&signal.differences().0);
    let mixed = |step: usize| {
        (0..series.rows()).map(|own| filters.mixes[(filter, own)] * series[(own, step)]).sum::<f32>()
    };
    let output = |step: usize| {
        let place =
            |tap: usize| (step + tap * filters.dilations[filter] as usize).checked_sub(filters.reach(filter));
        let inside = (0..TAPS).filter_map(|tap| Some((tap, place(tap).filter(|&own| own < signal.steps())?)));
        inside.map(|(tap, own)| filters.weights[(filter, tap)] * mixed(own)).sum()
    };
    let margin = filters.margin(filter, signal.steps());
    (margin..signal.steps() - margin).map(output).collect()
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn the_pooled_filters_are_their_definition(channels in 1..5usize, usual in 1..150usize, steps in 1..150usize, seed: u64) {
        let random = &mut Random::new(seed);
        let filters = Filters::random(24, channels, usual, random);
        let ramps = filters.ramps(&[&Signal(normal(channels, usual, random))], random);
        let signal = Signal(normal(channels, steps, random));
        let (mut shares, mut energies) = (Vec::new(), Vec::new());
        for filter in 0..filters.count() {
            let all = outputs(&filters, filter, &signal);
            let mean = |of: &dyn Fn(f32) -> f32| all.iter().map(|&own| of(own)).sum::<f32>() / all.len() as f32;
            for ramp in 0..RAMPS {
                shares.push(mean(&|own| (own - ramps.starts[(filter, ramp)]).clamp(0.0, ramps.widths[(filter, ramp)])));
            }
            shares.push(all.iter().copied().fold(f32::MIN, f32::max));
            energies.push(mean(&f32::abs));
        }
        for instructions in Instructions::available() {
            for (ramps, wanted) in [(Some(&ramps), &shares), (None, &energies)] {
                let mut found = Vec::new();
                filters.push_pooled(&signal, ramps, instructions, &mut found);
                assert_close(&found, wanted, 1e-4);
            }
        }
    }

    #[test]
    fn resampling_takes_the_means_of_equal_stretches(steps in 1..40usize, count in 1..40usize, seed: u64) {
        let series = normal(1, steps, &mut Random::new(seed)).into_values();
        let repeated: Vec<f32> = series.iter().flat_map(|&value| vec![value; count]).collect();
        let wanted: Vec<f32> = repeated.chunks(steps).map(|own| own.iter().sum::<f32>() / steps as f32).collect();
        assert_close(&resampled(&series, count), &wanted, 1e-5);
    }

    #[test]
    fn any_recordings_give_finite_views_and_shares_of_at_most_one(channels in 1..4usize, steps in 1..40usize, seed: u64) {
        let random = &mut Random::new(seed);
        let mut recording = |_| {
            let length = channels * (1 + random.below(steps));
            let size = [0.0, 1e-30, 1.0, 1e30][random.below(4)];
            (0..length).map(|_| if random.below(9) == 0 { f64::NAN } else { size * random.normal() }).collect()
        };
        let recordings: Vec<Vec<f64>> = (0..8).map(&mut recording).collect();
        let views = SignalViews::fit(&recordings[..6], channels, &Run::new()).unwrap();
        prop_assert!(views.is_valid(1000));
        let mut features = vec![0.0; views.width()];
        for values in &recordings {
            views.write(&views.channels.signal(values), &mut features);
            prop_assert!(features.iter().all(|feature| feature.is_finite()));
        }
        let (along, by_band) = (views.shares_along(5), views.shares_by_band(5));
        for feature in 0..views.width() {
            let total: f32 = along.iter_rows().chain(by_band.iter_rows()).map(|own| own[feature]).sum();
            prop_assert!(total == 0.0 || (total - 1.0).abs() < 1e-4, "{}", total);
        }
    }
}

#[test]
fn a_sine_has_its_power_in_its_own_bin() {
    // Under a Hann window of n steps, a sine's bin has the size n/4, and each neighbour half of that.
    let powers = Extractor::Bands(32).extract(&Signal(Matrix::new(1, 100, sine(100, 5.0 / 32.0))));
    let mut wanted = vec![0.0; 17];
    wanted[4..7].copy_from_slice(&[0.5, 2.0, 0.5]);
    assert_close(&powers, &wanted, 1e-4);
}

#[test]
fn the_quantiles_of_a_falling_line() {
    let line = Signal(Matrix::from_fn(1, 17, |_, step| 8.0 - step as f32));
    let found = Extractor::Quantiles(0).extract(&line);
    assert_close(&found[..10], &[72.0 / 17.0, -8.0, -6.0, -4.0, -2.0, 0.0, 2.0, 4.0, 6.0, 8.0], 1e-5);
    assert_close(&found[11..20], &[-1.0, -1.0, -1.0, -1.0, -1.0, -1.0, -1.0, -1.0, 0.0], 0.0);
    assert_eq!(found[30..], [17.0]);
}

#[test]
fn gaps_are_bridged_by_lines() {
    let scale = ChannelScale { centres: Tensor(vec![0.0, 0.0]), factors: Tensor(vec![1.0, 1.0]) };
    let gap = f64::NAN;
    let values: Vec<f64> =
        [gap, 1.0, gap, gap, 4.0, gap].into_iter().flat_map(|value| [value, gap]).collect();
    assert_close(
        scale.signal(&values).0.values(),
        &[1.0, 1.0, 2.0, 3.0, 4.0, 4.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
        1e-6,
    );
}

#[test]
fn bands_and_stretches_add_up_to_the_whole() {
    let (slow, fast) = (sine(200, 0.05), sine(200, 0.4));
    let both: Vec<f32> = slow.iter().zip(&fast).map(|(slow, fast)| slow + fast).collect();
    let [low, high] = [[0.0, 0.25], [0.25, 0.5]].map(|edges| within_band(&both, edges));
    assert_close(&low[20..180], &slow[20..180], 0.05);
    assert_close(&low.iter().zip(&high).map(|(low, high)| low + high).collect::<Vec<_>>(), &both, 1e-4);
    for place in [0.0, 0.03, 0.5, 0.77, 1.0] {
        assert_close(&[(0..7).map(|part| triangle(part, 7, place)).sum()], &[1.0], 1e-6);
    }
}
