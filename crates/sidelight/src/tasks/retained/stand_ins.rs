//! Made-up rows that have the moments of the real ones: each group's mean, plus a random rotation of the scatter.
//!
//! Ridge regression learns from them what it would from the rows. A kernel learns nearly that, since the groups are small.

use std::collections::HashMap;

use super::row_groups::ClassedRows;
use super::{GroupedRows, Link, RowGroups, TaskGroups};
use crate::Result;
use crate::linear::{Cholesky, column_means, cross_product, map_blocks, product};
use crate::matrix::Matrix;
use crate::random::Random;

/// The stand-ins of one task.
pub(super) struct StandIns {
    pub rows: ClassedRows,
    /// The real rows that each stands for.
    pub weights: Vec<f32>,
}

/// The stand-ins of one set of groups, before they have their part of the shared scatter.
struct Drawn {
    /// Each row's group, ascending.
    groups: Vec<usize>,
    /// The real rows that each stands for, and that times the weight of its class.
    weights: Vec<f32>,
    masses: Vec<f32>,
    values: Matrix,
    /// Random numbers with mean 0 in each group, which are orthogonal to those behind `values`.
    noise: Matrix,
}

impl Drawn {
    /// About `max_rows` at most.
    fn new(
        of: &RowGroups,
        max_rows: usize,
        shared_axes: usize,
        class_weights: &[f32],
        mut random: Random,
    ) -> Result<Self> {
        let (mut groups, mut weights, total) = (Vec::new(), Vec::new(), of.rows());
        let (own_axes, shared_axes) = (of.axes.rows(), if of.shared_freedom > 0 { shared_axes } else { 0 });
        let mut normal = Matrix::zeros(0, own_axes + shared_axes);
        for (group, &count) in of.counts.iter().enumerate() {
            let size = (count as usize).min((count as usize * max_rows).div_ceil(total).max(2));
            groups.extend(std::iter::repeat_n(group, size));
            weights.extend(std::iter::repeat_n(count as f32 / size as f32, size));
            let mut numbers = Matrix::from_fn(size, normal.columns(), |_, _| random.normal() as f32);
            numbers.add_to_rows(
                &column_means(&numbers, None).into_iter().map(|mean| -mean as f32).collect::<Vec<_>>(),
            );
            normal.append_rows(&numbers);
        }
        let masses: Vec<f32> = groups
            .iter()
            .zip(&weights)
            .map(|(&group, weight)| weight * of.row_weight(group, class_weights))
            .collect();
        let own = normal.view().column_range(0..own_axes).to_matrix();
        let own = product(own.view(), whitening(&own, &masses)?.view());
        let mut noise = normal.view().column_range(own_axes..normal.columns()).to_matrix();
        let along: Matrix = cross_product(&own, &noise, Some(&masses)).cast();
        noise.add_scaled(-1.0, &product(own.view(), along.view()));
        let freedom = (groups.len() - of.counts.len()).saturating_sub(own_axes).max(1);
        noise.scale((of.shared_freedom as f32 / freedom as f32).sqrt());
        let mut values = of.means.take_rows(&groups);
        values.add_scaled(1.0, &product(own.view(), of.axes.view()));
        Ok(Self { groups, weights, masses, values, noise })
    }
}

/// The map that makes the columns of `numbers` orthonormal under these `weights`, as far as they are independent.
fn whitening(numbers: &Matrix, weights: &[f32]) -> Result<Matrix> {
    if numbers.columns() == 0 {
        return Ok(Matrix::default());
    }
    let gram = cross_product(numbers, numbers, Some(weights));
    Ok(Cholesky::of_rounded(&gram, 1e-6, gram.trace())?.whitening().cast())
}

impl GroupedRows {
    /// The stand-ins of every task, by id: about `max_rows` at most for each. If the first column `has_label`s, they get
    /// their tasks' levels back.
    pub(super) fn stand_ins(
        &self,
        max_rows: usize,
        has_label: bool,
        class_weights: &[f32],
        random: &Random,
    ) -> Result<HashMap<&str, StandIns>> {
        let (tasks, shared_axes): (Vec<_>, _) = (self.tasks.iter().collect(), self.shared_axes.rows());
        let draw = |(id, task): &(&String, &TaskGroups)| {
            Drawn::new(&task.own, max_rows, shared_axes, class_weights, random.stream(id))
        };
        let mut drawn = Vec::with_capacity(tasks.len() + 1);
        for block in
            map_blocks(tasks.len(), 16, |block| tasks[block].iter().map(draw).collect::<Result<Vec<_>>>())
        {
            drawn.extend(block?);
        }
        drawn.push(Drawn::new(&self.pool, self.pool.rows(), shared_axes, class_weights, random.fork(0))?);

        // The noise is whitened over all tasks together, so that their scatters add up to the shared one.
        let (mut noise, is_noisy) =
            (Matrix::zeros(0, shared_axes), |one: &&mut Drawn| one.noise.columns() > 0);
        drawn.iter_mut().filter(is_noisy).for_each(|one| noise.append_rows(&one.noise));
        let masses: Vec<f32> = drawn.iter_mut().filter(is_noisy).flat_map(|one| one.masses.clone()).collect();
        let map = product(whitening(&noise, &masses)?.view(), self.shared_axes.view());
        let (deviations, mut start) = (product(noise.view(), map.view()), 0);
        for one in drawn.iter_mut().filter(is_noisy) {
            one.values
                .add_scaled(1.0, &deviations.view().row_range(start..start + one.groups.len()).to_matrix());
            start += one.groups.len();
        }

        let pool = drawn.remove(tasks.len());
        let mut next: Vec<usize> = (0..self.pool.counts.len())
            .map(|group| pool.groups.partition_point(|&own| own < group))
            .collect();
        let deal = |((id, task), Drawn { groups, mut weights, mut values, .. }): (
            (&'_ String, &TaskGroups),
            Drawn,
        )| {
            let mut classes: Vec<u32> = groups.iter().map(|&group| task.own.classes[group]).collect();
            for &Link { group, level } in &task.links {
                let mut row = pool.values.take_rows(&[next[group as usize]]);
                next[group as usize] += 1;
                row[(0, 0)] += if has_label { level } else { 0.0 };
                values.append_rows(&row);
                classes.push(self.pool.classes[group as usize]);
                weights.push(1.0);
            }
            let order = random.stream(id).fork(0).permutation(classes.len());
            let classes = order.iter().map(|&row| classes[row]).collect();
            let weights = order.iter().map(|&row| weights[row]).collect();
            StandIns { rows: ClassedRows::new(values.take_rows(&order), classes), weights }
        };
        Ok(self.tasks.keys().map(String::as_str).zip(tasks.into_iter().zip(drawn).map(deal)).collect())
    }
}
