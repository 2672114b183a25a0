use std::sync::{Arc, Mutex};

use sidelight::{AssessOptions, Assessment, Categories, Role, Run, SideData, Table, Verdict, assess_side};

use super::study::{Study, options, quick};

fn assess(data: SideData<'_>, how: &AssessOptions) -> Assessment {
    assess_side(&data, &quick(), how, &Run::new()).unwrap()
}

#[test]
fn good_side_data_helps_and_the_details_say_where_and_how_much() {
    let mut study = Study::numbers(400, 40, 0);
    let noise = study.clone().with_noise_as_side(0).side;
    let column = |at| (0..400).map(|row| noise.number(row, at)).collect::<Vec<_>>().into();
    let columns =
        [("noise", column(0)), ("reference", study.truth.clone().into()), ("more noise", column(1))];
    study.side = Table::from_columns(columns).unwrap();

    let found = assess(study.data(), &AssessOptions::default());
    assert_eq!(found.verdict, Verdict::Helps, "{found}");
    let roles: Vec<Role> = found.comparisons.iter().map(|comparison| comparison.role).collect();
    assert_eq!(roles, [Role::Model, Role::Plain, Role::UnlabelledRows, Role::Placebo]);
    assert_eq!(found.columns[0].columns, ["reference"]);
    assert!(found.columns[0].interval[0] > found.columns[1].gain);
    let worth = found.worth.unwrap();
    assert!(worth.labels_with < worth.labels_without && worth.labels_without <= 40);
    assert!(found.curve.windows(2).all(|pair| pair[0].labels < pair[1].labels));
    assert!(found.model.is_some() && !found.projection.is_empty());
}

#[test]
fn noise_is_not_said_to_help() {
    let helped = (0..20).filter(|&seed| {
        let study = Study::classes(150, 50, seed).with_noise_as_side(seed);
        assess(study.data(), &AssessOptions::default()).verdict == Verdict::Helps
    });
    assert!(helped.count() <= 1);
}

#[test]
fn a_misleading_pattern_hurts() {
    let study = Study::numbers(300, 100, 0).with_noise_as_side(0);
    let forced = options(|options| {
        options.pattern = Some(vec!["direct".parse().unwrap()]);
        options.encoder = sidelight::EncoderOptions::linear();
        options.procedure = sidelight::Procedure::Decoupled;
    });
    let found = assess_side(&study.data(), &forced, &AssessOptions::default(), &Run::new()).unwrap();
    assert_eq!(found.verdict, Verdict::Hurts, "{found}");
}

#[test]
fn too_few_labels_or_groups_give_no_evidence_and_the_reason() {
    let found = assess(Study::numbers(100, 6, 0).data(), &AssessOptions::default());
    assert_eq!((found.verdict, found.gain), (Verdict::NoEvidence, None));
    assert!(found.summary.contains("6 labels are too few"));

    let groups = Categories::from_integers((0..100).map(|row| Some(row / 50)));
    let found = assess(Study::numbers(100, 30, 0).data().groups(&groups), &AssessOptions::default());
    assert!(found.summary.contains("All labels are in one group"));
}

#[test]
fn a_baseline_is_never_trained_on_the_groups_that_it_predicts() {
    let (study, splits) = (Study::numbers(200, 60, 0), Arc::new(Mutex::new(Vec::new())));
    let (truth, seen) = (study.truth.clone(), splits.clone());
    let mut how = AssessOptions::default();
    how.baseline = Some(Arc::new(move |train: &[usize], test: &[usize]| {
        seen.lock().unwrap().push((train.to_vec(), test.to_vec()));
        Ok(test.iter().map(|&row| truth[row]).collect())
    }));
    let groups = Categories::from_integers((0..200).map(|row| Some(row / 4)));
    let found = assess(study.data().groups(&groups), &how);

    // This baseline knows the answers.
    assert_eq!(found.verdict, Verdict::NoEvidence);
    assert!(found.summary.contains("your baseline"), "{found}");
    let splits = splits.lock().unwrap();
    assert_eq!(splits.iter().map(|(_, test)| test.len()).sum::<usize>(), 60);
    assert!(splits.iter().all(|(train, test)| train.iter().all(|a| test.iter().all(|b| a / 4 != b / 4))));
}
