"""Which question `assess` answers, and what else it takes: pipelines, and side data beside tasks."""

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sidelight as sl

RNG = np.random.default_rng(0)
TASK, TIME = np.arange(480) % 12, np.arange(480.0)
X = RNG.normal(size=(480, 3))
LEVELS = X[:, 0] + 3 * RNG.normal(size=12)[TASK] + 0.3 * RNG.normal(size=480)


def assess(*arguments, estimator=None, **more):
    return sl.assess(estimator or sl.TaskRegressor(effort=0.3), *arguments, details=False, **more)


def r2(found):
    return found.comparisons[0]["familiar_score"]


def test_a_task_s_level_helps_its_own_rows_and_no_other_task():
    rows, tasks = (assess(X, LEVELS, task=TASK, holdout=holdout) for holdout in ("rows", "tasks"))
    assert (rows.verdict, tasks.verdict) == ("helps", "no evidence")
    assert r2(rows) > 0.95 > 0.2 > r2(tasks)
    assert "new rows of labelled tasks" in rows.question in str(rows)
    assert "tasks without labels" in tasks.question


def test_auto_follows_the_rows_without_labels():
    def holdout(known, **more):
        return assess(X, np.where(known, LEVELS, np.nan), task=TASK, folds=2, **more).holdout

    assert holdout(TASK < 4) == holdout(TASK < 4, time=TIME) == "tasks"
    assert (holdout(TIME < 96), holdout(TIME < 96, time=TIME)) == ("rows", "later")


@pytest.mark.parametrize("kind", [sl.TaskRegressor, sl.SideRegressor])
def test_later_rows_are_scored_without_their_neighbours_in_time(kind):
    given = {"task": TASK} if kind is sl.TaskRegressor else {"side": X[:, 0]}

    def assessed(holdout, seed):
        # Each stretch of time has a level of its own, which only its own labels show.
        y = X[:, 0] + 3 * np.random.default_rng(seed).normal(size=10)[np.arange(480) // 48]
        estimator = kind(column_types={3: "number"})
        return assess(np.c_[X, TIME], y, estimator=estimator, time=TIME, holdout=holdout, folds=3, **given)

    later = assessed("later", 1)
    assert r2(assessed("rows", 1)) > 0.5 > 0.15 > np.mean([r2(later), r2(assessed("later", 2))])
    assert "later rows" in later.question


def test_a_holdout_that_the_data_cannot_have_is_refused():
    with pytest.raises(ValueError, match="needs each row's time"):
        assess(X, LEVELS, task=TASK, holdout="later")
    with pytest.raises(ValueError, match="needs a model of many tasks"):
        assess(X, LEVELS, side=X, estimator=sl.SideRegressor(), holdout="tasks")
    with pytest.raises(ValueError, match="holdout: unknown variant"):
        assess(X, LEVELS, task=TASK, holdout="soon")


@pytest.mark.parametrize(("holdout", "known"), [("tasks", (TASK < 6) & (TIME < 72)), ("rows", TIME < 36)])
def test_side_data_beside_tasks_has_its_own_verdict(holdout, known):
    wide = np.random.default_rng(0).normal(size=(480, 30))
    cause = wide.sum(1)
    useful, noise = (
        assess(wide, np.where(known, cause, np.nan), task=TASK, side=side, folds=3) for side in (cause, X)
    )
    assert (useful.holdout, useful.verdict, useful.side.verdict) == (holdout, "no evidence", "helps")
    assert noise.side.verdict != "helps"
    assert r2(useful.side) == r2(useful)
    assert useful.side.question in str(useful)
    assert 'id="side-verdict">helps<' in useful.to_html()


def test_a_pipeline_s_steps_come_before_the_model():
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(480, 30))).add_prefix("x")
    cause, last = wide.sum(axis=1), sl.SideRegressor(effort=0.3)
    pipeline, y = make_pipeline(StandardScaler(), last), cause.where(TIME < 30)
    found = assess(wide, y, estimator=pipeline, sideregressor__side=cause)
    assert found.verdict == "helps"
    assert found.gain == assess(StandardScaler().fit_transform(wide), y, estimator=last, side=cause).gain
    assert found.model.score(wide, cause) > 0.99
    assert "Feature importance" in found.to_html()
    assert not hasattr(pipeline[0], "mean_")
    with pytest.raises(ValueError, match="SideEncoder"):
        assess(wide, y, estimator=make_pipeline(sl.SideEncoder(), last), side=cause)


@pytest.mark.parametrize("kind", [sl.SideRegressor, sl.TaskRegressor])
def test_a_step_that_learns_from_labels_does_not_see_held_out_ones(kind):
    rng = np.random.default_rng(0)
    wide, y = rng.normal(size=(120, 3000)), np.where(np.arange(120) < 48, rng.normal(size=120), np.nan)
    given = {"task": TASK[:120]} if kind is sl.TaskRegressor else {"side": wide[:, :2]}
    choose, last = SelectKBest(f_regression, k=15), kind(effort=0.3)
    honest = assess(wide, y, estimator=make_pipeline(choose, last), **given)
    leaky = assess(choose.fit(wide[:48], y[:48]).transform(wide), y, estimator=last, **given)
    assert r2(honest) < 0.1 < 0.4 < r2(leaky)
