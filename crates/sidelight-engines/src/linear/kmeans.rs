//! k-means: Lloyd's steps as matrix products, from greedy k-means++ starts.

use super::{map_blocks, squared_distance, squared_distances};
use crate::matrix::Matrix;
use crate::random::Random;
use crate::{Result, Run};

/// Centres are learned from at most this many rows; all rows are then assigned.
const SAMPLE_ROWS: usize = 20_000;
const STARTS: usize = 4;
const MAX_STEPS: usize = 50;

/// A clustering of rows.
#[derive(Debug, Clone)]
pub struct Clusters {
    /// `clusters × columns`. There are fewer than asked for if the rows have fewer distinct values.
    pub centres: Matrix,
    /// Each row's nearest centre.
    pub assignments: Vec<u32>,
    /// The sum of squared distances from the rows to their centres.
    pub inertia: f64,
}

/// Clusters the rows of `x`, of which there is at least one, into at most `count` groups.
pub fn kmeans(x: &Matrix, count: usize, run: &Run) -> Result<Clusters> {
    let mut random = run.random("k-means");
    let sample = x.take_rows(&random.sample(x.rows(), SAMPLE_ROWS.max(4 * count)));
    let starts = map_blocks(STARTS, 1, |start| {
        let mut clusters =
            assign(&sample, seed_centres(&sample, count, &mut random.fork(start.start as u64), run)?);
        for _ in 0..MAX_STEPS {
            run.check()?;
            let next = assign(&sample, means(&sample, &clusters));
            let settled = next.inertia >= clusters.inertia * (1.0 - 1e-4);
            clusters = next;
            if settled {
                break;
            }
        }
        Ok(clusters)
    });
    let mut starts = starts.into_iter().collect::<Result<Vec<Clusters>>>()?;
    starts.sort_by(|a, b| a.inertia.total_cmp(&b.inertia));
    Ok(assign(x, starts.swap_remove(0).centres))
}

fn assign(x: &Matrix, centres: Matrix) -> Clusters {
    let nearest = map_blocks(x.rows(), 1024, |rows| {
        let distances = squared_distances(x.view().row_range(rows), centres.view());
        let least = |row: &[f32]| {
            (0..)
                .zip(row)
                .fold((0, f32::INFINITY), |best, (i, &value)| if value < best.1 { (i, value) } else { best })
        };
        distances.iter_rows().map(least).collect::<Vec<(u32, f32)>>()
    });
    let inertia = nearest.iter().flatten().map(|&(_, distance)| f64::from(distance)).sum();
    Clusters { assignments: nearest.iter().flatten().map(|&(centre, _)| centre).collect(), centres, inertia }
}

/// The mean of each cluster's rows. A cluster with none keeps its centre.
fn means(x: &Matrix, clusters: &Clusters) -> Matrix {
    let (mut centres, mut sizes) = (clusters.centres.clone(), vec![0.0f32; clusters.centres.rows()]);
    for (row, &cluster) in x.iter_rows().zip(&clusters.assignments) {
        sizes[cluster as usize] += 1.0;
        let share = sizes[cluster as usize].recip();
        centres
            .row_mut(cluster as usize)
            .iter_mut()
            .zip(row)
            .for_each(|(mean, x)| *mean += share * (x - *mean));
    }
    centres
}

/// Draws each centre as the best of a few rows, chosen in proportion to their squared distance.
fn seed_centres(x: &Matrix, count: usize, random: &mut Random, run: &Run) -> Result<Matrix> {
    let distances_to = |centre: usize| x.iter_rows().map(move |row| squared_distance(row, x.row(centre)));
    let sum = |distances: &[f32]| distances.iter().map(|&distance| f64::from(distance)).sum::<f64>();
    let mut chosen = vec![random.below(x.rows())];
    let mut distances: Vec<f32> = distances_to(chosen[0]).collect();
    while chosen.len() < count && sum(&distances) > 0.0 {
        run.check()?;
        let trials = (0..3).filter_map(|_| {
            let mut left = random.uniform() * sum(&distances);
            let row = distances.iter().position(|&distance| {
                left -= f64::from(distance);
                left < 0.0
            })?;
            let after: Vec<f32> = distances_to(row).zip(&distances).map(|(new, &old)| new.min(old)).collect();
            Some((sum(&after), row, after))
        });
        let Some((_, row, after)) = trials.min_by(|a, b| a.0.total_cmp(&b.0)) else { break };
        chosen.push(row);
        distances = after;
    }
    Ok(x.take_rows(&chosen))
}
