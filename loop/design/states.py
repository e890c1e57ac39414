"""Where a campaign stands, and why a request was made."""

from enum import StrEnum


class State(StrEnum):
    """The first that applies, in this order."""

    NEEDS_DATA = "needs_data"
    SHIFT_SUSPECTED = "shift_suspected"
    NO_ADEQUATE_MODEL = "no_adequate_model"
    DISCRIMINATING = "discriminating"
    CONFIRMING = "confirming"
    UNDECIDABLE = "undecidable"
    CONVERGED = "converged"


class Purpose(StrEnum):
    START = "start"  # fill the space, so that something can be fitted
    CONTROL = "control"  # repeat earlier settings, to see whether the system has changed
    EXPLORE = "explore"  # measure where every model fails
    DISCRIMINATE = "discriminate"  # separate the leader from its rivals
    CONFIRM = "confirm"  # test the leader over all the ranges
