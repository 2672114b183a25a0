"""Several targets: ``y`` as a frame or a matrix, and answers in scikit-learn's shapes for several outputs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._tables import column_names, take_columns

P = ParamSpec("P")
S = TypeVar("S")


def split_targets(y: Any) -> dict[str, Any] | None:
    """Return each column of ``y`` by its name or else its position, or None unless it has several."""
    shape = getattr(y, "shape", None)
    if y is None or (shape is not None and (len(shape) != 2 or shape[1] < 2)):
        return None
    names = column_names(y)
    if len(names) < 2:
        return None
    columns = take_columns(y, list(range(len(names))))[1]
    return dict(zip(map(str, names), columns, strict=True))


def known_targets(y: Any, known: Sequence[str]) -> list[Any]:
    """Return the column of ``y`` for each of the ``known`` targets, or None where it has none."""
    names = list(map(str, column_names(y)))
    columns = take_columns(y, list(range(len(names))))[1] if names else [y]
    if not names and isinstance(getattr(y, "name", None), str):
        names = [y.name]
    positions = list(map(str, range(max(len(names), len(known)))))
    if names == positions[: len(names)] or list(known) == positions[: len(known)]:
        if len(columns) != len(known):
            raise ValueError(
                f"y has {len(columns)} of the model's {len(known)} targets; give a column for each, "
                "with NaN where a label is missing"
            )
        return columns
    by_key = dict(zip(map(_native.name_key, names), columns, strict=True))
    keys = list(map(_native.name_key, known))
    if other := [name for name in names if _native.name_key(name) not in keys]:
        raise ValueError(f"the model has no target {other[0]!r}; its targets are {list(known)}")
    return [by_key.get(key) for key in keys]


def side_by_side(answers: list[NDArray[Any]]) -> NDArray[Any]:
    """Return each target's answers along a second axis. Classes of unlike types stay as they are."""
    kinds = {answer.dtype.kind for answer in answers}
    are_alike = len(kinds) == 1 or kinds <= set("iuf")
    return np.stack(answers, axis=1, dtype=None if are_alike else object)


def for_each_target(
    combine: Callable[[list[Any]], Any] = list,
) -> Callable[[Callable[Concatenate[S, P], Any]], Callable[Concatenate[S, P], Any]]:
    """Make a method of an estimator of several targets ask that of each, and ``combine`` the answers."""

    def decorate(method: Callable[Concatenate[S, P], Any]) -> Callable[Concatenate[S, P], Any]:
        @wraps(method)
        def call(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> Any:
            if not hasattr(self, "estimators_"):
                return method(self, *args, **kwargs)
            answers = []
            for name, own in zip(self.target_names_, self._each_target(), strict=True):
                try:
                    answers.append(method(own, *args, **kwargs))
                except ValueError as error:
                    error.args = (f'target "{name}": {error}',)
                    raise
            return combine(answers)

        return call

    return decorate
