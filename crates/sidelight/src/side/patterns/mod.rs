//! The losses that shape a representation, a file for each pattern. Procedures know only [`Term`].

mod autoencoder;
mod consistent;
mod direct;
mod distance;
mod irrelevance;
mod label_distance;
mod multi_task;
mod multi_view;
mod multi_view_prediction;
mod robotic_priors;
mod side_targets;
mod similarity;
mod steps;
mod supervised;
mod transformation;

pub(super) use direct::Direct;
pub(super) use robotic_priors::DEFAULT_STATE;

pub use label_distance::Costs;
pub use supervised::Supervised;

use super::closed::Inputs;
use super::columns::SideColumns;
use super::options::{Pattern, PatternKind};
use super::sampler::RowSampler;
use super::{Problem, Recipe};
use crate::linear::Affine;
use crate::matrix::Matrix;
use crate::net::{Architecture, Network};
use crate::{Result, Run, ensure};

/// The most weights in one of a pattern's own networks.
const MAX_PARAMETERS: usize = 250_000_000;
/// The width of a linear representation when nothing suggests one.
const DEFAULT_WIDTH: usize = 8;

/// One loss. It draws its own batch and owns its `β`.
pub trait Term: Send {
    /// The units of the representation that it sees.
    fn width(&self) -> usize;

    /// The number of batches in an epoch.
    fn per_epoch(&self) -> usize;

    /// Draws a batch, and appends the rows whose representations it needs.
    fn draw(&mut self, rows: &mut Vec<usize>);

    /// The weighted loss of the batch just drawn. Adds its gradient to the batch's, to its own
    /// networks' and, if it uses the head, to the head's.
    fn evaluate(&mut self, batch: TermBatch<'_>) -> f32;

    /// What it learns and later throws away.
    fn networks(&mut self) -> &mut [Network] {
        &mut []
    }

    /// The best linear encoder for this loss alone, of at most its width, if that has a closed form.
    fn closed_form(&self, _inputs: Inputs<'_>) -> Result<Option<Affine>> {
        Ok(None)
    }

    /// A linear encoder of at most its width for descent to start from, if it would stall from a random one.
    fn first_guess(&mut self, _inputs: Inputs<'_>) -> Result<Option<Affine>> {
        Ok(None)
    }
}

/// Any term, on a problem that lives for `'a`.
pub type BoxedTerm<'a> = Box<dyn Term + 'a>;

/// What a term sees in one step.
pub struct TermBatch<'a> {
    /// The rows that it drew.
    pub rows: &'a [usize],
    /// Its units of their representations.
    pub s: &'a Matrix,
    /// The factor on its loss.
    pub weight: f32,
    /// Zeros, in the shape of `s`.
    pub gradient: &'a mut Matrix,
    /// `ψ`, in a stage that trains it.
    pub head: Option<&'a mut Network>,
}

/// What a term is built from.
pub struct Context<'a> {
    /// The rows.
    pub problem: &'a Problem<'a>,
    /// The settings, with the encoder resolved.
    pub recipe: &'a Recipe,
    /// The units on offer; none if the term may choose.
    pub width: Option<usize>,
    /// The number of features under the encoder's trained part.
    pub inputs: usize,
    /// Seeded for this term.
    pub run: Run,
}

impl<'a> Context<'a> {
    /// The term of one pattern, if it has one.
    pub fn term(&self, pattern: &Pattern) -> Result<Option<BoxedTerm<'a>>> {
        Ok(Some(match &pattern.kind {
            PatternKind::Direct(options) => direct::build(self, pattern, options)?,
            PatternKind::MultiTask(options) => multi_task::build(self, pattern, options)?,
            PatternKind::MultiView(options) => multi_view::build(self, pattern, options)?,
            PatternKind::MultiViewPrediction(options) => {
                multi_view_prediction::build(self, pattern, options)?
            }
            PatternKind::Similarity(options) => similarity::build(self, pattern, options)?,
            PatternKind::SlowFeatures(_) => similarity::build_slow(self, pattern)?,
            PatternKind::Distance(_) => distance::build(self, pattern)?,
            PatternKind::Transformation(options) => transformation::build(self, pattern, options)?,
            PatternKind::Irrelevance(_) => irrelevance::build(self, pattern)?,
            PatternKind::RoboticPriors(options) => robotic_priors::build(self, pattern, options)?,
            PatternKind::LabelDistance(_)
            | PatternKind::Slack(_)
            | PatternKind::Distillation(_)
            | PatternKind::Propagation(_) => return Ok(None),
        }))
    }

    fn columns(&self, pattern: &Pattern) -> Result<SideColumns> {
        SideColumns::of_pattern(pattern, self.problem, &self.run)
    }

    /// The units on offer, or else `natural`, which for a linear map need not exceed its inputs.
    fn width_or(&self, natural: usize) -> usize {
        self.width.unwrap_or(natural.min(self.inputs))
    }

    fn batch(&self) -> usize {
        self.recipe.batch(self.problem.rows())
    }

    fn sampler(&self, rows: impl IntoIterator<Item = usize>) -> RowSampler {
        RowSampler::new(rows, |row| self.problem.weight(row), self.batch(), self.run.random("batches"))
    }

    /// Refuses batches too small for a loss that compares their rows.
    fn need_pairs(&self, pattern: &Pattern) -> Result<()> {
        let name = pattern.name();
        let size = self.batch();
        ensure!(
            size >= 4,
            Options,
            "{name} compares the rows of a batch, and batch_size is {size}; give at least 4"
        );
        Ok(())
    }

    fn network(&self, purpose: &str, architecture: &Architecture) -> Result<Network> {
        let count = architecture.parameters();
        ensure!(
            count <= MAX_PARAMETERS,
            Limit,
            "the pattern's {purpose} would have {count} weights and the limit is {MAX_PARAMETERS}; \
             give it fewer side columns or a narrower slice"
        );
        Ok(Network::new(architecture, self.recipe.update(), self.run.random(purpose)))
    }

    /// A linear layer on the representation, under the encoder's dropout as the head is.
    fn second_head(&self, inputs: usize, outputs: usize) -> Result<Network> {
        let layer = Architecture::linear(inputs, outputs).input_dropout(self.recipe.encoder.dropout());
        self.network("second head", &layer)
    }

    /// The mirror image of the encoder.
    fn decoder(&self, width: usize) -> Result<Network> {
        let blueprint = self.recipe.blueprint(self.problem);
        self.network("decoder", &self.recipe.encoder.decoder(&blueprint, width)?)
    }

    /// The widths of the layers of `β(c)`.
    fn view_layers(&self, hidden: &Option<Vec<usize>>, width: usize) -> Vec<usize> {
        let usual = || if self.recipe.encoder.is_linear() { Vec::new() } else { vec![64] };
        hidden.clone().unwrap_or_else(usual).into_iter().chain([width]).collect()
    }
}
