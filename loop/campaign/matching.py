"""Which request, and which of its runs, each new measurement answers."""

from __future__ import annotations

import numpy as np

from loop.campaign.data import identity
from loop.campaign.requests import parse_run_label
from loop.campaign.wording import LISTED, listed
from loop.design.matching import inside
from loop.errors import CampaignError
from loop.fitting.measurements import Floats, Indices
from loop.spec import Spec
from loop.tables.grid import quote
from store.campaigns import Record, Transaction
from store.duplicates import row_codes
from store.equality import pair_up
from store.measurements import Batch, load, spread_over
from store.requests import RequestStatus, list_requests, remaining_runs, run_counts, runs_of
from store.schema import measurements, requests

MAX_CANDIDATES = 5000  # rows weighed against one request's runs
SPANNING_ROWS = 2000  # enough to tell the span of a variable with no range, by which a region is padded


def match(transaction: Transaction, spec: Spec, new: Batch, replaced: Batch) -> tuple[Batch, list[str]]:
    """The rows with their `request_id` and `run_number`, and what to tell the user."""
    links = np.full((len(new), 2), np.nan)
    sizes, count = run_counts(transaction), len(spec.names)
    placed = new.narrowed(count)
    foreign = []
    for row, label in new.columns["run_label"].dropna().items():
        request_id, number = parse_run_label(label)
        if 1 <= number <= sizes.get(request_id, 0):
            links[row] = request_id, number
        else:
            foreign.append(label)

    # A corrected reading answers what the wrong one answered.
    partners = np.full(len(new), -1)
    if len(replaced):
        partners = pair_up(*row_codes(placed, replaced.narrowed(count), identity(spec)))
    corrected = (partners >= 0) & np.isnan(links[:, 0])
    links[corrected] = replaced.columns[["request_id", "run_number"]].to_numpy()[partners[corrected]]

    waiting = list_requests(transaction, RequestStatus.OPEN)
    if waiting and np.isnan(links[:, 0]).any():
        stored = load(transaction, spec.names, [], spread_over(transaction, SPANNING_ROWS))
        space = spec.space(np.concatenate([stored.settings, placed.settings]))
        held = [inside(request.region, space, placed.settings) for request in waiting]
        for request, rows in zip(waiting, held, strict=True):
            if spec.systems:
                systems = {run.system_label for run in runs_of(transaction, request.id)}
                rows &= new.columns["system_label"].isin(systems).to_numpy()
            _fill_runs(
                transaction, spec, request, placed, np.flatnonzero(rows & np.isnan(links[:, 0])), links
            )
        # Only now, so that one request's surplus is not another's missing runs.
        for request, rows in zip(waiting, held, strict=True):
            links[rows & np.isnan(links[:, 0]), 0] = request.id

    notes = (
        [f"This campaign never asked for {listed('run', foreign)}, so the labels were not used."]
        if foreign
        else []
    )
    return Batch(new.settings, new.columns.assign(request_id=links[:, 0], run_number=links[:, 1])), notes


def check_systems(transaction: Transaction, source: str, new: Batch) -> list[str]:
    """Notes on runs that were made in another system. One that nobody knows is likelier a mistyped name."""
    notes, labelled = [], new.columns.dropna(subset=["run_label", "run_number"])
    for number, rows in labelled.groupby("request_id"):
        request = transaction.get(requests, int(number))
        if request.new_system or not request.system_name:  # The lab may name what it has made.
            continue
        planned = runs_of(transaction, request.id)
        for row in rows.itertuples():
            if row.system_label == (asked := planned[int(row.run_number) - 1].system_label):
                continue
            differs = f"{row.run_label} was asked of system {quote(asked)}, not {quote(row.system_label)}"
            measured = transaction.select(measurements).where(measurements.c.system_label == row.system_label)
            if row.system_label not in {run.system_label for run in planned} and not transaction.first(
                measured
            ):
                raise CampaignError(
                    f"{source}, line {row.line}: {differs}, which is new. Nothing was stored. Correct the "
                    "name or, if it is a new system, clear the row's run label."
                )
            notes.append(f"{differs}. It was stored as written.")
    return notes[:LISTED]


def _fill_runs(
    transaction: Transaction, spec: Spec, request: Record, new: Batch, rows: Indices, links: Floats
) -> None:
    """Pairs unlabelled rows with the runs still to do in their system, as closely as they can be."""
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist

    taken = set(links[links[:, 0] == request.id, 1])
    runs = [run for run in remaining_runs(transaction, request.id) if run.number not in taken]
    if not runs or not len(rows):
        return
    rows, x = rows[:MAX_CANDIDATES], new.settings
    planned = np.array([[run.settings[name] for name in spec.names] for run in runs])
    spans = np.ptp(np.concatenate([planned, x[rows]]), axis=0)
    spans[spans == 0] = 1.0
    distance = cdist(planned / spans, x[rows] / spans)
    wanted = np.array([run.system_label for run in runs], dtype=object)
    apart = wanted[:, None] != new.columns["system_label"].to_numpy()[rows]
    forbidding = len(runs) * distance.max() + 1  # More than any pairing within the systems comes to.
    for run, row in zip(*linear_sum_assignment(np.where(apart, forbidding, distance)), strict=True):
        if not apart[run, row]:
            links[rows[row]] = request.id, runs[run].number
