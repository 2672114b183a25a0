"""Time, memory and file size of default fits on small tables, and what `assess` and `demo` cost.

    python benchmarks/small_jobs.py [--threads 2]

Each fit runs in a process of its own. Memory is how far its peak rises once the libraries and the data are
loaded.
"""

import subprocess
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

import sidelight as sl
from measure import arguments, best_in_turns, hold_peers_to, peak_megabytes, report, seconds


def tasks(count: int, rows: int, columns: int, labelled: int) -> tuple[Any, Any, Any]:
    """Tasks that differ in their inputs' means and in their slopes. The first few are `labelled`."""
    rng, task = np.random.default_rng(0), np.repeat(np.arange(count), rows)
    x = (rng.normal(size=(len(task), columns)) + 0.5 * rng.normal(size=(count, columns))[task]).astype("f4")
    slopes = 1 + 0.5 * rng.normal(size=(count, 3))
    cause = np.sum(x[:, :3] * slopes[task], axis=1) + rng.normal(size=len(task))
    return x, np.where(task < labelled, cause > 0, np.nan), task


def fit(shape: tuple[int, int, int, int], threads: int) -> tuple[float, float, float]:
    """Seconds, megabytes of memory, and megabytes of file."""
    warnings.simplefilter("ignore")
    (x, y, task), model = tasks(*shape), sl.TaskClassifier(n_jobs=threads)
    before = peak_megabytes()
    time = seconds(lambda: model.fit(x, y, task=task))
    memory = peak_megabytes() - before
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model.safetensors"))
        return time, memory, path.stat().st_size / 1e6


def assess_over_fit(threads: int) -> None:
    x, y, task = tasks(100, 20, 5, 10)
    rng, row = np.random.default_rng(1), np.arange(len(x))
    side, few = x[:, :3] + rng.normal(0, 0.3, (len(x), 3)), np.where(row < 200, y, np.nan)
    for name, model, labels, extra in [
        ("tasks", sl.TaskClassifier(n_jobs=threads), y, {"task": task}),
        ("side data", sl.SideClassifier(n_jobs=threads), few, {"side": side}),
    ]:
        works = [
            lambda m=model, y=labels, extra=extra: seconds(lambda: sl.assess(m, x, y, **extra)),
            lambda m=model, y=labels, extra=extra: seconds(lambda: m.fit(x, y, **extra)),
        ]
        assessing, fitting = best_in_turns(works, rounds=2)
        report(
            f"assess with {name} and 200 labels, in fits", assessing / fitting, "<= 5", f"{assessing:.2g} s"
        )


# Tasks, rows in each, columns and labelled tasks; then the targets for time, memory and the file.
CASES = [
    ((300, 20, 5, 30), ("<= 1", "<= 100", "")),
    ((300, 20, 5, 300), ("<= 1", "<= 100", "")),
    ((3000, 20, 5, 300), ("", "", "<= 3")),
    ((3000, 20, 5, 3000), ("", "", "<= 3")),
    ((10_000, 2, 5, 1000), ("<= 5", "", "")),
    ((10_000, 2, 5, 10_000), ("<= 5", "", "")),
    ((20, 100, 10_000, 2), ("", "", "")),
]


def main() -> None:
    threads = arguments(__doc__).parse_args().threads
    hold_peers_to(threads)
    warnings.simplefilter("ignore")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for shape, targets in CASES:
            print("{} tasks of {} rows and {} columns, {} labelled".format(*shape))
            figures = pool.submit(fit, shape, threads).result()
            for name, figure, target in zip(("seconds", "MB", "MB of file"), figures, targets, strict=True):
                report(f"  {name}", figure, target)
    assess_over_fit(threads)
    demo = ["sidelight", "demo", "--no-report", "--n-jobs", str(threads)]
    report(
        "demo, seconds",
        min(seconds(lambda: subprocess.run(demo, capture_output=True, check=True)) for _ in range(3)),
    )


if __name__ == "__main__":
    main()
