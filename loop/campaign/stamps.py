"""What each iteration's run in MLflow depends on, read without loading models or rows."""

from __future__ import annotations

from loop.campaign.status import current_assessment
from loop.tracking.history import digest
from store.campaigns import Record, Transaction
from store.requests import open_request_ids
from store.schema import assessments, iterations, requests


def due_request(transaction: Transaction) -> tuple[int, Record] | None:
    """The number of the request that `propose` would now make, and the assessment that holds its draft."""
    assessment = current_assessment(transaction)
    if assessment is None or assessment.draft is None or open_request_ids(transaction):
        return None
    return transaction.last_id(requests) + 1, assessment


def stamps_of(transaction: Transaction) -> dict[str, str]:
    """By UUID, oldest first. A run shows the request that is due, so making that request changes no stamp."""
    a, r, i = assessments.c, requests.c, iterations.c
    query = transaction.select(
        assessments, a.id, a.iteration_id, a.state, a.explanation, a.draft.is_not(None)
    )
    told, drafts = {}, {}
    for number, iteration, state, explanation, has_draft in transaction.all(query.order_by(a.id)):
        told[iteration] = (state, explanation)
        if has_draft:
            drafts[iteration] = number
    query = transaction.select(requests, r.iteration_id, r.id).order_by(r.id)
    asked = {request.iteration_id: request.id for request in transaction.all(query)}
    if due := due_request(transaction):
        asked[due[1].iteration_id] = due[0]
    return {
        uuid: digest(str([told.get(number), drafts.get(number), asked.get(number)]))
        for number, uuid in transaction.all(transaction.select(iterations, i.id, i.uuid).order_by(i.id))
    }
