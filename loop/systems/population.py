"""Systems as draws from one population: which parameters vary, and how, from a linearised fit.

A system's coordinates are mean + spread @ u, with u standard normal. A shared parameter has a row of
zeros in `spread`.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from loop.fitting.measurements import Floats

Mask = NDArray[np.bool_]
EM_STEPS = 8


class Evidence(NamedTuple):
    """Each system's chi-square near `at`: chi − 2 pull·δ + δ·information·δ."""

    at: Floats  # (n_systems, k)
    information: Floats  # (n_systems, k, k)
    pull: Floats  # (n_systems, k)
    chi: Floats  # (n_systems,)


class Posterior(NamedTuple):
    mean: Floats  # (k,)
    u: Floats  # (n_systems, m)
    covariance: Floats  # (n_systems, m, m) of u, given the mean
    mean_information: Floats  # (k, k)
    nats: float  # half the chi-square, plus what it takes to say where each system lies


def _times(matrices: Floats, vectors: Floats) -> Floats:
    return (matrices @ vectors[..., None])[..., 0]


def inverse(matrix: Floats) -> Floats:
    """Of a symmetric matrix in any units. A direction without information gets a huge variance."""
    sizes = np.sqrt(np.maximum(np.diag(matrix), 1e-200))
    strengths, directions = np.linalg.eigh(matrix / np.outer(sizes, sizes))
    return (directions / np.maximum(strengths, 1e-13)) @ directions.T / np.outer(sizes, sizes)


@dataclass(frozen=True, eq=False)
class Population:
    mean: Floats  # (k,)
    spread: Floats  # (k, m), for m parameters that vary

    @classmethod
    def of(cls, mean: Floats, covariance: Floats, varying: Mask) -> Population:
        block = covariance[np.ix_(varying, varying)]
        sizes = np.sqrt(np.maximum(np.diag(block), 1e-200))
        spread = np.zeros((len(mean), len(block)))
        correlation = block / np.outer(sizes, sizes) + 1e-9 * np.eye(len(block))
        spread[varying] = np.linalg.cholesky(correlation) * sizes[:, None]
        return cls(mean, spread)

    @property
    def varying(self) -> Mask:
        return np.any(self.spread != 0, axis=1)

    def sharing(self, parameter: int) -> Population:
        varying = self.varying & (np.arange(len(self.mean)) != parameter)
        return Population.of(self.mean, self.spread @ self.spread.T, varying)

    def posterior(self, evidence: Evidence, trust: Floats, *, fixed_mean: bool = False) -> Posterior:
        """The best mean and u. `trust` (n_systems,) weighs the population against each system's own rows."""
        at, information, pull, chi = evidence
        spread, gap = self.spread, self.mean - at
        pull_at_mean = pull - _times(information, gap)
        coupling = information @ spread
        precision = spread.T @ coupling + trust[:, None, None] * np.eye(spread.shape[1])
        covariance: Floats = np.linalg.inv(precision).astype(float)
        gain = coupling @ covariance
        # Joseph's form. Subtracting what u explains would lose the population beside very precise rows.
        rest, prior = np.eye(len(self.mean)) - gain @ spread.T, trust[:, None, None] * gain
        mean_information = (rest @ information @ rest.mT + prior @ gain.mT).sum(axis=0)
        u = _times(covariance, pull_at_mean @ spread)
        mean_pull = (_times(rest, pull_at_mean - _times(coupling, u)) + _times(prior, u)).sum(axis=0)
        step = np.zeros(len(self.mean)) if fixed_mean else inverse(mean_information) @ mean_pull
        u = _times(covariance, (pull_at_mean - information @ step) @ spread)
        move = gap + step + u @ spread.T
        left = chi.sum() - 2 * (pull * move).sum() + (move * _times(information, move)).sum()
        nats = 0.5 * (left + trust @ (u**2).sum(axis=1) + np.linalg.slogdet(precision)[1].sum())
        return Posterior(self.mean + step, u, covariance, mean_information, float(nats))

    def learned(self, evidence: Evidence) -> tuple[Population, float]:
        """By expectation-maximisation. Also the marginal misfit, with the charge for the spread."""
        population, count, varying = self, len(evidence.chi), self.varying
        trust = np.ones(count)
        for _ in range(EM_STEPS if varying.any() else 1):
            posterior = population.posterior(evidence, trust)
            moments = (posterior.u.T @ posterior.u + posterior.covariance.sum(axis=0)) / max(count - 1, 1)
            covariance = population.spread @ moments @ population.spread.T
            # Few systems cannot show a correlation, so one more is imagined that has none.
            covariance = (count * covariance + np.diag(np.diag(covariance))) / (count + 1)
            population = Population.of(posterior.mean, covariance, varying)
        return population, population.posterior(evidence, trust).nats + self.charge(count)

    def charge(self, n_systems: int) -> float:
        return self.spread.shape[1] * (1 + 0.5 * math.log(n_systems))
