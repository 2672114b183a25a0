"""How the core carries out a call: seed, threads, progress and warnings."""

from __future__ import annotations

import os
import sys
import time
import warnings
from collections.abc import Callable
from contextvars import ContextVar
from numbers import Integral
from typing import Any, NamedTuple

import joblib
import numpy as np

RandomState = int | np.random.RandomState | np.random.Generator | None

BAR_WIDTH = 30
# Seconds between two showings of one stage: on a terminal, and in a log or notebook.
REDRAW, REPRINT = 0.1, 5.0
# Seconds after which a call that is not verbose shows how far it is with embedding.
PATIENCE = 10.0


class SidelightWarning(UserWarning):
    """Something that the user should know, though the work goes on."""


class Ablation(NamedTuple):
    """For benchmarks: the candidates and heuristics that calls leave out, and those that they met."""

    left_out: list[str]
    met: set[str]


ABLATION: ContextVar[Ablation | None] = ContextVar("ablation", default=None)


class Job(NamedTuple):
    """The settings of one call. ``threads`` is 0 for all cores."""

    seed: int
    threads: int
    warn: Callable[[str], None]
    progress: Callable[[str, int, int], None]
    # Otherwise only downloads and embedding are reported.
    is_verbose: bool
    ablation: Ablation | None


def job(random_state: RandomState, n_jobs: int | None, verbose: bool | int) -> Job:
    """Check the three options that everything which computes takes."""
    progress = _Progress(bool(verbose))
    return Job(_seed(random_state), _threads(n_jobs), warn, progress, bool(verbose), ABLATION.get())


def warn(message: str) -> None:
    """Warn, pointing at the line that called into this package."""
    frame, level, package = sys._getframe(), 1, os.path.dirname(__file__) + os.sep
    while frame.f_back is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, SidelightWarning, stacklevel=level)


def _seed(random_state: Any) -> int:
    if random_state is None:
        return 0
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(8), "little")
    if not isinstance(random_state, Integral) or not 0 <= int(random_state) < 2**64:
        raise ValueError(
            f"random_state is {random_state!r}; give a whole number from 0, or a NumPy generator"
        )
    return int(random_state)


def _threads(n_jobs: Any) -> int:
    if n_jobs is None:
        # joblib and Dask set this in their workers, so that each does not take every core.
        limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
        return min(int(limit), os.cpu_count() or 1) if limit.isdecimal() else 0
    if n_jobs == -1:
        return 0
    if not isinstance(n_jobs, Integral) or not 0 < abs(int(n_jobs)) < 2**32:
        raise ValueError(f"n_jobs is {n_jobs!r}; give a number of threads, or None or -1 for all cores")
    return int(n_jobs) if int(n_jobs) > 0 else max(1, int(joblib.cpu_count()) + 1 + int(n_jobs))


class _Progress:
    """A bar on a terminal, and elsewhere a line now and then."""

    def __init__(self, is_verbose: bool) -> None:
        self.is_verbose, self.started = is_verbose, time.monotonic()
        self.stage, self.shown_at, self.finished = "", 0.0, False

    def __call__(self, stage: str, done: int, total: int) -> None:
        if not (self.is_verbose or self._is_worth_showing(stage, done >= total)):
            return
        terminal, now, finished = sys.stderr.isatty(), time.monotonic(), done >= total
        due = now - self.shown_at >= (REDRAW if terminal else REPRINT)
        if stage == self.stage and finished == self.finished and not due:
            return
        self.stage, self.shown_at, self.finished = stage, now, finished
        if terminal:
            bar = "#" * (BAR_WIDTH * min(done, total) // max(total, 1))
            sys.stderr.write(f"\x1b[K{stage} [{bar:{BAR_WIDTH}}] {done}/{total}\r")
        else:
            sys.stderr.write(f"{stage}: {done}/{total}\n")
        sys.stderr.flush()

    def _is_worth_showing(self, stage: str, finished: bool) -> bool:
        if os.environ.get("HF_HUB_DISABLE_PROGRESS_BARS", "").lower() in ("1", "on", "yes", "true"):
            return False
        if finished:
            return stage == self.stage and not self.finished
        return stage.startswith("downloading") or time.monotonic() - self.started > PATIENCE

    def __del__(self) -> None:
        if self.stage and sys.stderr.isatty():
            sys.stderr.write("\x1b[K")
