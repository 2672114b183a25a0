//! Which points to observe, so that a Gaussian process is left with the least mean variance over all (I-optimal design).
//!
//! The kernel is `c + a·b + exp(−‖a − b‖²)`: a level, a trend and local detail. With the posterior covariance `C`, observing `i` takes
//! `Σ_j w_j C(i, j)² / (C(i, i) + noise_i)` off the variances of the reference points `j`. The best `i` is taken, `C` gets its
//! rank-one update, and so on. A point far from its neighbours counts as noisy, since it says little of any other.
//!
//! `benchmarks/label_budget.py` measures the constants. Halving or doubling one changes its mean ratio by less than the draws do.

use std::collections::HashSet;

use super::{Cholesky, Points, blocks, dot, product, squared_distance};
use crate::matrix::Matrix;
use crate::random::Random;
use crate::simd::{Instructions, exp_negative};
use crate::{Result, Run};

const LEVEL: f32 = 0.3;
/// The variance of a stratum's own level, and that of its own local detail.
const STRATUM: f32 = 0.15;
/// The noise is the first, plus the second times the squared distance to the third nearest reference point.
/// With a tenth of the first, the choice does as well on average, but on noisy labels it can lose 6% to a random one.
const NOISE: f32 = 0.5;
const ISOLATION: f32 = 0.5;
/// Points are chosen in rounds of this many. Each has fresh samples of the candidates, the reference and the known points.
const ROUND: usize = 250;
const CANDIDATES: usize = 1000;
const REFERENCES: usize = 600;
const KNOWN: usize = 1000;

/// Sets of points, such as tasks, over which the observations are spread.
#[derive(Clone, Copy)]
pub struct Strata<'a> {
    /// Each point's stratum.
    pub codes: &'a [u32],
    /// Each stratum's share of the population.
    pub shares: &'a [f64],
    /// The observations that each has so far.
    pub counts: &'a [usize],
    /// Whether a stratum's own effect is to be predicted. Otherwise it is noise that its points share.
    pub are_predicted: bool,
}

/// The points to choose among.
#[derive(Clone, Copy)]
pub struct Design<'a> {
    /// All of them.
    pub points: &'a Points,
    /// The first this many are a random sample of the population.
    pub representative: usize,
    /// How much the variance at each matters, if not alike.
    pub importance: Option<&'a [f32]>,
    /// Those that have been observed. The others are free.
    pub known: &'a [usize],
    /// The sets that they are in, if any.
    pub strata: Option<Strata<'a>>,
}

/// What [`Design::choose`] chose.
pub struct Choice {
    /// The points, in the order of their choice.
    pub points: Vec<usize>,
    /// The share of the prior variance that is left before any of them is observed, and after each.
    pub variances: Vec<f64>,
}

/// The posterior, among some candidates and some reference points.
struct Posterior {
    /// `candidates × references`, each reference times the root of its importance.
    covariances: Matrix,
    /// The sum of squares of each of its rows.
    squares: Vec<f32>,
    /// Of each candidate's observation, with its noise.
    variances: Vec<f32>,
    /// A row for each observation. Their outer products are what it took from the candidates' prior covariance.
    factors: Matrix,
    /// The references' variances, as a weighted sum: before any observation, and now.
    totals: [f64; 2],
}

impl Design<'_> {
    /// Chooses `count` free points, of which there must be as many.
    pub fn choose(&self, count: usize, random: &mut Random, run: &Run) -> Result<Choice> {
        let mut choice = Choice { points: Vec::new(), variances: Vec::new() };
        let mut counts = self.strata.map_or(Vec::new(), |strata| strata.counts.to_vec());
        let total = count + counts.iter().sum::<usize>();
        for round in blocks(count, ROUND) {
            run.report("choosing rows", round.start, count)?;
            let known = [self.known, &choice.points].concat();
            let (candidates, distinct) = self.candidates(&known, (&counts, total), random);
            let mut posterior = self.posterior(&candidates, &known, random)?;
            let mut open: Vec<usize> = (0..candidates.len()).collect();
            if choice.variances.is_empty() {
                choice.variances.push((posterior.totals[1] / posterior.totals[0]).clamp(0.0, 1.0));
            }
            for _ in round {
                let merit = |place: usize| {
                    let own = open[place];
                    let gain = posterior.squares[own] / posterior.variances[own];
                    (own < distinct, self.claim(candidates[own], &counts, total), gain)
                };
                let better = |best: (usize, _), place| {
                    Some((place, merit(place))).filter(|own| own.1 > best.1).unwrap_or(best)
                };
                let best = open.remove((1..open.len()).fold((0, merit(0)), better).0);
                let (point, before) = (candidates[best], posterior.totals[1]);
                posterior.observe(best, self.kernel(&[point], &candidates, true).into_values());
                self.strata.iter().for_each(|strata| counts[strata.codes[point] as usize] += 1);
                let left =
                    choice.variances[choice.points.len()] * (posterior.totals[1] / before).clamp(0.0, 1.0);
                choice.points.push(point);
                choice.variances.push(left);
            }
        }
        run.report("choosing rows", count, count)?;
        Ok(choice)
    }

    /// 1 if the point's stratum is owed its first observation, −1 if it has twice its share of the `total`, and otherwise 0.
    fn claim(&self, point: usize, counts: &[usize], total: usize) -> i8 {
        let Some(Strata { codes, shares, .. }) = self.strata else { return 0 };
        let (count, fair) = (counts[codes[point] as usize], shares[codes[point] as usize] * total as f64);
        i8::from(count == 0 && (fair >= 0.5 || total >= 2 * shares.len()))
            - i8::from(count as f64 >= 2.0 * fair)
    }

    /// A sample of the free points, and how many of its first are unlike each other and all that are `known`.
    fn candidates(
        &self,
        known: &[usize],
        (counts, total): (&[usize], usize),
        random: &mut Random,
    ) -> (Vec<usize>, usize) {
        let places = &self.points.places;
        let stratum = |point: usize| self.strata.map_or(0, |strata| strata.codes[point]);
        let key = |point: usize| {
            let mixed = |hash: u64, value: &f32| {
                (hash ^ u64::from(value.to_bits())).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29)
            };
            (stratum(point), places.row(point).iter().fold(0, mixed))
        };
        let (is_known, mut seen): (HashSet<usize>, HashSet<_>) =
            known.iter().map(|&point| (point, key(point))).unzip();
        let (mut distinct, mut repeats, mut offered) = (Vec::new(), Vec::new(), HashSet::new());
        for point in random.permutation(places.rows()).into_iter().filter(|point| !is_known.contains(point)) {
            let is_owed = || self.claim(point, counts, total) > 0 && !offered.contains(&stratum(point));
            if distinct.len() >= 2 * CANDIDATES || (distinct.len() >= CANDIDATES && !is_owed()) {
                continue;
            }
            if seen.insert(key(point)) {
                offered.insert(stratum(point));
                distinct.push(point);
            } else {
                repeats.push(point);
            }
        }
        repeats.truncate(CANDIDATES.saturating_sub(distinct.len()));
        ([&distinct[..], &repeats].concat(), distinct.len())
    }

    /// The prior covariances of the points `a` with the points `b`, which are `observed` or else predicted.
    fn kernel(&self, a: &[usize], b: &[usize], observed: bool) -> Matrix {
        let (left, right) = (self.points.places.take_rows(a), self.points.places.take_rows(b));
        let (mut out, norms) =
            (product(left.view(), right.t()), right.iter_rows().map(|row| dot(row, row)).collect::<Vec<_>>());
        let strata = self.strata.filter(|strata| observed || strata.are_predicted);
        let code = |&point: &usize| strata.map_or(0, |strata| strata.codes[point]);
        let (codes, own): (Vec<u32>, _) =
            (b.iter().map(code).collect(), if strata.is_some() { STRATUM } else { 0.0 });
        Instructions::best().compile(
            #[inline(always)]
            || {
                for ((row, place), point) in out.iter_rows_mut().zip(left.iter_rows()).zip(a) {
                    let (norm, stratum) = (dot(place, place), code(point));
                    for ((inner, other), &code) in row.iter_mut().zip(&norms).zip(&codes) {
                        let local = exp_negative(-(norm + other - 2.0 * *inner).max(0.0));
                        *inner += LEVEL + local + if code == stratum { own * (1.0 + local) } else { 0.0 };
                    }
                }
            },
        );
        out
    }

    fn prior_variance(&self, point: usize, observed: bool) -> f32 {
        let (place, has_own) = (
            self.points.places.row(point),
            self.strata.is_some_and(|strata| observed || strata.are_predicted),
        );
        LEVEL + dot(place, place) + 1.0 + if has_own { 2.0 * STRATUM } else { 0.0 }
    }

    /// The noise of each of `points`. Distances are taken before the drawing in, which brings far points near each other.
    fn noises(&self, points: &[usize], references: &[usize]) -> Vec<f32> {
        let Points { places, stretches } = self.points;
        let whole = |points: &[usize]| {
            Matrix::from_fn(points.len(), places.columns(), |i, j| {
                places[(points[i], j)] * stretches[points[i]]
            })
        };
        let noise = |distances: &[f32]| {
            let mut least = [f32::INFINITY; 3];
            for &distance in distances {
                if distance < least[2] {
                    least[2] = distance;
                    least.sort_unstable_by(f32::total_cmp);
                }
            }
            NOISE + ISOLATION * least[distances.len().min(3) - 1]
        };
        super::squared_distances(whole(points).view(), whole(references).view())
            .iter_rows()
            .map(noise)
            .collect()
    }

    fn posterior(&self, candidates: &[usize], known: &[usize], random: &mut Random) -> Result<Posterior> {
        let references = random.sample(self.representative, REFERENCES);
        let weights: Vec<f32> =
            references.iter().map(|&point| self.importance.map_or(1.0, |all| all[point])).collect();
        let prior = references
            .iter()
            .zip(&weights)
            .map(|(&point, weight)| f64::from(weight * self.prior_variance(point, false)));
        let noises = candidates.iter().zip(self.noises(candidates, &references));
        let mut posterior = Posterior {
            covariances: self.kernel(candidates, &references, false),
            squares: Vec::new(),
            variances: noises.map(|(&point, noise)| self.prior_variance(point, true) + noise).collect(),
            factors: Matrix::zeros(0, candidates.len()),
            totals: [prior.sum(); 2],
        };
        if !known.is_empty() {
            // Each of a sample stands for several observations, and so has less noise.
            let sample: Vec<usize> =
                random.sample(known.len(), KNOWN).into_iter().map(|at| known[at]).collect();
            let (share, mut gram) = (
                (sample.len() as f64 / known.len() as f64).max(0.1),
                self.kernel(&sample, &sample, true).cast::<f64>(),
            );
            self.noises(&sample, &references)
                .into_iter()
                .enumerate()
                .for_each(|(at, noise)| gram[(at, at)] += share * f64::from(noise));
            let whitening: Matrix = Cholesky::of_rounded(&gram, 0.0, gram.trace())?.whitening().cast();
            let of_references = product(whitening.t(), self.kernel(&sample, &references, false).view());
            posterior.factors = product(whitening.t(), self.kernel(&sample, candidates, true).view());
            posterior.covariances.add_scaled(-1.0, &product(posterior.factors.t(), of_references.view()));
            for (own, others) in posterior.factors.iter_rows().zip(of_references.iter_rows()) {
                posterior
                    .variances
                    .iter_mut()
                    .zip(own)
                    .for_each(|(variance, own)| *variance = (*variance - own * own).max(NOISE));
                posterior.totals[1] -= others
                    .iter()
                    .zip(&weights)
                    .map(|(own, weight)| f64::from(weight * own * own))
                    .sum::<f64>();
            }
        }
        posterior.totals[1] = posterior.totals[1].max(1e-6 * posterior.totals[0]);
        let roots: Vec<f32> = weights.iter().map(|weight| weight.sqrt()).collect();
        for row in posterior.covariances.iter_rows_mut() {
            row.iter_mut().zip(&roots).for_each(|(value, root)| *value *= root);
            posterior.squares.push(dot(row, row));
        }
        Ok(posterior)
    }

    /// For each of the `observed` points, the share of the population that is nearer to it than to the others.
    pub fn shares(&self, observed: &[usize]) -> Vec<f64> {
        let (places, mut shares) = (&self.points.places, vec![0.0; observed.len()]);
        let (sample, centres) = (
            places.head(self.representative.min(REFERENCES.max(20 * observed.len()))),
            places.take_rows(observed),
        );
        let nearest = super::nearest(&sample, &centres, observed.len().min(4));
        for (point, place) in sample.iter_rows().enumerate() {
            // Equal points share what is nearest to them.
            let first = centres.row(nearest.of(point)[0].0 as usize);
            let ties = || {
                nearest.of(point).iter().map(|own| own.0 as usize).filter(|&own| {
                    squared_distance(centres.row(own), place) == squared_distance(first, place)
                })
            };
            let each = ((ties().count() * sample.rows()) as f64).recip();
            ties().for_each(|own| shares[own] += each);
        }
        shares
    }
}

impl Posterior {
    /// Conditions on this `candidate`, which has the prior covariances `factor` with all of them.
    fn observe(&mut self, candidate: usize, mut factor: Vec<f32>) {
        let (scale, with_references) =
            (self.variances[candidate].sqrt().recip(), self.covariances.row(candidate).to_vec());
        let gain = f64::from(self.squares[candidate] / self.variances[candidate]);
        self.totals[1] = (self.totals[1] - gain).max(1e-6 * self.totals[1]);
        Instructions::best().compile(
            #[inline(always)]
            || {
                for earlier in self.factors.iter_rows() {
                    let weight = earlier[candidate];
                    factor.iter_mut().zip(earlier).for_each(|(value, earlier)| *value -= weight * earlier);
                }
                for (at, row) in self.covariances.iter_rows_mut().enumerate() {
                    factor[at] *= scale;
                    let weight = factor[at] * scale;
                    row.iter_mut().zip(&with_references).for_each(|(value, own)| *value -= weight * own);
                    self.squares[at] = dot(row, row);
                    self.variances[at] = (self.variances[at] - factor[at] * factor[at]).max(NOISE);
                }
            },
        );
        self.factors.push_row(&factor);
    }
}
