"""What classifiers and regressors say of rows: classes, scores, explanations and checks."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score
from sklearn.utils.multiclass import unique_labels

from . import _native
from ._answers import Check, Explanation, Query, Scores, SuspectLabels
from ._base import Estimator, Path, check_lengths
from ._costs import costs_as_json
from ._names import as_names, distinct, is_given, key
from ._tables import Table, as_numbers
from ._targets import for_each_target, known_targets
from ._validation import labelled_rows

# Each row's class and probabilities, or its number and None.
Answer = tuple[NDArray[Any], Any]


class Predictor(Estimator):
    """What classifiers and regressors say beside their predictions."""

    @property
    @for_each_target(partial(np.mean, axis=0))
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each input column's share of the mean absolute Shapley values that `explain` gives."""
        model = self._fitted()
        try:
            shares = _native.importances(model, self._job(fitting=False))
        except ValueError as error:
            raise NotFittedError(str(error)) from None
        return np.add.reduceat(shares, self._given_columns()[1])

    @property
    @for_each_target()
    def held_out_scores_(self) -> list[Scores]:
        """Its `Scores` on the rows that its fit held out: one for each kind of new row."""
        self._fitted()
        return list(map(self._scores, self._facts()["held_out"]))

    @for_each_target()
    def suspect_labels(self) -> SuspectLabels:
        """Rank the labelled training rows by how much their held-out prediction disagrees.

        It needs the estimator as `fit` left it: no file or pickle holds those predictions. With several
        targets, it returns a list.
        """
        rows, suggested, disagreement = map(np.array, _native.suspect_labels(self._fitted()))
        if not self._regression:
            suggested = self._core_classes[suggested.astype(int)]
        return SuspectLabels(rows, suggested, disagreement)

    def save_report(self, path: Path, *, data: str | None = None) -> None:
        """Write one HTML page for whoever must sign the model off. ``data`` names what it was fitted on."""
        if hasattr(self, "estimators_"):
            page = _native.targets_report(self._models(), data, self._job(fitting=False))
        else:
            page = _native.model_report(self._fitted(), data, self._job(fitting=False))
        _native.write_report(path, page)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _score(self, predicted: NDArray[Any], y: Any, sample_weight: Any) -> float:
        weights = None if sample_weight is None else as_numbers(sample_weight, "sample_weight")
        columns = known_targets(y, list(self.target_names_)) if predicted.ndim == 2 else [y]
        answers = predicted.reshape(len(predicted), len(columns)).T
        pairs = [(column, own) for column, own in zip(columns, answers, strict=True) if column is not None]
        for column, _ in pairs:
            check_lengths(len(predicted), y=as_names(column, "y")[0], sample_weight=weights)
        pairs = [pair for pair in pairs if is_given(pair[0], "y").any()] or pairs
        if self._regression:
            return float(np.mean([_r2(column, own, weights) for column, own in pairs]))
        # A row is right if all its labels are.
        has_label, is_wrong = np.zeros((2, len(predicted)), bool)
        for column, own in pairs:
            rows, labels = labelled_rows(column)
            has_label[rows] = True
            is_wrong[rows] |= _differ(labels, own[rows])
        return float(
            np.average(~is_wrong[has_label], weights=None if weights is None else weights[has_label])
        )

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
            np.add.reduceat(shaped(values, self._columns), starts, axis=1),
            shaped(base),
            list(names),
            _query=query,
            _names=self._names or range(self._columns),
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

        def key(name: str) -> Any:
            return int(name) if self._names is None and name.isdecimal() else name

        names = [key(one.pop("column")) for one in facts["columns"]]
        for one in facts["columns"]:
            one["others"] = [key(name) for name in one["others"]]
        ids = self._task_ids([one.pop("task") for one in facts["tasks"]])
        facts["columns"] = dict(zip(names, facts["columns"], strict=True))
        facts["tasks"] = dict(zip(ids, facts["tasks"], strict=True))
        return Check(**facts, _text=words)

    def _evaluate(self, query_of: Callable[[Any], Query], y: Any, sample_weight: Any, coverage: float) -> Any:
        """Return the `Scores` of the rows that ``query_of`` gives an estimator, or a list by target."""
        if hasattr(self, "estimators_"):
            columns = known_targets(y, list(self.target_names_))
            return [
                own._evaluate(query_of, column, sample_weight, coverage)
                if column is not None and is_given(column, "y").any()
                else None
                for own, column in zip(self._each_target(), columns, strict=True)
            ]
        weights = None if sample_weight is None else as_numbers(sample_weight, "sample_weight")
        return self._scores(
            json.loads(_native.evaluate(query_of(self), self._labels(y)[0], weights, coverage))
        )


class Classifier(ClassifierMixin, Predictor):
    """Turns the core's answers into classes and probabilities."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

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


def _r2(y: Any, predicted: NDArray[Any], weights: NDArray[np.float64] | None) -> float:
    rows = labelled_rows(y)[0]
    own = None if weights is None else weights[rows]
    return float(r2_score(as_numbers(y, "y")[rows], predicted[rows], sample_weight=own))


def _differ(labels: NDArray[Any], predicted: NDArray[Any]) -> NDArray[np.bool_]:
    if "O" in (labels.dtype.kind, predicted.dtype.kind):
        labels, predicted = _keys(labels), _keys(predicted)
    # It refuses labels that are no classes, and text beside numbers.
    unique_labels(labels, predicted)
    return np.asarray(labels != predicted)


def _keys(classes: NDArray[Any]) -> NDArray[np.str_]:
    levels, codes = distinct(classes)
    return np.array(list(map(key, levels)))[codes]
