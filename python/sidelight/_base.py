"""What the estimators of both jobs share: the fitted core model, its updates and its file."""

from __future__ import annotations

import copy
import dataclasses
import inspect
import json
import os
import threading
import weakref
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import column_or_1d

from . import _native
from ._dataset import Dataset, row_details
from ._job import Job, job, warn
from ._learner import adapt_learner
from ._names import Coded, Names, Originals, as_names, count, key, restore, sorting, spell
from ._options import Options
from ._tables import (
    ALL_COLUMNS,
    ColumnKeys,
    Table,
    as_numbers,
    as_side,
    as_table,
    as_training_tables,
    given_columns,
)
from ._targets import known_targets, split_targets
from ._text import format_table

E = TypeVar("E", bound="Estimator")
Path = str | os.PathLike[str]

# Labels checked at a time, so that the check's memory does not grow with the rows.
LABEL_BLOCK = 1 << 20
# The attributes that an estimator of several targets has as lists, and those that it has as its first has.
_BY_TARGET = ("classes_", "recipe_", "search_", "losses_", "encoder_", "threshold_", "assignments_")
_OF_COLUMNS = (
    "_model",
    "n_features_in_",
    "feature_names_in_",
    "_columns",
    "_names",
    "_column_keys",
    "_types",
)
# Each estimator's lock. It is kept apart, since a lock can be neither pickled nor copied.
_LOCKS: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()


def check_lengths(rows: int, **arguments: Table | Names | None) -> None:
    """Refuse an argument that is not by row. scikit-learn passes such an argument on unsliced."""
    for name, values in arguments.items():
        length = rows if values is None else values.shape[0] if isinstance(values, Table) else count(values)
        if length != rows:
            raise ValueError(f"{name} has {length} rows but X has {rows}; give one for each row of X")


@dataclasses.dataclass(frozen=True)
class Search:
    """What "auto" tried, and why it chose as it did. Print it, or put its candidates in a frame.

    Attributes
    ----------
    scoring : str
        What the scores measure. Higher is better.
    folds : int
        The number of folds; 0 if there were too few labels to hold any out.
    candidates : list of dict
        For each, its ``name``, its held-out ``score``, and what the model made of it.
    reason : str
        Why the model is what it is, in plain words.
    """

    scoring: str
    folds: int
    candidates: list[dict[str, Any]]
    reason: str

    def __str__(self) -> str:
        return f"{self.reason}\n\n{self.scoring}, {self.folds} folds:\n{format_table(self.candidates)}"


class Estimator(BaseEstimator):
    """A thin layer over one fitted model of the core."""

    encoder: Any
    column_types: Mapping[Any, str] | None
    random_state: Any
    n_jobs: int | None
    verbose: bool | int
    _model: _native.Model
    estimators_: list[Any]
    _regression: ClassVar[bool] = False
    _takes_labels: ClassVar[bool] = True
    # Only pickles of formats 1 and 2 have any: the columns of lists, which their model has by element.
    _lists: frozenset[str] = frozenset()

    @property
    def column_types_(self) -> dict[Any, str]:
        """The type of each input column, as it was given or inferred, by its name or else its position."""
        self._fitted()
        return {
            name: self._types.get(at, "number") for at, name in enumerate(self._names or range(self._columns))
        }

    def save(self, path: Path) -> None:
        """Write the model to the one file that Python, Rust and the command line all read.

        An earlier model at ``path`` is replaced in one step, and any other file is refused.
        """
        if hasattr(self, "estimators_"):
            return _native.save_targets(self._models(), path)
        return self._fitted().save(path)

    def export_onnx(self, path: Path) -> None:
        """Write the model, preprocessing included, as an ONNX graph."""
        orders = [list(getattr(own, "_class_order", ())) for own in getattr(self, "estimators_", [self])]
        if hasattr(self, "estimators_"):
            return _native.export_targets(self._models(), path, orders)
        return self._fitted().export_onnx(path, orders[0])

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        taken = tags.input_tags
        taken.allow_nan = taken.sparse = taken.categorical = taken.three_d_array = True
        return tags

    def _keep(self, arguments: Mapping[str, Any]) -> None:
        """Store the constructor's arguments as they are. scikit-learn wants them checked in fit."""
        self.__dict__.update({name: value for name, value in arguments.items() if value is not self})

    def _fitted(self) -> _native.Model:
        try:
            return self._model
        except AttributeError:
            name = type(self).__name__
            raise NotFittedError(f"This {name} is not fitted yet; call fit, or use sidelight.load") from None

    def _job(self, fitting: bool) -> Job:
        # Only fitting draws from a random_state that is a generator.
        return job(self.random_state if fitting else None, self.n_jobs, self.verbose)

    def _fit(self: E, X: Any, y: Any, classes: Any = None, **by_row: Any) -> E:
        job = self._job(fitting=True)
        options = self._core_options(job.seed)
        expected: Originals = {}
        if classes is not None and is_classifier(self):
            expected = self._labels(classes)[1]
            options = options.with_values(classes=list(map(spell, classes)))
        targets = split_targets(y) if self._takes_labels else None
        if targets is None:
            data, originals, ids = self._data(X, y, **by_row)
            return self._take(_native.fit(data, options, job), expected | originals, ids, X)

        converted = [self._labels(column, f"y's column {name!r}") for name, column in targets.items()]
        data, _, ids = self._data(X, next(iter(targets.values())), **by_row)
        named = [(name, labels) for name, (labels, _) in zip(targets, converted, strict=True)]
        models = _native.fit_targets(data._replace(labels=None), named, options, job)
        # A tag that no labelled row has takes the type of the others'.
        every = {name: value for _, originals in converted for name, value in originals.items()}
        estimators = [
            type(self)(**self.get_params(deep=False))._take(model, expected | every | originals, ids, X)
            for model, (_, originals) in zip(models, converted, strict=True)
        ]
        return self._adopt_targets(list(targets), estimators)

    def _adopt_targets(self: E, names: list[str], estimators: list[Any]) -> E:
        """Take a fitted estimator for each target, and set the attributes that describe them all."""
        first = vars(estimators[0])
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.update({name: first[name] for name in _OF_COLUMNS if name in first})
        self.__dict__.update(
            {name: [vars(own)[name] for own in estimators] for name in _BY_TARGET if name in first}
        )
        self.estimators_ = estimators
        self.target_names_ = np.array(names, dtype=object)
        self.retained_rows_: int = max(own.retained_rows_ for own in estimators)
        return self

    def _each_target(self) -> list[Any]:
        """Return ``estimators_``, with the parameters that this one has now."""
        for own in self.estimators_:
            own.__dict__.update(self.get_params(deep=False))
        return self.estimators_

    def _models(self) -> list[tuple[str, _native.Model]]:
        return [(name, own._model) for name, own in zip(self.target_names_, self.estimators_, strict=True)]

    def _assess(self, X: Any, y: Any, how: Any, by_row: Mapping[str, Any]) -> tuple[str, str]:
        job = self._job(fitting=True)
        options = self._core_options(job.seed)
        data, originals, ids = self._data(X, y, **by_row)
        facts, text, model = _native.assess(data, options, how, job)
        if model is not None:
            self._take(model, originals, ids, X)
        return facts, text

    def _partial_fit(self: E, X: Any, y: Any, classes: Any, **by_row: Any) -> E:
        if classes is not None and len(classes) and np.ndim(classes[0]):
            if any(set(own) != set(classes[0]) for own in classes):
                raise ValueError("classes must be the same for all targets; leave it out, or give one list")
            classes = classes[0]
        with _LOCKS.setdefault(self, threading.RLock()):
            if hasattr(self, "estimators_"):
                self._update_targets(X, y, **by_row)
            elif self.__sklearn_is_fitted__():
                self._update(X, y, **by_row)
            else:
                self._fit(X, y, classes, **by_row)
        known = getattr(getattr(self, "estimators_", [self])[0], "classes_", [])
        if classes is not None and not np.isin(classes, known).all():
            warn(f"the model predicts only the classes of its labels and of its first fit, {list(known)}")
        return self

    def _update(self, X: Any, y: Any, **by_row: Any) -> None:
        labels, originals = self._labels(y) if y is not None and self._takes_labels else (None, {})
        data, ids = self._later_data(X, labels, **by_row)
        self._take_update(self._model.updated(data, self._job(fitting=True)), originals, ids)

    def _update_targets(self, X: Any, y: Any, **by_row: Any) -> None:
        names, estimators = list(self.target_names_), self._each_target()
        columns = [None] * len(names) if y is None else known_targets(y, names)
        converted = {
            name: self._labels(column, f"y's column {name!r}")
            for name, column in zip(names, columns, strict=True)
            if column is not None
        }
        data, ids = estimators[0]._later_data(X, None, **by_row)
        named = [(name, labels) for name, (labels, _) in converted.items()]
        models = _native.update_targets(self._models(), data, named, self._job(fitting=True))
        # A copy of this estimator may share the earlier ones.
        updated = list(map(copy.copy, estimators))
        for name, own, model in zip(names, updated, models, strict=True):
            own._take_update(model, converted[name][1] if name in converted else {}, ids)
        self._adopt_targets(names, updated)

    def _later_data(
        self, X: Any, labels: Names | None, *, task: Any = None, side: Any = None, **by_row: Any
    ) -> tuple[Dataset, Originals]:
        """Convert the arguments of an update. The tasks in their own types come with them."""
        details = row_details(**by_row)
        rows, ids, id_originals = self._known_rows(X, task)
        side = None if side is None else as_side(side, ColumnKeys.of_types(self.column_types))
        check_lengths(rows.shape[0], y=labels, side=side, **details)
        learner = adapt_learner(getattr(self, "learner", ""), self._regression)
        return Dataset(rows, ids, labels, self._regression, side, learner=learner, **details), id_originals

    def _take_update(self, model: _native.Model, originals: Originals, id_originals: Originals) -> None:
        self._model = model
        self._note_tasks(id_originals)
        facts = self._facts()
        self._note_columns(facts)
        self.retained_rows_ = facts["retained_rows"]
        if facts["classes"] is not None and len(facts["classes"][0]) != len(self.classes_):
            self._note_classes(facts, originals | {key(known): known for known in self.classes_})
        self._describe(facts)

    def _data(
        self, X: Any, y: Any, *, task: Any = None, side: Any = None, **by_row: Any
    ) -> tuple[Dataset, Originals, Originals]:
        """Convert the arguments of a fit. The classes and the tasks in their own types come with them."""
        details = row_details(**by_row)
        encoder = self._given_encoder()
        rest, ids, id_originals = self._split(X, task)
        known = encoder._column_keys if encoder else None
        inputs, side = as_training_tables(rest, side, self.column_types, known)
        labels, originals = self._labels(y) if self._takes_labels else (None, {})
        check_lengths(inputs.shape[0], y=labels, task=ids, side=side, **details)
        data = Dataset(
            inputs,
            ids,
            labels,
            self._regression,
            side,
            encoder=encoder._model if encoder else None,
            task_column="null" if rest is X else self._task_column_json(),
            **details,
        )
        return data, originals, id_originals

    def _inputs(self, X: Any, arguments: Mapping[str, Any]) -> Table:
        """Convert the inputs of a fit that has these other ``arguments``."""
        rest = self._split(X, arguments.get("task"))[0]
        return as_training_tables(rest, arguments.get("side"), self.column_types)[0]

    def _core_options(self, seed: int) -> Options:
        raise NotImplementedError

    # An estimator of many tasks overrides the next six.

    def _split(self, X: Any, task: Any) -> tuple[Any, Names | None, Originals]:
        """Return the inputs, which are ``X`` itself unless it holds the tasks, and the tasks."""
        if task is not None:
            raise TypeError(f"{type(self).__name__} takes no task; use a TaskClassifier or a TaskRegressor")
        return X, None, {}

    def _known_rows(self, X: Any, task: Any) -> tuple[Table, Names | None, Originals]:
        """Convert rows and their tasks for the fitted model."""
        return self._rows(self._split(X, task)[0]), None, {}

    def _given_encoder(self) -> FittedEncoder | None:
        return None

    def _task_column_json(self) -> str:
        return "null"

    def _note_tasks(self, ids: Originals) -> None:
        """Remember these further tasks in their own types."""

    def _take(self: E, model: _native.Model, originals: Originals, ids: Originals, X: Any) -> E:
        """Adopt a model that was fitted to ``X``."""
        return self._adopt(model, originals)

    def _adopt(self: E, model: _native.Model, originals: Originals) -> E:
        """Take a model that was fitted or loaded, and set the attributes that describe it."""
        self._model = model
        for name in ("_lists", "estimators_", "target_names_"):
            self.__dict__.pop(name, None)
        facts = self._facts()
        self._note_columns(facts)
        names = self._given_columns()[0]
        self.n_features_in_ = len(names)
        self.retained_rows_ = facts["retained_rows"]
        self.__dict__.pop("feature_names_in_", None)
        if facts["features"] is not None:
            self.feature_names_in_ = np.array(names, dtype=object)
        self._note_classes(facts, originals)
        self._describe(facts)
        return self

    def __getstate__(self) -> Any:
        return {name: value for name, value in super().__getstate__().items() if name != "_column_keys"}

    def __setstate__(self, state: Any) -> None:
        """Unpickle. A parameter that is newer than the pickle takes its default."""
        parameters = inspect.signature(type(self)).parameters
        super().__setstate__({name: own.default for name, own in parameters.items()} | state)
        if self.__sklearn_is_fitted__():
            self._note_columns(self._facts())

    def _note_classes(self, facts: Mapping[str, Any], originals: Originals) -> None:
        if facts["classes"] is not None:
            spelled, kind = facts["classes"]
            self._core_classes = restore(spelled, kind, originals)
            self._class_order = sorting(self._core_classes)
            self.classes_ = self._core_classes[self._class_order]

    def _note_columns(self, facts: Mapping[str, Any]) -> None:
        self._columns, self._names = facts["columns"], facts["features"]
        self._column_keys, self._types = ColumnKeys.of_model(facts), dict(facts["column_types"])

    def _given_columns(self) -> tuple[Sequence[Any], Sequence[int]]:
        """Return the inputs as the user gave them, and where each starts among the core's columns."""
        if not self._lists or not self._names:
            return self._names or range(self._columns), range(self._columns)
        starts = given_columns(self._names, self._lists)
        return list(starts), list(starts.values())

    def _facts(self) -> Any:
        return json.loads(self._model.facts())

    def _describe(self, facts: Mapping[str, Any]) -> None:
        raise NotImplementedError

    def _parameters(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """Return the parameters that stand for these options of the core."""
        raise NotImplementedError

    def _restore(self, facts: Mapping[str, Any]) -> None:
        """Take the parameters of the estimator that saved the model."""
        options, given = facts["options"], facts["given_types"]
        is_position = {name: facts["features"] is None and name.isdecimal() for name in given}
        self.column_types = {int(name) if is_position[name] else name: given[name] for name in given} or None
        if facts["features"] is None and self._column_keys.is_one_signal:
            self.column_types = {ALL_COLUMNS: "signal"}
        self._describe(facts)
        self.set_params(
            **self._parameters(options | ({"scoring": None} if options["scoring"] == "auto" else {}))
        )

    def _own_parameters(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        own = {name: parameters[name] for name in self._get_param_names() if name in parameters}
        if own.get("learner") == "foreign":
            own["learner"] = getattr(self, "learner", "auto")
        return own | ({"column_types": self.column_types} if self.column_types else {})

    def _rows(self, X: Any) -> Table:
        """Convert rows for the fitted model."""
        self._fitted()
        table = as_table(X, keys=self._column_keys)
        is_counted = not (table.names and self._names) and not table.image
        # The core matches vectors with their elements.
        if (
            table.shape[1] != self._columns
            and is_counted
            and not (table.has_arrays or {"vector", "signal"} & set(self._types.values()))
        ):
            extra = self.n_features_in_ - len(self._given_columns()[0])
            raise ValueError(
                f"X has {table.shape[1] + extra} features, but {type(self).__name__} is expecting "
                f"{self._columns + extra} features as input"
            )
        if self._names and not table.names and not table.image:
            warn(
                f"X does not have valid feature names, but {type(self).__name__} was fitted with feature "
                "names; its columns are taken in the order of feature_names_in_"
            )
        return table

    def _labels(self, y: Any, what: str = "y") -> tuple[Names, Originals]:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        if getattr(y, "shape", ())[1:] == (1,):
            y = column_or_1d(y, warn=True)
        if self._regression:
            return as_numbers(y, what), {}
        labels, originals = as_names(y, what)
        _check_classes(labels)
        return labels, originals


def _check_classes(labels: Names) -> None:
    if not isinstance(labels, np.ndarray):
        labels = np.array(
            labels.levels if isinstance(labels, Coded) and labels.kind == "float" else [], np.float64
        )
    for start in range(0, len(labels) if labels.dtype.kind == "f" else 0, LABEL_BLOCK):
        block = labels[start : start + LABEL_BLOCK]
        if len(odd := block[(np.floor(block) < block) | np.isinf(block)]):
            raise ValueError(
                f"Unknown label type: continuous. y holds {odd[0]}, which is not a class; use a regressor, "
                "or give the classes as whole numbers or text"
            )


class FittedEncoder:
    """The representation that a side model learned, preprocessing included: its ``encoder_``.

    Give it as the ``encoder`` of a task estimator, `discrepancy` or `select_tasks`. Unlike the model, it
    stays fitted when scikit-learn clones an estimator that holds it.
    """

    def __init__(self, model: _native.Model) -> None:
        self.__setstate__({"_model": model})

    def __getstate__(self) -> Any:
        return {"_model": self._model}

    def __setstate__(self, state: Any) -> None:
        self._model: _native.Model = state["_model"]
        self._column_keys = ColumnKeys.of_model(json.loads(self._model.facts()))

    def transform(self, X: Any) -> NDArray[np.float32]:
        """Return the representation of each row, of shape (rows, width)."""
        return self._model.transform(as_table(X, keys=self._column_keys), job(None, None, False))

    def __deepcopy__(self, memo: Any) -> FittedEncoder:
        return self  # Nothing changes it.

    def __repr__(self) -> str:
        return "FittedEncoder()"
