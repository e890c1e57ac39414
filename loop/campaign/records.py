"""An iteration as MLflow shows it, rebuilt from the store alone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

from sqlalchemy import func

from loop.campaign.access import Access, spec_of
from loop.campaign.data import Data, load_data, planned_points
from loop.campaign.snapshot import load_fit
from loop.campaign.stamps import due_request
from loop.campaign.verdicts import answering_rows, models_to_judge
from loop.design.verdicts import judge
from loop.fitting.measurements import Measurements
from loop.spec import Spec
from loop.tracking.record import Answer, IterationRecord, RequestRecord
from store.campaigns import Record, Transaction
from store.iterations import iteration_outcomes, requests_answered_before
from store.requests import runs_of
from store.schema import assessments, imports, in_utc, iterations, requests


def build_record(
    access: Access, number: int, request_id: int | None = None, assessment_id: int | None = None
) -> IterationRecord:
    """That iteration, with a request and a state that were made from it."""
    with access.read() as transaction:
        iteration = transaction.get(iterations, number)
        spec = spec_of(transaction, iteration.spec_id)
        data = load_data(transaction, spec, revision=iteration.revision)
        fit = load_fit(transaction, iteration, data.ids)
        assessment = transaction.get(assessments, assessment_id) if assessment_id else None
        request = transaction.get(requests, request_id) if request_id else None
        told = request or assessment
        asked = _request(request, runs_of(transaction, request.id), data.measurements) if request else None
        n_new, n_retracted = _changes(transaction, iteration, data)
        return IterationRecord(
            uuid=iteration.uuid,
            number=iteration.id,
            finished=in_utc(iteration.created_at),
            version=iteration.version,
            revision=iteration.revision,
            seed=iteration.seed,
            spec=spec,
            data=data.measurements,
            discovery=fit.discovery,
            model_ids=fit.model_ids,
            answers=_answers(transaction, spec, iteration),
            state=assessment.state if assessment else None,
            explanation=told.explanation if told else (),
            request=asked,
            n_new=n_new,
            n_retracted=n_retracted,
        )


def shown_record(access: Access, uuid: str) -> IterationRecord:
    """With the request that is due, if it has not been made yet. Making it then costs MLflow nothing."""
    with access.read() as transaction:
        outcome = next(outcome for outcome in iteration_outcomes(transaction) if outcome.uuid == uuid)
        due = due_request(transaction)
    record = build_record(access, outcome.id, outcome.request_id, outcome.assessment_id)
    if due is None or due[1].iteration_id != record.number:
        return record
    draft = SimpleNamespace(id=due[0], **due[1].draft)
    request = _request(draft, [SimpleNamespace(**run) for run in draft.planned], record.data)
    return replace(record, request=request, explanation=draft.explanation)


def _request(request: Any, runs: Sequence[Any], data: Measurements) -> RequestRecord:
    """From the store's rows, or a draft with the same fields."""
    points = planned_points(runs, request.variables, data)
    systems = tuple(dict.fromkeys(run.system_label for run in runs if run.system_label))
    region = {name: (low, high) for name, (low, high) in request.region.items()}
    return RequestRecord(request.id, request.purpose, region, points, request.distance, systems)


def _changes(transaction: Transaction, iteration: Record, data: Data) -> tuple[int, int]:
    """How many rows came since the iteration before, and how many of its rows were retracted."""
    if iteration.id == 1:
        return 0, 0
    before = transaction.get(iterations, iteration.id - 1)
    since = imports.c.revision > before.revision
    query = transaction.select(imports, func.min(imports.c.first_measurement)).where(since)
    first = transaction.connection.scalar(query.where(imports.c.n_measurements > 0))
    n_new = 0 if first is None else int((data.ids >= first).sum())
    in_order = before.revision <= iteration.revision
    return n_new, (before.n_measurements + n_new - len(data.ids)) * in_order


def _answers(transaction: Transaction, spec: Spec, iteration: Record) -> list[Answer]:
    """Judged on the rows that stood then: the stored verdict moves on with late rows and retractions."""
    answers = []
    for number in requests_answered_before(transaction, iteration):
        request = transaction.get(requests, number)
        rows = answering_rows(transaction, spec, request, iteration.revision)
        if frozen := models_to_judge(request, rows):
            answers.append(Answer(number, frozen, rows.measurements, judge(frozen, rows.measurements)))
    return answers
