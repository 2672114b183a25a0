"""Signals as columns: what the views can learn, and how cells of any shape are read."""

import json
import pickle
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import RidgeCV

import sidelight as sl
from recordings import PITCHES, bursts, column, first, spectra, tones

FIXTURES = Path(__file__).parent / "fixtures" / "signals"
VIEWS = [
    *("steps", "slope", "normalised-slope", "quantiles", "bands"),
    *("convolutions", "normalised-convolutions", "energies"),
]
X, Y = tones(240)
NEW, NEW_Y = tones(150, seed=1)


def classifier(name="x", **options):
    return sl.SideClassifier(**{"column_types": {name: "signal"}, "n_jobs": 1} | options)


def regressor(name="*", **options):
    return sl.SideRegressor(**{"column_types": {name: "signal"}, "n_jobs": 1} | options)


def on_views(views):
    """A blend of ridge regression on each of these views."""
    member = {"encoder": {"kind": "linear"}, "loss": "squared", "weight": 1 / len(views)}
    return {"members": [member | {"reads": {"view": {"kind": view}}} for view in views]}


def through_onnx(model, signals, tmp_path, **inputs):
    model.export_onnx(tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    return session.run(None, {"X": signals.reshape(len(signals), -1), **inputs})[-1]


@pytest.fixture(scope="module")
def model():
    return classifier().fit(column(X), first(Y, 18))


def test_tones_are_learned_from_a_few_labels_where_plain_columns_fail(model):
    assert model.column_types_ == {"x": "signal"}
    assert model.score(column(NEW), NEW_Y) > 0.97
    assert sl.SideClassifier(pattern="none", n_jobs=1).fit(X, first(Y, 18)).score(NEW, NEW_Y) < 0.8


def test_a_knock_is_found_wherever_it_lies():
    signals, classes, _ = bursts(300)
    assert (
        classifier("*").fit(signals[:100], first(classes, 16)[:100]).score(signals[100:], classes[100:])
        > 0.95
    )


@pytest.mark.parametrize("types", [{"*": "signal"}, None])
def test_a_clean_spectrum_is_fitted_as_well_as_by_ridge(types):
    signals, amounts = spectra(240, noise=1e-5)
    peer = RidgeCV(np.logspace(-12, 2, 29)).fit(signals[:40], amounts[:40])
    own = regressor(column_types=types).fit(signals[:40], amounts[:40])
    errors = [np.std(one.predict(signals[40:]) - amounts[40:]) for one in (own, peer)]
    assert errors[0] < 1.3 * errors[1]


def test_a_second_signal_of_noise_does_not_spoil_a_spectrum():
    signals, amounts = spectra(140)
    table = column(signals).join(column(tones(140)[0], "hum")).assign(age=np.arange(140) % 7)
    own = regressor(column_types={"x": "signal", "hum": "signal"}).fit(table[:40], amounts[:40])
    assert own.score(table[40:], amounts[40:]) > 0.999


def test_other_columns_add_to_a_signal():
    signals, amounts = spectra(160)
    table = column(signals).assign(cell=np.tile(["glass", "quartz"], 80))
    y = amounts + 0.5 * (table.cell == "glass")
    assert regressor("x").fit(table[:50], y[:50]).score(table[50:], y[50:]) > 0.999


def test_a_clean_side_signal_teaches_a_noisy_input():
    def accuracy(seed, uses_side):
        noisy, classes = tones(700, seed=seed, noise=2.6)
        side = column(tones(400, seed=seed + 9, noise=0.2)[0], "c") if uses_side else None
        types = {"x": "signal"} | ({"c": "signal"} if uses_side else {})
        own = classifier(column_types=types).fit(column(noisy[:400]), first(classes[:400], 15), side=side)
        return own.score(column(noisy[400:]), classes[400:])

    without, with_side = (np.mean([accuracy(seed, uses) for seed in range(3)]) for uses in (False, True))
    assert with_side > without + 0.03


def test_a_reference_instrument_teaches_a_noisy_one():
    clean, amounts = spectra(500)
    noisy = column(clean + np.random.default_rng(0).normal(0, 0.3, clean.shape))
    labels = first(amounts, 12)[:200]
    without = regressor("x").fit(noisy[:200], labels)
    taught = regressor(column_types={"x": "signal", "c": "signal"})
    taught.fit(noisy[:200], labels, side=column(clean[:200], "c"))
    assert taught.score(noisy[200:], amounts[200:]) > without.score(noisy[200:], amounts[200:]) + 0.1


def test_held_out_scores_of_labels_that_are_noise_are_at_chance():
    def held_out(seed):
        signals = np.random.default_rng(seed).normal(size=(30, 64))
        return classifier("*").fit(signals, np.arange(30) % 2).held_out_scores_[0].measures["accuracy"]

    # The mean of so many fits has a standard error of 0.02.
    assert np.mean([held_out(seed) for seed in range(40)]) < 0.54


def test_a_task_in_other_units_is_asked_for_labels():
    own = sl.TaskClassifier(column_types={"*": "signal"}, n_jobs=1)
    own.fit(X, first(Y, 90), task=np.arange(240) // 30)
    alike, unlike = (own.admit(factor * NEW, task=["new"] * 150)[0] for factor in (1, 1000))
    assert (alike.decision, unlike.decision) == ("transfer", "label")
    assert unlike.expected_loss > 0.9


def test_each_machine_is_centred_on_its_own_hum():
    signals, classes = tones(720, noise=0.7)
    task = np.arange(720) // 90
    # Each machine has its own gain, and hums at the pitch of one of the faults.
    hums = np.sin(2 * np.pi * PITCHES[task % 3, None] * np.arange(128) + np.arange(720)[:, None])
    signals = (1 + task[:, None] / 4) * (1.5 * signals + 0.8 * hums)
    own = sl.TaskClassifier(column_types={"*": "signal"}, n_jobs=1)
    own.fit(signals, np.where(task < 4, classes, np.nan), task=task)
    assert any("centred" in one["name"] and "band powers" in one["name"] for one in own.search_.candidates)
    assert own.score(signals[task >= 4], classes[task >= 4], task=task[task >= 4]) > 0.97


def test_rows_and_tasks_are_compared_by_the_views():
    chosen = sl.select_rows(column(X), 3, column_types={"x": "signal"}).rows
    assert sorted(Y[chosen]) == [0, 1, 2]

    # Nine machines, each at one of the three pitches.
    task = np.arange(240) % 9
    plan = sl.select_tasks(column(X), task, 3, column_types={"x": "signal"})
    assert sorted(np.array(plan.tasks) % 3) == [0, 1, 2]

    known = task % 3 < 2
    own = sl.TaskRegressor(column_types={"x": "signal"}, n_jobs=1)
    own.fit(column(X[known]), X[known].std(1), task=task[known])
    alike, unlike = (own.admit(column(NEW[pitch == NEW_Y]), task=["new"] * 50)[0] for pitch in (0, 2))
    assert alike.discrepancy < 1 < unlike.discrepancy


def test_the_same_signals_in_any_container_give_one_model():
    signals = np.stack([X[:60, :40], X[:60, 40:80]], axis=2)
    y = signals[:, :, 0].std(1)
    forms = [
        ("x", column(signals)),
        ("x", column(signals.tolist())),
        ("x", pl.DataFrame({"x": signals.tolist()})),
        ("*", signals),
        ("*", list(signals)),
        ("*", [pd.DataFrame(signal, columns=["a", "b"]) for signal in signals]),
    ]
    predictions = [regressor(name).fit(data, y).predict(data) for name, data in forms]
    assert all(np.array_equal(one, predictions[0]) for one in predictions)


def test_threads_change_nothing(model):
    other = classifier(n_jobs=2).fit(column(X), first(Y, 18))
    assert_array_equal(other.predict_proba(column(NEW)), model.predict_proba(column(NEW)))


def test_units_change_nothing(model):
    other = classifier().fit(column(1e-6 * X + 5), first(Y, 18))
    assert_allclose(other.predict_proba(column(1e-6 * NEW + 5)), model.predict_proba(column(NEW)), atol=0.02)


def test_signals_of_any_lengths_and_their_padding():
    lengths = np.random.default_rng(0).integers(60, 129, 240)
    ragged = [signal[:length] for signal, length in zip(X, lengths, strict=True)]
    padded = np.where(np.arange(128) < lengths[:, None], X, np.nan)
    own = classifier("*").fit(ragged[:150], first(Y, 24)[:150])
    assert own.score(ragged[150:], Y[150:]) > 0.93
    assert_array_equal(own.predict_proba(padded[150:]), own.predict_proba(ragged[150:]))
    with pytest.raises(ValueError, match="signals of different lengths"):
        own.export_onnx("never.onnx")


def test_a_gap_is_a_straight_line_and_an_empty_signal_is_missing(model):
    with_gap, bridged = NEW[:1].copy(), NEW[:1].copy()
    with_gap[0, 50:60] = with_gap[0, -3:] = np.nan
    bridged[0, 49:61] = np.linspace(bridged[0, 49], bridged[0, 60], 12)
    bridged[0, -3:] = bridged[0, -4]
    assert_allclose(*(model.predict_proba(column(one)) for one in (with_gap, bridged)), atol=1e-4)

    missing = model.predict_proba(column([None, [], np.full(128, np.nan), NEW[0]]))
    assert_array_equal(missing[1:3], missing[[0, 0]])
    assert missing[0].max() < 0.7 < missing[3].max()


def test_a_missing_signal_can_be_the_evidence():
    is_missing = np.arange(240) % 4 == 0
    table = column([None if gap else signal for gap, signal in zip(is_missing, X, strict=True)])
    assert classifier().fit(table[:80], is_missing[:80]).score(table[80:], is_missing[80:]) == 1


def test_one_glitch_spoils_no_other_row():
    signals, amounts = spectra(200)
    signals[70, 30] = 1e9
    assert (
        regressor().fit(signals[:100], first(amounts, 40)[:100]).score(signals[100:], amounts[100:]) > 0.999
    )


def test_a_labelled_spectrum_in_other_units_is_left_out():
    signals, amounts = spectra(200)
    signals[3] *= 100
    with pytest.warns(sl.SidelightWarning, match=r"label in row 3 \(counting from 0\), whose signal is far"):
        own = regressor().fit(signals[:40], amounts[:40])
    assert own.score(signals[40:], amounts[40:]) > 0.999
    assert own.held_out_scores_[0].measures["r2"] > 0.999
    assert regressor(trust_labels=True).fit(signals[:40], amounts[:40]).held_out_scores_[0].rows == 40


@pytest.mark.parametrize("steps", [1, 2, 5])
def test_very_short_signals(steps):
    signals = X[:80, :steps]
    assert regressor().fit(signals[:50], signals[:50, 0]).score(signals[50:], signals[50:, 0]) > 0.99


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ([[np.ones(9), np.ones(7)]] * 9, r"lists of 7 and of 9 numbers in one cell, in row 0.*NaN"),
        ([np.ones((9, 2)), np.ones((9, 3))], "steps × channels, and only its steps may differ"),
        ([np.ones((3, 100))] * 9, "3 steps of 100 channels.*transpose"),
        ([np.ones((300, 300))] * 2, "300 channels, and the limit is 256"),
        ([np.ones(9), np.zeros(2**22 + 1, np.float32)], r"row 1.*the limit is 4194304; cut it into windows"),
        ([np.ones(9), np.array([1, np.inf])], "row 1.*infinite"),
        ([pd.DataFrame(1, range(9), list(names)) for names in ("ab", "ba")], "same columns, in one order"),
        ([1.5, 2.5, 3.5], "holds single values, so it is no signal"),
    ],
)
def test_bad_cells_are_refused_with_the_remedy(cells, words):
    with pytest.raises(ValueError, match=words):
        regressor("x").fit(column(cells), np.arange(len(cells)) * 1.0)


def test_later_signals_of_another_shape(model):
    with pytest.raises(ValueError, match="steps × 2, but had 1 channels in training"):
        model.predict(column(np.ones((3, 128, 2))))
    with pytest.warns(sl.SidelightWarning, match="signals of 100 steps, where those in training had 128"):
        model.predict(column(NEW[:, :100]))


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("shape", [(6, 1), (77, 3), (1100, 1)])
def test_each_view_is_the_same_in_onnx(view, shape, tmp_path):
    signals = np.random.default_rng(0).normal(size=(50, *shape)).cumsum(1)
    signals[::7] = np.nan
    signals[41, :2] = signals[43, 2:4, 0] = signals[44, -2:] = signals[45, :, -1] = np.nan
    # Labels that the view cannot miss keep its weights away from 0.
    y = np.nan_to_num(np.std(signals[:40], axis=(1, 2)) + signals[:40, -1, 0])
    own = regressor(blend=on_views([view]), distribution="normal").fit(signals[:40], y)
    predicted = own.predict(signals)
    assert_allclose(through_onnx(own, signals, tmp_path), predicted, atol=1e-3 * predicted.std() + 1e-5)


def test_a_model_of_tasks_is_the_same_in_onnx_and_in_its_file(tmp_path):
    task = np.arange(240) // 40
    own = sl.TaskClassifier(column_types={"*": "signal"}, n_jobs=1).fit(X, first(Y, 120), task=task)
    expected = own.predict_proba(X, task=task)
    assert_allclose(through_onnx(own, X, tmp_path, task=task), expected, atol=1e-3)
    own.save(tmp_path / "model")
    assert_array_equal(sl.load(tmp_path / "model").predict_proba(X, task=task), expected)


def test_it_is_saved_refitted_and_updated(tmp_path):
    own = classifier("*").fit(X[:90], first(Y, 18)[:90])
    expected = own.predict_proba(NEW)
    own.save(tmp_path / "model")
    loaded = sl.load(tmp_path / "model")
    assert_array_equal(loaded.predict_proba(NEW), expected)
    assert_array_equal(pickle.loads(pickle.dumps(own)).predict_proba(NEW), expected)
    for again in (clone(loaded), sl.SideClassifier(**own.recipe_)):
        assert_allclose(again.fit(X[:90], first(Y, 18)[:90]).predict_proba(NEW), expected, atol=1e-3)
    assert own.partial_fit(X[90:], Y[90:]).score(NEW, NEW_Y) > 0.98
    with pytest.raises(ValueError, match="of a signal that these inputs lack"):
        sl.SideClassifier(blend=on_views(["bands"])).fit(X, Y)


def test_a_file_holds_no_signal(model, tmp_path):
    model.save(tmp_path / "model")
    stored = (tmp_path / "model").read_bytes()
    assert model.retained_rows_ == 0
    assert not any(signal[:2].astype(kind).tobytes() in stored for signal in X for kind in ("f4", "f8"))


@pytest.mark.parametrize("name", ["signal", "curve"])
def test_a_stored_model_predicts_as_it_did(name):
    stored = json.loads((FIXTURES / f"{name}.json").read_text())
    found = sl.load(FIXTURES / f"{name}.safetensors").predict(np.array(stored["rows"]))
    assert_allclose(found, stored["predictions"], atol=1e-3)
