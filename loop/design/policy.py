"""How requests are steered."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

STRATEGIES = ("nearest", "strongest")


@dataclass(frozen=True)
class Policy:
    batch: int = 10  # runs a request
    strategy: str = "nearest"
    budget: int | None = None  # measurements to request in all
    goal: Mapping[str, float] = field(default_factory=dict)  # where the answer is wanted
    seed: int = 0
