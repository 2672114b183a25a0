"""Comparing tasks, and choosing which to label."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._assignments import Assignments
from ._base import Path, check_lengths
from ._dataset import Dataset
from ._job import RandomState, job
from ._names import Combined, Originals, sorting
from ._options import Pretrained, pretrained_option
from ._spec import to_json
from ._tables import as_training_tables
from ._task_data import comparison_options, fitted_encoder
from ._task_ids import as_task_ids, columns_of, restore_tasks, spell_task


@dataclasses.dataclass(frozen=True, eq=False)
class Discrepancies:
    """What `discrepancy` found.

    Attributes
    ----------
    tasks : array of shape (tasks,)
        The sorted ids.
    matrix : array of shape (tasks, tasks)
        From 0 (alike) to 2 (told apart without error).
    estimate : str
        The estimate that was used.
    """

    tasks: NDArray[Any]
    matrix: NDArray[np.float32]
    estimate: str


@dataclasses.dataclass(frozen=True, eq=False)
class TaskPlan:
    """What `select_tasks` chose.

    Attributes
    ----------
    tasks : array of shape (k,)
        The tasks to label, the most useful first.
    rows : array
        The positions in ``X`` of the rows to label, ascending.
    curve : list of dict
        For each number ``k`` of these tasks, the mean ``objective`` and weighted ``discrepancy``.
    assignments : Assignments
        Who would learn from whom.
    spread_rows : array or None
        As many rows, drawn evenly from all tasks without labels, if each can have one.
    advice : str or None
        Says so if labelling those is likely to be the better plan.
    """

    tasks: NDArray[Any]
    rows: NDArray[np.intp] = dataclasses.field(repr=False)
    curve: list[dict[str, float]] = dataclasses.field(repr=False)
    assignments: Assignments
    spread_rows: NDArray[np.intp] | None = dataclasses.field(default=None, repr=False)
    advice: str | None = None

    def save_report(self, path: Path) -> None:
        """Write the map of the tasks and the budget curve to an HTML file."""
        _native.write_report(path, self.assignments._core.report())


def as_plan(core: _native.Assignments, originals: Originals) -> TaskPlan:
    """Wrap a plan of the core."""
    assignments = Assignments(core, originals)
    tasks, rows, curve, spread_rows, advice = json.loads(core.plan())
    every_row = np.sort(np.concatenate(rows).astype(np.intp))
    spread_rows = None if spread_rows is None else np.array(spread_rows, np.intp)
    return TaskPlan(assignments._restore(tasks), every_row, curve, assignments, spread_rows, advice)


def selection_options(
    k: Any, parameters: Mapping[str, Any], *, is_combined: bool
) -> tuple[int, dict[str, Any]]:
    """Convert the arguments of `select_tasks`."""
    if not isinstance(k, Integral) or not 0 < int(k) < 2**63:
        raise ValueError(f"k is {k!r}; ask for a whole number of tasks, at least 1")
    if isinstance(labelled := parameters["labelled"], str):
        raise TypeError(f"labelled is {labelled!r}; give a list of task ids")
    options = {name: parameters[name] for name in ("labels_per_task", "rows", "transfer", "candidates")}
    spelled = [spell_task(task, is_combined=is_combined) for task in labelled]
    options |= {"labelled": spelled, "discrepancy": comparison_options(parameters)}
    options["pretrained"] = pretrained_option(parameters["pretrained"])
    return int(k), options


def representation(encoder: Any) -> Any:
    """Return the fitted encoder in which tasks are compared, if one is given."""
    if isinstance(encoder, str) and encoder not in ("auto", "linear"):
        raise ValueError(f'encoder is {encoder!r}; give a fitted encoder_, or use hypothesis="kernel"')
    return fitted_encoder(encoder)


def _unlabelled(X: Any, task: Any, encoder: Any, column_types: Any) -> tuple[Dataset, Originals]:
    fitted = representation(encoder)
    inputs, _ = as_training_tables(X, None, column_types, fitted and fitted._column_keys)
    ids, originals = as_task_ids(task)
    check_lengths(inputs.shape[0], task=ids)
    return Dataset(inputs, ids, encoder=fitted._model if fitted else None), originals


def discrepancy(
    X: Any,
    task: Any,
    *,
    hypothesis: str = "linear",
    estimate: str = "auto",
    encoder: Any = None,
    components: int | None = None,
    column_types: Mapping[Any, str] | None = None,
    pretrained: Pretrained = False,
    random_state: RandomState = None,
    n_jobs: int | None = None,
    verbose: bool | int = False,
) -> Discrepancies:
    """Measure how well each task's inputs can be told from each other task's.

    Parameters
    ----------
    X : frame or array of shape (rows, columns)
        The inputs of all tasks.
    task : array-like of shape (rows,), or frame
        Each row's task. With several columns, each combination is a task, and its id is a tuple.
    hypothesis : {"linear", "quadratic", "kernel"}, default="linear"
        The classifiers that try: they see differences in the mean, in the spread too, or in the shape too.
    estimate : {"auto", "training", "held-out", "graded"}, default="auto"
        Their error on the rows that they were fitted on, or on other rows; or a graded score that still
        ranks tasks when every pair separates. "auto" projects wide data, and then picks one of these.
    encoder : FittedEncoder, optional
        Compare tasks in this representation.
    components : int, optional
        Project to this many columns first.
    column_types : dict, optional
        The types of some columns, as for `SideClassifier`.
    pretrained : bool, str, path or dict, default=False
        The encoders of text and of images, as for `SideClassifier`.
    random_state, n_jobs
        The seed and the number of threads, as for `SideClassifier`.
    verbose : bool, default=False
        Show progress on standard error.

    Examples
    --------
    >>> import sidelight as sl
    >>> sl.discrepancy([[0], [1], [1], [0], [8], [9]], list("aabbcc"), estimate="training").matrix[0]
    array([0., 0., 2.], dtype=float32)
    """
    options = to_json(comparison_options(locals()) | {"pretrained": pretrained_option(pretrained)})
    data, originals = _unlabelled(X, task, encoder, column_types)
    facts, matrix = _native.discrepancy(data, options, job(random_state, n_jobs, verbose))
    spelled, kind, used = json.loads(facts)
    columns = json.loads(data.task.columns) if isinstance(data.task, Combined) else ()
    order = sorting(tasks := restore_tasks(spelled, kind, columns, originals))
    in_order = bool((np.diff(order) > 0).all())
    return Discrepancies(tasks[order], matrix if in_order else matrix[np.ix_(order, order)], used)


def select_tasks(
    X: Any,
    task: Any,
    k: int,
    *,
    labels_per_task: int = 100,
    rows: str = "auto",
    transfer: str = "auto",
    labelled: Iterable[Any] = (),
    candidates: int | None = None,
    hypothesis: str = "linear",
    estimate: str = "auto",
    encoder: Any = None,
    components: int | None = None,
    column_types: Mapping[Any, str] | None = None,
    pretrained: Pretrained = False,
    random_state: RandomState = None,
    n_jobs: int | None = None,
    verbose: bool | int = False,
) -> TaskPlan:
    """Choose the ``k`` tasks whose labels would serve all tasks best.

    Parameters
    ----------
    X : frame or array of shape (rows, columns)
        The inputs of all tasks.
    task : array-like of shape (rows,), or frame
        Each row's task. With several columns, each combination is a task, and its id is a tuple.
    k : int
        How many tasks to label next.
    labels_per_task : int, default=100
        The rows that will be labelled in each. A task with fewer counts as the weaker source that it is.
    rows : {"auto", "chosen", "random"}, default="auto"
        Those that say most about their task, or a random sample, which the error bound assumes. "auto"
        takes random ones under weighted or nearest transfer.
    transfer : {"auto", "pooled", "weighted", "nearest"}, default="auto"
        How tasks will learn. For "pooled", the chosen tasks' rows cover all others. "weighted" minimises
        the error bound, and "nearest" is k-medoids. "auto" is pooled, as default fits mostly are, unless
        ``hypothesis``, ``estimate`` or ``components`` is set.
    labelled : list of ids, optional
        The tasks that have labels already. The choice extends them.
    candidates : int, optional
        Choose among a random sample of this many tasks. By default 3,000, falling to 1,500 for large
        tasks, and at least four for each task wanted.
    hypothesis : str, default="linear"
        The classifiers that tell tasks apart, as in `discrepancy`.
    estimate : str, default="auto"
        How their error is estimated, as in `discrepancy`.
    encoder : FittedEncoder, optional
        Compare tasks in this representation.
    components : int, optional
        Compare tasks in this many columns, as in `discrepancy`.
    column_types : dict, optional
        The types of some columns, as for `SideClassifier`.
    pretrained : bool, str, path or dict, default=False
        The encoders of text and of images, as for `SideClassifier`.
    random_state, n_jobs
        The seed and the number of threads, as for `SideClassifier`.
    verbose : bool, default=False
        Show progress on standard error.

    Examples
    --------
    >>> import numpy as np, sidelight as sl
    >>> store = np.arange(600) // 100  # six stores, of two kinds
    >>> X = np.random.default_rng(0).normal(size=(600, 2)) + 10 * (store[:, None] // 3)
    >>> plan = sl.select_tasks(X, store, k=2, labels_per_task=20)
    >>> sorted((plan.tasks // 3).tolist()), len(plan.rows)
    ([0, 1], 40)
    """
    k, options = selection_options(k, locals(), is_combined=len(columns_of(task)) > 1)
    data, originals = _unlabelled(X, task, encoder, column_types)
    return as_plan(
        _native.select_tasks(data, k, to_json(options), job(random_state, n_jobs, verbose)), originals
    )
