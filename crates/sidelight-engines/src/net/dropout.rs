//! Inverted dropout: kept values grow so that evaluation needs no scaling.

use crate::random::Random;

/// Fills `mask` with 0 at the given rate, and otherwise with `1 / (1 − rate)`.
pub(super) fn draw(mask: &mut [f32], rate: f32, random: &mut Random) {
    let (threshold, kept) = ((rate * 65536.0) as u16, (1.0 - rate).recip());
    for factors in mask.chunks_mut(64) {
        let draws: [u16; 64] = bytemuck::cast([(); 16].map(|()| random.next_u64()));
        for (factor, draw) in factors.iter_mut().zip(draws) {
            *factor = f32::from(draw >= threshold) * kept;
        }
    }
}

/// Multiplies values, or their gradients, by the mask.
pub(super) fn apply(values: &mut [f32], mask: &[f32]) {
    values.iter_mut().zip(mask).for_each(|(value, factor)| *value *= factor);
}
