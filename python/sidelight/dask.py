"""Select, fit and predict on a Dask DataFrame. It needs the ``dask`` extra.

The core works on each partition where it lies. What travels is each task's counts, a bounded sample from
which all that tasks share is learned, the samples of tasks that span partitions, and each task's model.
The result equals that of one machine, to rounding. Each call reads the frame up to three times, so its
partitions must give the same rows each time.
"""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import dask
import dask.dataframe as dd
import pandas as pd
from sklearn.base import clone

from . import _native, _select
from ._job import Job, job
from ._learner import adapt_learner
from ._names import as_names
from ._spec import to_json
from ._tables import ColumnKeys, as_table, as_training_tables
from ._task_data import TaskData, fitted_encoder, label_details
from ._tasks import TaskClassifier, TaskEstimator

__all__ = ["fit", "predict", "select_tasks"]

T = TypeVar("T", bound=TaskEstimator)

# Results that one step merges.
FAN_IN = 8
# Numbers in the samples that one step gathers, of the tasks that span partitions.
BUCKET_VALUES = 1 << 24
# The buckets into which the tasks that a model does not know are dealt.
UNSEEN_BUCKETS = 16


class _Columns(NamedTuple):
    features: list[Any]
    task: Any
    label: Any = None
    estimator: Any = None
    row_id: Any = None
    # The types that a fit is given, or the columns that a fitted model knows.
    types: Any = None
    known: ColumnKeys | None = None
    sample_weight: Any = None
    time: Any = None

    def of(self, frame: Any) -> Any:
        others = (self.label, self.row_id, self.sample_weight, self.time)
        names = [*self.features, self.task, *(name for name in others if name is not None)]
        if missing := [name for name in names if name not in frame.columns]:
            raise ValueError(f"there is no column {missing[0]!r}; the columns are {list(frame.columns)[:12]}")
        return frame[list(dict.fromkeys(names))]

    def data(self, part: Any) -> TaskData:
        rows, (ids, _) = part[self.features], as_names(part[self.task], "task")
        inputs = (
            as_table(rows, keys=self.known) if self.known else as_training_tables(rows, None, self.types)[0]
        )
        if self.label is None:
            return TaskData(inputs, ids)
        labels = self.estimator._labels(part[self.label])[0]
        row_id = None if self.row_id is None else as_names(part[self.row_id], "row_id")[0]
        details = label_details(
            *(None if name is None else part[name] for name in (self.sample_weight, self.time))
        )
        return TaskData(inputs, ids, labels, self.estimator._regression, row_id=row_id, **details)


def select_tasks(
    frame: Any, k: int, *, task: Any, features: Sequence[Any] | None = None, **options: Any
) -> _select.TaskPlan:
    """Choose the ``k`` tasks to label, as `sidelight.select_tasks` does.

    Parameters
    ----------
    frame : dask.dataframe.DataFrame
    k : int
    task : str
        The column of task ids.
    features : list of str, optional
        The input columns. By default all others, but for one named "label", "labels" or "target". Any other
        that is empty in whole tasks could hold labels too, and is refused.
    **options
        Those of `sidelight.select_tasks`. The plan's ``rows`` count through the partitions in order.
    """
    arguments = inspect.signature(_select.select_tasks).bind(None, None, k, **options)
    arguments.apply_defaults()
    given = arguments.arguments
    here = job(given["random_state"], given["n_jobs"], given["verbose"])
    labels = [name for name in _features(frame, None) if str(name).strip().lower() in _native.LABEL_NAMES]
    columns = _Columns(_features(frame, features, task, *labels), task, types=given["column_types"])
    k, chosen = _select.selection_options(k, given)
    goal = {"select": (k, chosen | {"all_columns": features is None})}
    shared_fit, models = _passes(frame, columns, goal, _select.representation(given["encoder"]), here)
    return _select.as_plan(_native.finish_plan(shared_fit, models, here), {})


def fit(
    estimator: T,
    frame: Any,
    *,
    label: Any,
    task: Any,
    features: Sequence[Any] | None = None,
    row_id: Any = None,
    sample_weight: Any = None,
    time: Any = None,
) -> T:
    """Fit a `TaskClassifier` or `TaskRegressor`, and return it. It is then like any other.

    ``label``, ``task``, ``row_id``, ``sample_weight`` and ``time`` name columns; ``features`` are by default
    all others. To use side data,
    fit a `SideEncoder` to a sample of the tasks that have no labels, and give its ``encoder_`` as the
    estimator's ``encoder``.
    """
    _check(estimator)
    if estimator.task_column not in (None, task):
        raise ValueError("name the column with task=, and leave out the estimator's task_column")
    inputs = _features(frame, features, task, label, row_id, sample_weight, time)
    columns = _Columns(
        inputs, task, label, clone(estimator), row_id, estimator.column_types, None, sample_weight, time
    )
    here, encoder = estimator._job(fitting=True), fitted_encoder(estimator.encoder)
    shared_fit, models = _passes(frame, columns, {"fit": estimator._options()}, encoder, here)
    return estimator._take(_native.finish_model(shared_fit, models, here), {}, {}, None)


def predict(
    model: TaskEstimator,
    frame: Any,
    *,
    task: Any,
    features: Sequence[Any] | None = None,
    probabilities: bool = False,
) -> Any:
    """Return a lazy frame with the column ``prediction``, and perhaps ``probability_CLASS`` for each class.

    It has the partitions and the index of ``frame``. Tasks that the model does not know are served at
    once, from their rows in all partitions.
    """
    _check(model)
    if probabilities and not isinstance(model, TaskClassifier):
        raise ValueError("a regressor gives no probabilities; leave out probabilities")
    core, here = model._fitted(), model._job(fitting=False)
    names = [name for name in getattr(model, "feature_names_in_", ()) if name != model.task_column]
    columns = _Columns(_features(frame, features or names or None, task), task, known=model._column_keys)
    frame, shared = columns.of(frame), dask.delayed(core, traverse=False)
    parts = frame.to_delayed()
    starts = itertools.accumulate(dask.compute(*map(dask.delayed(len), parts)), initial=0)
    find = dask.delayed(_strangers, nout=UNSEEN_BUCKETS)
    found = [find(shared, part, _Opaque(columns), start) for part, start in zip(parts, starts, strict=False)]
    served = [dask.delayed(_serve_unseen)(shared, pieces) for pieces in zip(*found, strict=True)]
    unseen = _native.join_unseen(dask.compute(*served), here)
    answer = _Answerer(model, unseen, columns, probabilities)
    # Dask lines a result up with the frame only if it derives it from the frame itself.
    shared = dask.delayed(answer, traverse=False)
    return frame.map_partitions(_predict_part, shared, meta=answer(frame._meta), enforce_metadata=False)


def _check(estimator: Any) -> None:
    if not isinstance(estimator, TaskEstimator):
        raise TypeError(f"give a TaskClassifier or a TaskRegressor, not {estimator!r}")


def _features(frame: Any, given: Sequence[Any] | None, *others: Any) -> list[Any]:
    if not isinstance(frame, dd.DataFrame):
        raise TypeError(
            f"frame is a {type(frame).__name__}; give a Dask DataFrame, or use the estimator itself"
        )
    return [name for name in frame.columns if name not in others] if given is None else list(given)


class _Opaque:
    """Keeps Dask from looking for tasks inside a value."""

    def __init__(self, value: _Columns) -> None:
        self.value = value


def _passes(frame: Any, columns: _Columns, goal: Any, encoder: Any, here: Job) -> tuple[bytes, list[bytes]]:
    """Count, sample and serve. Return what all tasks share, and each one's model."""
    parts, opaque = columns.of(frame).to_delayed(), _Opaque(columns)
    counted = [dask.delayed(_count, nout=2)(part, opaque) for part in parts]
    lengths, counts = dask.compute(
        [one[0] for one in counted], _tree(_merge_counts, [one[1] for one in counted])
    )
    if not any(lengths):
        raise ValueError("the frame has no rows; give at least one")
    starts = itertools.accumulate(lengths, initial=0)
    filled = [(part, start) for part, start, length in zip(parts, starts, lengths, strict=False) if length]

    sampler, split_values = _native.sampler(counts, to_json(goal), encoder._model if encoder else None, here)
    shared = dask.delayed(sampler)
    samples = _tree(_samples, [dask.delayed(_sample)(shared, part, opaque, start) for part, start in filled])
    estimator = columns.estimator
    learner = None if estimator is None else adapt_learner(estimator.learner, estimator._regression)
    shared_fit = _native.fit_shared(sampler, samples.compute(), learner, here)

    shared, buckets = dask.delayed(shared_fit), 1 + split_values // BUCKET_VALUES
    serve = dask.delayed(_serve_part, nout=buckets + 1)
    *pieces, whole = zip(
        *(serve(shared, part, opaque, start, buckets) for part, start in filled), strict=True
    )
    return shared_fit, list(
        dask.compute(*whole, *(dask.delayed(_serve_bucket)(shared, one) for one in pieces))
    )


def _tree(merge: Callable[[list[Any]], Any], parts: list[Any]) -> Any:
    while len(parts) > 1:
        parts = [dask.delayed(merge)(parts[start : start + FAN_IN]) for start in range(0, len(parts), FAN_IN)]
    return parts[0]


def _worker() -> Job:
    # Dask runs the steps side by side, and the seed is in what the steps are given.
    return job(None, 1, False)


def _count(part: Any, columns: _Opaque) -> tuple[int, bytes | None]:
    return len(part), _native.count_tasks(columns.value.data(part), _worker()) if len(part) else None


def _merge_counts(parts: list[bytes | None]) -> bytes | None:
    return _native.merge_counts(given, _worker()) if (given := [part for part in parts if part]) else None


def _sample(sampler: bytes, part: Any, columns: _Opaque, start: int) -> bytes:
    return _native.sample(sampler, columns.value.data(part), start, _worker())


def _samples(parts: list[bytes]) -> bytes:
    return _native.merge_samples(parts, _worker())


def _serve_part(shared_fit: bytes, part: Any, columns: _Opaque, start: int, buckets: int) -> list[bytes]:
    return _native.serve_part(shared_fit, columns.value.data(part), start, buckets, _worker())


def _serve_bucket(shared_fit: bytes, pieces: Sequence[bytes]) -> bytes:
    return _native.serve_bucket(shared_fit, pieces, _worker())


def _strangers(model: _native.Model, part: Any, columns: _Opaque, start: int) -> list[bytes]:
    return _native.sample_unseen(model, columns.value.data(part)[:2], start, UNSEEN_BUCKETS, _worker())


def _serve_unseen(model: _native.Model, pieces: Sequence[bytes]) -> bytes:
    return _native.serve_unseen(model, pieces, _worker())


def _predict_part(part: Any, answer: _Answerer) -> Any:
    return answer(part)


class _Answerer:
    """Predicts one partition."""

    def __init__(self, model: TaskEstimator, unseen: bytes, columns: _Columns, probabilities: bool) -> None:
        self.model, self.unseen, self.columns, self.probabilities = model, unseen, columns, probabilities

    def __call__(self, part: Any) -> Any:
        model = self.model
        answer = _native.predict_part(model._model, self.unseen, self.columns.data(part)[:2], _worker())
        if not isinstance(model, TaskClassifier):
            return pd.DataFrame({"prediction": answer[0]}, index=part.index)
        found = {"prediction": model._classes(answer)}
        if self.probabilities:
            names = [f"probability_{name}" for name in model.classes_]
            found |= dict(zip(names, model._probabilities(answer).T, strict=True))
        return pd.DataFrame(found, index=part.index)
