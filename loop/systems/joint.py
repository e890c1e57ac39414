"""One equation fitted to all systems at once, by Gauss-Newton in time linear in the systems."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from loop.equations.equation import Equation
from loop.fitting.covariance import outer_totals
from loop.fitting.measurements import Floats, Indices, Measurements
from loop.systems.population import Evidence, Population, Posterior

STEPS = 25


def to_values(coordinates: Floats, signs: Floats) -> Floats:
    """A parameter with a sign of ±1 is kept as the logarithm of its size; with 0, as it is."""
    return np.where(signs != 0, signs * np.exp(np.clip(coordinates * np.abs(signs), -700, 700)), coordinates)


def to_coordinates(values: Floats, signs: Floats) -> Floats:
    return np.where(signs != 0, np.log(np.maximum(np.abs(values), 1e-300)), values)


def slopes(values: Floats, signs: Floats) -> Floats:
    """How much each value changes with its coordinate."""
    return np.where(signs != 0, values, 1.0)


@dataclass(frozen=True, eq=False)
class Joint:
    template: Equation
    data: Measurements  # in order of system
    std: Floats  # (n_rows,) of each row, or with `lognormal` of its logarithm
    lognormal: bool
    signs: Floats
    bounds: Floats | None
    count: int  # of systems, with or without rows

    @cached_property
    def _rows(self) -> tuple[Floats, Indices, Indices, Indices]:
        system = self.data.system
        return np.ascontiguousarray(self.data.settings), system, *np.unique(system, return_index=True)

    def values(self, coordinates: Floats) -> Floats:
        values = to_values(coordinates, self.signs)
        return values if self.bounds is None else np.clip(values, *self.bounds)

    def linearised(self, coordinates: Floats) -> tuple[Floats, Floats, Floats]:
        """Predictions, residuals of unit variance, and their Jacobian in each row's own coordinates."""
        x, system, _, _ = self._rows
        values = self.values(coordinates)
        prediction, jacobian = self.template.linearise_each(values, x, system)
        residual = np.log(self.data.y / prediction) if self.lognormal else self.data.y - prediction
        jacobian *= (
            slopes(values, self.signs)[system] / (self.std * (prediction if self.lognormal else 1))[:, None]
        )
        return prediction, residual / self.std, jacobian

    def totals(self, rows: Floats) -> Floats:
        """Sums over each system's rows."""
        _, _, present, starts = self._rows
        sums = np.zeros((self.count, *rows.shape[1:]))
        sums[present] = np.add.reduceat(rows, starts) if len(rows) else 0.0
        return sums

    def evidence(self, coordinates: Floats) -> Evidence:
        """A system in which the equation is undefined has an infinite chi-square."""
        _, residual, jacobian = self.linearised(coordinates)
        information = outer_totals(jacobian, self.totals)
        pull, chi = self.totals(jacobian * residual[:, None]), self.totals(residual**2)
        broken = ~np.isfinite(chi + information.sum(axis=(1, 2)))
        information[broken], pull[broken], chi[broken] = 0.0, 0.0, np.inf
        return Evidence(coordinates, information, pull, chi)

    def descend(
        self, population: Population, evidence: Evidence, trust: Floats, *, fixed_mean: bool = False
    ) -> tuple[Posterior, Evidence] | None:
        """The optimum, starting from where `evidence` was taken. None if the equation is undefined there."""
        spread = population.spread
        posterior = population.posterior(evidence, trust, fixed_mean=fixed_mean)
        mean, u = posterior.mean, posterior.u
        here = self.evidence(mean + u @ spread.T)
        if np.isinf(here.chi).any():
            # The linear step went too far. Stay as near to the start as the population allows.
            mean = population.mean if fixed_mean else np.median(evidence.at, axis=0)
            u = (evidence.at - mean) @ np.linalg.pinv(spread).T
            if np.isinf((here := self.evidence(mean + u @ spread.T)).chi).any():
                return None
        paces = np.ones(self.count)  # each system's step is shortened on its own
        for _ in range(STEPS):
            losses = here.chi + trust * (u**2).sum(axis=1)
            posterior = Population(mean, spread).posterior(here, trust, fixed_mean=fixed_mean)
            for pace in 0.3 ** np.arange(7):
                shift = pace * (posterior.mean - mean)
                # A system that holds back stays where it is, however the mean moves.
                stay = u - np.linalg.pinv(spread) @ shift
                new_u = stay + paces[:, None] * (u + pace * (posterior.u - u) - stay)
                there = self.evidence(mean + shift + new_u @ spread.T)
                gains = losses - there.chi - trust * (new_u**2).sum(axis=1)
                overshot = gains < -np.maximum(1.0, 0.1 * losses)
                paces = np.where(overshot, 0.3 * paces, np.minimum(2 * paces, 1.0))
                if gains.sum() > 0:
                    break
            else:
                break
            mean, u, here = mean + shift, new_u, there
            if gains.sum() < 1e-3:
                break
        posterior = Population(mean, spread).posterior(here, trust, fixed_mean=fixed_mean)
        doubt = np.linalg.slogdet(posterior.covariance)[1].sum()
        nats = 0.5 * (here.chi.sum() + trust @ (u**2).sum(axis=1) - doubt)
        return posterior._replace(mean=mean, u=u, nats=float(nats)), here
