//! The main loss: `ψ(s) ≈ y`.

use super::{Costs, Term, TermBatch};
use crate::linear::dot;
use crate::matrix::Matrix;
use crate::net::{Loss, Mode, Targets};
use crate::side::geometry::add_scaled;
use crate::side::options::{MainLoss, PatternKind};
use crate::side::sampler::RowSampler;
use crate::side::{Problem, Recipe};
use crate::{Error, Result, Run, ensure};

/// The loss of the head on the labelled rows.
pub struct Supervised<'a> {
    /// The loss of one row, unless there are costs.
    pub loss: Loss,
    /// The cost of each mistake, under label-distance.
    pub costs: Option<Costs>,
    /// Each row's soft label or number; or with `None`, `classes` has its class.
    values: Option<&'a Matrix>,
    classes: Vec<u32>,
    /// The features, if the head sees them beside the representation.
    beside: Option<&'a Matrix>,
    /// Half of this times the head's squared weights joins the mean loss.
    pub(super) penalty: f32,
    width: usize,
    outputs: usize,
    sampler: RowSampler,
    joined: Matrix,
    slopes: Matrix,
}

impl<'a> Supervised<'a> {
    /// On every labelled row, for a representation of this width.
    pub fn new(problem: &'a Problem<'a>, recipe: &Recipe, width: usize, run: &Run) -> Result<Self> {
        Self::on_rows(problem, recipe, 0..problem.rows(), width, run)
    }

    /// On those of `rows` that are labelled.
    pub fn on_rows(
        problem: &'a Problem<'a>,
        recipe: &Recipe,
        rows: impl IntoIterator<Item = usize>,
        width: usize,
        run: &Run,
    ) -> Result<Self> {
        let target = problem.target.as_deref().ok_or_else(|| Error::Input("there are no labels".into()))?;
        let loss = match recipe.loss {
            MainLoss::Auto => target.likelihood().network_loss(),
            MainLoss::Squared => Loss::Squared,
            named if target.classes().is_none() => {
                return Err(Error::Options(format!(
                    "the {named} loss is for classes; for numbers use \"squared\""
                )));
            }
            MainLoss::Hinge => Loss::Hinge,
            MainLoss::Softmax => Loss::Softmax,
        };
        let size = recipe.batch(problem.rows());
        let sampler =
            RowSampler::new(rows, |row| problem.label_weight(row), size, run.random("labelled rows"));
        ensure!(
            !sampler.items().is_empty(),
            Input,
            "no labelled row has a positive weight; give at least one"
        );
        let total: f64 = sampler.items().iter().map(|&row| f64::from(problem.label_weight(row))).sum();
        let costs = recipe.patterns.iter().find_map(|pattern| match &pattern.kind {
            PatternKind::LabelDistance(options) => {
                Some(Costs::new(options, pattern.weight, target, problem.classes))
            }
            _ => None,
        });
        let numbers = target.classes().is_none().then_some(target.labels());
        let values = problem.soft_labels.as_deref().or(numbers);
        Ok(Self {
            loss,
            costs: costs.transpose()?,
            values,
            classes: if values.is_none() { target.codes() } else { Vec::new() },
            beside: recipe.head_sees_inputs().then_some(&*problem.features),
            penalty: (recipe.descent_penalty() / total) as f32,
            width,
            outputs: target.outputs(),
            sampler,
            joined: Matrix::default(),
            slopes: Matrix::default(),
        })
    }

    /// The rows that count.
    pub fn rows(&self) -> &[usize] {
        self.sampler.items()
    }

    /// The head's inputs and outputs.
    pub fn head_shape(&self) -> (usize, usize) {
        (self.width + self.beside.map_or(0, Matrix::columns), self.outputs)
    }
}

impl Term for Supervised<'_> {
    fn width(&self) -> usize {
        self.width
    }

    fn per_epoch(&self) -> usize {
        self.sampler.per_epoch()
    }

    fn draw(&mut self, rows: &mut Vec<usize>) {
        rows.extend_from_slice(self.sampler.draw());
    }

    fn evaluate(&mut self, TermBatch { rows, s, weight, gradient, head }: TermBatch<'_>) -> f32 {
        let head = head.expect("a stage with the main loss has a head");
        let inputs = self.beside.map_or(s, |features| {
            self.joined.resize(rows.len(), s.columns() + features.columns());
            for ((joined, own), &row) in self.joined.iter_rows_mut().zip(s.iter_rows()).zip(rows) {
                joined[..own.len()].copy_from_slice(own);
                joined[own.len()..].copy_from_slice(features.row(row));
            }
            &self.joined
        });
        let scores = head.forward(inputs, Mode::Training);
        let targets = self.values.map_or(Targets::Classes(&self.classes), Targets::from);
        let mut loss = match &mut self.costs {
            Some(costs) => costs.evaluate(self.loss, scores, targets, rows, weight, &mut self.slopes),
            None => self.loss.evaluate(scores, targets, rows, None, weight, &mut self.slopes),
        };
        let slopes = head.backward_to_input(&self.slopes);
        for (gradient, slopes) in gradient.iter_rows_mut().zip(slopes.iter_rows()) {
            gradient.copy_from_slice(&slopes[..gradient.len()]);
        }
        if self.penalty > 0.0 {
            let (values, slopes) = head.parameters(0).values_and_gradient();
            let weights = &values[..values.len() - self.outputs];
            add_scaled(slopes, weight * self.penalty, weights);
            loss += 0.5 * weight * self.penalty * dot(weights, weights);
        }
        loss
    }
}
