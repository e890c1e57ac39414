"""One search and fit over a snapshot."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, replace
from importlib.metadata import version
from typing import Any

from loop.campaign.access import Access
from loop.campaign.snapshot import Fit, Snapshot, load_fit
from loop.discovery.discover import discover, rows_needed
from loop.discovery.result import Discovery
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
    found = discover(snapshot.data.measurements, settings, earlier=earlier, progress=progress)
    summary = {
        name: getattr(found, name) for name in ("n_rivals", "front_indices", "fits", "seconds", "interrupted")
    }
    fitted = [(_summary(found, rank), model.to_json()) for rank, model in enumerate(found.models)]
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


def _summary(found: Discovery, rank: int) -> dict[str, Any]:
    model = found.models[rank]
    shown = ("hypothesis", "equation", "display", "form", "size", "score", "rss", "criteria")
    return {name: getattr(model, name) for name in shown} | {
        "role": "leader" if rank == 0 else "rival" if rank <= found.n_rivals else "front",
        "weight": found.weights[rank],
        "noise": model.noise.describe(),
        "parameters": [asdict(parameter) for parameter in model.parameters],
    }
