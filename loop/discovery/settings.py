"""How a discovery is steered."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from loop.equations.spelling import require

FUNCTIONS = ("exp", "log", "sin", "logistic", "tanh", "asin", "atan", "abs")
DEFAULT_FUNCTIONS = ("exp", "log", "sin", "logistic", "tanh", "asin", "abs")
CRITERIA = ("description_length", "aic", "bic", "tic", "L")
NOISES = ("auto", "constant", "relative", "lognormal")
DEFAULT_MAX_SIZE = 24


@dataclass(frozen=True)
class Hypothesis:
    """A user's own equation. Every name in it that is not a variable is a parameter."""

    name: str
    equation: str
    start: Mapping[str, float] = field(default_factory=dict)
    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    shared: Sequence[str] = ()  # with systems: parameters that are the same in all

    def check(self, parameters: Collection[str]) -> None:
        """Raises ValueError unless the starts and bounds suit the equation's parameters."""
        for name in (*self.start, *self.bounds, *self.shared):
            require(name, parameters, f'a parameter of "{self.equation}"')
        for name, (low, high) in self.bounds.items():
            if not low < high:
                raise ValueError(f"the bounds of {name} must have low below high, not [{low:g}, {high:g}]")
        for name, start in self.start.items():
            low, high = self.bounds.get(name, (start, start))
            if not low <= start <= high:
                raise ValueError(f"{name} starts at {start:g}, outside its bounds [{low:g}, {high:g}]")


@dataclass(frozen=True)
class Settings:
    enabled: bool = True  # False: the hypotheses alone
    seconds: float = 10.0  # a cap on the search, which ends sooner once it stops improving
    seed: int = 0
    functions: tuple[str, ...] = DEFAULT_FUNCTIONS
    blocks: tuple[str, ...] = ()
    max_size: int = DEFAULT_MAX_SIZE  # uses of a variable plus calls of a function
    hypotheses: tuple[Hypothesis, ...] = ()
    criterion: str = "description_length"
    noise: str = "auto"
    units: Mapping[str, str] = field(default_factory=dict)  # of the variables that have one
    workers: int | None = None  # None: one a core
    scheduler: str | None = None  # a Dask scheduler's address
