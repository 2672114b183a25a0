//! Plain loops, compiled for the widest vectors that the processor has.

/// Runs `loops`, which must be `#[inline(always)]`, as must all that it calls.
///
/// The bound makes the closure an `FnOnce`. Any other kind is called through a shim, which is
/// compiled without the wider instructions.
#[inline]
pub fn vectorised<T>(loops: impl FnOnce() -> T) -> T {
    pulp::Arch::new().dispatch(loops)
}

/// `exp(x)` for `x ≤ 0`, to single precision, in a form that vectorises. Below `exp(−30)` it stays
/// there, so that products of kernel values never become slow subnormal numbers.
#[inline(always)]
pub fn exp_negative(x: f32) -> f32 {
    // Adding 1.5 · 2²³ rounds to a whole number and leaves it in the low bits.
    const ROUND: f32 = 12_582_912.0;
    let x = if x > -30.0 { x } else { -30.0 };
    let shifted = x * std::f32::consts::LOG2_E + ROUND;
    let r = x - (shifted - ROUND) * 0.693_359_4 + (shifted - ROUND) * 2.121_944_4e-4;
    let series =
        [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0].iter().fold(1.0 / 720.0, |sum, c| sum * r + c);
    series * f32::from_bits(shifted.to_bits().wrapping_add(127) << 23)
}
