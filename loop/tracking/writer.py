"""Every call to MLflow. Only the worker process imports this module."""

from __future__ import annotations

import json
import sqlite3
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

import mlflow
from mlflow.entities import Dataset, DatasetInput, Metric, Param, RunTag

from loop.tracking import summary
from loop.tracking.history import History, database_file, default_uri, digest
from loop.tracking.run import DESCRIPTION_TAG, MAX_PARAM, MAX_TAG, STAMP_TAG, SUMMARY, UUID_TAG, VIEW, Run

LOCK_SECONDS = 30
COLUMN_WIDTHS = {
    "tags.`leader`": 320,
    "tags.`state`": 140,
    "tags.`request`": 270,
    "metrics.`measurements`": 120,
    "metrics.`rivals`": 75,
    "tags.`verdict`": 270,
}
VIEW_STATE = {
    "orderByKey": "attributes.`end_time`",
    "orderByAsc": False,
    "selectedColumns": list(COLUMN_WIDTHS),
    "columnOrder": list(COLUMN_WIDTHS),
    "columnWidths": COLUMN_WIDTHS,
}


@contextmanager
def opened(history: History) -> Iterator[Writer]:
    """This machine's only writer of the history, until the block ends."""
    history.folder.mkdir(parents=True, exist_ok=True)
    # SQLite's lock works on every platform, and a killed process lets go of it.
    with closing(sqlite3.connect(history.folder / "lock", timeout=LOCK_SECONDS)) as lock:
        lock.execute("BEGIN EXCLUSIVE")
        if history.is_default and not database_file(history.folder).exists():
            _create_database(history.folder)
        yield Writer(history)


def _create_database(folder: Path) -> None:
    # MLflow's migrations are not one transaction: a kill would leave a database that never opens.
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        mlflow.MlflowClient(default_uri(Path(scratch)))
        database_file(Path(scratch)).rename(database_file(folder))


class Writer:
    def __init__(self, history: History) -> None:
        self._client = mlflow.MlflowClient(history.uri)
        experiment = self._client.get_experiment_by_name(history.experiment)
        if experiment is None:
            self._experiment = self._client.create_experiment(
                history.experiment,
                # Without a server, MLflow would put artifacts under the working directory.
                artifact_location=history.artifacts.as_uri() if history.in_database else None,
                tags={
                    "mlflow.experimentKind": "custom_model_development",
                    f"mlflow.sharedViewState.{VIEW}": json.dumps(VIEW_STATE),
                },
            )
        else:
            self._experiment = experiment.experiment_id
            if experiment.lifecycle_stage == "deleted":
                self._client.restore_experiment(self._experiment)

    def experiment_id(self) -> str:
        return self._experiment

    def stamps(self) -> dict[str, str | None]:
        """By UUID, the stamp of each run; None if it was left incomplete."""
        return {uuid: run.data.tags.get(STAMP_TAG) for uuid, run in self._runs().items()}

    def write(self, content: Run, stamp: str) -> None:
        run = self._reopen(content.uuid, content.name, content.started)
        run_id = run.info.run_id
        self._client.log_batch(
            run_id,
            metrics=[
                Metric(key, value, content.finished, content.step)
                for key, value in content.metrics.items()
                if run.data.metrics.get(key) != value
            ],
            # MLflow refuses to change a parameter.
            params=[Param(k, v[:MAX_PARAM]) for k, v in content.params.items() if k not in run.data.params],
            tags=_tags(content.tags),
        )
        self._client.log_inputs(run_id, [DatasetInput(Dataset(**content.dataset))])
        with tempfile.TemporaryDirectory() as scratch:
            for name, data in content.files.items():
                Path(scratch, name).write_bytes(data)
            self._client.log_artifacts(run_id, scratch)
        self._finish(run_id, content.finished, stamp)

    def summarize(self) -> None:
        runs = self._runs()
        old = runs.pop(SUMMARY, None)
        complete = sorted(
            (run for run in runs.values() if STAMP_TAG in run.data.tags),
            key=lambda run: run.data.metrics["iteration"],
        )
        stamp = digest(str([(run.info.run_id, run.data.tags[STAMP_TAG]) for run in complete]))
        if not complete or (old and old.data.tags.get(STAMP_TAG) == stamp):
            return
        iterations = [run.data for run in complete]
        run_id = self._reopen(SUMMARY, SUMMARY, complete[0].info.start_time).info.run_id
        times = {int(run.data.metrics["iteration"]): run.info.end_time for run in complete}
        metrics = []
        for key, values in summary.series(iterations).items():
            logged = {metric.step for metric in self._client.get_metric_history(run_id, key)}
            metrics += [Metric(key, values[step], times[step], step) for step in values.keys() - logged]
        tags = {key: iterations[-1].tags.get(key, "") for key in ("leader", "state")}
        self._client.log_batch(
            run_id, metrics, tags=_tags(tags | {DESCRIPTION_TAG: summary.trail(iterations)})
        )
        self._finish(run_id, max(times.values()) + 1, stamp)  # The last to end heads the table.

    def _runs(self, condition: str = "LIKE '%'") -> dict[str, mlflow.entities.Run]:
        """Our runs by UUID. Should two machines have made the same one, both keep the same copy."""
        found: list[mlflow.entities.Run] = []
        token = None
        while True:
            page = self._client.search_runs(
                [self._experiment], f"tags.`{UUID_TAG}` {condition}", max_results=200, page_token=token
            )
            found += page
            if not (token := page.token):
                break
        runs: dict[str, mlflow.entities.Run] = {}
        for run in sorted(found, key=lambda run: run.info.run_id):
            if runs.setdefault(run.data.tags[UUID_TAG], run).info.run_id != run.info.run_id:
                self._client.delete_run(run.info.run_id)
        return runs

    def _reopen(self, uuid: str, name: str, started: int) -> mlflow.entities.Run:
        """The run with this UUID, new or old, marked as incomplete."""
        run = self._runs(f"= '{uuid}'").get(uuid)
        if run is None:
            return self._client.create_run(self._experiment, started, {UUID_TAG: uuid}, name)
        if STAMP_TAG in run.data.tags:
            self._client.delete_tag(run.info.run_id, STAMP_TAG)
        return run

    def _finish(self, run_id: str, finished: int, stamp: str) -> None:
        self._client.set_terminated(run_id, end_time=finished)
        self._client.set_tag(run_id, STAMP_TAG, stamp)


def _tags(tags: Mapping[str, str]) -> list[RunTag]:
    return [RunTag(key, value[:MAX_TAG]) for key, value in tags.items()]
