//! Seeded random streams that do not depend on threads or on call order.

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

/// A random stream. Parallel work takes a [`fork`](Self::fork) for each piece.
#[derive(Debug, Clone)]
pub struct Random {
    seed: u64,
    state: Xoshiro256PlusPlus,
}

impl Random {
    /// The stream of this seed.
    pub fn new(seed: u64) -> Self {
        Self { seed, state: Xoshiro256PlusPlus::seed_from_u64(seed) }
    }

    /// An independent stream, fixed by this one's seed and `index`, however much has been drawn.
    pub fn fork(&self, index: u64) -> Self {
        let parent = Self::new(self.seed).next_u64();
        Self::new(Self::new(parent.wrapping_add(index)).next_u64())
    }

    /// As [`fork`](Self::fork), by name. The name is hashed with FNV-1a, which never changes.
    pub fn stream(&self, name: &str) -> Self {
        let step = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        self.fork(name.bytes().fold(0xcbf2_9ce4_8422_2325, step))
    }

    /// 64 random bits.
    #[inline]
    pub fn next_u64(&mut self) -> u64 {
        self.state.random()
    }

    /// Uniform on [0, 1).
    #[inline]
    pub fn uniform(&mut self) -> f64 {
        self.state.random()
    }

    /// Standard normal.
    #[inline]
    pub fn normal(&mut self) -> f64 {
        self.state.sample(rand_distr::StandardNormal)
    }

    /// Uniform on `0..count`, which must not be empty.
    #[inline]
    pub fn below(&mut self, count: usize) -> usize {
        self.state.random_range(0..count)
    }

    /// Puts `items` in random order.
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        items.shuffle(&mut self.state);
    }

    /// `0..count` in random order.
    pub fn permutation(&mut self, count: usize) -> Vec<usize> {
        let mut order: Vec<usize> = (0..count).collect();
        self.shuffle(&mut order);
        order
    }

    /// At most `most` distinct numbers of `0..count`, ascending.
    pub fn sample(&mut self, count: usize, most: usize) -> Vec<usize> {
        if most >= count {
            return (0..count).collect();
        }
        let mut chosen = rand::seq::index::sample(&mut self.state, count, most).into_vec();
        if count > 64 * most {
            chosen.sort_unstable();
            return chosen;
        }
        let mut bits = vec![0u64; count.div_ceil(64)];
        chosen.drain(..).for_each(|number| bits[number / 64] |= 1 << (number % 64));
        for (word, bits) in bits.into_iter().enumerate() {
            chosen.extend(crate::simd::set_bits(bits).map(|bit| 64 * word + usize::from(bit)));
        }
        chosen
    }
}
