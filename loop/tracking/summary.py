"""The summary run: the campaign over its iterations, made from the runs that MLflow holds."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

from loop.design.wording import counted
from loop.tracking.markdown import code, text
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
    """The leader, then as many of the latest iterations as a description can hold."""
    words = f"**Leading now:** {code(iterations[-1].tags['leader'])}\n"
    for run in reversed(iterations):
        line = _line(run)
        if len(words) + len(line) > MAX_TAG:
            break
        words += line
    return words


def _line(run: RunData) -> str:
    tags, counts = run.tags, {key: int(run.metrics[key]) for key in ("iteration", "measurements", "rivals")}
    parts = [
        text(tags.get("verdict", "")),
        f"Leader {code(tags['leader'])} (form {tags['form']}), {counted(counts['rivals'], 'rival')}",
        tags.get("state") and f"State {code(tags['state'])}",
        tags.get("request") and f"Asked {text(tags['request'])}",
    ]
    head = f"**Iteration {counts['iteration']}**, {counted(counts['measurements'], 'measurement')}"
    return f"\n- {'. '.join([head, *filter(None, parts)])}."
