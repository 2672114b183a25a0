"""Runs the Python and the commands of the manual, each page from top to bottom, and the examples."""

import re
import runpy
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy.io import savemat

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(r"^```(?:python\n|sh\n(?=sidelight ))(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/**/*.md"))]
PAGES = [page for page in PAGES if "```python" in page.read_text("utf-8")]


@pytest.fixture(autouse=True)
def _in_a_clean_place(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with sklearn.config_context():
        yield


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_page_runs(page, request):
    text, names = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        if block[1].startswith("sidelight "):
            request.getfixturevalue("program")
            subprocess.run(["bash", "-e", "-c", block[1]], check=True)
            continue
        if "import torch" in block[1]:
            request.getfixturevalue("torch")
        # Blank lines make a traceback give the page's own line numbers.
        exec(compile("\n" * text.count("\n", 0, block.start(1)) + block[1], page, "exec"), names)


def test_the_reference_names_every_command_and_flag(sidelight):
    reference = "".join(
        (ROOT / "docs" / page).read_text("utf-8") for page in ("command-line.md", "tables.md")
    )
    listed = sidelight("--help").stdout.partition("Commands:")[2].partition("\n\n")[0]
    commands = set(re.findall(r"^  (\S+)", listed, re.MULTILINE)) - {"help"}
    flags = {
        flag
        for command in commands
        for flag in re.findall(r"--[a-z-]+", sidelight(f"{command} --help").stdout)
    }
    assert {"fit", "--side"} <= commands | flags
    assert (commands | flags) - set(re.findall(r"`([a-z-]+)", reference)) == {"--help"}


def test_every_link_leads_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
                assert anchor in [heading.lower().replace(" ", "-") for heading in headings], (
                    page.name,
                    anchor,
                )


def test_the_robot_finds_its_position():
    found = runpy.run_path(str(ROOT / "examples/robot.py"))["compare"]()
    assert found["robotic priors"] >= 0.9 > found["PCA"] + 0.4


def test_the_characters_file_is_made_from_the_layout_of_ucis_download():
    letters = np.empty((1, 3), object)
    letters[0] = [np.arange(3.0 * ticks).reshape(3, ticks) for ticks in (4, 2, 5)]
    names = np.array([["a", "b"]], object)
    savemat(
        "uci.mat",
        {"mixout": letters, "consts": {"key": names, "charlabels": np.array([[2, 1, 2]], np.uint8)}},
    )
    runpy.run_path(str(ROOT / "examples/make_characters.py"))["convert"]("uci.mat", "made.csv.gz")
    made = pd.read_csv("made.csv.gz")
    assert made.iloc[5].to_dict() == {"sample": 1, "character": "a", "t": 1, "vx": 1, "vy": 3, "force": 5}
    assert "".join(made.character) == "bbbbaabbbbb"
