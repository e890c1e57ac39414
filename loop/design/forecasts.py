"""What one model expects at some points, linearised in its parameters."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import chdtrc, fdtrc

from loop.design.space import Mask
from loop.fitting.measurements import Floats

if TYPE_CHECKING:
    from loop.fitting.model import Model

LEAST_NOISE = 1e-150  # its square is still a number


@dataclass(frozen=True, eq=False)
class Forecast:
    """Where the model is not `defined`, the other fields hold harmless finite numbers."""

    defined: Mask  # (n_points,)
    value: Floats  # (n_points,)
    factor: Floats  # (n_points, n_parameters); factor @ factor.T is the covariance of `value`
    variance: Floats  # (n_points,) of `value`
    noise: Floats  # (n_points,) the standard deviation of one measurement


def forecast(model: Model, x: Floats, sigma: Floats | None = None) -> Forecast:
    """`sigma`, where the user gave it for these rows, replaces the model's noise."""
    with np.errstate(all="ignore"):
        value, factor = model.loadings(x)
        variance = np.einsum("nk,nk->n", factor, factor)
        # Relative noise follows the true value, which is not zero just because the prediction is.
        noise = model.scatter(x, np.hypot(value, np.sqrt(variance))) if sigma is None else sigma
        defined = np.isfinite(value**2 + variance + noise**2)
        # At an exact zero it vanishes. That is a prediction like any other, but cannot be divided by.
        real = defined & (noise > LEAST_NOISE)
        noise = np.where(real, noise, noise[real].min() if real.any() else LEAST_NOISE)
    return Forecast(
        defined,
        np.where(defined, value, 0.0),
        np.where(defined[:, None], factor, 0.0),
        np.where(defined, variance, 0.0),
        np.where(defined, noise, 1.0),
    )


def chance_of(chi_square: float, terms: float, dof: float) -> float:
    """The chance of so large a sum of `terms` squares, in a noise that was estimated with `dof`."""
    if terms < 1 or dof <= 0:
        return 1.0
    chi_square = max(chi_square, 0.0)
    return float(chdtrc(terms, chi_square) if np.isinf(dof) else fdtrc(terms, dof, chi_square / terms))
