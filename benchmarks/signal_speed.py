"""How fast signals become views, beside aeon's MiniRocket on the same rows; and how time and memory grow.

    pip install aeon
    python benchmarks/signal_speed.py

Sidelight's time is that of a whole prediction by a linear model of all views, from the user's array.
MiniRocket's is that of its transform alone, compiled and fitted beforehand, in single precision.
"""

import subprocess
import sys
import time
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import sidelight as sl
from measure import arguments, best_in_turns, hold_peers_to, peak_megabytes, report, seconds

SETS = ("emg_gestures", "meat_nir", "phone_activity", "bearing_faults", "leaf_outlines", "soil_nir")
TYPES = {"*": "signal"}
# Rows and steps: a base, and ten times as many of each.
SIZES = {"base": (2000, 1000), "rows": (20_000, 1000), "steps": (2000, 10_000)}
LABELS = 60


def beside_minirocket(name: str, signals: Any) -> None:
    from aeon.transformations.collection.convolution_based import MiniRocket

    channels_first = np.ascontiguousarray(signals.transpose(0, 2, 1))
    peer = MiniRocket(random_state=0, n_jobs=1).fit(channels_first[:LABELS])
    model = sl.SideRegressor(encoder="linear", column_types=TYPES, n_jobs=1)
    model.fit(signals, signals.std((1, 2)))
    works = [partial(model.predict, signals), partial(peer.transform, channels_first)]
    own, other = best_in_turns([partial(seconds, work) for work in works], 5)
    rows, steps, channels = signals.shape
    detail = f"{steps} × {channels}: {1e6 * own / rows:.0f} µs a row, against {1e6 * other / rows:.0f}"
    report(f"{name}, over MiniRocket", other / own, ">= 2", detail)


def measure_size(rows: int, steps: int) -> None:
    """Print the CPU seconds of a default fit and of a prediction, and the megabytes that they add."""
    before = peak_megabytes()
    rng, classes = np.random.default_rng(0), np.arange(rows) % 3
    signals = rng.standard_normal((rows, steps), np.float32)
    for row, signal in enumerate(signals):
        signal += np.sin((0.5 + 0.2 * classes[row]) * np.arange(steps) + row)
    model = sl.SideClassifier(column_types=TYPES, n_jobs=1)
    start = time.process_time()
    model.fit(signals, np.where(np.arange(rows) < LABELS, classes, np.nan))
    fitted = time.process_time()
    model.predict(signals)
    print(fitted - start, time.process_time() - fitted, peak_megabytes() - before)


def growth() -> None:
    found = {}
    for name, size in SIZES.items():
        command = [sys.executable, __file__, "--size", *map(str, size)]
        found[name] = np.array(subprocess.check_output(command).split(), float)
    for name in ("rows", "steps"):
        for at, (measure, unit) in enumerate([("fit", "s"), ("prediction", "s"), ("memory", "MB")]):
            base, larger = found["base"][at], found[name][at]
            detail = f"from {base:.3g} to {larger:.4g} {unit}"
            report(f"ten times the {name}: {measure}", larger / base, "<= 12", detail)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--shared", type=Path, default=Path(__file__).parents[2] / "shared")
    parser.add_argument("--size", type=int, nargs=2, metavar=("ROWS", "STEPS"), help="measure one size only")
    options = parser.parse_args()
    hold_peers_to(1)
    warnings.simplefilter("ignore")
    if options.size:
        return measure_size(*options.size)
    # A child starts with its parent's peak of memory, so this comes before anything large is loaded.
    growth()
    for name in SETS:
        signals = np.load(options.shared / "data" / "signals" / f"{name}.npz")["x"]
        beside_minirocket(name, signals[:1000].astype(np.float32))
    beside_minirocket("long noise", np.random.default_rng(0).standard_normal((100, 20_000, 1), np.float32))
    return None


if __name__ == "__main__":
    main()
