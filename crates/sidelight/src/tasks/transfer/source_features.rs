//! Models from the sources' labelled rows, for any weights on the sources.
//!
//! A task's model minimises `Σ_i α_i · (mean loss on source i) + penalty · ‖W‖²`. For ridge that is a
//! weighted sum of the sources' moments and one solve, or with fewer rows than features a solve in the dual.

use std::sync::OnceLock;

use super::Basis;
use crate::likelihood::compact;
use crate::linear::{
    Affine, Cholesky, Kernel, Moments, cross_product, dual_ridges, logistic, map_blocks, product,
};
use crate::matrix::Matrix;
use crate::tasks::effects::weighted_rows;
use crate::tasks::{Centring, HeadLearner, Labelled, fair_share, leading_within};
use crate::{Result, Run};

/// Numbers that the sources' moments may take. Past it they are summed from rows each time.
const MOMENT_VALUES: usize = 1 << 26;
/// The most rows of the sources whose inner products are kept: 16 MB.
const INNER_ROWS: usize = 2048;
/// Numbers that the sources' features may take. Past it each source gives a sample of its rows.
pub const FEATURE_VALUES: usize = 1 << 25;

/// Labelled rows in one [`Basis`]: those of the sources, and then of other tasks, which only pooling uses.
pub struct SourceFeatures {
    pub basis: Basis,
    /// The map that makes the features' inner products the kernel. Learning needs it; predicting does not.
    whitening: Option<Matrix>,
    /// With whitened features as inputs.
    tasks: Vec<Labelled>,
    moments: Vec<OnceLock<Moments<f32>>>,
    /// Where each source's rows start among all, and last their number.
    starts: Vec<usize>,
    /// Of all those rows.
    inner_products: OnceLock<Matrix>,
}

impl SourceFeatures {
    /// Finds the features of the rows of `sources`, and of as many of the `others` as take the same room.
    pub fn new(
        basis: Basis,
        centring: &Centring,
        sources: &[Labelled],
        others: &[Labelled],
        run: &Run,
    ) -> Result<Self> {
        let whitening = basis.kernel().map(Kernel::whitening).transpose()?;
        let width = basis.width();
        // Adding a source's moments takes as long as multiplying some thirty of its rows.
        let rows: usize = sources.iter().map(|source| source.inputs.rows()).sum();
        let are_worth_keeping =
            sources.len() * width * width <= MOMENT_VALUES && rows >= sources.len() * (width / 4).min(30);
        let moments = sources.iter().filter(|_| are_worth_keeping).map(|_| OnceLock::new());
        let mut features = Self {
            basis,
            whitening,
            tasks: Vec::new(),
            moments: moments.collect(),
            starts: vec![0],
            inner_products: OnceLock::new(),
        };
        let room = FEATURE_VALUES / width;
        let most = fair_share(sources.iter().map(|source| source.inputs.rows()), room);
        let tasks: Vec<&Labelled> = sources.iter().chain(leading_within(others, most, room)).collect();
        let found = map_blocks(tasks.len(), 1, |task| {
            run.check()?;
            let mut own = tasks[task.start].head(most);
            let basis = &features.basis;
            own.inputs = features.whiten(&basis.expand(&*basis.place(&own.inputs, centring, &own.level)?));
            Ok(own)
        });
        features.tasks = found.into_iter().collect::<Result<_>>()?;
        for (source, own) in features.tasks[..sources.len()].iter().enumerate() {
            features.starts.push(features.starts[source] + own.inputs.rows());
        }
        Ok(features)
    }

    /// What a penalty of 1 means here.
    pub fn unit(&self) -> f64 {
        self.basis.unit()
    }

    /// Features of the basis, as the learners take them.
    pub fn whiten(&self, features: &Matrix) -> Matrix {
        self.whitening.as_ref().map_or_else(|| features.clone(), |map| product(features.view(), map.view()))
    }

    /// A head on whitened features, as one on the basis's features.
    pub fn unwhiten(&self, head: Affine) -> Affine {
        self.whitening.as_ref().map(|map| head.after(map)).unwrap_or(head)
    }

    /// One task's rows: their inputs are whitened features.
    pub fn task(&self, task: usize) -> &Labelled {
        &self.tasks[task]
    }

    /// The rows of all tasks, in turn.
    pub fn all(&self) -> Labelled {
        self.stacked(&self.tasks.iter().map(|task| task.count as f64).enumerate().collect::<Vec<_>>())
    }

    /// The number of tasks whose rows it has.
    pub fn tasks(&self) -> usize {
        self.tasks.len()
    }

    /// The rows of the sources, each row weighted by `α_i / m_i`.
    pub fn stacked(&self, weights: &[(usize, f64)]) -> Labelled {
        let mut stack = Labelled { history: Default::default(), ..self.tasks[0].take_rows(&[]) };
        let values = weights.iter().map(|&(source, _)| self.tasks[source].inputs.values().len()).sum();
        stack.inputs = Matrix::new(0, stack.inputs.columns(), Vec::with_capacity(values));
        for &(source, weight) in weights {
            let source = &self.tasks[source];
            stack.inputs.append_rows(&source.inputs);
            stack.targets.append_rows(&source.targets);
            stack
                .weights
                .extend(source.weights.iter().map(|own| own * (weight / source.count as f64) as f32));
        }
        stack
    }

    /// Ahead of many calls to [`fit`](Self::fit), works out each source's moments or all rows' inner products, if they repay it.
    pub fn keep_moments(&self, run: &Run) -> Result<()> {
        let sources = self.starts.len() - 1;
        let rows = self.starts[self.starts.len() - 1];
        // In narrow features a task's own products are quick, and with large sources no task is solved in the dual.
        let repays = self.basis.width() >= 128
            && (1..=INNER_ROWS.min(sources * self.basis.width() / 2)).contains(&rows);
        if repays && self.inner_products.get().is_none() {
            let all = self.stacked(&(0..sources).map(|source| (source, 1.0)).collect::<Vec<_>>()).inputs;
            _ = self.inner_products.set(product(all.view(), all.t()));
        }
        for (source, kept) in self.tasks.iter().zip(&self.moments).filter(|pair| pair.1.get().is_none()) {
            run.check()?;
            _ = kept.set(
                Moments::of(&source.inputs, &source.targets, Some(&source.weights)).in_single_precision(),
            );
        }
        Ok(())
    }

    fn moments(&self, weights: &[(usize, f64)]) -> Moments {
        let Labelled { inputs, targets, .. } = &self.tasks[0];
        let mut total = Moments::zeros(inputs.columns(), targets.columns());
        for &(source, weight) in weights {
            let Some(moments) = self.moments.get(source).and_then(OnceLock::get) else {
                let Labelled { inputs, targets, weights, .. } = self.stacked(weights);
                return Moments::of(&inputs, &targets, Some(&weights));
            };
            total.add_scaled(weight / self.tasks[source].count as f64, moments);
        }
        total
    }

    /// The model for these weights and each of the `penalties`, on whitened features.
    pub fn fit(
        &self,
        weights: &[(usize, f64)],
        learner: HeadLearner,
        penalties: &[f64],
        run: &Run,
    ) -> Result<Vec<Affine>> {
        run.check()?;
        let on_summed_loss = |weight: f64| -> Vec<f64> {
            penalties.iter().map(|penalty| penalty * self.unit() * weight).collect()
        };
        let ranges = weights.iter().map(|&(source, _)| self.starts[source]..self.starts[source + 1]);
        let row_count: usize = ranges.clone().map(|rows| rows.len()).sum();
        if learner == HeadLearner::Ridge && row_count > self.basis.width() {
            let moments = self.moments(weights);
            return moments.ridges(&on_summed_loss(moments.weight));
        }

        let own = self.stacked(weights);
        let penalties = on_summed_loss(own.weight());
        if learner == HeadLearner::Logistic {
            let classes = compact::one_hot(&own.targets);
            let fit = |penalty| {
                Ok(compact::head(&logistic(&own.inputs, &classes, Some(&own.weights), penalty, run)?))
            };
            return penalties.into_iter().map(fit).collect();
        }
        // With no more rows than features, the dual is the smaller solve.
        let rows: Vec<usize> = ranges.flatten().collect();
        let inner = match self.inner_products.get() {
            Some(all) => Matrix::from_fn(rows.len(), rows.len(), |i, j| all[(rows[i], rows[j])]),
            None => product(own.inputs.view(), own.inputs.t()),
        };
        dual_ridges(&own.inputs, &inner, &own.targets, &own.weights, &penalties)
    }

    /// The `w` that minimises `Σ_i ‖y_i − X_i(w + v_i)‖² + ρ Σ_i ‖v_i‖²` and the usual penalty, jointly with
    /// the offsets `v_i`. Solving for them leaves ridge on moments multiplied by `ρ (X_iᵀX_i + ρ)⁻¹`.
    pub fn central(
        &self,
        keep: impl Fn(usize) -> bool,
        penalty: f64,
        own_penalty: f64,
        run: &Run,
    ) -> Result<Affine> {
        let rho = own_penalty * self.basis.spread;
        // The constant is as long as a typical row, so that a task's level is freer than any one slope.
        let constant = self.basis.spread.sqrt();
        let factor = |gram: &Matrix<f64>| Cholesky::of_rounded(gram, rho, gram.trace());
        let width = self.tasks[0].inputs.columns();
        let scores = self.tasks[0].targets.columns();
        let mut damped = Matrix::<f64>::zeros(width + 1, width + 1 + scores);
        let mut weight = 0.0;
        for (_, source) in self.tasks.iter().enumerate().filter(|(source, _)| keep(*source)) {
            run.check()?;
            let x = source.inputs.with_constant(constant as f32);
            let both = x.beside(&source.targets);
            let solved = if x.rows() > width {
                let sums = cross_product(&x, &both, Some(&source.weights));
                factor(&sums.view().column_range(0..width + 1).to_matrix())?.solve(&sums)
            } else {
                // For few rows, `(XᵀX + ρ)⁻¹Xᵀ = Xᵀ(XXᵀ + ρ)⁻¹` is the smaller solve.
                let x = weighted_rows(&x, &source.weights);
                let both = weighted_rows(&both, &source.weights);
                product(x.t(), factor(&product(x.view(), x.t()))?.solve(&both).view())
            };
            damped.add_scaled(rho, &solved);
            weight += source.weight();
        }
        let top = damped.view().row_range(0..width);
        let bottom = damped.row(width);
        let sums = |values: &[f64]| Matrix::from_fn(1, values.len(), |_, column| values[column] / constant);
        let moments = Moments {
            weight: bottom[width] / self.basis.spread,
            x: sums(&bottom[..width]),
            y: sums(&bottom[width + 1..]),
            xx: top.column_range(0..width).to_matrix(),
            xy: top.column_range(width + 1..width + 1 + scores).to_matrix(),
        };
        moments.ridge(penalty * self.unit() * weight)
    }
}
