import shutil
from dataclasses import replace
from functools import cache
from itertools import count

import pytest

from loop.tracking import content
from loop.tracking.history import TrackingError, default_uri
from loop.tracking.record import RequestRecord
from loop.tracking.run import DESCRIPTION_TAG, STAMP_TAG, UUID_TAG
from loop.tracking.sender import MLFLOW_SETTINGS
from loop.tracking.ui import serve
from tests.tracking.records import campaign

STAMPS = {"uuid-1": "a", "uuid-2": "b"}
NAMES = ["iteration 1", "iteration 2", "summary"]


@pytest.fixture(scope="module")
def empty_database(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in MLFLOW_SETTINGS.items():
            patch.setenv(name, value)
        from mlflow import MlflowClient

        file = tmp_path_factory.mktemp("mlflow") / "mlflow.db"
        MlflowClient(f"sqlite:///{file}")
        yield file


@pytest.fixture
def history(history_at, empty_database):
    """The default history. Its database is copied in, as MLflow is slow to make one."""
    history = history_at()
    history.folder.mkdir()
    shutil.copy(empty_database, history.folder)
    return history


@cache
def drawn(uuid):
    return replace(content.run_of(campaign()[uuid]), model=None)


def send(history, stamps=STAMPS, build=drawn, **options):
    """The UUIDs that had to be written."""
    from loop.tracking.mirror import sync

    sent = []
    sync(history, lambda: stamps, lambda uuid: sent.append(uuid) or build(uuid), **options)
    return sent


def read(history):
    """MLflow's own client, and the runs that it finds, by name."""
    from mlflow import MlflowClient

    client = MlflowClient(history.uri)
    runs = client.search_runs([client.get_experiment_by_name(history.experiment).experiment_id])
    return client, sorted(runs, key=lambda run: run.info.run_name)


def names(history):
    return [run.info.run_name for run in read(history)[1] if run.info.status == "FINISHED"]


def test_iterations_become_runs_and_a_summary(history):
    assert not history.holds(STAMPS)
    assert send(history) == ["uuid-2", "uuid-1"]
    assert history.holds(STAMPS)
    assert names(history) == NAMES
    client, (first, second, summary) = read(history)
    assert first.info.end_time == campaign()["uuid-1"].finished.timestamp() * 1000
    assert first.data.tags["request"] == "R1 discriminate, 6 runs: S 5 to 8"
    assert len({run.inputs.dataset_inputs[0].dataset.digest for run in (first, second)}) == 2
    assert (history.artifacts / second.info.run_id / "artifacts" / "verdict-R1.png").is_file()
    assert (history.artifacts / summary.info.run_id / "artifacts" / "progress.png").is_file()

    def chart(key):
        return sorted((m.step, m.value) for m in client.get_metric_history(summary.info.run_id, key))

    assert chart("measurements") == [(1, 20), (2, 26)]
    assert chart("reach") == [(1, 0.76)]
    (_, before), (_, after) = chart(f"weight/{second.data.tags['form']}")
    assert before < 0.9 < after
    assert first.data.tags["request"] in summary.data.tags[DESCRIPTION_TAG]


def test_a_run_is_sent_once_updated_in_place_and_repaired(history):
    send(history)
    client, before = read(history)
    assert send(history) == []

    request = RequestRecord(2, "confirm", {"S": (0, 10)}, campaign()["uuid-2"].data.x[:3], 0.2)
    planned = content.run_of(replace(campaign()["uuid-2"], state="confirming", request=request))
    stamps = STAMPS | {"uuid-2": "confirming"}
    assert send(history, stamps, lambda _: replace(planned, model=None)) == ["uuid-2"]
    _, (_, second, summary) = read(history)
    assert second.info.run_id == before[1].info.run_id
    assert second.data.tags["state"] == summary.data.tags["state"] == "confirming"
    assert [len(client.get_metric_history(run.info.run_id, "rivals")) for run in (second, summary)] == [1, 2]

    # What a kill leaves, and what a second machine could add.
    client.delete_tag(before[0].info.run_id, STAMP_TAG)
    client.create_run(summary.info.experiment_id, tags={UUID_TAG: "uuid-1"}, run_name="iteration 1")
    assert send(history, stamps) == ["uuid-1"]
    assert len(read(history)[1]) == 3

    client.delete_experiment(summary.info.experiment_id)
    send(history, stamps)
    assert client.get_experiment(summary.info.experiment_id).lifecycle_stage == "active"
    assert names(history) == NAMES


@pytest.mark.parametrize("lost", ["artifacts", "mlflow.db"])
def test_what_is_lost_is_rebuilt(history, lost):
    send(history)
    (history.folder / lost).rename(history.folder / "gone")
    assert not history.holds(STAMPS)
    assert send(history) == ["uuid-2", "uuid-1"]
    assert names(history) == NAMES
    client, runs = read(history)
    assert all(client.list_artifacts(run.info.run_id) for run in runs)


def test_a_moved_folder_is_filled_again_and_another_address_for_it_doubles_nothing(history, tmp_path):
    send(history)
    assert send(replace(history, uri=f"{history.uri}?timeout=9")) == []
    folder = history.folder.rename(tmp_path / "moved")
    moved = replace(history, uri=default_uri(folder), folder=folder)
    assert send(moved) == ["uuid-2", "uuid-1"]
    client, runs = read(moved)
    assert all(client.list_artifacts(run.info.run_id) for run in runs)
    assert {experiment.name for experiment in client.search_experiments()} == {"Default", moved.experiment}
    assert not history.folder.exists()


def test_a_write_that_is_cut_short_at_any_call_is_completed(history, monkeypatch):
    from mlflow import MlflowClient

    def cut_once(name):
        call, calls = getattr(MlflowClient, name), count()

        def cut(*arguments, **options):
            result = call(*arguments, **options)
            if next(calls) == 0:
                raise TimeoutError  # It took effect, but the answer was lost.
            return result

        monkeypatch.setattr(MlflowClient, name, cut)

    for name in ("create_experiment", "create_run", "log_batch", "log_inputs", "log_artifacts", "set_tag"):
        cut_once(name)
        with pytest.raises(TimeoutError):
            send(history)
        assert not history.holds(STAMPS)
    assert send(history) == ["uuid-1"]
    client, runs = read(history)
    assert [run.info.run_name for run in runs] == names(history) == NAMES
    assert client.search_runs([runs[0].info.experiment_id], run_view_type=2) == []  # none made and deleted


def test_old_runs_are_looked_at_only_to_verify(history, monkeypatch):
    from mlflow import MlflowClient

    def numbered(uuid):
        run, number = drawn("uuid-1"), int(uuid)
        metrics = [(key, number if key == "iteration" else v, 0, number) for key, v, *_ in run.metrics]
        return replace(run, uuid=uuid, name=uuid, started=number, metrics=metrics, files={"a.txt": b"a"})

    stamps = {str(number): "a" for number in range(1, 9)}
    send(history, stamps, numbered)
    client, (first, *_, summary) = read(history)
    shutil.rmtree(history.artifacts / first.info.run_id)
    listed, real = set(), MlflowClient.list_artifacts
    monkeypatch.setattr(MlflowClient, "list_artifacts", lambda self, run: listed.add(run) or real(self, run))
    stamps |= {"8": "b", "9": "a"}
    assert send(history, stamps, numbered) == ["9", "8"]
    assert len(listed) == 3  # iterations 7 and 8, and the summary
    assert sorted(m.step for m in client.get_metric_history(summary.info.run_id, "rivals")) == [*range(1, 10)]
    assert send(history, stamps, numbered, verify=True) == ["1"]


def test_a_history_elsewhere_has_no_ui_here(history_at):
    with pytest.raises(TrackingError, match="own UI"), serve(history_at("some-service://lab")):
        pass
