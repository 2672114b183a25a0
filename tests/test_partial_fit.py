"""The rule of partial_fit: every label is added, unless its row id shows that it replaces an earlier one."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression

import sidelight as sl
from worlds import TALK, circle

# With a penalty this small, the one model of all tasks is least squares on every label that counts.
LEAST_SQUARES = {"transfer": "pooled", "encoder": "linear", "adapt": "none", "penalty": 1e-7}
SETTINGS = np.indices((2, 2, 2)).reshape(3, 8).T.astype(float)


def assert_learned(model, X, y):
    assert model.assignments_["a"].labels == len(y)
    assert_allclose(model.predict(SETTINGS), LinearRegression().fit(X, y).predict(SETTINGS), atol=2e-3)


@pytest.mark.parametrize("retain_rows", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_settings_that_are_measured_again_add_their_labels(seed, retain_rows):
    rng, model = np.random.default_rng(seed), sl.TaskRegressor(**LEAST_SQUARES, retain_rows=retain_rows)
    batches = [SETTINGS, SETTINGS, *(SETTINGS[rng.integers(8, size=size)] for size in (1, 5, 20)), SETTINGS]
    labels = [rng.integers(3, size=len(X)) for X in batches]
    for X, y in zip(batches, labels, strict=True):
        model.partial_fit(X, y, task=["a"] * len(X))
    assert_learned(model, np.concatenate(batches), np.concatenate(labels))
    assert model.assignments_["a"].rows == 50


@pytest.mark.parametrize("seed", range(5))
def test_with_row_ids_the_last_label_of_each_row_counts_once(seed, tmp_path):
    rng, latest = np.random.default_rng(seed), {}
    model = sl.TaskRegressor(**LEAST_SQUARES, retain_rows=True)
    for ids in [np.arange(16), *(rng.permutation(30)[: rng.integers(1, 20)] for _ in range(6))]:
        # A third each of the known rows come unchanged, with another label, and with other inputs too.
        for one in ids:
            new, change = (one % 8, rng.normal()), rng.integers(3) if one in latest else 0
            latest[one] = [latest.get(one, new), new, (rng.integers(8), new[1])][change]
        settings, y = map(np.array, zip(*(latest[one] for one in ids), strict=True))
        model.partial_fit(SETTINGS[settings], y, task=["a"] * len(y), row_id=ids)
        model.save(tmp_path / "model")
        model = sl.load(tmp_path / "model")
        settings, y = map(np.array, zip(*latest.values(), strict=True))
        assert_learned(model, SETTINGS[settings], y)
        assert model.assignments_["a"].rows == len(latest)


@pytest.mark.parametrize("retain_rows", [True, False])
def test_a_batch_that_is_sent_again_with_its_ids_changes_nothing(retain_rows, tmp_path):
    X, truth, task = circle(6, 40)
    within = pd.Series(task).groupby(task).cumcount()  # Tasks may use the same ids.
    model = sl.TaskClassifier(retain_rows=retain_rows).fit(X, truth, task=task, row_id=within)
    model.save(tmp_path / "before")
    model.partial_fit(X[:100], truth[:100], task=task[:100], row_id=within[:100]).save(tmp_path / "after")
    assert (tmp_path / "before").read_bytes() == (tmp_path / "after").read_bytes()


@pytest.mark.parametrize("rows", [3, 12, 60])
@pytest.mark.parametrize("columns", [3, 20])
@pytest.mark.parametrize("mistake", ["one typo", "one task in other units"])
def test_a_default_estimator_takes_a_wrong_number_back(rows, columns, mistake):
    rng = np.random.default_rng(0)
    X, task = rng.normal(size=(30 * rows, columns)), np.repeat(np.arange(30), rows)
    y = X @ rng.normal(size=columns) / np.sqrt(columns) + 0.3 * rng.normal(size=len(X))
    wrong, ids = np.arange(rows if "task" in mistake else 1), np.arange(len(X))
    typed = np.where(np.isin(ids, wrong), 50 * y + 100 if "task" in mistake else 22 * y.std(), y)
    model = sl.TaskRegressor(**LEAST_SQUARES).fit(X, typed, task=task, row_id=ids)
    model.partial_fit(X[wrong], y[wrong], task=task[wrong], row_id=wrong)
    assert_allclose(model.predict(X, task=task), LinearRegression().fit(X, y).predict(X), atol=0.01)
    assert (model.assignments_[0].labels, model.retained_rows_) == (rows, 0)


def test_a_row_that_comes_again_without_its_label_keeps_it():
    y, arguments = np.arange(8.0) ** 2, {"task": ["a"] * 8, "row_id": range(8)}
    model = sl.TaskRegressor(**LEAST_SQUARES, retain_rows=True, allow_negative=True)
    model.fit(SETTINGS, y, **arguments)
    assert_learned(model.partial_fit(SETTINGS, np.full(8, np.nan), **arguments), SETTINGS, y)
    assert model.assignments_["a"].rows == 8


def test_rows_that_get_their_labels_count_once():
    world = circle(6, 40)
    model, (X, truth, task) = world.fit(range(3), **TALK, retain_rows=True), world.only([4])
    for rows in (slice(0, 10), slice(10, 25)):
        model.partial_fit(X[rows], truth[rows], task=task[rows])
    assert (model.assignments_[4].rows, model.assignments_[4].labels) == (40, 25)


def test_one_call_may_not_use_an_id_twice():
    with pytest.raises(ValueError, match=r'row 5.*the id "2" too'):
        sl.TaskRegressor().fit(SETTINGS, np.arange(8.0), task=["a"] * 8, row_id=[0, 1, 2, 3, 4, 2, 6, 7])


def test_calls_from_several_threads_lose_no_update():
    world, model = circle(24, 60), sl.TaskClassifier(**TALK)
    batches = [world.only(range(first, first + 3)) for first in range(0, 24, 3)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda one: model.partial_fit(one.X, one.truth, task=one.task), batches))
    assert [model.assignments_[task].labels for task in range(24)] == [60] * 24


@pytest.fixture
def batches(tmp_path):
    """Files 0.csv to 5.csv, of two labelled stores each."""
    X, truth, task = circle(12, 40)
    table = pd.DataFrame(X, columns=["a", "b"]).assign(store=task, label=truth, receipt=np.arange(480))
    for number, rows in table.groupby(task // 2):
        rows.to_csv(tmp_path / f"{number}.csv", index=False)
    return table


def test_commands_at_once_lose_no_update(sidelight, batches, tmp_path):
    sidelight("fit 0.csv --label label --task store --features a,b -o model")
    with ThreadPoolExecutor(5) as pool:
        list(pool.map(lambda number: sidelight(f"partial-fit model {number}.csv -o model"), range(1, 6)))
    assert len(sl.load(tmp_path / "model").assignments_.sources) == 12


def test_the_command_remembers_the_column_of_row_ids(sidelight, batches, tmp_path):
    sidelight("fit 0.csv --label label --task store --row-id receipt --retain-rows true -o model")
    for name in ("0.csv", "1.csv", "1.csv"):
        sidelight(f"partial-fit model {name} -o model")
    model = sl.load(tmp_path / "model")
    assert model.feature_names_in_.tolist() == ["a", "b"]
    assert [model.assignments_[task].labels for task in range(4)] == [40] * 4


def test_the_command_does_not_pass_over_labels_whose_column_it_does_not_know(sidelight, batches, tmp_path):
    first = batches[batches.store < 2]
    sl.TaskClassifier(task_column="store").fit(first[["a", "b", "store"]], first.label).save(
        tmp_path / "model"
    )
    assert "--label" in sidelight("partial-fit model 1.csv -o more", status=2).stderr
    for flag, labels in (("--label label", 40), ("--unlabelled", 0)):
        sidelight(f"partial-fit model 1.csv {flag} -o more")
        assert sl.load(tmp_path / "more").assignments_[2].labels == labels
