"""`assess` from Python: its result, the user's baseline, and the report."""

import html
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.svm import LinearSVC

import sidelight as sl

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 30))
SIDE = pd.DataFrame({"<b>reading</b>": X @ RNG.normal(size=30), "noise": RNG.normal(size=400)})
LABELLED = np.arange(400) < 40
# The core puts "9" before "10", and scikit-learn "10" before "9".
Y = np.where(LABELLED, np.where(SIDE.iloc[:, 0] > 0, "9", "10"), None)


def direct(kind=sl.SideClassifier):
    return kind("direct", encoder="linear")


def scores(found, name="familiar_score"):
    return {row["role"]: row[name] for row in found.comparisons}


@pytest.fixture(scope="module")
def found():
    return sl.assess(direct(), X, Y, side=SIDE)


def test_the_result(found):
    assert found.verdict == "helps"
    assert 0 < found.interval[0] < found.gain < found.interval[1]
    assert found.gain == pytest.approx(scores(found, "score")["model"] - scores(found, "score")["plain"])
    assert found.columns[0]["columns"] == ["<b>reading</b>"]
    assert found.to_dict()["gain"] == found.gain
    assert str(found).startswith("Verdict: helps")
    assert found.model.score(X, Y) > 0.9


def test_the_report_as_a_file_and_in_a_notebook(found, tmp_path):
    found.save_report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "<svg" in page
    assert "<b>reading" not in page
    assert "<b>reading</b>" in html.unescape(page)
    framed = re.fullmatch(r'<iframe [^<>]* sandbox [^<>]*srcdoc="([^"]*)"></iframe>', found._repr_html_())
    assert html.unescape(framed[1]) == page


def test_too_few_labels_are_no_evidence():
    found = sl.assess(direct(), X, [0, 1] + [None] * 398, side=SIDE)
    assert (found.verdict, found.interval) == ("no evidence", (-np.inf, np.inf))
    assert np.isnan(found.gain)
    assert ">no evidence<" in found.to_html()


@pytest.mark.parametrize("baseline", [LogisticRegression(), LinearSVC()], ids=str)
def test_a_baseline_with_probabilities_or_margins(baseline):
    found = sl.assess(direct(), SIDE.to_numpy(), Y, side=X[:, :2], baseline=baseline, details=False)
    assert scores(found)["baseline"] > 0.85
    assert not hasattr(baseline, "classes_")


class Memory(RegressorMixin, BaseEstimator):
    """Is exact on the rows that it was fitted to, and knows nothing of others."""

    def fit(self, X, y):
        self.known_ = dict(zip(X[:, 0], y, strict=True))
        return self

    def predict(self, X):
        return [self.known_.get(key, 0.0) for key in X[:, 0]]


def test_a_baseline_is_tested_on_rows_that_it_has_not_seen():
    y = np.where(LABELLED, SIDE.iloc[:, 0], np.nan)
    found = sl.assess(direct(sl.SideRegressor), X, y, side=SIDE, baseline=Memory(), details=False)
    assert scores(found)["baseline"] <= 0 < 0.9 < scores(found)["model"]


def test_what_cannot_be_assessed():
    with pytest.raises(TypeError, match="as its baseline"):
        sl.assess(LogisticRegression(), X, Y)
    with pytest.raises(ValueError, match="baseline must be a classifier"):
        sl.assess(direct(), X, Y, side=SIDE, baseline=LinearRegression())
    with pytest.raises(ValueError, match="'C' parameter"):
        sl.assess(direct(), X, Y, side=SIDE, baseline=LogisticRegression(C=-1))
    with pytest.raises(TypeError, match="sides"):
        sl.assess(direct(), X, Y, sides=SIDE)


def test_a_score_s_own_interval_is_student_s_over_tasks():
    rng = np.random.default_rng(0)
    X, task = rng.normal(size=(800, 3)), np.arange(800) // 100
    y = (X[:, 0] > 0) ^ (rng.random(800) < 0.05 * task)
    always = DummyClassifier(strategy="constant", constant=True)
    found = sl.assess(
        sl.TaskClassifier(encoder="linear", scoring="accuracy"),
        X,
        y,
        task=task,
        baseline=always,
        details=False,
    )
    shares = y.reshape(8, 100).mean(axis=1)
    # Wilson's ends are the shares from which the mean is that many of their own standard errors away.
    rows, ends = (
        shares.mean() * (1 - shares.mean()) / stats.sem(shares) ** 2,
        np.array(found.comparisons[-1]["score_interval"]),
    )
    below, above = np.abs(shares.mean() - ends) / np.sqrt(ends * (1 - ends) / rows) / stats.t.ppf(0.95, 7)
    assert 1 <= below < 1.1
    # The upper end also allows for what the fold's tasks would teach.
    assert 1 < above < 2.5
    low, high = found.comparisons[0]["familiar_interval"]
    assert low < found.comparisons[0]["familiar_score"] < high
    assert f"{low:.3f} to {high:.3f}" in str(found)


def test_a_gain_s_interval_has_nadeau_and_bengio_s_correction():
    # With a constant guess as the baseline and a model that is exact, each row's gain is known.
    y = X[:100, 0]
    exact = sl.SideRegressor("direct", encoder="linear", scoring="neg_mean_squared_error")
    guess = DummyRegressor(strategy="constant", constant=0)
    found = sl.assess(exact, X[:100, :2], y, side=y, baseline=guess, folds=4, details=False).comparisons[-1]
    half_width = np.hypot(np.sqrt(1 + 4 / 3) * stats.t.ppf(0.95, 99) * stats.sem(y**2), np.mean(y**2) / 100)
    # The model is perfect, so the upper end is the most that the guess could lose.
    expected = [np.mean(y**2) - half_width, -found["score_interval"][0]]
    np.testing.assert_allclose(found["interval"], expected, atol=1e-3)


def test_the_interval_holds_no_gain_that_even_a_perfect_model_would_lack():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 60))
    cause = X @ rng.normal(size=60)
    found = sl.assess(
        sl.SideRegressor(effort=0.3), X, np.where(np.arange(500) < 25, cause, np.nan), side=cause
    )
    plain = found.comparisons[1]
    assert found.comparisons[0]["score"] > 0.99
    assert found.gain <= found.interval[1] <= 1 - plain["score_interval"][0] + 1e-9
    assert all(column["interval"][1] <= 1 - plain["score_interval"][0] + 1e-9 for column in found.columns)


def test_a_baseline_that_cannot_read_the_raw_table_is_named():
    loans = sl.datasets.make_loans(100)
    with pytest.raises(ValueError, match=r"the baseline could not be fitted .* Pipeline"):
        sl.assess(
            sl.SideRegressor(),
            loans[["home"]],
            loans.rate,
            side=loans.credit_score,
            baseline=LinearRegression(),
        )
