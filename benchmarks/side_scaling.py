"""Do time and memory grow in line with the rows? "auto", a pair pattern and propagation, at two sizes.

    python benchmarks/side_scaling.py [--rows 100000 1000000]

Each fit runs in a process of its own. Memory is the growth of its peak beyond the generated data.
"""

import argparse
import json
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

import sidelight as sl
from measure import peak_megabytes

COLUMNS, SIDE_COLUMNS, LABELS, TEST_ROWS = 20, 4, 200, 5000
MODELS = {
    "auto": {},
    "similarity": {"pattern": "similarity", "procedure": "decoupled", "encoder": sl.encoders.Dense([32, 8])},
    "propagation": {"pattern": "propagation", "encoder": "linear"},
}


def measure(name: str, rows: int) -> dict[str, float]:
    rng = np.random.default_rng(0)
    x = rng.standard_normal((rows + TEST_ROWS, COLUMNS), np.float32)
    causes = x @ rng.standard_normal((COLUMNS, SIDE_COLUMNS), np.float32)
    side, truth = causes + 0.3 * rng.standard_normal(causes.shape, np.float32), causes.argmax(1)
    y = np.where(np.arange(rows) < LABELS, truth[:rows], np.nan)
    before, start = peak_megabytes(), time.perf_counter()
    model = sl.SideClassifier(**MODELS[name]).fit(x[:rows], y, side=side[:rows])
    return {
        "seconds": time.perf_counter() - start,
        "megabytes": peak_megabytes() - before,
        "accuracy": model.score(x[rows:], truth[rows:]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, nargs=2, default=[100_000, 1_000_000])
    parser.add_argument("--only", nargs="+", choices=MODELS)
    args = parser.parse_args()
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for name in args.only or MODELS:
            few, many = (pool.submit(measure, name, rows).result() for rows in args.rows)
            figures = {key: [round(few[key], 3), round(many[key], 3)] for key in few}
            ratios = {f"{key} ratio": round(many[key] / few[key], 1) for key in ("seconds", "megabytes")}
            print(json.dumps({"model": name, "rows": args.rows, **figures, **ratios}), flush=True)


if __name__ == "__main__":
    main()
