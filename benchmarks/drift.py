"""What `admit`, `check` and `predict` say of rows that have changed, and of rows that have not.

python benchmarks/drift.py           known tasks that `admit` calls drifted, with their own rows and another's
python benchmarks/drift.py fresh     false alarms on fresh rows of real tables
python benchmarks/drift.py spectra   real spectra that are shifted by one channel
python benchmarks/drift.py shuffled  real tables with one column shuffled against the others
"""

import os
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import sidelight as sl

DATA = Path(os.environ.get("SIDELIGHT_DATA", Path(__file__).parents[2] / "shared" / "data"))
TABLES = [
    *sorted(DATA.glob("tables/*.csv.gz")),
    *(
        DATA / f"{name}.csv.gz"
        for name in [
            "air_quality",
            "clothing_reviews",
            "gas_drift",
            "har_subjects",
            "landmine",
            "parkinsons",
            "pendigits_writers",
            "pm25_cities",
            "school",
        ]
    ),
]
QUICK: dict[str, Any] = {"learner": "ridge", "n_jobs": 1, "random_state": 0}


def recordings() -> Iterator[tuple[str, Any, Any, Any, Any]]:
    """Each set's name, inputs, labels and tasks, and which rows came first."""
    muscles = np.load(DATA / "signals" / "emg_gestures.npz")
    strength = np.log(np.abs(muscles["x"].astype(float)).mean(axis=1) + 0.1)
    yield "emg_gestures", strength, muscles["label"], muscles["task"], muscles["group"] < 3
    for name in ["parkinsons", "pendigits_writers"]:
        table = pd.read_csv(DATA / f"{name}.csv.gz")
        is_early = table.groupby("task").cumcount() < table.groupby("task").task.transform("size") / 2
        yield name, table.filter(regex="^x_"), table.label, table.task.to_numpy(), is_early.to_numpy()


def admitted() -> None:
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


def tables() -> Iterator[tuple[Any, Any, Any]]:
    """Each table's inputs, labels and tasks (or None) in a random order."""
    for path in TABLES:
        table = pd.read_csv(path).dropna(subset="label").sample(frac=1, random_state=0)[:8000]
        y = table.label if table.label.dtype.kind in "if" else pd.factorize(table.label)[0]
        task = table.task.to_numpy() if "task" in table else None
        X = table.filter(regex="^x_|^text$")
        # A small fit may see no value of a rare column, and would take it for one of numbers.
        X = X.loc[:, X[:30].notna().any()]
        yield X, np.asarray(y, float), task


def warning(model: Any, X: Any, **task: Any) -> str:
    """What `predict` says of rows that are unlike those of the fit."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.predict(X, **task)
    return " ".join(str(one.message) for one in caught if "`check` says more" in str(one.message))


def fresh() -> None:
    rng = np.random.default_rng(0)
    results = []

    def predict(case: str, model: Any, X: Any, **task: Any) -> None:
        words = warning(model, X, **task)
        results.append(("predict", case, bool(words), "not correlated as" in words))

    def check(case: str, model: Any, X: Any, **task: Any) -> None:
        found = model.check(X, **task)
        changes = [one["change"] for one in found.columns.values()]
        results.append(("check", case, not found.ok, "relations" in changes))

    for X, y, task in tables():
        for rows in (30, 150, 1000):
            model = sl.SideRegressor(**QUICK).fit(X[:rows], y[:rows])
            for size, draws in ((1, 20), (5, 20), (50, 6), (500, 2)):
                for _ in range(draws):
                    new = X.iloc[rows + rng.choice(len(X) - rows, size, replace=False)]
                    predict("at random", model, new)
                    if size >= 50:
                        check("at random", model, new)
        if task is None:
            continue
        ids = rng.permutation(np.unique(task))
        known_ids, new_ids = np.split(ids, [2 * len(ids) // 3])
        known = np.flatnonzero(np.isin(task, known_ids))
        fitted, later = np.split(known, [min(1500, len(known) // 2)])
        model = sl.TaskRegressor("pooled", **QUICK).fit(X.iloc[fitted], y[fitted], task=task[fitted])
        batches = [("a known task", later[task[later] == one]) for one in pd.unique(task[later])[:8]]
        batches += [("a new task", np.flatnonzero(task == one)) for one in new_ids[:8]]
        for case, own in batches:
            check(case, model, X.iloc[own], task=task[own])
            for part in (own[:1], own[:5], own):
                predict(case, model, X.iloc[part], task=task[part])
    cases = pd.DataFrame(results, columns=["call", "rows", "alarms", "of relations"]).groupby(
        ["call", "rows"]
    )
    print(cases.sum().assign(batches=cases.size()))


def moved(model: Any, X: Any, broken: Any) -> float:
    """The true effect of a fault: how far the predictions move, as a share of their spread."""
    before = model.predict(X)
    return float(np.sqrt(np.mean((model.predict(broken) - before) ** 2)) / before.std())


def spectra() -> None:
    for name in ["corn", "meat", "wheat", "soil"]:
        data = np.load(DATA / "signals" / f"{name}_nir.npz")
        X, y = data["x"][:, :, 0], data["label"].reshape(len(data["x"]), -1)[:, 0]
        y = y if y.dtype.kind == "f" else pd.factorize(y)[0].astype(float)
        results = []
        for seed in range(5):
            old, new = np.split(np.random.default_rng(seed).permutation(len(X)), [2 * len(X) // 3])
            model = sl.SideRegressor(**QUICK).fit(X[old, :-1], y[old])
            usual, shifted = X[new, :-1], X[new, 1:]
            found = model.check(shifted)
            results.append(
                {
                    "check, unshifted": not model.check(usual).ok,
                    "check": not found.ok,
                    "matters": found.matters,
                    "predict, unshifted": bool(warning(model, usual)),
                    "predict": bool(warning(model, shifted)),
                    "predict, 5 rows": bool(warning(model, shifted[:5])),
                    "effect": np.linalg.norm([one["effect"] for one in found.columns.values()]),
                    "true effect": moved(model, usual, shifted),
                }
            )
        print(name, pd.DataFrame(results).mean().round(2).to_dict())


def shuffled() -> None:
    rng = np.random.default_rng(0)
    results = []
    for X, y, _ in tables():
        if X.shape[1] == 1:
            continue
        model, new = sl.SideRegressor(**QUICK).fit(X[:1000], y[:1000]), X[1000:1500]
        for column in rng.choice(X.columns, 5, replace=False):
            broken = new.assign(**{column: rng.permutation(new[column].to_numpy())})
            changes = model.check(broken).columns
            found = [(name, one) for name, one in changes.items() if one["change"] == "relations"]
            if not found:
                results.append({"found": False})
                continue
            name, one = found[0]
            true_effect = moved(model, new, broken)
            results.append(
                {
                    "found": True,
                    "named": column in [name, *one["others"]],
                    "named first": column == name,
                    "truly matters": true_effect >= 0.1,
                    "missed that it matters": true_effect >= 0.1 and not one["matters"],
                    "wrongly said that it matters": true_effect < 0.1 and one["matters"],
                }
            )
    print(f"Of {len(results)} columns:", pd.DataFrame(results).sum().to_dict())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {"admit": admitted, "fresh": fresh, "spectra": spectra, "shuffled": shuffled}
    parts[sys.argv[1] if len(sys.argv) > 1 else "admit"]()
