"""Exported graphs against our own predictions, in onnxruntime."""

import json
import os
import unicodedata
from decimal import Decimal

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest

import sidelight as sl
from worlds import TALK, circle, shifted_clusters

ROWS = 240


@pytest.fixture
def export(tmp_path):
    """Export a model, check the file against the specification, and open it."""

    def opened(model):
        path = tmp_path / "model.onnx"
        model.export_onnx(path)
        onnx.checker.check_model(path, full_check=True)
        graph = onnx.load(path).graph
        used = {name for node in graph.node for name in node.input} | {port.name for port in graph.output}
        assert {one.name for one in graph.initializer} | {node.output[0] for node in graph.node} <= used
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])

    return opened


def metadata(session):
    return {key: json.loads(value) for key, value in session.get_modelmeta().custom_metadata_map.items()}


def feed(session, frame):
    """The inputs for a frame, by the columns that the file names."""
    columns = metadata(session)
    inputs = {}
    if "X" in columns:
        inputs["X"] = frame[columns["X"]].to_numpy(np.float64, na_value=np.nan)
    if "categories" in columns:
        inputs["categories"] = frame[columns["categories"]].astype(object).fillna("").to_numpy(object)
    return inputs


def assert_same_classes(session, inputs, model, X, **task):
    label, probabilities = session.run(["label", "probabilities"], inputs)
    expected = model.predict_proba(X, **task)
    np.testing.assert_allclose(probabilities, expected, atol=2e-4)
    clear = np.ptp(np.sort(expected)[:, -2:], axis=1) > 1e-3
    assert clear.mean() > 0.8
    assert label[clear].tolist() == model.predict(X, **task)[clear].tolist()


def mixed_frame(seed, colours=("red", "grün", "blue")):
    """Columns of every kind, interleaved, and a number that depends on all of them."""
    rng = np.random.default_rng(seed)
    signal = rng.normal(size=(ROWS, 3))
    frame = pd.DataFrame(
        {
            "colour": rng.choice([*colours, None], ROWS),
            "gappy": np.where(rng.random(ROWS) < 0.2, np.nan, signal[:, 0]),
            "constant": 3.0,
            "size": pd.Categorical(rng.choice(["S", "M"], ROWS)),
            "stamp": 1.7e9 + signal[:, 1],
            "flag": rng.random(ROWS) < 0.5,
            "plain": signal[:, 2],
        }
    )
    effects = (frame["colour"] == "red").fillna(False).to_numpy(float) - (frame["size"] == "S").to_numpy(
        float
    )
    return frame, signal.sum(axis=1) + effects + frame["gappy"].isna().to_numpy() + frame["flag"].to_numpy()


def new_frame():
    """Rows with an unseen category, gaps where fit saw none, and values far outside fit's range."""
    frame, _ = mixed_frame(1, colours=("red", "grün", "mauve"))
    frame.loc[:5, "plain"] = [np.nan, np.nan, 8.0, -8.0, 15.0, 0.0]
    frame.loc[6, "constant"] = 1e300
    return frame


ENCODERS = ["linear", "kernel", sl.encoders.Dense([16, 8], dropout=0.1)]


@pytest.mark.parametrize("encoder", ENCODERS, ids=str)
def test_a_classifier_of_mixed_columns(export, encoder):
    X, value = mixed_frame(0)
    y = np.array(["low", "mid", "high"], object)[np.digitize(value, [0, 1.5])]
    y[100:] = None
    model = sl.SideClassifier("multi-task", procedure="decoupled", encoder=encoder, epochs=20)
    session = export(model.fit(X, y, side=value))
    assert metadata(session) == {
        "X": ["gappy", "constant", "stamp", "flag", "plain"],
        "categories": ["colour", "size"],
        "classes": ["high", "low", "mid"],
    }
    assert_same_classes(session, feed(session, new_frame()), model, new_frame())


@pytest.mark.parametrize("encoder", [*ENCODERS, "auto"], ids=str)
def test_a_regressor_of_mixed_columns(export, encoder):
    X, value = mixed_frame(0)
    pattern = "auto" if encoder == "auto" else "none"
    y = np.where(np.arange(ROWS) < 60, 1e9 + value, np.nan)
    model = sl.SideRegressor(pattern, encoder=encoder, effort=0.1).fit(X, y, side=np.tanh(value))
    session = export(model)
    (prediction,) = session.run(["prediction"], feed(session, new_frame()))
    np.testing.assert_allclose(prediction, model.predict(new_frame()), rtol=0, atol=2e-3)


@pytest.mark.parametrize("classes", [[-3, 10], [0.0, 2.0], [False, True], ["007", "7"]], ids=str)
def test_labels_keep_their_type(export, classes):
    X = np.random.default_rng(0).normal(size=(60, 2))
    model = sl.SideClassifier("none", encoder="linear").fit(X, np.array(classes)[(X[:, 0] > 0).astype(int)])
    session = export(model)
    assert_same_classes(session, {"X": X}, model, X)
    assert type(session.run(["label"], {"X": X})[0].tolist()[0]) is type(classes[0])


@pytest.mark.parametrize(
    "levels",
    [[False, True], [1, 2, -30], [0.0, 2.5, 1e-5, -3e22], ["1", "01", "True", "no"], [1, 2, None]],
    ids=str,
)
def test_categories_and_task_ids_that_are_not_words(export, levels):
    level = np.arange(ROWS) % len(levels)
    X = pd.DataFrame({"kind": pd.Categorical([levels[at] for at in level])})
    model = sl.SideRegressor("none", encoder="linear", penalty=1e-6).fit(X, level**2)
    (found,) = export(model).run(None, {"categories": X.to_numpy(object)})
    np.testing.assert_allclose(found, model.predict(X), atol=1e-4)
    assert np.ptp(found) > 0.9
    if None not in levels:
        x, task = np.random.default_rng(0).normal(size=(ROWS, 1)), np.array(levels)[level]
        model = sl.TaskRegressor("central", encoder="linear").fit(x, level**2, task=task)
        given = task if task.dtype.kind == "i" else task.astype(object)
        (found,) = export(model).run(None, {"X": x, "task": given})
        np.testing.assert_allclose(found, level**2, atol=0.05)


WORDS = ["são paulo", "Oslo", "LE HAVRE"]
DAYS = pd.date_range("2024-03-30", periods=3)
MOMENTS = DAYS + pd.Timedelta("9h 250ms")
RESPELLINGS = {
    "capitals": (WORDS, [word.upper() for word in WORDS]),
    "titles": (WORDS, [word.title() for word in WORDS]),
    "padding": (WORDS, [f" {WORDS[0]}", f"{WORDS[1]} ", f" {WORDS[2]} "]),
    "accents apart": (WORDS, [unicodedata.normalize("NFD", word) for word in WORDS]),
    "accents joined": ([unicodedata.normalize("NFD", word) for word in WORDS], WORDS),
    "cases that count": (["a", "A", "b"], ["A", "a", "B"]),
    "midnights": (DAYS, DAYS),
    "dates for midnights": (DAYS, DAYS.date),
    "fractions of a second": (MOMENTS, MOMENTS),
    "a zone": (DAYS.tz_localize("Europe/Paris"),) * 2,
    "single precision": (np.float32([0.1, 0.2, 7]),) * 2,
    "decimals": ([Decimal("1.50"), Decimal("2.000000"), Decimal("0.125")],) * 2,
    "floats for whole numbers": (["1", "2", "30"], [1.0, 2.0, 30.0]),
}


@pytest.mark.parametrize("name", RESPELLINGS)
@pytest.mark.filterwarnings("ignore::sidelight.SidelightWarning")
def test_a_graph_knows_a_level_or_a_task_where_the_model_does(export, name):
    level = np.arange(60) % 3
    old, new = (pd.Series(values).iloc[level].reset_index(drop=True) for values in RESPELLINGS[name])
    x, y = np.random.default_rng(0).normal(size=(60, 1)), 3.0 * level**2
    given = new.astype(object).to_numpy(object)

    model = sl.SideRegressor("none", encoder="linear", column_types={"kind": "category"})
    model.fit(old.to_frame("kind"), y)
    (found,) = export(model).run(None, {"categories": given[:, None]})
    np.testing.assert_allclose(found, model.predict(new.to_frame("kind")), atol=1e-3)
    assert np.ptp(found) > 2

    model = sl.TaskRegressor("central", encoder="linear").fit(x, y, task=old)
    (found,) = export(model).run(None, {"X": x, "task": given})
    np.testing.assert_allclose(found, model.predict(x, task=new), atol=1e-3)

    half = np.where(np.arange(60) < 30, "p", "q").astype(object)
    model.fit(x, y, task=pd.DataFrame({"kind": old, "half": half}))
    (found,) = export(model).run(None, {"X": x, "task": np.column_stack([given, half])})
    np.testing.assert_allclose(
        found, model.predict(x, task=pd.DataFrame({"kind": new, "half": half})), atol=1e-3
    )


@pytest.mark.parametrize(
    "classes",
    [["2", "10", "other"], ["5", "-1", "-20"], [10, 2, -3], pd.to_timedelta([10, 2, 1], "D")],
    ids=str,
)
@pytest.mark.parametrize("kind", [sl.SideClassifier, sl.TaskClassifier])
def test_probabilities_are_in_the_order_of_the_estimator_s_classes(export, kind, classes):
    X = np.random.default_rng(0).normal(size=(90, 3))
    model = kind(encoder="linear").fit(X, pd.Series(classes)[X.argmax(1)].astype(object))
    session = export(model)
    inputs = {"X": X} if kind is sl.SideClassifier else {"X": X, "task": model.tasks_.repeat(90)}
    np.testing.assert_allclose(session.run(["probabilities"], inputs)[0], model.predict_proba(X), atol=2e-4)
    assert metadata(session)["classes"] == list(map(str, model.classes_))


def test_the_command_exports_the_same_graph(export, sidelight, tmp_path):
    X = np.random.default_rng(0).normal(size=(90, 3))
    model = sl.SideClassifier(encoder="linear").fit(X, np.array(["2", "10", "other"])[X.argmax(1)])
    model.save(tmp_path / "model")
    export(model)
    sidelight("export model -o command.onnx")
    assert (tmp_path / "command.onnx").read_bytes() == (tmp_path / "model.onnx").read_bytes()


def test_categories_alone_need_no_numbers_and_any_number_of_rows_works(export):
    X, value = mixed_frame(0)
    model = sl.SideRegressor("none", encoder="linear").fit(X[["colour"]], value)
    session = export(model)
    assert [given.name for given in session.get_inputs()] == ["categories"]
    for rows in (0, 1, ROWS):
        (prediction,) = session.run(None, feed(session, X[:rows]))
        np.testing.assert_allclose(prediction, model.predict(X)[:rows], atol=1e-5)


@pytest.mark.parametrize(
    ("shape", "filters", "kernel"),
    [((20, 20), (6, 5), 5), ((13, 7, 3), (4, 9, 3), 3), ((5, 18, 2), (5,), 4), ((1, 9, 1), (3,), 1)],
)
def test_images_of_any_shape(export, shape, filters, kernel):
    images = np.random.default_rng(0).uniform(0, 255, size=(60, *shape)).astype(np.float32)
    y = np.arange(60) % 3
    encoder = sl.encoders.Conv(filters, kernel=kernel, width=12, dropout=0.0)
    model = sl.SideClassifier("none", encoder=encoder, epochs=30).fit(images, y)
    images[0, 0, 0] = np.nan
    assert_same_classes(export(model), {"X": images.reshape(60, *shape[:2], -1)}, model, images)


def test_an_encoder_gives_its_representation(export):
    X, value = mixed_frame(0)
    model = sl.SideEncoder("multi-task", encoder=sl.encoders.Dense([16, 5]), epochs=5).fit(X, side=value)
    session = export(model)
    (representation,) = session.run(["representation"], feed(session, new_frame()))
    np.testing.assert_allclose(representation, model.transform(new_frame()), atol=1e-4)


def test_a_pytorch_encoder_is_refused_and_no_file_is_written(torch, tmp_path):
    X = np.random.default_rng(0).normal(size=(40, 3))
    model = sl.SideClassifier("none", encoder=torch.nn.Linear(3, 4), epochs=1).fit(X, X[:, 0] > 0)
    with pytest.raises(ValueError, match="PyTorch encoder cannot be exported"):
        model.export_onnx(tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("kind", [sl.TaskClassifier, sl.TaskRegressor])
@pytest.mark.parametrize("options", [{}, TALK, {"transfer": "nearest", "encoder": "kernel"}], ids=str)
@pytest.mark.parametrize("make", [circle, shifted_clusters])
def test_many_tasks_are_one_graph(export, make, options, kind):
    world = make(12, 60)
    task = world.task if make is circle else world.task.astype(str).astype(object)
    model = kind(**options).fit(world.X, world.labels(range(5)), task=task)
    session, task = export(model), task.copy()
    task[:3] = 77 if make is circle else "new"
    with pytest.warns(sl.SidelightWarning, match="pooled"):
        expected = (model.predict_proba if kind is sl.TaskClassifier else model.predict)(world.X, task=task)
    np.testing.assert_allclose(session.run(None, {"X": world.X, "task": task})[-1], expected, atol=3e-3)


def test_many_tasks_with_side_data(export):
    world = shifted_clusters(12, 60)
    model = sl.TaskClassifier().fit(world.X, world.labels(range(4)), task=world.task, side=world.truth)
    _, found = export(model).run(None, {"X": world.X, "task": world.task})
    np.testing.assert_allclose(found, model.predict_proba(world.X, task=world.task), atol=3e-3)


def generated_table(rng):
    """Up to seven columns of any exportable kind, and a number that depends on all of them."""
    rows = int(rng.choice([60, 400]))
    kinds = {
        "plain": lambda z: z * 10.0 ** rng.integers(-6, 7) + rng.choice([0, 1e3]),
        "long tail": lambda z: np.exp(2 * z),
        "wild": lambda z: np.where(rng.random(rows) < 0.03, -9999, z),
        "spikes": lambda z: np.where(z > 1.8, 60 * z, z),
        "price": lambda z: np.where(z > 1, 999, np.round(100 + 50 * z)),
        "count": lambda z: np.round(np.exp(z)),
        "flag": lambda z: z > 0,
        "constant": lambda z: 0 * z,
        "date": lambda z: (
            pd.Timestamp("2024-03-01") + pd.to_timedelta(np.round(z * rng.choice([50, 9000])), "h")
        ),
        "few levels": lambda z: np.array(["None", "é", "b c"])[np.digitize(z, [-0.5, 0.5])],
        "many levels": lambda z: [f"level{round(25 * one)}" for one in z],
        "codes": lambda z: pd.Categorical(np.round(z).astype(int)),
    }
    names = rng.choice(list(kinds), rng.integers(1, 8))
    causes = rng.normal(size=(len(names), rows))
    frame = pd.DataFrame({f"{name} {at}": kinds[name](causes[at]) for at, name in enumerate(names)})
    for name in frame.select_dtypes(exclude=bool):
        frame[name] = frame[name].mask(rng.random(rows) < rng.choice([0, 0.15]))
    return frame.assign(last=rng.normal(size=rows)), causes.sum(axis=0) + np.sin(2 * causes[0])


SIDE_MODELS = [
    {},
    {"learner": "trees"},
    {"learner": "kernel", "pattern": "direct"},
    {"pattern": "distillation", "encoder": "linear"},
    {"pattern": "multi-task", "encoder": sl.encoders.Dense([8]), "epochs": 3},
]
TASK_MODELS = [
    {},
    {"learner": "trees"},
    {"encoder": "kernel", "learner": "ridge"},
    TALK,
    {"transfer": "central"},
]


@pytest.mark.parametrize("seed", range(int(os.environ.get("SIDELIGHT_ONNX_CASES", 30))))
@pytest.mark.filterwarnings("ignore::sidelight.SidelightWarning")
def test_any_generated_table_and_model(export, seed):
    rng = np.random.default_rng(seed)
    (frame, value), classes = generated_table(rng), (0, 2, 4)[seed % 3]
    y = (
        np.digitize(value, np.quantile(value, np.arange(1, classes) / classes))
        if classes
        else np.exp(value / 3)
    )
    y, seen = np.where(np.arange(len(y)) % 3, y, np.nan), slice(len(y) // 5, None)
    task = {"task": np.arange(len(y)) % 6} if seed % 10 >= 5 else {}
    kind = getattr(sl, ("Task" if task else "Side") + ("Classifier" if classes else "Regressor"))
    given = {name: values[seen] for name, values in (task or {"side": value}).items()}
    model = kind(**(TASK_MODELS if task else SIDE_MODELS)[seed % 5], effort=0.3).fit(
        frame[seen], y[seen], **given
    )
    dates = frame.select_dtypes("datetime")
    numbers = frame.assign(**{name: (dates[name] - pd.Timestamp(0)) / pd.Timedelta(days=1) for name in dates})
    session = export(model)
    (found,) = session.run(["probabilities" if classes else "prediction"], feed(session, numbers) | task)
    expected = (model.predict_proba if classes else model.predict)(frame, **task)
    np.testing.assert_allclose(found, expected, atol=1e-3 * expected.std() + 1e-4, rtol=1e-3)
