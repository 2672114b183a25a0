"""The default classifier on the handwritten characters, with the pen's path as side data.

    python benchmarks/characters_auto.py [--labels 2 5] [--runs 3]

The images are drawn by `characters.py` in the folder `peers`, which lies beside `data`.
"""

import argparse
import importlib
import sys
import time
from pathlib import Path

import numpy as np

import sidelight as sl
from measure import report

IMAGES_PER_LETTER = 100
TARGETS = {2: ">= 0.78", 5: ">= 0.82"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--shared", type=Path, default=Path(__file__).parents[2] / "shared")
    parser.add_argument("--labels", type=int, nargs="+", default=list(TARGETS), help="for each letter")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    sys.path.append(str(options.shared / "peers"))
    sys.dont_write_bytecode = True
    load, path = (
        importlib.import_module("characters").load,
        options.shared / "data" / "character_trajectories.csv.gz",
    )
    draws = {seed: load(path, seed) for seed in range(options.first_seed, options.first_seed + options.runs)}
    for labels in options.labels:
        scores, start = [], time.perf_counter()
        for seed, (train, test) in draws.items():
            y = np.where(np.arange(len(train.letters)) % IMAGES_PER_LETTER < labels, train.letters, np.nan)
            model = sl.SideClassifier(random_state=seed).fit(train.images, y, side=train.strokes)
            scores.append(model.score(test.images, test.letters))
        detail = f"runs {np.round(scores, 3)}; {(time.perf_counter() - start) / options.runs:.0f} s a fit"
        report(f"accuracy, {labels} labels a letter", float(np.mean(scores)), TARGETS.get(labels, ""), detail)


if __name__ == "__main__":
    main()
