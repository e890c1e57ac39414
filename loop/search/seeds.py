"""The forms that every search starts from."""

from __future__ import annotations

from collections.abc import Iterator

from loop.equations import form as nf
from loop.equations import program as op
from loop.equations.form import Sum, Term
from loop.search.pieces import Vocabulary


def standard_forms(vocabulary: Vocabulary, n_variables: int) -> list[Sum]:
    """What anyone would try first: a constant, the power law, a plane, an exponential, a saturation."""
    one = Term(1.0)
    plain = [column for column in vocabulary.columns if column < n_variables]
    slopes = [Term(0.1, nf.variable(column).factors) for column in plain]
    forms = [[one], [_power_law(vocabulary, n_variables)], [*slopes, one]]
    if slopes and op.EXP in vocabulary.kinds:
        forms += [[nf.call(op.EXP, slopes)], [nf.call(op.EXP, slopes), one]]
    if len(plain) == 1:
        forms.append([nf.group([one, Term(0.9, nf.variable(plain[0], -1.0).factors)], -1.0)])
    return list(map(nf.total, forms))


def _power_law(vocabulary: Vocabulary, n_variables: int) -> Term:
    columns = [column for column in sorted(vocabulary.positive) if column < n_variables]
    return nf.times(Term(1.0), *(nf.variable(column, 0.1, free=True) for column in columns))


def seed_forms(vocabulary: Vocabulary, n_variables: int) -> Iterator[Sum]:
    """The standard forms, and each column and block, with and without an offset."""
    powers = _power_law(vocabulary, n_variables)
    blocks = [nf.group(block.terms) for block in vocabulary.blocks]
    signed = [nf.variable(column) for column in vocabulary.columns if column not in vocabulary.positive]
    pieces = [nf.times(powers, *signed), *map(nf.variable, vocabulary.columns), *blocks]
    pieces += [nf.times(powers, block) for block in blocks]
    for form in [*standard_forms(vocabulary, n_variables), *(nf.total([piece]) for piece in pieces)]:
        yield form
        yield nf.total([*form.terms, Term(0.1)])
