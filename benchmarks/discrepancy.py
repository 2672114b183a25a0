"""All pairwise discrepancies of 957 tasks of 500 rows and 25 columns, beside batched NumPy."""

import numpy as np
import torch
from numpy.typing import NDArray

import sidelight as sl
from measure import arguments, best_in_turns, hold_peers_to, report, seconds
from training import peak_operations_per_second

TASKS, ROWS, COLUMNS, RIDGE = 957, 500, 25, 1e-3


def in_numpy(samples: NDArray[np.float32]) -> NDArray[np.float64]:
    """Each pair is solved once, from moments, and one product counts a task's errors against all others."""
    x = np.pad(samples, [(0, 0), (0, 0), (0, 1)], constant_values=1)
    grams, means = x.transpose(0, 2, 1) @ x / ROWS, x.mean(axis=1)
    ridge = RIDGE * np.eye(COLUMNS + 1, dtype=np.float32)
    separators = np.zeros((TASKS, TASKS, COLUMNS + 1), np.float32)
    for task in range(TASKS - 1):
        later = slice(task + 1, None)
        solved = np.linalg.solve(grams[task] + grams[later] + ridge, (means[task] - means[later])[..., None])
        separators[task, later], separators[later, task] = solved[..., 0], -solved[..., 0]
    wrong = np.stack([np.count_nonzero(separators[task] @ x[task].T <= 0, axis=1) for task in range(TASKS)])
    return np.clip(2 * (1 - (wrong + wrong.T) / ROWS), 0, 2)


def main() -> None:
    threads = arguments(__doc__).parse_args().threads
    hold_peers_to(threads)
    torch.set_num_threads(threads)
    rng = np.random.default_rng(0)
    spread, centre = rng.uniform(0.7, 1.3, (TASKS, 1, COLUMNS)), rng.normal(0, 0.2, (TASKS, 1, COLUMNS))
    samples = (rng.normal(size=(TASKS, ROWS, COLUMNS)) * spread + centre).astype(np.float32)
    x, task = samples.reshape(-1, COLUMNS), np.repeat(np.arange(TASKS), ROWS)
    matrices = {}

    def ours() -> None:
        matrices["ours"] = sl.discrepancy(x, task, estimate="training", n_jobs=threads).matrix

    def peer() -> None:
        matrices["peer"] = in_numpy(samples)

    our_time, peer_time = best_in_turns([lambda: seconds(ours), lambda: seconds(peer)], rounds=3)
    # Each pair has one factorisation, and its classifier scores the rows of both tasks.
    operations = TASKS * (TASKS - 1) / 2 * ((COLUMNS + 1) ** 3 / 3 + 4 * ROWS * COLUMNS)
    share = operations / our_time / peak_operations_per_second()
    detail = f"{our_time:.3g} s against {peer_time:.3g}; {share:.0%} of peak"
    report("discrepancy, times NumPy's speed", peer_time / our_time, ">= 20", detail)
    report("  mean difference", np.abs(matrices["ours"] - matrices["peer"]).mean(), "<= 0.01")


if __name__ == "__main__":
    main()
