"""The sections of a spec, each checked by itself."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from loop.design.policy import STRATEGIES, Policy
from loop.discovery.settings import CRITERIA, FUNCTIONS, NOISES, Settings
from loop.equations.spelling import require
from loop.spec.fields import (
    DISTINCT,
    MAX_TEXT,
    Bounds,
    Label,
    Name,
    Number,
    Positive,
    Range,
    Text,
    Unit,
    Whole,
    not_boolean,
    one_of,
)

MAX_VARIABLES = 100
MAX_HYPOTHESES = 100
MAX_BATCH = 1000
MAX_NAMED_SYSTEMS = 10_000


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, str_strip_whitespace=True, ser_json_inf_nan="strings")

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, content: Any) -> Any:
        for key in map(str, content) if isinstance(content, Mapping) else ():
            if key not in cls.model_fields and key in _HOMES:
                raise ValueError(f"the key '{key}' does not go here. It belongs {_HOMES[key]}")
            require(key, cls.model_fields, "a known key")
        return content


class TargetSpec(Section):
    name: Name
    unit: Unit = None
    column: Text | None = None
    sigma: float | str | None = None  # a standard deviation, or the header of a column of them
    noise: Annotated[str, one_of(NOISES)] = "auto"
    group: Text | None = None

    @field_validator("sigma", mode="before")
    @classmethod
    def _sigma(cls, sigma: Any) -> Any:
        try:
            if 0 < float(not_boolean(sigma)) < math.inf:
                return float(sigma)
        except (TypeError, ValueError, OverflowError):
            if sigma is None or (isinstance(sigma, str) and sigma.strip()):
                return sigma
        raise ValueError(f"it must be a number above zero or a column's header, not {sigma!r}")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.sigma is not None and self.noise != "auto":
            raise ValueError(f'sigma gives the noise, and noise = "{self.noise}" would learn it. Keep one')
        return self


class VariableSpec(Section):
    range: Range | None = None
    unit: Unit = None
    column: Text | None = None
    scale: Annotated[str, one_of(("linear", "log"))] = "linear"
    step: Positive | None = None
    values: Annotated[tuple[Number, ...], Field(min_length=1)] | None = None
    cost: Positive = 1.0
    controllable: bool = True
    default: Number | None = None  # for rows from before this variable was recorded

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.values and self.step:
            raise ValueError("step and values both say what can be set. Keep one")
        if self.scale == "log" and (lowest := min((*(self.range or ()), *(self.values or ()), 1))) <= 0:
            raise ValueError(f'scale = "log" needs settings above zero, but they start at {lowest:g}')
        if self.range:
            low, high = self.range
            if outside := [value for value in self.values or () if not low <= value <= high]:
                raise ValueError(f"values has {outside[0]:g}, which is outside range [{low:g}, {high:g}]")
            if self.step and (high / self.step + 1e-6) // 1 < low / self.step - 1e-6:
                raise ValueError(f"no multiple of step {self.step:g} lies in range [{low:g}, {high:g}]")
        return self


class SystemsSpec(Section):
    column: Text
    properties: Annotated[tuple[Name, ...], Field(max_length=MAX_VARIABLES), DISTINCT] = ()
    names: Annotated[  # of systems that can be requested before they have measurements
        tuple[Label, ...],
        Field(max_length=MAX_NAMED_SYSTEMS),
        DISTINCT,
    ] = ()


class HypothesisSpec(Section):
    name: Text
    equation: str
    start: dict[str, Number] = {}
    bounds: dict[str, Bounds] = {}
    shared: tuple[str, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _named(cls, content: Any) -> Any:
        if isinstance(content, Mapping):
            return {"name": str(content.get("equation")).strip()[:MAX_TEXT] or "unnamed", **content}
        return content


class SearchSpec(Section):
    enabled: bool = Settings.enabled
    seconds: Positive = Settings.seconds
    seed: Annotated[Whole, Field(ge=0, lt=2**32)] = Settings.seed
    functions: tuple[Annotated[str, one_of(FUNCTIONS)], ...] = Settings.functions
    blocks: Annotated[tuple[str, ...], Field(max_length=MAX_HYPOTHESES)] = ()
    max_size: Annotated[Whole, Field(ge=1, le=200)] = Settings.max_size
    criterion: Annotated[str, one_of(CRITERIA)] = Settings.criterion
    workers: Annotated[Whole, Field(ge=1, le=1024)] | None = None
    scheduler: Text | None = None


class ProposalSpec(Section):
    batch: Annotated[Whole, Field(ge=1, le=MAX_BATCH)] = Policy.batch
    strategy: Annotated[str, one_of(STRATEGIES)] = Policy.strategy
    constraints: Annotated[tuple[str, ...], Field(max_length=MAX_HYPOTHESES)] = ()
    max_step: Positive | None = None
    budget: Annotated[Whole, Field(ge=0)] | None = None
    goal: dict[str, Number] = {}


class TrackingSpec(Section):
    enabled: bool = True
    uri: str | None = Field(default=None, min_length=1, repr=False)  # It may hold a password.


_HOMES = {
    key: home
    for section, home in (
        (SystemsSpec, "under [systems]"),
        (TrackingSpec, "under [tracking]"),
        (HypothesisSpec, "under [[hypotheses]]"),
        (TargetSpec, "under [target]"),
        (VariableSpec, "under [variables.NAME]"),
        (ProposalSpec, "under [proposal]"),
        (SearchSpec, "under [search]"),
    )
    for key in section.model_fields
} | dict.fromkeys(
    ("name", "id", "target", "variables", "systems", "hypotheses", "search", "proposal", "tracking"),
    "at the top level",
)
