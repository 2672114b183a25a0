"""`evaluate` against scikit-learn and SciPy, and the commands that say how sure, why and how well."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import metrics

import sidelight as sl

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.normal(size=(900, 3)).round(3), columns=["a", "b", "c"]).assign(
    store=np.arange(900) % 9
)
TABLE["rate"] = (1000 * (TABLE.a + 0.3 * TABLE.store + RNG.normal(size=900))).round()
TABLE["grade"] = np.array(["low", "mid", "top"])[np.digitize(TABLE.rate, [600, 1800])]
OLD, NEW, INPUTS = TABLE[:300], TABLE[300:], ["a", "b", "c"]


def test_a_regressor_s_measures_are_scikit_learn_s():
    model, weights = sl.SideRegressor(learner="linear").fit(OLD[INPUTS], OLD.rate), RNG.uniform(0, 2, 600)
    predicted, ends = model.predict(NEW), model.predict_interval(NEW, coverage=0.8)
    found, given = model.evaluate(NEW, NEW.rate, sample_weight=weights, coverage=0.8), (NEW.rate, predicted)
    expected = {
        "rmse": metrics.root_mean_squared_error(*given, sample_weight=weights),
        "bias": np.average(predicted - NEW.rate, weights=weights),
        "mae": metrics.mean_absolute_error(*given, sample_weight=weights),
        "r2": metrics.r2_score(*given, sample_weight=weights),
        "coverage": np.average(NEW.rate.between(*ends.T), weights=weights),
        "width": np.average(np.ptp(ends, axis=1), weights=weights),
    }
    assert found.measures == pytest.approx(expected, rel=1e-4)
    plain = model.evaluate(NEW, NEW.rate.where(NEW.store > 0))
    errors = (predicted - NEW.rate)[NEW.store > 0]
    assert plain.rows == len(errors)
    student = stats.ttest_1samp(errors, 0).confidence_interval(0.9)
    assert_allclose(plain.intervals["bias"], student, atol=0.01 * np.ptp(student))


def test_a_classifier_s_are_too_and_a_strange_class_is_an_error():
    model = sl.SideClassifier(learner="linear").fit(OLD[INPUTS], OLD.grade)
    found, predicted, chances = model.evaluate(NEW, NEW.grade), model.predict(NEW), model.predict_proba(NEW)
    expected = {
        "accuracy": metrics.accuracy_score(NEW.grade, predicted),
        "log_loss": metrics.log_loss(NEW.grade, chances),
        "balanced_accuracy": metrics.balanced_accuracy_score(NEW.grade, predicted),
        "roc_auc": metrics.roc_auc_score(NEW.grade, chances, multi_class="ovr"),
        "brier_score": np.sum((chances - pd.get_dummies(NEW.grade).to_numpy()) ** 2, axis=1).mean(),
    }
    assert {name: found.measures[name] for name in expected} == pytest.approx(expected, rel=1e-4)
    assert_array_equal(found.confusion["counts"], metrics.confusion_matrix(NEW.grade, predicted))
    wilson = stats.binomtest(int(np.sum(NEW.grade == predicted)), 600).proportion_ci(0.9, "wilson")
    assert_allclose(found.intervals["accuracy"], wilson, atol=1e-3)
    strange = model.evaluate(NEW, NEW.grade.replace("top", "new"))
    assert strange.measures["accuracy"] == pytest.approx(
        np.mean((predicted == NEW.grade) & (predicted != "top"))
    )
    assert strange.confusion["classes"] == ["low", "mid", "top", "new"]


def test_the_intervals_of_the_measures_cover():
    model = sl.SideRegressor(learner="linear").fit(OLD[INPUTS], OLD.rate)
    truth, rng = model.evaluate(NEW, NEW.rate).measures, np.random.default_rng(0)
    samples = (NEW.sample(100, replace=True, random_state=rng) for _ in range(300))
    found = [model.evaluate(rows, rows.rate).intervals for rows in samples]
    for name, value in truth.items():
        assert 0.84 < np.mean([one[name][0] <= value <= one[name][1] for one in found]) < 0.96, name


def test_what_cannot_be_scored():
    model = sl.SideRegressor(learner="linear").fit(OLD[INPUTS], OLD.rate)
    with pytest.raises(ValueError, match="no row has a label"):
        model.evaluate(NEW, NEW.rate * np.nan)
    with pytest.raises(ValueError, match="one for each row"):
        model.evaluate(NEW, OLD.rate)


@pytest.fixture
def files(tmp_path):
    OLD.to_csv(tmp_path / "old.csv", index=False)
    NEW.to_csv(tmp_path / "new.csv", index=False)
    return tmp_path


@pytest.mark.parametrize("task", ["", "--task store"], ids=["side", "tasks"])
def test_the_commands_agree_with_python(sidelight, files, task):
    sidelight(f"fit old.csv --label rate --features a,b,c {task} -o model")
    model, given = sl.load(files / "model"), {"task": NEW.store} if task else {}
    for _ in range(2):
        sidelight("predict model new.csv --interval 0.8 --explain -o quotes.csv")
    quotes, why = pd.read_csv(files / "quotes.csv"), model.explain(NEW, **given)
    assert_allclose(quotes[["lower", "upper"]], model.predict_interval(NEW, coverage=0.8, **given))
    assert_allclose(quotes[[f"contribution_{name}" for name in INPUTS]], why.values)
    assert_allclose(quotes.base + why.values.sum(1), quotes.prediction, atol=0.1)
    assert ("learned_from" in quotes) == bool(task)

    scores, expected = (
        json.loads(sidelight("score model new.csv --json").stdout),
        model.evaluate(NEW, NEW.rate, **given),
    )
    assert {one["measure"]: one["value"] for one in scores["measures"]} == pytest.approx(expected.measures)
    assert [one["task"] for one in expected.tasks] == list(range(9 * bool(task)))
    for one in expected.tasks:
        own = NEW[NEW.store == one["task"]]
        assert one["rmse"] == pytest.approx(
            metrics.root_mean_squared_error(own.rate, model.predict(own, task=own.store)), rel=1e-4
        )
    assert "RMSE" in sidelight("score model new.csv").stdout

    assert sidelight("check model new.csv --strict").stdout.startswith("No drift: nothing in these 600 rows")
    NEW.assign(a=NEW.a * 100).drop(columns="rate").to_csv(files / "broken.csv", index=False)
    assert json.loads(sidelight("check model broken.csv --json").stdout)["columns"][0]["column"] == "a"
    assert '"a": its values are about' in sidelight("check model broken.csv --strict", status=1).stdout
    assert (
        sidelight("predict model broken.csv").stderr.count('"a" has values far from those in training') == 1
    )
    assert (
        '"rate", which held the labels in training; name one with --label'
        in sidelight("score model broken.csv", status=2).stderr
    )


def test_a_classifier_s_sets_and_reasons_from_the_command(sidelight, files):
    sidelight("fit old.csv --label grade --features a,b,c -o model")
    found = pd.read_csv(
        io.StringIO(sidelight("predict model new.csv --probabilities --set 0.9 --explain").stdout)
    )
    assert_array_equal(found.filter(like="in_set_"), sl.load(files / "model").predict_set(NEW))
    first, second = np.sort(found.filter(like="probability_").to_numpy())[:, :0:-1].T
    assert_allclose(
        found.base + found.filter(like="contribution_").sum(axis=1), np.log(first / second), atol=1e-3
    )
    assert (found.prediction != found.rather_than).all()
    assert (
        "too few for a coverage"
        in sidelight("predict model new.csv --set 0.9999 -o sets.csv", status=1).stderr
    )
    assert not (files / "sets.csv").exists()
