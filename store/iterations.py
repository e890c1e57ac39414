"""Iterations, their models, and the assessments that say where a campaign stands."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any
from uuid import uuid4

from sqlalchemy import ScalarSelect, Table, func

from store.campaigns import Record, Transaction
from store.schema import assessments, iterations, measurements, models, requests


def add_iteration(transaction: Transaction, fitted: Sequence[tuple[Any, Any]], **values: Any) -> Record:
    """`fitted` holds each model's summary and content, the leader first."""
    number = transaction.add(iterations, uuid=str(uuid4()), **values)
    for summary, content in fitted:
        transaction.add(models, iteration_id=number, summary=summary, content=content)
    return transaction.get(iterations, number)


def latest_iteration(transaction: Transaction) -> Record | None:
    """The one on the highest revision, which need not be the last to finish."""
    order = (iterations.c.revision.desc(), iterations.c.id.desc())
    return transaction.first(transaction.select(iterations).order_by(*order))


def models_of(transaction: Transaction, iteration_id: int) -> Sequence[Record]:
    query = transaction.select(models).where(models.c.iteration_id == iteration_id)
    return sorted(transaction.all(query), key=lambda model: model.id)  # ORDER BY would mislead SQLite.


def model_summaries(transaction: Transaction, iteration_id: int) -> Sequence[Record]:
    """Without the content, which grows with the number of systems."""
    query = transaction.select(models, models.c.id, models.c.iteration_id, models.c.summary)
    return sorted(transaction.all(query.where(models.c.iteration_id == iteration_id)), key=lambda m: m.id)


def add_assessment(transaction: Transaction, **values: Any) -> Record:
    return transaction.get(assessments, transaction.add(assessments, **values))


def latest_assessment(transaction: Transaction) -> Record | None:
    return transaction.first(transaction.select(assessments).order_by(assessments.c.id.desc()))


def iteration_outcomes(transaction: Transaction) -> Sequence[Record]:
    """Each iteration's `id` and `uuid`, with the `assessment_id` and `request_id` last made from it."""

    def last(table: Table) -> ScalarSelect[Any]:
        query = transaction.select(table, func.max(table.c.id)).where(table.c.iteration_id == iterations.c.id)
        return query.scalar_subquery()

    made = (last(assessments).label("assessment_id"), last(requests).label("request_id"))
    query = transaction.select(iterations, iterations.c.id, iterations.c.uuid, *made)
    return transaction.all(query.order_by(iterations.c.id))


def requests_answered_before(transaction: Transaction, iteration: Record) -> list[int]:
    """The requests that got measurements between the iteration before and this one."""
    earlier = transaction.select(iterations, func.max(iterations.c.revision)).where(
        iterations.c.id < iteration.id, iterations.c.revision <= iteration.revision
    )
    since = transaction.connection.scalar(earlier) or 0
    query = transaction.select(measurements, measurements.c.request_id).where(
        measurements.c.request_id.is_not(None),
        measurements.c.added_revision.between(since + 1, iteration.revision),
    )
    return sorted(row.request_id for row in transaction.all(query.distinct()))
