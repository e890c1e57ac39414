"""What it costs to describe a form, in nats: the prior against contorted forms."""

from __future__ import annotations

import math
from collections.abc import Container

from loop.equations import form as nf
from loop.equations import program as op
from loop.equations.form import Factor, Sum, Term

VARIABLE = 1.2  # a use of a variable, before the choice of which
TERM = 1.0  # each term of a sum after the first
BRACKET = 0.6
FUNCTION = {
    op.EXP: 1.0, op.LOG: 2.0, op.SIN: 3.5, op.COS: 3.5, op.TANH: 3.2, op.ASIN: 4.5, op.ATAN: 4.5, op.ABS: 4.0,
}  # fmt: skip
NESTED = 2.2  # a function inside another
DEEP = 1.0  # a bracket inside another
REPEAT = 2.4  # a piece that was written before
SHIFTED = 2.5  # a power of a variable counted from an origin that was only guessed
ALIAS = 2.0  # in a sum, a power of a variable far from zero: nearly a line, and so mostly a line in disguise
FREE_EXPONENT = 1.3  # on top of the parameter's own charge
_EXPONENT = {1: 0.0, 2: 0.7, 1 / 2: 1.2, 3: 1.9, 3 / 2: 2.2, 4: 2.5, 1 / 3: 2.8, 2 / 3: 2.8}
EXPONENT = {power: _EXPONENT.get(abs(power), 3.2) + 0.1 * (power < 0) for power in op.EXPONENTS}
ODD_POWER = 1.5  # a function raised to anything but ±1 or ±2


def _direction(factors: list[Factor]) -> tuple:
    """The same for a product of variables and for any power of it."""
    first = factors[0].power
    return tuple((f.inner, round(f.power / first, 6) if first else 0) for f in factors)


def form_cost(form: Sum, n_variables: int, far: Container[int], parameter_cost: float) -> float:
    """Parameters themselves are charged elsewhere. Columns from n_variables on are shifted copies of `far` ones."""
    use = VARIABLE + 0.5 * math.log(n_variables)
    written: set[object] = set()

    def once(piece: object, nats: float, variation: float = 0.0) -> float:
        if piece in written:
            return min(nats, REPEAT + variation)
        written.add(piece)
        return nats

    def power(factor: Factor) -> float:
        if not factor.free:
            return EXPONENT[factor.power]
        return FREE_EXPONENT + math.log(max(abs(factor.power) / 4, 1.0))  # a huge one is exp in disguise

    def term_cost(term: Term, functions: int, brackets: int) -> float:
        plain = [factor for factor in term.factors if factor.kind == op.VARIABLE]
        nats = len(plain) * use + sum(map(power, plain))
        if (free := sum(factor.free for factor in plain)) >= 3:
            # In an empirical power law, an exponent near a whole number is probably just near it.
            nats = 3 * FREE_EXPONENT + len(plain) * use + (len(plain) - free) * (parameter_cost + 0.1)
        elif len(plain) > 1:
            nats = once(_direction(plain), nats, min(map(power, plain)) + FREE_EXPONENT * free)
        for factor in term.factors:
            if factor.kind == op.VARIABLE:
                if factor.inner >= n_variables:
                    nats += 0.2 if term.lone else SHIFTED
                elif factor.inner in far and factor.power != 1:
                    nats += ALIAS * (brackets > 0 or (functions > 0 and factor.power != -1))
            elif factor.kind == nf.GROUP:
                inner = sum_cost(factor.inner, functions, brackets + 1)
                nats += BRACKET + DEEP * bool(brackets) + power(factor) + inner
            else:
                nats += FUNCTION[factor.kind] + NESTED * bool(functions) + power(factor)
                nats += ODD_POWER * (factor.free or abs(factor.power) not in (1, 2))
                nats += sum_cost(factor.inner, functions + 1, 0)
        return nats

    def sum_cost(inner: Sum, functions: int, brackets: int) -> float:
        nats = TERM * (len(inner.terms) - 1) + sum(term_cost(t, functions, brackets) for t in inner.terms)
        return once(inner.code, nats) if sum(bool(t.shape) for t in inner.terms) > 1 else nats

    return sum_cost(form, 0, 0)
