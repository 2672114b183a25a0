"""What the default search tries, and how it weighs that."""

import numpy as np
import pytest
from sklearn.datasets import make_moons
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import RidgeCV

import sidelight as sl
from sidelight._job import ABLATION, Ablation


def shares(model, word):
    return sum(own["weight"] for own in model.search_.candidates if word in own["name"])


def without(names, fit):
    """What `fit` gives without these parts, and the parts that it met."""
    ablation = Ablation(list(names), set())
    token = ABLATION.set(ablation)
    try:
        return fit(), ablation.met
    finally:
        ABLATION.reset(token)


def test_unlabelled_rows_teach_without_side_data():
    gains = []
    for seed in range(3):
        X, truth = make_moons(1500, noise=0.06, random_state=seed)
        y = np.where(np.arange(1000) < 14, truth[:1000], np.nan)
        spread, alone = (sl.SideClassifier().fit(X[:rows], y[:rows]) for rows in (1000, 14))
        gains.append(spread.score(X[1000:], truth[1000:]) - alone.score(X[1000:], truth[1000:]))
    assert np.mean(gains) > 0.08


def test_trees_get_no_share_with_two_labels_a_class():
    rng = np.random.default_rng(0)
    y = np.arange(16) % 8
    model = sl.SideClassifier().fit(3 * np.eye(8)[y] + rng.normal(size=(16, 8)), y)
    assert shares(model, "trees") == 0
    assert shares(model, "") == pytest.approx(1)


def test_side_data_that_only_explains_the_noise_still_teaches():
    errors = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X, weather = rng.normal(size=(2000, 4)), rng.normal(size=2000)
        effect = X[:, 0] - X[:, 1]
        y = np.where(np.arange(2000) < 50, effect + 3 * weather + 0.2 * rng.normal(size=2000), np.nan)
        models = [sl.SideRegressor().fit(X, y, side=side) for side in (weather, None)]
        errors.append([np.mean((model.predict(X) - effect) ** 2) for model in models])
    taught, alone = np.mean(errors, axis=0)
    assert taught < 0.75 * alone


def shops(seed):
    """Five labelled shops of 60, each with its own level, and with six columns that only tell shops apart."""
    rng, shop = np.random.default_rng(seed), np.arange(3000) // 50
    X = np.c_[rng.normal(size=3000), rng.normal(size=(60, 6))[shop] + 0.1 * rng.normal(size=(3000, 6))]
    truth = X[:, 0] + rng.normal(size=60)[shop] + 0.3 * rng.normal(size=3000)
    return X, np.where(shop < 5, truth, np.nan), shop


def test_a_few_tasks_levels_are_not_taken_for_the_effects_of_their_columns():
    errors = []
    for seed in range(6):
        X, y, shop = shops(seed)
        new, model = shop >= 5, sl.TaskRegressor().fit(X, y, task=shop)
        ridge = RidgeCV().fit(X[~new], y[~new])
        answers = [model.predict(X[new], task=shop[new]), ridge.predict(X[new])]
        errors.append([np.var(answer - X[new, 0]) for answer in answers])
    ours, pooled = np.mean(errors, axis=0)
    assert ours < 0.3 * pooled


def test_random_intercepts_give_the_slopes_of_generalised_least_squares():
    # The column's mean differs between shops, so their levels bias ordinary least squares.
    rng, shop = np.random.default_rng(0), np.arange(1200) // 100
    levels = rng.normal(size=12)
    x = rng.normal(size=1200) + levels[shop]
    y = x + 2 * levels[shop] + rng.normal(size=1200)
    inverse = np.kron(np.eye(12), np.linalg.inv(np.eye(100) + 4))
    design = np.c_[x, np.ones(1200)]
    expected = np.linalg.solve(design.T @ inverse @ design, design.T @ inverse @ y)[0]
    assert np.polyfit(x, y, 1)[0] > expected + 0.4

    blend = sl.TaskRegressor().fit(x[:, None], y, task=shop).recipe_["blend"]
    ridge = {"encoder": {"kind": "linear"}, "loss": "squared", "random_intercepts": True, "weight": 1.0}
    model = sl.TaskRegressor(blend=blend | {"members": [], "pooled": [ridge], "effects": None})
    ends = model.fit(x[:, None], y, task=shop).predict([[0.0], [1.0]], pooled=True)
    assert ends[1] - ends[0] == pytest.approx(expected, abs=0.03)


def test_a_curved_law_between_tasks_is_not_taken_for_their_intercepts():
    errors = []
    for seed in range(6):
        rng, shop = np.random.default_rng(seed), np.arange(1500) // 25
        X = rng.uniform(-2, 2, (60, 2))[shop] + 0.2 * rng.normal(size=(1500, 2))
        truth = X[:, 0] * X[:, 1]
        y = np.where(shop < 25, truth + 0.3 * rng.normal(size=1500), np.nan)
        answers = sl.TaskRegressor().fit(X, y, task=shop).predict(X, task=shop)
        errors.append(np.mean((answers - truth)[shop >= 25] ** 2) / truth.var())
    assert np.mean(errors) < 0.05


def test_a_trend_beside_a_curve_carries_on_past_the_training_rows():
    errors = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(600, 5))
        X[100:, 0] += 4
        truth = 2 * X[:, 0] + 2 * np.sin(2 * X[:, 1])
        y = truth[:100] + 0.3 * rng.normal(size=100)
        models = [
            model.fit(X[:100], y) for model in (sl.SideRegressor(), GradientBoostingRegressor(random_state=0))
        ]
        errors.append([np.mean((model.predict(X) - truth)[100:] ** 2) for model in models])
    ours, level = np.mean(errors, axis=0)
    assert ours < 0.2 * level


def test_an_ablation_leaves_out_what_it_names_and_nothing_else():
    X, y, shop = shops(0)

    def fit():
        return sl.TaskRegressor().fit(X, y, task=shop)

    whole, met = without([], fit)
    assert np.array_equal(whole.predict(X, task=shop), fit().predict(X, task=shop))
    names = {own["name"] for own in whole.search_.candidates}
    assert names | {"column relevance"} <= met
    ablated, _ = without(["pooled, bagged-trees"], fit)
    assert names - {own["name"] for own in ablated.search_.candidates} == {"pooled, bagged-trees"}


def test_a_plan_offers_rows_of_all_tasks_where_each_can_have_a_label():
    X, _, shop = shops(0)
    plan = sl.select_tasks(X, shop, 5, labels_per_task=30, labelled=[0, 1])
    counts = np.bincount(shop[plan.spread_rows], minlength=60)
    assert len(set(plan.spread_rows)) == len(plan.rows) == 150
    assert (list(counts[:2]), set(counts[2:])) == ([0, 0], {2, 3})
    assert "150 labels" in plan.advice

    for small in (
        sl.select_tasks(X, shop, 5, labels_per_task=10),
        sl.select_tasks(X, shop, 5, transfer="nearest"),
    ):
        assert (small.spread_rows, small.advice) == (None, None)


def test_tasks_that_are_alike_are_chosen_at_random():
    X, task = np.random.default_rng(0).normal(size=(2000, 3)), np.arange(2000) // 50
    firsts = {sl.select_tasks(X, task, 2, random_state=seed).tasks[0] for seed in range(20)}
    assert len(firsts) >= 10


def test_a_task_model_of_very_wide_rows_stays_small(tmp_path):
    X = np.random.default_rng(0).normal(size=(1200, 3000)).astype(np.float32)
    y = np.where(np.arange(1200) < 200, X[:, :5].sum(axis=1) > 0, np.nan)
    sl.TaskClassifier(adapt="none").fit(X, y, task=np.arange(1200) // 100).save(tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 10 << 20


def test_held_out_tasks_restore_the_whole_spread_where_noise_blurs_the_discrepancies():
    rng = np.random.default_rng(0)
    means = rng.uniform(-5, 5, (1500, 2))
    task = np.repeat(np.arange(1500), 50)
    X = rng.normal(size=(len(task), 10))
    X[:, :2] += means[task]
    truth = means[task, 0] * X[:, 1] > means[task, 1] * X[:, 0]

    def accuracy():
        model = sl.TaskClassifier(encoder="linear").fit(X, np.where(task < 100, truth, np.nan), task=task)
        return model.score(X[task >= 100], truth[task >= 100], task=task[task >= 100])

    assert accuracy() > without(["the whole A"], accuracy)[0] + 0.005
