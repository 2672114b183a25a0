"""Where in a signal the evidence lies, and whether later signals are like those of the fit."""

import io
import json
import warnings
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import sidelight as sl
from recordings import PITCHES, bursts, column, spectra, tones, wide

SIGNALS, AMOUNTS = spectra(300)
TABLE = wide(SIGNALS)
# The wavelength of the peak that decides.
PEAK = 1100 + 2 * 0.75 * 119


def fitted(kind, X, y, name="*"):
    return kind(column_types={name: "signal"} if name else None, n_jobs=1).fit(X, y)


def evidence_in_report(model, sidelight, tmp_path):
    model.save(tmp_path / "model")
    facts = json.loads(sidelight("inspect model --json --report page.html").stdout)
    return facts, facts["signals"][0], (tmp_path / "page.html").read_text("utf-8")


def share_near(effects, middle, reach):
    places, values = np.array(effects["places"]), np.array(effects["values"])
    return values[np.abs(places - middle) <= reach].sum() / values.sum()


@pytest.fixture(scope="module", params=["nm_*", None])
def calibration(request):
    """A model of spectra that were named as a signal, and one that had to find the curve."""
    return fitted(sl.SideRegressor, TABLE[:150], AMOUNTS[:150], request.param)


def test_a_rows_knock_is_found_at_its_place():
    signals, classes, places = bursts(120)
    found = fitted(sl.SideClassifier, signals[:80], classes[:80]).explain(signals[80:])
    for row in range(1, 20, 2):
        evidence = found.signals(row)[0]
        assert abs(evidence.places[evidence.effects.argmax()] - places[80 + row]) <= 6


def test_a_tone_is_found_in_its_band(sidelight, tmp_path):
    signals, classes = tones(150)
    model = fitted(sl.SideClassifier, signals[:120], classes[:120])
    found = model.explain(signals[120:])
    for row in range(6):
        evidence = found.signals(row)[0]
        assert abs(evidence.frequencies[evidence.band_effects.argmax()] - PITCHES[row % 3]) < 0.016

    _, evidence, page = evidence_in_report(model, sidelight, tmp_path)
    # These bands are 18% of all.
    assert sum(share_near(evidence["bands"], pitch, 0.016) for pitch in PITCHES) > 0.45
    assert "In which band the evidence lies" in page


def test_a_peak_is_found_at_its_wavelength(calibration, sidelight, tmp_path):
    row = int(AMOUNTS[:150].argmax())
    (evidence,) = calibration.explain(TABLE[row : row + 1]).signals(0).values()
    assert abs(evidence.places[evidence.effects.argmax()] - PEAK) <= 8
    # The model is all but linear, so the stretches add up.
    assert evidence.effects.sum() == pytest.approx(AMOUNTS[row] - AMOUNTS[:150].mean(), abs=0.03)
    assert ElementTree.fromstring(evidence.svg).tag.endswith("svg")

    facts, evidence, page = evidence_in_report(calibration, sidelight, tmp_path)
    assert facts["importances"] == [{"column": evidence["column"], "share": pytest.approx(1)}]
    # This stretch is a sixth of the curve.
    assert share_near(evidence["along"], PEAK, 20) > 0.35
    assert "Where along the signal the evidence lies" in page

    TABLE[row : row + 1].to_csv(tmp_path / "row.csv", index=False)
    written = pd.read_csv(io.StringIO(sidelight("predict model row.csv --evidence").stdout)).evidence[0]
    assert abs(float(written.split()[-2 if " to " in written else 2]) - PEAK) <= 8


def test_a_level_has_no_place():
    signals = np.random.default_rng(0).normal(0, 0.01, (60, 40)) + np.linspace(-1, 1, 60)[:, None]
    model = sl.SideRegressor(column_types={"*": "signal"}).fit(signals, signals.mean(1))
    effects = model.explain(signals[50:51]).signals(0)[0].effects
    assert effects == pytest.approx(np.full(20, signals[50].mean() / 20), abs=0.01)


def test_a_name_stays_text_in_the_plot():
    name = "<script>alert(1)</script>"
    model = fitted(sl.SideRegressor, column(SIGNALS[:40], name), AMOUNTS[:40], name)
    svg = model.explain(column(SIGNALS[:1], name)).signals(0)[name].svg
    assert "<script" not in svg
    assert any(name in (element.text or "") for element in ElementTree.fromstring(svg).iter())


def test_a_spectrum_that_moved_by_one_channel_is_noticed(calibration):
    fresh = TABLE[150:]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        calibration.predict(fresh)
    assert calibration.check(fresh).ok
    assert 0.35 < calibration.novelty(fresh).mean() < 0.65

    moved = wide(np.c_[SIGNALS[150:, 1:], SIGNALS[150:, -1]])
    assert not calibration.check(moved).ok
    assert calibration.novelty(moved).mean() > 0.95
    with pytest.warns(sl.SidelightWarning, match="predictions may be wrong"):
        calibration.predict(moved)


def test_repeated_scans_of_a_sample_make_no_fresh_sample_novel():
    def on_fresh(seed):
        signals, amounts = spectra(225, seed=seed)
        groups = np.arange(200) // 8
        scans = signals[groups] + np.random.default_rng(seed).normal(0, 1e-4, (200, 120))
        model = sl.SideRegressor(column_types={"*": "signal"}, encoder="linear", n_jobs=1)
        model.fit(scans, amounts[groups], groups=groups)
        return not model.check(signals[25:]).ok, np.mean(model.novelty(signals[25:]) > 0.9)

    alarms, novel = np.mean([on_fresh(seed) for seed in range(8)], axis=0)
    assert alarms < 0.3
    assert novel < 0.2


def test_a_new_tone_is_noticed():
    signals, classes = tones(450)
    model = fitted(sl.SideClassifier, signals[:300], classes[:300])
    assert model.check(signals[300:]).ok
    assert not model.check(signals[300:] + 0.7 * np.sin(2 * np.pi * 0.43 * np.arange(128))).ok


def test_a_spectrometer_is_calibrated_and_then_a_second_one():
    first, second = (sl.datasets.make_spectra(600, shift=shift) for shift in (0, 8))
    X, types = first[:400].filter(like="nm_"), {"nm_*": "signal"}
    rows = sl.select_rows(X, 40, column_types=types).rows
    moisture = first.moisture[:400].where(X.index.isin(rows))
    model = sl.SideRegressor(column_types=types).fit(X, moisture, side=first.protein[:400])

    def measures(samples):
        return model.evaluate(samples[400:], samples.moisture[400:]).measures

    def error(samples):
        """Against the true moisture: the lab's values have an independent error of 0.1."""
        return np.sqrt(measures(samples)["rmse"] ** 2 - 0.1**2)

    assert error(first) < 0.15
    assert measures(first)["coverage"] >= 0.8
    evidence = model.explain(first[400:].nlargest(1, "moisture")).signals(0)["nm_*"]
    assert abs(evidence.places[evidence.effects.argmax()] - 1940) < 60
    assert model.check(first[400:]).ok
    assert not model.check(second[400:]).ok
    with pytest.warns(sl.SidelightWarning, match="of a kind that was unseen"):
        before = error(second)
    model.partial_fit(second.iloc[rows[:15]][X.columns], moisture[rows[:15]])
    assert before > 3 * error(second)
