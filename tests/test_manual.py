"""Runs the fenced Python of the README and docs/, each page from top to bottom, and the examples."""

import re
import runpy
import sys
from pathlib import Path

import pytest
import sklearn

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/**/*.md"))]
PAGES = [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))]

# These need a file or a download, and the docs give their results.
LONG_EXAMPLES = {"finetune_images.py", "clothing_reviews.py"}
EXAMPLES = sorted(path for path in ROOT.glob("examples/*.py") if path.name not in LONG_EXAMPLES)


@pytest.fixture(autouse=True)
def _in_a_clean_place(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with sklearn.config_context():
        yield


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_page_runs(page, request):
    text, names = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        if "import torch" in block[1]:
            request.getfixturevalue("torch")
        # Blank lines make a traceback give the page's own line numbers.
        exec(compile("\n" * text.count("\n", 0, block.start(1)) + block[1], page, "exec"), names)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_the_example_runs(example, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [str(example)])
    runpy.run_path(str(example), run_name="__main__")
    assert capsys.readouterr().out
