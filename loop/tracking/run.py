"""An MLflow run as plain values, and the names under which runs keep things."""

from __future__ import annotations

from dataclasses import dataclass

UUID_TAG = "eqloop.uuid"
STAMP_TAG = "eqloop.stamp"  # written last, so a run that has it is complete
WEIGHTS_TAG = "eqloop.weights"  # JSON of {form id: weight}, the leader first
DESCRIPTION_TAG = "mlflow.note.content"
SUMMARY = "summary"  # the summary run's name, and what it has for a UUID
VIEW = "history"  # the saved view that the UI lands on

# MLflow's own limits, in characters.
MAX_TAG = 8000
MAX_PARAM = 6000


@dataclass(frozen=True)
class Run:
    uuid: str
    name: str
    step: int
    started: int  # milliseconds since 1970
    finished: int
    params: dict[str, str]
    metrics: dict[str, float]
    tags: dict[str, str]
    dataset: dict[str, str]  # the arguments of mlflow.entities.Dataset
    files: dict[str, bytes]
