"""A plan's reasons, in a few plain lines."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from loop.design import tuning
from loop.design.candidates import Bench, Candidates
from loop.design.forecasts import forecast
from loop.design.health import Health
from loop.design.rivals import Contest, Rival, runs_to_part, separation
from loop.design.space import Variable
from loop.design.stopping import Standing
from loop.design.wording import chance, counted, name_of, setting, to_error, with_error
from loop.fitting.measurements import Floats, Measurements

if TYPE_CHECKING:
    from loop.fitting.model import Model

NAMED_RIVALS = 3
WIDENINGS = (0.25, 0.5, 1.0, 2.0, 4.0)  # of a range, tried in turn for one that would part two forms
MOST_RUNS = 1e9
FATAL = 3.0  # standard deviations by which a reading must miss to count against a model


def shift_lines(health: Health, data: Measurements, leader: Model) -> list[str]:
    shift = health.shift
    assert shift.example is not None
    old, new = shift.example
    when = "a steady drift" if shift.since is None else f"a jump after the first {shift.since:,} measurements"
    return [
        f"New rows disagree with old ones at the same settings ({chance(shift.p_value)}). "
        f"At {setting(leader, data.x[new])} the reading was {data.y[old]:.4g}, "
        f"and is now {data.y[new]:.4g}.",
        f"It looks most like {when}. No equation in these variables can be trusted until that is settled.",
        "If the system has changed, retract the rows from one side of the change, or add what changed as a "
        "variable. If days or batches just differ at random, name their column as the target's group.",
    ]


def inadequacy_lines(health: Health, data: Measurements, leader: Model) -> list[str]:
    noise = "the scatter of repeated settings" if data.sigma is None else "the given sigma"
    worst = health.replicates.rows[np.abs(health.residuals.errors).argmax()]
    return [
        f"No model fits: the leader misses by {health.adequacy.excess:.3g} times {noise} "
        f"({chance(health.adequacy.p_value)}), most of all at {setting(leader, data.x[worst])}.",
        "The law may need a variable, a function or a hypothesis that is missing, or a longer search.",
    ]


def duel_lines(contest: Contest, rivals: Sequence[Rival], points: Floats) -> list[str]:
    """For the heaviest rivals: the run that tells most, both predictions, and what would kill each."""
    ours = forecast(contest.leader, points)
    lines = [f"The leader is {name_of(contest.leader)}."]
    duels: dict[tuple, list[str]] = {}
    for rival in rivals[:NAMED_RIVALS]:
        theirs = forecast(rival.model, points)
        apart = separation(ours, theirs, 1, 0.0)
        if apart[run := int(apart.argmax())] < 1:
            continue
        our, their = ours.value[run], theirs.value[run]
        our_error, their_error = (float(np.sqrt(f.variance[run] + f.noise[run] ** 2)) for f in (ours, theirs))
        sign, towards, away = (1, "above", "below") if their > our else (-1, "below", "above")
        heading = (
            f"At {setting(contest.leader, points[run])} the leader predicts "
            f"{with_error(our, 2 * our_error)}. A reading {towards} "
            f"{to_error(our + sign * FATAL * our_error, our_error)} would rule it out."
        )
        duels.setdefault((*points[run], sign), [heading]).append(
            f"There {name_of(rival.model)} predicts {with_error(their, 2 * their_error)}, and a reading "
            f"{away} {to_error(their - sign * FATAL * their_error, their_error)} would rule that out."
        )
    return lines + [line for duel in duels.values() for line in duel]


def goal_lines(contest: Contest) -> list[str]:
    if contest.goal is None:
        return []
    where = f"At the goal ({setting(contest.leader, contest.goal)})"
    ours = forecast(contest.leader, contest.goal[None])
    if not ours.defined[0]:
        return [f"{where} the leader is undefined."]
    error = 2 * float(np.sqrt(ours.variance[0]))
    values = np.array([rival.model.value(contest.goal[None])[0] for rival in contest.rivals])
    values = values[np.isfinite(values)]
    ends = " to ".join(dict.fromkeys(f"{end:.4g}" for end in np.sort(values)[[0, -1] if len(values) else []]))
    spread = f", and its {'rivals' if len(values) > 1 else 'rival'} {ends}" if ends else ""
    return [f"{where} the leader gives {with_error(ours.value[0], error)}{spread}."]


def confirming_lines(standing: Standing) -> list[str]:
    lines = [
        f"Convergence takes {tuning.CONFIRMATIONS} confirmations in a row with one form leading. "
        f"This form has {standing.confirmations}."
    ]
    if standing.close:
        forms = "; ".join(name_of(rival.model) for rival in standing.close[:NAMED_RIVALS])
        lines.append(f"Still about as likely as the leader: {forms}.")
    return [*lines, *standing.doubts]


def converged_lines(contest: Contest, standing: Standing, bench: Bench) -> list[str]:
    space = bench.space
    ranges = ", ".join(
        f"{v.name} from {v.low:.6g} to {v.high:.6g}"
        for v in space.variables
        if v.controllable and not v.categorical
    )
    lines = [
        f"{name_of(contest.leader)} held in {standing.confirmations} confirmations in a row, and no rival "
        "differs from it within the ranges.",
        f"That holds only for {ranges or 'the conditions seen'}"
        f"{', where feasible' if space.constraints or bench.infeasible else ''}, and only to within the "
        f"noise ({contest.leader.noise.describe()}).",
        "A smaller effect, a narrow feature between the measurements, or an abrupt change beyond the ranges "
        "would not have shown.",
    ]
    if unset := [variable.name for variable in space.variables if not variable.controllable]:
        lines.append(f"{', '.join(unset)} cannot be set, so only the values that occurred were tested.")
    return lines


def undecidable_lines(
    contest: Contest, standing: Standing, bench: Bench, candidates: Candidates, batch: int
) -> list[str]:
    lines = [
        f"The predictions of the leader, {name_of(contest.leader)}, keep holding within the ranges, but more "
        "runs there are unlikely to settle its form. Use it for those ranges only."
    ]
    for rival in standing.close[:NAMED_RIVALS]:
        lines.append(f"{_agreement(contest, rival)} {_remedy(contest, rival, bench, candidates, batch)}")
    if len(standing.close) > NAMED_RIVALS:
        lines.append(f"As close: {counted(len(standing.close) - NAMED_RIVALS, 'more form')}.")
    return [*lines, *standing.doubts]


def _agreement(contest: Contest, rival: Rival) -> str:
    gap = np.where(rival.comparable, np.abs(contest.expected.value - rival.expected.value), 0.0)
    return (
        f"{name_of(rival.model)} fits as well, and agrees with it to within {gap.max():.2g}, "
        f"or {(gap / contest.expected.noise).max():.2g} times one measurement's noise."
    )


def _remedy(contest: Contest, rival: Rival, bench: Bench, candidates: Candidates, batch: int) -> str:
    remedies = []
    if wider := _wider_range(contest.leader, rival.model, bench, candidates, batch):
        remedies.append(wider)
    if (runs := max(runs_to_part(contest, rival), batch)) < MOST_RUNS:
        finer = np.sqrt(runs / batch)
        precise = f", or {batch} with {finer:.2g} times less noise" if finer > 1.5 else ""
        remedies.append(f"about {float(f'{runs:.2g}'):,.0f} runs where they differ most{precise}")
    if not remedies:
        return "Neither more runs nor a range five times as wide would part them."
    return f"To part them would take {', or '.join(remedies)}."


def _wider_range(leader: Model, rival: Model, bench: Bench, candidates: Candidates, batch: int) -> str | None:
    """The least widening of one range at which one batch would separate the two."""
    base = candidates.x[candidates.even][: tuning.GRID_POINTS]
    for widening in (0.0, *WIDENINGS):
        for index, variable in enumerate(bench.space.variables):
            if variable.categorical or (variable.controllable and not widening):
                continue
            for value in _widened(variable, widening):
                x = base.copy()
                x[:, index] = value
                apart = separation(forecast(leader, x), forecast(rival, x), batch, leader.noise.between)
                if apart.max() > tuning.SEPARATION:
                    return f"runs at {variable.name} = {value:.6g}"
    return None


def _widened(variable: Variable, widening: float) -> list[float]:
    low, high = variable.from_share(np.array([-widening, 1 + widening]))
    if variable.low >= 0 >= low:  # Most quantities that start positive must stay so.
        low = variable.low / (1 + 10 * widening)
    return [float(f"{end:.3g}") for end in (high, low)]
