"""campaign.toml: what a campaign asks, checked as a whole when it is loaded."""

from __future__ import annotations

import json
import math
import os
import re
import reprlib
import tomllib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from loop.design.policy import STRATEGIES, Policy
from loop.discovery.settings import CRITERIA, FUNCTIONS, NOISES, Hypothesis, Settings
from loop.equations.conditions import Condition
from loop.equations.parser import Expression, parse_equation, variables_in
from loop.equations.spelling import require
from loop.errors import DesignError, SpecError
from loop.tables.encoding import decode
from loop.tables.labels import system_label

if TYPE_CHECKING:
    from loop.design.space import Space, Variable
    from loop.fitting.measurements import Floats

MAX_BYTES = 1_000_000
MAX_VARIABLES = 100
MAX_HYPOTHESES = 100
MAX_BATCH = 1000
MAX_NAMED_SYSTEMS = 10_000


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"it must be a number, not {str(value).lower()}")
    return value


def _one_of(known: Collection[str]) -> AfterValidator:
    return AfterValidator(lambda word: require(word, known, "a choice here"))


def _identifier(name: str) -> str:
    if not name.isidentifier():
        raise ValueError(
            f"'{name}' cannot stand in an equation. Choose a name of letters, digits and _ that starts "
            f'with a letter, and give the header of your files as column = "{name}"'
        )
    return name


def _pair(value: Any) -> Any:
    if isinstance(value, str) or not isinstance(value, Collection) or len(value) != 2:
        raise ValueError(f"it must be two numbers, [low, high], with decimal points; not {value!r}")
    return value


def _rising(ends: tuple[float, float]) -> tuple[float, float]:
    if not ends[0] < ends[1]:
        raise ValueError(f"it must be [low, high] with low below high, not [{ends[0]:g}, {ends[1]:g}]")
    return ends


def _label(name: Any) -> Any:
    return system_label(name) if isinstance(name, str | int | float) else name


def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"it has '{repeated[0]}' twice. Remove one")
    return names


Limit = Annotated[float, BeforeValidator(_not_boolean)]
Number = Annotated[Limit, Field(allow_inf_nan=False)]
Positive = Annotated[Number, Field(gt=0)]
Whole = Annotated[int, BeforeValidator(_not_boolean)]
Text = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00]*$")]
Name = Annotated[Text, AfterValidator(_identifier)]
Range = Annotated[tuple[Number, Number], BeforeValidator(_pair), AfterValidator(_rising)]
Bounds = Annotated[tuple[Limit, Limit], BeforeValidator(_pair), AfterValidator(_rising)]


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
    unit: Text | None = None
    column: Text | None = None
    sigma: float | str | None = None  # a standard deviation, or the header of a column of them
    noise: Annotated[str, _one_of(NOISES)] = "auto"
    group: Text | None = None

    @field_validator("sigma", mode="before")
    @classmethod
    def _sigma(cls, sigma: Any) -> Any:
        try:
            if 0 < float(_not_boolean(sigma)) < math.inf:
                return float(sigma)
        except (TypeError, ValueError):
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
    unit: Text | None = None
    column: Text | None = None
    scale: Annotated[str, _one_of(("linear", "log"))] = "linear"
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
    properties: Annotated[tuple[Name, ...], Field(max_length=MAX_VARIABLES), AfterValidator(_distinct)] = ()
    names: Annotated[  # of systems that can be requested before they have measurements
        tuple[Annotated[Text, BeforeValidator(_label)], ...],
        Field(max_length=MAX_NAMED_SYSTEMS),
        AfterValidator(_distinct),
    ] = ()


class HypothesisSpec(Section):
    name: Text
    equation: str
    start: dict[str, Number] = {}
    bounds: dict[str, Bounds] = {}
    shared: tuple[str, ...] = ()


class SearchSpec(Section):
    enabled: bool = Settings.enabled
    seconds: Positive = Settings.seconds
    seed: Annotated[Whole, Field(ge=0, lt=2**32)] = Settings.seed
    functions: tuple[Annotated[str, _one_of(FUNCTIONS)], ...] = Settings.functions
    blocks: Annotated[tuple[str, ...], Field(max_length=MAX_HYPOTHESES)] = ()
    max_size: Annotated[Whole, Field(ge=1, le=200)] = Settings.max_size
    criterion: Annotated[str, _one_of(CRITERIA)] = Settings.criterion
    workers: Annotated[Whole, Field(ge=1, le=1024)] | None = None
    scheduler: Text | None = None


class ProposalSpec(Section):
    batch: Annotated[Whole, Field(ge=1, le=MAX_BATCH)] = Policy.batch
    strategy: Annotated[str, _one_of(STRATEGIES)] = Policy.strategy
    constraints: Annotated[tuple[str, ...], Field(max_length=MAX_HYPOTHESES)] = ()
    max_step: Positive | None = None
    budget: Annotated[Whole, Field(ge=0)] | None = None
    goal: dict[str, Number] = {}


class TrackingSpec(Section):
    enabled: bool = True
    uri: str | None = Field(default=None, min_length=1, repr=False)  # It may hold a password.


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
    def from_json(cls, content: Mapping[str, Any]) -> Spec:
        return load_spec(content)

    def settings(self) -> Settings:
        hypotheses = tuple(Hypothesis(**dict(hypothesis)) for hypothesis in self.hypotheses)
        return Settings(**dict(self.search), hypotheses=hypotheses, noise=self.target.noise)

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
        self._check_systems()
        self._check_columns()
        self._check_hypotheses()
        for block in self.search.blocks:
            with _at("search.blocks"):
                if not variables_in(self._parse(block)[0]):
                    raise ValueError(f'"{block}" uses none of the variables ({", ".join(self.names)})')
        for constraint in self.proposal.constraints:
            with _at("proposal.constraints"):
                condition = Condition(constraint, self.recorded)
                if used := [name for name in condition.names if name in self.properties]:
                    raise ValueError(f"{used[0]} is a property. Limit it with range or values alone")
                if condition.text_names:
                    raise ValueError(f'"{constraint}" compares with text, but variables are numbers')
        for name, value in self.proposal.goal.items():
            with _at("proposal.goal"):
                require(name, self.names, "a variable")
                if self.variables[name].scale == "log" and value <= 0:
                    raise ValueError(f"{name} has a log scale, so its goal must be above zero")
        return self

    def _check_systems(self) -> None:
        if self.systems is None:
            uses = [f"shared in hypothesis '{entry.name}'" for entry in self.hypotheses if entry.shared]
            uses += ['criterion = "L"'] * (self.search.criterion == "L")
            if uses:
                raise ValueError(f"{uses[0]} is for similar systems. Add [systems] with their column")
            return
        column = self.systems.column
        if not self.names:
            raise ValueError("every variable is a property. Add one that changes within a system")
        if self.target.name in self.properties:
            raise ValueError(f"{self.target.name} is both the target and a property. Remove the property")
        others = [text for name in (*self.names, self.target.name) for text in (name, self.header(name))]
        if column in (*others, self.id, self.target.sigma):
            raise ValueError(
                f"systems.column '{column}' is also a variable, the target, its sigma or the id. "
                "Name the column that tells which system a row is from"
            )
        if self.system_name in self.properties and self.systems.names:
            raise ValueError(
                f"the systems go by their {self.system_name}, so they need no names. "
                f"List new ones as values under [variables.{self.system_name}]"
            )

    def _check_columns(self) -> None:
        if self.target.name in self.variables:
            raise ValueError(f"{self.target.name} is both the target and a variable. Remove the variable")
        uses = {f"variables.{name}": self.header(name) for name in self.names}
        uses |= {f"the property {name}": self.header(name) for name in self.properties}
        uses["target"] = self.header(self.target.name)
        if isinstance(self.target.sigma, str):
            uses["target.sigma"] = self.target.sigma
        for (first, a), (second, b) in combinations(uses.items(), 2):
            if a == b:
                raise ValueError(f"{first} and {second} both read the column '{a}'. Give each its own")
        if self.target.group == uses["target"]:
            raise ValueError("target.group is the target itself. Name a column such as the day or batch")
        if self.id is not None and self.id == self.target.group:
            raise ValueError(f"'{self.id}' is both id, which differs in every row, and target.group")

    def _check_hypotheses(self) -> None:
        if not self.search.enabled and not self.hypotheses:
            raise ValueError(
                "search.enabled is false and there are no [[hypotheses]]: nothing is left to fit"
            )
        names = [hypothesis.name for hypothesis in self.hypotheses]
        for hypothesis in self.hypotheses:
            with _at(f"hypothesis '{hypothesis.name}'"):
                if names.count(hypothesis.name) > 1:
                    raise ValueError("another hypothesis has this name. Rename one")
                Hypothesis(**dict(hypothesis)).check(self._parse(hypothesis.equation)[1])

    def _parse(self, equation: str) -> tuple[Expression, tuple[str, ...]]:
        tree, parameters = parse_equation(equation, self.names)
        if self.target.name in parameters:
            raise ValueError(f'"{equation}" uses the target, {self.target.name}. Solve it for the target')
        if used := [name for name in self.properties if name in parameters]:
            raise ValueError(
                f'"{equation}" uses the property {used[0]}. Write a parameter of another name in its place, '
                f"and its law in {used[0]} is searched for; or take {used[0]} out of the properties"
            )
        for name in self.names:
            if self.header(name) in parameters:
                raise ValueError(f'"{equation}" uses the header {self.header(name)}. Write its name, {name}')
        return tree, parameters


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
        (Spec, "at the top level"),
    )
    for key in section.model_fields
}
_LEAST = "A spec needs a name, a [target] with its name, and at least one [variables.NAME]"
_EXPECTED = {
    "model_type": "a section with keys of its own",
    "dict_type": "a section with keys of its own",
    "tuple_type": "a list in [square brackets]",
    "string_type": "text in quotes",
    "string_pattern_mismatch": "text without control characters",
    **dict.fromkeys(("float_type", "float_parsing"), "a number"),
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float"), "a whole number"),
    **dict.fromkeys(("bool_type", "bool_parsing"), "true or false"),
}


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None


def load_spec(source: Spec | Mapping[str, Any] | str | os.PathLike[str]) -> Spec:
    """The spec in a TOML file, or in a dict with the same content."""
    if isinstance(source, Spec):
        return source
    label, content = ("The spec", source) if isinstance(source, Mapping) else (source, _read(Path(source)))
    try:
        return Spec.model_validate(content)
    except ValidationError as invalid:
        raise SpecError(f"{label}: {_explain(invalid.errors()[0])}") from None


def _read(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise SpecError(f"Cannot read {path}: {error.strerror}.") from None
    if len(raw) > MAX_BYTES:
        raise SpecError(f"{path} is over the limit of {MAX_BYTES:,} bytes for a spec. Is it the data?")
    text = decode(raw)
    if text is None:
        raise SpecError(f"{path} is not text. Save the spec as plain text in UTF-8.")
    try:
        return tomllib.loads(text.replace("\xa0", " "))  # Text pasted from a page has no-break spaces.
    except RecursionError:
        raise SpecError(f"{path} has lists or tables nested too deeply to be a spec.") from None
    except ValueError as error:
        raise SpecError(
            f"{path} is not valid TOML: {error}. Put text in straight quotes, "
            "write decimals as 0.5, and give each key and section once."
        ) from None


def _explain(error: Mapping[str, Any]) -> str:
    """One of pydantic's errors, in the file's own words."""
    steps = (f"[{step + 1}]" if isinstance(step, int) else f".{step}" for step in error["loc"])
    place = "".join(steps).removeprefix(".").removesuffix(".[key]")
    kind, given = error["type"], reprlib.repr(error["input"])
    if kind == "missing":
        least = "Each needs a name and an equation" if place.startswith("hypotheses") else _LEAST
        least = "It is the header that tells each row's system" if place == "systems.column" else least
        return f"{place} is missing. {least}."
    if kind == "value_error":
        cause = str(error["ctx"]["error"])
    elif place == "hypotheses" and kind == "tuple_type":
        cause = "start each one with [[hypotheses]], in double brackets"
    elif kind in _EXPECTED:
        cause = f"it must be {_EXPECTED[kind]}" + ("" if place.startswith("tracking") else f", not {given}")
    else:
        cause = re.sub(r"^\w+ should", "it must", error["msg"]).replace(" after validation", "")
    return f"{place}{': ' * bool(place)}{cause}{'' if cause.endswith(('.', '?')) else '.'}"


def check_edit(old: Spec, new: Spec) -> None:
    """Refuse an edit that would change what stored measurements mean. A missing unit may be added."""
    old_column, new_column = (spec.systems.column if spec.systems else None for spec in (old, new))
    fixed: list[tuple[str, str | None, str | None]] = [
        ("target.name", old.target.name, new.target.name),
        ("target.unit", old.target.unit, new.target.unit),
        ("systems.column", old_column, new_column),
    ]
    for name in set(old.recorded) & set(new.recorded):
        fixed.append((f"variables.{name}.unit", old.entry(name).unit, new.entry(name).unit))
    for key, before, after in fixed:
        if before is not None and before != after:
            raise SpecError(
                f"{key} cannot change from '{before}' to {repr(after) if after else 'nothing'}: the stored "
                f"measurements would change their meaning. Keep '{before}', or start another campaign."
            )
