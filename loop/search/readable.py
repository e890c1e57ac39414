"""The last touches to a form, for the reader. They change neither its values nor its parameter count."""

from __future__ import annotations

import math

from loop.equations import form as nf
from loop.equations import program as op
from loop.equations.form import Factor, Sum, Term
from loop.search.rewrites import pull_out
from loop.search.sites import Sites

_ODD = (op.SIN, op.TANH, op.ASIN, op.ATAN)


def readable(form: Sum) -> Sum:
    return Sum(map(_upright, _uninverted(form).terms))


def _uninverted(form: Sum) -> Sum:
    """1 / (1 + k / x) as x / (x + k)."""
    for call in Sites(form).calls:
        terms = call.factor.inner.terms
        if (
            call.factor.kind == nf.GROUP
            and call.factor.power == -1
            and len(terms) == 2
            and not terms[0].factors
        ):
            factor, *more = terms[1].factors
            if not more and factor.kind == op.VARIABLE and factor.power == -1 and not factor.free:
                other = pull_out(call.inside, factor, from_all=True)
                if other and other.size <= form.size + 1 and len(other.values) == len(form.values):
                    return other
    return form


def _upright(term: Term) -> Term:
    """With positive frequencies, phases within half a turn, and minus signs where they read best."""
    coefficient, factors = term.coefficient, []
    for factor in term.factors:
        if factor.kind == op.VARIABLE:
            factors.append(factor)
            continue
        inner, whole = Sum(map(_upright, factor.inner.terms)), not factor.free and factor.power % 1 == 0
        odd = whole and factor.power % 2 == 1
        falling = all(t.coefficient < 0 for t in inner.terms if t.factors)
        if factor.kind == nf.GROUP:
            flip = odd and coefficient < 0 and any(t.coefficient < 0 for t in inner.terms)
        else:
            flip = falling and (factor.kind == op.COS or (factor.kind in _ODD and whole))
        if flip:
            inner = nf.scaled(inner, -1.0)
            coefficient *= -1 if odd and factor.kind != op.COS else 1
        if factor.kind == op.SIN and not (last := inner.terms[-1]).factors and not last.pin:
            turn = math.pi if odd and coefficient < 0 else 0.0
            coefficient *= -1 if turn else 1
            phase = math.remainder(last.coefficient + turn, 2 * math.pi if odd or not whole else math.pi)
            inner = Sum([*inner.terms[:-1], Term(phase)])
        factors.append(Factor(factor.kind, inner, factor.power, factor.free))
    return Term(coefficient, tuple(factors), term.pin)
