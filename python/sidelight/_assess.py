"""Evidence of whether side data, or transfer between tasks, really helped."""

from __future__ import annotations

import dataclasses
import html
import json
from collections import Counter
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from . import _native
from ._base import Classifier, Path, Regressor
from ._names import as_array, key, spell
from ._options import JOB_PARAMETERS
from ._spec import to_json
from ._validation import labelled_rows

CALIBRATION_FOLDS = 5
FRAME_HEIGHT = 900


@dataclasses.dataclass(frozen=True, repr=False)
class Assessment:
    """What `assess` found. It prints as a verdict in words, and shows as a report in a notebook.

    Every score is on held-out rows, and higher is better. Each table is a list of records, ready for
    ``pandas.DataFrame``.

    Attributes
    ----------
    verdict : {"helps", "no evidence", "hurts"}
    summary : str
        The verdict's grounds, in plain words.
    gain : float
        The model's score less the plain model's; NaN if there are too few labels to judge.
    interval : (float, float)
        The 90% interval of the gain; infinite if there are too few labels to judge.
    scoring : str
        What the scores and gains measure.
    comparisons : list of dict
        The model, the plain model, unlabelled rows alone, the placebo and the baseline. Each has its
        ``score`` and ``familiar_score``, with ``score_interval`` and ``familiar_interval`` for new rows.
    curve : list of dict
        The model's and the plain model's accuracy, AUC or R² with fewer labels.
    worth : dict or None
        About ``labels_with`` labels with side data do the work of ``labels_without``, if the curve shows it.
    columns : list of dict
        The gain from each side column, or run of columns, alone. Empty unless side data helps.
    model : estimator or None
        A copy of the estimator, fitted to all labels.
    """

    verdict: Literal["helps", "no evidence", "hurts"]
    summary: str
    gain: float
    interval: tuple[float, float]
    scoring: str
    comparisons: list[dict[str, Any]]
    curve: list[dict[str, Any]]
    worth: dict[str, Any] | None
    columns: list[dict[str, Any]]
    model: Any
    _json: str
    _text: str

    def to_dict(self) -> dict[str, Any]:
        """Return all the facts, in JSON's types."""
        return dict(json.loads(self._json))

    def to_html(self) -> str:
        """Return the report, one self-contained page."""
        return _native.report(self._json, None if self.model is None else self.model._model)

    def save_report(self, path: Path) -> None:
        """Write the report to an HTML file."""
        _native.write_report(path, self.to_html())

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        # A frame keeps the report's styles and the notebook's apart.
        style = f"width:100%;height:{FRAME_HEIGHT}px;border:0"
        page = html.escape(self.to_html())
        return f'<iframe title="Sidelight report" sandbox style="{style}" srcdoc="{page}"></iframe>'


def assess(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    baseline: Any = None,
    folds: int = 5,
    details: bool = True,
    **fit_arguments: Any,
) -> Assessment:
    """Measure what side data, or transfer between tasks, adds to an estimator.

    Labelled rows, or labelled tasks, are held out fold by fold, and every choice that the estimator makes
    is made again without the fold. It is compared on the same rows with a tuned plain model, with
    unlabelled rows alone, and with a placebo: itself on shuffled side values or discrepancies.

    Parameters
    ----------
    estimator : SideClassifier, SideRegressor, TaskClassifier or TaskRegressor
        It is left as it is.
    X : frame, array or images
    y : array-like of shape (rows,)
        The labels: NaN or None where a row has none.
    baseline : scikit-learn estimator, optional
        One more model to compare with. Copies of it are fitted to each fold's labelled rows.
    folds : int, default=5
    details : bool, default=True
        Whether to draw the label curve and find the side columns that carry the gain.
    **fit_arguments
        What the estimator's fit takes, such as ``side``, ``task`` and ``groups``; and ``random_state``,
        ``n_jobs`` and ``verbose``, which are otherwise the estimator's.

    Examples
    --------
    >>> import numpy as np, sidelight as sl
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(400, 30))
    >>> reading = X @ rng.normal(size=30)
    >>> y = np.where(np.arange(400) < 40, reading > 0, np.nan)
    >>> sl.assess(sl.SideClassifier(effort=0.3), X, y, side=reading).verdict
    'helps'
    """
    if not isinstance(estimator, Classifier | Regressor):
        raise TypeError(
            f"assess takes a Sidelight classifier or regressor; give {estimator!r} as its baseline"
        )
    settings = {name: fit_arguments.pop(name) for name in JOB_PARAMETERS if name in fit_arguments}
    model = clone(estimator).set_params(**settings)
    rival = None if baseline is None else _Baseline(baseline, is_classifier(model), X, y, fit_arguments)
    how = to_json({"folds": folds, "details": details})
    facts_json, text = model._assess(X, y, how, rival, fit_arguments)
    facts = json.loads(facts_json)
    low, high = facts["interval"] or (-np.inf, np.inf)
    facts |= {"gain": np.nan if facts["gain"] is None else facts["gain"], "interval": (low, high)}
    facts |= {"model": model if model.__sklearn_is_fitted__() else None, "_json": facts_json, "_text": text}
    return Assessment(**{field.name: facts[field.name] for field in dataclasses.fields(Assessment)})


class _Baseline:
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
        model = self._with_probabilities(y).fit(_safe_indexing(self.X, rows), y, **by_row)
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
