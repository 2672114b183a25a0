"""Fixtures for all Python tests. What a developer may lack is skipped, but must be there when CI=true."""

import importlib
import os
import shlex
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from sittings import Sitting

# Libraries read these when they are imported. Workers share the cores, or their idle threads would spin.
if workers := os.environ.get("PYTEST_XDIST_WORKER_COUNT"):
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, os.cpu_count() // int(workers))))
# shap takes longer to compile its loops than to interpret them on our few rows.
os.environ.setdefault("NUMBA_DISABLE_JIT", "1")

ROOT = Path(__file__).resolve().parents[1]


def skip_outside_ci(reason):
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def root():
    """The top of the repository."""
    return ROOT


@pytest.fixture(scope="session")
def data_folder():
    """The folder of real data sets: $SIDELIGHT_DATA, or ../shared/data."""
    folder = Path(os.environ.get("SIDELIGHT_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        skip_outside_ci(f"the real data sets are not in {folder}; set SIDELIGHT_DATA to their folder")
    return folder


@pytest.fixture(scope="session")
def read_data(data_folder):
    """`read_data("landmine")` is that data set as a pandas frame."""
    import pandas as pd  # Not before the threads are set.

    return lambda name: pd.read_csv(data_folder / f"{name}.csv.gz")


@pytest.fixture(scope="session")
def torch():
    """The torch module, which is an optional dependency."""
    try:
        return importlib.import_module("torch")
    except ImportError:
        skip_outside_ci("PyTorch is not installed")


@pytest.fixture(scope="session")
def program():
    """The path of the `sidelight` command."""
    return shutil.which("sidelight") or skip_outside_ci(
        "the sidelight command is not on PATH; use scripts/test"
    )


@pytest.fixture
def sidelight(program, tmp_path):
    """`sidelight("inspect model")` runs the command in the test's folder, and checks its exit status."""

    def run(arguments, status=0, input=None):
        command = [program, *shlex.split(arguments)]
        result = subprocess.run(command, cwd=tmp_path, input=input, capture_output=True, encoding="utf-8")
        assert result.returncode == status, result.stderr
        return result

    return run


@pytest.fixture
def label(program, tmp_path):
    """`label("table.csv --labels labels.csv")` runs that command in the test's folder."""
    with ExitStack() as running:
        yield lambda arguments: running.enter_context(Sitting(program, tmp_path, f"{arguments} --no-browser"))


@pytest.fixture(scope="session")
def chromium():
    """The path of the browser in which pages are tested."""
    return shutil.which("chromium") or skip_outside_ci("Chromium is not installed")


@pytest.fixture
def browser(chromium):
    """That browser, running under Playwright."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="session")
def tiny(torch, tmp_path_factory):
    """The folders of a small encoder of text and one of images, by the columns of `tiny_encoders`."""
    import tiny_encoders

    folders = {"note": tmp_path_factory.mktemp("text"), "photo": tmp_path_factory.mktemp("images")}
    tiny_encoders.text_encoder(folders["note"])
    tiny_encoders.image_encoder(folders["photo"])
    return {column: str(folder) for column, folder in folders.items()}


@pytest.fixture(scope="session")
def on_hub():
    """`on_hub(name)` is that name, once the model is known to be in the cache or to be had from the hub."""
    from sidelight import _native
    from sidelight._job import job

    def check(name):
        try:
            _native.embed(name, [], job(None, None, False))
        except OSError as error:
            skip_outside_ci(str(error))
        return name

    return check
