"""A whole spec, and what it means to the search and the design."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import Field, ValidationError, model_validator

from loop.design.policy import Policy
from loop.discovery.settings import Hypothesis, Settings
from loop.equations.conditions import Condition
from loop.errors import DesignError, SpecError
from loop.spec.checks import check_spec
from loop.spec.fields import Name, Text
from loop.spec.messages import explain
from loop.spec.sections import (
    MAX_HYPOTHESES,
    MAX_VARIABLES,
    HypothesisSpec,
    ProposalSpec,
    SearchSpec,
    Section,
    SystemsSpec,
    TargetSpec,
    TrackingSpec,
    VariableSpec,
)

if TYPE_CHECKING:
    from loop.design.space import Space, Variable
    from loop.fitting.measurements import Floats


class Spec(Section):
    name: Text
    id: Text | None = None
    target: TargetSpec
    variables: Annotated[dict[Name, VariableSpec], Field(min_length=1, max_length=MAX_VARIABLES)]
    systems: SystemsSpec | None = None
    hypotheses: Annotated[tuple[HypothesisSpec, ...], Field(max_length=MAX_HYPOTHESES)] = ()
    search: SearchSpec = SearchSpec.model_construct()
    proposal: ProposalSpec = ProposalSpec.model_construct()
    tracking: TrackingSpec = TrackingSpec.model_construct()

    @property
    def names(self) -> tuple[str, ...]:
        """The variables, in the order of the columns of every x. A property is none, even with an entry."""
        return tuple(name for name in self.variables if name not in self.properties)

    @property
    def properties(self) -> tuple[str, ...]:
        return self.systems.properties if self.systems else ()

    @property
    def recorded(self) -> tuple[str, ...]:
        """What is stored as a measurement's settings."""
        return (*self.names, *self.properties)

    @property
    def system_name(self) -> str | None:
        """The column of requests and results that tells the system: a property, if its values do that."""
        if self.systems is None:
            return None
        column = self.systems.column
        return next((name for name in self.properties if column in (name, self.header(name))), column)

    def entry(self, name: str) -> VariableSpec:
        """A variable's or property's. A property without one cannot be chosen."""
        return self.variables.get(name) or VariableSpec.model_construct(controllable=False)

    def logarithmic(self, names: Iterable[str]) -> list[bool]:
        return [self.entry(name).scale == "log" for name in names]

    def header(self, name: str) -> str:
        """What the lab's files call a variable, a property or the target."""
        return (self.target if name == self.target.name else self.entry(name)).column or name

    def to_json(self) -> dict[str, Any]:
        """Strict JSON, with infinite bounds as text. The order of the variables is part of the meaning."""
        return json.loads(self.model_dump_json(exclude_none=True))

    @classmethod
    def from_json(cls, content: Mapping[str, Any], source: str = "The spec") -> Spec:
        try:
            return cls.model_validate(content)
        except ValidationError as invalid:
            raise SpecError(f"{source}: {explain(invalid.errors()[0])}") from None

    def settings(self) -> Settings:
        hypotheses = tuple(Hypothesis(**dict(hypothesis)) for hypothesis in self.hypotheses)
        units = {name: entry.unit for name, entry in self.variables.items() if entry.unit}
        return Settings(**dict(self.search), hypotheses=hypotheses, noise=self.target.noise, units=units)

    def policy(self) -> Policy:
        steering = self.proposal.model_dump(exclude={"constraints", "max_step"})
        return Policy(**steering, seed=self.search.seed)

    def space(self, x: Floats, properties: Mapping[str, Floats] | None = None) -> Space:
        """Where experiments are possible. x is the data, and `properties` those of the known systems."""
        from loop.design.space import Space

        variables = tuple(self._variable(name, x[:, i]) for i, name in enumerate(self.names))
        constraints = tuple(Condition(text, self.names) for text in self.proposal.constraints)
        known = {name: values for name, values in (properties or {}).items() if self.entry(name).controllable}
        choices = tuple(self._variable(name, values[values < math.inf]) for name, values in known.items())
        return Space(variables, constraints, self.proposal.max_step, choices)

    def _variable(self, name: str, measured: Floats) -> Variable:
        from loop.design.space import Variable

        entry = self.variables[name]
        log = entry.scale == "log"
        if log:
            measured = measured[measured > 0]
        ends = entry.values or entry.range or (len(measured) and (measured.min(), measured.max()))
        if not ends:
            raise DesignError(
                f"{name} has no range, and no measurements{' above zero' * log} to take one from. "
                f"Add range = [low, high] under [variables.{name}], or ingest measurements."
            )
        values = tuple(sorted(set(entry.values))) if entry.values else None
        low, high = float(min(ends)), float(max(ends))
        return Variable(name, low, high, log, entry.step, values, entry.cost, entry.controllable)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        check_spec(self)
        return self
