"""Generated data that several test files share."""

from typing import NamedTuple

import numpy as np
import pandas as pd

import sidelight as sl

TALK = {"transfer": "weighted", "encoder": "linear", "adapt": "none"}


class Tasks(NamedTuple):
    X: np.ndarray
    truth: np.ndarray
    task: np.ndarray

    def labels(self, tasks):
        return np.where(np.isin(self.task, tasks), self.truth, np.nan)

    def only(self, tasks):
        return Tasks(*(values[np.isin(self.task, tasks)] for values in self))

    def fit(self, tasks, kind=sl.TaskClassifier, **options):
        return kind(**options).fit(self.X, self.labels(tasks), task=self.task)

    def score(self, model, **arguments):
        return model.score(self.X, self.truth, task=self.task, **arguments)


def circle(tasks, rows, seed=0):
    """Unit Gaussians in the plane, each cut by the line from the origin through its mean. Rows interleave."""
    rng = np.random.default_rng(seed)
    means, task = rng.uniform(-5, 5, (tasks, 2)), rng.permutation(np.repeat(np.arange(tasks), rows))
    X = means[task] + rng.normal(size=(len(task), 2))
    return Tasks(X, (means[task, 0] * X[:, 1] > means[task, 1] * X[:, 0]).astype(float), task)


def slopes(tasks, rows, seed=0):
    """Regression whose slope turns with the task's position."""
    X, _, task = circle(tasks, rows, seed)
    means = np.array([X[task == one].mean(0) for one in range(tasks)])[task]
    return Tasks(X, 50 + means[:, 0] * (X - means)[:, 1], task)


def shifted_clusters(tasks, rows, seed=0):
    """Three classes in the same places for every task, but for an offset that each task has."""
    rng = np.random.default_rng(seed)
    task, truth = np.repeat(np.arange(tasks), rows), rng.integers(3, size=tasks * rows)
    X = 4 * np.eye(3)[truth] + rng.normal(0, 3, (tasks, 3))[task] + rng.normal(0, 0.7, (len(task), 3))
    return Tasks(X, truth.astype(float), task)


def curved(rng, rows, classes=0):
    """One nonlinear rule and a level for each of six tasks. It gives numbers, or this many classes."""
    X, task = rng.normal(size=(rows, 4)), np.arange(rows) % 6
    y = 2 * np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + (task - 2.5) / 4 + rng.normal(0, 0.3, rows)
    borders = {0: None, 2: [0], 3: [-1, 1]}[classes]
    return Tasks(X, y if borders is None else 1.0 * np.digitize(y, borders), task)


def standardised(X):
    return (X - X.mean(0)) / X.std(0)


def machines(folder, rows=600):
    """Writes machines.csv, and returns it with each machine's true state and wear."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(rows, 3)).round(3), columns=["heat", "noise", "age"])
    table.insert(0, "serial", [f"{7 * row:05}" for row in range(rows)])
    wear = (10 + 2 * table.heat + table.noise).round(3).to_numpy()
    table["c_lab"] = (wear + rng.normal(size=rows)).round(2)
    table.to_csv(folder / "machines.csv", index=False)
    return table, np.where(wear > 10, "worn", "sound"), wear
