"""Arrays, images, sparse matrices and data frames as the core's tables."""

from __future__ import annotations

import datetime
from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ._names import MISSING, Coded, as_array, as_vector, code, distinct, kind_of, look_up

Numbers = NDArray[np.float32] | NDArray[np.float64]
Column = Numbers | Coded

# Features are centred, which fills in the zeros, so sparse input is made dense up to this size.
MAX_DENSE_BYTES = 2 << 30
# Text is taken for numbers with a slip among them when this share of it is numbers, of this many values.
NUMERIC_SHARE, NUMERIC_LEVELS = 0.8, 10
ONE_DAY = np.timedelta64(1, "D")


class Durations(np.ndarray[Any, Any]):
    """Durations in days. The type tells the core that they are no ids, though they may count like them."""


class Dates(Durations):
    """Days since 1970."""


class Table(NamedTuple):
    """A matrix in either layout, or a list of columns."""

    cells: Numbers | list[Column]
    shape: tuple[int, int]
    names: list[str] | None = None
    image: tuple[int, int, int] | None = None

    @property
    def times(self) -> list[tuple[int, bool]]:
        """The position of each column of dates or durations, and whether it holds dates."""
        if isinstance(self.cells, list):
            return [
                (at, type(one) is Dates) for at, one in enumerate(self.cells) if isinstance(one, Durations)
            ]
        columns = range(self.shape[1] if isinstance(self.cells, Durations) else 0)
        return [(at, type(self.cells) is Dates) for at in columns]


def as_table(data: Any, what: str = "X", wanted: frozenset[str] = frozenset()) -> Table:
    """Convert rows. Contiguous float32 and float64 values are not copied.

    Of a frame that has all the columns that a model's `column_keys` names, only those are converted.
    """
    if type(data) is np.ndarray:
        table = _from_array(data, what)
    elif nw.dependencies.is_pandas_dataframe(data):
        kept = _positions(data.columns.tolist(), wanted)
        table = _from_pandas(data if kept is None else data.iloc[:, kept])
    elif sparse.issparse(data):
        table = _from_array(_dense(data, what), what)
    elif isinstance(frame := nw.from_native(data, pass_through=True), nw.DataFrame):
        kept = _positions(frame.columns, wanted)
        table = _from_narwhals(frame if kept is None else frame[:, kept])
    elif isinstance(frame, nw.LazyFrame):
        raise TypeError(f"{what} is a lazy frame; collect it first, or for Dask use sidelight.dask")
    else:
        table = _from_array(data if isinstance(data, np.ndarray) else as_array(data), what)
    if table.shape[1] == 0:
        raise ValueError(f"{what} has 0 feature(s) (shape={table.shape}) while a minimum of 1 is required.")
    return table


def as_side(side: Any) -> Table:
    """Convert side data, which may also be one column."""
    if isinstance(series := nw.from_native(side, series_only=True, pass_through=True), nw.Series):
        return as_table(side.to_frame() if hasattr(side, "to_frame") else series.to_frame(), "side")
    if not hasattr(side, "shape"):
        side = as_array(side)
    return as_table(side[:, None] if len(side.shape) == 1 else side, "side")._replace(image=None)


def as_numbers(values: Any, what: str) -> NDArray[np.float64]:
    """Convert one number or date for each row. NaN is missing."""
    vector = as_vector(values, what)
    column = _column(vector, what, parse=True)
    if isinstance(column, Coded):
        row = int(np.argmax(np.isnan(look_up(_parsed(column.levels), column.codes, 0))))
        raise ValueError(f"{what} must hold numbers, but row {row} is {column.levels[column.codes[row]]!r}")
    return np.require(column, np.float64, ("C", "A"))


def column_keys(names: Iterable[Any]) -> frozenset[str]:
    """Return what the frame's columns behind these features have in common with their other spellings."""
    return frozenset(map(_key, names))


def _key(name: Any) -> str:
    return str(name).partition("[")[0].strip().lower()


def _positions(names: list[Any], wanted: frozenset[str]) -> list[int] | None:
    if not 0 < len(wanted) < len(names) or not wanted <= column_keys(names):
        return None
    return [at for at, name in enumerate(names) if _key(name) in wanted]


def _with_names(data: Any) -> tuple[Any, list[Any]]:
    frame = data if nw.dependencies.is_pandas_dataframe(data) else nw.from_native(data, pass_through=True)
    if hasattr(frame, "columns"):
        return frame, list(frame.columns)
    array = data if sparse.issparse(data) else as_array(data)
    return array, list(range(array.shape[1] if array.ndim == 2 else 0))


def column_names(data: Any) -> list[Any]:
    """Return the names of a frame's columns, or the positions of an array's."""
    return _with_names(data)[1]


def take_column(data: Any, column: str | int) -> tuple[Any, Any]:
    """Return ``data`` without the task column, and that column."""
    frame, names = _with_names(_dense(data, "X") if sparse.issparse(data) else data)
    if column not in names and not (isinstance(column, Integral) and -len(names) <= int(column) < len(names)):
        raise ValueError(f"task_column is {column!r}, which is not among X's columns {names[:12]}")
    at = names.index(column) if column in names else int(column) % len(names)
    cells = getattr(frame, "iloc", frame)
    return cells[:, [other for other in range(len(names)) if other != at]], cells[:, at]


def _dense(matrix: Any, what: str) -> NDArray[Any]:
    kind = np.result_type(matrix.dtype, np.float32)
    size = kind.itemsize * int(np.prod(matrix.shape, dtype=object))
    if size > MAX_DENSE_BYTES:
        raise ValueError(
            f"{what} is sparse and would take {size / 2**30:.1f} GiB once centred; reduce it to a few "
            "hundred columns first, for example with sklearn.decomposition.TruncatedSVD"
        )
    return np.asarray(matrix.astype(kind).toarray())


def _from_array(array: NDArray[Any], what: str) -> Table:
    image = None
    if array.ndim in (3, 4):
        height, width, channels = image = (array.shape[1], array.shape[2], (*array.shape, 1)[3])
        if height <= 4 < min(width, channels):
            raise ValueError(
                f"images go channels last, and {what} of shape {array.shape} looks channels first; "
                f"use np.moveaxis({what}, 1, -1)"
            )
        array = array.reshape(len(array), height * width * channels)
    elif array.ndim != 2:
        raise ValueError(
            f"{what} must be rows × columns, or images, not of shape {array.shape}. Reshape your data with "
            f"{what}.reshape(-1, 1) if it is one column, or {what}.reshape(1, -1) if it is one row."
        )
    shape = (array.shape[0], array.shape[1])
    if array.dtype.kind not in "OSUT":
        return Table(_numbers(array, what), shape, None, image)
    # An array of text has no other way to hold numbers.
    parse = array.dtype.kind != "O"
    columns = [_column(array[:, at], f"column {at}", parse) for at in range(shape[1])]
    return Table(columns, shape, None, image)


def _numbers(array: NDArray[Any], what: str) -> Numbers:
    """Convert to the smaller float type that holds the values. Dates become days since 1970."""
    if np.ma.isMaskedArray(array):
        return np.where(np.ma.getmaskarray(array), np.nan, _numbers(np.ma.getdata(array), what))
    kind, flags = array.dtype.kind, array.flags
    if array.dtype in (np.float32, np.float64) and flags.forc and flags.aligned:
        return np.asarray(array)
    if kind in "mM":
        days = np.ascontiguousarray((array - np.datetime64(0, "D") if kind == "M" else array) / ONE_DAY)
        return days.view(Dates if kind == "M" else Durations)
    if kind == "c":
        raise ValueError(f"Complex data not supported in {what}; split it into real and imaginary parts")
    if kind not in "biuf":
        raise TypeError(f"{what} has the type {array.dtype}; give a plain array or a data frame")
    narrowest: Any = np.float32 if np.can_cast(array.dtype, np.float32) else np.float64
    return np.array(array, narrowest, order="C")


def _from_pandas(frame: Any) -> Table:
    labels = frame.columns.tolist()
    # As in scikit-learn, columns that are only numbered have no names.
    named = any(isinstance(label, str | tuple) for label in labels)
    names, types = list(map(str, labels)), set(frame.dtypes.tolist())
    if all(isinstance(t, np.dtype) and t.kind in "biuf" for t in types) and len(types) <= 1:
        table = Table(_numbers(frame.to_numpy(), "the frame"), frame.shape, names)
    else:
        table = _from_series(zip(names, (series for _, series in frame.items()), strict=True), len(frame))
    return table if named else table._replace(names=None)


def _from_narwhals(frame: nw.DataFrame[Any]) -> Table:
    if len(frame) < 1000 and all(t.is_float() or t.is_integer() for t in frame.schema.dtypes()):
        return Table(_numbers(frame.to_numpy(), "the frame"), frame.shape, frame.columns)
    return _from_series(((series.name, series) for series in frame.iter_columns()), len(frame))


def _from_series(columns: Iterator[tuple[str, Any]], rows: int) -> Table:
    names: list[str] = []
    cells: list[Column] = []
    for name, series in columns:
        what = f"column {name!r}"
        vector = as_vector(series, what)
        if (embedding := _embedding(vector, what)) is None:
            names.append(name)
            cells.append(_column(vector, what, parse=False))
        else:
            names += [f"{name}[{at}]" for at in range(embedding.shape[1])]
            cells += list(np.ascontiguousarray(embedding.T))
    return Table(cells, (rows, len(cells)), names)


def _embedding(vector: Any, what: str) -> Numbers | None:
    """Return a column whose cells are lists of numbers as a matrix."""
    if isinstance(vector, nw.Series) and vector.dtype not in (nw.List, nw.Array):
        return None
    if not isinstance(vector, nw.Series) and (vector.dtype.kind != "O" or vector.dtype.type is str):
        return None
    lists = (list, tuple, np.ndarray)
    first = next((cell for cell in vector if cell is not None and not isinstance(cell, float)), None)
    if not isinstance(vector, nw.Series) and not isinstance(first, lists):
        return None
    cells = list(vector if isinstance(vector, np.ndarray) else vector.to_numpy())
    widths = {len(cell) for cell in cells if isinstance(cell, lists)}
    if len(widths) != 1:
        raise ValueError(f"{what} holds lists of {sorted(widths)[:5]} numbers; give every row as many")
    gap = np.full(widths.pop(), np.nan, np.float32)
    return _numbers(np.array([cell if isinstance(cell, lists) else gap for cell in cells]), what)


def _column(vector: Any, what: str, parse: bool) -> Column:
    """Convert what `as_vector` gave. With ``parse``, text that is all numbers becomes numbers."""
    if isinstance(vector, np.ndarray):
        if vector.dtype.kind not in "OSUT":
            return _numbers(vector, what)
    elif isinstance(vector, nw.Series):
        if vector.dtype.is_numeric() or vector.dtype == nw.Boolean:
            return _numbers(vector.cast(nw.Float64).to_numpy(), what)
        if vector.dtype in (nw.Date, nw.Datetime, nw.Duration):
            return _numbers(vector.to_numpy(), what)
        if vector.dtype in (nw.Categorical, nw.Enum):
            return code(*distinct(vector))[0]
    elif vector.dtype.name == "category":
        return code(*distinct(vector))[0]
    elif vector.dtype.kind in "biuf":
        return _numbers(vector.to_numpy(np.float64, na_value=np.nan), what)
    try:
        levels, codes = distinct(vector)
    except TypeError as error:
        raise TypeError(f"in {what}, each argument must be a string, a number or a date ({error})") from None
    return _infer(levels, codes, what, parse)


def _infer(levels: list[Any], codes: NDArray[np.uint32], what: str, parse: bool) -> Column:
    """Decide what a column of Python objects holds."""
    if kind_of(levels) in ("boolean", "integer", "float") or not levels:
        return look_up(np.array(levels, np.float64), codes, np.nan)
    if None not in (days := list(map(_days, levels))):
        kind = Dates if isinstance(levels[0], datetime.date | np.datetime64) else Durations
        return look_up(np.array(days, np.float64), codes, np.nan).view(kind)
    coded, _ = code(levels, codes)
    numbers = _parsed(coded.levels)
    words = np.isnan(numbers)
    if not words.any():
        return look_up(numbers, codes, np.nan) if parse or kind_of(levels) is None else coded
    if np.count_nonzero(~words) >= NUMERIC_LEVELS:
        stray = look_up(words, codes, False)
        if np.count_nonzero(stray) <= (1 - NUMERIC_SHARE) * np.count_nonzero(codes != MISSING):
            row = int(np.argmax(stray))
            raise ValueError(
                f"{what}, row {row} (counting from 0): {levels[codes[row]]!r} is not a number, as the rest "
                "of the column is; correct it, or give the column a categorical type"
            )
    return coded


def _parsed(texts: list[str]) -> NDArray[np.float64]:
    def number(text: str) -> float:
        try:
            return float(text)
        except ValueError:
            return np.nan

    return np.fromiter(map(number, texts), np.float64, len(texts))


def _days(value: Any) -> float | None:
    """Return a date as days since 1970 in UTC, and a duration or time of day in days."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        return float(_numbers(np.array([value]), "a date")[0])
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date(1970, 1, 1), value)
    if isinstance(value, datetime.datetime):
        value -= datetime.datetime(1970, 1, 1, tzinfo=value.tzinfo and datetime.timezone.utc)
    elif isinstance(value, datetime.date):
        value -= datetime.date(1970, 1, 1)
    return value / datetime.timedelta(days=1) if isinstance(value, datetime.timedelta) else None
