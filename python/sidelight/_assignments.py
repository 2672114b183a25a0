"""Who learns from whom, and the decision on a new task."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from . import _native
from ._names import Originals, sorting
from ._task_ids import IdColumns, restore_tasks, restore_values, spell_task


@dataclasses.dataclass(frozen=True)
class Assignment:
    """One task's sources, and its terms of the bound.

    Attributes
    ----------
    task : id
        The task's id.
    rows, labels : int
        Its rows, and how many have a label.
    weights : dict of id to float
        The sources that it learns from, heaviest first. Among n tasks, 100,000 / n are listed, or 8 if
        that is more.
    discrepancies : dict of id to float
        To each of those, from 0 to 2.
    nearest : id
        The source at the least discrepancy.
    nearest_discrepancy : float
        That discrepancy.
    discrepancy, spread : float
        Its first two terms of the bound: its weighted discrepancy, and the penalty for having few sources.
    position : (float, float)
        Where it lies on a map on which similar tasks are close.
    """

    task: Any
    rows: int
    labels: int
    weights: dict[Any, float]
    discrepancies: dict[Any, float]
    nearest: Any
    nearest_discrepancy: float
    discrepancy: float
    spread: float
    position: tuple[float, float]


@dataclasses.dataclass(frozen=True)
class Admission:
    """The decision on one new task.

    Attributes
    ----------
    task : id
        The task's id.
    rows : int
        The number of its rows that were given.
    decision : {"transfer", "label"}
        Whether the labels at hand will do, or it should get its own.
    discrepancy : float
        To the nearest source.
    nearest : dict of id to float
        The five nearest sources, nearest first, with the discrepancy to each.
    weights : dict of id to float
        The weights that it would give them.
    expected_loss : float
        Its squared error or Brier score with the labels at hand, relative to a constant prediction.
    expected_gain : float
        By how much labels of its own would lower that.
    rank : int
        Its place among these tasks by that gain, from 1.
    drifted : bool
        Whether the model knows it, from rows unlike these.
    """

    task: Any
    rows: int
    decision: Literal["transfer", "label"]
    discrepancy: float
    nearest: dict[Any, float]
    weights: dict[Any, float]
    expected_loss: float = float("nan")
    expected_gain: float = float("nan")
    rank: int = 0
    drifted: bool = False


class Assignments(Mapping[Any, Assignment]):
    """A read-only mapping from each task to its `Assignment`.

    Attributes
    ----------
    tasks, sources : array
        The sorted ids of all tasks, and of those that others learn from.
    bound : dict
        The computable terms of the bound, as means over tasks: ``discrepancy``, ``spread``, ``load``, their
        sum ``objective``, its ``duality_gap``, and the constants ``a`` and ``b``. They are no guarantee.
    """

    # Pickles of earlier releases have no such attribute.
    _columns: IdColumns = ()

    def __init__(self, core: _native.Assignments, originals: Originals) -> None:
        self._core, self._originals = core, originals
        self._count, self._kind, self._columns, spelled, self.bound = json.loads(core.facts())
        sources = self._restore(spelled)
        self._source_ids = dict(zip(spelled, sources.tolist(), strict=True))
        self._source_order = sorting(sources)
        self.sources = sources[self._source_order]

    def _restore(self, spelled: list[str]) -> NDArray[Any]:
        return restore_tasks(spelled, self._kind, self._columns, self._originals)

    @cached_property
    def _tasks_and_order(self) -> tuple[NDArray[Any], NDArray[np.intp]]:
        tasks = self._restore(self._core.tasks())
        order = sorting(tasks)
        return tasks[order], order

    @property
    def tasks(self) -> NDArray[Any]:
        """The sorted ids of all tasks."""
        return self._tasks_and_order[0]

    def weights(self) -> Any:
        """Return the weights as a sparse matrix of `tasks` by `sources`."""
        starts, sources, weights = self._core.weights()
        matrix = sparse.csr_array((weights, sources, starts), shape=(self._count, len(self.sources)))
        return matrix[self._tasks_and_order[1]][:, self._source_order]

    def farthest(self, count: int = 10) -> list[Assignment]:
        """Return the tasks without labels that are farthest from any source, the farthest first."""
        return list(map(self._assignment, json.loads(self._core.farthest(count))))

    def __getitem__(self, task: Any) -> Assignment:
        spelled = spell_task(task, is_combined=bool(self._columns))
        if (facts := json.loads(self._core.get(spelled))) is None:
            raise KeyError(task)
        return self._assignment(facts)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.tasks.tolist() if self.tasks.dtype.kind not in "mM" else self.tasks)

    def __len__(self) -> int:
        return int(self._count)

    def __repr__(self) -> str:
        return f"<Assignments of {self._count} tasks to {len(self.sources)} sources>"

    def _groupings(self, class_order: Any) -> dict[Any, dict[str, Any]]:
        """Return an estimator's ``groupings_``. Its classes are at these positions among the core's."""
        found = {}
        for grouping in json.loads(self._core.groupings()):
            position, levels = grouping.pop("column"), grouping.pop("levels")
            column = self._columns[position]
            names = restore_values([one["level"] for one in levels], column["kind"], self._originals)
            intercepts = np.array([one["intercepts"] for one in levels])
            effects = intercepts[:, 0].tolist() if intercepts.shape[1] == 1 else intercepts[:, class_order]
            found[column["name"] or position] = grouping | {"effects": dict(zip(names, effects, strict=True))}
        return found

    def _by_source(self, sources: list[dict[str, Any]], value: str) -> dict[Any, float]:
        return {self._source_ids[source["task"]]: source[value] for source in sources}

    def _weights(self, sources: list[dict[str, Any]]) -> dict[Any, float]:
        return self._by_source(sources, "weight")

    def _ids(self, spelled: list[str]) -> list[Any]:
        """Return ids in the type of the model's, unless one is of another."""
        try:
            return list(self._restore(spelled).tolist())
        except ValueError:
            return spelled

    def _assignment(self, facts: dict[str, Any]) -> Assignment:
        sources = facts.pop("sources")
        facts["task"] = self._restore([facts["task"]]).tolist()[0]
        facts |= {"nearest": self._source_ids[facts["nearest"]], "position": tuple(facts["position"])}
        weights, discrepancies = (self._by_source(sources, value) for value in ("weight", "discrepancy"))
        return Assignment(**facts, weights=weights, discrepancies=discrepancies)

    def _admissions(self, text: str, originals: Originals) -> list[Admission]:
        records, kind = json.loads(text)
        tasks = restore_tasks([record["task"] for record in records], kind, self._columns, originals)
        for record, task in zip(records, tasks.tolist(), strict=True):
            weights, nearest = (self._by_source(record["nearest"], of) for of in ("weight", "discrepancy"))
            record |= {"task": task, "nearest": nearest, "weights": weights}
        return [Admission(**records[position]) for position in sorting(tasks)]
