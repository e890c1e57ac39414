"""Laws for the parameters that vary, in the properties that are known for each system."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from itertools import combinations

import numpy as np

from loop.fitting.measurements import Measurements, Systems
from loop.fitting.model import Model
from loop.systems.joint import to_coordinates
from loop.systems.model import SystemsModel
from loop.systems.population import Population

SPARE_SYSTEMS = 4  # beyond the properties' count, for a law to be more than a line through the points
CONFOUNDED = 0.95


def with_laws(
    model: SystemsModel, systems: Systems, find_law: Callable[[Measurements], Model]
) -> SystemsModel:
    names, count = tuple(systems.properties), len(model.labels)
    notes = list(model.notes)
    if count <= len(model.varying) + 1:
        notes.append(f"{count} systems are too few to tell how many hidden properties there are.")
    if not (names and model.varying):
        return replace(model, notes=tuple(notes))
    table = np.column_stack(list(systems.properties.values()))
    known = np.flatnonzero(np.isfinite(table).all(axis=1))
    table = table[known]
    if len(np.unique(table, axis=0)) < (needed := len(names) + SPARE_SYSTEMS):
        notes.append(f"A law in {', '.join(names)} takes at least {needed} systems that differ in them.")
        return replace(model, notes=tuple(notes))
    for a, b in combinations(np.flatnonzero(np.ptp(table, axis=0)), 2):
        if abs(correlation := np.corrcoef(table[:, a], table[:, b])[0, 1]) > CONFOUNDED:
            notes.append(
                f"{names[a]} and {names[b]} are confounded (correlation {correlation:.2f}): "
                "a law in one may really be a law in the other."
            )
    laws, expected = {}, np.tile(model.values, (len(known), 1))
    for place, name in enumerate(model.template.parameters):
        if name not in model.varying:
            continue
        values = model.members[known, place]
        # What all systems' errors have in common does not scatter them.
        errors = np.hypot.reduce(model.own[known, place], axis=1) * (
            np.abs(values) if model.signs[place] else 1
        )
        law = find_law(Measurements(names, table, values, np.maximum(errors, 1e-12 * np.abs(values).max())))
        if law.size:
            laws[name], expected[:, place] = law, law.value(table)
        else:
            notes.append(f"{name} follows no law in {', '.join(names)}: something else sets it.")
    left = to_coordinates(model.members[known], model.signs) - to_coordinates(expected, model.signs)
    dof = max(len(known) - max((len(law.values) for law in laws.values()), default=1), 1)
    unexplained = Population.of(model.values, left.T @ left / dof, model.population.varying).spread
    return replace(model, laws=laws, unexplained=unexplained, notes=tuple(notes))
