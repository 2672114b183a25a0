"""A number far from the others keeps a place and gets a mark, so that the labels say what it means."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import sidelight as sl

pytestmark = pytest.mark.filterwarnings("ignore::sidelight.SidelightWarning")
LINEAR = {"pattern": "none", "encoder": "linear"}


def machines(rng, rows):
    """One in eighty shakes a hundred times more than the others vary."""
    is_spike = np.arange(rows) % 80 == 0
    shaking = np.where(is_spike, rng.uniform(40, 80, rows), rng.normal(2, 0.3, rows))
    return pd.DataFrame({"shaking": shaking, "heat": rng.normal(size=rows)}), is_spike


@pytest.mark.parametrize("types", [None, {"shaking": "number"}])
@pytest.mark.parametrize("kind", [sl.SideClassifier, sl.TaskClassifier])
def test_spikes_that_decide_the_class_are_learned(kind, types):
    rng = np.random.default_rng(0)
    model, (new, is_spike) = kind(column_types=types).fit(*machines(rng, 800)), machines(rng, 4000)
    assert (model.predict(new) == is_spike).all()


def test_spikes_that_mean_nothing_leave_the_other_rows_their_law():
    rng = np.random.default_rng(0)
    (X, is_spike), (new, is_new_spike) = machines(rng, 800), machines(rng, 4000)
    y = np.where(is_spike, 2, X.shaking) * 3 + X.heat + rng.normal(0, 0.1, 800)
    expected = np.where(is_new_spike, 2, new.shaking) * 3 + new.heat
    assert_allclose(sl.SideRegressor(**LINEAR).fit(X, y).predict(new), expected, atol=0.25)


def test_a_linear_law_reaches_the_spikes():
    rng = np.random.default_rng(0)
    X, new = machines(rng, 800)[0], machines(rng, 4000)[0]
    found = sl.SideRegressor(**LINEAR).fit(X, X.shaking + X.heat + rng.normal(0, 0.1, 800)).predict(new)
    assert_allclose(found, new.shaking + new.heat, atol=0.2, rtol=0.02)


def test_without_labels_of_their_own_spikes_are_the_largest_values():
    rng = np.random.default_rng(0)
    X, is_spike = machines(rng, 800)
    found = sl.SideRegressor(**LINEAR).fit(X, X.shaking.mask(is_spike)).predict(X)
    assert found[~is_spike].max() < found[is_spike].min() <= found.max() < 5


def test_a_true_price_of_999_is_no_gap():
    rng = np.random.default_rng(0)
    price = np.where(np.arange(400) % 25 == 0, 999, rng.integers(10, 200, 400))
    X = pd.DataFrame({"price": np.where(np.arange(400) % 10 == 3, np.nan, price)})
    model = sl.SideRegressor(**LINEAR).fit(X, X.price.fillna(0) / 10)
    assert_allclose(model.predict(pd.DataFrame({"price": [999, 100, np.nan]})), [99.9, 10, 0], atol=0.5)


@pytest.mark.filterwarnings("error")
def test_a_column_that_is_typed_as_a_number_has_no_sentinels():
    X = pd.DataFrame({"price": np.linspace(10, 200, 100)})
    model = sl.SideRegressor(column_types={"price": "number"}, **LINEAR).fit(X, X.price)
    assert model.predict(X.assign(price=X.price.mask(X.index == 0, 999)))[0] == pytest.approx(999, rel=0.01)


def test_one_slipped_decimal_point_in_prediction_is_named():
    X = np.random.default_rng(0).normal(50, 10, (1000, 6))
    model = sl.SideRegressor(**LINEAR).fit(X[:100], X[:100].sum(axis=1))
    X[500, 2] *= 10
    with pytest.warns(sl.SidelightWarning, match="column 2 has some values far"):
        model.predict(X)
