"""Changes to a form that mean something. A move gives None where it does not apply."""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import accumulate

from loop.equations import form as nf
from loop.equations import program as op
from loop.equations.form import Sum, Term
from loop.search.pieces import Pieces
from loop.search.rewrites import spellings
from loop.search.sites import FactorSite, Sites, TermSite, level, levelled

Move = Callable[[Pieces, Sites], Sum | None]


def _host(pieces: Pieces, term: Term) -> Term:
    """Exponents bend to stand in for what a form lacks, so a new piece often needs them freed."""
    if pieces.rng.random() < (0.4 if len(pieces.vocabulary.columns) > 1 else 0.12):
        return pieces.loosened(term, pieces.rng.choice((0.0, 1.0)))
    return term


def _swap(pieces: Pieces, site: FactorSite, new: Term) -> Sum:
    """Replace a factor by a piece of the same typical size."""
    return site.home.put(nf.times(_host(pieces, site.rest), levelled(new, level(Term(1.0, (site.factor,))))))


def _pick_term(pieces: Pieces, sites: Sites) -> TermSite:
    site = pieces.rng.choice(sites.terms)
    return site if site.term.factors and site.home.kind is None else pieces.rng.choice(sites.terms)


def multiply_by_shape(pieces: Pieces, sites: Sites) -> Sum | None:
    site, argument = _pick_term(pieces, sites), pieces.argument(sites)
    host = site.term
    if pieces.rng.random() < 0.25:
        taken = {f.inner for term in argument for f in term.factors if f.kind == op.VARIABLE}
        host = Term(host.coefficient, tuple(f for f in host.factors if f.kind or f.inner not in taken))
    return site.put(nf.times(_host(pieces, host), pieces.shape(argument)))


def multiply_by_power(pieces: Pieces, sites: Sites) -> Sum | None:
    site = _pick_term(pieces, sites)
    return site.put(nf.times(site.term, pieces.power()))


def multiply_sum(pieces: Pieces, sites: Sites) -> Sum | None:
    site = pieces.rng.choice(sites.sums)
    if len(site.terms) < 2:
        return None
    piece = pieces.power() if pieces.rng.random() < 0.4 else pieces.shape(pieces.argument(sites))
    return site.put([nf.times(_host(pieces, nf.group(site.terms)), piece)])


def add_term(pieces: Pieces, sites: Sites) -> Sum | None:
    rng = pieces.rng
    site = sites.sums[0] if rng.random() < 0.35 else rng.choice(sites.sums)
    choice, terms = rng.random(), list(site.terms)
    if choice < 0.2:
        new = Term(1.0)
    elif choice < 0.55:
        new = pieces.monomial(sites)
    elif choice < 0.8:
        new = pieces.shape(pieces.argument(sites))
        new = nf.times(new, pieces.monomial(sites)) if rng.random() < 0.3 else new
    else:
        new = _sibling(pieces, sites, rng.choice(terms))
    if rng.random() < 0.5:
        place = rng.randrange(len(terms))
        terms[place] = _host(pieces, terms[place]) if terms[place].factors else terms[place]
    size = max(abs(level(term)) for term in terms)
    return site.put([*terms, levelled(new, 0.3 * size * pieces.number())])


def _sibling(pieces: Pieces, sites: Sites, term: Term) -> Term:
    """A term like this one: with other constants, other variables, or a factor more."""
    rng, choice = pieces.rng, pieces.rng.random()
    if choice < 0.35:
        return nf.times(term, pieces.monomial(sites))
    if choice < 0.45:
        return nf.raised(term, rng.choice((2.0, 2.0, -1.0)))
    columns = pieces.vocabulary.columns
    renamed = {c: pieces.column() for c in columns if rng.random() < 0.8} if choice < 0.75 else {}

    def copy(term: Term) -> Term:
        result = Term(term.coefficient * (1 if term.pin else 3 ** rng.uniform(-1, 1)), (), term.pin)
        for f in term.factors:
            power = f.power + rng.gauss(0, 1) if f.free else f.power
            if f.kind == op.VARIABLE:
                result = nf.times(result, nf.variable(renamed.get(f.inner, f.inner), power, f.free))
            else:
                result = nf.times(result, nf.call(f.kind, map(copy, f.inner.terms), power, f.free))
        return result

    return copy(term)


def drop_term(pieces: Pieces, sites: Sites) -> Sum | None:
    site = pieces.rng.choice(sites.terms)
    return site.put() if len(site.home.terms) > 1 else None


def drop_factor(pieces: Pieces, sites: Sites) -> Sum | None:
    return _swap(pieces, pieces.rng.choice(sites.factors), Term(1.0)) if sites.factors else None


def change_exponent(pieces: Pieces, sites: Sites) -> Sum | None:
    if not sites.factors:
        return None
    rng = pieces.rng
    site = rng.choice(sites.factors)
    factor, choice = site.factor, rng.random()
    if factor.kind == op.EXP:
        return None
    if not factor.free and choice < 0.45:
        new = nf.with_power(factor, factor.power, free=True)
    elif factor.free and choice < 0.8:
        near = min(op.EXPONENTS[: rng.choice((4, 6, 12, 28))], key=lambda power: abs(power - factor.power))
        new = nf.with_power(factor, near)
    else:
        power = factor.power
        new = nf.with_power(
            factor, rng.choice((power + 1, power - 1, -power, 2 * power, power / 2, 1, -1, 2))
        )
    return site.put(levelled(new, level(Term(1.0, (factor,)))) if factor.kind else new)


def loosen(pieces: Pieces, sites: Sites) -> Sum | None:
    site = pieces.rng.choice(sites.terms)
    return site.put(pieces.loosened(site.term, pieces.rng.choice((0.0, 1.0, 1.0))))


def unpin(pieces: Pieces, sites: Sites) -> Sum | None:
    pinned = [site for site in sites.terms if site.term.pin == nf.EXACT]
    if not pinned:
        return None
    site = pieces.rng.choice(pinned)
    return site.put(Term(site.term.coefficient * 1.01, site.term.factors))


def change_variable(pieces: Pieces, sites: Sites) -> Sum | None:
    if not sites.variables:
        return None
    site = pieces.rng.choice(sites.variables)
    return site.put(nf.variable(pieces.column(), site.factor.power, site.factor.free))


def widen_variable(pieces: Pieces, sites: Sites) -> Sum | None:
    """x to (x + c), (x + c·u) or sqrt(x² + c·u²)."""
    if not sites.variables:
        return None
    rng = pieces.rng
    site = rng.choice(sites.variables)
    factor, choice = site.factor, rng.random()
    if choice < 0.4 or len(pieces.vocabulary.columns) == 1:
        other = Term(1.0)
    else:
        other = nf.variable(pieces.column()) if choice < 0.85 else pieces.monomial(sites)
    inner = rng.choice((1.0, 1.0, 1.0, 1.0, 2.0, 2.0, -1.0))
    terms = [nf.variable(factor.inner, inner), *pieces.weighted([nf.raised(other, inner)])]
    if rng.random() < 0.35:
        new = nf.group(terms, factor.power / inner, factor.free)
    else:
        new = nf.group(terms, math.copysign(rng.choice((1.0, 1.0, 1.0, 2.0, 0.5)), factor.power / inner))
    rest = site.rest
    if other.factors and rng.random() < 0.7:
        taken = {f.inner for f in other.factors}
        rest = Term(rest.coefficient, tuple(f for f in rest.factors if f.kind or f.inner not in taken))
    return site.home.put(nf.times(_host(pieces, rest), levelled(new)))


def merge_variables(pieces: Pieces, sites: Sites) -> Sum | None:
    """Near the typical point, x^p·y^q is ((p·x + q·y) / r)^r: several factors become one bracket."""
    rng, site = pieces.rng, _pick_term(pieces, sites)
    plain = [f for f in site.term.factors if f.kind == op.VARIABLE]
    odd = [f for f in plain if f.free or f.power % 1]
    pool = odd if len(odd) > 1 and rng.random() < 0.7 else plain
    if len(pool) < 2:
        return None
    taken = pool if rng.random() < 0.4 else rng.sample(pool, rng.randint(2, min(len(pool), 3)))
    inner = rng.choice((1.0, 1.0, 2.0, -1.0))
    degree = sum(f.power for f in taken) / inner
    power = rng.choice((1.0, -1.0, 2.0, -2.0, 0.5)) if abs(degree) < 0.3 else round(2 * degree) / 2
    terms = [Term(f.power / inner / power, nf.variable(f.inner, inner).factors) for f in taken]
    if abs(degree - power) > 0.1:
        terms.append(Term(1 - degree / power))
    rest = Term(site.term.coefficient, tuple(f for f in site.term.factors if f not in taken))
    return site.put(nf.times(rest, levelled(nf.group(terms, power, rng.random() < 0.2))))


def wrap(pieces: Pieces, sites: Sites) -> Sum | None:
    """Some factors of a term, or a whole sum, become the argument of a shape."""
    rng = pieces.rng
    if rng.random() < 0.3:
        whole = rng.choice(sites.sums)
        size = sum(map(level, whole.terms))
        if len(whole.terms) > 1 and rng.random() < 0.5:
            return whole.put([levelled(pieces.bracket(whole.terms), size)])
        return whole.put([levelled(pieces.shape([levelled(nf.group(whole.terms))]), size)])
    site = _pick_term(pieces, sites)
    factors = site.term.factors
    if not factors:
        return None
    first, share = rng.choice(factors), rng.choice((0.0, 0.0, 0.5, 1.0))
    taken = tuple(f for f in factors if f is first or rng.random() < share)
    rest = Term(1.0, tuple(f for f in factors if f not in taken))
    argument = Term(1.0, taken)
    if not first.kind and rng.random() < 0.6:
        argument = nf.product(
            1.0, (f if f.kind else nf.Factor(0, f.inner, math.copysign(1, f.power)) for f in taken)
        )
    argument = nf.raised(argument, -1.0) if rng.random() < 0.3 else argument
    new = nf.times(_host(pieces, rest), pieces.shape([levelled(argument)]))
    return site.put(levelled(new, level(site.term)))


def reshape(pieces: Pieces, sites: Sites) -> Sum | None:
    """Another function of the same argument, or the argument alone."""
    if not sites.calls:
        return None
    rng = pieces.rng
    site = rng.choice(sites.calls)
    terms, choice = site.factor.inner.terms, rng.random()
    varying = [term for term in terms if term.factors]
    if choice < 0.15:
        new = nf.group(terms)
    elif choice < 0.3 and pieces.vocabulary.kinds:
        new = nf.call(rng.choice(pieces.vocabulary.kinds), terms)
    elif choice < 0.4:
        new = pieces.shape(pieces.argument(sites))
    else:
        # A bracket often holds a function of the real argument, as in 1 / (1 + c·exp(u)).
        while (lone := varying[0].lone) and lone.kind and len(varying) == 1 and rng.random() < 0.6:
            varying = [term for term in lone.inner.terms if term.factors]
        argument = levelled(nf.group(varying))
        if rng.random() < 0.4 and all(f.kind == op.VARIABLE for f in argument.factors):
            top = max(abs(f.power) for f in argument.factors) * rng.choice((1, 1, -1))
            powers = [(f.inner, round(f.power / top)) for f in argument.factors]
            argument = nf.product(1.0, (nf.Factor(0, column, power) for column, power in powers if power))
        new = pieces.shape([argument])
    return _swap(pieces, site, new)


def respell(pieces: Pieces, sites: Sites) -> Sum | None:
    forms = list(spellings(sites))
    return pieces.rng.choice(forms) if forms else None


def move_factor(pieces: Pieces, sites: Sites) -> Sum | None:
    """A factor leaves its term for the whole sum, or a term joins a bracket beside it."""
    if not sites.factors:
        return None
    site = pieces.rng.choice(sites.factors)
    factor, others = site.factor, [t for t in site.home.home.terms if t is not site.home.term]
    if others and pieces.rng.random() < 0.6:
        piece = Term(1.0, (factor,))
        inside = nf.group([levelled(site.rest, level(site.home.term)), *others])
        return site.home.home.put([nf.times(inside, levelled(piece))])
    brackets = [f for f in site.rest.factors if f.kind == nf.GROUP]
    if not brackets:
        return None
    bracket = pieces.rng.choice(brackets)
    terms = list(bracket.inner.terms)
    place = pieces.rng.randrange(len(terms))
    piece = nf.raised(Term(1.0, (factor,)), math.copysign(1, bracket.power))
    terms[place] = nf.times(terms[place], levelled(piece))
    rest = Term(site.rest.coefficient, tuple(f for f in site.rest.factors if f is not bracket))
    return site.home.put(nf.times(rest, nf.group(terms, bracket.power, bracket.free)))


_MOVES: dict[Move, float] = {
    multiply_by_shape: 16, add_term: 18, wrap: 10, reshape: 10, widen_variable: 8, change_exponent: 8,
    multiply_by_power: 6, drop_term: 5, drop_factor: 5, loosen: 3, merge_variables: 3, multiply_sum: 3,
    move_factor: 3, change_variable: 2, respell: 1.5, unpin: 0.5,
}  # fmt: skip
_CHOICES, _WEIGHTS = list(_MOVES), list(accumulate(_MOVES.values()))


def mutate(pieces: Pieces, sites: Sites) -> Sum | None:
    return pieces.rng.choices(_CHOICES, cum_weights=_WEIGHTS)[0](pieces, sites)


def invent(pieces: Pieces, sites: Sites) -> Sum:
    """A short form from nothing. Laws whose parts nearly cancel have no stepping stone that fits."""
    rng = pieces.rng

    def part(plain: float) -> Term:
        return pieces.monomial(sites) if rng.random() < plain else pieces.shape(pieces.argument(sites))

    first, second = part(0.6), part(0.15)
    if len(pieces.vocabulary.columns) > 2 and rng.random() < 0.6:
        terms = [nf.times(pieces.loosened(Term(1.0)), second)]
    else:
        terms = [first, second] if rng.random() < 0.6 else [nf.times(first, second)]
    return nf.total([*terms, Term(1.0)] if rng.random() < 0.3 else terms)
