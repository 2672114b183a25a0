"""Predicting one row, beside scikit-learn's logistic regression, and the threads that it wakes."""

import time
import timeit
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

import sidelight as sl
from measure import arguments, best_in_turns, hold_peers_to, report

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


if __name__ == "__main__":
    main()
