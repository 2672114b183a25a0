//! A saved model of each kind for each format version, which must always open and answer as it did.

use std::path::{Path, PathBuf};

use sidelight::unstable::FORMAT_VERSION;
use sidelight::{
    Categories, Column, EncoderOptions, ImageShape, Labels, Model, NewTasks, Predictions, Result, Run,
    SideData, Table, TaskData, TaskOptions, fit_encoder, fit_side, fit_tasks,
};

use super::study::options;

const ROWS: usize = 96;
const KINDS: [&str; 8] = [
    "side-classifier",
    "side-regressor",
    "side-images",
    "side-slack",
    "side-encoder",
    "tasks-classifier",
    "tasks-regressor",
    "tasks-with-side",
];

/// Formats 1 and 2 had no such models. Each got its last labels by an update: with its rows, or from a file without them.
const LATER_KINDS: [&str; 2] = ["side-updated-with-rows", "side-updated"];

/// Every format version, with each kind of model that it has.
pub fn all() -> impl Iterator<Item = (u32, &'static str)> {
    (1..=FORMAT_VERSION).flat_map(|version| {
        let later = LATER_KINDS.into_iter().filter(move |_| version >= 3);
        KINDS.into_iter().chain(later).map(move |kind| (version, kind))
    })
}

pub fn path(version: u32, kind: &str, extension: &str) -> PathBuf {
    let folder =
        Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../sidelight/tests/fixtures/format-{version}"));
    folder.join(kind).with_extension(extension)
}

/// Scattered numbers from −1 to 1, by integer arithmetic, so that they are the same in every release.
fn value(row: usize, column: usize) -> f64 {
    ((row * row * (2 * column + 3) + row * (7 * column + 11) + 5 * column) % 101) as f64 / 50.0 - 1.0
}

fn numbers(of: impl Fn(usize) -> f64) -> Vec<f64> {
    (0..ROWS).map(of).collect()
}

/// The rows that this kind of model is fitted to, and predicts.
pub fn rows(kind: &str) -> Table<'static> {
    if kind.ends_with("images") {
        let pixels: Vec<f64> = (0..ROWS * 100).map(|cell| value(cell / 100, cell % 100)).collect();
        let shape = ImageShape { height: 10, width: 10, channels: 1 };
        return Table::from_f64(pixels, ROWS, 100).unwrap().with_image_shape(shape).unwrap();
    }
    let colour = |row: usize| [Some("red"), Some("green"), Some("blue"), None, Some("red")][row % 5];
    let with_gaps = numbers(|row| if row % 7 == 0 { f64::NAN } else { 1e3 * value(row, 1) });
    Table::from_columns([
        ("size", Column::F64(numbers(|row| value(row, 0) + (row % 8) as f64 / 4.0).into())),
        ("price", Column::F64(with_gaps.into())),
        ("colour", Column::Categories(Categories::from_text((0..ROWS).map(colour)))),
    ])
    .unwrap()
}

/// Each row's task. Three of the eight have labels, and a model sees a ninth only when it predicts.
pub fn tasks(with_new: bool) -> Categories {
    Categories::from_integers(
        (0..ROWS as i64).map(|row| Some(if with_new && row % 8 == 7 { 99 } else { row % 8 })),
    )
}

fn fit(kind: &str) -> Result<Model> {
    let (rows, run) = (rows(kind), Run::new());
    let truth = numbers(|row| value(row, 0) + value(row, 1).powi(2));
    let side = Table::from_f64(numbers(|row| truth[row] + 0.1 * value(row, 2)), ROWS, 1)?;
    let class = |row: usize| (row % 8 < 3).then_some(if truth[row] > 0.3 { "high" } else { "low" });
    let labels = match kind.ends_with("regressor") {
        true => Labels::Numbers(numbers(|row| class(row).map_or(f64::NAN, |_| 10.0 * truth[row]))),
        false => Labels::Classes(Categories::from_text((0..ROWS).map(class))),
    };
    if kind.starts_with("tasks") {
        let (ids, mut options) = (tasks(false), TaskOptions::default());
        options.retain_rows = kind == "tasks-with-side";
        options.encoder =
            if kind == "tasks-classifier" { EncoderOptions::Auto } else { EncoderOptions::linear() };
        options.pattern = (kind == "tasks-with-side").then(|| vec!["direct".parse().unwrap()]);
        let data =
            TaskData::new(&rows).task(&ids).labels(&labels).side(options.pattern.as_ref().map(|_| &side));
        return Ok(fit_tasks(&data, &options, &run)?.into());
    }
    let data = SideData::new(&rows).side(&side);
    if kind.contains("updated") {
        let ids = Categories::from_integers((0..ROWS as i64).map(Some));
        let groups = Categories::from_integers((0..ROWS as i64).map(|row| Some(row / 2)));
        let options =
            options(|options| (options.effort, options.retain_rows) = (0.2, kind.ends_with("rows")));
        let first = fit_side(&data.labels(&labels).row_id(&ids).groups(&groups), &options, &run)?;
        let mut model = Model::from_bytes(&Model::from(first).to_bytes()?)?;
        let later =
            (0..ROWS).map(|row| (row % 8 > 5).then_some(if truth[row] > 0.0 { "high" } else { "low" }));
        model.partial_fit(&data.labels(&Labels::Classes(Categories::from_text(later))).row_id(&ids), &run)?;
        return Ok(model);
    }
    let given = |pattern: &str, encoder| {
        options(|options| {
            (options.pattern, options.encoder) = (Some(vec![pattern.parse().unwrap()]), encoder)
        })
    };
    let options = match kind {
        "side-encoder" => {
            return Ok(
                fit_encoder(&data, &given("multi-task", EncoderOptions::dense([6, 3], 0.0)), &run)?.into()
            );
        }
        "side-images" => given("multi-task", EncoderOptions::conv_with([4], 3, 4, 0.0)),
        "side-slack" => given("slack", EncoderOptions::kernel_with(20, 1.0)),
        _ => options(|options| options.effort = 0.2),
    };
    Ok(fit_side(&data.labels(&labels), &options, &run)?.into())
}

/// Adds the rows to a model with labels. One of many tasks admits them first.
pub fn extend(model: &Model, rows: &Table<'_>) -> Result<()> {
    let ids = model.tasks().map(|_| tasks(true));
    let run = Run::new().n_jobs(1);
    if let Model::Tasks(model) = model {
        model.admit(rows, ids.as_ref(), None, &run)?;
    }
    let labels = match model.classes() {
        Some(classes) => Labels::Classes(Categories::from_text((0..ROWS).map(|row| classes.get(row % 16)))),
        None => Labels::Numbers(numbers(|row| if row % 16 < 2 { 1.0 } else { f64::NAN })),
    };
    model.clone().partial_fit(&TaskData::new(rows).task(ids.as_ref()).labels(&labels), &run)
}

/// Everything that the model says about the rows, as numbers.
pub fn answers(model: &Model, rows: &Table<'_>) -> Result<Vec<f64>> {
    let widened = |values: &[f32]| values.iter().copied().map(f64::from).collect::<Vec<_>>();
    let flat = |predicted: Predictions| {
        predicted.numbers().map_or_else(|| widened(predicted.probabilities().unwrap()), <[f64]>::to_vec)
    };
    let run = Run::new().n_jobs(1);
    match model {
        Model::Side(model) if model.coding().is_err() => Ok(widened(&model.transform(rows, &run)?)),
        Model::Side(model) => model.predict(rows, &run).map(flat),
        Model::Tasks(model) => {
            model.clone().new_tasks(NewTasks::Adapt).predict(rows, Some(&tasks(true)), &run).map(flat)
        }
        _ => unreachable!("a kind of model with no fixture"),
    }
}

#[test]
fn models_of_every_format_answer_as_they_did() {
    for (version, kind) in all() {
        let model = Model::load(path(version, kind, "safetensors")).unwrap();
        let expected: Vec<f64> =
            serde_json::from_slice(&std::fs::read(path(version, kind, "json")).unwrap()).unwrap();
        let found = answers(&model, &rows(kind)).unwrap();
        assert_eq!(found.len(), expected.len(), "{kind}");
        // Formats 1 and 2 adapted to an unseen task through rows that they made up.
        let each = found.len() / ROWS;
        let is_exempt = |value: usize| version < 3 && kind.starts_with("tasks") && value / each % 8 == 7;
        for (value, (found, expected)) in found.iter().zip(expected).enumerate() {
            assert!(
                is_exempt(value) || (found - expected).abs() < 1e-3 * (1.0 + expected.abs()),
                "{kind}: {found} for {expected}"
            );
        }
        extend(&model, &rows(kind)).unwrap();
        let saved_again = Model::from_bytes(&model.to_bytes().unwrap()).unwrap();
        assert_eq!(answers(&saved_again, &rows(kind)).unwrap(), found, "{kind}");
    }
}

#[test]
fn a_searched_model_of_format_1_would_search_again() {
    let Model::Side(old) = Model::load(path(1, "side-classifier", "safetensors")).unwrap() else { panic!() };
    assert!(old.recipe().blend.is_some());
    assert_eq!(old.options(), &options(|options| (options.effort, options.retain_rows) = (0.2, true)));
}

#[test]
fn many_tasks_need_each_row_s_task() {
    let kind = "tasks-classifier";
    let Model::Tasks(model) = Model::load(path(1, kind, "safetensors")).unwrap() else { panic!() };
    let (rows, run) = (rows(kind), Run::new());
    let refusals = [
        model.predict(&rows, None, &run).map(drop),
        model.admit(&rows, None, None, &run).map(drop),
        model.clone().partial_fit(&TaskData::new(&rows), &run),
    ];
    for refusal in refusals {
        assert!(refusal.unwrap_err().to_string().contains("give each row's task"));
    }
    // A task of one row says nothing about itself.
    let sample_unseen = Categories::from_integers((0..ROWS as i64).map(|row| Some(100 + row)));
    assert_eq!(
        model.predict_pooled(&rows, &run).unwrap(),
        model.predict(&rows, Some(&sample_unseen), &run).unwrap()
    );
}

#[test]
#[ignore = "writes into the source tree; run it once for a new kind of model or a new format version"]
fn write_missing_fixtures() {
    for kind in KINDS.into_iter().chain(LATER_KINDS) {
        let model = fit(kind).unwrap();
        let file = path(FORMAT_VERSION, kind, "safetensors");
        if !file.exists() {
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            model.save(&file).unwrap();
            let expected: Vec<f32> =
                answers(&model, &rows(kind)).unwrap().iter().map(|&x| x as f32).collect();
            std::fs::write(file.with_extension("json"), serde_json::to_string(&expected).unwrap() + "\n")
                .unwrap();
        }
    }
}
