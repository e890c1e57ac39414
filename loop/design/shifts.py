"""Whether the system changed while it was being measured."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from loop.design import tuning
from loop.design.forecasts import chance_of
from loop.design.residuals import Replicates, Residuals, totals, within_settings
from loop.fitting.measurements import Floats

RECENT_REQUESTS = 12
FEWEST_NEW_ROWS = 5


@dataclass(frozen=True)
class Shift:
    suspected: bool
    doubted: bool  # too weak to raise the alarm, but too strong to converge on
    p_value: float = 1.0  # of the repeated settings
    since: int | None = None  # the first row after a jump; None for a steady drift
    example: tuple[int, int] | None = None  # an old and a new row at one setting, which disagree most


@dataclass(frozen=True)
class _Trial:
    since: int | None
    control_p: float
    trend_p: float
    change: Floats  # (n_rows,) what the repeated settings show, about each one's mean


def find_shift(residuals: Residuals, replicates: Replicates, request_starts: Sequence[int]) -> Shift:
    """Try a drift and a jump at several times, in the offset, the gain or the parameters.

    Each is tested twice. The controls compare rows at the same setting, which no equation can fit away.
    The trend uses all rows, so it sees less and trusts the leader; it only ever backs the controls.
    Both measure against the scatter left once the shift is allowed for, since a shift inflates the noise
    that the fit reports.
    """
    fitted = _basis(residuals.factor)
    errors = residuals.errors - fitted @ (fitted.T @ residuals.errors)
    offset, gain = residuals.unit[:, None], residuals.value[:, None]
    shapes = [offset, gain, _basis(np.c_[offset, gain, residuals.factor])]
    repeated = np.flatnonzero(np.bincount(replicates.setting)[replicates.setting] > 1)
    trials = []
    for since, profile in _profiles(replicates, request_starts):
        for shape in shapes:
            effect = profile[:, None] * shape
            trend = _basis(effect - fitted @ (fitted.T @ effect), effect)
            dof = len(errors) - fitted.shape[1] - trend.shape[1]
            if dof < 1 or not trend.shape[1]:
                continue
            # A group's common error looks like a shift, so with groups the scatter is taken whole.
            left = errors if residuals.between else errors - trend @ (trend.T @ errors)
            variance = max(left @ left / dof, residuals.floor)
            control = np.zeros((len(errors), 0))
            if len(repeated):
                contrasts = within_settings(effect[repeated], replicates.setting[repeated])
                basis = _basis(contrasts, effect[repeated])
                control = np.zeros((len(errors), basis.shape[1]))
                control[repeated] = basis
            control_p = _chance(control, residuals.errors, residuals, variance, dof)
            trend_p = _chance(trend, errors, residuals, variance, dof)
            trials.append(_Trial(since, control_p, trend_p, control @ (control.T @ residuals.errors)))

    alarms = [
        trial
        for trial in trials
        if trial.control_p
        < (tuning.SHIFT_BACKED_P if trial.trend_p < tuning.SHIFT_TREND_P else tuning.SHIFT_P)
    ]
    if not alarms:
        return Shift(False, any(min(t.control_p, t.trend_p) < tuning.SHIFT_DOUBT_P for t in trials))
    best = min(alarms, key=lambda trial: (trial.control_p * trial.trend_p, trial.control_p))
    same = np.flatnonzero(replicates.setting == replicates.setting[np.abs(best.change).argmax()])
    old, new = replicates.rows[same[[0, -1]]]
    return Shift(True, True, best.control_p, best.since, (int(old), int(new)))


def _profiles(replicates: Replicates, request_starts: Sequence[int]) -> Iterator[tuple[int | None, Floats]]:
    """A ramp in row order; steps where requests began, and at doubling ages for rows that came unasked."""
    rows = replicates.rows
    yield None, rows / max(rows[-1], 1)
    ages = FEWEST_NEW_ROWS * 2 ** np.arange(int(np.log2(max(len(rows) / FEWEST_NEW_ROWS, 1))) + 1)
    for since in sorted({*request_starts[-RECENT_REQUESTS:], *rows[-ages[ages < len(rows)]].tolist()}):
        yield since, (rows >= since).astype(float)


def _basis(columns: Floats, before: Floats | None = None) -> Floats:
    """Orthonormal columns with the same span. What a projection left of `before` by rounding is dropped."""
    sizes = np.linalg.norm(columns if before is None else before, axis=0)
    columns = columns / np.where(sizes > 0, sizes, 1.0)
    squares, directions = np.linalg.eigh(columns.T @ columns)
    real = squares > 1e-10
    return columns @ (directions[:, real] / np.sqrt(squares[real]))


def _chance(basis: Floats, errors: Floats, residuals: Residuals, variance: float, dof: int) -> float:
    """That noise alone gives the errors so large a part along the basis. A slight shift is no shift."""
    along = basis.T @ errors
    if np.ptp(basis @ along) < tuning.MIN_SHIFT * np.sqrt(variance):
        return 1.0
    covariance = max(1 - residuals.between, 1e-6) * np.eye(len(along))
    if residuals.groups is not None:
        sums = totals(basis, residuals.groups)
        covariance += residuals.between * sums.T @ sums
    return chance_of(float(along @ np.linalg.solve(covariance, along)) / variance, len(along), dof)
