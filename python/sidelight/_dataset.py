"""The rows that anything is fitted on, as the core takes them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._learner import ForeignLearner
from ._names import Names, optional_ids
from ._tables import Table, as_numbers


class Dataset(NamedTuple):
    """The inputs, and whatever else is known of each row."""

    inputs: Table
    task: Names | None = None
    labels: Names | None = None
    regression: bool | None = None  # None if the labels are to show it.
    side: Table | None = None
    groups: Names | None = None
    sequence: Names | None = None
    row_id: Names | None = None
    time: NDArray[np.float64] | None = None
    sample_weight: NDArray[np.float64] | None = None
    exposure: NDArray[np.float64] | None = None
    encoder: _native.Model | None = None
    task_column: str = "null"  # As JSON.
    learner: ForeignLearner | None = None


def row_details(
    groups: Any = None,
    sequence: Any = None,
    row_id: Any = None,
    sample_weight: Any = None,
    time: Any = None,
    exposure: Any = None,
) -> dict[str, Any]:
    """Convert those of these arguments that are given."""
    ids = {"groups": groups, "sequence": sequence, "row_id": row_id}
    numbers = {"sample_weight": sample_weight, "time": time, "exposure": exposure}
    details: dict[str, Any] = {name: optional_ids(own, name) for name, own in ids.items() if own is not None}
    return details | {name: as_numbers(own, name) for name, own in numbers.items() if own is not None}
