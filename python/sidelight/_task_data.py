"""The options that everything that works on many tasks has."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ._base import FittedEncoder

# The parameters that say how tasks are compared.
COMPARISON = ("hypothesis", "estimate", "components")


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
