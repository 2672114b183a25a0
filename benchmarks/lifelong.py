"""Circle tasks arrive one at a time, and each is labelled only if `admit` asks for it.

    python benchmarks/lifelong.py [--tasks 1000] [--runs 3]

A task that asks gets 100 labels. The error is on fresh rows of each task, by the model as it stands when the
task has been admitted. The rival labels as many tasks, drawn at random.
"""

import argparse
from collections.abc import Container

import numpy as np
from numpy.typing import NDArray

import sidelight as sl
from measure import report

ROWS, LABELS = 1000, 100


def arrive(tasks: int, seed: int, labelled: Container[int] | None = None) -> tuple[int, float]:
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
            asked += 1
        errors.append(np.mean(model.predict(fresh, task=ids) != truth(mean, fresh)))
    return asked, float(np.mean(errors))


def truth(mean: NDArray[np.float64], x: NDArray[np.float64]) -> NDArray[np.bool_]:
    return mean[0] * x[:, 1] > mean[1] * x[:, 0]


def compare(tasks: int, seed: int) -> tuple[float, float, float]:
    asked, error = arrive(tasks, seed)
    at_random = 1 + np.random.default_rng([seed, 1]).permutation(tasks - 1)[: asked - 1]
    return asked / tasks, error, arrive(tasks, seed, set(at_random))[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--tasks", type=int, default=1000)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    share, error, at_random = np.mean([compare(options.tasks, seed) for seed in range(options.runs)], axis=0)
    report("share of tasks labelled", share, "<= 0.15")
    report(
        "error, less that of labelling at random",
        error - at_random,
        "<= 0",
        f"{error:.3f} against {at_random:.3f}",
    )


if __name__ == "__main__":
    main()
