"""What the worker process does for the server. The server names these; it need not load the search."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from loop.campaign import proposal
from loop.campaign.access import Access
from loop.campaign.campaign import Campaign
from loop.campaign.models import describe_iteration
from loop.campaign.results import Iteration, to_json
from loop.campaign.retries import Receipt, Reply, once
from loop.campaign.status import current_assessment
from store.schema import iterations, requests

if TYPE_CHECKING:
    from loop.tables.sources import Upload


def warm_up(_access: Access) -> None:
    """Loads what the first search would wait for."""
    import loop.campaign.assessment
    import loop.campaign.iteration  # noqa: F401
    from loop.search.workers import load_kernels

    load_kernels()


def refresh(access: Access) -> Iteration | None:
    """Writes nothing if a proposal or an earlier try got there first."""
    with access.read() as transaction:
        if (assessment := current_assessment(transaction)) and assessment.iteration_id:
            return describe_iteration(transaction, transaction.get(iterations, assessment.iteration_id))
    return proposal.refresh(access)


def iterate(access: Access, receipt: Receipt | None, again: bool) -> Reply:
    if again:
        return once(access, receipt, _search_again, adds_to=iterations)
    # Refreshing twice changes nothing, so its writes need not wait for the reply.
    return once(access, receipt, lambda _holding: refresh(access))


def propose(
    access: Access, receipt: Receipt | None, another: bool, pool: Upload | None, reading: Mapping[str, Any]
) -> Reply:
    act = partial(proposal.propose, progress=None, another=another, pool=pool, reading=reading)
    return once(access, receipt, act, adds_to=requests)


def export(access: Access, choices: Mapping[str, Any]) -> Any:
    return to_json(Campaign(access).exported(**choices))


def _search_again(access: Access) -> Iteration:
    from loop.campaign.iteration import search
    from loop.campaign.snapshot import take_snapshot

    _, fit = search(access, take_snapshot(access), None, always_store=True)
    with access.read() as transaction:
        return describe_iteration(transaction, fit.iteration)
