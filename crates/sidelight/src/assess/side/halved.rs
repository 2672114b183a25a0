//! The held-out scores with half the labels, which show how fast a model is still gaining from more.

use super::arm::Arm;
use crate::data::Target;
use crate::linear::map_blocks;
use crate::matrix::Matrix;
use crate::search::SideInputs;
use crate::{Result, Run};

/// The `arm`'s scores of every fold's rows, from a random half of each fold's training labels. It keeps the blend that it has
/// with all of them. `None` if a member cannot learn from so few.
pub fn scores_with_half(arm: &Arm<'_, '_>, inputs: &SideInputs<'_>, run: &Run) -> Result<Option<Matrix>> {
    let mut targets: Vec<Target> = Vec::new();
    for (place, fold) in inputs.split.folds.iter().enumerate() {
        let target = inputs.rows.target.hiding(&fold.withheld);
        let labelled = target.labelled();
        let hidden = run.random("half").fork(place as u64).sample(labelled.len(), labelled.len() / 2);
        targets.push(target.hiding(&hidden.into_iter().map(|at| labelled[at]).collect::<Vec<_>>()));
    }
    let rescore = |position: usize| {
        let member = arm.members[position];
        if arm.share(position) == 0.0 {
            return Ok(member.outer.clone());
        }
        let mut stacked = Matrix::zeros(0, member.outer.columns());
        for (fold, target) in targets.iter().enumerate() {
            stacked.append_rows(&(member.score_fold)(fold, target)?);
        }
        Ok(stacked)
    };
    let stacked: Result<Vec<Matrix>> =
        map_blocks(arm.members.len(), 1, |at| rescore(at.start)).into_iter().collect();
    run.check()?;
    Ok(stacked.ok().map(|stacked| arm.blend(&stacked.iter().collect::<Vec<_>>())))
}
