"""The estimators inside scikit-learn's tools."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import sidelight as sl

ESTIMATORS = [
    sl.SideClassifier(),
    sl.SideRegressor(),
    sl.SideEncoder(),
    sl.TaskClassifier(),
    sl.TaskRegressor(),
]


def expected_failures(estimator):
    """The checks that cannot pass, and why. docs/reference/python.md lists the same."""
    why = "a repeated row counts in the scaling, the folds and the landmarks too; a weight only in the losses"
    return {f"check_sample_weight_equivalence_on_{kind}_data": why for kind in ("dense", "sparse")}


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_check_estimator(estimator, check):
    check(estimator)


@pytest.fixture(params=[True, False], ids=["routing", "no routing"])
def routing(request):
    with sklearn.config_context(enable_metadata_routing=request.param):
        yield request.param


@pytest.fixture(scope="module")
def hinted():
    """Thirty columns, and 24 labels: too few to find the direction that the side column gives away."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 30))
    side = X @ rng.normal(size=(30, 1))
    truth = (side[:, 0] > 0).astype(int)
    return X, np.where(np.arange(400) < 24, truth, np.nan), side, truth


@pytest.fixture(scope="module")
def opposed():
    """Two kinds of task, far apart and with opposite rules, so that only a model told the task does well."""
    rng = np.random.default_rng(0)
    task = rng.permutation(np.repeat(np.arange(4), 60))
    sign = np.where(task % 2, 1, -1)
    X = rng.normal(size=(240, 2)) + np.outer(sign, [4, 0])
    return X, (sign * X[:, 1] > 0).astype(int), task


def direct():
    return sl.SideClassifier(pattern=sl.patterns.Direct(), encoder="linear")


def nearest(**options):
    return sl.TaskClassifier(transfer="nearest", encoder="linear", adapt="none", **options)


def test_clone_and_pickle_twice_over(hinted, opposed):
    X, y, side, _ = hinted
    encoder = direct().fit(X, y, side=side).encoder_
    fitted = [
        (direct(), X, y, {"side": side}, {}),
        (nearest(), *opposed[:2], {"task": opposed[2]}, {"task": opposed[2]}),
        (sl.TaskClassifier(encoder=encoder), X, y, {}, {}),
    ]
    for model, rows, labels, fitting, predicting in fitted:
        expected = model.fit(rows, labels, **fitting).predict_proba(rows, **predicting)
        twice = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(model))))
        assert_array_equal(twice.predict_proba(rows, **predicting), expected)
        assert_array_equal(
            clone(twice).fit(rows, labels, **fitting).predict_proba(rows, **predicting), expected
        )


def test_pipeline_with_side_data(hinted, routing):
    X, y, side, truth = hinted
    pipeline = Pipeline([("scale", StandardScaler()), ("model", direct())])
    assert pipeline.fit(X, y, **{"side" if routing else "model__side": side}).score(X, truth) > 0.9


def test_an_encoder_in_a_pipeline(hinted, routing):
    X, _, side, truth = hinted
    encoder = sl.SideEncoder(pattern="direct", encoder="linear").set_output(transform="pandas")
    pipeline = Pipeline([("encode", encoder), ("model", LogisticRegression())])
    assert pipeline.fit(X, truth, **{"side" if routing else "encode__side": side}).score(X, truth) > 0.97
    assert list(pipeline[0].transform(X).columns) == ["sideencoder0"]


def test_pipeline_with_tasks(opposed, routing):
    X, y, task = opposed
    pipeline = Pipeline([("scale", StandardScaler()), ("model", nearest())])
    pipeline.fit(X, y, **{"task" if routing else "model__task": task})
    assert np.mean(pipeline.predict(X, task=task) == y) > 0.9


def test_grid_search_with_few_labels(hinted, routing):
    X, y, side, truth = hinted
    grid = [{"pattern": ["none"]}, {"pattern__with_inputs": [False, True]}]
    search = GridSearchCV(direct(), grid, cv=sl.LabelledKFold(4), scoring=sl.LabelledScorer("neg_log_loss"))
    search.fit(X, y, side=side)

    def by_hand(pattern):
        losses = []
        for train, test in sl.LabelledKFold(4).split(X, y):
            model = sl.SideClassifier(pattern, encoder="linear").fit(X[train], y[train], side=side[train])
            losses.append(log_loss(y[test], model.predict_proba(X[test])))
        return np.mean(losses)

    plain, alone, beside = map(by_hand, ["none", sl.patterns.Direct(), sl.patterns.Direct(with_inputs=True)])
    assert_allclose(-search.cv_results_["mean_test_score"], [plain, alone, beside], rtol=1e-6)
    assert max(alone, beside) < plain / 3
    assert alone != beside
    assert search.best_params_ == {"pattern__with_inputs": beside < alone}
    assert np.mean(search.predict(X) == truth) > 0.9


def test_cross_validation_in_other_processes(hinted, routing):
    X, y, side, _ = hinted
    scores = [
        cross_val_score(direct(), X, y, cv=sl.LabelledKFold(2), params={"side": side}, n_jobs=n)
        for n in (1, 2)
    ]
    assert_array_equal(*scores)
    assert scores[0].mean() > 0.85


@pytest.mark.parametrize("scoring", [None, sl.LabelledScorer("roc_auc")], ids=str)
def test_routing_takes_the_task_to_the_score(opposed, scoring):
    X, y, task = opposed
    with sklearn.config_context(enable_metadata_routing=True):
        assert cross_val_score(nearest(), X, y, params={"task": task}, scoring=scoring).mean() > 0.9
        search = GridSearchCV(nearest(), {"transfer": ["pooled", "nearest"]}, scoring=scoring, cv=3)
        assert search.fit(X, y, task=task).best_params_ == {"transfer": "nearest"}


def test_without_routing_a_score_that_lacks_the_task_is_refused(opposed):
    X, y, task = opposed
    with pytest.raises(ValueError, match="task_column"):
        cross_val_score(nearest(), X, y, params={"task": task}, error_score="raise")


@pytest.mark.parametrize("framed", [False, True])
def test_a_task_column_works_with_any_tool(opposed, routing, framed):
    X, y, task = opposed
    rows = pd.DataFrame({"a": X[:, 0], "store": task.astype(str), "b": X[:, 1]}) if framed else np.c_[X, task]
    model = nearest(task_column="store" if framed else -1)
    assert cross_val_score(model, rows, y, scoring="roc_auc").mean() > 0.95
    assert CalibratedClassifierCV(model, cv=3).fit(rows, y).score(rows, y) > 0.9
    expected = nearest().fit(X, y, task=task).predict_proba(X, task=task)
    assert_allclose(model.fit(rows, y).predict_proba(rows), expected, atol=1e-6)


def test_calibration(hinted, opposed, routing):
    X, y, side, truth = hinted
    assert CalibratedClassifierCV(direct(), cv=3).fit(X, truth, side=side).score(X, truth) > 0.97
    frozen = FrozenEstimator(direct().fit(X, y, side=side))
    assert CalibratedClassifierCV(frozen).fit(X[-50:], truth[-50:]).score(X, truth) > 0.9
    X, y, task = opposed
    with pytest.raises(ValueError, match="task_column"):
        CalibratedClassifierCV(nearest(), cv=3).fit(X, y, task=task)


@pytest.mark.parametrize("name", ["side", "groups", "sequence", "time", "sample_weight"])
def test_an_argument_that_scikit_learn_left_unsliced_is_refused(hinted, name):
    X, _, side, truth = hinted
    arguments = {"side": side, name: np.ones(399)}
    with pytest.raises(ValueError, match=f"{name} has 399 rows but X has 320"):
        cross_val_score(direct(), X, truth, cv=KFold(), params=arguments, error_score="raise")


def test_the_splitter_tests_each_labelled_row_once_and_keeps_the_rest(hinted):
    X, y, _, _ = hinted
    folds = list(sl.LabelledKFold(4).split(X, y))
    assert_array_equal(np.sort(np.concatenate([test for _, test in folds])), np.arange(24))
    for train, test in folds:
        assert_array_equal(np.sort(np.r_[train, test]), np.arange(400))
        assert abs(y[test].sum() - np.nansum(y) / 4) < 1
    with pytest.raises(ValueError, match="24 rows have a label, too few for 25 folds"):
        list(sl.LabelledKFold(25).split(X, y))


@pytest.mark.parametrize("numbers", [False, True])
def test_the_splitter_keeps_groups_whole(hinted, numbers):
    X, y, side, _ = hinted
    groups = np.arange(400) % 40
    for train, test in sl.LabelledKFold(3).split(X, y + side[:, 0] * numbers, groups.astype(str)):
        assert_array_equal(train, np.flatnonzero(~np.isin(groups, groups[test])))


def test_the_scorer_leaves_out_unlabelled_rows(hinted):
    X, y, side, truth = hinted
    words = np.where(np.isnan(y), None, np.array(["no", "yes"])[truth])
    model = sl.SideClassifier(pattern="none", encoder="linear").fit(
        X[24:40], np.array(["no", "yes"])[truth[24:40]]
    )
    weights = np.abs(side[:, 0])
    expected = roc_auc_score(truth[:24], model.predict_proba(X[:24])[:, 1], sample_weight=weights[:24])
    assert sl.LabelledScorer("roc_auc")(model, X, words, sample_weight=weights) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("kind", "given"),
    [(bool, {0: 1, 1: 5}), (float, {True: 5}), (int, {0: 1, 1: 5, 2: 3}), (int, {np.float32(1): 5})],
    ids=str,
)
def test_class_weights_are_found_as_scikit_learn_finds_them(kind, given, tmp_path):
    X = np.random.default_rng(0).normal(size=(80, 2))
    y = (X.sum(axis=1) > 0).astype(kind)
    model = sl.SideClassifier("none", encoder="linear", penalty=0.1, class_weight=given).fit(X[:, :1], y)
    expected = (
        clone(model).set_params(class_weight={1: 5}).fit(X[:, :1], y.astype(int)).predict_proba(X[:, :1])
    )
    model.save(tmp_path / "model")
    for one in (model, sl.load(tmp_path / "model").fit(X[:, :1], y)):
        np.testing.assert_allclose(one.predict_proba(X[:, :1]), expected, atol=1e-5)
    with pytest.raises(ValueError, match="class_weight names"):
        model.set_params(class_weight={1: 5, 7: 1}).fit(X, y)


@pytest.mark.parametrize(
    "model", [sl.SideRegressor(), sl.TaskRegressor(task_column=0)], ids=["side", "tasks"]
)
def test_a_column_of_lists_is_one_feature(model):
    X = np.random.default_rng(0).normal(size=(90, 4))
    frame = pd.DataFrame({"store": np.arange(90) % 2, "embedding": list(X[:, :3]), "b": X[:, 3]})
    model = clone(model).fit(frame, X[:, :3].sum(axis=1))
    assert (model.n_features_in_, model.feature_names_in_.tolist()) == (3, list(frame))
    assert len(model.feature_importances_) == 3
    assert model.feature_importances_[1] > 0.9
    why = model.explain(frame)
    assert why.columns == list(frame)
    np.testing.assert_allclose(why.base + why.values.sum(axis=1), model.predict(frame), atol=1e-3)


def test_an_array_after_a_frame_warns():
    frame = pd.DataFrame({"a": [0.0, 3, 1, 2], "b": [1.0, 0, 1, 0]})
    with pytest.warns(UserWarning, match="was fitted with feature names"):
        sl.SideRegressor().fit(frame, frame.a).predict(frame.to_numpy())


@pytest.mark.parametrize(
    ("limit", "n_jobs", "threads"), [("1", None, 1), ("1,4", None, 1), ("", None, 0), ("1", 2, 2)]
)
def test_the_default_threads_keep_to_the_limit_of_a_joblib_worker(monkeypatch, limit, n_jobs, threads):
    monkeypatch.setenv("OMP_NUM_THREADS", limit)
    assert sl.SideRegressor(n_jobs=n_jobs)._job(fitting=True).threads == threads
