import json
import os
import subprocess
import sys
from contextlib import ExitStack

import httpx
import pytest
from fastapi.testclient import TestClient

from loop.campaign.access import open_store
from loop.service.app import create_app
from loop.service.service import Service
from loop.service.token import Token
from loop.service.worker import Worker

SECRET = "a-token-for-these-tests"
APP = create_app(None, Token(SECRET))  # Built once. Each lab gives it a service of its own.


class Lab:
    """A client of the application, which runs in this process and has no background thread."""

    def __init__(self, db, worker):
        self.db, self.service = db, Service(open_store(db, create=True), worker)
        self.app = APP
        APP.state.service = self.service
        self.client = TestClient(self.app, headers={"Authorization": f"Bearer {SECRET}"})

    @staticmethod
    def spec(**edits):
        return {
            "name": "line",
            "target": {"name": "y", "noise": "constant"},
            "variables": {"x": {"range": [0, 20]}},
            "hypotheses": [
                {"name": "straight", "equation": "a*x + b"},
                {"name": "bent", "equation": "a*x^2 + b*x + c"},
            ],
            "search": {"enabled": False},
            "proposal": {"batch": 4},
            "tracking": {"enabled": False},
        } | edits

    @staticmethod
    def rows(count=10):
        return [{"x": x / 2, "y": x + 1 + (x * 7 % 5 - 2) / 100} for x in range(count)]

    def post(self, route, body=None, key=None, **params):
        return self.client.post(
            route, json=body, params=params, headers={"Idempotency-Key": key} if key else {}
        )

    def ok(self, route, body=None, key=None, **params):
        reply = self.post(route, body, key, **params)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def get(self, route, **params):
        reply = self.client.get(route, params=params)
        assert reply.status_code == 200, reply.text
        return reply.json()


@pytest.fixture(scope="session")
def worker():
    """One for all the tests, since it takes seconds to warm up."""
    shared = Worker()
    yield shared
    shared.stop()


@pytest.fixture
def lab_on(worker):
    return lambda db: Lab(db, worker)


@pytest.fixture
def lab(db, lab_on):
    """With a campaign, on each database in turn."""
    made = lab_on(db)
    made.ok("/init", made.spec())
    return made


@pytest.fixture
def small_lab(tmp_path, lab_on):
    """The same on SQLite alone, for what does not depend on the database."""
    made = lab_on(str(tmp_path / "lab.db"))
    made.ok("/init", made.spec())
    return made


class Server:
    """`eqloop serve` on a free port."""

    def __init__(self, db, log, port):
        command = [sys.executable, "-c", "from loop.cli.main import main; main()", "serve", "--json"]
        self.log = log
        with log.open("a") as errors:
            self.process = subprocess.Popen(
                [*command, "--db", db, "--port", str(port)], stdout=subprocess.PIPE, stderr=errors, text=True
            )
        self.announced = json.loads(self.process.stdout.readline())
        self.url = self.announced["url"]
        with open(self.announced["token_file"]) as file:
            self.token = file.read().strip()
        self.client = httpx.Client(
            base_url=self.url, headers={"Authorization": f"Bearer {self.token}"}, timeout=120, trust_env=False
        )

    def close(self):
        self.client.close()
        with self.process:
            self.process.kill()


@pytest.fixture
def start_server(tmp_path, monkeypatch):
    monkeypatch.delenv("EQLOOP_TOKEN", raising=False)
    monkeypatch.setenv("no_proxy", os.environ.get("no_proxy", "") + ",127.0.0.1")
    with ExitStack() as servers:

        def start(db, port=0):
            server = Server(db, tmp_path / "server.log", port)
            servers.callback(server.close)
            return server

        yield start
