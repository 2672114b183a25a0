"""Downloads: from a small hub on this machine, and from the real one."""

import os
import shutil
import signal
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import sidelight as sl
import tiny_encoders

COMMIT = "0123456789abcdef0123456789abcdef01234567"
NAME = "some-lab/tiny"
X, Y = tiny_encoders.texts(30)


class Hub(BaseHTTPRequestHandler):
    """Like the real one, it names the commit and then redirects to the file."""

    def do_GET(self):
        server = self.server
        server.requests.append((self.path, self.headers["authorization"]))
        if not self.path.startswith("/files/"):
            model, _, rest = self.path[1:].partition("/resolve/")
            revision, _, name = rest.partition("/")
            exists = model == NAME and revision in ("main", COMMIT) and (server.folder / name).is_file()
            status = server.status or (307 if exists else 404)
            return self.answer(status, {"x-repo-commit": COMMIT, "location": f"/files/{name}"})
        content = (server.folder / self.path.removeprefix("/files/")).read_bytes()
        self.answer(200, {"content-length": len(content)})
        is_cut = server.cuts and self.path.endswith(".safetensors")
        self.wfile.write(content[: len(content) // 2] if is_cut else content)
        if is_cut:
            server.has_cut.set()
            server.may_close.wait(60)

    do_HEAD = do_GET

    def answer(self, status, headers):
        self.send_response(status)
        for name, value in ({"content-length": 0} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tiny, tmp_path, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.folder, server.requests, server.status, server.cuts = Path(tiny["note"]), [], None, False
    server.has_cut, server.may_close = threading.Event(), threading.Event()
    server.may_close.set()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    for name in list(os.environ):
        if name.startswith(("HF_", "HUGGINGFACE_", "TRANSFORMERS_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}/")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))
    yield server
    server.may_close.set()
    server.shutdown()
    server.server_close()


def fit(pretrained=NAME):
    return sl.SideClassifier(pretrained=pretrained).fit(X, Y)


def cached(tmp_path):
    return {path.name for path in (tmp_path / "home").glob("hub/*/snapshots/*/*")}


def test_a_model_is_downloaded_once_to_where_the_hub_s_client_finds_it(hub, tmp_path, monkeypatch):
    from huggingface_hub import scan_cache_dir, try_to_load_from_cache

    monkeypatch.setenv("HF_TOKEN", "secret")
    model = fit()
    assert {token for _, token in hub.requests} == {"Bearer secret"}
    hub.requests.clear()
    assert (fit().predict_proba(X) == model.predict_proba(X)).all()
    assert fit(f"{NAME}@{COMMIT}").score(X, Y) == model.score(X, Y)
    assert not hub.requests

    cache = tmp_path / "home" / "hub"
    found = Path(try_to_load_from_cache(NAME, "model.safetensors", cache))
    assert found.read_bytes() == (hub.folder / "model.safetensors").read_bytes()
    assert not scan_cache_dir(cache).warnings


def test_the_file_names_the_model_and_needs_no_hub(hub, tmp_path, monkeypatch, sidelight):
    model = fit()
    model.save(tmp_path / "model")
    hub.requests.clear()
    monkeypatch.setenv("HF_HOME", str(tmp_path / "empty"))
    X.to_csv(tmp_path / "rows.csv", index=False)
    assert sidelight("predict model rows.csv").stdout.split()[1:] == list(model.predict(X))
    assert f"{NAME} (revision {COMMIT[:12]}, licence mit)" in " ".join(
        sidelight("inspect model").stdout.split()
    )
    assert not hub.requests


def test_without_the_switch_nothing_is_asked_for(hub):
    with pytest.warns(sl.SidelightWarning, match="pretrained=True"):
        fit(False)
    assert not hub.requests


def test_offline_only_the_cache_serves(hub, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "elsewhere"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(OSError, match=r"is not in .*elsewhere, and HF_HUB_OFFLINE"):
        fit()
    assert not hub.requests
    monkeypatch.setenv("HF_HUB_OFFLINE", "0")
    expected = fit().predict(X)
    monkeypatch.setenv("HF_HUB_OFFLINE", "true")
    assert (fit().predict(X) == expected).all()


def test_what_another_client_cached_serves_while_the_hub_is_down(hub, tmp_path):
    expected = fit().predict_proba(X)
    shutil.rmtree(next(tmp_path.glob("home/hub/*/.no_exist")))
    hub.status = 503
    hub.requests.clear()
    with pytest.warns(sl.SidelightWarning, match="pools by the mean"):
        assert (fit().predict_proba(X) == expected).all()
    assert len(hub.requests) == 1


@pytest.mark.parametrize(
    ("name", "status", "message"),
    [
        ("some-lab/other", None, "no such model"),
        (f"{NAME}@v2", None, "no such model or revision"),
        (NAME, 401, "set HF_TOKEN"),
        (NAME, 503, "503 Service Unavailable.*try again"),
    ],
)
def test_a_refusal_is_a_clear_error(hub, tmp_path, name, status, message):
    hub.status = status
    with pytest.raises(OSError, match=f"could not be downloaded from http://127.0.0.1.*{message}"):
        fit(name)
    assert not cached(tmp_path)


@pytest.mark.parametrize("name", ["./no/such/folder", "../tiny", "a/b/c", f"{NAME}@../x", "two words", ""])
def test_what_is_no_name_is_not_asked_for(hub, name):
    with pytest.raises(ValueError, match="neither a folder nor a name"):
        fit(name)
    assert not hub.requests


def test_a_broken_download_leaves_no_part_and_the_next_goes_on(hub, tmp_path):
    hub.cuts = True
    with pytest.raises(OSError, match="could not be downloaded"):
        fit()
    assert cached(tmp_path) == {"config.json", "tokenizer.json", "sentence_bert_config.json", "README.md"}
    hub.cuts = False
    hub.requests.clear()
    fit()
    assert not any("tokenizer" in path for path, _ in hub.requests)


def test_a_silent_server_ends_in_an_error(hub, monkeypatch):
    monkeypatch.setenv("HF_HUB_DOWNLOAD_TIMEOUT", "1")
    hub.cuts = True
    hub.may_close.clear()
    with pytest.raises(OSError, match="timeout"):
        fit()


def test_ctrl_c_stops_a_download_that_hangs(hub, tmp_path):
    hub.cuts = True
    hub.may_close.clear()
    threading.Thread(target=lambda: hub.has_cut.wait(60) and signal.raise_signal(signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        fit()
    assert "model.safetensors" not in cached(tmp_path)


def test_the_real_hub_gives_a_model_with_progress(on_hub, program, tmp_path):
    name = on_hub("sentence-transformers/all-MiniLM-L6-v2")
    X.assign(label=Y).to_csv(tmp_path / "rows.csv", index=False)
    command = [program, "fit", "rows.csv", "--label", "label", "--pretrained", name, "-v", "-o", "model"]
    settings = os.environ | {"HF_HUB_CACHE": str(tmp_path / "cache")}
    done = subprocess.run(command, cwd=tmp_path, env=settings, capture_output=True, text=True, check=True)
    assert f"downloading {name}" in done.stderr
    (weights,) = tmp_path.glob("cache/*/snapshots/*/model.safetensors")
    assert (tmp_path / "model").stat().st_size < 0.45 * weights.stat().st_size
    assert list(sl.load(tmp_path / "model").predict(X.head(1).assign(note="a hurricane is near"))) == [
        "weather"
    ]
