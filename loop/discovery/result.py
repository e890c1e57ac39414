"""What a discovery found."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from loop.fitting.measurements import Floats
from loop.fitting.model import Model


@dataclass(frozen=True, eq=False)
class Discovery:
    models: tuple[Model, ...]  # the leader, the rivals by weight, then the rest of the front
    weights: tuple[float, ...]  # one a model; they sum to 1 over the leader and the rivals
    n_rivals: int
    front_indices: tuple[int, ...]  # into models, by size
    outliers: tuple[int, ...] = ()  # rows that were pointed out and given no weight
    fits: int = 0
    seconds: float = 0.0
    interrupted: bool = False

    @property
    def leader(self) -> Model:
        return self.models[0]

    @property
    def rivals(self) -> tuple[Model, ...]:
        return self.models[1 : 1 + self.n_rivals]

    @property
    def front(self) -> tuple[Model, ...]:
        return tuple(self.models[index] for index in self.front_indices)

    def role(self, rank: int) -> str:
        return "leader" if rank == 0 else "rival" if rank <= self.n_rivals else "front"

    def spread(self, x: Floats) -> tuple[Floats, Floats]:
        """The least and greatest prediction of the leader and those rivals that are defined at x."""
        values = np.array([model.value(x) for model in (self.leader, *self.rivals)])
        return np.fmin.reduce(values), np.fmax.reduce(values)
