"""A far label is judged by its residual: an error is left out and named, and a true one counts fully."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sidelight as sl

LINEAR = {"pattern": "none", "encoder": "linear"}
X = np.random.default_rng(0).normal(size=(200, 2))
Y = X[:, 0] + np.random.default_rng(1).normal(0, 0.2, 200)
TASK = np.arange(200) % 4


def with_label(label):
    return np.where(np.arange(200) == 7, label, Y)


@pytest.mark.parametrize("label", [100, -999, 999999, 1e30])
@pytest.mark.parametrize("kind", [sl.SideRegressor, sl.TaskRegressor])
def test_an_absurd_label_is_named_and_counts_as_missing(kind, label):
    task = {"task": TASK} if kind is sl.TaskRegressor else {}
    with pytest.warns(sl.SidelightWarning, match=r"leave out outliers .* in row 7\b"):
        found = kind().fit(X, with_label(label), **task).predict(X, **task)
    assert_array_equal(found, kind().fit(X, with_label(np.nan), **task).predict(X, **task))


@pytest.mark.filterwarnings("error")
def test_every_label_can_be_trusted():
    model = sl.SideRegressor(trust_labels=True, **LINEAR).fit(X, with_label(1000))
    assert model.predict(X).sum() == pytest.approx(with_label(1000).sum(), rel=1e-3)


@pytest.mark.parametrize("task", ["", "--task store"])
def test_the_command_names_its_line(sidelight, tmp_path, task):
    table = pd.DataFrame(X, columns=["a", "b"]).assign(store=TASK, y=with_label(5000))
    table.to_csv(tmp_path / "rows.csv", index=False)
    assert "5000 in rows.csv, line 9" in sidelight(f"fit rows.csv --label y {task} -o model").stderr
    assert "5000" not in sidelight(f"fit rows.csv --label y {task} --trust-labels -o model").stderr
    assert "5000 in rows.csv, line 9" in sidelight(f"assess rows.csv --label y {task or '--side b'}").stderr


def test_a_table_in_parts_is_judged_as_a_whole():
    table = pd.DataFrame(X, columns=["a", "b"]).assign(store=TASK, y=with_label(5000)).iloc[::-1]
    with pytest.warns(sl.SidelightWarning, match="5000 in row 192"):
        model = sl.dask.fit(sl.TaskRegressor(), dd.from_pandas(table, 9, sort=False), label="y", task="store")
    assert model.score(table[["a", "b"]], Y[::-1], task=table.store) > 0.9


@pytest.mark.filterwarnings("error:.*labels that are far", "ignore:in column")
@pytest.mark.parametrize("share", [0.002, 0.04])
@pytest.mark.parametrize("kind", [sl.SideRegressor, sl.TaskRegressor])
def test_wholesale_orders_are_explained_by_their_items(kind, share):
    rng, is_wholesale = np.random.default_rng(0), np.arange(1000) < 1000 * share
    items = rng.permutation(np.where(is_wholesale, rng.integers(200, 600, 1000), rng.integers(1, 6, 1000)))
    rows, total = np.c_[items, rng.normal(size=1000)], 12 * items + rng.normal(0, 3, 1000)
    assert kind().fit(rows, total).score(rows, total) > 0.98


@pytest.mark.filterwarnings("error:.*labels that are far", "ignore:in column")
def test_the_count_of_one_large_county_is_explained_by_its_people():
    rng = np.random.default_rng(0)
    people = np.r_[rng.lognormal(10, 0.8, 299), 9e6]
    cases = rng.poisson(people / 5000)
    found = sl.SideRegressor(**LINEAR).fit(people[:, None], cases).predict(people[:, None])
    assert_allclose(found[-1], cases[-1], rtol=0.1)


@pytest.mark.filterwarnings("ignore::sidelight.SidelightWarning")
@pytest.mark.parametrize("seed", range(5))
def test_far_labels_past_a_threshold_are_true(seed):
    rng = np.random.default_rng(seed)
    rows = rng.random((400, 3))
    parts = np.where(rng.random(400) < 0.03, rng.lognormal(8, 1, 400), 0)
    model = sl.SideRegressor(allow_negative=True, **LINEAR)
    for X, y in (
        (rows, np.where(rows[:, 0] > 0.97, 3e4, 20 + rows[:, 1])),
        (np.c_[rows, parts], parts + rows[:, 1]),
    ):
        assert model.fit(X, y).predict(X).sum() == pytest.approx(y.sum(), rel=0.01)


@pytest.mark.filterwarnings("ignore::sidelight.SidelightWarning")
@pytest.mark.parametrize("rows", [60, 1000])
def test_skewed_labels_that_nothing_explains_keep_their_totals(rows):
    model, kept = sl.SideRegressor(allow_negative=True, **LINEAR), []
    for seed in range(20):
        z = np.random.default_rng(seed).normal(size=(rows, 3))
        for y in (np.exp(1.5 * z[:, 0]), np.where(z[:, 1] > 1.3, 1000 * np.exp(z[:, 0]), 0)):
            kept.append(model.fit(z[:, 2:], y).predict(z[:, 2:]).sum() / y.sum())
    assert_allclose(kept, 1, atol=1e-3)
