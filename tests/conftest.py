import json
import os
import signal
import threading
from dataclasses import dataclass
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from hypothesis import settings

from frl_cli import Denoiser
from frl_cli.cli.main import run

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")
# A background job ignores Ctrl-C, and so would the commands that tests start and interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _sandbox(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FRL_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("FRL_OFFLINE", "1")  # Only the `server` fixture lifts this.
    monkeypatch.delenv("FRL_MANIFEST", raising=False)


@pytest.fixture(scope="session")
def denoiser():
    """A function that returns a loaded model, each one once."""
    return cache(lambda task, **options: Denoiser(task, **{"device": "cpu"} | options))


@pytest.fixture
def data():
    if not os.environ.get("FRL_TEST_DATA"):
        pytest.skip("FRL_TEST_DATA does not name the folder of real images")
    return Path(os.environ["FRL_TEST_DATA"])


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]

    def fails(self, code, *words):
        """Assert one line of error that has all of `words`."""
        assert self.code == code, self.err
        assert len(self.err.splitlines()) == 1, self.err
        assert all(word in self.err for word in words), self.err


@pytest.fixture
def frl(capsys):
    """Run the command in this process; the first argument is split at spaces."""

    def call(words, *more):
        code = run([*words.split(), *map(str, more)])
        return Outcome(code, *capsys.readouterr())

    return call


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, wanted = self.server, self.headers.get("Range")
        server.requests.append((self.path, wanted))
        if self.path not in server.files:
            self.send_error(404)
            return
        body = server.files[self.path]
        start = int(wanted[6:-1]) if wanted and server.ranges else 0
        self.send_response(416 if start >= len(body) else 206 if start else 200)
        self.send_header("Content-Length", str(len(body[start:])))
        self.end_headers()
        self.wfile.write(body[start:][: server.cuts.pop(0) if server.cuts else None])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    """A loopback server of `files` that breaks off after each of `cuts` bytes."""
    monkeypatch.delenv("FRL_OFFLINE")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        running.files, running.requests, running.cuts, running.ranges = {}, [], [], True
        running.url = f"http://127.0.0.1:{running.server_port}"
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()
