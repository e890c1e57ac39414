import pickle
import shutil
import socket
import subprocess
import sys
from dataclasses import replace
from functools import cache
from urllib.parse import urlsplit

import pytest
import requests

from loop.tracking import content
from loop.tracking.history import TrackingError
from loop.tracking.mirror import sync
from loop.tracking.record import RequestRecord
from loop.tracking.run import DESCRIPTION_TAG, STAMP_TAG, UUID_TAG
from loop.tracking.ui import serve
from loop.tracking.worker import worker
from tests.tracking.records import campaign

BOTH = ("uuid-1", "uuid-2")
STAMPS = dict.fromkeys(BOTH, "")
NAMES = ["iteration 1", "iteration 2", "summary"]
run_of = cache(content.run_of)


@pytest.fixture(autouse=True)
def _drawn_once_and_unreported(monkeypatch):
    monkeypatch.setattr(content, "run_of", run_of)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")


@pytest.fixture(scope="module")
def empty_database(tmp_path_factory):
    from mlflow import MlflowClient

    file = tmp_path_factory.mktemp("mlflow") / "mlflow.db"
    MlflowClient(f"sqlite:///{file}")
    return file


@pytest.fixture
def history(history_at, empty_database):
    """The default history. Its database is copied in, as MLflow takes seconds to make one."""
    history = history_at()
    history.folder.mkdir()
    shutil.copy(empty_database, history.folder)
    return history


def send(history, stamps=STAMPS):
    return sync(history, stamps, campaign().__getitem__)


def read(history):
    """MLflow's own client, and the runs that it finds, by name."""
    from mlflow import MlflowClient

    client = MlflowClient(history.uri)
    runs = client.search_runs([client.get_experiment_by_name(history.experiment).experiment_id])
    return client, sorted(runs, key=lambda run: run.info.run_name)


def names(history):
    return [run.info.run_name for run in read(history)[1]]


def test_iterations_become_runs_and_a_summary(history, capfd):
    capfd.readouterr()
    delivery = send(history)
    assert (delivery.sent, delivery.pending, delivery.problem) == (BOTH, (), None)
    assert capfd.readouterr() == ("", "")
    client, (first, second, summary) = read(history)
    assert {run.info.status for run in (first, second, summary)} == {"FINISHED"}
    assert first.info.end_time == campaign()["uuid-1"].finished.timestamp() * 1000
    assert first.data.tags["request"] == "R1 discriminate, 6 runs: S 5 to 8"
    digests = {run.inputs.dataset_inputs[0].dataset.digest for run in (first, second)}
    assert len(digests) == 2
    assert (history.artifacts / second.info.run_id / "artifacts" / "verdict-R1.png").is_file()

    def chart(key):
        return sorted((m.step, m.value) for m in client.get_metric_history(summary.info.run_id, key))

    assert chart("measurements") == [(1, 20), (2, 26)]
    (_, before), (_, after) = chart(f"weight/{second.data.tags['form']}")
    assert before < 0.9 < after
    assert first.data.tags["request"] in summary.data.tags[DESCRIPTION_TAG]


def test_a_run_is_sent_once_updated_in_place_and_repaired(history):
    send(history)
    client, before = read(history)
    assert sync(history, STAMPS, {}.__getitem__).sent == ()

    request = RequestRecord(2, "confirm", {"S": (0, 10)}, campaign()["uuid-2"].data.x[:3], 0.2)
    planned = replace(campaign()["uuid-2"], state="confirming", request=request)
    stamps = STAMPS | {"uuid-2": "confirming/2"}
    assert sync(history, stamps, {"uuid-2": planned}.__getitem__).sent == ("uuid-2",)
    _, (_, second, summary) = read(history)
    assert second.info.run_id == before[1].info.run_id
    assert second.data.tags["state"] == summary.data.tags["state"] == "confirming"
    assert len(client.get_metric_history(summary.info.run_id, "rivals")) == 2

    # What a kill leaves, and what a second machine could add.
    client.delete_tag(before[0].info.run_id, STAMP_TAG)
    client.create_run(summary.info.experiment_id, tags={UUID_TAG: "uuid-1"}, run_name="iteration 1")
    assert send(history, stamps).sent == ("uuid-1",)
    assert names(history) == NAMES

    client.delete_experiment(summary.info.experiment_id)
    assert send(history, stamps).problem is None
    assert read(history)[0].get_experiment(summary.info.experiment_id).lifecycle_stage == "active"
    assert names(history) == NAMES

    shutil.rmtree(history.folder)
    assert send(history).sent == BOTH
    assert len(list(history.artifacts.glob("*/artifacts/data.png"))) == 2


def test_two_processes_double_nothing_and_keep_mlflow_to_themselves(history):
    program = (
        "import os, pickle, sys; from loop.tracking.worker import worker; before = dict(os.environ)\n"
        "history, runs = pickle.load(sys.stdin.buffer)\n"
        "for run in runs: worker.call(history, 'write', run, 'stamp'); worker.call(history, 'summarize')\n"
        "assert 'mlflow' not in sys.modules and before == os.environ"
    )
    task = pickle.dumps((history, [replace(run_of(record), files={}) for record in campaign().values()]))
    writers = [subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE) for _ in range(2)]
    for writer in writers:
        with writer.stdin:
            writer.stdin.write(task)
    assert [writer.wait() for writer in writers] == [0, 0]
    client, runs = read(history)
    assert [run.info.run_name for run in runs] == NAMES
    assert client.search_runs([runs[0].info.experiment_id], run_view_type=2) == []  # none made and deleted


def test_an_iteration_that_cannot_be_drawn_holds_up_no_other(history, monkeypatch):
    def draw(record):
        if record.number == 1:
            raise ValueError("Axis limits cannot be NaN")
        return run_of(record)

    monkeypatch.setattr(content, "run_of", draw)
    delivery = send(history)
    assert (delivery.sent, delivery.pending) == (("uuid-2",), ("uuid-1",))
    assert "Iteration 1" in delivery.problem


def test_the_ui_serves_the_history_and_works_as_a_labs_server(history, history_at, capfd):
    send(history)
    with socket.create_server(("127.0.0.1", 0)) as taken, serve(history, taken.getsockname()[1]) as ui:
        server = f"http://{urlsplit(ui.url).netloc}"
        assert urlsplit(ui.url).port != taken.getsockname()[1]
        _, (first, *_) = read(replace(history, uri=server))
        assert f"/#/experiments/{first.info.experiment_id}/runs?" in ui.url
        plot = requests.get(f"{server}/get-artifact", {"run_uuid": first.info.run_id, "path": "data.png"})
        assert plot.content.startswith(b"\x89PNG")

        remote = history_at(server.replace("://", "://ann:hunter2@"))
        assert send(remote).sent == BOTH
        assert names(remote) == NAMES
        with serve(remote) as theirs:
            assert theirs.url.startswith(f"{server}/#/experiments/")
            assert theirs.server is None
    assert send(remote).problem is not None
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize("scheme", ["http", "postgresql+psycopg"])
@pytest.mark.parametrize("listening", [False, True], ids=["refusing", "silent"])
def test_a_dead_server_is_a_warning(history_at, monkeypatch, scheme, listening):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "1")
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        if listening:
            dead.listen()
        history = history_at(f"{scheme}://ann:hunter2@127.0.0.1:{dead.getsockname()[1]}/mlflow")
        delivery = send(history)
    assert (delivery.sent, delivery.pending) == ((), BOTH)
    assert history.shown in delivery.problem
    assert ("time" if listening else "refused") in delivery.problem
    assert "hunter2" not in delivery.problem


def test_a_killed_worker_is_replaced(history_at):
    history = history_at()
    worker.call(history, "reach")
    worker._child.kill()
    worker._child.wait()
    assert worker.call(history, "reach") is None


def test_a_history_elsewhere_has_no_ui_here(history_at):
    with pytest.raises(TrackingError, match="own UI"), serve(history_at("some-service://lab")):
        pass
