"""Other spellings of the same function, of which the shortest is wanted."""

from __future__ import annotations

from collections.abc import Iterator

from loop.equations import form as nf
from loop.equations import program as op
from loop.equations.form import Factor, Sum, Term
from loop.search.sites import Sites, SumSite


def _alike(a: Factor, b: Factor) -> bool:
    if a.kind == op.VARIABLE or a.base != b.base:
        return a.base == b.base
    return all(abs(u - v) <= 0.05 * abs(u) for u, v in zip(a.inner.values, b.inner.values, strict=True))


def pull_out(site: SumSite, factor: Factor, *, from_all: bool) -> Sum | None:
    """a·u·v + b·u·w as u·(a·v + b·w), from the terms that have u or from all."""
    inside, outside = [], []
    inverse = nf.raised(Term(1.0, (factor,)), -1.0)
    for term in site.terms:
        twin = next((other for other in term.factors if _alike(other, factor)), None)
        if twin and twin.free == factor.free and abs(twin.power - factor.power) < 0.05:
            inside.append(Term(term.coefficient, tuple(f for f in term.factors if f is not twin), term.pin))
        elif from_all:
            inside.append(nf.times(term, inverse))
        else:
            outside.append(term)
    if len(inside) < 2:
        return None
    return site.put([*outside, nf.times(nf.group(inside), Term(1.0, (factor,)))])


def spellings(sites: Sites) -> Iterator[Sum]:
    """Every form that is one rewrite away."""
    for site in sites.sums:
        if len(site.terms) < 2:
            continue
        for factor in {f.code: f for term in site.terms for f in term.factors}.values():
            for from_all in (False, True):
                try:
                    if (form := pull_out(site, factor, from_all=from_all)) is not None:
                        yield form
                except ArithmeticError:
                    continue
    for call in sites.calls:
        factor = call.factor
        if factor.kind == nf.GROUP and factor.power == 1 and not factor.free:
            try:
                yield call.home.put(
                    *(nf.times(Term(t.coefficient, t.factors), call.rest) for t in factor.inner.terms)
                )
            except ArithmeticError:
                continue


def shortest(form: Sum) -> Sum:
    """Pull out common factors while that shortens the form."""
    while True:
        shorter = min(spellings(Sites(form)), key=lambda other: other.size, default=form)
        if shorter.size >= form.size:
            return form
        form = shorter


def has_repeats(form: Sum) -> bool:
    """Whether any variable is used twice; if not, no spelling is shorter."""
    used = [factor.inner for factor in form.factors() if factor.kind == op.VARIABLE]
    return len(set(used)) < len(used)
