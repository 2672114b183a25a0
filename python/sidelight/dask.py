"""Select, fit and predict on a Dask DataFrame. It needs the ``dask`` extra.

The core works on each partition where it lies. What travels is a bounded sample, from which all that rows
share is learned; and with tasks, each task's counts and model, and the samples of those that span partitions.
The result equals that of one machine, to rounding. Each call reads the frame up to three times, so its
partitions must give the same rows each time.
"""

from __future__ import annotations

import dataclasses
import inspect
import itertools
from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from sklearn.base import clone

from . import _native, _select
from ._answers import Query
from ._base import Estimator
from ._dataset import Dataset, row_details
from ._job import Job, job
from ._names import Originals
from ._predictors import Classifier, Predictor
from ._spec import to_json
from ._tables import ColumnKeys, Table, as_training_tables
from ._task_ids import as_task_ids
from ._tasks import TaskEstimator

__all__ = ["fit", "predict", "select_tasks"]

E = TypeVar("E", bound=Estimator)
# A pass, and the caller's module if it reads rows through one.
_Pass = tuple[bytes, Any]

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
    # The types that a fit is given, or the columns that a fitted model knows.
    types: Any = None
    known: ColumnKeys | None = None
    side: Sequence[Any] = ()
    # The column of each other argument of fit that is given.
    by_row: Mapping[str, Any] = {}

    def of(self, frame: Any) -> Any:
        """Return only these columns. Any of them may be the index."""
        names = [*self.features, *_listed(self.task), *self.side, *_listed(self.label), *self.by_row.values()]
        columns = [*frame.columns, *(name for name in frame._meta.index.names if name is not None)]
        if missing := [name for name in names if name not in columns]:
            raise ValueError(f"there is no column {missing[0]!r}; the columns are {columns[:12]}")
        return frame[[name for name in dict.fromkeys(names) if name in frame.columns]]

    def read(self, part: Any) -> tuple[Dataset, _Details]:
        indexed = [name for name in part.index.names if name is not None and name not in part.columns]
        part = part.reset_index(indexed) if indexed else part
        ids, id_originals = (None, {}) if self.task is None else as_task_ids(part[_listed(self.task)])
        side = part[list(self.side)] if self.side else None
        inputs, side = as_training_tables(part[self.features], side, self.types, self.known)
        labels, originals = (None, {}) if self.label is None else self.estimator._labels(part[self.label])
        regression = self.label is not None and self.estimator._regression
        details = row_details(**{role: part[name] for role, name in self.by_row.items()})
        data = Dataset(inputs, ids, labels, regression, side, **details)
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
    aim = (k, to_json(chosen | {"all_columns": features is None}))
    plan, details = _Partitions(frame, columns).run_passes(aim, encoder and encoder._model, here)
    return _select.as_plan(plan, details.ids)


def fit(
    estimator: E,
    frame: Any,
    *,
    label: Any = None,
    task: Any = None,
    features: Sequence[Any] | None = None,
    side: Any = None,
    groups: Any = None,
    sequence: Any = None,
    row_id: Any = None,
    sample_weight: Any = None,
    time: Any = None,
    exposure: Any = None,
) -> E:
    """Fit any of Sidelight's estimators, and return it. It is then like any other.

    The other arguments are those of its ``fit``, as the names of columns or of the index; ``task`` and
    ``side`` may be lists. Only a `SideEncoder` needs no ``label``. ``features`` are by default all others.
    """
    task = _task_column(estimator, task)
    if label is None and estimator._takes_labels:
        raise ValueError("name the column of labels with label=")
    here = estimator._job(fitting=True)
    encoder = estimator._given_encoder()
    named = {
        "groups": groups,
        "sequence": sequence,
        "row_id": row_id,
        "sample_weight": sample_weight,
        "time": time,
        "exposure": exposure,
    }
    if isinstance(label, list):
        raise ValueError("a cluster fits one target at a time; give one label, and any others as side")
    by_row = {role: name for role, name in named.items() if name is not None}
    columns = _Columns(
        _features(frame, features, label, *_listed(task), *_listed(side), *by_row.values()),
        task,
        label if estimator._takes_labels else None,
        clone(estimator),
        types=estimator.column_types,
        known=encoder._column_keys if encoder else None,
        side=_listed(side),
        by_row=by_row,
    )
    options = estimator._core_options(here.seed).with_values(has_exposure=exposure is not None)
    model, details = _Partitions(frame, columns).run_passes(options, encoder and encoder._model, here)
    return estimator._take(model, *details, None)


def predict(
    model: Predictor,
    frame: Any,
    *,
    task: Any = None,
    features: Sequence[Any] | None = None,
    probabilities: bool = False,
    coverage: float | None = None,
    new_tasks: str = "pooled",
    exposure: Any = None,
) -> Any:
    """Return a lazy frame with the column ``prediction``, and perhaps ``probability_CLASS`` for each class.

    A ``coverage`` adds intervals, as ``lower`` and ``upper``, or sets, as ``in_set_CLASS``.
    It has the partitions and the index of ``frame``. Tasks that the model does not know get the pooled
    model. With ``new_tasks="adapt"`` they get their own at once, from their rows in all partitions.
    ``exposure`` names a column, if the fit had one.
    """
    task = _task_column(model, task)
    if not isinstance(model, Predictor):
        raise TypeError("an encoder predicts nothing; give a classifier or a regressor")
    if hasattr(model, "estimators_"):
        raise ValueError("a cluster predicts one target at a time; give one of the model's estimators_")
    if probabilities and not isinstance(model, Classifier):
        raise ValueError("a regressor gives no probabilities; leave out probabilities")
    _features(frame, None)
    core, here = model._fitted(), model._job(fitting=False)
    names = _native.input_names(core, list(map(str, frame.columns)))
    inputs = _features(frame, (names or None) if features is None else features, *_listed(task), exposure)
    by_row = {} if exposure is None else {"exposure": exposure}
    columns = _Columns(inputs, task, known=model._column_keys, by_row=by_row)
    frame = columns.of(frame)
    if new_tasks not in ("pooled", "adapt"):
        raise ValueError(f'new_tasks is {new_tasks!r}; give "pooled" or "adapt"')
    unseen = _native.join_unseen(
        _adapted(core, frame, columns) if new_tasks == "adapt" and task is not None else [], here
    )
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


def _task_column(estimator: Any, task: Any) -> Any:
    """Return the column or the columns of tasks: those given, or else the estimator's own."""
    if not isinstance(estimator, Estimator):
        raise TypeError(f"give one of Sidelight's estimators, not {estimator!r}")
    if not isinstance(estimator, TaskEstimator):
        if task is not None:
            raise TypeError(
                f"{type(estimator).__name__} takes no task; use a TaskClassifier or a TaskRegressor"
            )
        return None
    if task is not None and _listed(estimator.task_column) not in ([], _listed(task)):
        raise ValueError("name the column with task=, and leave out the estimator's task_column")
    return estimator.task_column if task is None else task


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


class _Partitions:
    """A frame, on whose partitions the core's passes run."""

    def __init__(self, frame: Any, columns: _Columns) -> None:
        self.parts = columns.of(frame).to_delayed()
        self.columns = _Opaque(columns)
        # The first reading finds each partition's rows, and the details.
        self.lengths: Sequence[int] = ()
        self.details: Any = None

    def run_passes(self, aim: Any, encoder: Any, here: Job) -> tuple[Any, _Details]:
        """Return the model or the plan, and the details."""
        passes = _native.Passes(aim, encoder)
        outcome = None
        while outcome is None:
            work, reads_positions, split_values = passes.next_pass(here)
            shared = dask.delayed((work, passes.module), traverse=False)
            if not self.lengths:
                found = self._measure(None if reads_positions else shared)
            if reads_positions:
                found = self._run(shared, 0 if split_values is None else 1 + split_values // BUCKET_VALUES)
            outcome = passes.advance(found, here)
        return outcome, self.details

    def _measure(self, work: Any) -> Any:
        """Find the lengths and the details. A pass that needs no positions runs in the same reading."""
        measured = [dask.delayed(_measure, nout=3)(work, part, self.columns) for part in self.parts]
        lengths, details, found = zip(*measured, strict=True)
        self.lengths, self.details, merged = dask.compute(
            lengths, _tree(_merge_details, list(details)), _tree(_merge_found, list(found))
        )
        if not any(self.lengths):
            raise ValueError("the frame has no rows; give at least one")
        return [merged]

    def _run(self, work: Any, buckets: int) -> Any:
        """Run a pass on each partition, and then on each of the ``buckets`` of tasks that span partitions."""
        starts = itertools.accumulate(self.lengths, initial=0)
        on_part = dask.delayed(_on_part, nout=1 + buckets)
        results = [
            on_part(work, part, self.columns, start, buckets)
            for part, start, length in zip(self.parts, starts, self.lengths, strict=False)
            if length
        ]
        found, *pieces = zip(*results, strict=True)
        if not buckets:
            return [_tree(_merge_found, list(found)).compute()]
        # The tasks' models do not shrink by merging, so they go straight to the client.
        of_buckets = [dask.delayed(_on_bucket)(work, bucket) for bucket in pieces]
        return dask.compute(*found, *of_buckets)


def _tree(merge: Callable[[list[Any]], Any], parts: list[Any]) -> Any:
    while len(parts) > 1:
        parts = [dask.delayed(merge)(parts[start : start + FAN_IN]) for start in range(0, len(parts), FAN_IN)]
    return parts[0]


def _worker() -> Job:
    # Dask runs the steps side by side, and the seed is in what the steps are given.
    return job(None, 1, False)


def _measure(work: _Pass | None, part: Any, columns: _Opaque) -> tuple[int, _Details, bytes | None]:
    if not len(part):
        return 0, _Details({}, {}), None
    data, details = columns.value.read(part)
    return len(part), details, None if work is None else _native.pass_on_part(work, data, 0, 0, _worker())[0]


def _merge_details(parts: list[_Details]) -> _Details:
    classes, ids = zip(*parts, strict=True)
    return _Details(dict(ChainMap(*classes)), dict(ChainMap(*ids)))


def _merge_found(parts: list[bytes | None]) -> bytes | None:
    given = [part for part in parts if part]
    return _native.merge_found(given, _worker()) if given else None


def _on_part(work: _Pass, part: Any, columns: _Opaque, start: int, buckets: int) -> list[bytes]:
    return _native.pass_on_part(work, columns.value.data(part), start, buckets, _worker())


def _on_bucket(work: _Pass, pieces: Sequence[bytes]) -> bytes:
    return _native.pass_on_bucket(work, pieces, _worker())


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

    model: Predictor
    unseen: bytes
    columns: _Columns
    probabilities: bool
    coverage: float | None

    def __call__(self, part: Any) -> Any:
        model, coverage = self.model, self.coverage
        if len(part):
            data = self.columns.data(part)
            inputs, ids, exposure = data.inputs, data.task, data.exposure
        else:  # Without rows, pandas may give the columns other types.
            inputs = Table([np.empty(0)] * model._columns, (0, model._columns))
            no_ids = {name: np.empty(0, np.int64) for name in _listed(self.columns.task)}
            ids = as_task_ids(no_ids)[0] if no_ids else None
            exposure = np.empty(0) if self.columns.by_row else None
        query = Query(model._model, inputs, ids, False, _worker(), unseen=self.unseen, exposure=exposure)
        answer = _native.predict(query)
        if not isinstance(model, Classifier):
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
