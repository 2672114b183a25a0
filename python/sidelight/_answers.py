"""What a fitted model says beside its predictions: explanations, checks and scores."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._job import Job
from ._names import Names
from ._tables import Table, as_numbers
from ._text import format_table


class Query(NamedTuple):
    """A model and some rows. A side model is ``pooled``."""

    model: _native.Model
    rows: Table
    task: Names | None
    pooled: bool
    job: Job
    new_tasks: str = "pooled"
    # For a part of a table: the models of the tasks that the fit did not see.
    unseen: bytes | None = None
    exposure: NDArray[np.float64] | None = None

    def exposed(self, exposure: Any) -> Query:
        """Return it with each row's ``exposure``, or with one number for all rows."""
        if exposure is None:
            return self
        each = np.full(self.rows.shape[0], exposure) if np.ndim(exposure) == 0 else exposure
        return self._replace(exposure=as_numbers(each, "exposure"))


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class SuspectLabels:
    """The labelled rows that a fit held out, the most suspect first.

    Attributes
    ----------
    rows : array of shape (labels,)
        Positions in the training table.
    suggested : array of shape (labels,)
        The held-out prediction. Where the model agrees with a class, it is that class.
    disagreement : array of shape (labels,)
        For classes, 1 less the probability of the label. For numbers, the size of the error in standard
        deviations of all errors, or infinity if the fit left the label out.
    """

    rows: NDArray[np.int64]
    suggested: NDArray[Any]
    disagreement: NDArray[np.float64]

    def __repr__(self) -> str:
        first = ", ".join(map(str, self.rows[:5]))
        return f"<SuspectLabels of {len(self.rows)} rows, the most suspect first: {first}>"


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class SignalEvidence:
    """Where in one row's signal the evidence for its prediction lies. A notebook shows it as a plot.

    An effect is the row's score less its score with one part made like the mean training signal. The
    score is a regressor's prediction, or the log odds of the predicted class.

    Attributes
    ----------
    places, effects : arrays of shape (segments,)
        The middle of each segment, and its effect. Places count the steps, unless the signal came as
        columns with numbers in their names, such as wavelengths.
    frequencies, band_effects : arrays of shape (bands,)
        The same for each band, in cycles a step. Columns that only form a curve have none.
    svg : str
        The plot, as the text of an SVG file.
    """

    places: NDArray[np.float64]
    effects: NDArray[np.float64]
    frequencies: NDArray[np.float64]
    band_effects: NDArray[np.float64]
    svg: str

    def _repr_svg_(self) -> str:
        return self.svg

    def __repr__(self) -> str:
        return f"<SignalEvidence, strongest at {self.places[np.abs(self.effects).argmax()]:.5g}>"


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Explanation:
    """Why rows got their predictions: ``base + values.sum(axis=1)`` is each row's score.

    The score is a regressor's prediction, or for each class a logit, whose softmax is ``predict_proba``.

    Attributes
    ----------
    values : array of shape (rows, columns) or (rows, columns, classes)
        The Shapley value of each input column. That of a ``task_column`` is the task's effect.
    base : array of shape (rows,) or (rows, classes)
        The mean output on the background rows, under the model of the row's task.
    columns : list
        The columns' names, or their positions.
    task_effect : array shaped as ``base``, or None
        For many tasks, by how much the task's own base differs from the pooled model's.
    sources : dict or None
        For each task among the rows, the labelled tasks that it learned from, with their weights.
    """

    values: NDArray[np.float64]
    base: NDArray[np.float64]
    columns: list[Any]
    task_effect: NDArray[np.float64] | None = None
    sources: dict[Any, dict[Any, float]] | None = None
    _query: Query | None = None
    # The name of each column of the core.
    _names: Sequence[Any] = ()

    def words(self, row: int) -> dict[Any, dict[str, float]]:
        """Return for each text column the words behind the prediction of one ``row``, the strongest first.

        A word's effect is the row's score less its score without that word: a regressor's prediction, or the
        log odds of the predicted class. A text of more than 64 different words is judged by phrases.
        """
        found: dict[Any, dict[str, float]] = {}
        for one in json.loads(_native.explain_words(*self._row(row))):
            found.setdefault(self._names[one["column"]], {}).setdefault(one["word"], one["effect"])
        return found

    def signals(self, row: int) -> dict[Any, SignalEvidence]:
        """Return for each signal of one ``row`` where along it, and in which band, the evidence lies.

        Columns that form a curve come as one, under a name such as "nm_1100 to nm_2498".
        """
        found = {}
        for text, svg in _native.explain_signals(*self._row(row)):
            one = json.loads(text)
            first, end = one["columns"]["start"], one["columns"]["end"]
            series = [
                np.array(one[kind][part]) for kind in ("along", "bands") for part in ("places", "values")
            ]
            places, effects, frequencies, band_effects = series
            name = self._names[first] if end == first + 1 else one["column"]
            found[name] = SignalEvidence(places, effects, frequencies, band_effects, svg)
        return found

    def _row(self, row: int) -> tuple[Query, int]:
        if self._query is None:
            raise ValueError("this explanation has no rows; call explain again")
        return self._query, range(len(self.values))[row]

    def __getstate__(self) -> Any:
        """Leave the model and the rows out of a pickle."""
        return vars(self) | {"_query": None}

    def __repr__(self) -> str:
        return f"<Explanation of {len(self.values)} rows by {len(self.columns)} columns>"


@dataclasses.dataclass(frozen=True, repr=False)
class Check:
    """The drift of some rows from the training data. It prints that in words.

    Attributes
    ----------
    ok : bool
        Whether nothing differs.
    matters : bool
        Whether any difference matters to this model.
    rows : int
        The number of rows that were checked.
    columns : dict
        From each column that differs, the largest effect first, to its ``change`` ("units", "unseen levels",
        "gaps" for missing values, "far values", "shift", "stopped clock" or "relations"), the ``share`` of
        rows touched, the ``effect`` on the model's outputs in their standard deviations, whether that
        ``matters``, and a ``message``.
        Columns whose correlations have changed have one entry, under the worst, which lists the ``others``.
    tasks : dict
        From each known task that has moved to its ``rows``, its ``shift`` in standard deviations, and the
        ``column`` in which it moved most.
    """

    ok: bool
    matters: bool
    rows: int
    columns: dict[Any, dict[str, Any]]
    tasks: dict[Any, dict[str, Any]]
    _text: str

    def __repr__(self) -> str:
        return self._text


@dataclasses.dataclass(frozen=True, repr=False)
class Scores:
    """How well a model predicts some labelled rows. It prints as a table.

    Attributes
    ----------
    measures : dict of str to float
        "rmse", "bias", "mae" and "r2"; or "accuracy", "log_loss", "balanced_accuracy", "roc_auc",
        "brier_score", "precision", "recall", "f1" and "average_precision". The last four are those of the
        second of two classes, or the mean over more.
        `evaluate` adds the "coverage" that was reached, and the "width" or the "set_size".
    intervals : dict of str to (float, float)
        The 90% interval of each.
    rows : int
        The number of labelled rows.
    holdout : str or None
        If a fit held the rows out, what they stand for, such as "rows", "tasks" or "later".
    tasks : list of dict
        For each ``task``, its ``rows`` and its measures.
    calibration : list of dict
        For groups of ``rows`` with like predictions, the mean ``predicted`` and ``actual`` value.
    confusion : dict or None
        For at most 30 ``classes``, the ``counts`` by label and then by prediction.
    """

    measures: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    rows: int
    holdout: str | None
    tasks: list[dict[str, Any]]
    calibration: list[dict[str, float]]
    confusion: dict[str, Any] | None

    @classmethod
    def _of(cls, facts: Mapping[str, Any], ids: list[Any]) -> Scores:
        def values(own: Mapping[str, Any]) -> dict[str, float]:
            return {one["measure"]: one["value"] for one in own["measures"]}

        ends = {one["measure"]: tuple(one["interval"] or (-np.inf, np.inf)) for one in facts["measures"]}
        tasks = [
            {"task": task, "rows": own["rows"], **values(own)}
            for task, own in zip(ids, facts["tasks"], strict=True)
        ]
        return cls(**{**facts, "measures": values(facts), "intervals": ends, "tasks": tasks})

    def __repr__(self) -> str:
        rows = [
            {"measure": name, "value": value, "low": self.intervals[name][0], "high": self.intervals[name][1]}
            for name, value in self.measures.items()
        ]
        return f"On {self.rows} labelled rows, with 90% intervals:\n{format_table(rows)}"
