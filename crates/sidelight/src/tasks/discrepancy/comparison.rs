//! The columns in which tasks are compared, and the estimate that suits them.

use std::borrow::Cow;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{PackedTasks, Summary};
use crate::data::limits;
use crate::linear::{
    Affine, Kernel, KernelFeatures, column_means, kernel_centres, map_blocks, principal_components,
};
use crate::matrix::Matrix;
use crate::store::check_part;
use crate::tasks::summary::Variation;
use crate::tasks::{DiscrepancyOptions, Estimate, Hypothesis, Task, sample_sizes};
use crate::tensor::Tensor;
use crate::{Result, Run};

/// λ, on standardised columns.
const RIDGE: f32 = 1e-3;
/// λ when "auto" holds rows out. Rows are then few, and a bare fit would follow their noise.
const FEW_ROWS_RIDGE: f32 = 0.2;
/// λ of the graded estimate: unit noise in each of the two samples.
const BLUR: f32 = 2.0;
/// The centres of the kernel.
const CENTRES: usize = 48;
/// Rows from which the projection, the centres and the scale are learned.
const LEARNING_ROWS: usize = 8192;
/// Tasks that "auto" compares to see whether they all separate.
const PROBED_TASKS: usize = 48;
/// Two tasks are all but separated past this discrepancy. The largest is 2.
const SEPARATED: f32 = 1.9;

/// The features in which a classifier tells two tasks apart.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Expansion {
    Linear,
    Quadratic,
    Kernel(KernelFeatures),
}

/// The learned map from a task's rows to its [`Summary`]: project, expand, standardise.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    /// It reads this many leading columns.
    pub columns: usize,
    /// To fewer columns, if there are too many.
    pub projection: Option<Affine>,
    pub expansion: Expansion,
    /// The mean of each expanded column.
    pub centre: Tensor<f32>,
    /// One over its standard deviation.
    pub factors: Tensor<f32>,
    pub estimate: Estimate,
    /// λ of the classifier.
    pub ridge: f32,
}

/// Principal components, after stretching each column by the share of its variance that lies between
/// tasks. Without that, one column that tells tasks apart would be lost among many that do not.
fn project(tasks: &[&Matrix], rows: &Matrix, count: usize, run: &Run) -> Result<Affine> {
    let Variation { within, between, .. } = Variation::of(tasks);
    let stretch = |(within, between): (&f64, &f64)| 1.0 + 10.0 * between / (within + between + 1e-30);
    let stretches: Vec<f32> = within.iter().zip(&between).map(|pair| stretch(pair) as f32).collect();
    let stretched = Matrix::from_fn(rows.rows(), rows.columns(), |i, j| rows[(i, j)] * stretches[j]);
    let (mut projection, _) = principal_components(&stretched, count, run)?;
    for (weights, stretch) in projection.weights.iter_rows_mut().zip(stretches) {
        weights.iter_mut().for_each(|weight| *weight *= stretch);
    }
    Ok(projection)
}

impl Comparison {
    /// Learns the map from the `leading` columns of the rows of some tasks, each in random order.
    pub fn fit(tasks: &[&Matrix], leading: usize, options: &DiscrepancyOptions, run: &Run) -> Result<Self> {
        let mut rows = Matrix::zeros(0, leading);
        let is_automatic = options.estimate == Estimate::Auto;
        for (task, count) in sample_sizes(tasks, LEARNING_ROWS) {
            rows.append_rows(&tasks[task].view().row_range(0..count).column_range(0..leading).to_matrix());
        }
        let usual = if options.hypothesis == Hypothesis::Quadratic { 8 } else { 32 };
        let columns = options.components.unwrap_or(if is_automatic { usual } else { options.max_columns() });
        let projection =
            (rows.columns() > columns).then(|| project(tasks, &rows, columns, run)).transpose()?;
        if projection.is_some() && !is_automatic && options.components.is_none() {
            run.warn(&format!(
                "tasks are compared on {columns} components of their {} columns",
                rows.columns()
            ));
        }
        let mut fitted = Self {
            columns: leading,
            projection,
            expansion: Expansion::Linear,
            centre: Tensor::default(),
            factors: Tensor::default(),
            estimate: options.estimate,
            ridge: RIDGE,
        };
        fitted.expansion = match options.hypothesis {
            Hypothesis::Linear => Expansion::Linear,
            Hypothesis::Quadratic => Expansion::Quadratic,
            Hypothesis::Kernel => {
                let mut random = run.random("discrepancy landmarks");
                let projected = fitted.expand(&rows);
                let centres = kernel_centres(&projected, CENTRES, limits::GROUP_ROWS, &mut random);
                Expansion::Kernel(Kernel::gaussian(centres, &projected).whitened()?)
            }
        };
        fitted.standardise(&fitted.expand(&rows));
        if is_automatic {
            fitted.choose_estimate(tasks, run)?;
        }
        if fitted.estimate == Estimate::Graded {
            fitted.ridge = BLUR;
        }
        Ok(fitted)
    }

    fn standardise(&mut self, rows: &Matrix) {
        let means = column_means(rows, None);
        let mut variances = vec![0.0; rows.columns()];
        for row in rows.iter_rows() {
            for ((variance, &value), mean) in variances.iter_mut().zip(row).zip(&means) {
                *variance += (f64::from(value) - mean).powi(2) / rows.rows() as f64;
            }
        }
        // A column that hardly varies here may be a rare category, or rounding: neither is blown up.
        let least = (1e-4 * variances.iter().sum::<f64>() / variances.len() as f64).max(1e-12);
        self.factors = variances.iter().map(|variance| variance.max(least).powf(-0.5) as f32).collect();
        self.centre = means.iter().map(|&mean| mean as f32).collect();
    }

    /// Chooses the estimate that suits the size of a usual task, or the graded one if nearly all tasks separate.
    fn choose_estimate(&mut self, tasks: &[&Matrix], run: &Run) -> Result<()> {
        let mut sizes: Vec<usize> = tasks.iter().map(|task| task.rows()).collect();
        sizes.sort_unstable();
        let median_rows = sizes[sizes.len() / 2];
        if median_rows < 4 {
            self.estimate = Estimate::Graded;
            self.ridge = BLUR;
        } else if median_rows < 4 * (self.width() + 1) {
            self.estimate = Estimate::HeldOut;
            self.ridge = FEW_ROWS_RIDGE;
        } else {
            self.estimate = Estimate::Training;
            self.ridge = RIDGE;
        }
        if self.separates_most_pairs(tasks, run)? {
            self.estimate = Estimate::Graded;
        }
        Ok(())
    }

    /// Returns true if more than four in five pairs of tasks are separated. An error rate then cannot say which are nearer.
    fn separates_most_pairs(&self, tasks: &[&Matrix], run: &Run) -> Result<bool> {
        let step = tasks.len().div_ceil(PROBED_TASKS);
        let probed: Vec<Summary> = tasks.iter().step_by(step).map(|task| self.summarise(task)).collect();
        let packed = PackedTasks::new(self, &probed);
        let discrepancies = packed.against(&packed, run)?;
        let separated = discrepancies.values().iter().filter(|&&value| value > SEPARATED).count();
        let pairs = probed.len() * (probed.len() - 1);
        Ok(probed.len() > 2 && 5 * separated > 4 * pairs)
    }

    fn expand(&self, rows: &Matrix) -> Matrix {
        let mut rows = Cow::Borrowed(rows);
        if rows.columns() > self.columns {
            rows = Cow::Owned(rows.view().column_range(0..self.columns).to_matrix());
        }
        if let Some(projection) = &self.projection {
            rows = Cow::Owned(projection.apply(&rows));
        }
        match &self.expansion {
            Expansion::Linear => rows.into_owned(),
            Expansion::Kernel(kernel) => kernel.transform(&rows),
            Expansion::Quadratic => {
                let mut values = Vec::new();
                for row in rows.iter_rows() {
                    values.extend_from_slice(row);
                    for (column, factor) in row.iter().enumerate() {
                        values.extend(row[..=column].iter().map(|value| value * factor));
                    }
                }
                Matrix::new(rows.rows(), rows.columns() * (rows.columns() + 3) / 2, values)
            }
        }
    }

    /// The summary of a task with these rows, in random order.
    pub fn summarise(&self, rows: &Matrix) -> Summary {
        Summary::Rows(self.columns_of(rows))
    }

    /// These rows in the columns where tasks are compared.
    pub fn columns_of(&self, rows: &Matrix) -> Matrix {
        let mut rows = self.expand(rows);
        for row in rows.iter_rows_mut() {
            for ((value, centre), factor) in row.iter_mut().zip(self.centre.iter()).zip(self.factors.iter()) {
                *value = ((*value - centre) * factor).clamp(-1e6, 1e6);
            }
        }
        rows
    }

    /// The summary of a task.
    pub fn summary_of(&self, task: &Task) -> Summary {
        self.summarise(task.rows())
    }

    /// The summary of each of `tasks`.
    pub fn summaries_of(&self, tasks: &[Task]) -> Vec<Summary> {
        let block =
            |block: Range<usize>| tasks[block].iter().map(|task| self.summary_of(task)).collect::<Vec<_>>();
        map_blocks(tasks.len(), 64, block).into_iter().flatten().collect()
    }

    /// The columns of a summary.
    pub fn width(&self) -> usize {
        self.centre.len()
    }

    /// λ for each column, then for the intercept.
    pub(super) fn ridges(&self) -> Vec<f32> {
        [vec![self.ridge; self.width()], vec![RIDGE]].concat()
    }

    /// Checks a map read from a file, which must take rows of width `inputs`.
    pub fn check(&self, inputs: usize) -> Result<()> {
        let columns = match &self.projection {
            Some(projection) => projection.check(inputs).map(|()| projection.outputs())?,
            None => inputs,
        };
        let width = match &self.expansion {
            Expansion::Linear => columns,
            Expansion::Quadratic => columns.saturating_mul(columns + 3) / 2,
            Expansion::Kernel(kernel) => kernel.check(columns).map(|()| kernel.width())?,
        };
        let fits = (1..=256).contains(&width) && [self.centre.len(), self.factors.len()] == [width; 2];
        let known = self.estimate != Estimate::Auto && (RIDGE..=BLUR).contains(&self.ridge);
        check_part(fits && known && self.columns == inputs, "settings for comparing tasks")
    }
}
