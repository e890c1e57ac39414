"""How measurements scatter about a law, and learning that from residuals."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from loop.fitting.measurements import Floats

# Nats that each kind has to gain over constant noise.
CHARGE = {"constant": 0.0, "given": 0.0, "relative": 1.0, "lognormal": 1.0, "mixed": 3.0}
N_PARAMETERS = {"constant": 1, "given": 0, "relative": 1, "lognormal": 1, "mixed": 2}


@dataclass(frozen=True)
class Noise:
    """Variance constant² + (relative · prediction)². If lognormal, `relative` is the spread of ln y.

    With sigmas given by the user, the two describe those sigmas, to foresee a new measurement's.
    """

    kind: str
    constant: float
    relative: float
    between: float = 0.0  # the share of the variance that is common to a group
    overlap: float = 1.0  # where residuals have a pattern, how many rows hold the evidence of one

    def std(self, prediction: Floats) -> Floats:
        return np.hypot(self.constant, self.relative * np.asarray(prediction))

    def residual(self, y: Floats, prediction: Floats) -> Floats:
        """Normal with standard deviation std(prediction), where the model is true."""
        if self.kind != "lognormal":
            return y - prediction
        with np.errstate(all="ignore"):
            return prediction * np.log(np.maximum(y / prediction, 1e-300))

    def describe(self) -> str:
        if self.overlap < 2:
            return self._size()
        return f"{self._size()}; neighbouring rows miss together, so {self.overlap:.0f} count as one"

    def _size(self) -> str:
        constant, relative = f"±{self.constant:.3g}", f"±{100 * self.relative:.3g}%"
        if self.kind == "given":
            return "as given"
        if self.kind == "lognormal":
            return f"log-normal, ±{self.relative:.3g} in the logarithm"
        return {"constant": constant, "relative": relative}.get(self.kind, f"{constant} and {relative}")


def bends_for(y: Floats, count: int) -> Floats:
    """Ratios a / b worth trying in a variance a² + (b·f)², from nearly constant to purely relative."""
    sizes = np.abs(y[y != 0])
    if not len(sizes):
        return np.ones(1)
    low, high = sizes.min(), sizes.max()
    steps = min(count, 2 + int(math.log(high / low)))
    return np.append(np.geomspace(high / 2, max(low, high * 1e-100) / 2, steps), low / 30)


def restricted_fits(
    prediction: Floats, residual: Floats, basis: Floats, bends: Floats, rounding: Floats
) -> tuple[Floats, Floats]:
    """For each bend, the restricted (REML) negative log likelihood of a linearised fit, and its a.

    Unlike the plain likelihood, it gives no credit for rows that a fit can pass through exactly.
    `basis` (n_rows, n_parameters) spans the Jacobian, and `rounding` is each reading's least noise.
    """
    n, k = basis.shape
    weights = 1 / np.hypot(1.0, prediction / bends[:, None])
    typical, size = np.exp(np.log(weights).mean(axis=1)), np.abs(residual).max()
    stacked = (weights / typical[:, None])[:, :, None] * np.column_stack([basis, residual / size])
    diagonal = np.maximum(np.abs(np.diagonal(np.linalg.qr(stacked, mode="r"), axis1=1, axis2=2)), 1e-300)
    nats = np.log(diagonal[:, :k]).sum(axis=1) + (n - k) * np.log(diagonal[:, -1])
    constants = diagonal[:, -1] * typical * size / math.sqrt(n - k)
    raised = np.maximum((rounding * weights).max(axis=1) / constants, 1.0)
    nats += (n - k) * (np.log(raised) + (raised**-2 - 1) / 2)
    return np.nan_to_num(nats, nan=math.inf), constants * raised


def averaged(nats: Floats, constants: Floats, bends: Floats) -> Noise:
    """The variance averaged over shapes of noise by their probability, which few rows leave in doubt."""
    chances = np.exp(nats.min() - nats)
    spreads = np.sqrt(chances / chances.sum()) * np.nan_to_num(constants)
    return Noise("mixed", float(np.hypot.reduce(spreads)), float(np.hypot.reduce(spreads / bends)))


def describing(sigma: Floats, prediction: Floats) -> Noise:
    """The noise that best matches the user's sigmas."""
    bends = np.append(np.inf, bends_for(prediction, 10))[:, None]
    gaps = np.log(sigma[:5000]) - np.log(np.hypot(1.0, prediction[:5000] / bends))
    best = int(np.argmin(gaps.std(axis=1) + 1e-9 * np.arange(len(bends))))
    scale = math.exp(gaps[best].mean() + gaps[best].var())
    return Noise("given", scale, scale / float(bends[best, 0]))
