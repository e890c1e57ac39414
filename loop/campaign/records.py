"""An iteration as MLflow shows it, rebuilt from the store alone."""

from __future__ import annotations

from datetime import UTC

from loop.campaign.access import Access, spec_of
from loop.campaign.data import load_data, planned_points
from loop.campaign.snapshot import load_fit
from loop.campaign.verdicts import answering_rows, models_to_judge
from loop.design.verdicts import judge
from loop.fitting.measurements import Measurements
from loop.spec import Spec
from loop.tracking.record import Answer, IterationRecord, RequestRecord
from store.campaigns import Record, Transaction
from store.iterations import requests_answered_before
from store.requests import runs_of
from store.schema import assessments, iterations, requests


def build_record(access: Access, outcome: Record) -> IterationRecord:
    """`outcome` is one of `iteration_outcomes`."""
    with access.read() as transaction:
        iteration = transaction.get(iterations, outcome.id)
        spec = spec_of(transaction, iteration.spec_id)
        data = load_data(transaction, spec, revision=iteration.revision)
        fit = load_fit(transaction, iteration, data.ids)
        assessment = transaction.get(assessments, outcome.assessment_id) if outcome.assessment_id else None
        request = transaction.get(requests, outcome.request_id) if outcome.request_id else None
        told = request or assessment
        finished = iteration.created_at
        return IterationRecord(
            uuid=iteration.uuid,
            number=iteration.id,
            finished=finished if finished.tzinfo else finished.replace(tzinfo=UTC),  # SQLite keeps no zone.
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
            request=_request(transaction, request, data.measurements) if request else None,
        )


def _request(transaction: Transaction, request: Record, data: Measurements) -> RequestRecord:
    runs = runs_of(transaction, request.id)
    points = planned_points(runs, request.variables, data)
    systems = tuple(dict.fromkeys(run.system_label for run in runs if run.system_label))
    region = {name: (low, high) for name, (low, high) in request.region.items()}
    return RequestRecord(request.id, request.purpose, region, points, request.distance, systems)


def _answers(transaction: Transaction, spec: Spec, iteration: Record) -> list[Answer]:
    """Judged on the rows that stood then: the stored verdict moves on with late rows and retractions."""
    answers = []
    for number in requests_answered_before(transaction, iteration):
        request = transaction.get(requests, number)
        rows = answering_rows(transaction, spec, request, iteration.revision)
        if frozen := models_to_judge(request, rows):
            answers.append(Answer(number, frozen, rows.measurements, judge(frozen, rows.measurements)))
    return answers
