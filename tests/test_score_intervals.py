"""A score's 90% interval holds the true score about nine times in ten, and is not needlessly wide."""

import numpy as np
import pytest
from scipy import stats

import sidelight as sl

LINEAR = {"pattern": "none", "encoder": "linear", "learner": "linear", "penalty": 1e-3}
DRAWS = 300


def coverage(found, name, truth):
    low, high = np.array([one.intervals[name] for one in found]).T
    return np.mean((low <= truth) & (truth <= high))


def relative_width(found, name):
    """Return the intervals' median width, over that of the middle 90% of the values."""
    values = [one.measures[name] for one in found]
    return np.median([np.ptp(one.intervals[name]) for one in found]) / np.ptp(
        np.quantile(values, [0.05, 0.95])
    )


@pytest.mark.parametrize(("positives", "rows", "distance"), [(4, 150, 2.0), (8, 400, 3.0), (100, 250, 1.0)])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_a_classifier_s_intervals_hold_the_closed_forms(positives, rows, distance, is_weighted):
    rng = np.random.default_rng(0)
    # By symmetry, its threshold is half the distance.
    line = np.linspace(-2, 2, 40)
    model = sl.SideClassifier(**LINEAR | {"penalty": 1.0}).fit(
        distance / 2 + line[:, None], (line > 0).astype(int)
    )
    y = (np.arange(rows) < positives).astype(int)
    found = []
    for _ in range(DRAWS):
        weights = rng.lognormal(size=rows) if is_weighted else None
        found.append(
            model.evaluate((rng.normal(size=rows) + distance * y)[:, None], y, sample_weight=weights)
        )
    recall = stats.norm.cdf(distance / 2)
    truth = {
        "accuracy": recall,
        "balanced_accuracy": recall,
        "roc_auc": stats.norm.cdf(distance / np.sqrt(2)),
    }
    for name, value in truth.items():
        assert coverage(found, name, value) > 0.85, name
        assert relative_width(found, name) < (1.25 if positives > 50 else 3.5), name


@pytest.mark.parametrize("noise", [stats.norm(), stats.expon(), stats.t(5)], ids=["normal", "skewed", "t"])
def test_a_regressor_s_intervals_hold_the_closed_forms(noise):
    rng = np.random.default_rng(0)
    line = np.linspace(-6, 6, 50)
    model = sl.SideRegressor(**LINEAR | {"penalty": 1e-8}).fit(line[:, None], 2 * line)
    found = []
    for x in rng.normal(size=(DRAWS, 100)):
        found.append(model.evaluate(x[:, None], 2 * x + noise.rvs(100, random_state=rng)))
    square = noise.moment(2)
    truth = {"rmse": np.sqrt(square), "bias": -noise.mean(), "r2": 1 - square / (4 + noise.var())}
    for name, value in truth.items():
        assert 0.85 < coverage(found, name, value) < 0.97, name
        assert relative_width(found, name) < 1.35, name


def test_a_sample_without_a_mistake_leaves_room_for_some():
    x = np.r_[np.linspace(-3, -1, 97), 1, 2, 3][:, None]
    model = sl.SideClassifier(**LINEAR).fit(np.r_[x, -x], np.r_[x, -x][:, 0] > 0)
    found = model.evaluate(x, x[:, 0] > 0)
    # A model that misses a third of the positives gets all three right three times in ten.
    assert found.intervals["balanced_accuracy"][0] < 5 / 6
    assert found.intervals["roc_auc"][0] < 5 / 6
    assert found.intervals["accuracy"][0] > 0.97
    assert found.measures["set_size"] == 1 < found.intervals["set_size"][1]


def test_the_interval_of_assess_holds_the_score_of_the_model_that_it_returns():
    held = []
    for seed in range(50):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(1500, 20))
        truth = X.sum(axis=1) + 2 * rng.normal(size=1500)
        model = sl.SideRegressor(learner="linear", effort=0.3)
        found = sl.assess(model, X[:40], truth[:40], side=rng.normal(size=40), details=False)
        low, high = found.comparisons[0]["familiar_interval"]
        held.append(low <= found.model.score(X[40:], truth[40:]) <= high)
    assert np.mean(held) >= 0.8
