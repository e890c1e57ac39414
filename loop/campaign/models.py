"""Models and iterations as people read them, straight from the store."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from loop.campaign.access import Access, log
from loop.campaign.results import Iteration, ModelSummary, ParameterSummary
from loop.errors import CampaignError
from store.campaigns import Record, Transaction
from store.iterations import latest_iteration, model_summaries
from store.schema import iterations, models


def describe_parameters(stored: Iterable[Mapping[str, Any]]) -> tuple[ParameterSummary, ...]:
    return tuple(ParameterSummary(**parameter) for parameter in stored)


def describe_model(model: Record) -> ModelSummary:
    parameters = describe_parameters(model.summary["parameters"])
    return ModelSummary(model.id, model.iteration_id, **model.summary | {"parameters": parameters})


def describe_iteration(transaction: Transaction, iteration: Record) -> Iteration:
    summary = iteration.summary
    return Iteration(
        iteration=iteration.id,
        measurements=iteration.n_measurements,
        leader=describe_model(model_summaries(transaction, iteration.id)[0]),
        rivals=summary["n_rivals"],
        outliers=tuple(summary["outliers"]),
        seed=iteration.seed,
        fits=summary["fits"],
        seconds=summary["seconds"],
        interrupted=summary["interrupted"],
    )


def choose_iteration(transaction: Transaction, number: int | None) -> Record:
    """The iteration with that number, else the current one, with a warning if it is out of date."""
    if number is not None:
        return transaction.get(iterations, number)
    iteration = latest_iteration(transaction)
    if iteration is None:
        raise CampaignError("There are no models yet. Ingest measurements, then run `eqloop iterate`.")
    if iteration.revision != transaction.campaign.revision:
        log.warning("The measurements or the spec have changed since this fit. `eqloop iterate` renews it.")
    return iteration


def iteration_of(transaction: Transaction, model_id: int | None) -> Record:
    """That model's iteration, else the current one."""
    number = None if model_id is None else transaction.get(models, model_id).iteration_id
    return choose_iteration(transaction, number)


def list_models(access: Access, iteration: int | None) -> tuple[ModelSummary, ...]:
    with access.read() as transaction:
        if iteration is None and latest_iteration(transaction) is None:
            return ()
        chosen = choose_iteration(transaction, iteration)
        return tuple(describe_model(model) for model in model_summaries(transaction, chosen.id))
