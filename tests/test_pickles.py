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
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge

import sidelight as sl

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")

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


WORDS = np.array(["slow", "leaks", "quiet", "rattles", "runs hot"])
RAW = X.assign(
    note=[f"the pump {WORDS[row % 5]} and then it {WORDS[row * row % 7 % 5]} at {row}" for row in ROW],
    day=pd.Timestamp("2024-01-01") + pd.to_timedelta(5 * ROW, unit="D"),
)
WIDE = sparse.csr_array((1 + scattered(0), (ROW, 500 * (ROW % 9))), shape=(96, 5000))
DETAILS = {"task": STORE, "row_id": ROW, "time": ROW, "sample_weight": 1 + ROW % 3}
TEXT = {"note": "text"}
LISTS = X.assign(profile=list(np.column_stack([scattered(1) ** 2, scattered(3), scattered(4)])))
# Format 1 had no such models. Those that are "updated" get their last third by partial_fit.
LATER_KINDS = {
    "side-text": (lambda: sl.SideRegressor(column_types=TEXT), RAW, 10 * TRUTH, {}),
    "side-sparse": (sl.SideRegressor, WIDE, ROW % 9 + TRUTH, {}),
    "side-trees": (lambda: sl.SideClassifier(learner="trees"), X, ROW % 3, {}),
    "side-learner": (lambda: sl.SideRegressor(learner=Ridge()), X, 100 + NUMBERS, {}),
    "tasks-learner": (lambda: sl.TaskClassifier(learner=LogisticRegression()), X, CLASSES, {"task": STORE}),
    "tasks-text": (lambda: sl.TaskClassifier(column_types=TEXT), RAW, CLASSES, {"task": STORE}),
    "side-lists": (sl.SideRegressor, LISTS, NUMBERS, {}),
    "tasks-penalty": (
        lambda: sl.TaskRegressor("pooled", encoder="linear", adapt="none", penalty=0.5),
        X,
        NUMBERS,
        {"task": STORE},
    ),
    "tasks-updated": (sl.TaskRegressor, X, NUMBERS, DETAILS),
    "tasks-updated-with-rows": (lambda: sl.TaskRegressor(retain_rows=True), X, NUMBERS, DETAILS),
    "tasks-updated-weighted": (
        lambda: sl.TaskClassifier("weighted", encoder="linear", adapt="none"),
        X[["size"]],
        np.where(STORE < 6, TRUTH > 0.3, np.nan),
        {"task": STORE},
    ),
}
# Format 2 had no such models.
LATEST_KINDS = {
    "tasks-columns": (
        lambda: sl.TaskRegressor(task_column=["region", "store"]),
        X.assign(region=STORE % 2, store=STORE),
        np.where(STORE < 6, 10 * TRUTH + 8 * (STORE % 2), np.nan),
        {},
    ),
    "tasks-distilled": (
        lambda: sl.TaskRegressor(pattern="distillation", effort=0.2),
        X,
        NUMBERS,
        {"task": STORE, "side": SIDE, "groups": ROW // 16},
    ),
    "side-amounts": (lambda: sl.SideRegressor(distribution="tweedie"), X, np.maximum(NUMBERS, 0), {}),
    "side-favours": (lambda: sl.SideClassifier(scoring="f1"), X, TRUTH > 0.9, {}),
    "side-updated": (sl.SideRegressor, X, NUMBERS, {"side": SIDE, "row_id": ROW}),
    "side-updated-with-rows": (
        lambda: sl.SideRegressor(retain_rows=True),
        X,
        NUMBERS,
        {"side": SIDE, "row_id": ROW, "groups": ROW // 2},
    ),
}
ALL_KINDS = KINDS | LATER_KINDS | LATEST_KINDS


def fitted(kind):
    make, rows, labels, arguments = ALL_KINDS[kind]
    if "updated" not in kind:
        return make().fit(rows, labels, **arguments)
    model = make()
    for part in (slice(64), slice(64, None)):
        model.partial_fit(rows[part], labels[part], **{name: own[part] for name, own in arguments.items()})
    return model


def ask(model, kind, methods):
    """The answer of the first of these methods that the model has."""
    _, rows, _, arguments = ALL_KINDS[kind]
    method = next(name for name in methods if hasattr(model, name))
    return getattr(model, method)(rows, **({"task": STORE} if "task" in arguments else {}))


def answers(model, kind):
    return ask(model, kind, ["predict_proba", "predict", "transform"])


def details(model, kind):
    """The intervals or sets of the first rows, and their explanations."""
    explained = ask(model, kind, ["explain"]).values[:16]
    return {
        "intervals": ask(model, kind, ["predict_interval", "predict_set"])[:16].astype(float),
        "explanations": explained[:, ::500] if kind == "side-sparse" else explained,
    }


def in_folder(pattern):
    paths = sorted(FIXTURES.glob(pattern))
    return pytest.mark.parametrize("path", paths, ids=lambda path: f"{path.parent.name}-{path.stem}")


@in_folder("*/*.pickle")
def test_a_pickle_answers_as_it_did_and_goes_on_learning(path):
    model, (_, rows, labels, arguments) = pickle.loads(path.read_bytes()), ALL_KINDS[path.stem]
    expected = json.loads(path.with_suffix(".json").read_text())
    for same in (model, pickle.loads(pickle.dumps(model))):
        assert_allclose(answers(same, path.stem), expected, rtol=1e-3, atol=1e-3)
    assert np.shape(answers(clone(model).fit(rows, labels, **arguments), path.stem)) == np.shape(expected)
    time = {"time": 100 + ROW} if "time" in arguments else {}
    later = None if labels is None else np.roll(labels, 3)
    if not hasattr(model, "admit"):
        model.partial_fit(rows, later)
        assert labels is None or not np.array_equal(answers(model, path.stem), answers(same, path.stem))
        return
    task = {"task": STORE} if "task" in arguments else {}
    assert len(model.admit(rows, **task)) == 8
    store = (0, 4) if path.stem == "tasks-columns" else 4
    before = model.assignments_[store].labels
    model.partial_fit(rows, later, **task, **time)
    assert model.assignments_[store].labels == before + 12


@in_folder("*/tasks-penalty.pickle")
def test_a_stored_penalty_fits_the_same_model_again(path):
    model, (_, rows, labels, arguments) = pickle.loads(path.read_bytes()), ALL_KINDS[path.stem]
    expected = json.loads(path.with_suffix(".json").read_text())
    again = clone(model).fit(rows, labels, **arguments)
    assert_allclose(answers(again, path.stem), expected, atol=0.02)


@in_folder("*/*.details.json")
def test_a_pickle_explains_and_gives_intervals_as_it_did(path):
    kind = path.name.removesuffix(".details.json")
    model = pickle.loads(path.with_name(f"{kind}.pickle").read_bytes())
    for same in (model, pickle.loads(pickle.dumps(model))):
        found = details(same, kind)
        for name, expected in json.loads(path.read_text()).items():
            assert_allclose(found[name], expected, rtol=1e-3, atol=1e-3, err_msg=name)


@pytest.mark.parametrize(("version", "kinds"), [(1, KINDS), (2, KINDS | LATER_KINDS), (3, ALL_KINDS)])
def test_each_kind_has_a_pickle_of_each_format(version, kinds):
    assert {path.stem for path in FIXTURES.glob(f"format-{version}/*.pickle")} == set(kinds)


if __name__ == "__main__":
    folder = FIXTURES / f"format-{int(sys.argv[1])}"
    folder.mkdir(parents=True, exist_ok=True)
    for kind in ALL_KINDS:
        if not (path := folder / f"{kind}.pickle").exists():
            model = fitted(kind)
            path.write_bytes(pickle.dumps(model))
            path.with_suffix(".json").write_text(json.dumps(answers(model, kind).round(5).tolist()) + "\n")
        if "encoder" not in kind and not path.with_suffix(".details.json").exists():
            found = details(pickle.loads(path.read_bytes()), kind)
            rounded = {name: values.round(5).tolist() for name, values in found.items()}
            path.with_suffix(".details.json").write_text(json.dumps(rounded) + "\n")
