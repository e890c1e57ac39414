"""Where a campaign stands, and what to measure next."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from loop.design import explanations, tuning
from loop.design.batches import Batch
from loop.design.candidates import Bench, Candidates, find_candidates
from loop.design.controls import controls_due, pick_controls, repeatable, worst_fitted
from loop.design.gaps import fill_gaps
from loop.design.health import Health, examine
from loop.design.matching import region_of
from loop.design.policy import Policy
from loop.design.requests import Ask, NewSystem, PastRequest, Plan, runs_requested
from loop.design.rivals import Contest, Rival, reach, reweighted, separable, size_up
from loop.design.space import Mask, Space
from loop.design.states import Purpose, State
from loop.design.stopping import standing
from loop.design.systems import next_system, with_systems
from loop.design.wording import counted
from loop.errors import FitError
from loop.fitting.measurements import Floats, Measurements
from loop.systems.model import SystemsModel

if TYPE_CHECKING:
    from loop.discovery.result import Discovery


def plan(
    data: Measurements,
    discovery: Discovery | None,
    space: Space,
    policy: Policy,
    history: Sequence[PastRequest],
    *,
    pool: Floats | None = None,
) -> Plan:
    """The first state that applies, its reasons, and the request that is due.

    `discovery` is None while there are too few rows to fit. `history` is oldest first. With `pool`, a
    table of settings that have not been ingested, the request picks among its rows. With systems, every
    point ends with a system's number, which `space` does not list.
    Raises DesignError if no setting meets the limits.
    """
    space = with_systems(space, data) if data.systems else space
    bench = Bench(space, data.x, [request.region for request in history if request.status == "infeasible"])
    # The candidates ignore the history, so that making a request cannot change the state.
    candidates = find_candidates(bench, pool, policy.batch, np.random.default_rng([policy.seed, len(data)]))
    rng = np.random.default_rng([policy.seed, len(data), len(history), 1])
    requested = runs_requested(history)
    size = policy.batch if policy.budget is None else max(min(policy.batch, policy.budget - requested), 0)
    pending = np.concatenate(
        [data.x[:0], *(request.points for request in history if request.status == "open")]
    )
    batch = Batch(bench, candidates, pending, size, rng)

    contest = None
    if discovery is None:
        state, purpose, lines = _start(batch, candidates, len(data))
    else:
        contest = size_up(discovery, data.y, bench, candidates, policy.goal, policy.batch)
        health = examine(data, discovery, bench, history, timed=pool is None)
        turn = _Turn(data, policy, history, bench, candidates, contest, health, batch, rng)
        state, purpose, lines = turn.decide()
        lines += explanations.goal_lines(contest)
    making = any(request.new_system and request.status == "open" for request in history)
    if making and state in (State.CONVERGED, State.UNDECIDABLE):
        state, lines = State.CONFIRMING, ["A request for a new system is still open."]
    settled = state in (State.CONFIRMING, State.UNDECIDABLE, State.CONVERGED)
    nothing_known = data.systems is not None and not data.systems.labels
    if (settled or nothing_known) and pool is None and (new := next_system(space, data, policy, history)):
        state, purpose = (state, Purpose.START) if nothing_known else (State.CONFIRMING, Purpose.EXPLORE)
        lines = [
            f"A law in {', '.join(new.properties)} needs more systems. The runs are for a new one: "
            f"{new.label}."
        ]
        if size:
            return Plan(state, tuple(lines), _ask_of_new(new, purpose, data, space, contest, size, rng))
    if purpose is None:
        return Plan(state, tuple(lines), None)
    if not size:
        return Plan(state, (*lines, f"The budget of {counted(requested, 'measurement')} is spent."), None)
    if not batch.size:
        return Plan(state, (*lines, "No row is left in the pool that meets the campaign's limits."), None)
    if bench.cornered:
        lines.append(
            "Infeasible regions cover almost all of the ranges, so runs may lie in the span measured so far."
        )
    return Plan(state, tuple(lines), batch.ask(purpose, contest))


def _foreseeing(model: SystemsModel, new: NewSystem) -> SystemsModel:
    """With the new system as the laws expect it, so that its verdict tests them."""
    try:
        return model.extended(new.label, new.properties)
    except FitError:
        return model.extended(new.label)


def _ask_of_new(
    new: NewSystem,
    purpose: Purpose,
    data: Measurements,
    space: Space,
    contest: Contest | None,
    size: int,
    rng: np.random.Generator,
) -> Ask:
    """Runs spread over the settings that other systems allow, since this one has none yet."""
    assert data.systems
    bench = Bench(space, data.x, ())
    candidates = find_candidates(bench, None, size, rng)
    among = candidates.offered & (
        ~candidates.extreme if (candidates.offered & ~candidates.extreme).any() else True
    )
    picks = fill_gaps(candidates.positions[among], np.full(among.sum(), np.inf), data.x[:0], size)
    points = candidates.x[among][rng.permutation(picks)]
    distance = float(bench.distance(points).max())
    points[:, -1] = len(data.systems.labels)
    models = [] if contest is None else [contest.leader, *(rival.model for rival in contest.rivals)]
    frozen = tuple(_foreseeing(model, new) for model in models if isinstance(model, SystemsModel))
    return Ask(purpose, points, region_of(points, space), distance, frozen, new_system=new)


Decision = tuple[State, Purpose | None, list[str]]


class _Aim(NamedTuple):
    telling_share: float
    leader_weight: float


_DISCRIMINATING = _Aim(tuning.TELLING_SHARE, tuning.LEADER_WEIGHT_DISCRIMINATING)
_CONFIRMING = _Aim(tuning.TELLING_SHARE, tuning.LEADER_WEIGHT_CONFIRMING)
_MINING = _Aim(tuning.TELLING_SHARE_IN_A_POOL, tuning.LEADER_WEIGHT_CONFIRMING)
_PARTING = _Aim(tuning.TELLING_SHARE_AT_THE_END, 0.0)


def _start(batch: Batch, candidates: Candidates, n_rows: int) -> Decision:
    lines = [f"Too few measurements to fit an equation: {n_rows} so far."]
    if batch.size:
        lines.append(_makeup({"spread over the ranges": batch.fill_gaps(candidates.offered)}))
    return State.NEEDS_DATA, Purpose.START, lines


def _makeup(parts: dict[str, int]) -> str:
    return "Runs: " + "; ".join(f"{count:,} {role}" for role, count in parts.items() if count) + "."


@dataclass(frozen=True, eq=False)
class _Turn:
    """One turn of the loop, once there are models. Deciding fills the batch."""

    data: Measurements
    policy: Policy
    history: Sequence[PastRequest]
    bench: Bench
    candidates: Candidates
    contest: Contest
    health: Health
    batch: Batch
    rng: np.random.Generator

    def decide(self) -> Decision:
        rivals = separable(self.contest, self.candidates.offered)
        if self.health.shift.suspected:
            return self._control()
        if self.health.no_model_fits:
            return self._explore(rivals)
        return self._discriminate(rivals) if rivals else self._confirm()

    def _control(self) -> Decision:
        lines = explanations.shift_lines(self.health, self.data, self.contest.leader)
        measured = [request.purpose for request in self.history if request.status == "fulfilled"]
        in_a_row = tuning.CONTROL_REQUESTS * math.ceil(tuning.CONFIRMATION_ROWS / self.policy.batch)
        if measured[-in_a_row:] == [Purpose.CONTROL] * in_a_row:
            return (
                State.SHIFT_SUSPECTED,
                None,
                [*lines, "Controls have borne it out, so no more are asked for."],
            )
        if self.batch.size:
            assert self.health.shift.example is not None
            suspect = repeatable(self.bench, self.data, np.array(self.health.shift.example[:1]))
            others = pick_controls(self.bench, self.data, self.health, self.batch.size, self.rng)
            controls = np.r_[suspect, others] if self.batch.size > 1 or not len(others) else others
            if len(controls):
                self.batch.add_repeats(controls[np.arange(self.batch.size) % len(controls)])
            repeats = len(self.batch.points)
            rest = self.batch.fill_gaps(self.candidates.offered)
            lines.append(_makeup({"repeating earlier settings": repeats, "in the largest gaps": rest}))
        return State.SHIFT_SUSPECTED, Purpose.CONTROL, lines

    def _explore(self, rivals: list[Rival]) -> Decision:
        lines = explanations.inadequacy_lines(self.health, self.data, self.contest.leader)
        if self.batch.size:
            worst = self.batch.add_repeats(
                worst_fitted(self.bench, self.data, self.health, self.batch.size // 5)
            )
            within, _ = self._within_reach(rivals)
            parts = self._fill(rivals, _DISCRIMINATING, within, in_doubt=False)
            lines.append(_makeup({"where the leader misses most": worst} | parts))
        return State.NO_ADEQUATE_MODEL, Purpose.EXPLORE, lines

    def _discriminate(self, rivals: list[Rival]) -> Decision:
        lines = [f"The data leave {counted(len(rivals), 'rival')} that new runs can tell from the leader."]
        if self.batch.size:
            within, why = self._within_reach(rivals)
            doubt = self.health.shift.doubted and self.health.replicates.dof > 0
            parts = self._fill(rivals, _DISCRIMINATING, within, in_doubt=doubt)
            lines += [why, _makeup(parts)]
            lines += explanations.duel_lines(self.contest, rivals, self.batch.points)
        return State.DISCRIMINATING, Purpose.DISCRIMINATE, lines

    def _confirm(self) -> Decision:
        contest, health = self.contest, self.health
        now = standing(contest, health, self.candidates, self.history, self.policy)
        if now.state == State.CONVERGED:
            return now.state, None, explanations.converged_lines(contest, now, self.bench)
        if now.state == State.UNDECIDABLE:
            lines = explanations.undecidable_lines(
                contest, now, self.bench, self.candidates, self.policy.batch
            )
            return now.state, None, lines
        lines = ["No request can separate a rival from the leader, so it is tested over all the ranges."]
        if self.batch.size:
            stray = self.data.x[:0] if contest.stray is None else contest.stray[None]
            probes = self.batch.add_repeats(stray[self.bench.permits(stray)][: self.batch.size // 2])
            rivals = reweighted(list(now.close or contest.rivals)[: tuning.MAX_RIVALS])
            doubt = health.shift.doubted or health.adequacy.doubted or not health.noise_known
            aim = _PARTING if now.at_the_end else _CONFIRMING
            parts = self._fill(rivals, aim, self.candidates.offered, in_doubt=doubt)
            lines.append(_makeup(parts | {"where the leader breaks down": probes}))
            lines += explanations.duel_lines(contest, rivals, self.batch.points)
        return now.state, Purpose.CONFIRM, lines + explanations.confirming_lines(now)

    def _within_reach(self, rivals: list[Rival]) -> tuple[Mask, str]:
        # A pool's rows exist already, so a far one costs and risks no more than a near one.
        if self.policy.strategy == "strongest" or self.batch.from_pool or not rivals:
            return self.candidates.offered, "The runs go wherever they tell most, however far from the data."
        limit = reach(rivals, self.candidates)
        within = self.candidates.offered & (self.candidates.distance <= limit)
        furthest = self.candidates.distance[within].max()
        parted = sum(rival.weight for rival in rivals if rival.separated[within].any())
        return within, (
            f"The runs stay within {furthest:.0%} of the ranges from the data: far enough to separate "
            f"{parted:.0%} of those rivals by weight."
        )

    def _fill(self, rivals: list[Rival], aim: _Aim, within: Mask, *, in_doubt: bool) -> dict[str, int]:
        """Complete the batch, and count its runs by their role."""
        batch, bench, data = self.batch, self.bench, self.data
        aim = _MINING if batch.from_pool else aim
        wild = repeatable(bench, data, self.health.wild_rows, exactly=False)
        checks = batch.add_repeats(wild[: math.ceil(batch.size / tuning.RUNS_A_CONTROL_IN_DOUBT)])
        due = (
            0
            if batch.from_pool
            else min(controls_due(runs_requested(self.history), batch.size, in_doubt=in_doubt), batch.room)
        )
        controls = pick_controls(bench, data, self.health, due, self.rng)
        repeats = batch.add_repeats(controls)
        # Where no old setting can be dialled in, a new one is run twice, and serves as a control later.
        twins = min(due - repeats, batch.room // 2)
        # A batch of one takes turns, or it would never fill a gap.
        tie_break = 0.5 if batch.size > 1 else self.rng.random()
        count = int((batch.room - twins) * aim.telling_share + tie_break)
        telling = batch.add_telling(self.contest, rivals, aim.leader_weight, within, count)
        repeats += batch.add_repeats(batch.points[::-1][:twins])
        return {
            "where the models differ most" if rivals else "where the leader is least certain": telling,
            "in the largest gaps": batch.fill_gaps(within),
            "repeating a setting, to check the noise and for drift": repeats,
            "repeating a reading that was far from the leader": checks,
        }
