"""When a campaign may end, and what stands in the way."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from loop.design import tuning
from loop.design.candidates import Candidates
from loop.design.gaps import covered
from loop.design.health import Health
from loop.design.policy import Policy
from loop.design.requests import PastRequest, runs_requested
from loop.design.rivals import Contest, Rival, runs_to_part
from loop.design.states import Purpose, State
from loop.design.wording import counted, name_of, setting
from loop.systems.model import SystemsModel

if TYPE_CHECKING:
    from loop.fitting.model import Model

WEIGHED_FORMS = 4


@dataclass(frozen=True, eq=False)
class Standing:
    state: State  # confirming, undecidable or converged
    confirmations: int  # of the present leader, in a row
    close: tuple[Rival, ...]  # different forms that score about as well
    doubts: tuple[str, ...]  # whatever else stands in the way of convergence, as sentences
    at_the_end: bool = False  # predictions have held over the ranges, and only close forms are left


def standing(
    contest: Contest,
    health: Health,
    candidates: Candidates,
    history: Sequence[PastRequest],
    policy: Policy,
) -> Standing:
    """For a campaign in which no request can separate a rival."""
    confirmations, held = _confirmations(history, contest.leader.key), _confirmations(history, None)
    close = tuple(rival for rival in contest.rivals if _keeps_in_doubt(rival, contest.leader))
    doubts = _doubts(contest, health)
    if not covered(candidates) and covered(candidates, within_reach=True) and held >= tuning.PATIENCE:
        doubts.append("Parts of the ranges lie further from any measurement than max_step lets a request go.")
    elif not covered(candidates):
        doubts.append("Parts of the ranges are still far from any measurement.")
        return Standing(State.CONFIRMING, confirmations, close, tuple(doubts))

    # A bench that never returns to a setting exactly has no replicates, and must be able to finish too.
    if not health.noise_known and held < tuning.PATIENCE:
        doubts.append("Too few settings have been repeated to tell noise from misfit.")
    if not (close or doubts):
        if confirmations >= tuning.CONFIRMATIONS:
            return Standing(State.CONVERGED, confirmations, (), ())
        if held < 2 * tuning.PATIENCE:
            return Standing(State.CONFIRMING, confirmations, (), ())
        doubts.append("No one form has kept the lead with sharp predictions.")

    at_the_end = not doubts and held >= tuning.CONFIRMATIONS
    patience: float = tuning.PATIENCE
    if at_the_end and held >= tuning.PATIENCE_IF_HOPELESS:
        runs = [runs_to_part(contest, rival) for rival in close[:WEIGHED_FORMS]]
        # A budget says how far the lab is willing to go, so it is spent while it can still decide something.
        if policy.budget is not None and min(runs) <= policy.budget > runs_requested(history):
            patience = math.inf
        elif min(runs) > tuning.HOPELESS_BATCHES * policy.batch:
            patience = tuning.PATIENCE_IF_HOPELESS
        elif max(runs) <= tuning.HOPELESS_BATCHES * policy.batch:
            patience = tuning.PATIENCE_IF_HOPEFUL
    state = State.UNDECIDABLE if held >= patience else State.CONFIRMING
    return Standing(state, confirmations, close, tuple(doubts), at_the_end)


def _confirmations(history: Sequence[PastRequest], key: str | None) -> int:
    """Confirmations since a leader last failed. With `key`: the sharp ones since another form last led.

    Other requests that the leader passed neither count nor break the run.
    """
    requests = rows = 0
    # Late rows count where they arrived: an old request's failure today breaks the run today.
    for request in sorted(history, key=lambda request: request.rows.max(initial=-1), reverse=True):
        if request.verdict is None:
            continue
        if not request.verdict.passed or (key is not None and request.leader_key != key):
            break
        finished = request.status != "open"
        if (
            request.purpose == Purpose.CONFIRM
            and finished
            and (key is None or request.verdict.outcomes[0].sharp)
        ):
            requests, rows = requests + 1, rows + request.verdict.rows
    return min(requests, rows // tuning.CONFIRMATION_ROWS)


def _keeps_in_doubt(rival: Rival, leader: Model) -> bool:
    model = rival.model
    looser = len(model.values) > len(leader.values)
    peer = model.hypothesis and not looser
    if model.score > leader.score + (tuning.CLOSE_NATS_OF_A_PEER if peer else tuning.CLOSE_NATS):
        return False
    # A form that contains the leader imitates it, and is a threat only if its extra part pays. If it
    # contains it only as a limit, the imitation is imperfect, and a parameter is running off.
    contains = rival.misfit <= (tuning.SAME_FORM_MISFIT if looser else tuning.RESPELLING_MISFIT)
    contains |= looser and rival.imitates and not model.hypothesis and bool(_loose(model))
    pays = model.misfit_nats < leader.misfit_nats - tuning.BETTER_FIT_NATS
    return pays or not contains


def _loose(model: Model) -> list[str]:
    """Parameters that may as well be zero or infinite. One that varies between systems may average zero."""
    varying = model.varying if isinstance(model, SystemsModel) else ()
    return [p.name for p in model.parameters if not p.stderr < abs(p.value) / 2 and p.name not in varying]


def _doubts(contest: Contest, health: Health) -> list[str]:
    doubts = []
    if contest.stray is not None:
        where = setting(contest.leader, contest.stray)
        doubts.append(f"The leader is undefined, or far beyond the data, at {where}.")
    if beyond := [rival for rival in contest.rivals if rival.separated.any()]:
        doubts.append(
            f"The rival {name_of(beyond[0].model)} differs only at settings that cannot be asked for."
        )
    leader = contest.leader
    if not leader.hypothesis and (loose := _loose(leader)):
        doubts.append(
            f"In {leader.form}, the data do not pin down {loose[0]}: the law may be a limit of this form."
        )
    if len(health.wild_rows):
        doubts.append(
            f"No repeat has settled {counted(len(health.wild_rows), 'reading')} far from the leader: "
            "a typo and a narrow peak look alike."
        )
    if health.shift.doubted:
        doubts.append("The residuals hint at a change over time.")
    if health.adequacy.doubted:
        doubts.append("The residuals hint that the leader lacks a term.")
    return doubts
