"""CPU time of a default fit and prediction on the everyday jobs, over that of CatBoost's defaults.

    python benchmarks/default_fit.py [--draws 1] [--only ames hotel]

CatBoost learns from the labelled rows alone. The jobs and draws are those of `peers/table_suite.py`, and the
two take turns on one thread.
"""

import importlib
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor

from measure import hold_peers_to, report, table_arguments

TARGETS = {"side": "<= 0.22", "rows": "<= 0.12", "tasks": "<= 0.12"}


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def catboost(draw: Any) -> None:
    words = list(draw.x.select_dtypes(exclude="number"))
    x = draw.x.assign(**{name: draw.x[name].cat.codes for name in words})
    kind = CatBoostRegressor if draw.regression else CatBoostClassifier
    draw.taught(kind(cat_features=words, verbose=0, thread_count=1, allow_writing_files=False), x)


def main() -> None:
    options = table_arguments(__doc__, draws=1).parse_args()
    hold_peers_to(1)
    sys.path.append(str(options.shared / "peers"))
    sys.dont_write_bytecode = True
    warnings.simplefilter("ignore")
    peers, folder = importlib.import_module("table_quality"), options.shared / "data" / "tables"
    jobs, lines = pd.read_csv(folder / "jobs.csv"), []
    for name, job, labels in jobs[jobs.table.str.startswith(tuple(options.only))].itertuples(index=False):
        table = pd.read_csv(folder / f"{name}.csv.gz")
        for seed in range(options.draws):
            draw = peers.make_draw(table, job, labels, seed)
            theirs = cpu_seconds(partial(catboost, peers.for_peers(draw)))
            ours = cpu_seconds(partial(peers.ours, draw, seed, 1))
            lines.append({"job": job, "ratio": ours / theirs, "ours": ours})
            report(f"  {name}, {job}, {labels}", ours / theirs, detail=f"{ours:.2f} s against {theirs:.2f}")
    for job, own in pd.DataFrame(lines).groupby("job"):
        detail = f"worst {own.ratio.max():.2f}; the longest fit takes {own.ours.max():.1f} s"
        report(f"{job}: over CatBoost's time", np.exp(np.log(own.ratio).mean()), TARGETS[str(job)], detail)


if __name__ == "__main__":
    main()
