"""Predicting one row, beside scikit-learn's logistic regression; and the time for intervals and reasons."""

import time
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression, Ridge

import sidelight as sl
from measure import arguments, best_in_turns, hold_peers_to, report, seconds

ROWS, COLUMNS, CLASSES, TASKS = 2000, 20, 3, 20
CALLS, ROUNDS = 300, 7


def call_seconds(predict: Callable[[], object]) -> float:
    return timeit.timeit(predict, number=CALLS) / CALLS


def share_on_other_threads(predict: Callable[[], object]) -> float:
    """The share of the calls' processor time on any thread but the caller's, even one that has ended."""
    process, own = time.process_time(), time.thread_time()
    timeit.timeit(predict, number=10 * CALLS)
    process, own = time.process_time() - process, time.thread_time() - own
    return round(max(0.0, 1 - own / process), 3)


def compare(name: str, ours: Callable[[], object], peer: Callable[[], object]) -> None:
    our_time, peer_time = best_in_turns([partial(call_seconds, ours), partial(call_seconds, peer)], ROUNDS)
    detail = f"{our_time * 1e6:.3g} µs against {peer_time * 1e6:.3g}"
    report(f"{name}, times scikit-learn's speed", peer_time / our_time, ">= 1", detail)
    report("  share of its time on other threads", share_on_other_threads(ours), "<= 0")


def with_interval(model: Any, row: np.ndarray, **task: np.ndarray) -> object:
    return model.predict(row, **task), model.predict_interval(row, **task)


def main() -> None:
    threads = arguments(__doc__).parse_args().threads
    hold_peers_to(threads)
    rng = np.random.default_rng(0)
    x, task = rng.normal(size=(ROWS, COLUMNS)), np.arange(ROWS) % TASKS
    side = np.tanh(x @ rng.normal(size=(COLUMNS, CLASSES)))
    y = side.argmax(axis=1)
    few = np.where(np.arange(ROWS) < 100, y, np.nan)
    frame = pd.DataFrame(x, columns=[f"x{column}" for column in range(COLUMNS)])

    for form, rows in {"array": x, "frame": frame}.items():
        row = rows[:1]
        peer = partial(LogisticRegression().fit(rows, y).predict, row)
        model = sl.SideClassifier(n_jobs=threads).fit(rows, few, side=side)
        compare(f"side model, {form}", partial(model.predict, row), peer)
        tasks = sl.TaskClassifier(n_jobs=threads).fit(rows, np.where(task < 5, y, np.nan), task=task)
        compare(f"many-task model, {form}", partial(tasks.predict, row, task=task[7:8]), peer)

    number, peer = side.sum(axis=1), partial(Ridge().fit(x, y).predict, x[:1])
    model = sl.SideRegressor(n_jobs=threads).fit(x, np.where(np.isnan(few), np.nan, number), side=side)
    tasks = sl.TaskRegressor(n_jobs=threads).fit(x, np.where(task < 5, number, np.nan), task=task)
    for name, own, given in (("side model", model, {}), ("many-task model", tasks, {"task": task})):
        one, many = ({key: values[:rows] for key, values in given.items()} for rows in (1, 1000))
        both = partial(with_interval, own, x[:1], **one)
        ours, ridge = best_in_turns([partial(call_seconds, both), partial(call_seconds, peer)], ROUNDS)
        report(
            f"{name}, a row with its interval, ms", 1e3 * ours, "<= 1", f"ridge's row alone {1e3 * ridge:.3g}"
        )
        report(f"{name}, explaining 1,000 rows, s", seconds(partial(own.explain, x[:1000], **many)), "<= 10")


if __name__ == "__main__":
    main()
