"""A model of similar systems: one form, with each system's own values."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from loop.equations.equation import Equation
from loop.equations.parser import Expression
from loop.equations.printing import rounded
from loop.errors import FitError
from loop.fitting.measurements import Floats, Indices, Measurements, label_of
from loop.fitting.model import Model, Parameter, quantile
from loop.fitting.optimiser import minimise
from loop.systems.joint import Joint, slopes, to_coordinates, to_values
from loop.systems.population import Evidence, Population

if TYPE_CHECKING:
    import sympy

BLOCKS = 24  # up to this many systems keep their place in loadings from call to call
_ARRAYS = ("members", "signs", "common", "own", "spread", "scales", "unexplained")


def member_roots(
    spread: Floats, evidence: Evidence, covariance: Floats, mean_root: Floats
) -> tuple[Floats, Floats]:
    """Each system's error in coordinates, as the part that follows the mean's and the part of its own."""
    follows = np.eye(len(spread)) - spread @ covariance @ spread.T @ evidence.information
    strengths, directions = np.linalg.eigh(covariance)
    return follows @ mean_root, spread @ (directions * np.sqrt(np.maximum(strengths, 0))[:, None, :])


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class SystemsModel(Model):
    """The last column of every x holds a system's number; one that is not known is a new system.

    `values` and `root` describe the population's centre. Errors are kept in coordinates (see joint).
    """

    labels: tuple[str, ...]
    members: Floats  # (n_systems, n_parameters)
    signs: Floats  # (n_parameters,)
    common: Floats  # (n_systems, n_parameters, n_parameters) the root of the error that all share
    own: Floats  # (n_systems, n_parameters, n_varying) and of each one's own
    spread: Floats  # (n_parameters, n_varying) the root of the covariance between systems
    scales: Floats  # (n_systems,) each one's noise, as a multiple of `noise`
    hidden_properties: int
    laws: Mapping[str, Model] = field(default_factory=dict)  # of varying parameters, in known properties
    unexplained: Floats  # like `spread`, for what the laws leave
    notes: tuple[str, ...] = ()

    @property
    def population(self) -> Population:
        return Population(to_coordinates(self.values, self.signs), self.spread)

    @property
    def varying(self) -> tuple[str, ...]:
        return tuple(
            name for name, row in zip(self.template.parameters, self.spread, strict=True) if row.any()
        )

    @property
    def sharing(self) -> tuple[str, ...]:
        return tuple(name for name in self.template.parameters if name not in self.varying)

    def _written(self, numbers: list[str]) -> str:
        names = self.template.parameters
        return super()._written(
            [n if n in self.varying else text for n, text in zip(names, numbers, strict=True)]
        )

    def number(self, system: object) -> int:
        if label_of(system) not in self.labels:
            raise FitError(f"There is no system '{system}'. The first are {', '.join(self.labels[:5])}.")
        return self.labels.index(label_of(system))

    def sympy(self, system: object = None) -> sympy.Expr:
        """With one system's values, or else with the varying parameters by name."""
        from loop.equations.symbolic import to_sympy

        values = self.values if system is None else self.members[self.number(system)]
        pairs = zip(self.template.parameters, values.tolist(), strict=True)
        return to_sympy(
            self.template, {n: v for n, v in pairs if system is not None or n not in self.varying}
        )

    def parameters_of(self, number: int) -> tuple[Parameter, ...]:
        values = self.members[number]
        errors = np.hypot.reduce(np.hstack([self.common[number], self.own[number]]), axis=1)
        errors = errors * np.abs(slopes(values, self.signs))
        half = quantile(self.dof) * errors
        ends = np.array([values - half, values + half])
        lows, highs = ends if self.bounds is None else np.clip(ends, *self.bounds)
        columns = (values, errors, lows, highs, np.array(self.determined, bool) & np.isfinite(errors))
        return tuple(map(Parameter, self.template.parameters, *(column.tolist() for column in columns)))

    @property
    def composed(self) -> tuple[Equation, Floats, Floats] | None:
        """One equation in the variables and the known properties, with its values and their errors."""
        if not self.varying or any(name not in self.laws for name in self.varying):
            return None
        parameters: list[Parameter] = []

        def graft(node: Expression, home: Model, first: int) -> Expression:
            if node[0] == "par":
                parameter = home.parameters[node[1]]
                if home is self and parameter.name in self.laws:
                    law = self.laws[parameter.name]
                    return graft(law.template.expression, law, len(self.template.variables))
                parameters.append(parameter)
                return ("par", len(parameters) - 1)
            if node[0] in ("num", "var"):
                return ("var", first + node[1]) if node[0] == "var" else node
            return (node[0], *(graft(operand, home, first) for operand in node[1:]))

        expression = graft(self.template.expression, self, 0)
        names = self.template.variables + self.laws[self.varying[0]].template.variables
        equation = Equation(expression, names, tuple(f"p{index}" for index in range(len(parameters))))
        return equation, np.array([p.value for p in parameters]), np.array([p.stderr for p in parameters])

    def composed_text(self, *, exact: bool) -> str | None:
        if self.composed is None:
            return None
        equation, values, errors = self.composed
        pairs = zip(values.tolist(), errors.tolist(), strict=True)
        return replace(equation, parameters=tuple(repr(v) if exact else rounded(v, e) for v, e in pairs)).text

    def _numbers(self, x: Floats) -> Indices:
        """A system that is not known gets the place after the last."""
        numbers = x[:, -1].astype(np.intp)
        return np.where((numbers >= 0) & (numbers < len(self.labels)), numbers, len(self.labels))

    def _linearise(self, x: Floats) -> tuple[Floats, Floats, Indices]:
        numbers, members = self._numbers(x), np.vstack([self.members, self.values])
        order = np.argsort(numbers, kind="stable")
        value, jacobian = np.empty(len(x)), np.empty((len(x), len(self.values)))
        value[order], jacobian[order] = self.template.linearise_each(members, x[order, :-1], numbers[order])
        with np.errstate(all="ignore"):
            return value, jacobian * slopes(members, self.signs)[numbers], numbers

    def value(self, x: Floats) -> Floats:
        return self._linearise(x)[0]

    @property
    def _mean_root(self) -> Floats:
        return self.root / slopes(self.values, self.signs)[:, None]

    def _parts(self, x: Floats) -> tuple[Floats, Floats, Floats]:
        value, jacobian, numbers = self._linearise(x)
        roots = np.concatenate([self.common, [self._mean_root]]), np.concatenate([self.own, [self.spread]])
        with np.errstate(all="ignore"):
            common, own = (np.einsum("nk,nkj->nj", jacobian, root[numbers]) for root in roots)
        return value, common, own

    def uncertainty(self, x: Floats) -> tuple[Floats, Floats]:
        value, common, own = self._parts(x)
        return value, np.hypot.reduce(np.hstack([common, own]), axis=1)

    def loadings(self, x: Floats) -> tuple[Floats, Floats]:
        """The columns of what is common, then a block for each system."""
        value, common, own = self._parts(x)
        present, block = np.unique(x[:, -1].astype(np.intp), return_inverse=True)
        count = max(len(present), min(len(self.labels) + 1, BLOCKS))
        if len(present) and present[0] >= 0 and present[-1] < count:
            block = present[block]
        blocks = np.zeros((len(x), count, own.shape[1]))
        blocks[np.arange(len(x)), block] = own
        return value, np.hstack([common, blocks.reshape(len(x), -1)])

    def whose(self, point: Floats) -> str:
        known = 0 <= point[-1] < len(self.labels)
        return f" in system '{self.labels[int(point[-1])]}'" if known else " in a new system"

    def scatter(self, x: Floats, value: Floats) -> Floats:
        return self.noise.std(value) * np.append(self.scales, 1.0)[self._numbers(x)]

    def widened(self, overlap: float, by: float) -> Self:
        return replace(super().widened(overlap, by), common=self.common * by, own=self.own * by)

    def imitate(self, x: Floats, values: Floats, std: Floats) -> float:
        numbers, members, chi = self._numbers(x), np.vstack([self.members, self.values]), 0.0
        for number in np.unique(numbers):
            rows = numbers == number
            with np.errstate(all="ignore"):
                chi += minimise(
                    self.template,
                    members[number],
                    x[rows, :-1],
                    values[rows],
                    1 / std[rows],
                    math.inf,
                    self.bounds,
                    1e-5,
                )[1]
        return chi

    def extended(
        self, label: str, properties: Mapping[str, float] | None = None, rows: Measurements | None = None
    ) -> SystemsModel:
        """With one more system, numbered last: as the population and laws expect, then fitted to its rows.

        Whatever systems `rows` name, they are all taken as this one's.
        """
        mean, spread, properties = self.population.mean, self.spread, properties or {}
        k, count = len(mean), len(self.labels)
        known = all(
            math.isfinite(properties.get(n, math.nan))
            for law in self.laws.values()
            for n in law.template.variables
        )
        if self.laws and known:
            doubt = self.unexplained @ self.unexplained.T
            for name, law in self.laws.items():
                place = self.template.parameters.index(name)
                value, error = law.uncertainty(np.array([[properties[n] for n in law.template.variables]]))
                if not (np.isfinite(value + error).all() and value[0] * self.signs[place] >= 0):
                    raise FitError(
                        f"The law {name} = {law.display} gives no usable value for system '{label}'."
                    )
                mean[place] = to_coordinates(value, self.signs[place])[0]
                doubt[place, place] += float((error / slopes(value, self.signs[place]))[0] ** 2)
            spread = Population.of(mean, doubt, self.population.varying).spread
            mean_root = self._mean_root * ~self.population.varying[:, None]
        else:
            # The spread is itself estimated, from few systems perhaps.
            spread, mean_root = spread * quantile(max(count - 1, 1)) / quantile(self.dof), self._mean_root
        evidence = Evidence(mean[None], np.zeros((1, k, k)), np.zeros((1, k)), np.zeros(1))
        covariance, scale = np.eye(spread.shape[1])[None], 1.0
        if rows is not None and len(rows):
            evidence, covariance, scale = self._fitted(Population(mean, spread), rows)
        common, own = member_roots(spread, evidence, covariance, mean_root)
        values = to_values(evidence.at, self.signs)
        return replace(
            self,
            labels=(*self.labels, label),
            members=np.vstack(
                [self.members, values if self.bounds is None else np.clip(values, *self.bounds)]
            ),
            common=np.concatenate([self.common, common]),
            own=np.concatenate([self.own, own]),
            scales=np.append(self.scales, scale),
        )

    def _fitted(self, population: Population, rows: Measurements) -> tuple[Evidence, Floats, float]:
        """From the centre and from the known systems that suit the rows best: there may be many optima."""
        rows = Measurements(rows.variables, rows.settings, rows.y, rows.sigma)
        lognormal, scale = self.noise.kind == "lognormal", 1.0
        known = to_coordinates(self.members[:: 1 + len(self.members) // 60], self.signs)
        starts, expected = np.vstack([population.mean, known]), rows.y
        for _ in range(2):
            std = self.noise.std(expected) if not lognormal else np.full(len(rows), self.noise.relative)
            std = np.maximum(std * scale, 1e-3 * np.median(std)) if rows.sigma is None else rows.sigma
            joint = Joint(self.template, rows, std, lognormal, self.signs, self.bounds, 1)
            with np.errstate(all="ignore"):
                tried = [joint.evidence(start[None]) for start in starts]
                tried = [tried[0], *sorted(tried[1:], key=lambda evidence: evidence.chi[0])[:3]]
                fits = [
                    joint.descend(population, e, np.ones(1), fixed_mean=True)
                    for e in tried
                    if e.chi[0] < math.inf
                ]
            if not any(fits):
                raise FitError(
                    f"{self.display} is undefined on the given rows for the values of the known systems."
                )
            posterior, evidence = min(filter(None, fits), key=lambda fit: fit[0].nats)
            starts, expected = evidence.at, joint.linearised(evidence.at)[0]
            if rows.sigma is None:
                # Where the known systems' noise differs, so may this one's. A clear misfit widens it too.
                dof, chi = max(len(rows) - population.spread.shape[1], 0), evidence.chi[0] * scale**2
                if np.ptp(self.scales) or chi > dof + 5 * math.sqrt(2 * dof) + 5:
                    scale = math.sqrt((chi + 4) / (dof + 4))
        return evidence, posterior.covariance, scale

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"laws": {name: law.to_json() for name, law in self.laws.items()}}

    @classmethod
    def from_json(cls, stored: dict[str, Any], **more: Any) -> Self:
        arrays = {name: np.array(stored[name], float) for name in _ARRAYS}
        if not stored["values"]:  # Empty lists do not keep their shapes.
            arrays |= dict.fromkeys(("common", "own"), np.empty((len(stored["labels"]), 0, 0)))
            arrays |= dict.fromkeys(("spread", "unexplained"), np.empty((0, 0)))
        return super().from_json(
            stored,
            labels=tuple(stored["labels"]),
            hidden_properties=stored["hidden_properties"],
            laws={name: Model.from_json(law) for name, law in stored["laws"].items()},
            notes=tuple(stored["notes"]),
            **arrays,
        )


def model_from_json(stored: dict[str, Any]) -> Model:
    return (SystemsModel if "members" in stored else Model).from_json(stored)
