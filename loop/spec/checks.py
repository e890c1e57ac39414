"""Whether the sections of a spec agree with each other, and an edit with what is stored."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import combinations
from typing import TYPE_CHECKING

from loop.discovery.settings import Hypothesis
from loop.equations.conditions import Condition
from loop.equations.parser import Expression, parse_equation, variables_in
from loop.equations.spelling import require
from loop.errors import SpecError

if TYPE_CHECKING:
    from loop.spec.model import Spec


def check_spec(spec: Spec) -> None:
    """Raises a ValueError, for pydantic to report."""
    _check_systems(spec)
    _check_columns(spec)
    _check_hypotheses(spec)
    for block in spec.search.blocks:
        with _at("search.blocks"):
            if not variables_in(_parse(spec, block)[0]):
                raise ValueError(f'"{block}" uses none of the variables ({", ".join(spec.names)})')
    for constraint in spec.proposal.constraints:
        with _at("proposal.constraints"):
            condition = Condition(constraint, spec.recorded)
            if used := [name for name in condition.names if name in spec.properties]:
                raise ValueError(f"{used[0]} is a property. Limit it with range or values alone")
            if condition.text_names:
                raise ValueError(f'"{constraint}" compares with text, but variables are numbers')
    for name, value in spec.proposal.goal.items():
        with _at("proposal.goal"):
            require(name, spec.names, "a variable")
            if spec.variables[name].scale == "log" and value <= 0:
                raise ValueError(f"{name} has a log scale, so its goal must be above zero")


def _check_systems(spec: Spec) -> None:
    if spec.systems is None:
        uses = [f"shared in hypothesis '{entry.name}'" for entry in spec.hypotheses if entry.shared]
        uses += ['criterion = "L"'] * (spec.search.criterion == "L")
        if uses:
            raise ValueError(f"{uses[0]} is for similar systems. Add [systems] with their column")
        return
    column = spec.systems.column
    if not spec.names:
        raise ValueError("every variable is a property. Add one that changes within a system")
    if spec.target.name in spec.properties:
        raise ValueError(f"{spec.target.name} is both the target and a property. Remove the property")
    others = [text for name in (*spec.names, spec.target.name) for text in (name, spec.header(name))]
    if column in (*others, spec.id, spec.target.sigma):
        raise ValueError(
            f"systems.column '{column}' is also a variable, the target, its sigma or the id. "
            "Name the column that tells which system a row is from"
        )
    if spec.system_name in spec.properties and spec.systems.names:
        raise ValueError(
            f"the systems go by their {spec.system_name}, so they need no names. "
            f"List new ones as values under [variables.{spec.system_name}]"
        )


def _check_columns(spec: Spec) -> None:
    if spec.target.name in spec.variables:
        raise ValueError(f"{spec.target.name} is both the target and a variable. Remove the variable")
    uses = {f"variables.{name}": spec.header(name) for name in spec.names}
    uses |= {f"the property {name}": spec.header(name) for name in spec.properties}
    uses["target"] = spec.header(spec.target.name)
    if isinstance(spec.target.sigma, str):
        uses["target.sigma"] = spec.target.sigma
    for (first, a), (second, b) in combinations(uses.items(), 2):
        if a == b:
            raise ValueError(f"{first} and {second} both read the column '{a}'. Give each its own")
    if spec.target.group == uses["target"]:
        raise ValueError("target.group is the target itself. Name a column such as the day or batch")
    if spec.id is not None and spec.id == spec.target.group:
        raise ValueError(f"'{spec.id}' is both id, which differs in every row, and target.group")


def _check_hypotheses(spec: Spec) -> None:
    if not spec.search.enabled and not spec.hypotheses:
        raise ValueError("search.enabled is false and there are no [[hypotheses]]: nothing is left to fit")
    names = [hypothesis.name for hypothesis in spec.hypotheses]
    for hypothesis in spec.hypotheses:
        with _at(f"hypothesis '{hypothesis.name}'"):
            if names.count(hypothesis.name) > 1:
                raise ValueError("another hypothesis has this name. Rename one")
            Hypothesis(**dict(hypothesis)).check(_parse(spec, hypothesis.equation)[1])


def _parse(spec: Spec, equation: str) -> tuple[Expression, tuple[str, ...]]:
    tree, parameters = parse_equation(equation, spec.names)
    if spec.target.name in parameters:
        raise ValueError(f'"{equation}" uses the target, {spec.target.name}. Solve it for the target')
    if used := [name for name in spec.properties if name in parameters]:
        raise ValueError(
            f'"{equation}" uses the property {used[0]}. Write a parameter of another name in its place, '
            f"and its law in {used[0]} is searched for; or take {used[0]} out of the properties"
        )
    recased = {} if variables_in(tree) else {parameter.lower(): parameter for parameter in parameters}
    for name in spec.names:
        if name.lower() in recased:
            raise ValueError(
                f'"{equation}" uses none of the variables. Write {name} for {recased[name.lower()]}'
            )
        if spec.header(name) in parameters:
            raise ValueError(f'"{equation}" uses the header {spec.header(name)}. Write its name, {name}')
    return tree, parameters


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None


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
