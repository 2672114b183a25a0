"""A scikit-learn estimator as the core calls it."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

# A soft target becomes a weighted copy of its row for each class that has this probability or more.
LEAST_PROBABILITY = 0.02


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


def _weight_parameter(estimator: Any) -> str | None:
    """Return the name under which ``fit`` takes the rows' weights, if it does."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return (inner := _weight_parameter(last)) and f"{name}__{inner}"
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None


class ForeignLearner:
    """An estimator, fitted or not. A fitted classifier knows which of how many classes it has seen."""

    def __init__(self, estimator: Any, seen: NDArray[np.intp] | None = None, classes: int = 0) -> None:
        self.estimator, self.seen, self.classes = estimator, seen, classes

    def fit(
        self, X: NDArray[np.float32], targets: NDArray[np.float32], weights: NDArray[np.float32], seed: int
    ) -> ForeignLearner:
        """Return a copy that is fitted to one column of numbers, or to each class's probability."""
        estimator = clone(self.estimator)
        y: Any = targets[:, 0].astype(np.float64)
        unseeded = [
            name
            for name, value in estimator.get_params().items()
            if name.endswith("random_state") and value is None
        ]
        estimator.set_params(**dict.fromkeys(unseeded, seed % 2**31))
        parameter, classes = _weight_parameter(estimator), targets.shape[1]
        if classes > 1 and parameter:
            rows, y = np.nonzero(targets >= np.minimum(LEAST_PROBABILITY, targets.max(axis=1, keepdims=True)))
            X, weights = X[rows], weights[rows] * targets[rows, y]
        elif classes > 1:
            y = targets.argmax(axis=1)
        seen = np.unique(y).astype(np.intp) if classes > 1 else None
        if seen is not None and len(seen) == 1:
            return ForeignLearner(None, seen, classes)
        if np.allclose(weights, 1):
            return ForeignLearner(estimator.fit(X.astype(np.float64), y), seen, classes)
        if parameter is None:
            raise TypeError(
                f"{type(estimator).__name__} takes no sample_weight, but these labels have weights; use "
                "another learner, or leave out sample_weight, class_weight and half_life"
            )
        estimator.fit(X.astype(np.float64), y, **{parameter: weights.astype(np.float64)})
        return ForeignLearner(estimator, seen, classes)

    def predict(self, X: NDArray[np.float32]) -> NDArray[np.float32]:
        """Return a column of numbers, or each class's probability."""
        if self.seen is None:
            return np.ascontiguousarray(self.estimator.predict(X.astype(np.float64)), np.float32).reshape(
                -1, 1
            )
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
        return self.estimator.predict(X)[:, None] == self.seen
