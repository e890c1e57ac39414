"""Whether a model misses by more than the noise, which its own residuals cannot tell."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.special import ndtr

from loop.design import tuning
from loop.design.forecasts import chance_of
from loop.design.residuals import Replicates, Residuals, within_settings
from loop.fitting.measurements import Floats, Indices

WINDOWS = (3, 6, 12)  # a row and its nearest neighbours
CLIP = 4.0  # standard deviations, so that one wild row is no bump


@dataclass(frozen=True)
class Adequacy:
    inadequate: bool
    doubted: bool  # too weak for that, or only a pattern in the residuals, but too strong to converge on
    excess: float  # the model's misses, as a multiple of the noise
    p_value: float


def check_adequacy(residuals: Residuals, replicates: Replicates, *, sigma_given: bool) -> Adequacy:
    """The lack-of-fit F test against the replicates, or chi-square against a given sigma."""
    errors, n_parameters = residuals.errors, residuals.factor.shape[1]
    total = float(errors @ errors)
    dof = len(errors) - n_parameters
    if sigma_given:
        noise = max(1.0, residuals.floor)
        p_value = chance_of(total / noise, dof, np.inf)
    else:
        pure = _pure_error(residuals, replicates)
        noise = max(pure / max(replicates.dof, 1), residuals.floor)
        p_value = chance_of((total - pure) / noise, dof - replicates.dof, replicates.dof)
    ratio = total / max(dof, 1) / noise
    if ratio < tuning.MIN_EXCESS_VARIANCE:
        p_value = 1.0
    doubted = p_value < tuning.MISFIT_DOUBT_P or _patterned(residuals, replicates)
    return Adequacy(p_value < tuning.INADEQUATE_P, doubted, float(np.sqrt(ratio)), p_value)


def _pure_error(residuals: Residuals, replicates: Replicates) -> float:
    """The scatter of repeats, restored for the error that rows of one group have in common."""
    scatter = float((within_settings(residuals.errors[:, None], replicates.setting) ** 2).sum())
    if residuals.groups is None or not replicates.dof:
        return scatter
    cells, counts = np.unique(np.c_[replicates.setting, residuals.groups], axis=0, return_counts=True)
    across = len(residuals.errors) - (counts**2 / np.bincount(replicates.setting)[cells[:, 0]]).sum()
    seen = 1 - residuals.between + residuals.between * across / replicates.dof
    return scatter / max(seen, 1e-6)


def _patterned(residuals: Residuals, replicates: Replicates) -> bool:
    """Whether neighbouring rows miss on the same side, as they do where a term is missing."""
    errors = residuals.errors
    if len(errors) <= WINDOWS[0] or np.mean(errors**2) <= 2 * residuals.floor:
        return False
    count = min(WINDOWS[-1], len(errors))
    nearest = KDTree(replicates.shares).query(replicates.shares, k=count, eps=0.5)[1]
    groups = np.arange(len(errors)) if residuals.groups is None else residuals.groups
    pairs = np.c_[np.arange(len(errors)).repeat(WINDOWS[0]), nearest[:, : WINDOWS[0]].ravel()]
    pairs = np.unique(np.sort(pairs[pairs[:, 0] != pairs[:, 1]], axis=1), axis=0)
    chances = _throughout(errors, pairs, groups), _in_one_place(residuals, pairs, nearest, groups)
    return min(chances) < tuning.MISFIT_DOUBT_P


def _throughout(errors: Floats, pairs: Indices, groups: Indices) -> float:
    """Under the right model the products of neighbours' errors average zero, or a little less.

    Their sum is divided by its own root sum of squares, so a wrong noise model does not inflate it.
    """
    first, second = pairs.T
    products = (errors[first] * errors[second])[groups[first] != groups[second]]
    if not products.any() or products.mean() < tuning.MIN_NEIGHBOUR_CORRELATION * np.mean(errors**2):
        return 1.0
    return float(ndtr(-products.sum() / np.linalg.norm(products)))


def _in_one_place(residuals: Residuals, pairs: Indices, nearest: Indices, groups: Indices) -> float:
    """A scan for a bump: the largest sum of errors around any row, allowing for the many places tried.

    The noise comes from the differences between neighbours, which a smooth bump hardly inflates.
    """
    errors, between = residuals.errors, min(residuals.between, 0.99)
    first, second = pairs.T
    halves = (errors[first] - errors[second]) ** 2 / (2 - 2 * between * (groups[first] == groups[second]))
    variance = max(float(halves.mean()), residuals.floor)
    clipped = np.clip(errors / np.sqrt(variance), -CLIP, CLIP)
    largest = 0.0
    for window in (nearest[:, :size] for size in WINDOWS):
        together = (groups[window][:, :, None] == groups[window][:, None, :]).sum(axis=(1, 2))
        spread = (1 - between) * window.shape[1] + between * together
        largest = max(largest, float((clipped[window].sum(axis=1) ** 2 / spread).max()))
    return len(errors) * chance_of(largest, 1, len(errors) * 2 / 3)
