"""What the estimators of both jobs share: the fitted core model, its file, and its answers."""

from __future__ import annotations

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
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.validation import column_or_1d

from . import _native
from ._answers import Check, Explanation, Query, Scores
from ._costs import costs_as_json
from ._dataset import Dataset, row_details
from ._job import Job, job, warn
from ._learner import adapt_learner
from ._names import Coded, Names, Originals, as_names, count, distinct, key, restore, sorting, spell
from ._options import Options
from ._tables import ColumnKeys, Table, as_numbers, as_side, as_table, as_training_tables, given_columns
from ._text import format_table
from ._validation import labelled_rows

E = TypeVar("E", bound="Estimator")
Path = str | os.PathLike[str]
# Each row's class and probabilities, or its number and None.
Answer = tuple[NDArray[Any], Any]

# Labels checked at a time, so that the check's memory does not grow with the rows.
LABEL_BLOCK = 1 << 20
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
        self._fitted().save(path)

    def export_onnx(self, path: Path) -> None:
        """Write the model, preprocessing included, as an ONNX graph."""
        self._fitted().export_onnx(path, list(getattr(self, "_class_order", ())))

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
        data, originals, ids = self._data(X, y, **by_row)
        if classes is not None and isinstance(self, Classifier):
            originals = self._labels(classes)[1] | originals
            options = options.with_values(classes=list(map(spell, classes)))
        return self._take(_native.fit(data, options, job), originals, ids, X)

    def _assess(self, X: Any, y: Any, how: Any, by_row: Mapping[str, Any]) -> tuple[str, str]:
        job = self._job(fitting=True)
        options = self._core_options(job.seed)
        data, originals, ids = self._data(X, y, **by_row)
        facts, text, model = _native.assess(data, options, how, job)
        if model is not None:
            self._take(model, originals, ids, X)
        return facts, text

    def _partial_fit(self: E, X: Any, y: Any, classes: Any, **by_row: Any) -> E:
        with _LOCKS.setdefault(self, threading.RLock()):
            if self.__sklearn_is_fitted__():
                self._update(X, y, **by_row)
            else:
                self._fit(X, y, classes, **by_row)
        if classes is not None and not np.isin(classes, known := getattr(self, "classes_", [])).all():
            warn(f"the model predicts only the classes of its labels and of its first fit, {list(known)}")
        return self

    def _update(self, X: Any, y: Any, *, task: Any = None, side: Any = None, **by_row: Any) -> None:
        details = row_details(**by_row)
        rows, ids, id_originals = self._known_rows(X, task)
        labels, originals = self._labels(y) if y is not None and self._takes_labels else (None, {})
        side = None if side is None else as_side(side, ColumnKeys.of_types(self.column_types))
        check_lengths(rows.shape[0], y=labels, side=side, **details)
        learner = adapt_learner(getattr(self, "learner", ""), self._regression)
        data = Dataset(rows, ids, labels, self._regression, side, learner=learner, **details)
        self._model = self._model.updated(data, self._job(fitting=True))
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
        self.__dict__.pop("_lists", None)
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
            and not (table.has_arrays or "vector" in self._types.values())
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

    def _labels(self, y: Any) -> tuple[Names, Originals]:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        if getattr(y, "shape", ())[1:] == (1,):
            y = column_or_1d(y, warn=True)
        if self._regression:
            return as_numbers(y, "y"), {}
        labels, originals = as_names(y, "y")
        _check_classes(labels)
        return labels, originals

    def _score(self, predicted: NDArray[Any], y: Any, sample_weight: Any) -> float:
        weights = None if sample_weight is None else as_numbers(sample_weight, "sample_weight")
        check_lengths(len(predicted), y=as_names(y, "y")[0], sample_weight=weights)
        rows, labels = labelled_rows(y)
        predicted, weights = predicted[rows], None if weights is None else weights[rows]
        if self._regression:
            return float(r2_score(as_numbers(y, "y")[rows], predicted, sample_weight=weights))
        if "O" in (labels.dtype.kind, predicted.dtype.kind):
            labels, predicted = _keys(labels), _keys(predicted)
        return float(accuracy_score(labels, predicted, sample_weight=weights))


def _keys(classes: NDArray[Any]) -> NDArray[np.str_]:
    levels, codes = distinct(classes)
    return np.array(list(map(key, levels)))[codes]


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


class Predictor(Estimator):
    """What classifiers and regressors say beside their predictions."""

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each input column's share of all that `explain` gives for rows like those of the fit."""
        model = self._fitted()
        try:
            shares = _native.importances(model, self._job(fitting=False))
        except ValueError as error:
            raise NotFittedError(str(error)) from None
        return np.add.reduceat(shares, self._given_columns()[1])

    @property
    def held_out_scores_(self) -> list[Scores]:
        """Its `Scores` on the rows that its fit held out: one for each kind of new row."""
        self._fitted()
        return list(map(self._scores, self._facts()["held_out"]))

    def save_report(self, path: Path, *, data: str | None = None) -> None:
        """Write one HTML page for whoever must sign the model off. ``data`` names what it was fitted on."""
        _native.write_report(path, _native.model_report(self._fitted(), data, self._job(fitting=False)))

    def _task_ids(self, spelled: list[str]) -> list[Any]:
        """Return these ids of tasks in their own type."""
        return spelled

    def _scores(self, facts: Mapping[str, Any]) -> Scores:
        return Scores._of(facts, self._task_ids([one["task"] for one in facts["tasks"]]))

    def _explain(self, query: Query, background: Table | None) -> Explanation:
        values, base, effect, listed = _native.explain(query, background)
        order, (names, starts) = getattr(self, "_class_order", [0]), self._given_columns()

        def shaped(flat: NDArray[np.float64], *middle: int) -> NDArray[np.float64]:
            full = flat.reshape(query.rows.shape[0], *middle, len(order))
            return full[..., 0] if self._regression else full[..., order]

        found = Explanation(
            np.add.reduceat(shaped(values, self._columns), starts, axis=1), shaped(base), list(names)
        )
        if not hasattr(self, "assignments_"):
            return found
        tasks = json.loads(listed)
        sources = map(self.assignments_._weights, (sources for _, sources in tasks))
        by_task = dict(zip(self._task_ids([task for task, _ in tasks]), sources, strict=True))
        return dataclasses.replace(found, task_effect=shaped(effect), sources=by_task)

    def _check(self, query: Query) -> Check:
        text, words = _native.check(query)
        facts = json.loads(text)
        names = [one.pop("column") for one in facts["columns"]]
        names = [int(name) if self._names is None and name.isdecimal() else name for name in names]
        ids = self._task_ids([one.pop("task") for one in facts["tasks"]])
        facts["columns"] = dict(zip(names, facts["columns"], strict=True))
        facts["tasks"] = dict(zip(ids, facts["tasks"], strict=True))
        return Check(**facts, _text=words)

    def _evaluate(self, query: Query, y: Any, sample_weight: Any, coverage: float) -> Scores:
        weights = None if sample_weight is None else as_numbers(sample_weight, "sample_weight")
        return self._scores(json.loads(_native.evaluate(query, self._labels(y)[0], weights, coverage)))


class Classifier(ClassifierMixin, Predictor):
    """Turns the core's answers into classes and probabilities."""

    def _classes(self, answer: Answer) -> NDArray[Any]:
        return self._core_classes[answer[0]]

    def _decide(self, query: Query, costs: Any, precision: float | None) -> NDArray[Any]:
        if precision is None:
            if costs is None:
                return self._classes(_native.predict(query))
            return self._core_classes[_native.decide_by_costs(query, costs_as_json(costs, self.classes_))]
        if costs is not None:
            raise ValueError("costs and precision are two ways to decide; give one of them")
        # The last place, which -1 picks, is for the rows that are left to a person.
        answers = np.array([*self._core_classes.astype(object), None], object)
        return answers[_native.decide_at_precision(query, precision)]

    def _sets(self, query: Query, coverage: float) -> NDArray[np.bool_]:
        return _native.predict_set(query, coverage).take(self._class_order, axis=1)

    def _probabilities(self, answer: Answer) -> NDArray[np.float64]:
        probabilities: NDArray[np.float64] = answer[1].take(self._class_order, axis=1).astype(np.float64)
        # The core works in single precision, and scikit-learn's metrics check the sum in double.
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        return probabilities


class Regressor(RegressorMixin, Predictor):
    """Takes its labels as numbers."""

    _regression = True
    __metadata_request__predict: ClassVar = {"exposure": True}
    __metadata_request__score: ClassVar = {"exposure": True}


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
