"""A row's answer depends on that row alone, unless its task is new and the caller asks to adapt to it."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import sidelight as sl
from worlds import circle, shifted_clusters, slopes

pytestmark = pytest.mark.filterwarnings("ignore:task .* was not seen in training")
WORLDS = {
    "two classes": (circle, sl.TaskClassifier, ["predict_proba", "predict_set"]),
    "three classes": (shifted_clusters, sl.TaskClassifier, ["predict_proba", "predict_set"]),
    "numbers": (slopes, sl.TaskRegressor, ["predict", "predict_interval"]),
}


@pytest.mark.parametrize("learner", ["auto", "linear", "kernel", "trees"])
@pytest.mark.parametrize("labels", WORLDS)
def test_a_row_s_answer_does_not_depend_on_its_batch(labels, learner):
    make, kind, methods = WORLDS[labels]
    world = make(12, 40)
    model = world.only(range(10)).fit(range(6), kind, learner=learner)
    X, _, task = world.only([0, 8, 10, 11])
    calls = [getattr(model, name) for name in methods] + [lambda X, task: model.explain(X, task=task).values]
    for call in calls:
        together = call(X, task=task)
        for rows in (np.flatnonzero(task == 11)[:1], np.flatnonzero(X[:, 0] > np.median(X[:, 0]))):
            assert_allclose(1.0 * call(X[rows], task=task[rows]), 1.0 * together[rows], atol=1e-3)


def test_adapting_gives_a_new_task_the_model_that_a_fit_would():
    world = circle(60, 100)
    model, (X, truth, task) = world.only(range(40)).fit(range(40)), world.only(range(40, 60))
    with pytest.warns(UserWarning, match=r'task "40" \(and 19 more\).*new_tasks="adapt"'):
        assert_allclose(model.predict_proba(X, task=task), model.predict_proba(X, pooled=True))
    known = world.fit(range(40)).score(X, truth, task=task)
    assert (
        model.score(X, truth, task=task, new_tasks="adapt") > known - 0.02 > model.score(X, truth, task=task)
    )
    with pytest.raises(ValueError, match='"pooled" or "adapt"'):
        model.predict(X, task=task, new_tasks="own")


@pytest.mark.parametrize("seed", range(2))
def test_intervals_and_sets_cover_where_the_pooled_model_is_far_worse(seed):
    # Each task's inputs have an offset of their own, which only its own rows show.
    rng, task = np.random.default_rng(seed), np.repeat(np.arange(120), 40)
    within = rng.normal(size=(len(task), 2))
    X, y, old = (
        within + rng.normal(0, 2, (120, 2))[task],
        within[:, 0] + rng.normal(0, 0.2, len(task)),
        task < 40,
    )
    model = sl.TaskRegressor(effort=0.3).fit(X[old], y[old], task=task[old])
    widths = {}
    for new_tasks in ("pooled", "adapt"):
        low, high = model.predict_interval(X[~old], task=task[~old], new_tasks=new_tasks).T
        assert np.mean((low <= y[~old]) & (y[~old] <= high)) == pytest.approx(0.9, abs=0.06)
        widths[new_tasks] = np.mean(high - low)
    assert widths["pooled"] > 2 * widths["adapt"]
    classes = np.digitize(y, [-0.5, 0.5])
    model = sl.TaskClassifier(effort=0.3).fit(X[old], classes[old], task=task[old])
    sets = model.predict_set(X[~old], task=task[~old])
    assert sets[np.arange(len(sets)), classes[~old]].mean() == pytest.approx(0.9, abs=0.06)


@pytest.mark.parametrize("new_tasks", ["pooled", "adapt"])
def test_the_command_and_dask_treat_new_tasks_as_python_does(new_tasks, sidelight, tmp_path):
    world = slopes(30, 40)
    frame = pd.DataFrame(world.X, columns=["a", "b"])
    old = world.task < 20
    model = sl.TaskRegressor().fit(frame[old], world.truth[old], task=world.task[old])
    expected = model.predict(frame, task=world.task, new_tasks=new_tasks)
    model.save(tmp_path / "model")
    frame.assign(task=world.task).to_csv(tmp_path / "rows.csv", index=False)
    flag = "--new-tasks adapt" if new_tasks == "adapt" else ""
    said = sidelight(f"predict model rows.csv {flag} -o found.csv").stderr
    assert said.count("was not seen in training") == (new_tasks == "pooled")
    assert_allclose(pd.read_csv(tmp_path / "found.csv").prediction, expected, atol=1e-3)
    with dask.config.set(scheduler="synchronous"):
        parts = dd.from_pandas(frame.assign(task=world.task), npartitions=3)
        found = sl.dask.predict(model, parts, task="task", new_tasks=new_tasks).compute()
    assert_allclose(found.prediction, expected, atol=1e-3)
