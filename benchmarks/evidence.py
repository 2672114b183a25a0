"""Can `assess` be trusted? Its verdicts and intervals on data whose truth is known.

    python benchmarks/evidence.py [--sets 100] [--only noise walk]

For each kind of data it prints how often the verdict is "helps", how often the 90% intervals hold the
true gain and the true score, how often that is worse than its interval, and the mean score of "auto" and of
the plain model. The truth is measured on 2,000 fresh rows, with models fitted to all labels. The walk is
tested on other walks, which no interval covers.
"""

import argparse
import json
import warnings
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import get_scorer

import sidelight as sl

TEST_ROWS = 2000
Array = np.ndarray
Random = np.random.Generator


class Study(NamedTuple):
    """The last TEST_ROWS rows are for testing, and the first `labels` have a label."""

    x: Array
    y: Array
    side: Array
    labels: int
    regression: bool = False


def ordinary(rng: Random) -> Study:
    """A table of any size, with a straight or curved signal, and two classes, four, or a number."""
    rows, columns = rng.choice([300, 600]) + TEST_ROWS, rng.choice([5, 10, 30])
    x = rng.normal(size=(rows, columns))
    outputs = rng.choice([1, 2, 4])
    hidden = x @ rng.normal(size=(columns, 4)) / np.sqrt(columns)
    signal = hidden + rng.choice([0, 1]) * np.sin(2 * np.roll(hidden, 1, axis=1))
    noisy = signal + 0.5 * rng.normal(size=signal.shape)
    y = noisy[:, 0] if outputs == 1 else noisy[:, :outputs].argmax(1)
    return Study(
        x, y, rng.normal(size=(rows, rng.choice([1, 3, 10]))), rng.choice([30, 50, 100]), outputs == 1
    )


def clustered(rng: Random) -> Study:
    """Each class is a few long, thin clusters, which unlabelled rows reveal. The side data is noise."""
    rows, classes = 600 + TEST_ROWS, rng.choice([2, 4])
    cluster = rng.integers(8, size=rows)
    starts, directions = rng.normal(size=(2, 8, 6))
    along = rng.uniform(-1.5, 1.5, size=(rows, 1))
    x = starts[cluster] + along * directions[cluster] + 0.15 * rng.normal(size=(rows, 6))
    return Study(x, cluster % classes, rng.normal(size=(rows, 3)), rng.choice([30, 50]))


def projected(rng: Random) -> Study:
    """The side data is a projection of the inputs, in directions that the label does not depend on."""
    rows, columns = 600 + TEST_ROWS, rng.choice([10, 30])
    x = rng.normal(size=(rows, columns))
    turned = x @ np.linalg.qr(rng.normal(size=(columns, columns)))[0]
    signal, regression = turned[:, 0] + 0.5 * rng.normal(size=rows), rng.random() < 1 / 3
    y = signal if regression else (signal > 0).astype(int)
    return Study(x, y, turned[:, 1 : 1 + rng.choice([1, 3, 5])], rng.choice([30, 50, 100]), regression)


def useful(rng: Random) -> Study:
    """The side data is the label's two causes, with noise."""
    rows, columns = 600 + TEST_ROWS, rng.choice([10, 30])
    x = rng.normal(size=(rows, columns))
    causes = x @ rng.normal(size=(columns, 2)) / np.sqrt(columns)
    signal, regression = causes.sum(1) + 0.5 * rng.normal(size=rows), rng.random() < 1 / 3
    side = causes + rng.choice([0.2, 1]) * rng.normal(size=causes.shape)
    return Study(
        x, signal if regression else (signal > 0).astype(int), side, rng.choice([30, 50, 100]), regression
    )


def walk(rng: Random) -> Study:
    """The walk experiment: 200 labelled rows, with the noisy position as side data."""
    states = rng.normal(size=(1 + TEST_ROWS // 200, 200, 50)).cumsum(1)
    while not 0.1 <= np.mean(states[0, :, 0] > 0) <= 0.9:
        states[0] = rng.normal(size=(200, 50)).cumsum(0)
    states = states.reshape(-1, 50)
    x = states @ np.linalg.qr(rng.normal(size=(50, 50)))[0]
    return Study(x, (states[:, 0] > 0).astype(int), states[:, :1] + 0.05 * rng.normal(size=(len(x), 1)), 200)


@cache
def read(path: Path) -> pd.DataFrame:
    return pd.read_csv(path)


def pendigits(folder: Path, rng: Random) -> Study:
    """4,000 images with their pen paths, and 100 labels."""
    table = read(folder / "pendigits_writers.csv.gz").sample(4000 + TEST_ROWS, random_state=rng)
    x, side = (table.filter(regex=start).to_numpy(float) for start in ("^x_", "^c_"))
    return Study(x, table.label.to_numpy(), side, 100)


def measure(study: Study, seed: int, jobs: int | None) -> dict[str, float]:
    x, y, side = (values[:-TEST_ROWS] for values in study[:3])
    y = np.where(np.arange(len(y)) < study.labels, y, np.nan)
    kind = sl.SideRegressor if study.regression else sl.SideClassifier
    found = sl.assess(kind(random_state=seed, n_jobs=jobs), x, y, side=side, details=False)
    plain = kind("none", random_state=seed, n_jobs=jobs).fit(x, y)
    test_x, test_y = study.x[-TEST_ROWS:], study.y[-TEST_ROWS:]

    known = study.regression | np.isin(test_y, y)
    score = partial(get_scorer(found.scoring), X=test_x[known], y_true=test_y[known])
    true_score = score(found.model)
    true_gain, (low, high) = true_score - score(plain), found.interval
    least, most = found.comparisons[0]["score_interval"]
    return {
        "helps": found.verdict == "helps",
        "hurts": found.verdict == "hurts",
        "covered": low - 1e-6 <= true_gain <= high + 1e-6,
        "score covered": least <= true_score <= most,
        "score worse": true_score < least,
        "auto": found.model.score(test_x, test_y),
        "plain": plain.score(test_x, test_y),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared" / "data")
    parser.add_argument("--sets", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--only", nargs="+")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    kinds: dict[str, Callable[[Random], Study]] = {
        "noise": ordinary,
        "clusters": clustered,
        "projection": projected,
        "useful": useful,
        "walk": walk,
        "pendigits": partial(pendigits, args.data),
    }
    for name in args.only or kinds:
        seeds = range(args.first_seed, args.first_seed + args.sets)
        found = [measure(kinds[name](np.random.default_rng(seed)), seed, args.jobs) for seed in seeds]
        print(
            json.dumps({"data": name, "sets": args.sets, **pd.DataFrame(found).mean().round(3)}), flush=True
        )


if __name__ == "__main__":
    main()
