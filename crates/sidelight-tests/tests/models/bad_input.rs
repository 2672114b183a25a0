use sidelight::{Categories, EncoderOptions, Labels, Optimizer, Run, SideData, SideOptions, Table, fit_side};

use super::study::{Study, options, quick};

#[track_caller]
fn assert_refused(data: SideData<'_>, options: &SideOptions, words: &str) {
    let message = fit_side(&data, options, &Run::new()).unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}

#[test]
fn labels_that_teach_nothing() {
    let study = Study::numbers(40, 0, 0);
    assert_refused(study.data(), &quick(), "no row has a label");
    assert_refused(SideData::new(&study.inputs), &quick(), "no labels were given");
    let one_class = Labels::Classes(Categories::from_text([Some("a"); 40]));
    assert_refused(study.data().labels(&one_class), &quick(), "only one class, \"a\"");
}

#[test]
fn lengths_that_differ() {
    let (study, short) = (Study::numbers(40, 20, 0), Study::numbers(39, 20, 0));
    assert_refused(
        study.data().labels(&short.labels),
        &quick(),
        "labels have 39 rows but the inputs have 40",
    );
    assert_refused(study.data().side(&short.side), &quick(), "side data has 39 rows");
    assert_refused(study.data().time(&short.truth[..]), &quick(), "time has 39 rows");
}

#[test]
fn infinite_values_and_negative_weights() {
    let study = Study::numbers(40, 20, 0);
    let values: Vec<f64> = (0..40).map(|row| if row == 7 { f64::NEG_INFINITY } else { 1.0 }).collect();
    let (table, labels) = (Table::from_f64(&values, 40, 1).unwrap(), Labels::Numbers(values.clone()));
    for data in [
        SideData::new(&table).labels(&study.labels),
        study.data().side(&table),
        study.data().labels(&labels),
        study.data().time(&values[..]),
        study.data().sample_weight(&values[..]),
    ] {
        assert_refused(data, &quick(), "row 7");
    }
}

#[test]
fn a_fit_that_diverges() {
    let reckless = options(|options| {
        options.pattern = Some(Vec::new());
        options.encoder = EncoderOptions::dense([16, 8], 0.0);
        options.optimizer = Some(Optimizer::Nesterov);
        options.learning_rate = Some(1e6);
    });
    assert_refused(Study::numbers(100, 100, 0).data(), &reckless, "lower learning_rate");
}

#[test]
fn options_out_of_range() {
    let study = Study::numbers(40, 20, 0);
    assert_refused(study.data(), &options(|options| options.effort = f64::NAN), "effort is NaN");
    assert_refused(study.data(), &options(|options| options.time_limit = Some(0.0)), "time_limit is 0");
    assert_refused(study.data(), &options(|options| options.epochs = Some(0)), "epochs is 0");
}
