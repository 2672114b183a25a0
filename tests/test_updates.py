"""partial_fit of a model that holds its rows ends where one fit on everything would."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import sparse
from sklearn.linear_model import Ridge

import sidelight as sl
from worlds import TALK, curved


def stored(model, how, tmp_path):
    if how == "file":
        model.save(tmp_path / "model")
        return sl.load(tmp_path / "model")
    return {"memory": lambda same: same, "pickle": lambda own: pickle.loads(pickle.dumps(own))}[how](model)


@pytest.mark.filterwarnings("ignore:the model holds no rows")
@pytest.mark.parametrize("how", ["memory", "pickle"])
@pytest.mark.parametrize("classes", [0, 2, 3], ids=["numbers", "two classes", "three classes"])
@pytest.mark.parametrize("learner", ["auto", "linear", "kernel", "trees"])
def test_an_update_from_the_same_source_costs_no_more_than_noise(learner, classes, how, tmp_path):
    rng = np.random.default_rng(classes)
    first, test = curved(rng, 300, classes), curved(rng, 2000, classes)
    kind = sl.TaskClassifier if classes else sl.TaskRegressor
    model = stored(first.fit(range(6), kind, learner=learner), how, tmp_path)
    before = test.score(model)
    for rows in (1, 7, 30):
        X, y, task = curved(rng, rows, classes)
        assert test.score(model.partial_fit(X, y, task=task)) > before - 0.03


@pytest.mark.parametrize("how", ["memory", "copy", "file", "pickle"])
def test_once_the_labels_have_grown_by_a_quarter_it_is_the_fit_on_everything(how, tmp_path):
    X, y, task = curved(np.random.default_rng(0), 200)
    side, y = y[:, None] + X[:, :1], np.where(np.arange(200) % 3, y, np.nan)
    model = sl.TaskRegressor(retain_rows=how in ("file", "pickle"), pattern="direct")
    model.fit(X[:150], y[:150], task=task[:150], side=side[:150])
    model = copy.deepcopy(model) if how == "copy" else stored(model, how, tmp_path)
    model.partial_fit(X[150:], y[150:], task=task[150:], side=side[150:])
    whole = sl.TaskRegressor(pattern="direct").fit(X, y, task=task, side=side)
    assert_allclose(model.predict_interval(X, task=task), whole.predict_interval(X, task=task), atol=1e-3)
    assert model.held_out_scores_[0].measures == pytest.approx(whole.held_out_scores_[0].measures, abs=1e-3)


def test_a_smaller_update_refits_the_members_that_were_chosen():
    X, y, task = curved(np.random.default_rng(0), 330)
    model = sl.TaskRegressor("pooled", learner=Ridge(1e-6), adapt="none")
    model.fit(X[:300], y[:300], task=task[:300])
    scores = model.held_out_scores_[0].measures
    model.partial_fit(X[300:], y[300:] + 1, task=task[300:])
    expected = Ridge(1e-6).fit(X, y + (np.arange(330) >= 300)).predict(X)
    assert_allclose(model.predict(X, task=task), expected, atol=1e-3)
    assert model.held_out_scores_[0].measures == scores


def shop(rng, rows, news):
    """Sales, whose later batches show something that the first did not."""
    X = pd.DataFrame(
        {"x": rng.normal(size=rows), "plan": rng.choice(["a", "b"], rows), "offer": 0.0, "size": 1.0}
    )
    is_new = rng.random(rows) < 0.5
    if news == "level":
        X["plan"] = X.plan.where(~is_new, "c")
    elif news == "flag":
        X["offer"] = 1.0 * is_new
    elif news == "gap":
        X["size"] = np.where(is_new, np.nan, 1)
    return X, X.x + 5 * is_new * (news is not None) + rng.normal(0, 0.3, rows), np.arange(rows) % 5


@pytest.mark.parametrize("news", ["level", "flag", "gap"])
def test_a_small_update_learns_what_the_first_batch_did_not_show(news):
    rng = np.random.default_rng(0)
    (X, y, task), later, fresh = shop(rng, 300, None), shop(rng, 40, news), shop(rng, 500, news)
    model = sl.TaskRegressor().fit(X, y, task=task).partial_fit(*later[:2], task=later[2])
    assert model.score(*fresh[:2], task=fresh[2]) > 0.95


def test_a_new_class_is_learned_in_its_own_type():
    rng = np.random.default_rng(0)
    truth = np.r_[np.arange(200) % 2, [2] * 20] + 7
    X, task = 4 * truth[:, None] + rng.normal(size=(220, 2)), np.arange(220) % 4
    model = sl.TaskClassifier().fit(X[:200], truth[:200], task=task[:200])
    model.partial_fit(X[200:], truth[200:], task=task[200:])
    assert_array_equal(model.classes_, [7, 8, 9])
    assert model.classes_.dtype.kind == "i"
    assert np.mean(model.predict(X[200:], task=task[200:]) == 9) > 0.9


@pytest.mark.parametrize("typed_first", [True, False])
def test_a_batch_may_come_in_another_container(typed_first):
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 200, 240), unit="D")
    typed = pd.DataFrame(
        {"day": days, "zone": pd.Categorical(rng.integers(0, 3, 240)), "x": rng.normal(size=240)}
    )
    y, task = 3 * (days.day_of_week >= 5) + typed.zone.astype(int) + typed.x, np.arange(240) % 4
    text = typed.assign(day=days.strftime("%d/%m/%Y"), zone=typed.zone.astype(str), x=typed.x.astype(str))
    first, later = (typed, text) if typed_first else (text, typed)
    model = sl.TaskRegressor(column_types={"zone": "category"}).fit(first[:120], y[:120], task=task[:120])
    model.partial_fit(later[120:].assign(extra=1).iloc[:, ::-1], y[120:], task=task[120:])
    assert min(model.score(rows, y, task=task) for rows in (typed, text)) > 0.99


def test_sparse_rows_are_held_too():
    rng = np.random.default_rng(0)
    word = np.r_[rng.integers(0, 10, 200), rng.integers(0, 20, 200)]
    X, task = sparse.csr_array((np.ones(400), (np.arange(400), 300 * word)), (400, 6000)), np.arange(400) % 4
    y = word % 3 + rng.normal(0, 0.1, 400)
    model = sl.TaskRegressor().fit(X[:200], y[:200], task=task[:200])
    assert model.partial_fit(X[200:], y[200:], task=task[200:]).score(X, word % 3, task=task) > 0.95


def test_an_update_needs_none_of_the_earlier_image_files(tmp_path):
    rng = np.random.default_rng(0)
    bright, task = rng.integers(0, 2, 60), np.arange(60) % 3
    X = pd.DataFrame({"photo": [str(tmp_path / f"{row}.png") for row in range(60)]})
    for path, own in zip(X.photo, bright, strict=True):
        Image.fromarray(rng.integers(100 * own, 100 * own + 100, (6, 6), np.uint8)).save(path)
    model = sl.TaskClassifier().fit(X[:30], bright[:30], task=task[:30])
    for row in range(30):
        (tmp_path / f"{row}.png").unlink()
    model.partial_fit(X[30:], bright[30:], task=task[30:])
    assert (model.score(X[30:], bright[30:], task=task[30:]), model.assignments_[0].labels) == (1, 20)


def test_it_holds_every_label_and_a_bounded_sample_of_the_other_rows():
    rng = np.random.default_rng(0)
    X, task = rng.normal(size=(150_000, 2)), np.arange(150_000) % 3
    y = np.where(np.arange(150_000) % 1000 < 2, X[:, 0], np.nan)
    model = sl.TaskRegressor(**TALK, retain_rows=True).fit(X[:75_000], y[:75_000], task=task[:75_000])
    model.partial_fit(X[75_000:], y[75_000:], task=task[75_000:])
    assert 300 < model.retained_rows_ <= 40_300
    assert [(one.rows, one.labels) for one in map(model.assignments_.__getitem__, range(3))] == [
        (50_000, 100)
    ] * 3


def test_in_a_large_model_a_label_reaches_its_own_task_at_once_and_the_others_soon():
    rng = np.random.default_rng(0)
    X, task = rng.normal(size=(12_000, 2)), np.arange(12_000) // 40
    y = X[:, 0] + rng.normal(size=300)[task] + rng.normal(0, 0.3, 12_000)
    model = sl.TaskRegressor(learner="linear").fit(X, y, task=task)
    before = model.predict(X, task=task)
    model.partial_fit(X[:40], y[:40] + 2, task=task[:40])
    moved = model.predict(X, task=task) - before
    assert moved[:40].mean() == pytest.approx(1, abs=0.1)
    assert not moved[40:].any()
    model.partial_fit(X[40:200], y[40:200], task=task[40:200])
    assert (model.predict(X, task=task) != before)[200:].any()


def test_a_class_that_starts_with_one_row_gets_its_odds():
    rng = np.random.default_rng(0)
    (X, y, task), fresh = curved(rng, 1000), curved(rng, 1000)
    classes, rare = np.digitize(y, [0, 2.6]), np.flatnonzero(y > 2.6)[:25]
    model = sl.TaskClassifier(effort=0.3).fit(X[y <= 2.6], classes[y <= 2.6], task=task[y <= 2.6])
    for rows in np.split(rare, [1, 5, 15]):
        model.partial_fit(X[rows], classes[rows], task=task[rows])
    # The labels have only some of the rare rows, so the fresh ones are weighted alike.
    weights = np.where(fresh[1] > 2.6, 25 / np.sum(y > 2.6), 1)
    share = np.average(model.predict_proba(fresh.X, task=fresh.task)[:, 2], weights=weights)
    assert share == pytest.approx(25 / (25 + np.sum(y <= 2.6)), rel=0.5)


def test_corrected_labels_leave_no_trace_in_intervals_or_scores():
    (X, y, task), ids = curved(np.random.default_rng(0), 400), np.arange(400)
    clean = sl.TaskRegressor(effort=0.3).fit(X, y, task=task)
    model = sl.TaskRegressor(effort=0.3).fit(X, np.where(ids < 40, 20 * y, y), task=task, row_id=ids)
    model.partial_fit(X[:40], y[:40], task=task[:40], row_id=ids[:40])
    widths, errors = zip(
        *[
            (np.diff(one.predict_interval(X, task=task)).mean(), one.held_out_scores_[0].measures["rmse"])
            for one in (clean, model)
        ],
        strict=True,
    )
    assert (widths[1], errors[1]) == pytest.approx((widths[0], errors[0]), rel=0.1)


@pytest.mark.parametrize(("before", "after"), [([0.0, 1.0], [2.0, 2.0]), ([np.nan, np.nan], ["a", "b"])])
def test_a_few_labels_that_surprise_the_model_renew_it(before, after):
    rng = np.random.default_rng(0)

    def rows(count, values, effects):
        which = rng.integers(2, size=count)
        X = pd.DataFrame({"x": rng.normal(size=count), "code": np.array(values)[which]})
        return X, X.x + np.array(effects)[which] + rng.normal(0, 0.2, count), rng.integers(6, size=count)

    X, y, task = rows(500, before, np.nan_to_num(before))
    model = sl.TaskRegressor().fit(X, y, task=task)
    X, y, task = rows(160, after, [-4, -4] if after[0] == after[1] else [-4, 4])
    model.partial_fit(X[:60], y[:60], task=task[:60])
    assert np.abs(model.predict(X[60:], task=task[60:]) - y[60:]).mean() < 0.6
