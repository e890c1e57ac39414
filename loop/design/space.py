"""The settings at which experiments are possible."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from loop.fitting.measurements import Floats

if TYPE_CHECKING:
    from loop.equations.conditions import Condition

Mask = NDArray[np.bool_]

# A setting with no step is rounded to this many digits of its range (of itself, on a log scale).
DIAL_DIGITS = 3
# Floating-point slack when a setting is compared with a step, as a share of the step.
SLACK = 1e-6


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


@dataclass(frozen=True)
class Space:
    variables: tuple[Variable, ...]
    constraints: tuple[Condition, ...] = ()
    max_step: float | None = None  # the furthest from the data, as a share of the ranges
