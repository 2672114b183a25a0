"""The table of everyday jobs in docs/results.md: Sidelight beside the best peer, and without its extra data.

    python benchmarks/tables.py [--draws 3] [--only ames hotel]

The jobs, draws and peers are those of `peers/table_suite.py`. A loss is the Brier score or the squared error,
as a share of a constant guess's.
"""

import importlib
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from measure import hold_peers_to, report, table_arguments

TARGETS = {"side": "<= 0.94", "rows": "<= 0.96", "many labels": "<= 0.99", "tasks": "<= 0.99"}
LABELS = {"side": "{} rows", "rows": "{} in every task", "tasks": "{} tasks"}


def measure(shared: Path, draws: int, name: str, job: str, labels: int) -> dict[str, Any]:
    sys.path.append(str(shared / "peers"))
    sys.dont_write_bytecode = True
    warnings.simplefilter("ignore")
    peers, path = importlib.import_module("table_quality"), shared / "data" / "tables" / f"{name}.csv.gz"
    losses, table, alone = peers.compare(path, job, labels, draws, n_jobs=1), pd.read_csv(path), []
    ours, seconds = losses.pop("sidelight"), losses.pop("cpu-seconds")
    options = {"pattern": "none"} if job == "side" else {"transfer": "pooled", "adapt": "none"}
    for seed in range(draws):
        draw = peers.make_draw(table, job, labels, seed)
        alone.append(draw.loss(peers.ours(draw, seed, 1, **options)))
    best = min(losses, key=losses.__getitem__)
    ratio, added = ours / losses[best], 1 - ours / np.mean(alone)
    cells = (name, LABELS[job].format(labels), f"{losses[best]:.3f} ({best})", f"{ours:.3f}", f"{ratio:.2f}")
    return {
        "line": f"| {' | '.join(cells)} | {added:.0%} | {seconds:.1f} |",
        "kind": "many labels" if labels >= 1000 else job,
        "ratio": ratio,
    }


def main() -> None:
    options = table_arguments(__doc__, draws=3).parse_args()
    hold_peers_to(1)
    jobs = pd.read_csv(options.shared / "data" / "tables" / "jobs.csv")
    jobs = jobs[jobs.table.str.startswith(tuple(options.only))]
    with ProcessPoolExecutor() as pool:
        found = pd.DataFrame(
            pool.map(partial(measure, options.shared, options.draws), jobs.table, jobs.job, jobs.labels)
        )
    print("| Table | Labelled | Best peer | Sidelight | Ratio | Added | CPU seconds |\n" + "|---" * 7 + "|")
    for kind, own in found.groupby("kind"):
        print(*own.line, sep="\n")
        report(
            str(kind),
            float(np.exp(np.log(own.ratio).mean())),
            TARGETS[str(kind)],
            f"worst {own.ratio.max():.3f}",
        )


if __name__ == "__main__":
    main()
