//! A linear mixed model with nested or crossed intercepts, from each task's sums.
//!
//! ```text
//! y = x · β + Σ_groupings u[level] + v[task] + noise
//! ```
//!
//! All rows of a task share their `u` and `v`, so only the task's mean says anything of them. With `v` integrated out, the mean of
//! labels of total weight `w` has the precision `ω = 1 / (σ²_task + σ²_noise / w)`. Henderson's equations for `θ = (β, u)` are then
//!
//! ```text
//! (Zᵀ Ω Z + W / σ²_noise + prior precision) θ = Zᵀ Ω ȳ + c / σ²_noise
//! ```
//!
//! where a row of `Z` has a task's mean features and marks its levels, and `W` and `c` are the scatters within tasks. Conjugate
//! gradients solve them, in time that grows with the tasks alone, however many levels there are.
//!
//! The variances maximise the marginal likelihood. At its maximum, the estimated effects of each kind have the sum of squares that
//! the model expects of them. That expectation is found by solving for labels that are drawn from the model.

use crate::Result;
use crate::linear::{Cholesky, VariancePrior, dot, map_blocks};
use crate::matrix::Matrix;
use crate::random::Random;
use crate::tensor::Tensor;

/// Conjugate gradients stop once the residual has shrunk by this factor, or after so many steps.
const TOLERANCE: f64 = 1e-6;
const MAX_STEPS: usize = 200;
/// The variances have settled once a round changes none by this share.
const SETTLED: f64 = 0.01;
const MAX_ROUNDS: usize = 30;
/// Sets of labels are drawn until they have this many tasks in all, but no more than `MAX_DRAWS`. An expected sum of squares
/// over `n` effects is then known to within `√(2 / (n · draws))` at worst, which is below the error of the variance itself.
const DRAWN_TASKS: usize = 20_000;
const MAX_DRAWS: usize = 24;
/// A grouping is expected to have this share of the labels' variance, and a task this share of the noise's. Each belief is
/// worth one effect, as for the tasks' own effects.
pub const EXPECTED_SHARE: f64 = 0.1;
/// The least noise, as a share of the labels' variance.
const MIN_NOISE: f64 = 1e-4;

/// Which level of one grouping each task has.
#[derive(Debug, Clone)]
pub struct Levels {
    pub of_task: Vec<usize>,
    pub count: usize,
}

#[derive(Debug, Clone, Default)]
pub struct Variances {
    pub groupings: Vec<f64>,
    pub task: f64,
    pub noise: f64,
}

impl Variances {
    /// The precision `ω` of the mean of a task's labels, which have this total `weight`.
    pub fn precision_of_mean(&self, weight: f64) -> f64 {
        weight / (self.noise + self.task * weight)
    }

    /// The posterior variance of each level's intercept if all other effects were known, where the tasks have these `levels`
    /// and their labels these total `weights`.
    pub fn uncertainties(&self, levels: &[Levels], weights: &[f64]) -> Uncertainties {
        let precisions = self.level_precisions(levels, weights);
        let without_own_labels = |task: usize| -> f64 {
            let own = self.precision_of_mean(weights[task]);
            let of_grouping = |at: usize| {
                let of_others = precisions[at][levels[at].of_task[task]] - own;
                of_others.max(self.groupings[at].recip()).recip()
            };
            (0..levels.len()).map(of_grouping).sum()
        };
        let mut left_out: Vec<f64> = (0..weights.len()).map(without_own_labels).collect();
        left_out.sort_by(f64::total_cmp);
        let reciprocals = |own: &Vec<f64>| own.iter().map(|precision| precision.recip() as f32).collect();
        Uncertainties {
            of_levels: precisions.iter().map(reciprocals).collect(),
            usual: left_out[left_out.len() / 2],
        }
    }

    /// The diagonal of the equations for the `levels`, by grouping.
    fn level_precisions(&self, levels: &[Levels], weights: &[f64]) -> Vec<Vec<f64>> {
        let of_grouping = |(levels, variance): (&Levels, &f64)| {
            let mut precisions = vec![variance.recip(); levels.count];
            for (&level, &weight) in levels.of_task.iter().zip(weights) {
                precisions[level] += self.precision_of_mean(weight);
            }
            precisions
        };
        levels.iter().zip(&self.groupings).map(of_grouping).collect()
    }

    fn all(&self) -> impl Iterator<Item = f64> {
        self.groupings.iter().copied().chain([self.task, self.noise])
    }
}

/// Posterior variances of intercepts.
pub struct Uncertainties {
    /// By grouping, and then by level.
    pub of_levels: Vec<Tensor<f32>>,
    /// Their sum for the median task, had its own labels been left out.
    pub usual: f64,
}

/// Weighted sums of products of the rows' distances from their tasks' means.
pub struct WithinTasks {
    /// `features × features`.
    pub scatter: Matrix<f64>,
    /// `outputs × features`.
    pub cross_products: Matrix<f64>,
    /// Of the targets, over all outputs.
    pub squares: f64,
    /// The rows less the tasks.
    pub freedom: f64,
}

/// All that the model needs of the labels.
pub struct TaskSums<'a> {
    /// One for each grouping.
    pub levels: &'a [Levels],
    /// The total weight of each task's labels. It may be 0.
    pub weights: Vec<f64>,
    /// `tasks × features`: the mean features. One of them is a constant.
    pub features: Matrix<f64>,
    /// The prior precision of each feature's coefficient.
    pub feature_precisions: Vec<f64>,
    /// `outputs × tasks`: the mean targets.
    pub targets: Matrix<f64>,
    /// `None` if the rows are gone. The variance of the noise must then be known.
    pub within: Option<WithinTasks>,
}

/// The posterior means for one output.
pub struct Solution {
    /// `β`.
    pub coefficients: Vec<f64>,
    /// `u`, by grouping and then by level.
    pub intercepts: Vec<Vec<f64>>,
    /// For each task, its mean target less all of the above.
    pub residuals: Vec<f64>,
}

impl TaskSums<'_> {
    /// The solution for each output, under these `variances`.
    pub fn solve(&self, variances: &Variances) -> Result<Vec<Solution>> {
        Ok(self.solve_outputs(&Equations::new(self, variances)?))
    }

    fn solve_outputs(&self, equations: &Equations<'_>) -> Vec<Solution> {
        map_blocks(self.targets.rows(), 1, |output| {
            let cross_products = self.within.as_ref().map(|within| within.cross_products.row(output.start));
            equations.solve(self.targets.row(output.start), cross_products)
        })
    }

    /// The variances of greatest marginal likelihood, found from those at the `start`. The targets have the variance `total`.
    pub fn learn_variances(&self, start: Variances, total: f64) -> Result<Variances> {
        // The targets of several classes add up to a constant, so one of them is not free.
        let outputs = (self.targets.rows() - 1).max(1) as f64;
        let draws = DRAWN_TASKS.div_ceil(self.weights.len()).min(MAX_DRAWS);
        let mut variances = start;
        for _ in 0..MAX_ROUNDS {
            let equations = Equations::new(self, &variances)?;
            let solutions = self.solve_outputs(&equations);
            let drawn =
                map_blocks(draws, 1, |draw| equations.solve(&self.draw(&variances, draw.start), None));
            let found = self.sums_of_squares(&solutions, &variances);
            // The number of effects of each kind that the labels settle is their expected sum of squares over their variance.
            let expected = self.sums_of_squares(&drawn, &variances);
            let settled: Vec<f64> = expected
                .all()
                .zip(variances.all())
                .map(|(sum, variance)| outputs * sum / (draws as f64 * variance))
                .collect();
            let count = self.levels.len();

            let of_grouping = VariancePrior { variance: EXPECTED_SHARE * total, strength: 1.0 };
            let of_task = VariancePrior { variance: EXPECTED_SHARE * variances.noise, strength: 1.0 };
            let mut next = Variances {
                groupings: (0..count)
                    .map(|at| of_grouping.updated(found.groupings[at], settled[at]))
                    .collect(),
                task: of_task.updated(found.task, settled[count]),
                noise: variances.noise,
            };
            if let Some(within) = &self.within {
                let squares = found.noise + within.residual_squares(&solutions);
                let freedom = settled[count + 1] + outputs * within.residual_freedom();
                next.noise = (squares / freedom.max(1e-9)).max(MIN_NOISE * total);
            }
            let has_settled =
                next.all().zip(variances.all()).all(|(new, old)| (new / old - 1.0).abs() < SETTLED);
            variances = next;
            if has_settled {
                break;
            }
        }
        Ok(variances)
    }

    /// Each task's mean target, drawn from the model. Every effect is plus or minus one standard deviation, since only its
    /// variance matters here. The signs depend on the `number` of the draw alone, so the rounds converge.
    fn draw(&self, variances: &Variances, number: usize) -> Vec<f64> {
        let mut random = Random::new(number as u64);
        let mut effect =
            |variance: f64| if random.below(2) == 0 { variance.sqrt() } else { -variance.sqrt() };
        let own_part = |&weight: &f64| {
            if weight > 0.0 { effect(variances.precision_of_mean(weight).recip()) } else { 0.0 }
        };
        let mut means: Vec<f64> = self.weights.iter().map(own_part).collect();
        for (levels, &variance) in self.levels.iter().zip(&variances.groupings) {
            let intercepts: Vec<f64> = (0..levels.count).map(|_| effect(variance)).collect();
            for (mean, &level) in means.iter_mut().zip(&levels.of_task) {
                *mean += intercepts[level];
            }
        }
        means
    }

    /// For each kind of effect, the sum of the squares of its estimates in these `solutions`.
    fn sums_of_squares(&self, solutions: &[Solution], variances: &Variances) -> Variances {
        let mut sums = Variances { groupings: vec![0.0; self.levels.len()], task: 0.0, noise: 0.0 };
        for solution in solutions {
            for (sum, intercepts) in sums.groupings.iter_mut().zip(&solution.intercepts) {
                *sum += dot(intercepts, intercepts);
            }
            for (&weight, residual) in self.weights.iter().zip(&solution.residuals) {
                let own_intercept = variances.task * variances.precision_of_mean(weight) * residual;
                sums.task += own_intercept.powi(2);
                sums.noise += weight * (residual - own_intercept).powi(2);
            }
        }
        sums
    }
}

impl WithinTasks {
    /// What the coefficients of the `solutions` leave of the targets' squares.
    fn residual_squares(&self, solutions: &[Solution]) -> f64 {
        let mut squares = self.squares;
        for (Solution { coefficients, .. }, cross_products) in
            solutions.iter().zip(self.cross_products.iter_rows())
        {
            squares += dot(coefficients, &times(&self.scatter, coefficients))
                - 2.0 * dot(coefficients, cross_products);
        }
        squares.max(0.0)
    }

    /// The freedom less the features, in a form that stays positive.
    fn residual_freedom(&self) -> f64 {
        self.freedom.powi(2) / (self.freedom + self.scatter.rows() as f64)
    }
}

/// The left side of Henderson's equations. A vector of unknowns has `β`, and then the levels of each grouping in turn.
struct Equations<'a> {
    sums: &'a TaskSums<'a>,
    variances: &'a Variances,
    /// `ω`.
    task_precisions: Vec<f64>,
    /// `W / σ²_noise` and the prior precision of `β`.
    coefficient_block: Matrix<f64>,
    /// The preconditioner: the inverse of the whole block of `β`, and the diagonal of the rest.
    coefficient_inverse: Matrix<f64>,
    level_precisions: Vec<f64>,
}

impl<'a> Equations<'a> {
    fn new(sums: &'a TaskSums<'a>, variances: &'a Variances) -> Result<Self> {
        let width = sums.features.columns();
        let task_precisions: Vec<f64> =
            sums.weights.iter().map(|&weight| variances.precision_of_mean(weight)).collect();
        let mut coefficient_block = Matrix::zeros(width, width);
        if let Some(within) = &sums.within {
            coefficient_block.add_scaled(variances.noise.recip(), &within.scatter);
        }
        for (feature, precision) in sums.feature_precisions.iter().enumerate() {
            coefficient_block[(feature, feature)] += precision;
        }
        let weighted = Matrix::from_fn(sums.features.rows(), width, |task, feature| {
            task_precisions[task] * sums.features[(task, feature)]
        });
        let mut whole_block = crate::linear::product(sums.features.t(), weighted.view());
        whole_block.add_scaled(1.0, &coefficient_block);
        let coefficient_inverse = Cholesky::of_rounded(&whole_block, 0.0, whole_block.trace())?.inverse();
        let level_precisions = variances.level_precisions(sums.levels, &sums.weights).concat();
        Ok(Self {
            sums,
            variances,
            task_precisions,
            coefficient_block,
            coefficient_inverse,
            level_precisions,
        })
    }

    /// The posterior means, given each task's mean target and the `cross_products` within tasks.
    fn solve(&self, targets: &[f64], cross_products: Option<&[f64]>) -> Solution {
        let mut right_side = self.gather(targets);
        add_scaled(&mut right_side, self.variances.noise.recip(), cross_products.unwrap_or_default());
        let unknowns = self.conjugate_gradients(right_side);
        let mut residuals = targets.to_vec();
        add_scaled(&mut residuals, -1.0, &self.task_means(&unknowns));
        let (coefficients, intercepts) = self.split(&unknowns);
        Solution {
            coefficients: coefficients.to_vec(),
            intercepts: intercepts.into_iter().map(<[f64]>::to_vec).collect(),
            residuals,
        }
    }

    fn conjugate_gradients(&self, right_side: Vec<f64>) -> Vec<f64> {
        let mut unknowns = vec![0.0; right_side.len()];
        let mut residual = right_side;
        let mut direction = self.precondition(&residual);
        let mut size = dot(&residual, &direction);
        let small_enough = TOLERANCE.powi(2) * size;
        for _ in 0..MAX_STEPS {
            if size <= small_enough {
                break;
            }
            let image = self.apply(&direction);
            let step = size / dot(&direction, &image);
            add_scaled(&mut unknowns, step, &direction);
            add_scaled(&mut residual, -step, &image);
            let mut next_direction = self.precondition(&residual);
            let next_size = dot(&residual, &next_direction);
            add_scaled(&mut next_direction, next_size / size, &direction);
            direction = next_direction;
            size = next_size;
        }
        unknowns
    }

    /// `β`, and the intercepts of each grouping.
    fn split<'b>(&self, unknowns: &'b [f64]) -> (&'b [f64], Vec<&'b [f64]>) {
        let (coefficients, mut rest) = unknowns.split_at(self.sums.features.columns());
        let mut intercepts = Vec::new();
        for levels in self.sums.levels {
            let (own, others) = rest.split_at(levels.count);
            intercepts.push(own);
            rest = others;
        }
        (coefficients, intercepts)
    }

    /// `Z θ`.
    fn task_means(&self, unknowns: &[f64]) -> Vec<f64> {
        let (coefficients, intercepts) = self.split(unknowns);
        let mut means = times(&self.sums.features, coefficients);
        for (levels, intercepts) in self.sums.levels.iter().zip(intercepts) {
            for (mean, &level) in means.iter_mut().zip(&levels.of_task) {
                *mean += intercepts[level];
            }
        }
        means
    }

    /// `Zᵀ Ω values`.
    fn gather(&self, values: &[f64]) -> Vec<f64> {
        let weighted: Vec<f64> =
            values.iter().zip(&self.task_precisions).map(|(value, precision)| value * precision).collect();
        let mut sums = vec![0.0; self.sums.features.columns()];
        for (features, &value) in self.sums.features.iter_rows().zip(&weighted) {
            add_scaled(&mut sums, value, features);
        }
        for levels in self.sums.levels {
            let first = sums.len();
            sums.resize(first + levels.count, 0.0);
            for (&level, value) in levels.of_task.iter().zip(&weighted) {
                sums[first + level] += value;
            }
        }
        sums
    }

    /// The left side times `unknowns`.
    fn apply(&self, unknowns: &[f64]) -> Vec<f64> {
        let (coefficients, intercepts) = self.split(unknowns);
        let mut image = times(&self.coefficient_block, coefficients);
        for (intercepts, variance) in intercepts.into_iter().zip(&self.variances.groupings) {
            image.extend(intercepts.iter().map(|intercept| intercept / variance));
        }
        add_scaled(&mut image, 1.0, &self.gather(&self.task_means(unknowns)));
        image
    }

    fn precondition(&self, residual: &[f64]) -> Vec<f64> {
        let (of_coefficients, of_levels) = residual.split_at(self.sums.features.columns());
        let mut direction = times(&self.coefficient_inverse, of_coefficients);
        direction
            .extend(of_levels.iter().zip(&self.level_precisions).map(|(value, precision)| value / precision));
        direction
    }
}

fn times(matrix: &Matrix<f64>, vector: &[f64]) -> Vec<f64> {
    matrix.iter_rows().map(|row| dot(row, vector)).collect()
}

/// Adds `factor · more` to the start of `sum`.
fn add_scaled(sum: &mut [f64], factor: f64, more: &[f64]) {
    for (sum, value) in sum.iter_mut().zip(more) {
        *sum += factor * value;
    }
}
