//! Both jobs on generated data, beside their plain baselines.

use sidelight::{
    Adapt, AssessOptions, Assessment, Model, Result, Run, SideData, SideOptions, TaskOptions, Transfer,
    assess_side, fit_side,
};
use sidelight_engines::linear::product;
use sidelight_engines::matrix::Matrix;

use crate::circle::Sample;
use crate::rows::{accuracy, labels, table};

const SENSORS: usize = 40;
const ROWS: usize = 1000;
const LABELS: usize = 60;
const TEST_ROWS: usize = 4000;
const TASKS: usize = 400;
const LABELLED_TASKS: usize = 40;

/// A problem in words, and each method's accuracy on rows that it has not seen.
pub struct Trial {
    /// What the problem is.
    pub story: String,
    /// The baseline first.
    pub results: Vec<(&'static str, f64)>,
}

/// Cheap sensors that mix a machine's state with many disturbances, and a reference instrument in training only.
pub fn side_information(run: &Run) -> Result<(Trial, Assessment)> {
    let mut random = run.random("demo");
    let mut normal = |rows, columns| Matrix::from_fn(rows, columns, |_, _| random.normal() as f32);
    let (mixing, hidden, noise) =
        (normal(SENSORS - 8, SENSORS), normal(ROWS + TEST_ROWS, SENSORS - 8), normal(ROWS, 2));
    let mut sensors = product(hidden.view(), mixing.view());
    sensors.add_scaled(0.2, &normal(ROWS + TEST_ROWS, SENSORS));
    let classes: Vec<u32> =
        hidden.iter_rows().map(|state| u32::from(state[0] > 0.0) + 2 * u32::from(state[1] > 0.0)).collect();
    let reference = Matrix::from_fn(ROWS, 2, |row, axis| hidden[(row, axis)] + 0.1 * noise[(row, axis)]);

    let (train, test) = (sensors.head(ROWS), sensors.view().row_range(ROWS..sensors.rows()).to_matrix());
    let (train, test, labels) = (table(&train)?, table(&test)?, labels(&classes[..ROWS], |row| row < LABELS));
    let (data, side) =
        (SideData::new(&train).labels(&labels), table(&reference)?.with_names(["pressure", "temperature"])?);
    let mut options = SideOptions::default();
    options.effort = 0.3;
    let assessment = assess_side(&data.side(&side), &options, &AssessOptions::default(), run)?;
    let mut results = vec![(
        "plain model",
        accuracy(&fit_side(&data, &options, run)?.predict(&test, run)?, &classes[ROWS..]),
    )];
    if let Some(Model::Side(model)) = &assessment.model {
        results.push(("with side data", accuracy(&model.predict(&test, run)?, &classes[ROWS..])));
    }
    let story = format!(
        "Side information: {SENSORS} cheap sensors tell which of 4 states a machine is in. Of {ROWS} training rows,\n\
         {LABELS} have a label, and all have readings from a reference instrument that prediction will not have."
    );
    Ok((Trial { story, results }, assessment))
}

/// The circle, with Sidelight's defaults.
pub fn many_tasks(run: &Run) -> Result<Trial> {
    let [train, test] = Sample::draw(TASKS, 200, run);
    let (random, chosen) = (
        run.random("labelled").sample(TASKS, LABELLED_TASKS),
        train.choose(LABELLED_TASKS, Transfer::Weighted, run)?,
    );
    let (usual, mut pooled) = (TaskOptions::default(), TaskOptions::default());
    (pooled.transfer, pooled.adapt) = (Transfer::Pooled, Adapt::None);
    let score = |labelled: &[usize], options| test.accuracy(&train.fit(labelled, options, run)?, run);
    let results = vec![
        ("one pooled model", score(&chosen, &pooled)?),
        ("a model for each, random ones labelled", score(&random, &usual)?),
        ("a model for each, chosen ones labelled", score(&chosen, &usual)?),
    ];
    let story = format!(
        "Many tasks: each of {TASKS} devices has a rule of its own, and only {LABELLED_TASKS} of them can be labelled."
    );
    Ok(Trial { story, results })
}
