//! How large each task's errors are, relative to a usual task's.
//!
//! The size `u` of an error is its square, or minus the logarithm of a class's probability. Within a task, sizes follow a gamma
//! distribution of shape `α` around the task's mean. The tasks' means follow an inverse gamma distribution, whose strength `ν` and
//! usual mean `s` the held-out errors give by marginal likelihood. A task with `n` errors then has the factor
//!
//! ```text
//! (ν + α · Σu / s) / (ν + α · n)
//! ```
//!
//! So it is near 1 where labels are few or tasks are alike, and the task's own mean where they are many and unlike. The rows of a group
//! may share one error, so together they count as one, of their mean size.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use statrs::function::gamma::ln_gamma;

use crate::data::{Categories, natural_order};
use crate::tensor::Tensor;

/// The values of `ν` that are tried. With the last, all tasks are alike.
const STRENGTHS: [f64; 8] = [1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0, 1e5];
/// Tasks are alike unless some other strength has this much more log-likelihood, as in Akaike's criterion with a margin.
const MIN_GAIN: f64 = 2.0;
/// The shape is at most that of squared normal errors. Heavier tails lower it, so that one large error counts for less.
const SHAPES: [f64; 2] = [0.02, 0.5];
const ROUNDS: usize = 30;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskNoise {
    /// In natural order, each with its factor.
    pub tasks: Vec<String>,
    pub factors: Tensor<f32>,
    /// That of a task whose labels were not held out: their mean.
    pub of_others: f32,
}

/// The sums of one task's sizes.
#[derive(Clone, Copy, Default)]
struct Sizes {
    count: f64,
    sum: f64,
    squares: f64,
}

#[derive(Clone, Copy)]
struct Prior {
    shape: f64,
    strength: f64,
    usual: f64,
}

impl TaskNoise {
    /// From the `sizes` of held-out errors in these `tasks` and `groups`, with each row's factor by its task's other groups. `None`
    /// if the tasks are alike.
    pub fn fit(sizes: &[f32], tasks: &Categories, groups: Option<&[usize]>) -> Option<(Self, Vec<f32>)> {
        let mut by_group = BTreeMap::<usize, Vec<usize>>::new();
        for row in 0..sizes.len() {
            by_group.entry(groups.map_or(row, |groups| groups[row])).or_default().push(row);
        }
        let size_of =
            |rows: &[usize]| rows.iter().map(|&row| f64::from(sizes[row])).sum::<f64>() / rows.len() as f64;
        let task_of = |rows: &[usize]| tasks.codes()[rows[0]] as usize;
        let mut each = vec![Sizes::default(); tasks.levels().len()];
        for rows in by_group.values() {
            let own = &mut each[task_of(rows)];
            own.count += 1.0;
            own.sum += size_of(rows);
            own.squares += size_of(rows).powi(2);
        }
        let shape = shape_within(&each);
        let priors = STRENGTHS.map(|strength| Prior::fit(&each, shape, strength));
        let evidence = priors.map(|prior| prior.log_evidence(&each));
        let best = (0..priors.len()).max_by(|&a, &b| evidence[a].total_cmp(&evidence[b]))?;
        if (evidence[best] - evidence[priors.len() - 1]).partial_cmp(&MIN_GAIN)?.is_lt() {
            return None;
        }

        let prior = priors[best];
        let mut of_rows = vec![1.0; sizes.len()];
        for rows in by_group.values() {
            let Sizes { count, sum, .. } = each[task_of(rows)];
            let factor = prior.factor(count - 1.0, (sum - size_of(rows)).max(0.0));
            rows.iter().for_each(|&row| of_rows[row] = factor as f32);
        }
        let mut named: Vec<(&String, f32)> = tasks
            .levels()
            .iter()
            .zip(&each)
            .map(|(id, own)| (id, prior.factor(own.count, own.sum) as f32))
            .collect();
        named.sort_by(|a, b| natural_order(a.0, b.0));
        let of_others = named.iter().map(|own| own.1).sum::<f32>() / named.len() as f32;
        let factors = named.iter().map(|own| own.1).collect();
        Some((
            Self { tasks: named.into_iter().map(|own| own.0.clone()).collect(), factors, of_others },
            of_rows,
        ))
    }

    /// The factor of a task that has labels.
    pub fn of(&self, task: &str) -> f32 {
        self.tasks
            .binary_search_by(|own| natural_order(own, task))
            .map_or(self.of_others, |at| self.factors[at])
    }

    pub fn is_valid(&self) -> bool {
        self.tasks.len() == self.factors.len()
            && self.factors.iter().chain([&self.of_others]).all(|&factor| factor > 0.0)
    }
}

/// The `α` at which `Σu² / (Σu)²` has the mean that the tasks show. For `n` sizes that is `(α + 1) / (n · α + 1)`.
fn shape_within(tasks: &[Sizes]) -> f64 {
    let excess = |shape: f64| {
        let of_task = |own: &Sizes| {
            (own.count - 1.0) * ((shape + 1.0) / (own.count * shape + 1.0) - own.squares / own.sum.powi(2))
        };
        tasks.iter().filter(|own| own.sum > 0.0).map(of_task).sum::<f64>()
    };
    let [mut least, mut most] = SHAPES;
    for _ in 0..ROUNDS {
        let middle = f64::midpoint(least, most);
        if excess(middle) >= 0.0 { least = middle } else { most = middle }
    }
    least
}

impl Prior {
    /// With the likeliest usual mean, by expectation maximisation.
    fn fit(tasks: &[Sizes], shape: f64, strength: f64) -> Self {
        let mean =
            tasks.iter().map(|own| own.sum).sum::<f64>() / tasks.iter().map(|own| own.count).sum::<f64>();
        let mut prior = Self { shape, strength, usual: mean.max(1e-12) };
        for _ in 0..ROUNDS {
            let precisions: f64 = tasks.iter().map(|own| prior.factor(own.count, own.sum).recip()).sum();
            prior.usual = (prior.usual * tasks.len() as f64 / precisions).max(1e-6 * mean).max(1e-12);
        }
        prior
    }

    fn factor(self, count: f64, sum: f64) -> f64 {
        (self.strength + self.shape * sum / self.usual) / (self.strength + self.shape * count)
    }

    /// Up to what depends on the shape alone.
    fn log_evidence(self, tasks: &[Sizes]) -> f64 {
        let rate = self.strength * self.usual;
        let of_task = |own: &Sizes| {
            let gained = self.shape * own.count;
            ln_gamma(self.strength + gained) - ln_gamma(self.strength) + self.strength * rate.ln()
                - (self.strength + gained) * (rate + self.shape * own.sum).ln()
        };
        tasks.iter().map(of_task).sum()
    }
}
