"""When two readings are the same: to 12 digits, since a spreadsheet that saves a file again keeps 15."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

SAME = 1e-12  # relative

Positions = NDArray[np.intp]
Codes = tuple[Positions, Positions]  # of two lists: small whole numbers, equal where the values are


def codes(first: NDArray[Any], second: NDArray[Any]) -> Codes:
    """-1 stands for a missing value."""
    both = np.concatenate([first, second])
    numbers = _near_codes(both) if both.dtype == float else pd.factorize(both)[0]
    return numbers[: len(first)], numbers[len(first) :]


def joined(parts: Sequence[Codes]) -> Codes:
    """Codes that are equal where all of these are."""
    numbers = np.zeros(sum(map(len, parts[0])), dtype=np.intp)
    for part in parts:
        more = np.concatenate(part) + 1
        numbers = pd.factorize(numbers * (more.max(initial=0) + 1) + more)[0]
    return numbers[: len(parts[0][0])], numbers[len(parts[0][0]) :]


def pair_up(wanted: NDArray[Any], offered: NDArray[Any]) -> Positions:
    """For each wanted value, the position of an equal offered one, each used once; else -1."""
    order, offered_order = np.argsort(wanted, kind="stable"), np.argsort(offered, kind="stable")
    wanted, offered = wanted[order], offered[offered_order]
    rank = np.arange(len(wanted)) - np.searchsorted(wanted, wanted)
    slot = np.searchsorted(offered, wanted) + rank
    found = slot < np.searchsorted(offered, wanted, side="right")
    partners = np.full(len(wanted), -1, dtype=np.intp)
    partners[order[found]] = offered_order[slot[found]]
    return partners


def lookup_keys(values: NDArray[np.float64]) -> NDArray[np.int64]:
    """Sign, exponent and some six digits: what the database can compare in place of the values."""
    return (values + 0.0).view(np.int64) >> 32  # -0 is 0


def keys_near(values: NDArray[np.float64]) -> list[int]:
    """The lookup keys of all that counts as the same as one of these."""
    with np.errstate(over="ignore"):
        ends = np.concatenate([values * (1 - 2 * SAME), values * (1 + 2 * SAME)])
    return np.unique(lookup_keys(ends)).tolist()


def _near_codes(values: NDArray[np.float64]) -> Positions:
    """Neighbours are joined, not rounded: rounding parts two that lie on either side of a boundary."""
    numbers, distinct = pd.factorize(values)
    if not len(distinct):
        return numbers
    order = np.argsort(distinct)
    rising = distinct[order]
    with np.errstate(over="ignore"):
        starts = np.r_[True, np.diff(rising) > SAME * np.abs(rising[1:])]
    # A long chain of close values, such as a fast clock's, holds values that do differ.
    low, high = rising[starts], rising[np.r_[starts[1:], True]]
    starts |= (high - low > SAME * np.abs(high))[np.cumsum(starts) - 1]
    merged = np.full(len(distinct) + 1, -1, dtype=np.intp)
    merged[order] = np.cumsum(starts) - 1
    return merged[numbers]
