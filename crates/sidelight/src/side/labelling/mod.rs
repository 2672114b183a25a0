//! The patterns that make labels, for rows that have none too, and leave the learning to a student.

mod distillation;
mod propagation;

use std::borrow::Cow;

use super::{
    MainLoss, Pattern, PatternKind, Problem, Recipe, SideColumns, Trained, move_towards, pick, train,
};
use crate::data::Target;
use crate::linear::{TemperaturePrior, default_gamma, fit_inverse_temperature, ridge};
use crate::matrix::Matrix;
use crate::{Error, Result, Run, ensure};

const CALIBRATION_ROWS: usize = 4000;

/// A label for every row.
pub struct MadeLabels {
    /// `rows × outputs`: probabilities, or standardised numbers.
    pub labels: Matrix,
    /// Whether anything is known of the row. If not, its label is the mean one.
    pub known: Vec<bool>,
}

impl MadeLabels {
    /// Labels that are all known.
    pub fn known(labels: Matrix) -> Self {
        Self { known: vec![true; labels.rows()], labels }
    }

    /// Labels for all rows of `target`, from a label maker that sees only some `rows`.
    ///
    /// `make` gets the labels and the weights of those. A row that it does not reach keeps its own label, or gets the mean.
    pub fn through(
        rows: &[usize],
        target: &Target,
        weights: &[f32],
        make: impl FnOnce(&Target, &[f32]) -> Result<Self>,
    ) -> Result<Self> {
        let seen_weights: Vec<f32> =
            rows.iter().map(|&row| if target.is_labelled(row) { weights[row] } else { 0.0 }).collect();
        ensure!(
            seen_weights.iter().any(|&weight| weight > 0.0),
            Input,
            "no row has both a label and side data, so no label can be passed on; give side data for \
             labelled rows, or use direct or multi-task"
        );
        let made = make(&target.take_rows(rows), &seen_weights)?;
        let mean = target.mean(weights);
        let mut labels = Matrix::from_fn(target.rows(), mean.len(), |_, output| mean[output]);
        let mut known = vec![false; target.rows()];
        let mut set = |row: usize, label: &[f32]| {
            labels.row_mut(row).copy_from_slice(label);
            known[row] = true;
        };
        for row in target.labelled() {
            set(row, target.dense(&[row]).values());
        }
        for position in (0..rows.len()).filter(|&position| made.known[position]) {
            set(rows[position], made.labels.row(position));
        }
        Ok(Self { labels, known })
    }
}

/// A label maker, with all the work done that needs no labels, so that each fold costs little.
pub enum Labeller {
    /// Labels spread along a graph.
    Propagation(propagation::LabelSpreader),
    /// A teacher predicts them.
    Distillation(distillation::Teacher),
}

impl Labeller {
    /// Prepares `pattern`, which must [make labels](Pattern::makes_labels). A teacher minimises `loss`.
    /// Nothing is fitted to the side data of the `spared` rows, which are ascending, until they have a label.
    pub fn new(
        pattern: &Pattern,
        problem: &Problem<'_>,
        spared: &[usize],
        loss: MainLoss,
        run: &Run,
    ) -> Result<Self> {
        match &pattern.kind {
            PatternKind::Propagation(options) => {
                let space = match (options.with_side, options.with_inputs) {
                    (false, _) => Space::of_inputs(problem),
                    (true, both) => Space::of_side(pattern, problem, both.then_some(1.0), spared, run)?,
                };
                propagation::LabelSpreader::new(space, options.neighbours, run).map(Self::Propagation)
            }
            PatternKind::Distillation(options) => {
                let both = options.teacher == super::kinds::Teacher::Both;
                let space = Space::of_side(pattern, problem, both.then_some(0.5), spared, run)?;
                Ok(Self::Distillation(distillation::Teacher::new(space, options, loss)))
            }
            _ => Err(Error::Options(format!("{} makes no labels", pattern.name()))),
        }
    }

    /// The rows to which it can give a label, ascending.
    pub fn rows(&self) -> &[usize] {
        match self {
            Self::Propagation(graph) => &graph.rows,
            Self::Distillation(teacher) => &teacher.space.rows,
        }
    }

    /// Labels all rows from those labelled in `target`. `weights` is each row's weight as a label.
    /// No label passes through the `hidden` rows.
    pub fn label(&self, target: &Target, weights: &[f32], hidden: &[usize], run: &Run) -> Result<MadeLabels> {
        let rows = self.rows();
        MadeLabels::through(rows, target, weights, |target, weights| match self {
            Self::Propagation(graph) => graph.spread(target, weights, &graph.nodes_of(hidden), run),
            Self::Distillation(teacher) => teacher.label(target, weights, run),
        })
    }
}

/// [`train`] for any recipe. If some patterns make labels, the others train on their weighted mean.
pub fn train_student(problem: &Problem<'_>, recipe: &Recipe, run: &Run) -> Result<Trained> {
    let (makers, patterns): (Vec<_>, Vec<_>) =
        recipe.patterns.iter().cloned().partition(Pattern::makes_labels);
    let Some(first) = makers.first() else { return train(problem, recipe, run) };
    let Some(target) = problem.target.as_deref() else {
        return Err(Error::Input(format!("{} needs labels; give some, or use multi-task", first.name())));
    };
    let weights: Vec<f32> = (0..problem.rows()).map(|row| problem.label_weight(row)).collect();
    let mut labels = Matrix::zeros(problem.rows(), target.outputs());
    let mut totals = vec![0.0; problem.rows()];
    for maker in &makers {
        let made = Labeller::new(maker, problem, &[], recipe.loss, run)?.label(target, &weights, &[], run)?;
        let weight = maker.weight.unwrap_or(1.0) as f32;
        for row in (0..problem.rows()).filter(|&row| made.known[row]) {
            totals[row] += weight;
            move_towards(labels.row_mut(row), weight / totals[row], made.labels.row(row));
        }
    }
    let taught = Problem {
        soft_labels: Some(Cow::Owned(labels)),
        label_weights: Some(totals.iter().map(|&total| f32::from(total > 0.0)).collect()),
        ..problem.view()
    };
    let mut student = train(&taught, &Recipe { patterns, ..recipe.clone() }, run)?;
    let only_imitates = |maker: &Pattern| matches!(&maker.kind, PatternKind::Distillation(options) if options.imitation == 1.0);
    if recipe.loss != MainLoss::Squared && makers.iter().all(only_imitates) {
        undo_temperature(&mut student, problem, target, run)?;
    }
    Ok(student)
}

/// Undoes the teacher's temperature. The student never saw the true labels, so they can calibrate it.
fn undo_temperature(student: &mut Trained, problem: &Problem<'_>, target: &Target, run: &Run) -> Result<()> {
    let (Some(_), Some(head)) = (target.classes(), &mut student.head) else { return Ok(()) };
    let rows = pick(&target.labelled(), CALIBRATION_ROWS, &mut run.random("calibration"));
    let scores = head.apply(&student.encoder.transform(&problem.features.take_rows(&rows))?);
    let weights: Vec<f32> = rows.iter().map(|&row| problem.label_weight(row)).collect();
    let classes = target.take_rows(&rows).codes();
    let factor = fit_inverse_temperature(
        &scores,
        &vec![0.0; scores.columns()],
        &classes,
        Some(&weights),
        TemperaturePrior::NONE,
    );
    head.scale(factor.max(1.0));
    Ok(())
}

/// The rows as a label maker sees them.
pub struct Space {
    /// The rows that it sees, ascending.
    pub rows: Vec<usize>,
    /// Their coordinates.
    pub points: Matrix,
}

impl Space {
    fn of_inputs(problem: &Problem<'_>) -> Self {
        Self { rows: (0..problem.rows()).collect(), points: Matrix::clone(&problem.features) }
    }

    /// The rows that have side data, standardised. With `input_share`, all rows, and the inputs too at that
    /// multiple of the side data's variance; gaps in the side data are then filled from the inputs,
    /// by a regression on the rows that are not `spared`.
    pub fn of_side(
        pattern: &Pattern,
        problem: &Problem<'_>,
        input_share: Option<f32>,
        spared: &[usize],
        run: &Run,
    ) -> Result<Self> {
        let columns = SideColumns::of_pattern(pattern, problem, run)?;
        let mut all = columns.targets()?;
        let rows = columns.rows;
        let gaps: Vec<usize> = (0..all.values().len()).filter(|&cell| all.values()[cell].is_nan()).collect();
        gaps.iter().for_each(|&cell| all.values_mut()[cell] = 0.0);
        let points = all.take_rows(&rows);
        let Some(share) = input_share else { return Ok(Self { rows, points }) };

        if !gaps.is_empty() {
            let penalty = f64::from(default_gamma(&problem.features).recip());
            let known: Vec<usize> =
                rows.iter().copied().filter(|row| spared.binary_search(row).is_err()).collect();
            let filler = ridge(&problem.features.take_rows(&known), &all.take_rows(&known), None, penalty)?;
            let guesses = filler.apply(&problem.features);
            gaps.iter().for_each(|&cell| all.values_mut()[cell] = guesses.values()[cell]);
        }
        let mut inputs = Self::of_inputs(problem);
        inputs.points.scale((share * default_gamma(&inputs.points) / default_gamma(&points)).sqrt());
        Ok(Self { points: all.beside(&inputs.points), ..inputs })
    }
}
