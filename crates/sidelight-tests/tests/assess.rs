use sidelight::Table;
use sidelight::internals::assess::shuffled;
use sidelight::internals::uncertainty::Sample;
use sidelight_engines::random::Random;

#[test]
fn the_placebo_moves_values_and_leaves_gaps() {
    let values: Vec<f64> = (0..60).map(|at| if at % 7 == 0 { f64::NAN } else { f64::from(at) }).collect();
    let side = Table::from_f64(values, 30, 2).unwrap();
    let placebo = shuffled(&side, &mut Random::new(0)).unwrap();
    for column in 0..2 {
        assert!((0..30).all(|row| placebo.is_missing(row, column) == side.is_missing(row, column)));
        let present = |table: &Table<'_>| -> Vec<f64> {
            (0..30).map(|row| table.number(row, column)).filter(|value| !value.is_nan()).collect()
        };
        let mut moved = present(&placebo);
        assert_ne!(moved, present(&side));
        moved.sort_by(f64::total_cmp);
        assert_eq!(moved, present(&side));
    }
}

#[test]
fn intervals_cover_the_mean_when_rows_of_a_cluster_move_together() {
    let (mut random, clusters) = (Random::new(0), (0..80).map(|row| row / 10).collect::<Vec<usize>>());
    let covered = (0..1000).filter(|_| {
        let shared: Vec<f64> = (0..8).map(|_| random.normal()).collect();
        let terms: Vec<f64> = clusters.iter().map(|&cluster| shared[cluster] + random.normal()).collect();
        let [low, high] = Sample::new(vec![1.0; 80], Some(&clusters)).mean(&terms).1;
        low < 0.0 && 0.0 < high
    });
    assert!((880..970).contains(&covered.count()));
}
