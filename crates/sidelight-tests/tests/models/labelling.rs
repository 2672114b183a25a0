//! What only Rust's `select_rows` takes: weights and row ids.

use sidelight::{Categories, Dataset, Labels, RowLearner, RowOptions, Run, Table, select_rows};

const ROWS: usize = 200;

/// The first half of the rows lies far from the second.
fn two_clusters() -> Table<'static> {
    let reading = |row: usize| 10.0 * (2 * row / ROWS) as f64 + (row as f64).sin();
    let values: Vec<f64> = (0..ROWS).flat_map(|row| [reading(row), (row as f64 * 0.37).cos()]).collect();
    Table::from_f64(values, ROWS, 2).unwrap()
}

fn chosen(data: &Dataset<'_>, options: &RowOptions) -> Vec<usize> {
    select_rows(data, 6, options, &Run::new()).unwrap().rows
}

#[test]
fn rows_of_weight_zero_are_as_if_they_were_not_there() {
    let inputs = two_clusters();
    let weights: Vec<f64> = (0..ROWS).map(|row| (row % 2) as f64).collect();
    let odd: Vec<usize> = (1..ROWS).step_by(2).collect();
    let among_odd = chosen(&Dataset::new(&inputs.take_rows(&odd)), &RowOptions::default());
    let found = chosen(&Dataset::new(&inputs).sample_weight(&weights[..]), &RowOptions::default());
    assert_eq!(found, among_odd.iter().map(|&place| odd[place]).collect::<Vec<_>>());
}

#[test]
fn heavy_rows_get_the_labels() {
    let inputs = two_clusters();
    let in_second_half = |weights: [f64; 2]| {
        let weights: Vec<f64> = (0..ROWS).map(|row| weights[2 * row / ROWS]).collect();
        let rows = chosen(&Dataset::new(&inputs).sample_weight(&weights[..]), &RowOptions::default());
        rows.into_iter().filter(|&row| row >= ROWS / 2).count()
    };
    assert!(in_second_half([1000.0, 1.0]) <= 1);
    assert!(in_second_half([1.0, 1000.0]) >= 5);
}

#[test]
fn a_learner_without_tasks_takes_ids_that_tasks_share() {
    let inputs = two_clusters();
    let task = Categories::from_integers((0..ROWS as i64).map(|row| Some(row / 100)));
    let ids = Categories::from_integers((0..ROWS as i64).map(|row| Some(row % 100)));
    let label = |row: usize| if row % 100 < 5 { inputs.number(row, 0) } else { f64::NAN };
    let labels = Labels::Numbers((0..ROWS).map(label).collect());
    let mut options = RowOptions::default();
    options.learner = RowLearner::Side(Box::default());
    let data = Dataset::new(&inputs).task(&task).labels(&labels);
    assert_eq!(chosen(&data.row_id(&ids), &options), chosen(&data, &options));
}
