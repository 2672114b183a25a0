"""A loaded estimator is the one that was saved, also when it is fitted again."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import sidelight as sl
from worlds import slopes

WORLD = slopes(10, 60)
X, TASK, Y = pd.DataFrame(WORLD.X, columns=["a", "b"]), WORLD.task, WORLD.labels(range(5))
SIDE, FEW = WORLD.truth + np.sin(WORLD.X[:, 0]), np.arange(600) < 40


def reloaded(model, tmp_path):
    model.save(tmp_path / "model")
    return sl.load(tmp_path / "model")


@pytest.mark.parametrize(
    "model",
    [
        sl.SideRegressor(effort=0.2),
        sl.SideRegressor("multi-task", effort=0.2, scoring="neg_mean_absolute_error"),
        sl.SideEncoder(),
        sl.TaskRegressor(),
        sl.TaskRegressor("nearest", components=2),
    ],
    ids=str,
)
def test_it_fits_other_data_as_the_saved_one_does(model, tmp_path):
    task = {"task": TASK} if isinstance(model, sl.TaskRegressor) else {}
    model = clone(model).fit(X[FEW], Y[FEW], side=SIDE[FEW], **dict.fromkeys(task, TASK[FEW]))
    loaded = reloaded(model, tmp_path)
    assert loaded.get_params().get("scoring") == model.get_params().get("scoring")
    assert repr(loaded.recipe_) == repr(model.recipe_)
    for name, one in (("saved", model), ("loaded", loaded), ("cloned", clone(loaded))):
        one.fit(X, Y, side=SIDE, **task).save(tmp_path / name)
        assert (tmp_path / name).read_bytes() == (tmp_path / "saved").read_bytes()


def test_it_keeps_the_fitted_encoder_that_it_was_given(tmp_path):
    encoder = sl.SideEncoder("multi-task", encoder=sl.encoders.Dense([8, 3]), epochs=5).fit(
        X[FEW], side=SIDE[FEW]
    )
    model = sl.TaskRegressor(encoder=encoder.encoder_).fit(X[:300], Y[:300], task=TASK[:300])
    loaded = reloaded(model, tmp_path)
    assert_array_equal(loaded.encoder.transform(X), encoder.transform(X))
    assert_allclose(*(one.fit(X, Y, task=TASK).predict(X, task=TASK) for one in (model, loaded)))


@pytest.mark.parametrize("column", ["store", 2])
def test_it_keeps_its_task_column_and_still_takes_the_tasks_apart(column, tmp_path):
    plain, rows = (X, X.assign(store=TASK)) if column == "store" else (WORLD.X, np.c_[WORLD.X, TASK])
    model = sl.TaskRegressor(task_column=column).fit(rows, Y)
    loaded, expected = reloaded(model, tmp_path), model.predict(rows)
    for found in (loaded.predict(rows), loaded.predict(rows, task=TASK), loaded.predict(plain, task=TASK)):
        assert_array_equal(found, expected)
    assert_array_equal(loaded.fit(rows, Y).predict(rows), expected)
    assert_array_equal(loaded.predict(rows, pooled=True), loaded.predict(plain, pooled=True))
    with pytest.raises(ValueError, match="different tasks"):
        loaded.predict(rows, task=TASK[::-1])
