"""eqloop finds the equation behind an experiment with few and cheap measurements."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from loop.campaign.campaign import Campaign
    from loop.discovery.estimator import SymbolicRegressor
    from loop.errors import EqloopError

__all__ = ["Campaign", "EqloopError", "SymbolicRegressor"]

_HOMES = {
    "Campaign": "loop.campaign.campaign",
    "EqloopError": "loop.errors",
    "SymbolicRegressor": "loop.discovery.estimator",
}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that quick commands and search workers skip the heavy imports.
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'loop' has no attribute '{name}'")
