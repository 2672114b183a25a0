"""How many known tasks does `admit` call drifted: within one recording, and when the rows are another task's?

python benchmarks/drift.py
"""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import sidelight as sl

DATA = Path(__file__).parents[2] / "shared" / "data"


def recordings() -> Iterator[tuple[str, Any, Any, Any, Any]]:
    """Each set's name, inputs, labels and tasks, and which rows came first."""
    muscles = np.load(DATA / "signals" / "emg_gestures.npz")
    strength = np.log(np.abs(muscles["x"].astype(float)).mean(axis=1) + 0.1)
    yield "emg_gestures", strength, muscles["label"], muscles["task"], muscles["group"] < 3
    for name in ["parkinsons", "pendigits_writers"]:
        table = pd.read_csv(DATA / f"{name}.csv.gz")
        is_early = table.groupby("task").cumcount() < table.groupby("task").task.transform("size") / 2
        yield name, table.filter(regex="^x_"), table.label, table.task.to_numpy(), is_early.to_numpy()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name, X, y, task, is_early in recordings():
        ids, position = np.unique(task, return_inverse=True)
        kind = sl.TaskRegressor if name == "parkinsons" else sl.TaskClassifier
        labels = pd.Series(y).where(position < 8)
        model = kind(encoder="linear").fit(X[is_early], labels[is_early], task=task[is_early])
        own, swapped = (
            sum(one.drifted for one in model.admit(X[~is_early], task=given[~is_early]))
            for given in (task, ids[position - 1])
        )
        print(f"{name}, {len(ids)} tasks: {own} with their own later rows, {swapped} with another's")
