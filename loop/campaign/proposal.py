"""Turning the loop: iterating, and giving the request that is due."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from loop.campaign.access import Access, log
from loop.campaign.models import describe_iteration
from loop.campaign.requests import find_request
from loop.campaign.results import Iteration, Proposal
from loop.campaign.status import current_assessment
from loop.design.states import State
from loop.errors import DesignError
from store.campaigns import Record, Transaction
from store.iterations import add_assessment
from store.requests import add_request, open_request_ids
from store.schema import iterations

if TYPE_CHECKING:
    from loop.campaign.iteration import Progress
    from loop.campaign.snapshot import Fit, Snapshot


def iterate(access: Access, progress: Progress | None) -> Iteration:
    """Searches, even if nothing has changed."""
    from loop.campaign.iteration import search
    from loop.campaign.snapshot import take_snapshot

    return _conclude(access, *search(access, take_snapshot(access), progress, always_store=True))


def refresh(access: Access) -> Iteration | None:
    """Searches only if the models are behind. None if the measurements are too few."""
    from loop.campaign.iteration import has_enough_rows, search
    from loop.campaign.snapshot import take_snapshot

    snapshot = take_snapshot(access)
    if snapshot.fit:
        return _conclude(access, snapshot, snapshot.fit)
    if not has_enough_rows(snapshot):
        return None
    return _conclude(access, *search(access, snapshot, None, always_store=False))


def propose(
    access: Access, progress: Progress | None, *, another: bool, pool: Any, reading: Mapping[str, Any]
) -> Proposal:
    while True:  # Again only if another process changed the requests or the spec meanwhile.
        proposal = current_proposal(access, another=another, has_pool=pool is not None)
        if proposal := proposal or _plan_afresh(access, progress, another, pool, reading):
            return proposal


def current_proposal(access: Access, *, another: bool, has_pool: bool) -> Proposal | None:
    """The answer that the stored assessment gives, or None where the planner has to be asked."""
    with access.read() as transaction:  # Asking again changes nothing, so it waits for no writer.
        assessment = _usable_assessment(transaction, another, has_pool)
        if assessment is None:
            return None
        if assessment.draft is None or open_request_ids(transaction):
            return _answer(transaction, assessment, another, has_pool)
    with access.write() as transaction:
        assessment = _usable_assessment(transaction, another, has_pool)
        return _answer(transaction, assessment, another, has_pool) if assessment else None


def _usable_assessment(transaction: Transaction, another: bool, has_pool: bool) -> Record | None:
    assessment = current_assessment(transaction)
    if open_request_ids(transaction):
        return None if another else assessment
    return None if has_pool or (assessment and assessment.from_pool) else assessment


def _conclude(access: Access, snapshot: Snapshot, fit: Fit) -> Iteration:
    """Works out the state too, so that `status` and the next `propose` need not."""
    from loop.campaign.assessment import assess, keep, still_holds, supersede

    try:
        assessment = assess(snapshot)
    except DesignError as error:
        log.warning("The models are stored, but no request can be made. %s", error)
    else:
        with access.write() as transaction:
            if still_holds(transaction, snapshot):
                supersede(transaction, assessment)
                keep(transaction, snapshot, assessment)
    with access.read() as transaction:
        return describe_iteration(transaction, fit.iteration)


def _plan_afresh(
    access: Access, progress: Progress | None, another: bool, pool: Any, reading: Mapping[str, Any]
) -> Proposal | None:
    from loop.campaign.assessment import assess, keep, still_holds, supersede
    from loop.campaign.iteration import has_enough_rows, search
    from loop.campaign.pool import read_pool
    from loop.campaign.snapshot import take_snapshot

    snapshot = take_snapshot(access)
    candidates = None if pool is None else read_pool(access, snapshot.spec, pool, reading)
    if snapshot.fit is None and has_enough_rows(snapshot):
        snapshot, _ = search(access, snapshot, progress, always_store=False)
    assessment = assess(snapshot, candidates)
    with access.write() as transaction:
        if not still_holds(transaction, snapshot):
            return None
        supersede(transaction, assessment)
        kept = keep(transaction, snapshot, assessment)
        return _answer(transaction, kept, another, pool is not None, tuple(assessment.outdated))


def _answer(
    transaction: Transaction,
    assessment: Record,
    another: bool,
    has_pool: bool,
    superseded: tuple[int, ...] = (),
) -> Proposal:
    waiting = open_request_ids(transaction)
    is_new = assessment.draft is not None and (another or not waiting)
    number = _issue(transaction, assessment) if is_new else waiting[0] if waiting else None
    request = None if number is None else find_request(transaction, number)
    if another and waiting and not is_new:
        log.warning("No further request is due, so this is the one that is already open.")
    if has_pool and request and request.runs[0].pool_row is None:
        log.warning(
            "Request %s is still open, and is not from a pool. To pick from the pool, cancel it "
            "or add --another.",
            request.id,
        )
    iteration = transaction.get(iterations, assessment.iteration_id) if assessment.iteration_id else None
    return Proposal(
        state=State(assessment.state),
        explanation=request.explanation if request and is_new else tuple(assessment.explanation),
        done=request is None,
        request=request,
        is_new=is_new,
        superseded=superseded,
        iteration=describe_iteration(transaction, iteration) if iteration else None,
    )


def _issue(transaction: Transaction, assessment: Record) -> int:
    """Makes the draft a request. The state stays as it was assessed, with that request now open."""
    basis = {name: getattr(assessment, name) for name in ("iteration_id", "revision")}
    number = add_request(transaction, **assessment.draft, **basis)
    add_assessment(
        transaction,
        **basis,
        state=assessment.state,
        explanation=assessment.explanation,
        from_pool=assessment.from_pool,
        request_revision=transaction.campaign.request_revision,
    )
    return number
