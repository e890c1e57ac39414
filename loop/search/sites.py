"""The places in a form that a move can change, each with the way to rebuild the form around it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from loop.equations import form as nf
from loop.equations import program as op
from loop.equations.form import Factor, NoFormError, Sum, Term


class SumSite(NamedTuple):
    terms: tuple[Term, ...]
    kind: int | None  # of the factor around it; None at the top
    put: Callable[[Sequence[Term]], Sum]


class TermSite(NamedTuple):
    home: SumSite
    place: int

    @property
    def term(self) -> Term:
        return self.home.terms[self.place]

    def put(self, *terms: Term) -> Sum:
        others = self.home.terms
        return self.home.put((*others[: self.place], *terms, *others[self.place + 1 :]))


class FactorSite(NamedTuple):
    home: TermSite
    factor: Factor

    @property
    def rest(self) -> Term:
        term = self.home.term
        return Term(term.coefficient, tuple(f for f in term.factors if f is not self.factor), term.pin)

    @property
    def inside(self) -> SumSite:
        kind, inner, power, free = self.factor.kind, self.factor.inner, self.factor.power, self.factor.free
        return SumSite(inner.terms, kind, lambda terms: self.put(nf.call(kind, terms, power, free)))

    def put(self, *terms: Term) -> Sum:
        return self.home.put(nf.times(self.rest, *terms))


class Sites:
    def __init__(self, form: Sum) -> None:
        self.form = form
        self.sums: list[SumSite] = []
        self.terms: list[TermSite] = []
        self.factors: list[FactorSite] = []
        self._visit(SumSite(form.terms, None, nf.total))
        self.variables = [site for site in self.factors if site.factor.kind == op.VARIABLE]
        self.calls = [site for site in self.factors if site.factor.kind != op.VARIABLE]

    def _visit(self, site: SumSite) -> None:
        self.sums.append(site)
        for place, term in enumerate(site.terms):
            self.terms.append(term_site := TermSite(site, place))
            for factor in term.factors:
                self.factors.append(factor_site := FactorSite(term_site, factor))
                if factor.kind != op.VARIABLE:
                    self._visit(factor_site.inside)


def level(term: Term) -> float:
    """The term's value where every column is at its typical size, which is 1."""
    value = term.coefficient
    for factor in term.factors:
        if factor.kind != op.VARIABLE:
            base = sum(map(level, factor.inner.terms))
            if factor.kind != nf.GROUP:
                base = nf.scalar(factor.kind, base)
            value *= base**factor.power if factor.power == int(factor.power) else abs(base) ** factor.power
    return value


def levelled(term: Term, to: float = 1.0) -> Term:
    """The term rescaled to a typical value, so that the constants around it still fit."""
    try:
        return Term(term.coefficient * to / level(term), term.factors) if to else term
    except (ZeroDivisionError, OverflowError, NoFormError):
        return term
