"""The base of pattern and encoder objects, and their JSON."""

from __future__ import annotations

import dataclasses
import json
import math
from collections.abc import Mapping
from typing import Any, ClassVar, TypeVar

import numpy as np

S = TypeVar("S", bound="Spec")


@dataclasses.dataclass(repr=False)
class Spec:
    """Named options. A scikit-learn search can set them, as in ``pattern__clusters``."""

    name: ClassVar[str]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the options by name."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def set_params(self: S, **params: Any) -> S:
        """Set options by name."""
        for name, value in params.items():
            if name not in (known := self.get_params()):
                raise ValueError(f"{type(self).__name__} has no option {name!r}; it has {', '.join(known)}")
            setattr(self, name, value)
        return self

    def __repr__(self) -> str:
        fields = sorted(dataclasses.fields(self), key=lambda field: field.kw_only is True)
        values = ((field, getattr(self, field.name)) for field in fields)
        changed = (f"{f.name}={value!r}" for f, value in values if repr(value) != repr(f.default))
        return f"{type(self).__name__}({', '.join(changed)})"


def plain(value: Any, name: str) -> Any:
    """Return the option ``name`` in JSON's types. A None in a mapping is left to the core's default."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"{name} is {value}; give a finite number")
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {key: plain(inner, key) for key, inner in value.items() if inner is not None}
    if isinstance(value, list | tuple | range) or hasattr(value, "__array__"):
        return [plain(inner, name) for inner in (np.asarray(value) if hasattr(value, "__array__") else value)]
    raise TypeError(f"{name} cannot be {value!r}; see its description for the values that it takes")


def to_json(options: Mapping[str, Any]) -> str:
    """Write options for the core, which checks them."""
    return json.dumps(plain(options, "options"))
