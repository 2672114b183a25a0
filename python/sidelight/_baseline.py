"""The user's own estimator, as one more model for `assess` to compare with."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from . import _native
from ._names import as_array, key, spell
from ._predictors import Classifier, Regressor
from ._tables import as_numbers
from ._validation import labelled_rows

CALIBRATION_FOLDS = 5


class Baseline:
    """Fits the user's estimator to some rows and predicts others, whenever the core asks."""

    def __init__(self, estimator: Any, classes: bool, X: Any, y: Any, arguments: dict[str, Any]) -> None:
        self.estimator = clone(estimator)
        if hasattr(estimator, "__sklearn_tags__") and (is_regressor if classes else is_classifier)(estimator):
            raise ValueError(
                f"the baseline must be a {'classifier' if classes else 'regressor'}, as the model is"
            )
        self.X = X.tocsr() if sparse.issparse(X) else X if hasattr(X, "shape") else as_array(X)
        if len(self.X.shape) > 2 and not isinstance(estimator, Classifier | Regressor):
            self.X = self.X.reshape(len(self.X), -1)
        self.labelled, self.y = labelled_rows(y)
        if arguments.get("exposure") is not None:
            # It learns rates, weighted by their exposure, as the model does.
            exposure = as_numbers(arguments["exposure"], "exposure")
            self.labelled = self.labelled[exposure[self.labelled] > 0]
            self.y = as_numbers(y, "y")[self.labelled] / exposure[self.labelled]
            weights = arguments.get("sample_weight")
            exposure = exposure if weights is None else exposure * as_numbers(weights, "sample_weight")
            arguments = arguments | {"sample_weight": exposure}
        given = [name for name in ("sample_weight", "task") if arguments.get(name) is not None]
        self.by_row = {name: arguments[name] for name in given if has_fit_parameter(estimator, name)}
        # As the core does, it knows a class by its commonest spelling.
        spellings = sorted(
            Counter(map(spell, self.y) if classes else ()).items(), key=lambda one: (-one[1], one[0])
        )
        usual = {key(name): name for name, _ in reversed(spellings)}
        self.classes = {
            key(name): at for at, name in enumerate(_native.in_natural_order(list(usual.values())))
        }

    def __call__(self, train: NDArray[np.uintp], test: NDArray[np.uintp]) -> NDArray[np.float64]:
        known = np.isin(self.labelled, train)
        rows, y, tested = self.labelled[known], self.y[known], test.astype(np.intp)
        by_row = {name: _safe_indexing(values, rows) for name, values in self.by_row.items()}
        try:
            model = self._with_probabilities(y).fit(_safe_indexing(self.X, rows), y, **by_row)
        except ValueError as error:
            raise ValueError(
                f"the baseline could not be fitted ({error}); it gets the columns as they are, so if it "
                "needs them encoded or imputed, give it as a Pipeline"
            ) from error
        X = _safe_indexing(self.X, tested)
        task = {"task": _safe_indexing(self.by_row["task"], tested)} if "task" in self.by_row else {}
        if not self.classes:
            return np.asarray(model.predict(X, **task), np.float64).ravel()
        probabilities = np.zeros((len(tested), len(self.classes)))
        if hasattr(model, "predict_proba"):
            np.add.at(probabilities.T, self._positions(model.classes_), model.predict_proba(X, **task).T)
        else:
            probabilities[np.arange(len(tested)), self._positions(model.predict(X, **task))] = 1
        return probabilities.ravel()

    def _positions(self, classes: Any) -> list[int]:
        return [self.classes[key(name)] for name in classes]

    def _with_probabilities(self, y: NDArray[Any]) -> Any:
        """Return a fresh copy, calibrated if it has only margins: proper scores punish bare classes."""
        model = clone(self.estimator)
        if not self.classes or hasattr(model, "predict_proba") or not hasattr(model, "decision_function"):
            return model
        folds = min(CALIBRATION_FOLDS, int(np.unique(y, return_counts=True)[1].min()))
        return CalibratedClassifierCV(model, cv=folds, ensemble=False) if folds > 1 else model
