"""Numbers, settings and models as a reader sees them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from loop.equations.printing import rounded

if TYPE_CHECKING:
    from loop.fitting.measurements import Floats
    from loop.fitting.model import Model


def name_of(model: Model) -> str:
    return f"'{model.hypothesis}'" if model.hypothesis else model.display


def setting_of(names: Sequence[str], point: Floats) -> str:
    return ", ".join(f"{name} = {value:.6g}" for name, value in zip(names, point, strict=True))


def setting(model: Model, point: Floats) -> str:
    """A point at which the model predicts."""
    names = model.template.variables
    return setting_of(names, point[: len(names)]) + model.whose(point)


def to_error(value: float, error: float) -> str:
    """The value, to the second digit of its error, however few digits that leaves."""
    return rounded(value, error, least=1)


def with_error(value: float, error: float) -> str:
    return f"{to_error(value, error)} ± {to_error(error, error)}"


def chance(p_value: float) -> str:
    return f"p = {p_value:.2g}" if p_value >= 1e-6 else "p < 1e-6"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
