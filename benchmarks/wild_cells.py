"""What does a wild value in 1% of the numeric input cells cost? Training and test rows get them alike.

    python benchmarks/wild_cells.py [--draws 10]

The draws are those of `peers/table_quality.py`. A score is accuracy or R², and a cost is in points of it.
"""

import argparse
import importlib
import sys
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from measure import report

JOBS = [
    ("pendigits_writers", "side", 50),
    ("har_subjects", "side", 100),
    ("pm25_cities", "side", 100),
    ("tables/lending_rate", "side", 100),
    ("tables/ames_price", "side", 100),
    ("pendigits_writers", "tasks", 5),
    ("har_subjects", "tasks", 5),
    ("gas_drift", "tasks", 3),
    ("tables/lending_rate", "tasks", 8),
]


def spoiled(inputs: Any, rng: np.random.Generator) -> Any:
    """Half of the wild cells are 9999, and the others 1,000 to a billion times their column's range."""
    numbers = inputs.select_dtypes("number").astype(float)
    far = rng.choice([-1, 1], numbers.shape) * 10 ** rng.uniform(3, 9, numbers.shape)
    far *= (numbers.max() - numbers.min()).clip(lower=1).to_numpy()
    wild = np.where(rng.random(numbers.shape) < 0.5, 9999, far)
    return inputs.assign(**numbers.mask(rng.random(numbers.shape) < 0.01, wild))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--shared", type=Path, default=Path(__file__).parents[2] / "shared")
    parser.add_argument("--draws", type=int, default=10)
    options = parser.parse_args()
    sys.path.append(str(options.shared / "peers"))
    sys.dont_write_bytecode = True
    warnings.simplefilter("ignore")
    peers = importlib.import_module("table_quality")

    def score(draw: Any, seed: int) -> float:
        answer = peers.ours(draw, seed, -1)
        if draw.regression:
            return float(1 - draw.loss(answer))
        return float(np.mean(answer.argmax(1) == draw.labels[draw.tested]))

    for name, job, labels in JOBS:
        table, scores = pd.read_csv(options.shared / "data" / f"{name}.csv.gz"), []
        for seed in range(options.draws):
            draw = peers.make_draw(table, job, labels, seed)
            wild = replace(draw, x=spoiled(draw.x, np.random.default_rng(seed)))
            scores.append((score(draw, seed), score(wild, seed)))
        before, after = np.mean(scores, axis=0)
        report(f"{name}, {job}", 100 * (before - after), "<= 1", f"{before:.3f} to {after:.3f}")


if __name__ == "__main__":
    main()
