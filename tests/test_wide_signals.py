"""Signals that come as one column for each step: named by a wildcard, or found as a curve."""

import io

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sidelight as sl
from recordings import column, first, spectra, tones, wide

SIGNALS, AMOUNTS = spectra(90)
TABLE = wide(SIGNALS, start=950).assign(age=np.arange(90) % 7)


def regressor(*signals, **options):
    return sl.SideRegressor(column_types=dict.fromkeys(signals, "signal"), n_jobs=1, **options)


def views_tried(model):
    return {one["name"] for one in model.search_.candidates if "convolutions" in one["name"]}


@pytest.fixture(scope="module")
def model():
    return regressor("nm_*").fit(TABLE, AMOUNTS)


def test_a_wildcard_gives_the_model_of_cells(model):
    cells = column(SIGNALS, "nm_*").assign(age=TABLE.age)
    assert model.column_types_ == {"nm_*": "signal", "age": "number"}
    assert_array_equal(regressor("nm_*").fit(cells, AMOUNTS).predict(cells), model.predict(TABLE))
    assert_array_equal(model.predict(cells), model.predict(TABLE))


def test_the_numbers_in_the_names_order_the_steps(model):
    # As text, nm_1000 comes before nm_950.
    shuffled = TABLE[[*sorted(TABLE.columns[:-1]), "age"]].rename(columns=str.upper)
    assert_array_equal(regressor("nm_*").fit(shuffled, AMOUNTS).predict(shuffled), model.predict(TABLE))
    assert_array_equal(model.predict(shuffled), model.predict(TABLE))
    with pytest.raises(ValueError, match='no column "nm_960"'):
        model.predict(TABLE.drop(columns="nm_960"))


def test_a_matrix_is_read_in_the_order_of_the_fits_columns():
    falling = wide(SIGNALS, "{}", 9000, -20)
    own = regressor("*").fit(falling, AMOUNTS)
    with pytest.warns(sl.SidelightWarning, match="does not have valid feature names"):
        assert_array_equal(own.predict(SIGNALS), own.predict(falling))

    as_text = TABLE[sorted(TABLE.columns[:-1])]
    with pytest.warns(sl.SidelightWarning), pytest.raises(ValueError, match="give a table with the names"):
        regressor("nm_*").fit(as_text, AMOUNTS).predict(as_text.to_numpy())


@pytest.mark.parametrize("spell", [float, int, "{:.4e}".format])
def test_bare_wavelengths_name_the_steps(spell):
    table = pd.DataFrame(SIGNALS, columns=[spell(900 + 2 * step) for step in range(120)])
    own = regressor("*").fit(table, AMOUNTS)
    evidence = own.explain(table.iloc[[AMOUNTS.argmax()]]).signals(0)["*"]
    assert abs(evidence.places[evidence.effects.argmax()] - (900 + 2 * 0.75 * 119)) <= 8
    assert_array_equal(own.predict(table.iloc[:, ::-1]), own.predict(table))


def test_a_wildcard_passes_over_a_column_of_another_type(model):
    own = sl.SideRegressor(column_types={"*": "signal", "age": "number"}, n_jobs=1).fit(TABLE, AMOUNTS)
    assert_array_equal(own.predict(TABLE), model.predict(TABLE))


@pytest.mark.parametrize("separator", [",", ";"])
def test_the_command_takes_a_header_of_bare_wavelengths(separator, sidelight, tmp_path):
    table = wide(SIGNALS, "{}")
    table.assign(age=TABLE.age, y=AMOUNTS).to_csv(tmp_path / "train.csv", sep=separator, index=False)
    sidelight("fit train.csv --signal '*' --numeric age --label y -o model")
    assert sl.load(tmp_path / "model").column_types_ == {"*": "signal", "age": "number"}
    found = pd.read_csv(io.StringIO(sidelight("predict model train.csv").stdout))
    assert_allclose(found.prediction, AMOUNTS, atol=0.01)

    table.to_csv(tmp_path / "scans.csv", sep=separator, index=False)
    sidelight("select scans.csv --signal '*' --k 5 -o sheet.csv")
    assert len(pd.read_csv(tmp_path / "sheet.csv", sep=None, engine="python")) == 5
    table.cumsum(axis=1).abs().cumsum(axis=1).to_csv(tmp_path / "bare.csv", index=False, header=False)
    assert "holds numbers, not names" in sidelight("select bare.csv --k 5 -o other.csv", status=1).stderr


@pytest.mark.parametrize("name", ["acc_{channel}_{step}", "acc_t{step}_ch{number}"])
def test_names_that_differ_in_more_than_their_number_are_channels(name):
    signals = np.stack([SIGNALS[:, :30], SIGNALS[:, 80:110]], axis=2)
    columns = {
        name.format(channel=channel, number=number, step=step): signals[:, step, number]
        for number, channel in enumerate("xy")
        for step in range(30)
    }
    table = pd.DataFrame(columns)
    own = regressor("acc_*").fit(table[:60], AMOUNTS[:60])
    assert_array_equal(own.predict(table), regressor("*").fit(signals[:60], AMOUNTS[:60]).predict(signals))
    assert own.partial_fit(table[60:], AMOUNTS[60:]).score(table, AMOUNTS) > 0.99
    with pytest.raises(ValueError, match=r"different steps: 30 from .* and 29 from"):
        regressor("acc_*").fit(table.iloc[:, :-1], AMOUNTS)


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ({"nm_total": 1.0}, '"nm_total", which has no step'),
        ({"nm_2000": "high"}, '"nm_2000" is a step.*numbers'),
    ],
)
def test_a_wildcard_that_takes_in_another_column_is_refused(more, words):
    with pytest.raises(ValueError, match=words):
        regressor("nm_*").fit(TABLE.assign(**more), AMOUNTS)


def test_a_task_column_beside_the_steps():
    table = TABLE.assign(lab=np.arange(90) % 3)
    own = sl.TaskRegressor(column_types={"nm_*": "signal"}, task_column="lab", n_jobs=1).fit(table, AMOUNTS)
    found = own.explain(table[:2])
    assert found.columns == ["nm_*", "age", "lab"]
    assert_allclose(found.base + found.values.sum(1), own.predict(table[:2]), atol=1e-3)


def test_the_command_reads_steps_and_lists_alike(sidelight, tmp_path, model):
    TABLE.assign(y=AMOUNTS).to_csv(tmp_path / "wide.csv", index=False, float_format="%.17g")
    column(SIGNALS).assign(age=TABLE.age, y=AMOUNTS).to_parquet(tmp_path / "lists.parquet")
    for table, signal in [("wide.csv", "nm_*"), ("lists.parquet", "x")]:
        sidelight(f"fit {table} --signal '{signal}' --label y -o model")
        assert sl.load(tmp_path / "model").column_types_ == {signal: "signal", "age": "number"}
        found = pd.read_csv(io.StringIO(sidelight(f"predict model {table}").stdout))
        assert_allclose(found.prediction, model.predict(TABLE), atol=1e-3)
        assert "No drift: nothing in these 90 rows" in sidelight(f"check model {table}").stdout


def test_the_command_takes_a_side_signal_and_short_rows(sidelight, tmp_path):
    signals, classes = tones(150)
    signals[::2, 90:] = np.nan
    table = wide(signals, "t{}", 0, 1).join(wide(tones(150, 40, noise=0.1)[0], "ref{}", 0, 1))
    table.assign(y=first(classes, 24))[:90].to_csv(tmp_path / "train.csv", index=False)
    table.assign(y=classes)[90:].to_csv(tmp_path / "test.csv", index=False)
    flags = "--signal 't*,ref*' --side 'ref*' --label y --retain-rows true"
    assert "1 feature and 1 side column" in sidelight(f"fit train.csv {flags} -o model").stderr
    assert sl.load(tmp_path / "model").score(table[90:], classes[90:]) > 0.9
    assert "150 rows" in sidelight("partial-fit model test.csv -o later").stderr
    assert "holds single values" in sidelight("fit train.csv --signal t0 --label y -o other", status=1).stderr


def test_columns_that_form_a_curve_are_tried_as_one(tmp_path):
    # A dip at any place: its width decides, which no single column shows.
    rng = np.random.default_rng(0)
    widths, places = rng.uniform(3, 9, 300), rng.uniform(30, 90, 300)
    depths = rng.uniform(0.5, 2, (300, 1))
    curves = -depths * np.exp(-0.5 * ((np.arange(120) - places[:, None]) / widths[:, None]) ** 2)
    curves += rng.normal(0, 0.3, (300, 1)) + rng.normal(0, 0.003, curves.shape)
    own = regressor().fit(curves[:40], widths[:40])
    order = rng.permutation(120)
    curves[:, order[::2]] *= -1
    scrambled = regressor().fit(curves[:40, order], widths[:40])
    assert not views_tried(scrambled)
    assert scrambled.score(curves[40:, order], widths[40:]) < 0.7

    curves[:, order[::2]] *= -1
    assert own.n_features_in_ == 120
    assert own.score(curves[40:], widths[40:]) > 0.95
    curves[40, 5:9] = np.nan
    own.export_onnx(tmp_path / "model.onnx")
    (found,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"X": curves[40:]})
    assert_allclose(found, own.predict(curves[40:]), atol=0.01)
    explained = own.explain(curves[41:44])
    assert_allclose(explained.base + explained.values.sum(1), own.predict(curves[41:44]), atol=0.01)


def test_a_vector_can_be_a_curve_too():
    assert views_tried(regressor().fit(column(SIGNALS), AMOUNTS))


@pytest.mark.filterwarnings("ignore::sidelight.SidelightWarning")
@pytest.mark.parametrize("name", ["gas_drift", "har_subjects", "mnist_writers", "school"])
def test_ordinary_wide_tables_are_no_curves(name, read_data):
    rows = read_data(name).sample(60, random_state=0).filter(like="x_")
    assert not views_tried(regressor().fit(rows, np.arange(60.0)))
