"""Gaussian processes, trees and scikit-learn's estimators as the learner, and positive labels."""

import pickle

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import sidelight as sl

TASK = np.arange(600) % 12


def table(rows, seed=0):
    """Steps, a set of levels and a gap decide the label, and no line follows them."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 4)), columns=list("abcd"))
    X["town"] = rng.choice(list("pqrstuvw"), rows)
    X.loc[rng.random(rows) < 0.2, "c"] = np.nan
    truth = 2.0 * ((X.a > 0) & X.town.isin(["p", "s", "v"])) + 1.5 * (X.b.abs() > 1) + X.c.isna()
    return X, truth.to_numpy() + 0.2 * rng.normal(size=rows) - 1


def few(y, count):
    return np.where(np.arange(len(y)) < count, y, np.nan)


@pytest.mark.parametrize("learner", ["trees", "auto"])
def test_trees_match_scikit_learns_on_steps_levels_and_gaps(learner):
    (X, y), (new, truth) = table(600), table(2000, 1)
    # How well a step is placed depends on the bins, so the peer has as many.
    peer = HistGradientBoostingRegressor(max_bins=63).fit(X.astype({"town": "category"}), y)
    expected = peer.score(new.astype({"town": "category"}), truth)
    assert sl.SideRegressor(learner=learner).fit(X, y).score(new, truth) > expected - 0.02
    assert (
        sl.TaskRegressor(learner=learner).fit(X, y, task=TASK).score(new, truth, pooled=True)
        > expected - 0.06
    )


def test_a_process_finds_the_few_columns_that_matter():
    X = np.random.default_rng(0).normal(size=(2080, 30))
    y = X[:, 0] + X[:, 1] + np.sin(2 * X[:, 0])
    scores = [
        sl.SideRegressor(learner=learner).fit(X[:1080], few(y[:1080], 80)).score(X[1080:], y[1080:])
        for learner in ("kernel", "linear")
    ]
    assert 1 - scores[0] < 0.5 * (1 - scores[1])


@pytest.mark.parametrize("pattern", ["auto", "direct", "distillation"])
@pytest.mark.parametrize(
    "learner", ["trees", "kernel", RandomForestRegressor(20, min_samples_leaf=3)], ids=str
)
def test_any_learner_gains_from_side_data(learner, pattern):
    (X, y), (new, truth) = table(1200), table(2000, 1)
    side = y + np.random.default_rng(2).normal(0, 0.2, 1200)
    # Only trees are a first stage that follows steps.
    encoder = "kernel" if pattern == "direct" and learner != "trees" else "auto"
    plain = sl.SideRegressor("none", learner=learner).fit(X, few(y, 50)).score(new, truth)
    model = sl.SideRegressor(pattern, encoder=encoder, learner=learner).fit(X, few(y, 50), side=side)
    assert model.score(new, truth) > plain + 0.1


@pytest.mark.parametrize("learner", ["trees", "kernel", LinearRegression()], ids=str)
def test_weights_decide_between_two_laws(learner):
    X, heavy = np.random.default_rng(0).normal(size=(600, 2)), np.arange(600) // 12 % 2 == 0
    y, weight = np.where(heavy, X[:, 0], -X[:, 0]), np.where(heavy, 1, 1e-3)
    assert sl.SideRegressor(learner=learner).fit(X, y, sample_weight=weight).score(X, X[:, 0]) > 0.9
    assert (
        sl.TaskRegressor(learner=learner)
        .fit(X, y, task=TASK, sample_weight=weight)
        .score(X, X[:, 0], task=TASK)
        > 0.9
    )


@pytest.mark.parametrize("learner", ["trees", "kernel"])
@pytest.mark.parametrize("kind", [sl.SideRegressor, sl.SideClassifier, sl.TaskRegressor, sl.TaskClassifier])
def test_a_learner_is_saved_exported_and_repeated(kind, learner, tmp_path):
    (X, y), (new, _) = table(600), table(600, 1)
    new.loc[::7, "town"], new.loc[::11, "town"], new.loc[::13, "a"] = "unseen", None, np.nan
    classifies, by_task = "Classifier" in kind.__name__, {"task": TASK} if "Task" in kind.__name__ else {}
    labels, given = few(np.digitize(y, [-0.4, 0.8]) if classifies else y, 200), by_task or {"side": y}

    def answer(model):
        return (model.predict_proba if classifies else model.predict)(new, **by_task)

    model = kind(learner=learner, n_jobs=1).fit(X, labels, **given)
    model.save(tmp_path / "model")
    assert_array_equal(answer(sl.load(tmp_path / "model")), answer(model))
    assert_array_equal(answer(kind(learner=learner, n_jobs=3).fit(X, labels, **given)), answer(model))
    assert_allclose(answer(kind(**model.recipe_).fit(X, labels, **given)), answer(model), atol=1e-4)
    model.export_onnx(tmp_path / "model.onnx")
    inputs = {"X": new[list("abcd")].to_numpy(), "categories": new[["town"]].fillna("").to_numpy(object)}
    found = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, inputs | by_task)[-1]
    assert_allclose(found, answer(model), atol=2e-4)


def test_the_command_takes_a_learner(sidelight, tmp_path):
    X, y = table(300)
    X.assign(y=y).to_csv(tmp_path / "t.csv", index=False)
    assert "boosted-trees" in sidelight("fit t.csv --label y --learner trees -o m").stderr
    assert_allclose(
        sl.load(tmp_path / "m").predict(X), sl.SideRegressor(learner="trees").fit(X, y).predict(X), atol=1e-3
    )
    assert "only Python" in sidelight("fit t.csv --label y --learner foreign -o m", status=2).stderr


def test_a_lone_estimator_predicts_as_it_does_on_standardised_columns():
    X = np.random.default_rng(0).normal(size=(200, 3)) * [1, 10, 100]
    y = np.digitize(X[:, 0] + X[:, 1] / 5, [-1, 1]) + (np.arange(200) % 9 == 0)
    expected = make_pipeline(StandardScaler(), LogisticRegression(C=0.05)).fit(X, y).predict_proba(X)
    assert_allclose(
        sl.SideClassifier(learner=LogisticRegression(C=0.05)).fit(X, y).predict_proba(X), expected, atol=1e-3
    )


@pytest.mark.parametrize(
    "learner",
    [
        RandomForestClassifier(20),
        KNeighborsClassifier(3),
        SVC(),
        make_pipeline(StandardScaler(), LogisticRegression()),
    ],
    ids=["weighted", "unweighted", "no probabilities", "pipeline"],
)
@pytest.mark.parametrize("pattern", ["auto", "distillation", "propagation", "multi-task", "multi-view"])
def test_a_classifier_serves_every_pattern_that_needs_no_gradient(learner, pattern):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(700, 6))
    side = X[:, :2] + rng.normal(0, 0.1, (700, 2))
    y = np.digitize(X[:, 0], [-0.5, 0.5])
    model = sl.SideClassifier(pattern, learner=learner).fit(X[:400], few(y[:400], 45), side=side[:400])
    alone = clone(learner).fit(X[:45], y[:45]).score(X[400:], y[400:])
    assert model.score(X[400:], y[400:]) > min(alone, 0.8)


@pytest.mark.parametrize("kind", [sl.SideRegressor, sl.TaskRegressor])
def test_a_model_with_an_estimator_pickles_and_is_no_file(kind, tmp_path):
    (X, y), by_task = table(600), {"task": TASK} if kind is sl.TaskRegressor else {}
    learner = RandomForestRegressor(10)
    model = kind(learner=learner).set_params(learner__max_depth=6).fit(X, y, **by_task)
    assert not hasattr(learner, "estimators_")
    assert model.score(X, y, **by_task) > 0.8
    again = pickle.loads(pickle.dumps(model))
    for other in (again, clone(model).fit(X, y, **by_task), kind(**model.recipe_).fit(X, y, **by_task)):
        assert_allclose(other.predict(X, **by_task), model.predict(X, **by_task), atol=1e-4)
    for write in (model.save, model.export_onnx):
        with pytest.raises(ValueError, match="cannot hold a scikit-learn learner; pickle"):
            write(tmp_path / "out")
    assert not list(tmp_path.iterdir())
    (tmp_path / "forged").write_bytes(model._model.__reduce__()[1][0])
    with pytest.raises(ValueError, match="would run code"):
        sl.load(tmp_path / "forged")
    if by_task:
        assert (
            again.partial_fit(X[:50], y[:50] + 3, task=[99] * 50).predict(X, task=[99] * 600).mean()
            > y.mean() + 2
        )


@pytest.mark.parametrize(
    ("model", "given", "error", "message"),
    [
        (sl.SideRegressor(learner=SVC()), {}, TypeError, "scikit-learn regressor"),
        (sl.SideRegressor(learner="forest"), {}, ValueError, "trees"),
        (
            sl.SideRegressor("direct", procedure="finetune", learner="trees"),
            {},
            ValueError,
            "trains by gradients",
        ),
        (
            sl.SideRegressor(learner=KNeighborsRegressor()),
            {"sample_weight": 1.0 + TASK},
            TypeError,
            "takes no sample_weight",
        ),
        (sl.SideRegressor(learner=RandomForestRegressor(-1)), {}, ValueError, "n_estimators"),
    ],
)
def test_a_learner_that_cannot_serve_says_why(model, given, error, message):
    with pytest.raises(error, match=message):
        model.fit(*table(600), **given)


@pytest.mark.parametrize("kind", [sl.SideRegressor, sl.TaskRegressor])
@pytest.mark.parametrize("least", [0, 0.5])
def test_positive_labels_get_positive_predictions(kind, least, tmp_path):
    x, new = np.linspace(0, 5, 60)[:, None], np.linspace(-50, 20, 71)[:, None]
    model = kind(encoder="linear", penalty=1e-7).fit(x, least + 2 * x[:, 0])
    found = model.predict(new)
    assert (found > 0 if least else found >= 0).all()
    assert (np.diff(found) >= 0).all()
    assert_allclose(found[50:], least + 2 * new[50:, 0], atol=0.02, rtol=0.03)
    model.export_onnx(tmp_path / "m.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    task = {"task": np.repeat(model.tasks_, 71).astype(object)} if kind is sl.TaskRegressor else {}
    assert_allclose(session.run(None, {"X": new} | task)[0], found, atol=1e-4, rtol=1e-4)
    assert kind(encoder="linear", allow_negative=True).fit(x, least + 2 * x[:, 0]).predict(new)[0] < -90
    if task:
        assert model.partial_fit(-x, least - 2 * x[:, 0]).predict(new)[0] < -90


@pytest.mark.parametrize("side", [False, True])
def test_a_module_is_also_tried_frozen(torch, side, tmp_path):
    class Pretrained(torch.nn.Linear):
        def forward(self, x):
            return torch.cat([super().forward(x), x[:, :1] * x[:, 1:2]], dim=1)

    torch.manual_seed(0)
    X, module = np.random.default_rng(0).normal(size=(900, 8)), Pretrained(8, 2)
    cause, before = X[:, 0] * X[:, 1], module.weight.detach().clone()
    model = sl.SideClassifier(encoder=module, effort=0.5)
    model.fit(X[:400], few(cause[:400] > 0, 40), side=cause[:400] if side else None)
    names = [one["name"] for one in model.search_.candidates]
    assert "frozen" in names[0]
    assert "external encoder" in names[-1]
    assert model.score(X[400:], cause[400:] > 0) > 0.85
    assert torch.equal(module.weight, before)
    model.save(tmp_path / "model")
    assert_allclose(
        sl.load(tmp_path / "model", encoder=module).predict_proba(X), model.predict_proba(X), atol=1e-6
    )


@pytest.mark.parametrize("classes", [2, 4, 30])
@pytest.mark.parametrize("options", [{"learner": "ridge"}, {"encoder": "linear", "loss": "squared"}])
def test_least_squares_on_classes_gives_calibrated_probabilities(classes, options):
    rng = np.random.default_rng(0)
    y = rng.integers(0, classes, 4000)
    X = 0.6 * rng.normal(size=(classes, 8))[y] + rng.normal(size=(4000, 8))
    model = sl.SideClassifier("none", **options).fit(X[:1000], y[:1000])
    confidence = model.predict_proba(X[1000:]).max(axis=1).mean()
    assert confidence == pytest.approx(model.score(X[1000:], y[1000:]), abs=0.05)
