"""What it costs to describe a form, in nats: the prior against contorted forms.

Laws are mostly shallow. A function or bracket seldom holds another, but for a shifted variable
anywhere and an exponential in a bracket.
"""

from __future__ import annotations

import math
from collections.abc import Container

from loop.equations import form as nf
from loop.equations import program as op
from loop.equations.form import Factor, Sum, Term

VARIABLE = 1.7  # a use of a variable, before the choice of which
TERM = 1.7  # each term of a sum after the first
BRACKET = 0.6
FUNCTION = {
    op.EXP: 1.0, op.LOG: 2.2, op.SIN: 3.5, op.COS: 3.5, op.TANH: 3.2, op.ASIN: 4.5, op.ATAN: 4.5, op.ABS: 5.0,
}  # fmt: skip
NESTED = 2.5  # a function inside a function
DEEP = 4.5  # a bracket inside a function, or inside a bracket that is raised to a power
ENCLOSED = 2.5  # a function other than exp inside a bracket that is raised to a power
REPEAT = 2.4  # a piece that was written before
SHIFTED = 2.5  # a power of a variable counted from an origin that was only guessed
ALIAS = 2.0  # in a sum, a power of a variable far from zero: nearly a line, and so mostly a line in disguise
FREE_EXPONENT = 0.9  # on top of the parameter's own charge
COINCIDENCE = 2.0  # a free exponent that lands right beside a simple one
_EXPONENT = {1: 0.0, 2: 0.7, 1 / 2: 1.3, 3: 2.2, 3 / 2: 2.6, 4: 2.9, 1 / 3: 3.1, 2 / 3: 3.1}
EXPONENT = {power: _EXPONENT.get(abs(power), 3.7) + 0.1 * (power < 0) for power in op.EXPONENTS}
ODD_POWER = 1.5  # a function to any power but 1 or 2, or a bracket to a free or rare one


def _direction(factors: list[Factor]) -> tuple:
    """The same for a product of variables and for any power of it."""
    first = factors[0].power
    return tuple((f.inner, round(f.power / first, 6) if first else 0) for f in factors)


def _nearly_simple(power: float) -> bool:
    return abs(2 * power - round(2 * power)) < 0.09 and abs(power) < 3.1


def _power_cost(factor: Factor) -> float:
    if not factor.free:
        return EXPONENT[factor.power]
    # A huge exponent is exp in disguise, and a tiny one is log, or a switch for rows at zero.
    size = max(abs(factor.power), 1e-9)
    disguise = math.log(max(size / 4, 0.03 / size, 1.0))
    return FREE_EXPONENT + disguise + COINCIDENCE * _nearly_simple(factor.power)


def _is_shift(inner: Sum) -> bool:
    """x + c, or x − y."""
    return len(inner.terms) == 2 and all(nf.is_variable(term) or not term.factors for term in inner.terms)


def _is_usual(bracket: Factor) -> bool:
    """A whole power, or the root of a sum with a square in it."""
    squares = any(factor.power % 2 == 0 for factor in bracket.inner.factors())
    return not bracket.free and (abs(bracket.power) in (1, 2) or (abs(bracket.power) == 0.5 and squares))


class _Bill:
    def __init__(self, n_variables: int, far: Container[int], parameter_cost: float) -> None:
        self.n_variables, self.far, self.parameter_cost = n_variables, far, parameter_cost
        self.use = VARIABLE + 0.35 * math.log(n_variables)
        self.written: set[object] = set()

    def _once(self, piece: object, nats: float, variation: float = 0.0) -> float:
        if piece in self.written:
            return min(nats, REPEAT + variation)
        self.written.add(piece)
        return nats

    def sum(self, inner: Sum, around: Factor | None, in_function: bool) -> float:
        nats = TERM * (len(inner.terms) - 1)
        for term in inner.terms:
            plain = [factor for factor in term.factors if factor.kind == op.VARIABLE]
            if plain:
                nats += self._variables(term, plain, around)
            for factor in term.factors:
                if factor.kind != op.VARIABLE:
                    nats += self._call(factor, around, in_function)
        return self._once(inner.code, nats) if sum(bool(t.shape) for t in inner.terms) > 1 else nats

    def _variables(self, term: Term, plain: list[Factor], around: Factor | None) -> float:
        powers, free = list(map(_power_cost, plain)), sum(factor.free for factor in plain)
        nats = len(plain) * self.use + sum(powers)
        if free >= 3 and sum(factor.free and not _nearly_simple(factor.power) for factor in plain) >= 3:
            # In an empirical power law, an exponent near a whole number is probably just near it.
            nats = (
                3 * FREE_EXPONENT + len(plain) * self.use + (len(plain) - free) * (self.parameter_cost + 0.1)
            )
        elif len(plain) > 1:
            nats = self._once(_direction(plain), nats, min(powers) + FREE_EXPONENT * free)
        for factor in plain:
            if factor.inner >= self.n_variables:
                nats += 0.2 if term.lone else SHIFTED
            elif around and factor.inner in self.far and factor.power != 1:
                nats += ALIAS * (around.kind == nf.GROUP or factor.power != -1)
        return nats

    def _call(self, factor: Factor, around: Factor | None, in_function: bool) -> float:
        nats, bracket = _power_cost(factor), factor.kind == nf.GROUP
        # A bracket to the first power is only a way to write a sum.
        enclosed = around is not None and (around.kind != nf.GROUP or around.power != 1)
        if bracket:
            nats += BRACKET
            if not _is_shift(factor.inner):
                nats += DEEP * enclosed + ODD_POWER * (not _is_usual(factor))
        else:
            nats += FUNCTION[factor.kind] + ODD_POWER * (factor.free or factor.power not in (1, 2))
            nats += NESTED if in_function else ENCLOSED * (enclosed and factor.kind != op.EXP)
        return nats + self.sum(factor.inner, factor, in_function or not bracket)


def form_cost(form: Sum, n_variables: int, far: Container[int], parameter_cost: float) -> float:
    """Parameters are charged elsewhere. Columns from n_variables on are shifted copies of the `far` ones."""
    return _Bill(n_variables, far, parameter_cost).sum(form, None, False)
