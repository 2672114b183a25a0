"""Prediction intervals and sets, against fresh rows of worlds whose noise is known."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import sidelight as sl


def line(rows, seed, columns=4):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    return X, 2 * X[:, 0] - X[:, 1] + rng.normal(size=rows)


def covered(ends, y):
    return np.mean((ends[:, 0] <= y) & (y <= ends[:, 1]))


def width(ends):
    return np.mean(ends[:, 1] - ends[:, 0])


def stores(seed, tasks=30, rows=60):
    rng = np.random.default_rng(seed)
    task, X = np.arange(tasks * rows) % tasks, rng.normal(size=(tasks * rows, 3))
    return X, X[:, 0] + 2 * rng.normal(size=tasks)[task] + 0.5 * rng.normal(size=len(task)), task


@pytest.mark.parametrize("coverage", [0.5, 0.9, 0.98])
def test_normal_noise_gets_the_normal_interval(coverage):
    (X, y), (new, truth) = line(1500, 0), line(5000, 1)
    ends = sl.SideRegressor(learner="linear").fit(X, y).predict_interval(new, coverage=coverage)
    assert covered(ends, truth) == pytest.approx(coverage, abs=0.03)
    assert width(ends) == pytest.approx(2 * stats.norm.ppf(0.5 + coverage / 2), rel=0.1)


@pytest.mark.parametrize(
    "options", [{"effort": 0.3}, {"pattern": "none", "encoder": "linear"}, {"learner": "trees"}], ids=str
)
def test_few_labels_cover_on_average(options):
    found = []
    for seed in range(12):
        (X, y), (new, truth) = line(40, seed), line(500, 100 + seed)
        found.append(covered(sl.SideRegressor(**options).fit(X, y).predict_interval(new), truth))
    assert 0.86 < np.mean(found) < 0.96


def test_the_width_follows_the_noise():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (3000, 3))
    y = X[:, 0] + (1.2 + X[:, 2]) * rng.normal(size=3000)
    ends = sl.SideRegressor(learner="linear").fit(X[:1000], y[:1000]).predict_interval(X)
    quiet, loud = X[:, 2] < -0.5, X[:, 2] > 0.5
    assert width(ends[loud]) > 2 * width(ends[quiet])
    assert covered(ends[loud], y[loud]) > 0.82


def test_skewed_noise_gets_a_skewed_interval_that_holds_zeros():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 2))
    y = np.where(rng.random(3000) < 0.3, 0, rng.exponential(size=3000))
    model = sl.SideRegressor(learner="linear").fit(X[:1000], y[:1000])
    ends, predicted = model.predict_interval(X[1000:]), model.predict(X[1000:])
    assert ends.min() == 0
    assert covered(ends, y[1000:]) > 0.87
    assert np.all(ends[:, 1] - predicted > predicted - ends[:, 0])


@pytest.mark.filterwarnings("ignore::sidelight.SidelightWarning")
def test_far_rows_and_lost_cells_widen_it():
    model = sl.SideRegressor(effort=0.3).fit(*line(300, 0))
    rows = np.array([[0, 0, 0, 0], [0, 0, 3, 0], [0, 0, 30, 0], [np.nan, 0, 0, 0], [0, 0, np.nan, 0]])
    usual, out, far, lost, idle = np.ptp(model.predict_interval(rows), axis=1)
    assert usual < out < far / 5
    # The first column has a standard deviation of 2 in the label, beside the noise's 1.
    assert lost == pytest.approx(2 * 1.645 * np.sqrt(5), rel=0.15)
    assert idle == pytest.approx(usual, rel=0.05)


def test_groups_make_it_hold_for_new_groups():
    found = {"groups": [], "rows": []}
    for seed in range(4):
        rng = np.random.default_rng(seed)
        group = np.arange(2400) // 20
        X = rng.normal(size=(120, 6))[group] + 0.05 * rng.normal(size=(2400, 6))
        y, old = X[:, 0] + rng.normal(size=120)[group] + 0.2 * rng.normal(size=2400), group < 20
        rows = rng.permutation(np.flatnonzero(old))  # In their own order, the rows would show their groups.
        for name, groups in (("groups", group[rows]), ("rows", None)):
            model = sl.SideRegressor(effort=0.3).fit(X[rows], y[rows], groups=groups)
            assert model.held_out_scores_[0].holdout == name
            found[name].append(covered(model.predict_interval(X[~old]), y[~old]))
    assert np.mean(found["groups"]) > 0.82 > 0.6 > np.mean(found["rows"])


def test_a_tasks_few_groups_do_not_pass_for_its_own_noise():
    found = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        group = np.arange(6000) // 10
        task = group % 12
        X = rng.normal(size=(600, 3))[group] + 0.05 * rng.normal(size=(6000, 3))
        y = X[:, 0] + rng.normal(size=12)[task] + rng.normal(size=600)[group] + 0.1 * rng.normal(size=6000)
        old = group < 48
        model = sl.TaskRegressor(effort=0.3).fit(X[old], y[old], task=task[old], groups=group[old])
        intervals = model.predict_interval(X[~old], task=task[~old])
        found += [covered(intervals[task[~old] == own], y[~old][task[~old] == own]) for own in range(12)]
    assert np.mean(found) > 0.85
    assert np.quantile(found, 0.1) > 0.7


def test_time_makes_it_hold_for_later_rows():
    found = []
    for seed in range(24):
        rng = np.random.default_rng(seed)
        time = np.arange(330.0)
        X = np.c_[rng.normal(size=330), time]
        y = X[:, 0] + rng.normal(0, 0.3, 330).cumsum() + 0.1 * rng.normal(size=330)
        fit = sl.SideRegressor(effort=0.3).fit
        found.append(
            [
                covered(fit(X[:300], y[:300], time=own).predict_interval(X[300:]), y[300:])
                for own in (time[:300], None)
            ]
        )
    forward, shuffled = np.mean(found, axis=0)
    assert forward > 0.85 > 0.8 > shuffled


def test_sample_weights_choose_whose_errors_count():
    rng = np.random.default_rng(0)
    X, loud = rng.normal(size=(1000, 2)), np.arange(1000) < 500
    y = X[:, 0] + np.where(loud, 5, 1) * rng.normal(size=1000)
    model = sl.SideRegressor(learner="linear").fit(X, y, sample_weight=np.where(loud, 0.01, 1))
    assert width(model.predict_interval(X)) == pytest.approx(2 * 1.645, rel=0.15)


@pytest.mark.parametrize("refit", [False, True], ids=["searched", "recipe"])
def test_a_task_s_interval_narrows_with_its_labels(refit):
    X, y, task = stores(0)
    counts = np.r_[[30] * 20, [1] * 5, [0] * 5]
    known = np.arange(len(y)) // 30 < counts[task]
    model = sl.TaskRegressor().fit(X, np.where(known, y, np.nan), task=task)
    if refit:
        model = sl.TaskRegressor(**model.recipe_).fit(X, np.where(known, y, np.nan), task=task)
    ends = model.predict_interval(X, task=task)
    many, one, none = (~known & (counts[task] == count) for count in (30, 1, 0))
    assert width(ends[many]) < width(ends[one]) < width(ends[none])
    assert width(ends[many]) == pytest.approx(2 * 1.645 * 0.5, rel=0.25)
    assert min(covered(ends[rows], y[rows]) for rows in (many, one)) > 0.87
    assert width(ends[none]) == pytest.approx(2 * 1.645 * np.hypot(2, 0.5), rel=0.25)
    assert width(model.predict_interval(X, pooled=True)) == pytest.approx(width(ends[none]), rel=0.1)
    assert [one.holdout for one in model.held_out_scores_] == ["tasks", "rows"]


def test_tasks_without_labels_are_covered_on_average():
    found = []
    for seed in range(10):
        X, y, task = stores(seed, rows=30)
        model = sl.TaskRegressor(effort=0.3).fit(X, np.where(task < 5, y, np.nan), task=task)
        found.append(covered(model.predict_interval(X[task >= 5], task=task[task >= 5]), y[task >= 5]))
    assert np.mean(found) > 0.8


@pytest.mark.parametrize("retain_rows", [False, True])
def test_it_goes_on_holding_after_partial_fit(retain_rows):
    X, y, task = stores(1)
    first, known = task < 8, np.arange(len(y)) < 600
    model = sl.TaskRegressor(retain_rows=retain_rows).fit(
        X[first & known], y[first & known], task=task[first & known]
    )
    model.partial_fit(X[~first & known], y[~first & known], task=task[~first & known])
    assert 0.84 < covered(model.predict_interval(X[~known], task=task[~known]), y[~known]) < 0.97


def test_one_labelled_task_says_nothing_of_the_others():
    X, y, task = stores(0, tasks=3)
    model = sl.TaskRegressor().fit(X, np.where(task == 0, y, np.nan), task=task)
    with pytest.warns(sl.SidelightWarning, match="label a second task"):
        ends = model.predict_interval(X, task=task)
    assert width(ends[task == 1]) > 1.5 * width(ends[task == 0])


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_sets_cover_and_follow_the_order_of_the_classes(class_weight):
    rng = np.random.default_rng(0)
    codes = rng.choice(3, 4000, p=[0.7, 0.2, 0.1])
    X, y = 1.5 * np.eye(3)[codes] + rng.normal(size=(4000, 3)), np.array(["10", "9", "b"])[codes]
    model = sl.SideClassifier(effort=0.3, class_weight=class_weight).fit(X[:600], y[:600])
    sets = model.predict_set(X[600:])
    assert (sets.shape, sets.dtype) == ((3400, 3), bool)
    assert sets[y[600:, None] == model.classes_].mean() == pytest.approx(0.9, abs=0.03)
    assert sets[model.predict(X[600:])[:, None] == model.classes_].all()
    assert sets.sum(1).mean() < 1.7
    assert (model.predict_set(X[600:], coverage=0.99) >= sets).all()
    with pytest.warns(sl.SidelightWarning, match="far from"):
        assert model.predict_set(60 * np.eye(3)).diagonal().all()


def test_sets_of_tasks_cover():
    X, y, task = stores(0)
    classes = np.digitize(y, [-1, 1])
    known = (task < 20) & (np.arange(len(y)) < 900)
    model = sl.TaskClassifier(effort=0.3).fit(X, np.where(known, classes, np.nan), task=task)
    sets = model.predict_set(X, task=task)
    holds = sets[np.arange(len(y)), classes]
    assert min(holds[~known & (task < 20)].mean(), holds[task >= 20].mean()) > 0.85
    assert sets[task < 20].sum(1).mean() < sets[task >= 20].sum(1).mean()


def test_too_few_labels_or_a_bad_coverage_are_refused():
    X, y = line(12, 0)
    model = sl.SideRegressor().fit(X, y)
    assert np.isfinite(model.predict_interval(X)).all()
    with pytest.raises(
        ValueError, match=r"too few for a coverage of 0\.95.* 19 held-out rows.* has 12; .*0\.923"
    ):
        model.predict_interval(X, coverage=0.95)
    for coverage in (0, 1, 90, np.nan):
        with pytest.raises(ValueError, match="between 0 and 1"):
            model.predict_interval(X, coverage=coverage)
    with pytest.raises(ValueError, match="too few"):
        sl.SideRegressor().fit(X[:4], y[:4]).predict_interval(X)


def test_a_network_holds_rows_out_on_request():
    (X, y), (new, truth) = line(200, 0), line(1000, 1)
    network = sl.SideRegressor("none", encoder=sl.encoders.Dense([16]), epochs=60).fit(X, y)
    with pytest.raises(ValueError, match="intervals=True"):
        network.predict_interval(new)
    before = network.predict(new)
    network.set_params(intervals=True).fit(X, y)
    assert_array_equal(network.predict(new), before)
    assert covered(network.predict_interval(new), truth) == pytest.approx(0.9, abs=0.06)


def test_a_recipe_a_file_and_a_pickle_give_the_same_intervals(tmp_path):
    X, y = line(300, 0)
    frame, few = pd.DataFrame(X).add_prefix("x"), np.where(np.arange(300) < 50, y, np.nan)
    model = sl.SideRegressor(effort=0.3).fit(frame, few, side=y)
    model.save(tmp_path / "model")
    expected = model.predict_interval(frame)
    for same in (sl.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(same.predict_interval(frame), expected)
    # A search also holds rows out from its choice of weights, which a recipe is given.
    again = sl.SideRegressor(**model.recipe_).fit(frame, few, side=y)
    assert_allclose(again.predict(frame), model.predict(frame), atol=1e-4)
    assert_allclose(np.diff(again.predict_interval(frame)), np.diff(expected), rtol=0.05)
    assert model.predict_interval(frame[:0]).shape == (0, 2)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_model_of_format_1_must_be_fitted_again(root):
    model = pickle.loads((root / "tests/fixtures/format-1/side-regressor.pickle").read_bytes())
    rows = pd.DataFrame({"size": [1.0], "price": [2.0], "colour": ["red"]})
    assert np.isfinite(model.predict(rows)).all()
    for call in (model.predict_interval, model.explain, model.check, lambda _: model.feature_importances_):
        with pytest.raises(ValueError, match="must be fitted again"):
            call(rows)
    with pytest.warns(sl.SidelightWarning, match="coverage is not scored"):
        assert model.evaluate(rows, [3.0]).measures["mae"] == pytest.approx(abs(model.predict(rows)[0] - 3))
