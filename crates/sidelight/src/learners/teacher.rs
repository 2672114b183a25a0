//! Any learner as the teacher of distillation.

use std::sync::Arc;

use super::{Context, Encoded, Learner, LearnerInputs, Penalty, PerFold, Prepare, Targets};
use crate::data::Target;
use crate::layout::Layout;
use crate::linear::softmax_rows;
use crate::matrix::Matrix;
use crate::patterns::{Distillation, Teacher};
use crate::side::{MadeLabels, MainLoss, Pattern, Problem, Space, move_towards};
use crate::{Result, Run};

pub struct LearnedTeacher {
    /// The rows that it sees, ascending.
    pub rows: Vec<usize>,
    points: Arc<PerFold<Encoded>>,
    learner: Box<dyn Learner>,
    options: Distillation,
    gives_logits: bool,
}

impl LearnedTeacher {
    /// Prepares a learner on what `options` let a teacher see. It takes no bin or centre from the `spared` rows, which are ascending.
    pub fn new(
        (pattern, options): (&Pattern, &Distillation),
        (prepare, context): (Prepare, Context<'_>),
        problem: &Problem<'_>,
        spared: &[usize],
        run: &Run,
    ) -> Result<Self> {
        let both = options.teacher == Teacher::Both;
        let Space { rows, mut points } = Space::of_side(pattern, problem, both.then_some(1.0), spared, run)?;
        let mut layout = Layout::default();
        let side = points.columns() - usize::from(both) * problem.features.columns();
        if both {
            points = problem.features.beside(&points.view().column_range(0..side).to_matrix());
            layout = Layout::clone(&problem.layout());
        }
        let open: Vec<usize> =
            (0..rows.len()).filter(|&at| spared.binary_search(&rows[at]).is_err()).collect();
        let reference = points.take_rows(&open);
        let points = Encoded { layout: Some(layout.with_side(side).into()), ..Encoded::plain(points) };
        let points = Arc::new(PerFold::shared(points));
        let context = Context { reference: Some(&reference), ..context };
        let inputs = LearnerInputs {
            encoded: points.clone(),
            folds: &[],
            fixed_weights: None,
            penalty: Penalty::Auto,
            context,
        };
        let gives_logits = context.loss == MainLoss::Softmax;
        Ok(Self { rows, points, learner: prepare(inputs)?, options: options.clone(), gives_logits })
    }

    /// A label for every row. A labelled one gets that of a teacher that never saw it, or keeps its own if the learner has none such.
    pub fn label(&self, target: &Target, weights: &[f32], run: &Run) -> Result<Matrix> {
        let make =
            |labels: &Target, weights: &[f32]| self.label_seen(&Targets { labels, soft: None, weights }, run);
        Ok(MadeLabels::through(&self.rows, target, weights, make)?.labels)
    }

    /// The same for only the rows that it sees.
    fn label_seen(&self, targets: &Targets<'_>, run: &Run) -> Result<MadeLabels> {
        let (fitted, left_out) =
            self.learner.fit_leaving_out(None, targets, true, &run.part("teacher", 0))?;
        let mut made = fitted.scores(&self.points.for_fold(None).features, None)?;
        if self.gives_logits {
            made.scale(self.options.temperature.map_or(1.0, |given| given.recip() as f32));
            made = softmax_rows(made);
        }
        for row in targets.labels.labelled() {
            made.row_mut(row).copy_from_slice(targets.labels.dense(&[row]).values());
        }
        let taught = targets.rows();
        if let Some(left_out) = left_out.filter(|left_out| left_out.rows() == taught.len()) {
            for (&row, guesses) in taught.iter().zip(left_out.iter_rows()) {
                move_towards(made.row_mut(row), self.options.imitation as f32, guesses);
            }
        }
        Ok(MadeLabels::known(made))
    }
}
