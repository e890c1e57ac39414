"""Rehearsing a campaign against a known law, in scratch stores."""

from __future__ import annotations

import math
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product, takewhile
from pathlib import Path

import numpy as np

from loop.campaign.access import Access, log
from loop.campaign.campaign import Campaign, Progress
from loop.campaign.lab import GROUP, SIGMA, Law, SimulatedLab, Truth, choose_noise, points_at
from loop.campaign.results import Rehearsal, Round, Simulation, StrategySummary
from loop.campaign.setup import set_up
from loop.campaign.simulation import drive
from loop.campaign.snapshot import Snapshot, take_snapshot
from loop.design.candidates import Bench
from loop.design.policy import STRATEGIES
from loop.design.space import Space
from loop.design.states import State
from loop.discovery.discover import rows_needed
from loop.equations.parser import variables_in
from loop.equations.spelling import did_you_mean
from loop.errors import CampaignError
from loop.fitting.measurements import Measurements, Systems
from loop.spec import Spec, load_spec
from store.requests import RequestStatus

RANDOM = "random"
MAX_SEEDS = 1000


def simulate(
    access: Access,
    law: str,
    noise: float | str | None,
    seeds: int,
    rounds: int,
    strategies: Sequence[str],
    seconds: float | None,
    progress: Progress | None,
) -> Simulation:
    """The real store is only read."""
    strategies = tuple(dict.fromkeys(strategies))
    _check(strategies, seeds, rounds)
    snapshot = take_snapshot(access)
    spec, start = snapshot.spec, _measured(snapshot.data.measurements)
    scatter, source = choose_noise(noise, snapshot)
    known, space = Law.read(law, spec, scatter), spec.space(start.x)
    _check_properties(known, start)
    stage = _Stage(
        spec, space, start, known, Truth(known, spec, space, start), _budget(snapshot, rounds), seconds
    )
    if any(request.status == RequestStatus.INFEASIBLE for request in snapshot.requests):
        log.warning("A rehearsal does not avoid infeasible requests' regions. State them as constraints.")
    turns = list(product(range(seeds), strategies))
    rehearsals = []
    for number, (offset, strategy) in enumerate(turns):
        seed = (spec.search.seed + offset) % 2**32

        def report(
            share: float, text: str, number: int = number, name: str = f"{strategy}, seed {seed}"
        ) -> None:
            if progress:
                progress((number + share) / len(turns), f"{name}: {text}")

        rehearsals.append(stage.rehearse(strategy, seed, report))
    return Simulation(
        law=known.equation.text,
        noise=scatter.describe(),
        noise_source=source,
        first_measurements=len(start),
        budget=stage.budget,
        strategies=tuple(_summary([r for r in rehearsals if r.strategy == name]) for name in strategies),
        rehearsals=tuple(rehearsals),
    )


def _check(strategies: Sequence[str], seeds: int, rounds: int) -> None:
    known = (*STRATEGIES, RANDOM)
    for name in strategies or ("",):
        if name not in known:
            hint = did_you_mean(name, known) or f" Choose among {', '.join(known)}."
            raise CampaignError(f"'{name}' is not a strategy.{hint}")
    if not 1 <= seeds <= MAX_SEEDS or rounds < 1:
        raise CampaignError(f"A simulation takes 1 to {MAX_SEEDS:,} seeds, and at least one round.")


def _measured(start: Measurements) -> Measurements:
    """Without the systems that the spec only names, which come last: nothing tells their properties."""
    if start.systems is None:
        return start
    if not len(start):
        raise CampaignError(
            "A rehearsal takes its systems from the measurements. Ingest a row of each first."
        )
    count = start.system.max() + 1
    properties = {name: values[:count] for name, values in start.systems.properties.items()}
    return replace(start, systems=Systems(start.systems.labels[:count], properties))


def _check_properties(law: Law, start: Measurements) -> None:
    if start.systems is None:
        return
    used = {law.equation.variables[index] for index in variables_in(law.equation.expression)}
    for name, values in start.systems.properties.items():
        if name in used and np.isnan(values).any():
            label = start.systems.labels[np.isnan(values).argmax()]
            raise CampaignError(f"The law uses {name}, which is not known for system '{label}'. Ingest it.")
    if not used & set(start.systems.properties):
        log.warning("The law uses no property, so all systems are alike in this rehearsal.")


def _budget(snapshot: Snapshot, rounds: int) -> int:
    proposal = snapshot.spec.proposal
    if proposal.budget is None:
        return rounds * proposal.batch
    left = proposal.budget - int(np.isfinite(snapshot.data.request_ids).sum())
    if left <= 0:
        raise CampaignError("The budget is spent, so there is nothing to rehearse. Raise proposal.budget.")
    return min(left, rounds * proposal.batch)


@dataclass(frozen=True, eq=False)
class _Stage:
    """What every rehearsal of one simulation shares."""

    spec: Spec
    space: Space
    start: Measurements
    law: Law
    truth: Truth
    budget: int
    seconds: float | None

    def rehearse(self, strategy: str, seed: int, report: Progress) -> Rehearsal:
        lab, start = SimulatedLab(self.law, self.spec, self.space, seed), self.start
        spec, home = self._scratch_spec(strategy, seed), Bench(self.space, start.settings, ())
        rounds: list[Round] = []
        leader, state = None, None

        def progress(_share: float, text: str) -> None:
            done = rounds[-1].measurements if rounds else 0
            report(done / self.budget, f"round {len(rounds) + 1}. {text}")

        with tempfile.TemporaryDirectory(prefix="eqloop-") as folder:
            access = Access.creating(Path(folder, "scratch.db"), spec.name)
            campaign = Campaign(access, set_up(access, spec))
            if len(start):
                groups = np.zeros(len(start)) if start.groups is None else start.groups
                points = points_at(start.x, self.spec, start)
                campaign.ingest(lab.measure(points, [f"group {group}" for group in groups]))
            states: Iterator[State | None]
            if strategy == RANDOM:
                states = self._at_random(campaign, lab, seed, progress)
            else:
                states = (turn.proposal.state for turn in drive(campaign, lab, progress))
            spent, travel = 0, 0.0
            for state in states:  # The lab has by now answered this round's request.
                snapshot = take_snapshot(access)
                leader = snapshot.last_fit.discovery.leader if snapshot.last_fit else None
                error, matches = self.truth.compare(leader) if leader else (math.inf, False)
                rounds.append(Round(spent, travel, state, leader.display if leader else None, error, matches))
                asked = snapshot.data.measurements.settings[len(start) :]
                spent, travel = len(asked), float(home.distance(asked).sum()) if len(asked) else 0.0
        for_good = list(takewhile(lambda past: past.matches, reversed(rounds)))
        return Rehearsal(
            strategy=strategy,
            seed=seed,
            state=state,
            measurements=spent,
            travel=travel,
            matched_after=for_good[-1].measurements if for_good else None,
            travel_until_matched=for_good[-1].travel if for_good else None,
            same_form=bool(for_good and leader and self.truth.has_form(leader)),
            rounds=tuple(rounds),
        )

    def _at_random(
        self, campaign: Campaign, lab: SimulatedLab, seed: int, progress: Progress
    ) -> Iterator[None]:
        """Rounds like those of `drive`. Nothing tells random sampling to stop, so it spends the budget."""
        spec, rng, spent = self.spec, np.random.default_rng([seed, 2]), 0
        while True:
            enough = len(self.start) + spent >= rows_needed(spec.names, spec.settings())
            if enough and campaign.iterate(progress=progress).interrupted:
                raise KeyboardInterrupt
            if count := min(spec.proposal.batch, self.budget - spent):
                points = points_at(rng.choice(self.truth.x, count), spec, self.start)
                spent += campaign.ingest(lab(points), all_new=True).added
            yield None
            if not count:
                return

    def _scratch_spec(self, strategy: str, seed: int) -> Spec:
        """The user's spec, reading the simulated lab's columns and keeping no history."""
        content, target = self.spec.to_json(), self.spec.target
        for entry in (content["target"], *content["variables"].values()):
            entry.pop("column", None)
        content["target"] |= {"sigma": target.sigma and SIGMA, "group": target.group and GROUP}
        if self.spec.systems:
            content["systems"] |= {"column": self.spec.system_name, "names": []}
        content["search"] |= {"seed": seed} | ({} if self.seconds is None else {"seconds": self.seconds})
        content["proposal"] |= {"budget": self.budget} | (
            {} if strategy == RANDOM else {"strategy": strategy}
        )
        return load_spec(content | {"id": None, "tracking": {"enabled": False}})


def _summary(rehearsals: Sequence[Rehearsal]) -> StrategySummary:
    def median(name: str) -> float | None:
        """A rehearsal that never matched counts as the costliest."""
        values = [getattr(rehearsal, name) for rehearsal in rehearsals]
        middle = float(np.median([math.inf if value is None else value for value in values]))
        return middle if middle < math.inf else None

    return StrategySummary(
        strategy=rehearsals[0].strategy,
        seeds=len(rehearsals),
        matched=sum(r.matched_after is not None for r in rehearsals),
        wrongly_converged=sum(r.state == State.CONVERGED and r.matched_after is None for r in rehearsals),
        matched_after=median("matched_after"),
        travel_until_matched=median("travel_until_matched"),
    )
