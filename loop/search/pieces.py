"""Random pieces for moves to add: arguments, and the shapes that laws are made of."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from random import Random

from loop.equations import form as nf
from loop.equations import program as op
from loop.equations.form import Sum, Term
from loop.search.sites import Sites, levelled

Argument = Sequence[Term]  # the terms of a sum
_POWERS = (1.0,) * 8 + (-1.0,) * 4 + (2.0,) * 4 + (-2.0, -2.0, 0.5, -0.5, 3.0)
_BRACKET_POWERS = (-1.0,) * 7 + (1.0,) * 4 + (-0.5, -0.5, 0.5, 0.5, 2.0, 2.0, -2.0, -2.0)


@dataclass(frozen=True)
class Vocabulary:
    """What forms may be made of."""

    columns: tuple[int, ...]
    positive: frozenset[int]
    functions: frozenset[str]
    max_size: int
    blocks: tuple[Sum, ...] = ()
    # From the best form's residuals: which columns it gets wrong, and products that they bend along.
    weights: tuple[float, ...] | None = None
    hints: tuple[Term, ...] = ()
    kinds: tuple[int, ...] = field(init=False)

    def __post_init__(self) -> None:
        names = self.functions | ({"cos"} if "sin" in self.functions else set())
        kinds = tuple(kind for kind in nf.FUNCTIONS if op.FUNCTION_NAMES[kind] in names)
        object.__setattr__(self, "kinds", kinds)

    def allows(self, form: Sum) -> bool:
        return form.size <= self.max_size and self._spells(form, logistic=False)

    def _spells(self, inner: Sum, *, logistic: bool) -> bool:
        for term in inner.terms:
            for factor in term.factors:
                kind = factor.kind
                if kind == op.VARIABLE:
                    continue
                if (
                    kind != nf.GROUP
                    and kind not in self.kinds
                    and not (logistic and kind == op.EXP and term.lone)
                ):
                    return False
                saturates = kind == nf.GROUP and factor.power == -1 and "logistic" in self.functions
                if not self._spells(factor.inner, logistic=saturates and not factor.inner.terms[0].shape):
                    return False
        return True


class Pieces:
    def __init__(self, vocabulary: Vocabulary, rng: Random) -> None:
        self.vocabulary, self.rng = vocabulary, rng
        self._weights = list(accumulate(vocabulary.weights or [1.0] * len(vocabulary.columns)))
        shapes = [shape for shape in _SHAPES if shape[1] is None or shape[1] in vocabulary.functions]
        self._shapes, self._shape_weights = [s[2] for s in shapes], list(accumulate(s[0] for s in shapes))

    def column(self) -> int:
        return self.rng.choices(self.vocabulary.columns, cum_weights=self._weights)[0]

    def number(self) -> float:
        return self.rng.choice((-1, 1)) * 2 ** self.rng.gauss(-0.5, 1.2)

    def power(self) -> Term:
        """One column to a simple or free power."""
        column = self.column()
        if self.rng.random() < 0.15 and column in self.vocabulary.positive:
            return nf.variable(column, self.rng.gauss(0.5, 1.5), free=True)
        return nf.variable(column, self.rng.choice(_POWERS))

    def loosened(self, term: Term, share: float = 1.0) -> Term:
        """The term with its columns' exponents free, and a share of the other columns let in."""
        rng, vocabulary = self.rng, self.vocabulary
        powers = {f.inner: f.power for f in term.factors if f.kind == op.VARIABLE}
        factors = [f for f in term.factors if f.kind != op.VARIABLE or f.inner not in vocabulary.positive]
        share *= min(1.0, 10 / len(vocabulary.columns))
        for column in vocabulary.positive:
            if column in powers or rng.random() < share:
                factors.append(nf.Factor(op.VARIABLE, column, powers.get(column, 0.01), free=True))
        return nf.product(term.coefficient, factors)

    def monomial(self, sites: Sites) -> Term:
        rng, vocabulary = self.rng, self.vocabulary
        choice = rng.random()
        if len(vocabulary.columns) == 1 or choice < 0.4:
            return nf.variable(self.column()) if rng.random() < 0.6 else self.power()
        if choice < 0.5 and vocabulary.hints:
            term = nf.raised(rng.choice(vocabulary.hints), rng.choice((1.0, 1.0, -1.0, -1.0, 2.0, -2.0)))
        elif choice < 0.65 and (used := [s.term for s in sites.terms if len(s.term.factors) > 1]):
            plain = [f for f in rng.choice(used).factors if f.kind == op.VARIABLE and rng.random() < 0.85]
            term = nf.raised(Term(1.0, tuple(plain)), rng.choice((1.0, 1.0, 1.0, -1.0, 2.0)))
        else:
            columns = dict.fromkeys(self.column() for _ in range(rng.choice((2, 2, 2, 3, 3, 4, 6))))
            term = nf.times(*(nf.variable(column, rng.choice((1.0, 1.0, -1.0))) for column in columns))
            term = nf.raised(term, 2.0) if rng.random() < 0.15 else term
        if rng.random() < 0.3:
            term = self.loosened(term, rng.choice((0.0, 1.0)))
        return term if term.factors else self.power()

    def argument(self, sites: Sites) -> Argument:
        rng = self.rng
        choice = rng.random()
        if choice < 0.1 and sites.calls:
            return rng.choice(sites.calls).factor.inner.terms
        if choice < 0.15 and sites.calls:
            again = nf.with_power(rng.choice(sites.calls).factor, rng.choice((1.0, 1.0, 2.0)))
            return [nf.times(again, self.power()) if rng.random() < 0.4 else again]
        if choice < 0.25 and (a := self.column()) != (b := self.column()):
            pair = [nf.variable(a), Term(rng.choice((-0.97, -0.97, 1.03)), nf.variable(b).factors)]
            if rng.random() < 0.6:
                return pair
            return [nf.group(pair, 2.0)] if rng.random() < 0.6 else [nf.times(nf.group(pair), self.power())]
        if choice > 0.92:
            shifted = [nf.variable(self.column()), Term(-rng.uniform(0.3, 1.8))]
            return [nf.group(shifted, rng.choice((2.0, 2.0, 2.0, -1.0)))]
        return [self.monomial(sites)]

    def weighted(self, argument: Argument) -> list[Term]:
        by = self.number()
        return [Term(term.coefficient * by, term.factors) for term in argument]

    def bracket(self, terms: Argument) -> Term:
        if self.rng.random() < 0.12:
            return nf.group(terms, self.number(), free=True)
        return nf.group(terms, self.rng.choice(_BRACKET_POWERS))

    def shape(self, argument: Argument) -> Term:
        """A function of the argument, of typical size 1."""
        blocks = self.vocabulary.blocks
        if blocks and self.rng.random() < 0.3:
            return levelled(nf.group(self.rng.choice(blocks).terms))
        shape = self.rng.choices(self._shapes, cum_weights=self._shape_weights)[0]
        return levelled(shape(self, self.weighted(argument)))


def _wave(pieces: Pieces, argument: Argument) -> Term:
    rng = pieces.rng
    phase = [Term(rng.uniform(0, 6.28))] if rng.random() < 0.6 else []
    wave = nf.call(rng.choice((op.SIN, op.COS)), [*argument, *phase], rng.choice((1.0, 1.0, 1.0, 2.0)))
    return nf.group([Term(1.0), *pieces.weighted([wave])]) if rng.random() < 0.25 else wave


def _saturation(pieces: Pieces, argument: Argument, power: float) -> Term:
    return nf.group([Term(1.0), levelled(nf.call(op.EXP, argument), abs(pieces.number()))], power)


def _rise(pieces: Pieces, argument: Argument) -> Term:
    falling = Term(-1.0, nf.call(op.EXP, argument).factors, nf.EXACT)
    return nf.group([Term(1.0, (), nf.EXACT), falling], pieces.rng.choice((1.0, 1.0, -1.0, -1.0, 2.0)))


def _resonance(pieces: Pieces, argument: Argument) -> Term:
    return nf.group(
        [Term(1.0), nf.group([Term(-1.0), *argument], 2.0)], pieces.rng.choice((-1.0, -1.0, -0.5))
    )


def _logarithm(pieces: Pieces, argument: Argument) -> Term:
    if pieces.rng.random() < 0.5:
        return nf.call(op.LOG, [Term(1.0), *argument])
    return nf.call(op.LOG, [Term(abs(term.coefficient), term.factors) for term in argument])


# How often each shape is tried, the function that it needs, and how it is built.
_SHAPES: list[tuple[float, str | None, Callable[[Pieces, Argument], Term]]] = [
    (8.0, None, lambda p, u: p.bracket([Term(1.0), *u])),
    (1.0, None, lambda p, u: p.bracket(u) if len(u) > 1 else p.bracket([*u, p.power()])),
    (0.7, None, _resonance),
    (4.0, "exp", lambda p, u: nf.call(op.EXP, u)),
    (0.8, "exp", lambda p, u: nf.call(op.EXP, [nf.times(Term(-1.0), nf.group([Term(-1.0), *u], 2.0))])),
    (1.8, "exp", _rise),
    (0.5, "exp", lambda p, u: _saturation(p, u, 1.0)),
    (1.5, "logistic", lambda p, u: _saturation(p, u, -1.0)),
    (1.5, "log", _logarithm),
    (3.0, "sin", _wave),
    (0.6, "tanh", lambda p, u: nf.call(op.TANH, u)),
    (0.3, "asin", lambda p, u: nf.call(op.ASIN, u)),
    (0.6, "atan", lambda p, u: nf.call(op.ATAN, [Term(p.number()), *u] if p.rng.random() < 0.5 else u)),
    (0.5, "abs", lambda p, u: nf.call(op.ABS, [Term(-1.0), *u])),
]  # fmt: skip
