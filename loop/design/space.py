"""The settings at which experiments are possible, and how distance between them is counted."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from loop.fitting.measurements import Floats

if TYPE_CHECKING:
    from loop.equations.conditions import Condition

Mask = NDArray[np.bool_]

DIAL_DIGITS = 4  # of the range, for a variable with no step
SLACK = 1e-9  # of a step, for floating-point error


@dataclass(frozen=True)
class Variable:
    name: str
    low: float
    high: float
    log: bool = False
    step: float | None = None  # settings are its multiples
    values: tuple[float, ...] | None = None
    cost: float = 1.0
    controllable: bool = True
    categorical: bool = False  # its values number systems, of which none is nearer to another

    def to_share(self, x: Floats) -> Floats:
        """0 at `low` and 1 at `high`, on the variable's scale. A range of no width is all at 0."""
        if self.categorical:
            return x
        low, high = self._on_scale(np.array([self.low, self.high]))
        return (self._on_scale(x) - low) / (high - low) if high > low else np.zeros_like(x)

    def from_share(self, share: Floats) -> Floats:
        if self.categorical:
            return share
        low, high = self._on_scale(np.array([self.low, self.high]))
        scaled = low + share * (high - low)
        return np.exp(scaled) if self.log else scaled

    def draw(self, share: Floats) -> Floats:
        """Settings for shares in [0, 1]. Listed values get equal turns, however they are spaced."""
        if self.values:
            turn = np.minimum((share * len(self.values)).astype(int), len(self.values) - 1)
            return np.sort(self.values)[turn].astype(float)
        return self.snap(self.from_share(share))

    def snap(self, x: Floats) -> Floats:
        """The nearest settings that the instrument, or a person, can dial in."""
        if self.values:
            values = np.sort(self.values).astype(float)
            shares = self.to_share(values)
            return values[np.searchsorted((shares[1:] + shares[:-1]) / 2, self.to_share(x))]
        if self.step:
            first, last = math.ceil(self.low / self.step - SLACK), math.floor(self.high / self.step + SLACK)
            step = Fraction(str(self.step))  # 3 * 0.1 is not 0.3, but 3 / 10 is.
            count = np.clip(np.round(x / self.step), float(first), float(last))
            return np.clip(count * float(step.numerator) / float(step.denominator), self.low, self.high) + 0.0
        if self.high <= self.low:
            return np.full_like(x, self.low)
        return np.clip(self._dial(np.clip(x, self.low, self.high), np.round), *self._dialled_ends())

    def can_be_set_to(self, x: Floats) -> Mask:
        if self.values:
            return np.isin(x, self.values)
        if self.step:
            return np.isclose(x / self.step, np.round(x / self.step), rtol=1e-13, atol=2 * SLACK)
        return np.ones(len(x), dtype=bool)

    def _on_scale(self, x: Floats) -> Floats:
        # Data may lie anywhere, even at zero on a log scale.
        return np.log(np.maximum(x, np.finfo(float).tiny)) if self.log else x

    def _dial(self, x: Floats, rounding: Callable[[Floats], Floats]) -> Floats:
        size = np.minimum(10 * x, self.high - self.low) if self.log else self.high - self.low
        decimals = DIAL_DIGITS - 1 - np.floor(np.log10(size))
        up, down = 10.0 ** np.maximum(decimals, 0), 10.0 ** np.maximum(-decimals, 0)
        return rounding(x * up / down) * down / up + 0.0  # Adding 0 turns -0 into 0.

    def _dialled_ends(self) -> tuple[float, float]:
        """A range that was taken from data ends in long decimals, which are rounded inwards."""
        low, high = (
            end if float(f"{end:.{DIAL_DIGITS}g}") == end else float(self._dial(np.array(end), inwards))
            for end, inwards in ((self.low, np.ceil), (self.high, np.floor))
        )
        return max(low, self.low), min(high, self.high)


@dataclass(frozen=True)
class Space:
    """Every `x` here is (n_points, n_variables), in the user's units."""

    variables: tuple[Variable, ...]
    constraints: tuple[Condition, ...] = ()
    max_step: float | None = None  # the furthest from the data, as a share of the ranges
    properties: tuple[Variable, ...] = ()  # of systems, where a new system can be made with chosen values

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(variable.name for variable in self.variables)

    @property
    def controllable(self) -> Mask:
        return np.array([variable.controllable for variable in self.variables])

    def contains(self, x: Floats) -> Mask:
        """Within the ranges of what can be set, and meeting the constraints."""
        within = np.ones(len(x), dtype=bool)
        for variable, column in zip(self.variables, x.T, strict=True):
            if variable.controllable:
                within &= (variable.low <= column) & (column <= variable.high)
        for constraint in self.constraints:
            within &= constraint.holds(dict(zip(self.names, x.T, strict=True)))
        return within

    def allows(self, x: Floats) -> Mask:
        """Contained, and on the steps and listed values too."""
        allowed = self.contains(x)
        for variable, column in zip(self.variables, x.T, strict=True):
            if variable.controllable:
                allowed &= variable.can_be_set_to(column)
        return allowed

    def to_shares(self, x: Floats) -> Floats:
        return np.column_stack([v.to_share(column) for v, column in zip(self.variables, x.T, strict=True)])

    def from_shares(self, shares: Floats) -> Floats:
        return np.column_stack(
            [v.from_share(share) for v, share in zip(self.variables, shares.T, strict=True)]
        )

    def draw(self, shares: Floats) -> Floats:
        return np.column_stack([v.draw(share) for v, share in zip(self.variables, shares.T, strict=True)])

    def snap(self, x: Floats) -> Floats:
        return np.column_stack([v.snap(column) for v, column in zip(self.variables, x.T, strict=True)])

    def positions(self, x: Floats) -> Floats:
        """Coordinates in which distance is Euclidean. What cannot be set costs nothing to move."""
        return self.to_shares(x) * [variable.cost * variable.controllable for variable in self.variables]
