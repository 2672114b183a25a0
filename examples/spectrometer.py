"""Spectra: calibrate a near-infrared spectrometer for moisture, and then check a second instrument.

    pip install . pandas
    python examples/spectrometer.py [FOLDER]

The grain samples are simulated, so their true moisture is known. Scanning a sample is free, and drying it
in the lab is not: of 400 samples, 40 get a lab value. The folder gets the model and a plot.
"""

import argparse
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import sidelight as sl

WAVELENGTHS = np.arange(1100, 2500, 4)
# In percent: the mean and the standard deviation.
SHARES = {"moisture": (13, 1.5), "protein": (11, 1.5), "oil": (4, 0.8), "fibre": (7, 0.5)}
# Each band's middle and width in nm, and its absorbance for one percent.
BANDS = {
    "moisture": [(1450, 45, 0.012), (1940, 40, 0.03)],
    "protein": [(1510, 30, 0.008), (2055, 30, 0.012), (2180, 35, 0.012)],
    "oil": [(1210, 20, 0.006), (1725, 18, 0.012), (2310, 15, 0.02)],
    "starch": [(1540, 90, 0.003), (1930, 70, 0.002), (2100, 60, 0.005)],
}
# The wildcard gathers the columns nm_1100, nm_1104 and so on into one signal.
TYPES = {"nm_*": "signal"}
LAB_ERROR = 0.1


def draw_samples(count: int, rng: np.random.Generator) -> Any:
    """Each constituent's share. Starch makes up what the others and some fibre leave."""
    samples = pd.DataFrame({name: rng.normal(*usual, count) for name, usual in SHARES.items()})
    return samples.assign(starch=100 - samples.sum(axis=1))


def scan(samples: Any, rng: np.random.Generator, shift: float = 0) -> Any:
    """Absorbance by Beer's law, with each sample's own scatter. An instrument may be off by some nm."""
    absorbance = np.zeros((len(samples), len(WAVELENGTHS)))
    for name, bands in BANDS.items():
        for middle, width, height in bands:
            band = height * np.exp(-0.5 * ((WAVELENGTHS + shift - middle) / width) ** 2)
            absorbance += np.outer(samples[name], band)
    path, offset, tilt = rng.normal([1, 0.3, 0], [0.02, 0.03, 2e-5], (len(samples), 3)).T[:, :, None]
    absorbance = path * absorbance + offset + tilt * (WAVELENGTHS - 1800)
    absorbance += rng.normal(0, 2e-4, absorbance.shape)
    return pd.DataFrame(absorbance, columns=[f"nm_{wavelength}" for wavelength in WAVELENGTHS])


def dry_in_lab(samples: Any, rows: NDArray[Any], rng: np.random.Generator) -> NDArray[np.float64]:
    """The moisture of these ``rows``, and NaN for all others."""
    moisture = np.full(len(samples), np.nan)
    moisture[rows] = samples.moisture.to_numpy()[rows] + rng.normal(0, LAB_ERROR, len(rows))
    return moisture


def error(predicted: Any, samples: Any) -> float:
    return float(np.sqrt(np.mean((predicted - samples.moisture) ** 2)))


def calibrate(folder: Path) -> dict[str, Any]:
    rng, found = np.random.default_rng(0), dict[str, Any]()
    samples, later = draw_samples(400, rng), draw_samples(200, rng)
    spectra, later_spectra = scan(samples, rng), scan(later, rng)

    # 1. Choose the samples to send to the lab, from their spectra alone.
    chosen = sl.select_rows(spectra, 40, column_types=TYPES).rows
    moisture = dry_in_lab(samples, chosen, rng)

    # 2. Fit. A quick test has given every sample's protein, which serves as side data.
    protein = samples[["protein"]] + rng.normal(0, 0.3, (len(samples), 1))
    model = sl.SideRegressor(column_types=TYPES).fit(spectra, moisture, side=protein)
    model.save(folder / "moisture.safetensors")

    # 3. Test it on later samples. The intervals are for what the lab would find.
    found["error"] = error(model.predict(later_spectra), later)
    low, high = model.predict_interval(later_spectra, coverage=0.9).T
    in_lab = dry_in_lab(later, np.arange(len(later)), rng)
    found["coverage"] = float(np.mean((low <= in_lab) & (in_lab <= high)))

    # 4. See that it reads the band of water, at 1,940 nm, in the wettest sample.
    wettest = later_spectra.iloc[[later.moisture.argmax()]]
    evidence = model.explain(wettest).signals(0)["nm_*"]
    (folder / "evidence.svg").write_text(evidence.svg, "utf-8")
    found["strongest wavelength"] = float(evidence.places[evidence.effects.argmax()])

    # 5. A second instrument is 8 nm off. The check needs no lab values.
    second_spectra = scan(later, rng, shift=8)
    check = model.check(second_spectra)
    print(check)
    found["first instrument passes"] = model.check(later_spectra).ok
    found["second instrument passes"] = check.ok
    with warnings.catch_warnings():
        # The prediction warns of the same fault.
        warnings.simplefilter("ignore", sl.SidelightWarning)
        found["error on the second"] = error(model.predict(second_spectra), later)

    # 6. Scan 15 samples that have lab values on the second instrument too. One model then serves both.
    model.partial_fit(scan(samples.iloc[chosen[:15]], rng, shift=8), moisture[chosen[:15]])
    found["error on the second, updated"] = error(model.predict(second_spectra), later)
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, nargs="?", default=Path())
    for name, value in calibrate(parser.parse_args().folder).items():
        print(f"{name}: {value:.4g}" if isinstance(value, float) else f"{name}: {value}")
