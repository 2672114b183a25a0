"""The arguments of everything that works on many tasks, converted."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._base import FittedEncoder
from ._learner import ForeignLearner
from ._names import Names, optional_ids
from ._tables import Table, as_numbers

# The parameters that say how tasks are compared.
COMPARISON = ("hypothesis", "estimate", "components")


class TaskData(NamedTuple):
    """Rows of many tasks."""

    inputs: Table
    task: Names | None
    labels: Names | None = None
    regression: bool = False
    side: Table | None = None
    encoder: _native.Model | None = None
    row_id: Names | None = None
    task_column: str = "null"  # As JSON.
    sample_weight: NDArray[np.float64] | None = None
    time: NDArray[np.float64] | None = None
    learner: ForeignLearner | None = None
    groups: Names | None = None
    sequence: Names | None = None


def row_details(
    groups: Any = None, sequence: Any = None, row_id: Any = None, sample_weight: Any = None, time: Any = None
) -> dict[str, Any]:
    """Convert those of these arguments that are given."""
    ids = {"groups": groups, "sequence": sequence, "row_id": row_id}
    numbers = {"sample_weight": sample_weight, "time": time}
    details: dict[str, Any] = {name: optional_ids(own, name) for name, own in ids.items() if own is not None}
    return details | {name: as_numbers(own, name) for name, own in numbers.items() if own is not None}


def fitted_encoder(encoder: Any) -> FittedEncoder | None:
    """Return the representation that ``encoder`` stands for, or None if it is a name."""
    if encoder is None or isinstance(encoder, str):
        return None
    found = getattr(encoder, "encoder_", encoder)
    if not isinstance(found, FittedEncoder):
        raise TypeError(
            f"encoder is {encoder!r}; give a name, or the encoder_ of a fitted SideEncoder, "
            "SideClassifier or SideRegressor"
        )
    return found


def comparison_options(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Pick out the options of the discrepancy."""
    return {name: parameters[name] for name in COMPARISON}
