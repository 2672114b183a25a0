"""What `partial_fit` gains in a default model file, which holds no rows, and in one that retains them.

    python benchmarks/partial_fit.py [--draws 10]

Two thirds of the tasks are fitted, three of them with labels. The model is saved and loaded, and then given
two more labelled tasks. The score is the mean accuracy over the tasks that have no labels: those that it was
fitted on, and the last third, which it has never seen and adapts to. A labelled task has all its labels, but
for scikit-learn's digits, where it has 40.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits

import sidelight as sl

FORM_STARTS = [130, 256, 386, 516, 646, 776, 906, 1029, 1157, 1287, 1415, 1545, 1667]


def digits() -> pd.DataFrame:
    pixels, digit = load_digits(return_X_y=True, as_frame=True)
    return pixels.add_prefix("x_").assign(label=digit, task=np.digitize(pixels.index, FORM_STARTS))


def measure(table: pd.DataFrame, labels: float, draw: int, retain_rows: bool) -> list[float]:
    X, task = table.filter(regex="^x_").to_numpy(float), table.task.to_numpy()
    y = pd.factorize(table.label, sort=True)[0]
    given = np.where(table.groupby("task").cumcount() < labels, y, np.nan)
    order = np.random.default_rng(draw).permutation(np.unique(task))
    parts = np.split(order, [2, 5, 2 + 2 * len(order) // 3])
    later, labelled, known, unseen = (np.isin(task, part) for part in parts)

    def accuracy(model: sl.TaskClassifier, rows: np.ndarray) -> float:
        is_right = model.predict(X[rows], task=task[rows], new_tasks="adapt") == y[rows]
        return float(pd.Series(is_right).groupby(task[rows]).mean().mean())

    fitted = labelled | known
    model = sl.TaskClassifier(retain_rows=retain_rows, random_state=draw)
    model.fit(X[fitted], np.where(labelled, given, np.nan)[fitted], task=task[fitted])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.safetensors")
        model.save(path)
        loaded, megabytes = sl.load(path), path.stat().st_size / 1e6
    assert isinstance(loaded, sl.TaskClassifier)
    before = [accuracy(loaded, known), accuracy(loaded, unseen)]
    loaded.partial_fit(X[later], given[later], task=task[later])
    return [megabytes, *before, accuracy(loaded, known), accuracy(loaded, unseen)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared" / "data")
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--first-draw", type=int, default=0)
    options = parser.parse_args()
    print("| Data | Rows | MB | Known, before | Unseen, before | Known, after | Unseen, after |")
    print("|---" * 7 + "|")
    names = ("har_subjects", "pendigits_writers")
    tables = [(name, pd.read_csv(options.data / f"{name}.csv.gz"), np.inf) for name in names]
    for name, table, labels in [*tables, ("digits, 40 labels a task", digits(), 40)]:
        for holds, retain_rows in (("none", False), ("retained", True)):
            draws = range(options.first_draw, options.first_draw + options.draws)
            megabytes, *scores = np.mean(
                [measure(table, labels, draw, retain_rows) for draw in draws], axis=0
            )
            cells = [name, holds, f"{megabytes:.1f}", *(f"{score:.3f}" for score in scores)]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
