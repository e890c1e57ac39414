"""Totals and means that carry no label, or one that is not known. Only their numbers give them away."""

from __future__ import annotations

from decimal import Decimal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from loop.errors import TableError
from loop.fitting.measurements import Floats, Indices
from loop.tables.grid import Grid

Mask = NDArray[np.bool_]

ROUNDING = 5e-3  # how far a displayed total may be from the true one, as a share of it
_EXACT = 1e-6
_FOOTER = 5  # rows at the end that may be a block of statistics
_MOST_SUSPECTS = 20


def check_unlabelled(grid: Grid, cells: pd.DataFrame, values: Floats) -> None:
    """Refuse a row that sums up all those above it, or those since a gap. The target is the last column."""
    n_rows = len(cells)
    if n_rows < 4:
        return
    rows, steps = np.arange(n_rows), np.diff(cells.index)
    after_gap = np.append(False, steps > steps.min())
    last = rows >= n_rows - _FOOTER
    apart = _unnamed(cells) | (after_gap & (np.roll(after_gap, -1) | last))
    # A block starts at the top, after the last gap above a row, or after the last row that stood apart.
    blocks = [np.zeros_like(rows)] + [
        np.append(0, np.maximum.accumulate(np.where(mask, rows + skip, 0))[:-1])
        for mask, skip in ((after_gap, 0), (apart, 1))
        if mask.any()
    ]
    with np.errstate(all="ignore"):
        found = [
            (row, kind, "above")
            for starts in blocks
            for row in _suspects(values, starts, apart | last)
            if (kind := _kind(values[starts[row] : row], values[row], apart[row], row == n_rows - 1))
        ]
        if not found and n_rows > 5 and _is_sum(values[1:], values[0], is_last=False):
            found = [(0, "sum", "below")]
    if found:
        row, kind, side = min(found)
        raise TableError(
            f"{grid.place(cells.index[row])} is the {kind} of the rows {side}. Remove it, and any others "
            "like it, if it is a summary; or move it in among those rows if it is a measurement."
        )


def _unnamed(cells: pd.DataFrame) -> Mask:
    """The rows that lack what most others have, the one before included: a sample's name, or a date."""
    unnamed = np.zeros(len(cells), dtype=bool)
    for _, column in cells.items():
        empty = (column == "").to_numpy()
        if empty.mean() <= 0.4:
            unnamed[1:] |= empty[1:] & ~empty[:-1]
    return unnamed


def _suspects(values: Floats, starts: Indices, rounded: Mask) -> Indices:
    """A quick sieve: the rows near the sum or mean of those from their start on, in every column."""
    changes = np.append(0, values[1:, -1] != values[:-1, -1]).cumsum()
    rows = np.flatnonzero(np.arange(len(values)) - starts >= 3)
    rows = rows[changes[rows] > changes[starts[rows]]]
    for column in values.T[::-1]:
        if not len(rows):
            break
        running = np.append(0, column).cumsum()
        sums, tolerance = running[rows] - running[starts[rows]], np.where(rounded[rows], 0.05, _EXACT)
        expected = np.array([sums, sums / (rows - starts[rows])])
        rows = rows[(abs(column[rows] - expected) <= tolerance * abs(expected)).any(axis=0)]
    return np.union1d(rows[np.argsort(~rounded[rows], kind="stable")][:_MOST_SUSPECTS], rows[-_FOOTER:])


def _kind(above: Floats, row: Floats, apart: bool, is_last: bool) -> str | None:
    """A row that stands apart needs only to agree. Any other must agree better than chance explains."""
    means = above.mean(axis=0)
    if apart:
        is_sum = np.isclose(row, above.sum(axis=0), rtol=ROUNDING, atol=0)
        is_mean = np.isclose(row, means, rtol=1e-9, atol=0.05 * above.std(axis=0))
        if (is_sum | (is_mean & np.isclose(row, means, rtol=ROUNDING, atol=0))).all():
            return "sum" if is_sum[-1] else "mean"
    if len(above) < 5:
        return _kind_after_few(above, row) if is_last else None
    if _is_sum(above, row, is_last):
        return "sum"
    if is_last and np.allclose(row, means, rtol=_EXACT, atol=0):  # So does a centre point, on a linear law.
        return "mean" if np.linalg.matrix_rank(above - above[0], rtol=1e-9) == len(row) > 1 else None
    return "mean" if _chance_of_mean(above, row) < (1e-3 if is_last or apart else 1e-5) else None


def _kind_after_few(above: Floats, row: Floats) -> str | None:
    """Short series, such as 1, 2, 3, 6, agree by chance. So there must be a further sign."""
    moves = np.nan_to_num(above - row)
    if np.linalg.matrix_rank(moves, rtol=1e-9) == np.linalg.matrix_rank(moves[:, :-1], rtol=1e-9):
        return None  # The row keeps to an exact linear law.
    is_far = (abs(row) > 2 * abs(above).max(axis=0))[:-1].any()
    if (len(above) > 3 or is_far) and _is_sum(above, row, is_last=True):
        return "sum"
    is_finer = _last_digits(row)[-1] < _last_digits(above[:, -1]).min()
    return "mean" if is_finer and np.allclose(row, above.mean(axis=0), rtol=_EXACT, atol=0) else None


def _last_digits(values: Floats) -> Floats:
    """0.01 for 1.25, and 1 for any whole number."""
    return np.array([10.0 ** min(int(Decimal(f"{value:.12g}").as_tuple().exponent), 0) for value in values])


def _is_sum(others: Floats, row: Floats, is_last: bool) -> bool:
    """Readings of both signs keep their sum among them, where one of many rows would meet it."""
    stands_out = is_last or (abs(row[-1]) > abs(others[:, -1]).max() and np.count_nonzero(others[:, -1]) >= 5)
    return bool(stands_out and np.allclose(row, others.sum(axis=0), rtol=_EXACT, atol=0))


def _chance_of_mean(above: Floats, row: Floats) -> float:
    """How likely a measurement is to show the means of the rows above, to its last digit."""
    digit, means = _last_digits(row), above.mean(axis=0)
    centred, miss = above - means, abs(row - means)
    if not ((miss <= 0.501 * digit).all() and np.isfinite(centred).all()):
        return 1.0
    slopes = np.linalg.lstsq(centred[:, :-1], centred[:, -1])[0]
    spread = np.append(centred[:, :-1].std(axis=0), (centred[:, -1] - centred[:, :-1] @ slopes).std())
    chances = np.minimum(digit / spread, 1)
    chances[:-1][miss[:-1] <= 1e-6 * digit[:-1]] = 1  # A setting exactly at the centre was chosen so.
    return float(chances.prod())
