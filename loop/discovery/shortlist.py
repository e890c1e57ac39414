"""With very many rows, only some finalists can be fitted to all. A trial on a part of the rows picks them."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from loop.discovery.ranking import arrange, distinct
from loop.fitting.fit import Fitter
from loop.fitting.model import Guess


def shortlist(
    fitter: Fitter, guesses: Sequence[Guess], bend: float, standard: Collection[str]
) -> list[Guess]:
    """The best, the best standard form, then the rivals and the front from its top, while affordable."""
    if len(guesses) <= fitter.affordable:
        return list(guesses)
    trial = fitter.smaller()
    ranked = distinct([model for guess in guesses if (model := trial.fit(guess, bend))], trial.data, standard)
    if not ranked:
        return []
    found = arrange(ranked, ranked[0])
    usual = [model for model in ranked if model.key in standard][:1]
    # The trial's rows were too few to pay for the forms that fit it most closely, but all the rows may be.
    closest = min(ranked, key=lambda model: model.misfit_nats)
    order = (found.leader, *usual, closest, *found.rivals, *reversed(found.front), *ranked)
    by_template = {guess.template: guess for guess in guesses}
    return list(dict.fromkeys(by_template[model.template] for model in order))[: fitter.affordable]
