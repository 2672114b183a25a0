"""Time and memory of a default fit on sparse rows, many levels and text, and with ten times as much of each.

    python benchmarks/table_sizes.py [--only sparse levels]

Each fit runs in a process of its own, under a cap of 6 GB. Memory is its peak, the interpreter included.
"""

import argparse
import resource
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

import sidelight as sl
from measure import peak_megabytes, report

CAP, LABELS, TASK_ROWS = 6 << 30, 200, 50


def zipf(rng: np.random.Generator, values: int, shape: tuple[int, int]) -> Any:
    """Whole numbers below `values`, as common as the words of a language."""
    return (values ** rng.random(shape)).astype(np.int64) - 1


def tf_idf(rng: np.random.Generator, rows: int, columns: int) -> tuple[Any, Any]:
    words = zipf(rng, columns, (rows, 60))
    counts = sparse.csr_array(
        (np.ones(words.size), (np.arange(words.size) // 60, words.ravel())), (rows, columns)
    )
    X = normalize(counts * np.log(rows / (1 + (counts > 0).sum(axis=0))))
    return X, X @ rng.normal(size=columns)


def categories(rng: np.random.Generator, rows: int, columns: int, levels: int) -> tuple[Any, Any]:
    codes = rng.integers(levels, size=(rows, columns))
    X = pd.DataFrame({f"x{at}": pd.Categorical(column) for at, column in enumerate(codes.T)})
    return X, rng.normal(size=levels)[codes[:, :2]].sum(axis=1)


def text(rng: np.random.Generator, rows: int) -> tuple[Any, Any]:
    spellings = np.array(["".join(word) for word in rng.choice(list("abcdefghiklmnoprstu"), (20_000, 6))])
    words = zipf(rng, len(spellings), (rows, 40))
    X = pd.DataFrame({"text": [" ".join(row) for row in spellings[words]]})
    return X, rng.normal(size=len(spellings))[words].sum(axis=1)


# What makes the table, its arguments, and those that then grow tenfold, one at a time.
CASES: dict[str, tuple[Callable[..., tuple[Any, Any]], dict[str, int], list[str]]] = {
    "sparse": (tf_idf, {"rows": 2000, "columns": 50_000}, ["rows", "columns"]),
    "levels": (categories, {"rows": 20_000, "columns": 5, "levels": 300}, ["rows", "columns", "levels"]),
    "text": (text, {"rows": 3000}, ["rows"]),
}


def measure(case: str, sizes: dict[str, int], model: str) -> tuple[float, float]:
    resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP))
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(0)
    X, cause = CASES[case][0](rng, **sizes)
    row = np.arange(len(cause))
    y, side = np.where(row < LABELS, cause > np.median(cause), np.nan), rng.normal(cause, 0.3 * cause.std())
    fits = {
        "side": lambda: sl.SideClassifier().fit(X, y, side=side),
        "tasks": lambda: sl.TaskClassifier().fit(X, y, task=row // TASK_ROWS),
        "peer": lambda: LogisticRegression().fit(X[:LABELS], y[:LABELS]),
    }
    start = time.perf_counter()
    fits[model]()
    return time.perf_counter() - start, peak_megabytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=CASES)
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for case in parser.parse_args().only or CASES:
            _, sizes, growing = CASES[case]
            if is_sparse := case == "sparse":
                seconds, megabytes = pool.submit(measure, case, sizes, "peer").result()
                report(
                    "sparse, logistic regression on the labels: seconds", seconds, "", f"{megabytes:.0f} MB"
                )
            for model in ("side", "tasks"):
                seconds, megabytes = pool.submit(measure, case, sizes, model).result()
                report(f"{case}, {model}: seconds", seconds, "<= 10" * is_sparse, str(sizes))
                report(f"{case}, {model}: MB", megabytes, "<= 500" * is_sparse)
                for name in growing:
                    more = pool.submit(measure, case, sizes | {name: 10 * sizes[name]}, model).result()
                    detail = f"{more[0]:.1f} s, {more[1]:.0f} MB"
                    ratio = max(more[0] / seconds, more[1] / megabytes)
                    report(f"  ten times the {name}: the larger ratio", ratio, "<= 10", detail)


if __name__ == "__main__":
    main()
