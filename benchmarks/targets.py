"""Several targets: what do they gain from each other, and what does one fit save?

    python benchmarks/targets.py [--draws 10]

The jobs and the loss are those of `peers/label_quality.py`, on other draws than its own. `apart` fits each
target alone, and `as_side` gives each the others as side data, whether or not they have more labels.
"""

import importlib
import sys
import time
import warnings
from typing import Any

import numpy as np
import pandas as pd

import sidelight as sl
from measure import table_arguments

# The peer's script has the draws below this one.
FIRST_SEED = 5


def with_others_as_side(peers: Any, problem: Any, seed: int) -> np.ndarray:
    answers = []
    for name in problem.given.columns[: problem.scored]:
        side = pd.concat([problem.side, problem.given.drop(columns=name)], axis=1)
        labels = problem.given[name].to_numpy()
        answers.append(peers.fitted(peers.replace(problem, side=side), labels, problem.kind == "tags", seed))
    return np.column_stack(answers)


def losses(peers: Any, problem: Any, seed: int) -> dict[str, float]:
    found = {"together": peers.ours(problem, seed)["loss"]}
    for name, fit in [
        ("apart", lambda *given: peers.separately(*given[1:])),
        ("as_side", with_others_as_side),
    ]:
        start = time.process_time()
        found[name] = problem.scores(fit(peers, problem, seed))["loss"]
        found[f"{name}_seconds"] = time.process_time() - start
    return found


def share_of_time(X: pd.DataFrame, known: int) -> float:
    """The time of one fit of ten targets that have so many labels, over that of ten fits."""
    y = np.random.default_rng(0).normal(size=(len(X), 10))
    y[known:] = np.nan
    start = time.process_time()
    sl.SideRegressor(n_jobs=1).fit(X, y)
    middle = time.process_time()
    for labels in y.T:
        sl.SideRegressor(n_jobs=1).fit(X, labels)
    return (middle - start) / (time.process_time() - middle)


def main() -> None:
    options = table_arguments(__doc__, draws=10).parse_args()
    sys.path.append(str(options.shared / "peers"))
    warnings.simplefilter("ignore")
    peers, data = importlib.import_module("label_quality"), options.shared / "data"
    reviews = pd.read_csv(data / "clothing_reviews.csv.gz", nrows=10_000).filter(regex="text")
    houses = pd.read_csv(data / "tables" / "ames_price.csv.gz").filter(regex="^x_")
    for name, X in [("reviews", reviews), ("ames_price", houses)]:
        print(f"{name}: ten targets take {share_of_time(X, 100):.2f} of the time of ten fits", flush=True)

    lines = []
    for name, kind, job, labels in (
        pd.read_csv(data / "labels" / "jobs.csv").query("kind != 'amounts'").to_numpy()
    ):
        table = pd.read_csv(data / "labels" / f"{name}.csv.gz")
        for seed in range(FIRST_SEED, FIRST_SEED + options.draws):
            problem = peers.make_problem(table, kind, job, labels, seed)
            lines.append({"table": name, "job": job} | losses(peers, problem, seed))
    print(pd.DataFrame(lines).groupby(["table", "job"], sort=False).mean().round(3).to_string())


if __name__ == "__main__":
    main()
