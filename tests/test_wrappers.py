"""Weighted transfer, centring and self-training around learners that have no closed form."""

import pickle

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

import sidelight as sl
from sidelight import encoders

QUICK = {"effort": 0.5, "n_jobs": 1}
NETWORK = {"encoder": encoders.Dense([16]), "epochs": 60, "learning_rate": 0.01}


def two_regions(rng, tasks=12, rows=80):
    """Tasks whose inputs tell their region only on average, and regions with opposite rules."""
    task = np.repeat(np.arange(tasks), rows)
    region = np.where(task % 2, 1.0, -1.0)
    X = rng.normal(size=(len(task), 2)) + np.outer(0.6 * region, [1, 0])
    return X, region * X[:, 1], task


def test_nearest_transfer_is_the_learner_on_the_nearest_source():
    rng = np.random.default_rng(0)
    X, y, task = two_regions(rng, rows=300)
    y = y + rng.normal(0, 0.1, len(y))
    model = sl.TaskRegressor("nearest", learner=LinearRegression(), adapt="none", **QUICK)
    model.fit(X, np.where(task < 4, y, np.nan), task=task)
    for target in (6, 7):
        source = task == target % 2
        expected = LinearRegression().fit(X[source], y[source]).predict(X[task == target])
        assert_allclose(model.predict(X[task == target], task=task[task == target]), expected, atol=0.05)


@pytest.mark.parametrize(
    "options",
    [{"learner": "trees"}, {"learner": LinearRegression()}, NETWORK],
    ids=["trees", "foreign", "dense"],
)
def test_weighted_transfer_wraps_any_learner(options):
    X, y, task = two_regions(np.random.default_rng(0))
    new = task >= 6

    def score(transfer):
        model = sl.TaskRegressor(transfer, adapt="none", **options, **QUICK)
        return model.fit(X, np.where(new, np.nan, y), task=task).score(X[new], y[new], task=task[new])

    # One model for all knows a row's region only from its first input, which allows an R² of 0.27.
    assert score("pooled") < 0.35
    assert score("weighted") > 0.7


def test_the_learner_s_features_do_not_flatter_the_held_out_score():
    rng = np.random.default_rng(0)
    X, _, task = two_regions(rng, tasks=8)
    model = sl.TaskRegressor("weighted", learner="trees", **QUICK).fit(X, rng.normal(size=len(X)), task=task)
    assert max(one["score"] for one in model.search_.candidates) < 0.02


def shifted(rng, tasks=16, rows=60):
    """Each task's sensors have their own offsets, which say nothing of the class."""
    task = np.repeat(np.arange(tasks), rows)
    signal = rng.normal(size=(len(task), 2))
    return signal + rng.normal(0, 2, (tasks, 2))[task], signal[:, 0] * signal[:, 1] > 0, task


@pytest.mark.parametrize("learner", ["trees", KNeighborsClassifier(9)], ids=["trees", "foreign"])
def test_centring_wraps_any_learner(learner):
    X, y, task = shifted(np.random.default_rng(0))
    new = task >= 8

    def score(adapt):
        model = sl.TaskClassifier(learner=learner, adapt=adapt, **QUICK)
        return model.fit(X, np.where(new, np.nan, y), task=task).score(X[new], y[new], task=task[new])

    assert score("none") < 0.65
    assert score("auto") > 0.8


def test_self_training_wraps_any_learner():
    # Each of eight columns tells the class with an accuracy of 0.84. On few labels, a tree reads one or two.
    def gain(seed):
        rng = np.random.default_rng(seed)
        y, task = rng.integers(2, size=2000), np.arange(1000) // 125
        X = rng.normal(size=(2000, 8)) + (2 * y - 1)[:, None]
        labels = np.where(np.arange(1000) % 125 < 5, y[:1000], np.nan)

        def score(adapt):
            model = sl.TaskClassifier(learner=DecisionTreeClassifier(), adapt=adapt, **QUICK)
            # The pooled model has no task's centring.
            model.fit(X[:1000], labels, task=task)
            return np.mean(model.predict(X[1000:], pooled=True) == y[1000:])

        return score("auto") - score("none")

    assert np.mean([gain(seed) for seed in range(6)]) > 0.03


def test_a_wrapped_learner_is_saved_exported_refitted_and_updated(tmp_path):
    X, y, task = two_regions(np.random.default_rng(0))
    labels = np.where(task < 4, y, np.nan)
    model = sl.TaskRegressor("weighted", learner="trees", **QUICK).fit(X, labels, task=task)
    predicted = model.predict(X, task=task)

    model.save(tmp_path / "model.safetensors")
    loaded = sl.load(tmp_path / "model.safetensors")
    assert_allclose(loaded.predict(X, task=task), predicted)
    again = sl.TaskRegressor(**model.recipe_).fit(X, labels, task=task)
    assert_allclose(again.predict(X, task=task), predicted, atol=1e-4)

    why = model.explain(X[:20], task=task[:20])
    assert_allclose(why.base + why.values.sum(axis=1), predicted[:20], atol=1e-3)

    model.export_onnx(tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    exported = session.run(None, {"X": X, "task": task})[0]
    assert np.quantile(np.abs(exported.ravel() - predicted), 0.99) < 1e-3

    later_X, later_y, later_task = two_regions(np.random.default_rng(1), tasks=2)
    loaded.partial_fit(later_X, task=later_task + 100)
    assert loaded.score(later_X, later_y, task=later_task + 100) > 0.6


def test_options_of_training_reach_a_task_model_s_network():
    X, y, task = two_regions(np.random.default_rng(0), tasks=4)
    y = np.abs(X[:, 1])

    def score(epochs):
        options = NETWORK | {"epochs": epochs, "adapt": "none", "transfer": "pooled"}
        return sl.TaskRegressor(**options, **QUICK).fit(X, y, task=task).score(X, y, task=task)

    assert score(1) < 0.6
    assert score(60) > 0.9


def test_a_task_model_keeps_to_intervals_and_a_time_limit():
    X, y, task = two_regions(np.random.default_rng(0))
    model = sl.TaskRegressor(time_limit=1e-9, **QUICK).fit(X, y, task=task)
    dropped = [one["dropped"] for one in model.search_.candidates]
    assert dropped[0] is None
    assert "the time limit came first" in dropped

    quick = sl.TaskRegressor(**model.recipe_ | {"intervals": False}).fit(X, y, task=task)
    assert_allclose(quick.predict(X, task=task), model.predict(X, task=task), atol=1e-3)
    with pytest.raises(ValueError, match="intervals off"):
        quick.predict_interval(X, task=task)


def test_a_pytorch_module_learns_with_tasks(tmp_path):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    module = torch.nn.Sequential(torch.nn.Linear(2, 16), torch.nn.ReLU())
    X, _, task = two_regions(np.random.default_rng(0), tasks=4)
    y = np.abs(X[:, 1]) + task
    model = sl.TaskRegressor(encoder=module, epochs=20, learning_rate=0.01, **QUICK).fit(X, y, task=task)
    predicted = model.predict(X, task=task)
    assert np.std(predicted - y) < 0.3

    model.save(tmp_path / "model.safetensors")
    for same in (pickle.loads(pickle.dumps(model)), sl.load(tmp_path / "model.safetensors", encoder=module)):
        assert_allclose(same.predict(X, task=task), predicted, atol=1e-5)


@pytest.mark.parametrize("transfer", ["auto", "weighted"])
def test_trees_are_wrapped_on_a_network_that_side_data_has_trained(transfer):
    rng = np.random.default_rng(0)
    X, _, task = two_regions(rng, tasks=6)
    y = np.abs(X[:, 1])
    model = sl.TaskRegressor(transfer, learner="trees", **NETWORK, **QUICK)
    model.fit(X, np.where(task < 4, y, np.nan), task=task, side=y + rng.normal(0, 0.1, len(y)))
    assert not any(one["dropped"] for one in model.search_.candidates)
    assert model.score(X, y, task=task) > 0.85
