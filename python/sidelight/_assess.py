"""Evidence of whether side data, or transfer between tasks, really helped."""

from __future__ import annotations

import dataclasses
import html
import json
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline

from . import _native
from ._base import Path
from ._baseline import Baseline
from ._job import job
from ._options import JOB_PARAMETERS
from ._pipeline import Steps
from ._predictors import Classifier, Regressor
from ._spec import to_json
from ._tables import Table
from ._targets import split_targets

FRAME_HEIGHT = 900


class Settings(NamedTuple):
    """How to assess: the options as JSON, and what the core calls for each fold."""

    json: str
    baseline: Baseline | None
    transform: Callable[[NDArray[np.uintp]], Table] | None


@dataclasses.dataclass(frozen=True, repr=False)
class Assessment:
    """What `assess` found. It prints as a verdict in words, and shows as a report in a notebook.

    Every score is on held-out rows, and higher is better. Each table is a list of records, ready for
    ``pandas.DataFrame``.

    Attributes
    ----------
    verdict : {"helps", "no evidence", "hurts"}
        Whether the side data, or the tasks, made the model better.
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
    model : estimator
        A copy of the estimator, fitted to all labels.
    holdout, question : str
        What was held out, and the question that this answers, in words.
    side : Assessment or None
        With tasks and side data together, the verdict is on the tasks, and this is the one on the side data.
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
    holdout: str = "auto"
    question: str = ""
    side: Assessment | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return all the facts, in JSON's types."""
        return dict(json.loads(self._json))

    def to_html(self, *, data: str | None = None) -> str:
        """Return the report, one self-contained page. ``data`` names what was assessed."""
        last = self.model[-1] if isinstance(self.model, Pipeline) else self.model
        return _native.report(self._json, getattr(last, "_model", None), data, job(None, None, False))

    def save_report(self, path: Path, *, data: str | None = None) -> None:
        """Write the report to an HTML file."""
        _native.write_report(path, self.to_html(data=data))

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
    holdout: str = "auto",
    folds: int = 5,
    details: bool = True,
    **fit_arguments: Any,
) -> Assessment:
    """Measure what side data, or transfer between tasks, adds to an estimator.

    Labelled rows, or labelled tasks, are held out fold by fold, and every choice that the estimator makes
    is made again without the fold. It is compared on the same rows with a tuned plain model, with
    unlabelled rows alone, and with a placebo: itself on shuffled side values or tasks.

    Parameters
    ----------
    estimator : SideClassifier, SideRegressor, TaskClassifier, TaskRegressor, or a Pipeline that ends in one
        It is left as it is. Steps that learn from the labels do so again for each fold.
    X : frame, array or images
        The inputs of all rows, labelled or not.
    y : array-like of shape (rows,)
        The labels: NaN or None where a row has none.
    baseline : scikit-learn estimator, optional
        One more model to compare with. Copies of it are fitted to each fold's labelled rows.
    holdout : {"auto", "tasks", "groups", "rows", "stretches", "later"}, default="auto"
        The question: does it help on tasks without labels, on new ``groups``, on new rows, on other blocks
        of autocorrelated rows, or on later rows, by ``time``? "auto" follows where the rows without labels
        are, the ``groups`` or ``time`` that are given, and whether neighbouring rows are alike.
    folds : int, default=5
        The number of parts that are held out in turn.
    details : bool, default=True
        Whether to draw the learning curve and find the side columns that carry the gain.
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
    last = estimator[-1] if isinstance(estimator, Pipeline) else estimator
    if not isinstance(last, Classifier | Regressor):
        raise TypeError(
            "assess takes a Sidelight classifier or regressor, or a Pipeline that ends in one; give "
            f"{estimator!r} as its baseline"
        )
    if split_targets(y):
        raise ValueError(
            "assess judges one target; give one as y, and the others as side to learn if they help"
        )
    steps = Steps(estimator, X, y) if last is not estimator else None
    arguments = steps.own_arguments(fit_arguments) if steps else fit_arguments
    model = clone(last).set_params(
        **{name: arguments.pop(name) for name in JOB_PARAMETERS if name in arguments}
    )

    def transform(train: NDArray[np.uintp]) -> Table:
        inputs: Table = model._inputs(steps.on_labels(train).transform(X) if steps else X, arguments)
        return inputs

    how = Settings(
        to_json({"folds": folds, "details": details, "holdout": holdout}),
        None if baseline is None else Baseline(baseline, is_classifier(model), X, y, arguments),
        transform if steps and steps.need_labels else None,
    )
    facts, text = model._assess(steps.inputs if steps else X, y, how, arguments)
    return _assessment(json.loads(facts), text, steps.ending_in(model) if steps else model)


def _assessment(facts: Mapping[str, Any], text: str, model: Any) -> Assessment:
    side = facts["side"]
    own = {
        **facts,
        "gain": np.nan if facts["gain"] is None else facts["gain"],
        "interval": tuple(facts["interval"] or (-np.inf, np.inf)),
        "side": side and _assessment(side, f"Verdict: {side['verdict']}. {side['summary']}", model),
        "model": model,
        "_json": json.dumps(facts),
        "_text": text,
    }
    return Assessment(**{field.name: own[field.name] for field in dataclasses.fields(Assessment)})
