"""From a model of the core, or its file, to the estimator that holds it."""

from __future__ import annotations

import json
from typing import Any

from . import _native
from ._base import Path
from ._options import adapt_module
from ._side import SideClassifier, SideEncoder, SideRegressor
from ._tasks import TaskClassifier, TaskRegressor

# By the model's job, and whether it has classes.
ESTIMATORS: dict[tuple[str, bool], Any] = {
    ("side", True): SideClassifier,
    ("side", False): SideRegressor,
    ("encoder", False): SideEncoder,
    ("tasks", True): TaskClassifier,
    ("tasks", False): TaskRegressor,
}


def load(path: Path, *, encoder: Any = None) -> Any:
    """Read a model that Python, Rust or the command line saved. Reading it runs no code from the file.

    Parameters
    ----------
    path : str or path
        The model's file.
    encoder : torch.nn.Module, optional
        For a model with a PyTorch encoder, a module of the same architecture. The file has the weights,
        which go into a copy of it.

    Returns
    -------
    estimator
        A fitted estimator of the kind that was saved. It has the parameters that it was saved with, less
        ``random_state``, ``n_jobs`` and ``verbose``, so `fit` searches anew. ``recipe_`` skips the search.

    Examples
    --------
    >>> import tempfile, sidelight as sl
    >>> model = sl.SideClassifier().fit([[0], [1], [8], [9]], ["low", "low", "high", "high"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     model.save(f"{folder}/model.safetensors")
    ...     sl.load(f"{folder}/model.safetensors").predict([[10]]).tolist()
    ['high']
    """
    module = adapt_module(encoder)
    if encoder is not None and module is None:
        raise TypeError(f"encoder is {encoder!r}; give the PyTorch module that the model was fitted with")
    names, models = _native.load(path, module)
    estimators = [_estimator(model, encoder) for model in models]
    if names is None:
        return estimators[0]
    first = estimators[0]
    return type(first)(**first.get_params(deep=False))._adopt_targets(names, estimators)


def _estimator(model: _native.Model, encoder: Any) -> Any:
    facts = json.loads(model.facts())
    estimator = ESTIMATORS[facts["job"], facts["classes"] is not None](encoder=encoder)._adopt(model, {})
    estimator._restore(facts)
    return estimator
