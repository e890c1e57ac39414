"""Whether a model misses by more than the noise, which its own residuals cannot tell."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.special import ndtr

from loop.design import tuning
from loop.design.forecasts import chance_of
from loop.design.residuals import Replicates, Residuals, within_settings

NEIGHBOURS = 2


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
    """Whether neighbouring rows miss on the same side, as they do where a term is missing.

    Under the right model the products of their errors average zero or a little less. Their sum is
    divided by its own root sum of squares, so a wrong noise model does not inflate it.
    """
    errors = residuals.errors
    if len(errors) <= NEIGHBOURS or np.mean(errors**2) <= 2 * residuals.floor:
        return False
    nearest = KDTree(replicates.shares).query(replicates.shares, k=NEIGHBOURS + 1, eps=0.5)[1]
    pairs = np.c_[np.arange(len(errors)).repeat(NEIGHBOURS + 1), nearest.ravel()]
    first, second = np.unique(np.sort(pairs, axis=1), axis=0).T
    apart = (
        first != second if residuals.groups is None else residuals.groups[first] != residuals.groups[second]
    )
    products = (errors[first] * errors[second])[apart]
    if not products.any() or products.mean() < tuning.MIN_NEIGHBOUR_CORRELATION * np.mean(errors**2):
        return False
    return bool(ndtr(-products.sum() / np.linalg.norm(products)) < tuning.MISFIT_DOUBT_P)
