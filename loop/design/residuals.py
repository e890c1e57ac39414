"""A model's residuals in time order, and which rows repeat each other's settings."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial import KDTree

from loop.design import tuning
from loop.design.candidates import thinned_rows
from loop.design.forecasts import forecast
from loop.design.space import Mask, Space
from loop.fitting.measurements import Floats, Indices, Measurements

if TYPE_CHECKING:
    from loop.fitting.model import Model

EXACT = 1e-6  # of the target's size: a smaller misfit is the arithmetic's, not the lab's
MAX_OUTLIERS = 200


@dataclass(frozen=True, eq=False)
class Replicates:
    """The rows that are examined: all of them, or a sample of very many. Typos are left out."""

    rows: Indices  # into the data, oldest first
    setting: Indices  # equal codes mark rows at the same setting
    shares: Floats  # (n_rows, n_variables) where they lie in the ranges
    unrepeated: Indices  # into the data: outliers that no other row bears out or contradicts

    @property
    def dof(self) -> int:
        return len(self.rows) - len(np.unique(self.setting))


@dataclass(frozen=True, eq=False)
class Residuals:
    """All in units of each row's noise."""

    errors: Floats  # (n_rows,)
    value: Floats  # the predictions
    unit: Floats  # one unit of the target
    factor: Floats  # (n_rows, n_parameters) the changes that the parameters can make
    floor: float  # the variance that the readings' rounding implies
    groups: Indices | None
    between: float


def find_replicates(data: Measurements, outliers: Indices, space: Space) -> Replicates:
    """An outlier is set aside if it stands alone, or a later repeat fits. Otherwise it is evidence."""
    system = space.variables[-1]
    rows = np.flatnonzero(system.can_be_set_to(data.x[:, -1])) if system.categorical else np.arange(len(data))
    outliers = np.intersect1d(outliers, rows)[-MAX_OUTLIERS:] if len(outliers) else outliers
    rows = np.union1d(rows[thinned_rows(len(rows), tuning.MAX_RESIDUALS)], outliers)
    shares = space.to_shares(data.x[rows])
    setting = _settings(shares * space.controllable)
    wild = np.isin(rows, outliers)
    kept = np.ones(len(rows), dtype=bool)
    unrepeated = []
    for index in np.flatnonzero(wild):
        same = setting == setting[index]
        contradicted = (same & ~wild)[index:].any()
        borne_out = (same & wild).sum() > 1
        lone = (np.abs(outliers - rows[index]) <= tuning.LONE_ROWS).sum() == 1
        kept[index] = borne_out or not (contradicted or lone)
        if not (contradicted or borne_out):
            unrepeated.append(rows[index])
    return Replicates(rows[kept], setting[kept], shares[kept], np.array(unrepeated, dtype=np.intp))


def residuals_of(model: Model, data: Measurements, replicates: Replicates) -> Residuals:
    rows = data.take(replicates.rows)
    expected = forecast(model, rows.x, rows.sigma)
    with np.errstate(all="ignore"):
        errors = model.noise.residual(rows.y, expected.value) / expected.noise
    errors = np.where(expected.defined & np.isfinite(errors), errors, 0.0)
    levels = np.unique(rows.y)
    resolution = np.diff(levels).min() if len(levels) > 1 else 0.0
    blur = max(resolution / np.sqrt(12), EXACT * np.abs(rows.y).mean())
    return Residuals(
        errors,
        expected.value / expected.noise,
        1 / expected.noise,
        expected.factor[:, expected.factor.any(axis=0)] / expected.noise[:, None],
        max(float(np.median(blur / expected.noise) ** 2), 1e-30),
        rows.groups,
        model.noise.between if rows.groups is not None else 0.0,
    )


def within_settings(columns: Floats, setting: Indices) -> Floats:
    """Each column of (n_rows, n_columns), less its mean over the rows at the same setting."""
    return columns - (totals(columns, setting) / np.maximum(np.bincount(setting), 1)[:, None])[setting]


def totals(columns: Floats, codes: Indices) -> Floats:
    return np.column_stack([np.bincount(codes, column) for column in columns.T])


def _settings(shares: Floats) -> Indices:
    """Each row takes the code of the first row within SAME_SETTING of it."""
    tree = KDTree(shares)
    setting = np.arange(len(shares))
    free: Mask = np.isfinite(tree.query(shares, k=[2], distance_upper_bound=tuning.SAME_SETTING)[0][:, 0])
    for row in np.flatnonzero(free):
        if free[row]:
            near = np.array(tree.query_ball_point(shares[row], tuning.SAME_SETTING))
            setting[near[free[near]]] = row
            free[near] = False
    return setting
