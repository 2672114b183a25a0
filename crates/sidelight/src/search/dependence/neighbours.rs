//! Whether a table is a log: whether neighbouring rows are alike, beyond what [sorting](super::sorting) explains.
//!
//! A column's likeness is the sum of the products of neighbouring rows' deviations. It is measured against the root of the
//! sum of those products' squares, which keeps the test valid for rare flags and long tails.

use std::collections::HashSet;

use super::Copies;
use super::sorting::{Series, Sorting};
use super::turns::turns;
use crate::data::{MISSING, Table, Target};
use crate::matrix::Matrix;
use crate::uncertainty::student;

/// The chance that one test takes independent rows for a log. Their stretches would be random folds, so an error costs little.
const FALSE_ALARMS: f64 = 1e-3;
/// The least share of a column's variance that neighbours must have in common. The straight pieces that follow a sorted
/// key leave about this much of a bend.
const LEAST_SHARE: f64 = 0.03;
/// Rows are within reach of each other until their likeness has fallen to this share of that of neighbours.
const FADED: f64 = 0.25;
/// The most rows, and features or side columns, that are read.
const MAX_ROWS: usize = 8192;
const MAX_COLUMNS: usize = 512;
/// The most classes that are tested one by one.
const MAX_CLASSES: usize = 32;

/// Rows of a table, and where each came in it.
pub struct OrderedRows<'a> {
    pub features: &'a Matrix,
    pub labels: &'a Target,
    pub side: Option<&'a Table<'a>>,
    /// Each row's position in the user's table.
    pub places: &'a [f64],
    /// Each row's task. Only rows of one task are neighbours.
    pub tasks: Option<&'a [u32]>,
}

/// What the keys leave of one column, in units of its spread.
struct Deviations {
    /// The rows that have a value, as places in the order.
    rows: Vec<usize>,
    values: Vec<f64>,
}

impl OrderedRows<'_> {
    /// If these `rows` are a log, the number of places over which rows stay alike. Of their `copies`, only the first
    /// in each task counts.
    pub fn reach(&self, rows: &[usize], copies: Option<&Copies>) -> Option<f64> {
        let order = self.in_order(rows, copies);
        let series = self.series(&order);
        if let Some(reach) = turns(&series).and_then(|turns| self.reach_in_turns(&order, turns)) {
            return Some(reach);
        }
        let tasks = order.iter().map(|&row| self.task(row) as usize).collect();
        self.reach_in_runs(&order, &series, tasks, false)
    }

    /// The same for rows in this `order` that were written by so many machines in `turns`. Each machine's rows are a run.
    fn reach_in_turns(&self, order: &[usize], turns: usize) -> Option<f64> {
        let run = |at: usize| self.task(order[at]) as usize * turns + at % turns;
        let mut by_run: Vec<usize> = (0..order.len()).collect();
        by_run.sort_by_key(|&at| run(at));
        let rows: Vec<usize> = by_run.iter().map(|&at| order[at]).collect();
        self.reach_in_runs(&rows, &self.series(&rows), by_run.into_iter().map(run).collect(), true)
    }

    /// The same for rows in this `order`, which have these [series](Self::series). Only rows of one of the `runs` are
    /// neighbours. Runs that `are_guessed` count as a key does.
    fn reach_in_runs(
        &self,
        order: &[usize],
        series: &[Series],
        runs: Vec<usize>,
        are_guessed: bool,
    ) -> Option<f64> {
        let mut sorting = Sorting::of_runs(runs, series.len());
        // Most tables are shuffled, and need no search for keys.
        if self.alike(series, 0..series.len(), &sorting).is_empty() {
            return None;
        }
        // Labelled rows may have been put first, and come from elsewhere than the others.
        let has_label = order.iter().map(|&row| f32::from(self.labels.is_labelled(row))).collect();
        let mut only_flag = Sorting::of_runs(sorting.runs, 1);
        only_flag.find_keys(&[Series { values: has_label, is_nominal: true }]);
        sorting = Sorting::of_runs(only_flag.runs, series.len());
        sorting.find_keys(series);

        let inputs = read_columns(self.features.columns()).len();
        let of_inputs = self.alike(series, 0..inputs, &sorting);
        let of_outcomes = self.alike(series, inputs..series.len(), &sorting);
        // An outcome may follow a key in any way, and so may the features of a sorted date. In a log, both kinds are alike.
        let are_both_alike = !of_inputs.is_empty() && (!of_outcomes.is_empty() || sorting.is_key[inputs]);
        if (are_guessed || sorting.has_keys()) && !are_both_alike {
            return None;
        }
        let places: Vec<f64> = order.iter().map(|&row| self.places[row]).collect();
        let reaches = of_inputs.iter().chain(&of_outcomes).map(|column| column.reach(&sorting, &places));
        median(reaches.collect())
    }

    fn task(&self, row: usize) -> u32 {
        self.tasks.map_or(0, |tasks| tasks[row])
    }

    /// A bounded number of the labelled `rows` and of the others, by task and then by place.
    fn in_order(&self, rows: &[usize], copies: Option<&Copies>) -> Vec<usize> {
        let by_place = |a: &usize, b: &usize| {
            self.task(*a).cmp(&self.task(*b)).then(self.places[*a].total_cmp(&self.places[*b]))
        };
        let mut rows = rows.to_vec();
        rows.sort_by(by_place);
        if let Some(Copies { sets }) = copies {
            let mut seen = HashSet::new();
            rows.retain(|&row| sets[row] == MISSING || seen.insert((self.task(row), sets[row])));
        }
        let mut order = Vec::new();
        for wanted in [true, false] {
            let kind: Vec<usize> =
                rows.iter().copied().filter(|&row| self.labels.is_labelled(row) == wanted).collect();
            order.extend(kind.iter().step_by(kind.len().div_ceil(MAX_ROWS / 2).max(1)));
        }
        order.sort_by(by_place);
        order
    }

    /// The features, then the label, then the side data's numbers.
    fn series(&self, order: &[usize]) -> Vec<Series> {
        let of = |is_nominal: bool, value: &dyn Fn(usize) -> f32| Series {
            // Adding zero turns -0 into 0.
            values: order.iter().map(|&row| value(row) + 0.0).collect(),
            is_nominal,
        };
        let mut series: Vec<Series> = read_columns(self.features.columns())
            .map(|column| of(false, &|row| self.features[(row, column)]))
            .collect();

        series.push(of(self.labels.classes().is_some(), &|row| self.labels.label(row)));
        if let Some(side) = self.side {
            for column in read_columns(side.columns()) {
                series.push(match side.categories(column) {
                    Some(levels) => of(true, &|row| match side.is_missing(row, column) {
                        true => f32::NAN,
                        false => levels.codes()[row] as f32,
                    }),
                    None => of(false, &|row| side.number(row, column) as f32),
                });
            }
        }
        series
    }

    /// Those of the `wanted` series in which neighbours are alike: the ones that clearly are, or all if only together they are.
    fn alike(&self, series: &[Series], wanted: std::ops::Range<usize>, sorting: &Sorting) -> Vec<Deviations> {
        let open = wanted.filter(|&place| !sorting.is_key[place]);
        let columns: Vec<Deviations> =
            open.flat_map(|place| Deviations::of(&series[place], sorting)).collect();
        let is_clear = |products: &[f64], rows: usize, tests: usize| {
            let sum: f64 = products.iter().sum();
            let error = products.iter().map(|product| product * product).sum::<f64>().sqrt();
            let level = 1.0 - FALSE_ALARMS / tests as f64;
            sum > LEAST_SHARE * rows as f64 && sum > student(level, f64::INFINITY) * error
        };
        let mut together = vec![0.0; sorting.runs.len()];
        let mut are_alike = Vec::new();
        for column in &columns {
            let products = column.products(sorting, 1);
            column.rows.iter().zip(&products).for_each(|(&row, product)| together[row] += product);
            are_alike.push(is_clear(&products, column.rows.len(), columns.len()));
        }
        if are_alike.contains(&true) {
            return columns.into_iter().zip(are_alike).filter(|pair| pair.1).map(|pair| pair.0).collect();
        }
        let values = columns.iter().map(|column| column.rows.len()).sum();
        if is_clear(&together, values, 1) { columns } else { Vec::new() }
    }
}

impl Deviations {
    /// Those of a number, or of each class's indicator. A constant has none.
    fn of(series: &Series, sorting: &Sorting) -> Vec<Self> {
        let rows: Vec<usize> = (0..series.values.len())
            .filter(|&row| sorting.is_placed[row] && series.values[row].is_finite())
            .collect();
        let values = || rows.iter().map(|&row| f64::from(series.values[row]));
        let columns: Vec<Vec<f64>> = if series.is_nominal {
            let classes = (values().fold(0.0, f64::max) as usize).min(MAX_CLASSES);
            (1..=classes)
                .map(|class| values().map(|own| f64::from(own as usize == class)).collect())
                .collect()
        } else {
            vec![values().collect()]
        };
        let deviations = |mut values: Vec<f64>| {
            let mean = values.iter().sum::<f64>() / values.len() as f64;
            let variance =
                values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / values.len() as f64;
            let spread = variance.sqrt();
            if spread.is_nan() || spread <= 1e-9 {
                return None;
            }
            values.iter_mut().for_each(|value| *value /= spread);
            sorting.subtract_means(&rows, &mut values);
            Some(Self { rows: rows.clone(), values })
        };
        columns.into_iter().filter_map(deviations).collect()
    }

    /// For each row, its deviation times that of the row `lag` further on in its run; 0 if there is none.
    ///
    /// The `n` deviations of a run sum to 0, so in a random order a product's mean is minus their mean square over `n − 1`.
    /// That is added back, or short runs would hide their likeness.
    fn products(&self, sorting: &Sorting, lag: usize) -> Vec<f64> {
        let mut products = vec![0.0; self.rows.len()];
        let mut start = 0;
        for run in self.rows.chunk_by(|&a, &b| sorting.runs[a] == sorting.runs[b]) {
            let values = &self.values[start..start + run.len()];
            let squares: f64 = values.iter().map(|value| value * value).sum();
            for first in 0..run.len().saturating_sub(lag) {
                let by_chance = -squares / (run.len() * (run.len() - 1)) as f64;
                products[start + first] = values[first] * values[first + lag] - by_chance;
            }
            start += run.len();
        }
        products
    }

    /// The distance between `places` at which the likeness has faded. The lags that are tried grow by half.
    fn reach(&self, sorting: &Sorting, places: &[f64]) -> f64 {
        let likeness = |lag: usize| self.products(sorting, lag).iter().sum::<f64>();
        let faded = FADED * likeness(1);
        let mut lag = 2;
        while lag < self.rows.len() && likeness(lag) > faded {
            lag += lag / 2;
        }
        let pairs = self.rows.windows(2).filter(|pair| sorting.runs[pair[0]] == sorting.runs[pair[1]]);
        let step = median(pairs.map(|pair| places[pair[1]] - places[pair[0]]).collect());
        lag as f64 * step.unwrap_or(1.0)
    }
}

/// The positions of those that are read among so many `columns`.
fn read_columns(columns: usize) -> impl ExactSizeIterator<Item = usize> {
    (0..columns).step_by(columns.div_ceil(MAX_COLUMNS).max(1))
}

fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_unstable_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}
