"""Campaigns, the sending process and a real MLflow, together."""

import json
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from loop import Campaign
from loop.campaign import mirror
from loop.tracking.history import TrackingError

on_sqlite = pytest.mark.parametrize("db", ["sqlite"], indirect=True)
TRACKED = {"tracking": {"enabled": True}}
WITHOUT_EQLOOP = """
import json, sys
sys.modules["loop"] = sys.modules["store"] = None
import mlflow, pandas
cases = json.load(sys.stdin)
print(json.dumps([mlflow.pyfunc.load_model(uri).predict(pandas.DataFrame(x)).tolist() for uri, x in cases]))
"""


@pytest.fixture(autouse=True)
def _unreported(monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")


def runs_at(uri):
    from mlflow import MlflowClient

    client = MlflowClient(uri)
    found = client.search_runs([experiment.experiment_id for experiment in client.search_experiments()])
    return sorted(found, key=lambda run: run.info.run_name)


def finished_at(uri):
    return [run.info.run_name for run in runs_at(uri) if run.info.status == "FINISHED"]


def beside(db):
    return f"sqlite:///{Path(db).with_name('eqloop-mlflow') / 'mlflow.db'}"


def await_background():
    for reaper, _ in mirror._sender._left.values():
        reaper.join()


@pytest.mark.parametrize("db", ["postgres"], indirect=True)
def test_mlflow_gets_what_it_missed_and_making_the_request_costs_it_nothing(
    bench, tmp_path, monkeypatch, caplog
):
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        place = f"ann:hunter2@127.0.0.1:{dead.getsockname()[1]}/mlflow"
        for scheme in ("http", "postgresql+psycopg"):
            caplog.clear()
            campaign = bench.create(tracking={"uri": f"{scheme}://{place}"})
            campaign.ingest(bench.first_rows(), all_new=True)
            campaign.iterate()
            assert "refused" in caplog.text
            assert "hunter2" not in caplog.text
        with pytest.raises(TrackingError, match="refused"), campaign.ui():
            pass
    uri, environment = f"sqlite:///{tmp_path}/theirs.db", dict(os.environ)
    campaign = bench.create(tracking={"uri": uri})
    campaign.iterate()
    assert os.environ == environment
    assert "iteration 3" in finished_at(uri)
    await_background()
    assert finished_at(uri) == ["iteration 1", "iteration 2", "iteration 3", "summary"]
    monkeypatch.setattr(mirror._sender, "run", lambda job: pytest.fail("nothing is due"))
    request = campaign.propose().request
    asked = [run.data.tags["request"] for run in runs_at(uri)[:3]]
    assert [line.partition(":")[0] for line in asked] == ["", "", f"R{request.id} {request.purpose}, 6 runs"]


@on_sqlite
def test_a_silent_server_holds_no_command_and_its_end_is_told_later(bench, caplog):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        campaign = bench.started(tracking={"uri": f"http://127.0.0.1:{silent.getsockname()[1]}"})
        assert campaign.propose().request
        assert "not answering" in caplog.text
    await_background()
    caplog.clear()
    campaign.propose()
    assert "Earlier, MLflow at http://127.0.0.1" in caplog.text
    await_background()


@on_sqlite
def test_a_locked_database_holds_no_command_and_is_filled_once_free(bench, db, caplog):
    campaign = bench.started(**TRACKED)
    campaign.iterate()
    assert finished_at(beside(db)) == ["iteration 1", "summary"]
    with closing(sqlite3.connect(beside(db).removeprefix("sqlite:///"))) as other:
        other.execute("BEGIN EXCLUSIVE")
        campaign.iterate()
        assert "not answering" in caplog.text
        campaign.propose()
        campaign.propose(another=True)
    await_background()
    assert finished_at(beside(db)) == ["iteration 1", "iteration 2", "summary"]
    assert [run.data.tags["request"][:2] for run in runs_at(beside(db))[:2]] == ["", "R2"]


@on_sqlite
def test_the_leader_runs_without_eqloop(bench, db):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.uniform(1, 5, (40, 2)), columns=["lambda", "Température"])
    rows["cell"] = np.repeat(["7", "=1+1", "o'b<b>", "é"], 10)
    rows["y"] = np.repeat([2, 3, 5, 8], 10) * rows["lambda"] ** 1.5 / rows["Température"]
    rows["y"] *= rng.normal(1, 0.01, 40)
    spec = bench.spec(
        target={"name": "y"},
        variables={"lambda": {}, "Température": {}},
        hypotheses=[{"name": "power", "equation": "a * lambda^n / Température"}],
        **TRACKED,
    )
    new = pd.DataFrame({"cell": ["é", "7", "o'b<b>"], "Température": [1, 2, 9], "lambda": [0.5, 2.0, 7.0]})
    expected = {}
    for name, systems, data in (("one", None, rows[:10]), ("many", {"column": "cell"}, rows)):
        campaign = Campaign.create(spec | {"name": name, "systems": systems}, db)
        campaign.ingest(data)
        campaign.iterate()
        expected[name] = campaign.predict(new)["value"]
    runs = {run.inputs.dataset_inputs[0].dataset.name: run for run in runs_at(beside(db))[:2]}
    cases = [(f"runs:/{runs[name].info.run_id}/model", new.to_dict("list")) for name in expected]
    loaded = subprocess.run(
        [sys.executable, "-c", WITHOUT_EQLOOP],
        input=json.dumps(cases),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
        env=os.environ | {"MLFLOW_TRACKING_URI": beside(db)},
    )
    assert_allclose(json.loads(loaded.stdout), list(expected.values()), rtol=1e-12)


@pytest.fixture
def page():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs a browser: chromium was not found")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.set_viewport_size({"width": 1920, "height": 1000})
        page.set_default_timeout(120_000)
        page.route(lambda url: urlsplit(url).hostname != "127.0.0.1", lambda route: route.abort())
        yield page


@on_sqlite
def test_a_browser_finds_the_runs_and_a_plot_and_the_ui_works_as_a_labs_server(bench, db, page):
    campaign = bench.started(**TRACKED)
    campaign.ingest(bench.sheet(campaign.propose().request))
    state, leader = campaign.propose().state, campaign.models()[0].display
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        campaign.ui(taken.getsockname()[1]) as ui,
    ):
        page.goto(ui.url)
        page.get_by_role("columnheader", name="verdict").first.wait_for()
        headers = {header.strip() for header in page.get_by_role("columnheader").all_inner_texts()}
        assert {"leader", "state", "measurements", "rivals", "request"} <= headers
        links = page.get_by_role("grid").get_by_role("link")
        links.get_by_text("iteration 1").wait_for()
        in_order = sorted(links.all(), key=lambda link: link.bounding_box()["y"])
        assert [link.inner_text() for link in in_order] == ["summary", "iteration 2", "iteration 1"]
        cells = " ".join(page.locator("[role=row][row-index='1']").all_inner_texts())
        assert all(text in cells for text in (leader, state, "16", "R2 ", "R1 leader"))
        assert not page.get_by_placeholder("Ask a question").is_visible()
        in_order[1].click()
        page.get_by_text("Came back").wait_for()
        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_text("data.png").click()
        page.wait_for_function("[...document.images].some(image => image.naturalWidth == 1000)")

        server = f"http://{urlsplit(ui.url).netloc}"
        assert httpx.get(server, headers={"Host": "elsewhere.invalid"}).status_code == 403
        theirs = bench.started(name="theirs", tracking={"uri": server.replace("://", "://ann:hunter2@")})
        theirs.iterate()
        await_background()
        assert finished_at(server).count("iteration 1") == 2
        with theirs.ui() as their_ui:
            assert their_ui.url.startswith(f"{server}/#/experiments/")
            assert their_ui.server is None
