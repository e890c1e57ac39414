"""Constants that agree in the user's units: k·a − k·b is k·(a − b), and 1.002·a is a."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from loop.equations import form as nf
from loop.equations import program as op
from loop.equations.form import Sum, Term
from loop.search.problem import Candidate, Problem
from loop.search.sites import Sites

CLOSE = 0.1  # constants further apart are not tried
FIRM = 0.04  # a constant with a larger relative error would agree with too much


def _exact(term: Term, by: float = 1.0) -> Term:
    return Term(1.0 if term.coefficient * by > 0 else -1.0, term.factors, nf.EXACT)


def _dimension(term: Term, units: Sequence[str]) -> dict[str, float]:
    """The powers of the units in a term's factors. A bracket has those of its pinned term, which is first."""
    powers: dict[str, float] = defaultdict(float)
    for factor in term.factors:
        if factor.kind == op.VARIABLE:
            powers[units[factor.inner]] += factor.power
        elif factor.kind == nf.GROUP:
            for unit, power in _dimension(factor.inner.terms[0], units).items():
                powers[unit] += power * factor.power
    return {unit: power for unit, power in powers.items() if unit and power}


def _ties(form: Sum, loose: set[float], units: Sequence[str]) -> Iterator[Sum]:
    """Only constants of the same units can agree: one that is nearly 1 mM is so by chance."""
    for site in Sites(form).sums:
        of_one = _dimension(site.terms[0], units) if site.kind == nf.GROUP or site.terms[0].pin else {}
        # Beside a free exponent a coefficient has no fixed units, so it can only agree by chance.
        free = [
            term
            for term in site.terms
            if not term.pin and term.coefficient not in loose and not any(f.free for f in term.factors)
        ]
        for term in free:
            size, others = abs(term.coefficient), [t for t in site.terms if t is not term]
            dimension, phase = _dimension(term, units), site.kind == op.SIN and not term.factors
            if site.kind is not None and abs(size - 1) < CLOSE and dimension == of_one and not phase:
                yield site.put([_exact(term), *(_exact(t) if t.pin else t for t in others)])
            equal = [t for t in free if abs(abs(t.coefficient) / size - 1) < CLOSE]
            equal = [t for t in equal if _dimension(t, units) == dimension]
            if len(equal) > 1 and equal[0] is term:
                bracket = nf.group([_exact(t, term.coefficient) for t in equal])
                yield site.put(
                    [nf.times(Term(term.coefficient), bracket), *(t for t in others if t not in equal)]
                )


def tied(problem: Problem, form: Sum, units: Sequence[str]) -> Candidate | None:
    """The form with every tie that improves its score, if any does.

    The problem is in the user's units, which `units` names for each column, or leaves empty.
    """
    fitted, best = problem.fit(form), None
    while fitted:
        errors = problem.errors(fitted)
        loose = {
            value for value, error in zip(fitted.values, errors, strict=True) if not error < FIRM * abs(value)
        }
        fits = [problem.fit(other, fitted) for other in _ties(fitted.form, loose, units)]
        shorter = [fit for fit in fits if fit and len(fit.values) < len(fitted.values)]
        if not shorter or min(shorter).score >= fitted.score:
            break
        best = min(shorter)
        fitted = problem.refit(best)
    return best
