"""Circle tasks arrive one at a time, and each is labelled only if `admit` asks for it.

    python benchmarks/lifelong.py [--tasks 1000] [--runs 3]

A task that asks gets 100 labels. The error is on fresh rows of each task, by the model as it stands when the
task has been admitted. The rival labels as many tasks, drawn at random. The model stays in memory, or goes
through a default file after each update, and so holds no rows.
"""

import argparse
import pickle
import warnings
from collections.abc import Container

import numpy as np
from numpy.typing import NDArray

import sidelight as sl
from measure import report

ROWS, LABELS = 1000, 100


def arrive(tasks: int, seed: int, stored: bool, labelled: Container[int] | None = None) -> tuple[int, float]:
    """Return the number of tasks that were labelled, and the mean error."""
    rng, model, errors = np.random.default_rng(seed), sl.TaskClassifier(random_state=seed), []
    asked = 0
    for task, mean in enumerate(rng.uniform(-5, 5, (tasks, 2))):
        x, fresh = mean + rng.normal(size=(2, ROWS, 2))
        ids = np.full(ROWS, task)
        asks = task == 0 or (
            model.admit(x, task=ids)[0].decision == "label" if labelled is None else task in labelled
        )
        if asks:
            model.partial_fit(x, np.where(np.arange(ROWS) < LABELS, truth(mean, x), np.nan), task=ids)
            model = pickle.loads(pickle.dumps(model)) if stored else model
            asked += 1
        errors.append(np.mean(model.predict(fresh, task=ids, new_tasks="adapt") != truth(mean, fresh)))
    return asked, float(np.mean(errors))


def truth(mean: NDArray[np.float64], x: NDArray[np.float64]) -> NDArray[np.bool_]:
    return mean[0] * x[:, 1] > mean[1] * x[:, 0]


def compare(tasks: int, seed: int, stored: bool) -> tuple[float, float, float]:
    asked, error = arrive(tasks, seed, stored)
    at_random = 1 + np.random.default_rng([seed, 1]).permutation(tasks - 1)[: asked - 1]
    return asked / tasks, error, arrive(tasks, seed, stored, set(at_random))[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--tasks", type=int, default=1000)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "the model holds no rows")
    for where, stored in (("in memory", False), ("through a file", True)):
        runs = [compare(options.tasks, seed, stored) for seed in range(options.runs)]
        share, error, at_random = np.mean(runs, axis=0)
        report(f"{where}: share of tasks labelled", share, "<= 0.15")
        details = f"{error:.3f} against {at_random:.3f}"
        report(f"{where}: error, less that of labelling at random", error - at_random, "<= 0", details)


if __name__ == "__main__":
    main()
