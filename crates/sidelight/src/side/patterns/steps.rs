//! Steps of a sequence, each with the action that caused it, and how alike two steps' actions are.

use super::Context;
use crate::linear::squared_distance;
use crate::matrix::Matrix;
use crate::random::Random;
use crate::side::columns::SideColumns;
use crate::side::geometry::{add_scaled, clear, copy};
use crate::side::options::Pattern;
use crate::side::options::kinds::Proximity;
use crate::side::pairs::{Partners, successors};
use crate::side::sampler::RowSampler;
use crate::{Result, ensure};

/// The share of pairs of continuous actions that are within the proximity's unit distance.
const NEAR_SHARE: f64 = 0.05;
/// Actions count as continuous if each value comes, on average, in fewer steps than this.
const MIN_REPEATS: usize = 10;
/// The steps in a [`StepSample`]: as many as 128 usual batches, a fifth of the shortest descent.
const SAMPLE_STEPS: usize = 8192;

/// The rows that have an action and a successor. A batch is some of them, and then their successors.
pub struct Steps {
    /// Each row's successor, where it is one of the sampler's.
    pub next: Vec<usize>,
    /// The rows at which steps start.
    pub sampler: RowSampler,
}

impl Steps {
    pub fn new(context: &Context<'_>, pattern: &Pattern, actions: &SideColumns) -> Result<Self> {
        let mut next = vec![usize::MAX; context.problem.rows()];
        for [row, successor] in successors(pattern.name(), context.problem, &context.run)? {
            next[row] = successor;
        }
        let sampler = context.sampler(actions.rows.iter().copied().filter(|&row| next[row] != usize::MAX));
        ensure!(
            sampler.items().len() > 1,
            Input,
            "{}: fewer than two rows have both an action and a successor; give longer sequences, with \
             each action on the row that it leads from",
            pattern.name()
        );
        Ok(Self { next, sampler })
    }

    pub fn draw(&mut self, rows: &mut Vec<usize>) {
        let starts = self.sampler.draw();
        rows.extend_from_slice(starts);
        rows.extend(starts.iter().map(|&row| self.next[row]));
    }
}

/// Writes `Δ = s_j − s_i` for each step of a batch, and clears its gradient.
pub fn differences(s: &Matrix, changes: &mut Matrix, change_gradient: &mut Matrix) {
    let (starts, ends) = s.values().split_at(s.values().len() / 2);
    copy(changes, s.rows() / 2, ends);
    add_scaled(changes.values_mut(), -1.0, starts);
    clear(change_gradient, changes.rows(), changes.columns());
}

/// Adds a gradient of the [`differences`] to that of the batch.
pub fn spread_gradient(change_gradient: &Matrix, gradient: &mut Matrix) {
    let (starts, ends) = gradient.values_mut().split_at_mut(change_gradient.values().len());
    add_scaled(starts, -1.0, change_gradient.values());
    add_scaled(ends, 1.0, change_gradient.values());
}

/// How alike actions are.
enum Likeness {
    /// 1 if equal, and otherwise 0.
    Equal { kinds: Vec<u32>, partners: Partners },
    /// `σ` of their distance, in the unit of `actions`.
    Near { actions: Matrix, proximity: Proximity },
}

/// Steps, drawn so that each batch has some with alike actions.
pub struct AlikeSteps {
    pub steps: Steps,
    /// The positions of each two alike steps in this batch, and how alike they are.
    pub pairs: Vec<([usize; 2], f32)>,
    likeness: Likeness,
    random: Random,
}

/// Many batches of [`AlikeSteps`], end to end.
pub struct StepSample {
    /// The row at which each step starts, and its successor.
    pub steps: Vec<[usize; 2]>,
    /// The positions in `steps` of each two alike steps of a batch, and how alike they are.
    pub pairs: Vec<([usize; 2], f32)>,
}

impl AlikeSteps {
    pub fn new(
        context: &Context<'_>,
        pattern: &Pattern,
        actions: &SideColumns,
        continuous: Option<bool>,
        proximity: Proximity,
    ) -> Result<Self> {
        context.need_pairs(pattern)?;
        let (steps, mut random) = (Steps::new(context, pattern, actions)?, context.run.random("alike steps"));
        let mut kinds = actions.kinds();
        (0..kinds.len()).filter(|&row| steps.next[row] == usize::MAX).for_each(|row| kinds[row] = u32::MAX);
        let starts = steps.sampler.items();
        let distinct = starts.iter().map(|&row| kinds[row] as usize + 1).max().unwrap_or(0);
        let numeric = (0..actions.table.columns()).any(|column| actions.table.categories(column).is_none());
        let likeness = if continuous.unwrap_or(numeric && distinct * MIN_REPEATS > starts.len()) {
            Likeness::Near { actions: in_near_units(actions.features()?, starts, &mut random), proximity }
        } else {
            let partners = Partners::of_groups(&kinds);
            ensure!(
                partners.anchors().next().is_some(),
                Input,
                "{}: no two steps have equal actions; set continuous, or use variant \"predict\"",
                pattern.name()
            );
            Likeness::Equal { kinds, partners }
        };
        Ok(Self { steps, pairs: Vec::new(), likeness, random })
    }

    pub fn draw(&mut self, rows: &mut Vec<usize>) {
        let first = rows.len();
        self.steps.draw(rows);
        let count = (rows.len() - first) / 2;
        let (starts, ends) = rows[first..].split_at_mut(count);
        if let Likeness::Equal { partners, .. } = &self.likeness {
            // Among very many kinds of action, chance alone would bring few equal ones together.
            for position in (1..count).step_by(4) {
                if partners.has_any(starts[position - 1]) {
                    starts[position] = partners.draw(starts[position - 1], &mut self.random);
                    ends[position] = self.steps.next[starts[position]];
                }
            }
        }
        self.pairs.clear();
        for (a, b) in (0..count).flat_map(|a| (0..a).map(move |b| (a, b))) {
            let alike = match &self.likeness {
                _ if starts[a] == starts[b] => 0.0,
                Likeness::Equal { kinds, .. } => f32::from(kinds[starts[a]] == kinds[starts[b]]),
                Likeness::Near { actions, proximity } => {
                    proximity.at(squared_distance(actions.row(starts[a]), actions.row(starts[b])), 1.0).0
                }
            };
            if alike > 0.01 {
                self.pairs.push(([a, b], alike));
            }
        }
    }

    /// Draws what descent would see, for a solver to read at once.
    pub fn sample(&mut self) -> StepSample {
        let mut steps = Vec::new();
        let mut pairs = Vec::new();
        let mut rows = Vec::new();
        while steps.len() < SAMPLE_STEPS {
            rows.clear();
            self.draw(&mut rows);
            let first = steps.len();
            let (starts, ends) = rows.split_at(rows.len() / 2);
            pairs.extend(self.pairs.iter().map(|&([a, b], alike)| ([first + a, first + b], alike)));
            steps.extend(starts.iter().zip(ends).map(|(&start, &end)| [start, end]));
        }
        StepSample { steps, pairs }
    }

    /// The sum of the pairs' likenesses, kept above 0.
    pub fn total(&self) -> f32 {
        self.pairs.iter().map(|(_, alike)| alike).sum::<f32>().max(1e-3)
    }
}

/// Scales actions so that a fixed share of random pairs lie within distance 1.
fn in_near_units(mut actions: Matrix, rows: &[usize], random: &mut Random) -> Matrix {
    let mut draw = || actions.row(rows[random.below(rows.len())]);
    let mut squares: Vec<f32> =
        (0..2000).map(|_| squared_distance(draw(), draw())).filter(|&d| d > 0.0).collect();
    squares.sort_by(f32::total_cmp);
    let near = squares.get((NEAR_SHARE * squares.len() as f64) as usize).copied().unwrap_or(1.0);
    actions.scale(near.sqrt().recip());
    actions
}
