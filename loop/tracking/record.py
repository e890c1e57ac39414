"""All that one MLflow run shows. The campaign builds it from the store."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from loop.design.verdicts import Verdict
    from loop.discovery.result import Discovery
    from loop.fitting.measurements import Floats, Measurements
    from loop.fitting.model import Model
    from loop.spec import Spec


@dataclass(frozen=True, eq=False)
class RequestRecord:
    """The request that was made, or is due, from an iteration."""

    id: int
    purpose: str
    region: Mapping[str, tuple[float, float]]
    points: Floats  # like rows of the data's x
    distance: float | None
    systems: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Answer:
    """An earlier request that got measurements since the iteration before."""

    request_id: int
    frozen: Sequence[Model]  # as the request froze them, the leader first
    rows: Measurements  # those that were matched to it
    verdict: Verdict


@dataclass(frozen=True, eq=False)
class IterationRecord:
    uuid: str
    number: int  # 1, 2, ... within the campaign
    finished: datetime  # with a time zone
    version: str  # of eqloop
    revision: int
    seed: int
    spec: Spec
    data: Measurements  # the rows that the iteration read
    discovery: Discovery
    model_ids: Sequence[int | str]  # as `eqloop models` shows them, one for each of discovery.models
    answers: Sequence[Answer] = ()
    state: str | None = None  # None until a plan is made from this iteration
    explanation: Sequence[str] = ()  # the plan's
    request: RequestRecord | None = None
    n_new: int = 0  # the last rows of `data`, which came since the iteration before
    n_retracted: int = 0  # of those that the iteration before read
