"""Explanations and importances, against the `shap` package and closed forms."""

import numpy as np
import pandas as pd
import pytest
import shap
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import softmax
from sklearn.neighbors import KNeighborsRegressor

import sidelight as sl
from worlds import circle

RNG = np.random.default_rng(0)
ROWS = 400
X = RNG.normal(size=(ROWS, 5))
X[:, 4] = RNG.integers(4, size=ROWS)
Y = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + 2 * (X[:, 4] == 2) + X[:, 0] + 0.1 * RNG.normal(size=ROWS)
X[RNG.random(ROWS) < 0.1, 3] = np.nan
TYPES = {4: "category"}

MOOD = RNG.choice(["fine", "awful"], ROWS)
TABLE = pd.DataFrame(
    {
        "id": [f"L{row:05}" for row in range(ROWS)],
        "income": RNG.lognormal(10, 1, ROWS),
        "noise": np.where(RNG.random(ROWS) < 0.1, np.nan, RNG.normal(size=ROWS)),
        "grade": RNG.choice(list("ABC"), ROWS),
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(RNG.integers(700, size=ROWS), "D"),
        "note": [
            f"the {RNG.choice(['old', 'new', 'red'])} shop was {mood} on visit {RNG.integers(99)}"
            for mood in MOOD
        ],
    }
)
RATE = (
    np.log(TABLE.income.to_numpy())
    + 2 * (TABLE.grade == "B").to_numpy()
    + 3 * (MOOD == "awful")
    + 0.1 * RNG.normal(size=ROWS)
)
STORE = np.arange(ROWS) % 8
FEW = np.where(np.arange(ROWS) < 120, RATE, np.nan)
pytestmark = pytest.mark.filterwarnings("ignore::sidelight.SidelightWarning")


def exact(predict, rows, background):
    return shap.ExactExplainer(predict, shap.maskers.Independent(background, len(background)))(
        rows, silent=True
    )


def centred_logits(model, **arguments):
    def logits(rows):
        logs = np.log(model.predict_proba(rows, **arguments))
        return logs - logs.mean(1, keepdims=True)

    return logits


@pytest.mark.parametrize("learner", ["linear", "trees"])
def test_linear_models_and_trees_have_shap_s_exact_values(learner):
    model = sl.SideRegressor(learner=learner, column_types=TYPES).fit(X, Y)
    found, expected = model.explain(X[:12], background=X[100:170]), exact(model.predict, X[:12], X[100:170])
    assert_allclose(found.values, expected.values, atol=2e-4)
    assert_allclose(found.base, expected.base_values, atol=2e-4)


def test_so_do_the_logits_of_classes():
    classes = np.array(["10", "9", "b"])[np.digitize(Y, [0, 1.5])]
    model = sl.SideClassifier(learner="trees", column_types=TYPES).fit(X, classes)
    found, expected = (
        model.explain(X[:6], background=X[100:130]),
        exact(centred_logits(model), X[:6], X[100:130]),
    )
    assert_allclose(found.values, expected.values, atol=1e-3)
    assert_allclose(found.base, expected.base_values, atol=1e-3)


def test_so_do_trees_with_a_task_s_effect():
    model = sl.TaskRegressor(learner="trees", adapt="none", column_types=TYPES).fit(
        X, Y + STORE * (1 + np.nan_to_num(X[:, 3])) - 9, task=STORE
    )
    expected = exact(lambda rows: model.predict(rows, task=[6] * len(rows)), X[:6], X[100:130])
    assert_allclose(
        model.explain(X[:6], task=[6] * 6, background=X[100:130]).values, expected.values, atol=1e-3
    )


@pytest.mark.parametrize("learner", ["kernel", KNeighborsRegressor()], ids=str)
def test_other_models_have_a_close_estimate(learner):
    model = sl.SideRegressor(learner=learner, column_types=TYPES).fit(X, Y)
    found, expected = model.explain(X[:20], background=X[100:132]), exact(model.predict, X[:20], X[100:132])
    assert np.std(found.values - expected.values) < 0.15 * np.std(expected.values)
    # Stand-ins for the rows of the fit do nearly as well as those.
    assert np.corrcoef(model.explain(X[:20]).values.ravel(), expected.values.ravel())[0, 1] > 0.9


def test_a_line_s_values_are_its_slopes_times_the_distance_from_the_mean():
    rows, slopes = RNG.normal(3, [1, 2, 5], (300, 3)), np.array([2, -0.5, 0])
    model = sl.SideRegressor("none", encoder="linear", allow_negative=True).fit(rows, rows @ slopes)
    expected = slopes * (rows - rows.mean(0))
    assert_allclose(model.explain(rows).values, expected, atol=0.01)
    assert_allclose(
        model.feature_importances_, np.abs(expected).mean(0) / np.abs(expected).mean(0).sum(), atol=0.01
    )


FITS = {
    "side": (sl.SideRegressor, {"side": RATE}),
    "side, linear": (lambda: sl.SideRegressor(learner="linear"), {}),
    "tasks": (sl.TaskRegressor, {"task": STORE}),
    "tasks with side": (sl.TaskRegressor, {"task": STORE, "side": RATE}),
}


@pytest.mark.parametrize("name", FITS)
def test_values_are_in_the_user_s_columns_and_add_up(name, tmp_path):
    make, arguments = FITS[name]
    model, task = make().fit(TABLE, FEW, **arguments), {"task": STORE[:30]} if "task" in arguments else {}
    found = model.explain(TABLE[:30], **task)
    assert (found.values.shape, found.columns) == ((30, 6), list(TABLE))
    assert_allclose(found.base + found.values.sum(1), model.predict(TABLE[:30], **task), atol=1e-3)
    assert not found.values[:, 0].any()
    assert np.corrcoef(found.values[:, 5], MOOD[:30] == "awful")[0, 1] > 0.9
    shares = dict(zip(TABLE, model.feature_importances_, strict=True))
    assert sum(shares.values()) == pytest.approx(1)
    assert min(shares["income"], shares["grade"], shares["note"]) > 2 * max(shares["noise"], shares["day"])
    # A row's values depend on no other row, on no thread count, and on no order of the columns.
    model.save(tmp_path / "model")
    one = {name: values[7:8] for name, values in task.items()}
    alone = sl.load(tmp_path / "model").set_params(n_jobs=1).explain(TABLE.iloc[7:8, ::-1], **one)
    assert_array_equal(alone.values[0], found.values[7])


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("kind", [sl.SideClassifier, sl.TaskClassifier])
def test_the_softmax_of_the_sums_is_the_probability_even_far_out(kind, classes):
    y = pd.qcut(RATE, classes, labels=["9", "10", "a"][:classes]).astype(str)
    task = {"task": STORE} if kind is sl.TaskClassifier else {}
    model, rows = kind(effort=0.5).fit(TABLE, y, **task), TABLE[:20].assign(noise=np.linspace(0, 20, 20))
    task = {name: values[:20] for name, values in task.items()}
    found = model.explain(rows, **task)
    assert found.values.shape == (20, 6, classes)
    assert_allclose(
        softmax(found.base + found.values.sum(1), axis=1), model.predict_proba(rows, **task), atol=1e-3
    )


def test_they_add_up_where_a_prediction_bends_away_from_zero():
    rows = RNG.uniform(0, 1, (200, 2))
    model, below = sl.SideRegressor(learner="linear").fit(rows, 0.2 + rows.sum(1)), [[-0.4, -0.3]]
    found = model.explain(below)
    assert 0 < model.predict(below)[0] == pytest.approx(found.base[0] + found.values.sum(), abs=1e-5)


@pytest.mark.parametrize("kind", [sl.SideRegressor, sl.TaskRegressor])
def test_a_sparse_table_s_zeros_add_nothing(kind):
    rows = sparse.random_array((600, 400), density=0.05, rng=np.random.default_rng(0), format="csr")
    model = kind(effort=0.5).fit(rows, 5 * rows[:, [7]].toarray()[:, 0] - 3 * rows[:, [300]].toarray()[:, 0])
    found = model.explain(rows[:40])
    assert not found.values[rows[:40].toarray() == 0].any()
    assert_allclose(found.base + found.values.sum(1), model.predict(rows[:40]), atol=1e-3)
    assert set(np.argsort(-model.feature_importances_)[:2]) == {7, 300}


def test_images_have_a_value_for_each_pixel():
    images = RNG.uniform(size=(300, 12, 12))
    model = sl.SideRegressor("none", encoder=sl.encoders.Conv([4], kernel=3), epochs=3).fit(
        images, images[:, 3, 4] - 0.5
    )
    found = model.explain(images[:3])
    assert found.values.shape == (3, 144)
    assert_allclose(found.base + found.values.sum(1), model.predict(images[:3]), atol=1e-4)


def test_a_task_has_its_effect_and_its_sources():
    level = np.array([-3, -1, 1, 3])[STORE % 4]
    frame = pd.DataFrame({"a": X[:, 0], "store": STORE, "b": X[:, 1]})
    model = sl.TaskRegressor(task_column="store").fit(frame, X[:, 0] + level)
    found = model.explain(frame)
    assert found.columns == ["a", "store", "b"]
    assert_allclose(found.values[:, 1], level, atol=0.3)
    assert_allclose(found.base + found.values.sum(1), model.predict(frame), atol=1e-3)
    assert np.ptp(found.base) < 1e-6
    assert model.feature_importances_.shape == (3,)

    world = circle(30, 50)
    model = world.only(range(29)).fit(range(10), transfer="weighted")
    sources = model.explain(world.X, task=world.task, new_tasks="adapt").sources
    assert sources[12] == model.assignments_[12].weights
    assert sum(sources[29].values()) == pytest.approx(1, abs=0.01)


def test_too_many_values_are_refused_at_once():
    rows = sparse.random_array((200, 1_000_000), density=1e-5, rng=np.random.default_rng(0), format="csr")
    with pytest.raises(ValueError, match="explain fewer rows"):
        sl.SideRegressor(learner="linear", retain_rows=True).fit(rows, np.arange(200.0)).explain(rows)
