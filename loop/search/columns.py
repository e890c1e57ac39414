"""The columns that the search sees: each variable rescaled, so that units never matter."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from loop.equations import form as nf
from loop.equations.conversion import expression_of, form_of, name_parameters, settle
from loop.equations.equation import Equation
from loop.equations.form import Sum, Term
from loop.equations.parser import Expression
from loop.fitting.measurements import Floats

FAR = 3.5  # a variable this many spans from zero, like a year, also gets a column from a near origin


def typical(values: Floats) -> float:
    """The geometric mean size, not dragged down by values near zero."""
    sizes = np.abs(values)
    if not sizes.any():
        return 1.0
    floor = 0.0 if values.min() > 0 else 0.3 * sizes.mean()
    return float(np.exp(np.log(np.maximum(sizes, floor)).mean()))


def _roundest(low: float, high: float) -> float:
    digits = -math.ceil(math.log10(max(abs(low), abs(high))))
    while (number := round(math.floor(high * 10.0**digits) / 10.0**digits, digits)) < low:
        digits += 1
    return number


@dataclass(frozen=True)
class Column:
    """sign · (variable − origin) / scale"""

    variable: int
    sign: float
    origin: float
    scale: float
    positive: bool  # never below zero, so any power of it is defined

    @property
    def expression(self) -> Expression:
        tree: Expression = ("var", self.variable)
        if self.origin:
            tree = ("sub" if self.origin > 0 else "add", tree, ("num", abs(self.origin)))
        return ("neg", tree) if self.sign < 0 else tree


class Columns:
    def __init__(self, names: tuple[str, ...], x: Floats) -> None:
        self.names = names
        plain, shifted = [], []
        self.varying: list[int] = []  # the columns worth using
        for index, values in enumerate(x.T):
            low, high = float(values.min()), float(values.max())
            sign = -1.0 if high <= 0 else 1.0
            plain.append(Column(index, sign, 0.0, typical(sign * values), low >= 0 or high <= 0))
            if high > low:
                self.varying.append(index)
                if min(abs(low), abs(high)) > FAR * (high - low):
                    origin = _roundest(low - (high - low) / 10, low)
                    shifted.append(Column(index, 1.0, origin, typical(values - origin), True))
        self.far = frozenset(column.variable for column in shifted)
        self.all = (*plain, *shifted)
        self.varying += range(len(plain), len(self.all))

    def table(self, x: Floats, *, scaled: bool = True) -> Floats:
        """(n_columns, n_rows)"""
        return np.array(
            [c.sign * (x[:, c.variable] - c.origin) / (c.scale if scaled else 1) for c in self.all]
        )

    def forms(self, equation: Equation, values: Floats, unit: float, *, as_scaled: bool = False) -> list[Sum]:
        """A user's or an earlier equation over these columns: plain, and shifted where that differs.

        The target is counted in multiples of `unit`. With `as_scaled`, the values already suit the columns.
        """
        terms: list[list[Term]] = []
        for index, column in enumerate(self.all):
            term = Term(column.sign * (1.0 if as_scaled else column.scale), nf.variable(index).factors)
            terms.append([term, Term(column.origin)] if column.origin else [term])
        shifted = terms[: len(self.names)]
        for column, replacement in zip(self.all, terms, strict=True):
            shifted[column.variable] = replacement
        forms = []
        for variables in [terms, shifted] if len(terms) > len(shifted) else [terms]:
            try:
                forms.append(nf.scaled(form_of(equation.expression, values.tolist(), variables), 1 / unit))
            except ArithmeticError:
                continue
        return forms

    def unscaled(self, form: Sum) -> Sum:
        """The form over the columns as they were before scaling."""
        return settle(form, [column.scale for column in self.all])

    def equation(self, unscaled: Sum, unit: float) -> tuple[Equation, Floats]:
        """The form in the user's variables, where its target was in multiples of `unit`."""
        expression, values = expression_of(nf.scaled(unscaled, unit), [c.expression for c in self.all])
        return name_parameters(expression, self.names, len(values)), np.array(values)
