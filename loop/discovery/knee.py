"""Scores for data that fit no short law exactly.

What a form misses then is a pattern, not noise: neighbouring rows miss together, and a thousand
rows hold the evidence of a few dozen. Counted as independent, they would buy ever more terms, and
those terms ruin extrapolation.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from loop.fitting.fit import Fitter
from loop.fitting.measurements import Floats, Indices, Measurements
from loop.fitting.model import Model
from loop.fitting.optimiser import minimise
from loop.fitting.patterns import rows_per_independent_row
from loop.fitting.scores import parameter_cost

LEAST_ROWS = 30  # the rows always count for this many, so that a far better fit always pays
NEARLY = 1.5  # times the best rms
EXACT = 0.01  # residuals below this share of the noise are the arithmetic's, and their pattern too
LONG = 10  # parts and parameters
TESTED = 8  # how many of the best models are tried on held-out rows
FOLDS = 6
ROWS = 2000


def _folds(data: Measurements, prediction: Floats) -> Indices:
    """Whole groups, or else regions from the lowest prediction to the highest."""
    if data.groups is not None and len(np.unique(data.groups)) > 2:
        _, codes, counts = np.unique(data.groups, return_inverse=True, return_counts=True)
        return (np.argsort(np.argsort(-counts, kind="stable")) % FOLDS)[codes]
    return np.argsort(np.argsort(prediction)) * FOLDS // len(prediction)


def _held_out_loss(fitter: Fitter, model: Model, data: Measurements, folds: Indices) -> float:
    """Nats a row that are lost on rows which the fit has not seen.

    The worst fold is forgiven: a peak or a plateau may show in one region only.
    """
    bend = fitter.bend_of(model.noise)
    weights = np.broadcast_to(fitter.weights(data, bend), len(data))
    seen = model.standardised(data) ** 2
    excess = []
    for fold in np.unique(folds):
        out = folds == fold
        values, _ = minimise(
            model.template, model.values, data.x[~out], data.y[~out], weights[~out], bend, model.bounds, 1e-3
        )
        unseen = replace(model, values=values).standardised(data.take(out)) ** 2
        excess.append(max(unseen.sum() - seen[out].sum(), 0.0))
    return 0.5 * math.log1p((sum(excess) - max(excess)) / seen.sum())


def tempered(fitter: Fitter, ranked: Sequence[Model], standard: Collection[str]) -> list[Model]:
    """The models rescored by what their rows are worth; unchanged if the best one leaves no pattern.

    `standard` has the keys of forms that were written down before the search, such as the power law.
    No search found them among thousands, so they pay only for their parameters.
    """
    n, best = len(fitter.data), ranked[0]
    data = fitter.data.take(slice(None, None, 1 + n // ROWS))
    residuals = best.standardised(data)
    if np.abs(residuals).max() < EXACT:
        return list(ranked)
    overlap = rows_per_independent_row(data.x, residuals, data.groups)
    if data.systems and best.template.parts + len(best.values) >= LONG and not best.hypothesis:
        # A long form with values for each system absorbs any pattern. But all systems miss a form alike.
        overlap = max(overlap, len(data.systems.labels))
    if overlap <= 1:
        return list(ranked)
    # The search has bent the best form to some of the pattern. A standard form shows it all.
    plain = min((m for m in ranked if m.key in standard), key=lambda model: model.misfit_nats, default=best)
    if plain.misfit_nats < best.misfit_nats + n * math.log(NEARLY):
        overlap = max(overlap, rows_per_independent_row(data.x, plain.standardised(data), data.groups))
    overlap = min(1 + (overlap - 1) * n / len(data), n / LEAST_ROWS)
    if overlap <= 1:
        return list(ranked)

    def rescored(model: Model, held_out: float = 0.0) -> Model:
        k = len(model.values)
        cost = (
            k
            if model.key in standard or model.hypothesis
            else model.cost + k * max(parameter_cost(int(n / overlap)), 1)
        )
        return replace(model, score=(model.misfit_nats + held_out * n) / overlap + cost)

    models = sorted(map(rescored, ranked), key=lambda model: model.score)
    folds = _folds(data, best.value(data.x))
    # Systems are held out of nothing: each has values of its own.
    losses = (
        [0.0] if data.systems else [_held_out_loss(fitter, model, data, folds) for model in models[:TESTED]]
    )
    losses += [max(losses)] * (len(models) - len(losses))
    models = list(map(rescored, models, losses))
    widen = 1.0 if data.groups is not None else math.sqrt(overlap)  # groups have widened the errors already
    return sorted(
        (m if m.hypothesis else m.widened(overlap, widen) for m in models),
        key=lambda model: model.score,
    )
