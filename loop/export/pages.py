"""The HTML templates that the report and notebooks share. Whatever they are given is escaped."""

from __future__ import annotations

import math
from functools import cache
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from loop.design.wording import chance, counted
from loop.equations.printing import rounded
from loop.equations.typesetting import mathml

if TYPE_CHECKING:
    from loop.spec import Spec


def fragment(kind: str, result: Any, spec: Spec | None) -> str:
    """A result for a notebook. `kind` is the name of its class, and `result` its JSON."""
    return template("notebook.html").render(kind=kind, result=result, spec=spec)


@cache
def template(name: str) -> Template:
    environment = Environment(loader=PackageLoader("loop.export"), autoescape=True, undefined=StrictUndefined)
    environment.filters |= {
        "math": lambda text, target=None: Markup(mathml(text, target)),
        "number": _number,
        "to_error": _to_error,
        "chance": chance,
        "counted": counted,
    }
    return environment.get_template(name)


def _number(value: Any, digits: int = 4) -> str:
    """A label stays as it is."""
    if isinstance(value, float):
        return f"{float(f'{value:.{digits}g}'):.12g}".replace("-", "−")
    return "–" if value is None else f"{value:,}" if isinstance(value, int) else str(value)


def _to_error(value: float | None, error: float | None) -> str:
    if value is None:
        return "–"
    return rounded(value, math.inf if error is None else error, least=2).replace("-", "−")
