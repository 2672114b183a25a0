"""The side estimators' options, attributes and files."""

import dataclasses
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss

import sidelight as sl
from sidelight import _native, patterns

ROWS = 150
RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(ROWS, 6))).add_prefix("x")
SIDE = pd.DataFrame({"depth": X.x0 + X.x1, "reward": 1.0 * (X.x2 > 0), "id": np.arange(ROWS)})
CLASSES = np.array(["deep", "shallow"], object)[(SIDE.depth < 0).astype(int)]
Y = np.where(np.arange(ROWS) < 40, CLASSES, None)
NUMBERS = np.where(np.arange(ROWS) < 40, SIDE.depth, np.nan)

PATTERNS = [
    patterns.Direct(columns=["depth"], with_inputs=True),
    patterns.MultiTask(clusters=4, columns=[0], weight=0.5),
    patterns.MultiView(columns="depth"),
    patterns.MultiViewPrediction(columns=["depth"]),
    patterns.Similarity(columns=["id"], similar=np.argsort(SIDE.depth.to_numpy()).reshape(-1, 2)),
    patterns.SlowFeatures(),
    patterns.Distance(columns=["depth"]),
    patterns.Transformation(variant="consistent", columns=["reward"], magnitude=True),
    patterns.LabelDistance(costs=np.array([[0, 1], [5, 0]]), classes=["shallow", "deep"]),
    patterns.Irrelevance(columns=["reward"]),
    patterns.Slack(cost=2.0),
    patterns.Distillation(temperature=2.0),
    patterns.Propagation(neighbours=5, columns=["depth"]),
    patterns.RoboticPriors(action=["depth"]),
    [patterns.MultiTask(columns=["depth"], slice=slice(2)), patterns.Distance(columns=[1], slice=(2, 4))],
]


@pytest.mark.parametrize("pattern", PATTERNS, ids=lambda pattern: type(pattern).__name__)
def test_the_recipe_of_any_pattern_refits_its_model(pattern):
    model = sl.SideClassifier(pattern, encoder="linear", effort=0.05).fit(X, Y, side=SIDE)
    again = sl.SideClassifier(**model.recipe_).fit(X, Y, side=SIDE)
    assert again.search_ is None
    assert_allclose(again.predict_proba(X), model.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("kind", [*patterns.Pattern.__subclasses__(), *sl.encoders.Encoder.__subclasses__()])
def test_python_has_each_option_of_the_core_with_its_default(kind):
    parse = _native.parse_pattern if issubclass(kind, patterns.Pattern) else _native.parse_encoder
    core = json.loads(parse(kind.name))
    ours = json.loads(json.dumps(dataclasses.asdict(kind())))
    assert set(core) - {"name", "kind"} <= set(ours)
    assert {name: value or None for name, value in ours.items()} == {n: core.get(n) or None for n in ours}


@pytest.mark.parametrize(
    ("kind", "labels", "method"),
    [
        (sl.SideClassifier, Y, "predict_proba"),
        (sl.SideRegressor, NUMBERS, "predict"),
        (sl.SideEncoder, None, "transform"),
    ],
)
def test_a_loaded_model_predicts_and_refits_as_auto_chose(kind, labels, method, tmp_path):
    model = kind(effort=0.3).fit(X, labels, side=SIDE[["depth"]])
    expected = getattr(model, method)(X)
    model.save(tmp_path / "model")
    loaded = sl.load(tmp_path / "model")
    assert type(loaded) is kind
    assert_array_equal(getattr(loaded, method)(X[X.columns[::-1]]), expected)
    assert_allclose(getattr(loaded.fit(X, labels, side=SIDE[["depth"]]), method)(X), expected, atol=1e-4)


def test_the_head_of_an_encoder_with_dropout_minimises_the_loss_under_that_dropout():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 8))
    y = np.where(np.arange(400) < 40, X[:, 0] + X[:, 1] > 0, np.nan)
    encoder = sl.encoders.Dense([16], dropout=0.5)
    options = {"procedure": "decoupled", "epochs": 5, "penalty": 1e-3, "intervals": False}
    model = sl.SideClassifier("multi-task", encoder=encoder, **options).fit(X, y, side=X[:, :2])
    units = model.encoder_.transform(X)
    head = LinearRegression().fit(units, np.diff(np.log(model.predict_proba(X))).ravel())

    copies = np.tile(np.arange(40), 200)
    dropped = 2 * units[copies] * (rng.random((len(copies), 16)) < 0.5)
    best = LogisticRegression(C=1000, max_iter=1000).fit(dropped, y[copies])
    least_loss = log_loss(y[copies], best.predict_proba(dropped))
    # A head that is fitted without dropout has five times that loss.
    assert log_loss(y[copies], expit(head.predict(dropped))) < 1.1 * least_loss


def test_the_search_says_what_it_tried():
    search = sl.SideClassifier(effort=0.3).fit(X, Y, side=SIDE[["depth"]]).search_
    assert len(pd.DataFrame(search.candidates).dropna(subset="score")) > 2
    assert all(candidate["name"] in str(search) for candidate in search.candidates)


@pytest.mark.parametrize("given_as", ["class_weight", "sample_weight"])
@pytest.mark.parametrize("weight", [1, 9])
def test_weights_give_scikit_learns_weighted_logistic_regression(given_as, weight):
    weights, scaled = np.where(CLASSES == "deep", weight, 1), (X - X.mean()) / X.std(ddof=0)
    by_class, by_row = ({"deep": weight}, None) if given_as == "class_weight" else (None, weights)
    model = sl.SideClassifier("none", encoder="linear", penalty=1.0, class_weight=by_class)
    # With a column of weights for each of two classes, the penalty is 2 / C.
    peer = LogisticRegression(C=2, tol=1e-10).fit(scaled[:40], CLASSES[:40], weights[:40])
    found = model.fit(X, Y, sample_weight=by_row).predict_proba(X)
    assert_allclose(found, peer.predict_proba(scaled), atol=2e-3)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"pattern": "multitasking"}, ValueError, "multi-task"),
        ({"pattern": 3}, TypeError, "sidelight.patterns"),
        ({"pattern": patterns.Direct(columns=["height"])}, ValueError, "height"),
        ({"pattern": patterns.MultiTask(clusters=-1)}, ValueError, "pattern"),
        ({"procedure": "together"}, ValueError, "procedure.*simultaneous"),
        ({"encoder": "conv"}, ValueError, "needs images"),
        ({"epochs": 2.5}, ValueError, "epochs"),
        ({"learning_rate": np.nan}, ValueError, "learning_rate"),
        ({"class_weight": {"medium": 2}}, ValueError, "medium"),
        ({"scoring": len}, TypeError, "GridSearchCV"),
        ({"pattern": "none", "encoder": "dense", "learning_rate": 1e9}, ValueError, "diverged"),
    ],
)
def test_a_bad_option_is_named(options, error, message):
    with pytest.raises(error, match=message):
        sl.SideClassifier(**options).fit(X, Y, side=SIDE)


def test_files_that_cannot_be_read_or_written(tmp_path):
    path = tmp_path / "model"
    with pytest.raises(NotFittedError):
        sl.SideRegressor().save(path)
    with pytest.raises(FileNotFoundError):
        sl.load(path)
    model = sl.SideRegressor("none", encoder="linear").fit(X, NUMBERS)
    with pytest.raises(FileNotFoundError):
        model.save(tmp_path / "no folder" / "model")
    model.save(path)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(ValueError, match="truncated"):
        sl.load(path)
