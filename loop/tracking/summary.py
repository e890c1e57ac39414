"""The summary run: the campaign over its iterations, made from the runs that MLflow holds."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

from loop.tracking.markdown import code, row, text
from loop.tracking.run import MAX_TAG, WEIGHTS_TAG

if TYPE_CHECKING:
    from mlflow.entities import RunData

CHARTED = ("measurements", "rivals", "leader_weight", "prediction_error", "distance")
MAX_FORMS = 10  # the latest forms to have led get a chart each


def series(iterations: Sequence[RunData]) -> dict[str, dict[int, float]]:
    """Each metric's values by iteration number."""
    steps = {int(run.metrics["iteration"]): run for run in iterations}
    charts = {
        name: {step: run.metrics[name] for step, run in steps.items() if name in run.metrics}
        for name in CHARTED
    }
    weights = {step: json.loads(run.tags[WEIGHTS_TAG]) for step, run in steps.items()}
    leaders = list(dict.fromkeys(run.tags["form"] for run in reversed(iterations)))
    for form in leaders[:MAX_FORMS]:
        charts[f"weight/{form}"] = {step: forms.get(form, 0.0) for step, forms in weights.items()}
    return charts


def trail(iterations: Sequence[RunData]) -> str:
    """What stands, then a table with as many of the latest iterations as a description can hold."""
    last = iterations[-1]
    columns = ("iteration", "measurements", "verdict", "leader", "form", "rivals", "state", "request")
    state = f" ({text(last.tags['state'])})" if last.tags.get("state") else ""
    lines = [
        f"**What stands**{state}: {code(last.tags['leader'])}",
        "",
        "Newest first. Under Model metrics, weight/FORM charts each form that has led.",
        "",
        row(columns),
        row("---" for _ in columns),
    ]
    room = MAX_TAG - len("\n".join(lines))
    for run in reversed(iterations):
        line = row(_cell(run, column) for column in columns)
        room -= len(line) + 1
        if room < 0:
            break
        lines.append(line)
    return "\n".join(lines)


def _cell(run: RunData, column: str) -> str:
    if column in run.metrics:
        return f"{run.metrics[column]:.0f}"
    return (code if column == "leader" else text)(run.tags.get(column, ""))
