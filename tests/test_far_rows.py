"""Rows far from those of the fit keep the order that the data shows, and garbled ones get no confidence."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.svm import SVC

import sidelight as sl

pytestmark = pytest.mark.filterwarnings("ignore::sidelight.SidelightWarning")

# The fit's pressures are 40 ± 2. The last two are wild.
PRESSURES = np.array([44, 48.5, 50, 55, 70, 200, 1500, 30_000, 1e12])
LEARNERS = [{}, {"learner": "linear"}, {"learner": "kernel"}, {"learner": "trees"}, {"encoder": "kernel"}]


def pumps(seed, columns=3, rows=500):
    """Return a table, and each row's pressure as it was felt."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    X[:, 0] = 40 + 2 * X[:, 0]
    return X, X[:, 0] + rng.normal(0, 0.8, rows)


def at(pressures, columns=3):
    return np.column_stack([pressures, np.zeros((len(pressures), columns - 1))])


def of_task(kind, rows):
    return {"task": np.arange(rows) % 5 * (rows > 100)} if "Task" in kind.__name__ else {}


def exported(model, path, inputs):
    model.export_onnx(path / "model.onnx")
    return onnxruntime.InferenceSession(path / "model.onnx").run(None, inputs)[-1]


def assert_never_falls(values):
    assert (np.maximum.accumulate(values) - values).max() < 0.005, values


@pytest.mark.parametrize("kind", [sl.SideClassifier, sl.TaskClassifier])
@pytest.mark.parametrize("options", LEARNERS, ids=str)
@pytest.mark.parametrize("limits", [[42.5], [38.5, 41.5]], ids=["two classes", "three"])
def test_the_risk_never_falls_as_the_pressure_rises(kind, options, limits, tmp_path):
    X, felt = pumps(len(limits))
    model = kind(effort=0.5, **options).fit(X, np.digitize(felt, limits), **of_task(kind, 500))
    rows = at(np.r_[PRESSURES, 80 - PRESSURES])
    task = of_task(kind, len(rows))
    found = model.predict_proba(rows, **task)
    assert_never_falls(found[: len(PRESSURES), -1])
    assert_never_falls(found[len(PRESSURES) :, 0])
    assert found[1 : len(PRESSURES), -1].min() > 0.8
    assert model.predict_set(rows, **task)[: len(PRESSURES), -1].all()
    assert_allclose(exported(model, tmp_path, {"X": rows} | task), found, atol=1e-3)
    why = model.explain(rows, **task)
    assert_allclose(softmax(why.base + why.values.sum(axis=1), axis=1), found, atol=1e-3)
    assert (np.abs(why.values[..., -1]).argmax(axis=1)[: len(PRESSURES)] == 0).all()


@pytest.mark.parametrize("columns", [2, 25])
@pytest.mark.parametrize("options", [{}, {"learner": "kernel"}, {"learner": SVC()}], ids=str)
def test_both_ends_can_be_risky(options, columns):
    X, felt = pumps(3, columns)
    model = sl.SideClassifier(effort=0.5, **options).fit(X, np.abs(felt - 40) > 2.5)
    for pressures in (PRESSURES, 80 - PRESSURES):
        assert_never_falls(model.predict_proba(at(pressures, columns))[:, 1])


@pytest.mark.parametrize("learner", ["auto", "kernel", "trees"])
def test_a_class_that_ends_before_the_edge_does_not_come_back(learner):
    X, _ = pumps(4, rows=1000)
    model = sl.SideClassifier(learner=learner, effort=0.5).fit(X, (X[:, 0] > 41.5) & (X[:, 0] < 44))
    assert model.predict_proba(at(PRESSURES[1:]))[:, 1].max() < 0.2


@pytest.mark.parametrize("options", LEARNERS, ids=str)
def test_a_far_cell_in_an_idle_column_leaves_the_order_of_the_others(options):
    X, felt = pumps(5)
    model = sl.SideClassifier(effort=0.5, **options).fit(X, felt > 40)
    for far in (12, -60, 1e5):
        rows = at([37, 40, 43])
        rows[:, 1] = far
        assert (np.diff(model.predict_proba(rows)[:, 1]) > 0).all()


def test_many_sensors_that_rise_together_are_not_garbled():
    rng = np.random.default_rng(6)
    heat = rng.normal(70, 5, 500)
    model = sl.SideClassifier(effort=0.5).fit(heat[:, None] + rng.normal(0, 2, (500, 24)), heat > 76)
    heats = np.array([1, 30, 60, 78, 100, 130, 700])
    assert_never_falls(model.predict_proba(np.outer(heats, np.ones(24)))[:, 1])


def test_a_linear_classifier_keeps_its_own_logits_well_past_the_edges():
    X, felt = pumps(7)
    model = sl.SideClassifier(learner="linear").fit(X, felt + 2 * X[:, 1] + 3 * X[:, 2] ** 2 > 43)
    steps = np.outer([0, 1, 6, 12], [2, -1, 0]) + np.array([40, 0, 0])
    logits = np.diff(np.log(model.predict_proba(steps)), axis=1)[:, 0]
    assert_allclose(logits - logits[0], (logits[1] - logits[0]) * np.array([0, 1, 6, 12]), atol=2e-3)


def test_a_new_wild_value_is_extreme_and_a_sentinel_or_a_known_one_has_no_place(tmp_path):
    X, felt = pumps(8)
    rows = at([np.nan, 9999, 30_000])
    model = sl.SideClassifier(learner="linear").fit(X, felt > 42.5)
    with pytest.warns(
        sl.SidelightWarning, match="column 0 has values very far from those in training; check"
    ):
        model.predict(np.r_[X, rows[2:]])
    gap, sentinel, wild = model.predict_proba(rows)[:, 1]
    assert gap == sentinel < 0.1 < 0.99 < wild
    assert_allclose(exported(model, tmp_path, {"X": rows})[:, 1], [gap, sentinel, wild], atol=1e-4)
    X[:3, 0] = [25_000, 31_000, 47_000]
    found = model.fit(X, felt > 42.5).predict_proba(rows)[:, 1]
    assert found.max() < 0.1
    assert_allclose(exported(model, tmp_path, {"X": rows})[:, 1], found, atol=1e-4)


@pytest.mark.parametrize("kind", [sl.SideRegressor, sl.TaskRegressor])
@pytest.mark.parametrize("options", [{"learner": "kernel"}, {"encoder": "kernel"}], ids=str)
def test_a_kernel_s_number_does_not_fall_back_to_the_mean(kind, options, tmp_path):
    X, felt = pumps(9)
    model = kind(effort=0.5, **options).fit(X, (felt - 40) ** 2, **of_task(kind, 500))
    rows = at(np.r_[PRESSURES[:6], 80 - PRESSURES[:6]])
    task = of_task(kind, len(rows))
    found = model.predict(rows, **task)
    assert (found.reshape(2, 6) >= found.reshape(2, 6)[:, :1]).all()
    assert_allclose(exported(model, tmp_path, {"X": rows} | task), found, rtol=1e-3)
    why = model.explain(rows, **task)
    assert_allclose(why.base + why.values.sum(axis=1), found, rtol=1e-3)


@pytest.mark.parametrize("kind", [sl.SideClassifier, sl.TaskClassifier])
def test_a_far_row_keeps_its_task_and_its_sparse_levels_in_any_batch(kind, tmp_path):
    X, felt = pumps(10, rows=1500)
    site = np.arange(1500) % 149
    frame = pd.DataFrame({"pressure": X[:, 0], "site": [f"s{one}" for one in site]})
    task = of_task(kind, 1500)
    y = felt / 8 + site % 2 + np.arange(1500) % 5 / 3 + 2 * X[:, 1] > 7.5
    model = kind(learner="linear").fit(frame, y, **task)
    frame.loc[::7, "pressure"] = 52
    found = model.predict_proba(frame, **task)
    far_alone = model.predict_proba(frame[::7], **{name: ids[::7] for name, ids in task.items()})
    assert_allclose(found[::7], far_alone, atol=1e-4)
    inputs = {"X": frame[["pressure"]].to_numpy(), "categories": frame[["site"]].to_numpy(object)}
    assert_allclose(exported(model, tmp_path, inputs | task), found, atol=1e-3)
