"""Constants that agree in the user's units: k·a − k·b is k·(a − b), and 1.002·a is a."""

from __future__ import annotations

from collections.abc import Iterator

from loop.equations import form as nf
from loop.equations import program as op
from loop.equations.form import Sum, Term
from loop.search.problem import Candidate, Problem
from loop.search.rewrites import pull_out
from loop.search.sites import Sites

CLOSE = 0.08  # constants further apart are not tied, however loosely the data hold them


def _exact(term: Term, by: float = 1.0) -> Term:
    return Term(1.0 if term.coefficient * by > 0 else -1.0, term.factors, nf.EXACT)


def _ties(form: Sum) -> Iterator[Sum]:
    for site in Sites(form).sums:
        free = [term for term in site.terms if not term.pin]
        for term in free:
            size, others = abs(term.coefficient), [t for t in site.terms if t is not term]
            if site.kind is not None and abs(size - 1) < CLOSE and (term.factors or site.kind != op.SIN):
                yield site.put([_exact(term), *(_exact(t) if t.pin else t for t in others)])
            equal = [t for t in free if abs(abs(t.coefficient) / size - 1) < CLOSE]
            if len(equal) > 1 and equal[0] is term:
                bracket = nf.group([_exact(t, term.coefficient) for t in equal])
                yield site.put(
                    [nf.times(Term(term.coefficient), bracket), *(t for t in others if t not in equal)]
                )


def tied(problem: Problem, candidate: Candidate) -> Candidate:
    """The candidate with every tie that improves its score. The problem is in the user's units."""
    while True:
        try:
            fits = [problem.fit(form) for form in _ties(candidate.form)]
        except ArithmeticError:
            return candidate
        shorter = [fit for fit in fits if fit and len(fit.values) < len(candidate.values)]
        if not shorter or min(shorter).score >= candidate.score:
            return candidate
        candidate = min(shorter)


def readable(form: Sum) -> Sum:
    """1 / (1 + k / x) as people write it: x / (x + k)."""
    for site in Sites(form).sums:
        if site.kind == nf.GROUP and len(site.terms) == 2 and not site.terms[0].factors:
            factor, *more = site.terms[1].factors
            if not more and factor.kind == op.VARIABLE and factor.power == -1 and not factor.free:
                other = pull_out(site, factor, from_all=True)
                if other and other.size <= form.size + 1 and len(other.values) == len(form.values):
                    return other
    return form
