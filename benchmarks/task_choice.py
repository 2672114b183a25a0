"""What it is worth to choose tasks, rows across tasks, and the newcomers to label.

    python benchmarks/task_choice.py tasks | rows | admit [--draws 5] [--first-seed 0]

A draw has at most 60 tasks of at most 130 rows. A quarter of every task's rows test, whether or not it is
labelled, so that taking a hard task out of the test gains nothing. A loss is the Brier score or the squared
error, as a share of a constant guess's.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

import sidelight as sl
from label_budget import peers, table
from measure import hold_peers_to, part_and_seeds, report

# The tasks that are labelled, and the labels in each.
SETS = {
    "pendigits_writers": 3,
    "har_subjects": 3,
    "mnist_writers": 8,
    "landmine": 5,
    "gas_drift": 2,
    "school": 8,
    "parkinsons": 8,
}
LABELS = 50
# The tasks that are labelled at first, the newcomers, and those of them that get 30 labels.
ARRIVALS = {"har_subjects": (4, 12, 3), "gas_drift": (3, 5, 2), "pendigits_writers": (4, 12, 3)}


def make_draw(name: str, seed: int) -> Any:
    random = np.random.default_rng(seed)
    rows = table(name).sample(frac=1, random_state=random)
    rows = rows[rows.groupby("task").task.transform("size") >= 20].groupby("task").head(130)
    rows = rows[rows.task.isin(random.permutation(rows.task.unique())[:60])].reset_index(drop=True)
    task = pd.factorize(rows.task)[0]
    y = pd.get_dummies(rows.label) if rows.label.nunique() <= 12 else rows[["label"]]
    tested = place_in_task(task) % 4 == 3
    return peers().Draw(rows.filter(regex="^x_"), y.to_numpy(float), ~tested, tested, task=task)


def place_in_task(task: Any) -> Any:
    return pd.Series(task).groupby(task).cumcount().to_numpy()


def loss_with(draw: Any, rows: Any, seed: int) -> float:
    """After labelling these of the rows that do not test."""
    known = np.isin(np.arange(len(draw.x)), np.flatnonzero(~draw.tested)[rows])
    return float(draw.loss(peers().ours(replace(draw, known=known), seed, 1)))


def of_tasks(case: tuple[str, int]) -> dict[str, float]:
    draw, k, seed = make_draw(*case), SETS[case[0]], case[1]
    x, task = draw.x[~draw.tested], draw.task[~draw.tested]
    plan = sl.select_tasks(x, task, k, labels_per_task=LABELS, random_state=seed, n_jobs=1)
    drawn = np.random.default_rng(seed).choice(task.max() + 1, k, replace=False)
    random, chosen = (np.isin(task, own) & (place_in_task(task) < LABELS) for own in (drawn, plan.tasks))
    ways = {"random": random, "chosen tasks": chosen, "and rows": plan.rows, "spread": plan.spread_rows}
    return {name: loss_with(draw, rows, seed) for name, rows in ways.items()}


def of_rows(case: tuple[str, int]) -> dict[str, float]:
    draw, seed = make_draw(*case), case[1]
    x, task = draw.x[~draw.tested], draw.task[~draw.tested]
    chosen = sl.select_rows(x, 2 * LABELS, task=task, random_state=seed, n_jobs=1).rows
    return {"random": loss_with(draw, np.arange(2 * LABELS), seed), "chosen": loss_with(draw, chosen, seed)}


def of_arrivals(case: tuple[str, int]) -> dict[str, float]:
    draw, (first, count, asked), seed = make_draw(*case), ARRIVALS[case[0]], case[1]
    random, task = np.random.default_rng(seed), draw.task
    order = random.permutation(task.max() + 1)
    old, new = np.isin(task, order[:first]), np.isin(task, order[first : first + count])

    def fitted(labelled: Iterable[int], rows: Any) -> Any:
        known = old | (np.isin(task, list(labelled)) & (place_in_task(task) < 40) & ~draw.tested)
        model = sl.TaskClassifier(random_state=seed, n_jobs=1)
        return model.fit(draw.x[rows], np.where(known, draw.labels, np.nan)[rows], task=task[rows])

    def loss(model: Any) -> float:
        own = replace(draw, tested=new & draw.tested)
        return float(own.loss(own.answer(model, own.x[own.tested], task=task[own.tested])))

    model = fitted([], old)
    found = pd.DataFrame(model.admit(draw.x[new], task=task[new])).sort_values("rank")
    draws = [random.choice(found.task, asked, replace=False) for _ in range(2)]
    return {
        "random": float(np.mean([loss(fitted(own, old | new)) for own in draws])),
        "ranked first": loss(fitted(found.task[:asked], old | new)),
        "before": loss(model),
        "expected": found.expected_loss.mean(),
        "asked": (found.decision == "label").mean(),
    }


def main() -> None:
    parts: dict[str, tuple[Callable[..., dict[str, float]], Iterable[str], dict[str, str]]] = {
        "tasks": (of_tasks, SETS, {"chosen tasks": "<= 0.95", "and rows": "<= 0.95"}),
        "rows": (of_rows, SETS, {"chosen": "<= 0.9"}),
        "admit": (of_arrivals, ARRIVALS, {"ranked first": "<= 1"}),
    }
    part, seeds = part_and_seeds(parts, __doc__)
    hold_peers_to(1)
    work, names, targets = parts[part]
    cases = [(name, seed) for name in names for seed in seeds]
    with ProcessPoolExecutor() as pool:
        found = pd.DataFrame(pool.map(work, cases), [name for name, _ in cases])
    means = found.groupby(level=0, sort=False).mean()
    print(means.round(3).to_string())
    for name, target in targets.items():
        ratios = means[name] / means.random
        report(f"{name} over random", np.exp(np.log(ratios).mean()), target, f"worst {ratios.max():.2f}")


if __name__ == "__main__":
    main()
