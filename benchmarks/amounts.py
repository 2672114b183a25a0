"""Counts and amounts: how does the distribution that "auto" takes compare with each one that can be named?

    python benchmarks/amounts.py [--draws 10]

The jobs and the loss are those of `peers/label_quality.py`, on other draws than its own. A cell is the
deviance as a share of a constant guess's. `total` is the predicted over the true sum, and `covered` is for
90% intervals.
"""

import importlib
import sys
import warnings
from typing import Any

import numpy as np
import pandas as pd

import sidelight as sl
from measure import table_arguments

# The peer's script has the draws below this one.
FIRST_SEED = 5


def measure(problem: Any, distribution: str, seed: int) -> dict[str, float]:
    labels, tested = problem.given.label.to_numpy(), problem.x[problem.tested]
    model: Any
    if problem.task is None:
        side = None if problem.side is None else problem.side[problem.seen]
        model, task = sl.SideRegressor(distribution=distribution, random_state=seed), {}
        model.fit(problem.x[problem.seen], labels[problem.seen], side=side)
    else:
        model = sl.TaskRegressor(distribution=distribution, random_state=seed)
        model.fit(problem.x, labels, task=problem.task)
        task = {"task": problem.task[problem.tested]}
    scores = problem.scores(model.predict(tested, **task)[:, None])
    if distribution != "auto":
        return {distribution: scores["loss"]}
    low, high = model.predict_interval(tested, **task).T
    truth = problem.y[problem.tested, 0]
    return {
        "auto": scores["loss"],
        "total": scores["total"],
        "covered": np.mean((low <= truth) & (truth <= high)),
    }


def main() -> None:
    options = table_arguments(__doc__, draws=10).parse_args()
    sys.path.append(str(options.shared / "peers"))
    warnings.simplefilter("ignore")
    peers, folder = importlib.import_module("label_quality"), options.shared / "data" / "labels"
    lines = []
    for name, kind, job, labels in pd.read_csv(folder / "jobs.csv").query("kind == 'amounts'").to_numpy():
        table = pd.read_csv(folder / f"{name}.csv.gz")
        for seed in range(FIRST_SEED, FIRST_SEED + options.draws):
            problem = peers.make_problem(table, kind, job, labels, seed)
            for distribution in ["auto", "normal", "poisson", "tweedie"]:
                lines.append({"table": name, "job": job} | measure(problem, distribution, seed))
    print(pd.DataFrame(lines).groupby(["table", "job"], sort=False).mean().round(3).to_string())


if __name__ == "__main__":
    main()
