"""Columns that are among the inputs by mistake, and labels that are no labels, never give a wrong model."""

import io

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sidelight as sl
from worlds import TALK, circle

ROWS = 300
RNG = np.random.default_rng(0)
ROW = np.arange(ROWS)
X = pd.DataFrame(RNG.normal(size=(ROWS, 3)), columns=["a", "b", "c"])
VALUE = X.sum(axis=1).to_numpy() + RNG.normal(size=ROWS)
RANK = VALUE.argsort().argsort()
LINEAR = {"pattern": "none", "encoder": "linear", "penalty": 0.01}
# Ids that were given out when the rows were sorted by their label.
IDS = {
    "from zero": RANK,
    "falling": 10**9 - RANK,
    "with holes": np.cumsum(RNG.integers(1, 8, ROWS))[RANK],
    "with gaps": np.where(ROW % 17 == 0, np.nan, RANK),
    "entered twice": np.where(ROW == 100, RANK[7], RANK),
    "in blocks": RANK + 10**6 * (RANK > 200),
    "in batches": RANK + ROWS * (ROW % 3),
}


def few(labels):
    return np.where(ROW % 4 == 0, labels, np.nan)


@pytest.mark.parametrize("name", ["record_id", "CustomerID", "Row Number", "Unnamed: 0", "index", "orderid"])
@pytest.mark.parametrize("ids", IDS)
def test_a_column_that_is_named_as_an_id_is_not_used(name, ids):
    with pytest.warns(sl.SidelightWarning, match=f'"{name}".*does not use it'):
        model = sl.SideClassifier(**LINEAR).fit(X.assign(**{name: IDS[ids]}), few(VALUE > 0))
    expected = sl.SideClassifier(**LINEAR).fit(X, few(VALUE > 0)).predict_proba(X)
    assert_allclose(model.predict_proba(X.assign(**{name: ROW + 10**6})), expected, atol=1e-3)


def test_nor_do_tasks_use_it_in_memory_or_in_parts():
    world = circle(30, 10)
    table = pd.DataFrame(world.X, columns=["a", "b"]).assign(store=world.task, y=world.labels(range(15)))
    table = table.sort_values("store").assign(shopper_id=ROW)
    with pytest.warns(sl.SidelightWarning, match="shopper_id"):
        whole = sl.TaskClassifier(**TALK).fit(table[["a", "b", "shopper_id"]], table.y, task=table.store)
    with pytest.warns(sl.SidelightWarning, match="shopper_id"):
        parts = sl.dask.fit(
            sl.TaskClassifier(**TALK), dd.from_pandas(table, 30, sort=False), label="y", task="store"
        )
    for model in (whole, parts):
        found = (
            model.predict_proba(table.assign(shopper_id=value), task=table.store) for value in (0, 10**6)
        )
        assert_array_equal(*found)


@pytest.mark.parametrize("ids", IDS)
@pytest.mark.parametrize("kind", [sl.SideClassifier, sl.SideRegressor, sl.SideEncoder, sl.TaskClassifier])
def test_nor_is_any_other_column_that_counts_the_sorted_rows(kind, ids):
    y = few(VALUE if kind is sl.SideRegressor else VALUE > 0)
    for rows, name in ((X.assign(record=IDS[ids]), '"record"'), (np.c_[X, IDS[ids]], "3")):
        with pytest.warns(sl.SidelightWarning, match=f"column {name} looks like a row number.*--numeric"):
            model = kind(encoder="linear").fit(rows, y)
        assert list(model.column_types_.values())[3] == "id"


@pytest.mark.parametrize("name", ["Unnamed: 0", "row_id", "id", "row"])
def test_nor_are_row_numbers_that_start_again_in_each_file(name):
    with pytest.warns(sl.SidelightWarning, match="looks like a row number"):
        assert sl.SideRegressor(**LINEAR).fit(X.assign(**{name: ROW % 30}), VALUE).column_types_[name] == "id"


@pytest.mark.parametrize("name", ["index", "record"])
def test_nor_are_row_numbers_among_copies_of_the_rows(name):
    drawn = np.random.default_rng(0).integers(0, ROWS, 2 * ROWS)
    with pytest.warns(sl.SidelightWarning, match="looks like a row number"):
        model = sl.SideClassifier(**LINEAR).fit(X.assign(**{name: RANK}).iloc[drawn], VALUE[drawn] > 0)
    assert model.column_types_[name] == "id"


@pytest.mark.parametrize(
    ("name", "expected"),
    [(name, "category") for name in ("id", "StoreID", "storeid", "store_no", "zip_code")]
    + [(name, "number") for name in ("visit_number", "paid", "index")],
)
def test_the_name_of_numbers_that_recur_says_what_they_are(name, expected):
    rows = X.assign(**{name: np.random.default_rng(0).integers(0, 25, ROWS)})
    assert sl.SideRegressor(**LINEAR).fit(rows, VALUE).column_types_[name] == expected


@pytest.mark.parametrize("kind", [sl.SideClassifier, sl.SideRegressor])
def test_an_id_with_wide_holes_along_sorted_labels_is_refused(kind):
    order, ids = VALUE.argsort(), np.cumsum(RNG.integers(1, 5000, ROWS))
    y = few(VALUE[order] if kind is sl.SideRegressor else VALUE[order] > 0)
    with pytest.raises(ValueError, match='in perfect order along column "record"'):
        kind().fit(X.iloc[order].assign(record=ids), y)


@pytest.mark.parametrize("rows_each", [2, 10])
@pytest.mark.parametrize("kind", [sl.SideClassifier, sl.SideRegressor])
def test_so_is_an_id_that_several_sorted_rows_share(kind, rows_each):
    order, rows = VALUE.argsort(), X.iloc[VALUE.argsort()].assign(patient=ROW // rows_each)
    with pytest.raises(ValueError, match='in perfect order along column "patient"'):
        kind().fit(rows, few(VALUE[order] if kind is sl.SideRegressor else VALUE[order] > 0))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", [sl.SideClassifier, sl.TaskClassifier])
def test_a_table_may_be_sorted_by_a_quantity_that_repeats(kind):
    rows, y = X.assign(dose=ROW // 10), ROW / 30 + VALUE > 5
    assert kind(encoder="linear").fit(rows, y).score(rows, y) > 0.85


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("noise", [0, 0.3])
@pytest.mark.parametrize("kind", [sl.SideClassifier, sl.SideRegressor, sl.TaskRegressor])
def test_a_table_may_be_sorted_by_a_quantity_that_does_not(kind, noise, step):
    income = np.sort(np.random.default_rng(1).integers(20_000, 120_000, ROWS))[::step]
    y = np.log(income / 70_000) + noise * X.a.to_numpy()
    y = y > 0 if kind is sl.SideClassifier else y
    for rows in (X.assign(income=income), np.c_[X, income]):
        assert kind(encoder="linear").fit(rows, few(y)).score(rows, y) > 0.88


def test_a_column_that_counts_rows_sorted_by_an_input_is_not_used():
    with pytest.warns(sl.SidelightWarning, match='"record" looks like a row number'):
        sl.SideRegressor().fit(X.assign(record=X.a.rank()), VALUE)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("stores", [4, 30])
@pytest.mark.parametrize("order", ["in turn", "sorted"])
def test_an_id_that_recurs_is_the_category_that_its_text_would_be(sidelight, tmp_path, stores, order):
    store = 1001 + (ROW % stores if order == "in turn" else ROW * stores // ROWS)
    rows, y = X.assign(store_id=store), VALUE + 3 * np.sin(store)
    words = rows.astype({"store_id": str})
    expected = sl.SideRegressor(**LINEAR).fit(words, y).predict(words)
    assert_allclose(sl.SideRegressor(**LINEAR).fit(rows, y).predict(rows), expected, atol=1e-4)
    table = rows.assign(y=y, shop=ROW % 7)
    parts = sl.dask.fit(sl.TaskRegressor(**TALK), dd.from_pandas(table, 30), label="y", task="shop")
    assert parts.column_types_["store_id"] == "category"
    table.drop(columns="shop").to_csv(tmp_path / "rows.csv", index=False)
    sidelight("fit rows.csv --label y --pattern none --encoder linear --penalty 0.01 -o model")
    found = pd.read_csv(io.StringIO(sidelight("predict model rows.csv").stdout))
    assert_allclose(found.prediction, expected, atol=1e-3)


def test_a_type_that_is_given_wins_and_the_task_is_no_input():
    rows = X.assign(store_id=ROW % 10)
    model = sl.SideRegressor(column_types={"store_id": "number"}, **LINEAR).fit(rows, VALUE)
    assert model.column_types_["store_id"] == "number"
    with pytest.warns(sl.SidelightWarning, match='"store_id".*does not use it'):
        sl.TaskRegressor(**TALK).fit(rows, VALUE, task=rows.store_id)


def test_one_that_says_nothing_of_the_labels_is_not_used():
    with pytest.warns(sl.SidelightWarning, match="does not use it"):
        model = sl.SideRegressor(**LINEAR).fit(np.c_[X, ROW], VALUE)
    assert_array_equal(model.predict(np.c_[X, ROW]), model.predict(np.c_[X, ROW + 10**6]))


DATES = pd.Timestamp("2024-01-01") + pd.to_timedelta(ROW, "D")
QUANTITIES = {
    "named for time": X.assign(day=ROW),
    "named as a value": X.assign(dose_value=ROW),
    "fractions": X.assign(dose=ROW / 7),
    "whole numbers that repeat": X.assign(dose=ROW // 20),
    "dates": X.assign(opened=DATES),
    "date objects": X.assign(opened=DATES.date),
    "durations": X.assign(open_for=DATES - DATES[0]),
    "polars dates": pl.from_pandas(X.assign(opened=DATES.date)),
    "the only column": ROW[:, None],
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", QUANTITIES)
@pytest.mark.parametrize("kind", [sl.SideClassifier, sl.TaskClassifier])
def test_a_quantity_that_counts_is_used(kind, name):
    assert kind(encoder="linear").fit(QUANTITIES[name], ROW > 150).score(QUANTITIES[name], ROW > 150) > 0.9


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("noise", [0, 1])
def test_a_trend_along_a_column_that_counts_is_learned(noise):
    y = ROW / 10 + noise * VALUE
    assert sl.SideRegressor(**LINEAR).fit(np.c_[X, ROW], y).score(np.c_[X, ROW], y) > 0.95


def test_the_command_knows_dates_and_takes_a_flag_for_quantities(sidelight, tmp_path):
    table = X.assign(opened=DATES, dose=ROW, y=ROW > 150)
    table.to_csv(tmp_path / "rows.csv", index=False)
    table.to_parquet(tmp_path / "rows.parquet")
    for name in ("rows.csv", "rows.parquet"):
        fit = f"fit {name} --label y --encoder linear -o model"
        assert '"dose" looks like a row number' in sidelight(fit).stderr
        assert "warning" not in sidelight(f"{fit} --numeric dose").stderr


@pytest.mark.parametrize("labels", ["numbers", "words"])
@pytest.mark.parametrize("name", ["label", "Target", "buys"])
def test_select_never_compares_tasks_by_their_labels(sidelight, tmp_path, name, labels):
    world = circle(20, 30)
    table = pd.DataFrame(world.X, columns=["a", "b"]).assign(store=world.task)
    table.loc[::9, "b"] = np.nan  # Gaps at random are no sign of labels.
    clean = sl.select_tasks(table[["a", "b"]], table.store, 4).tasks
    table[name] = world.labels(range(12))
    table[name] = table[name].map({0: "no", 1: "yes"}) if labels == "words" else table[name]
    table.to_csv(tmp_path / "rows.csv", index=False)
    command, frame = "select rows.csv --task store -k 4", dd.from_pandas(table, npartitions=3)
    if name == "buys":
        assert '"buys" is empty in whole tasks' in sidelight(command, status=1).stderr
        with pytest.raises(ValueError, match='"buys" is empty in whole tasks'):
            sl.dask.select_tasks(frame, 4, task="store")
        sidelight(f"{command} --features a,b,buys")
        command, frame = f"{command} --ignore buys", frame.drop(columns="buys")
    assert_array_equal(pd.read_csv(io.StringIO(sidelight(command).stdout)).task, clean)
    assert_array_equal(sl.dask.select_tasks(frame, 4, task="store").tasks, clean)


@pytest.mark.parametrize("kind", [sl.SideClassifier, sl.TaskClassifier])
def test_minus_one_for_no_label_is_refused(kind):
    marked = np.where(ROW % 4 == 0, VALUE > 0, -1)
    with pytest.raises(ValueError, match="most labels are -1"):
        kind().fit(X, marked)
    for labels in (marked.astype(str), np.where(VALUE > 1, 1, -1), np.digitize(VALUE, [-1, 1]) - 1):
        assert_array_equal(kind(encoder="linear").fit(X, labels).classes_, np.unique(labels))


def test_the_command_is_told_what_minus_one_is(sidelight, tmp_path):
    X.assign(y=np.where(ROW % 4 == 0, VALUE > 0, -1)).to_csv(tmp_path / "rows.csv", index=False)
    fit = "fit rows.csv --label y --encoder linear -o model"
    assert "most labels are -1" in sidelight(fit, status=1).stderr
    for flag, classes in (("--missing", 2), ("--not-missing", 3)):
        sidelight(f"{fit} {flag} -1")
        assert len(sl.load(tmp_path / "model").classes_) == classes
