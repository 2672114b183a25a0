"""Generated signals, each with a known place or band that decides its label."""

import numpy as np
import pandas as pd

# The frequencies of the three classes of `tones`, in cycles a step.
PITCHES = np.array([0.11, 0.16, 0.31])


def column(signals, name="x"):
    """A frame with one of the ``signals`` in each cell."""
    return pd.DataFrame({name: pd.Series(list(signals), dtype=object)})


def tones(rows, steps=128, seed=0, noise=1.0):
    """A tone of any phase in noise, so that no single step says anything of the class."""
    rng, classes = np.random.default_rng(seed), np.arange(rows) % 3
    phases = rng.uniform(0, 2 * np.pi, (rows, 1))
    waves = np.sin(2 * np.pi * PITCHES[classes, None] * np.arange(steps) + phases)
    return waves + rng.normal(0, noise, waves.shape), classes


def bursts(rows, steps=200, seed=0):
    """Every second recording has a short knock somewhere. Its place comes third."""
    rng, classes = np.random.default_rng(seed), np.arange(rows) % 2
    places = rng.integers(20, steps - 20, rows)
    offsets = np.arange(steps) - places[:, None]
    knocks = 5 * np.exp(-0.5 * (offsets / 3) ** 2) * np.cos(1.5 * offsets)
    return classes[:, None] * knocks + rng.normal(0, 0.5, knocks.shape), classes, places


def spectra(rows, steps=120, seed=0, noise=1e-3):
    """Four overlapping peaks on a drifting baseline. The label is the height of the one at three quarters."""
    rng, places = np.random.default_rng(seed), np.linspace(0, 1, steps)
    peaks = np.exp(-0.5 * ((places - np.array([[0.2], [0.3], [0.36], [0.75]])) / 0.04) ** 2)
    amounts = rng.uniform(0.5, 1.5, (rows, 4))
    baselines = rng.normal(0, 0.3, (rows, 1)) + rng.normal(0, 0.1, (rows, 1)) * places
    return amounts @ peaks + baselines + rng.normal(0, noise, (rows, steps)), amounts[:, 3]


def wide(signals, name="nm_{}", start=1100, step=2):
    """A frame with a column for each step."""
    return pd.DataFrame(signals, columns=[name.format(start + step * at) for at in range(signals.shape[1])])


def first(labels, count):
    """The ``labels`` with all but the first missing."""
    return np.where(np.arange(len(labels)) < count, labels, np.nan)
