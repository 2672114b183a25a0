use sidelight::{
    Categories, ClassWeight, Error, Labels, Model, Run, SideData, SideModel, Table, Uses, fit_side,
};

use super::study::{Study, options, plain, quick, score};

fn predictions(model: &SideModel, study: &Study) -> sidelight::Predictions {
    model.predict(&study.inputs, &Run::new()).unwrap()
}

fn share_of_side(model: &SideModel) -> f64 {
    let candidates = model.search().unwrap().candidates.iter();
    candidates.filter(|candidate| candidate.uses == Uses::SideData).map(|candidate| candidate.weight).sum()
}

#[test]
fn auto_beats_the_plain_model_where_side_data_is_good() {
    for study in [Study::numbers(500, 20, 0), Study::classes(500, 20, 0)] {
        let model = study.fit(&Default::default());
        assert!(score(&model) > score(&study.fit(&plain())) + 0.1, "{}", score(&model));
        assert!(share_of_side(&model) > 0.7, "{}", share_of_side(&model));
    }
}

#[test]
fn auto_leaves_out_noise_and_says_why() {
    let model = Study::classes(400, 40, 0).with_noise_as_side(0).fit(&Default::default());
    assert_eq!(share_of_side(&model), 0.0);
    assert!(model.search().unwrap().reason.contains("The side data was left out"));
}

#[test]
fn auto_works_from_one_label_a_class_to_all_rows_labelled() {
    let mut study = Study::classes(300, 300, 0);
    assert!(score(&study.fit(&quick())) > 0.93);
    let extremes = [study.truth.iter().position(|&y| y < -2.0), study.truth.iter().position(|&y| y > 2.0)];
    let class = |row| extremes.iter().position(|&extreme| extreme == Some(row)).map(|class| class as i64);
    study.labels = Labels::Classes(Categories::from_integers((0..300).map(class)));
    let model = study.fit(&quick());
    assert_eq!(model.search().unwrap().folds, 0);
    assert!(score(&model) > 0.7, "{}", score(&model));
}

#[test]
fn the_model_is_the_same_on_any_number_of_threads_and_differs_by_seed() {
    let study = Study::classes(300, 30, 0);
    let bytes = |run: Run| {
        Model::from(fit_side(&study.data(), &Default::default(), &run).unwrap()).to_bytes().unwrap()
    };
    let one = bytes(Run::new().n_jobs(1));
    assert!(one == bytes(Run::new().n_jobs(3)));
    assert!(one != bytes(Run::new().random_state(1)));
}

#[test]
fn the_recipe_fits_the_same_model_with_no_search() {
    for study in [Study::classes(300, 30, 1), Study::numbers(120, 120, 1)] {
        let model = study.fit(&Default::default());
        let again = study.fit(&model.recipe());
        assert!(model.search().is_some() && again.search().is_none());
        assert!(predictions(&model, &study) == predictions(&again, &study));
    }
}

#[test]
fn a_candidate_that_diverges_is_dropped_and_listed() {
    let study = Study::numbers(300, 30, 0);
    let model = study.fit(&options(|options| {
        options.pattern = Some(vec!["direct".parse().unwrap()]);
        options.optimizer = Some(sidelight::Optimizer::Nesterov);
        options.learning_rate = Some(1e6);
    }));
    let dropped =
        model.search().unwrap().candidates.iter().find(|candidate| candidate.dropped.is_some()).unwrap();
    assert!(dropped.dropped.as_ref().unwrap().contains("diverged") && dropped.weight == 0.0);
    assert!(score(&model) > 0.9);
}

#[test]
fn a_time_limit_drops_late_candidates_and_keeps_one() {
    let model = Study::numbers(300, 30, 0).fit(&options(|options| options.time_limit = Some(1e-9)));
    let [first, others @ ..] = &model.search().unwrap().candidates[..] else { panic!("no candidates") };
    assert_eq!(first.weight, 1.0);
    assert!(others.iter().all(|other| other.dropped.as_deref() == Some("the time limit came first")));
}

#[test]
fn probabilities_are_calibrated() {
    let model = Study::classes(400, 100, 2).with_noise_as_side(0).fit(&quick());
    let fresh = Study::classes(4000, 0, 3);
    let predicted = predictions(&model, &fresh);
    let confidence = predicted.probabilities().unwrap().iter_rows().map(|row| f64::from(row[0].max(row[1])));
    assert!((confidence.sum::<f64>() / 4000.0 - score(&model)).abs() < 0.06);
}

#[test]
fn a_heavier_class_is_predicted_more_often() {
    let study = Study::classes(200, 60, 0).with_noise_as_side(0);
    let ups = |weight: f64| {
        let weighted =
            options(|options| options.class_weight = ClassWeight::Given([("up".into(), weight)].into()));
        predictions(&study.fit(&weighted), &study).classes().unwrap().iter().sum::<u32>()
    };
    assert!(ups(10.0) > ups(0.1) + 30);
}

#[test]
fn a_label_with_no_weight_changes_nothing_that_matters() {
    let (mut study, mut weights) = (Study::numbers(200, 60, 0), vec![1.0; 200]);
    let Labels::Numbers(labels) = &mut study.labels else { unreachable!() };
    (0..20).for_each(|row| (labels[row], weights[row]) = (-labels[row], 0.0));
    let model = fit_side(&study.data().sample_weight(&weights[..]), &quick(), &Run::new()).unwrap();
    assert!(score(&model) > 0.95);
}

#[test]
fn a_model_holds_rows_only_if_asked_to() {
    let study = Study::classes(300, 30, 0);
    for retain_rows in [false, true] {
        let model = study.fit(&options(|options| (options.effort, options.retain_rows) = (0.2, retain_rows)));
        let (features, bytes) = (
            model.preprocessor().transform(&study.inputs).unwrap(),
            Model::from(model.clone()).to_bytes().unwrap(),
        );
        let is_held =
            |row: &&[f32]| bytes.windows(8).any(|bytes| bytes == bytemuck::cast_slice::<_, u8>(&row[..2]));
        assert_eq!(features.iter_rows().filter(is_held).count(), model.retained_centres());
        assert_eq!(model.retained_centres() > 0, retain_rows);
        assert_eq!(model.retained_rows(), if retain_rows { 300 } else { 0 });
        assert!(score(&model) > 0.85);
    }
}

#[test]
fn constant_duplicated_and_surplus_columns_simply_work() {
    let study = Study::numbers(25, 25, 0);
    let cell = |at: usize| if at % 40 == 39 { 7.0 } else { study.inputs.number(at / 40, at % 40 % 30) };
    let wide = Table::from_f64((0..25 * 40).map(cell).collect::<Vec<_>>(), 25, 40).unwrap();
    let data = SideData::new(&wide).labels(&study.labels).side(&study.side);
    let predicted =
        fit_side(&data, &Default::default(), &Run::new()).unwrap().predict(&wide, &Run::new()).unwrap();
    let agreement: f64 = predicted.numbers().unwrap().iter().zip(&study.truth).map(|(a, b)| a * b).sum();
    assert!(agreement > 0.3 * study.truth.iter().map(|y| y * y).sum::<f64>());
}

#[test]
fn cancelling_ends_a_search() {
    let (study, run) = (Study::classes(300, 30, 0), Run::new());
    let stopper = run.clone();
    let run = run.on_progress(move |progress| _ = (progress.done > 0).then(|| stopper.cancel()));
    assert!(matches!(fit_side(&study.data(), &Default::default(), &run), Err(Error::Cancelled)));
}
