"""An output replaces nothing but an earlier, unchanged output of its own kind."""

import errno
import gzip
import shutil

import numpy as np
import pandas as pd
import pytest

import sidelight as sl
from worlds import circle

FIT = "fit stores.csv --label label --features a,b --encoder linear"
SELECT = "select stores.csv --task store --features a,b -k 2"
ASSESS = "assess stores.csv --label label --features a,b --task store --encoder linear --no-details"
# For each kind of output, a command that writes it to the file that follows.
WRITERS = {
    "model": f"{FIT} -o",
    "graph": "export side -o",
    "report": f"{SELECT} --report",
    "facts": f"{ASSESS} --json",
    "predictions": "predict tasks stores.csv --id store --probabilities -o",
    "representations": "transform side stores.csv -o",
    "decisions": "admit tasks stores.csv -o",
    "chosen": f"{SELECT} -o",
    "rows": f"{SELECT} --rows",
    "weights": "inspect tasks --weights",
}


@pytest.fixture(autouse=True)
def stores(tmp_path):
    world = circle(6, 20)
    table = pd.DataFrame(world.X, columns=["a", "b"]).assign(store=world.task, label=world.labels(range(4)))
    table.to_csv(tmp_path / "stores.csv", index=False)
    sl.SideClassifier(encoder="linear").fit(table[["a", "b"]], table.label).save(tmp_path / "side")
    model = sl.TaskClassifier(encoder="linear", task_column="store")
    model.fit(table[["a", "b", "store"]], table.label).save(tmp_path / "tasks")


@pytest.fixture
def assert_kept(sidelight, tmp_path):
    def check(command, name, cause="so it is kept", status=1):
        before = (tmp_path / name).read_bytes()
        message = sidelight(f"{command} {name}", status=status).stderr
        assert name in message
        assert cause in message
        assert (tmp_path / name).read_bytes() == before

    return check


@pytest.mark.parametrize("kind", WRITERS)
def test_only_the_same_kind_replaces_an_output(sidelight, assert_kept, tmp_path, kind):
    (tmp_path / "out").touch()
    sidelight(f"{WRITERS[kind]} out")
    shutil.copyfile(tmp_path / "out", tmp_path / "copy")
    for name in ("out", "copy"):
        for other in WRITERS.keys() - {kind}:
            assert_kept(WRITERS[other], name)
        if (kind, name) == ("rows", "copy"):
            assert_kept(WRITERS[kind], name)
        else:
            sidelight(f"{WRITERS[kind]} {name}")
    shutil.copyfile(tmp_path / "stores.csv", tmp_path / "last-year.csv")
    assert_kept(WRITERS[kind], "last-year.csv")
    (tmp_path / "out").chmod(0o444)
    assert_kept(WRITERS[kind], "out", "read-only")


@pytest.mark.parametrize("name", ["rows.csv", "rows.tsv", "rows.csv.gz", "rows.parquet"])
@pytest.mark.parametrize("in_place", [True, False])
def test_labels_that_were_typed_in_are_kept(sidelight, assert_kept, tmp_path, name, in_place):
    sidelight(f"{SELECT} --rows {name}")
    path, separator = tmp_path / name, "\t" if "tsv" in name else ","
    rows = pd.read_parquet(path) if "parquet" in name else pd.read_csv(path, sep=separator)

    def save(table):
        if not in_place:
            path.unlink()
        table.to_parquet(path) if "parquet" in name else table.to_csv(path, sep=separator, index=False)

    save(rows.assign(label=["yes"] + [None] * (len(rows) - 1)))
    assert_kept(f"{SELECT} --rows", name)
    if not in_place:
        save(rows[["task", "row"]])
        sidelight(f"{SELECT} --rows {name}")


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.rstrip() + ",yes\n",
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "Mine\n" + text,
    ],
    ids=["a cell with no heading", "saved by a spreadsheet", "a note above"],
)
def test_other_edits_of_a_copy_are_kept(sidelight, assert_kept, tmp_path, edit):
    edited = edit(sidelight(f"{SELECT} -o /dev/null --rows -").stdout)
    (tmp_path / "rows.csv.gz").write_bytes(gzip.compress(edited.encode()))
    assert_kept(f"{SELECT} --rows", "rows.csv.gz")


def test_a_corrected_prediction_is_kept_and_other_flags_are_no_edit(sidelight, assert_kept, tmp_path):
    for flags in ("--id store --probabilities", "--id a", ""):
        sidelight(f"predict tasks stores.csv {flags} -o out.csv")
    (tmp_path / "out.csv").write_text((tmp_path / "out.csv").read_text().replace("0", "1", 1))
    assert_kept("predict tasks stores.csv -o", "out.csv")


def test_a_file_that_the_command_reads_is_kept(assert_kept, tmp_path):
    (tmp_path / "pattern").write_text('{"name": "direct"}')
    tasks = "stores.csv --label label --features a,b --task store"
    for command, name in [
        (f"fit {tasks} --encoder side -o", "side"),
        (f"assess {tasks} --encoder ./side -o", "side"),
        (f"fit {tasks} --recipe tasks -o", "tasks"),
        (f"{FIT} --pattern @pattern -o", "pattern"),
    ]:
        assert_kept(command, name, "one of this command's files", status=2)


def test_python_follows_the_same_rule(tmp_path):
    model = sl.load(tmp_path / "side")
    plan = sl.select_tasks(np.random.default_rng(0).normal(size=(40, 2)), np.arange(40) % 4, 2)
    writers = {"model": model.save, "graph": model.export_onnx, "report": plan.save_report}
    for name, write in writers.items():
        write(tmp_path / name)
        write(tmp_path / name)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for name, write in writers.items():
        for other in {*writers, "stores.csv"} - {name}:
            with pytest.raises(FileExistsError, match=other):
                write(tmp_path / other)
        (tmp_path / name).chmod(0o444)
        with pytest.raises(PermissionError, match="read-only"):
            write(tmp_path / name)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_an_os_error_has_its_number_and_its_path(tmp_path):
    model = sl.SideRegressor().fit([[0.0], [1], [2], [3]], [0, 1, 2, 3])
    (tmp_path / "notes").write_text("mine")
    faults = {
        "no/model": errno.ENOENT,
        "notes/model": errno.ENOTDIR,
        "notes": errno.EEXIST,
        "": errno.EISDIR,
        "n" * 300: errno.ENAMETOOLONG,
    }
    for name, number in faults.items():
        for call in [model.save, model.export_onnx, model.save_report, sl.load][
            : 3 if name == "notes" else 4
        ]:
            with pytest.raises(OSError, match=tmp_path.name) as raised:
                call(tmp_path / name)
            assert (raised.value.errno, raised.value.filename) == (number, str(tmp_path / name))
