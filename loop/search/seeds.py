"""The forms that every search starts from."""

from __future__ import annotations

from collections.abc import Iterator

from loop.equations import form as nf
from loop.equations import program as op
from loop.equations.form import Sum, Term
from loop.search.pieces import Vocabulary


def standard_forms(vocabulary: Vocabulary, n_variables: int) -> Iterator[Sum]:
    """A constant, the power law, a plane, an exponential, and each column and block alone."""
    one = Term(1.0)
    yield nf.total([one])
    plain = [column for column in vocabulary.columns if column < n_variables]
    powers = nf.times(one, *(nf.variable(c, 0.1, free=True) for c in plain if c in vocabulary.positive))
    slopes = [Term(0.1, nf.variable(column).factors) for column in plain]
    pieces = [
        powers,
        *map(nf.variable, vocabulary.columns),
        *(nf.group(block.terms) for block in vocabulary.blocks),
    ]
    pieces += [nf.times(powers, nf.group(block.terms)) for block in vocabulary.blocks]
    if slopes:
        yield nf.total([*slopes, one])
        signed = [nf.variable(column) for column in plain if column not in vocabulary.positive]
        pieces.append(nf.times(powers, *signed))
        if op.EXP in vocabulary.kinds:
            pieces.append(nf.call(op.EXP, slopes))
    for piece in pieces:
        yield nf.total([piece])
        yield nf.total([piece, one])
