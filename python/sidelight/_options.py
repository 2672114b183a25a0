"""Estimators' parameters to the core's options, and back."""

from __future__ import annotations

import datetime
import json
import os
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from . import _native, encoders, patterns
from ._learner import ForeignLearner, adapt_learner, own_class_weight
from ._names import spell
from ._spec import to_json

# The parameters that say how a call is carried out or a table is read. The rest are options of the core.
JOB_PARAMETERS = ("random_state", "n_jobs", "verbose")
CALL_PARAMETERS = (*JOB_PARAMETERS, "column_types")
# The parameter ``pretrained``: a switch, the name or the folder of a model, or those by column.
Pretrained = bool | str | os.PathLike[str] | Mapping[Any, bool | str | os.PathLike[str]]
PATTERNS = {kind.name: kind for kind in patterns.Pattern.__subclasses__()}
ENCODERS = {kind.name: kind for kind in encoders.Encoder.__subclasses__()}


class Options(NamedTuple):
    """Options as JSON, with the caller's module or estimator wherever they name an external one."""

    kind: str  # "side", "encoder" or "tasks".
    json: str
    module: Any = None
    learner: ForeignLearner | None = None

    def with_values(self, **values: Any) -> Options:
        """Return them with these further options of the core."""
        return self._replace(json=json.dumps(json.loads(self.json) | values))


def adapt_module(encoder: Any) -> Any:
    """Return a PyTorch module as the core calls it, and None for anything else."""
    # Whoever has a module has imported PyTorch.
    if not isinstance(encoder, getattr(getattr(sys.modules.get("torch"), "nn", None), "Module", ())):
        return None
    from ._torch import TorchEncoder

    return TorchEncoder(encoder)


def pattern_options(pattern: Any) -> list[Any] | None:
    """Return None for "auto", and otherwise the options of each pattern."""
    if isinstance(pattern, str) and pattern in ("auto", "none"):
        return None if pattern == "auto" else []
    return [_one_pattern(one) for one in (pattern if isinstance(pattern, list | tuple) else [pattern])]


def _one_pattern(pattern: Any) -> Any:
    if isinstance(pattern, patterns.Pattern):
        return pattern._options()
    if isinstance(pattern, str):
        return json.loads(_native.parse_pattern(pattern))
    raise TypeError(
        f'pattern is {pattern!r}; use "auto", "none", a name, one of sidelight.patterns, or a list'
    )


def encoder_options(encoder: Any) -> Any:
    """Return the options of an encoder that is yet to be trained."""
    if isinstance(encoder, encoders.Encoder):
        return encoder._options()
    if isinstance(encoder, str):
        return json.loads(_native.parse_encoder(encoder))
    if adapt_module(encoder) is not None:
        return {"kind": "external"}
    raise TypeError(
        f'encoder is {encoder!r}; use "auto", a name, one of sidelight.encoders, or a PyTorch module'
    )


def pretrained_option(pretrained: Any) -> Any:
    """Return the parameter ``pretrained`` in JSON's types."""

    def one(choice: Any) -> Any:
        if choice is None or isinstance(choice, bool | np.bool_):
            return bool(choice)
        if isinstance(choice, str | os.PathLike):
            return os.path.expanduser(choice)
        raise TypeError(
            f"pretrained is {pretrained!r}; use True, False, the name or the folder of a model, or a dict "
            "from columns to those"
        )

    if isinstance(pretrained, Mapping):
        return {str(column): one(choice) for column, choice in pretrained.items()}
    return one(pretrained)


def core_options(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Convert all parameters but the encoder, and leave out those of the call."""
    options = {name: value for name, value in parameters.items() if name not in CALL_PARAMETERS}
    if "pattern" in options:
        options["pattern"] = pattern_options(options["pattern"])
    if "class_weight" in options and options["class_weight"] is None:
        # Calibration and the tasks' effects would otherwise undo a learner's own class weights.
        options["class_weight"] = own_class_weight(options.get("learner"))
    if isinstance(weights := options.get("class_weight"), Mapping):
        options["class_weight"] = {spell(name): weight for name, weight in weights.items()}
    elif weights not in (None, "balanced"):
        raise ValueError(f'class_weight is {weights!r}; use None, "balanced" or a dict of classes to weights')
    if not isinstance(options.get("learner", ""), str):
        options["learner"] = "foreign"
    if "pretrained" in options:
        options["pretrained"] = pretrained_option(options["pretrained"])
    if "half_life" in options:
        options["half_life"] = _half_life_option(options["half_life"])
    if callable(options.get("scoring")):
        raise TypeError('scoring must be a name such as "roc_auc"; for a function, use GridSearchCV')
    return options


def _half_life_option(half_life: Any) -> Any:
    if isinstance(half_life, datetime.timedelta | np.timedelta64):
        return half_life / np.timedelta64(1, "D")
    return "none" if half_life is None else half_life


def fit_options(kind: str, parameters: Mapping[str, Any], regression: bool, seed: int) -> Options:
    """Convert an estimator's parameters."""
    encoder = parameters["encoder"]
    options = core_options(parameters) | {"encoder": encoder_options(encoder)}
    module, learner = adapt_module(encoder), adapt_learner(parameters.get("learner", ""), regression)
    return Options(kind, to_json(options), module and module.seeded(seed), learner)


def core_parameters(options: Mapping[str, Any], classes: Any) -> dict[str, Any]:
    """Undo `core_options`."""
    parameters = dict(options)
    if "pattern" in options:
        chosen = [_build(PATTERNS, one, "name", _native.parse_pattern) for one in options["pattern"] or []]
        unlisted = "auto" if options["pattern"] is None else "none"
        parameters["pattern"] = chosen if len(chosen) > 1 else chosen[0] if chosen else unlisted
    if isinstance(weights := options.get("class_weight"), Mapping):
        own = {spell(name): name for name in classes}
        parameters["class_weight"] = {own.get(name, name): weight for name, weight in weights.items()}
    elif weights == "uniform":
        parameters["class_weight"] = None
    if options.get("half_life") == "none":
        parameters["half_life"] = None
    return parameters


def encoder_parameter(options: Mapping[str, Any], module: Any) -> Any:
    """Undo `encoder_options`."""
    if options["kind"] in ENCODERS:
        return _build(ENCODERS, options, "kind", _native.parse_encoder)
    return module if options["kind"] == "external" else options["kind"]


def _build(kinds: Mapping[str, Any], options: Mapping[str, Any], tag: str, parse: Any) -> Any:
    defaults = json.loads(parse(options[tag]))
    return kinds[options[tag]](
        **{name: value for name, value in options.items() if value != defaults.get(name)}
    )
