"""A list or an array in a cell is one column. Its elements as plain columns are the truth to compare with."""

import json
import pickle

import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sidelight as sl

ROWS = 120
RNG = np.random.default_rng(0)
V = np.c_[RNG.normal(size=(ROWS, 5)), RNG.lognormal(0, 1.5, ROWS)]
B = RNG.normal(size=ROWS)
Y = V[:, 0] - 2 * V[:, 3] + B + RNG.normal(0, 0.1, ROWS)
TASK = np.arange(ROWS) % 4
WHOLE = pd.DataFrame({"e": list(V), "b": B})
APART = pd.DataFrame({f"e[{at}]": V[:, at] for at in range(6)} | {"b": B})
HAS_GAP = np.arange(ROWS) % 5 == 0
WITH_GAPS = WHOLE.assign(e=[None if gap else cell for gap, cell in zip(HAS_GAP, V, strict=True)])


def linear(pattern="none", **options):
    return sl.SideRegressor(pattern, encoder="linear", n_jobs=1, **options)


def many_tasks(**options):
    return sl.TaskRegressor(transfer="weighted", encoder="linear", adapt="none", n_jobs=1, **options)


@pytest.fixture(scope="module")
def whole():
    return linear().fit(WHOLE, Y)


@pytest.fixture(scope="module")
def apart():
    return linear().fit(APART, Y)


def test_a_vector_stays_one_column_in_a_file_and_a_pickle(whole, apart, tmp_path):
    whole.save(tmp_path / "model")
    by_element = apart.explain(APART, background=APART[:50]).values
    for model in (whole, sl.load(tmp_path / "model"), pickle.loads(pickle.dumps(whole))):
        assert model.feature_names_in_.tolist() == ["e", "b"]
        assert model.column_types_ == {"e": "vector", "b": "number"}
        assert len(model.feature_importances_) == 2
        assert_allclose(model.predict(WHOLE), apart.predict(APART), atol=1e-5)
        why = model.explain(WHOLE, background=WHOLE[:50])
        assert why.columns == ["e", "b"]
        assert_allclose(why.values[:, 0], by_element[:, :6].sum(axis=1), atol=1e-4)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_a_vector_and_its_elements_stand_for_each_other(whole, apart):
    unnamed = linear().fit(APART.to_numpy(), Y)
    for model in (whole, apart, unnamed):
        expected = model.predict(APART)
        assert_allclose(expected, Y, atol=0.5)
        assert_array_equal(model.predict(WHOLE), expected)
        assert_array_equal(model.predict(APART.to_numpy()), expected)
    assert_array_equal(whole.predict(APART.iloc[:, ::-1].assign(other="x")), whole.predict(WHOLE))
    assert_array_equal(apart.predict(WHOLE.assign(e=None)), apart.predict(APART * ([np.nan] * 6 + [1])))


MATRICES = V.reshape(ROWS, 3, 2)
CONTAINERS = {
    "arrays": lambda: pd.DataFrame({"e": list(MATRICES), "b": B}),
    "nested lists": lambda: pd.DataFrame({"e": MATRICES.tolist(), "b": B}),
    "polars": lambda: pl.DataFrame({"e": MATRICES, "b": B}),
    "arrow": lambda: pa.table({"e": MATRICES.tolist(), "b": B}),
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_matrix_in_a_cell_is_read_row_by_row(whole, name):
    model = linear().fit(frame := CONTAINERS[name](), Y)
    assert_array_equal(model.predict(frame), whole.predict(WHOLE))
    with pytest.raises(ValueError, match="arrays of 3 columns, but had 2 in training"):
        model.predict(WHOLE.assign(e=[cell.T for cell in MATRICES]))


def test_a_missing_vector_has_one_mark_in_sidelight_and_in_onnx(tmp_path):
    y = np.where(HAS_GAP, 10 + B, Y)
    model = linear().fit(WITH_GAPS, y)
    assert_allclose(model.predict(WITH_GAPS), y, atol=0.5)
    model.export_onnx(tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(str(tmp_path / "model.onnx"))
    assert json.loads(session.get_modelmeta().custom_metadata_map["X"]) == list(APART)
    rows = APART.to_numpy().copy()
    rows[HAS_GAP, :6] = rows[1, 2] = np.nan
    expected = model.predict(pd.DataFrame(rows, columns=APART.columns))
    assert_allclose(session.run(None, {"X": rows})[0].ravel(), expected, atol=1e-3)
    assert_array_equal(model.predict(WITH_GAPS[HAS_GAP]), expected[HAS_GAP])


def test_check_names_the_vector_and_the_element(whole):
    assert whole.check(WHOLE).ok
    found = whole.check(WHOLE.assign(e=list(V * [1, 1, 1, 100, 1, 1])))
    assert list(found.columns) == ["e"]
    assert found.matters
    assert "in element 3, its values are about 100 times" in str(found)


def test_a_vector_of_side_data_teaches_as_its_elements_do():
    side = 50 * np.c_[Y, V[:, 0]]
    expected = linear("multi-task").fit(APART, Y, side=side).predict(APART)
    frame = pd.DataFrame({"z": list(side)})
    assert_array_equal(linear("multi-task").fit(APART, Y, side=frame).predict(APART), expected)
    # A pattern's options seed its training, so this one is only close.
    named = linear(sl.patterns.MultiTask(columns=["z"])).fit(APART, Y, side=frame.assign(other=B))
    assert_allclose(named.predict(APART), expected, atol=0.01)


@pytest.mark.parametrize("name", ["z[0]", "z[1]"])
def test_a_pattern_may_name_one_element(name, sidelight, tmp_path):
    side = pd.DataFrame({"z[0]": Y, "z[1]": V[:, 1]})
    vectors = pd.DataFrame({"z": list(side.to_numpy())})
    model = linear(sl.patterns.Direct(columns=[name]))
    expected = model.fit(APART, Y, side=side).predict(APART)
    assert_array_equal(model.fit(APART, Y, side=vectors).predict(APART), expected)
    assert_array_equal(sl.SideRegressor(**model.recipe_).fit(APART, Y, side=vectors).predict(APART), expected)

    APART.assign(z=vectors.z, y=Y).to_parquet(tmp_path / "rows.parquet")
    sidelight(f"fit rows.parquet --label y --encoder linear --pattern direct:columns={name} -o fitted")
    assert_allclose(sl.load(tmp_path / "fitted").predict(APART), expected, atol=1e-4)
    with pytest.raises(ValueError, match=r'no column "z\[2\]"'):
        linear(sl.patterns.Direct(columns=["z[2]"])).fit(APART, Y, side=vectors)


def test_a_type_for_one_element_makes_each_element_a_column():
    y = Y + TASK % 2
    apart = APART.assign(**{"e[0]": pd.Categorical(TASK)})
    whole = WHOLE.assign(e=list(np.c_[TASK, V[:, 1:]]))
    model = linear(column_types={"e[0]": "category"}).fit(whole, y)
    assert model.column_types_ == dict.fromkeys(APART, "number") | {"e[0]": "category"}
    assert_allclose(model.predict(whole), linear().fit(apart, y).predict(apart), atol=1e-5)
    with pytest.raises(ValueError, match=r'no column "e\[6\]"'):
        linear(column_types={"e[6]": "number"}).fit(WHOLE, Y)


@pytest.mark.parametrize(("first", "later"), [(WHOLE, WHOLE), (WHOLE, APART), (APART, WHOLE)])
def test_held_rows_keep_their_vectors(first, later, tmp_path):
    def updated(first, later):
        many_tasks(retain_rows=True).fit(first[:60], Y[:60], task=TASK[:60]).save(tmp_path / "model")
        model = sl.load(tmp_path / "model").partial_fit(later[60:], Y[60:], task=TASK[60:])
        assert model.feature_names_in_.tolist() == list(first)
        assert model.retained_rows_ == ROWS
        return model.predict(later, task=TASK)

    assert_allclose(updated(first, later), updated(APART, APART), atol=0.02)


def test_the_command_reads_and_keeps_vectors(sidelight, whole, apart, tmp_path):
    pa_table = pa.table({"e": MATRICES.tolist(), "b": B, "y": Y})
    pa_table.to_pandas().to_parquet(tmp_path / "whole.parquet")
    APART.to_csv(tmp_path / "apart.csv", index=False)
    sidelight("fit whole.parquet --label y --encoder linear --pattern none -o fitted")
    assert sl.load(tmp_path / "fitted").column_types_ == {"e": "vector", "b": "number"}
    assert "3 × 2 numbers" in sidelight("inspect fitted").stdout
    apart.save(tmp_path / "apart")
    for model in ("fitted", "apart"):
        for table in ("whole.parquet", "apart.csv"):
            sidelight(f"predict {model} {table} -o {model}-{table}.csv")
            found = pd.read_csv(tmp_path / f"{model}-{table}.csv").prediction
            assert_allclose(found, whole.predict(WHOLE), atol=1e-4)
    assert "holds lists, where single" in sidelight("fit whole.parquet --label e -o other", status=1).stderr
    sidelight("fit whole.parquet --label y --features e --image-shape 3x2 --encoder linear -o pixels")
    sidelight("predict pixels whole.parquet")


def with_cell(value):
    return WHOLE.assign(e=[value if row == 7 else cell for row, cell in enumerate(V)])


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (with_cell([1.0, 2.0]), 'column "e", row 7.*: the list has 2 numbers'),
        (with_cell([1, 2, np.inf, 4, 5, 6]), 'column "e", row 7.*: the value is infinite'),
        (with_cell(list("abcdef")), "other things than numbers, as in row 7"),
        (with_cell(3.0), "as in row 7"),
    ],
)
def test_a_bad_cell_is_refused_with_its_row(whole, frame, message):
    with pytest.raises((TypeError, ValueError), match=message):
        linear().fit(frame, Y)
    with pytest.raises((TypeError, ValueError), match=message):
        whole.predict(frame)


def test_lists_and_single_values_do_not_pass_for_each_other(whole):
    with pytest.raises(ValueError, match='"e" holds single values'):
        whole.predict(WHOLE.assign(e=B))
    with pytest.raises(ValueError, match='"b" holds lists'):
        whole.predict(WHOLE.assign(b=list(V)))
    with pytest.raises(ValueError, match='"b" holds single values, so it is no vector'):
        linear(column_types={"b": "vector"}).fit(WHOLE, Y)
    with pytest.raises(ValueError, match='"e" holds lists of numbers, so it cannot have the type "category"'):
        linear(column_types={"e": "category"}).fit(WHOLE, Y)


def test_dask_gives_the_same_model_when_a_partition_has_no_vector(tmp_path):
    import dask
    import dask.dataframe as dd

    import sidelight.dask

    cells = [None if row < 40 else cell for row, cell in enumerate(V)]
    table = WHOLE.assign(e=cells, y=Y, task=TASK)
    expected = many_tasks().fit(table[["e", "b"]], Y, task=TASK).predict(table, task=TASK)
    with dask.config.set({"dataframe.convert-string": False, "scheduler": "synchronous"}):
        frame = dd.from_pandas(table, npartitions=3)
        sidelight.dask.fit(many_tasks(), frame, label="y", task="task").save(tmp_path / "model")
        found = sidelight.dask.predict(sl.load(tmp_path / "model"), frame, task="task").compute()
    assert_allclose(found.prediction, expected, atol=1e-4)


def test_uneven_lists_are_refused_when_no_partition_has_mostly_the_commonest_length():
    import dask
    import dask.dataframe as dd

    import sidelight.dask

    lengths = [2] * 35 + [4] * 25 + [3] * 35 + [4] * 25
    cells = [cell[:length] for cell, length in zip(V, lengths, strict=True)]
    with dask.config.set({"dataframe.convert-string": False, "scheduler": "synchronous"}):
        frame = dd.from_pandas(WHOLE.assign(e=cells, y=Y, task=TASK), npartitions=2)
        with pytest.raises(ValueError, match="give lists of one length"):
            sidelight.dask.fit(many_tasks(), frame, label="y", task="task")


@pytest.mark.parametrize(
    ("fitted", "given"),
    [
        (WHOLE.assign(B=-(B**2)), APART),
        (APART.assign(B=-(B**2)), WHOLE),
        (APART.assign(**{"E[0]": B**2}), WHOLE),
        (WHOLE.assign(**{"e[0]": B**2}), WHOLE),
    ],
    ids=["gathered", "split", "one element for two", "a vector and its element"],
)
def test_one_column_does_not_stand_for_two(fitted, given):
    model = linear().fit(fitted, Y)
    with pytest.raises(ValueError, match="give both"):
        model.predict(given)


def test_typing_one_bracketed_column_leaves_its_namesakes_alone():
    rows = pd.DataFrame({"size[code]": np.arange(ROWS) % 3, "size[cm]": np.arange(ROWS) % 7})
    model = sl.SideRegressor(learner="linear", column_types={"size[code]": "category"}).fit(rows, Y)
    assert model.column_types_ == {"size[code]": "category", "size[cm]": "number"}
