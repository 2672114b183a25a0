"""Updates of models without tasks, and their fits on a streamed file and on Dask."""

import copy
import pickle

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss

import sidelight as sl

QUICK = {"learner": "linear", "effort": 0.3, "n_jobs": 1}
SLOPES = np.array([1.0, -1.0, 0.5, 0.0, 2.0, 0.0])


def world(rows, seed=0, every=5, slopes=SLOPES):
    """Return inputs, noisy labels on every so many rows, and a clean reading of them."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, len(slopes)))
    reading = X @ slopes
    return X, np.where(np.arange(rows) % every == 0, reading + rng.normal(size=rows), np.nan), reading


FRESH, _, TRUTH = world(500, seed=99)


def error(model, truth=TRUTH):
    return np.mean((model.predict(FRESH) - truth) ** 2)


def without_rows(model):
    return pickle.loads(pickle.dumps(model))


def by_row(name, rows):
    steps = np.arange(rows)
    return {
        "nothing": {},
        "groups": {"groups": steps // 10},
        "time": {"time": steps.astype(float)},
        "weights": {"sample_weight": (steps % 7).astype(float)},
        "episodes": {"sequence": steps // 40, "time": steps % 40.0, "sample_weight": 1.0 * (steps % 11 > 0)},
    }[name]


@pytest.mark.parametrize("name", ["nothing", "groups", "time", "weights", "episodes"])
def test_an_update_gives_the_model_of_one_fit(name):
    X, y, side = world(300)
    arguments = by_row(name, 300) | {"side": side}
    model = sl.SideRegressor(**QUICK)
    for rows in (slice(0, 130), slice(130, 300)):
        model.partial_fit(X[rows], y[rows], **{key: values[rows] for key, values in arguments.items()})
    whole = sl.SideRegressor(**QUICK).fit(X, y, **arguments)
    assert_allclose(model.predict(FRESH), whole.predict(FRESH), atol=1e-4)


def test_a_small_batch_is_learned_without_a_search():
    X, y, _ = world(110, every=1)
    model = sl.SideRegressor(**QUICK).fit(X[:100], y[:100])
    earlier = copy.deepcopy(model)
    model.partial_fit(X[100:], y[100:])
    assert model.search_ == earlier.search_
    assert model.recipe_ == earlier.recipe_
    assert model.held_out_scores_[0].rows == 100
    assert np.isfinite(model.predict_interval(FRESH)).all()
    # It moves as ridge regression does.
    ridges = [Ridge().fit(X[:rows], y[:rows]).predict(FRESH) for rows in (100, 110)]
    assert np.corrcoef(model.predict(FRESH) - earlier.predict(FRESH), ridges[1] - ridges[0])[0, 1] > 0.8


def test_side_data_that_comes_later_joins_its_rows():
    X, y, side = world(200, every=20)
    model = sl.SideRegressor(**QUICK, retain_rows=True).fit(
        X, y, side=np.where(np.arange(200) < 3, side, np.nan)
    )
    model.partial_fit(X, side=side)
    assert model.retained_rows_ == 200
    assert_allclose(
        model.predict(FRESH), sl.SideRegressor(**model.get_params()).fit(X, y, side=side).predict(FRESH)
    )


def test_equal_inputs_with_other_side_data_are_other_rows():
    X, y, side = world(60, every=3)
    model = sl.SideRegressor(**QUICK, retain_rows=True).fit(X, y, side=side)
    assert model.partial_fit(X, side=side).retained_rows_ == 60
    assert model.partial_fit(X, side=side + 0.1).retained_rows_ == 120


def test_a_row_id_corrects_a_label_and_without_rows_refuses_it():
    X, y, _ = world(60, every=1)
    ids = np.arange(60)
    model = sl.SideRegressor(**QUICK).fit(X, np.where(ids == 7, 9.0, y), row_id=ids)
    with pytest.raises(ValueError, match="holds no rows"):
        without_rows(model).partial_fit(X[7:8], y[7:8], row_id=[7])
    model.partial_fit(X[7:8], y[7:8], row_id=[7])
    assert_allclose(model.predict(FRESH), sl.SideRegressor(**QUICK).fit(X, y).predict(FRESH), atol=1e-5)


def test_a_later_class_is_learned():
    X, _, reading = world(150)
    classes = np.array(["low", "mid", "top"])[np.digitize(reading, [-1, 1])]
    first = classes != "top"
    model = sl.SideClassifier(**QUICK).fit(X[first], classes[first]).partial_fit(X[~first], classes[~first])
    assert_array_equal(model.classes_, ["low", "mid", "top"])
    assert model.score(X, classes) > 0.85


def test_an_encoder_takes_updates_and_without_rows_says_that_it_cannot():
    X, _, side = world(200)
    model = sl.SideEncoder("direct", encoder="linear").fit(X[:4], side=side[:4])
    with pytest.warns(UserWarning, match="it is an encoder alone"):
        without_rows(model).partial_fit(X[4:], side=side[4:])
    assert (
        abs(np.corrcoef(model.partial_fit(X[4:], side=side[4:]).transform(FRESH)[:, 0], TRUTH)[0, 1]) > 0.999
    )


@pytest.mark.filterwarnings("ignore:the model holds no rows")
def test_without_rows_noise_does_not_spoil_what_side_data_taught():
    X, y, side = world(400, every=10)
    model = without_rows(sl.SideRegressor(**QUICK).fit(X, y, side=side))
    errors = [error(copy.deepcopy(model).partial_fit(*world(30, seed, every=1)[:2])) for seed in range(1, 21)]
    # Least squares on 70 labels, with noise of variance 1, would be off by 7 / 70.
    assert np.mean(errors) < error(model) + 0.02


def test_without_rows_labels_go_to_an_effect_that_every_call_sees(tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    X, y, _ = world(40, every=1)
    model = without_rows(sl.SideRegressor(**QUICK).fit(X, y))
    representation = model.encoder_.transform(FRESH)
    later_X, later_y, _ = world(400, seed=1, every=1, slopes=SLOPES[::-1])
    with pytest.warns(UserWarning, match="beyond an intercept and slopes"):
        model.partial_fit(later_X[:200], later_y[:200] + 2).partial_fit(later_X[200:], later_y[200:] + 2)
    expected = Ridge().fit(np.r_[X, later_X], np.r_[y, later_y + 2]).predict(FRESH)
    assert error(model, expected) < 0.1 * np.var(expected)

    assert model.held_out_scores_ == []
    assert_array_equal(model.encoder_.transform(FRESH), representation)
    predicted = without_rows(model).predict(X)
    why = model.explain(X)
    assert_allclose(why.base + why.values.sum(axis=1), predicted, atol=1e-3)
    model.export_onnx(tmp_path / "model.onnx")
    exported = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"X": X})
    assert_allclose(exported[0].ravel(), predicted, atol=1e-3)


@pytest.mark.filterwarnings("ignore:the model holds no rows")
@pytest.mark.parametrize("edges", [[0], [-1, 1]], ids=["two", "three"])
def test_without_rows_a_classifier_gains_from_many_labels(edges):
    X, y, _ = world(630, every=1)
    classes = np.digitize(y, edges)
    test_X, test_y, _ = world(2000, seed=1, every=1)
    model = without_rows(sl.SideClassifier(**QUICK).fit(X[:30], classes[:30]))
    before = log_loss(np.digitize(test_y, edges), model.predict_proba(test_X))
    model.partial_fit(X[30:], classes[30:])
    assert log_loss(np.digitize(test_y, edges), model.predict_proba(test_X)) < before - 0.02


@pytest.mark.parametrize("rows", [1, 30])
@pytest.mark.parametrize("copied", [copy.deepcopy, without_rows])
def test_an_update_leaves_out_a_label_that_a_fit_would(rows, copied):
    X, y, _ = world(100 + rows, every=1)
    y[100] = 250
    model = copied(sl.SideRegressor(**QUICK).fit(X[:100], y[:100]))
    before = model.predict(X)
    with pytest.warns(sl.SidelightWarning, match="leave out outliers .* 250 in row 0"):
        model.partial_fit(X[100:], y[100:])
    assert np.std(model.predict(X) - before) < 0.2 * before.std()


def test_without_rows_labels_from_one_corner_leave_the_other_rows_alone():
    X, y, _ = world(340, every=1)
    frame = pd.DataFrame(X, columns=list("abcdef")).assign(kind=["p", "q"] * 170)
    model = without_rows(sl.SideRegressor(**QUICK).fit(frame[:300], y[:300]))
    for corner in (frame[300:].assign(a=frame.a + 4), frame[300:].assign(kind="new")):
        with pytest.warns(UserWarning, match="their rows are unlike those of its fit"):
            updated = copy.deepcopy(model).partial_fit(corner, y[300:] + 15)
        assert_allclose(updated.predict(frame), model.predict(frame), atol=0.01)


@pytest.mark.filterwarnings("ignore:the model holds no rows")
def test_without_rows_labels_fade():
    X, y, _ = world(400, every=1)
    time = np.arange(400.0)
    model = without_rows(sl.SideRegressor(**QUICK, half_life=20).fit(X[:300], y[:300], time=time[:300]))

    def rise(times):
        updated = copy.deepcopy(model).partial_fit(X[300:], model.predict(X[300:]) + 2, time=times)
        return np.mean(updated.predict(FRESH) - model.predict(FRESH))

    # Five half-lives leave the earlier labels 1 / 32 of the weight.
    assert rise(time[300:]) == pytest.approx(2 * 31 / 32, abs=0.01)
    assert rise(time[300:] - 1000) == pytest.approx(0, abs=0.01)
    with pytest.raises(ValueError, match="give time"):
        model.partial_fit(X[300:], y[300:])


@pytest.mark.parametrize("kind", [sl.SideRegressor, sl.TaskRegressor])
def test_side_data_may_come_after_a_fit_without_any(kind):
    X, y, side = world(200, every=10)
    task = {"task": np.arange(200) // 10 % 4} if kind is sl.TaskRegressor else {}
    model = kind(**QUICK).fit(X, y, **task).partial_fit(X, side=side, **task)
    whole = kind(**QUICK).fit(X, y, side=side, **task)
    assert_allclose(model.predict(X, **task), whole.predict(X, **task), atol=1e-4)


@pytest.fixture(scope="module")
def table():
    X, y, side = world(300)
    return pd.DataFrame(X, columns=list("abcdef")).assign(y=y, reading=side, **by_row("episodes", 300))


ROLES = {"side": "reading", "sequence": "sequence", "time": "time", "sample_weight": "sample_weight"}


def on_arrays(model, table):
    return model.fit(table[list("abcdef")], table.y, **{role: table[name] for role, name in ROLES.items()})


def test_dask_gives_the_model_of_an_array_and_it_takes_updates(table):
    frame = dd.from_pandas(table[:200], npartitions=3)
    with dask.config.set(scheduler="synchronous"):
        model = sl.dask.fit(sl.SideRegressor(**QUICK), frame, label="y", **ROLES)
        found = sl.dask.predict(model, frame, coverage=0.8).compute()
    expected = on_arrays(sl.SideRegressor(**QUICK), table[:200])
    assert_array_equal(found.prediction, expected.predict(table[:200]))
    assert_array_equal(found[["lower", "upper"]], expected.predict_interval(table[:200], coverage=0.8))
    model.partial_fit(table[200:], table.y[200:], **{role: table[name][200:] for role, name in ROLES.items()})
    assert_allclose(model.predict(table), on_arrays(expected, table).predict(table), atol=1e-5)


def test_the_command_updates_a_file_that_retains_its_rows(table, sidelight, tmp_path):
    table[:200].to_csv(tmp_path / "first.csv", index=False)
    table[200:].to_csv(tmp_path / "later.csv", index=False)
    flags = " ".join(f"--{role.replace('_', '-')} {name}" for role, name in ROLES.items())
    sidelight(f"fit first.csv --label y {flags} --learner linear --effort 0.3 --retain-rows true -o model")
    sidelight("partial-fit model later.csv -o model")
    path = tmp_path / "model"
    expected = on_arrays(sl.SideRegressor(**QUICK, retain_rows=True), table)
    assert sl.load(path).retained_rows_ == 300
    assert_allclose(sl.load(path).predict(table), expected.predict(table), atol=1e-4)
