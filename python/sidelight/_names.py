"""Class labels and ids: from whatever holds them to the core's categories, and back."""

from __future__ import annotations

import datetime
from collections.abc import Sequence
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from . import _native

MISSING = np.iinfo(np.uint32).max
KINDS: dict[str, Any] = {
    "text": str,
    "boolean": bool | np.bool_,
    "integer": Integral,
    "float": Real | Decimal,
    "date": datetime.date | np.datetime64,
}

COMMON_TYPES = (
    nw.Boolean,
    nw.String,
    nw.Categorical,
    nw.Enum,
    nw.Date,
    nw.Datetime,
    nw.Duration,
    nw.List,
    nw.Array,
)


class Coded(NamedTuple):
    """Each row's position among the spelled levels, or ``MISSING``."""

    levels: list[str]
    codes: NDArray[np.uint32]
    kind: str


class Combined(NamedTuple):
    """Each row's position among task ids that combine several columns, and those columns as JSON."""

    codes: NDArray[np.uint32]
    ids: list[str]
    columns: str


# The core reads int64 and float64 arrays in place.
Names = Coded | Combined | NDArray[np.int64] | NDArray[np.float64]
# By their spelling, the values whose type the core cannot give back, such as decimals, UUIDs or time stamps.
Originals = dict[str, Any]


def as_vector(values: Any, what: str) -> Any:
    """Return one value for each row, as a NumPy array or a pandas or narwhals series."""
    if isinstance(values, nw.Series):
        values = values.to_native()
    if not isinstance(values, np.ndarray):
        if nw.dependencies.is_pandas_index(values):
            values = values.to_series()
        elif isinstance(values, pandas_arrays()):
            values = nw.dependencies.get_pandas().Series(values)
        if nw.dependencies.is_pandas_series(values):
            if isinstance(values.dtype, np.dtype):
                return values.to_numpy()
            if not hasattr(values.dtype, "pyarrow_dtype"):
                return values
            values = values.array.__arrow_array__()
        values = nw.from_native(_chunked(values), series_only=True, pass_through=True)
        if isinstance(values, nw.Series):
            return _plain(values)
        values = as_array(values)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise ValueError(
            f"{what} should be a 1d array with a value for each row, not of shape {values.shape}"
        )
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported in {what}")
    return values


def _chunked(values: Any) -> Any:
    arrow = nw.dependencies.get_pyarrow()
    return arrow.chunked_array([values]) if arrow and isinstance(values, arrow.Array) else values


def _plain(series: nw.Series[Any]) -> Any:
    """Return a series of a common type as it is, and one of any other as Python's own values."""
    kind = series.dtype
    if kind.is_float() or (kind.is_integer() and kind not in (nw.Int128, nw.UInt128)):
        return series if series.null_count() else series.to_numpy()
    if kind in COMMON_TYPES and "view" not in str(getattr(series.to_native(), "type", "")):
        return series
    return np.fromiter(series.to_list(), object, len(series))


def pandas_arrays() -> Any:
    """Return the base of pandas' own arrays, or no type if pandas is not in use."""
    pandas = nw.dependencies.get_pandas()
    return () if pandas is None else pandas.api.extensions.ExtensionArray


def as_array(values: Any) -> NDArray[Any]:
    """Convert to an array without turning the numbers and NaN of a mixed list into text."""
    array = np.asarray(values)
    return np.array(values, dtype=object) if array.dtype.kind in "US" else array


def distinct(vector: Any) -> tuple[list[Any], NDArray[np.uint32]]:
    """Return the distinct values of a vector, and each row's position among them or ``MISSING``."""
    if isinstance(vector, nw.Series):
        vector = vector.cast(nw.String) if vector.dtype in (nw.Categorical, nw.Enum) else vector
        levels, codes = _distinct_in_series(vector)
    elif not isinstance(vector, np.ndarray):
        positions, found = vector.factorize()
        levels, codes = found.tolist(), positions.astype(np.uint32)  # -1 wraps to MISSING
    elif vector.dtype.kind in "OT":
        levels, codes = _native.distinct_objects(np.asarray(vector, dtype=object))
    else:
        cells = np.ascontiguousarray(vector)
        first_rows, codes = _native.distinct_cells(cells.view(np.uint8).reshape(len(cells), cells.itemsize))
        found = cells[first_rows]
        levels = list(found) if cells.dtype.kind in "mM" else found.tolist()
    if np.ma.isMaskedArray(vector):
        codes[np.ma.getmaskarray(vector)] = MISSING
    present = np.fromiter(map(is_present, levels), bool, len(levels))
    if present.all():
        return levels, codes
    renumbered = np.where(present, np.cumsum(present) - 1, MISSING).astype(np.uint32)
    return [level for level in levels if is_present(level)], look_up(renumbered, codes, MISSING)


def _distinct_in_series(series: nw.Series[Any]) -> tuple[list[Any], NDArray[np.uint32]]:
    unique = series.drop_nulls().unique()
    if len(unique) == 0:
        return [], np.full(len(series), MISSING, np.uint32)
    # Python's times have one unit, so they would not be found again in a column that has another.
    if series.dtype.is_temporal():
        levels, positions = unique.sort().to_list(), series.rank("dense").cast(nw.UInt32) - 1
    else:
        levels = unique.to_list()
        positions = series.replace_strict(levels, range(len(levels)), return_dtype=nw.UInt32)
    return levels, positions.fill_null(MISSING).to_numpy().astype(np.uint32)


def look_up(values: NDArray[Any], codes: NDArray[np.uint32], missing: float) -> NDArray[Any]:
    """Return ``values[codes]``, with ``missing`` where the code is ``MISSING``."""
    return np.append(values, values.dtype.type(missing)).take(codes, mode="clip")


def is_present(value: Any) -> bool:
    """Return whether one value is not missing."""
    if isinstance(value, str):
        return value.strip() != ""
    # NaN and NaT differ from themselves, and pandas' NA compares as NA.
    same = value is not None and value == value
    return same is True or same is np.True_


def kind_of(levels: Sequence[Any]) -> str | None:
    """Return the core's name for the type of these values, if it has one."""
    types = set(map(type, levels))
    if np.timedelta64 in types:  # It calls itself an integer.
        return None
    return next((kind for kind, base in KINDS.items() if all(issubclass(t, base) for t in types)), None)


def _printed(value: Any) -> str:
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, np.datetime64):  # It prints a month or an hour without the rest.
        return str(value + np.timedelta64(0, "s"))
    if isinstance(value, np.floating):
        return repr(float(value))
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def spell(value: Any) -> str:
    """Return the core's spelling of a value, in which 7, 7.0 and "7" are one id."""
    return _native.spell([_printed(value)], kind_of([value]) or "text")[0]


def key(value: Any) -> str:
    """Return what a value has in common with all its other spellings."""
    return _native.value_key(spell(value))


def code(levels: list[Any], codes: NDArray[np.uint32]) -> tuple[Coded, Originals]:
    """Spell the levels that `distinct` found."""
    if (kind := kind_of(levels)) == "text":
        return Coded(list(map(str.__str__, levels)), codes, kind), {}
    spelled = _native.spell(list(map(_printed, levels)), kind) if kind else list(map(spell, levels))
    is_restored = kind in ("boolean", "integer", "float") and not isinstance(levels[0], Decimal)
    return Coded(spelled, codes, kind or "text"), {} if is_restored else dict(
        zip(spelled, levels, strict=True)
    )


def as_names(values: Any, what: str) -> tuple[Names, Originals]:
    """Convert labels or ids. NaN, None, NA and the empty string are missing."""
    vector = as_vector(values, what)
    if type(vector) is np.ndarray and vector.dtype.kind == "f":
        return np.require(vector, np.float64, ("C", "A")), {}
    if type(vector) is np.ndarray and vector.dtype.kind in "iu" and np.can_cast(vector.dtype, np.int64):
        return np.require(vector, np.int64, ("C", "A")), {}
    return code(*distinct(vector))


def optional_ids(values: Any, what: str) -> Names | None:
    """Convert ids that may be left out, and that are never given back."""
    return None if values is None else as_names(values, what)[0]


def are_same(first: Any, second: Any, what: str) -> bool:
    """Return whether two vectors give each row the same name."""

    def spelled(values: Any) -> NDArray[Any]:
        levels, codes = distinct(as_vector(values, what))
        return np.array([*map(key, levels), ""], dtype=object).take(codes, mode="clip")

    return np.array_equal(spelled(first), spelled(second))


def count(names: Names) -> int:
    """Return the number of rows."""
    return len(names.codes if isinstance(names, Coded | Combined) else names)


def is_given(values: Any, what: str) -> NDArray[np.bool_]:
    """Return which rows have a value."""
    names, _ = as_names(values, what)
    given: NDArray[np.bool_] = ~np.isnan(names) if isinstance(names, np.ndarray) else names.codes != MISSING
    return given


def restore(spelled: Sequence[str], kind: str, originals: Originals) -> NDArray[Any]:
    """Return labels or ids in the type that they came in."""
    has_own_type = bool(originals) and kind != "text" and all(text in originals for text in spelled)
    if kind == "date" and not has_own_type:
        return np.array(spelled, dtype="datetime64") if spelled else np.array([], "datetime64[D]")
    kind = "text" if has_own_type else kind
    if kind == "boolean":
        return np.array([text == "true" for text in spelled], dtype=bool)
    if kind == "float":
        return np.array(spelled, dtype=np.float64)
    if kind == "integer":
        numbers = list(map(int, spelled))
        least, most = min(numbers, default=0), max(numbers, default=0)
        fitting = (t for t in (np.int64, np.uint64) if np.iinfo(t).min <= least and most <= np.iinfo(t).max)
        return np.array(numbers, dtype=next(fitting, object))
    restored = np.fromiter((originals.get(text, text) for text in spelled), object, len(spelled))
    times = len(restored) > 0 and all(isinstance(value, np.datetime64 | np.timedelta64) for value in restored)
    return np.array(list(restored)) if times else restored


def sorting(values: NDArray[Any]) -> NDArray[np.intp]:
    """Return the order in which NumPy and scikit-learn would list these. The core puts "9" before "10"."""
    try:
        return np.argsort(values, kind="stable")
    except TypeError:
        return np.arange(len(values))
