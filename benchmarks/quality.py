"""The table of real data sets in docs/results.md: Sidelight's defaults beside the peers.

    python benchmarks/quality.py [--only heart landmine]

The splits, seeds and peers are those of the scripts in the folder `peers`, which lies beside `data`.
"""

import argparse
import importlib
import sys
from pathlib import Path
from typing import Any

# The data set, and the arguments of the peers' `compare`.
SIDE: list[tuple[str, dict[str, Any]]] = [
    ("pendigits_writers", {"labels": 50}),
    ("heart_cleveland", {"labels": 30}),
    ("pm25_cities", {"labels": 100, "regression": True}),
    ("air_quality", {"labels": 30, "regression": True}),
    ("har_subjects", {"labels": 30}),
]
TASKS: list[tuple[str, dict[str, Any]]] = [
    ("pendigits_writers", {"k": 5}),
    ("har_subjects", {"k": 5}),
    ("mnist_writers", {"k": 20}),
    ("landmine", {"k": 5}),
    ("gas_drift", {"k": 3}),
    ("school", {"k": 12}),
    ("parkinsons", {"k": 10, "regression": True}),
    ("pendigits_writers", {"k": 2}),
    ("pendigits_writers", {"k": 2, "side": True}),
]
JOBS = {
    "side": (SIDE, "side_quality", {"regression": False, "draws": 10}),
    "tasks": (TASKS, "task_quality", {"active": False, "draws": 5}),
}
# Peers that use more than the labelled rows as they are.
HELPED = ("direct-by-hand", "spreading", "centred")


def row(name: str, given: dict[str, Any], scores: dict[str, float]) -> str:
    def best(names: list[str]) -> str:
        winner = max(names, key=scores.__getitem__)
        return f"{scores[winner]:.3f} ({winner})"

    labels = f"{given['labels']} rows" if "labels" in given else f"{given['k']} tasks"
    labels += ", with side data" * given.get("side", False)
    peers = [name for name in scores if not name.startswith("sidelight")]
    plain = [name for name in peers if not name.startswith(HELPED)]
    cells = (
        name,
        labels,
        best(plain),
        best(peers),
        f"{scores['sidelight']:.3f}",
        f"{scores['sidelight-seconds']:.1f}",
    )
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--shared", type=Path, default=Path(__file__).parents[2] / "shared")
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--only", nargs="+", default=[""], help="the starts of data sets' names")
    options = parser.parse_args()
    sys.path.append(str(options.shared / "peers"))
    sys.dont_write_bytecode = True
    print(
        "| Data | Labelled | Best plain peer | Best peer | Sidelight | Seconds a fit |\n" + "|---" * 6 + "|"
    )
    for studies, script, usual in map(JOBS.__getitem__, options.jobs):
        compare = importlib.import_module(script).compare
        for name, given in studies:
            if name.startswith(tuple(options.only)):
                scores = compare(str(options.shared / "data" / f"{name}.csv.gz"), **usual | given)
                print(row(name, given, scores), flush=True)


if __name__ == "__main__":
    main()
