"""Do 90% intervals and sets cover on real tables, and how narrow are they?

    python benchmarks/intervals.py [--draws 3] [--only ames hotel] [--cv-plus]

The jobs, the draws and the ridge peer are those of `peers/uncertainty.py`. A score is Winkler's, as a share
of the peer's; for sets it is their mean size. "chosen" has 40 labels from `select_rows`, and "rounds" the
same in four rounds. `--cv-plus` adds CV+ (Barber et al., 2021) around ten whole fits, on the side jobs.
"""

import importlib
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

import sidelight as sl
from measure import hold_peers_to, table_arguments

COVERAGE, CHOSEN = 0.9, 40


def winkler(ends: np.ndarray, y: np.ndarray) -> float:
    missed = np.maximum(ends[:, 0] - y, 0) + np.maximum(y - ends[:, 1], 0)
    return float(np.mean(np.ptp(ends, axis=1) + 2 / (1 - COVERAGE) * missed))


def with_chosen_labels(draw: Any, estimator: Any, rounds: int, seed: int) -> Any:
    x, side, y = draw.x[draw.seen], draw.side[draw.seen], np.full(len(draw.x), np.nan)
    for _ in range(rounds):
        given = {"y": y[draw.seen], "side": side, "estimator": estimator, "random_state": seed, "n_jobs": 1}
        rows = sl.select_rows(x, CHOSEN // rounds, **given).rows
        y[rows] = draw.labels[rows]
    return replace(draw, known=~np.isnan(y))


def cv_plus(draw: Any, model: Any, y: np.ndarray) -> np.ndarray:
    known, ends = np.flatnonzero(draw.known), []
    for _, held in KFold(10).split(known):
        kept = draw.seen & ~np.isin(np.arange(len(y)), known[held])
        model.fit(draw.x[kept], y[kept], side=draw.side[kept])
        errors = np.abs(y[known[held]] - model.predict(draw.x.iloc[known[held]]))
        ends.append(model.predict(draw.x[draw.tested])[:, None, None] + np.outer(errors, [-1, 1]))
    ordered, rank = np.sort(np.concatenate(ends, axis=1), axis=1), int(np.ceil(COVERAGE * (len(known) + 1)))
    return np.c_[ordered[:, -rank, 0], ordered[:, rank - 1, 1]]


def measure(shared: Path, name: str, job: str, labels: int, seed: int) -> dict[str, Any] | None:
    sys.path.append(str(shared / "peers"))
    sys.dont_write_bytecode = True
    warnings.simplefilter("ignore")
    peers, has_tasks = importlib.import_module("uncertainty"), job in ("tasks", "rows")
    table = pd.read_csv(shared / "data" / "tables" / f"{name}.csv.gz")
    draw = peers.make_draw(table, job if has_tasks else "side", labels, seed)
    kind = getattr(sl, ("Task" if has_tasks else "Side") + ("Regressor" if draw.regression else "Classifier"))
    model = kind(random_state=seed, n_jobs=1)
    if job in ("chosen", "rounds"):
        draw = with_chosen_labels(draw, model, 1 if job == "chosen" else 4, seed)
    y, truth = np.where(draw.known, draw.labels, np.nan), draw.labels[draw.tested]
    if job == "CV+" and not draw.regression:
        return None
    given = {"task": draw.task} if has_tasks else {"side": draw.side[draw.seen]}
    task = {"task": draw.task[draw.tested]} if has_tasks else {}
    model.fit(draw.x[draw.seen], y[draw.seen], **given)
    if not draw.regression:
        sets = model.predict_set(draw.x[draw.tested], **task)
        covered = (sets & (truth[:, None] == model.classes_)).any(axis=1).mean()
        return {"kind": "sets", "job": job, "table": name, "covered": covered, "score": sets.sum(1).mean()}
    ends = cv_plus(draw, model, y) if job == "CV+" else model.predict_interval(draw.x[draw.tested], **task)
    covered = np.mean((ends[:, 0] <= truth) & (truth <= ends[:, 1]))
    score = winkler(ends, truth) / winkler(peers.ridge_interval(draw), truth)
    return {"kind": "intervals", "job": job, "table": name, "covered": covered, "score": score}


def main() -> None:
    parser = table_arguments(__doc__, draws=3)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--cv-plus", action="store_true")
    options = parser.parse_args()
    hold_peers_to(1)
    jobs = pd.read_csv(options.shared / "data" / "tables" / "jobs.csv").query("labels < 1000")
    jobs = jobs[jobs.table.str.startswith(tuple(options.only))]
    more = [
        jobs[jobs.job == "side"].assign(job=job) for job in ["chosen", "rounds", "CV+"][: 2 + options.cv_plus]
    ]
    seeds = pd.Series(options.first_seed + np.arange(options.draws), name="seed")
    runs = pd.concat([jobs, *more]).merge(seeds, how="cross")
    with ProcessPoolExecutor() as pool:
        found = pool.map(partial(measure, options.shared), runs.table, runs.job, runs.labels, runs.seed)
        by_table = pd.DataFrame(filter(None, found)).groupby(["kind", "job", "table"]).mean()
    print(by_table.round(3).to_string(), end="\n\n")
    summary = {"covered": ("covered", "mean"), "least": ("covered", "min"), "score": ("score", "mean")}
    print(by_table.groupby(["kind", "job"]).agg(**summary).round(3).to_string())


if __name__ == "__main__":
    main()
