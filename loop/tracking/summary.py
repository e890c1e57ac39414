"""The summary run: the campaign over its iterations, made from the runs that MLflow holds."""

from __future__ import annotations

import json
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from loop.design.wording import counted
from loop.tracking.figures import png
from loop.tracking.markdown import code, text
from loop.tracking.run import DESCRIPTION_TAG, FORMS_TAG, MAX_TAG, SUMMARY, Run
from loop.tracking.summary_plot import Series, progress_plot

if TYPE_CHECKING:
    import mlflow.entities

CHARTED = ("measurements", "rivals", "leader_weight", "prediction_error", "reach")
RECENT = 40  # iterations in the plot and the description
MAX_FORMS = 8
NOTABLE_WEIGHT = 0.1  # that a form must once have had to be charted, unless it led


def summary_of(
    campaign: str, iterations: Sequence[mlflow.entities.Run], settled: int, charted: Collection[str]
) -> Run:
    """`iterations` are the latest, oldest first. Metrics in `charted` already have steps up to `settled`."""
    runs = {int(run.data.metrics["iteration"]): run for run in iterations}
    charts: dict[str, Series] = {
        name: {step: run.data.metrics[name] for step, run in runs.items() if name in run.data.metrics}
        for name in CHARTED
    }
    contenders = {step: json.loads(run.data.tags[FORMS_TAG]) for step, run in runs.items()}
    forms = _notable(list(contenders.values()))
    for form_id in forms:
        charts[f"weight/{form_id}"] = {step: held.get(form_id, [0.0])[0] for step, held in contenders.items()}
    metrics = [
        (name, value, runs[step].info.end_time, step)
        for name, series in charts.items()
        for step, value in series.items()
        if step > settled or name not in charted
    ]
    first = max(runs) - RECENT
    recent = {name: {k: v for k, v in series.items() if k > first} for name, series in charts.items()}
    weights = {f"{form_id}: {form}": recent[f"weight/{form_id}"] for form_id, form in forms.items()}
    tags = {key: iterations[-1].data.tags.get(key, "") for key in ("leader", "state")}
    return Run(
        uuid=SUMMARY,
        name=SUMMARY,
        started=iterations[0].info.start_time,
        finished=max(run.info.end_time for run in iterations) + 1,  # The last to end heads the table.
        metrics=metrics,
        tags=tags | {DESCRIPTION_TAG: _trail([run.data for run in iterations[-RECENT:]])},
        files={"progress.png": png(progress_plot(campaign, recent, weights))},
    )


def _notable(contenders: Sequence[dict[str, tuple[float, str]]]) -> dict[str, str]:
    """By id, the forms that mattered most lately."""
    forms = {
        form_id: form
        for held in reversed(contenders)
        for rank, (form_id, (weight, form)) in enumerate(held.items())
        if rank == 0 or weight >= NOTABLE_WEIGHT
    }
    return dict(list(forms.items())[:MAX_FORMS])


def _trail(iterations: Sequence[mlflow.entities.RunData]) -> str:
    """What stands, then as many of the latest iterations as a description can hold."""
    now = iterations[-1].tags
    words = f"**Leading now:** {code(now['leader'])}"
    words += f". **State:** {code(now['state'])}\n" if now.get("state") else "\n"
    for before, run in reversed(list(zip([None, *iterations], iterations, strict=False))):
        line = _line(run, before)
        if len(words) + len(line) > MAX_TAG:
            break
        words += line
    return words


def _line(run: mlflow.entities.RunData, before: mlflow.entities.RunData | None) -> str:
    tags, counts = run.tags, {key: int(run.metrics[key]) for key in ("iteration", "measurements", "rivals")}
    leads = "Leader" if before is None else "Same form" if before.tags["form"] == tags["form"] else None
    parts = [
        text(tags.get("verdict", "")),
        f"{leads or '**New leader**'} {code(tags['leader'])}, {counted(counts['rivals'], 'rival')}",
        tags.get("state") and f"State {code(tags['state'])}",
        tags.get("request") and f"Next {text(tags['request'])}",
    ]
    head = f"**Iteration {counts['iteration']}**, {counted(counts['measurements'], 'measurement')}"
    return f"\n- {'. '.join([head, *filter(None, parts)])}."
