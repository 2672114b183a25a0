"""`demo` and `reproduce`, at a small size. `benchmarks/published.py` holds the full runs to their figures."""

import importlib
import json
import re
from xml.etree import ElementTree

import pandas as pd
import pytest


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
    assert "about 1000 times those in training" in printed
    assert figure("a model for each") > figure("one pooled model") + 20
    *alike, unlike = re.findall(r"device \d+ (\w+)", printed)
    assert "transfer" in alike
    assert unlike == "label"
    assert "helps" in (tmp_path / "sidelight-demo.html").read_text()


@pytest.mark.usefixtures("program")
def test_the_walks_baseline_is_scikit_learns_logistic_regression(root, monkeypatch):
    monkeypatch.syspath_prepend(root / "benchmarks")
    assert importlib.import_module("published").baseline_distance(runs=30) <= 3


def test_walk(sidelight, tmp_path):
    sidelight("reproduce walk --quick --runs 10 --at 200 --only decoupled")
    found = means(tmp_path, "walk").xs(200, level="size")
    for method in (
        "direct side data: direct",
        "embedded side data: multi-view",
        "relative side data: transformation",
    ):
        assert found[f"{method}, decoupled"] >= 0.96


def test_distillation(sidelight, tmp_path):
    sidelight("reproduce distillation --at 200 --runs 15")
    found = means(tmp_path, "distillation").tolist()
    assert found[::2] == pytest.approx([0.88, 0.89], abs=0.02)
    # A student may well beat the published one.
    assert found[1] > 0.95 - 0.02
    assert found[3] > 0.97 - 0.02


def test_circle(sidelight, tmp_path):
    sidelight("reproduce circle --quick --at 50 --only transfer --only pooled")
    error = means(tmp_path, "circle").xs(50, level="size")
    assert error["transfer: weighted, chosen"] < error["transfer: weighted, random"] <= 0.155
    assert (
        error["transfer: weighted, chosen"]
        < error["transfer: nearest, chosen"]
        < error["transfer: nearest, random"]
    )
    assert error["one pooled classifier"] == pytest.approx(0.5, abs=0.03)


@pytest.fixture
def characters(sidelight, tmp_path, data_folder):
    """`characters(method, labels)` is a method's accuracy after a tenth of the paper's epochs."""

    def reproduce(method, labels, strokes=data_folder / "character_trajectories.csv.gz"):
        sidelight(f"reproduce characters --data {strokes} --quick --at {labels} --only '{method}'")
        return means(tmp_path, "characters").item()

    return reproduce


def test_the_papers_recipe_learns_the_characters_from_five_labels_a_letter(characters):
    """Labels alone reach 0.23, with all the epochs."""
    assert characters("clusters: multi-task, decoupled", labels=5) > 0.3


def test_a_pretrained_network_survives_fine_tuning_on_the_characters(characters):
    """Matching one-hot clusters leaves a tiny representation, under which a solved head is huge."""
    assert characters("clusters: direct, finetune", labels=100) > 0.3


def test_so_does_an_autoencoder_of_three_letters(characters, data_folder, tmp_path):
    strokes = pd.read_csv(data_folder / "character_trajectories.csv.gz", dtype={"character": str})
    strokes[strokes.character.isin(["a", "b", "c"])].to_csv(tmp_path / "abc.csv", index=False)
    # Chance is a third.
    assert characters("autoencoder", labels=100, strokes="abc.csv") > 0.6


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
