"""Runs the Python and the commands of the manual, each page from top to bottom, and the examples.

With SIDELIGHT_WRITE_OUTPUT=1, a page's "Output" blocks are rewritten in place of being compared.
"""

import contextlib
import difflib
import io
import os
import re
import runpy
import subprocess
from pathlib import Path

import griffe
import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy.io import savemat

import sidelight as sl

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(
    r'^```(python|sh(?=\nsidelight )|text title="Output")\n(.*?)^```', re.MULTILINE | re.DOTALL
)
NUMBER = re.compile(r"-?\d+\.?\d*")
PAGES = [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/**/*.md"))]


@pytest.fixture(autouse=True)
def _in_a_clean_place(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with sklearn.config_context():
        yield


def assert_alike(printed, shown):
    """Another processor's rounding can change a choice, so the words and the scores need only be close."""
    words = [NUMBER.sub("#", text).split() for text in (printed, shown)]
    assert difflib.SequenceMatcher(None, *words).ratio() >= 0.75, printed
    scores = [
        list(map(float, re.findall(r": +(0\.\d{3})$", text, re.MULTILINE))) for text in (printed, shown)
    ]
    assert scores[0] == pytest.approx(scores[1], abs=0.05), printed


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if "```python" in page.read_text("utf-8")],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_the_page_runs_and_prints_what_it_shows(page, request):
    text, names, printed = page.read_text("utf-8"), {"__name__": "__main__"}, io.StringIO()

    def run(block):
        nonlocal printed
        kind, code = block.groups()
        if kind == "sh":
            request.getfixturevalue("program")
            done = subprocess.run(
                ["bash", "-e", "-c", code], check=True, stdout=subprocess.PIPE, encoding="utf-8"
            )
            printed = io.StringIO(done.stdout)
        elif kind == "python":
            if "import torch" in code:
                request.getfixturevalue("torch")
            # Blank lines make a traceback give the page's own line numbers.
            program = compile("\n" * text.count("\n", 0, block.start(2)) + code, page, "exec")
            with contextlib.redirect_stdout(printed := io.StringIO()):
                exec(program, names)
        elif os.environ.get("SIDELIGHT_WRITE_OUTPUT"):
            return f"```{kind}\n{printed.getvalue()}```"
        else:
            assert_alike(printed.getvalue(), code)
        return block[0]

    if (rewritten := BLOCK.sub(run, text)) != text:
        page.write_text(rewritten, "utf-8")


def test_the_api_reference_has_every_public_name_and_no_other():
    public = {*sl.__all__, "dask", "datasets"} - {"__version__"}
    pages = "".join(page.read_text("utf-8") for page in ROOT.glob("docs/api/*.md"))
    assert set(re.findall(r"^::: sidelight\.(\w+)$", pages, re.MULTILINE)) == public
    assert public <= set(re.findall(r"`(\w+)`", (ROOT / "docs/api/index.md").read_text("utf-8")))


def test_the_api_reference_describes_each_parameter_with_its_true_default():
    def parameters(parent):
        for one in (member for member in parent.members.values() if not member.is_alias):
            for section in one.docstring.parsed if one.docstring else ():
                if section.kind == "parameters":
                    yield from ((one, shown) for shown in section.value if "*" not in shown.name)
            yield from parameters(one)

    found = list(
        parameters(griffe.load("sidelight", search_paths=[ROOT / "python"], docstring_parser="numpy"))
    )
    assert len(found) > 100
    for owner, shown in found:
        defaults = {str(one.default).strip("\"'") for one in (shown, owner.parameters[shown.name])}
        assert len(defaults) == 1, (owner.path, shown.name, defaults)
        assert shown.description, (owner.path, shown.name)


def test_the_reference_names_every_command_and_flag(sidelight):
    reference = "".join(
        (ROOT / "docs/reference" / page).read_text("utf-8") for page in ("command-line.md", "tables.md")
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
