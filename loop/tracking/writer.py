"""Every call to MLflow. Only the sending process imports this module."""

from __future__ import annotations

import json
import tempfile
from pathlib import Path

import mlflow
import numpy as np
from mlflow.entities import Dataset, DatasetInput, Metric, Param, RunTag
from mlflow.types.schema import AnyType, ColSpec, Schema, TensorSpec
from sqlalchemy import NullPool, create_engine

from loop.tracking.history import History, database_file, default_uri, digest
from loop.tracking.locks import locked
from loop.tracking.run import FILES_TAG, MAX_PARAM, MAX_TAG, MODEL, STAMP_TAG, UUID_TAG, VIEW, Run, Script

CREATION_SECONDS = 20
HOME_TAG = "mlflow.eqloop.home"  # an experiment's: the digest of the folder that it was made for
PAGE = 200  # runs
COLUMN_WIDTHS = {
    "tags.`leader`": 230,
    "tags.`state`": 115,
    "tags.`request`": 200,
    "metrics.`measurements`": 115,
    "metrics.`rivals`": 70,
    "tags.`verdict`": 270,
}
VIEW_STATE = {
    "orderByKey": "attributes.`end_time`",
    "orderByAsc": False,
    "selectedColumns": list(COLUMN_WIDTHS),
    "columnOrder": list(COLUMN_WIDTHS),
    "columnWidths": COLUMN_WIDTHS,
}

Runs = dict[str, mlflow.entities.Run]  # by UUID


class Writer:
    """A history's experiment, which is made or restored if need be."""

    def __init__(self, history: History) -> None:
        if history.is_default:
            _create_database(history.folder)
        elif history.in_database and not history.uri.startswith("sqlite"):
            # MLflow would try a dead server for minutes.
            create_engine(history.uri, poolclass=NullPool).connect().close()
        self._client = mlflow.MlflowClient(history.uri)
        experiment = self._client.get_experiment_by_name(history.experiment)
        home = digest(str(history.folder))
        if experiment and history.is_default and experiment.tags.get(HOME_TAG) != home:
            self._retire(experiment)
            experiment = None
        if experiment is None:
            self.experiment_id: str = self._client.create_experiment(
                history.experiment,
                # Without a server, MLflow would put artifacts under the working directory.
                artifact_location=history.artifacts.as_uri() if history.in_database else None,
                tags={
                    HOME_TAG: home,
                    "mlflow.experimentKind": "custom_model_development",
                    f"mlflow.sharedViewState.{VIEW}": json.dumps(VIEW_STATE),
                },
            )
        else:
            self.experiment_id = experiment.experiment_id
            if experiment.lifecycle_stage == "deleted":
                self._client.restore_experiment(self.experiment_id)

    def find(self, uuid: str) -> mlflow.entities.Run | None:
        return self._search(f"= '{uuid}'", PAGE).get(uuid)

    def latest(self, count: int) -> Runs:
        return self._search("LIKE '%'", count)

    def has_its_files(self, run: mlflow.entities.Run) -> bool:
        present = {file.path for file in self._client.list_artifacts(run.info.run_id)}
        return present.issuperset(run.data.tags.get(FILES_TAG, "").split())

    def write(self, content: Run, stamp: str) -> None:
        """Makes the run or brings it up to date. If cut short, it leaves the run without a stamp."""
        run = self.find(content.uuid) or self._client.create_run(
            self.experiment_id, content.started, {UUID_TAG: content.uuid}, content.name
        )
        run_id = run.info.run_id
        if STAMP_TAG in run.data.tags:
            self._client.delete_tag(run_id, STAMP_TAG)
        tags = {**content.tags, FILES_TAG: " ".join([*content.files, *[MODEL] * bool(content.model)])}
        self._client.log_batch(
            run_id,
            metrics=[Metric(*metric) for metric in content.metrics],  # MLflow skips exact repeats.
            # MLflow refuses to change a parameter.
            params=[Param(k, v[:MAX_PARAM]) for k, v in content.params.items() if k not in run.data.params],
            tags=[RunTag(key, value[:MAX_TAG]) for key, value in tags.items()],
        )
        if content.dataset:
            self._client.log_inputs(run_id, [DatasetInput(Dataset(**content.dataset))])
        with tempfile.TemporaryDirectory() as scratch:
            for name, data in content.files.items():
                Path(scratch, name).write_bytes(data)
            if content.model:
                _save_model(content.model, Path(scratch, MODEL))
            self._client.log_artifacts(run_id, scratch)
        self._client.set_terminated(run_id, end_time=content.finished)
        self._client.set_tag(run_id, STAMP_TAG, stamp)

    def _retire(self, experiment: mlflow.entities.Experiment) -> None:
        """MLflow fixes an artifact path for good, so a folder that was moved needs a new experiment."""
        number = experiment.experiment_id
        if experiment.lifecycle_stage == "deleted":
            self._client.restore_experiment(number)  # Else it cannot give up its name.
        self._client.rename_experiment(number, f"{experiment.name} before move {number}")
        self._client.delete_experiment(number)

    def _search(self, condition: str, count: int) -> Runs:
        """The last to start. Should two machines have made the same run, both keep the same copy."""
        found: list[mlflow.entities.Run] = []
        token = None
        while len(found) < count:
            page = self._client.search_runs(
                [self.experiment_id],
                f"tags.`{UUID_TAG}` {condition}",
                max_results=min(count, PAGE),
                page_token=token,
            )
            found += page
            if not (token := page.token):
                break
        runs: Runs = {}
        for run in sorted(found, key=lambda run: run.info.run_id):
            if runs.setdefault(run.data.tags[UUID_TAG], run).info.run_id != run.info.run_id:
                self._client.delete_run(run.info.run_id)
        return runs


def _create_database(folder: Path) -> None:
    # The campaigns of one store share it.
    with locked(folder / "lock", CREATION_SECONDS):
        if not database_file(folder).exists():
            # MLflow's migrations are not one transaction: a kill would leave a database that never opens.
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                mlflow.MlflowClient(default_uri(Path(scratch)))
                database_file(Path(scratch)).rename(database_file(folder))


def _save_model(script: Script, folder: Path) -> None:
    # A column of type double would refuse whole numbers, and one of type string a numbered system.
    inputs = Schema([ColSpec(AnyType(), name) for name in script.columns])
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "leader.py")
        file.write_text(script.source, "utf-8")
        mlflow.pyfunc.save_model(
            folder,
            python_model=str(file),
            signature=mlflow.models.ModelSignature(inputs, Schema([TensorSpec(np.dtype(float), (-1,))])),
            pip_requirements=["numpy", "pandas"],  # Inferring them starts another interpreter.
        )
