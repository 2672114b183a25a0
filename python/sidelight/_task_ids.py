"""Task ids, which may have several columns: to the core's ids, and back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from . import _native
from ._names import Combined, Names, Originals, are_same, as_names, restore, spell

# The core's description of each column that ids combine: its "name" and its "kind".
IdColumns = Sequence[Mapping[str, str]]


def columns_of(task: Any, *, splits_tuples: bool = False) -> list[tuple[str, Any]]:
    """Return the name and the values of each column of ``task``. A column without a name has "".

    A vector of tuples is one column, unless ``splits_tuples``.
    """
    # Asking narwhals whether an array is a frame takes longer than predicting a row does.
    if isinstance(task, np.ndarray | list | tuple):
        return [("", values) for values in _unnamed_columns(task, splits_tuples)]
    pandas = nw.dependencies.get_pandas()
    if pandas is not None and isinstance(task, pandas.MultiIndex):
        task = task.to_frame(index=False, allow_duplicates=True)
    if nw.dependencies.is_pandas_dataframe(task):
        columns = list(task.items())
    elif isinstance(frame := nw.from_native(task, pass_through=True), nw.DataFrame):
        columns = [(name, frame[name]) for name in frame.columns]
    elif isinstance(task, Mapping):
        columns = list(task.items())
    else:
        columns = list(enumerate(_unnamed_columns(task, splits_tuples)))
    return [(name if isinstance(name, str) else "", values) for name, values in columns]


def _unnamed_columns(task: Any, splits_tuples: bool) -> list[Any]:
    if isinstance(task, np.ndarray) and task.ndim == 2:
        return list(task.T)
    is_list = isinstance(task, list | tuple)
    if not is_list and not (splits_tuples and getattr(task, "ndim", 0) == 1):
        return [task]
    if not isinstance(next(iter(task), None), tuple | list | np.ndarray):
        return [task]
    rows = np.array(list(task), dtype=object)
    if rows.ndim != 2:
        raise ValueError("the rows of task differ in length; give each a value for every column")
    return list(rows.T)


def as_task_ids(task: Any, *, splits_tuples: bool = False) -> tuple[Names, Originals]:
    """Convert each row's task, from a vector, a frame or a matrix."""
    columns = columns_of(task, splits_tuples=splits_tuples)
    if len(columns) == 1:
        return as_names(columns[0][1], "task")
    converted = []
    originals: Originals = {}
    for name, values in columns:
        names, own_originals = as_names(values, "task")
        converted.append((name, names))
        originals |= own_originals
    return Combined(*_native.combine_columns(converted)), originals


def are_same_tasks(first: Any, second: Any) -> bool:
    """Return whether both give each row the same task. Columns are matched by name where both have it."""
    ours = columns_of(first)
    theirs = columns_of(second)
    if len(ours) != len(theirs):
        return False
    by_name = {name: values for name, values in theirs if name}
    return all(
        are_same(values, by_name.get(name, in_place), "task")
        for (name, values), (_, in_place) in zip(ours, theirs, strict=True)
    )


def spell_task(task: Any, *, is_combined: bool) -> str:
    """Return the core's spelling of one task, which is a tuple if ids combine several columns."""
    if is_combined and isinstance(task, tuple | list | np.ndarray):
        return _native.join_id([_native.value_key(spell(value)) for value in task])
    return spell(task)


def restore_tasks(
    spelled: Sequence[str], kind: str, columns: IdColumns, originals: Originals
) -> NDArray[Any]:
    """Return task ids in the type that they came in, or as tuples if they combine several ``columns``."""
    if not columns:
        return restore(spelled, kind, originals)
    rows = _native.split_ids(list(spelled))
    restored = [
        restore_values([row[position] for row in rows], column["kind"], originals)
        for position, column in enumerate(columns)
    ]
    return np.fromiter(zip(*restored, strict=True), object, len(rows))


def restore_values(spelled: list[str], kind: str, originals: Originals) -> list[Any]:
    """Return one column's values in their type. They stay text if a new value is not of that type."""
    try:
        values = restore(spelled, kind, originals)
    except ValueError:
        return spelled
    # NumPy would turn fine time stamps into integers.
    return list(values if values.dtype.kind in "mM" else values.tolist())
