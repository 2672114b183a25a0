"""A scikit-learn estimator as the learner gets the user's own labels, weights and configuration."""

import pickle
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import StackingRegressor, VotingRegressor
from sklearn.linear_model import GammaRegressor, Lasso, LogisticRegression, PoissonRegressor, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sidelight as sl

RNG = np.random.default_rng(0)
# Standardised already, so that a learner gets these very columns.
X = StandardScaler().fit_transform(RNG.uniform(size=(240, 3)))
COUNTS = RNG.poisson(np.exp(0.7 + X[:, 0])).astype(float)
PRICES = np.round(300 + 80 * X[:, 1] + RNG.normal(0, 10, 240), 2)
GRADES = np.digitize(X[:, 0] + RNG.normal(size=240), [-0.6, 0.6])
WEIGHTS = RNG.integers(1, 60, 240) / 4
TASK = np.arange(240) % 6
SIDE = X[:, 0] + RNG.normal(0, 0.3, 240)
FEW = np.arange(240) < 60


class Witness(Ridge):
    """Keeps what each of its copies was given."""

    calls: ClassVar[list] = []

    def fit(self, X, y, sample_weight=None):
        self.calls.append((y, sample_weight, sklearn.get_config()["working_memory"]))
        return super().fit(X, y, sample_weight)

    def predict(self, X):
        assert sklearn.get_config()["working_memory"] == 77
        return super().predict(X)


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    ("learner", "y"),
    [
        (Lasso(), PRICES),
        (Ridge(500), 1e9 + PRICES),
        (PoissonRegressor(), COUNTS),
        (GammaRegressor(), COUNTS + 0.01),
        (TransformedTargetRegressor(Ridge(90), func=np.log, inverse_func=np.exp), PRICES),
        (VotingRegressor([("lasso", Lasso(9)), ("ridge", Ridge(300))]), PRICES),
        (StackingRegressor([("ridge", Ridge(300))], cv=2), PRICES),
        (GridSearchCV(Ridge(), {"alpha": [300, 900]}, cv=2), PRICES),
    ],
    ids=lambda given: type(given).__name__,
)
def test_a_regressor_predicts_as_it_does_alone(learner, y, weights):
    given = {} if weights is None else {"sample_weight": weights}
    model = sl.SideRegressor(learner=learner).fit(X, y, **given)
    assert_allclose(model.predict(X), clone(learner).fit(X, y, **given).predict(X), atol=1e-3, rtol=0)


def test_weights_reach_a_pipeline_in_a_search_and_follow_routing():
    search = GridSearchCV(make_pipeline(StandardScaler(), Ridge()), {"ridge__alpha": [900]}, cv=2)
    expected = Ridge(900).fit(X, PRICES, WEIGHTS).predict(X)
    model = sl.SideRegressor(learner=search).fit(X, PRICES, sample_weight=WEIGHTS)
    assert_allclose(model.predict(X), expected, atol=1e-3)
    with sklearn.config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=False)
        routed = make_pipeline(scaler, Ridge(900).set_fit_request(sample_weight=True))
        model = sl.SideRegressor(learner=routed).fit(X, PRICES, sample_weight=WEIGHTS)
    assert_allclose(model.predict(X), expected, atol=1e-3)


@pytest.mark.parametrize("names", [[5, 7, 9], ["x9", "x10", "b"], [True, False, False]], ids=str)
@pytest.mark.parametrize("weighs", [lambda first: {first: 8}, lambda _: "balanced"], ids=["dict", "balanced"])
def test_class_weight_is_for_the_user_s_classes(names, weighs):
    y = np.array(names)[GRADES]
    learner = LogisticRegression(class_weight=weighs(names[0]))
    alone = clone(learner).fit(X, y)
    assert_allclose(
        sl.SideClassifier(learner=learner).fit(X, y).predict_proba(X), alone.predict_proba(X), atol=1e-3
    )
    with_side = sl.SideClassifier(learner=learner).fit(X, y, side=SIDE).predict(X)
    with_tasks = sl.TaskClassifier(learner=learner).fit(X, y, task=TASK).predict(X, task=TASK)
    for found in (with_side, with_tasks):
        assert np.mean(found == alone.predict(X)) > 0.85


def test_a_fold_may_lack_a_class_that_has_a_weight():
    y = np.r_[9, GRADES[1:]]
    model = sl.SideClassifier(learner=LogisticRegression(class_weight={9: 3})).fit(X, y)
    assert model.held_out_scores_[0].rows > 200


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("call", ["side", "tasks", "assess", "dask"])
def test_every_copy_gets_the_user_s_labels_weights_and_configuration(call, weights):
    Witness.calls.clear()
    tasks = sl.TaskRegressor(learner=Witness(), n_jobs=2)
    side = sl.SideRegressor(learner=Witness(), n_jobs=2)
    with sklearn.config_context(working_memory=77):
        if call == "side":
            model = side.fit(X, PRICES, side=SIDE, sample_weight=weights)
        elif call == "assess":
            model = sl.assess(side, X, PRICES, side=SIDE, sample_weight=weights, details=False).model
        elif call == "tasks":
            model = tasks.fit(X, PRICES, task=TASK, sample_weight=weights)
        else:
            frames = pytest.importorskip("dask.dataframe")
            from sidelight.dask import fit

            table = pd.DataFrame({"x": X[:, 1], "y": PRICES, "task": TASK, "w": WEIGHTS})
            given = {} if weights is None else {"sample_weight": "w"}
            fit(tasks, frames.from_pandas(table, 3), label="y", task="task", features=["x"], **given)
            model = None
    assert len(Witness.calls) > 2
    for y, own, memory in Witness.calls:
        assert np.isin(y, PRICES).all()
        assert own is None if weights is None else np.isin(own, WEIGHTS).all()
        assert memory == 77
    if model is not None:
        given = {"task": np.tile(TASK, 2)} if call == "tasks" else {}
        assert pickle.loads(pickle.dumps(model)).score(np.tile(X, (2, 1)), np.tile(PRICES, 2), **given) > 0.9


@pytest.mark.parametrize("pattern", ["auto", "distillation"])
def test_a_poisson_learner_teaches_learns_and_chooses_rows(pattern):
    y = np.where(FEW, COUNTS, np.nan)
    model = sl.SideRegressor(pattern, learner=PoissonRegressor(alpha=0.01))
    alone = clone(model.learner).fit(X[FEW], y[FEW]).score(X, COUNTS)
    assert model.fit(X, y, side=SIDE).score(X, COUNTS) > alone - 0.05
    assert not FEW[sl.select_rows(X, 5, y=y, side=SIDE, estimator=model).rows].any()


@pytest.mark.parametrize(
    "learner",
    [
        OneVsRestClassifier(LogisticRegression()),
        GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [9]}, cv=2),
    ],
    ids=["refuses keywords", "wraps one without weights"],
)
def test_a_student_that_takes_no_weights_gets_the_likeliest_class(learner):
    y = np.where(X[:, 0] > 0, "high", "low").astype(object)
    model = sl.SideClassifier("distillation", learner=learner).fit(X, np.where(FEW, y, None), side=SIDE)
    assert model.score(X, y) > 0.85
