"""Criteria that rank models. Lower is better."""

from __future__ import annotations

import math

import numpy as np

from loop.fitting.measurements import Floats


def parameter_cost(n_rows: int) -> float:
    return 0.5 * math.log(max(n_rows, 3))


def few_rows_cost(k: float, n_rows: float) -> float:
    """Hurvich and Tsai's correction, since few rows flatter many parameters."""
    return k * (k + 1) / max(n_rows - k - 1, 0.25)


def parameters_cost(k: int, n_rows: int, searched_size: int) -> float:
    """A part of a form that a search chose was fitted to the rows too, and counts as half a parameter."""
    return k * parameter_cost(n_rows) + few_rows_cost(k + searched_size / 2, n_rows)


def gaussian_misfit(loss: float, n_rows: int, floor: float) -> float:
    """The negative log likelihood of a sum of squares, at the best variance that is at least `floor`."""
    variance = max(loss / n_rows, floor)
    return 0.5 * (n_rows * math.log(2 * math.pi * variance) + loss / variance)


def takeuchi_trace(basis: Floats, z: Floats, curvature: Floats, learned_noise: bool) -> float:
    """tr(H⁻¹K), with H the Hessian of the misfit and K the sum of its rows' squared gradients.

    In coordinates where JᵀJ is the identity, H is the identity less the curvature. `z` are the
    residuals over their likeliest standard deviation.
    """
    hessian = np.eye(basis.shape[1]) - (curvature + curvature.T) / 2
    if not np.isfinite(hessian).all() or np.linalg.eigvalsh(hessian).min(initial=1.0) < 0.05:
        hessian = np.eye(basis.shape[1])  # not at a clean minimum, as on a bound
    gradients = basis * z[:, None]
    trace = np.trace(np.linalg.solve(hessian, gradients.T @ gradients))
    return float(trace + learned_noise * 0.5 * np.mean((z**2 - 1) ** 2))


def information_criteria(misfit: float, k: int, trace: float, n_rows: int) -> dict[str, float]:
    """In their standard forms, which are twice nats. `k` counts the noise's parameters too."""
    return {
        "aic": 2 * misfit + 2 * k,
        "bic": 2 * misfit + k * math.log(n_rows),
        "tic": 2 * misfit + 2 * trace,
    }


def in_nats(criteria: dict[str, float], criterion: str) -> float:
    return criteria[criterion] / (1 if criterion == "description_length" else 2)
