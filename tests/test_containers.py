"""One typed table gives one model, whichever container holds it, and a value has one spelling in all."""

import datetime
import io
from decimal import Decimal

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

import sidelight as sl

ROWS = 400
QUICK = {"transfer": "pooled", "encoder": "linear", "adapt": "none"}
FLAGS = "--transfer pooled --encoder linear --adapt none"
START = datetime.datetime(2022, 3, 1)
WORDS = np.array(
    [
        "late",
        "broken",
        "great",
        "fine",
        "slow",
        "cheap",
        "red",
        "blue",
        "again",
        "never",
        "送料",
        "高い",
        "été",
        "naïve",
    ]
)
# Each makes an Arrow column from whole numbers below 1,000, and names the type that a model should find.
COLUMNS = {
    "float": (lambda k: pa.array(k / 8), "number"),
    "single": (lambda k: pa.array(k / 4, pa.float32()), "number"),
    "long tail": (lambda k: pa.array(np.round(np.exp(k / 100))), "number"),
    "integer": (lambda k: pa.array(k % 17), "number"),
    "decimal": (lambda k: pa.array([Decimal(int(one)) / 4 for one in k], pa.decimal128(9, 2)), "number"),
    "flag": (lambda k: pa.array(k % 2 == 0), "number"),
    "word": (lambda k: pa.array(WORDS[k % 9]), "category"),
    "dictionary": (lambda k: pa.array(WORDS[k % 5]).dictionary_encode(), "category"),
    "code": (lambda k: pa.array([f"{one % 7:03}" for one in k]), "category"),
    "many levels": (lambda k: pa.array([f"shop-{one % 300}" for one in k]), "category"),
    "day": (lambda k: pa.array([START.date() + datetime.timedelta(int(one)) for one in k]), "date"),
    "moment": (lambda k: pa.array([START + datetime.timedelta(hours=int(one)) for one in k]), "date"),
    "typed day": (
        lambda k: pa.array([f"{START + datetime.timedelta(int(one)):%d/%m/%Y}" for one in k]),
        "date",
    ),
    "amount": (lambda k: pa.array([f"${one * 3.25:,.2f}" for one in k]), "number"),
    "note": (
        lambda k: pa.array([" ".join(WORDS[[one % 14, one % 13, one % 11, one % 3]]) for one in k]),
        "text",
    ),
}
TASKS = [
    lambda k: pa.array(k),
    lambda k: pa.array([f"store {one}" for one in k]),
    lambda k: pa.array([START.date() + datetime.timedelta(int(one)) for one in k]),
    lambda k: pa.array([Decimal(int(one)) for one in k], pa.decimal128(9, 2)),
]


def generated(seed):
    rng, columns, label = np.random.default_rng(seed), {}, np.zeros(ROWS)
    for name in [*list(COLUMNS)[seed::4], *rng.choice(list(COLUMNS), 3)]:
        k, gaps = rng.integers(0, 1000, ROWS), rng.random(ROWS) < rng.choice([0, 0.1])
        columns[name] = COLUMNS[name][0](k).take(pa.array(np.arange(ROWS), mask=gaps))
        label += rng.normal() * k / 300 + k % 2
    task = np.arange(ROWS) % 8
    return pa.table(columns | {"task": TASKS[seed](task), "y": pa.array(label, mask=task > 4)})


@pytest.mark.parametrize("seed", range(4))
def test_every_container_gives_the_same_model_and_predictions(seed, sidelight, tmp_path):
    table = generated(seed)
    names, frame = table.column_names[:-2], table.to_pandas()
    frames = [table, frame, table.to_pandas(types_mapper=pd.ArrowDtype), pl.from_arrow(table)]
    frames = [(one.select(names) if one is table else one[names], one["y"], one["task"]) for one in frames]
    models = [sl.TaskRegressor(**QUICK).fit(X, y, task=task) for X, y, task in frames]
    expected = models[1].predict(frame[names], task=frame.task)

    pq.write_table(table, tmp_path / "t.parquet", row_group_size=150)
    frame.to_csv(tmp_path / "t.csv", index=False)
    frame.to_excel(tmp_path / "t.xlsx", index=False)
    for file in ("t.parquet", "t.csv", "t.xlsx"):
        sidelight(f"fit {file} --label y --task task {FLAGS} -o {file}.model")
        models.append(sl.load(tmp_path / f"{file}.model"))
    with dask.config.set({"scheduler": "synchronous", "dataframe.convert-string": False}):
        parts = dd.from_pandas(frame, npartitions=3)
        models.append(sl.dask.fit(sl.TaskRegressor(**QUICK), parts, label="y", task="task"))
        assert_allclose(
            sl.dask.predict(models[0], parts, task="task").compute().prediction, expected, atol=2e-3
        )

    for model in models:
        assert model.column_types_ == {name: COLUMNS[name][1] for name in names}
        for X, _, task in frames:
            assert_allclose(model.predict(X, task=task), expected, atol=2e-3)
    models[1].save(tmp_path / "model")
    for file in ("t.parquet", "t.csv", "t.xlsx"):
        done = sidelight(f"predict model {file} --task task")
        assert "not seen" not in done.stderr
        assert_allclose(pd.read_csv(io.StringIO(done.stdout)).prediction, expected, atol=2e-3)


def test_an_array_of_objects_or_of_text_gives_what_the_frame_gives():
    frame = generated(0).to_pandas().dropna().drop(columns=["task", "y"])
    y = np.arange(len(frame)) % 5.0
    found = [
        sl.SideRegressor("none", encoder="linear").fit(X, y).predict(X)
        for X in (frame, frame.to_numpy(object))
    ]
    assert_allclose(*found, atol=1e-3)
    numbers = np.random.default_rng(0).integers(0, 9, (len(y), 2))
    found = [
        sl.SideRegressor("none", encoder="linear").fit(X, y).predict(X)
        for X in (numbers, numbers.astype(str))
    ]
    assert_allclose(*found, atol=1e-4)


DAYS = pd.to_datetime(["2024-01-01 00:00", "2024-01-02 09:30", "2024-01-03 00:00"])
SPELLINGS = {
    "whole": [
        [7, 8, 9],
        [7.0, 8.0, 9.0],
        ["7", "8", "9"],
        ["7.0", "8.00", "９"],
        [Decimal("7.00"), Decimal(8), Decimal(9)],
    ],
    "fraction": [
        [0.1, 2.5, 3.75],
        np.float32([0.1, 2.5, 3.75]),
        [Decimal("0.10"), Decimal("2.5"), Decimal("3.750")],
    ],
    "large": [
        2**60 + np.arange(3),
        (2**60 + np.arange(3)).astype(str),
        [Decimal(2**60 + n) for n in range(3)],
    ],
    "flag": [[False, True], ["False", "TRUE"], pd.Categorical([False, True]), pl.Series([False, True])],
    "date": [
        DAYS,
        DAYS.as_unit("s"),
        DAYS.tz_localize("UTC").tz_convert("Asia/Tokyo"),
        DAYS.to_numpy().astype("datetime64[m]"),
        pl.Series(DAYS),
        ["2024-01-01", "2024-01-02T09:30:00", "2024-01-03 00:00:00"],
    ],
    "words": [
        ["North East", "café", "A1"],
        ["North\u00a0East", "cafe\u0301", "Ａ１"],
        [" North East", "café ", "A1\u200b"],
    ],
}


def repeated(values, times):
    return (
        values.gather(np.repeat(range(len(values)), times))
        if isinstance(values, pl.Series)
        else pd.Series(values).repeat(times).array
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SPELLINGS)
def test_a_task_and_a_level_are_known_in_any_spelling(name, tmp_path):
    count = len(SPELLINGS[name][0])
    x, slopes = np.tile(np.linspace(-1, 1, 30), count)[:, None], np.arange(count) * 2.0 - 1
    for fitted in SPELLINGS[name]:
        model = sl.TaskRegressor("nearest", encoder="linear", adapt="none", penalty=1e-6)
        model.fit(
            x + 9 * np.repeat(range(count), 30)[:, None],
            x[:, 0] * np.repeat(slopes, 30),
            task=repeated(fitted, 30),
        )
        model.save(tmp_path / "model")
        levels = sl.SideRegressor("none", encoder="linear", column_types={"level": "category"})
        levels.fit(pd.DataFrame({"level": list(repeated(fitted, 30))}), np.repeat(slopes, 30))
        for given in SPELLINGS[name]:
            assert_allclose(
                sl.load(tmp_path / "model").predict(1.0 + 9 * np.arange(count)[:, None], task=given),
                slopes,
                atol=0.2,
            )
            assert_allclose(levels.predict(pd.DataFrame({"level": list(given)})), slopes, atol=0.05)


def test_spellings_of_one_value_are_joined_in_fit_and_come_back_as_typed():
    x = np.arange(60.0)[:, None] % 10
    ids = ["Ｎ１"] * 20 + ["South\u00a0West"] * 5 + ["South West"] * 15 + ["007"] * 10 + ["7"] * 10
    classes = np.where(x[:, 0] < 5, "low", np.where(x[:, 0] == 9, "very\u00a0high", "very high"))
    for model in (sl.SideClassifier().fit(x, classes), sl.TaskClassifier().fit(x, classes, task=ids)):
        assert model.classes_.tolist() == ["low", "very high"]
    assert model.tasks_.tolist() == ["007", "7", "South West", "Ｎ１"]
    assert model.score(x, classes, task=ids) == 1
    assert model.partial_fit(x[:3], classes[:3], task=["N1"] * 3).assignments_["N1"].labels == 23


@pytest.mark.parametrize(
    "values", [[Decimal("1.0"), Decimal("2.0")], list(DAYS[:2]), [START.date(), datetime.date(2023, 1, 1)]]
)
def test_decimals_and_dates_come_back_in_their_own_type(values, tmp_path):
    x, given = np.arange(20.0)[:, None] % 2, values * 10
    model = sl.TaskClassifier(**QUICK).fit(x, given, task=given)
    for found in (model.classes_, model.tasks_, model.predict(x[:2], task=values)):
        assert [(type(one), one) for one in found] == [(type(one), one) for one in values]
    assert model.score(x, given, task=given) == 1
    model.save(tmp_path / "model")
    loaded = sl.load(tmp_path / "model").classes_
    assert (loaded == np.array(values).astype(loaded.dtype)).all()
    assert loaded.dtype.kind in "fM"


def test_a_typed_file_gets_no_guessing_and_a_known_level_is_no_gap(sidelight, tmp_path):
    y = np.tile([0.0, 10, 50], 20)
    frame = pd.DataFrame(
        {"zip": ["10115", "80331", "20095"] * 20, "country": ["NA", "de", "DE"] * 20, "y": y}
    )
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_csv(tmp_path / "t.csv", index=False)
    for column in ("zip", "country"):
        sidelight(
            f"fit t.parquet --label y --regression --features {column} --pattern none --encoder linear -o m"
        )
        for file in ("t.parquet", "t.csv"):
            assert_allclose(
                pd.read_csv(io.StringIO(sidelight(f"predict m {file}").stdout)).prediction, y, atol=0.1
            )
    x = np.arange(60.0)[:, None] % 7
    sl.TaskRegressor(**QUICK).fit(x, y, task=frame.country).save(tmp_path / "model")
    (tmp_path / "new.csv").write_text("x,country\n1,NA\n")
    assert "not seen" not in sidelight("predict model new.csv --task country").stderr


def test_parquet_keeps_the_types_of_ids_and_classes(sidelight, tmp_path):
    frame = pd.DataFrame({"id": np.arange(40) * 3, "x": np.arange(40) % 4.0})
    frame.assign(flag=pd.Categorical(frame.x > 2), y=pd.Categorical(frame.x > 1)).to_parquet(
        tmp_path / "t.parquet"
    )
    sidelight("fit t.parquet --label y --ignore id -o model")
    sidelight("predict model t.parquet --id id -o out.parquet")
    assert pd.read_parquet(tmp_path / "out.parquet").equals(frame[["id"]].assign(prediction=frame.x > 1))


def test_one_column_never_stands_in_for_another(sidelight, tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), columns=["t", "T"])
    model = sl.SideRegressor("none", encoder="linear").fit(frame, frame["T"])
    assert_allclose(model.predict(frame[["T", "t"]].add_suffix("\u00a0")), frame["T"], atol=0.01)
    with pytest.raises(ValueError, match='no column "T"'):
        model.predict(frame[["t"]])
    model.save(tmp_path / "model")
    frame[["t"]].assign(other=1).to_csv(tmp_path / "t.csv", index=False)
    assert 'no column "T"' in sidelight("predict model t.csv", status=1).stderr


def test_numbers_in_place_of_words_are_refused():
    model = sl.SideRegressor().fit(pd.DataFrame({"tree": ["ash", "elm"] * 9}), [0.0, 1] * 9)
    with pytest.raises(ValueError, match=r'"tree" holds numbers.*"ash"'):
        model.predict(pd.DataFrame({"tree": [0, 1]}))


def rare_columns():
    words, whole = np.array(["red", "green", None])[np.arange(60) % 3].tolist(), [None, *range(59)]
    pairs = [None, *([float(row), None] for row in range(59))]
    large = [one and 2**60 + 2**50 * one + 1 for one in whole]
    return {
        "string view": (pa.array(words, pa.string_view()), words),
        "binary view": (pa.array(words, pa.binary_view()), words),
        "dictionary of flags": (
            pa.array([None, *[True, False] * 29, True]).dictionary_encode(),
            pd.Categorical([None, *[True, False] * 29, True]),
        ),
        "large integers": (pa.array(large), np.array(large, float)),
        "lists": (pa.array(pairs, pa.list_(pa.float64())), [one and [one[0], np.nan] for one in pairs]),
        "uuid": (pa.array([one and (one * 16)[:16].encode() for one in words], pa.uuid()), words),
    }


@pytest.mark.parametrize("name", rare_columns())
def test_arrows_rarer_types_mean_what_the_plain_ones_do(name):
    (column, plain), other = rare_columns()[name], np.random.default_rng(0).normal(size=60)
    table, y = pa.table({"a": column, "b": other}), other + np.arange(60) % 3 + np.arange(60) / 20

    def predicted(frame):
        return sl.SideRegressor("none", encoder="linear", penalty=1e-3).fit(frame, y).predict(frame)

    expected = predicted(pd.DataFrame({"a": plain, "b": other}))
    frames = [table, table.to_pandas(types_mapper=pd.ArrowDtype)]
    # Polars has no categories of flags, and makes them plain flags.
    for frame in frames + [pl.from_arrow(table)] * (name != "dictionary of flags"):
        np.testing.assert_allclose(predicted(frame), expected, atol=1e-3)


@pytest.mark.parametrize("cell", [{"x": 1}, ["x", "y"], [["x"], ["y"]], [{"x": 1}]], ids=str)
def test_a_column_that_no_model_can_use_is_named(cell):
    table = pa.table({"odd": [cell] * 9, "b": range(9)})
    for frame in (
        table,
        table.to_pandas(),
        table.to_pandas(types_mapper=pd.ArrowDtype),
        pl.from_arrow(table),
    ):
        with pytest.raises(TypeError, match="column 'odd'"):
            sl.SideRegressor().fit(frame, np.arange(9.0))


def test_the_widest_integers_of_polars_and_its_lazy_frames():
    frame = pl.DataFrame({"a": pl.Series(np.arange(40) % 7).cast(pl.Int128), "store": np.arange(40) % 2})
    assert (
        sl.TaskRegressor(task_column="store").fit(frame, np.arange(40) % 7).score(frame, np.arange(40) % 7)
        > 0.99
    )
    with pytest.raises(TypeError, match="lazy"):
        sl.TaskRegressor(task_column="store").fit(frame.lazy(), np.arange(40))
