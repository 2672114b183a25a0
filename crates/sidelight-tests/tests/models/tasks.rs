//! Choosing tasks, admitting new ones, extending a model, and fitting one from shards.

use sidelight::unstable::{Aim, Goal};
use sidelight::{
    Adapt, Categories, Column, Decision, EncoderOptions, Labels, Model, NewTasks, Run, SelectOptions, Table,
    TaskData, TaskModel, TaskOptions, Transfer, fit_tasks, select_tasks,
};
use sidelight_engines::random::Random;

/// Stores of three kinds, at −6, 0 and 6 in the first column. A store's label is its kind's slope times the second.
#[derive(Clone)]
struct Stores {
    inputs: Table<'static>,
    side: Table<'static>,
    task: Categories,
    labels: Labels,
    truth: Vec<f64>,
}

impl Stores {
    fn new(stores: std::ops::Range<usize>, rows: usize, has_labels: impl Fn(usize) -> bool) -> Self {
        let (mut random, count) = (Random::new(stores.start as u64), stores.len() * rows);
        let store = |row: usize| stores.start + row % stores.len();
        let kind = |row: usize| (store(row) % 3) as f64 - 1.0;
        let place: Vec<f64> = (0..count).map(|row| 6.0 * kind(row) + random.normal()).collect();
        let price: Vec<f64> = (0..count).map(|_| random.normal()).collect();
        let truth: Vec<f64> = (0..count).map(|row| kind(row) * price[row]).collect();
        // Only the later rows have a colour.
        let colour = Categories::from_text(
            (0..count).map(|row| (2 * row > count).then_some(["red", "blue"][row / stores.len() % 2])),
        );
        Self {
            inputs: Table::from_columns([
                ("place", place.into()),
                ("price", price.into()),
                ("colour", Column::from(colour)),
            ])
            .unwrap(),
            side: Table::from_f64(truth.clone(), count, 1).unwrap(),
            task: Categories::from_integers((0..count).map(|row| Some(store(row) as i64))),
            labels: Labels::Numbers(
                (0..count).map(|row| if has_labels(store(row)) { truth[row] } else { f64::NAN }).collect(),
            ),
            truth,
        }
    }

    fn take(&self, rows: &[usize]) -> Self {
        let (inputs, side, task) =
            (self.inputs.take_rows(rows), self.side.take_rows(rows), self.task.take_rows(rows));
        Self {
            inputs,
            side,
            task,
            labels: self.labels.take_rows(rows),
            truth: rows.iter().map(|&row| self.truth[row]).collect(),
        }
    }

    fn data(&self) -> TaskData<'_> {
        TaskData::new(&self.inputs).task(&self.task).labels(&self.labels)
    }

    fn predicted(&self, model: &TaskModel) -> Vec<f64> {
        let adapting = model.clone().new_tasks(NewTasks::Adapt);
        adapting.predict(&self.inputs, Some(&self.task), &Run::new()).unwrap().numbers().unwrap().to_vec()
    }

    fn error(&self, model: &TaskModel) -> f64 {
        self.predicted(model).iter().zip(&self.truth).map(|(a, b)| (a - b).powi(2)).sum::<f64>()
            / self.truth.len() as f64
    }
}

fn nearest(retain_rows: bool) -> TaskOptions {
    let mut options = TaskOptions::default();
    (options.transfer, options.encoder, options.adapt) =
        (Transfer::Nearest, EncoderOptions::linear(), Adapt::None);
    options.retain_rows = retain_rows;
    options
}

fn reloaded(model: TaskModel) -> TaskModel {
    let Model::Tasks(model) = Model::from_bytes(&Model::from(model).to_bytes().unwrap()).unwrap() else {
        panic!()
    };
    model
}

#[test]
fn selection_covers_each_kind_and_extends_what_is_labelled() {
    let (stores, mut options) = (Stores::new(0..30, 60, |_| false), SelectOptions::default());
    options.labels_per_task = 20;
    let kinds = |ids: &[String]| {
        let mut kinds: Vec<usize> = ids.iter().map(|id| id.parse::<usize>().unwrap() % 3).collect();
        kinds.sort_unstable();
        kinds
    };
    let plan = select_tasks(&stores.data(), 3, &options, &Run::new()).unwrap();
    assert_eq!(kinds(&plan.tasks), [0, 1, 2]);
    for (id, rows) in plan.tasks.iter().zip(&plan.rows) {
        assert!(
            rows.len() == 20 && rows.is_sorted() && rows.iter().all(|&row| stores.task.get(row) == Some(id))
        );
    }
    assert!(plan.curve.is_sorted_by(|a, b| a.objective > b.objective));
    assert!(plan.assignments.iter().all(|task| kinds(&[task.task]) == kinds(&[task.nearest])));

    let with_labels = Stores::new(0..30, 60, |store| store == 4);
    assert_eq!(kinds(&select_tasks(&with_labels.data(), 2, &options, &Run::new()).unwrap().tasks), [0, 2]);
}

#[test]
fn a_saved_model_admits_known_kinds_and_learns_a_new_one() {
    for retain_rows in [false, true] {
        let (first, run) = (Stores::new(0..9, 80, |store| store < 2), Run::new());
        let mut model = reloaded(fit_tasks(&first.data(), &nearest(retain_rows), &run).unwrap());
        let (later, unseen) =
            (Stores::new(9..12, 80, |store| store == 11), Stores::new(12..18, 80, |_| false));
        let decisions = |model: &TaskModel| -> Vec<Decision> {
            model
                .admit(&unseen.inputs, Some(&unseen.task), None, &run)
                .unwrap()
                .iter()
                .map(|one| one.decision)
                .collect()
        };
        assert_eq!(decisions(&model), [Decision::Transfer, Decision::Transfer, Decision::Label].repeat(2));
        assert!(first.error(&model) > 0.2);

        model.partial_fit(&later.data(), &run).unwrap();
        let model = reloaded(model);
        assert_eq!(
            (decisions(&model), model.assignments().sources().len()),
            (vec![Decision::Transfer; 6], 3)
        );
        assert!(first.error(&model).max(unseen.error(&model)) < 0.01);
        assert_eq!(model.retained_rows(), if retain_rows { 12 * 80 } else { 0 });
    }
}

#[test]
fn a_model_without_its_rows_shows_no_score_after_an_update() {
    for retain_rows in [false, true] {
        let mut options = TaskOptions::default();
        options.retain_rows = retain_rows;
        let fitted = fit_tasks(&Stores::new(0..3, 40, |_| true).data(), &options, &Run::new()).unwrap();
        let stored = Model::from(fitted).to_bytes().unwrap();
        let Model::Tasks(mut model) = Model::from_bytes(&stored).unwrap() else { panic!() };
        let has_scores =
            |model: &TaskModel| model.search().unwrap().candidates.iter().any(|one| one.score.is_some());
        assert!(has_scores(&model));
        model.partial_fit(&Stores::new(3..6, 40, |_| true).data(), &Run::new()).unwrap();
        let folds = if retain_rows { 6 } else { 3 };
        assert_eq!((has_scores(&model), model.search().unwrap().folds), (retain_rows, folds));
    }
}

#[test]
fn shards_give_the_model_of_one_table() {
    let (stores, unseen) = (Stores::new(0..4, 1100, |store| store < 3), Stores::new(4..7, 50, |_| false));
    let shards = [0..7, 7..2000, 2000..4400].map(|rows| stores.take(&rows.collect::<Vec<_>>()));
    let mut options = TaskOptions::default();
    options.encoder = EncoderOptions::linear();
    for with_side in [false, true] {
        options.pattern = with_side.then(|| vec!["direct".parse().unwrap()]);
        let whole =
            fit_tasks(&stores.data().side(with_side.then_some(&stores.side)), &options, &Run::new()).unwrap();
        let data = shards
            .each_ref()
            .map(|shard| (shard.data().side(with_side.then_some(&shard.side)), shard.truth.len()));
        let Model::Tasks(cut) =
            super::passes::fit_in_shards(&data, Aim::Tasks(Goal::Fit(options.clone().into())))
        else {
            panic!()
        };
        for rows in [&stores, &unseen] {
            assert!(
                rows.predicted(&whole).iter().zip(rows.predicted(&cut)).all(|(a, b)| (a - b).abs() < 1e-3)
            );
        }
    }
}
