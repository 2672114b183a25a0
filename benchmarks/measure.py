"""What the benchmarks share: the thread count, timing in turns, and one form for their figures."""

import argparse
import operator
import os
import resource
import sys
import time
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

# The peers' libraries read these when they are imported.
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
COMPARISONS = {">=": operator.ge, "<=": operator.le}


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--threads", type=int, default=1, help="for Sidelight and its peer alike")
    return parser


def table_arguments(description: str | None, draws: int) -> argparse.ArgumentParser:
    """For a benchmark on the everyday tables."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--shared", type=Path, default=Path(__file__).parents[2] / "shared")
    parser.add_argument("--draws", type=int, default=draws)
    parser.add_argument("--only", nargs="+", default=[""], help="the starts of tables' names")
    return parser


def hold_peers_to(threads: int) -> None:
    """Start this script again, unless NumPy and PyTorch were loaded with this many threads."""
    wanted = dict.fromkeys(THREAD_VARIABLES, str(threads))
    if not wanted.items() <= os.environ.items():
        os.execve(sys.executable, [sys.executable, *sys.argv], {**os.environ, **wanted})


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def best_in_turns(timings: Sequence[Callable[[], float]], rounds: int) -> list[float]:
    """The least result of each timing. They take turns, so that a busy spell slows them all."""
    results = [[timing() for timing in timings] for _ in range(rounds)]
    return [min(column) for column in zip(*results, strict=True)]


def report(name: str, value: float, target: str = "", detail: str = "") -> None:
    """Print a figure, and whether it meets a target such as ">= 5"."""
    if target:
        comparison, bound = target.split()
        target += " met" if COMPARISONS[comparison](value, float(bound)) else " MISSED"
    print(f"{name:<52}{value:>9.3g}  {target:<16}{detail}".rstrip(), flush=True)


def peak_megabytes() -> float:
    """The most memory that this process has held."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def part_and_seeds(parts: Collection[str], description: str | None) -> tuple[str, range]:
    """The one of these that the command line names, and its seeds."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    return options.part, range(options.first_seed, options.first_seed + options.draws)


def run_part(works: Sequence[Callable[[range], None]], description: str | None) -> None:
    """Run the one of these that the command line names, on its seeds and with one thread for each peer."""
    parts = {work.__name__: work for work in works}
    part, seeds = part_and_seeds(parts, description)
    hold_peers_to(1)
    parts[part](seeds)
