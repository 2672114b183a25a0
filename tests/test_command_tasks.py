"""The command as users run it, for many tasks."""

import io
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sidelight as sl
from worlds import TALK, circle

FLAGS = "--label label --features a,b --task store"
UNTUNED = "--transfer weighted --encoder linear --adapt none"


def frame(result):
    return pd.read_csv(io.StringIO(result.stdout), dtype={"task": str, "store": str, "nearest": str})


@pytest.fixture
def stores(tmp_path):
    """Stores 000 to 049, of which the first 20 have labels; ten more come later."""
    X, truth, task = circle(60, 80)
    table = pd.DataFrame(X.round(4), columns=["a", "b"]).assign(store=[f"{one:03}" for one in task])
    table["truth"] = np.where(truth == 1, "yes", "no")
    table["label"] = table.truth.where(task < 20)
    table[task < 50].to_csv(tmp_path / "train.csv", index=False)
    table[task >= 50].drop(columns="label").to_csv(tmp_path / "new.csv", index=False)
    return table[task < 50], table[task >= 50]


@pytest.mark.parametrize(("flags", "options"), [("", {}), (UNTUNED, TALK)], ids=["auto", "talk"])
def test_fit_and_predict_agree_with_python(sidelight, stores, tmp_path, flags, options):
    train, new = stores
    sidelight(f"fit train.csv {FLAGS} {flags} -o model.safetensors --report model.html")
    expected = sl.TaskClassifier(**options).fit(train[["a", "b"]], train.label, task=train.store)
    for name, rows in (("train.csv", train), ("new.csv", new)):
        text = (tmp_path / name).read_text()
        command = "predict model.safetensors - --id store --probabilities --new-tasks adapt"
        found = frame(sidelight(command, input=text))
        assert_array_equal(found.store, rows.store)
        chances = expected.predict_proba(rows, task=rows.store, new_tasks="adapt")
        assert_allclose(found.probability_yes, chances[:, 1], atol=1e-3)
        assert np.mean(found.prediction == rows.truth.to_numpy()) > 0.7
    assert sl.load(tmp_path / "model.safetensors").tasks_[7] == "007"


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_file_of_several_parts_gives_the_model_of_one_table(sidelight, tmp_path, suffix):
    X, truth, task = circle(600, 80)
    # Wide enough that a part holds half of the rows.
    table = pd.DataFrame(np.c_[X.round(3), np.zeros((len(X), 340), np.float32)]).add_prefix("x_")
    table = table.astype(np.float32 if suffix == "parquet" else float).assign(store=task)
    table["label"] = np.where(task < 30, truth, np.nan)
    table = table.iloc[np.argsort(np.minimum(task, 300), kind="stable")]
    getattr(pl.from_pandas(table), f"write_{suffix}")(tmp_path / f"rows.{suffix}")
    options = "--components 2 --transfer pooled --encoder linear --adapt none"
    sidelight(f"fit rows.{suffix} --label label --task store {options} -o model")
    found = sl.load(tmp_path / "model")
    expected = sl.TaskClassifier("pooled", encoder="linear", adapt="none", components=2)
    expected.fit(table.filter(like="x_"), table.label, task=table.store)
    for task in (0, 150, 300, 599):
        assert found.assignments_[task].rows == 80
        assert found.assignments_[task].discrepancy == pytest.approx(
            expected.assignments_[task].discrepancy, abs=2e-3
        )


def test_select_writes_tasks_rows_and_weights(sidelight, stores, tmp_path):
    train, _ = stores
    outputs = "--rows rows.csv --weights weights.csv --report plan.html"
    chosen = frame(
        sidelight(f"select train.csv --features a,b --task store -k 6 --labels-per-task 30 {outputs}")
    )
    expected = sl.select_tasks(train[["a", "b"]], train.store, 6, labels_per_task=30)
    assert chosen.task.tolist() == expected.tasks.tolist()
    assert_array_equal(np.sort(pd.read_csv(tmp_path / "rows.csv").row) - 1, expected.rows)
    assert_allclose(
        pd.read_csv(tmp_path / "weights.csv").groupby("task").weight.sum(), np.ones(50), atol=1e-4
    )
    more = frame(sidelight("select train.csv --features a,b --task store -k 30 --label label"))
    assert sorted(more.task) == [f"{task:03}" for task in range(20, 50)]


def test_admit_then_partial_fit_in_place(sidelight, stores, tmp_path):
    sidelight(f"fit train.csv {FLAGS} {UNTUNED} -o model")
    decisions = frame(sidelight("admit model new.csv --threshold 0.9"))
    assert_array_equal(decisions.decision, np.where(decisions.discrepancy > 0.9, "label", "transfer"))
    assert set(decisions.decision) == {"label", "transfer"}
    assert "without labels" in sidelight("partial-fit model new.csv -o larger").stderr
    sidelight("partial-fit model new.csv --label truth -o model")
    facts = json.loads(sidelight("inspect model --json --weights weights.csv").stdout)
    assert (facts["tasks"]["tasks"], len(facts["tasks"]["sources"])) == (60, 30)
    assert facts["retained_rows"]["task_samples"] == 0
    assert set(frame(sidelight("admit model new.csv --threshold 0")).decision) == {"transfer"}


def test_side_columns_and_a_saved_encoder_work_with_tasks(sidelight, stores, tmp_path):
    stores[0].assign(c=stores[0].a * 2).to_csv(tmp_path / "train.csv", index=False)
    assert "without side data" in sidelight(f"fit train.csv {FLAGS} --side c -o model").stderr
    sidelight("fit train.csv --features a,b --encoder-only -o encoder")
    sidelight(f"fit train.csv {FLAGS} --encoder encoder -o model")
    found = frame(sidelight("predict model new.csv --new-tasks adapt"))
    assert np.mean(found.prediction == stores[1].truth.to_numpy()) > 0.7


def test_assess_finds_that_transfer_helps(sidelight, stores):
    facts = json.loads(sidelight(f"assess train.csv {FLAGS} {UNTUNED} --json").stdout)
    assert (facts["subject"], facts["verdict"]) == ("transfer", "helps")
    assert facts["budget"][-1]["objective"] < facts["budget"][0]["objective"]


def test_ids_do_not_become_formulas(sidelight, stores, tmp_path):
    stores[0].assign(store="=1+" + stores[0].store).to_csv(tmp_path / "train.csv", index=False)
    assert all(
        task.startswith("'=")
        for task in frame(sidelight("select train.csv --features a,b --task store -k 2")).task
    )


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("select train.csv --features a,b --task store -k 0", 2, "k is 0"),
        ("select train.csv --features a,b --task store -k 51", 2, "only 50 tasks"),
        ("select train.csv --features a,b --task label -k 2", 1, "train.csv, line"),
        ("fit train.csv --label label --features a,b --transfer nearest -o m", 2, "need --task"),
        ("predict model train.csv --task shop", 1, 'no column "shop"'),
        ("admit model new.csv --threshold 5", 2, "from 0 to 2"),
        ("partial-fit model new.csv --label store -o model", 1, "no class"),
    ],
)
def test_mistakes_are_named_and_change_no_file(sidelight, stores, tmp_path, arguments, status, words):
    sidelight(f"fit train.csv {FLAGS} {UNTUNED} -o model")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert words in sidelight(arguments, status).stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_the_pooled_model_is_there_on_request(sidelight, stores, tmp_path):
    _, new = stores
    new[["a", "b"]].to_csv(tmp_path / "unknown.csv", index=False)
    sidelight(f"fit train.csv {FLAGS} {UNTUNED} -o model")
    assert "store" in sidelight("predict model unknown.csv", status=1).stderr
    found = frame(sidelight("predict model unknown.csv --pooled --probabilities")).probability_yes
    assert_allclose(found, sl.load(tmp_path / "model").predict_proba(new, pooled=True)[:, 1], atol=1e-5)
