"""What a saved model shows of one person, and who may read it."""

import os
import pickle
import struct
import subprocess
import tempfile
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import sidelight as sl

SECRET = "zq.secret@example.org"


def linear(**options):
    return sl.SideRegressor("none", encoder="linear", n_jobs=1, **options)


def patients(rows_of_secret, rows=200):
    """The first rows have a level that no others do, and a label of 5 where the others' is near 0."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"doctor": rng.choice(["ann", "bob", "cy"], rows), "x": rng.normal(size=rows)})
    y = rng.normal(0, 0.4, rows)
    X.loc[: rows_of_secret - 1, "doctor"] = SECRET
    y[:rows_of_secret] += 5
    return X, y


def own_weight(model, **tasks):
    """How much the secret level's prediction differs from that of a level which no row had."""
    found = model.predict(pd.DataFrame({"doctor": [SECRET, "nobody"], "x": 0.0}), **tasks)
    return abs(found[0] - found[1])


def is_stored(model):
    return SECRET.encode() in pickle.dumps(model)


@pytest.mark.parametrize("rows", [1, 4, 5])
def test_a_level_needs_five_rows(rows):
    model = linear().fit(*patients(rows))
    assert is_stored(model) == (rows == 5)
    assert own_weight(model) > 3 if rows == 5 else own_weight(model) == 0


@pytest.mark.parametrize("copied", ["one row", "all rows"])
def test_copies_of_a_row_count_once(copied):
    X, y = patients(2)
    rows = np.r_[np.arange(200), np.zeros(500, int)] if copied == "one row" else np.repeat(np.arange(200), 8)
    model = linear().fit(X.iloc[rows], y[rows])
    assert not is_stored(model)
    assert own_weight(model) == 0


@pytest.mark.parametrize("people", [4, 5])
def test_with_groups_a_level_needs_five_of_those(people):
    X, y = patients(20)
    groups = np.r_[np.arange(20) % people, 100 + np.arange(180) // 4]
    assert is_stored(linear().fit(X, y, groups=groups)) == (people == 5)


@pytest.mark.parametrize(
    ("levels", "each", "others"),
    [
        (3, 5, lambda level: {}),
        (100, 5, lambda level: {}),
        (4, 6, lambda level: {"size": level * 1.5}),
        (20, 20, lambda level: {"flag": np.arange(len(level)) // 20 % 2}),
        (20, 200, lambda level: {"name": [f"name{one}" for one in level]}),
    ],
    ids=["three levels", "many levels", "a tiny table", "beside a flag", "beside their names"],
)
def test_rows_that_are_equal_by_chance_are_distinct(levels, each, others):
    level = np.tile(np.arange(levels), each)
    X = pd.DataFrame({"region": [f"r{one}" for one in level], **others(level)})
    y = np.random.default_rng(0).normal(size=levels)[level]
    assert linear().fit(X, y).score(X, y) > 0.95


def test_the_name_of_a_rare_level_changes_no_byte(tmp_path):
    X, y = patients(3)
    X["ticket"] = [f"T-{row}" for row in range(200)]
    other = X.replace({SECRET: "another", "T-0": "T-x"})
    with pytest.warns(sl.SidelightWarning, match="ticket"):
        linear().fit(X, y).save(tmp_path / "a")
    with pytest.warns(sl.SidelightWarning, match="ticket"):
        linear().fit(other, y).save(tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


@pytest.mark.parametrize("tasks", ["", "--task site"])
def test_no_output_shows_a_rare_level_of_the_inputs_or_the_side_data(sidelight, tmp_path, tasks):
    X, y = patients(3)
    table = X.assign(y=y, c_nurse=X.doctor, c_score=y + X.x, site=np.arange(200) % 4)
    table.to_csv(tmp_path / "t.csv", index=False)
    roles = f"t.csv --label y --side 'c_*' {tasks}"
    shown = [
        sidelight(f"fit {roles} -o model"),
        sidelight("inspect model"),
        sidelight("inspect model --json"),
    ]
    sidelight("export model -o model.onnx")
    assert b"bob" in (tmp_path / "model.onnx").read_bytes()
    assert not any(b"secret" in (tmp_path / name).read_bytes() for name in ("model", "model.onnx"))
    assert not any("secret" in done.stdout + done.stderr for done in shown)


@pytest.mark.parametrize("different", [4, 5])
def test_distinct_rows_are_counted_across_shards(different):
    X, y = patients(different)
    # Each part has one of the secret rows, and a copy of the first. So do different tasks.
    rows = np.r_[0, 0, 0, 0, 0, np.arange(200)].reshape(41, 5).T.ravel()
    table = X.assign(y=y).iloc[rows].assign(site=np.arange(205) % 3).reset_index(drop=True)
    whole = sl.TaskRegressor(n_jobs=1).fit(table[["doctor", "x"]], table.y, task=table.site)
    parts = dd.from_pandas(table, npartitions=5)
    with dask.config.set(scheduler="synchronous"):
        sharded = sl.dask.fit(sl.TaskRegressor(n_jobs=1), parts, label="y", task="site")
    assert is_stored(whole) == is_stored(sharded) == (different == 5)


def test_retain_rows_keeps_rare_levels_and_a_default_model_does_not_take_them_over():
    X, y = patients(2)
    model = linear(retain_rows=True).fit(X, y)
    assert own_weight(model) > 2
    encoder = sl.SideEncoder("direct", encoder="linear", retain_rows=True).fit(X, side=y)
    with pytest.raises(ValueError, match="rare levels"):
        sl.TaskRegressor(encoder=encoder).fit(X, y, task=np.arange(200) % 4)


def test_a_column_of_rare_levels_is_named_with_the_remedy():
    X = pd.DataFrame({"doctor": ["ann", "bob", "cy"] * 3, "x": np.arange(9.0) ** 0.5})
    with pytest.warns(sl.SidelightWarning, match='no level of column "doctor".*retain_rows'):
        linear().fit(X, X.x)
    with pytest.raises(ValueError, match=r"nothing to learn from.*retain_rows"):
        linear().fit(X[["doctor"]][:4], X.x[:4])


@pytest.mark.parametrize("columns", [40, 400])
@pytest.mark.parametrize(("rows", "copies"), [(4, 1), (1, 9), (5, 1)])
def test_a_sparse_column_needs_five_distinct_rows(columns, rows, copies):
    rng = np.random.default_rng(0)
    cells, y = np.zeros((200, columns)), rng.normal(0, 0.4, 200)
    cells[:, :10] = rng.random((200, 10))
    cells[:rows, -1], y[:rows] = 1, 5
    taken = np.r_[np.arange(200), np.zeros(copies - 1, int)]
    model = linear().fit(sparse.csr_array(cells[taken]), y[taken])
    pair = cells[[0, 0]]
    pair[1, -1] = 0
    with_it, without = model.predict(sparse.csr_array(pair))
    assert with_it - without > 2 if rows == 5 else with_it == without


def notes(rows=200):
    rng = np.random.default_rng(0)
    words = ["cough", "fever", "stable", "improved", "dizzy", "tired", "rash", "sleeps", "well", "poorly"]
    texts = [" ".join(row) for row in rng.choice(words, (rows, 7))]
    return pd.DataFrame({"note": texts, "x": rng.normal(size=rows)}), rng.normal(0, 0.4, rows)


@pytest.mark.parametrize("kind", ["copied rows", "a pasted note", "one group", "four people", "five people"])
def test_one_patients_phrase_gets_no_weight(kind):
    (X, y), groups = notes(), None
    rows = {"four people": 4, "five people": 5}.get(kind, 12)
    X.loc[: rows - 1, "note"] += " zyxqk"
    y[:rows] = 5
    if kind == "copied rows":
        X.iloc[:rows] = X.iloc[[0] * rows].to_numpy()
    elif kind == "a pasted note":
        X.loc[: rows - 1, "note"] = X.note[0]
    elif kind == "one group":
        groups = np.arange(200) // rows
    model = linear().fit(X, y, groups=groups)
    found = model.predict(pd.DataFrame({"note": ["cough zyxqk", "cough qkzxy"], "x": 0.0}))
    assert found[0] - found[1] > 1 if kind == "five people" else found[0] == found[1]


def test_no_term_is_spelled_out_and_the_hashes_serve_after_loading():
    X, _ = notes()
    model = linear().fit(X, X.note.str.count("fever"))
    stored = pickle.dumps(model)
    assert not any(word in stored for word in (b"fever", b"cough", b"dizz"))
    assert model.score(X, X.note.str.count("fever")) > 0.9
    assert_array_equal(pickle.loads(stored).predict(X), model.predict(X))


def test_fresh_rows_of_levels_near_the_limit_are_as_expected():
    rng = np.random.default_rng(0)

    def draw():
        return pd.DataFrame(
            {"town": [f"t{n}" for n in rng.integers(0, 300, 2000)], "x": rng.normal(size=2000)}
        )

    X = draw()
    model = linear().fit(X, X.x)
    assert sum(model.check(draw()).ok for _ in range(10)) >= 9
    assert not model.check(draw().assign(town=[f"u{n % 300}" for n in range(2000)])).ok


ACCESS_LIST, DEFAULT_LIST = "system.posix_acl_access", "system.posix_acl_default"


def set_list(path, name, reader):
    """Let the owner write, one more user read, and the group do nothing."""
    entries = [(1, 6, -1), (2, 4, reader), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    try:
        os.setxattr(path, name, struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *one) for one in entries))
    except (AttributeError, OSError):
        pytest.skip("the file system has no access lists")


def access(path):
    status = path.stat()
    listed = os.getxattr(path, ACCESS_LIST) if ACCESS_LIST in os.listxattr(path) else None
    return status.st_uid, status.st_gid, status.st_mode, listed


@pytest.mark.parametrize("has_list", [True, False])
@pytest.mark.parametrize(
    "command", ["fit t.csv --label y --effort 0.1", "predict model t.csv", "export model"]
)
def test_a_replaced_file_keeps_its_access_whatever_its_folder_grants(sidelight, tmp_path, command, has_list):
    X, y = patients(0, 40)
    X.assign(y=y).to_csv(tmp_path / "t.csv", index=False)
    linear().fit(X, y).save(tmp_path / "model")
    sidelight(f"{command} -o out")
    out = tmp_path / "out"
    out.chmod(0o640)
    if has_list:
        set_list(out, ACCESS_LIST, 4001)
    if os.geteuid() == 0:
        os.chown(out, 4002, 4003)
    set_list(tmp_path, DEFAULT_LIST, 4004)
    before, inode = access(out), out.stat().st_ino
    sidelight(f"{command} -o out")
    assert access(out) == before
    assert out.stat().st_ino != inode


def test_a_file_that_another_user_may_write_keeps_its_owner(program):
    if not hasattr(os, "geteuid") or os.geteuid() != 0:
        pytest.skip("only an administrator can act as two users")
    X, _ = patients(0, 40)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)
        X.assign(y=X.x).to_csv(folder / "t.csv", index=False)
        # The old model is the longer one.
        linear().fit(*notes()).save(folder / "model")
        os.chown(folder / "model", 4002, 4003)
        (folder / "model").chmod(0o660)
        before = access(folder / "model")
        command = [program, "fit", "t.csv", "--label", "y", "--effort", "0.1", "-o", "model"]
        try:
            subprocess.run(command, cwd=folder, user=4001, group=4001, extra_groups=[4003], check=True)
        except PermissionError:
            pytest.skip("other users cannot run the command from where it lies")
        assert access(folder / "model") == before
        assert sorted(path.name for path in folder.iterdir()) == ["model", "t.csv"]
        assert_allclose(sl.load(folder / "model").predict(X), X.x, atol=0.2)
