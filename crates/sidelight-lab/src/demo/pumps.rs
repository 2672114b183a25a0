//! The job with side information: the life left in a pump, from cheap sensors and a few overhauls.

use sidelight::{
    AssessOptions, Assessment, Categories, Column, Error, Labels, Measure, Model, Result, RowData,
    RowOptions, Run, Scores, SideData, SideOptions, Table, assess_side, fit_side, select_rows,
};
use sidelight_engines::linear::product;
use sidelight_engines::matrix::Matrix;

use super::{Show, Step};

const SENSORS: usize = 40;
/// What moves the sensors. Only the first two wear a pump.
const CAUSES: usize = 32;
const ROWS: usize = 600;
const LABELS: usize = 40;
/// Each maker, and the hours that its pumps last longer.
const MAKERS: [(&str, f64); 3] = [("Aster", 0.0), ("Borel", 30.0), ("Corvin", -30.0)];
/// The share of the readings that are empty.
const GAPS: f64 = 0.002;
const COVERAGE: f64 = 0.9;

struct Pumps {
    sensors: Matrix,
    makers: Categories,
    oil_tests: Table<'static>,
    hours: Vec<f64>,
}

impl Pumps {
    /// Those to learn from, and as many new ones.
    fn draw(run: &Run) -> Result<[Self; 2]> {
        let mut random = run.random("demo");
        let mixing = Matrix::from_fn(CAUSES, SENSORS, |_, _| random.normal() as f32);
        let mut fleet = || {
            let causes = Matrix::from_fn(ROWS, CAUSES, |_, _| random.normal() as f32);
            let mut sensors = product(causes.view(), mixing.view());
            for reading in sensors.values_mut() {
                *reading +=
                    if random.uniform() < GAPS { f32::NAN } else { 50.0 + 0.2 * random.normal() as f32 };
            }
            let mut noisy = |value: &dyn Fn(usize) -> f64, noise: f64| {
                (0..ROWS).map(|row| value(row) + noise * random.normal()).collect::<Vec<_>>()
            };
            let (cause, maker) =
                (|row, cause| f64::from(causes[(row, cause)]), |row| MAKERS[row % MAKERS.len()]);
            let (iron, water) = (noisy(&|row| cause(row, 0), 0.2), noisy(&|row| cause(row, 1), 0.2));
            Ok::<_, Error>(Self {
                hours: noisy(
                    &|row| 900.0 - 150.0 * cause(row, 0) - 100.0 * cause(row, 1) + maker(row).1,
                    40.0,
                ),
                oil_tests: Table::from_columns([("iron", iron.into()), ("water", water.into())])?,
                makers: Categories::from_text((0..ROWS).map(|row| Some(maker(row).0))),
                sensors,
            })
        };
        Ok([fleet()?, fleet()?])
    }

    /// The inputs, with one sensor perhaps `rescaled` by 1,000.
    fn table(&self, rescaled: Option<&str>) -> Result<Table<'static>> {
        let sensor = |sensor: usize| {
            let name = format!("sensor_{}", sensor + 1);
            let factor = if rescaled == Some(&name) { 1000.0 } else { 1.0 };
            (name, Column::F32(self.sensors.iter_rows().map(|row| factor * row[sensor]).collect()))
        };
        Table::from_columns((0..SENSORS).map(sensor).chain([("maker".into(), self.makers.clone().into())]))
    }

    fn labels_of(&self, rows: &[usize]) -> Labels {
        let mut hours = vec![f64::NAN; ROWS];
        rows.iter().for_each(|&row| hours[row] = self.hours[row]);
        Labels::Numbers(hours)
    }
}

/// Chooses rows, fits, assesses, predicts, explains and checks. Returns the assessment, which holds the model.
pub fn side_information(show: Show<'_>, run: &Run) -> Result<Assessment> {
    let story = format!(
        "{ROWS} pumps have a maker, {SENSORS} cheap sensors and no labels. An overhaul finds the hours that a pump has \
         left, and we can afford {LABELS}. All have had an oil test in the lab, which new pumps will not have."
    );
    show(Step::new("Side information", "", story))?;
    let [known, new] = Pumps::draw(run)?;
    let (inputs, new_inputs, truth) =
        (known.table(None)?, new.table(None)?, Labels::Numbers(new.hours.clone()));

    let plan =
        select_rows(&RowData::new(&inputs).side(&known.oil_tests), LABELS, &RowOptions::default(), run)?;
    let first: Vec<String> = plan.rows[..5].iter().map(|row| (row + 1).to_string()).collect();
    let text = format!("Overhaul the pumps in rows {} and {} more.", first.join(", "), LABELS - first.len());
    show(Step::new("1. Choose the rows to label", "select", text))?;

    let (labels, options) = (known.labels_of(&plan.rows), SideOptions::default());
    let data = SideData::new(&inputs).labels(&labels);
    let assessment = assess_side(&data.side(&known.oil_tests), &options, &AssessOptions::default(), run)?;
    let Some(Model::Side(model)) = &assessment.model else {
        return Err(Error::Input("the assessment holds no model".into()));
    };
    let plain = fit_side(&data, &options, run)?.score(&new_inputs, &truth, COVERAGE, run)?;
    let scores = model.score(&new_inputs, &truth, COVERAGE, run)?;
    let value = |scores: &Scores, measure| scores.get(measure).map_or(f64::NAN, |one| one.value);
    let errors = [
        ("from the labels alone", value(&plain, Measure::Rmse)),
        ("with the oil tests", value(&scores, Measure::Rmse)),
    ];
    let step = Step::new(
        "2. Fit",
        "fit",
        format!("The error (RMSE) on {ROWS} new pumps, whose truth only a demo knows:"),
    );
    show(step.with_figures(errors.map(|(name, error)| (name, format!("{error:.0} hours")))))?;

    let text = format!(
        "From the {LABELS} labels alone, the verdict is \"{}\". {}",
        assessment.verdict, assessment.summary
    );
    show(Step::new("3. Check that it helped", "assess", text))?;

    let pump = new_inputs.take_rows(&[0]);
    let ([low, high], hours) = (
        model.predict_interval(&pump, COVERAGE, run)?[0],
        model.predict(&pump, run)?.numbers().map_or(f64::NAN, |all| all[0]),
    );
    let text = format!(
        "A new pump has {hours:.0} hours left, or {low:.0} to {high:.0} at 90%. The truth is {:.0}. Such intervals hold the \
         truth for {:.0}% of the new pumps.",
        new.hours[0],
        100.0 * value(&scores, Measure::Coverage)
    );
    show(Step::new("4. Predict, with an interval", "predict --interval 0.9", text))?;

    let why = model.explain(&pump, None, run)?;
    let mut reasons: Vec<(&String, f64)> =
        model.features().unwrap_or_default().iter().zip(why.values.row(0).iter().copied()).collect();
    reasons.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
    let text = format!("A usual pump has {:.0} hours left. These columns move this one's most:", why.base[0]);
    let figures = reasons[..3].iter().map(|&(name, value)| (name, format!("{value:+.0} hours")));
    show(Step::new("5. Explain", "predict --explain", text).with_figures(figures))?;

    let sensor = reasons.iter().map(|reason| reason.0.as_str()).find(|name| name.starts_with("sensor"));
    let check = model.check(&new.table(sensor)?, run)?;
    show(Step::new(
        "6. Monitor",
        "check",
        format!("A sensor is replaced by one that has other units.\n{check}"),
    ))?;
    Ok(assessment)
}
