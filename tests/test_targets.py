"""Several targets in one fit, one file, one sheet and one graph."""

import copy
import json
import pickle

import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import accuracy_score, r2_score, roc_auc_score
from sklearn.model_selection import cross_val_score

import sidelight as sl

NAMES = ["moisture", "protein", "ash"]


def samples(seed=0, rows=300):
    """Return readings, and three values of a laboratory that depend on them."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 4)), columns=list("abcd"))
    truth = np.c_[2 * X.a + 1, X.b - X.a, np.abs(X.c)] + rng.normal(0, 0.1, (rows, 3))
    return X, pd.DataFrame(truth, columns=NAMES)


def of_task(kind, rows):
    return {"task": np.arange(rows) % 4} if "Task" in kind.__name__ else {}


def ragged(y, labels):
    """Return `y` with only this many labels of its first target."""
    return y.assign(**{y.columns[0]: y.iloc[:labels, 0]})


@pytest.mark.parametrize("kind", [sl.SideRegressor, sl.TaskRegressor])
def test_full_targets_get_the_models_of_fits_of_their_own(kind):
    X, y = samples()
    task = of_task(kind, 300)
    model = kind().fit(X, y, **task)
    alone = [kind().fit(X, y[name], **task) for name in NAMES]
    assert list(model.target_names_) == NAMES
    assert_array_equal(model.predict(X, **task), np.c_[tuple(own.predict(X, **task) for own in alone)])
    assert_array_equal(model.predict_interval(X, **task)[:, 1], alone[1].predict_interval(X, **task))
    assert_array_equal(
        model.explain(X[:8], **of_task(kind, 8))[2].values, alone[2].explain(X[:8], **of_task(kind, 8)).values
    )
    assert_allclose(model.feature_importances_, np.mean([own.feature_importances_ for own in alone], axis=0))
    assert model.score(X, y, **task) == pytest.approx(r2_score(y, model.predict(X, **task)))
    assert model.evaluate(X, y[["ash", "protein"]], **task)[0] is None
    assert model.evaluate(X, y, **task)[2].measures == alone[2].evaluate(X, y.ash, **task).measures


@pytest.mark.parametrize("form", [np.asarray, pl.from_pandas, lambda y: y.to_numpy().tolist()])
def test_any_frame_or_matrix_gives_the_same_model(form):
    X, y = samples(rows=60)
    y = ragged(y, 20)
    assert_array_equal(sl.SideRegressor().fit(X, form(y)).predict(X), sl.SideRegressor().fit(X, y).predict(X))


def test_a_target_with_few_labels_learns_from_the_others():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 30))
    cause = X @ rng.normal(size=30)
    y = pd.DataFrame({"rare": 3 * cause + 5, "cheap": cause + rng.normal(size=900)})
    known = ragged(y, 15)[:300]
    together = sl.SideRegressor().fit(X[:300], known).predict(X[300:])[:, 0]
    alone = sl.SideRegressor().fit(X[:300], known.rare).predict(X[300:])
    assert r2_score(y.rare[300:], together) > 0.9 > 0.6 > r2_score(y.rare[300:], alone)


def test_another_target_does_not_flatter_the_held_out_score():
    rng = np.random.default_rng(0)
    X, noise = rng.normal(size=(300, 20)), rng.normal(size=300)
    model = sl.SideRegressor().fit(X, ragged(pd.DataFrame({"first": noise, "copy": noise}), 80))
    assert model.held_out_scores_[0][0].measures["r2"] < 0.1


@pytest.mark.parametrize("kind", [sl.SideClassifier, sl.TaskClassifier])
def test_classes_keep_their_types_in_scikit_learn_s_shapes(kind):
    X, values = samples()
    task = of_task(kind, 300)
    y = pd.DataFrame({"wet": values.moisture > 1, "grade": pd.cut(values.protein, 3, labels=list("xyz"))})
    model = kind().fit(X, y.astype(object).mask(np.eye(300, 2, dtype=bool)), **task)
    assert [list(own) for own in model.classes_] == [[False, True], ["x", "y", "z"]]
    assert [own.shape for own in model.predict_proba(X, **task)] == [(300, 2), (300, 3)]
    assert [own.shape for own in model.predict_set(X, **task)] == [(300, 2), (300, 3)]
    is_right = model.predict(X, **task) == y.to_numpy()
    assert is_right.mean() > 0.9
    assert model.score(X, y, **task) == pytest.approx(is_right.all(axis=1).mean())


def test_a_tag_that_no_labelled_row_has_is_unlikely():
    X, values = samples(rows=80)
    tags = np.c_[values.moisture > 1, np.zeros(80), values.protein > 0].astype(int)
    model = sl.SideClassifier().fit(X, sparse.csr_array(tags))
    assert_array_equal(model.classes_[1], [0, 1])
    assert model.predict_proba(X)[1][:, 1].max() < 0.1
    assert model.score(X, tags) == pytest.approx(accuracy_score(tags, model.predict(X)))


@pytest.mark.parametrize("kind", [sl.SideRegressor, sl.TaskRegressor, sl.SideClassifier, sl.TaskClassifier])
def test_one_file_one_pickle_and_one_graph_serve_all(kind, tmp_path):
    X, y = samples(rows=120)
    is_regressor = "Regressor" in kind.__name__
    task = of_task(kind, 120)
    model = kind().fit(X, ragged(y if is_regressor else (y > 0.7).astype(float), 40), **task)
    predicted = model.predict(X, **task)
    model.save(tmp_path / "model")
    for other in [sl.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))]:
        assert list(other.target_names_) == NAMES
        assert_array_equal(other.predict(X, **task), predicted)
    model.export_onnx(tmp_path / "graph")
    names = [f"{name}_{'prediction' if is_regressor else 'label'}" for name in NAMES]
    found = onnxruntime.InferenceSession(tmp_path / "graph").run(names, {"X": X.to_numpy()} | task)
    assert_allclose(np.transpose(found), predicted, atol=1e-3)
    model.save_report(tmp_path / "page.html")
    assert all(f"<h1>{name}: " in (tmp_path / "page.html").read_text() for name in NAMES)


@pytest.mark.parametrize("has_side", [False, True])
@pytest.mark.parametrize("kind", [sl.SideRegressor, sl.TaskRegressor])
def test_an_update_may_bring_some_of_the_targets(kind, has_side):
    X, y = samples(rows=400)
    task = of_task(kind, 200)
    side = {"side": X[:200].d.to_numpy()} if has_side else {}
    model = kind().fit(X[:200], ragged(y, 4)[:200], **task, **side)
    before = copy.copy(model)
    earlier = model.predict(X[:200], **task)
    model.partial_fit(X[200:], y.moisture[200:], **task)
    assert_array_equal(before.predict(X[:200], **task), earlier)
    assert r2_score(y.moisture[:200], model.predict(X[:200], **task)[:, 0]) > 0.99
    with pytest.raises(ValueError, match="no target 'fat'"):
        model.partial_fit(X[200:], y[200:].rename(columns={"ash": "fat"}), **task)
    with pytest.raises(ValueError, match="1 of the model's 3 targets"):
        model.partial_fit(X[200:], y.ash[200:].to_numpy(), **task)


@pytest.mark.parametrize("read", [sl.load, lambda path: pickle.loads(path.with_suffix(".pkl").read_bytes())])
def test_a_stored_model_of_several_targets_answers_as_it_did(read, root):
    folder = root / "tests" / "fixtures" / "format-3"
    rows = pd.read_csv(folder / "targets.csv")
    assert_allclose(read(folder / "targets.safetensors").predict(rows), rows[NAMES], atol=1e-4)


def test_a_fit_of_one_target_forgets_the_others():
    X, y = samples(rows=50)
    model = sl.SideRegressor().fit(X, y).fit(X, y.ash)
    assert model.predict(X).shape == (50,)
    assert not hasattr(model, "estimators_")


def test_errors_and_warnings_name_the_target():
    X, y = samples(rows=100)
    with pytest.raises(ValueError, match='target "protein" has no labels'):
        sl.SideRegressor().fit(X, y.assign(protein=np.nan))
    with pytest.raises(ValueError, match='column "ash", row 7'):
        sl.SideRegressor().fit(X, y.assign(ash=y.ash.mask(y.index == 7, np.inf)))
    with pytest.warns(UserWarning, match='target "ash": .*row 7'):
        sl.SideRegressor().fit(X, y.assign(ash=y.ash.mask(y.index == 7, 1e7)))
    with pytest.raises(ValueError, match="assess judges one target"):
        sl.assess(sl.SideRegressor(), X, y)


def test_the_splitter_and_the_scorer_take_ragged_targets():
    X, y = samples(rows=120)
    truth = y > 0.7
    tags = ragged(truth.astype(float), 60).mask(np.outer(np.arange(120) >= 100, [True] * 3))
    folds = sl.LabelledKFold(3)
    assert sorted(np.concatenate([test for _, test in folds.split(X, tags)])) == list(range(100))
    assert cross_val_score(sl.SideClassifier(), X, tags, cv=folds).min() > 0.6
    model = sl.SideClassifier().fit(X[:40], tags[:40])
    chances = np.transpose([own[:, 1] for own in model.predict_proba(X)])
    assert sl.LabelledScorer("roc_auc")(model, X, truth) == pytest.approx(roc_auc_score(truth, chances))


def test_one_sheet_leads_to_one_model_on_the_command_line(sidelight, tmp_path):
    X, y = samples()
    X.to_csv(tmp_path / "rows.csv", index=False)
    X.join(y).to_csv(tmp_path / "truth.csv", index=False)
    sidelight("select rows.csv -k 60 --label moisture,protein -o sheet.csv")
    sheet = pd.read_csv(tmp_path / "sheet.csv")
    assert sheet[["moisture", "protein"]].isna().all(axis=None)
    sheet[["moisture", "protein"]] = ragged(y.iloc[sheet.row - 1, :2].reset_index(drop=True), 25)
    sheet.to_csv(tmp_path / "sheet.csv", index=False)

    fitted = sidelight("fit rows.csv --label moisture,protein --labels sheet.csv -o model --report page.html")
    assert "85 labels of 2 targets" in fitted.stderr
    for name in ["moisture", "protein"]:
        sheet[["row", name]].to_csv(tmp_path / f"{name}.csv", index=False)
    sidelight("fit rows.csv --label moisture,protein --labels moisture.csv protein.csv -o same")
    assert (tmp_path / "same").read_bytes() == (tmp_path / "model").read_bytes()
    sidelight("predict model rows.csv --interval 0.9 -o out.csv")
    out, model = pd.read_csv(tmp_path / "out.csv"), sl.load(tmp_path / "model")
    assert_allclose(out[["moisture_prediction", "protein_prediction"]], model.predict(X))
    assert_allclose(out.protein_upper, model.predict_interval(X)[:, 1, 1])
    scores = json.loads(sidelight("score model truth.csv --json").stdout)
    assert [one["rows"] for one in scores.values()] == [300, 300]
    assert model.score(X, y[["moisture", "protein"]]) > 0.95
    assert set(json.loads(sidelight("check model rows.csv --json").stdout)) == {"moisture", "protein"}
    assert 'Target "protein"' in sidelight("inspect model").stdout
    assert "no target" in sidelight("score model truth.csv --label ash", status=2).stderr


@pytest.mark.parametrize("tasks", ["", "--task site"])
def test_the_command_fits_and_updates_as_python_does(sidelight, tmp_path, tasks):
    X, y = samples(rows=200)
    y = ragged(y, 30).assign(ash=(y.ash > 1).astype(int)).add_prefix("lab_")
    table = X.join(y).assign(site=np.arange(200) % 4)
    table[:120].to_csv(tmp_path / "first.csv", index=False)
    table[120:].to_csv(tmp_path / "later.csv", index=False)
    sidelight(f"fit first.csv --label 'lab_*' --features a,b,c,d {tasks} --retain-rows true -o model")
    sidelight("partial-fit model later.csv -o model")
    kind = sl.TaskRegressor if tasks else sl.SideRegressor
    model = kind(retain_rows=True).fit(X[:120], y[:120], **of_task(kind, 120))
    model.partial_fit(X[120:], y[120:], **of_task(kind, 80))
    task = of_task(kind, 200)
    assert_allclose(sl.load(tmp_path / "model").predict(X, **task), model.predict(X, **task), atol=1e-3)
