//! How much each task learns from each source.
//!
//! With `α[t,·]` on the simplex and `s_i = Σ_t α[t,i]`, the weights minimise
//!
//! ```text
//! Σ_t Σ_i α[t,i]·disc(t,i)  +  Σ_t sqrt(Σ_i A_i² α[t,i]²)  +  sqrt(Σ_i B_i² s_i²)
//! A_i = sqrt(2d·ln(e·N/d) / m_i)        B_i = sqrt(ln(4/δ) / (2 m_i))
//! ```
//!
//! where source `i` has `m_i` of the `N` labels. With equal `m_i` this is Pentina and Lampert's
//! objective. The last term is `max Σ_i u_i B_i s_i` over `‖u‖ ≤ 1`. Given these dual variables `u`, each
//! task is solved alone, so only the `k` sums `s` and the `k` duals pass between shards.

use serde::{Deserialize, Serialize};

use crate::linear::{dot, map_blocks};
use crate::matrix::Matrix;
use crate::simd::Instructions;
use crate::store::check_part;
use crate::tasks::Transfer;
use crate::tensor::Tensor;
use crate::{Result, Run};

/// δ: the bound fails with this probability.
const CONFIDENCE: f64 = 0.01;
/// The duality gap, as a share of the objective, at which the duals are solved.
const TOLERANCE: f64 = 1e-10;
const MAX_STEPS: usize = 300;
const RECENT_STEPS: usize = 8;
/// Sources that are summed side by side.
const LANES: usize = 8;

/// How discrepancies become weights.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Rule {
    /// The minimiser of the objective.
    Weighted,
    /// All weight on the source with the least `disc + A_i`.
    Nearest,
    /// In proportion to the sources' labels.
    Pooled,
}

impl From<Transfer> for Rule {
    /// Every method that does not weigh the sources for each task pools them.
    fn from(transfer: Transfer) -> Self {
        match transfer {
            Transfer::Weighted => Self::Weighted,
            Transfer::Nearest => Self::Nearest,
            Transfer::Auto | Transfer::Pooled | Transfer::Central => Self::Pooled,
        }
    }
}

/// What A and B are multiplied by.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Factors {
    pub spread: f64,
    pub load: f64,
}

impl Factors {
    /// A and B as the bound has them.
    pub const ONE: Self = Self { spread: 1.0, load: 1.0 };
}

/// The terms of the objective, summed over tasks. They add across shards.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    /// The tasks summed over.
    pub tasks: usize,
    /// The first term.
    pub discrepancy: f64,
    /// The second term.
    pub spread: f64,
    /// `s`.
    pub loads: Tensor<f64>,
}

impl Totals {
    /// Adds `factor` times the terms of other tasks.
    pub fn add(&mut self, factor: f64, other: &Self) {
        self.tasks = self.tasks.saturating_add_signed((factor * other.tasks as f64).round() as isize);
        self.discrepancy += factor * other.discrepancy;
        self.spread += factor * other.spread;
        let count = self.loads.len().max(other.loads.len());
        self.loads.resize(count, 0.0);
        self.loads.iter_mut().zip(other.loads.iter()).for_each(|(load, more)| *load += factor * more);
    }
}

/// All that one task needs, beside its discrepancies, to find its weights.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Weighting {
    /// Which weights are given.
    pub rule: Rule,
    /// `m_i`.
    pub labels: Tensor<f64>,
    /// `A_i · sqrt(m_i)`.
    pub spread_scale: f64,
    /// `B_i · sqrt(m_i)`.
    pub load_scale: f64,
    /// `u`.
    pub duals: Tensor<f64>,
}

/// A [`Weighting`] with its square roots taken.
pub struct Weigher<'a> {
    weighting: &'a Weighting,
    /// `A_i`.
    rates: Vec<f64>,
    /// `u_i B_i`.
    load_costs: Vec<f64>,
    /// `1 / A_i²`.
    precisions: Vec<f64>,
    /// The last task's discrepancies plus the cost of their load. Sources of infinite cost pad this, and the rates and
    /// precisions, to whole [`LANES`].
    costs: Vec<f64>,
    /// The last task's sources and their weights.
    pub weights: Vec<(usize, f64)>,
}

impl Weighting {
    /// For sources with these numbers of `labels` and a hypothesis class of VC `dimension`, with A and B
    /// multiplied by `factors`. The duals start equal.
    pub fn new(rule: Rule, labels: &[usize], dimension: usize, factors: Factors) -> Self {
        let total = labels.iter().sum::<usize>() as f64;
        // A class cannot shatter more points than there are, so A stays defined when d exceeds N.
        let dimension = (dimension as f64).min(total);
        Self {
            rule,
            labels: labels.iter().map(|&count| count as f64).collect(),
            spread_scale: factors.spread * (2.0 * dimension * (1.0 + (total / dimension).ln())).sqrt(),
            load_scale: factors.load * ((4.0 / CONFIDENCE).ln() / 2.0).sqrt(),
            duals: Tensor(vec![(labels.len() as f64).powf(-0.5); labels.len()]),
        }
    }

    /// `A_i`.
    pub fn spread_rate(&self, source: usize) -> f64 {
        self.spread_scale / self.labels[source].sqrt()
    }

    /// `B_i`.
    pub fn load_rate(&self, source: usize) -> f64 {
        self.load_scale / self.labels[source].sqrt()
    }

    /// Gets ready to weigh tasks one after another.
    pub fn weigher(&self) -> Weigher<'_> {
        let sources = 0..self.labels.len();
        let mut rates: Vec<f64> = sources.clone().map(|source| self.spread_rate(source)).collect();
        rates.resize(rates.len().next_multiple_of(LANES), 1.0);
        let precisions = rates.iter().map(|rate| rate.powi(-2)).collect();
        let costs = vec![f64::INFINITY; rates.len()];
        let load_costs = sources.map(|source| self.duals[source] * self.load_rate(source)).collect();
        Weigher { weighting: self, rates, load_costs, precisions, costs, weights: Vec::new() }
    }

    /// The terms when each row of `discrepancies` is a task weighed at the present duals.
    pub fn totals(&self, discrepancies: &Matrix) -> Totals {
        let parts = map_blocks(discrepancies.rows(), 512, |tasks| {
            let mut weigher = self.weigher();
            let mut totals = Totals::default();
            tasks.for_each(|task| _ = weigher.weigh_into(discrepancies.row(task), &mut totals));
            totals
        });
        let mut totals = Totals::default();
        parts.iter().for_each(|part| totals.add(1.0, part));
        totals
    }

    /// `B_i s_i`: the gradient of the dual in the duals.
    fn scaled_loads(&self, totals: &Totals) -> Vec<f64> {
        totals.loads.iter().enumerate().map(|(source, load)| load * self.load_rate(source)).collect()
    }

    /// The third term.
    pub fn load_term(&self, totals: &Totals) -> f64 {
        let scaled_loads = self.scaled_loads(totals);
        dot(&scaled_loads, &scaled_loads).sqrt()
    }

    /// The whole objective.
    pub fn objective(&self, totals: &Totals) -> f64 {
        totals.discrepancy + totals.spread + self.load_term(totals)
    }

    /// How far the objective can be above its minimum, if `totals` were found at the present duals.
    pub fn duality_gap(&self, totals: &Totals) -> f64 {
        (self.load_term(totals) - dot(&self.scaled_loads(totals), &self.duals)).max(0.0)
    }

    /// Solves for the duals by projected gradient ascent, where `totals_at` weighs all tasks. A step's length is that of
    /// Barzilai and Borwein (1988), and it need only gain on the worst of the last few (Birgin, Martínez and Raydan, 2000).
    pub fn solve_duals(&mut self, totals_at: impl Fn(&Self) -> Totals, run: &Run) -> Result<Totals> {
        let dual = |at: &Self, totals: &Totals| at.objective(totals) - at.duality_gap(totals);
        let mut totals = totals_at(self);
        let mut length = 16.0;
        let mut recent_values = [dual(self, &totals); RECENT_STEPS];
        for taken in 0..MAX_STEPS {
            run.check()?;
            let is_solved = self.duality_gap(&totals) <= TOLERANCE * self.objective(&totals);
            if self.rule != Rule::Weighted || is_solved {
                break;
            }
            let gradient = self.scaled_loads(&totals);
            let gradient_norm = self.load_term(&totals);
            let trial = self.moved(&gradient, length / gradient_norm);
            let trial_totals = totals_at(&trial);
            let value = dual(&trial, &trial_totals);
            if !recent_values.iter().any(|&earlier| value > earlier) {
                if length < 1e-9 {
                    break;
                }
                length /= 4.0;
                continue;
            }
            let step: Vec<f64> =
                trial.duals.iter().zip(self.duals.iter()).map(|(to, from)| to - from).collect();
            let curvature = dot(&step, &gradient) - dot(&step, &self.scaled_loads(&trial_totals));
            length = if curvature > 0.0 {
                (gradient_norm * dot(&step, &step) / curvature).min(1e6)
            } else {
                4.0 * length
            };
            *self = trial;
            totals = trial_totals;
            recent_values[taken % RECENT_STEPS] = value;
        }
        Ok(totals)
    }

    /// With `factor · gradient` added to the duals, which are then put back on the unit sphere.
    fn moved(&self, gradient: &[f64], factor: f64) -> Self {
        let moved: Vec<f64> =
            self.duals.iter().zip(gradient).map(|(dual, slope)| dual + factor * slope).collect();
        let norm = dot(&moved, &moved).sqrt();
        Self { duals: moved.iter().map(|dual| dual / norm).collect(), ..self.clone() }
    }

    /// Checks what was read from a file, which must be for `sources` sources.
    pub fn check(&self, sources: usize) -> Result<()> {
        let fits = [self.labels.len(), self.duals.len()] == [sources; 2]
            && self.labels.iter().all(|labels| (1.0..1e15).contains(labels))
            && self.duals.iter().all(|price| price.abs() <= 2.0)
            && (1e-4..1e9).contains(&self.spread_scale)
            && (0.0..1e9).contains(&self.load_scale);
        check_part(fits, "weights")
    }
}

impl Weigher<'_> {
    /// Finds one task's [`weights`](Self::weights), and returns its first and second terms. A source
    /// at an infinite discrepancy is left out; one at least must remain.
    pub fn weigh(&mut self, discrepancies: &[f32]) -> (f64, f64) {
        self.weights.clear();
        let usable = (0..discrepancies.len()).filter(|&source| discrepancies[source].is_finite());
        match self.weighting.rule {
            Rule::Weighted => self.fill_to_level(discrepancies),
            Rule::Pooled => self.weights.extend(usable.map(|source| (source, self.weighting.labels[source]))),
            Rule::Nearest => {
                let cost = |&source: &usize| f64::from(discrepancies[source]) + self.rates[source];
                self.weights
                    .extend(usable.min_by(|a, b| cost(a).total_cmp(&cost(b))).map(|best| (best, 1.0)));
            }
        }
        let share = self.weights.iter().map(|(_, weight)| weight).sum::<f64>().recip();
        let mut discrepancy = 0.0;
        let mut squares = 0.0;
        for (source, weight) in &mut self.weights {
            *weight *= share;
            discrepancy += *weight * f64::from(discrepancies[*source]);
            squares += (*weight * self.rates[*source]).powi(2);
        }
        (discrepancy, squares.sqrt())
    }

    /// As [`weigh`](Self::weigh), also adding the task to `totals`.
    pub fn weigh_into(&mut self, discrepancies: &[f32], totals: &mut Totals) -> (f64, f64) {
        let (discrepancy, spread) = self.weigh(discrepancies);
        totals.tasks += 1;
        totals.discrepancy += discrepancy;
        totals.spread += spread;
        totals.loads.resize(discrepancies.len(), 0.0);
        self.weights.iter().for_each(|&(source, weight)| totals.loads[source] += weight);
        (discrepancy, spread)
    }

    /// The last task's mean cost of load.
    pub fn load_cost(&self) -> f64 {
        self.weights.iter().map(|&(source, weight)| weight * self.load_costs[source]).sum()
    }

    /// `α_i ∝ max(0, τ − cost_i) / A_i²`, at the level τ where `max(0, τ − cost_i) / A_i` has length 1.
    fn fill_to_level(&mut self, discrepancies: &[f32]) {
        let Self { rates, load_costs, costs, precisions, weights, .. } = self;
        let level = Instructions::best().compile(
            #[inline(always)]
            || {
                for ((cost, &value), load_cost) in costs.iter_mut().zip(discrepancies).zip(&*load_costs) {
                    *cost = f64::from(value) + load_cost;
                }
                level_of(costs.as_chunks().0, rates.as_chunks().0, precisions.as_chunks().0)
            },
        );
        let below = costs.iter().zip(&*precisions).enumerate().filter(|(_, (cost, _))| **cost < level);
        weights.extend(below.map(|(source, (cost, precision))| (source, (level - cost) * precision)));
    }
}

/// τ, by Newton's method from above: the length is convex in it.
#[inline(always)]
fn level_of(costs: &[[f64; LANES]], rates: &[[f64; LANES]], precisions: &[[f64; LANES]]) -> f64 {
    let mut least = [f64::INFINITY; LANES];
    for (costs, rates) in costs.iter().zip(rates) {
        for lane in 0..LANES {
            let alone = costs[lane] + rates[lane];
            least[lane] = if alone < least[lane] { alone } else { least[lane] };
        }
    }
    let mut level = least.into_iter().fold(f64::INFINITY, f64::min);
    for _ in 0..50 {
        let mut slopes = [0.0; LANES];
        let mut squares = [0.0; LANES];
        for (costs, precisions) in costs.iter().zip(precisions) {
            for lane in 0..LANES {
                let depth = if costs[lane] < level { level - costs[lane] } else { 0.0 };
                slopes[lane] += depth * precisions[lane];
                squares[lane] += depth * depth * precisions[lane];
            }
        }
        let (slope, squares): (f64, f64) = (slopes.iter().sum(), squares.iter().sum());
        if squares < 1.0 + 1e-11 {
            break;
        }
        level -= (squares - squares.sqrt()) / slope;
    }
    level
}
