"""`novelty`: each row's rank by how far it is from the way in which the fit's columns go together."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import sidelight as sl

COVARIANCE = np.array([[1, 0.95, 0], [0.95, 1, 0.2], [0, 0.2, 1]])


def rows(count, seed):
    values = np.random.default_rng(seed).multivariate_normal(np.zeros(3), COVARIANCE, count)
    return pd.DataFrame(values, columns=list("abc"))


@pytest.mark.parametrize("has_tasks", [False, True])
def test_for_normal_rows_it_is_the_chi_squared_rank_of_their_distance(has_tasks):
    X, new = rows(2000, 0), rows(500, 1)
    if has_tasks:
        model = sl.TaskRegressor(learner="ridge").fit(X, X.a, task=np.arange(2000) % 4)
    else:
        model = sl.SideRegressor(learner="ridge").fit(X, X.a)
    distances = np.sum(new @ np.linalg.inv(COVARIANCE) * new.to_numpy(), axis=1)
    assert np.abs(model.novelty(new) - stats.chi2.cdf(distances, 3)).mean() < 0.04
    assert model.novelty(pd.DataFrame({"a": [1.0], "b": -1.0, "c": 0.0})) > 0.999


def test_fresh_rows_of_a_wide_table_rank_evenly():
    X = np.random.default_rng(0).normal(size=(1400, 500))
    ranks = sl.SideRegressor(learner="ridge").fit(X[:400], X[:400, 0]).novelty(X[400:])
    assert stats.kstest(ranks, "uniform").statistic < 0.12


def test_later_dates_are_usual_but_cells_that_the_fit_never_had_are_not():
    days = pd.date_range("2024-01-01", periods=600)
    X = rows(600, 0).assign(day=days, shop=np.array(["north", "south"])[np.arange(600) % 2])
    model = sl.SideRegressor(learner="ridge").fit(X, X.a)
    usual = pd.DataFrame({"a": [0.0], "b": 0.0, "c": 0.0, "day": pd.Timestamp("2026-06-01"), "shop": "north"})
    assert model.novelty(usual) < 0.1
    for change in ({"c": 1e9}, {"c": np.nan}, {"shop": "west"}):
        assert model.novelty(usual.assign(**change)) > 0.99


def test_few_rows_make_no_more_rows_novel():
    fits = [rows(24, seed) for seed in range(20)]
    ranks = [sl.SideRegressor(learner="ridge").fit(X, X.a).novelty(rows(200, 99)) for X in fits]
    assert np.mean(np.array(ranks) > 0.99) < 0.02


def test_a_fault_far_smaller_than_the_columns_spread_is_novel_where_their_noise_is_smaller_still():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 2)) @ rng.normal(size=(2, 300)) + rng.normal(0, 0.002, (900, 300))
    model = sl.SideRegressor(learner="ridge").fit(X[:600], X[:600, 0])
    assert stats.kstest(model.novelty(X[600:]), "uniform").statistic < 0.12
    assert model.novelty(X[600:] + rng.normal(0, 0.002, (300, 300))).min() > 0.99


def test_forty_rows_show_four_components():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(140, 4)) @ rng.normal(size=(4, 50)) + rng.normal(0, 0.01, (140, 50))
    model = sl.SideRegressor(learner="ridge").fit(X[:40], X[:40, 0])
    assert model.novelty(X[40:] + rng.normal(0, 0.05, (100, 50))).min() > 0.95


def test_too_few_rows_have_none():
    X = rows(8, 0)
    with pytest.raises(ValueError, match="fewer than ten rows"):
        sl.SideRegressor().fit(X, X.a).novelty(X)
