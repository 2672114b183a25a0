"""The weights against a convex solver, each task's model against scikit-learn, and what "auto" chooses."""

import cvxpy
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge

import sidelight as sl
from worlds import TALK, Tasks, circle, shifted_clusters, slopes, standardised


@pytest.mark.parametrize(("seed", "spread", "load"), [(0, 1, 1), (1, 0.3, 5), (2, 3, 0)])
def test_the_weights_minimise_the_objective(seed, spread, load):
    world, rng = circle(40, 120, seed), np.random.default_rng(seed)
    labels, y = rng.integers(10, 120, 7), np.full(len(world.task), np.nan)
    for source, count in enumerate(labels):
        rows = np.flatnonzero(world.task == source)[:count]
        y[rows] = world.truth[rows]
    options = {"estimate": "training", "spread": spread, "load": load}
    found = sl.TaskClassifier(**TALK, **options).fit(world.X, y, task=world.task).assignments_

    discrepancies = sl.discrepancy(world.X, world.task, estimate="training").matrix[:, :7].astype(float)
    a = spread * np.sqrt(2 * 3 * np.log(np.e * labels.sum() / 3) / labels)
    b = load * np.sqrt(np.log(4 / 0.01) / (2 * labels))
    alpha = cvxpy.Variable((40, 7), nonneg=True)
    objective = (
        cvxpy.sum(cvxpy.multiply(alpha, discrepancies))
        + cvxpy.sum(cvxpy.norm(alpha @ np.diag(a), axis=1))
        + cvxpy.norm(cvxpy.multiply(b, cvxpy.sum(alpha, axis=0)))
    )
    least = cvxpy.Problem(cvxpy.Minimize(objective), [cvxpy.sum(alpha, axis=1) == 1]).solve()
    assert found.bound["objective"] == pytest.approx(least / 40, rel=1e-5)
    assert 0 <= found.bound["duality_gap"] < 1e-6
    assert_allclose(found.weights().toarray(), alpha.value, atol=2e-3)


def row_weights(model, world, task):
    weights = model.assignments_[task].weights
    return np.array([weights.get(one, 0) for one in world.task]) / np.bincount(world.task)[world.task]


@pytest.mark.parametrize("transfer", ["weighted", "nearest", "pooled"])
def test_each_task_gets_the_weighted_ridge_model(transfer):
    world = slopes(30, 80)
    model = world.fit(range(8), sl.TaskRegressor, **TALK | {"transfer": transfer}, penalty=0.05 * 8 * 80)
    x = standardised(world.X)
    for task in (3, 12, 29):
        own = world.task == task
        expected = Ridge(0.05).fit(x, world.truth, row_weights(model, world, task)).predict(x[own])
        assert_allclose(model.predict(world.X[own], task=world.task[own]), expected, atol=2e-3)


@pytest.mark.parametrize("make", [circle, shifted_clusters])
def test_the_logistic_learner_is_weighted_logistic_regression(make):
    world = make(20, 80)
    model, x = world.fit(range(8), **TALK, learner="logistic", penalty=0.01 * 8 * 80), standardised(world.X)
    peer = LogisticRegression(C=1 / 0.01, tol=1e-8).fit(x, world.truth, row_weights(model, world, 15))
    ours = np.log(model.predict_proba(world.X, task=np.full(len(x), 15)))
    theirs = peer.predict_log_proba(x)
    # Calibration scales the logits.
    assert (
        np.corrcoef(*((logs - logs.mean(1, keepdims=True)).ravel() for logs in (ours, theirs)))[0, 1] > 0.999
    )


def test_central_transfer_gives_labelled_tasks_an_offset_and_the_others_none():
    rng, task = np.random.default_rng(0), np.repeat(np.arange(10), 60)
    X = rng.normal(size=(600, 2))
    world = Tasks(X, X[:, 0] + rng.normal(0, 2, 10)[task] * X[:, 1], task)
    model = world.fit(range(8), sl.TaskRegressor, transfer="central", encoder="linear", adapt="none")
    assert world.only(range(8)).score(model) > 0.98
    assert_array_equal(model.predict(X, task=np.full(600, 8)), model.predict(X, task=np.full(600, 9)))


def test_on_the_circle_weights_beat_nearest_and_chosen_beats_random():
    world = circle(400, 200)
    chosen = sl.select_tasks(world.X, world.task, 40).tasks
    weighted, nearest = (
        world.score(world.fit(range(40), **TALK | {"transfer": how})) for how in ("weighted", "nearest")
    )
    assert world.score(world.fit(range(40), **TALK | {"transfer": "pooled"})) < 0.6
    assert 0.7 < nearest < weighted < world.score(world.fit(chosen, **TALK))
    assert world.score(world.fit(range(40))) > weighted - 0.01


def test_auto_centres_where_tasks_are_offset_and_not_where_the_level_is_the_signal():
    world = shifted_clusters(30, 90)
    unseen = world.only(range(6, 30))
    assert unseen.score(world.fit(range(6))) > 0.95 > unseen.score(world.fit(range(6), adapt="none")) + 0.05
    level = world._replace(truth=world.X[:, 0])
    model = level.fit(range(6), sl.TaskRegressor)
    assert level.score(model) > 0.99
    assert not any("centred" in one["name"] and one["weight"] for one in model.search_.candidates)


def test_probabilities_are_calibrated_for_tasks_without_labels():
    world = circle(300, 100)
    rest = world.only(range(40, 300))
    p = world.fit(range(40)).predict_proba(rest.X, task=rest.task)[:, 1]
    expected_calibration_error = np.abs(np.bincount((10 * p).astype(int), p - rest.truth)).sum() / len(p)
    assert expected_calibration_error < 0.03


def test_a_partly_labelled_task_uses_its_own_labels():
    rng, task = np.random.default_rng(0), np.repeat(np.arange(12), 100)
    X = rng.normal(size=(1200, 3))
    truth = (X * rng.normal(size=(12, 3))[task]).sum(1) > 0  # alike inputs, unrelated rules
    hidden = np.arange(1200) % 100 >= 40
    model = sl.TaskClassifier().fit(X, np.where(hidden, np.nan, truth), task=task)
    assert model.score(X[hidden], truth[hidden], task=task[hidden]) > 0.88


def test_a_row_of_a_known_task_is_predicted_alike_in_any_company():
    world = shifted_clusters(12, 90)
    model = world.fit(range(4))
    together = model.predict_proba(world.X, task=world.task)
    for row in (0, 500, 1079):
        assert_allclose(
            model.predict_proba(world.X[[row]], task=world.task[[row]]), together[[row]], atol=1e-4
        )


def test_a_new_task_transfers_from_its_rows_or_warns_and_pools():
    world = circle(120, 100)
    known, new = world.only(range(100)), world.only(range(100, 120))
    model = known.fit(range(50), **TALK)
    assert new.score(model, new_tasks="adapt") > 0.8
    assert 100 not in model.assignments_
    pooled = known.fit(range(50), **TALK | {"transfer": "pooled"}, penalty=1e-3)
    expected = pooled.predict_proba(new.X, task=np.zeros(len(new.X), int))[:, 1]
    with pytest.warns(sl.SidelightWarning, match='"1000".*pooled'):
        singly = model.predict_proba(new.X, task=1000 + np.arange(len(new.X)))[:, 1]
    assert np.corrcoef(singly, expected)[0, 1] > 0.999


def test_the_recipe_the_file_and_the_thread_count_change_nothing(tmp_path):
    world = shifted_clusters(12, 90)
    model = world.fit(range(4), random_state=3, n_jobs=1)
    model.save(tmp_path / "one")
    world.fit(range(4), random_state=3, n_jobs=3).save(tmp_path / "three")
    assert (tmp_path / "one").read_bytes() == (tmp_path / "three").read_bytes()
    refitted = world.fit(range(4), **model.recipe_, random_state=3)
    assert refitted.search_ is None
    for other in (refitted, sl.load(tmp_path / "one")):
        assert_allclose(*(one.predict_proba(world.X, task=world.task) for one in (model, other)), atol=1e-5)


def test_assignments_show_who_learns_from_whom():
    world = circle(60, 100)
    found, matrix = (
        world.fit(range(9), **TALK).assignments_,
        sl.discrepancy(world.X, world.task).matrix[:, :9],
    )
    assert found[30].nearest == matrix[30].argmin()
    assert found[30].discrepancies == pytest.approx(
        {source: matrix[30, source] for source in found[30].weights}
    )
    assert [one.nearest_discrepancy for one in found.farthest(3)] == pytest.approx(
        np.sort(matrix.min(1))[:-4:-1]
    )
    assert (found[3].labels, found[30].labels, found[30].rows) == (100, 0, 100)


def test_class_weights_move_the_border():
    world = circle(20, 100)
    plain, tilted = (world.fit(range(8), class_weight=weights) for weights in (None, {1: 20}))
    assert (
        tilted.predict(world.X, task=world.task).mean() > plain.predict(world.X, task=world.task).mean() + 0.1
    )


def test_side_data_and_a_fitted_encoder_both_give_the_representation(tmp_path):
    rng, task = np.random.default_rng(0), np.repeat(np.arange(60), 20)
    X = rng.normal(size=(1200, 60))
    reading = X @ rng.normal(size=60)
    world = Tasks(X, (reading > 0).astype(float), task)
    with_side = sl.TaskClassifier().fit(X, world.labels(range(3)), task=task, side=reading)
    encoder = sl.SideEncoder("direct", encoder="linear").fit(X, side=reading).encoder_
    given = world.fit(range(3), encoder=encoder)
    assert min(world.score(with_side), world.score(given)) > world.score(world.fit(range(3))) + 0.1
    given.save(tmp_path / "model")
    assert world.score(sl.load(tmp_path / "model")) == world.score(given)
    assert len(sl.select_tasks(X, task, 2, encoder=encoder).tasks) == 2


AWKWARD = {
    "tasks of one row": (np.arange(12.0)[:, None], np.arange(12) > 5, np.arange(12)),
    "identical tasks": (
        np.tile([[0.0], [1], [8], [9]], (3, 1)),
        np.tile([0, 0, 1, 1], 3),
        np.arange(12) // 4,
    ),
    "sources of one class": (np.arange(12.0)[:, None], np.arange(12) > 5, np.arange(12) // 3),
    "wide and constant": (np.c_[np.arange(12) > 5, np.ones((12, 300))], np.arange(12) > 5, np.arange(12) % 3),
}


@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.parametrize(
    "options",
    [
        {},
        TALK,
        {"transfer": "nearest", "learner": "logistic"},
        {"transfer": "central"},
        {"retain_rows": True},
    ],
    ids=str,
)
def test_awkward_tasks_simply_work(name, options):
    X, y, task = AWKWARD[name]
    model = sl.TaskClassifier(**options).fit(X, y, task=task)
    assert np.isfinite(model.predict_proba(X, task=task)).all()
    assert model.score(X, y, task=task) >= 0.75


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([np.nan] * 4, {}, "no task has a labelled row"),
        ([1, 1, np.nan, np.nan], {}, "only one class"),
        ([0, 1, 0, 1], {"transfer": "closest"}, "nearest"),
        ([0, 1, 0, 1], {"encoder": "deep"}, "kernel"),
        ([0, 1, 0, 1], {"threshold": 3}, "from 0 to 2"),
        ([0, 1, 0, 1], {"pattern": "direct"}, "needs side data"),
        ([0, 1, 0, 1], {"scoring": "r2"}, "not for classification"),
    ],
)
def test_a_fit_that_cannot_work_says_why(y, options, message):
    with pytest.raises(ValueError, match=message):
        sl.TaskClassifier(**options).fit([[0], [1], [2], [3]], y, task=list("aabb"))


def test_a_model_of_several_tasks_needs_each_row_s_task_or_is_asked_for_the_pooled_model():
    world = circle(20, 60)
    model = world.fit(range(10), **TALK)
    X, truth, _ = world
    for call in (
        model.predict,
        model.predict_proba,
        model.admit,
        model.partial_fit,
        lambda X: model.score(X, truth),
    ):
        with pytest.raises(ValueError, match=r"20 tasks.*task="):
            call(X)
    model, known = world.fit(range(10), sl.TaskRegressor, **TALK, penalty=1e-7), world.only(range(10))
    assert_allclose(model.predict(X, pooled=True), LinearRegression().fit(*known[:2]).predict(X), atol=1e-3)
    with pytest.raises(ValueError, match="leave out task or pooled"):
        model.predict(X, task=world.task, pooled=True)


def test_rows_without_a_task_belong_to_a_model_s_only_one():
    X, truth, task = circle(5, 60).only([3])
    model = sl.TaskClassifier().fit(X, truth, task=task)
    assert_array_equal(model.predict_proba(X[:5]), model.predict_proba(X[:5], task=task[:5]))
    assert model.partial_fit(X[:5], truth[:5]).tasks_.tolist() == [3]
