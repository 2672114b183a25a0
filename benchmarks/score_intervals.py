"""Do the 90% intervals of `evaluate` and `held_out_scores_` hold the true value nine times in ten?

    python benchmarks/score_intervals.py [--draws 400] [--only "rare class"]

For each kind of rows and each measure it prints the share of samples whose interval holds the value on
100,000 rows. In brackets is the median width, over that of the middle 90% of the samples' values.
"""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import sidelight as sl

Array = np.ndarray
Random = np.random.Generator
TRUTH_ROWS = 100_000
GROUP_ROWS = 15
MODEL = {"pattern": "none", "encoder": "linear", "learner": "linear", "penalty": 1e-3, "n_jobs": 1}


class Rows(NamedTuple):
    x: Array
    y: Array
    weights: Array | None = None
    groups: Array | None = None


Draw = Callable[[Random, int], Rows]


def numbers(noise: Callable[[Random, int], Array], rng: Random, rows: int) -> Rows:
    x = rng.normal(size=(rows, 1))
    return Rows(x, 2 * x[:, 0] + noise(rng, rows))


def classes(shares: list[float], distance: float, rng: Random, rows: int) -> Rows:
    """Each class has its share of the rows, and lies this far from the others."""
    y = np.searchsorted(np.cumsum(shares), (np.arange(rows) + 0.5) / rows)
    return Rows(rng.normal(size=(rows, len(shares))) + distance / np.sqrt(2) * np.eye(len(shares))[y], y)


def weighted(draw: Draw, rng: Random, rows: int) -> Rows:
    return draw(rng, rows)._replace(weights=rng.lognormal(size=rows))


def grouped(classifies: bool, rng: Random, rows: int) -> Rows:
    """Half of the noise is shared within a group."""
    groups = np.arange(rows) // GROUP_ROWS
    x = rng.normal(size=(rows, 1))
    y = 2 * x[:, 0] + rng.normal(0, 0.7, rows)[groups] + rng.normal(0, 0.7, rows)
    return Rows(x, (y > 0).astype(int) if classifies else y, groups=groups)


normal = partial(numbers, lambda rng, rows: rng.normal(size=rows))
even = partial(classes, [0.5, 0.5], 2)
# How each kind is drawn, and the rows in one sample.
KINDS: dict[str, tuple[Draw, int]] = {
    "normal errors": (normal, 300),
    "few numbers": (normal, 15),
    "long tails": (partial(numbers, lambda rng, rows: rng.standard_t(5, rows)), 60),
    "skewed errors": (partial(numbers, lambda rng, rows: rng.exponential(size=rows)), 60),
    "lognormal errors": (partial(numbers, lambda rng, rows: rng.lognormal(size=rows)), 200),
    "weighted numbers": (partial(weighted, normal), 80),
    "grouped numbers": (partial(grouped, False), 150),
    "two classes": (even, 400),
    "few classed rows": (even, 20),
    "rare class": (partial(classes, [0.98, 0.02], 2), 200),
    "nearly perfect": (partial(classes, [0.5, 0.5], 4.5), 60),
    "many classes": (partial(classes, [0.1] * 10, 3.5), 40),
    "uneven classes": (partial(classes, [0.8, 0.16, 0.04], 2.5), 100),
    "weighted classes": (partial(weighted, even), 80),
    "grouped classes": (partial(grouped, True), 150),
}


def measure(draw: Draw, rows: int, draws: int) -> dict[str, tuple[float, float]]:
    """Return each measure's coverage and relative width."""
    rng = np.random.default_rng(0)
    known = draw(rng, 3000)
    kind = sl.SideRegressor if known.y.dtype.kind == "f" else sl.SideClassifier
    model = kind(**MODEL).fit(known.x, known.y)
    many = draw(rng, TRUTH_ROWS)

    def scores(sample: Rows) -> tuple[Any, dict[str, float]]:
        """Only a fit knows of groups. Its scores are set against the truth of the model that it returns."""
        own = kind(**MODEL).fit(sample.x, sample.y, groups=sample.groups)
        return own.held_out_scores_[0], own.evaluate(many.x[::5], many.y[::5]).measures

    samples = [draw(rng, rows) for _ in range(draws)]
    if known.groups is None:
        truth = model.evaluate(many.x, many.y).measures
        pairs = [(model.evaluate(one.x, one.y, sample_weight=one.weights), truth) for one in samples]
    else:
        pairs = [scores(one) for one in samples]
    found = {}
    for name in pairs[0][0].measures:
        low, high = np.array([own.intervals[name] for own, _ in pairs]).T
        true = np.array([truth[name] for _, truth in pairs])
        errors = np.array([own.measures[name] for own, _ in pairs]) - true
        spread = max(np.ptp(np.quantile(errors, [0.05, 0.95])), 1e-9)
        found[name] = np.mean((low <= true) & (true <= high)), np.median(high - low) / spread
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--draws", type=int, default=400)
    parser.add_argument("--only", nargs="+")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in args.only or KINDS:
        found = measure(*KINDS[name], args.draws)
        cells = [f"{own} {covered:.0%} ({min(width, 99):.1f})" for own, (covered, width) in found.items()]
        print(f"{name}, {KINDS[name][1]} rows: " + ", ".join(cells), flush=True)


if __name__ == "__main__":
    main()
