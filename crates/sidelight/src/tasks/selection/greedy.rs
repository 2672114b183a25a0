//! Which tasks to label: the sources that give the least objective.
//!
//! Sources are added greedily and then swapped one at a time while that helps. With nearest transfer
//! the objective is that of k-medoids, and this is the usual build-and-swap search for them.

use serde::{Deserialize, Serialize};

use crate::linear::map_blocks;
use crate::matrix::Matrix;
use crate::simd::Instructions;
use crate::tasks::{Factors, Rule, Totals, Weighting};
use crate::{Result, Run};

/// Discrepancies that the swaps may read, in all.
const SWAP_WORK: usize = 1 << 31;
const MAX_SWEEPS: usize = 8;
/// The most points on the budget curve.
const CURVE_POINTS: usize = 100;

/// What labelling the first `k` chosen tasks would achieve.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BudgetPoint {
    /// Tasks labelled, beyond those that already were.
    pub k: usize,
    /// The objective, as a mean over tasks: the error bound's, or for a pooled model how far the rows are from any labelled one.
    pub objective: f64,
    /// The mean over tasks of the weighted discrepancy to their sources.
    pub discrepancy: f64,
}

/// Tasks that could be labelled, and a sample of the tasks that would learn from them.
pub struct SourceSearch {
    /// `candidates × sampled tasks`.
    discrepancies: Matrix,
    /// Has the labels that each candidate would bring.
    weighting: Weighting,
    /// The first this many candidates are labelled already.
    labelled: usize,
    k: usize,
}

/// Some sources, and how each sampled task fares with them.
struct Chosen {
    sources: Vec<usize>,
    /// `sampled tasks × sources`; infinite in a place that is empty.
    discrepancies: Matrix,
    weighting: Weighting,
    /// Each task's weighted discrepancy and cost of load.
    costs: Vec<f32>,
    /// Each task's second term.
    spreads: Vec<f32>,
}

/// The cost of a task that has no source: above that of any source.
const UNSERVED: f32 = 1e3;

impl Chosen {
    /// Puts a source with these `discrepancies` in `place`, or with `None` empties it.
    fn set(&mut self, place: usize, discrepancies: Option<&[f32]>) {
        let mut weigher = self.weighting.weigher();
        for (task, row) in self.discrepancies.iter_rows_mut().enumerate() {
            let new = discrepancies.map_or(f32::INFINITY, |values| values[task]);
            // A source that costs more than the task's whole objective has no weight.
            let old = std::mem::replace(&mut row[place], new);
            if old.min(new) > self.costs[task] + self.spreads[task] {
                continue;
            }
            let (discrepancy, spread) = weigher.weigh(row);
            if weigher.weights.is_empty() {
                self.costs[task] = UNSERVED;
                self.spreads[task] = 1.0;
            } else {
                self.costs[task] = (discrepancy + weigher.load_cost()) as f32;
                self.spreads[task] = spread as f32;
            }
        }
    }

    /// An upper bound on `Σ_t` objective once a source is added: each task only mixes it with its
    /// present weights, which is a problem of two sources and has a closed form.
    #[inline(always)]
    fn with_source(&self, discrepancies: &[f32], load_cost: f32, rate: f32) -> f64 {
        let weighted = self.weighting.rule == Rule::Weighted;
        let value = |discrepancy: f32, cost: f32, spread: f32| {
            let own = cost + spread;
            let alone = discrepancy + load_cost + rate;
            let gap = discrepancy + load_cost - cost;
            let squares = spread * spread + rate * rate;
            let root = (squares - gap * gap).abs().sqrt();
            let mixed = cost + spread * (spread * gap + rate * root) / squares;
            let single = if alone < own { alone } else { own };
            if weighted & (gap > -rate) & (gap < spread) { mixed } else { single }
        };
        let (values, rest) = discrepancies.as_chunks::<8>();
        let mut sums = [0.0; 8];
        for ((values, costs), spreads) in
            values.iter().zip(self.costs.as_chunks::<8>().0).zip(self.spreads.as_chunks::<8>().0)
        {
            (0..8).for_each(|lane| sums[lane] += value(values[lane], costs[lane], spreads[lane]));
        }
        let last = (discrepancies.len() - rest.len()..discrepancies.len())
            .map(|task| value(discrepancies[task], self.costs[task], self.spreads[task]));
        sums.into_iter().chain(last).map(f64::from).sum()
    }
}

impl SourceSearch {
    /// `discrepancies` is `candidates × sampled tasks`; candidate `i` would bring `labels[i]` labels, and
    /// the first `labelled` are labelled already. `k` more are wanted, for a class of VC `dimension`.
    pub fn new(
        discrepancies: Matrix,
        labels: &[usize],
        labelled: usize,
        k: usize,
        rule: Rule,
        dimension: usize,
    ) -> Self {
        // A depends on the labels in all, which is not known before the choice: take the most there can be.
        let mut best = labels.to_vec();
        best[labelled..].sort_unstable_by(|a, b| b.cmp(a));
        let load_factor = if rule == Rule::Weighted { 1.0 } else { 0.0 };
        let mut weighting = Weighting::new(
            rule,
            &best[..labelled + k],
            dimension,
            Factors { spread: 1.0, load: load_factor },
        );
        weighting.labels = labels.iter().map(|&count| count as f64).collect();
        Self { discrepancies, weighting, labelled, k }
    }

    /// The `k` chosen candidates, the most useful first, and what each number of them achieves.
    pub fn choose(&self, run: &Run) -> Result<(Vec<usize>, Vec<BudgetPoint>)> {
        let free: Vec<usize> = (self.labelled..self.discrepancies.rows()).collect();
        let mut state = self.build(&free, run)?;
        let places = self.labelled + self.k;
        let sweep_work = self.discrepancies.columns() * self.k * (4 * places + free.len() / 8);
        for _ in 0..MAX_SWEEPS.min(SWAP_WORK / sweep_work) {
            if !self.sweep(&mut state, &free, run)? {
                break;
            }
        }
        let ordered = self.build(&state.sources[self.labelled..], run)?.sources;
        Ok((ordered[self.labelled..].to_vec(), self.curve(&ordered, run)?))
    }

    /// What each number of these sources achieves. The labelled ones come first.
    pub fn curve(&self, ordered: &[usize], run: &Run) -> Result<Vec<BudgetPoint>> {
        let step = self.k.div_ceil(CURVE_POINTS);
        let counts = (usize::from(self.labelled == 0)..=self.k).filter(|&k| k % step == 0 || k == self.k);
        counts.map(|k| self.point(&ordered[..self.labelled + k], run)).collect()
    }

    /// What these sources achieve, the labelled ones among them.
    pub fn point(&self, sources: &[usize], run: &Run) -> Result<BudgetPoint> {
        let discrepancies = self.to_sources(sources);
        let mut weighting = self.weighting_of(sources);
        let totals = weighting.solve_duals(|at| at.totals(&discrepancies), run)?;
        let mut objective = weighting.objective(&totals) / totals.tasks as f64;
        if weighting.rule == Rule::Nearest {
            // What is left is the mean discrepancy, and a charge for sources that have few labels.
            let most = self.weighting.labels.iter().copied().fold(1.0, f64::max);
            objective = (objective - weighting.spread_scale / most.sqrt()).max(0.0);
        }
        let discrepancy = totals.discrepancy / totals.tasks as f64;
        Ok(BudgetPoint { k: sources.len() - self.labelled, objective, discrepancy })
    }

    /// The discrepancies of the sampled tasks (rows) to these candidates.
    pub fn to_sources(&self, sources: &[usize]) -> Matrix {
        self.discrepancies.take_rows(sources).transposed()
    }

    fn weighting_of(&self, sources: &[usize]) -> Weighting {
        let labels = sources.iter().map(|&source| self.weighting.labels[source]).collect();
        let duals = sources.iter().map(|_| (sources.len() as f64).powf(-0.5)).collect();
        Weighting { labels, duals, ..self.weighting.clone() }
    }

    fn put(&self, state: &mut Chosen, place: usize, source: usize) {
        state.sources[place] = source;
        state.weighting.labels[place] = self.weighting.labels[source];
        state.set(place, Some(self.discrepancies.row(source)));
    }

    /// The labelled sources, and then `k` of `free`, each the best given those before it.
    fn build(&self, free: &[usize], run: &Run) -> Result<Chosen> {
        let tasks = self.discrepancies.columns();
        let places = self.labelled + self.k;
        let mut state = Chosen {
            sources: vec![usize::MAX; places],
            discrepancies: Matrix::from_fn(tasks, places, |_, _| f32::INFINITY),
            weighting: self.weighting_of(&vec![0; places]),
            costs: vec![UNSERVED; tasks],
            spreads: vec![1.0; tasks],
        };
        (0..self.labelled).for_each(|source| self.put(&mut state, source, source));
        for place in self.labelled..places {
            run.report("choosing tasks", place - self.labelled, self.k)?;
            let best = self.ranked(&state, place, free)[0];
            self.put(&mut state, place, best);
        }
        run.report("choosing tasks", self.k, self.k)?;
        Ok(state)
    }

    /// Those of `free` that are not sources, the most promising for the empty `place` first.
    fn ranked(&self, state: &Chosen, place: usize, free: &[usize]) -> Vec<usize> {
        let mut taken = vec![false; self.discrepancies.rows()];
        state.sources.iter().filter(|&&source| source != usize::MAX).for_each(|&source| taken[source] = true);
        let others: Vec<usize> = free.iter().copied().filter(|&candidate| !taken[candidate]).collect();
        let bounds = map_blocks(others.len(), 64, |block| {
            let bound = |&candidate: &usize| {
                let load_cost = (state.weighting.duals[place] * self.weighting.load_rate(candidate)) as f32;
                let values = self.discrepancies.row(candidate);
                let rate = self.weighting.spread_rate(candidate);
                Instructions::best().compile(
                    #[inline(always)]
                    || state.with_source(values, load_cost, rate as f32),
                )
            };
            others[block].iter().map(bound).collect::<Vec<_>>()
        });
        let mut ranked: Vec<_> = bounds.into_iter().flatten().zip(others).collect();
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        ranked.into_iter().map(|(_, candidate)| candidate).collect()
    }

    /// Offers each place to its most promising candidates, and judges them by the whole objective.
    /// Returns whether any took it.
    fn sweep(&self, state: &mut Chosen, free: &[usize], run: &Run) -> Result<bool> {
        let shortlist = (100_000 / state.discrepancies.values().len()).clamp(2, 16);
        let totals: Totals = state.weighting.solve_duals(|at| at.totals(&state.discrepancies), run)?;
        let mut least = state.weighting.objective(&totals);
        let mut improved = false;
        state.costs.fill(UNSERVED);
        for place in self.labelled..state.sources.len() {
            run.report("improving the choice", place - self.labelled, self.k)?;
            let mut best = state.sources[place];
            state.set(place, None);
            for candidate in self.ranked(state, place, free).into_iter().take(shortlist) {
                state.weighting.labels[place] = self.weighting.labels[candidate];
                let rows = state.discrepancies.iter_rows_mut().zip(self.discrepancies.row(candidate));
                rows.for_each(|(row, &value)| row[place] = value);
                let objective = state.weighting.objective(&state.weighting.totals(&state.discrepancies));
                if objective < least * (1.0 - 1e-7) {
                    least = objective;
                    best = candidate;
                    improved = true;
                }
            }
            self.put(state, place, best);
        }
        run.report("improving the choice", self.k, self.k)?;
        Ok(improved)
    }
}
