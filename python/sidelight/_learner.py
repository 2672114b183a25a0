"""A scikit-learn estimator as the core calls it."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn import config_context, get_config
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object

from ._names import restore

Weights = NDArray[np.float64] | None

# A soft target becomes a weighted copy of its row for each class that has this probability or more.
LEAST_PROBABILITY = 0.02
# The largest standardised prediction. Its square is still finite in single precision.
LARGEST = 1e18


def adapt_learner(learner: Any, regression: bool) -> ForeignLearner | None:
    """Return an estimator as the core calls it, and None for a name."""
    if isinstance(learner, str):
        return None
    is_estimator = hasattr(learner, "__sklearn_tags__") and not isinstance(learner, type)
    if not (is_estimator and (is_regressor if regression else is_classifier)(learner)):
        kind = "regressor" if regression else "classifier"
        raise TypeError(
            f'learner is {learner!r}; use "auto", "linear", "kernel", "trees" or a scikit-learn {kind}'
        )
    return ForeignLearner(clone(learner))


def own_class_weight(learner: Any) -> Any:
    """Return the ``class_weight`` of an estimator or of its one part that has any, or else None."""
    parameters = learner.get_params() if hasattr(type(learner), "get_params") else {}
    given = [value for name, value in parameters.items() if name.endswith("class_weight") and value]
    if len(given) != 1 or not isinstance(given[0], str | Mapping):
        return None
    return "balanced" if isinstance(given[0], str) else given[0]


def _weight_parameter(estimator: Any) -> str | None:
    """Return the name under which ``fit`` takes the rows' weights, if it does."""
    if get_config()["enable_metadata_routing"]:
        routing = get_routing_for_object(estimator)
        if isinstance(routing, MetadataRouter):
            return "sample_weight" if routing.consumes("fit", ["sample_weight"]) else None
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return (inner := _weight_parameter(last)) and f"{name}__{inner}"
    parameters = inspect.signature(estimator.fit).parameters
    if "sample_weight" in parameters:
        return "sample_weight"
    if not any(one.kind is one.VAR_KEYWORD for one in parameters.values()):
        return None
    # It passes its keywords on, as a grid search does.
    wrapped = getattr(estimator, "estimator", getattr(estimator, "regressor", None))
    return "sample_weight" if wrapped is None else _weight_parameter(wrapped)


def _fit(estimator: Any, X: NDArray[np.float32], y: NDArray[Any], weights: Weights) -> Any:
    """Fit with the weights, if there are any."""
    if weights is not None and (parameter := _weight_parameter(estimator)):
        estimator.fit(X.astype(np.float64), y, **{parameter: weights})
    elif weights is None or np.allclose(weights, weights[0], atol=0):
        estimator.fit(X.astype(np.float64), y)
    else:
        raise TypeError(
            f"{type(estimator).__name__} takes no sample_weight, but these labels have weights; use "
            "another learner, or leave out sample_weight, class_weight and half_life"
        )
    return estimator


def _forget_classes(estimator: Any, absent: Sequence[Any]) -> None:
    """Take the classes that a fold lacks out of each ``class_weight``, where scikit-learn refuses them."""
    for name, weights in estimator.get_params().items():
        if name.endswith("class_weight") and isinstance(weights, Mapping):
            present = {label: weight for label, weight in weights.items() if label not in absent}
            estimator.set_params(**{name: present})


class ForeignLearner:
    """An estimator, fitted or not. The core calls it from any thread."""

    # An older pickle may lack some of these attributes, and then has the values given here.
    # scikit-learn keeps its configuration by thread, so this is that of the thread which asked for the fit.
    config: Mapping[str, Any] = MappingProxyType({})
    # A regressor's predictions go to the core less the mean and over the scale.
    mean = 0.0
    scale = 1.0
    # A classifier's: the number of the core's classes, and the position of each of its own among those.
    classes = 0
    seen: NDArray[np.intp] | None = None

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator
        self.config = get_config()

    def _configured(self) -> AbstractContextManager[None]:
        known = {name: self.config.get(name, value) for name, value in get_config().items()}
        context: AbstractContextManager[None] = config_context(**known)
        return context

    def _seeded(self, seed: int) -> Any:
        """Return an unfitted copy of the estimator, in which each unset ``random_state`` is set."""
        estimator = clone(self.estimator)
        for name, value in estimator.get_params().items():
            if name.endswith("random_state") and value is None:
                estimator.set_params(**{name: seed % 2**31})
        return estimator

    def fit_numbers(
        self,
        X: NDArray[np.float32],
        y: NDArray[np.float64],
        coding: tuple[float, float],
        weights: Weights,
        seed: int,
    ) -> ForeignLearner:
        """Return a copy that is fitted to the user's numbers."""
        fitted = copy.copy(self)
        fitted.mean, fitted.scale = coding
        with self._configured():
            fitted.estimator = _fit(self._seeded(seed), X, y, weights)
        return fitted

    def fit_classes(
        self,
        X: NDArray[np.float32],
        probabilities: NDArray[np.float32],
        classes: tuple[Sequence[str], str],
        weights: Weights,
        own_weights: Weights,
        seed: int,
    ) -> ForeignLearner:
        """Return a copy that is fitted to the user's classes, given each one's probability in each row.

        The ``weights`` include those of the classes, and the ``own_weights`` do not.
        """
        if own_class_weight(self.estimator):
            weights = own_weights
        labels = restore(*classes, {})
        likeliest = probabilities.argmax(axis=1)
        least = np.minimum(LEAST_PROBABILITY, probabilities.max(axis=1, keepdims=True))
        rows, codes = np.nonzero(probabilities >= least)
        with self._configured():
            if len(rows) > len(X) and _weight_parameter(self.estimator):
                shares = probabilities[rows, codes].astype(np.float64)
                shares *= 1.0 if weights is None else weights[rows]
                # Some meta-estimators refuse weights only when they get them. Other errors recur below.
                with suppress(TypeError, ValueError):
                    return self._fit_codes(X[rows], codes, labels, shares, seed)
            return self._fit_codes(X, likeliest, labels, weights, seed)

    def _fit_codes(
        self,
        X: NDArray[np.float32],
        codes: NDArray[np.intp],
        labels: NDArray[Any],
        weights: Weights,
        seed: int,
    ) -> ForeignLearner:
        fitted = copy.copy(self)
        fitted.classes = len(labels)
        present = np.unique(codes)
        # An estimator lists its classes as NumPy sorts them, where the core puts "9" before "10".
        fitted.seen = present[np.argsort(labels[present])]
        fitted.estimator = None
        if len(present) > 1:
            estimator = self._seeded(seed)
            _forget_classes(estimator, np.delete(labels, present).tolist())
            fitted.estimator = _fit(estimator, X, labels[codes], weights)
        return fitted

    def predict(self, X: NDArray[np.float32]) -> NDArray[np.float32]:
        """Return a column of standardised numbers, or each class's probability."""
        with self._configured():
            if self.seen is None:
                numbers = np.asarray(self.estimator.predict(X.astype(np.float64)), np.float64)
                # A logarithmic link may overflow on a far row.
                standardised = np.clip((numbers - self.mean) / self.scale, -LARGEST, LARGEST)
                return np.ascontiguousarray(standardised, np.float32).reshape(-1, 1)
            probabilities = np.zeros((len(X), self.classes), np.float32)
            probabilities[:, self.seen] = self._probabilities(X.astype(np.float64))
            return probabilities

    def _probabilities(self, X: NDArray[np.float64]) -> Any:
        if self.estimator is None:
            return 1.0
        if hasattr(self.estimator, "predict_proba"):
            return self.estimator.predict_proba(X)
        if hasattr(self.estimator, "decision_function"):
            scores = self.estimator.decision_function(X)
            return softmax(np.column_stack([0 * scores, scores]) if scores.ndim == 1 else scores, axis=1)
        return np.asarray(self.estimator.predict(X))[:, None] == self.estimator.classes_
