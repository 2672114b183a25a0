"""Choosing which rows to label."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier, is_regressor

from . import _native
from ._base import check_lengths
from ._dataset import Dataset
from ._job import RandomState, job
from ._names import is_given, optional_ids
from ._options import Pretrained, pretrained_option
from ._side import SideClassifier, SideRegressor
from ._tables import as_training_tables
from ._targets import split_targets
from ._task_ids import as_task_ids
from ._tasks import TaskClassifier, TaskRegressor


@dataclasses.dataclass(frozen=True, eq=False)
class RowPlan:
    """What `select_rows` chose.

    Attributes
    ----------
    rows : array of shape (k,)
        The positions in ``X`` of the rows to label, the most useful first.
    shares : array of shape (k,)
        The share of the table that is nearer to each than to any other chosen or labelled row.
    is_random : array of shape (k,)
        Which were drawn at random. They come last.
    curve : list of dict
        For each number ``k`` of the others, from 0: the ``uncertainty`` that is left about the table, from
        1 down to 0, and once there are labels, the ``expected_loss`` relative to a constant prediction.
    """

    rows: NDArray[np.intp]
    shares: NDArray[np.float64] = dataclasses.field(repr=False)
    is_random: NDArray[np.bool_] = dataclasses.field(repr=False)
    curve: list[dict[str, Any]] = dataclasses.field(repr=False)


def _own_estimator(estimator: Any, has_tasks: bool) -> Any:
    """Return one of ours, whose learner is ``estimator`` if that is another's."""
    if estimator is None or isinstance(
        estimator, SideClassifier | SideRegressor | TaskClassifier | TaskRegressor
    ):
        return estimator
    if isinstance(estimator, type) or not hasattr(estimator, "__sklearn_tags__"):
        raise TypeError(f"estimator is {estimator!r}; give a classifier or a regressor")
    if is_regressor(estimator):
        return (TaskRegressor if has_tasks else SideRegressor)(learner=estimator)
    if is_classifier(estimator):
        return (TaskClassifier if has_tasks else SideClassifier)(learner=estimator)
    raise TypeError(f"{type(estimator).__name__} predicts no labels; give a classifier or a regressor")


def select_rows(
    X: Any,
    k: int,
    *,
    y: Any = None,
    side: Any = None,
    task: Any = None,
    groups: Any = None,
    estimator: Any = None,
    random_share: float = 0.0,
    column_types: Mapping[Any, str] | None = None,
    pretrained: Pretrained = False,
    random_state: RandomState = None,
    n_jobs: int | None = None,
    verbose: bool | int = False,
) -> RowPlan:
    """Choose the ``k`` unlabelled rows whose labels would teach a model most about the whole table.

    Parameters
    ----------
    X : frame, array or sparse matrix of shape (rows, columns), or images
        The inputs of all rows, labelled or not.
    k : int
        How many rows to label next.
    y : array-like of shape (rows,), optional
        The labels so far: NaN or None where a row has none. Of several targets, the first guides the choice.
    side : frame or array of shape (rows, side columns) or (rows,), optional
        What is known in training only. Columns of which the inputs say nothing are left out.
    task, groups : array-like of shape (rows,), optional
        Each row's task, or its group. The rows are spread over them.
    estimator : classifier or regressor, optional
        What will learn from the labels. A copy is fitted to those so far, and says where more are needed.
        By default it is one of Sidelight's: a classifier if the labels are words or a few whole numbers.
    random_share : float, default=0.0
        The share of the rows that are drawn at random, so that they can test a model without bias.
    column_types : dict, optional
        The types of some columns, as for `SideClassifier`.
    pretrained : bool, str, path or dict, default=False
        The encoders of text and of images, as for `SideClassifier`. If it is off, the estimator's counts.
    random_state, n_jobs
        The seed and the number of threads, as for `SideClassifier`.
    verbose : bool, default=False
        Show progress on standard error.

    Examples
    --------
    >>> import numpy as np, sidelight as sl
    >>> kind = np.repeat([0, 1, 2], [500, 450, 50])  # the third kind is rare
    >>> X = np.random.default_rng(0).normal(size=(1000, 3)) + 12 * np.eye(3)[kind]
    >>> sorted(kind[sl.select_rows(X, 3).rows].tolist())
    [0, 1, 2]
    """
    if isinstance(k, bool) or not isinstance(k, Integral) or not 0 < int(k) < 2**63:
        raise ValueError(f"k is {k!r}; ask for a whole number of rows, at least 1")
    if targets := split_targets(y):
        y = next(iter(targets.values()))
    estimator = _own_estimator(estimator, task is not None)
    regression = None if estimator is None else estimator._regression
    options = None if estimator is None else estimator._core_options(seed=0)
    if isinstance(estimator, TaskClassifier | TaskRegressor):
        X, ids, _ = estimator._split(X, task)
    else:
        ids = None if task is None else as_task_ids(task)[0]
    if y is None or estimator is None or not is_given(y, "y").any():
        labels, regression = optional_ids(y, "y"), None
    else:
        labels = estimator._labels(y)[0]
    types = getattr(estimator, "column_types", None) if column_types is None else column_types
    (inputs, side), groups = as_training_tables(X, side, types), optional_ids(groups, "groups")
    check_lengths(inputs.shape[0], y=labels, side=side, task=ids, groups=groups)
    data = Dataset(inputs, ids, labels, regression, side, groups)
    encoders = json.dumps(pretrained_option(pretrained))
    plan = json.loads(
        _native.select_rows(data, options, int(k), random_share, encoders, job(random_state, n_jobs, verbose))
    )
    is_random = np.arange(k) >= k - plan["at_random"]
    return RowPlan(np.array(plan["rows"], np.intp), np.array(plan["shares"]), is_random, plan["curve"])
