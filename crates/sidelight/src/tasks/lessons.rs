//! Models from the sources' labelled rows, for any weights on the sources.
//!
//! A task's model minimises `Σ_i α_i · (mean loss on source i) + penalty · ‖W‖²`. For ridge that is a
//! weighted sum of the sources' moments and one solve.

use std::sync::OnceLock;

use super::{Basis, Centring, Labelled, Learner, fair_share, leading_within};
use crate::linear::{Affine, Cholesky, Moments, cross_product, logistic, map_blocks, product, softmax_rows};
use crate::matrix::Matrix;
use crate::{Result, Run};

/// Numbers that the sources' moments may take. Past it they are summed from rows each time.
const MOMENT_VALUES: usize = 1 << 26;
/// Numbers that the sources' features may take. Past it each source gives a sample of its rows.
pub const FEATURE_VALUES: usize = 1 << 25;
/// Steps of bound optimisation for a logistic offset.
const OFFSET_STEPS: usize = 40;

/// Labelled rows in one [`Basis`]: those of the sources, and then of other tasks, which only pooling uses.
pub struct Lessons {
    whitening: Option<Matrix>,
    unit: f64,
    spread: f64,
    /// With whitened features as inputs.
    sources: Vec<Labelled>,
    moments: Vec<OnceLock<Moments>>,
}

fn scaled(weights: &[f32], factor: f64) -> impl Iterator<Item = f32> {
    weights.iter().map(move |&weight| weight * factor as f32)
}

impl Lessons {
    /// Finds the features of the rows of `sources`, and of as many of the `others` as take the same room.
    pub fn new(
        basis: &Basis,
        centring: &Centring,
        sources: &[Labelled],
        others: &[Labelled],
        run: &Run,
    ) -> Result<Self> {
        let whitening = basis.whitening()?;
        let unit = if whitening.is_some() { 1.0 } else { basis.spread / basis.width() as f64 };
        let kept = Self::can_keep_moments(sources.len(), basis.width());
        let moments = sources.iter().filter(|_| kept).map(|_| OnceLock::new()).collect();
        let mut lessons = Self { whitening, unit, spread: basis.spread, sources: Vec::new(), moments };
        let room = FEATURE_VALUES / basis.width();
        let most = fair_share(sources.iter().map(|source| source.inputs.rows()), room);
        let tasks: Vec<&Labelled> = sources.iter().chain(leading_within(others, most, room)).collect();
        let found = map_blocks(tasks.len(), 1, |task| {
            run.check()?;
            let mut lesson = tasks[task.start].head(most);
            lesson.inputs =
                lessons.whiten(&basis.expand(&basis.place(&lesson.inputs, centring, &lesson.level)));
            Ok(lesson)
        });
        lessons.sources = found.into_iter().collect::<Result<_>>()?;
        Ok(lessons)
    }

    /// Whether the moments of this many sources fit in memory, so that a task's model needs no pass over rows.
    pub fn can_keep_moments(sources: usize, width: usize) -> bool {
        sources * width * width <= MOMENT_VALUES
    }

    /// What a penalty of 1 means here.
    pub fn unit(&self) -> f64 {
        self.unit
    }

    /// Features of the basis, as the learners take them.
    pub fn whiten(&self, features: &Matrix) -> Matrix {
        self.whitening.as_ref().map_or_else(|| features.clone(), |map| product(features.view(), map.view()))
    }

    /// One source's rows: their inputs are whitened features.
    pub fn source(&self, source: usize) -> &Labelled {
        &self.sources[source]
    }

    /// Weights in proportion to the labels of the tasks that are kept.
    pub fn pooled(&self, keep: impl Fn(usize) -> bool) -> Vec<(usize, f64)> {
        let sources = (0..self.sources.len()).filter(|&source| keep(source));
        sources.map(|source| (source, self.sources[source].count as f64)).collect()
    }

    /// The rows of the sources, each row weighted by `α_i / m_i`.
    fn stacked(&self, weights: &[(usize, f64)]) -> Labelled {
        let mut stack = self.sources[0].take_rows(&[]);
        for &(source, weight) in weights {
            let source = &self.sources[source];
            stack.inputs.append_rows(&source.inputs);
            stack.targets.append_rows(&source.targets);
            stack.weights.extend(scaled(&source.weights, weight / source.count as f64));
        }
        stack
    }

    /// The moments of the sources' rows, summed afresh: best when each source is used once.
    pub fn moments_once(&self, weights: &[(usize, f64)]) -> Moments {
        let Labelled { inputs, targets, weights, .. } = self.stacked(weights);
        Moments::of(&inputs, &targets, Some(&weights))
    }

    /// Works out each source's moments, where they fit in memory, ahead of many calls to [`fit`](Self::fit).
    pub fn keep_moments(&self, run: &Run) -> Result<()> {
        for (source, kept) in self.sources.iter().zip(&self.moments).filter(|pair| pair.1.get().is_none()) {
            run.check()?;
            _ = kept.set(Moments::of(&source.inputs, &source.targets, Some(&source.weights)));
        }
        Ok(())
    }

    fn moments(&self, weights: &[(usize, f64)]) -> Moments {
        let Labelled { inputs, targets, .. } = &self.sources[0];
        let mut total = Moments::zeros(inputs.columns(), targets.columns());
        for &(source, weight) in weights {
            let Some(moments) = self.moments.get(source).and_then(OnceLock::get) else {
                return self.moments_once(weights);
            };
            total.add_scaled(weight / self.sources[source].count as f64, moments);
        }
        total
    }

    /// The ridge model of these moments, on whitened features.
    pub fn ridge(&self, moments: &Moments, penalty: f64) -> Result<Affine> {
        moments.ridge(penalty * self.unit * moments.weight)
    }

    /// The model for these weights and each of the `penalties`, on whitened features.
    pub fn fit(
        &self,
        weights: &[(usize, f64)],
        learner: Learner,
        penalties: &[f64],
        run: &Run,
    ) -> Result<Vec<Affine>> {
        run.check()?;
        if learner != Learner::Logistic {
            let moments = self.moments(weights);
            return penalties.iter().map(|&penalty| self.ridge(&moments, penalty)).collect();
        }
        let rows = self.stacked(weights);
        let (weight, classes) = (rows.weight(), one_hot(&rows.targets));
        let fit = |&penalty: &f64| {
            let model =
                logistic(&rows.inputs, &classes, Some(&rows.weights), penalty * self.unit * weight, run)?;
            let difference = Affine::new(Matrix::new(2, 1, vec![-1.0, 1.0]), vec![0.0]);
            Ok(if rows.targets.columns() == 1 { model.then(&difference) } else { model })
        };
        penalties.iter().map(fit).collect()
    }

    /// The `w` that minimises `Σ_i ‖y_i − X_i(w + v_i)‖² + ρ Σ_i ‖v_i‖²` and the usual penalty, jointly with
    /// the offsets `v_i`. Solving for them leaves ridge on moments multiplied by `ρ (X_iᵀX_i + ρ)⁻¹`.
    pub fn central(
        &self,
        keep: impl Fn(usize) -> bool,
        (penalty, own_penalty): (f64, f64),
        run: &Run,
    ) -> Result<Affine> {
        let (rho, constant) = (own_penalty * self.spread, self.spread.sqrt());
        let (width, scores) = (self.sources[0].inputs.columns(), self.sources[0].targets.columns());
        let (mut damped, mut weight) = (Matrix::<f64>::zeros(width + 1, width + 1 + scores), 0.0);
        for (_, source) in self.sources.iter().enumerate().filter(|(source, _)| keep(*source)) {
            run.check()?;
            let x = with_constant(&source.inputs, self.spread);
            let both = x.beside(&source.targets);
            let solved = if x.rows() > width {
                let sums = cross_product(&x, &both, Some(&source.weights));
                factor(&sums.view().column_range(0..width + 1).to_matrix(), rho)?.solve(&sums)
            } else {
                // For few rows, `(XᵀX + ρ)⁻¹Xᵀ = Xᵀ(XXᵀ + ρ)⁻¹` is the smaller solve.
                let (x, both) = (weighted(&x, &source.weights), weighted(&both, &source.weights));
                product(x.t(), factor(&product(x.view(), x.t()), rho)?.solve(&both).view())
            };
            damped.add_scaled(rho, &solved);
            weight += source.weight();
        }
        let (top, bottom) = (damped.view().row_range(0..width), damped.row(width));
        let sums = |values: &[f64]| Matrix::from_fn(1, values.len(), |_, column| values[column] / constant);
        let moments = Moments {
            weight: bottom[width] / self.spread,
            x: sums(&bottom[..width]),
            y: sums(&bottom[width + 1..]),
            xx: top.column_range(0..width).to_matrix(),
            xy: top.column_range(width + 1..width + 1 + scores).to_matrix(),
        };
        moments.ridge(penalty * self.unit * weight)
    }

    /// A model on whitened features, as one on the basis's features.
    pub fn unwhiten(&self, model: Affine) -> Affine {
        match &self.whitening {
            Some(map) => Affine::new(product(map.view(), model.weights.view()), model.bias.0),
            None => model,
        }
    }
}

pub(super) fn add(model: &mut Affine, more: &Affine) {
    model.weights.add_scaled(1.0, &more.weights);
    model.bias.iter_mut().zip(more.bias.iter()).for_each(|(bias, more)| *bias += more);
}

fn one_hot(targets: &Matrix) -> Matrix {
    let class = |row, class| f32::from(Labelled::class_of(targets.row(row)) == class);
    Matrix::from_fn(targets.rows(), targets.columns().max(2), class)
}

/// Each row times the root of its weight, so that sums of products are weighted.
fn weighted(rows: &Matrix, weights: &[f32]) -> Matrix<f64> {
    let roots: Vec<f32> = weights.iter().map(|weight| weight.sqrt()).collect();
    Matrix::from_fn(rows.rows(), rows.columns(), |i, j| f64::from(roots[i] * rows[(i, j)]))
}

/// The constant is as long as a typical row, so that a task's level is freer than any one slope.
fn with_constant(features: &Matrix, spread: f64) -> Matrix {
    features.beside(&Matrix::from_fn(features.rows(), 1, |_, _| spread.sqrt() as f32))
}

/// Factors `gram + ridge`, with more ridge if single-precision sums have left that indefinite.
pub(super) fn factor(gram: &Matrix<f64>, ridge: f64) -> Result<Cholesky> {
    let trace = || (0..gram.rows()).map(|i| gram[(i, i)]).sum::<f64>();
    Cholesky::new(gram, ridge).or_else(|_| Cholesky::new(gram, ridge + 1e-6 * trace()))
}

/// The offset `v` that minimises `Σ w · loss(scores + features · v) + penalty · spread · ‖v‖²` on the
/// `targets` and their weights. Log loss takes repeated ridge steps on its quadratic upper bound.
pub fn own_offset(
    features: &Matrix,
    scores: &Matrix,
    (targets, weights): (&Matrix, &[f32]),
    learner: Learner,
    (penalty, spread): (f64, f64),
) -> Result<Affine> {
    let (width, weigh) = (features.columns(), |rows: &Matrix| weighted(rows, weights));
    let plain = with_constant(features, spread);
    let x = weigh(&plain);
    let dual = x.rows() <= width;
    let gram = if dual { product(x.view(), x.t()) } else { product(x.t(), x.view()) };
    let factored = factor(&gram, penalty * spread)?;
    let solve = |wanted: &Matrix| -> Matrix {
        match dual {
            true => product(x.t(), factored.solve(&weigh(wanted)).view()).cast(),
            false => factored.solve(&product(x.t(), weigh(wanted).view())).cast(),
        }
    };
    let mut offset = Matrix::zeros(width + 1, scores.columns());
    if learner == Learner::Logistic {
        // The curvature of log loss is at most 1/4 for one score, and 1/2 for several.
        let (classes, first) = (one_hot(targets), usize::from(scores.columns() == 1));
        for _ in 0..OFFSET_STEPS {
            let mut wanted = product(plain.view(), offset.view());
            let mut present = scores.clone();
            present.add_scaled(1.0, &wanted);
            let given = softmax_rows(Labelled::logits(&present));
            let surprise = |i, j| classes[(i, first + j)] - given[(i, first + j)];
            wanted.add_scaled([2.0, 4.0][first], &Matrix::from_fn(scores.rows(), scores.columns(), surprise));
            offset = solve(&wanted);
        }
    } else {
        let mut residuals = targets.clone();
        residuals.add_scaled(-1.0, scores);
        offset = solve(&residuals);
    }
    let bias = scaled(offset.row(width), spread.sqrt()).collect();
    Ok(Affine::new(offset.view().row_range(0..width).to_matrix(), bias))
}
