//! Which rows each step sees, and at what learning rate.

use serde::{Deserialize, Serialize};

use crate::random::Random;

/// How the learning rate falls as training goes on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Schedule {
    /// It does not.
    Constant,
    /// A tenth of the rate for the last eleventh of the steps: 100 epochs and then 10.
    #[default]
    Drop,
    /// Half a cosine wave, from the full rate to zero.
    Cosine,
}

impl Schedule {
    /// The rate of step `step`, counting from 0, of `steps`.
    pub fn rate(self, full: f32, step: usize, steps: usize) -> f32 {
        match self {
            Self::Constant => full,
            Self::Drop if step < steps - steps / 11 => full,
            Self::Drop => full / 10.0,
            Self::Cosine => full * 0.5 * (1.0 + (std::f32::consts::PI * step as f32 / steps as f32).cos()),
        }
    }
}

/// Endless batches of some rows. Each epoch sees every row once, in a new order.
#[derive(Debug, Clone)]
pub struct Batches {
    rows: Vec<usize>,
    size: usize,
    next: usize,
    random: Random,
}

impl Batches {
    /// Batches of at most `size` of these rows.
    pub fn new(rows: Vec<usize>, size: usize, random: Random) -> Self {
        Self { next: rows.len(), rows, size: size.max(1), random }
    }

    /// The number of batches in an epoch.
    pub fn per_epoch(&self) -> usize {
        self.rows.len().div_ceil(self.size)
    }

    /// The next batch. An epoch's batches differ in size by at most one, so that none is tiny.
    pub fn draw(&mut self) -> &[usize] {
        if self.next == self.rows.len() {
            self.random.shuffle(&mut self.rows);
            self.next = 0;
        }
        let left = self.rows.len() - self.next;
        let size = left.div_ceil(left.div_ceil(self.size).max(1));
        self.next += size;
        &self.rows[self.next - size..self.next]
    }
}
