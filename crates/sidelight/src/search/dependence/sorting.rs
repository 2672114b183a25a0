//! What sorting a table does to its neighbouring rows.
//!
//! Independent rows that were sorted are alike in whatever goes with the key. Given the key, they are independent still.
//! A key with few values cuts the rows into runs, each with means of its own. Along any other key, the means change smoothly.

use crate::data::limits::GROUP_ROWS;

/// A key's runs have at least this many rows on average. Shorter ones would hide the likeness within a log.
const RUN_ROWS: usize = 8;
/// The share of its steps at which a key may go the wrong way, as it does at missing values and between sorted batches.
const STRAY_STEPS: f64 = 0.02;
/// A smooth key takes at least this many steps. By chance, ten go one way in one column of 500.
const FEWEST_STEPS: usize = 10;
/// The means follow a smooth key in straight pieces of up to so many rows, but in no more than this many.
const PIECES: usize = 8;
const PIECE_ROWS: usize = 40;
/// Keys within keys that are looked for.
const DEPTH: usize = 3;

/// One column along the rows. It is NaN where a row has no value.
pub struct Series {
    pub values: Vec<f32>,
    /// Whether its values only name classes.
    pub is_nominal: bool,
}

impl Series {
    /// The rows that have a value.
    fn rows(&self) -> impl Iterator<Item = usize> {
        (0..self.values.len()).filter(|&row| !self.values[row].is_nan())
    }

    /// The pairs of rows with a value that follow each other within one of the `runs`.
    fn steps<'a>(&'a self, runs: &'a [usize]) -> impl Iterator<Item = (usize, usize)> + 'a {
        self.rows().zip(self.rows().skip(1)).filter(|&(before, after)| runs[before] == runs[after])
    }
}

/// The keys by which some rows are sorted.
pub struct Sorting {
    /// For each row, the number of its run. It never falls.
    pub runs: Vec<usize>,
    /// False for a row that lies between two runs of a key, and lacks the value that would say which it belongs to.
    pub is_placed: Vec<bool>,
    /// For each series, whether it is a key.
    pub is_key: Vec<bool>,
    /// The first smooth key's value in each row.
    smooth: Option<Vec<f32>>,
}

impl Sorting {
    /// That of rows which come in these `runs`, and are sorted by nothing else.
    pub fn of_runs(runs: Vec<usize>, series: usize) -> Self {
        Self { is_placed: vec![true; runs.len()], runs, is_key: vec![false; series], smooth: None }
    }

    /// Adds the keys among the `series`.
    pub fn find_keys(&mut self, series: &[Series]) {
        for _ in 0..DEPTH {
            let before = self.runs.last().copied();
            for (place, one) in series.iter().enumerate() {
                self.is_key[place] = self.is_key[place] || self.cut_at_runs_of(one);
            }
            if self.runs.last().copied() == before {
                break;
            }
        }
        for (place, one) in series.iter().enumerate() {
            if !self.is_key[place] && self.is_monotonic(one) {
                self.is_key[place] = true;
                self.smooth.get_or_insert_with(|| filled(&one.values));
            }
        }
    }

    /// Cuts the runs where `series` changes, and returns true, if it has each value in one long stretch of each run.
    fn cut_at_runs_of(&mut self, series: &Series) -> bool {
        let values = &series.values;
        let changes: Vec<(usize, usize)> =
            series.steps(&self.runs).filter(|&(before, after)| values[before] != values[after]).collect();
        let rows = series.rows().count();
        if changes.is_empty() || 2 * changes.len() > rows {
            return false;
        }
        let mut seen: Vec<(usize, u32)> =
            series.rows().map(|row| (self.runs[row], values[row].to_bits())).collect();
        seen.dedup();
        let stretches = seen.len();
        seen.sort_unstable();
        seen.dedup();
        let is_key = if changes.len() <= 2 {
            // The feature of one level of a category is 0 both before and after that level's rows.
            let first = values[changes[0].0];
            let same = series.rows().filter(|&row| values[row] == first).count();
            same.min(rows - same) >= if stretches == seen.len() { 2 } else { GROUP_ROWS - 2 }
        } else {
            stretches == seen.len() && (series.is_nominal || stretches * RUN_ROWS <= values.len())
        };
        if !is_key {
            return false;
        }
        let mut starts_run = vec![false; values.len()];
        for &(before, after) in &changes {
            starts_run[after] = true;
            self.is_placed[before + 1..after].fill(false);
        }
        let first = series.rows().next().unwrap_or(0);
        let last = series.rows().last().unwrap_or(0);
        self.is_placed[..first].fill(false);
        self.is_placed[last + 1..].fill(false);
        let mut cuts = 0;
        for (run, starts_run) in self.runs.iter_mut().zip(starts_run) {
            cuts += usize::from(starts_run);
            *run += cuts;
        }
        true
    }

    /// Whether `series` only rises, or only falls, within the runs.
    fn is_monotonic(&self, series: &Series) -> bool {
        let mut rises = 0;
        let mut falls = 0;
        for (before, after) in series.steps(&self.runs) {
            rises += usize::from(series.values[after] > series.values[before]);
            falls += usize::from(series.values[after] < series.values[before]);
        }
        let steps = rises + falls;
        let strays = (STRAY_STEPS * steps as f64).round() as usize;
        !series.is_nominal && steps >= FEWEST_STEPS && rises.min(falls) <= strays
    }

    /// Whether any series is a key.
    pub fn has_keys(&self) -> bool {
        self.is_key.contains(&true)
    }

    /// Takes what the keys explain from the `values` of these `rows`, which are ascending.
    pub fn subtract_means(&self, rows: &[usize], values: &mut [f64]) {
        self.centre_runs(rows, values);
        let Some(key) = &self.smooth else { return };
        let points: Vec<(f64, usize)> = rows.iter().map(|&row| f64::from(key[row])).zip(0..).collect();
        // A long run may follow the key in a way of its own. The short ones share a curve.
        let mut of_short_runs = Vec::new();
        for run in points.chunk_by(|a, b| self.runs[rows[a.1]] == self.runs[rows[b.1]]) {
            if run.len() >= 2 * RUN_ROWS {
                subtract_curve(run.to_vec(), values);
            } else {
                of_short_runs.extend(run);
            }
        }
        subtract_curve(of_short_runs, values);
        self.centre_runs(rows, values);
    }

    fn centre_runs(&self, rows: &[usize], mut values: &mut [f64]) {
        for run in rows.chunk_by(|&a, &b| self.runs[a] == self.runs[b]) {
            let (own, rest) = values.split_at_mut(run.len());
            let mean = own.iter().sum::<f64>() / own.len() as f64;
            own.iter_mut().for_each(|value| *value -= mean);
            values = rest;
        }
    }
}

/// Subtracts a curve of straight pieces from some of the `values`. Each of the `points` is a key and a place among those.
fn subtract_curve(mut points: Vec<(f64, usize)>, values: &mut [f64]) {
    points.sort_by(|a, b| a.0.total_cmp(&b.0));
    let pieces = points.len().div_ceil(PIECE_ROWS).clamp(1, PIECES);
    for piece in points.chunks(points.len().div_ceil(pieces).max(1)) {
        subtract_line(piece, values);
    }
}

/// The same for their least-squares line.
fn subtract_line(points: &[(f64, usize)], values: &mut [f64]) {
    let count = points.len() as f64;
    let centre = points.iter().map(|&(key, _)| key).sum::<f64>() / count;
    let mean = points.iter().map(|&(_, place)| values[place]).sum::<f64>() / count;
    let scatter: f64 = points.iter().map(|&(key, _)| (key - centre).powi(2)).sum();
    let product: f64 = points.iter().map(|&(key, place)| (key - centre) * values[place]).sum();
    let slope = if scatter > 1e-12 { product / scatter } else { 0.0 };
    for &(key, place) in points {
        values[place] -= mean + slope * (key - centre);
    }
}

/// The `values` of a key, with each missing one taken from the line between its neighbours, or from the nearest at the ends.
fn filled(values: &[f32]) -> Vec<f32> {
    let known: Vec<usize> = (0..values.len()).filter(|&row| !values[row].is_nan()).collect();
    let value = |row: usize| {
        let next = known.partition_point(|&other| other < row);
        let before = known[next.saturating_sub(1)];
        let after = known[next.min(known.len() - 1)];
        let share = if before < after { (row - before) as f32 / (after - before) as f32 } else { 0.0 };
        values[before] + share * (values[after] - values[before])
    };
    (0..values.len()).map(value).collect()
}
