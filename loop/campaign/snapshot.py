"""One revision of a campaign, read at once so that long computations hold no transaction."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from loop.campaign.access import Access, spec_of
from loop.campaign.data import Data, load_data
from loop.discovery.result import Discovery
from loop.fitting.measurements import Indices
from loop.spec import Spec
from loop.systems.model import model_from_json
from store.campaigns import Record, Transaction
from store.iterations import latest_iteration, models_of
from store.requests import list_requests, runs_by_request
from store.schema import iterations


@dataclass(frozen=True, eq=False)
class Fit:
    """A stored iteration with its models rebuilt."""

    iteration: Record
    discovery: Discovery
    model_ids: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Snapshot:
    campaign: Record
    spec: Spec
    data: Data
    n_iterations: int
    last_fit: Fit | None  # None also where an edit has changed the variables or added systems since
    requests: Sequence[Record]
    runs: Mapping[int, Sequence[Record]]  # by request

    @property
    def fit(self) -> Fit | None:
        """The last fit, if it saw exactly this revision."""
        current = self.last_fit and self.last_fit.iteration.revision == self.campaign.revision
        return self.last_fit if current else None


def take_snapshot(access: Access) -> Snapshot:
    with access.read() as transaction:
        spec, iteration = spec_of(transaction), latest_iteration(transaction)
        data, requests = load_data(transaction, spec), list_requests(transaction)
        fit = None
        then = spec_of(transaction, iteration.spec_id) if iteration else spec
        if iteration and (then.names, then.system_name) == (spec.names, spec.system_name):
            fit = load_fit(transaction, iteration, data.ids)
        runs = runs_by_request(transaction, 1, len(requests))
        return Snapshot(
            transaction.campaign, spec, data, transaction.last_id(iterations), fit, requests, runs
        )


def load_fit(transaction: Transaction, iteration: Record, ids: Indices) -> Fit:
    """`ids` are the measurements among which its outliers are to be found."""
    stored, summary = models_of(transaction, iteration.id), iteration.summary
    discovery = Discovery(
        models=tuple(model_from_json(model.content) for model in stored),
        weights=tuple(model.summary["weight"] for model in stored),
        n_rivals=summary["n_rivals"],
        front_indices=tuple(summary["front_indices"]),
        outliers=tuple(np.flatnonzero(np.isin(ids, summary["outliers"])).tolist()),
        fits=summary["fits"],
        seconds=summary["seconds"],
        interrupted=summary["interrupted"],
    )
    return Fit(iteration, discovery, tuple(model.id for model in stored))
