"""The arguments of everything that works on many tasks, converted."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._base import FittedEncoder
from ._learner import ForeignLearner
from ._names import Names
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


def label_details(sample_weight: Any, time: Any) -> dict[str, Any]:
    """Convert the weights and the times."""
    given = {"sample_weight": sample_weight, "time": time}
    return {name: as_numbers(values, name) for name, values in given.items() if values is not None}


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
