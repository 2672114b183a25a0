//! Multi-view prediction: the one head `ψ` must also predict the label from `β(c)`.
//!
//! The loss does not involve `s`, so it reaches the encoder only through the head.

use super::{BoxedTerm, Context, DEFAULT_WIDTH, Supervised, Term, TermBatch};
use crate::matrix::Matrix;
use crate::net::{Architecture, Mode, Network};
use crate::side::options::{Pattern, kinds};
use crate::{Result, ensure};

struct MultiViewPrediction<'a> {
    side: Matrix,
    view: [Network; 1],
    /// The main loss, on the labelled rows that have side data.
    main: Supervised<'a>,
    rows: Vec<usize>,
    view_gradient: Matrix,
}

pub fn build<'a>(
    context: &Context<'a>,
    pattern: &Pattern,
    options: &kinds::MultiViewPrediction,
) -> Result<BoxedTerm<'a>> {
    let Context { problem, recipe, run, .. } = context;
    let columns = context.columns(pattern)?;
    ensure!(
        columns.rows.iter().any(|&row| problem.label_weight(row) > 0.0),
        Input,
        "multi-view-prediction: no labelled row has side data; use multi-view, which needs no labels"
    );
    let width = context.width_or(problem.target.as_ref().map_or(DEFAULT_WIDTH, |target| target.outputs()));
    let view = Architecture::dense(columns.width(), &context.view_layers(&options.hidden, width), 0.0);
    let mut main = Supervised::on_rows(problem, recipe, columns.rows.iter().copied(), width, run)?;
    main.penalty = 0.0;
    Ok(Box::new(MultiViewPrediction {
        side: columns.features()?,
        view: [context.network("view", &view)?],
        main,
        rows: Vec::new(),
        view_gradient: Matrix::default(),
    }))
}

impl Term for MultiViewPrediction<'_> {
    fn width(&self) -> usize {
        self.main.width()
    }

    fn per_epoch(&self) -> usize {
        self.main.per_epoch()
    }

    fn draw(&mut self, _rows: &mut Vec<usize>) {
        self.rows.clear();
        self.main.draw(&mut self.rows);
    }

    fn evaluate(&mut self, TermBatch { weight, head, .. }: TermBatch<'_>) -> f32 {
        let Self { side, view: [view], main, rows, view_gradient } = self;
        let s = view.forward_rows(side, rows, Mode::Training);
        view_gradient.resize(s.rows(), s.columns());
        let loss = main.evaluate(TermBatch { rows, s, gradient: view_gradient, weight, head });
        view.backward(view_gradient);
        loss
    }

    fn networks(&mut self) -> &mut [Network] {
        &mut self.view
    }
}
