"""The published experiments at full size, beside the figures that they must reach.

    python benchmarks/published.py [--only walk circle characters]

It runs `sidelight reproduce`, which must be on the path. The tests run the same experiments at a small size.
"""

import argparse
import shlex
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from measure import report


def reproduce(name: str, flags: str) -> pd.Series:
    """The mean of each method that the flags choose, at their one size."""
    with tempfile.TemporaryDirectory() as folder:
        command = ["sidelight", "reproduce", name, *shlex.split(flags)]
        subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=True)
        return pd.read_csv(Path(folder, f"{name}.csv"), index_col="method")["mean"]


def best_logistic_on_a_walk(rng: np.random.Generator) -> float:
    """One run of the baseline in scikit-learn. A rotation changes nothing for it, so there is none."""
    walk = np.zeros((1, 1))
    while not 0.1 <= np.mean(walk[:, 0] > 0) <= 0.9:
        walk = rng.normal(size=(200, 50)).cumsum(axis=0)
    test = rng.normal(size=(25, 200, 50)).cumsum(axis=1).reshape(-1, 50)
    # The default solver stops short of the minimum here, which acts as a penalty and adds two points.
    models = (LogisticRegression(C=C, solver="newton-cholesky", tol=1e-8) for C in (1e-3, 1e-2, 0.1, 1, 2e4))
    return max(model.fit(walk, walk[:, 0] > 0).score(test, test[:, 0] > 0) for model in models)


def baseline_distance(runs: int) -> float:
    """How far the walk's logistic regression is from scikit-learn's, in standard errors of the difference."""
    found = reproduce("walk", f"--quick --at 200 --only logistic --runs {runs}").item()
    rng = np.random.default_rng(0)
    with threadpool_limits(1):
        expected = [best_logistic_on_a_walk(rng) for _ in range(runs)]
    return abs(found - np.mean(expected)) / (np.std(expected) * np.sqrt(2 / runs))


def walk() -> None:
    report("walk: baseline, standard errors from scikit-learn", baseline_distance(300), "<= 3")
    found = reproduce("walk", "--at 200 --only decoupled")
    for side, pattern in {"direct": "direct", "embedded": "multi-view", "relative": "transformation"}.items():
        report(f"walk: {side} side data", found[f"{side} side data: {pattern}, decoupled"], ">= 0.96")


def circle() -> None:
    error = reproduce("circle", "--at 50 --only transfer --only pooled")
    best = error["transfer: weighted, chosen"]
    at_random = error["transfer: weighted, random"]
    nearest = error["transfer: nearest, chosen"]
    report("circle: error, weighted and chosen", best, "<= 0.09")
    report("circle: error, weighted and random", at_random, "<= 0.155")
    report("circle: gain of choosing, when weighted", at_random - best, ">= 0")
    report("circle: gain of choosing, when nearest", error["transfer: nearest, random"] - nearest, ">= 0")
    report("circle: gain of weights over the nearest", nearest - best, ">= 0")
    report("circle: pooled, from chance", abs(error["one pooled classifier"] - 0.5), "<= 0.03")


def characters(strokes: Path) -> None:
    data = f"--data {shlex.quote(str(strokes.resolve()))}"
    # A run varies by 0.015 about 0.784. A head that is fitted without dropout gets about 0.745.
    found = reproduce("characters", f"{data} --runs 2 --at 5 --only 'clusters: multi-task, decoupled'")
    report("characters: the paper's recipe", found.item(), ">= 0.765")
    found = reproduce("characters", f"{data} --quick --at 100 --only autoencoder")
    report("characters: an autoencoder, fine-tuned", found.item(), ">= 0.3")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--shared", type=Path, default=Path(__file__).parents[2] / "shared")
    names = ["walk", "circle", "characters"]
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    options = parser.parse_args()
    if "walk" in options.only:
        walk()
    if "circle" in options.only:
        circle()
    if "characters" in options.only:
        characters(options.shared / "data" / "character_trajectories.csv.gz")


if __name__ == "__main__":
    main()
