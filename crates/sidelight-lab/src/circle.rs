//! The circle: tasks are Gaussians in the plane, each cut in two by the line from the origin through its mean.

use sidelight::{
    Adapt, Admission, Categories, EncoderOptions, Result, Run, SelectOptions, TaskData, TaskModel,
    TaskOptions, Transfer, fit_tasks, select_tasks,
};
use sidelight_engines::linear::ridge;
use sidelight_engines::matrix::Matrix;
use sidelight_engines::random::Random;

use crate::experiment::{Experiment, Method, Outline};
use crate::rows::{accuracy, labels, table};

/// The labels of a labelled task, and each task's test rows.
const LABELS: usize = 100;
const PANEL: &str = "transfer";

/// The circle experiment.
pub struct Circle;

/// Rows of every task, task by task.
pub struct Sample {
    inputs: Matrix,
    classes: Vec<u32>,
    ids: Categories,
    each: usize,
}

impl Sample {
    /// `each` rows of a task at each of the `means`.
    pub fn new(means: &[[f64; 2]], each: usize, random: &mut Random) -> Self {
        let inputs = Matrix::from_fn(means.len() * each, 2, |row, axis| {
            (means[row / each][axis] + random.normal()) as f32
        });
        let class = |(row, point): (usize, &[f32])| {
            let [x, y] = means[row / each];
            u32::from(x * f64::from(point[1]) > y * f64::from(point[0]))
        };
        let ids = Categories::from_integers((0..inputs.rows()).map(|row| Some((row / each) as i64)));
        Self { classes: inputs.iter_rows().enumerate().map(class).collect(), inputs, ids, each }
    }

    /// Training rows, `each` of them a task, and test rows.
    pub fn draw(tasks: usize, each: usize, run: &Run) -> [Self; 2] {
        let mut random = run.random("circle");
        let means: Vec<[f64; 2]> =
            (0..tasks).map(|_| [(); 2].map(|()| 10.0 * random.uniform() - 5.0)).collect();
        [each, LABELS].map(|each| Self::new(&means, each, &mut random))
    }

    pub fn choose(&self, k: usize, transfer: Transfer, run: &Run) -> Result<Vec<usize>> {
        let mut options = SelectOptions::default();
        options.transfer = transfer;
        let plan = select_tasks(&TaskData::new(&table(&self.inputs)?).task(&self.ids), k, &options, run)?;
        Ok(plan.tasks.iter().filter_map(|id| id.parse().ok()).collect())
    }

    pub fn fit(&self, labelled: &[usize], options: &TaskOptions, run: &Run) -> Result<TaskModel> {
        let labels =
            labels(&self.classes, |row| row % self.each < LABELS && labelled.contains(&(row / self.each)));
        fit_tasks(&TaskData::new(&table(&self.inputs)?).task(&self.ids).labels(&labels), options, run)
    }

    pub fn accuracy(&self, model: &TaskModel, run: &Run) -> Result<f64> {
        Ok(accuracy(&model.predict(&table(&self.inputs)?, Some(&self.ids), run)?, &self.classes))
    }

    /// What `model` decides on these tasks, as newcomers that are numbered from `first`.
    pub fn admit(&self, first: usize, model: &TaskModel, run: &Run) -> Result<Vec<Admission>> {
        let ids = Categories::from_integers(
            (0..self.inputs.rows()).map(|row| Some((first + row / self.each) as i64)),
        );
        model.admit(&table(&self.inputs)?, Some(&ids), None, run)
    }

    /// The accuracy on `test` when every task learns from `count` labels of its own, and from nothing else.
    fn alone(&self, count: usize, test: &Self) -> Result<f64> {
        let mut right = 0;
        for task in 0..self.ids.levels().len() {
            let (first, tested) = (task * self.each, task * test.each..(task + 1) * test.each);
            let signs = Matrix::from_fn(count, 1, |row, _| 2.0 * self.classes[first + row] as f32 - 1.0);
            let model =
                ridge(&self.inputs.view().row_range(first..first + count).to_matrix(), &signs, None, 0.1)?;
            let scores = model.apply(&test.inputs.view().row_range(tested.clone()).to_matrix());
            right += scores
                .values()
                .iter()
                .zip(&test.classes[tested])
                .filter(|(score, class)| (**score > 0.0) == (**class == 1))
                .count();
        }
        Ok(right as f64 / test.classes.len() as f64)
    }
}

/// Each way to transfer, and whether its tasks are chosen.
const TRANSFERS: [(Transfer, bool); 6] = [
    (Transfer::Weighted, true),
    (Transfer::Weighted, false),
    (Transfer::Nearest, true),
    (Transfer::Nearest, false),
    (Transfer::Pooled, false),
    (Transfer::Central, false),
];

impl Experiment for Circle {
    fn outline(&self) -> Outline {
        Outline { name: "circle", size: "labelled tasks", measure: "test error", limits: (1, 1000) }
    }

    fn usual(&self, quick: bool) -> (usize, Vec<usize>) {
        if quick { (2, vec![20, 50]) } else { (5, vec![10, 20, 50, 100, 200]) }
    }

    fn families(&self) -> Vec<Vec<Method>> {
        let method = |(transfer, chosen): (Transfer, bool)| match transfer {
            Transfer::Pooled => Method::new("", "one pooled classifier"),
            Transfer::Central => Method::new("", "multi-task, with a central classifier"),
            _ => Method::new(PANEL, format!("{transfer}, {}", if chosen { "chosen" } else { "random" })),
        };
        let alone = ["the same labels spread over all tasks", "every task fully labelled"]
            .map(|name| Method::new("", name));
        vec![TRANSFERS.map(method).into_iter().chain(alone).collect()]
    }

    fn measure(&self, _: usize, wanted: &[(usize, usize)], quick: bool, run: &Run) -> Result<Vec<f64>> {
        let (tasks, each) = if quick { (300, 300) } else { (1000, 1000) };
        let ([train, test], order) =
            (Sample::draw(tasks, each, run), run.random("labelled").permutation(tasks));
        let measure = |&(method, k): &(usize, usize)| {
            let Some(&(transfer, chosen)) = TRANSFERS.get(method) else {
                return train.alone(
                    if method == TRANSFERS.len() { (k * LABELS / tasks).max(1) } else { LABELS },
                    &test,
                );
            };
            let labelled =
                if chosen { train.choose(k, transfer, run)? } else { order[..k.min(tasks)].to_vec() };
            let mut options = TaskOptions::default();
            (options.transfer, options.encoder, options.adapt) =
                (transfer, EncoderOptions::linear(), Adapt::None);
            test.accuracy(&train.fit(&labelled, &options, run)?, run)
        };
        wanted.iter().map(|wanted| measure(wanted).map(|accuracy| 1.0 - accuracy)).collect()
    }
}
