"""`eqloop serve` as a process, with its worker."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from click.testing import CliRunner

from loop.cli.main import main

ROBOT = Path(__file__).resolve().parents[2] / "examples" / "robot.py"


def eventually(condition):
    deadline = time.monotonic() + 120
    while not (met := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return met


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def worker_of(server):
    return eventually(psutil.Process(server.process.pid).children)[0]


@pytest.mark.parametrize("db", ["postgres"], indirect=True)  # The next test is on SQLite.
def test_the_robot_finishes_its_campaign_though_the_server_is_killed(db, start_server):
    server = start_server(db)
    environment = os.environ | {"EQLOOP_TOKEN": server.token}
    robot = subprocess.Popen(
        [sys.executable, ROBOT, server.url], env=environment, stdout=subprocess.PIPE, text=True
    )
    try:
        assert robot.stdout.readline().startswith("needs_data")
        worker = worker_of(server)
        server.close()
        eventually(lambda: has_ended(worker))
        server = start_server(db, port=server.url.rpartition(":")[2])
        assert robot.communicate(timeout=240)[0].splitlines()[-1].startswith("converged: saturating")
    finally:
        robot.kill()
    status, rows = (server.client.get(route).json() for route in ("/status", "/measurements"))
    assert status["done"]
    assert len({row["run"] for row in rows}) == len(rows) == status["requested"]

    worker = worker_of(server)
    server.process.send_signal(signal.SIGINT)
    assert (server.process.wait(60), has_ended(worker)) == (0, True)
    assert "Traceback" not in server.log.read_text()


def test_a_server_iterates_replaces_its_worker_shows_its_docs_and_tells_no_secret(small_lab, start_server):
    server = start_server(small_lab.db)
    assert server.url.startswith("http://127.0.0.1:")
    worker_of(server).kill()
    assert server.client.post("/ingest", json=small_lab.rows()).json()["added"] == 10
    eventually(lambda: server.client.get("/status").json()["leader"])
    assert server.client.get(f"/{server.token}?token={server.token}").status_code == 404
    try_the_docs(server)

    worker = worker_of(server)
    server.process.terminate()
    assert (server.process.wait(60), has_ended(worker)) == (0, True)
    shown = f"{server.announced} {server.process.stdout.read()} {server.log.read_text()}"
    assert "POST /ingest 200" in shown
    assert server.token not in shown
    assert "Traceback" not in shown


def try_the_docs(server):
    """Where there is a browser: the page needs no other host, and a call from it goes through."""
    if not (chromium := shutil.which("chromium")):
        return
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page, asked = playwright.chromium.launch(executable_path=chromium).new_page(), []
        page.on("request", lambda request: asked.append(request.url))
        page.goto(server.url)
        page.get_by_role("button", name="Authorize").first.click()
        page.locator(".modal-ux input").fill(server.token)
        page.locator(".modal-ux button.authorize").click()
        page.locator(".modal-ux button.btn-done").click()
        page.locator("#operations-campaign-status .opblock-summary-control").click()
        page.get_by_role("button", name="Try it out").click()
        page.get_by_role("button", name="Execute").click()
        assert '"measurements": 10' in page.locator(".live-responses-table").inner_text()
    assert all(url.startswith((server.url, "data:")) for url in asked)


@pytest.fixture
def taken_port():
    handler = signal.getsignal(signal.SIGTERM)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]
    signal.signal(signal.SIGTERM, handler)


def test_a_port_that_is_taken_gets_one_message_and_makes_no_store(tmp_path, taken_port):
    result = CliRunner().invoke(main, ["serve", "--port", taken_port, "--db", tmp_path / "lab.db", "--json"])
    assert (result.exit_code, "Choose another --host or --port" in result.stdout) == (1, True)
    assert not (tmp_path / "lab.db").exists()
