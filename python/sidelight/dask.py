"""Select, fit and predict on a Dask DataFrame. It needs the ``dask`` extra.

The core works on each partition where it lies. What travels is each task's counts, a bounded sample from
which all that tasks share is learned, the samples of tasks that span partitions, and each task's model.
The result equals that of one machine, to rounding. Each call reads the frame up to three times, so its
partitions must give the same rows each time.
"""

from __future__ import annotations

import dataclasses
import inspect
import itertools
from collections import ChainMap
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from sklearn.base import clone

from . import _native, _select
from ._answers import Query
from ._dataset import Dataset, row_details
from ._job import Job, job
from ._learner import adapt_learner
from ._names import Originals
from ._spec import to_json
from ._tables import ColumnKeys, Table, as_training_tables
from ._task_data import fitted_encoder
from ._task_ids import as_task_ids
from ._tasks import TaskClassifier, TaskEstimator

__all__ = ["fit", "predict", "select_tasks"]

T = TypeVar("T", bound=TaskEstimator)
# What tasks share, and the fitted encoder that it was given.
_Shared = tuple[bytes, _native.Model | None]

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
    side: Sequence[Any] = ()

    def of(self, frame: Any) -> Any:
        """Return only these columns. Any of them may be the index."""
        others = (self.label, self.row_id, self.sample_weight, self.time)
        names = [
            *self.features,
            *_listed(self.task),
            *self.side,
            *(name for name in others if name is not None),
        ]
        columns = [*frame.columns, *(name for name in frame._meta.index.names if name is not None)]
        if missing := [name for name in names if name not in columns]:
            raise ValueError(f"there is no column {missing[0]!r}; the columns are {columns[:12]}")
        return frame[[name for name in dict.fromkeys(names) if name in frame.columns]]

    def read(self, part: Any) -> tuple[Dataset, _Details]:
        indexed = [name for name in part.index.names if name is not None and name not in part.columns]
        part = part.reset_index(indexed) if indexed else part
        ids, id_originals = as_task_ids(part[_listed(self.task)])
        side = part[list(self.side)] if self.side else None
        inputs, side = as_training_tables(part[self.features], side, self.types, self.known)
        if self.label is None:
            return Dataset(inputs, ids, side=side), _Details({}, id_originals)
        labels, originals = self.estimator._labels(part[self.label])
        named = {"row_id": self.row_id, "sample_weight": self.sample_weight, "time": self.time}
        details = row_details(**{role: part[name] for role, name in named.items() if name is not None})
        data = Dataset(inputs, ids, labels, self.estimator._regression, side, **details)
        return data, _Details(originals, id_originals)

    def data(self, part: Any) -> Dataset:
        return self.read(part)[0]


class _Details(NamedTuple):
    """What Python keeps of a table: classes and ids in their own types."""

    classes: Originals
    ids: Originals


def select_tasks(
    frame: Any, k: int, *, task: Any, features: Sequence[Any] | None = None, **options: Any
) -> _select.TaskPlan:
    """Choose the ``k`` tasks to label, as `sidelight.select_tasks` does.

    Parameters
    ----------
    frame : dask.dataframe.DataFrame
        The rows of all tasks.
    k : int
        How many tasks to label next.
    task : str or list of str
        The column or the columns of task ids, or the name of the index.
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
    encoder = _select.representation(given["encoder"])
    inputs, known = (
        _features(frame, features, *_listed(task), *labels),
        encoder._column_keys if encoder else None,
    )
    columns = _Columns(inputs, task, types=given["column_types"], known=known)
    k, chosen = _select.selection_options(k, given, is_combined=len(_listed(task)) > 1)
    goal = {"select": (k, chosen | {"all_columns": features is None})}
    _, shared, models, details = _passes(frame, columns, goal, encoder, here)
    return _select.as_plan(_native.finish_plan(shared, models, here), details.ids)


def fit(
    estimator: T,
    frame: Any,
    *,
    label: Any,
    task: Any,
    features: Sequence[Any] | None = None,
    side: Any = None,
    row_id: Any = None,
    sample_weight: Any = None,
    time: Any = None,
) -> T:
    """Fit a `TaskClassifier` or `TaskRegressor`, and return it. It is then like any other.

    ``label``, ``row_id``, ``sample_weight`` and ``time`` name a column or the index, and ``task`` and
    ``side`` one or more columns. ``features`` are by default all other columns.
    """
    _check(estimator)
    if _listed(estimator.task_column) not in ([], _listed(task)):
        raise ValueError("name the column with task=, and leave out the estimator's task_column")
    side, here, encoder = _listed(side), estimator._job(fitting=True), fitted_encoder(estimator.encoder)
    inputs = _features(frame, features, *_listed(task), label, row_id, sample_weight, time, *side)
    types, known = estimator.column_types, encoder._column_keys if encoder else None
    columns = _Columns(inputs, task, label, clone(estimator), row_id, types, known, sample_weight, time, side)
    sampler, shared, models, details = _passes(frame, columns, {"fit": estimator._options()}, encoder, here)
    return estimator._take(sampler.finish_model(shared, models, here), *details, None)


def predict(
    model: TaskEstimator,
    frame: Any,
    *,
    task: Any,
    features: Sequence[Any] | None = None,
    probabilities: bool = False,
    coverage: float | None = None,
    new_tasks: str = "pooled",
) -> Any:
    """Return a lazy frame with the column ``prediction``, and perhaps ``probability_CLASS`` for each class.

    A ``coverage`` adds intervals, as ``lower`` and ``upper``, or sets, as ``in_set_CLASS``.
    It has the partitions and the index of ``frame``. Tasks that the model does not know get the pooled
    model. With ``new_tasks="adapt"`` they get their own at once, from their rows in all partitions.
    """
    _check(model)
    if probabilities and not isinstance(model, TaskClassifier):
        raise ValueError("a regressor gives no probabilities; leave out probabilities")
    _features(frame, None)
    core, here = model._fitted(), model._job(fitting=False)
    names = _native.input_names(core, list(map(str, frame.columns)))
    inputs = _features(frame, (names or None) if features is None else features, *_listed(task))
    columns = _Columns(inputs, task, known=model._column_keys)
    frame = columns.of(frame)
    if new_tasks not in ("pooled", "adapt"):
        raise ValueError(f'new_tasks is {new_tasks!r}; give "pooled" or "adapt"')
    unseen = _native.join_unseen(_adapted(core, frame, columns) if new_tasks == "adapt" else [], here)
    answer = _Answerer(model, unseen, columns, probabilities, coverage)
    # Dask lines a result up with the frame only if it derives it from the frame itself.
    shared = dask.delayed(_Opaque(answer), traverse=False)
    return frame.map_partitions(_predict_part, shared, meta=answer(frame._meta), enforce_metadata=False)


def _adapted(model: _native.Model, frame: Any, columns: _Columns) -> Sequence[bytes]:
    """Return the models of the frame's tasks that ``model`` does not know, in parts."""
    shared, parts = dask.delayed(model, traverse=False), frame.to_delayed()
    starts = itertools.accumulate(dask.compute(*map(dask.delayed(len), parts)), initial=0)
    find = dask.delayed(_strangers, nout=UNSEEN_BUCKETS)
    found = [find(shared, part, _Opaque(columns), start) for part, start in zip(parts, starts, strict=False)]
    served = [dask.delayed(_serve_unseen)(shared, pieces) for pieces in zip(*found, strict=True)]
    return list(dask.compute(*served))


def _check(estimator: Any) -> None:
    if not isinstance(estimator, TaskEstimator):
        raise TypeError(f"give a TaskClassifier or a TaskRegressor, not {estimator!r}")


def _features(frame: Any, given: Sequence[Any] | None, *others: Any) -> list[Any]:
    if not isinstance(frame, dd.DataFrame):
        raise TypeError(
            f"frame is a {type(frame).__name__}; give a Dask DataFrame, or use the estimator itself"
        )
    return [name for name in frame.columns if name not in others] if given is None else _listed(given)


def _listed(names: Any) -> list[Any]:
    return [] if names is None else list(names) if pd.api.types.is_list_like(names) else [names]


class _Opaque:
    """Keeps Dask from looking for tasks inside a value."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _passes(
    frame: Any, columns: _Columns, goal: Any, encoder: Any, here: Job
) -> tuple[_native.ClientSampler, _Shared, list[bytes], _Details]:
    """Count, sample and serve. Return the sampler, what tasks share, their models, and the details."""
    parts, opaque = columns.of(frame).to_delayed(), _Opaque(columns)
    counted = [dask.delayed(_count, nout=3)(part, opaque) for part in parts]
    lengths, counts, details = dask.compute(
        [one[0] for one in counted],
        _tree(_merge_counts, [one[1] for one in counted]),
        _tree(_merge_details, [one[2] for one in counted]),
    )
    if not any(lengths):
        raise ValueError("the frame has no rows; give at least one")
    starts = itertools.accumulate(lengths, initial=0)
    filled = [(part, start) for part, start, length in zip(parts, starts, lengths, strict=False) if length]

    estimator, encoder = columns.estimator, encoder and encoder._model
    learner = None if estimator is None else adapt_learner(estimator.learner, estimator._regression)
    sampler = _native.ClientSampler(counts, to_json(goal), encoder, learner, here)
    shared = dask.delayed(sampler.for_workers(here))
    samples = _tree(_samples, [dask.delayed(_sample)(shared, part, opaque, start) for part, start in filled])
    shared_fit = (sampler.fit_shared(samples.compute(), here), encoder)

    shared, buckets = dask.delayed(shared_fit, traverse=False), 1 + sampler.split_values() // BUCKET_VALUES
    serve = dask.delayed(_serve_part, nout=buckets + 1)
    *pieces, whole = zip(
        *(serve(shared, part, opaque, start, buckets) for part, start in filled), strict=True
    )
    models = dask.compute(*whole, *(dask.delayed(_serve_bucket)(shared, one) for one in pieces))
    return sampler, shared_fit, list(models), details


def _tree(merge: Callable[[list[Any]], Any], parts: list[Any]) -> Any:
    while len(parts) > 1:
        parts = [dask.delayed(merge)(parts[start : start + FAN_IN]) for start in range(0, len(parts), FAN_IN)]
    return parts[0]


def _worker() -> Job:
    # Dask runs the steps side by side, and the seed is in what the steps are given.
    return job(None, 1, False)


def _count(part: Any, columns: _Opaque) -> tuple[int, bytes | None, _Details]:
    if not len(part):
        return 0, None, _Details({}, {})
    data, details = columns.value.read(part)
    return len(part), _native.count_tasks(data, _worker()), details


def _merge_details(parts: list[_Details]) -> _Details:
    classes, ids = zip(*parts, strict=True)
    return _Details(dict(ChainMap(*classes)), dict(ChainMap(*ids)))


def _merge_counts(parts: list[bytes | None]) -> bytes | None:
    return _native.merge_counts(given, _worker()) if (given := [part for part in parts if part]) else None


def _sample(sampler: bytes, part: Any, columns: _Opaque, start: int) -> bytes:
    return _native.sample(sampler, columns.value.data(part), start, _worker())


def _samples(parts: list[bytes]) -> bytes:
    return _native.merge_samples(parts, _worker())


def _serve_part(shared_fit: _Shared, part: Any, columns: _Opaque, start: int, buckets: int) -> list[bytes]:
    return _native.serve_part(shared_fit, columns.value.data(part), start, buckets, _worker())


def _serve_bucket(shared_fit: _Shared, pieces: Sequence[bytes]) -> bytes:
    return _native.serve_bucket(shared_fit, pieces, _worker())


def _strangers(model: _native.Model, part: Any, columns: _Opaque, start: int) -> list[bytes]:
    if not len(part):
        return [b""] * UNSEEN_BUCKETS
    return _native.sample_unseen(model, columns.value.data(part)[:2], start, UNSEEN_BUCKETS, _worker())


def _serve_unseen(model: _native.Model, pieces: Sequence[bytes]) -> bytes:
    return _native.serve_unseen(model, [piece for piece in pieces if piece], _worker())


def _predict_part(part: Any, answer: _Opaque) -> Any:
    return answer.value(part)


@dataclasses.dataclass
class _Answerer:
    """Predicts one partition."""

    model: TaskEstimator
    unseen: bytes
    columns: _Columns
    probabilities: bool
    coverage: float | None

    def __call__(self, part: Any) -> Any:
        model, coverage = self.model, self.coverage
        if len(part):
            inputs, ids = self.columns.data(part)[:2]
        else:  # Without rows, pandas may give the columns other types.
            inputs = Table([np.empty(0)] * model._columns, (0, model._columns))
            ids = as_task_ids({name: np.empty(0, np.int64) for name in _listed(self.columns.task)})[0]
        query = Query(model._model, inputs, ids, False, _worker(), unseen=self.unseen)
        answer = _native.predict(query)
        if not isinstance(model, TaskClassifier):
            found = {"prediction": answer[0]}
            if coverage is not None:
                found["lower"], found["upper"] = _native.predict_interval(query, coverage).T
            return pd.DataFrame(found, index=part.index)
        by_class: dict[str, Any] = {"probability": model._probabilities(answer)} if self.probabilities else {}
        by_class |= {} if coverage is None else {"in_set": model._sets(query, coverage)}
        found = {"prediction": model._classes(answer)}
        for what, values in by_class.items():
            found |= {f"{what}_{name}": own for name, own in zip(model.classes_, values.T, strict=True)}
        return pd.DataFrame(found, index=part.index)
