"""From probabilities to decisions, and coverage for each class, each task and later times."""

import json
import re

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn import metrics

import sidelight as sl

KINDS = [sl.SideClassifier, sl.TaskClassifier]


def of_task(kind, rows):
    return {"task": np.arange(rows) % 5} if kind is sl.TaskClassifier else {}


def payments(seed, rows, level=-3.2, slope=1.5):
    """Return inputs, and labels of which about 8% are "fraud"."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4))
    return X, np.where(rng.random(rows) < expit(level + slope * X[:, 0]), "fraud", "clean")


@pytest.mark.parametrize(
    ("scoring", "measure"),
    [
        ("balanced_accuracy", metrics.balanced_accuracy_score),
        ("f1", lambda y, found: metrics.f1_score(y, found, pos_label="fraud")),
        ("recall", lambda y, found: metrics.recall_score(y, found, pos_label="fraud")),
    ],
)
@pytest.mark.parametrize("kind", KINDS)
def test_predict_follows_the_scoring_and_the_probabilities_do_not(kind, scoring, measure, tmp_path):
    (X, y), (new, truth) = payments(0, 1000), payments(1, 5000)
    task = of_task(kind, 5000)
    plain, tuned = (kind(scoring=own).fit(X, y, **of_task(kind, 1000)) for own in (None, scoring))
    found = tuned.predict(new, **task)
    assert measure(truth, found) > measure(truth, plain.predict(new, **task)) + 0.05
    assert tuned.predict_proba(new, **task)[:, 1].mean() == pytest.approx(np.mean(truth == "fraud"), abs=0.02)
    tuned.save(tmp_path / "model")
    assert_array_equal(sl.load(tmp_path / "model").predict(new, **task), found)
    tuned.export_onnx(tmp_path / "graph")
    assert (
        np.mean(onnxruntime.InferenceSession(tmp_path / "graph").run(None, {"X": new} | task)[0] == found)
        > 0.999
    )


@pytest.mark.parametrize("classes", [2, 4])
def test_the_measures_are_scikit_learn_s(classes):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(900, 4)), rng.uniform(0.5, 2, 600)
    y = (X[:, :classes] + rng.normal(size=(900, classes))).argmax(axis=1)
    model = sl.SideClassifier().fit(X[:300], y[:300])
    found = model.evaluate(X[300:], y[300:], sample_weight=weights).measures
    options = {"average": "binary" if classes == 2 else "macro", "sample_weight": weights}
    expected = metrics.precision_recall_fscore_support(y[300:], model.predict(X[300:]), **options)
    assert_allclose([found["precision"], found["recall"], found["f1"]], expected[:3], atol=1e-5)
    chances = model.predict_proba(X[300:])[:, 1 if classes == 2 else slice(None)]
    ranked = metrics.average_precision_score(y[300:], chances, sample_weight=weights)
    assert found["average_precision"] == pytest.approx(ranked, abs=2e-3)


def test_a_majority_that_only_sorts_second_is_not_taken_for_the_class_to_find():
    X, y = payments(0, 300)
    with pytest.raises(ValueError, match='that of "ok", which most rows have'):
        sl.SideClassifier(scoring="recall").fit(X, np.where(y == "fraud", y, "ok"))


def test_costs_give_the_class_of_least_expected_cost():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 3))
    y = np.array(["z", "a", "m"])[(X + rng.normal(size=X.shape)).argmax(axis=1)]
    model = sl.SideClassifier().fit(X, y)
    costs = np.array([[0, 1, 4], [1, 0, 1], [9, 9, 0]])
    expected = model.classes_[(model.predict_proba(X) @ costs).argmin(axis=1)]
    frame = pd.DataFrame(costs, model.classes_, model.classes_).iloc[::-1]
    for form in [costs, frame, {"z": 9, ("a", "z"): 4}]:
        assert_array_equal(model.decide(X, costs=form), expected)
    with pytest.raises(ValueError, match="q"):
        model.decide(X, costs={"q": 2})
    with pytest.raises(ValueError, match="give one of them"):
        model.decide(X, costs=costs, precision=0.9)


@pytest.mark.parametrize("kind", KINDS)
def test_a_precision_holds_on_fresh_rows(kind):
    new, truth = payments(100, 5000, level=0, slope=2.5)
    kept = []
    for seed in range(10):
        model = kind(effort=0.3).fit(*payments(seed, 500, level=0, slope=2.5), **of_task(kind, 500))
        decided = model.decide(new, precision=0.9, **of_task(kind, 5000))
        is_answered = pd.notna(decided)
        assert 0.2 < is_answered.mean() < 0.95
        kept.append(np.mean(decided[is_answered] == truth[is_answered]) >= 0.9)
    assert sum(kept) >= 9


@pytest.mark.filterwarnings("ignore:.*precision")
def test_noise_is_left_to_a_person():
    X, y = payments(0, 300, level=0, slope=0)
    assert pd.isna(sl.SideClassifier().fit(X, y).decide(X, precision=0.9)).all()


def test_the_command_decides_as_python_does_and_the_report_says_how_much(sidelight, tmp_path):
    X, y = payments(0, 600, level=0, slope=3)
    rows = pd.DataFrame(X, columns=list("abcd"))
    rows.assign(label=y).to_csv(tmp_path / "rows.csv", index=False)
    sidelight("fit rows.csv --label label -o model --report page.html")
    model = sl.load(tmp_path / "model")
    for flag, given in [
        ("--costs fraud=20", {"costs": {"fraud": 20}}),
        ("--precision 0.95", {"precision": 0.95}),
    ]:
        sidelight(f"predict model rows.csv {flag} -o out.csv")
        decided = pd.Series(model.decide(rows, **given))
        assert_array_equal(pd.read_csv(tmp_path / "out.csv").decision.fillna(""), decided.fillna(""))
    shown = re.search(r">95%</td><td[^>]*>(\d+)%", (tmp_path / "page.html").read_text())
    assert int(shown[1]) / 100 == pytest.approx(decided.notna().mean(), abs=0.06)


@pytest.mark.parametrize("kind", KINDS)
def test_a_set_holds_a_rare_class(kind):
    new, truth = payments(1, 5000, slope=1.2)
    model = kind().fit(*payments(0, 1500, slope=1.2), **of_task(kind, 1500))
    sets = model.predict_set(new, **of_task(kind, 5000))
    assert sets[truth == "fraud", 1].mean() > 0.75
    assert sets[truth == "clean", 0].mean() > 0.87


def test_noisy_and_quiet_tasks_are_both_covered():
    rng = np.random.default_rng(0)
    X, task = rng.normal(size=(6000, 3)), np.arange(6000) % 12
    is_noisy = task < 3
    y = X[:, 0] + np.where(is_noisy, 3, 0.5) * rng.normal(size=6000)
    model = sl.TaskRegressor().fit(X[:720], y[:720], task=task[:720])
    low, high = model.predict_interval(X, task=task).T
    is_inside = ((low <= y) & (y <= high))[720:]
    assert is_inside[is_noisy[720:]].mean() > 0.83
    assert 0.85 < is_inside[~is_noisy[720:]].mean() < 0.96


@pytest.mark.filterwarnings("ignore:.*(far|later)")
def test_intervals_widen_with_time_past_the_fit():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"day": pd.date_range("2022-01-01", periods=910), "x": rng.normal(size=910)})
    y = X.x + np.arange(910) / 50 + rng.normal(0, 0.5, 910)
    low, high = sl.SideRegressor().fit(X[:730], y[:730]).predict_interval(X[730:]).T
    assert np.mean((low <= y[730:]) & (y[730:] <= high)) > 0.85
    assert (high - low)[-30:].mean() > 1.3 * (high - low)[:30].mean()


def test_a_task_s_effect_is_the_same_in_the_report_and_in_explain(sidelight, tmp_path):
    rng = np.random.default_rng(0)
    task = np.arange(600) % 6
    X = rng.normal(size=(600, 2)) + np.outer(task, [1, 0])
    model = sl.TaskRegressor().fit(X, 50 * X[:, 0] + 30 * (task % 2) + rng.normal(size=600), task=task)
    model.save(tmp_path / "model")
    listed = json.loads(sidelight("inspect model --json").stdout)["task_effects"]
    explained = model.explain(X[:6], task=task[:6]).task_effect
    assert len(listed) == 6
    assert_allclose(
        [one["effect"] for one in listed], [explained[int(one["task"])] for one in listed], atol=0.05
    )
