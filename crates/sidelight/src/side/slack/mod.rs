//! Slack (SVM+, Vapnik and Vashist 2009): a support vector machine whose slack is a function of the side data.

mod solver;

pub use solver::Machine;

use super::options::kinds::Slack;
use super::{Pattern, Problem, Recipe, SideColumns};

use crate::encoder::EncoderOptions;
use crate::linear::{Affine, Kernel, Spectrum, argmax, kernel_centres, map_blocks};
use crate::matrix::Matrix;
use crate::{Error, Result, Run, ensure};

/// The most labelled rows. A step of the solver costs rows times the square of the features.
const MAX_ROWS: usize = 20_000;
/// The most independent features, of the inputs and of the side data each.
const MAX_RANK: usize = 2_000;
/// The most landmarks of the slack function's kernel.
const SIDE_LANDMARKS: usize = 200;

/// The head on `x`, the representation of these labelled `rows`. With more than two classes, each is
/// told from the rest.
pub fn fit(
    problem: &Problem<'_>,
    recipe: &Recipe,
    pattern: &Pattern,
    options: &Slack,
    rows: &[usize],
    x: &Matrix,
    run: &Run,
) -> Result<Affine> {
    let Some(target) = problem.target.as_deref().filter(|target| target.classes().is_some()) else {
        return Err(Error::Options("slack (SVM+) is for classes; for numbers use distillation".into()));
    };
    let count = target.outputs();
    let columns = SideColumns::of_pattern(pattern, problem, run)?;
    let labelled = rows.len();
    ensure!(
        labelled <= MAX_ROWS && labelled.min(x.columns().max(columns.width())) <= MAX_RANK,
        Limit,
        "slack (SVM+) takes at most {MAX_ROWS} labelled rows, or {MAX_RANK} if there are more features than \
         that, and there are {labelled}; use distillation, which has no such limit"
    );
    let has_side: Vec<bool> = rows.iter().map(|row| columns.rows.binary_search(row).is_ok()).collect();
    ensure!(
        has_side.iter().filter(|&&has| has).count() > 1,
        Input,
        "slack (SVM+) needs labelled rows that have side data; use multi-task, which needs no labels beside it"
    );
    let mut side = columns.features_of(rows)?;
    if options.side_kernel.unwrap_or(matches!(recipe.encoder, EncoderOptions::Kernel { .. })) {
        let present: Vec<usize> = (0..labelled).filter(|&position| has_side[position]).collect();
        let present = side.take_rows(&present);
        let mut random = run.random("side landmarks");
        side = Kernel::gaussian(kernel_centres(&present, SIDE_LANDMARKS, 1, &mut random), &present)
            .whitened()?
            .transform(&side);
    }

    // The best weights lie in the span of the rows, where a wide table is narrow.
    let inputs = Spectrum::new(x, None)?;
    let side = Spectrum::new(&side, None)?;
    let costs: Vec<f64> =
        rows.iter().map(|&row| options.cost * f64::from(problem.label_weight(row))).collect();
    let machine = Machine::new(&inputs.coordinates, &side.coordinates, &has_side, costs, options.capacity);
    let class_of =
        |&row: &usize| problem.soft_labels.as_ref().map_or(target.class(row), |soft| argmax(soft.row(row)));
    let classes: Vec<usize> = rows.iter().map(class_of).collect();
    let first = usize::from(count == 2);
    let solutions = map_blocks(count - first, 1, |class| {
        let signs: Vec<f64> =
            classes.iter().map(|&own| if own == first + class.start { 1.0 } else { -1.0 }).collect();
        machine.solve(&signs, run)
    });
    let solutions = solutions.into_iter().collect::<Result<Vec<_>>>()?;
    // Two classes share one machine, each taking half of its score.
    let scores = |class: usize| {
        if count == 2 { (&solutions[0], class as f64 - 0.5) } else { (&solutions[class], 1.0) }
    };
    let weights = Matrix::from_fn(inputs.scatter.len(), count, |axis, class| {
        let (solution, factor) = scores(class);
        (factor * solution.weights[axis]) as f32
    });
    let bias: Vec<f64> = (0..count).map(scores).map(|(solution, factor)| factor * solution.bias).collect();
    Ok(inputs.affine(&weights, &bias))
}
