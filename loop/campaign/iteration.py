"""One search and fit over a snapshot."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, replace
from importlib.metadata import version
from typing import Any

import numpy as np

from loop.campaign.access import Access
from loop.campaign.snapshot import Fit, Snapshot, load_fit
from loop.discovery.discover import discover, rows_needed
from loop.discovery.result import Discovery
from loop.fitting.measurements import Indices, Measurements
from loop.systems.model import SystemsModel
from store.iterations import add_iteration, latest_iteration

Progress = Callable[[float, str], None]


def has_enough_rows(snapshot: Snapshot) -> bool:
    return len(snapshot.data.ids) >= rows_needed(snapshot.spec.names, snapshot.spec.settings())


def search(
    access: Access, snapshot: Snapshot, progress: Progress | None, *, always_store: bool
) -> tuple[Snapshot, Fit]:
    """Searches and stores. Unless `always_store`, another process's fit of this revision is taken instead."""
    settings, campaign, ids = snapshot.spec.settings(), snapshot.campaign, snapshot.data.ids
    # A fresh seed each time, or every iteration would try the same forms.
    settings = replace(settings, seed=(settings.seed + snapshot.n_iterations) % 2**32)
    earlier = snapshot.last_fit.discovery.models if snapshot.last_fit else ()
    data = snapshot.data.measurements
    found = discover(data, settings, earlier=earlier, progress=progress)
    summary = {
        name: getattr(found, name) for name in ("n_rivals", "front_indices", "fits", "seconds", "interrupted")
    }
    counts = np.bincount(data.system, minlength=len(data.systems.labels) if data.systems else 1)
    if isinstance(found.leader, SystemsModel):
        summary["systems"] = _systems_summary(found.leader, data, counts)
    fitted = [(_summary(found, rank, counts), model.to_json()) for rank, model in enumerate(found.models)]
    with access.write() as transaction:
        iteration = latest_iteration(transaction)
        if always_store or iteration is None or iteration.revision != campaign.revision:
            iteration = add_iteration(
                transaction,
                fitted,
                revision=campaign.revision,
                spec_id=campaign.spec_id,
                seed=settings.seed,
                version=version("eqloop"),
                n_measurements=len(ids),
                summary=summary | {"outliers": ids[list(found.outliers)].tolist()},
            )
    with access.read() as transaction:
        fit = load_fit(transaction, iteration, ids)
    return replace(snapshot, last_fit=fit), fit


def _summary(found: Discovery, rank: int, counts: Indices) -> dict[str, Any]:
    """`counts` holds each system's number of rows."""
    model, varying, hidden = found.models[rank], {}, None
    if isinstance(model, SystemsModel):
        columns = zip(model.template.parameters, model.members[counts > 0].T, strict=True)
        varying = {name: [values.min(), values.max()] for name, values in columns if name in model.varying}
        hidden = model.hidden_properties
    shown = ("hypothesis", "equation", "display", "form", "size", "score", "rss", "criteria")
    return {name: getattr(model, name) for name in shown} | {
        "role": found.role(rank),
        "weight": found.weights[rank],
        "noise": model.noise.describe(),
        "parameters": [asdict(parameter) for parameter in model.parameters],
        "varying": varying,
        "hidden_properties": hidden,
    }


def _systems_summary(leader: SystemsModel, data: Measurements, counts: Indices) -> dict[str, Any]:
    assert data.systems
    systems = [
        {
            "system": label,
            "measurements": counts[number],
            "properties": {name: values[number] for name, values in data.systems.properties.items()},
            "parameters": [vars(parameter) for parameter in leader.parameters_of(number)],
        }
        for number, label in enumerate(leader.labels)
    ]
    return {
        "systems": systems,
        "laws": [
            {"parameter": name, "equation": law.equation, "display": law.display}
            for name, law in leader.laws.items()
        ],
        "equation": leader.composed_text(exact=True),
        "display": leader.composed_text(exact=False),
        "notes": leader.notes,
    }
