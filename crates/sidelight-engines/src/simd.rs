//! The choice of vector instructions, made at run time.

#[cfg(target_arch = "x86_64")]
use pulp::x86::{V3, V4};
use pulp::{Scalar128b, Simd, WithSimd};

/// A set of vector instructions.
#[derive(Debug, Clone, Copy)]
pub enum Instructions {
    /// Sixteen lanes.
    #[cfg(target_arch = "x86_64")]
    Avx512(V4),
    /// Eight lanes, with fused multiply-add.
    #[cfg(target_arch = "x86_64")]
    Avx2(V3),
    /// Sixteen lanes as pairs of AVX2 vectors. It is never the best: it lets a processor
    /// without AVX-512 test the kernels at that width.
    #[cfg(all(test, target_arch = "x86_64"))]
    Avx2Pairs(V3),
    /// Four lanes of plain Rust, which the compiler maps to SSE2 or NEON.
    Portable,
}

/// Work that is generic over the vector width. `run` and all that it calls must be
/// `#[inline(always)]`, or they are compiled without the wider instructions.
pub trait Kernel {
    /// Does the work with these vectors.
    fn run<S: Simd>(self, simd: S);
}

struct Dispatched<K>(K);

impl<K: Kernel> WithSimd for Dispatched<K> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        self.0.run(simd);
    }
}

impl Instructions {
    /// The sets that this processor can run, fastest first.
    pub fn available() -> impl Iterator<Item = Self> {
        #[cfg(target_arch = "x86_64")]
        let native = [
            V4::try_new().map(Self::Avx512),
            V3::try_new().map(Self::Avx2),
            #[cfg(test)]
            V3::try_new().map(Self::Avx2Pairs),
        ];
        #[cfg(not(target_arch = "x86_64"))]
        let native: [Option<Self>; 0] = [];
        native.into_iter().flatten().chain([Self::Portable])
    }

    /// The fastest that this processor can run.
    pub fn best() -> Self {
        Self::available().next().unwrap_or(Self::Portable)
    }

    /// The numbers in one vector.
    pub fn lanes(self) -> usize {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => 16,
            #[cfg(all(test, target_arch = "x86_64"))]
            Self::Avx2Pairs(_) => 16,
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => 8,
            Self::Portable => 4,
        }
    }

    #[inline]
    fn dispatch<W: WithSimd>(self, work: W) -> W::Output {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(simd) => Simd::vectorize(simd, work),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(simd) => Simd::vectorize(simd, work),
            #[cfg(all(test, target_arch = "x86_64"))]
            Self::Avx2Pairs(simd) => simd.vectorize(
                #[inline(always)]
                || work.with_simd(pulp::x86::V3_512b(simd)),
            ),
            Self::Portable => Simd::vectorize(Scalar128b, work),
        }
    }

    /// Runs a kernel, compiled for these instructions.
    #[inline]
    pub fn run(self, kernel: impl Kernel) {
        self.dispatch(Dispatched(kernel));
    }

    /// Runs plain loops, compiled for these instructions. The closure must be `#[inline(always)]`, as must all that it calls.
    ///
    /// The bound makes the closure an `FnOnce`. Any other kind is called through a shim, which is compiled without
    /// the wider instructions.
    #[inline]
    pub fn compile<T>(self, loops: impl FnOnce() -> T) -> T {
        self.dispatch(loops)
    }
}

/// Whether `a · b + c` rounds once. Where the processor may lack that instruction it rounds twice.
pub(crate) const fn is_fused<S: Simd>() -> bool {
    S::F32_LANES > 4 || cfg!(target_arch = "aarch64")
}

/// Whether there are 32 vector registers to hold sums, and not 16.
pub(crate) const fn has_many_registers<S: Simd>() -> bool {
    S::F32_LANES >= 16
}

/// `a · b + c`.
#[inline(always)]
pub fn fma<S: Simd>(simd: S, a: S::f32s, b: S::f32s, c: S::f32s) -> S::f32s {
    if S::F32_LANES > 4 { simd.mul_add_f32s(a, b, c) } else { portable_fma::<S>(a, b, c) }
}

#[inline(always)]
fn portable_fma<S: Simd>(a: S::f32s, b: S::f32s, c: S::f32s) -> S::f32s {
    let (a, b, mut c): ([f32; 4], [f32; 4], [f32; 4]) =
        (bytemuck::cast(a), bytemuck::cast(b), bytemuck::cast(c));
    for lane in 0..4 {
        c[lane] = scalar_fma::<S>(a[lane], b[lane], c[lane]);
    }
    bytemuck::cast(c)
}

/// `a · b + c`, rounded as one lane of [`fma`].
#[inline(always)]
pub(crate) fn scalar_fma<S: Simd>(a: f32, b: f32, c: f32) -> f32 {
    if is_fused::<S>() { a.mul_add(b, c) } else { a * b + c }
}

/// The vector, or array of vectors, that starts at `values[at]`.
#[inline(always)]
pub fn load<V: bytemuck::Pod>(values: &[f32], at: usize) -> V {
    bytemuck::pod_read_unaligned(bytemuck::cast_slice(&values[at..at + size_of::<V>() / 4]))
}

/// Writes a vector, or array of vectors, from `values[at]` on.
#[inline(always)]
pub fn store<V: bytemuck::Pod>(values: &mut [f32], at: usize, vector: V) {
    values[at..at + size_of::<V>() / 4].copy_from_slice(bytemuck::cast_slice(&[vector]));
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

/// The positions of the bits that are set, from the lowest.
#[inline]
pub(crate) fn set_bits(mut bits: u64) -> impl Iterator<Item = u8> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then_some(bits.trailing_zeros() as u8);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}
