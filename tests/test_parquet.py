"""Parquet as pyarrow, pandas, Polars and Dask write it: the command answers as Python does."""

import datetime as dt
import gzip
import io
import subprocess
import uuid
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

import sidelight as sl

ROWS = 130
RNG = np.random.default_rng(0)
PLAIN = pd.DataFrame({"a": RNG.integers(0, 20, ROWS), "b": RNG.normal(size=ROWS)})
Y = (PLAIN.a - 3 * PLAIN.b).to_numpy()
LINEAR = {"pattern": "none", "encoder": "linear", "penalty": 1e-4}


@pytest.fixture
def fitted(tmp_path):
    def fit(frame, **options):
        model = sl.SideRegressor(**LINEAR | options).fit(frame, Y)
        model.save(tmp_path / "model")
        return model

    return fit


@pytest.fixture
def predicted(sidelight):
    return lambda arguments: pd.read_csv(
        io.StringIO(sidelight(f"predict model {arguments}").stdout), dtype={"id": str}
    )


def test_brotli_and_a_file_that_is_gzipped_whole(fitted, predicted, sidelight, tmp_path):
    expected = fitted(PLAIN).predict(PLAIN)
    PLAIN.to_parquet(tmp_path / "one", compression="brotli")
    zipped = gzip.compress((tmp_path / "one").read_bytes())
    (tmp_path / "two").write_bytes(zipped)
    for name in ("one", "two"):
        assert_allclose(predicted(name).prediction, expected, atol=1e-4)
    (tmp_path / "cut").write_bytes(zipped[:-30])
    assert "cut: the gzip data is damaged" in sidelight("predict model cut", status=1).stderr


def test_a_page_that_fails_its_checksum_is_refused(fitted, sidelight, tmp_path):
    fitted(PLAIN)
    whole = PLAIN.to_parquet(compression=None, use_dictionary=False, write_page_checksum=True)
    (tmp_path / "table").write_bytes(whole.replace(PLAIN.b[9].tobytes(), np.float64(0.25).tobytes()))
    assert "checksum" in sidelight("predict model table", status=1).stderr


def test_damage_anywhere_gives_an_answer_or_names_the_file(fitted, program, tmp_path):
    frame = PLAIN.assign(word=pd.Categorical(np.where(PLAIN.a % 2, "odd", None)), pair=list(PLAIN.to_numpy()))
    fitted(frame)
    whole, statuses = frame.to_parquet(compression=None, row_group_size=50), set()
    for seed in range(150):
        rng, data = np.random.default_rng(seed), np.frombuffer(whole, np.uint8).copy()
        data[rng.integers(5, len(data), 3)] = rng.integers(256, size=3)
        (tmp_path / "table").write_bytes(data.tobytes())
        done = subprocess.run([program, "predict", "model", "table"], cwd=tmp_path, capture_output=True)
        assert done.returncode == 0 or (b"table" in done.stderr and b"panicked" not in done.stderr), seed
        statuses.add(done.returncode)
    assert statuses == {0, 1}


def numbers_as(kind):
    if pa.types.is_time(kind):
        return [dt.time(hour) for hour in PLAIN.a], PLAIN.a / 24
    return [Decimal(int(whole)) / 4 for whole in PLAIN.a], PLAIN.a / 4


@pytest.mark.parametrize(
    "kind",
    [
        pa.decimal32(6, 2),
        pa.decimal64(15, 3),
        pa.decimal128(30, 9),
        pa.decimal256(70, 40),
        pa.time32("ms"),
        pa.time64("ns"),
    ],
    ids=str,
)
def test_decimals_and_times_in_a_file_and_in_every_frame(fitted, predicted, tmp_path, kind):
    values, numbers = numbers_as(kind)
    expected = (model := fitted(PLAIN.assign(a=numbers))).predict(
        PLAIN.assign(a=numbers.mask(numbers.index == 0))
    )
    table = pa.table({"a": pa.array([None, *values[1:]], kind), "b": PLAIN.b})
    pq.write_table(table, tmp_path / "table")
    assert_allclose(predicted("table").prediction, expected, atol=1e-3)
    frames = [table, table.to_pandas(), table.to_pandas(types_mapper=pd.ArrowDtype)]
    for frame in frames + ([] if pa.types.is_decimal256(kind) else [pl.from_arrow(table)]):
        assert_allclose(model.predict(frame), expected, atol=1e-3)


IDS = {
    "uuid": lambda row: uuid.UUID(int=2**100 + row),
    "time": lambda row: dt.time(row % 24, row // 24, 0, 500 * (row % 2)),
    "wide decimal": lambda row: Decimal(10**45 + row),
}


@pytest.mark.parametrize("kind", IDS)
def test_ids_are_spelled_as_python_prints_them(fitted, predicted, tmp_path, kind):
    fitted(PLAIN)
    ids = list(map(IDS[kind], range(ROWS)))
    pq.write_table(pa.table(PLAIN).append_column("id", pa.array(ids)), tmp_path / "table")
    assert predicted("table --id id").id.tolist() == list(map(str, ids))


@pytest.mark.parametrize(
    "frequency", ["Y", "Y-MAR", "Q", "Q-FEB", "M", "2M", "W", "W-WED", "D", "h", "min", "s"]
)
def test_a_period_is_its_start_and_as_an_id_its_name(fitted, predicted, tmp_path, frequency):
    periods = pd.PeriodIndex.from_ordinals(PLAIN.a - 7, freq=frequency)
    frame = PLAIN.assign(a=periods)
    expected = (model := fitted(frame)).predict(PLAIN.assign(a=periods.start_time))
    assert_allclose(model.predict(frame), expected, atol=1e-4)
    frame.assign(id=periods).to_parquet(tmp_path / "table")
    found = predicted("table --id id")
    assert_allclose(found.prediction, expected, atol=1e-3)
    assert found.id.tolist() == list(map(str, periods))


def test_an_index_is_no_feature_unless_it_is_named_as_one(sidelight, tmp_path):
    PLAIN.assign(y=Y, store=PLAIN.a % 3, size=PLAIN.b**2).set_index(["store", "size"]).to_parquet(
        tmp_path / "table"
    )
    for flags, names in {"": ["a", "b"], "--task store --features a,size": ["a", "size"]}.items():
        sidelight(f"fit table --label y {flags} -o model")
        assert sl.load(tmp_path / "model").feature_names_in_.tolist() == names


def test_a_folder_from_dask_keeps_the_order_of_its_rows(fitted, predicted, sidelight, tmp_path):
    dd.from_pandas(PLAIN.assign(y=Y), npartitions=13).to_parquet(tmp_path / "parts", write_metadata_file=True)
    sidelight("fit parts --label y -o other")
    assert sl.load(tmp_path / "other").feature_names_in_.tolist() == ["a", "b"]
    expected = fitted(PLAIN).predict(PLAIN)
    assert_allclose(predicted("parts").prediction, expected, atol=1e-4)


@pytest.mark.parametrize("writer", ["pyarrow", "polars"])
def test_folders_that_are_named_by_value_give_columns(fitted, predicted, tmp_path, writer):
    frame = PLAIN.assign(town=np.array(["São Paulo", "a/b=c", "007", None])[PLAIN.a % 4])
    expected, frame = fitted(frame).predict(frame), frame.assign(row=range(ROWS))
    if writer == "pyarrow":
        frame.to_parquet(tmp_path / "parts", partition_cols=["town", "a"])
    else:
        pl.from_pandas(frame).write_parquet(tmp_path / "parts", partition_by=["town", "a"])
    assert_allclose(predicted("parts --id row").sort_values("row").prediction, expected, atol=1e-4)


def test_parts_may_differ_in_order_and_width_of_types_but_not_in_kind(fitted, predicted, sidelight, tmp_path):
    model, folder = fitted(PLAIN), tmp_path / "parts"
    folder.mkdir()
    assert "no Parquet files" in sidelight("predict model parts", status=1).stderr
    parts = [PLAIN.assign(a=None), PLAIN[:0], PLAIN[["b", "a"]], PLAIN.assign(a=PLAIN.a + 0.5, more="x")]
    for number, part in enumerate(parts):
        part.to_parquet(folder / f"{number}.parquet")
    (folder / "_SUCCESS").touch()
    expected = model.predict(pd.concat([part[["a", "b"]].astype(float) for part in parts]))
    assert_allclose(predicted("parts").prediction, expected, atol=1e-4)
    faults = {
        'last: column "a" has the type': PLAIN.astype({"a": str}).to_parquet(),
        'last: it lacks the column "a"': PLAIN[["b"]].to_parquet(),
        "last is none": PLAIN.to_csv().encode(),
    }
    for message, content in faults.items():
        (folder / "last").write_bytes(content)
        assert message in sidelight("predict model parts", status=1).stderr


MOMENTS = pd.Timestamp("2024-03-30") + pd.to_timedelta(np.arange(ROWS) * 86_400_000_001, "us")
TYPED_IDS = {
    "date": pa.array(MOMENTS.date),
    "milliseconds at midnight": pa.array(MOMENTS.normalize(), pa.timestamp("ms")),
    "microseconds": pa.array(MOMENTS, pa.timestamp("us")),
    "far off": pa.array([dt.datetime(9999, 12, 31, 23, 59, 59, row) for row in range(ROWS)]),
    "nanoseconds in a zone": pa.array(MOMENTS.as_unit("ns").tz_localize("Asia/Kolkata") + pd.Timedelta(1)),
    "unsigned": pa.array([2**64 - 1 - row for row in range(ROWS)], pa.uint64()),
    "single precision": pa.array(np.arange(ROWS, dtype=np.float32) / 10),
    "text": pa.array([f"r{row}" for row in range(ROWS)]),
}


@pytest.mark.parametrize("kind", TYPED_IDS)
def test_an_id_comes_out_of_parquet_as_it_went_in(fitted, sidelight, tmp_path, kind):
    fitted(PLAIN)
    ids = pa.concat_arrays([TYPED_IDS[kind][:-1], pa.nulls(1, TYPED_IDS[kind].type)])
    pq.write_table(pa.table(PLAIN).append_column("id", ids), tmp_path / "table")
    sidelight("predict model table --id id -o out.parquet")
    assert pq.read_table(tmp_path / "out.parquet")["id"].combine_chunks().equals(ids)
    sidelight("select table --id id -k 3 -o sheet.parquet")
    sheet = pq.read_table(tmp_path / "sheet.parquet")
    assert sheet["id"].combine_chunks().equals(ids.take(sheet["row"].to_numpy() - 1))


@pytest.mark.parametrize("kind", ["date", "microseconds", "integer"])
def test_classes_and_tasks_keep_their_type_in_parquet(sidelight, tmp_path, kind):
    names = pa.array([7, 8, 9]) if kind == "integer" else TYPED_IDS[kind][:3]
    table = pa.table(PLAIN).append_column("y", names.take(np.digitize(PLAIN.b, [-0.5, 0.5])))
    pq.write_table(table.append_column("store", names.take(np.arange(ROWS) % 3)), tmp_path / "table")
    sidelight("fit table --label y --classification --task store --encoder linear --learner linear -o model")
    sidelight("predict model table -o classes.parquet")
    sidelight("inspect model --weights weights.parquet")
    sidelight("admit model table -o admitted.parquet")
    sidelight("select table --task store --features a,b -k 2 -o chosen.parquet")
    outputs = {"classes": ["prediction"], "weights": ["task", "source"], "admitted": ["task", "nearest"]}
    for name, columns in (outputs | {"chosen": ["task"]}).items():
        for column in pq.read_table(tmp_path / f"{name}.parquet", columns=columns):
            assert set(column.to_pylist()) <= set(names.to_pylist()), name


def test_spark_s_timestamps_reach_any_year(fitted, predicted, tmp_path):
    fitted(PLAIN)
    moments = [dt.datetime(1500, 1, 1, 6), dt.datetime(9999, 12, 31, 23, 59, 59, 999_999)]
    table = pa.table(PLAIN[:2]).append_column("id", pa.array(moments))
    pq.write_table(table, tmp_path / "table", use_deprecated_int96_timestamps=True, store_schema=False)
    assert predicted("table --id id").id.tolist() == list(map(str, moments))


def test_the_row_groups_count_the_rows_where_the_footer_does_not(fitted, predicted, tmp_path):
    expected = fitted(PLAIN).predict(PLAIN[:9])
    # In Thrift: the count 9, and then a list of three row groups.
    whole = PLAIN[:9].to_parquet(row_group_size=3).replace(b"\x16\x12\x19\x3c", b"\x16\x00\x19\x3c")
    assert pq.read_metadata(io.BytesIO(whole)).num_rows == 0
    (tmp_path / "table").write_bytes(whole)
    assert_allclose(predicted("table").prediction, expected, atol=1e-4)
