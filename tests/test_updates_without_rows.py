"""partial_fit of a model from a default file: the shared predictor stays, and sums take the new labels."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge

import sidelight as sl
from worlds import TALK, circle, curved, slopes

pytestmark = pytest.mark.filterwarnings("ignore:the model holds no rows")


def without_rows(model):
    return pickle.loads(pickle.dumps(model))


def own_lines(rng, rows, tasks=20):
    """Each task has its own level and its own slope on the first column."""
    lines = np.random.default_rng(7).normal(size=(tasks, 2))
    X, task = rng.normal(size=(rows, 3)), np.arange(rows) % tasks
    truth = X[:, 1] + lines[task, 0] + lines[task, 1] * X[:, 0]
    return X, truth + rng.normal(0, 0.5, rows), task, truth


@pytest.mark.parametrize("batch", [1, 7, 60])
def test_an_effect_is_that_of_bayesian_regression_on_all_its_labels(batch):
    rng = np.random.default_rng(0)
    X, y, task, _ = own_lines(rng, 400)
    blend = sl.TaskRegressor("central", encoder="linear", adapt="none").fit(X, y, task=task).recipe_
    model = without_rows(sl.TaskRegressor(**blend).fit(X, y, task=task))
    later, labels = rng.normal(size=(60, 3)), rng.normal(3, 1, 60)
    shared = model.predict(X, pooled=True)
    for start in range(0, 60, batch):
        rows = slice(start, start + batch)
        model = without_rows(model.partial_fit(later[rows], labels[rows], task=[0] * len(labels[rows])))

    # Ridge regression on what the shared predictor leaves, with the intercept as one more feature.
    def features(rows):
        return np.c_[(rows - X.mean(0)) / X.std(0) / np.sqrt(3), np.ones(len(rows))]

    own, targets = np.r_[X[task == 0], later], np.r_[y[task == 0], labels]
    ridge = Ridge(blend["blend"]["own_penalty"], fit_intercept=False)
    ridge.fit(features(own), targets - model.predict(own, pooled=True))
    assert_array_equal(model.predict(X, pooled=True), shared)
    assert_allclose(model.predict(X, task=[0] * 400), shared + ridge.predict(features(X)), atol=5e-3)


@pytest.mark.parametrize("batch", [1, 3, 20])
def test_small_tasks_learn_their_own_lines_nearly_as_a_fit_would(batch):
    rng = np.random.default_rng(0)
    (X, y, task, _), (X_new, _, new_task, truth) = own_lines(rng, 20 * 25), own_lines(rng, 2000)
    model = without_rows(sl.TaskRegressor(learner="linear").fit(X[:100], y[:100], task=task[:100]))
    before = np.mean((model.predict(X_new, task=new_task) - truth) ** 2)
    for start in range(100, 500, 20 * batch):
        rows = slice(start, start + 20 * batch)
        model.partial_fit(X[rows], y[rows], task=task[rows])
    whole = sl.TaskRegressor(learner="linear").fit(X, y, task=task)
    after, best = (np.mean((own.predict(X_new, task=new_task) - truth) ** 2) for own in (model, whole))
    assert after < best + 0.25 * (before - best)


def test_the_linear_sources_of_weighted_transfer_are_exact():
    world = slopes(12, 400)
    first, later = np.arange(4800) < 2400, np.arange(4800) >= 2400
    y, options = world.labels(range(4)), {**TALK, "transfer": "nearest", "penalty": 1e-7}
    model = without_rows(sl.TaskRegressor(**options).fit(world.X[first], y[first], task=world.task[first]))
    y = np.where(later, world.labels(range(6)), y)
    model.partial_fit(world.X[later], y[later], task=world.task[later])
    assert_array_equal(model.assignments_.sources, range(6))
    for task in range(12):
        (source,) = model.assignments_[task].weights
        taught, own = (world.task == source) & ~np.isnan(y), world.task == task
        expected = Ridge(1e-7).fit(world.X[taught], y[taught]).predict(world.X[own])
        assert_allclose(model.predict(world.X[own], task=world.task[own]), expected, atol=0.01)


def test_a_model_of_one_labelled_task_passes_later_labels_on_to_similar_tasks():
    world = circle(100, 100)
    model = without_rows(world.only([0, *range(40, 100)]).fit([0]))
    before = world.only(range(40, 100)).score(model)
    X, truth, task = world.only(range(1, 40))
    assert world.only(range(40, 100)).score(model.partial_fit(X, truth, task=task)) > max(before + 0.2, 0.85)


def test_it_shows_no_score_from_before_its_latest_labels():
    rng = np.random.default_rng(0)
    model, (X, y, task) = without_rows(curved(rng, 200).fit(range(6), sl.TaskRegressor)), curved(rng, 10)
    assert model.partial_fit(X, task=task).held_out_scores_
    assert model.partial_fit(X, y, task=task).held_out_scores_ == []
    assert all(one["score"] is None for one in model.search_.candidates)


def test_a_task_whose_later_labels_are_noisier_gets_wider_intervals():
    rng = np.random.default_rng(0)
    X, y, task, _ = own_lines(rng, 400)
    model, covered = without_rows(sl.TaskRegressor(learner="linear").fit(X, y, task=task)), []
    for newcomer in range(100, 110):
        X = rng.normal(size=(330, 3))
        y = X[:, 1] + rng.normal(0, 2, 330)
        model.partial_fit(X[:30], y[:30], task=[newcomer] * 30)
        low, high = model.predict_interval(X[30:], task=[newcomer] * 300).T
        covered.append(np.mean((low <= y[30:]) & (y[30:] <= high)))
    assert 0.82 < np.mean(covered) < 0.95


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"plan": "c"}, '"plan", which has new levels'),
        ({"offer": 1.0}, '"offer", which had one value'),
        ({"day": pd.Timestamp("2024-03-01")}, '"day", whose trend, weekdays'),
    ],
)
def test_it_names_what_it_could_not_learn_and_the_command_that_refits(change, words):
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(100) % 7, unit="D")
    X = pd.DataFrame({"x": rng.normal(size=100), "plan": ["a", "b"] * 50, "offer": 0.0, "day": days})
    model = without_rows(sl.TaskRegressor().fit(X, X.x, task=np.arange(100) % 5))
    with pytest.warns(UserWarning, match=f"{words}.*sidelight fit EARLIER.csv LATER.csv"):
        model.partial_fit(X[:6].assign(**change), X.x[:6], task=[0] * 6)


def test_one_model_for_all_tasks_says_that_it_learns_nothing():
    X, y, task = curved(np.random.default_rng(0), 100)
    model = without_rows(sl.TaskRegressor("pooled").fit(X, y, task=task))
    before = model.predict(X, task=task)
    with pytest.warns(UserWarning, match="any of these labels"):
        model.partial_fit(X[:1], y[:1], task=task[:1])
    assert_allclose(model.predict(X, task=task), before, atol=0.05)


def test_a_row_id_s_hash_says_nothing_of_the_label_and_is_refused_when_it_comes_again(tmp_path):
    X, y, task = curved(np.random.default_rng(0), 60)

    def added_by_ids(X, y):
        """The 64-bit words that a file has only when its rows have ids."""
        words = []
        for row_id in (None, range(60)):
            sl.TaskRegressor().fit(X, y, task=task, row_id=row_id).save(tmp_path / "model")
            content = (tmp_path / "model").read_bytes()
            header = json.loads(content[8 : (start := 8 + int.from_bytes(content[:8], "little"))])
            spans = [one["data_offsets"] for one in header.values() if one.get("dtype") == "U64"]
            words.append(
                {word for a, b in spans for word in np.frombuffer(content[start + a : start + b], "<u8")}
            )
        return words[1] - words[0]

    assert len(added_by_ids(X, y)) == 60
    assert added_by_ids(X, y) == added_by_ids(X[::-1], -y)
    model = sl.load(tmp_path / "model")
    with pytest.raises(ValueError, match=r"row 1 .*holds no rows.*retain_rows"):
        model.partial_fit(X[:2], y[:2], task=task[:2], row_id=[60, 1])
    assert model.partial_fit(X[:1], y[:1], task=task[:1], row_id=[1]).assignments_[0].labels == 11


@pytest.mark.parametrize("rows", [1, 2, 40])
def test_the_file_holds_no_row_of_an_update(rows, tmp_path):
    rng = np.random.default_rng(0)
    X, y, task, _ = own_lines(rng, 600)
    model, later = without_rows(sl.TaskRegressor().fit(X, y, task=task)), rng.normal(size=(rows, 3))
    model.partial_fit(later, rng.normal(size=rows), task=["new"] * rows).save(tmp_path / "model")
    content = (tmp_path / "model").read_bytes()
    runs = [np.frombuffer(content, "<f4", (len(content) - start) // 4, start) for start in range(4)]
    windows = np.concatenate([np.lib.stride_tricks.sliding_window_view(run, 3) for run in runs])
    for row in (*later, *((later - X.mean(0)) / X.std(0))):
        with np.errstate(invalid="ignore", over="ignore"):
            assert not (np.abs(windows - row) < 1e-3).all(axis=1).any()


def test_the_command_that_it_names_reads_the_columns_as_the_fit_did(sidelight, tmp_path):
    X, y, task = curved(np.random.default_rng(0), 200)
    days = np.resize(pd.bdate_range("2024-01-01", periods=40), 200)
    table = pd.DataFrame({"net x": X[:, 0], "zip": 1000 + task % 2, "day": days, "junk": X[:, 3], "lab": y})
    table = table.assign(store=task, y=y)
    table.to_csv(tmp_path / "EARLIER.csv", index=False)
    table[:10].assign(day="2024-01-13").to_csv(tmp_path / "LATER.csv", index=False)
    sidelight("fit EARLIER.csv --label y --task store --side lab --ignore junk --categorical zip -o model")
    said = sidelight("partial-fit model LATER.csv -o model").stderr
    assert '"day", whose trend, weekdays' in said
    sidelight(said.partition("`sidelight ")[2].partition("`")[0].replace("SIDE", "lab"))
    refitted = sl.load(tmp_path / "MODEL")
    assert refitted.feature_names_in_.tolist() == ["net x", "zip", "day"]
    assert refitted.column_types == {"zip": "category"}
