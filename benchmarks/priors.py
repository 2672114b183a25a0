"""Would the candidates for side data do better under fitted priors than under the equal ones that they have?

    python benchmarks/priors.py [--draws 4] [--cache FOLDER] [--only ames heart]

A fitted prior is the share of the ensemble that it earns when fresh rows choose, as a mean over data
sets, where an equal share is 1. For each data set in turn, priors from the others are then held against
equal ones. The draws start at 100, so they are none of those in the manual.
"""

import argparse
import importlib
import sys
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import evidence
import quality
import sidelight as sl
from sidelight import _native
from sidelight._tables import as_table

FIRST_SEED = 100
read = cache(pd.read_csv)


class Draw(NamedTuple):
    """Rows to fit, some with labels, and fresh ones."""

    x: Any
    y: Any
    side: Any
    fresh_x: Any
    fresh_y: Any
    regression: bool


def of_table(path: Path, labels: int, seed: int) -> Draw:
    draw = importlib.import_module("table_quality").make_draw(read(path), "side", labels, seed)
    y, seen, fresh = np.where(draw.known, draw.labels, np.nan), draw.seen, draw.tested
    return Draw(draw.x[seen], y[seen], draw.side[seen], draw.x[fresh], draw.labels[fresh], draw.regression)


def of_numbers(path: Path, given: dict[str, Any], seed: int) -> Draw:
    peers, rng = importlib.import_module("side_quality"), np.random.default_rng(seed)
    table, regression = peers.split(read(path), rng), given.get("regression", False)
    x, side = (table.filter(regex=start).to_numpy(float) for start in ("^x_", "^c_"))
    truth = table.label.to_numpy(float) if regression else pd.factorize(table.label, sort=True)[0]
    rows = len(table) * 2 // 3
    known = np.isin(np.arange(rows), peers.draw_labelled(truth[:rows], given["labels"], regression, rng))
    return Draw(
        x[:rows], np.where(known, truth[:rows], np.nan), side[:rows], x[rows:], truth[rows:], regression
    )


def of_characters(path: Path, seed: int) -> Draw:
    train, test = importlib.import_module("characters").load(path, seed)
    y = np.where(np.arange(len(train.letters)) % 100 < 2, train.letters, np.nan)
    return Draw(train.images, y, train.strokes, test.images, test.letters, False)


def generated(make: Callable[[Any], evidence.Study], seed: int) -> Draw:
    x, y, side, labels, regression = make(np.random.default_rng(seed))
    rows = len(y) - evidence.TEST_ROWS
    known = np.where(np.arange(rows) < labels, y[:rows], np.nan)
    return Draw(x[:rows], known, side[:rows], x[rows:], y[rows:], regression)


def jobs(data: Path, draws: int) -> Iterator[tuple[str, str, Callable[[int], Draw], int]]:
    """Each job's data set, its name, what draws it, and how often. Cheap ones are drawn more often."""
    for job in read(data / "tables" / "jobs.csv").query("job == 'side'").itertuples():
        make = partial(of_table, data / "tables" / f"{job.table}.csv.gz", job.labels)
        yield job.table, f"{job.table}-{job.labels}", make, draws if job.labels < 1000 else -(-draws // 2)
    for name, given in quality.SIDE:
        yield name, f"{name}-numbers", partial(of_numbers, data / f"{name}.csv.gz", given), 2 * draws
    for make in (evidence.projected, evidence.useful):
        yield make.__name__, f"{make.__name__}-generated", partial(generated, make), 10 * draws
    yield "characters", "characters-images", partial(of_characters, data / "character_trajectories.csv.gz"), 1


def trial(folder: Path | None, name: str, make: Callable[[int], Draw], seed: int) -> str:
    if (path := folder and folder / f"{name}.{seed}.json") and path.exists():
        return path.read_text()
    draw = make(seed)
    model = (sl.SideRegressor if draw.regression else sl.SideClassifier)(random_state=seed)
    scorable = np.isin(draw.fresh_y, draw.y) | draw.regression
    fresh = as_table(draw.fresh_x[scorable]), model._labels(draw.fresh_y[scorable].astype(float))[0]
    data = model._data(draw.x, draw.y, side=draw.side)[0]
    found = _native.try_candidates(data, fresh, draw.regression, model._job(fitting=True))
    if path:
        path.write_text(found)
    return found


def priors(earned: dict[str, list[dict[str, float]]]) -> dict[str, float]:
    """One imagined data set, on which all candidates do alike, keeps each prior above 0."""
    means = defaultdict(list)
    for trials in earned.values():
        for role, mean in pd.DataFrame(trials).mul([len(one) for one in trials], axis=0).mean().items():
            means[role].append(mean)
    return {role: (1 + sum(values)) / (1 + len(values)) for role, values in means.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--shared", type=Path, default=Path(__file__).parents[2] / "shared")
    parser.add_argument("--draws", type=int, default=4)
    parser.add_argument("--cache", type=Path, help="a folder that keeps the trials between runs")
    parser.add_argument("--only", nargs="+", default=[""], help="parts of the jobs' names")
    options = parser.parse_args()
    sys.path.append(str(options.shared / "peers"))
    sys.dont_write_bytecode = True
    warnings.simplefilter("ignore")

    trials = defaultdict(list)
    with ThreadPoolExecutor(2) as pool:
        for data, name, make, draws in jobs(options.shared / "data", options.draws):
            if any(part in name for part in options.only):
                seeds = range(FIRST_SEED, FIRST_SEED + draws)
                trials[data] += pool.map(partial(trial, options.cache, name, make), seeds)
    earned = {data: [dict(_native.earned_shares(one)) for one in own] for data, own in trials.items()}

    print("Loss under priors from the other data sets, over that under equal priors")
    ratios = {}
    for data, own in trials.items():
        others = priors({name: shares for name, shares in earned.items() if name != data})
        pairs = [
            [_native.loss_with_priors(one, [table.get(role, 1) for role in shares]) for table in (others, {})]
            for one, shares in zip(own, earned[data], strict=True)
        ]
        ratios[data] = np.exp(np.mean([np.log(derived / equal) for derived, equal in pairs]))
        print(f"{data:<20}{ratios[data]:.3f}")
    print(f"{'geometric mean':<20}{np.exp(np.mean(np.log(list(ratios.values())))):.3f}\n")
    for role, prior in sorted(priors(earned).items()):
        print(f"{prior:5.2f}  {role}")


if __name__ == "__main__":
    main()
