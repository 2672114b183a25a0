"""Tasks' own levels and slopes, and the weights and times of their labels."""

import datetime

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression

import sidelight as sl

LEAST_SQUARES = {"transfer": "pooled", "encoder": "linear", "adapt": "none", "penalty": 1e-7}


def mixed(tasks, rows, level, slope, seed=0):
    """A shared line, a level for each task and a slope on the first column, with unit noise."""
    rng = np.random.default_rng(seed)
    X, task = rng.normal(size=(tasks * rows, 4)), np.repeat(np.arange(tasks), rows)
    own = rng.normal(0, [level, slope], (tasks, 2))[task]
    truth = X @ [1, -1, 0.5, 0] + own[:, 0] + own[:, 1] * X[:, 0]
    return X, task, truth, truth + rng.normal(size=len(X)), np.arange(len(X)) % rows


@pytest.mark.parametrize(("level", "slope"), [(0, 0), (0.5, 0), (3, 0), (1, 1.5)])
def test_five_labels_a_task_come_near_the_mixed_model_that_knows_its_variances(level, slope):
    X, task, _, y, place = mixed(150, 25, level, slope)
    known = place < 5

    def covariance(a, b):
        own = (task[a, None] == task[b]) * (level**2 + slope**2 * np.outer(X[a, 0], X[b, 0]))
        return 1 + X[a] @ X[b].T + own

    best = covariance(~known, known) @ np.linalg.solve(
        covariance(known, known) + np.eye(known.sum()), y[known]
    )
    model = sl.TaskRegressor().fit(X, np.where(known, y, np.nan), task=task)
    found, effects = model.predict(X[~known], task=task[~known]), model.recipe_["blend"]["effects"]
    # The mixed model also knows which one of the four slopes varies.
    assert np.mean((found - y[~known]) ** 2) < (1.08 if slope else 1.06) * np.mean((best - y[~known]) ** 2)
    assert effects["level"] == pytest.approx(level**2, rel=0.4, abs=0.1)
    assert effects["slopes"] == pytest.approx(slope**2, rel=0.4, abs=0.15)
    assert "with a random effect from its other labels" in model.search_.reason


def test_whole_tasks_are_left_out_where_those_lack_labels():
    X, task, _, y, _ = mixed(30, 20, 1, 0)
    model = sl.TaskRegressor().fit(X, np.where(task < 8, y, np.nan), task=task)
    assert "each left out whole" in model.search_.reason


@pytest.mark.parametrize("learner", ["auto", "trees", "logistic"])
def test_tasks_have_their_own_shares_of_many_classes(learner):
    rng = np.random.default_rng(0)
    X, task = rng.normal(size=(2400, 3)), np.repeat(np.arange(80), 30)
    y = (np.c_[X, 0 * task] + rng.normal(0, 2.5, (80, 4))[task] + rng.gumbel(size=(2400, 4))).argmax(1)
    known = np.arange(2400) % 30 < 6
    model = sl.TaskClassifier(learner=learner).fit(X, np.where(known, y, np.nan), task=task)
    own, pooled = (
        model.score(X[~known], y[~known], **how) for how in ({"task": task[~known]}, {"pooled": True})
    )
    assert own > pooled + 0.25


def test_weights_are_those_of_least_squares_before_and_after_partial_fit():
    X, task, _, y, _ = mixed(10, 60, 0, 0)
    weight = np.random.default_rng(1).choice([0.5, 3, 20], 600)
    y += np.log(weight) * X[:, 3]
    expected = LinearRegression().fit(X, y, weight).predict(X)
    for retain_rows in (True, False):
        model = sl.TaskRegressor(**LEAST_SQUARES, retain_rows=retain_rows)
        assert_allclose(
            model.fit(X, y, task=task, sample_weight=weight).predict(X, task=task), expected, atol=1e-3
        )
        model.fit(X[:400], y[:400], task=task[:400], sample_weight=weight[:400])
        model.partial_fit(X[400:], y[400:], task=task[400:], sample_weight=weight[400:])
        assert np.std(model.predict(X, task=task) - expected) < (1e-3 if retain_rows else 0.05)


def test_a_weighted_label_can_be_corrected():
    X, task, _, y, _ = mixed(5, 60, 0, 0)
    weight, ids = np.where(np.arange(300) % 2, 8.0, 1.0), np.arange(300)
    model = sl.TaskRegressor(**LEAST_SQUARES).fit(
        X, y + 5 * (ids < 20), task=task, row_id=ids, sample_weight=weight
    )
    model.partial_fit(X[:20], y[:20], task=task[:20], row_id=ids[:20], sample_weight=weight[:20])
    assert np.abs(model.predict(X, task=task) - LinearRegression().fit(X, y, weight).predict(X)).mean() < 0.05


def test_a_row_of_weight_zero_has_no_effect_on_tasks():
    X, task, _, y, place = mixed(12, 20, 1, 0)
    kept = place % 5 > 0
    wrong = sl.TaskRegressor().fit(
        np.where(kept[:, None], X, 40), np.where(kept, y, 1e9), task=task, sample_weight=kept
    )
    right = sl.TaskRegressor().fit(X[kept], y[kept], task=task[kept])
    assert_array_equal(wrong.predict(X, task=task), right.predict(X, task=task))
    wrong.partial_fit(X, y + 5, task=task, sample_weight=0 * y)
    assert_array_equal(wrong.predict(X, task=task), right.predict(X, task=task))


@pytest.mark.parametrize("retain_rows", [True, False])
@pytest.mark.parametrize("batch", [1, 5])
@pytest.mark.parametrize("tasks", [1, 30])
def test_a_task_that_shifts_is_followed_and_stays_followed(tasks, batch, retain_rows, tmp_path):
    X, task, truth, y, time = mixed(tasks, 20, 2, 0)
    sl.TaskRegressor(retain_rows=retain_rows).fit(X, y, task=task, time=time).save(tmp_path / "model")
    model = sl.load(tmp_path / "model")
    for start in range(0, 5, batch):
        rows = np.arange(start, start + batch)
        model.partial_fit(X[rows], y[rows] + 15, task=task[rows], time=20 + rows)
    for _ in range(2):
        moved = model.predict(X, task=task) - truth
        # A lone task's 25 labels also fit the shared slopes, which take up part of the shift.
        assert moved[task == 0].mean() == pytest.approx(15, abs=1.5 if tasks > 1 else 5)
        assert np.abs(moved[task > 0]).sum() <= 0.7 * (task > 0).sum()
        model.partial_fit(X[-1:], y[-1:] + 15 * (tasks == 1), task=task[-1:], time=[26])


def test_a_half_life_is_a_weight_and_none_keeps_labels_whole():
    X, task, _, y, days = mixed(6, 40, 0, 0)
    y, dates = y + days / 10, pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")
    for half_life, weight in [
        (7, 2 ** (days / 7)),
        (datetime.timedelta(weeks=1), 2 ** (days / 7)),
        (None, None),
    ]:
        model = sl.TaskRegressor(**LEAST_SQUARES, half_life=half_life).fit(X, y, task=task, time=dates)
        assert_allclose(
            model.predict(X, task=task), LinearRegression().fit(X, y, weight).predict(X), atol=1e-3
        )


@pytest.mark.parametrize("drifts", [True, False])
def test_labels_fade_only_if_that_predicts_later_ones(drifts):
    X, task, truth, y, time = mixed(20, 40, 0.5, 0)
    turn = 4.0 * drifts * X[:, 3]
    model = sl.TaskRegressor().fit(X, y + turn * time / 40, task=task, time=time)
    assert ("half_life" in model.recipe_["blend"]) == drifts
    assert np.std(model.predict(X, task=task) - truth - turn) < (0.9 if drifts else 0.3)


@pytest.mark.parametrize(("half_life", "change"), [(25, 420), (25, 480), ("auto", 270)])
def test_tasks_follow_a_change_as_well_as_a_model_without_them(half_life, change):
    X, _, _, _, time = mixed(1, 600, 0, 0)
    noise = np.random.default_rng(1).normal(0, 0.3, 600)
    y, task = np.where(time < change, 2, -2) * X[:, 0] + noise, time % 5
    options = {"half_life": half_life, "effort": 0.4, "random_state": 0}
    with_tasks = sl.TaskRegressor(**options).fit(X, y, task=task, time=time).predict(X, task=task)
    without = sl.SideRegressor(**options).fit(X, y, time=time).predict(X)
    assert np.std(with_tasks + 2 * X[:, 0]) < np.std(without + 2 * X[:, 0]) + 0.25


def test_a_side_model_is_judged_on_later_rows():
    rng = np.random.default_rng(0)
    time = np.arange(300.0)
    X, y = np.c_[time / 300, rng.normal(size=300)], np.sin(time / 25) + rng.normal(0, 0.1, 300)

    def best(**given):
        return max(one["score"] for one in sl.SideRegressor().fit(X, y, **given).search_.candidates)

    assert best() > 0.9 > 0.5 > best(time=time)


def test_the_command_and_dask_take_weights_and_times(sidelight, tmp_path):
    X, task, _, y, time = mixed(10, 20, 2, 0)
    weight, features = 1.0 + time % 3, list("abcd")
    frame = pd.DataFrame(X, columns=features).assign(task=task, y=y, t=time, w=weight)
    model = sl.TaskRegressor(half_life=9, effort=0.4).fit(
        frame[features], y, task=task, time=time, sample_weight=weight
    )
    frame.to_csv(tmp_path / "t.csv", index=False)
    sidelight(
        "fit t.csv --label y --task task --time t --sample-weight w --half-life 9 --effort 0.4 -o model"
    )
    with dask.config.set(scheduler="synchronous"):
        parts = dd.from_pandas(frame, npartitions=3)
        spread = sl.dask.fit(
            sl.TaskRegressor(half_life=9, effort=0.4),
            parts,
            label="y",
            task="task",
            time="t",
            sample_weight="w",
        )
    for other in (sl.load(tmp_path / "model"), spread):
        assert_allclose(other.predict(frame, task=task), model.predict(frame, task=task), atol=1e-3)
    later = frame[:8].assign(t=lambda own: own.t + 30, y=lambda own: own.y + 4)
    later.to_csv(tmp_path / "later.csv", index=False)
    model = sl.load(tmp_path / "model")
    sidelight("partial-fit model later.csv -o model")

    model.partial_fit(later, later.y, task=later.task, time=later.t, sample_weight=later.w)
    assert_allclose(
        sl.load(tmp_path / "model").predict(frame, task=task), model.predict(frame, task=task), atol=0.02
    )


def test_bad_weights_and_times_name_their_cause():
    X, task, _, y, time = mixed(4, 10, 1, 0)
    timed, untimed = (sl.TaskRegressor().fit(X, y, task=task, time=given) for given in (time, None))
    for fit, given, message in [
        (sl.TaskRegressor().fit, {"sample_weight": np.where(time == 3, -1, 1)}, "row 3 .* weight is -1"),
        (sl.TaskRegressor().fit, {"sample_weight": 0 * y}, "weight"),
        (sl.TaskRegressor().fit, {"time": np.where(time == 3, np.nan, time)}, "row 3 .* time is missing"),
        (sl.TaskRegressor().fit, {"time": time[1:]}, "time has 39 rows"),
        (sl.TaskRegressor(half_life=5).fit, {}, "needs each row's time"),
        (sl.TaskRegressor(half_life=0).fit, {"time": time}, "above 0"),
        (timed.partial_fit, {}, "give time"),
        (untimed.partial_fit, {"time": time}, "leave time out"),
    ]:
        with pytest.raises(ValueError, match=message):
            fit(X, y, task=task, **given)
