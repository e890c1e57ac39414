"""Asking the planner where a snapshot stands, and keeping its answer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count
from typing import Any

import numpy as np

from loop.campaign.data import numbered
from loop.campaign.pool import Pool
from loop.campaign.requests import asks_as
from loop.campaign.snapshot import Snapshot
from loop.campaign.status import CONCLUSIONS
from loop.design.planner import plan
from loop.design.requests import Ask, NewSystem, PastRequest
from loop.design.space import Space
from loop.design.states import Purpose, State
from loop.design.verdicts import Verdict
from loop.errors import DesignError
from loop.fitting.measurements import Floats, Measurements, Systems
from loop.fitting.model import Model
from loop.spec import Spec
from loop.systems.model import SystemsModel
from loop.tables.labels import number_label
from store.campaigns import Record, Transaction
from store.iterations import add_assessment, latest_iteration
from store.requests import RequestStatus, change_request


@dataclass(frozen=True)
class Assessment:
    state: State
    explanation: tuple[str, ...]
    draft: dict[str, Any] | None  # the columns and runs of the request that is due
    from_pool: bool
    outdated: Mapping[int, str]  # open requests that no longer serve their purpose, and why


def assess(snapshot: Snapshot, pool: Pool | None = None) -> Assessment:
    spec, (data, offered) = snapshot.spec, _with_pool(snapshot.data.measurements, pool)
    properties = data.systems.properties if data.systems and pool is None else None
    space = spec.space(data.x if offered is None else np.concatenate([data.x, offered]), properties)
    # Work that has begun is left to finish.
    idle = [
        request
        for request in snapshot.requests
        if request.status == RequestStatus.OPEN
        and not request.n_matched
        and request.revision < snapshot.campaign.revision
    ]
    outdated = {request.id: reason for request in idle if (reason := _why_outdated(snapshot, request))}
    history = [_past(snapshot, data, space, asked, asked.id in outdated) for asked in snapshot.requests]
    discovery = snapshot.fit.discovery if snapshot.fit else None
    planned = plan(data, discovery, space, spec.policy(), history, pool=offered)
    if planned.state in CONCLUSIONS:
        outdated |= {request.id: f"the campaign is {planned.state} without it" for request in idle}
    draft, explanation = None, planned.explanation
    if planned.ask:
        draft = _draft(snapshot, data.systems, planned.ask, pool) | {"explanation": explanation}
        waiting = [r for r in snapshot.requests if r.status == RequestStatus.OPEN and r.id not in outdated]
        if waiting and waiting[0].revision == snapshot.campaign.revision:
            explanation = tuple(waiting[0].explanation)  # The plan speaks of runs that are not asked for yet.
        elif waiting:
            explanation += (f"That is the plan for after request {waiting[0].id}, which is still open.",)
    return Assessment(planned.state, explanation, draft, pool is not None, outdated)


def still_holds(transaction: Transaction, snapshot: Snapshot) -> bool:
    """Whether what was planned may be stored. Rows that answer no request only make it stale."""
    then, now, latest = snapshot.campaign, transaction.campaign, latest_iteration(transaction)
    overtaken = snapshot.fit is not None and latest is not None and latest.id != snapshot.fit.iteration.id
    return (then.spec_id, then.request_revision) == (now.spec_id, now.request_revision) and not overtaken


def supersede(transaction: Transaction, assessment: Assessment) -> None:
    for number, reason in assessment.outdated.items():
        change_request(transaction, number, status=RequestStatus.SUPERSEDED, status_reason=reason)


def keep(transaction: Transaction, snapshot: Snapshot, assessment: Assessment) -> Record:
    return add_assessment(
        transaction,
        iteration_id=snapshot.fit.iteration.id if snapshot.fit else None,
        revision=snapshot.campaign.revision,
        request_revision=transaction.campaign.request_revision,
        state=assessment.state,
        explanation=assessment.explanation,
        draft=assessment.draft,
        from_pool=assessment.from_pool,
    )


def _with_pool(data: Measurements, pool: Pool | None) -> tuple[Measurements, Floats | None]:
    """The data, which also know the systems that only the pool has, and the pool as rows of their x."""
    if pool is None or data.systems is None:
        return data, None if pool is None else pool.x
    numbers, labels = numbered(pool.systems, data.systems.labels)
    unknown = np.full(len(labels) - len(data.systems.labels), np.nan)
    properties = {name: np.r_[values, unknown] for name, values in data.systems.properties.items()}
    return replace(data, systems=Systems(labels, properties)), np.column_stack([pool.x, numbers])


def _why_outdated(snapshot: Snapshot, request: Record) -> str | None:
    if snapshot.fit is None:
        return None
    discovery = snapshot.fit.discovery
    contenders = {model.key for model in (discovery.leader, *discovery.rivals)}
    surviving = [prediction["key"] in contenders for prediction in request.predictions]
    if request.purpose == Purpose.START and not surviving:
        return "other measurements gave the campaign its start"
    if request.purpose == Purpose.DISCRIMINATE and sum(surviving) < 2:
        return "other measurements have decided between its models"
    if request.purpose == Purpose.CONFIRM and not surviving[0]:
        return "other measurements have ruled out the model that it tests"
    return None


def _past(
    snapshot: Snapshot, data: Measurements, space: Space, request: Record, outdated: bool
) -> PastRequest:
    """In today's variables. One that the request did not know was free to take any setting."""
    region = {v.name: tuple(request.region.get(v.name, (v.low, v.high))) for v in space.variables}
    runs = snapshot.runs[request.id]
    planned = [[run.settings.get(v.name) for v in space.variables] for run in runs]
    points = np.array(planned, dtype=float)
    points = np.where(np.isnan(points), [v.low for v in space.variables], points)
    if data.systems:
        numbers = numbered([run.system_label or "" for run in runs], data.systems.labels)[0]
        points = np.column_stack([points, numbers])
        spanned = numbers if request.system_name else np.array([0, len(data.systems.labels)])
        region[data.names[-1]] = (float(spanned.min()), float(spanned.max()))
    chosen = {v.name: value for v in space.properties if (value := runs[0].settings.get(v.name)) is not None}
    comparable = asks_as(request, snapshot.spec) and tuple(request.variables) == snapshot.spec.names
    return PastRequest(
        purpose=Purpose(request.purpose),
        status=RequestStatus.SUPERSEDED if outdated else request.status,
        points=points,
        region=region,
        rows=np.flatnonzero(snapshot.data.request_ids == request.id),
        leader_key=request.predictions[0]["key"] if comparable and request.predictions else None,
        verdict=Verdict.from_json(request.verdict) if comparable and request.verdict else None,
        new_system=NewSystem(request.new_system, chosen) if request.new_system else None,
    )


def _draft(snapshot: Snapshot, systems: Systems | None, ask: Ask, pool: Pool | None) -> dict[str, Any]:
    spec, names = snapshot.spec, snapshot.spec.names
    ask = _with_free_label(ask, spec, systems.labels) if systems else ask
    cells: Sequence[dict[str, Any] | None]
    cells = pool.cells(ask.pool_rows) if pool and ask.pool_rows is not None else [None] * len(ask.points)
    return {
        "purpose": ask.purpose,
        "variables": names,
        "system_name": spec.system_name,
        "new_system": ask.new_system.label if ask.new_system else None,
        "region": {name: ask.region[name] for name in names},
        "distance": float(ask.distance) if np.isfinite(ask.distance) else None,
        "predictions": [_prediction(snapshot, model, ask) for model in ask.models],
        "frozen_models": [model.to_json() for model in ask.models],
        "planned": [
            _run(names, systems, ask, point, row)
            for point, row in zip(ask.points.tolist(), cells, strict=True)
        ],
    }


def _with_free_label(ask: Ask, spec: Spec, taken: Sequence[str]) -> Ask:
    """A system made to order may have come out with other properties, and kept the label."""
    if (new := ask.new_system) is None:
        return ask
    if spec.system_name in spec.properties:
        if spec.system_name not in new.properties:
            raise DesignError(
                f"A new system would go by its {spec.system_name}, which cannot be chosen. Give it a range "
                "under [variables], or tell the systems apart by a column of names."
            )
        label = number_label(new.properties[spec.system_name])
    else:
        spare = (f"{new.label} ({number})" for number in count(2))
        label = next(label for label in chain([new.label], spare) if label not in taken)
    models = [replace(m, labels=(*m.labels[:-1], label)) for m in ask.models if isinstance(m, SystemsModel)]
    return replace(ask, new_system=replace(new, label=label), models=tuple(models))


def _run(
    names: Sequence[str], systems: Systems | None, ask: Ask, point: list[float], cells: dict[str, Any] | None
) -> dict[str, Any]:
    settings, label = dict(zip(names, point, strict=False)), None
    if systems and ask.new_system:
        label = ask.new_system.label
        settings |= {name: ask.new_system.properties.get(name, np.nan) for name in systems.properties}
    elif systems:
        number = int(point[-1])
        label = systems.labels[number]
        for name, values in systems.properties.items():
            settings[name] = float(
                (cells or {}).get(name, np.nan) if np.isnan(values[number]) else values[number]
            )
    return {"settings": settings, "system_label": label, "pool_row": cells}


def _prediction(snapshot: Snapshot, model: Model, ask: Ask) -> dict[str, Any]:
    fit, predicted = snapshot.fit, model.predict(ask.points)
    ids = (
        {known.key: number for known, number in zip(fit.discovery.models, fit.model_ids, strict=True)}
        if fit
        else {}
    )
    return {
        "model": ids.get(model.key),
        "key": model.key,
        "hypothesis": model.hypothesis,
        "display": model.display,
        **{
            name: getattr(predicted, name).tolist() for name in ("value", "prediction_low", "prediction_high")
        },
    }
