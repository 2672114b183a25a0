"""Reports as a browser shows them, and the assessment of many tasks behind one of them."""

import html
import re
import subprocess
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

import sidelight as sl
from worlds import TALK, circle

NASTY = '<img src=x onerror="document.title=1"></svg><script>alert(1)</script>'


@pytest.fixture
def browse(chromium, tmp_path):
    """The page's elements as Chromium parsed them, once a picture of it has been checked for ink."""

    def shown(report):
        page, picture = tmp_path / "report.html", tmp_path / "report.png"
        report.save_report(page)
        flags = ["--headless", "--no-sandbox", "--disable-background-networking", "--no-first-run"]
        flags += [
            f"--user-data-dir={tmp_path / 'profile'}",
            f"--screenshot={picture}",
            "--window-size=1200,1600",
        ]
        result = subprocess.run(
            [chromium, *flags, "--dump-dom", page.as_uri()], capture_output=True, check=True, timeout=120
        )
        assert len(np.unique(np.asarray(Image.open(picture).convert("L")))) > 50
        assert page.stat().st_size < 5e6
        dom = result.stdout.decode()
        assert not re.search(r"<(script|img|link|iframe)\b", dom)
        return dom

    return shown


def headings(dom):
    return re.findall(r"<h[12][^>]*>([^<]*)", dom)


def test_the_side_report_leads_with_the_verdict_and_keeps_names_as_text(browse):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 30))).add_prefix(NASTY[:20])
    side = pd.DataFrame({NASTY: X @ rng.normal(size=30), "noise": rng.normal(size=400)})
    y = pd.Series(np.where(side[NASTY] > 0, NASTY, "b")).where(np.arange(400) < 50)
    found = sl.assess(sl.SideClassifier(effort=0.3), X, y, side=side)
    dom = browse(found)
    assert headings(dom)[:4] == [
        "helps",
        "Against the controls",
        "Learning curves",
        "Which side columns carry the gain",
    ]
    assert {"Candidates", "Training losses", "The representation"} < set(headings(dom))
    assert html.escape(NASTY[:30], quote=False) in dom
    assert "<iframe" in found._repr_html_()
    assert NASTY[:8] not in found._repr_html_()


def test_the_task_report_shows_the_map_the_sources_and_the_budget(browse):
    world = circle(80, 60)
    task = np.array([f"{NASTY}{one}" for one in world.task])
    found = sl.assess(
        sl.TaskClassifier(**TALK), world.X, world.labels(range(30)), task=task, baseline=LogisticRegression()
    )
    assert found.verdict == "helps"
    assert [row["role"] for row in found.comparisons] == ["model", "plain", "placebo", "baseline"]
    assert {"Map of the tasks", "Who learns from whom", "Budget"} < set(headings(browse(found)))


def test_a_hundred_thousand_tasks_stay_readable(browse):
    X, _, task = circle(100_000, 12)
    dom = browse(sl.select_tasks(X, task, 20, labels_per_task=12))
    assert "2,020 of 100,000 tasks" in dom


@pytest.mark.parametrize("seed", range(3))
def test_transfer_is_not_credited_where_one_rule_serves_all_tasks(seed):
    world = circle(40, 60, seed)
    world = world._replace(truth=world.X @ [1.0, 2.0] + np.random.default_rng(seed).normal(size=2400))
    found = sl.assess(sl.TaskRegressor(), world.X, world.labels(range(10)), task=world.task, details=False)
    assert found.verdict != "helps"


@pytest.fixture(scope="module")
def forms():
    """An assessment of digits on printed forms. The unlabelled rows give all of its gain."""
    pixels, digit = load_digits(return_X_y=True, as_frame=True)
    form = np.digitize(pixels.index, [130, 256, 386, 516, 646, 776, 906, 1029, 1157, 1287, 1415, 1545, 1667])
    names = digit.map("the handwritten digit {}".format).where(np.isin(form, [0, 2, 5, 8]))
    return sl.assess(sl.TaskClassifier(), pixels, names, task=form, details=False)


def test_a_control_with_nearly_all_of_the_gain_explains_it(forms):
    gains = {one["role"]: one["gain"] for one in forms.comparisons}
    assert gains["placebo"] < 0.05 * gains["plain"]
    assert forms.verdict == "no evidence"


def test_no_evidence_leads_with_its_reason_and_shows_the_control(forms, browse):
    assert forms.summary.startswith("These labels do not show that transfer helps")
    assert "beats" not in forms.summary
    header = browse(forms).partition("</header>")[0]
    assert re.search("<span>(unlabelled rows alone|placebo: shuffled tasks)</span>", header)


def test_the_confusion_matrix_gives_the_accuracy_of_the_headline(forms, browse):
    dom = browse(forms)
    assert headings(dom).count("Confusion matrix") == 1
    card = dom.partition("Confusion matrix")[2].partition("</section>")[0]
    assert "tasks without labels" in card
    counts = np.array(re.findall(r">(\d+)</td>", card), int).reshape(10, 10)
    assert counts.sum() == 518
    assert np.trace(counts) / 518 == pytest.approx(forms.comparisons[0]["familiar_score"])


def test_no_table_is_cut_off_at_a_thousand_pixels(forms, browser, tmp_path):
    rng = np.random.default_rng(0)
    kind = rng.integers(0, 30, 3000)
    X = 3 * rng.normal(size=(30, 8))[kind] + rng.normal(size=(3000, 8))
    many = sl.SideClassifier(learner="logistic").fit(X, [f"a complaint of the kind {one}" for one in kind])
    page = browser.new_page(viewport={"width": 1000, "height": 800})
    for report in (forms, many):
        report.save_report(tmp_path / "report.html")
        page.goto((tmp_path / "report.html").as_uri())
        assert page.locator("table.confusion").count() == 1
        hidden = page.locator("html, .scroll").evaluate_all(
            "all => all.map(one => one.scrollWidth - one.clientWidth)"
        )
        assert max(hidden) == 0


def test_two_labelled_tasks_are_too_few_to_judge():
    world = circle(10, 50)
    found = sl.assess(sl.TaskClassifier(), world.X, world.labels([0, 1]), task=world.task)
    assert (found.verdict, "too few" in found.summary, len(found.model.tasks_)) == ("no evidence", True, 10)


@pytest.mark.parametrize("kind", [sl.TaskRegressor, sl.TaskClassifier])
def test_a_model_s_report_is_for_whoever_signs_it_off(browse, kind):
    rng = np.random.default_rng(0)
    X, task = pd.DataFrame(rng.normal(size=(600, 2)), columns=[NASTY, "idle"]), np.arange(600) % 6
    y = X[NASTY] + task + rng.normal(size=600)
    X.loc[::50, "idle"] = 9999
    with pytest.warns(sl.SidelightWarning):
        model = kind(retain_rows=True).fit(X, y if kind is sl.TaskRegressor else y > 3, task=task)
    dom = browse(SimpleNamespace(save_report=partial(model.save_report, data="loans of <b>2024")))
    # The headline has two kinds of new rows, and each gets its own plots.
    if kind is sl.TaskRegressor:
        middle = ["Predicted against actual"] * 2
    else:
        middle = ["Confusion matrix", "Calibration"] * 2 + ["Rows that the model can decide alone"]
    first = [
        "Held-out scores",
        *middle,
        "Feature importance",
        "Each task's random effect and error",
        "Data warnings",
        "Limits",
    ]
    assert headings(dom)[1 : len(first) + 1] == first
    assert headings(dom)[-1] == "Candidates"
    for words in (
        "loans of &lt;b&gt;2024",
        "9999 is an outlier, and gets an indicator feature",
        "600 training rows",
        "90% interval",
    ):
        assert words in dom
    assert not re.search("neg_|negative Brier|landmark|is multiplied by", dom)
