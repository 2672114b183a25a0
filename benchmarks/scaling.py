"""A default fit with ten times the rows, columns, classes or tasks, and with a second thread.

    python benchmarks/scaling.py [--only rows tasks]

Each fit runs in a process of its own. Memory is how far its peak rises once the libraries and the data are
loaded. `table_sizes.py` has levels, text and sparse rows.
"""

import argparse
import itertools
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

import sidelight as sl
from measure import hold_peers_to, peak_megabytes, report, seconds

USUAL = {"rows": 4000, "columns": 10, "classes": 2, "tasks": 40}
LABELS = 800
SIZES = {
    "rows": [4000, 40_000, 400_000],
    "columns": [10, 100, 1000],
    "classes": [2, 20, 200],
    "tasks": [10, 100, 1000],
}


def fit(job: str, threads: int, rows: int, columns: int, classes: int, tasks: int) -> tuple[float, float]:
    """Seconds and megabytes. The labels are in the first fifth of the tasks."""
    warnings.simplefilter("ignore")
    rng, task = np.random.default_rng(0), np.arange(rows) * tasks // rows
    x = rng.standard_normal((rows, columns), np.float32)
    x[:, :5] += rng.normal(0, 0.5, (tasks, 5))[task]
    cause = x[:, :5].sum(axis=1) + rng.normal(size=rows)
    y, labelled = np.full(rows, np.nan), rng.choice(rows // 5, LABELS, replace=False)
    y[labelled] = cause[labelled].argsort().argsort() * classes // LABELS
    extra = {"task": task} if job == "tasks" else {"side": rng.normal(cause[:, None], 1, (rows, 3))}
    model = (sl.TaskClassifier if job == "tasks" else sl.SideClassifier)(n_jobs=threads)
    before = peak_megabytes()
    return seconds(lambda: model.fit(x, y, **extra)), peak_megabytes() - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=SIZES, default=list(SIZES))
    hold_peers_to(1)
    gains = []
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for name, job in itertools.product(parser.parse_args().only, ["side", "tasks"]):
            if (name, job) == ("tasks", "side"):
                continue
            shapes = [USUAL | {name: size} for size in SIZES[name]]
            two, one = (
                np.array([pool.submit(fit, job, threads, **shape).result() for shape in shapes])
                for threads in (2, 1)
            )
            gains += list((one[:, 0] / two[:, 0])[one[:, 0] > 1])
            print(f"{job}, {name} {SIZES[name]}: one thread takes {one[:, 0].round(1)} s")
            for measure, values in zip(("time", "memory"), two.T, strict=True):
                report(
                    f"  {measure}: the larger ratio",
                    max(values[1:] / values[:-1]),
                    "<= 12",
                    f"{values.round(1)}",
                )
    report(
        "two threads over one, above a second: median", np.median(gains), ">= 1.6", f"least {min(gains):.2f}"
    )


if __name__ == "__main__":
    main()
