"""Pickles that a release wrote, which must always open and answer as they did.

`python tests/test_pickles.py VERSION` writes the missing ones for a new format version. Never rewrite one.
"""

import json
import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import sidelight as sl

FIXTURES = Path(__file__).with_name("fixtures")
ROW = np.arange(96)


def scattered(column):
    """Numbers from −1 to 1 by integer arithmetic, so that they are the same in every release."""
    return (ROW * ROW * (2 * column + 3) + ROW * (7 * column + 11) + 5 * column) % 101 / 50 - 1


STORE = ROW % 8
X = pd.DataFrame(
    {
        "size": scattered(0) + STORE / 4,
        "price": np.where(ROW % 7 == 0, np.nan, 1e3 * scattered(1)),
        "colour": np.array(["red", "green", "blue", None, "red"])[ROW % 5],
    }
)
TRUTH = scattered(0) + scattered(1) ** 2
SIDE = TRUTH + 0.1 * scattered(2)
NUMBERS = np.where(STORE < 3, 10 * TRUTH, np.nan)
CLASSES = np.where(STORE < 3, np.where(TRUTH > 0.3, "high", "low"), None)


def fitted_encoder():
    return sl.SideEncoder("multi-task", encoder=sl.encoders.Dense([6, 3]), epochs=20).fit(X, side=SIDE)


# For each kind: the estimator, its rows, its labels and the other arguments of fit.
KINDS = {
    "side-classifier": (lambda: sl.SideClassifier(effort=0.2), X, CLASSES, {"side": SIDE}),
    "side-regressor": (
        lambda: sl.SideRegressor(sl.patterns.Direct(), effort=0.2),
        X,
        NUMBERS,
        {"side": SIDE},
    ),
    "side-encoder": (fitted_encoder, X, None, {"side": SIDE}),
    "tasks-classifier": (sl.TaskClassifier, X, CLASSES, {"task": STORE}),
    "tasks-regressor": (
        lambda: sl.TaskRegressor(retain_rows=False, task_column="store"),
        X.assign(store=STORE),
        NUMBERS,
        {},
    ),
    "tasks-with-side": (
        lambda: sl.TaskClassifier(encoder="linear", pattern="direct", retain_rows=True),
        X,
        CLASSES,
        {"task": STORE, "side": SIDE},
    ),
    "tasks-with-encoder": (
        lambda: sl.TaskRegressor("pooled", encoder=fitted_encoder().encoder_),
        X,
        NUMBERS,
        {"task": STORE},
    ),
}


def answers(model, kind):
    _, rows, _, arguments = KINDS[kind]
    method = next(name for name in ("predict_proba", "predict", "transform") if hasattr(model, name))
    return getattr(model, method)(rows, **({"task": STORE} if "task" in arguments else {}))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("*/*.pickle")), ids=lambda p: f"{p.parent.name}-{p.stem}"
)
def test_a_pickle_answers_as_it_did_and_goes_on_learning(path):
    model, (_, rows, labels, arguments) = pickle.loads(path.read_bytes()), KINDS[path.stem]
    expected = json.loads(path.with_suffix(".json").read_text())
    for same in (model, pickle.loads(pickle.dumps(model))):
        assert_allclose(answers(same, path.stem), expected, rtol=1e-3, atol=1e-3)
    assert np.shape(answers(clone(model).fit(rows, labels, **arguments), path.stem)) == np.shape(expected)
    if hasattr(model, "partial_fit"):
        task = {"task": STORE} if "task" in arguments else {}
        assert len(model.admit(rows, **task)) == 8
        assert model.partial_fit(rows, np.roll(labels, 3), **task).assignments_[4].labels == 12


@pytest.mark.parametrize("version", [1, 2])
def test_each_kind_has_a_pickle_of_each_format(version):
    assert {path.stem for path in FIXTURES.glob(f"format-{version}/*.pickle")} == set(KINDS)


if __name__ == "__main__":
    folder = FIXTURES / f"format-{int(sys.argv[1])}"
    folder.mkdir(parents=True, exist_ok=True)
    for kind, (make, rows, labels, arguments) in KINDS.items():
        if not (path := folder / f"{kind}.pickle").exists():
            model = make().fit(rows, labels, **arguments)
            path.write_bytes(pickle.dumps(model))
            path.with_suffix(".json").write_text(json.dumps(answers(model, kind).round(5).tolist()) + "\n")
