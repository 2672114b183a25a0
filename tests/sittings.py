"""A running `sidelight label`, and the requests that its page makes."""

import http.client
import json
import shlex
import subprocess
import time
from urllib.parse import urlsplit


class Sitting:
    def __init__(self, program, folder, arguments, **options):
        self.process = subprocess.Popen(
            [program, "label", *shlex.split(arguments)],
            cwd=folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            **options,
        )
        self.url = self.process.stdout.readline().strip()
        assert self.url, self.process.communicate()[1]
        self.port = urlsplit(self.url).port
        self.root = urlsplit(self.url).path
        self.state = self.get("state")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def kill(self):
        """Ends it with no chance to tidy up, and returns what it had written to standard error."""
        self.process.kill()
        return self.process.communicate()[1] if not self.process.stderr.closed else ""

    def request(self, method, path, body=None, headers=None):
        """The response and its body. A path that starts with a slash has no token put before it."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        try:
            connection.request(
                method, path if path.startswith("/") else self.root + path, body, headers or {}
            )
            response = connection.getresponse()
            return response, response.read()
        finally:
            connection.close()

    def get(self, path):
        return json.loads(self.request("GET", path)[1])

    def post(self, action, status=200, **details):
        response, body = self.request("POST", action, json.dumps({"turn": self.state["turn"]} | details))
        reply = json.loads(body)
        assert response.status == status, reply
        if status == 200:
            self.state = reply
        return reply

    @property
    def row(self):
        """The position of the row that is shown."""
        return self.state["row"]["number"] - 1

    def answer(self, *labels, status=200):
        return self.post("answer", status, labels=[None if own is None else str(own) for own in labels])

    def answer_from(self, truth, count):
        """Labels so many rows, and returns their positions."""
        rows = []
        for _ in range(count):
            rows.append(self.row)
            self.answer(truth[self.row])
        return rows

    def wait_until(self, holds):
        deadline = time.monotonic() + 300
        while not holds(state := self.get("state")):
            assert time.monotonic() < deadline, state
            time.sleep(0.02)
        self.state = state
        return state

    def settle(self):
        """Waits until the models have caught up with the answers."""
        return self.wait_until(lambda state: not state["is_learning"])

    def save(self):
        self.post("save")
        return self.wait_until(lambda state: state["saving"]["status"] != "fitting")["saving"]
