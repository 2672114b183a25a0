"""`demo` and `reproduce`, against the published figures."""

import json
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits


def means(tmp_path, name):
    ElementTree.parse(tmp_path / f"{name}.svg")
    return pd.read_csv(tmp_path / f"{name}.csv").set_index(["method", "size"])["mean"]


def test_the_demo_walks_both_jobs_beats_their_baselines_and_writes_a_report(sidelight, tmp_path):
    printed = " ".join(sidelight("demo").stdout.split())

    def figure(words):
        return float(re.search(words + r" (\d+\.?\d*)", printed)[1])

    steps = ["select", "fit", "assess", "predict", "predict", "check", "select", "fit", "admit"]
    assert re.findall(r"\(sidelight (\w+)", printed) == steps
    assert figure("with the oil tests") < 0.7 * figure("from the labels alone")
    assert 80 <= figure("hold the truth for") <= 98
    assert "about 1000 times those in fit" in printed
    assert figure("a model for each") > figure("one pooled model") + 20
    *alike, unlike = re.findall(r"device \d+ (\w+)", printed)
    assert "transfer" in alike
    assert unlike == "label"
    assert "helps" in (tmp_path / "sidelight-demo.html").read_text()


def best_logistic_on_a_walk(rng):
    """One run of the baseline in scikit-learn. A rotation changes nothing for it, so there is none."""
    walk = np.zeros((1, 1))
    while not 0.1 <= np.mean(walk[:, 0] > 0) <= 0.9:
        walk = rng.normal(size=(200, 50)).cumsum(axis=0)
    test = rng.normal(size=(25, 200, 50)).cumsum(axis=1).reshape(-1, 50)
    # The default solver stops short of the minimum here, which acts as a penalty and adds two points.
    models = (LogisticRegression(C=C, solver="newton-cholesky", tol=1e-8) for C in (1e-3, 1e-2, 0.1, 1, 2e4))
    return max(model.fit(walk, walk[:, 0] > 0).score(test, test[:, 0] > 0) for model in models)


def test_the_walks_baseline_is_converged_logistic_regression(sidelight, tmp_path):
    runs, rng = 300, np.random.default_rng(0)
    sidelight(f"reproduce walk --quick --at 200 --only logistic --runs {runs}")
    with threadpool_limits(1):
        expected = [best_logistic_on_a_walk(rng) for _ in range(runs)]
    error_of_difference = np.std(expected) * np.sqrt(2 / runs)
    assert means(tmp_path, "walk").item() == pytest.approx(np.mean(expected), abs=3 * error_of_difference)


def test_walk(sidelight, tmp_path):
    sidelight("reproduce walk --at 200 --only decoupled")
    found = means(tmp_path, "walk").xs(200, level="size")
    for method in (
        "direct side data: direct",
        "embedded side data: multi-view",
        "relative side data: transformation",
    ):
        assert found[f"{method}, decoupled"] >= 0.96


def test_distillation(sidelight, tmp_path):
    sidelight("reproduce distillation --at 200 --runs 30")
    assert means(tmp_path, "distillation").tolist() == pytest.approx([0.88, 0.95, 0.89, 0.97], abs=0.02)


def test_circle(sidelight, tmp_path):
    sidelight("reproduce circle --at 50 --only transfer --only pooled")
    error = means(tmp_path, "circle").xs(50, level="size")
    assert error["transfer: weighted, chosen"] <= 0.09
    assert error["transfer: weighted, chosen"] < error["transfer: weighted, random"] <= 0.155
    assert (
        error["transfer: weighted, chosen"]
        < error["transfer: nearest, chosen"]
        < error["transfer: nearest, random"]
    )
    assert error["one pooled classifier"] == pytest.approx(0.5, abs=0.03)


@pytest.fixture
def characters(sidelight, tmp_path, data_folder):
    """`characters(flags)` is the mean accuracy of each method that the flags choose, at their one size."""

    def reproduce(flags):
        sidelight(f"reproduce characters --data {data_folder / 'character_trajectories.csv.gz'} {flags}")
        return means(tmp_path, "characters").droplevel("size")

    return reproduce


def test_the_papers_recipe_gets_the_published_accuracy_on_the_characters(characters):
    """A run varies by 0.015 about 0.784. A head that is fitted without dropout gets about 0.745."""
    assert characters("--runs 2 --at 5 --only 'clusters: multi-task, decoupled'").item() >= 0.765


def test_pretrained_networks_survive_fine_tuning_on_the_characters(characters):
    """Matching one-hot clusters leaves a tiny representation, under which a solved head is huge."""
    found = characters("--quick --at 100 --only autoencoder --only 'clusters: direct, finetune'")
    assert len(found) == 2
    assert found.min() > 0.3


def test_a_stopped_run_goes_on_where_it_was(sidelight, tmp_path):
    command, journal = "reproduce distillation --runs 3 --at 60", tmp_path / "distillation.journal"
    sidelight(command)
    whole, lines = means(tmp_path, "distillation"), journal.read_text().splitlines()
    marked = json.loads(lines[0])
    marked["value"] += 3
    journal.write_text("\n".join([json.dumps(marked), *lines[1:5], lines[5][:20]]))
    sidelight(command)
    whole[marked["method"], 60] += 1
    assert means(tmp_path, "distillation").tolist() == pytest.approx(whole.tolist())


def test_an_unknown_method_lists_the_known_ones(sidelight):
    assert "weighted, chosen" in sidelight("reproduce circle --only boosting", 2).stderr
