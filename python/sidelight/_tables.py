"""Arrays, images, sparse matrices and data frames as the core's tables."""

from __future__ import annotations

import datetime
import math
from collections.abc import Container, Iterable, Iterator, Mapping
from numbers import Integral
from typing import Any, NamedTuple, cast

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from . import _native
from ._names import Coded, as_array, as_vector, code, distinct, is_present, kind_of, look_up

Numbers = NDArray[np.float32] | NDArray[np.float64]


# In column_types, it says that each row of X is one signal.
ALL_COLUMNS = "*"
ONE_DAY = np.timedelta64(1, "D")


class Durations(np.ndarray[Any, Any]):
    """Durations in days. The type tells the core that they are no ids, though they may count like them."""


class Dates(Durations):
    """Days since 1970."""


class ZonedDates(Dates):
    """Days since 1970 in UTC, of timestamps that have a zone."""

    # The days that their own clocks showed.
    own_clock: NDArray[np.float64]

    @classmethod
    def of(cls, in_utc: NDArray[Any], own_clock: NDArray[Any]) -> ZonedDates:
        """Join the two readings, which are in days."""
        dates = in_utc.view(cls)
        dates.own_clock = own_clock.view(Dates)
        return dates


class Strings(Coded):
    """Text in a container that could have held numbers. The core finds what it holds."""


class Untyped(Coded):
    """Text in a container that could not."""


STORAGE: dict[type, str] = {Dates: "dates", Durations: "durations", Strings: "strings", Untyped: "untyped"}


class Arrays(NamedTuple):
    """A column with an array in each cell: the values of all, end to end, and how many each row has."""

    values: Numbers
    lengths: NDArray[np.uintp]
    # The columns of each array; 1 for plain lists.
    channels: int


Column = Numbers | Coded | Arrays


class SparseCells(NamedTuple):
    """Compressed sparse rows."""

    starts: NDArray[np.uintp]
    indices: NDArray[np.uint32]
    values: NDArray[np.float32]


class Table(NamedTuple):
    """A dense matrix in either layout, a sparse one, or a list of columns."""

    cells: Numbers | SparseCells | list[Column]
    shape: tuple[int, int]
    names: list[str] | None = None
    image: tuple[int, int, int] | None = None
    # The position and the type of each column whose type the user gave.
    types: tuple[tuple[int, str], ...] = ()
    # The same by name, for elements of vectors such as "e[0]", and for signals such as "nm_*".
    named_types: tuple[tuple[str, str], ...] = ()

    @property
    def has_arrays(self) -> bool:
        """Whether some column has an array in each cell."""
        return isinstance(self.cells, list) and any(isinstance(one, Arrays) for one in self.cells)

    @property
    def storage(self) -> list[tuple[int, str]]:
        """The position of each column whose container says more than its values show, and what it says."""
        if isinstance(self.cells, list):
            return [(at, STORAGE[type(one)]) for at, one in enumerate(self.cells) if type(one) in STORAGE]
        columns = range(self.shape[1] if isinstance(self.cells, Durations) else 0)
        return [(at, STORAGE[type(self.cells)]) for at in columns]


class ColumnKeys(NamedTuple):
    """What is known of a frame's columns before it is converted, by the keys of their names."""

    # If a frame has all of these, its others are not converted.
    wanted: frozenset[str] = frozenset()
    # These hold categories, so whole numbers must keep every digit.
    categorical: frozenset[str] = frozenset()
    # These are given another type than "date". A position stands for itself.
    undated: frozenset[str] = frozenset()
    # For a fitted model: the position and any key of each column that it reads on the timestamps' own clock.
    own_clock: Mapping[int, str | None] | None = None
    # Whether all of a row is one signal, so that an array of rows is a column of those.
    is_one_signal: bool = False
    # Whether some column is a signal, so that numbers such as wavelengths may be the names of columns.
    has_signal: bool = False

    @classmethod
    def of_model(cls, facts: Mapping[str, Any]) -> ColumnKeys:
        """Return those of a fitted model's inputs."""
        names = facts["features"] or ()
        categorical = (names[at] for at, kind in facts["column_types"] if names and kind == "category")
        own_clock = {at: _key(names[at]) if names else None for at in facts["on_own_clock"]}
        return cls(
            frozenset(map(_key, names)),
            frozenset(map(_own_key, categorical)),
            own_clock=own_clock,
            is_one_signal=facts["columns"] == 1 and dict(facts["column_types"]).get(0) == "signal",
            has_signal=bool(names) and "signal" in dict(facts["column_types"]).values(),
        )

    @classmethod
    def of_types(cls, column_types: Any) -> ColumnKeys:
        """Return those that the parameter ``column_types`` gives, once it is checked."""
        if not isinstance(given := column_types or {}, Mapping):
            raise TypeError(f"column_types is {given!r}; give a dict from columns to their types")
        for name, kind in given.items():
            try:
                _native.check_column_type(str(kind))
            except ValueError as error:
                known = str(error).partition("expected ")[2].replace("`", '"')
                raise ValueError(f"column_types gives {name!r} the type {kind!r}; use {known}") from None
        return cls(
            categorical=frozenset(_own_key(name) for name, kind in given.items() if kind == "category"),
            undated=frozenset(_key(name) for name, kind in given.items() if kind != "date"),
            is_one_signal=given.get(ALL_COLUMNS) == "signal" and all(isinstance(name, str) for name in given),
            has_signal=any(kind == "signal" and isinstance(name, str) for name, kind in given.items()),
        )

    def reads_own_clock(self, position: int, name: str | None) -> bool:
        """Return whether a column's timestamps are dates on their own clock, and not moments in UTC."""
        if self.own_clock is None:
            return str(position) not in self.undated and (name is None or _key(name) not in self.undated)
        if self.wanted and name is not None:
            return _key(name) in self.own_clock.values()
        return position in self.own_clock


def as_table(data: Any, what: str = "X", keys: ColumnKeys | None = None) -> Table:
    """Convert rows. Contiguous float32 and float64 values are not copied."""
    keys = keys or ColumnKeys()
    wanted, categorical = keys.wanted, keys.categorical
    # The core matches a matrix with the named columns of a fit, or says why it cannot.
    is_matched = bool(wanted) and isinstance(data, np.ndarray) and data.ndim == 2
    if keys.is_one_signal and not is_matched and (signals := _as_signals(data, what)) is not None:
        table = Table([signals], (len(signals.lengths), 1), types=((0, "signal"),))
    elif type(data) is np.ndarray:
        table = _from_array(data, what)
    elif nw.dependencies.is_pandas_dataframe(data):
        kept = _positions(data.columns.tolist(), wanted)
        table = _from_pandas(data if kept is None else data.iloc[:, kept], categorical, keys.has_signal)
    elif sparse.issparse(data):
        table = _from_sparse(data, what)
    elif isinstance(frame := nw.from_native(data, pass_through=True), nw.DataFrame):
        kept = _positions(frame.columns, wanted)
        table = _from_narwhals(frame if kept is None else frame[:, kept], categorical)
    elif isinstance(frame, nw.LazyFrame):
        raise _lazy(what)
    else:
        table = _from_array(data if isinstance(data, np.ndarray) else as_array(data), what)
    if table.shape[1] == 0:
        raise ValueError(f"{what} has 0 feature(s) (shape={table.shape}) while a minimum of 1 is required.")
    if isinstance(table.cells, list):
        for at, column in enumerate(table.cells):
            if isinstance(column, ZonedDates):
                is_own = keys.reads_own_clock(at, table.names[at] if table.names else None)
                table.cells[at] = column.own_clock if is_own else column.view(Dates)
    return table


def _lazy(what: str) -> TypeError:
    return TypeError(f"{what} is a lazy frame; collect it first, or for Dask use sidelight.dask")


def as_training_tables(
    X: Any, side: Any, column_types: Any, known: ColumnKeys | None = None
) -> tuple[Table, Table | None]:
    """Convert the inputs and any side data, with the types that the user gave their columns.

    A name may be that of an input or of a side column, while a position is that of an input. ``known`` are
    the columns of a fitted encoder that will read the inputs.
    """
    keys, types = ColumnKeys.of_types(column_types), dict(column_types or {})
    tables = [as_table(X, keys=known or keys), None if side is None else as_side(side, keys)]
    unused = set(types)
    for place, table in enumerate(tables if types else ()):
        if table is None or not (table.names or place == 0):
            continue
        # Only the inputs can be named by their positions, or all at once.
        own = {name: kind for name, kind in types.items() if place == 0 or name != ALL_COLUMNS}
        tables[place], used = _with_types(table, own, takes_positions=place == 0)
        unused -= used
    if unused and known is None:
        raise ValueError(f"column_types names {min(unused, key=str)!r}, which is no column of X or of side")
    return cast(Table, tables[0]), tables[1]


def _with_types(table: Table, types: Mapping[Any, str], takes_positions: bool) -> tuple[Table, set[Any]]:
    """Return ``table`` with those of the ``types`` that name its columns, and those names."""
    names = table.names or list(map(str, range(table.shape[1])))
    found = dict(zip(types, _native.find_names(names, list(map(str, types))), strict=True))
    for name, at in found.items():
        if at is None and takes_positions and isinstance(name, Integral) and 0 <= int(name) < len(names):
            found[name] = int(name)
    given = tuple((at, types[name]) for name, at in found.items() if at is not None)
    last_given = dict(given)
    for at, kind in given:
        if (other := last_given[at]) != kind:
            raise ValueError(
                f"column_types gives {names[at]!r} the types {kind!r} and {other!r}; name it once"
            )

    def names_parts(name: Any) -> bool:
        is_wildcard = types[name] == "signal" and _native.matches_any(str(name), names)
        return is_wildcard or _is_in_vector(name, table)

    others = [name for name, at in found.items() if at is None and names_parts(name)]
    used = {name for name, at in found.items() if at is not None} | set(others)
    return table._replace(types=given, named_types=tuple((name, types[name]) for name in others)), used


def _is_in_vector(name: Any, table: Table) -> bool:
    """Return whether ``name``, such as "e[0]", starts with that of one of the table's vectors."""
    if not (table.has_arrays and table.names):
        return False
    columns = zip(table.names, table.cells, strict=True)
    return any(isinstance(cells, Arrays) and _key(own) == _key(name) for own, cells in columns)


def as_side(side: Any, keys: ColumnKeys) -> Table:
    """Convert side data, which may also be one column."""
    if isinstance(series := nw.from_native(side, series_only=True, pass_through=True), nw.Series):
        return as_table(side.to_frame() if hasattr(side, "to_frame") else series.to_frame(), "side", keys)
    # An array of numbers beside signals is a signal itself only if it has channels.
    is_array = isinstance(side, np.ndarray) and side.dtype.kind != "O"
    if keys.is_one_signal and not (is_array and side.ndim == 3):
        keys = keys._replace(is_one_signal=False)
    if not hasattr(side, "shape"):
        side = as_array(side)
    return as_table(side[:, None] if len(side.shape) == 1 else side, "side", keys)._replace(image=None)


def as_numbers(values: Any, what: str) -> NDArray[np.float64]:
    """Convert one number or date for each row, which may be written as text. NaN is missing."""
    column = _column(as_vector(values, what), what)
    if isinstance(column, Coded):
        return _native.read_numbers(Table([column], (len(column.codes), 1), [what], types=((0, "number"),)))
    return np.require(column, np.float64, ("C", "A"))


def _own_key(name: Any) -> str:
    """Return what a column's name has in common with its other spellings."""
    return _native.name_key(str(name))


def _key(name: Any) -> str:
    """Return what a column's name has in common with its other spellings, and with its elements' names."""
    return _own_key(str(name).partition("[")[0])


def _positions(names: list[Any], wanted: frozenset[str]) -> list[int] | None:
    if not 0 < len(wanted) < len(names) or not wanted.issubset(keys := list(map(_key, names))):
        return None
    return [at for at, key in enumerate(keys) if key in wanted]


def _with_names(data: Any) -> tuple[Any, list[Any]]:
    frame = data if nw.dependencies.is_pandas_dataframe(data) else nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise _lazy("X")
    if hasattr(frame, "columns"):
        return frame, list(frame.columns)
    array = data if sparse.issparse(data) else as_array(data)
    return array, list(range(array.shape[1] if array.ndim == 2 else 0))


def column_names(data: Any) -> list[Any]:
    """Return the names of a frame's columns, or the positions of an array's."""
    return _with_names(data)[1]


def take_columns(data: Any, positions: list[int]) -> tuple[Any, list[Any]]:
    """Return ``data`` without the columns at these ``positions``, and each of those."""
    frame, names = _with_names(data.tocsr() if sparse.issparse(data) else data)
    for at in positions:
        if names.count(names[at]) > 1:
            raise ValueError(f"two columns are named {names[at]!r}; rename one")
    cells = getattr(frame, "iloc", frame)
    taken = [cells[:, [at]].toarray()[:, 0] if sparse.issparse(cells) else cells[:, at] for at in positions]
    rest = cells[:, [at for at in range(len(names)) if at not in positions]]
    return nw.to_native(rest, pass_through=True), taken


def _as_signals(data: Any, what: str) -> Arrays | None:
    """Convert rows × steps, rows × steps × channels, or a list of signals. Return None for anything else."""
    if isinstance(data, np.ndarray) and data.dtype.kind != "O":
        if data.ndim not in (2, 3) or data.size == 0:
            return None
        lengths = np.full(len(data), data[0].size, np.uintp)
        return Arrays(_numbers(data.reshape(-1), what), lengths, math.prod(data.shape[2:]))
    if isinstance(data, list | tuple) or (isinstance(data, np.ndarray) and data.ndim == 1):
        cells = np.fromiter(data, object, len(data))
        return _arrays(cells, what) if _holds_arrays(cells) else None
    return None


def _from_sparse(matrix: Any, what: str) -> Table:
    if matrix.ndim != 2 or matrix.dtype.kind == "c":
        return _from_array(matrix.toarray(), what)
    rows = matrix.tocsr()
    cells = (rows.indptr.astype(np.uintp), rows.indices.astype(np.uint32), rows.data.astype(np.float32))
    return Table(SparseCells(*cells), rows.shape)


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
            f"np.reshape({what}, (-1, 1)) or a frame if it is one column, or np.reshape({what}, (1, -1)) if "
            "it is one row."
        )
    shape = (array.shape[0], array.shape[1])
    if array.dtype.kind not in "OSUT":
        return Table(_numbers(array, what), shape, None, image)
    # An array of text has no other way to hold numbers.
    text = Strings if array.dtype.kind == "O" else Untyped
    columns = [_table_column(array[:, at], f"column {at}", text) for at in range(shape[1])]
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


def _from_pandas(frame: Any, categorical: frozenset[str], has_signal: bool) -> Table:
    labels = frame.columns.tolist()
    # As in scikit-learn, columns that are only numbered have no names.
    named = any(isinstance(label, str | tuple) for label in labels)
    named = named or (has_signal and labels != list(range(len(labels))))
    names, types = list(map(str, labels)), set(frame.dtypes.tolist())
    if (
        all(isinstance(t, np.dtype) and t.kind in "biuf" for t in types)
        and len(types) <= 1
        and not categorical
    ):
        table = Table(_numbers(frame.to_numpy(), "the frame"), frame.shape, names)
    else:
        columns = zip(names, (series for _, series in frame.items()), strict=True)
        table = _from_series(columns, len(frame), categorical)
    return table if named else table._replace(names=None)


def _from_narwhals(frame: nw.DataFrame[Any], categorical: frozenset[str]) -> Table:
    if (
        len(frame) < 1000
        and not categorical
        and all(t in (nw.Float32, nw.Float64, nw.Int32, nw.Int64) for t in frame.schema.dtypes())
    ):
        return Table(_numbers(frame.to_numpy(), "the frame"), frame.shape, frame.columns)
    return _from_series(((series.name, series) for series in frame.iter_columns()), len(frame), categorical)


def _from_series(columns: Iterator[tuple[str, Any]], rows: int, categorical: frozenset[str]) -> Table:
    names: list[str] = []
    cells: list[Column] = []
    for name, series in columns:
        what = f"column {name!r}"
        vector = as_vector(series, what)
        names.append(name)
        if categorical and _own_key(name) in categorical and not _holds_arrays(vector):
            cells.append(code(*distinct(vector))[0])
        else:
            cells.append(_table_column(vector, what))
    return Table(cells, (rows, len(cells)), names)


def given_columns(names: Iterable[str], lists: Container[str]) -> dict[str, int]:
    """Return where each column starts among ``names``, with the elements of these ``lists`` as one."""
    starts: dict[str, int] = {}
    for at, name in enumerate(names):
        starts.setdefault(whole if (whole := name.rpartition("[")[0]) in lists else name, at)
    return starts


def _table_column(vector: Any, what: str, text: type[Coded] = Strings) -> Column:
    return _arrays(vector, what) if _holds_arrays(vector) else _column(vector, what, text)


def _is_array(cell: Any) -> bool:
    """Return whether a cell is a list, an array, a series or a frame."""
    return isinstance(cell, list | tuple | np.ndarray) or len(getattr(cell, "shape", ())) > 0


def _holds_arrays(vector: Any) -> bool:
    if isinstance(vector, nw.Series):
        return vector.dtype in (nw.List, nw.Array)
    if vector.dtype.kind != "O" or vector.dtype.type is str:
        return False
    present = (cell for cell in vector if _is_array(cell) or is_present(cell))
    return _is_array(next(present, None))


def _arrays(vector: Any, what: str) -> Arrays:
    """Convert a column whose cells are lists or arrays of numbers, of any lengths."""
    cells = vector if isinstance(vector, np.ndarray) else vector.to_numpy()
    # Polars would turn a list of records into an array of their fields.
    if isinstance(vector, nw.Series) and getattr(vector.dtype, "inner", None) == nw.Struct:
        cells = vector.to_list()
    if len(channels := list({tuple(cell.columns): 0 for cell in cells if hasattr(cell, "columns")})) > 1:
        raise ValueError(
            f"{what} holds frames with the columns {channels[0]} and {channels[1]}; give all the same "
            "columns, in one order"
        )
    lengths = np.zeros(len(cells), np.uintp)
    arrays = []
    for row, cell in enumerate(cells):
        if not _is_array(cell) and not is_present(cell):
            continue
        if (array := _array(cell)) is None:
            _refuse_ragged(cell, what, row)
            raise TypeError(
                f"{what} holds lists of other things than numbers, as in row {row}; give each cell a list "
                "or an array of numbers, join each as text, or leave the column out"
            )
        lengths[row] = array.size
        if array.size:
            arrays.append(array)
    shapes = sorted({array.shape[1:] for array in arrays}) or [()]
    if len(shapes) > 1:
        raise ValueError(
            f"{what} holds arrays whose rows have the shapes {shapes[:5]}; give all one shape. A signal is "
            "steps × channels, and only its steps may differ"
        )
    values = np.concatenate(arrays).ravel() if arrays else np.empty(0)
    return Arrays(_numbers(values, what), lengths, math.prod(shapes[0]))


def _refuse_ragged(cell: Any, what: str, row: int) -> None:
    """Refuse a cell whose inner lists have different lengths."""
    inner = cell if isinstance(cell, list | tuple | np.ndarray) and getattr(cell, "shape", None) != () else ()
    sizes = sorted({np.size(own) for own in inner if _array(own) is not None})
    if len(sizes) > 1:
        raise ValueError(
            f"{what} holds lists of {sizes[0]} and of {sizes[-1]} numbers in one cell, in row {row}; give "
            "steps × channels with NaN where a channel has no value, or give each channel its own column"
        )


def _array(cell: Any) -> NDArray[Any] | None:
    """Return one cell as an array of numbers, or None if it is none."""
    try:
        array = np.asarray(cell)
        # Arrow gives a list of lists as an array of arrays, and a missing value in a list is None.
        if array.dtype.kind == "O" and not any(isinstance(value, str | bytes) for value in array.flat):
            array = np.array(array.tolist(), np.float64)
    except (TypeError, ValueError):
        return None
    if np.ma.isMaskedArray(cell):
        array = np.where(np.ma.getmaskarray(cell), np.nan, array)
    return array if array.ndim > 0 and array.dtype.kind in "biufmM" else None


def _column(vector: Any, what: str, text: type[Coded] = Strings) -> Numbers | Coded:
    """Convert what `as_vector` gave. Strings become ``text``."""
    if isinstance(vector, np.ndarray):
        if vector.dtype.kind not in "OSUT":
            return _numbers(vector, what)
    elif isinstance(vector, nw.Series):
        if vector.dtype.is_numeric() or vector.dtype == nw.Boolean:
            return _numbers(_floats(vector), what)
        if getattr(vector.dtype, "time_zone", None):
            own_clock = vector.dt.replace_time_zone(None)
            return ZonedDates.of(_numbers(vector.to_numpy(), what), _numbers(own_clock.to_numpy(), what))
        if vector.dtype in (nw.Date, nw.Datetime, nw.Duration):
            return _numbers(vector.to_numpy(), what)
        if vector.dtype in (nw.Categorical, nw.Enum):
            return code(*distinct(vector))[0]
    elif vector.dtype.name == "category" or vector.dtype.name.startswith("dictionary"):
        return code(*distinct(vector))[0]
    elif getattr(vector.dtype, "tz", None):
        in_utc, own_clock = vector.dt.tz_convert(None), vector.dt.tz_localize(None)
        return ZonedDates.of(_numbers(in_utc.to_numpy(), what), _numbers(own_clock.to_numpy(), what))
    elif vector.dtype.name.startswith("period"):
        return _numbers(vector.dt.start_time.to_numpy(), what)
    elif vector.dtype.kind in "biuf":
        return _numbers(vector.to_numpy(np.float64, na_value=np.nan), what)
    try:
        levels, codes = distinct(vector)
    except TypeError as error:
        raise TypeError(f"in {what}, each argument must be a string, a number or a date ({error})") from None
    column = _from_objects(levels, codes, text)
    if isinstance(column, Dates) and any(getattr(level, "tzinfo", None) for level in levels):
        # One moment in two zones is one level, so each row is read.
        cells = (cell.replace(tzinfo=None) if getattr(cell, "tzinfo", None) else cell for cell in vector)
        days = [_days(cell) if is_present(cell) else np.nan for cell in cells]
        return ZonedDates.of(column, np.array(days, np.float64))
    return column


def _floats(series: nw.Series[Any]) -> NDArray[np.float64]:
    """Convert numbers or flags, with NaN if missing. Arrow would refuse to round a whole number."""
    if not series.dtype.is_integer():
        return series.cast(nw.Float64).to_numpy()
    return np.where(series.is_null().to_numpy(), np.nan, series.fill_null(0).to_numpy())


def _from_objects(levels: list[Any], codes: NDArray[np.uint32], text: type[Coded]) -> Numbers | Coded:
    """Convert a column of Python objects by their types. Only the core reads what strings say."""
    if (kind := kind_of(levels)) in ("boolean", "integer", "float") or not levels:
        return look_up(np.array(levels, np.float64), codes, np.nan)
    if kind != "text" and None not in (days := list(map(_days, levels))):
        return look_up(np.array(days, np.float64), codes, np.nan).view(Dates if kind == "date" else Durations)
    return (text if kind == "text" else Untyped)(*code(levels, codes)[0])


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
