"""Admitting new tasks, and adding them to a model whose rows are gone."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sidelight as sl
from worlds import TALK, circle, slopes


def test_near_tasks_transfer_and_far_ones_ask_for_labels(tmp_path):
    world = circle(40, 100)
    model = world.fit(range(20), **TALK)
    model.save(tmp_path / "before")
    twin = world.only([4]).X + 0.05
    X, task = np.r_[twin + 30, twin], np.repeat(["far", "twin"], 100)
    far, near = model.admit(X, task=task)
    assert (far.task, far.decision, near.decision, next(iter(near.nearest))) == (
        "far",
        "label",
        "transfer",
        4,
    )
    assert near.discrepancy < model.threshold_ < far.discrepancy
    assert [one.decision for one in model.admit(X, task=task, threshold=2)] == ["transfer"] * 2
    assert world.fit(range(20), **TALK, threshold=0.25).threshold_ == 0.25
    model.save(tmp_path / "after")
    assert (tmp_path / "before").read_bytes() == (tmp_path / "after").read_bytes()


def test_the_threshold_is_wider_where_transfer_is_safe():
    world = circle(60, 100)
    same_rule = world._replace(truth=world.X @ [1.0, 2.0])
    turning = slopes(60, 100)
    safe, risky = (one.fit(range(30), sl.TaskRegressor).threshold_ for one in (same_rule, turning))
    assert safe > risky + 0.3


@pytest.mark.parametrize("retain_rows", [True, False])
def test_adding_tasks_and_labels_to_a_saved_model_is_like_fitting_them_all(retain_rows, tmp_path):
    world = circle(120, 150)
    options = TALK | {"retain_rows": retain_rows}
    world.only(range(80)).fit(range(5), **options).save(tmp_path / "model")
    model, later, relabelled = (
        sl.load(tmp_path / "model"),
        world.only(range(80, 120)),
        world.only(range(5, 30)),
    )
    before = world.only(range(30, 80)).score(model)
    model.partial_fit(later.X, task=later.task)
    model.partial_fit(relabelled.X, relabelled.truth, task=relabelled.task)
    model.save(tmp_path / "model")

    model, at_once = sl.load(tmp_path / "model"), world.fit(range(30), **options)
    assert_array_equal(model.tasks_, np.arange(120))
    assert_array_equal(model.assignments_.sources, np.arange(30))
    assert world.only(range(30, 80)).score(model) > before + 0.1
    assert (
        np.mean(model.predict(world.X, task=world.task) == at_once.predict(world.X, task=world.task)) > 0.96
    )
    assert (model.retained_rows_ > 0) == retain_rows
    if retain_rows:
        assert model.assignments_[7].rows == 150


def test_a_model_that_retains_no_rows_holds_none_and_learns_the_same(tmp_path):
    world = slopes(20, 200)
    kept, bare = (
        world.fit(range(8), sl.TaskRegressor, **TALK | {"transfer": "pooled"}, retain_rows=keep)
        for keep in (True, False)
    )
    assert_allclose(*(model.predict(world.X, task=world.task) for model in (kept, bare)), atol=1e-3)
    cell = world.X[0, 0].tobytes()
    for model, holds in ((kept, True), (bare, False)):
        model.save(tmp_path / "model")
        assert (cell in (tmp_path / "model").read_bytes()) == holds


def test_a_failed_update_changes_nothing(tmp_path):
    world = circle(10, 50)
    world.fit(range(4), **TALK).save(tmp_path / "model")
    model = sl.load(tmp_path / "model")
    with pytest.raises(ValueError, match='no class "7"'):
        model.partial_fit(world.X[:2], [7, 7], task=["new", "new"])
    assert len(model.tasks_) == 10


def test_asking_when_needed_beats_labelling_as_many_at_random():
    def arrive(world, asks):
        model, asked = world.only([0]).fit([0], **TALK), 1
        for task in range(1, 300):
            X, truth, ids = world.only([task])
            if asks(model, X, ids):
                model, asked = model.partial_fit(X, truth, task=ids), asked + 1
        return asked, world.score(model, new_tasks="adapt")

    def accuracies(seed):
        world = circle(300, 100, seed)
        asked, accuracy = arrive(world, lambda model, X, ids: model.admit(X, task=ids)[0].decision == "label")
        assert asked < 150
        at_random = np.random.default_rng(seed).choice(np.arange(1, 300), asked - 1, replace=False)
        return accuracy, arrive(world, lambda model, X, ids: ids[0] in at_random)[1]

    when_needed, at_random = np.mean([accuracies(seed) for seed in range(3)], axis=0)
    assert when_needed > max(0.85, at_random)


def test_the_default_model_asks_for_fewer_than_half_of_the_tasks_and_serves_all():
    """Tasks come twenty at a time. `benchmarks/lifelong.py` has them singly, beside random labels."""
    world = circle(300, 100)
    model = world.only([0]).fit([0])
    for first in range(1, 300, 20):
        batch = world.only(range(first, first + 20))
        asked = batch.only(
            [one.task for one in model.admit(batch.X, task=batch.task) if one.decision == "label"]
        )
        if len(asked.task):
            model.partial_fit(asked.X, asked.truth, task=asked.task)
    assert len(model.tasks_) < 150
    assert world.score(model, new_tasks="adapt") > 0.85


def test_a_task_too_small_to_judge_is_asked_for_labels():
    world = circle(20, 100)
    model, twin = world.fit(range(10), **TALK, threshold=1.9), world.only([4]).X
    found = model.admit(np.r_[twin[:3], twin], task=["few"] * 3 + ["many"] * 100)
    assert [one.decision for one in found] == ["label", "transfer"]
