"""Select, fit and predict for up to a million circle tasks of 50 rows, padded to 10 columns with noise.

Each size runs in a process of its own, whose peak memory includes the input. The error is measured on
fresh rows of the tasks that got no labels.
"""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import sidelight as sl
from measure import peak_megabytes, report

ROWS, COLUMNS, K = 50, 10, 100
# The size at which an exact search is affordable, and the runs there.
FEW, FEW_RUNS = 5000, 3


class World:
    def __init__(self, tasks: int, seed: int) -> None:
        self.rng, self.seed = np.random.default_rng(seed), seed
        self.means = self.rng.uniform(-5, 5, (tasks, 2)).astype(np.float32)
        self.x, self.task = self.draw(np.arange(tasks))

    def draw(self, tasks: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        x = self.rng.standard_normal((len(tasks), ROWS, COLUMNS), np.float32)
        x[..., :2] += self.means[tasks, None]
        return x.reshape(-1, COLUMNS), np.repeat(tasks, ROWS)

    def truth(self, x: NDArray[Any], task: NDArray[Any]) -> NDArray[np.bool_]:
        return self.means[task, 0] * x[:, 1] > self.means[task, 1] * x[:, 0]

    def select(self, **options: Any) -> NDArray[Any]:
        return sl.select_tasks(self.x, self.task, K, random_state=self.seed, **options).tasks

    def fit(self, labelled: NDArray[Any], **options: Any) -> sl.TaskClassifier:
        rows = (labelled[:, None] * ROWS + np.arange(ROWS)).ravel()
        y = np.full(len(self.x), np.nan, np.float32)
        y[rows] = self.truth(self.x[rows], self.task[rows])
        model = sl.TaskClassifier(encoder="linear", random_state=self.seed, **options)
        return model.fit(self.x, y, task=self.task)

    def error(self, model: sl.TaskClassifier) -> float:
        others = np.setdiff1d(np.arange(len(self.means)), model.assignments_.sources)
        x, task = self.draw(self.rng.permutation(others)[:20_000])
        return float(np.mean(model.predict(x, task=task) != self.truth(x, task)))


class Run(NamedTuple):
    # Of select, fit and predict.
    seconds: NDArray[np.float64]
    memory: float
    error: float


def run(tasks: int) -> Run:
    world, clock = World(tasks, seed=0), [time.perf_counter()]
    chosen = world.select()
    clock.append(time.perf_counter())
    model = world.fit(chosen)
    clock.append(time.perf_counter())
    model.predict(world.x, task=world.task)
    clock.append(time.perf_counter())
    input_bytes = world.x.nbytes + world.task.nbytes + 4 * len(world.x)
    peak_bytes = 2**20 * peak_megabytes()
    return Run(np.diff(clock), peak_bytes / input_bytes, world.error(model))


def outcomes_of_each_choice(seed: int) -> list[tuple[float, float]]:
    """The objective and the error, for a random choice, and the usual and exact weighted searches."""
    world = World(FEW, seed)
    searched = [world.select(transfer="weighted", candidates=candidates) for candidates in (None, FEW)]
    choices = world.rng.permutation(FEW)[:K], *searched
    untuned = (world.fit(labelled, transfer="weighted", adapt="none") for labelled in choices)
    objectives = [model.assignments_.bound["objective"] for model in untuned]
    return list(zip(objectives, [world.error(world.fit(labelled)) for labelled in choices], strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=1_000_000)
    tasks = parser.parse_args().tasks
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        tenth, whole = (pool.submit(run, count).result() for count in (tasks // 10, tasks))
    for count, found in ((tasks // 10, tenth), (tasks, whole)):
        steps = "select {:.3g}, fit {:.3g}, predict {:.3g}".format(*found.seconds)
        report(f"{count:,} tasks, seconds", found.seconds.sum(), detail=steps)
    report("time for ten times the tasks", whole.seconds.sum() / tenth.seconds.sum(), "<= 12")
    report("peak memory, times the input", whole.memory, "<= 3")

    objectives, errors = np.mean([outcomes_of_each_choice(seed) for seed in range(FEW_RUNS)], axis=0).T
    detail = f"{whole.error:.3f} against {errors[1]:.3f}"
    report(f"error, less that at {FEW:,} tasks", whole.error - errors[1], "<= 0.01", detail)
    for name, (at_random, sampled, exact) in {"objective": objectives, "error": errors}.items():
        detail = f"random {at_random:.4f}, sampled {sampled:.4f}, exact {exact:.4f}"
        share = (at_random - sampled) / (at_random - exact)
        report(f"sampled selection's share of the gain in {name}", share, ">= 0.9", detail)


if __name__ == "__main__":
    main()
