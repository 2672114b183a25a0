"""Choosing the rows to label, the tasks for a pooled model, and the newcomers that need labels."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestClassifier

import sidelight as sl


def clusters(sizes, columns=8, seed=0):
    rng, kind = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    return rng.normal(size=(len(kind), columns)) + 12 * np.eye(columns)[kind], kind


def with_labels(truth, rows):
    return np.where(np.isin(np.arange(len(truth)), rows), truth, np.nan)


def test_each_cluster_gets_a_row_that_stands_for_it():
    sizes = np.array([1000, 600, 300, 100])
    X, kind = clusters(sizes)
    plan = pickle.loads(pickle.dumps(sl.select_rows(X, 4)))
    assert sorted(kind[plan.rows]) == [0, 1, 2, 3]
    assert_allclose(plan.shares, sizes[kind[plan.rows]] / 2000, atol=0.05)
    left = [point["uncertainty"] for point in plan.curve]
    assert left[0] == 1
    assert (np.diff(left) < 0).all()
    assert [point["k"] for point in plan.curve] == [0, 1, 2, 3, 4]


def test_a_line_is_learned_better_than_from_random_rows():
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(3000, 10)), np.ones(3000)]

    def variance(rows):
        return np.trace(np.linalg.inv(X[rows].T @ X[rows]))

    drawn = [variance(rng.choice(3000, 20, replace=False)) for _ in range(100)]
    assert variance(sl.select_rows(X[:, :10], 20).rows) < min(drawn)


def test_outliers_and_repeats_are_passed_over():
    rng = np.random.default_rng(0)
    X = np.r_[rng.normal(size=(10, 5)) * 15, np.repeat(rng.normal(size=(100, 5)), 10, axis=0)]
    rows = sl.select_rows(X, 30).rows
    assert rows.min() >= 10
    assert len(np.unique(X[rows], axis=0)) == 30


def test_side_data_shows_the_kinds_that_inputs_hide():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 40))
    kind = np.digitize(X[:, 0], [-1.5, -0.5, 0.5, 1.5])
    for side in (np.array(list("abcde"))[kind], np.c_[np.eye(5)[kind], rng.normal(size=(2000, 20))]):
        assert len(set(kind[sl.select_rows(X, 7, side=side).rows])) == 5


@pytest.mark.parametrize("kind", ["noise", "constant", "empty", "rare"])
def test_useless_side_data_changes_nothing(kind):
    X, noise = clusters([300, 300])[0], np.random.default_rng(1).normal(size=(600, 30))
    rare = np.where(np.arange(600)[:, None] < 5, X, np.nan)
    side = {"noise": noise, "constant": 0 * noise, "empty": np.nan * noise, "rare": rare}[kind]
    with pytest.warns(sl.SidelightWarning, match="chosen without it"):
        assert_array_equal(sl.select_rows(X, 10, side=side).rows, sl.select_rows(X, 10).rows)


@pytest.mark.parametrize("estimator", [None, sl.SideClassifier(), RandomForestClassifier(10)], ids=str)
def test_with_labels_it_seeks_the_class_that_is_missing(estimator):
    X, kind = clusters([700, 700, 60])
    y = with_labels(kind, np.r_[0:20, 700:720])
    plan = sl.select_rows(X, 5, y=y, estimator=estimator)
    assert 2 in kind[plan.rows]
    assert np.isnan(y[plan.rows]).all()


def test_with_labels_it_asks_where_the_model_is_in_doubt():
    X = np.random.default_rng(0).uniform(-1, 1, (3000, 2))
    plan = sl.select_rows(X, 20, y=with_labels(X[:, 0] > 0, range(60)))
    assert np.median(np.abs(X[plan.rows, 0])) < 0.3
    assert np.ptp(X[plan.rows, 1]) > 1.4


def test_the_expected_loss_is_near_the_true_one_and_falls():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 10))
    truth = X.sum(axis=1) + 2 * rng.normal(size=2000)
    y = with_labels(truth, range(60))
    plan = sl.select_rows(X, 60, y=y)
    y[plan.rows] = truth[plan.rows]
    assert plan.curve[-1]["expected_loss"] < plan.curve[0]["expected_loss"]
    after = 1 - sl.SideRegressor().fit(X, y).score(X, truth)
    assert plan.curve[-1]["expected_loss"] == pytest.approx(after, abs=0.12)


@pytest.mark.parametrize("role", ["task", "groups"])
@pytest.mark.parametrize(("count", "k"), [(20, 10), (20, 20), (20, 70), (3000, 600)])
def test_a_budget_is_spread(role, count, k):
    rng, ids = np.random.default_rng(0), np.arange(9000) % count
    X = rng.normal(size=(9000, 3)) * np.where(ids == 0, 6, 1)[:, None]
    counts = np.bincount(ids[sl.select_rows(X, k, **{role: ids}).rows], minlength=count)
    assert counts.max() <= np.ceil(2 * k / count)
    assert np.count_nonzero(counts) == min(k, count)


@pytest.mark.parametrize("rows", [1, 2, 7, 700])
def test_any_budget_gives_distinct_rows(rows):
    for X in (np.ones((rows, 3)), np.random.default_rng(0).normal(size=(rows, 2))):
        plan = sl.select_rows(X, rows)
        assert sorted(plan.rows) == list(range(rows))
        assert plan.shares.sum() == pytest.approx(1)


def test_the_last_unlabelled_rows_of_a_large_table_are_found():
    X = np.random.default_rng(0).normal(size=(30_000, 2))
    y = np.where(np.arange(30_000) % 3000, X[:, 0], np.nan)
    plan = sl.select_rows(X, 10, y=y, estimator=sl.SideRegressor(encoder="linear"))
    assert sorted(plan.rows) == list(range(0, 30_000, 3000))


def test_with_tasks_and_groups_the_budget_is_spread_over_the_tasks():
    X, _ = clusters([300, 300])
    task = np.arange(600) % 6
    rows = sl.select_rows(X, 12, task=task, groups=np.arange(600) // 60).rows
    assert set(task[rows]) == set(range(6))


def test_a_random_share_is_a_fair_sample():
    X, kind = clusters([1800, 200])
    plan = sl.select_rows(X, 400, random_share=0.75)
    assert (plan.is_random.sum(), len(set(plan.rows)), len(plan.curve)) == (300, 400, 101)
    assert kind[plan.rows[plan.is_random]].mean() == pytest.approx(0.1, abs=0.05)


def test_raw_and_sparse_tables_give_the_same_rows_on_any_threads():
    X, kind = clusters([200, 200, 200], 150)
    frame = pd.DataFrame({"town": np.array(["p", "q", None])[kind], "size": X[:, 0], "id": range(600)})
    for rows in (scipy.sparse.csr_array(X * (X > 2)), frame[["town", "size"]]):
        one, three = (sl.select_rows(rows, 6, n_jobs=jobs).rows for jobs in (1, 3))
        assert_array_equal(one, three)
        assert set(kind[one]) == {0, 1, 2}


@pytest.mark.parametrize(
    ("k", "given", "error", "message"),
    [
        (11, {}, ValueError, "only 10 rows"),
        (5, {"y": [0, 1] * 3 + [None] * 4}, ValueError, "only 4 rows without a label"),
        (0, {}, ValueError, "at least 1"),
        (2.5, {}, ValueError, "whole number"),
        (10**6, {}, ValueError, "limit is 20000"),
        (2, {"side": np.ones(9)}, ValueError, "9 rows"),
        (2, {"random_share": 2}, ValueError, "from 0 to 1"),
        (2, {"estimator": sl.SideEncoder()}, TypeError, "predicts no labels"),
    ],
)
def test_what_cannot_be_chosen_is_refused(k, given, error, message):
    with pytest.raises(error, match=message):
        sl.select_rows(np.arange(20.0).reshape(10, 2) ** 2, k, **given)


def test_a_pooled_model_is_given_the_task_with_every_kind_of_row():
    X, kind = clusters([700, 700, 700])
    task = np.where(np.arange(2100) % 20, 1 + np.arange(2100) // 100, 0)
    assert sl.select_tasks(X, task, 1, labels_per_task=20).tasks == [0]
    X, kind, task = X[task == 0], kind[task == 0], task[task == 0]
    assert sorted(kind[sl.select_tasks(X, task, 1, labels_per_task=3).rows]) == [0, 1, 2]
    drawn = [
        sl.select_tasks(X, task, 1, labels_per_task=3, rows="random", random_state=seed) for seed in range(8)
    ]
    assert any(len(set(kind[own.rows])) < 3 for own in drawn)


@pytest.mark.parametrize("kind", [sl.TaskClassifier, sl.TaskRegressor])
def test_newcomers_are_ranked_by_what_labels_would_gain(kind, tmp_path):
    rng, task = np.random.default_rng(0), np.arange(1100) // 100
    X = rng.normal(size=(1100, 3)) + np.array([0] * 8 + [0, 5, 2.5])[task, None] * [0, 0, 1]
    truth = X[:, 0] + X[:, 1] + rng.normal(0, 0.3, 1100)
    y, new = truth > 0 if kind is sl.TaskClassifier else truth, task >= 8
    kind().fit(X[~new], y[~new], task=task[~new]).save(tmp_path / "model")
    alike, far, between = sl.load(tmp_path / "model").admit(X[new], task=task[new])
    assert [one.rank for one in (far, between, alike)] == [1, 2, 3]
    assert (alike.decision, far.decision) == ("transfer", "label")
    assert alike.expected_loss == pytest.approx(0.19 if kind is sl.TaskClassifier else 0.05, abs=0.08)


@pytest.mark.parametrize("retain_rows", [True, False])
def test_a_known_task_that_drifts_is_noticed(retain_rows):
    rng, task = np.random.default_rng(0), np.arange(1000) // 100
    X = rng.normal(size=(1000, 5))
    y = np.where(task < 6, X[:, 0] > 0, np.nan)
    model = sl.TaskClassifier(retain_rows=retain_rows).fit(X, y, task=task)
    later = rng.normal(size=(1000, 5)) + 5 * np.isin(task, [2, 8])[:, None] * np.eye(5)[4]
    found = pd.DataFrame(model.admit(later, task=task))
    assert found.task[found.drifted].tolist() == found.task[found.decision == "label"].tolist() == [2, 8]


def test_a_task_that_wanders_far_less_than_tasks_differ_has_not_drifted():
    rng, task = np.random.default_rng(0), np.arange(3000) // 100
    centres = rng.normal(0, 1.2, (30, 6))

    def recording(centres):
        return (centres + rng.normal(0, 0.25, (30, 6)))[task] + rng.normal(size=(3000, 6))

    X = recording(centres)
    model = sl.TaskClassifier(encoder="linear").fit(X, np.where(task < 10, X[:, 0] > 0, np.nan), task=task)
    same, swapped = (model.admit(recording(own), task=task) for own in (centres, centres[::-1]))
    assert sum(one.drifted for one in same) <= 1
    assert sum(one.drifted for one in swapped) >= 26


@pytest.mark.filterwarnings("ignore::sidelight.SidelightWarning")
@pytest.mark.parametrize("further", ["dates", "spikes"])
def test_later_dates_and_rare_spikes_are_no_drift(further):
    rng, task, day = np.random.default_rng(0), np.arange(3600) % 24, np.arange(3600) // 24
    X = pd.DataFrame(rng.normal(size=(3600, 3)) + rng.normal(size=(24, 3))[task], columns=list("abc"))
    spikes = np.where(rng.random(3600) < 0.01, 80, rng.normal(size=3600))
    X["d"] = spikes if further == "spikes" else pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D")
    model = sl.TaskRegressor(effort=0.3).fit(X[day < 110], X.a[day < 110], task=task[day < 110])
    later = X.assign(b=X.b + 6 * (task == 5))[day >= 110]
    assert [one.task for one in model.admit(later, task=task[day >= 110]) if one.drifted] == [5]
