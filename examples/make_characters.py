"""Make the file that `sidelight reproduce characters --data` reads, from UCI's "Character Trajectories".

    python examples/make_characters.py mixoutALL_shifted.mat character_trajectories.csv.gz

Download that data set (number 175, CC BY 4.0, by Ben H. Williams) from the UCI Machine Learning Repository,
and unpack its MATLAB file. The table gets a row for each tick of each letter.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import loadmat


def convert(source: Path, target: Path) -> None:
    contents = loadmat(source, simplify_cells=True)
    names, labels = contents["consts"]["key"], contents["consts"]["charlabels"]
    letters = []
    # Each letter is three rows of ticks. MATLAB counts the labels from 1.
    for sample, (ticks, label) in enumerate(zip(contents["mixout"], labels, strict=True)):
        columns = dict(zip(("vx", "vy", "force"), ticks, strict=True))
        letters.append(
            pd.DataFrame(
                {
                    "sample": sample,
                    "character": names[int(label) - 1],
                    "t": np.arange(ticks.shape[1]),
                    **columns,
                }
            )
        )
    pd.concat(letters).round(5).to_csv(target, index=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path)
    convert(**vars(parser.parse_args()))
