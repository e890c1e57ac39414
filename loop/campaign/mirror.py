"""Showing MLflow what the store holds. Called only after a commit."""

from __future__ import annotations

from loop.campaign.access import Access, log, spec_of
from loop.tracking.history import History, digest, locate
from store.campaigns import Transaction, mark_mirrored
from store.iterations import iteration_outcomes


def history_of(access: Access, transaction: Transaction) -> History:
    return locate(spec_of(transaction), transaction.campaign.uuid, access.database.address.path)


def mirror(access: Access, *, verify: bool = False) -> None:
    """Sends what is new or was missed. `verify` asks MLflow even where it should have everything."""
    with access.read() as transaction:
        if not (verify or spec_of(transaction).tracking.enabled):
            return
        history, last_sent = history_of(access, transaction), transaction.campaign.mirrored
        outcomes = {outcome.uuid: outcome for outcome in iteration_outcomes(transaction)}
    stamps = {uuid: f"{outcome.assessment_id}/{outcome.request_id}" for uuid, outcome in outcomes.items()}
    content = digest(f"{history.shown} {stamps}")
    if not stamps or (content == last_sent and not verify):
        return

    from loop.campaign.records import build_record
    from loop.tracking.mirror import sync

    delivery = sync(history, stamps, lambda uuid: build_record(access, outcomes[uuid]))
    if delivery.problem:
        log.warning("%s", delivery.problem)
    else:
        with access.write() as transaction:
            mark_mirrored(transaction, content)
