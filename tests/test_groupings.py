"""Tasks of several columns: their effects against closed forms, and their ids in every front end."""

import pickle
import subprocess
import sys
from typing import NamedTuple

import dask.dataframe as dd
import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pytest
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import log_loss
from sklearn.preprocessing import OneHotEncoder

import sidelight as sl
import sidelight.dask

LINEAR = {"learner": "ridge", "encoder": "linear", "adapt": "none", "n_jobs": 1, "random_state": 0}
NOISE = 0.3


class World(NamedTuple):
    X: pd.DataFrame
    task: pd.DataFrame
    truth: np.ndarray
    y: np.ndarray
    new: np.ndarray

    def fit(self, estimator=None):
        estimator = estimator or sl.TaskRegressor(**LINEAR)
        return estimator.fit(self.X[~self.new], self.y[~self.new], task=self.task[~self.new])

    def error(self, model, rows=None):
        rows = self.new if rows is None else rows
        return rms(model.predict(self.X[rows], task=self.task[rows]) - self.truth[rows])


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def world(task, deviations, new, *, own=0.3, slopes=0.0, confounding=0.0, seed=0):
    """Labels with an intercept for each level of each column and for each task, and slopes for the first."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(len(task), 2))
    codes = [pd.factorize(task[name])[0] for name in task]
    effects = [
        rng.normal(0, deviation, code.max() + 1)[code]
        for code, deviation in zip(codes, deviations, strict=True)
    ]
    X[:, 0] += confounding * effects[0]
    combination = task.groupby(list(task)).ngroup().to_numpy()
    truth = X[:, 0] + sum(effects) + rng.normal(0, own, combination.max() + 1)[combination]
    truth += rng.normal(0, slopes, codes[0].max() + 1)[codes[0]] * X[:, 1]
    y = truth + rng.normal(0, NOISE, len(task))
    return World(pd.DataFrame(X, columns=["price", "size"]), task, truth, y, np.asarray(new))


def nested(**options):
    store = np.repeat(np.arange(96), 6)
    task = pd.DataFrame({"region": np.array(list("abcdefgh"))[store % 8], "store": store})
    return world(task, [2, 0], store >= 64, **options)


def crossed(rows=3, **options):
    pair = np.repeat(np.random.default_rng(1).permutation(16 * 12)[:150], rows)
    task = pd.DataFrame({"store": pair // 12, "brand": pair % 12})
    return world(task, [1.5, 0.8], np.arange(len(pair)) >= 110 * rows, **options)


def three_columns():
    pair = np.repeat(np.random.default_rng(1).permutation(30 * 8)[:150], 3)
    task = pd.DataFrame({"region": pair // 8 % 6, "store": pair // 8, "brand": pair % 8})
    return world(task, [2, 1, 1], np.arange(len(pair)) >= 330)


@pytest.fixture(scope="module")
def stores():
    data = nested()
    return data, data.fit()


@pytest.fixture(scope="module")
def pairs():
    data = crossed()
    return data, data.fit()


def mixed_model(data, columns):
    """Return the standard deviations of greatest restricted likelihood, and the BLUP of every row."""
    known = ~data.new
    codes = [data.task[name].to_numpy() for name in columns]
    codes.append(data.task.groupby(list(data.task)).ngroup().to_numpy())
    kernels = [code[:, None] == code[None, known] for code in codes]
    fixed = np.c_[np.ones(len(known)), data.X]
    X, y = fixed[known], data.y[known]

    def solve(deviations):
        covariance = sum(
            deviation**2 * kernel for deviation, kernel in zip(deviations[:-1], kernels, strict=True)
        )
        V = covariance[known] + deviations[-1] ** 2 * np.eye(len(y))
        inverse = np.linalg.inv(V)
        information = X.T @ inverse @ X
        slopes = np.linalg.solve(information, X.T @ inverse @ y)
        duals = inverse @ (y - X @ slopes)
        deviance = np.linalg.slogdet(V)[1] + np.linalg.slogdet(information)[1] + y @ duals
        return deviance, fixed @ slopes + covariance @ duals

    start = np.r_[np.zeros(len(columns)), -1, -1]
    logs = minimize(lambda logs: solve(np.exp(logs))[0], start, method="L-BFGS-B", tol=1e-4).x
    return np.exp(logs), solve(np.exp(logs))[1]


@pytest.mark.parametrize(
    ("data", "columns"),
    [
        (nested(confounding=0.5), ["region"]),
        (crossed(), ["store", "brand"]),
        (three_columns(), ["region", "store", "brand"]),
    ],
    ids=["nested", "crossed", "three"],
)
def test_variances_and_predictions_are_those_of_a_mixed_model(data, columns):
    model = data.fit()
    deviations, blup = mixed_model(data, columns)
    assert list(model.groupings_) == columns
    found = [grouping["deviation"] for grouping in model.groupings_.values()]
    # The prior is worth one level, and a column has as few as six.
    np.testing.assert_allclose(found, deviations[: len(columns)], rtol=0.15)
    assert all(grouping["slope_deviation"] == 0 for grouping in model.groupings_.values())
    difference = model.predict(data.X, task=data.task) - blup
    assert rms(difference[data.new]) < 0.2 * NOISE
    assert rms(difference[~data.new]) < 0.25 * NOISE


def test_with_one_label_a_pair_it_matches_one_hot_columns_in_a_ridge():
    errors = []
    for data in (crossed(rows=1, seed=seed) for seed in range(3)):
        columns = np.c_[data.X, OneHotEncoder(sparse_output=False).fit_transform(data.task)]
        ridge = RidgeCV(np.logspace(-3, 3, 13)).fit(columns[~data.new], data.y[~data.new])
        peer = rms(ridge.predict(columns[data.new]) - data.truth[data.new])
        errors.append([data.error(data.fit()), peer])
    ours, theirs = np.mean(errors, axis=0)
    assert ours < 1.05 * theirs


def test_a_new_store_gets_the_slopes_of_its_region():
    data = nested(slopes=1.0)
    model = data.fit()
    assert 0.5 < model.groupings_["region"]["slope_deviation"] < 1.5
    assert data.error(model) < 0.45


@pytest.mark.parametrize(("learner", "classes"), [("ridge", 2), ("ridge", 3), ("logistic", 2)])
def test_classes_start_from_their_region(learner, classes):
    data = nested(confounding=0.2)
    labels = np.digitize(data.y, np.quantile(data.y, np.arange(1, classes) / classes))
    accuracies = []
    for task in (data.task, data.task.store):
        model = sl.TaskClassifier(**LINEAR | {"learner": learner})
        model.fit(data.X, np.where(data.new, np.nan, labels), task=task)
        accuracies.append(model.score(data.X[data.new], labels[data.new], task=task[data.new]))
    assert accuracies[0] > accuracies[1] + 0.1


def test_intervals_cover_new_stores_in_known_and_in_new_regions():
    store = np.repeat(np.arange(400), 3)
    region = np.where(store < 240, store % 20, store)
    data = world(pd.DataFrame({"region": region, "store": store}), [2, 0], store >= 120)
    with pytest.warns(UserWarning, match="was not seen in training"):
        low, high = data.fit().predict_interval(data.X, task=data.task).T
    covered, known_region = (low < data.y) & (data.y < high), data.new & (store < 240)
    assert 0.83 < covered[known_region].mean() < 0.97
    assert 0.8 < covered[store >= 240].mean() < 0.99
    assert (high - low)[store >= 240].mean() > 3 * (high - low)[known_region].mean()


def test_one_column_in_a_frame_is_that_column(stores):
    data = stores[0]
    models = [data._replace(task=task).fit() for task in (data.task[["store"]], data.task.store)]
    assert pickle.dumps(models[0]._model) == pickle.dumps(models[1]._model)
    assert models[0].groupings_ == {}


def test_columns_are_found_by_name_and_values_in_any_spelling(pairs):
    data, model = pairs
    expected = model.predict(data.X, task=data.task)
    for task in (
        data.task[["brand", "store"]],
        data.task.rename(columns={"brand": " Brand"}).astype({"store": str, " Brand": float}).assign(other=1),
        data.task.to_numpy(),
        pl.from_pandas(data.task),
        pd.MultiIndex.from_frame(data.task),
        list(data.task.itertuples(index=False)),
        pd.Series(list(data.task.itertuples(index=False))),
    ):
        np.testing.assert_array_equal(model.predict(data.X, task=task), expected)


def test_other_columns_and_missing_ids_are_refused(pairs):
    data, model = pairs
    for task in (data.task.store, data.task.set_axis(["brand", "shop"], axis=1), np.ones((len(data.X), 3))):
        with pytest.raises(ValueError, match=r'tasks have the columns \["store", "brand"\]'):
            model.predict(data.X, task=task)
    task = data.task.assign(brand=data.task.brand.mask(data.task.index == 7))
    for call in (model.predict, lambda X, task: sl.TaskRegressor().fit(X, data.y, task=task)):
        with pytest.raises(ValueError, match=r'"brand" of task ids.*missing'):
            call(data.X, task=task)


def test_ids_come_back_as_tuples_in_their_types(tmp_path):
    days = pd.to_datetime(["2024-01-01", "2024-01-02"]).repeat(20)
    task = pd.DataFrame({"name": ["a, (b)\\", "7"] * 20, "day": days, "size": [10, 10, 9, 9] * 10})
    X = np.random.default_rng(0).normal(size=(40, 2))
    model = sl.TaskRegressor(**LINEAR).fit(X, X[:, 0], task=task)
    expected = sorted(set(task.itertuples(index=False, name=None)))
    model.save(tmp_path / "model.safetensors")
    for own in (model, sl.load(tmp_path / "model.safetensors")):
        assert own.tasks_.tolist() == expected
        assert own.assignments_[expected[0]].rows == 5
        assert [admission.task for admission in own.admit(X, task=task)] == expected
    assert sl.discrepancy(X, task).tasks.tolist() == expected
    plan = sl.select_tasks(X, task, 2, labels_per_task=3, labelled=expected[:1])
    assert set(plan.tasks) < set(expected[1:])
    assert len(sl.select_rows(X, 8, task=task).rows) == 8


@pytest.mark.parametrize("has_rows", [True, False])
def test_an_update_teaches_a_new_region_to_its_other_stores(has_rows):
    data = nested()
    late = (data.task.region == "a").to_numpy()
    data = data._replace(truth=data.truth + 4 * late, y=data.y + 4 * late)
    model = data._replace(new=data.new | late).fit()
    if not has_rows:
        model = pickle.loads(pickle.dumps(model))
    batch = late & ~data.new
    model.partial_fit(data.X[batch], data.y[batch], task=data.task[batch][["store", "region"]])
    whole = data.fit()
    difference = model.predict(data.X, task=data.task) - whole.predict(data.X, task=data.task)
    assert rms(difference[late]) < 0.1
    assert rms(difference[~late]) < 0.1
    assert model.tasks_.tolist() == whole.tasks_.tolist()


def test_a_loaded_model_without_effects_learns_a_new_stores_slope(stores, tmp_path):
    data, _ = stores
    recipe = data.fit(sl.TaskRegressor(**LINEAR | {"encoder": "kernel"})).recipe_
    del recipe["blend"]["effects"]
    data.fit(sl.TaskRegressor(**recipe)).save(tmp_path / "model.safetensors")
    X = pd.DataFrame(np.random.default_rng(2).normal(size=(60, 2)), columns=data.X.columns)
    task = pd.DataFrame({"region": ["a"] * 60, "store": 500})
    y = X["price"] + 3 * X["size"]
    model = sl.load(tmp_path / "model.safetensors").partial_fit(X, y, task=task)
    assert rms(model.predict(X, task=task) - y) < 0.7


def test_task_columns_are_explained_by_their_own_effects(stores, tmp_path):
    data, plain = stores
    table = pd.concat([data.task.store, data.X, data.task.region], axis=1)
    model = sl.TaskRegressor(task_column=["region", "store"], **LINEAR).fit(
        table[~data.new], data.y[~data.new]
    )
    predicted = plain.predict(data.X, task=data.task)
    model.save(tmp_path / "model.safetensors")
    np.testing.assert_array_equal(sl.load(tmp_path / "model.safetensors").predict(table), predicted)
    found = model.explain(table)
    assert found.columns == list(table)
    np.testing.assert_allclose(found.base + found.values.sum(axis=1), predicted, atol=1e-3)
    np.testing.assert_allclose(found.values[:, 3], table.region.map(model.groupings_["region"]["effects"]))
    np.testing.assert_allclose(found.values[data.new, 0], 0, atol=1e-3)
    assert model.feature_importances_[[0, 3]].tolist() == [0, 0]


def test_explanations_follow_the_columns_however_the_tasks_are_given(stores):
    data, _ = stores
    table = pd.concat([data.task, data.X], axis=1)
    model = sl.TaskRegressor(task_column=["region", "store"], **LINEAR).fit(table, data.y)
    expected = model.explain(table).values
    reversed_tasks = data.task[["store", "region"]]
    np.testing.assert_array_equal(model.explain(data.X, task=reversed_tasks).values, expected)


def test_a_column_is_credited_to_the_class_that_it_favours(stores):
    data, _ = stores
    table = pd.concat([data.task, data.X], axis=1)
    is_high = data.y > np.median(data.y)
    # NumPy sorts these names one way, and the core the other.
    classes = np.where(is_high, "10", "9")
    options = LINEAR | {"learner": "logistic", "task_column": ["region", "store"]}
    model = sl.TaskClassifier(**options).fit(table, classes)
    of_region = model.explain(table).values[:, 0, model.classes_.tolist().index("10")]
    share_high = pd.Series(is_high).groupby(table.region).transform("mean")
    assert np.corrcoef(of_region, share_high)[0, 1] > 0.7


def test_scores_checks_and_reports_take_the_columns(stores, tmp_path):
    data, model = stores
    scores = model.evaluate(data.X[data.new], data.y[data.new], task=data.task[data.new])
    assert ("a", 64) in [task["task"] for task in scores.tasks]
    assert model.check(data.X, task=data.task).ok
    model.save_report(tmp_path / "report.html")
    assert "(a, 0)" in (tmp_path / "report.html").read_text()
    labels = np.where(data.new, np.nan, data.y)
    assert sl.assess(sl.TaskRegressor(**LINEAR), data.X, labels, task=data.task).verdict == "helps"


@pytest.mark.parametrize("data", [nested(slopes=1.0), crossed()], ids=["slopes", "crossed"])
def test_an_onnx_graph_serves_known_and_unseen_combinations(data, tmp_path):
    model = data.fit()
    model.export_onnx(tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    given = {"X": data.X.to_numpy(np.float64), "task": data.task.astype(str).to_numpy(object)}
    np.testing.assert_allclose(
        session.run(None, given)[0].ravel(), model.predict(data.X, task=data.task), atol=1e-3
    )


def test_dask_and_the_command_give_the_model_of_an_array(pairs, tmp_path):
    data, model = pairs
    expected = model.predict(data.X, task=data.task)
    table = pd.concat([data.X, data.task], axis=1).assign(sales=data.y)
    columns = ["store", "brand"]
    fitted = sl.dask.fit(
        sl.TaskRegressor(**LINEAR), dd.from_pandas(table[~data.new], 4), label="sales", task=columns
    )
    predicted = sl.dask.predict(fitted, dd.from_pandas(table, 3), task=columns[::-1]).compute()
    np.testing.assert_allclose(predicted.prediction, expected, atol=1e-3)

    def run(line):
        subprocess.run([sys.executable, "-m", "sidelight", *line.split()], cwd=tmp_path, check=True)

    table[~data.new].to_csv(tmp_path / "train.csv", index=False)
    table.iloc[:, ::-1].to_csv(tmp_path / "all.csv", index=False)
    flags = "--learner ridge --encoder linear --adapt none --random-state 0"
    run(f"fit train.csv --label sales --task store,brand {flags} -o model.safetensors")
    run("predict model.safetensors all.csv -o predicted.csv")
    np.testing.assert_allclose(pd.read_csv(tmp_path / "predicted.csv").prediction, expected, atol=1e-3)
    run("partial-fit model.safetensors all.csv -o model.safetensors")
    assert len(sl.load(tmp_path / "model.safetensors").tasks_) == 150


def test_labelled_names_tasks_whose_values_have_brackets_or_commas(sidelight, tmp_path):
    towns = np.repeat(["Paris (FR)", "Paris (TX)", "Lyon,FR"], 20)
    rows = pd.DataFrame({"x": np.sin(np.arange(60)), "town": towns, "store": 12})
    rows.to_csv(tmp_path / "rows.csv", index=False)
    found = sidelight(r"select rows.csv --task town,store -k 1 --labelled '(Paris (FR), 12),(Lyon\,FR,12)'")
    assert "(Paris (TX), 12)" in found.stdout


@pytest.mark.filterwarnings("ignore:task .* was not seen")
@pytest.mark.parametrize("cuts", [[0], [-2, -0.7, 0.7, 2]], ids=["two", "five in order"])
def test_probabilities_are_honest_in_a_region_that_is_new(cuts, tmp_path):
    rng = np.random.default_rng(0)
    shop = np.repeat(np.arange(600), 10)
    task = pd.DataFrame({"region": shop // 4, "shop": shop})
    X = rng.normal(size=(6000, 2))
    y = np.digitize(X[:, 0] + rng.normal(0, 1.5, 150)[shop // 4] + rng.normal(0, 0.5, 6000), cuts)
    known = shop < 100
    model = sl.TaskClassifier(**LINEAR).fit(X[known], y[known], task=task[known])
    found = model.predict_proba(X, task=task)

    # Nothing is known of a new region, so the best that can be done is a model of the inputs alone.
    of_inputs = LogisticRegression().fit(X[known], y[known]).predict_proba(X[~known])
    assert log_loss(y[~known], found[~known]) < 1.05 * log_loss(y[~known], of_inputs)

    model.export_onnx(tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    exported = session.run(["probabilities"], {"X": X, "task": task.astype(str).to_numpy(object)})[0]
    np.testing.assert_allclose(exported, found, atol=1e-3)
    why = model.explain(X[-20:], task=task[-20:])
    np.testing.assert_allclose(softmax(why.base + why.values.sum(axis=1), axis=1), found[-20:], atol=1e-3)
