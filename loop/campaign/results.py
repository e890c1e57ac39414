"""What a campaign answers with. `to_json` of each is what the command line prints under --json."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from typing import TYPE_CHECKING, Any

from loop.campaign.showing import Plotted, Shown
from loop.design.states import Purpose, State
from store.requests import RequestStatus

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Setup:
    campaign: str
    db: str  # without its password
    created: bool
    campaigns: tuple[str, ...]  # all in the store
    edited: bool
    measurements: int
    superseded: tuple[int, ...]  # requests that the edit forbids


@dataclass(frozen=True)
class ParameterSummary:
    name: str
    value: float
    stderr: float | None
    low: float | None
    high: float | None
    determined: bool


@dataclass(frozen=True)
class ModelSummary(Plotted):
    id: int
    iteration: int
    role: str  # leader, rival or front
    hypothesis: str | None
    equation: str  # SymPy reads it
    display: str  # rounded to what the errors support
    form: str
    size: int
    weight: float
    score: float | None
    rss: float | None
    criteria: Mapping[str, float | None]
    noise: str
    parameters: tuple[ParameterSummary, ...]  # of one that varies between systems, the typical value
    varying: Mapping[str, Sequence[float]]  # each such parameter's least and greatest value
    hidden_properties: int | None  # None without systems


class Models(Plotted, tuple[ModelSummary, ...]):
    """The leader, then its rivals, then the rest of the front."""


@dataclass(frozen=True)
class SystemSummary:
    system: str
    measurements: int  # with none, the parameters are those of a typical system
    properties: Mapping[str, float | None]
    parameters: tuple[ParameterSummary, ...]  # the shared ones too


@dataclass(frozen=True)
class LawSummary:
    """A varying parameter in the known properties."""

    parameter: str
    equation: str
    display: str


@dataclass(frozen=True)
class SystemsReport(Plotted):
    iteration: int
    leader: ModelSummary
    shared: tuple[str, ...]
    varying: tuple[str, ...]
    hidden_properties: int
    systems: tuple[SystemSummary, ...] = field(repr=False)
    laws: tuple[LawSummary, ...]
    composed: bool  # every varying parameter has a law
    equation: str  # in the known properties if composed; else the leader's
    display: str
    notes: tuple[str, ...]
    front: tuple[ModelSummary, ...] = field(repr=False)  # the leader first; criteria has L1, L2 and L


@dataclass(frozen=True)
class Iteration(Plotted):
    iteration: int
    measurements: int
    leader: ModelSummary
    rivals: int
    outliers: tuple[int, ...]  # measurement ids
    seed: int
    fits: int
    seconds: float
    interrupted: bool


@dataclass(frozen=True)
class Run:
    label: str
    settings: Mapping[str, Any]  # as planned; with systems, also the label and the properties
    done: bool
    pool_row: Mapping[str, Any] | None = field(repr=False)  # its other cells, if it came from a pool


@dataclass(frozen=True)
class Request(Plotted):
    id: int
    status: RequestStatus
    status_reason: str | None
    purpose: Purpose
    explanation: tuple[str, ...]
    iteration: int | None
    region: Mapping[str, tuple[float, float]]
    systems: tuple[str, ...]  # those that it has runs for
    new_system: str | None  # the one that has to be made first
    distance: float | None
    runs: tuple[Run, ...] = field(repr=False)
    predictions: Sequence[Mapping[str, Any]] = field(repr=False)  # of each frozen model, at each run
    matched: int
    verdict: Mapping[str, Any] | None

    @property
    def remaining(self) -> tuple[Run, ...]:
        return tuple(run for run in self.runs if not run.done)

    @property
    def points(self) -> pd.DataFrame:
        """The runs that remain, with any system and properties. Rows from a pool have their other cells."""
        import pandas as pd

        rows = [{**run.settings, **(run.pool_row or {})} for run in self.runs]
        return pd.DataFrame(rows)[[not run.done for run in self.runs]].reset_index(drop=True)


class Requests(Shown, tuple[Request, ...]):
    """Oldest first."""


@dataclass(frozen=True)
class Proposal(Plotted):
    state: State
    explanation: tuple[str, ...]
    done: bool
    request: Request | None
    is_new: bool  # False if the request was already open
    superseded: tuple[int, ...]
    iteration: Iteration | None


@dataclass(frozen=True)
class FileReport:
    source: str
    import_id: int | None  # None if it changed nothing
    added: int
    first_measurement: int | None
    duplicates: int
    duplicate_lines: tuple[int, ...]  # the first few
    skipped: int
    filtered: int
    matched: int
    retracted: int
    notes: tuple[str, ...]
    preview: Sequence[Mapping[str, Any]]  # the first rows added, as they were understood


@dataclass(frozen=True)
class Ingestion:
    added: int
    duplicates: int
    skipped: int
    matched: int
    unmatched: int
    retracted: int
    dry_run: bool
    files: tuple[FileReport, ...]
    requests: tuple[Request, ...]  # those whose measurements changed


@dataclass(frozen=True)
class Retraction:
    retracted: tuple[int, ...]
    requests: tuple[Request, ...]  # those whose verdict was worked out again


@dataclass(frozen=True)
class Status(Shown):
    campaign: str
    target: str
    state: State
    stale: bool  # something has changed since the state was worked out
    explanation: tuple[str, ...]
    done: bool
    measurements: int
    requested: int  # what counts against the budget
    budget: int | None
    iterations: int
    leader: ModelSummary | None
    rivals: int
    outliers: tuple[int, ...]
    open_requests: int
    open_request_ids: tuple[int, ...]


@dataclass(frozen=True)
class Round:
    measurements: int  # requested and measured before this round's fit
    travel: float  # of those
    state: State | None  # None for random sampling
    leader: str | None
    error: float  # the leader's rms miss of the law over the ranges, in units of the noise
    matches: bool


@dataclass(frozen=True)
class Rehearsal:
    """One simulated campaign."""

    strategy: str
    seed: int
    state: State | None  # the last
    measurements: int  # requested in all
    travel: float
    matched_after: int | None  # the measurements requested before the leader matched for good
    travel_until_matched: float | None
    same_form: bool  # the last leader matches, and is the law once its constants are refitted
    rounds: tuple[Round, ...] = field(repr=False)


@dataclass(frozen=True)
class StrategySummary:
    strategy: str
    seeds: int
    matched: int
    wrongly_converged: int
    matched_after: float | None  # medians; None unless most seeds matched
    travel_until_matched: float | None


@dataclass(frozen=True)
class Simulation:
    law: str
    noise: str
    noise_source: str
    first_measurements: int
    budget: int  # what each rehearsal may request
    strategies: tuple[StrategySummary, ...]
    rehearsals: tuple[Rehearsal, ...] = field(repr=False)
    plot: str | None = None


@dataclass(frozen=True)
class Export:
    format: str
    media_type: str
    content: str = field(repr=False)
    model: int | None  # whose equation it is
    cells: Mapping[str, str] | None  # where a spreadsheet formula expects each input
    notes: tuple[str, ...]  # what its reader has to know
    path: str | None = None


def to_json(result: Any) -> Any:
    """A result as strict JSON values: a table is a list of rows, and a number that is not finite is null."""
    if isinstance(result, float):  # The cells of a table come first: there may be millions.
        return result if math.isfinite(result) else None
    if result is None or isinstance(result, str | int):
        return result
    if is_dataclass(result):
        content = {entry.name: getattr(result, entry.name) for entry in fields(result)}
        if isinstance(result, Request):
            content["points"] = [run.settings for run in result.remaining]
        return to_json(content)
    if isinstance(result, Mapping):
        return {key: to_json(value) for key, value in result.items()}
    if isinstance(result, list | tuple):
        return [to_json(item) for item in result]
    return to_json(result.to_dict("records")) if hasattr(result, "to_dict") else result
