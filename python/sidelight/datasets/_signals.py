"""Simulated spectra and recordings."""

from __future__ import annotations

import numpy as np
import pandas as pd

WAVELENGTHS = np.arange(1100, 2500, 4)
# In percent: the mean and the standard deviation.
CONSTITUENTS = {"moisture": (13, 1.5), "protein": (11, 1.5), "oil": (4, 0.8), "fibre": (7, 0.5)}
# Each band's middle and width in nm, and its absorbance for one percent.
BANDS = {
    "moisture": [(1450, 45, 0.012), (1940, 40, 0.03)],
    "protein": [(1510, 30, 0.008), (2055, 30, 0.012), (2180, 35, 0.012)],
    "oil": [(1210, 20, 0.006), (1725, 18, 0.012), (2310, 15, 0.02)],
    "starch": [(1540, 90, 0.003), (1930, 70, 0.002), (2100, 60, 0.005)],
}
LAB_ERROR = 0.1
# The frequency at which each fault rings, in cycles a step.
FAULTS = {"inner race": 0.31, "outer race": 0.19}


def make_spectra(rows: int = 600, *, shift: float = 0, random_state: int = 0) -> pd.DataFrame:
    """Simulate near-infrared spectra of grain, by Beer's law, with each sample's own scatter.

    Parameters
    ----------
    rows : int, default=600
        The number of samples.
    shift : float, default=0
        The error of the instrument's wavelengths, in nm. The same seed gives the same samples.
    random_state : int, default=0
        The seed.

    Returns
    -------
    pandas.DataFrame
        The absorbances ``nm_1100`` to ``nm_2496``, and a lab's values of ``moisture`` and ``protein``, in
        percent. The lab's error has a standard deviation of 0.1.
    """
    rng = np.random.default_rng(random_state)
    percents = {name: rng.normal(*usual, rows) for name, usual in CONSTITUENTS.items()}
    percents["starch"] = 100 - np.sum(list(percents.values()), axis=0)
    absorbance = np.zeros((rows, len(WAVELENGTHS)))
    for name, bands in BANDS.items():
        for middle, width, height in bands:
            band = height * np.exp(-0.5 * ((WAVELENGTHS + shift - middle) / width) ** 2)
            absorbance += np.outer(percents[name], band)
    path, offset, tilt = rng.normal([1, 0.3, 0], [0.02, 0.03, 2e-5], (rows, 3)).T[:, :, None]
    absorbance = path * absorbance + offset + tilt * (WAVELENGTHS - 1800)
    absorbance += rng.normal(0, 2e-4, absorbance.shape)
    spectra = pd.DataFrame(absorbance, columns=[f"nm_{wavelength}" for wavelength in WAVELENGTHS])
    lab = {name: percents[name] + rng.normal(0, LAB_ERROR, rows) for name in ("moisture", "protein")}
    return spectra.assign(**lab)


def make_vibrations(rows: int = 300, *, random_state: int = 0) -> pd.DataFrame:
    """Simulate the vibration of bearings. A damaged race rings at its own frequency, in any phase.

    Parameters
    ----------
    rows : int, default=300
        The number of recordings.
    random_state : int, default=0
        The seed.

    Returns
    -------
    pandas.DataFrame
        ``vibration``, whose cells are arrays of 150 to 250 steps, and the motor's ``load``. The label
        ``state`` is "sound", "inner race" (0.31 cycles a step) or "outer race" (0.19).
    """
    rng = np.random.default_rng(random_state)
    states = rng.choice(["sound", *FAULTS], rows)
    vibrations = []
    for state in states:
        steps = np.arange(rng.integers(150, 251))
        vibration = rng.normal(size=len(steps))
        if state in FAULTS:
            vibration += 0.7 * np.sin(2 * np.pi * (FAULTS[state] * steps + rng.random()))
        vibrations.append(vibration)
    return pd.DataFrame({"vibration": vibrations, "load": rng.uniform(0, 3, rows).round(1), "state": states})
