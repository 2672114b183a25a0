"""A scikit-learn pipeline that ends in one of our estimators, as `assess` fits it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from ._names import as_array
from ._side import SideEncoder
from ._validation import labelled_rows


class Steps:
    """The steps before the last, fitted to ``X``.

    If they can be fitted without labels, they are fitted once on all rows, as the model's own features are.
    Otherwise they learn from the labelled rows, and must do so again for each fold.
    """

    def __init__(self, pipeline: Pipeline, X: Any, y: Any) -> None:
        self.name, self.fitted = pipeline.steps[-1][0], clone(pipeline[:-1])
        if any(isinstance(part, SideEncoder) for part in self.fitted.get_params().values()):
            raise ValueError(
                "a SideEncoder among the steps would see the side data of held-out rows; leave it out, and "
                "give the side data to the last step"
            )
        self.X = X.tocsr() if sparse.issparse(X) else X if hasattr(X, "shape") else as_array(X)
        self.labelled, self.y = labelled_rows(y)
        self.need_labels = False
        try:
            self.inputs = self.fitted.fit_transform(X) if self.fitted.steps else X
        except (TypeError, ValueError):
            self.need_labels, self.fitted = True, self.on_labels(self.labelled)
            self.inputs = self.fitted.transform(X)

    def on_labels(self, rows: NDArray[Any]) -> Pipeline:
        """Return a copy of the steps that has learned from these labelled rows."""
        known = np.isin(self.labelled, rows)
        return clone(self.fitted).fit(_safe_indexing(self.X, self.labelled[known]), self.y[known])

    def own_arguments(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Return the last step's arguments of fit, which may be named as the pipeline's are."""
        return {name.removeprefix(f"{self.name}__"): value for name, value in arguments.items()}

    def ending_in(self, model: Any) -> Pipeline:
        """Return the whole fitted pipeline."""
        return Pipeline([*self.fitted.steps, (self.name, model)])
