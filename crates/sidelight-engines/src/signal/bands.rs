//! A signal's power by frequency, as the mean over overlapping segments (Welch, 1967).

use std::cell::RefCell;

use realfft::RealFftPlanner;
use realfft::num_complex::Complex;

use super::Signal;
use super::series::mean;

thread_local! {
    /// It keeps a plan for each length. All are powers of two, so they are few.
    static PLANNER: RefCell<RealFftPlanner<f32>> = RefCell::new(RealFftPlanner::new());
}

/// The periodic Hann window of this `length`.
pub fn hann(length: usize) -> Vec<f32> {
    (0..length).map(|step| (std::f32::consts::PI * step as f32 / length as f32).sin().powi(2)).collect()
}

/// Where the segments of a `window` of steps start. They overlap by half or a little more, so that the last ends with the signal.
pub fn segment_starts(steps: usize, window: usize) -> impl ExactSizeIterator<Item = usize> {
    let last = steps.saturating_sub(window);
    let hops = last.div_ceil(window / 2);
    (0..hops + 1).map(move |hop| hop * last / hops.max(1))
}

/// Adds, for each channel, the power at the `window / 2 + 1` frequencies from 0 to half a cycle a step. Each segment first loses its mean.
pub(super) fn push_powers(signal: &Signal, window: usize, features: &mut Vec<f32>) {
    let transform = PLANNER.with_borrow_mut(|planner| planner.plan_fft_forward(window));
    let mut segment = transform.make_input_vec();
    let mut spectrum = transform.make_output_vec();
    let mut scratch = transform.make_scratch_vec();
    // A signal that is shorter than the window is tapered at its own ends, and followed by zeros.
    let taper = hann(window.min(signal.steps()));
    for series in signal.0.iter_rows() {
        let first = features.len();
        features.resize(first + spectrum.len(), 0.0);
        let starts = segment_starts(series.len(), window);
        let share = ((starts.len() * taper.len()) as f32).recip();
        for start in starts {
            let values = &series[start..start + taper.len()];
            let level = mean(values);
            segment.fill(0.0);
            for ((own, value), weight) in segment.iter_mut().zip(values).zip(&taper) {
                *own = (value - level) * weight;
            }
            // It fails only for buffers of other lengths than its own.
            _ = transform.process_with_scratch(&mut segment, &mut spectrum, &mut scratch);
            for (power, value) in features[first..].iter_mut().zip(&spectrum) {
                *power += share * value.norm_sqr();
            }
        }
    }
}

/// The part of a `series` between two frequencies, in cycles a step. Its mean is in no band.
pub fn within_band(series: &[f32], [low, high]: [f64; 2]) -> Vec<f32> {
    // The series goes there and back, so that its ends meet without a jump.
    let length = (2 * series.len()).next_power_of_two();
    let level = mean(series);
    let mirrored = |step: usize| series[step.min(length - 1 - step).min(series.len() - 1)] - level;
    let forward = PLANNER.with_borrow_mut(|planner| planner.plan_fft_forward(length));
    let inverse = PLANNER.with_borrow_mut(|planner| planner.plan_fft_inverse(length));
    let mut spectrum = forward.make_output_vec();
    _ = forward.process(&mut (0..length).map(mirrored).collect::<Vec<_>>(), &mut spectrum);
    for (bin, value) in spectrum.iter_mut().enumerate() {
        let frequency = bin as f64 / length as f64;
        if frequency > high || (frequency <= low && low > 0.0) {
            *value = Complex::ZERO;
        }
    }
    let mut values = inverse.make_output_vec();
    _ = inverse.process(&mut spectrum, &mut values);
    values[..series.len()].iter().map(|value| value / length as f32).collect()
}
