"""The runs that say most about the rivals, picked one at a time."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist

from loop.design import tuning
from loop.design.forecasts import Forecast, forecast
from loop.design.rivals import Contest, Rival
from loop.design.space import Mask
from loop.fitting.measurements import Floats, Indices

MIN_LOOKS = 8
MAX_PLANNED = 200


class _Duels:
    """The leader against each rival, as a linear Gaussian model of the difference in their predictions.

    In units of the noise, the difference at a point is `gap`, and the two models' parameters could
    move it by `factor @ u`, with u standard normal. Observing a point updates u by Potter's square-root
    form of the Kalman filter, so `evidence` is the joint chi-square of the runs so far, and a second run
    is not credited with what the parameters absorbed after the first. Duel 0 is the leader alone.
    """

    def __init__(self, n_duels: int, width: int) -> None:
        self.root = np.tile(np.eye(width), (n_duels, 1, 1))
        self.mean = np.zeros((n_duels, width))
        self.evidence = np.zeros(n_duels)

    def innovation(self, gap: Floats, factor: Floats) -> tuple[Floats, Floats, Floats]:
        """What is left of the gaps and factors, and the gaps' variances. Axes: duel, point, parameter."""
        left = factor @ self.root
        return gap - (factor @ self.mean[:, :, None])[..., 0], left, 1 + np.einsum("dnk,dnk->dn", left, left)

    def observe(self, gap: Floats, factor: Floats) -> None:
        """One point: `gap` is (n_duels,) and `factor` (n_duels, width)."""
        surprise, left, variance = (part[:, 0] for part in self.innovation(gap[:, None], factor[:, None]))
        gain = (self.root @ left[:, :, None])[..., 0]
        self.evidence += surprise**2 / variance
        self.mean += gain * (surprise / variance)[:, None]
        self.root -= (gain / (variance + np.sqrt(variance))[:, None])[:, :, None] * left[:, None, :]


def pick_telling(
    contest: Contest,
    rivals: Sequence[Rival],
    leader_weight: float,
    among: Indices,
    positions: Floats,
    planned: Floats,
    count: int,
    rng: np.random.Generator,
    *,
    from_pool: bool,
) -> Indices:
    """Up to `count` candidates that maximise the sum over rivals of weight * ln(1 + evidence).

    `positions` are those of the candidates `among`. A pool's rows are picked once at most.
    Narrowing the leader's intervals counts too, with `leader_weight`, and more so at the goal.
    The settings `planned` are taken as measured already. For a large batch, each pick looks at a random
    part of the candidates (stochastic greedy), so that the work stays bounded.
    """
    comparable = np.array([contest.expected.defined, *(rival.comparable for rival in rivals)])
    gap, factor = _stack(contest.expected, [rival.expected for rival in rivals], comparable, among)
    duels = _Duels(len(gap), factor.shape[2])
    if len(planned := planned[-MAX_PLANNED:]):
        ours, *theirs = (forecast(model, planned) for model in (contest.leader, *(r.model for r in rivals)))
        defined = np.array([ours.defined & each.defined for each in (ours, *theirs)])
        gaps, factors = _stack(ours, theirs, defined, np.arange(len(planned)))
        for run in range(len(planned)):
            duels.observe(gaps[:, run], factors[:, run])
    at_goal = np.zeros(factor.shape[2])
    if contest.goal is not None:
        own = forecast(contest.leader, contest.goal[None]).factor[0]
        at_goal[: len(own)] = own

    weights = np.array([rival.weight for rival in rivals])
    looks = max((tuning.POOL_LOOKS if from_pool else tuning.GREEDY_LOOKS) // max(count, 1), MIN_LOOKS)
    if from_pool and contest.leader.noise.overlap > 1:
        looks = MIN_LOOKS  # No model is right, so the rows where they differ most are just the oddest.
    free = np.flatnonzero(comparable[0, among])
    picks: list[int] = []
    while len(picks) < count and len(free):
        seen = free if len(free) <= looks else rng.choice(free, looks, replace=False)
        surprise, left, variance = duels.innovation(gap[:, seen], factor[:, seen])
        gain = weights @ np.log1p(duels.evidence[1:, None] + surprise[1:] ** 2 / variance[1:])
        # The best design for a right form piles up on a few settings, where it cannot be proved wrong.
        apart = cdist(positions[seen], positions[[] if from_pool else picks]) / tuning.CROWDING
        gain += leader_weight * np.log(variance[0]) / (1 + np.exp(-(apart**2)).sum(axis=1)) ** 2
        if (goal := at_goal @ duels.root[0]).any():
            explained = (left[0] @ (goal / np.linalg.norm(goal))) ** 2 / variance[0]
            gain -= tuning.GOAL_WEIGHT * np.log1p(-np.minimum(explained, 1 - 1e-12))
        picks.append(pick := seen[gain.argmax()])
        duels.observe(gap[:, pick], factor[:, pick])
        if from_pool:
            free = free[free != pick]
    return among[np.array(picks, dtype=np.intp)]


def _stack(ours: Forecast, theirs: Sequence[Forecast], usable: Mask, at: Indices) -> tuple[Floats, Floats]:
    own = ours.factor.shape[1]
    gap = np.zeros((1 + len(theirs), len(at)))
    factor = np.zeros((*gap.shape, own + max((each.factor.shape[1] for each in theirs), default=0)))
    factor[0, :, :own] = ours.factor[at] / ours.noise[at, None]
    for duel, each in enumerate(theirs, start=1):
        scale = usable[duel, at] / np.hypot(ours.noise[at], each.noise[at])
        gap[duel] = (ours.value[at] - each.value[at]) * scale
        both = np.c_[ours.factor[at], each.factor[at]]
        factor[duel, :, : both.shape[1]] = both * scale[:, None]
    # Beyond this, squares would overflow, and one more order of magnitude decides nothing.
    size = np.maximum(np.abs(gap), np.abs(factor).max(axis=2, initial=0.0))
    shrink = 1e6 / np.maximum(size, 1e6)
    return gap * shrink, factor * shrink[..., None]
