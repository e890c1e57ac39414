"""From fitted finalists to the leader, its rivals and the front."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import numpy as np

from loop.discovery.result import Discovery
from loop.fitting.measurements import Floats, Measurements
from loop.fitting.model import Model
from loop.systems.model import SystemsModel

RIVAL_NATS, MAX_RIVALS = 10.0, 30
TAKEOVER = 3.0  # nats by which a larger form must beat the last leader
# Nats by which the best of thousands of searched forms must beat a standard one. No system follows
# a form exactly, so each adds a little.
UPSTART, UPSTART_A_SYSTEM = 5.0, 0.15
PAYS = 2.0  # nats by which a form must beat one with fewer parts


def _probes(data: Measurements) -> Floats:
    """Points among the rows and well beyond them, on the same side of zero."""
    rng = np.random.default_rng(0)
    low, high = data.x.min(axis=0), data.x.max(axis=0)
    inside = data.x[rng.integers(len(data), size=24)]
    reach = (high - low) * (np.arange(len(low)) < len(data.variables))  # systems stay what they are
    return np.vstack([inside, inside + reach * rng.uniform(0, 2, inside.shape)])


def distinct(models: Sequence[Model], data: Measurements, familiar: Collection[str | None]) -> list[Model]:
    """By score, without other spellings of a better model. A user's hypotheses all stay."""

    def preference(model: Model) -> tuple[float, str]:
        """Among equals, the familiar spelling, or else the one with fewest minus signs."""
        return round(
            model.score + 0.03 * (model.values < 0).sum() - 0.5 * (model.key in familiar), 2
        ), model.key

    probes = _probes(data)
    kept: list[Model] = []
    curves: list[Floats] = []
    for model in sorted(models, key=preference):
        curve = model.value(probes)
        with np.errstate(all="ignore"):
            tolerance = 0.02 * model.noise.std(curve) + 1e-3 * np.abs(curve) * (np.arange(len(curve)) >= 24)
            twin = any(
                other.key == model.key
                or (len(other.values) <= len(model.values) and not (np.abs(curve - seen) > tolerance).any())
                for other, seen in zip(kept, curves, strict=True)
            )
        if not twin or model.hypothesis:
            kept.append(model)
            curves.append(curve)
    return sorted(kept, key=lambda model: model.score)


def choose_leader(ranked: Sequence[Model], last_leader: str | None, standard: Collection[str]) -> Model:
    """The best model, unless a standard or a simpler one is nearly as good."""
    best = ranked[0]
    if best.hypothesis:
        return best
    margin = UPSTART + (UPSTART_A_SYSTEM * len(best.labels) if isinstance(best, SystemsModel) else 0.0)
    usual = [m for m in ranked if m.key in standard and len(m.values) <= len(best.values)]
    if usual and usual[0] is not best and usual[0].score < best.score + margin:
        return usual[0]
    simpler = [
        m for m in ranked if m.template.parts < best.template.parts and len(m.values) <= len(best.values)
    ]
    simpler = [model for model in simpler if model.cost < best.cost]
    familiar = [m for m in simpler if m.key == last_leader and m.score < best.score + TAKEOVER]
    return next(iter(familiar + [m for m in simpler if m.score < best.score + PAYS]), best)


def arrange(ranked: Sequence[Model], leader: Model) -> Discovery:
    rivals = [m for m in ranked if m is not leader and m.score < leader.score + RIVAL_NATS][:MAX_RIVALS]
    by_size = {model.size: model for model in reversed(ranked)} | {leader.size: leader}
    front: list[Model] = []
    for _, model in sorted(by_size.items()):
        if not front or model is leader or model.misfit_nats < front[-1].misfit_nats:
            front.append(model)
    hypotheses = [model for model in ranked if model.hypothesis]
    models = tuple(dict.fromkeys([leader, *rivals, *front, *hypotheses]))
    # Where the leader was preferred to a better score, that rival counts as its equal.
    weights = np.exp([min(leader.score - model.score, 0.0) for model in (leader, *rivals)])
    padded = (*(weights / weights.sum()).tolist(), *[0.0] * (len(models) - len(weights)))
    return Discovery(models, padded, len(rivals), tuple(map(models.index, front)))
