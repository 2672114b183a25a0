"""Each learner, likelihood, split and pattern, with and without side data and tasks, from one list."""

import copy
import pickle
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.utils.class_weight import compute_class_weight

import sidelight as sl
from sidelight import patterns
from worlds import standardised

QUICK = {"effort": 0.25, "n_jobs": 1}
TASKS = 6


class Setting(NamedTuple):
    """What a fit is given beside its inputs and labels."""

    has_side: bool
    has_tasks: bool

    def fit(self, rows, y, classes=False, options=None, **arguments):
        kinds = [[sl.SideRegressor, sl.SideClassifier], [sl.TaskRegressor, sl.TaskClassifier]]
        model = kinds[self.has_tasks][classes](**QUICK | (options or {}))
        side = {"side": rows.side} if self.has_side else {}
        return model.fit(rows.X, y, **side, **self.tasks(rows), **arguments)

    def tasks(self, rows):
        return {"task": rows.task} if self.has_tasks else {}


SETTINGS = {
    "plain": Setting(False, False),
    "side": Setting(True, False),
    "tasks": Setting(False, True),
    "both": Setting(True, True),
}
in_every_setting = pytest.mark.parametrize("setting", SETTINGS.values(), ids=SETTINGS)


class Rows(NamedTuple):
    X: np.ndarray
    truth: np.ndarray
    side: np.ndarray
    task: np.ndarray


def rows_of(X, truth, rng, task=None):
    task = rng.permutation(len(X)) % TASKS if task is None else task
    return Rows(X, truth, truth + rng.normal(0, 0.3, len(X)), task)


def bent(rng, count):
    X = rng.normal(size=(count, 3))
    return rows_of(X, X[:, 0] + np.abs(X[:, 1]), rng)


def first(count, values):
    return np.where(np.arange(len(values)) < count, values, np.nan)


def coverage(model, setting, rows):
    low, high = model.predict_interval(rows.X, **setting.tasks(rows)).T
    return np.mean((low <= rows.truth) & (rows.truth <= high))


@in_every_setting
@pytest.mark.parametrize(
    ("options", "least"),
    [
        ({"learner": "linear"}, 0.65),
        ({"learner": "kernel"}, 0.9),
        ({"learner": "trees"}, 0.75),
        ({"learner": KNeighborsRegressor()}, 0.75),
        ({"encoder": sl.encoders.Dense([16]), "epochs": 60, "learning_rate": 0.01, "batch_size": 32}, 0.8),
    ],
    ids=["linear", "kernel", "trees", "foreign", "network"],
)
def test_each_learner_learns(setting, options, least):
    rng = np.random.default_rng(0)
    rows, new = bent(rng, 240), bent(rng, 500)
    model = setting.fit(rows, first(120, rows.truth), options=options)
    # A line can reach 1 / (2 - 2 / pi) = 0.73.
    assert model.score(new.X, new.truth, **setting.tasks(new)) > least


@in_every_setting
@pytest.mark.parametrize("classes", [2, 3])
def test_probabilities_are_calibrated_and_survive_a_pickle(setting, classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2400, 3))
    logits = np.column_stack([np.zeros(2400), 2 * X[:, 0] - 1.5, 2 * X[:, 1]])[:, :classes]
    truth = np.exp(logits) / np.exp(logits).sum(1, keepdims=True)
    y = (truth.cumsum(1) < rng.random((2400, 1))).sum(1)
    rows, new = rows_of(X[:600], logits[:600, 1], rng), rows_of(X[600:], logits[600:, 1], rng)
    model = setting.fit(rows, first(360, y[:600]), classes=True)
    found = model.predict_proba(new.X, **setting.tasks(new))
    of_constant = np.abs(truth.mean(0) - truth[600:]).mean()
    assert np.abs(found - truth[600:]).mean() < of_constant / 3
    assert_allclose(pickle.loads(pickle.dumps(model)).predict_proba(new.X, **setting.tasks(new)), found)


@in_every_setting
@pytest.mark.parametrize("loss", ["softmax", "hinge", "squared"])
def test_each_loss_finds_a_border(setting, loss):
    rng = np.random.default_rng(0)
    rows, new = (rows_of(X, X[:, 0] - X[:, 1], rng) for X in rng.normal(size=(2, 300, 3)))
    model = setting.fit(rows, first(120, rows.truth > 0), classes=True, options={"loss": loss})
    assert model.score(new.X, new.truth > 0, **setting.tasks(new)) > 0.92
    assert any(loss in one["name"] for one in model.search_.candidates)


def visits(rng, count):
    """Five near copies of each visit, which share their error."""
    visit = np.repeat(np.arange(count), 5)
    X = rng.normal(size=(count, 5))[visit] + rng.normal(0, 0.05, (len(visit), 5))
    return rows_of(X, X[:, 0] + rng.normal(size=count)[visit], rng, visit % TASKS), visit


@in_every_setting
@pytest.mark.parametrize("role", ["groups", "sequence"])
def test_a_group_never_straddles_a_fold(setting, role):
    rng = np.random.default_rng(0)
    (rows, visit), (new, _) = visits(rng, 90), visits(rng, 400)
    order = rng.permutation(450)
    rows = Rows(*(values[order] for values in rows))
    model = setting.fit(rows, rows.truth, **{role: visit[order]})
    assert model.held_out_scores_[-1].holdout == "groups"
    assert coverage(model, setting, new) > 0.82


def test_groups_lie_inside_tasks():
    rng = np.random.default_rng(0)
    rows, visit = visits(rng, 60)
    fits = [SETTINGS["tasks"].fit(rows, rows.truth, groups=own) for own in (visit, visit // TASKS)]
    assert_allclose(*(model.predict(rows.X, task=rows.task) for model in fits), atol=1e-5)
    evidence = sl.assess(
        sl.TaskRegressor(**QUICK), rows.X, first(200, rows.truth), task=rows.task, groups=visit, details=False
    )
    assert evidence.holdout == "groups"


@in_every_setting
def test_old_labels_fade(setting):
    rng, time = np.random.default_rng(0), np.arange(400.0)
    X = rng.normal(size=(400, 2))
    rows = rows_of(X, np.where(time < 200, -1, 1) * X[:, 0] + rng.normal(0, 0.1, 400), rng)
    ends = Rows(np.array([[1.0, 0], [-1, 0]]), None, None, np.zeros(2, int))

    def slope(half_life):
        model = setting.fit(rows, rows.truth, options={"half_life": half_life}, time=time)
        return model.predict(ends.X, **setting.tasks(ends)) @ [0.5, -0.5]

    assert slope(None) < 0.5
    assert slope(20) > 0.9
    assert slope("auto") > 0.85
    with pytest.raises(ValueError, match="half_life needs each row's time"):
        setting.fit(rows, rows.truth, options={"half_life": 20})


@pytest.mark.parametrize("has_tasks", [False, True])
@pytest.mark.parametrize("half_life", [None, 30])
def test_penalty_is_the_alpha_of_ridge(has_tasks, half_life):
    rng, time = np.random.default_rng(0), np.arange(90.0)
    X = rng.normal(size=(90, 3))
    rows = rows_of(X, X @ [1, -2, 0.5] + rng.normal(size=90), rng)
    options = {"encoder": "linear", "learner": "ridge", "penalty": 40.0, "half_life": half_life}
    options |= {"transfer": "pooled", "adapt": "none"} if has_tasks else {}
    setting = Setting(False, has_tasks)
    model = setting.fit(rows, rows.truth, options=options, time=time)
    weights = np.ones(90) if half_life is None else 2 ** (time / half_life)
    expected = Ridge(40).fit(standardised(X), rows.truth, weights / weights.mean()).predict(standardised(X))
    assert_allclose(model.predict(X, **setting.tasks(rows)), expected, atol=0.01)


def walks(rng, episodes, rotation):
    """A position among distractors, in short episodes. Its side data is the position."""
    state = rng.normal(size=(episodes, 20, 8)).cumsum(1).reshape(-1, 8) / 3
    episode = np.repeat(np.arange(episodes), 20)
    step = np.append(np.diff(state[:, 0]), 0)
    return Rows(state @ rotation, state[:, 0], state[:, 0], episode % TASKS), episode, step


EVERY_PATTERN = [kind for kind in patterns.Pattern.__subclasses__() if kind is not patterns.LabelDistance]


@pytest.mark.parametrize("kind", EVERY_PATTERN, ids=lambda kind: kind.name)
def test_each_pattern_works_with_tasks(kind):
    rng = np.random.default_rng(0)
    rotation = np.linalg.qr(rng.normal(size=(8, 8)))[0]
    (rows, episode, step), (new, _, _) = walks(rng, 24, rotation), walks(rng, 24, rotation)
    if kind is patterns.Transformation:
        rows = rows._replace(side=pd.DataFrame({"step": step}))
    if kind is patterns.RoboticPriors:
        rows = rows._replace(
            side=pd.DataFrame({"step": np.sign(step), "reward": 1.0 * (rows.truth + step > 0)})
        )
    if kind is patterns.Irrelevance:
        rows = rows._replace(side=rows.X @ rotation[1])
    y = np.where(np.arange(480) % 4 == 0, rows.truth > 0, np.nan)
    options = {"pattern": kind(), "encoder": "linear", "effort": 0.1}
    model = SETTINGS["both"].fit(rows, y, classes=True, options=options, sequence=episode)
    tried = [one for one in model.search_.candidates if kind.name in one["name"]]
    assert any(one["score"] is not None for one in tried)
    assert model.score(new.X, new.truth > 0, task=new.task) > 0.85


def test_a_pattern_that_cannot_be_fitted_is_refused_with_tasks():
    rows = bent(np.random.default_rng(0), 120)
    with pytest.raises(ValueError, match="side data"):
        SETTINGS["tasks"].fit(rows, rows.truth, options={"pattern": "distillation"})


def steps(rng, count):
    X = rng.normal(size=(count, 5))
    task = rng.permutation(count) % TASKS
    rule = np.sign(X[:, 0]) * np.sign(X[:, 1])
    return rows_of(X, rule, rng, task)._replace(truth=rule + (task - 2.5) / 3)


def test_tasks_add_their_levels_to_what_side_data_gives(tmp_path):
    rng = np.random.default_rng(0)
    rows, new = steps(rng, 1000), steps(rng, 1000)
    y = first(60, rows.truth)
    models = {name: SETTINGS[name].fit(rows, y) for name in ("side", "tasks", "both")}
    scores = {name: own.score(new.X, new.truth, **SETTINGS[name].tasks(new)) for name, own in models.items()}
    assert scores["both"] > max(scores["side"], scores["tasks"]) + 0.1

    both = models["both"]
    predicted = both.predict(new.X, task=new.task)
    again = sl.TaskRegressor(**both.recipe_).fit(rows.X, y, side=rows.side, task=rows.task)
    assert_allclose(again.predict(new.X, task=new.task), predicted, atol=1e-3)
    why = both.explain(new.X[:20], task=new.task[:20])
    assert_allclose(why.base + why.values.sum(1), predicted[:20], atol=1e-3)
    both.save(tmp_path / "both.safetensors")
    for model in (both, sl.load(tmp_path / "both.safetensors")):
        more = steps(rng, 12)
        model.partial_fit(more.X, more.truth, side=more.side, task=more.task)
        assert model.score(new.X, new.truth, task=new.task) > scores["both"] - 0.03


def test_a_tasks_effect_does_not_repeat_what_its_words_say():
    rng = np.random.default_rng(0)
    worth = rng.normal(size=600)

    def reviews(count):
        task = np.arange(count) % 12
        # Each task has its own words, and no level beside them.
        words = 50 * task[:, None] + rng.integers(50, size=(count, 6))
        text = [" ".join(f"word{word}x" for word in row) for row in words]
        return pd.DataFrame({"text": text}), (worth[words] + task[:, None] % 2).sum(1), task

    (X, truth, task), (X_new, new_truth, new_task) = reviews(2400), reviews(600)
    y, options = first(120, truth), QUICK | {"column_types": {"text": "text"}}
    alone = sl.SideRegressor(**options).fit(X, y, side=truth).score(X_new, new_truth)
    both = sl.TaskRegressor(**options).fit(X, y, side=truth, task=task).score(X_new, new_truth, task=new_task)
    assert both > alone - 0.03


@in_every_setting
@pytest.mark.parametrize("holds_rows", [True, False])
def test_an_update_leaves_out_a_label_that_a_fit_would(setting, holds_rows):
    rng = np.random.default_rng(0)
    rows, later = bent(rng, 240), bent(rng, 12)
    model = setting.fit(rows, rows.truth)
    model = model if holds_rows else pickle.loads(pickle.dumps(model))

    def updated(label):
        labels = np.where(np.arange(12) == 3, label, later.truth)
        update = copy.deepcopy(model).partial_fit(later.X, labels, **setting.tasks(later))
        return update.predict(rows.X, **setting.tasks(rows))

    with pytest.warns(sl.SidelightWarning, match=r"leave out outliers .* 300 in row 3\b"):
        assert_allclose(updated(300), updated(np.nan), atol=1e-5)


@in_every_setting
def test_balanced_classes_count_the_rows_weights(setting):
    rng = np.random.default_rng(0)
    rows = bent(rng, 240)
    y = (rows.truth + rng.normal(size=240) > 1.5).astype(int)
    weights = np.where(y == 1, 0.25, 2.0)
    options = {"learner": "linear"}
    factors = dict(
        enumerate(compute_class_weight("balanced", classes=np.arange(2), y=y, sample_weight=weights))
    )
    balanced, given = (
        setting.fit(rows, y, classes=True, options=options | {"class_weight": own}, sample_weight=weights)
        for own in ("balanced", factors)
    )
    assert_allclose(
        *(own.predict_proba(rows.X, **setting.tasks(rows)) for own in (balanced, given)), atol=1e-4
    )
