"""Discrepancies against NumPy, and the choice of tasks against exhaustive search."""

import itertools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist
from sklearn.preprocessing import PolynomialFeatures

import sidelight as sl
from worlds import TALK, circle, standardised


def by_definition(X, task):
    x = np.c_[standardised(X), np.ones(len(X))]
    samples = [x[task == one] for one in np.unique(task)]
    matrix = np.zeros((len(samples),) * 2)
    for (i, a), (j, b) in itertools.combinations(enumerate(samples), 2):
        gram = a.T @ a / len(a) + b.T @ b / len(b) + 1e-3 * np.eye(x.shape[1])
        w = np.linalg.solve(gram, a.mean(0) - b.mean(0))
        matrix[i, j] = matrix[j, i] = max(0, 2 * (1 - np.mean(a @ w <= 0) - np.mean(b @ w >= 0)))
    return matrix


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("hypothesis", ["linear", "quadratic"])
def test_the_training_estimate_is_the_definition(hypothesis, seed):
    rng = np.random.default_rng(seed)
    tasks, columns = rng.integers(2, 70), rng.integers(1, 7)
    task = rng.permutation(np.repeat(np.arange(tasks), rng.integers(40, 110, tasks)))
    X = rng.normal(size=(len(task), columns)) * rng.uniform(0.6, 1.5, (tasks, columns))[task]
    X += rng.normal(0, 0.5, (tasks, columns))[task]
    features = (
        X if hypothesis == "linear" else PolynomialFeatures(include_bias=False).fit_transform(standardised(X))
    )
    found = sl.discrepancy(X * 1e3, task, hypothesis=hypothesis, estimate="training")
    assert np.abs(found.matrix - by_definition(features, task)).mean() < 1e-3
    assert_array_equal(found.matrix, found.matrix.T)


@pytest.mark.parametrize("hypothesis", ["linear", "quadratic", "kernel"])
@pytest.mark.parametrize("estimate", ["auto", "training", "held-out", "graded"])
def test_one_sample_under_two_ids_is_at_no_distance(hypothesis, estimate):
    rng = np.random.default_rng(0)
    sample = rng.normal(size=(60, 4))
    X, task = np.r_[sample, rng.permutation(sample), sample + 2], np.repeat(["a", "b", "c"], 60)
    matrix = sl.discrepancy(X, task, hypothesis=hypothesis, estimate=estimate).matrix
    assert matrix[0, 1] == 0 == matrix[0, 0]
    assert matrix[0, 2] > 0.7


def test_richer_hypotheses_see_more():
    rng = np.random.default_rng(0)
    blob, angle = rng.normal(size=(1500, 2)), rng.uniform(0, 2 * np.pi, 1500)
    ring = np.sqrt(2) * np.c_[np.cos(angle), np.sin(angle)]  # the blob's mean and covariance
    X, task = np.r_[blob, 3 * rng.normal(size=(1500, 2)), ring], np.repeat([0, 1, 2], 1500)
    linear, quadratic, kernel = (
        sl.discrepancy(X, task, hypothesis=name).matrix[0] for name in ("linear", "quadratic", "kernel")
    )
    assert linear[1] < 0.2 < 0.8 < quadratic[1]
    assert kernel[2] > quadratic[2] + 0.4


def test_wide_data_needs_held_out_rows_and_gets_them():
    X, task = np.random.default_rng(0).normal(size=(8 * 40, 200)), np.repeat(np.arange(8), 40)
    X[task == 7, :20] += 2
    alike = np.triu_indices(7, 1)
    assert sl.discrepancy(X, task, estimate="training").matrix[alike].min() == 2
    for estimate in ("held-out", "auto"):
        matrix = sl.discrepancy(X, task, estimate=estimate).matrix
        assert matrix[alike].mean() < 0.6
        assert matrix[7, :7].min() > matrix[alike].max()


def test_the_default_ranks_tasks_that_all_separate():
    level, task = np.arange(10.0), np.repeat(np.arange(10), 100)
    X = np.c_[level[task], np.random.default_rng(0).normal(size=1000)]
    assert sl.discrepancy(X, task, estimate="training").matrix[0, 1:].min() == 2
    found = sl.discrepancy(X, task)
    assert found.estimate == "graded"
    assert (np.diff(found.matrix[0]) > 0).all()


def test_a_matrix_too_large_is_refused_with_its_size():
    with pytest.raises((ValueError, MemoryError), match=r"200000 tasks would take 149\.0 GiB"):
        sl.discrepancy(np.zeros((200_000, 1)), np.arange(200_000))


@pytest.mark.parametrize("seed", range(4))
def test_nearest_selection_finds_the_best_medoids(seed):
    X, _, task = circle(16, 100, seed)
    matrix = sl.discrepancy(X / 10, task, estimate="training").matrix
    plan = sl.select_tasks(X, task, 3, transfer="nearest", estimate="training")
    least = min(matrix[:, chosen].min(1).mean() for chosen in itertools.combinations(range(16), 3))
    assert matrix[:, plan.tasks].min(1).mean() <= 1.02 * least
    assert plan.curve[-1]["discrepancy"] == pytest.approx(matrix[:, plan.tasks].min(1).mean(), abs=1e-3)


def test_weighted_selection_beats_every_random_choice_tried():
    world, rng = circle(150, 100), np.random.default_rng(0)
    plan = sl.select_tasks(world.X, world.task, 12, transfer="weighted")

    def objective(tasks):
        return world.fit(tasks, **TALK).assignments_.bound["objective"]

    assert plan.curve[-1]["objective"] == pytest.approx(objective(plan.tasks), rel=1e-3)
    assert objective(plan.tasks) < min(objective(rng.choice(150, 12, replace=False)) for _ in range(10))
    assert [point["k"] for point in plan.curve] == list(range(1, 13))
    assert (np.diff([point["objective"] for point in plan.curve]) < 0).all()


def test_a_plan_names_rows_and_extends_what_is_labelled():
    X, _, task = circle(40, 60)
    first = sl.select_tasks(X, task, 4, labels_per_task=25)
    assert_array_equal(np.unique(task[first.rows], return_counts=True), [np.sort(first.tasks), [25] * 4])
    more = pickle.loads(pickle.dumps(sl.select_tasks(X, task, 3, labels_per_task=25, labelled=first.tasks)))
    assert set(more.assignments.sources) == {*first.tasks, *more.tasks}
    assert len(more.assignments.sources) == 7
    assert more.curve[0]["k"] == 0
    assert_allclose(more.assignments.weights().sum(1), 1, atol=1e-5)


def test_a_task_with_few_rows_is_a_weak_source():
    task = np.repeat(np.arange(12), [3] * 11 + [100])
    assert sl.select_tasks(np.random.default_rng(0).normal(size=(len(task), 2)), task, 1).tasks == [11]


@pytest.mark.parametrize("transfer", ["auto", "weighted", "nearest"])
@pytest.mark.parametrize("k", [1, 4, 6])
def test_identical_tasks_of_one_row_give_k_distinct_ones(transfer, k):
    assert len(set(sl.select_tasks(np.ones((6, 2)), list("abcdef"), k, transfer=transfer).tasks)) == k


@pytest.mark.parametrize(
    ("task", "k", "options", "message"),
    [
        ("aabbcc", 0, {}, "at least 1"),
        ("aabbcc", 4, {}, "only 3 tasks"),
        ("aabbcc", 3, {"labelled": ["a"]}, "only 2 tasks without labels"),
        ("aabbcc", 1, {"labelled": ["z"]}, '"z"'),
        ("aabbcc", 1, {"rows": "best"}, "chosen"),
        ("aabbcc", 1, {"hypothesis": "cubic"}, "quadratic"),
        (["a", "a", None, "b", "c", "c"], 1, {}, "row 2.*missing"),
        ("aabb", 1, {}, "4 rows but X has 6"),
    ],
)
def test_a_choice_that_cannot_be_made_says_why(task, k, options, message):
    with pytest.raises(ValueError, match=message):
        sl.select_tasks(np.arange(6.0)[:, None], list(task), k, **options)


@pytest.mark.parametrize("columns", [3, 60])
def test_the_map_keeps_the_tasks_layout_whichever_are_sources(columns):
    rng = np.random.default_rng(0)
    places, task = rng.normal(size=(30, 2)), np.repeat(np.arange(30), 300)
    X = places[task] @ np.linalg.qr(rng.normal(size=(columns, 2)))[0].T + rng.normal(size=(9000, columns))
    central = np.argsort(np.linalg.norm(places, axis=1))[:4]
    model = sl.TaskRegressor().fit(X, np.where(np.isin(task, central), X[:, 0], np.nan), task=task)
    for assignments in (model.assignments_, sl.select_tasks(X, task, 4).assignments):
        drawn = np.array([assignments[one].position for one in range(30)])
        assert np.corrcoef(pdist(drawn), pdist(places))[0, 1] > 0.95
