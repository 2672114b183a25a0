//! Batches in which a row's weight is how often it is drawn, so that no loss needs weights of its own.

use crate::net::Batches;
use crate::random::Random;

/// At most `most` of the `items`, at random and in their order.
pub fn pick<T: Copy>(items: &[T], most: usize, random: &mut Random) -> Vec<T> {
    random.sample(items.len(), most).into_iter().map(|position| items[position]).collect()
}

/// Endless batches of items: rows, or positions in a list of pairs.
#[derive(Debug, Clone)]
pub struct RowSampler {
    items: Vec<usize>,
    /// Each item's expected count in an epoch; empty if all are 1.
    counts: Vec<f64>,
    size: usize,
    batches: Batches,
    left: usize,
    random: Random,
}

impl RowSampler {
    /// Batches of at most `size` of those `items` whose weight is above 0.
    pub fn new(
        items: impl IntoIterator<Item = usize>,
        weight: impl Fn(usize) -> f32,
        size: usize,
        random: Random,
    ) -> Self {
        let items: Vec<usize> = items.into_iter().filter(|&item| weight(item) > 0.0).collect();
        let mut counts = Vec::new();
        if items.iter().any(|&item| weight(item) != weight(items[0])) {
            let mean = items.iter().map(|&item| f64::from(weight(item))).sum::<f64>() / items.len() as f64;
            counts.extend(items.iter().map(|&item| f64::from(weight(item)) / mean));
        }
        let batches = Batches::new(items.clone(), size, random.stream("order"));
        Self { items, counts, size, batches, left: 0, random }
    }

    /// The items that can be drawn.
    pub fn items(&self) -> &[usize] {
        &self.items
    }

    /// The number of batches in an epoch.
    pub fn per_epoch(&self) -> usize {
        self.items.len().div_ceil(self.size)
    }

    /// The next batch.
    pub fn draw(&mut self) -> &[usize] {
        if !self.counts.is_empty() {
            if self.left == 0 {
                self.resample();
            }
            self.left -= 1;
        }
        self.batches.draw()
    }

    /// Systematic resampling: each item comes its expected count of times, rounded up or down.
    fn resample(&mut self) {
        let mut epoch = Vec::with_capacity(self.items.len() + 1);
        let mut owed = self.random.uniform();
        for (&item, count) in self.items.iter().zip(&self.counts) {
            owed += count;
            epoch.extend(std::iter::repeat_n(item, owed as usize));
            owed = owed.fract();
        }
        self.batches = Batches::new(epoch, self.size, Random::new(self.random.next_u64()));
        self.left = self.batches.per_epoch();
    }
}
