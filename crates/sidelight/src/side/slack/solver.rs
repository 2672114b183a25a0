//! The SVM+ problem, solved by a primal-dual interior-point method:
//!
//! ```text
//! minimise    ½‖w‖² + γ/2 ‖w*‖² + Σ C_i ξ_i        with ξ_i = w*·c_i + b*
//! subject to  y_i (w·x_i + b) ≥ 1 − ξ_i  and  ξ_i ≥ 0
//! ```
//!
//! A row without side data has a slack of its own, as in the ordinary SVM.

use crate::linear::{Cholesky, dot, product};
use crate::matrix::Matrix;
use crate::{Error, Result, Run};

const MAX_STEPS: usize = 100;
/// The duality gap and the residuals at which to stop, relative to the problem's scale.
const TOLERANCE: f64 = 1e-8;
/// What is accepted if rounding stops the solver short of that.
const ACCEPTABLE: f64 = 1e-4;

/// The rows of a problem, whatever their signs.
pub struct Machine {
    /// `(x, 1)`.
    inputs: Matrix<f64>,
    /// `(c, 1)`, or zeros for a row with its own slack.
    side: Matrix<f64>,
    has_side: Vec<bool>,
    costs: Vec<f64>,
    capacity: f64,
}

/// A solved machine.
#[derive(Debug, Clone)]
pub struct Solution {
    /// `w`.
    pub weights: Vec<f64>,
    /// `b`.
    pub bias: f64,
    /// The objective's value.
    pub objective: f64,
    /// The duality gap: a bound on how far the objective is above its least value.
    pub gap: f64,
}

/// A point, or a step from one. The pairs are for each row's margin constraint and its `ξ ≥ 0`.
struct Point {
    /// `(w, b, w*, b*)`.
    shared: Vec<f64>,
    /// The slack of each row without side data.
    own: Vec<f64>,
    surplus: Vec<[f64; 2]>,
    multipliers: Vec<[f64; 2]>,
}

/// The Newton system at a point, reduced to the shared variables.
struct Newton<'a> {
    machine: &'a Machine,
    signs: &'a [f64],
    point: &'a Point,
    /// Each constraint's value less its surplus.
    violations: Vec<[f64; 2]>,
    factor: Cholesky,
}

impl Machine {
    /// `costs` are the `C_i`, and `capacity` is `γ`.
    pub fn new(x: &Matrix, side: &Matrix, has_side: &[bool], costs: Vec<f64>, capacity: f64) -> Self {
        let mut side = side.cast().with_constant(1.0);
        side.iter_rows_mut().zip(has_side).filter(|(_, has)| !**has).for_each(|(row, _)| row.fill(0.0));
        Self { inputs: x.cast().with_constant(1.0), side, has_side: has_side.to_vec(), costs, capacity }
    }

    /// The curvature of the objective in each shared variable. The intercepts are free.
    fn curvature(&self, variable: usize) -> f64 {
        let inputs = self.inputs.columns();
        let side = self.side.columns();
        match variable + 1 {
            next if next == inputs || next == inputs + side => 0.0,
            next if next < inputs => 1.0,
            _ => self.capacity,
        }
    }

    /// `[y f(x) + ξ, ξ]` for one row.
    fn constraints(&self, row: usize, sign: f64, shared: &[f64], own: f64) -> [f64; 2] {
        let (w, w_side) = shared.split_at(self.inputs.columns());
        let slack = dot(self.side.row(row), w_side) + own;
        [sign * dot(self.inputs.row(row), w) + slack, slack]
    }

    /// The machine that tells rows of sign +1 from those of sign −1.
    pub fn solve(&self, signs: &[f64], run: &Run) -> Result<Solution> {
        let rows = signs.len();
        let inputs = self.inputs.columns();
        if signs.iter().all(|&sign| sign == signs[0]) {
            return Ok(Solution { weights: vec![0.0; inputs - 1], bias: signs[0], objective: 0.0, gap: 0.0 });
        }
        // ξ = 2 and w = 0 is strictly feasible.
        let mut point = Point {
            shared: vec![0.0; inputs + self.side.columns()],
            own: self.has_side.iter().map(|&has| if has { 0.0 } else { 2.0 }).collect(),
            surplus: vec![[1.0, 2.0]; rows],
            multipliers: self.costs.iter().map(|cost| [cost / 2.0; 2]).collect(),
        };
        point.shared[inputs + self.side.columns() - 1] = 2.0;
        // A step of length t removes the share t of every residual.
        let mut residual = 1.0;
        let mut error = f64::INFINITY;
        for _ in 0..MAX_STEPS {
            run.check()?;
            let gap = point.gap(None);
            error = (gap / self.objective(&point).max(1e-12)).max(residual);
            let newton = (error > TOLERANCE).then(|| Newton::new(self, signs, &point).ok()).flatten();
            let Some(newton) = newton else { break };
            // Mehrotra's predictor and corrector.
            let predictor = newton.step(0.0, None);
            let reached = point.gap(Some((&predictor, point.longest(&predictor))));
            let step = newton.step((reached / gap).powi(3) * gap / (2 * rows) as f64, Some(&predictor));
            let length = 0.99 * point.longest(&step);
            point.advance(&step, length);
            residual *= 1.0 - length;
        }
        if error.is_nan() || error > ACCEPTABLE {
            return Err(Error::Diverged(
                "slack (SVM+) did not converge; use a cost and a capacity nearer to 1".into(),
            ));
        }
        let weights = point.shared[..inputs - 1].to_vec();
        let bias = point.shared[inputs - 1];
        Ok(Solution { weights, bias, objective: self.objective(&point), gap: point.gap(None) })
    }

    fn objective(&self, point: &Point) -> f64 {
        let squares =
            point.shared.iter().enumerate().map(|(variable, value)| self.curvature(variable) * value * value);
        let slacks = self.costs.iter().zip(&point.surplus).map(|(cost, surplus)| cost * surplus[1]);
        squares.sum::<f64>() / 2.0 + slacks.sum::<f64>()
    }
}

impl Point {
    /// `Σ surplus · multiplier`, here or after a step of some length.
    fn gap(&self, step: Option<(&Self, f64)>) -> f64 {
        let (step, length) = step.unwrap_or((self, 0.0));
        let moved = |own: &[[f64; 2]], change: &[[f64; 2]]| -> Vec<f64> {
            own.as_flattened()
                .iter()
                .zip(change.as_flattened())
                .map(|(own, change)| own + length * change)
                .collect()
        };
        dot(&moved(&self.surplus, &step.surplus), &moved(&self.multipliers, &step.multipliers))
    }

    /// The longest step, up to 1, that keeps surpluses and multipliers positive.
    fn longest(&self, step: &Self) -> f64 {
        let values = self.surplus.iter().chain(&self.multipliers).flatten();
        let changes = step.surplus.iter().chain(&step.multipliers).flatten();
        values
            .zip(changes)
            .filter(|(_, change)| **change < 0.0)
            .map(|(value, change)| -value / change)
            .fold(1.0, f64::min)
    }

    fn advance(&mut self, step: &Self, length: f64) {
        let add = |own: &mut [f64], change: &[f64]| {
            own.iter_mut().zip(change).for_each(|(own, change)| *own += length * change)
        };
        add(&mut self.shared, &step.shared);
        add(&mut self.own, &step.own);
        add(self.surplus.as_flattened_mut(), step.surplus.as_flattened());
        add(self.multipliers.as_flattened_mut(), step.multipliers.as_flattened());
    }

    /// `multiplier / surplus` for one row's constraints.
    fn stiffness(&self, row: usize) -> [f64; 2] {
        [0, 1].map(|which| self.multipliers[row][which] / self.surplus[row][which])
    }
}

impl<'a> Newton<'a> {
    /// Factors `H + Gᵀ D G`, with `G` the constraints and `D` their stiffness. Eliminating a row's own
    /// slack leaves its two constraints as springs in series.
    fn new(machine: &'a Machine, signs: &'a [f64], point: &'a Point) -> Result<Self> {
        let rows = signs.len();
        let inputs = machine.inputs.columns();
        let width = point.shared.len();
        let roots: Vec<[f64; 2]> = (0..rows)
            .map(|row| match (point.stiffness(row), machine.has_side[row]) {
                (both, true) => both.map(f64::sqrt),
                ([margin, floor], false) => [(margin * floor / (margin + floor)).sqrt(), 0.0],
            })
            .collect();
        let margins = Matrix::from_fn(rows, width, |row, variable| match variable.checked_sub(inputs) {
            None => roots[row][0] * signs[row] * machine.inputs[(row, variable)],
            Some(variable) => roots[row][0] * machine.side[(row, variable)],
        });
        let floors = Matrix::from_fn(rows, width - inputs, |row, variable| {
            roots[row][1] * machine.side[(row, variable)]
        });
        let mut system = product(margins.t(), margins.view());
        for (own, floors) in
            system.iter_rows_mut().skip(inputs).zip(product(floors.t(), floors.view()).iter_rows())
        {
            own[inputs..].iter_mut().zip(floors).for_each(|(own, floor)| *own += floor);
        }
        for variable in 0..width {
            system[(variable, variable)] =
                system[(variable, variable)] * (1.0 + 1e-14) + machine.curvature(variable);
        }
        let violation = |row: usize| {
            let [margin, slack] = machine.constraints(row, signs[row], &point.shared, point.own[row]);
            [margin - 1.0 - point.surplus[row][0], slack - point.surplus[row][1]]
        };
        let factor = Cholesky::new(&system, 1e-12)?;
        Ok(Self { machine, signs, point, violations: (0..rows).map(violation).collect(), factor })
    }

    /// The step towards `surplus · multiplier = centre`, corrected by the second-order term of `predictor`.
    fn step(&self, centre: f64, predictor: Option<&Point>) -> Point {
        let Self { machine, signs, point, violations, .. } = self;
        let rows = signs.len();
        let inputs = machine.inputs.columns();
        // Each multiplier after the step is `aim − stiffness · change in its constraint`.
        let aim = |row: usize| {
            [0, 1].map(|which| {
                let second =
                    predictor.map_or(0.0, |step| step.surplus[row][which] * step.multipliers[row][which]);
                (centre - second - point.multipliers[row][which] * violations[row][which])
                    / point.surplus[row][which]
            })
        };
        let mut right: Vec<f64> = point
            .shared
            .iter()
            .enumerate()
            .map(|(variable, value)| -machine.curvature(variable) * value)
            .collect();
        for row in 0..rows {
            let [margin, floor] = aim(row);
            let stiffness = point.stiffness(row);
            let excess = margin + floor - machine.costs[row];
            let absorbed =
                if machine.has_side[row] { 0.0 } else { stiffness[0] / (stiffness[0] + stiffness[1]) };
            let push = signs[row] * (margin - absorbed * excess);
            right.iter_mut().zip(machine.inputs.row(row)).for_each(|(sum, x)| *sum += push * x);
            right[inputs..].iter_mut().zip(machine.side.row(row)).for_each(|(sum, c)| *sum += excess * c);
        }
        let shared = self.factor.solve(&Matrix::new(right.len(), 1, right)).into_values();
        let mut step = Point { shared, own: vec![0.0; rows], surplus: Vec::new(), multipliers: Vec::new() };
        for row in 0..rows {
            let aim = aim(row);
            let stiffness = point.stiffness(row);
            let mut change = machine.constraints(row, signs[row], &step.shared, 0.0);
            if !machine.has_side[row] {
                let excess = aim[0] + aim[1] - machine.costs[row] - stiffness[0] * change[0];
                step.own[row] = excess / (stiffness[0] + stiffness[1]);
                change = change.map(|change| change + step.own[row]);
            }
            step.surplus.push([0, 1].map(|which| change[which] + violations[row][which]));
            step.multipliers.push(
                [0, 1].map(|which| {
                    aim[which] - stiffness[which] * change[which] - point.multipliers[row][which]
                }),
            );
        }
        step
    }
}
