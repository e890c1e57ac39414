"""Rows of similar systems that err together, as on one day."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from loop.fitting.covariance import decompose, grouped
from loop.fitting.measurements import Floats, Indices
from loop.systems.model import SystemsModel

COLUMNS = 48  # the groups' share of the noise is learned from the systems that have this many values in all


def allowing_for_groups(
    model: SystemsModel, z: Floats, jacobian: Floats, system: Indices, groups: Indices
) -> SystemsModel:
    """With errors widened by Kish's design effect, which is the most that a group's offset can do.

    `z` are residuals of unit variance. A system's own values feel only its own rows of a group.
    """
    varying = model.population.varying
    # Each system's own values absorb some of the offsets, which the estimate has to know.
    chosen = np.argsort(-np.bincount(system), kind="stable")[: max(COLUMNS // max(varying.sum(), 1), 1)]
    rows = np.isin(system, chosen)
    own = [jacobian[rows][:, varying] * (system[rows] == number)[:, None] for number in chosen]
    basis = decompose(np.hstack([jacobian[rows][:, ~varying], *own])).basis
    _, dof, between, total = grouped(basis, z[rows], groups[rows])
    if not between:
        return model
    scale = math.sqrt(max(total, 1.0))

    def widening(cells: Indices) -> float:
        sizes = np.unique(cells, axis=0, return_counts=True)[1]
        return scale * math.sqrt(1 + between * (sizes @ sizes / len(z) - 1))

    common, noise = widening(groups), model.noise
    return replace(
        model,
        root=model.root * np.where(varying, 1.0, common)[:, None],
        common=model.common * common,
        own=model.own * widening(np.column_stack([groups, system])),
        noise=replace(
            noise, constant=noise.constant * scale, relative=noise.relative * scale, between=between
        ),
        dof=min(model.dof, dof),
    )
