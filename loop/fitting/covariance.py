"""The uncertainty of fitted parameters, from the Jacobian at the optimum."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from loop.fitting.measurements import Floats, Indices

SINGULAR = 1e-12  # a direction this much weaker than the strongest is not determined at all
BLOCK = 4096  # rows


@dataclass(frozen=True, eq=False)
class Decomposition:
    """A Jacobian J of residuals with unit variance. root @ root.T is the inverse of JᵀJ."""

    basis: Floats  # (n_rows, rank) orthonormal: J @ root[:, :rank]
    root: Floats  # (n_parameters, n_parameters)
    determined: tuple[bool, ...]
    inflation: Floats  # (n_parameters,) how many times larger each error is for the others being free

    @property
    def rank(self) -> int:
        return self.basis.shape[1]


def decompose(jacobian: Floats) -> Decomposition:
    """By SVD of columns scaled to one size, so that units do not matter and nothing is squared.

    A Jacobian of many rows is overwritten by the basis.
    """
    n, k = jacobian.shape
    blocks = [jacobian[first : first + BLOCK] for first in range(0, n, BLOCK)]
    # The blocks' triangles have the same JᵀJ, and each is found within the processor's cache.
    rows = np.vstack([np.linalg.qr(block, "r") for block in blocks]) if n > BLOCK else jacobian
    sizes = np.abs(rows).max(axis=0, initial=0.0)
    sizes[sizes == 0] = 1.0
    scaled = np.vstack([rows / sizes, np.zeros((max(k - n, 0), k))])
    left, strengths, right = np.linalg.svd(scaled, full_matrices=False)
    weakest = SINGULAR * max(strengths.max(initial=0.0), 1.0)
    rank = int((strengths > weakest).sum())
    root = right.T / np.maximum(strengths, weakest)
    determined = tuple((np.abs(right[rank:]).sum(axis=0) < 1e-4).tolist())
    inflation = np.linalg.norm(root, axis=1) * np.linalg.norm(scaled, axis=0)
    root /= sizes[:, None]
    if n > BLOCK:
        left = jacobian
        for block in blocks:
            block[:] = block @ root
    return Decomposition(left[:n, :rank], root, determined, inflation)


def outer_totals(rows: Floats, totals: Callable[[Floats], Floats]) -> Floats:
    """(n_sets, k, k) the rows' outer products, summed over sets by `totals`, one column at a time."""
    sums = np.empty((len(totals(rows[:, :0])), rows.shape[1], rows.shape[1]))
    for place, column in enumerate(rows.T):
        sums[:, place] = totals(rows * column[:, None])
    return sums


def grouped(basis: Floats, z: Floats, groups: Indices) -> tuple[Floats, float, float, float]:
    """Allow for rows that err together, by leaving out one group at a time (linearised).

    `z` are residuals scaled to unit variance. Returns a matrix that widens the covariance's root,
    its degrees of freedom, the share of variance that is common to a group, and the factor that
    restores to the noise's variance what the fit absorbed of the groups' offsets.
    """
    n, k = basis.shape
    labels, codes, counts = np.unique(groups, return_inverse=True, return_counts=True)
    count = len(labels)
    if count < 2:
        return np.eye(k), max(n - k, 1), 0.0, 1.0
    order, starts = np.argsort(codes, kind="stable"), np.cumsum(counts) - counts
    rows, z = basis[order], z[order]
    pulls, sums = np.add.reduceat(rows * z[:, None], starts), np.add.reduceat(rows, starts)
    shares = outer_totals(rows, lambda products: np.add.reduceat(products, starts))
    shifts = np.linalg.solve(np.eye(k) * (1 + 1e-9) - shares, pulls[:, :, None])[:, :, 0]
    # The common share, by moments: the squared group totals against what each kind of noise gives.
    totals = np.add.reduceat(z, starts)
    seen = (sums**2).sum(axis=1)
    overlap = sums.T @ sums
    expected = [
        [n - k, n - seen.sum()],
        [n - seen.sum(), (counts**2 - 2 * counts * seen).sum() + (overlap**2).sum()],
    ]
    within, common = np.linalg.lstsq(np.array(expected), np.array([z @ z, totals @ totals]), rcond=1e-10)[0]
    within, common = (z @ z / max(n - k, 1), 0.0) if common <= 0 else (max(within, 0.0), common)
    spread, directions = np.linalg.eigh(shifts.T @ shifts * (count - 1) / count)
    # Few groups cannot show the spread in every direction, so it is kept from vanishing.
    least = within * (0.4 if count > k + 1 else 1.0)
    widen = directions * np.sqrt(np.maximum(spread, least))
    variance = within + common
    return widen, count - 1, float(common / variance if variance else 0.0), float(variance or 1.0)


def effective_dof(shares: list[Floats | float], dofs: list[float]) -> Floats:
    """Welch and Satterthwaite's degrees of freedom for a sum of estimated variances."""
    with np.errstate(all="ignore"):
        dof = sum(shares) ** 2 / sum(np.square(share) / dof for share, dof in zip(shares, dofs, strict=True))
    return np.where(np.isnan(dof), math.inf, dof)
