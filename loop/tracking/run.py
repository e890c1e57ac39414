"""An MLflow run as plain values, and the names under which runs keep things."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

UUID_TAG = "eqloop.uuid"
# The UI hides tags that start with "mlflow.", and these are of no use to a reader.
STAMP_TAG = "mlflow.eqloop.stamp"  # written last, so a run that has it is complete
FILES_TAG = "mlflow.eqloop.files"  # the names of its artifacts, by which their loss is noticed
FORMS_TAG = "mlflow.eqloop.forms"  # JSON of {form id: [weight, form]}, the leader first
SETTLED_TAG = "mlflow.eqloop.settled"  # the summary's count and digest of iterations that need no check
DESCRIPTION_TAG = "mlflow.note.content"
SUMMARY = "summary"  # the summary run's name, and what it has for a UUID
VIEW = "history"  # the saved view that the UI lands on
MODEL = "model"  # the leader's folder among the artifacts

# MLflow's own limits, in characters.
MAX_TAG = 8000
MAX_PARAM = 6000


@dataclass(frozen=True)
class Script:
    """A model from code."""

    source: str
    columns: Sequence[str]


@dataclass(frozen=True)
class Run:
    uuid: str
    name: str
    started: int  # milliseconds since 1970
    finished: int
    metrics: Sequence[tuple[str, float, int, int]]  # name, value, time, step
    tags: Mapping[str, str]
    files: Mapping[str, bytes]
    params: Mapping[str, str] = field(default_factory=dict)
    dataset: Mapping[str, str] | None = None  # the arguments of mlflow.entities.Dataset
    model: Script | None = None
