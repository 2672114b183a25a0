"""Wild cells, sentinels and long tails do no harm, and clean numbers stay as they are."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import StandardScaler

import sidelight as sl

pytestmark = pytest.mark.filterwarnings("ignore::sidelight.SidelightWarning")


def linear():
    return sl.SideRegressor("none", encoder="linear")


def normal(rows, columns, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, columns))


def spoiled(X, wild, seed=0):
    """With a wild value in 1% of the cells."""
    rng = np.random.default_rng(seed)
    values = rng.choice([-1, 1], X.shape) * 10 ** rng.uniform(3, 9, X.shape) if wild == "any" else wild
    return np.where(rng.random(X.shape) < 0.01, values, X)


def test_clean_numbers_are_standardised():
    X = normal(300, 4) * [1, 1e-9, 1e9, 5] + [0, 0, 0, 1e6]
    found = sl.SideEncoder("none", encoder=sl.encoders.Linear(4)).fit_transform(X)
    expected = StandardScaler().fit_transform(X)
    assert_allclose(found @ found.T, expected @ expected.T, atol=1e-3)


@pytest.mark.parametrize("wild", [9999, -99, "any"])
def test_wild_cells_cost_a_side_model_under_a_point(wild):
    def cost(seed):
        X = normal(3000, 10, seed)
        cause = X @ np.linspace(0.2, 1, 10)
        y = np.where(np.arange(1000) < 60, cause[:1000] > 0, np.nan)
        side = cause[:1000, None] + normal(1000, 1, 100 + seed) / 5
        model = sl.SideClassifier(effort=0.3)
        clean = model.fit(X[:1000], y, side=side).score(X[1000:], cause[1000:] > 0)
        model.fit(spoiled(X[:1000], wild, seed), y, side=spoiled(side, wild, seed + 1))
        return clean - model.score(X[1000:], cause[1000:] > 0)

    # A lost cell in one of so few labelled rows moves a single fit by several points.
    assert np.mean([cost(seed) for seed in range(8)]) < 0.01


@pytest.mark.parametrize("wild", [9999, "any"])
def test_wild_cells_cost_tasks_under_a_point_and_leave_discrepancies_alone(wild):
    task = np.repeat(np.arange(30), 100)
    X = normal(3000, 4) + np.outer(task % 2, [4, 0, 0, 0])
    truth = np.where(task % 2, 1, -1) * X[:, 1] > 0

    def score(X_fit):
        return (
            sl.TaskClassifier()
            .fit(X_fit, np.where(task < 8, truth, np.nan), task=task)
            .score(X, truth, task=task)
        )

    assert score(spoiled(X, wild)) > score(X) - 0.01
    assert (
        np.abs(sl.discrepancy(spoiled(X, wild), task).matrix - sl.discrepancy(X, task).matrix).mean() < 0.05
    )


@pytest.mark.parametrize("far", [60.0, 400.0, 123456.0])
def test_one_far_row_leaves_the_rest_of_a_new_task_alone(far):
    task = np.repeat(np.arange(20), 40)
    X = normal(800, 2) + np.outer(task % 2, [4, 0])
    model = sl.TaskRegressor().fit(X[:640], np.where(task % 2, 1, -1)[:640] * X[:640, 1], task=task[:640])
    new = X[640:].copy()
    new[::40, 0] = far
    rest = np.arange(160) % 40 > 0
    assert (
        np.abs(model.predict(new, task=task[640:]) - model.predict(X[640:], task=task[640:]))[rest].mean()
        < 0.05
    )


def test_a_task_that_lies_far_away_is_not_wild():
    task = np.repeat(np.arange(40), 50)
    X = normal(2000, 2) + np.outer(task == 0, [500, 0])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert sl.discrepancy(X, task).matrix[0, 1:].min() > 1.9


def test_wild_cells_leave_pixels_on_one_scale():
    rng = np.random.default_rng(0)
    X = 255.0 * (rng.random((600, 64)) < np.r_[np.zeros(8), np.geomspace(0.01, 0.5, 56)])

    def distances(X_fit):
        found = sl.SideEncoder("none", encoder=sl.encoders.Linear(64)).fit(X_fit).transform(X)
        return np.linalg.norm(found[1:] - found[0], axis=1)

    for X_fit in (X, spoiled(X, 9999), spoiled(X, 123456)):
        ratios = distances(X_fit) / np.linalg.norm(X[1:] - X[0], axis=1)
        assert ratios.std() < 0.02 * ratios.mean()


@pytest.mark.filterwarnings("error")
def test_counts_of_words_are_not_taken_for_wild_pixels():
    X = np.random.default_rng(0).poisson(np.geomspace(0.005, 0.1, 60), (500, 60)).astype(float)
    assert_allclose(linear().fit(X, X.sum(axis=1)).predict(X), X.sum(axis=1), atol=0.01)


@pytest.mark.parametrize("sentinel", [999, -99, 9999.9])
def test_a_sentinel_is_named_and_can_carry_signal(sentinel):
    age, unknown = 50 + 12 * normal(400, 1)[:, 0], np.arange(400) % 5 == 0
    y = np.where(unknown, 3, age / 10)
    with pytest.warns(sl.SidelightWarning, match=f'"age", {sentinel} is an outlier'):
        model = linear().fit(pd.DataFrame({"age": np.where(unknown, sentinel, age)}), y)
    assert_allclose(model.predict(pd.DataFrame({"age": [sentinel, 70]})), [3, 7], atol=0.02)


def test_a_sentinel_that_first_comes_in_prediction_is_named():
    X = 50 + 12 * normal(100, 1)
    with pytest.warns(sl.SidelightWarning, match="column 0 has a sentinel"):
        assert_allclose(linear().fit(X, X[:, 0]).predict([[999], [-99]]), X.mean(), atol=0.01)


@pytest.mark.filterwarnings("error")
def test_a_number_of_nines_among_its_like_is_a_number():
    for values in (np.tile([19.0, 49, 99], 20), np.arange(60, 130.0), np.arange(900, 1000.0)):
        assert_allclose(linear().fit(values[:, None], values).predict(values[:, None]), values, atol=0.1)


@pytest.mark.parametrize("model", [linear(), sl.SideRegressor()], ids=["linear", "auto"])
@pytest.mark.parametrize("law", [np.log, np.positive], ids=["log", "linear"])
def test_a_long_tail_serves_a_linear_law_and_a_logarithmic_one(model, law):
    X = np.exp(1.2 * normal(1600, 5))
    truth = law(X) @ [1, -1, 0.5, 2, 1]
    y = np.where(np.arange(600) < 80, truth[:600] + 0.3 * truth.std() * normal(600, 1, 1)[:, 0], np.nan)
    oracle = LinearRegression().fit(law(X[:80]), y[:80]).score(law(X[600:]), truth[600:])
    assert model.fit(X[:600], y).score(X[600:], truth[600:]) > oracle - 0.03


def test_a_linear_law_holds_far_beyond_the_training_rows():
    X = normal(200, 3)
    assert sl.SideRegressor().fit(X, X @ [1, 2, 3]).score(20 * X, 20 * X @ [1, 2, 3]) > 0.999


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_a_column_that_is_constant_but_for_rounding_is_constant(kind):
    X = normal(50, 2)
    total = np.random.default_rng(0).dirichlet(np.ones(9), 50).astype(kind).sum(axis=1)
    assert np.ptp(total) > 0
    model = linear().fit(np.c_[X, total], X[:, 0] + normal(50, 1, 1)[:, 0])
    assert_array_equal(model.predict(np.c_[X, total]), model.predict(np.c_[X, total - 0.01]))


@pytest.mark.parametrize("pattern", ["auto", "none", "slow-features"])
def test_a_row_of_weight_zero_has_no_effect_at_all(pattern):
    X = pd.DataFrame(normal(120, 2), columns=["a", "b"]).assign(word=["x", "y", "z"] * 40)
    y, side, weight = X.a + normal(120, 1, 1)[:, 0], X[["a"]] * 2, 1.0 * (np.arange(120) % 10 > 0)

    def predictions(X_fit, y, side, weight):
        return sl.SideRegressor(pattern, effort=0.2).fit(X_fit, y, side=side, sample_weight=weight).predict(X)

    kept, expected = weight > 0, predictions(X, y, side, weight)
    other = X.assign(a=X.a.where(kept, 50), word=X.word.where(kept, "new"))
    assert_array_equal(
        predictions(other, y.where(kept, 1e12), side.assign(a=side.a.where(kept, 7)), weight), expected
    )
    if pattern != "slow-features":
        assert_array_equal(predictions(X[kept], y[kept], side[kept], None), expected)


def test_scores_too_many_to_hold_are_refused_at_once():
    X, y = normal(50_000, 2), np.arange(50_000) % 5000
    for model in (sl.SideClassifier(), sl.TaskClassifier()):
        with pytest.raises(ValueError, match=r"5000 classes for 50000 rows .* merge rare classes"):
            model.fit(X, y)
