import socket

import pytest


@pytest.mark.parametrize("db", ["sqlite"], indirect=True)
def test_mlflow_gets_what_it_missed_and_the_request_once_it_exists(bench, tmp_path, monkeypatch, caplog):
    from mlflow import MlflowClient

    def runs():
        client = MlflowClient(uri)
        found = client.search_runs([experiment.experiment_id for experiment in client.search_experiments()])
        return {run.info.run_id: run.data for run in found}

    campaign, uri = bench.started(tracking={"enabled": True}), f"sqlite:///{tmp_path}/eqloop-mlflow/mlflow.db"
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{dead.getsockname()[1]}")
        campaign.ingest(bench.sheet(campaign.propose().request))
    assert "MLflow will be sent it later" in caplog.text
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    campaign.iterate()
    before = runs()
    campaign.propose()
    after = runs()
    assert len(before) == 3  # two iterations and the summary
    assert after.keys() == before.keys()
    assert [sum(bool(run.tags.get("request")) for run in held.values()) for held in (before, after)] == [1, 2]
