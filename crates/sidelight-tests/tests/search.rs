use proptest::prelude::*;
use serde_json::json;

use crate::covariance::Covariance;
use crate::support::{assert_close, normal, seeded};
use sidelight::SideOptions;
use sidelight::internals::data::{MISSING, Target};
use sidelight::internals::likelihood::Family;
use sidelight::internals::predictor::{NoTasks, Predictor};
use sidelight::internals::search::{
    ADDED_LEARNER, EnsembleSize, EnsembleWeights, HeldOut, Listed, Prior, SplitBy, Structure,
};
use sidelight::{
    Categories, EncoderOptions, Labels, Run, Scoring, SideData, Table, TaskData, TaskOptions, fit_side,
    fit_tasks,
};
use sidelight::{LearnerKind, MainLoss};
use sidelight_engines::linear::{Affine, RidgePath, ridge, softmax_rows};
use sidelight_engines::matrix::Matrix;
use sidelight_engines::random::Random;

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn a_fold_withholds_its_whole_groups_and_nothing_else(
        rows in prop::collection::vec((any::<bool>(), any::<bool>(), prop::option::weighted(0.9, 0..9u32)), 2..80),
        count in 2..8usize,
    ) {
        let labels = Target::new(Family::NORMAL, rows.iter().map(|row| if row.0 { 1.0 } else { f32::NAN }).collect());
        let positions: Vec<usize> = (0..rows.len()).filter(|&row| rows[row].1).collect();
        let codes: Vec<u32> = rows.iter().map(|row| row.2.unwrap_or(MISSING)).collect();
        let by = SplitBy::Groups { codes: (&codes).into(), time: None };
        let split = Structure { by, copies: None, labels: &labels, positions: &positions }.split(count, &Run::new());
        for fold in &split.folds {
            let is_with = |row: usize, scored: usize| row == scored || (codes[row] == codes[scored] && codes[row] != MISSING);
            let expected: Vec<bool> = (0..rows.len()).map(|row| fold.scored.iter().any(|&scored| is_with(row, positions[scored]))).collect();
            prop_assert_eq!(&fold.hidden, &expected);
            prop_assert!((0..positions.len()).all(|row| fold.withheld.contains(&row) == expected[positions[row]]));
        }
        let mut scored = split.scored(&split.all_folds());
        scored.sort_unstable();
        prop_assert!(scored.is_empty() || scored == labels.take_rows(&positions).labelled());
    }
}

#[test]
fn copies_of_a_row_count_as_one_when_they_share_a_cluster() {
    let mut random = Random::new(0);
    let truth = normal(12, 1, &mut random);
    let errors = Matrix::from_fn(12, 2, |row, which| if row >> which & 1 == 0 { 1.0f32 } else { -1.0 });
    let share_of_better = |copies: usize, clustered: bool| {
        let rows: Vec<usize> = (0..12 * copies).map(|row| row % 12).collect();
        let clusters = if clustered { rows.clone() } else { (0..rows.len()).collect() };
        let held_out = HeldOut::new(
            Target::new(Family::NORMAL, truth.take_rows(&rows).into_values()),
            vec![1.0; rows.len()],
            clusters,
        );
        let model = |which: usize| {
            Matrix::from_fn(rows.len(), 1, |row, _| {
                truth[(rows[row], 0)] + [0.8, 1.0][which] * errors[(rows[row], which)]
            })
        };
        EnsembleWeights::fit(
            &[&model(0), &model(1)],
            &[Prior { share: 1.0, loss: MainLoss::Squared }; 2],
            &held_out,
            Scoring::Auto,
            EnsembleSize::SINGLE_MODEL,
        )
        .shares[0]
    };
    let once = share_of_better(1, true);
    assert!((share_of_better(100, true) - once).abs() < 0.02);
    // The two errors are orthogonal, so many rows weigh each model by its precision.
    let best = 1.0 / (1.0 + 0.64);
    assert!((share_of_better(100, false) - best).abs() < 0.01 && once > best + 0.04);
}

#[test]
fn calibration_finds_the_temperature_and_the_bias_that_made_the_labels() {
    let mut random = Random::new(0);
    let evidence = Matrix::zeros(20_000, 1).beside(&normal(20_000, 1, &mut random));
    let truth = softmax_rows(Matrix::from_fn(20_000, 2, |row, class| {
        (3.0 * evidence[(row, 1)] - 2.0) * class as f32
    }));
    let codes = truth.iter_rows().map(|row| u32::from(random.uniform() < f64::from(row[1])));
    let held_out = HeldOut::new(Target::of_codes(2, codes), vec![1.0; 20_000], (0..20_000).collect());
    let found = held_out
        .evaluate(&evidence, MainLoss::Softmax, Scoring::NegLogLoss)
        .calibration
        .with(&held_out.log_shares);
    assert_close(&[found.inverse_temperature, found.offsets[1] - found.offsets[0]], &[3.0, -2.0], 0.12);
}

/// Six tasks of 30 rows, whose label is linear in three columns.
struct Linear {
    inputs: Table<'static>,
    labels: Labels,
    task: Categories,
}

impl Linear {
    fn new() -> Self {
        let mut random = Random::new(0);
        let x = normal(180, 3, &mut random);
        let labels = x.iter_rows().map(|row| f64::from(row[0] - 2.0 * row[1]) + random.normal()).collect();
        let task = Categories::from_integers((0..180).map(|row| Some(row % 6)));
        Self {
            inputs: Table::from_f32(x.into_values(), 180, 3).unwrap(),
            labels: Labels::Numbers(labels),
            task,
        }
    }

    fn data(&self) -> TaskData<'_> {
        TaskData::new(&self.inputs).task(&self.task).labels(&self.labels)
    }
}

#[test]
fn the_out_of_fold_predictions_of_tasks_are_those_of_ridge_on_the_other_tasks() {
    let world = Linear::new();
    let options =
        json!({"transfer": "pooled", "encoder": {"kind": "linear"}, "adapt": "none", "penalty": 18.0});
    let model =
        fit_tasks(&world.data(), &serde_json::from_value::<TaskOptions>(options).unwrap(), &Run::new())
            .unwrap();
    let (x, found) = (model.preprocessor().transform(&world.inputs).unwrap(), model.out_of_fold().unwrap());
    let target = model.coding().unwrap().encode(&world.labels).unwrap();
    assert_eq!((found.rows.len(), &found.held_out.target), (180, &target.take_rows(&found.rows)));
    for (&row, logits) in found.rows.iter().zip(found.logits.iter_rows()) {
        let others: Vec<usize> = (0..180).filter(|other| other % 6 != row % 6).collect();
        // A fold has five sixths of the labels, and as much of the penalty.
        let head = ridge(&x.take_rows(&others), &target.dense(&others), None, 15.0).unwrap();
        assert_close(logits, head.apply(&x.take_rows(&[row])).values(), 1e-3);
    }
}

#[test]
fn a_side_ensemble_keeps_its_members_and_its_out_of_fold_predictions() {
    let world = Linear::new();
    let data = SideData::new(&world.inputs).labels(&world.labels).groups(&world.task);
    let model = fit_side(&data, &SideOptions::default(), &Run::new()).unwrap();
    let Predictor::Ensemble(members) = model.scorer().unwrap().predictor.uncalibrated() else {
        panic!("no ensemble")
    };
    let blend = model.recipe().blend.unwrap();
    let weights = blend.members().iter().map(|member| member.weight as f32);
    assert!(members.len() > 1 && members.iter().map(|member| member.weight).eq(weights));

    let (x, found) = (model.preprocessor().transform(&world.inputs).unwrap(), model.out_of_fold().unwrap());
    let target = model.coding().unwrap().encode(&world.labels).unwrap();
    assert_eq!(found.held_out.target, target.take_rows(&found.rows));
    let error = |scores: &Matrix| -Scoring::NegMeanSquaredError.score(scores, &found.held_out.target, None);
    let all: Vec<usize> = (0..180).collect();
    let one_out = error(
        &RidgePath::new(&x, &target.dense(&all), None).unwrap().leave_one_out(1.0).take_rows(&found.rows),
    );
    let in_sample =
        error(&model.scorer().unwrap().dense_logits(&x.take_rows(&found.rows), &NoTasks).unwrap());
    assert!(error(&found.logits) > in_sample && (error(&found.logits) / one_out - 1.0).abs() < 0.1);
}

#[test]
fn a_listed_learner_serves_side_models_and_tasks() {
    ADDED_LEARNER.get_or_init(|| Listed {
        name: "covariance",
        prepare: Covariance::prepare,
        loss: MainLoss::Squared,
        kind: LearnerKind::Linear,
        is_tried: false,
    });
    let (world, run) = (Linear::new(), Run::new());
    let member = json!({"learner": "covariance", "encoder": EncoderOptions::linear(), "loss": "squared", "weight": 1.0});
    let options: SideOptions = serde_json::from_value(json!({"blend": {"members": [member]}})).unwrap();
    let side = fit_side(&SideData::new(&world.inputs).labels(&world.labels), &options, &run).unwrap();

    let pooled: TaskOptions =
        serde_json::from_value(json!({"transfer": "pooled", "encoder": {"kind": "linear"}, "adapt": "none"}))
            .unwrap();
    let mut recipe = json!(fit_tasks(&world.data(), &pooled, &run).unwrap().recipe());
    recipe["blend"]["members"][0]["weight"] = json!(0.0);
    recipe["blend"]["pooled"] = json!([member]);
    let recipe: TaskOptions = serde_json::from_value(recipe).unwrap();
    let tasks = fit_tasks(&world.data(), &recipe, &run).unwrap();

    let (x, Labels::Numbers(y)) = (side.preprocessor().transform(&world.inputs).unwrap(), &world.labels)
    else {
        panic!()
    };
    let covariance =
        |column: usize, _| (0..180).map(|row| x[(row, column)] * y[row] as f32).sum::<f32>() / 180.0;
    let expected =
        Affine::new(Matrix::from_fn(3, 1, covariance), vec![y.iter().sum::<f64>() as f32 / 180.0]).apply(&x);
    for found in [side.predict(&world.inputs, &run), tasks.predict(&world.inputs, Some(&world.task), &run)] {
        let found: Vec<f32> = found.unwrap().numbers().unwrap().iter().map(|&number| number as f32).collect();
        assert_close(&found, expected.values(), 1e-3);
    }
}
