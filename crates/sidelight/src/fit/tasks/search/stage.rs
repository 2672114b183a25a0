//! A candidate's scores on the folds that share one representation.

use crate::fit::tasks::ground::Ground;
use crate::fit::tasks::scene::Scene;
use crate::fit::tasks::workshop::Workshop;
use crate::matrix::Matrix;
use crate::tasks::{Member, Rule};
use crate::{Result, Run, Transfer};

/// The most tasks on which the prices are settled while A and B are tuned.
const TUNING_TASKS: usize = 1000;

/// Some folds, and the tasks in the representation that scores them.
pub struct Stage<'a> {
    pub workshop: Workshop<'a>,
    pub ground: &'a Ground,
    pub scene: &'a Scene,
}

impl Stage<'_> {
    /// The scores of `member` on these folds, for each of the `penalties`, with these `factors` on A and B.
    pub fn held_out(
        &mut self,
        member: Member,
        penalties: &[f64],
        factors: [f64; 2],
        run: &Run,
    ) -> Result<Vec<Matrix>> {
        let (ground, bench) = (self.ground, self.workshop.bench(member.features, member.self_training, run)?);
        if member.is_individual() && ground.by_task {
            let rule = if member.transfer == Transfer::Nearest { Rule::Nearest } else { Rule::Weighted };
            let weighting = self.scene.weighting(rule, factors, TUNING_TASKS, run)?;
            return ground.individual(bench, (&weighting, &self.scene.discrepancies), penalties, run);
        }
        let central = member.transfer == Transfer::Central && ground.by_task;
        let transfer = if central { Transfer::Central } else { Transfer::Pooled };
        let mut by_fold = ground.shared(&bench.lessons, transfer, penalties, run)?;
        if let Some(pool) = bench.pool.as_ref().filter(|_| member.self_training) {
            let students = pool.train(&by_fold.concat(), |fold, source| ground.allows(fold, source), run)?;
            by_fold = students.into_iter().map(|student| vec![student]).collect();
        }
        ground.scores(&bench.lessons, &by_fold)
    }
}
