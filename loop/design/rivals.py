"""Which rivals really differ from the leader, and where a request could show it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from loop.design import tuning
from loop.design.candidates import Bench, Candidates
from loop.design.forecasts import Forecast, forecast
from loop.design.gaps import fill_gaps
from loop.design.space import Mask
from loop.fitting.measurements import Floats

if TYPE_CHECKING:
    from loop.discovery.result import Discovery
    from loop.fitting.model import Model

LAWSON_STEPS = 20


@dataclass(frozen=True, eq=False)
class Rival:
    model: Model
    weight: float
    misfit: float  # its leftover chi-square, once refitted to the leader's predictions over the ranges
    expected: Forecast  # at the candidates
    comparable: Mask  # where both it and the leader are defined and neither explodes
    separation: Floats  # from the leader by one batch at each candidate, in standard deviations

    @property
    def imitates(self) -> bool:
        return self.misfit < tuning.IMITATION_MISFIT

    @property
    def separated(self) -> Mask:
        return (self.separation > tuning.SEPARATION) & (not self.imitates)


@dataclass(frozen=True, eq=False)
class Contest:
    leader: Model
    expected: Forecast  # the leader's, at the candidates
    rivals: tuple[Rival, ...]  # by weight, imitators included
    goal: Floats | None  # (n_variables,)
    stray: Floats | None  # a setting within the ranges where the leader is undefined or has a pole


def size_up(
    discovery: Discovery,
    y: Floats,
    bench: Bench,
    candidates: Candidates,
    goal: Mapping[str, float],
    batch: int,
) -> Contest:
    leader, models = discovery.leader, discovery.rivals
    weights = np.array(discovery.weights[1 : len(models) + 1])
    target = None
    grid = _grid(bench, candidates)
    if goal:
        target = np.array(
            [goal.get(name, now) for name, now in zip(bench.space.names, bench.typical, strict=True)]
        )
        weights = weights * [_stake(leader, model, target) for model in models]
        grid = np.r_[grid, target[None]]
    on_grid = forecast(leader, grid)
    grid, values, noise = (
        grid[on_grid.defined],
        on_grid.value[on_grid.defined],
        on_grid.noise[on_grid.defined],
    )

    expected, *others = (forecast(model, candidates.x) for model in (leader, *models))
    sizes = np.sort(
        [np.where(each.defined, np.abs(each.value), np.inf) for each in (expected, *others)], axis=0
    )
    limit = tuning.EXPLOSION * (np.abs(y).max() + sizes[len(models) // 2])
    rivals = []
    for model, weight, theirs in zip(models, weights, others, strict=True):
        misfit = model.imitate(grid, values, noise) if len(grid) else np.inf
        tame = np.maximum(np.abs(expected.value), np.abs(theirs.value)) <= limit
        apart = np.where(tame, separation(expected, theirs, batch, leader.noise.between), 0.0)
        comparable = tame & expected.defined & theirs.defined
        rivals.append(Rival(model, float(weight), misfit, theirs, comparable, apart))
    rivals.sort(key=lambda rival: -rival.weight)
    return Contest(leader, expected, tuple(rivals), target, _stray(leader, y, candidates))


def separation(ours: Forecast, theirs: Forecast, batch: int, between: float) -> Floats:
    """How many standard deviations a batch at each point would put between two models."""
    averaged = between + (1 - between) / batch  # What a group has in common does not average out.
    variance = ours.variance + theirs.variance + averaged * (ours.noise**2 + theirs.noise**2)
    return np.where(ours.defined & theirs.defined, np.abs(ours.value - theirs.value) / np.sqrt(variance), 0.0)


def separable(contest: Contest, where: Mask) -> list[Rival]:
    """The heaviest rivals that some of these candidates separate, with their weights summing to 1."""
    rivals = [rival for rival in contest.rivals if rival.separated[where].any()][: tuning.MAX_RIVALS]
    return reweighted(rivals)


def reweighted(rivals: list[Rival]) -> list[Rival]:
    total = sum(rival.weight for rival in rivals)
    return [replace(rival, weight=rival.weight / total if total else 1 / len(rivals)) for rival in rivals]


def reach(rivals: list[Rival], candidates: Candidates) -> float:
    """The least distance from the data that separates enough of the rivals' weight."""
    nearest = np.array([candidates.distance[rival.separated & candidates.offered].min() for rival in rivals])
    order = nearest.argsort()
    enough = np.cumsum([rivals[index].weight for index in order]) >= tuning.REACH_WEIGHT
    return max(float(nearest[order][enough.argmax()]), tuning.MIN_REACH)


def runs_to_part(contest: Contest, rival: Rival) -> float:
    """How many runs, placed as well as can be, would put SEPARATION standard deviations between the two.

    The best design (T-optimal) leaves the most chi-square after the wrong form is refitted. With the forms
    linearised, Lawson's reweighting finds it. Either may be the wrong one, and the easier case counts.
    """
    ours, theirs, at = contest.expected, rival.expected, rival.comparable
    gap = ((ours.value - theirs.value) / ours.noise)[at]
    a_run = 0.0
    for wrong in (ours, theirs) if len(gap) else ():
        factor = (wrong.factor / ours.noise[:, None])[at]
        factor /= np.maximum(np.abs(factor).max(axis=0), np.finfo(float).tiny)
        shares = np.full(len(gap), 1 / len(gap))
        for _ in range(LAWSON_STEPS):
            weighted = factor.T * shares
            left = np.abs(gap - factor @ np.linalg.lstsq(weighted @ factor, weighted @ gap)[0])
            a_run = max(a_run, float(shares @ left**2))
            shares = shares * left / (shares @ left or 1.0)
    return tuning.SEPARATION**2 / a_run if a_run else np.inf


def _grid(bench: Bench, candidates: Candidates) -> Floats:
    """Half even, half as far apart as can be. What cannot be set varies too: forms may differ in that."""
    space, half = bench.space, tuning.GRID_POINTS // 2
    even = np.flatnonzero(candidates.even)[:half]
    ranges = np.flatnonzero(candidates.even | candidates.extreme)
    unmeasured = np.full(len(ranges), np.inf)
    apart = fill_gaps(candidates.positions[ranges], unmeasured, candidates.positions[even], half)
    grid = candidates.x[np.resize(np.r_[even, ranges[apart]], tuning.GRID_POINTS)]
    if (system := space.variables[-1]).categorical:
        # Each system has values of its own, so a form has to be refitted on many points of a few.
        assert system.values
        grid[:, -1] = np.resize(system.values[:: -(-len(system.values) // tuning.GRID_SYSTEMS)], len(grid))
    return np.where(space.controllable, grid, space.draw(np.random.default_rng(0).random(grid.shape)))


def _stake(leader: Model, rival: Model, goal: Floats) -> float:
    """How much it matters at the goal which of the two is right, from GOAL_FLOOR to 1."""
    ours, theirs = forecast(leader, goal[None]), forecast(rival, goal[None])
    if not (ours.defined[0] and theirs.defined[0]):
        return 1.0
    squared = float((ours.value[0] - theirs.value[0]) ** 2 / (ours.variance[0] + ours.noise[0] ** 2))
    return 1 - (1 - tuning.GOAL_FLOOR) / (1 + squared)


def _stray(leader: Model, y: Floats, candidates: Candidates) -> Floats | None:
    x = candidates.x[candidates.even | candidates.extreme]
    values = leader.value(x)
    margin = tuning.POLE * max(np.ptp(y), 1e-6 * np.abs(y).max())
    strays = ~((y.min() - margin <= values) & (values <= y.max() + margin))
    return x[strays.argmax()] if strays.any() else None
