"""A model's equation for a paper, for SymPy, for NumPy and for a spreadsheet."""

from __future__ import annotations

import builtins
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from loop.equations.equation import Equation
from loop.equations.numpy_source import numpy_source
from loop.equations.parser import FUNCTIONS
from loop.equations.printing import PLAIN, Notation, spell, symbols
from loop.equations.typesetting import latex
from loop.errors import CampaignError
from loop.fitting.model import Model
from loop.systems.joint import slopes
from loop.systems.model import SystemsModel

SPREADSHEET = Notation(
    {name: name.upper() for name in FUNCTIONS} | {"log": "LN", "floor": "INT"},
    pi="PI()",
    power="^",
    tight_minus=True,
)
FIRST_ROW = 2  # below the headers


@dataclass(frozen=True, eq=False)
class Formula:
    target: str
    equation: Equation
    values: Sequence[float]
    display: str  # rounded to what the errors support
    varying: tuple[str, ...] = ()  # parameters that are left as names
    systems: Mapping[str, Sequence[float]] | None = None  # each one's values

    @classmethod
    def of(cls, target: str, model: Model, system: object = None, *, composed: bool = False) -> Formula:
        """With `system`, that one's equation. `composed` has the laws in place of what varies."""
        if not isinstance(model, SystemsModel):
            if composed or system is not None:
                raise CampaignError(
                    "This model is not of similar systems. Leave out --system and --composed."
                )
            return cls(target, model.template, model.values.tolist(), model.display)
        if composed:
            if system is not None:
                raise CampaignError("--composed is one equation for all systems. Leave out it or --system.")
            if model.composed is None:
                raise CampaignError(
                    "This model has no law in the known properties for each parameter that varies. "
                    "`eqloop systems` says why. Leave out --composed."
                )
            equation, values, _ = model.composed
            return cls(target, equation, values.tolist(), str(model.composed_text(exact=False)))
        if system is None:
            systems = dict(zip(model.labels, model.members.tolist(), strict=True))
            return cls(target, model.template, model.values.tolist(), model.display, model.varying, systems)
        number = model.number(system)
        values = model.members[number]
        root = np.hstack([model.common[number], model.own[number]]) * slopes(values, model.signs)[:, None]
        alone = replace(model, values=values, root=root, spread=np.zeros_like(model.spread))
        return cls(target, model.template, values.tolist(), alone.display)

    @property
    def inputs(self) -> tuple[str, ...]:
        return (*self.equation.variables, *self.varying)

    @property
    def cells(self) -> dict[str, str]:
        """Where the spreadsheet formula expects each input. A name such as T2 would be taken for a cell."""
        return {name: f"{_column(place)}{FIRST_ROW}" for place, name in enumerate(self.inputs)}

    def latex(self) -> str:
        return latex(self.display, self.target)

    def sympy(self) -> str:
        """`sympify` reads it as it stands: a name that SymPy has another use for is marked as a symbol."""
        import sympy

        def marked(name: str) -> str:
            is_free = name.isascii() and not (hasattr(sympy, name) or hasattr(builtins, name))
            return name if is_free else f"Symbol({name!r})"

        texts = map(marked, symbols(self.equation.variables, self.varying))
        return self._spell(dict(zip(self.inputs, texts, strict=True)), PLAIN)

    def numpy(self, notes: Sequence[str] = ()) -> str:
        return numpy_source(self.equation, self.values, self.systems, notes)

    def spreadsheet(self) -> str:
        return "=" + self._spell(self.cells, SPREADSHEET)

    def _spell(self, texts: Mapping[str, str], notation: Notation) -> str:
        parameters = [
            texts[name] if name in self.varying else repr(value)
            for name, value in zip(self.equation.parameters, self.values, strict=True)
        ]
        return spell(
            self.equation.expression, [texts[n] for n in self.equation.variables], parameters, notation
        )


def _column(place: int) -> str:
    """A to Z, then AA."""
    return (_column(place // 26 - 1) if place >= 26 else "") + chr(ord("A") + place % 26)
