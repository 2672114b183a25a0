//! Folds of labelled tasks, and the scores that a model gives to the tasks that it has not learned from.

use std::ops::Range;

use super::workshop::Bench;
use crate::data::Target;
use crate::linear::{Affine, Moments, map_blocks};
use crate::matrix::Matrix;
use crate::tasks::{Labelled, Lessons, Reader, USUAL_OWN_PENALTY, Weighting, fair_share, leading_within};
use crate::{Learner, Result, Run, Scoring, TaskOptions, Transfer};

const MOST_FOLDS: usize = 8;
/// The most labelled rows that a search learns from, and that it scores.
const LEARNED_ROWS: usize = 12_000;
const SCORED_ROWS: usize = 5000;
/// Tasks are scored until there are this many of them and half of `SCORED_ROWS`, or ten times as many.
const SCORED_TASKS: usize = 48;

/// One piece whose rows are scored.
pub struct Tested {
    pub piece: usize,
    pub fold: usize,
    /// Where its rows are among all that are scored.
    pub rows: Range<usize>,
}

pub struct Ground {
    /// The sources and then other labelled tasks; or parts of the source, if there is only one.
    pub pieces: Vec<Labelled>,
    /// Whether the pieces are sources.
    pub by_task: bool,
    /// Whether they are all labelled tasks with all their rows.
    pub is_whole: bool,
    /// Each piece's fold, if it is ever held out.
    fold_of: Vec<Option<usize>>,
    /// 1 if there is nothing to hold out.
    pub folds: usize,
    pub tested: Vec<Tested>,
    /// The labels of the rows that are scored, as a score takes them and as the learners do.
    pub target: Target,
    pub targets: Matrix,
    pub weights: Vec<f32>,
    pub scoring: Scoring,
    pub learner: Learner,
}

impl Ground {
    /// The first of the `labelled` tasks are the sources, and `scorable` says of each whether it may be held out.
    pub fn new(
        labelled: &[Labelled],
        scorable: &[bool],
        reader: &Reader,
        options: &TaskOptions,
        run: &Run,
    ) -> Result<Self> {
        let (sources, others) = labelled.split_at(scorable.len());
        let most = fair_share(sources.iter().map(|source| source.inputs.rows()), LEARNED_ROWS);
        let mut pieces: Vec<Labelled> = sources.iter().map(|source| source.head(most)).collect();
        let by_task = sources.len() > 1;
        if let [only] = &pieces[..] {
            let (rows, count) = (only.inputs.rows(), only.inputs.rows().min(MOST_FOLDS));
            let part = |first: usize| only.take_rows(&(first..rows).step_by(count).collect::<Vec<_>>());
            pieces = (0..count).map(part).collect();
        }
        let mut order = run.random("folds").permutation(pieces.len());
        order.retain(|&piece| !by_task || scorable[piece]);
        let folds = order.len().min(MOST_FOLDS);
        let room = LEARNED_ROWS.saturating_sub(pieces.iter().map(|piece| piece.inputs.rows()).sum());
        pieces.extend(leading_within(others, most, room).iter().map(|task| task.head(most)));
        let is_whole = by_task
            && pieces.len() == labelled.len()
            && labelled.iter().all(|task| task.inputs.rows() <= most);
        let mut fold_of = vec![None; pieces.len()];
        order.iter().enumerate().for_each(|(place, &piece)| fold_of[piece] = Some(place % folds));

        let each = fair_share(
            order.iter().take(SCORED_TASKS).map(|&piece| pieces[piece].inputs.rows()),
            SCORED_ROWS,
        );
        let (mut tested, mut scored) = (Vec::new(), pieces[0].take_rows(&[]));
        for (place, &piece) in order.iter().enumerate().take(if folds > 1 { 10 * SCORED_TASKS } else { 0 }) {
            let start = scored.inputs.rows();
            if tested.len() >= SCORED_TASKS && 2 * start >= SCORED_ROWS {
                break;
            }
            scored.append(&pieces[piece].head(each));
            tested.push(Tested { piece, fold: place % folds, rows: start..scored.inputs.rows() });
        }
        let Labelled { targets, weights, .. } = scored;
        let target = match reader.classifies() {
            true => Target::Classes {
                codes: targets.iter_rows().map(|row| Labelled::class_of(row) as u32).collect(),
                count: reader.scores().max(2),
            },
            false => Target::Numbers(targets.values().to_vec()),
        };
        let (scoring, learner, weights) = (options.scoring.resolve(&target)?, options.learner, weights.0);
        Ok(Self {
            pieces,
            by_task,
            is_whole,
            fold_of,
            folds,
            tested,
            target,
            targets,
            weights,
            scoring,
            learner,
        })
    }

    /// With only the folds `first`, `first + step` and so on. The pieces of the others are always learned from, and
    /// the rows that are scored keep their places.
    pub fn every_nth_fold(mut self, first: usize, step: usize) -> Self {
        let renumbered = |fold: usize| (fold % step == first).then_some(fold / step);
        self.fold_of.iter_mut().for_each(|fold| *fold = fold.and_then(renumbered));
        self.tested.retain_mut(|tested| renumbered(tested.fold).map(|fold| tested.fold = fold).is_some());
        Self { folds: (self.folds - first).div_ceil(step), ..self }
    }

    /// Whether the model of `fold` may learn from `piece`.
    pub fn allows(&self, fold: usize, piece: usize) -> bool {
        self.fold_of[piece] != Some(fold)
    }

    /// The labelled rows in all pieces.
    pub fn labels(&self) -> usize {
        self.pieces.iter().map(|piece| piece.inputs.rows()).sum()
    }

    /// The whitened features of the rows of `tested` that are scored.
    pub fn features(lessons: &Lessons, tested: &Tested) -> Matrix {
        lessons.source(tested.piece).inputs.head(tested.rows.len())
    }

    /// `work` on each tested piece, side by side.
    pub fn each<T: Send>(&self, work: impl Fn(&Tested) -> Result<T> + Sync) -> Result<Vec<T>> {
        map_blocks(self.tested.len(), 1, |place| work(&self.tested[place.start])).into_iter().collect()
    }

    /// Gathers each tested piece's scores under its own list of alternatives, into one matrix for each alternative.
    /// The rows of pieces that are not tested here are 0.
    pub fn stack(&self, by_piece: Vec<Vec<Matrix>>) -> Vec<Matrix> {
        let (rows, columns) = (self.targets.rows(), self.targets.columns());
        let mut stacks = vec![Matrix::zeros(rows, columns); by_piece.first().map_or(0, Vec::len)];
        for (tested, alternatives) in self.tested.iter().zip(by_piece) {
            let cells = tested.rows.start * columns..tested.rows.end * columns;
            for (stack, scores) in stacks.iter_mut().zip(alternatives) {
                stack.values_mut()[cells.clone()].copy_from_slice(scores.values());
            }
        }
        stacks
    }

    /// The scores under each alternative, given each fold's model for each.
    pub fn scores(&self, lessons: &Lessons, by_fold: &[Vec<Affine>]) -> Result<Vec<Matrix>> {
        let scores = self.each(|tested| {
            let features = Self::features(lessons, tested);
            Ok(by_fold[tested.fold].iter().map(|model| model.apply(&features)).collect())
        });
        Ok(self.stack(scores?))
    }

    /// For each fold and each penalty, the pooled or central model of the other folds.
    pub fn shared(
        &self,
        lessons: &Lessons,
        transfer: Transfer,
        penalties: &[f64],
        run: &Run,
    ) -> Result<Vec<Vec<Affine>>> {
        let by_moments = self.learner == Learner::Ridge && transfer == Transfer::Pooled;
        let all = by_moments.then(|| lessons.moments_once(&lessons.pooled(|_| true)));
        let models = map_blocks(self.folds, 1, |fold| {
            run.check()?;
            let allowed = |piece| self.allows(fold.start, piece);
            match (&all, self.learner) {
                (Some(all), _) => {
                    let mut rest: Moments = all.clone();
                    rest.add_scaled(-1.0, &lessons.moments_once(&lessons.pooled(|piece| !allowed(piece))));
                    penalties.iter().map(|&penalty| lessons.ridge(&rest, penalty)).collect()
                }
                (None, Learner::Ridge) => penalties
                    .iter()
                    .map(|&penalty| lessons.central(allowed, (penalty, USUAL_OWN_PENALTY), run))
                    .collect(),
                _ => lessons.fit(&lessons.pooled(allowed), self.learner, penalties, run),
            }
        });
        models.into_iter().collect()
    }

    /// The discrepancies of a tested source to the sources, infinite for those of its own fold.
    pub fn reach(&self, discrepancies: &Matrix, tested: &Tested) -> Vec<f32> {
        let row = discrepancies.row(tested.piece).iter().enumerate();
        row.map(|(source, &value)| if self.allows(tested.fold, source) { value } else { f32::INFINITY })
            .collect()
    }

    /// For each penalty, the scores when each tested source weighs those of the other folds.
    pub fn individual(
        &self,
        Bench { lessons, .. }: &Bench,
        (weighting, discrepancies): (&Weighting, &Matrix),
        penalties: &[f64],
        run: &Run,
    ) -> Result<Vec<Matrix>> {
        if self.learner == Learner::Ridge {
            lessons.keep_moments(run)?;
        }
        let scores = self.each(|tested| {
            let (mut weigher, features) = (weighting.weigher(), Self::features(lessons, tested));
            weigher.weigh(&self.reach(discrepancies, tested));
            let models = lessons.fit(&weigher.weights, self.learner, penalties, run)?;
            Ok(models.iter().map(|model| model.apply(&features)).collect())
        });
        Ok(self.stack(scores?))
    }
}
