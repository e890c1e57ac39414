"""Which of many systems a request considers, and when it asks for a new one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from loop.design import tuning
from loop.design.policy import Policy
from loop.design.requests import NewSystem, PastRequest
from loop.design.space import Space, Variable
from loop.design.wording import setting_of
from loop.errors import DesignError
from loop.fitting.measurements import Measurements


def with_systems(space: Space, data: Measurements) -> Space:
    """The space with a last variable for the system. Of many, the latest and the least measured are used."""
    assert data.systems
    labels = data.systems.labels
    if not (labels or space.properties):
        raise DesignError("No system is known yet. Ingest measurements, or list names under [systems].")
    numbers = np.arange(max(len(labels), 1))
    if len(labels) > tuning.MAX_SYSTEMS:
        latest = dict.fromkeys(data.system[::-1][: tuning.MAX_ANCHORS].tolist())
        fewest = np.bincount(data.system, minlength=len(labels)).argsort(kind="stable").tolist()
        chosen = dict.fromkeys([*list(latest)[: tuning.MAX_SYSTEMS // 2], *fewest])
        numbers = np.sort(list(chosen)[: tuning.MAX_SYSTEMS])
    values = tuple(numbers.astype(float).tolist())
    system = Variable(data.names[-1], values[0], values[-1], values=values, cost=0.0, categorical=True)
    return replace(space, variables=(*space.variables, system))


def next_system(
    space: Space, data: Measurements, policy: Policy, history: Sequence[PastRequest]
) -> NewSystem | None:
    """The system to make next, while the properties that can be chosen have too few values or a gap."""
    if not (data.systems and space.properties):
        return None
    choices = Space(space.properties)
    measured = np.bincount(data.system, minlength=len(data.systems.labels)) > 0
    known = np.column_stack([data.systems.properties[name] for name in choices.names])[measured]
    known = np.unique(known[np.isfinite(known).all(axis=1)], axis=0)
    draws = np.random.default_rng(policy.seed).random((tuning.CANDIDATES, len(choices.names)))
    options = choices.draw(np.clip(1.1 * draws - 0.05, 0, 1))
    for request in history:
        # Neither a system that is being made nor one that cannot be is asked for again, nor its like.
        if request.new_system and request.status in ("open", "infeasible"):
            asked = np.array([[request.new_system.properties.get(name, np.nan) for name in choices.names]])
            apart = np.linalg.norm(choices.to_shares(options) - choices.to_shares(asked), axis=1)
            options = options[~(apart < tuning.PROPERTY_GAP)]
    if not len(options):
        return None
    distance = np.linalg.norm(choices.to_shares(options) - 0.5, axis=1)
    pick = int(distance.argmin())
    if len(known):
        distance = KDTree(choices.to_shares(known)).query(choices.to_shares(options))[0]
        enough = len(known) >= len(choices.names) + tuning.SYSTEMS_FOR_A_LAW
        reach = min(
            space.max_step or np.inf, tuning.PROPERTY_REACH if policy.strategy == "nearest" else np.inf
        )
        if (distance > 0).any() and space.max_step is None:
            reach = max(reach, distance[distance > 0].min())  # Listed values may lie far apart.
        distance = np.where(distance <= reach, distance, 0.0)
        if distance.max() <= (
            tuning.PROPERTY_GAP * np.sqrt(len(choices.names)) if enough else tuning.SAME_SETTING
        ):
            return None
        pick = int(distance.argmax())
    label = setting_of(choices.names, options[pick]).replace(" = ", "=")
    return NewSystem(label, dict(zip(choices.names, options[pick].tolist(), strict=True)))
