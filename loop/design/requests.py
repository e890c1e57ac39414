"""What the planner is told about earlier requests, and what it answers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from loop.design.states import Purpose, State

if TYPE_CHECKING:
    from loop.design.verdicts import Verdict
    from loop.fitting.measurements import Floats, Indices
    from loop.fitting.model import Model

Region = Mapping[str, tuple[float, float]]


@dataclass(frozen=True)
class NewSystem:
    label: str
    properties: Mapping[str, float]


@dataclass(frozen=True, eq=False)
class PastRequest:
    purpose: Purpose
    status: str  # open, fulfilled, cancelled, infeasible or superseded
    points: Floats  # (n_runs, n_variables) as planned
    region: Region
    rows: Indices  # its matched measurements, as indices into the data
    leader_key: str | None  # the form that led when it was made
    verdict: Verdict | None
    new_system: NewSystem | None = None


def runs_requested(history: Sequence[PastRequest]) -> int:
    """What counts against the budget. A request that was given up costs only what was measured."""
    return sum(len(each.points if each.status in ("open", "fulfilled") else each.rows) for each in history)


@dataclass(frozen=True, eq=False)
class Ask:
    purpose: Purpose
    points: Floats  # (n_runs, n_variables) in the order to run them
    region: Region
    distance: float  # of the furthest run from the data, as a share of the ranges
    models: tuple[Model, ...]  # to freeze, the leader first; empty before anything is fitted
    pool_rows: Indices | None = None  # each point's row in the pool
    new_system: NewSystem | None = None  # if the runs are for a system to make, whose number follows the last


@dataclass(frozen=True, eq=False)
class Plan:
    state: State
    explanation: tuple[str, ...]
    ask: Ask | None  # None when no request is due
