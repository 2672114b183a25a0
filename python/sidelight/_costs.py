"""The costs of a classifier's mistakes, as the core takes them."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._names import spell


def costs_as_json(costs: Any, classes: NDArray[Any]) -> str:
    """Return each mistake as its label, its decision or None for any other, and its cost."""
    if hasattr(costs, "columns") and hasattr(costs, "index"):
        costs = {(label, decided): costs.at[label, decided] for label in costs.index for decided in costs}
    elif not hasattr(costs, "items"):
        costs = _by_position(np.asarray(costs, np.float64), classes)
    if not np.isfinite(np.asarray([cost for _, cost in costs.items()], np.float64)).all():
        raise ValueError("costs has a missing or an infinite number; give a finite cost for each mistake")
    return json.dumps([_mistake(key, float(cost)) for key, cost in costs.items()])


def _by_position(costs: NDArray[np.float64], classes: NDArray[Any]) -> Mapping[Any, float]:
    count = len(classes)
    if costs.shape == (count,):
        return dict(zip(classes, costs, strict=True))
    if costs.shape != (count, count):
        raise ValueError(
            f"costs has the shape {costs.shape}, but there are {count} classes; give a row for each label "
            "and a column for each decision, or a dict"
        )
    return {(classes[label], classes[decided]): cost for (label, decided), cost in np.ndenumerate(costs)}


def _mistake(key: Any, cost: float) -> tuple[str, str | None, float]:
    if isinstance(key, tuple):
        label, decided = key
        return spell(label), spell(decided), cost
    return spell(key), None, cost
