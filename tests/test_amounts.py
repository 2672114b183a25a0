"""Counts and amounts: the log link, and exposure."""

from functools import partial

import dask.dataframe as dd
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import TweedieRegressor
from sklearn.metrics import mean_poisson_deviance
from sklearn.model_selection import cross_val_score

import sidelight as sl
from sidelight import dask as cluster

KINDS = [sl.SideRegressor, sl.TaskRegressor]


def of_task(kind, rows):
    return {"task": np.arange(rows) % 5} if kind is sl.TaskRegressor else {}


def demand(seed, rows, level=1.0):
    """Return inputs, each row's true mean, and a generator."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 3))
    return X, np.exp(level + X @ [0.9, -0.5, 0]), rng


def draw(distribution, mean, rng):
    return {
        "poisson": rng.poisson(mean),
        "gamma": rng.gamma(3, mean / 3),
        "tweedie": rng.gamma(2 * rng.poisson(np.sqrt(mean) / 2), np.sqrt(mean)),
    }[distribution].astype(float)


@pytest.mark.parametrize(("distribution", "power"), [("poisson", 1), ("gamma", 2), ("tweedie", 1.5)])
def test_a_named_linear_model_is_the_generalised_one(distribution, power):
    X, mean, rng = demand(0, 3000)
    y = draw(distribution, mean, rng)
    found = sl.SideRegressor("none", encoder="linear", distribution=distribution).fit(X, y).predict(X)
    expected = TweedieRegressor(power=power, alpha=0, tol=1e-8).fit(X, y).predict(X)
    assert np.abs(np.log(found / expected)).mean() < 0.03


@pytest.mark.parametrize("distribution", ["poisson", "gamma", "tweedie"])
@pytest.mark.parametrize("kind", KINDS)
def test_effects_that_multiply_are_found_and_totals_add_up(kind, distribution):
    X, mean, rng = demand(1, 2500)
    y = draw(distribution, mean, rng)
    fits = [kind(distribution=own).fit(X[:500], y[:500], **of_task(kind, 500)) for own in ("auto", "normal")]
    found, added = (own.predict(X[500:], **of_task(kind, 2000)) for own in fits)
    assert fits[0].recipe_["distribution"] != "normal"
    assert found.min() > 0
    assert found.sum() == pytest.approx(mean[500:].sum(), rel=0.1)
    assert mean_poisson_deviance(mean[500:], found) < 0.7 * mean_poisson_deviance(mean[500:], added + 1e-3)
    low, high = fits[0].predict_interval(X[500:], **of_task(kind, 2000)).T
    assert 0.85 < np.mean((low <= y[500:]) & (y[500:] <= high)) < 0.97


@pytest.mark.filterwarnings("ignore:in column")
def test_a_count_in_proportion_to_a_skewed_input_stays_a_line():
    rng = np.random.default_rng(0)
    people = np.r_[rng.lognormal(10, 0.8, 299), 9e6]
    found = sl.SideRegressor().fit(people[:, None], rng.poisson(people / 5000)).predict(people[:, None])
    assert_allclose(found.sum(), people.sum() / 5000, rtol=0.05)
    assert_allclose(found[:-1].sum(), people[:-1].sum() / 5000, rtol=0.05)


def test_noisy_labels_with_zeros_get_no_mean_of_zero():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3100, 2))
    y = 10.0 * (rng.random(3100) < np.clip(0.35 + 0.3 * X[:, 0], 0.03, 1))
    model = sl.SideRegressor().fit(X[:100], y[:100])
    assert model.predict(X[100:]).min() > 0.05


@pytest.mark.parametrize("kind", KINDS)
def test_a_log_link_is_saved_exported_explained_and_bounded(kind, tmp_path):
    X, mean, rng = demand(2, 400)
    y, task = rng.poisson(mean), of_task(kind, 400)
    model = kind(distribution="poisson").fit(X, y, **task)
    found = model.predict(X, **task)
    model.save(tmp_path / "model")
    assert_array_equal(sl.load(tmp_path / "model").predict(X, **task), found)
    model.export_onnx(tmp_path / "graph")
    assert_allclose(
        onnxruntime.InferenceSession(tmp_path / "graph").run(None, {"X": X} | task)[0], found, rtol=1e-3
    )
    why = model.explain(X, **task)
    assert_allclose(why.base + why.values.sum(axis=1), found, rtol=1e-3, atol=1e-3)
    with pytest.warns(UserWarning, match="far|units"):
        assert model.predict(8 * X, **task).max() < 3 * y.max()


@pytest.mark.parametrize(("distribution", "least"), [("auto", 0.96), ("tweedie", 0.8)])
def test_an_amount_that_is_zero_below_a_threshold_is_followed(distribution, least, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 3))
    y = np.maximum(0, 24 * X[:, 0] - 12 + rng.normal(0, 2, 3000))
    model = sl.SideRegressor(distribution=distribution).fit(X[:300], y[:300])
    assert model.score(X[300:], y[300:]) > least
    model.export_onnx(tmp_path / "graph")
    exported = onnxruntime.InferenceSession(tmp_path / "graph").run(None, {"X": X})[0]
    assert_allclose(exported, model.predict(X), rtol=1e-3, atol=1e-3)


def test_small_tasks_beside_large_ones_keep_their_means_to_a_fraction_of_a_count():
    rng = np.random.default_rng(0)
    X, task = rng.normal(size=(2400, 3)), np.arange(2400) % 12
    mean = np.exp(np.linspace(-1.5, 5, 12)[task] + 0.5 * X[:, 0])
    found = sl.TaskRegressor().fit(X, rng.poisson(mean), task=task).predict(X, task=task)
    assert_allclose(np.bincount(task, found) / 200, np.bincount(task, mean) / 200, rtol=0.15, atol=0.3)


@pytest.mark.parametrize("kind", KINDS)
def test_with_an_exposure_a_typo_is_left_out_and_a_short_one_is_not(kind):
    X, rate, rng = demand(7, 300)
    years, task = np.r_[1e-4, rng.uniform(0.5, 3, 299)], of_task(kind, 300)
    claims = rng.poisson(rate * years)
    claims[[0, 5]] = 1, 99_999
    with pytest.warns(UserWarning, match=r"explain: [\d.]+ in row 5 \(counting from 0\)\. Correct"):
        model = kind().fit(X, claims, exposure=years, **task)
    assert model.predict(X, exposure=years, **task).sum() == pytest.approx(rate @ years, rel=0.15)


def test_a_scorer_passes_the_exposure_on():
    X, rate, rng = demand(8, 200)
    years = rng.uniform(0.5, 3, 200)
    with sklearn.config_context(enable_metadata_routing=True):
        given = {"scoring": sl.LabelledScorer("r2"), "params": {"exposure": years}, "cv": 2}
        assert cross_val_score(sl.SideRegressor(), X, rng.poisson(rate * years), **given).min() > 0.6


def test_a_distribution_makes_small_counts_quantities(sidelight, tmp_path):
    X, mean, rng = demand(9, 200, level=-2)
    pd.DataFrame({"a": X[:, 0], "n": rng.poisson(mean)}).to_csv(tmp_path / "rows.csv", index=False)
    sidelight("fit rows.csv --label n --distribution poisson -o model")
    assert sl.load(tmp_path / "model").recipe_["distribution"] == "poisson"


def test_a_task_s_effect_multiplies():
    X, mean, rng = demand(3, 1500, level=2)
    task, sizes = np.arange(1500) % 5, np.array([1, 2, 4, 0.5, 1])
    model = sl.TaskRegressor().fit(X, rng.poisson(mean * sizes[task]), task=task)
    first, third = (model.predict(X[:200] / 2, task=np.full(200, own)) for own in (0, 2))
    assert_allclose(np.quantile(third / first, [0.05, 0.95]), 4, rtol=0.2)


@pytest.mark.parametrize("kind", KINDS)
def test_an_exposure_scales_a_count(kind):
    X, rate, rng = demand(4, 2600, level=0)
    years = rng.uniform(0.1, 10, 2600)
    claims, task = rng.poisson(rate * years), of_task(kind, 2000)
    old = X[:600], claims[:600]
    model = kind().fit(*old, exposure=years[:600], **of_task(kind, 600))
    found = model.predict(X[600:], exposure=years[600:], **task)
    assert_allclose(found, years[600:] * model.predict(X[600:], exposure=1, **task))
    assert np.abs(np.log(found / (rate * years)[600:])).mean() < 0.15
    in_days = kind().fit(*old, exposure=365 * years[:600], **of_task(kind, 600))
    assert_allclose(in_days.predict(X[600:], exposure=365 * years[600:], **task), found, rtol=0.05)
    low, high = model.predict_interval(X[600:], exposure=years[600:], **task).T
    is_inside = (low <= claims[600:]) & (claims[600:] <= high)
    assert min(is_inside[years[600:] < 1].mean(), is_inside[years[600:] > 8].mean()) > 0.85
    with pytest.raises(ValueError, match="fitted with an exposure"):
        model.predict(X[600:], **task)
    model.partial_fit(X[600:], claims[600:], exposure=years[600:], **task)
    assert model.predict(X[600:], exposure=years[600:], **task).sum() == pytest.approx(
        claims[600:].sum(), rel=0.03
    )


def test_the_command_and_a_cluster_take_an_exposure(sidelight, tmp_path):
    X, rate, rng = demand(5, 300)
    table = pd.DataFrame(X, columns=list("abc")).assign(years=rng.uniform(0.5, 3, 300))
    table["claims"] = rng.poisson(rate * table.years)
    table.to_csv(tmp_path / "rows.csv", index=False)
    model = sl.SideRegressor().fit(table[list("abc")], table.claims, exposure=table.years)
    expected = model.predict(table, exposure=table.years)
    sidelight("fit rows.csv --label claims --exposure years -o model")
    sidelight("predict model rows.csv -o out.csv")
    assert_allclose(pd.read_csv(tmp_path / "out.csv").prediction, expected, rtol=1e-3)
    parts = dd.from_pandas(table, npartitions=3)
    on_cluster = cluster.fit(sl.SideRegressor(), parts, label="claims", exposure="years")
    assert_allclose(
        cluster.predict(on_cluster, parts, exposure="years").compute().prediction, expected, rtol=1e-3
    )


@pytest.mark.parametrize(
    ("options", "label", "exposure", "message"),
    [
        ({"distribution": "poisson"}, -1, None, "row 3"),
        ({"distribution": "gamma"}, 0, None, "some are 0"),
        ({}, -999, 1, "row 3"),
        ({}, 1, 0, "row 3"),
        ({}, 1, np.nan, "row 3"),
    ],
)
def test_labels_that_do_not_suit_are_refused(options, label, exposure, message):
    X, y, _ = demand(6, 40)
    y[3] = label
    years = None if exposure is None else np.where(np.arange(40) == 3, exposure, 1)
    with pytest.raises(ValueError, match=message):
        sl.SideRegressor(**options).fit(X, y, exposure=years)


def test_the_link_does_not_change_what_a_gain_is_measured_in():
    sales = sl.datasets.make_sales(stores=12, weeks=10)
    assess = partial(
        sl.assess, X=sales[["price", "promotion"]], y=sales.units, task=sales.store, details=False
    )
    found = assess(sl.TaskRegressor())
    assert found.model.recipe_["distribution"] != "normal"
    assert found.scoring == "r2"
    model, plain = found.comparisons[:2]
    assert found.gain == pytest.approx(model["familiar_score"] - plain["familiar_score"], abs=1e-5)
    assert assess(sl.TaskRegressor(scoring="d2")).scoring == "d2"
