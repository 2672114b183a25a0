"""How calls are carried out: Ctrl-C, progress, seeds and threads."""

import io
import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import sidelight as sl

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 8))
SIDE = X @ RNG.normal(size=(8, 2))
Y = np.where(np.arange(400) < 40, SIDE[:, 0] > 0, np.nan)
TASK = np.arange(400) // 20


@pytest.fixture(autouse=True)
def _on_all_cores(monkeypatch):
    """These tests are about threads, which `conftest.py` may have limited to one."""
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)


def network(**options):
    encoder = sl.encoders.Dense([16, 4], dropout=0.1)
    return sl.SideClassifier("multi-task", procedure="decoupled", encoder=encoder, **{"epochs": 3, **options})


def probabilities(**options):
    return network(**options).fit(X, Y, side=SIDE).predict_proba(X)


class Interrupting(io.StringIO):
    """Standard error, at which a user presses Ctrl-C on seeing that work has begun."""

    def write(self, text):
        os.kill(os.getpid(), signal.SIGINT)


def test_ctrl_c_stops_a_fit_and_leaves_the_earlier_model(monkeypatch, request):
    # A job that a shell runs in the background starts with Ctrl-C ignored.
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, earlier))
    model = network().fit(X, Y, side=SIDE)
    before = model.predict_proba(X)
    monkeypatch.setattr(sys, "stderr", Interrupting())
    with pytest.raises(KeyboardInterrupt):
        model.set_params(epochs=1_000_000, verbose=True).fit(X, Y, side=SIDE)
    assert_array_equal(model.predict_proba(X), before)


def test_ctrl_c_from_outside_stops_a_fit_that_shows_nothing():
    script = """
import signal, threading, numpy as np, sidelight as sl
signal.signal(signal.SIGINT, signal.default_int_handler)
X = np.random.default_rng(0).normal(size=(5000, 8))
model = sl.SideRegressor("multi-task", encoder="dense", epochs=1_000_000)
threading.Timer(0.3, print, ["fitting"], {"flush": True}).start()
model.fit(X, X[:, 0], side=X)
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as child:
        try:
            # Another thread can print only because the fit has released the GIL.
            assert child.stdout.readline() == "fitting\n"
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=200)[1].rstrip().endswith("KeyboardInterrupt")
        finally:
            child.kill()


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_is_a_bar_on_a_terminal_and_lines_elsewhere(monkeypatch, terminal):
    shown = io.StringIO()
    shown.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", shown)
    probabilities()
    assert shown.getvalue() == ""
    probabilities(verbose=True)
    text = shown.getvalue()
    assert "/" in text
    assert ("\r" in text, "\n" in text, text.endswith("\x1b[K")) == (terminal, not terminal, terminal)


def test_the_seed_alone_decides_the_model():
    assert_array_equal(probabilities(random_state=3, n_jobs=1), probabilities(random_state=3, n_jobs=3))
    assert_array_equal(*(probabilities(random_state=np.random.default_rng(1)) for _ in range(2)))
    assert not np.array_equal(probabilities(random_state=3), probabilities(random_state=4))


@pytest.mark.parametrize("options", [{"n_jobs": 0}, {"n_jobs": 10**6}, {"random_state": -1}], ids=str)
def test_bad_settings_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        probabilities(**options)


def test_threads_may_share_a_model():
    model = network().fit(X, Y, side=SIDE)
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(model.predict_proba, [X] * 8):
            assert_array_equal(found, model.predict_proba(X))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_fit():
    expected = probabilities()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(probabilities).get(200), expected)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("job", ["side", "tasks"])
def test_predicting_one_row_waits_for_no_thread(job):
    def waits():
        status = Path("/proc/thread-self/status").read_text()
        return int(status.partition("\nvoluntary_ctxt_switches:")[2].split()[0])

    if job == "side":
        model, task = sl.SideClassifier(effort=0.5).fit(X, Y, side=SIDE), {}
    else:
        model, task = sl.TaskClassifier().fit(X, Y, task=TASK), {"task": TASK[-1:]}
    before = waits()
    for _ in range(1000):
        model.predict(X[-1:], **task)
    assert waits() - before < 100
