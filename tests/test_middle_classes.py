"""Classes that lie between others, which least squares on one-hot labels would mask."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import sidelight as sl

QUICK = {"encoder": "linear", "adapt": "none", "n_jobs": 1, "random_state": 0}


def grades(count, columns):
    """Grades that cut a sum of the inputs and the columns' effects. The last third of the rows is unknown."""
    rng = np.random.default_rng(0)
    pair = np.tile(rng.permutation(6 * 8), (18, 1)).T.ravel()
    task = pd.DataFrame({"store": pair // 8, "brand": pair % 8})[columns]
    if len(columns) == 1:
        task = task.sample(frac=1, random_state=0, ignore_index=True)
    X = rng.normal(size=(len(task), 2))
    sales = 1.5 * X[:, 0] + sum(rng.normal(0, 2, 8)[task[name]] for name in columns)
    sales += rng.normal(0, 0.5, len(task))
    y = np.digitize(sales, np.quantile(sales, np.arange(1, count) / count))
    return X, y, task, np.arange(len(task)) < 2 * len(task) // 3


@pytest.mark.parametrize(
    ("count", "columns"), [(3, ["store", "brand"]), (5, ["store", "brand"]), (4, ["brand"])]
)
def test_grades_come_near_a_logistic_regression_on_one_hot_tasks(count, columns):
    X, y, task, known = grades(count, columns)
    model = sl.TaskClassifier(**QUICK).fit(X[known], y[known], task=task[known])
    one_hot = np.c_[X, pd.get_dummies(task.astype(str))]
    peer = LogisticRegression(C=10, max_iter=1000).fit(one_hot[known], y[known])
    loss = log_loss(y[~known], model.predict_proba(X[~known], task=task[~known]))
    assert loss < log_loss(y[~known], peer.predict_proba(one_hot[~known])) + 0.15


def test_the_file_the_recipe_the_graph_and_explanations_mix_the_classes_too(tmp_path):
    X, y, task, known = grades(3, ["store", "brand"])
    model = sl.TaskClassifier(n_jobs=1, random_state=0).fit(X[known], y[known], task=task[known])
    assert all("mixing" in calibration for calibration in model.recipe_["blend"]["calibrations"])
    again = sl.TaskClassifier(**model.recipe_, random_state=0).fit(X[known], y[known], task=task[known])
    X, task = X[::40], task[::40]
    expected = model.predict_proba(X, task=task)
    assert_allclose(again.predict_proba(X, task=task), expected, atol=0.01)

    model.save(tmp_path / "model.safetensors")
    assert_allclose(sl.load(tmp_path / "model.safetensors").predict_proba(X, task=task), expected)

    model.export_onnx(tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    given = {"X": X, "task": task.astype(str).to_numpy(object)}
    assert_allclose(session.run(["probabilities"], given)[0], expected, atol=1e-3)

    found = model.explain(X, task=task)
    assert_allclose(softmax(found.base + found.values.sum(axis=1), axis=1), expected, atol=1e-3)


def test_a_linear_model_credits_a_column_with_what_it_does_to_the_logits():
    X, y, task, _ = grades(3, ["store", "brand"])
    model = sl.TaskClassifier(**QUICK, learner="ridge").fit(X, y, task=task)
    rows, task = np.array([[0.0, 1.0], [0.5, 1.0]]), task.iloc[[0, 0]]
    change = np.diff(np.log(model.predict_proba(rows, task=task)), axis=0)[0]
    credited = np.diff(model.explain(rows, task=task).values[:, 0], axis=0)[0]
    assert_allclose(credited - credited.mean(), change - change.mean(), atol=1e-3)
