"""The normal form: a sum of products, with no redundant parameter.

A factor is a power of a variable, of an inner sum, or of a function of an inner sum. Every node
carries its constants and its byte code, which is the same for equal forms and so is their key.
Build nodes with the functions here, which absorb whatever can be absorbed.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter
from typing import Any

from loop.equations import program as op

# A factor's kind is op.VARIABLE, GROUP for a bare inner sum, or a function's code.
GROUP = -1
# A coefficient is a parameter, or ±1 because an outer one carries the scale, or ±1 as a claim.
FREE, GAUGE, EXACT = range(3)

_SCALE, _CONSTANT = bytes((op.SCALE, op.NEXT)), bytes((op.CONSTANT, op.NEXT))
_ONE, _ADD, _MULTIPLY = bytes((op.ONE, 0)), bytes((op.ADD, 0)), bytes((op.MULTIPLY, 0))
_RAISE_FREE = bytes((op.RAISE_FREE, op.NEXT))
_RAISE = {power: bytes((op.RAISE, index)) for power, index in op.EXPONENT_INDEX.items()} | {1.0: b""}
_GROUP = bytes((op.SIGN, 8))  # a plus sign that only marks where an inner sum ends


class NoFormError(ArithmeticError):
    """The pieces make no form: nothing is left of a sum, or a constant is undefined."""


class Factor:
    __slots__ = ("base", "code", "free", "inner", "kind", "power", "size", "values")

    def __init__(self, kind: int, inner: Any, power: float = 1.0, free: bool = False) -> None:
        """`inner` is a variable's index or a Sum. An exponent that is not a simple fraction is free."""
        self.kind, self.inner, self.power = kind, inner, power
        self.free = free or power not in _RAISE
        self.values: tuple[float, ...]
        if kind == op.VARIABLE:
            self.base, self.values, self.size = bytes((kind, inner)), (), 1
        elif kind == GROUP:
            self.base, self.values, self.size = inner.code + _GROUP, inner.values, inner.size
        else:
            self.base, self.values, self.size = inner.code + bytes((kind, 0)), inner.values, inner.size + 1
        if self.free:
            self.code = self.base + _RAISE_FREE
            self.values += (power,)
        else:
            self.code = self.base + _RAISE[power]


class Term:
    __slots__ = ("code", "coefficient", "factors", "pin", "shape", "size", "values")

    def __init__(self, coefficient: float, factors: tuple[Factor, ...] = (), pin: int = FREE) -> None:
        self.coefficient, self.factors, self.pin = coefficient, factors, pin
        shape, size = b"", 0
        values: tuple[float, ...] = ()
        for factor in factors:
            shape = shape + factor.code + _MULTIPLY if shape else factor.code
            values += factor.values
            size += factor.size
        self.shape, self.size = shape, size
        if pin:
            self.code = (shape or _ONE) + bytes((op.SIGN, 2 * pin + (coefficient < 0)))
            self.values = values
        else:
            self.code = shape + _SCALE if shape else _CONSTANT
            self.values = (*values, coefficient)

    @property
    def lone(self) -> Factor | None:
        """The term's only factor, if its exponent is a fixed 1."""
        factors = self.factors
        return factors[0] if len(factors) == 1 and factors[0].power == 1 and not factors[0].free else None


class Sum:
    __slots__ = ("code", "size", "terms", "values")

    def __init__(self, terms: Iterable[Term]) -> None:
        # Pinned terms lead and the constant ends, so a constant is drawn knowing what it is added to.
        self.terms = tuple(sorted(terms, key=lambda term: (not term.pin, not term.shape, term.code)))
        code, size = b"", 0
        values: tuple[float, ...] = ()
        for term in self.terms:
            code = code + term.code + _ADD if code else term.code
            values += term.values
            size += term.size
        self.code, self.values, self.size = code, values, size

    def factors(self) -> Iterator[Factor]:
        """Every factor at any depth."""
        for term in self.terms:
            for factor in term.factors:
                yield factor
                if factor.kind != op.VARIABLE:
                    yield from factor.inner.factors()


def variable(index: int, power: float = 1.0, free: bool = False) -> Term:
    return Term(1.0, (Factor(op.VARIABLE, index, power, free),))


def times(term: Term, *others: Term) -> Term:
    """The product. It keeps the first term's pin while the coefficient stays ±1."""
    coefficient, factors = term.coefficient, list(term.factors)
    for other in others:
        coefficient *= other.coefficient
        factors += other.factors
    return product(coefficient, factors, term.pin)


def product(coefficient: float, factors: Iterable[Factor], pin: int = FREE) -> Term:
    merged: dict[Any, Factor] = {}
    for factor in factors:
        kind = factor.kind
        key = (
            kind
            if kind == op.EXP
            else factor.base
            if kind == op.VARIABLE
            else (factor.base, factor.inner.values)
        )
        twin = merged.get(key)
        if twin is None:
            merged[key] = factor
        elif kind == op.EXP:
            merged[key] = Factor(kind, total(twin.inner.terms + factor.inner.terms))
        elif abs(power := round(twin.power + factor.power, 12)) > 0:
            merged[key] = Factor(kind, factor.inner, power, twin.free or factor.free)
        else:
            del merged[key]
    if not math.isfinite(coefficient):
        raise NoFormError
    ordered = tuple(sorted(merged.values(), key=attrgetter("code")))
    return Term(coefficient, ordered, pin if abs(coefficient) == 1 else FREE)


def raised(term: Term, power: float, free: bool = False) -> Term:
    """The term to a power. The sign of a coefficient is lost under a fractional one."""
    if power == 1 and not free:
        return term
    coefficient = term.coefficient**power if power == int(power) else abs(term.coefficient) ** power
    factors = []
    for factor in term.factors if power else ():
        if factor.kind == op.EXP:
            factors.append(Factor(op.EXP, scaled(factor.inner, power)))
        else:
            factors.append(Factor(factor.kind, factor.inner, factor.power * power, free or factor.free))
    return product(coefficient, factors)


def scaled(inner: Sum, by: float) -> Sum:
    keep = abs(by) == 1
    return Sum(Term(term.coefficient * by, term.factors, term.pin if keep else FREE) for term in inner.terms)


def total(terms: Iterable[Term]) -> Sum:
    """The sum, with like terms merged, needless brackets opened and no coefficient left as a gauge."""
    merged: dict[Any, Term] = {}
    pending, logarithm = list(terms), None
    while pending:
        term = pending.pop()
        if not term.coefficient:
            continue
        lone = term.lone
        if lone and lone.kind == GROUP and (term.pin == EXACT or lone.inner.terms[0].pin != EXACT):
            pending += scaled(lone.inner, term.coefficient).terms
            continue
        if term.pin == GAUGE:
            term = Term(term.coefficient, term.factors)
        key = (term.shape, term.values if term.pin else term.values[:-1])
        if twin := merged.pop(key, None):
            pending.append(Term(twin.coefficient + term.coefficient, term.factors))
            continue
        merged[key] = term
        if lone and lone.kind == op.LOG and lone.inner.terms[0].pin != EXACT:
            logarithm = key
    if not merged:
        raise NoFormError
    constant = merged.get((b"", ()))
    if constant and not constant.pin and logarithm:
        # a·log(b·u) + c needs only one of b and c.
        for key, term in merged.items():
            if (lone := term.lone) and lone.kind == op.LOG and lone.inner.terms[0].pin != EXACT:
                scale, inner = _gauged(lone.inner, signed=False)
                constant = Term(constant.coefficient + term.coefficient * math.log(scale))
                merged[key] = Term(term.coefficient, (Factor(op.LOG, inner),), term.pin)
        merged[b"", ()] = constant
    if logarithm:
        for key, term in merged.items():
            lone = term.lone
            if lone and lone.kind == op.LOG and not constant and lone.inner.terms[0].pin == GAUGE:
                merged[key] = Term(term.coefficient, (Factor(op.LOG, total(lone.inner.terms)),), term.pin)
    return Sum(merged.values())


def is_variable(term: Term) -> bool:
    lone = term.lone
    return lone is not None and lone.kind == op.VARIABLE


def _gauged(inner: Sum, *, signed: bool) -> tuple[float, Sum]:
    """The sum as a scale times a sum with one coefficient of ±1, as in (x + c) or (1 + c·u)."""
    terms = inner.terms
    if len(terms) > 1 and terms[1].pin == EXACT:
        flip = signed and min(terms, key=lambda t: (not t.pin, t.shape)).coefficient < 0
        return (-1.0, scaled(inner, -1.0)) if flip else (1.0, inner)
    anchor = min(terms, key=attrgetter("shape"))
    if not anchor.shape and len(terms) == 2:
        anchor = next(filter(is_variable, terms), anchor)
    scale = anchor.coefficient if signed else abs(anchor.coefficient)
    return scale, Sum(Term(t.coefficient / scale, t.factors, GAUGE if t is anchor else FREE) for t in terms)


def group(terms: Iterable[Term], power: float = 1.0, free: bool = False) -> Term:
    """A sum to a power, as one term."""
    inner = total(terms)
    if len(inner.terms) == 1:
        return raised(Term(inner.terms[0].coefficient, inner.terms[0].factors), power, free)
    if not power:
        return Term(1.0)
    scale, inner = _gauged(inner, signed=not free and power == int(power))
    return Term(scale**power, (Factor(GROUP, inner, power, free),))


_SCALARS: dict[int, Callable[[float], float]] = {
    op.EXP: math.exp, op.LOG: math.log, op.SIN: math.sin, op.COS: math.cos,
    op.TANH: math.tanh, op.ASIN: math.asin, op.ATAN: math.atan, op.ABS: abs,
}  # fmt: skip
FUNCTIONS = tuple(_SCALARS)


def scalar(kind: int, value: float) -> float:
    try:
        return _SCALARS[kind](value)
    except ValueError:
        raise NoFormError from None


def call(kind: int, terms: Iterable[Term], power: float = 1.0, free: bool = False) -> Term:
    """A power of a function of a sum, or with GROUP of the sum itself, as one term."""
    if kind == GROUP:
        return group(terms, power, free)
    inner = total(terms)
    varying = [term for term in inner.terms if term.shape]
    offset = sum(term.coefficient for term in inner.terms if not term.shape)
    scale = 1.0
    if not varying:
        return raised(Term(scalar(kind, offset)), power, free)
    if kind == op.EXP:
        result, rest = Term(math.exp(offset)), []
        for term in varying:
            if (lone := term.lone) and lone.kind == op.LOG:
                result = times(result, group(lone.inner.terms, term.coefficient, free=True))
            else:
                rest.append(term)
        if rest:
            result = times(result, Term(1.0, (Factor(kind, Sum(rest)),)))
        return raised(result, power, free)
    if kind in (op.SIN, op.COS) and offset:
        quarters = offset / (math.pi / 2) + (kind == op.COS)
        if abs(quarters - round(quarters)) < 1e-12:
            kind, inner = (op.SIN, op.COS)[round(quarters) % 2], Sum(varying)
            scale = -1.0 if round(quarters) % 4 > 1 else 1.0
        else:
            kind, inner = op.SIN, Sum([*varying, Term(quarters * math.pi / 2)])
    elif kind == op.ABS:
        scale, inner = _gauged(inner, signed=True)
        scale = abs(scale)
    elif kind == op.LOG and len(inner.terms) == len(varying[0].factors) == 1:
        only = varying[0].factors[0]
        if only.kind == op.EXP:
            return group([*only.inner.terms, Term(scalar(kind, varying[0].coefficient))], power, free)
        if only.free or only.power != 1:
            scale = only.power
            inner = Sum([Term(abs(varying[0].coefficient) ** (1 / scale), (Factor(only.kind, only.inner),))])
    return raised(Term(scale, (Factor(kind, inner),)), power, free)


def with_power(factor: Factor, power: float, free: bool = False) -> Term:
    """The factor with another exponent."""
    if factor.kind == op.VARIABLE:
        return variable(factor.inner, power, free) if power else Term(1.0)
    return call(factor.kind, factor.inner.terms, power, free)
