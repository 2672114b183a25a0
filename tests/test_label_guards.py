"""What the server of `sidelight label` refuses. Each test speaks only to the server that it starts."""

import json
import os
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import pandas as pd
import pytest
from PIL import Image

from sittings import Sitting
from worlds import machines


@pytest.fixture
def sitting(label, tmp_path):
    machines(tmp_path, rows=50)
    return label("machines.csv --id serial --labels labels.csv")


def answer(sitting):
    return json.dumps({"turn": sitting.state["turn"], "labels": ["worn"]})


def test_it_listens_on_loopback_alone(sitting):
    tables = [Path("/proc/net", name) for name in ("tcp", "tcp6")]
    if not tables[0].exists():
        pytest.skip("only Linux lists its sockets in a file")
    sockets = [line.split() for table in tables if table.exists() for line in table.read_text().splitlines()]
    listening = [own[1] for own in sockets if own[3] == "0A" and own[1].endswith(f":{sitting.port:04X}")]
    assert listening == [f"0100007F:{sitting.port:04X}"]


def test_every_request_needs_the_runs_token(sitting, label):
    other = label("machines.csv --id serial --labels other.csv")
    assert len(sitting.root) > 32
    for root in ("/", "//", other.root, sitting.root[:-2] + "/", sitting.root[:-1] + "x/"):
        for path in ("", "state", "main.js", "image/1/0"):
            assert sitting.request("GET", root + path)[0].status == 403
        assert sitting.request("POST", root + "answer", answer(sitting))[0].status == 403
    assert sitting.get("state")["in_sheet"] == 0


def test_every_request_needs_a_local_host(sitting):
    for host in ("site.example", "localhost.site.example", "127.0.0.1.site.example", "a@localhost", ""):
        assert sitting.request("POST", "answer", answer(sitting), {"Host": host})[0].status == 403
    assert sitting.get("state")["in_sheet"] == 0
    for host in ("localhost:8000", f"127.0.0.1:{sitting.port}", "[::1]:8000"):
        assert sitting.request("GET", "state", headers={"Host": host})[0].status == 200


def test_a_requests_size_is_limited(sitting):
    assert sitting.request("POST", "answer", headers={"Content-Length": "1000000000"})[0].status == 413
    padded = answer(sitting).encode() + b" " * (1 << 16)
    # With no length given, it comes in chunks.
    assert sitting.request("POST", "answer", iter([padded]))[0].status == 413
    # The server may hang up while the rest is still being sent.
    with suppress(ConnectionError):
        assert (
            sitting.request("POST", "answer", answer(sitting), {"Cookie": "a" * (1 << 18)})[0].status == 431
        )
    assert sitting.get("state")["in_sheet"] == 0


def test_a_malformed_request_changes_nothing(sitting):
    for body in ("", "[", '{"turn": -1}', '{"turn": 1, "labels": [3]}'):
        assert sitting.request("POST", "answer", body)[0].status == 400
    sitting.answer(status=422)
    sitting.answer("a", "b", status=422)
    assert sitting.request("GET", "answer", answer(sitting))[0].status == 404
    assert sitting.get("state")["in_sheet"] == 0


def test_images_are_served_by_row_and_never_by_path(label, tmp_path):
    for shade in range(8):
        Image.new("RGB", (8, 8), (30 * shade, 0, 0)).save(tmp_path / f"{shade}.png")
    pd.DataFrame({"photo": [f"{shade}.png" for shade in range(7)]}).to_csv(tmp_path / "t.csv", index=False)
    sitting = label("t.csv --labels labels.csv")
    assert sitting.request("GET", "image/7/0")[0].getheader("Content-Type") == "image/png"
    for path in (
        "7.png",
        "t.csv",
        "image/7.png",
        "image/../7.png",
        "image/%2e%2e/0",
        "image/0/0",
        "image/8/0",
        "image/1/1",
    ):
        assert sitting.request("GET", path)[0].status == 404
    # A file that is no image is not given out, though the table names it.
    (tmp_path / "0.png").write_text("private words")
    response, body = sitting.request("GET", "image/1/0")
    assert (response.status, b"private" in body) == (422, False)


def test_the_page_may_run_and_reach_nothing_but_its_own(sitting):
    response, _ = sitting.request("GET", "")
    assert response.getheader("Content-Security-Policy").startswith("default-src 'none'; script-src 'self';")
    assert response.getheader("Referrer-Policy") == "no-referrer"
    assert response.getheader("Cache-Control") == "no-store"


def test_the_browser_is_started_with_a_ticket_that_serves_once(program, tmp_path):
    machines(tmp_path, rows=50)
    for name in ("xdg-open", "open"):
        (tmp_path / name).write_text('#!/bin/sh\necho "$1" > opening && /bin/mv opening opened\n')
        (tmp_path / name).chmod(0o755)
    environment = os.environ | {"PATH": str(tmp_path)}
    with Sitting(program, tmp_path, "machines.csv --labels labels.csv", env=environment) as sitting:
        sitting.wait_until(lambda _: (tmp_path / "opened").exists())
        ticket = urlsplit((tmp_path / "opened").read_text().strip()).path
        assert ticket != sitting.root
        assert sitting.request("GET", ticket)[0].getheader("Location") == sitting.root
        assert sitting.request("GET", ticket)[0].status == 403
