"""A first partial_fit may name classes that have no label yet, as in scikit-learn."""

import pickle

import numpy as np
import pytest

import sidelight as sl

ROWS = 240
X = np.random.default_rng(0).normal(size=(ROWS, 3))
KINDS = {"side": (sl.SideClassifier, {}), "tasks": (sl.TaskClassifier, {"task": np.arange(ROWS) % 3})}


def at(by_row, rows):
    return {name: values[rows] for name, values in by_row.items()}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("classes", [[0, 1], ["high", "low", "middle"]], ids=["two", "three"])
def test_the_first_labels_may_all_be_alike(kind, classes):
    estimator, tasks = KINDS[kind]
    y = np.array(classes)[np.digitize(X[:, 0], np.linspace(-1.5, 1.5, len(classes) + 1)[1:-1])]
    alike = np.flatnonzero(y == classes[1])
    model = estimator(effort=0.3, n_jobs=1, random_state=0)
    for rows in (alike[:1], alike[1:30]):
        model.partial_fit(X[rows], y[rows], classes=classes, **at(tasks, rows))
        assert model.classes_.tolist() == classes
        assert (model.predict(X[rows], **at(tasks, rows)) == classes[1]).all()
    # Thirty labels of one class leave the others some chance, as Laplace's rule does.
    seen = pickle.loads(pickle.dumps(model)).predict_proba(X[alike], **at(tasks, alike))[:, 1]
    assert 0.75 < seen.mean() < 0.9999

    rest = np.setdiff1d(np.arange(ROWS), alike[:30])
    assert model.partial_fit(X[rest], y[rest], **at(tasks, rest)).score(X, y, **tasks) > 0.9


@pytest.mark.parametrize("kind", KINDS)
def test_a_class_without_labels_has_a_column_and_little_probability(kind):
    estimator, tasks = KINDS[kind]
    y = np.where(X[:, 0] > 0, 3.0, 1.0)
    model = estimator(effort=0.3, n_jobs=1, class_weight="balanced")
    model.partial_fit(X, y, classes=[1, 2, 3], **tasks)
    assert model.classes_.tolist() == [1, 2, 3]
    assert model.predict_proba(X, **tasks)[:, 1].mean() < 0.05
    assert model.score(X, y, **tasks) > 0.95
