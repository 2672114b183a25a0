"""Every container and type that users bring gives the model that plain float arrays give."""

import datetime
import tracemalloc
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import sidelight as sl

ROWS = 60
RNG = np.random.default_rng(0)
X = RNG.integers(0, 9, (ROWS, 3)).astype(float)
Y = X @ [1.0, -2.0, 0.5] + RNG.normal(size=ROWS)
CLASSES = (np.median(Y) < Y).astype(int)
GAPS = np.arange(ROWS) % 7 == 3


def regressor():
    return sl.SideRegressor(pattern="none", encoder="linear")


def classifier():
    return sl.SideClassifier(pattern="none", encoder="linear")


def fitted_values(rows, y=Y):
    return regressor().fit(rows, y).predict(rows)


def with_gaps(values):
    return [None if gap else value for value, gap in zip(values, GAPS, strict=True)]


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


MATRICES = {
    **{
        t: X.astype(t)
        for t in ["f2", "f4", "longdouble", "i1", "i4", "i8", "u1", "u8", ">f8", ">i2", "O", "U"]
    },
    "fortran": np.asfortranarray(X),
    "fortran f4": np.asfortranarray(X, "f4"),
    "strided": np.repeat(X, 2, axis=1)[:, ::2],
    "reversed": X[::-1].copy()[::-1],
    "unaligned": unaligned(X),
    "days": X.astype(int).astype("datetime64[D]"),
    "lists": X.tolist(),
    "csr matrix": sparse.csr_matrix(X),
    "coo array": sparse.coo_array(X.astype(int)),
    "pandas": pd.DataFrame(X),
    "pandas mixed": pd.DataFrame(X, columns=list("abc")).astype({"a": "int8", "b": "Float32"}),
    "polars": pl.DataFrame(X),
    "arrow": pa.table(dict(zip("abc", X.T, strict=True))),
    "pandas embedding": pd.DataFrame({"e": list(X)}),
    "polars embedding": pl.DataFrame({"e": X.tolist()}),
    "polars fixed embedding": pl.DataFrame({"a": X[:, 0], "e": X[:, 1:]}),
}


@pytest.mark.parametrize("name", MATRICES)
def test_any_matrix(name):
    assert_allclose(fitted_values(MATRICES[name]), fitted_values(X), atol=1e-4)


def test_a_mask_marks_missing_values():
    mask = np.outer(GAPS, [True, False, False])
    assert_allclose(
        fitted_values(np.ma.array(X.astype(int), mask=mask)), fitted_values(np.where(mask, np.nan, X))
    )


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_contiguous_floats_are_not_copied(kind, order):
    rows = np.asarray(np.random.default_rng(0).normal(size=(20_000, 20)), kind, order)
    labels, model = rows[:, 0].astype(float), regressor()
    tracemalloc.start()
    model.fit(rows, labels)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < rows.nbytes / 4


WHOLE = X[:, 0].astype(int).tolist()
DATES = [datetime.date(2020, 1, 1) + datetime.timedelta(days) for days in WHOLE]
DAYS = np.array(DATES, "datetime64[D]").astype(float)
MOMENTS = [datetime.datetime.combine(date, datetime.time(), datetime.timezone.utc) for date in DATES]
FLAGS = [value > 4 for value in WHOLE]
NUMERIC_COLUMNS = {
    "pandas Int64": (pd.Series(with_gaps(WHOLE), dtype="Int64"), WHOLE),
    "pandas arrow": (pd.Series(with_gaps(WHOLE), dtype="int32[pyarrow]"), WHOLE),
    "pandas boolean": (pd.Series(with_gaps(FLAGS), dtype="boolean"), FLAGS),
    "pandas object flags": (pd.Series(with_gaps(FLAGS), dtype=object), FLAGS),
    "pandas decimals": (pd.Series(with_gaps(map(Decimal, WHOLE))), WHOLE),
    "pandas object dates": (pd.Series(with_gaps(DATES)), DAYS),
    "pandas datetime": (pd.to_datetime(pd.Series(with_gaps(DATES))), DAYS),
    "pandas time zone": (pd.Series(with_gaps(MOMENTS)).dt.tz_convert("Asia/Tokyo"), DAYS),
    "pandas timedelta": (pd.Series(with_gaps(map(datetime.timedelta, WHOLE))), WHOLE),
    "polars integers": (pl.Series(with_gaps(WHOLE)), WHOLE),
    "polars boolean": (pl.Series(with_gaps(FLAGS)), FLAGS),
    "polars decimal": (pl.Series(with_gaps(map(Decimal, WHOLE))), WHOLE),
    "polars date": (pl.Series(with_gaps(DATES)), DAYS),
    "polars time zone": (pl.Series(with_gaps(MOMENTS)).dt.convert_time_zone("Asia/Tokyo"), DAYS),
    "polars duration": (pl.Series(with_gaps(map(datetime.timedelta, WHOLE))), WHOLE),
    "polars time": (pl.Series(with_gaps(map(datetime.time, WHOLE))), np.divide(WHOLE, 24)),
}


def frame_with(column):
    return (pl if isinstance(column, pl.Series) else pd).DataFrame({"a": column, "b": X[:, 1]})


@pytest.mark.parametrize("name", NUMERIC_COLUMNS)
def test_nullable_boolean_and_date_columns_are_numbers(name):
    column, numbers = NUMERIC_COLUMNS[name]
    plain = np.c_[np.where(GAPS, np.nan, numbers), X[:, 1]]
    model = regressor().fit(plain, Y)
    assert_allclose(model.predict(frame_with(column)), model.predict(plain), atol=1e-4)


WORDS = with_gaps(np.array(["red", "green", "blue"])[np.array(WHOLE) % 3].tolist())
CATEGORICAL_COLUMNS = {
    "pandas text": pd.Series(WORDS, dtype="string"),
    "pandas category": pd.Series(pd.Categorical(WORDS, ["red", "unused", "blue", "green"])),
    "polars text": pl.Series(WORDS),
    "polars category": pl.Series(WORDS, dtype=pl.Categorical),
    "polars enum": pl.Series(WORDS, dtype=pl.Enum(["red", "unused", "blue", "green"])),
}


@pytest.mark.parametrize("name", CATEGORICAL_COLUMNS)
def test_categorical_columns(name):
    y = X[:, 1] + 5.0 * np.array([word == "green" for word in WORDS])
    model = regressor().fit(frame_with(CATEGORICAL_COLUMNS[name]), y)
    assert_allclose(model.predict(frame_with(pd.Series(WORDS, dtype=object)))[~GAPS], y[~GAPS], atol=0.7)
    assert np.isfinite(model.predict(pd.DataFrame({"a": ["never seen"], "b": [1.0]}))).all()


def test_a_categorical_type_makes_numbers_categories():
    y, is_common = 1.0 * (X[:, 0] % 2), np.bincount(WHOLE)[WHOLE] >= 5
    found = fitted_values(pd.DataFrame({"a": pd.Categorical(WHOLE)}), y)
    assert_allclose(found[is_common], y[is_common], atol=0.1)


def test_columns_are_found_by_name():
    frame = pd.DataFrame(X, columns=list("abc"))
    model = regressor().fit(frame, Y)
    assert_array_equal(model.feature_names_in_, list("abc"))
    shuffled = pl.from_pandas(frame.assign(note=[{"any": "thing"}] * ROWS)[["c", "note", "a", "b"]])
    assert_array_equal(model.predict(shuffled), model.predict(frame))
    with pytest.raises(ValueError, match='no column "b"'):
        model.predict(frame[["a", "c"]])


@pytest.mark.parametrize("library", [pd, pl])
def test_a_stray_word_is_reported_with_its_row(library):
    cells = [f"{value:.2f}" for value in Y]
    cells[17] = "oops"
    with pytest.raises(ValueError, match=r'column "a", row 17 .*"oops" is not a number'):
        regressor().fit(library.DataFrame({"a": cells}), Y)


NAMES = {
    "integers": np.array([-3, 10, 9]),
    "past float precision": np.array([2**62, 2**62 + 1, 2**62 + 2]),
    "unsigned": np.array([1, 2**63, 2**64 - 1], np.uint64),
    "huge": np.array([1, 10**30, 10**30 + 1], object),
    "floats": np.array([2.0, 10.0, -1.0]),
    "text": np.array(["9", "10", "007"]),
    "objects": np.array(["é", "a b", "=1"], object),
    "bytes": np.array([b"x", b"y", b"z"]),
    "dates": np.array(["2020-01-03", "2020-01-01", "2021-01-01"], "datetime64[D]"),
    "uuids": np.array([uuid.UUID(int=n) for n in (3, 1, 2)]),
}
THIRDS = np.searchsorted(np.quantile(X[:, 0], [0.3, 0.7]), X[:, 0])


@pytest.mark.parametrize("name", NAMES)
def test_classes_and_ids_come_back_as_they_came(name):
    values = NAMES[name][THIRDS]
    model = classifier().fit(X, values)
    assert model.classes_.tolist() == np.unique(values).tolist()
    assert np.mean(model.predict(X) == values) > 0.9
    assert_array_equal(model.classes_[model.predict_proba(X).argmax(1)], model.predict(X))
    assert sl.discrepancy(X, values).tasks.tolist() == np.unique(values).tolist()
    assert np.isin(values, sl.select_tasks(X, values, 3).tasks).all()


@pytest.mark.parametrize("name", ["integers", "unsigned", "huge", "floats", "text"])
def test_classes_and_ids_keep_their_type_in_a_file(name, tmp_path):
    values = NAMES[name][THIRDS]
    model = sl.TaskClassifier(transfer="pooled", encoder="linear", adapt="none").fit(X, values, task=values)
    model.save(tmp_path / "model")
    loaded = sl.load(tmp_path / "model")
    for found in (loaded.classes_, loaded.tasks_):
        assert [(type(v), v) for v in found.tolist()] == [(type(v), v) for v in np.unique(values).tolist()]


PARTIAL_LABELS = {
    "None": (with_gaps(CLASSES.tolist()), [0, 1]),
    "NaN among text": (
        [np.nan if gap else "ab"[c] for c, gap in zip(CLASSES, GAPS, strict=True)],
        ["a", "b"],
    ),
    "empty text": (np.where(GAPS, "", np.array(["a", "b"])[CLASSES]), ["a", "b"]),
    "masked": (np.ma.array(CLASSES, mask=GAPS), [0, 1]),
    "pandas Int64": (pd.Series(with_gaps(CLASSES), dtype="Int64"), [0, 1]),
    "pandas NA": (pd.Series(with_gaps(CLASSES), dtype="Int64").to_numpy(object), [0, 1]),
    "pandas boolean": (pd.Series(with_gaps(CLASSES == 1), dtype="boolean"), [False, True]),
    "pandas category": (pd.Categorical(with_gaps(CLASSES), [1, 7, 0]), [0, 1]),
    "polars integers": (pl.Series(with_gaps(CLASSES.tolist())), [0, 1]),
    "polars boolean": (pl.Series(with_gaps((CLASSES == 1).tolist())), [False, True]),
    "polars text": (pl.Series(with_gaps(["ab"[c] for c in CLASSES])), ["a", "b"]),
}


@pytest.mark.parametrize("name", PARTIAL_LABELS)
def test_missing_labels(name):
    labels, classes = PARTIAL_LABELS[name]
    model, expected = classifier().fit(X, labels), classifier().fit(X, np.where(GAPS, np.nan, CLASSES))
    assert [(type(c), c) for c in model.classes_.tolist()] == [(type(c), c) for c in classes]
    assert_allclose(model.predict_proba(X), expected.predict_proba(X))
    assert model.score(X, labels) == np.mean((expected.predict(X) == CLASSES)[~GAPS])


@pytest.mark.parametrize(
    "labels", [with_gaps(Y), pd.Series(with_gaps(Y), dtype="Float64"), pl.Series(with_gaps(Y))]
)
def test_missing_numbers(labels):
    assert_allclose(fitted_values(X, labels), fitted_values(X, np.where(GAPS, np.nan, Y)))


def test_minus_one_is_a_class():
    assert_array_equal(classifier().fit(X, 2 * CLASSES - 1).classes_, [-1, 1])


SIDE = np.round(64 * Y) / 64  # A sparse matrix is held in single precision.


@pytest.mark.parametrize(
    "side",
    [
        SIDE.tolist(),
        pd.Series(SIDE),
        pl.Series(SIDE),
        SIDE.reshape(-1, 1, 1),
        sparse.csr_array(SIDE[:, None]),
    ],
)
def test_side_data_may_be_one_column(side):
    model = sl.SideClassifier(pattern="direct", encoder="linear")
    assert_allclose(
        model.fit(X, CLASSES, side=side).predict_proba(X),
        model.fit(X, CLASSES, side=SIDE[:, None]).predict_proba(X),
    )


def test_images_with_and_without_channels():
    images = np.random.default_rng(0).integers(0, 256, (ROWS, 8, 6), np.uint8)
    model = sl.SideClassifier(pattern="none", encoder=sl.encoders.Conv([4], 3, 4), epochs=2).fit(
        images, CLASSES
    )
    assert_array_equal(model.predict_proba(images[..., None].astype(float)), model.predict_proba(images))
    with pytest.raises(ValueError, match="takes 8 × 6 × 1 images"):
        model.predict(images.transpose(0, 2, 1))


@pytest.mark.parametrize(
    ("rows", "labels", "message"),
    [
        (np.zeros((ROWS, 3, 8, 8)), Y, "moveaxis"),
        (sparse.csr_array((ROWS, 100_000_000)), Y, "sparse columns and the limit"),
        (X[:, 0], Y, "Reshape your data"),
        (np.where(np.arange(180).reshape(X.shape) == 16, np.inf, X), Y, "column 1, row 5"),
        (pd.DataFrame(X, columns=list("aba")), Y, 'two columns are named "a"'),
        (pd.DataFrame({"id": [f"row {n}" for n in range(ROWS)]}), Y, "looks like an id"),
        (pl.DataFrame({"e": [[1.0], [1.0, 2.0]]}), Y[:2], "row 1.*give lists of one length"),
        (X, Y[1:], "59"),
        (X, np.full(ROWS, np.nan), "no row has a label"),
        (X, ["1.5", "high"] * 30, 'row 1 .*"high" is not a number'),
        (X, X[:, :, None], "1d array"),
    ],
)
def test_bad_input_names_its_cause(rows, labels, message):
    with pytest.raises(ValueError, match=message):
        regressor().fit(rows, labels)
