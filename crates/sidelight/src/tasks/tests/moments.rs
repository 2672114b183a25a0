//! What a default model keeps has the moments of its rows, and gives none of them back.

use proptest::prelude::*;

use crate::data::limits::GROUP_ROWS;
use crate::linear::{Moments, column_means, nearest, product, squared_distance};
use crate::matrix::Matrix;
use crate::random::Random;
use crate::tasks::{GroupedRows, Labelled, RowGroups};
use crate::tests::{assert_close, normal, seeded};
use crate::{
    Adapt, Categories, ClassWeight, Labels, Model, Run, Table, TaskData, TaskEncoder, TaskModel, TaskOptions,
    fit_tasks,
};

struct Rows {
    inputs: Table<'static>,
    task: Categories,
    labels: Labels,
    row_id: Categories,
}

impl Rows {
    fn new(x: &Matrix, task: impl Iterator<Item = usize>, labels: Labels) -> Self {
        let task = Categories::from_integers(task.map(|task| Some(task as i64)));
        let row_id = Categories::from_integers((0..x.rows()).map(|row| Some(row as i64)));
        Self {
            inputs: Table::from_f32(x.values().to_vec(), x.rows(), x.columns()).unwrap(),
            task,
            labels,
            row_id,
        }
    }

    /// Tasks of these `sizes`, with a label on every row.
    fn random(sizes: &[usize], width: usize, classifies: bool, random: &mut Random) -> Self {
        let x = normal(sizes.iter().sum(), width, random);
        let labels = match classifies {
            true => Labels::Classes(Categories::from_integers(
                (0..x.rows()).map(|row| Some([0, 0, 1, 2][row % 4])),
            )),
            false => Labels::Numbers(x.iter_rows().map(|row| f64::from(row[0]) + random.normal()).collect()),
        };
        Self::new(
            &x,
            sizes.iter().enumerate().flat_map(|(task, &size)| std::iter::repeat_n(task, size)),
            labels,
        )
    }

    fn data(&self) -> TaskData<'_> {
        TaskData::new(&self.inputs).task(&self.task).labels(&self.labels)
    }

    /// The model as its file holds it.
    fn fit(&self, class_weight: ClassWeight) -> TaskModel {
        let options = TaskOptions {
            encoder: TaskEncoder::Linear,
            adapt: Adapt::None,
            class_weight,
            ..TaskOptions::default()
        };
        reloaded(fit_tasks(&self.data().row_id(&self.row_id), &options, &Run::new()).unwrap())
    }

    /// Gives about this `share` of the rows another label, and corrects `model`.
    fn relabel(&mut self, share: f64, model: &mut TaskModel, random: &mut Random) {
        let mut is_drawn = std::iter::repeat_with(|| random.uniform() < share);
        match &mut self.labels {
            Labels::Numbers(labels) => {
                labels
                    .iter_mut()
                    .filter(|_| is_drawn.next().unwrap())
                    .for_each(|label| *label = 1.0 - *label);
            }
            Labels::Classes(classes) => {
                let moved = |&code: &u32| Some((i64::from(code) + i64::from(is_drawn.next().unwrap())) % 3);
                *classes = Categories::from_integers(classes.codes().iter().map(moved).collect::<Vec<_>>());
            }
        }
        model.partial_fit(&self.data().row_id(&self.row_id), &Run::new()).unwrap();
        *model = reloaded(model.clone());
    }

    fn as_read_by(&self, model: &TaskModel) -> Labelled {
        let (reader, all) = (&model.shared.reader, (0..self.inputs.rows()).collect::<Vec<_>>());
        let target = model.coding().unwrap().encode(&self.labels).unwrap().dense(&all);
        let labels: Vec<f32> = target
            .iter_rows()
            .map(|row| if row.len() > 1 { crate::linear::argmax(row) as f32 } else { row[0] })
            .collect();
        Labelled::new(reader.preprocessor.transform(&self.inputs).unwrap(), &labels, reader)
    }
}

fn reloaded(model: TaskModel) -> TaskModel {
    let bytes = Model::from(model).to_bytes().unwrap();
    let Model::Tasks(model) = Model::from_bytes(&bytes).unwrap() else { panic!("not a model of tasks") };
    model
}

fn stand_ins(model: &TaskModel) -> Labelled {
    let recall = model.recall().unwrap();
    let mut tasks = model.assignments().tasks().iter().filter_map(|id| recall.task(id)?.labelled);
    let mut all = tasks.next().unwrap();
    tasks.for_each(|task| all.append(&task));
    all
}

fn moments(rows: &Labelled) -> Vec<f32> {
    let joint = rows.inputs.beside(&rows.targets);
    let Moments { weight, x, xx, .. } =
        Moments::of(&joint, &Matrix::zeros(joint.rows(), 0), Some(&rows.weights));
    x.values().iter().chain(xx.values()).map(|sum| (sum / weight) as f32).collect()
}

fn all_groups(rows: &GroupedRows) -> impl Iterator<Item = &RowGroups> {
    rows.tasks.values().map(|task| &task.own).chain([&rows.pool])
}

proptest! {
    #![proptest_config(seeded(24))]

    /// Tasks of 40 rows keep their scatter in 3 columns and share it in 50, and the small classes of the others pool.
    #[test]
    fn stand_ins_have_the_moments_of_the_rows(width in prop::sample::select(vec![3, 50]), classifies: bool, seed: u64) {
        let (mut random, weights) = (Random::new(seed), if classifies { ClassWeight::Balanced } else { ClassWeight::Uniform });
        let sizes = if classifies { &[40, 40, 60, 12, 12, 12, 12, 4, 4, 4, 4, 4][..] } else { &[40, 40, 60, 45] };
        let (first, second) = (Rows::random(sizes, width, classifies, &mut random), Rows::random(&[40, 4, 44], width, classifies, &mut random));
        let mut model = first.fit(weights);
        let mut real = first.as_read_by(&model);
        assert_close(&moments(&stand_ins(&model)), &moments(&real), 2e-3);
        model.partial_fit(&second.data(), &Run::new()).unwrap();
        real.append(&second.as_read_by(&model));
        assert_close(&moments(&stand_ins(&model)), &moments(&real), 2e-3);
    }

    /// Only the scatter is not exact: it is cut off at 0, it leaves out a number that stands out in a small task, and a
    /// task that is left with no group loses its own.
    #[test]
    fn corrected_stand_ins_have_the_moments_of_the_corrected_rows(
        width in prop::sample::select(vec![3, 50]), share in prop::sample::select(vec![0.1, 0.5, 1.0]), classifies: bool, seed: u64,
    ) {
        let mut random = Random::new(seed);
        let mut rows = Rows::random(&[40, 40, 160, 12, 12, 12, 12, 8, 8, 8, 8, 8], width, classifies, &mut random);
        let mut model = rows.fit(ClassWeight::Uniform);
        for _ in 0..3 {
            let earlier = rows.as_read_by(&model);
            rows.relabel(share, &mut model, &mut random);
            let (found, real) = (stand_ins(&model), rows.as_read_by(&model));
            let of_labels = |rows: &Labelled| {
                let Moments { weight, y, xy, .. } = Moments::of(&rows.inputs, &rows.targets, None);
                y.values().iter().chain(xy.values()).map(|sum| (sum / weight) as f32).collect::<Vec<_>>()
            };
            let gap = |rows: &Labelled| squared_distance(&of_labels(rows), &of_labels(&real)).sqrt();
            let share_left = if classifies { 0.01 } else { 0.3 };
            prop_assert!(gap(&found) < share_left * gap(&earlier));
            assert_close(&moments(&found), &moments(&real), 0.1);
        }
    }

    #[test]
    fn no_mean_and_no_stand_in_is_a_row(sizes in prop::collection::vec(1..14usize, 4..30), classifies: bool, seed: u64) {
        let mut random = Random::new(seed);
        let mut rows = Rows::random(&sizes, 8, classifies, &mut random);
        let mut model = rows.fit(ClassWeight::Uniform);
        (0..seed % 3).for_each(|_| rows.relabel(0.3, &mut model, &mut random));
        prop_assert_eq!(stand_ins(&model).inputs.rows(), rows.inputs.rows());
        let (real, labelled) = (rows.as_read_by(&model).inputs, &model.moments.as_ref().unwrap().labelled);
        let mut kept = stand_ins(&model).inputs;
        for groups in all_groups(labelled) {
            kept.append_rows(&groups.means.view().column_range(usize::from(!classifies)..groups.means.columns()).to_matrix());
        }
        (0..sizes.len()).for_each(|task| kept.append_rows(&Matrix::new(1, 8, model.models.retained.means.get(task).to_vec())));
        let found = nearest(&kept, &real, 1);
        prop_assert!((0..kept.rows()).all(|row| found.of(row)[0].1 > 0.01));
        prop_assert!(labelled.tasks.values().flat_map(|task| &task.own.counts).all(|&count| count as usize >= GROUP_ROWS));
    }
}

/// The covariances of a column in which one row stands out are a multiple of that row's deviation.
#[test]
fn a_rare_value_does_not_expose_its_row() {
    for width in [4, 60] {
        let mut x = normal(120, width, &mut Random::new(0));
        (0..120).for_each(|row| x[(row, 0)] = f32::from(row == 17));
        let rows = Rows::new(
            &x,
            (0..120).map(|row| row / 40),
            Labels::Numbers((0..120).map(|row| x[(row, 1)].into()).collect()),
        );
        let model = rows.fit(ClassWeight::Uniform);
        let kept = &model.moments.as_ref().unwrap().labelled;
        let axes: Vec<&Matrix> =
            all_groups(kept).map(|groups| &groups.axes).chain([&kept.shared_axes]).collect();
        assert!(axes.iter().map(|axes| axes.rows()).sum::<usize>() >= width);
        for axes in axes {
            assert_close(product(axes.t(), axes.view()).row(1), &vec![0.0; width + 1], 1e-3);
        }
    }
}

/// The features sum to 0 over the table, so the other groups would give a lone row back.
#[test]
fn the_only_row_of_a_class_is_not_the_table_less_the_rest() {
    let x = normal(61, 8, &mut Random::new(0));
    let rows = Rows::new(
        &x,
        (0..61).map(|row| row % 2),
        Labels::Classes(Categories::from_integers((0..61).map(|row| Some(row / 30)))),
    );
    let model = rows.fit(ClassWeight::Uniform);
    let (lone, drawn) = (rows.as_read_by(&model).inputs.take_rows(&[60]), stand_ins(&model));
    let others: Vec<usize> = (0..61).filter(|&row| drawn.targets[(row, 2)] == 0.0).collect();
    let rest =
        column_means(&drawn.inputs.take_rows(&others), None).into_iter().map(|mean| -60.0 * mean as f32);
    let mut guesses = Matrix::new(1, 8, rest.collect());
    guesses.append_rows(&drawn.inputs);
    assert!(nearest(&lone, &guesses, 1).of(0)[0].1 > 1.0);
}

#[test]
fn the_head_of_a_task_with_one_label_is_not_its_row() {
    let (mut random, sizes) = (Random::new(0), [40, 40, 40, 40, 1]);
    let mut rows = Rows::random(&sizes, 3, false, &mut random);
    let Labels::Numbers(labels) = &mut rows.labels else { unreachable!() };
    labels.iter_mut().enumerate().for_each(|(row, label)| *label += 10.0 * (row / 40) as f64);
    let offsets = rows.fit(ClassWeight::Uniform).models.heads.pop().unwrap();
    assert!(offsets.get(4)[..3] == [0.0; 3] && offsets.get(4)[3] > 0.0 && offsets.get(0)[0] != 0.0);
}
