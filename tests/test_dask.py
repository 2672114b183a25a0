"""Dask against one machine, on worker processes that these tests start on loopback."""

import os
import pickle
import signal
from decimal import Decimal
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import Ridge

import sidelight as sl
from worlds import TALK, circle

FEATURES = ["a", "b", "kind"]


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 100}
    with LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def table():
    """Half the tasks lie in one stretch of rows, and the rest all over; one is larger than its sample."""
    X, truth, task = circle(60, 100)
    task[task > 45] = 46
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "kind": np.where(X[:, 0] % 1 > 0.5, "p", "q")})
    frame["store"] = [f"s{one}" for one in task]
    frame["label"] = pd.Series(np.where(truth == 1, "yes", "no")).where(task % 4 == 0)
    frame["amount"] = np.where(task % 4 == 0, X[:, 0] * X[:, 1], np.nan)
    return frame.iloc[np.argsort(np.minimum(task, 30), kind="stable")].reset_index(drop=True)


def on_one_machine(model, table, label="label"):
    return model.fit(table[FEATURES], table[label], task=table.store)


def test_select_equals_one_machine(client, table):
    frame = dd.from_pandas(table, npartitions=11)
    plan = sl.dask.select_tasks(frame, 8, task="store", features=FEATURES, labels_per_task=30, random_state=2)
    expected = sl.select_tasks(table[FEATURES], table.store, 8, labels_per_task=30, random_state=2)
    assert_array_equal(plan.tasks, expected.tasks)
    assert_array_equal(plan.rows, expected.rows)
    assert_allclose(plan.assignments.weights().toarray(), expected.assignments.weights().toarray(), atol=1e-5)


@pytest.mark.parametrize("options", [TALK, {}], ids=["talk", "auto"])
def test_fit_and_predict_equal_one_machine_for_known_and_new_tasks(client, table, options):
    known = table[~table.store.isin(["s1", "s41", "s46"])]
    frame = dd.from_pandas(table, npartitions=7)
    training = dd.concat([dd.from_pandas(known, npartitions=9), dd.from_pandas(known[:0], npartitions=1)])
    model = sl.dask.fit(
        sl.TaskClassifier(**options), training, label="label", task="store", features=FEATURES
    )
    expected = on_one_machine(sl.TaskClassifier(**options), known)
    found = sl.dask.predict(model, frame, task="store", probabilities=True).compute()
    assert_allclose(found.probability_yes, expected.predict_proba(table, task=table.store)[:, 1], atol=1e-3)
    assert_array_equal(found.prediction, model.predict(table, task=table.store))
    assert_array_equal(found.index, table.index)


def die_once(part, marker):
    """Kill the worker that is the twelfth to read a partition, which is midway through the second pass."""
    with open(marker, "a") as file:
        file.write("x")
    if Path(marker).stat().st_size >= 12 and not Path(marker + ".killed").exists():
        Path(marker + ".killed").touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return part


def test_a_worker_that_is_killed_midway_changes_nothing(client, table, tmp_path):
    frame = dd.from_pandas(table, npartitions=8)
    frame = frame.map_partitions(die_once, str(tmp_path / "reads"), meta=frame._meta)
    model = sl.dask.fit(sl.TaskRegressor(**TALK), frame, label="amount", task="store", features=FEATURES)
    assert (tmp_path / "reads.killed").exists()
    expected = on_one_machine(sl.TaskRegressor(**TALK), table, "amount").predict(table, task=table.store)
    assert_allclose(sl.dask.predict(model, frame, task="store").compute().prediction, expected, atol=1e-3)


def test_mistakes_are_named(client, table):
    frame = dd.from_pandas(table, npartitions=2)
    with pytest.raises(ValueError, match="no column 'shop'"):
        sl.dask.select_tasks(frame, 2, task="shop", features=FEATURES)
    with pytest.raises(TypeError, match="Dask DataFrame"):
        sl.dask.select_tasks(table, 2, task="store")
    with pytest.raises(ValueError, match="task id is missing"):
        sl.dask.select_tasks(frame, 2, task="label", features=FEATURES)


@pytest.mark.parametrize("source", ["frame", "unsorted", "csv", "parquet", "filtered"])
def test_predictions_line_up_with_the_frame(client, table, source, tmp_path):
    model = on_one_machine(sl.TaskRegressor(**TALK), table, "amount")
    whole = table.assign(expected=model.predict(table, task=table.store))[
        ["expected", "store", *FEATURES[::-1]]
    ]
    frame = dd.from_pandas(whole, npartitions=5)
    if source == "unsorted":
        frame = dd.from_pandas(whole.set_axis(np.arange(len(whole)) % 7), npartitions=5, sort=False)
    elif source == "csv":  # Each partition's index starts from 0.
        frame = dd.read_csv(frame.to_csv(tmp_path / "*.csv", index=False))
    elif source != "frame":
        frame.to_parquet(tmp_path, write_index=False)
        frame = dd.read_parquet(tmp_path)
        frame = frame[frame.a > 0] if source == "filtered" else frame
    predicted = sl.dask.predict(model, frame, task="store", features=FEATURES)
    found = frame.assign(p=predicted.prediction).compute()
    assert len(found) == (sum(table.a > 0) if source == "filtered" else len(table))
    assert_allclose(found.p, found.expected, atol=1e-4)
    errors = frame.assign(p=predicted.prediction)[["p", "expected"]]
    assert (errors.p - errors.expected).abs().max().compute() < 1e-4


def agree(model, table, features, frame=None, **roles):
    """Fit on the cluster and on one machine, and return both models once their answers agree."""
    frame = dd.from_pandas(table, npartitions=5) if frame is None else frame
    found = sl.dask.fit(clone(model), frame, label="amount", task="store", features=features, **roles)
    by_row = {role: table[name] for role, name in roles.items()}
    expected = clone(model).fit(table[features], table.amount, task=table.store, **by_row)
    answers = sl.dask.predict(found, frame, task="store", coverage=0.8).compute()
    assert_allclose(answers.prediction, expected.predict(table, task=table.store), atol=5e-3)
    assert_allclose(
        answers[["lower", "upper"]],
        expected.predict_interval(table, task=table.store, coverage=0.8),
        atol=2e-2,
    )
    return found, expected


def test_side_data_weights_and_times(client, table):
    rng = np.random.default_rng(0)
    table = table.assign(
        lab=table.a * table.b,
        noise=rng.normal(size=len(table)),
        weight=1 + table.index % 2,
        day=table.index % 50,
    )
    found, _ = agree(
        sl.TaskRegressor(), table, FEATURES, side=["lab", "noise"], sample_weight="weight", time="day"
    )
    assert max(one["score"] for one in found.search_.candidates if one["uses"] == "side-data") > 0.995
    assert found.score(table, table.lab, task=table.store) > 0.995


@pytest.mark.parametrize("learner", ["trees", Ridge()], ids=str)
def test_learners_with_text_dates_and_lists(client, table, learner):
    table = table.assign(
        note=table.kind + " said the buyer of item " + (table.index % 97).astype(str),
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(table.index % 31, "D"),
        pair=list(table[["a", "b"]].to_numpy()),
    )
    with dask.config.set({"dataframe.convert-string": False}):
        found, _ = agree(sl.TaskRegressor(learner=learner), table, ["note", "day", "pair"])
    assert found.feature_names_in_.tolist() == ["note", "day", "pair"]


def test_the_task_may_be_the_index_and_keeps_its_type(client, table):
    table = table.assign(store=[Decimal(name[1:]) / 2 for name in table.store]).sort_values(
        "store", kind="stable"
    )
    with dask.config.set({"dataframe.convert-string": False}):
        frame = dd.from_pandas(table.set_index("store"), npartitions=5)
        found, expected = agree(sl.TaskRegressor(**TALK), table, table.columns[:2], frame)
    assert found.tasks_.tolist() == expected.tasks_.tolist()
    assert isinstance(found.tasks_[0], Decimal)


def test_a_pytorch_encoder_travels_to_the_workers(client, table, torch):
    encoder = sl.SideEncoder("multi-task", encoder=torch.nn.Linear(2, 3), epochs=1)
    encoder.fit(table[["a", "b"]][::7], side=table.a[::7])
    with dask.config.set(scheduler="threads"):  # A worker takes seconds to import PyTorch.
        found, _ = agree(sl.TaskRegressor(**TALK | {"encoder": encoder.encoder_}), table, ["a", "b"])
    again = pickle.loads(pickle.dumps(found))
    assert_array_equal(again.predict(table, task=table.store), found.predict(table, task=table.store))


def test_sets_equal_those_of_one_machine(client, table):
    model = on_one_machine(sl.TaskClassifier(), table[table.store != "s41"])
    found = sl.dask.predict(
        model, dd.from_pandas(table, npartitions=7), task="store", coverage=0.99
    ).compute()
    assert_array_equal(
        found[["in_set_no", "in_set_yes"]], model.predict_set(table, task=table.store, coverage=0.99)
    )


def test_zones_digits_and_units_are_read_as_on_one_machine(client, table):
    steps = np.random.default_rng(0).integers(0, 9000, len(table))
    moments = pd.Timestamp("2023-01-01", tz="Asia/Tokyo") + pd.to_timedelta(steps, unit="h")
    table = table.assign(
        at=moments, on=moments.strftime("%Y%m%d").astype(int), mass=[f"{step % 50} kg" for step in steps]
    )
    agree(sl.TaskRegressor(encoder="linear"), table, ["a", "at", "on", "mass"])
