"""What an edit of the spec does to the measurements and requests that exist."""

from __future__ import annotations

import numpy as np

from loop.campaign.access import spec_of
from loop.campaign.data import load_data, planned_points
from loop.campaign.properties import first_clash, properties_of
from loop.campaign.refilling import refill, roles_of
from loop.campaign.requests import asks_as
from loop.design.space import Space
from loop.errors import SpecError
from loop.spec import Spec, check_edit
from store.campaigns import Record, Transaction, add_spec
from store.measurements import list_imports, load, standing
from store.requests import RequestStatus, change_request, list_requests, remaining_runs
from store.schema import specs


def apply_edit(transaction: Transaction, old: Spec, new: Spec) -> list[int]:
    """Stores the new spec, and gives the ids of the requests that it supersedes."""
    sources = list_imports(transaction)
    if sources:
        # Every spec since the first import counts: a variable that was removed may be coming back.
        before = transaction.all(transaction.select(specs).where(specs.c.revision < sources[0].revision))
        for spec_id in range(transaction.campaign.spec_id, len(before) - 1, -1):
            check_edit(spec_of(transaction, spec_id), new)
    promoted = set(new.names) & set(old.properties)  # As a variable, it may no longer be empty.
    for source in sources:
        added = set(new.recorded) - set(source.variables) or promoted
        if source.n_measurements and (added or roles_of(old) != roles_of(new)):
            refill(transaction, source, old, new)
    if transaction.campaign.n_measurements and (fresh := set(new.properties) - set(old.properties)):
        _check_properties(transaction, new, fresh)
    add_spec(transaction, new.to_json())
    forbidden = [
        request.id
        for request in list_requests(transaction, RequestStatus.OPEN)
        if _forbids(transaction, old, new, request)
    ]
    for number in forbidden:
        reason = "an edit of the spec forbids it"
        change_request(transaction, number, status=RequestStatus.SUPERSEDED, status_reason=reason)
    return forbidden


def _check_properties(transaction: Transaction, spec: Spec, fresh: set[str]) -> None:
    stored = load(transaction, spec.recorded, ["system_label"], standing(transaction.campaign.revision))
    table = properties_of(stored, spec)
    if clash := first_clash(table):
        number, earlier = stored.columns["id"].iloc[list(clash[:2])]
        raise SpecError(
            f"The edit cannot be applied to measurement {number}: {clash[2]} in measurement {earlier}. "
            "What changes within a system is a variable, not a property."
        )
    if absent := sorted(name for name in fresh if table[name].isna().all()):
        raise SpecError(
            f"No stored row has a value in a column '{spec.header(absent[0])}' for the new property. Correct "
            "the header, or first ingest a file that has the column."
        )


def _forbids(transaction: Transaction, old: Spec, new: Spec, request: Record) -> bool:
    if not asks_as(request, new):
        return True
    runs = remaining_runs(transaction, request.id)
    if (
        old.systems
        and new.systems
        and not request.n_matched
        and _forbids_system(transaction, old, new, request)
    ):
        return True
    limits = [
        spec.model_dump(include={"variables": True, "proposal": {"constraints", "max_step"}})
        for spec in (old, new)
    ]
    if limits[0] == limits[1]:
        return False
    points = np.array([[run.settings[name] for name in new.names] for run in runs])
    too_far = new.proposal.max_step is not None and (request.distance or 0) > new.proposal.max_step
    x = load_data(transaction, new).measurements.x
    return too_far or not new.space(x if len(x) else points).allows(points).all()


def _forbids_system(transaction: Transaction, old: Spec, new: Spec, request: Record) -> bool:
    """Whether it needs a system that has no measurements, and can no longer be asked for or made."""
    if old.systems == new.systems and old.variables == new.variables:
        return False
    data, runs = load_data(transaction, new).measurements, remaining_runs(transaction, request.id)
    assert data.systems
    if not request.new_system:
        return not {run.system_label for run in runs} <= set(data.systems.labels)
    ordered = {name: value for name, value in runs[0].settings.items() if name in old.properties}
    ordered = {name: value for name, value in ordered.items() if value is not None}
    known = {name: values for name, values in data.systems.properties.items() if name in ordered}
    choices = Space(new.space(planned_points(runs, new.names, data), known).properties)
    if set(choices.names) != set(ordered):
        return True
    return not choices.allows(np.array([[ordered[name] for name in choices.names]])).all()
