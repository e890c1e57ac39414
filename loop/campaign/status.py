"""Where a campaign stands, from a few rows of the store."""

from __future__ import annotations

from loop.campaign.access import Access
from loop.campaign.models import describe_iteration
from loop.campaign.results import Status
from loop.design.states import State
from store.campaigns import Record, Transaction, spec_content
from store.iterations import latest_assessment, latest_iteration
from store.requests import open_request_ids, runs_requested
from store.schema import iterations

CONCLUSIONS = (State.CONVERGED, State.UNDECIDABLE)


def current_assessment(transaction: Transaction) -> Record | None:
    """The latest, unless measurements, spec, models or requests have changed since."""
    assessment, iteration, campaign = (
        latest_assessment(transaction),
        latest_iteration(transaction),
        transaction.campaign,
    )
    iteration_id = iteration.id if iteration and iteration.revision == campaign.revision else None
    now = (campaign.revision, campaign.request_revision, iteration_id)
    if assessment and (assessment.revision, assessment.request_revision, assessment.iteration_id) == now:
        return assessment
    return None


def status(access: Access) -> Status:
    with access.read() as transaction:
        current, last = current_assessment(transaction), latest_assessment(transaction)
        state = State(last.state) if last else State.NEEDS_DATA
        if current is None and state in CONCLUSIONS:
            state = State.CONFIRMING  # A conclusion has to be reached again on what stands now.
        stored = latest_iteration(transaction)
        too_few_left = current is not None and current.iteration_id is None
        iteration = describe_iteration(transaction, stored) if stored and not too_few_left else None
        open_ids, spec = open_request_ids(transaction), spec_content(transaction)
        return Status(
            campaign=access.name,
            target=spec["target"]["name"],
            state=state,
            stale=current is None and bool(last or transaction.campaign.n_measurements),
            explanation=tuple(current.explanation) if current else (),
            done=current is not None and current.draft is None and not open_ids,
            measurements=transaction.campaign.n_measurements,
            requested=runs_requested(transaction),
            budget=spec["proposal"].get("budget"),
            iterations=transaction.last_id(iterations),
            leader=iteration.leader if iteration else None,
            rivals=iteration.rivals if iteration else 0,
            outliers=iteration.outliers if iteration else (),
            open_requests=len(open_ids),
            open_request_ids=open_ids,
        )
