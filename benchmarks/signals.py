"""Signals and spectra with few labels, on the sets and the draws on which the views were chosen.

    pip install aeon
    python benchmarks/signals.py [sets views side]

The jobs, the peers and the loss are those of `peers/signal_quality.py`. Its own sets are run on later draws
than it reports. Eleven more come from aeon's copies of the UCR and UEA archives, and from the shared data.
A cell is Sidelight's loss over that of the job's best peer, so under 1 is ahead.

sets   The defaults.
views  Ridge regression on each view alone, for the jobs with numbers as labels.
side   The jobs that have side data, without it.
"""

import importlib
import sys
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from measure import table_arguments

# The peer's script reports the draws below this.
FIRST_SEED = 3
# The archives' sets, each with its number of labels.
ARCHIVES = {"ACSF1": 50, "ArrowHead": 24, "BasicMotions": 8, "GunPoint": 12, "ItalyPowerDemand": 20}
ARCHIVES |= {"JapaneseVowels": 45, "PickupGestureWiimoteZ": 40}
VIEWS = ["steps", "slope", "normalised-slope", "quantiles", "bands", "convolutions"]
VIEWS += ["normalised-convolutions", "energies"]
Job = tuple[str, str, int]


def padded(signals: list[Any]) -> Any:
    """From arrays of steps × channels."""
    all_rows = np.full((len(signals), max(map(len, signals)), signals[0].shape[1]), np.nan, np.float32)
    for row, signal in zip(all_rows, signals, strict=True):
        row[: len(signal)] = signal
    return all_rows


def further_sets(data: Path) -> Iterator[tuple[Job, dict[str, Any]]]:
    import aeon.datasets

    for name, labels in ARCHIVES.items():
        folder = Path(aeon.datasets.__file__).parent / "data" / name
        parts = [aeon.datasets.load_from_ts_file(f"{folder / name}_{part}.ts") for part in ("TRAIN", "TEST")]
        signals = [signal.T for own, _ in parts for signal in own]
        yield (name, "plain", labels), {"x": padded(signals), "label": np.concatenate([y for _, y in parts])}

    strokes = pd.read_csv(data / "character_trajectories.csv.gz").dropna().groupby("sample")
    pens = padded([stroke[["vx", "vy", "force"]].to_numpy() for _, stroke in strokes])
    letters = strokes.character.first().to_numpy("U")
    yield ("pen_force", "side", 60), {"x": pens[:, :, 2:], "side": pens[:, :, :2], "label": letters}

    digits = pd.read_csv(data / "pendigits_writers.csv.gz").query("task <= 12")
    paths = digits.filter(like="c_").to_numpy(np.float32).reshape(-1, 16, 2)
    yield ("pen_paths", "tasks", 2), {"x": paths, "label": digits.label.to_numpy("U"), "task": digits.task}

    for name, source, target, labels in [("starch_nir", "corn", 2, 40), ("nitrogen_nir", "soil", 0, 80)]:
        own = np.load(data / "signals" / f"{source}_nir.npz")
        yield (name, "plain", labels), {"x": own["x"], "label": own["side"][:, target]}


def all_jobs(data: Path, folder: Path) -> Iterator[tuple[Job, Path]]:
    """Each job with its file. The further sets are written to the ``folder``."""
    for name, kind, labels in pd.read_csv(data / "signals" / "jobs.csv").itertuples(index=False):
        yield (name, kind, labels), data / "signals" / f"{name}.npz"
    for job, arrays in further_sets(data):
        np.savez(folder / f"{job[0]}.npz", **arrays)
        yield job, folder / f"{job[0]}.npz"


def losses(quality: Any, draw: Any, seed: int, parts: list[str]) -> dict[str, float]:
    """Sidelight's loss on one ``draw``, in each way that the ``parts`` ask for."""
    found = {"defaults": quality.our_marks(draw, seed)["loss"]}
    if "side" in parts and draw.side is not None:
        found["without side data"] = quality.our_marks(replace(draw, side=None), seed)["loss"]
    for view in VIEWS if "views" in parts and draw.y.shape[1] == 1 else ():
        member = {"encoder": {"kind": "linear"}, "loss": "squared", "reads": {"view": {"kind": view}}}
        options = {"blend": {"members": [member | {"weight": 1}]}, "column_types": {"x": "signal"}}
        found[view] = draw.marks(quality.fitted(draw, quality.column("x", draw.x), None, **options))["loss"]
    return found


def main() -> None:
    parser = table_arguments(__doc__, draws=3)
    parser.add_argument("parts", nargs="*", default=["sets"])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    sys.path.append(str(options.shared / "peers"))
    quality = importlib.import_module("signal_quality")
    ratios = {}
    with TemporaryDirectory() as folder:
        for job, path in all_jobs(options.shared / "data", Path(folder)):
            if not job[0].startswith(tuple(options.only)):
                continue
            seeds = range(FIRST_SEED, FIRST_SEED + options.draws)
            draws = {seed: quality.make_draw(path, *job[1:], seed) for seed in seeds}
            peers = pd.DataFrame(
                marks for draw in draws.values() for marks in quality.peer_marks(job[0], draw)
            )
            own = pd.DataFrame(losses(quality, draw, seed, options.parts) for seed, draw in draws.items())
            ratios[job] = own.mean() / peers.groupby("peer").loss.mean().min()
    table = pd.DataFrame(ratios).T
    print(table.to_string(float_format="{:.2f}".format, na_rep=""))
    print(f"Geometric mean of the defaults' ratios: {np.exp(np.log(table.defaults).mean()):.3f}")


if __name__ == "__main__":
    main()
