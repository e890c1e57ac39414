"""Rows of totals and means, which look like measurements and are not."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from loop.errors import TableError
from loop.fitting.measurements import Floats
from loop.tables.grid import Grid, quote
from loop.tables.numbers import is_empty

_TOTALS = (
    "(?:grand |sub-? ?|overall )?totals?|totale|totaal|totaux|sums?|summe|somme|suma|somma|gesamt|"
    "gesamtergebnis|Σ|∑|合计|合計|итого|means?|averages?|avg|mittelwert|durchschnitt|moyenne|media|média|"
    "promedio|gemiddelde|ø|平均|среднее"
)
_STATISTICS = (
    r"median|min(?:imum)?|max(?:imum)?|count|n|s\.?d|std|st(?:d|andard)?\.? ?(?:dev(?:iation)?|err(?:or)?)|"
    r"sem?|r?sd|%? ?rsd|cv|var(?:iance)?|range|stabw|standardabweichung|écart[- ]type|[257][05]%"
)
_END = r"\.?(?: values?| of .*| all)?\s*(?:\(.*\))?\s*[:=]?"
_MAX_LABELLED = 2_000  # With more, the word is a category of the data.


def find_summaries(grid: Grid, cells: pd.DataFrame, values: pd.DataFrame, numeric: list[int]) -> pd.Index:
    """The lines that sum up others. `values` are the numbers at the positions `numeric`, the target last.

    A row is left out only where its label and its numbers agree; one that may be either is refused.
    """
    incomplete = ~np.isfinite(values).all(axis=1)
    totals, statistics = (pd.Series("", cells.index, dtype="str") for _ in range(2))
    for position, column in cells.items():
        words = column[incomplete] if position in numeric else column
        for labels, pattern in ((totals, rf"(?:\w+ )?(?:{_TOTALS})(?: \w+)?"), (statistics, _STATISTICS)):
            found = words[words.str.fullmatch(f"(?i)(?:{pattern}){_END}")]
            if 0 < len(found) <= _MAX_LABELLED and (
                len(found) <= len(cells) / 2 or incomplete[found.index].all()
            ):
                labels[found.index] = found
    labelled = (totals != "") | (statistics != "")
    summary = labelled & ~np.isfinite(values.iloc[:, : max(len(numeric) - 1, 1)]).all(axis=1)
    summary &= (totals != "") | cells[numeric].eq(statistics, axis=0).any(axis=1) | (cells[0] == statistics)
    trailing = labelled[::-1].cummin()[::-1].astype(bool)
    numbers, plain = values.to_numpy(), (~labelled & ~incomplete).to_numpy()
    start = 0
    for row in np.flatnonzero(totals != ""):
        line = cells.index[row]
        if not summary[line] and not incomplete[line]:
            blocks = [numbers[first:row][plain[first:row]] for first in (0, start)]
            agrees = np.any([_agrees(numbers[row], block, 5e-3) for block in blocks], axis=(0, 1))
            leading = next(cell for cell in cells.loc[line] if cell) == totals[line]
            alone = leading or (trailing[line] and (totals == totals[line]).sum() == 1)
            if agrees.all() or (alone and agrees[-1]):
                summary[line] = True
            elif alone:
                raise TableError(
                    f"{grid.place(line)} is labelled {quote(totals[line])}, but is not the sum or mean of the "
                    "rows above. Remove it if it is a summary, or change the label if it is a measurement."
                )
        if summary[line] and row + 1 < len(cells) and plain[row + 1]:
            start = row + 1
    # Max may be a person and SD a site, so these count only beside a total or a mean.
    summary |= labelled & summary.groupby((~labelled).cumsum()).transform("any")
    if not grid.headed and not incomplete[~summary].tail(1).all():
        _check_last_row(grid, cells[~summary & ~incomplete], numbers[~summary & ~incomplete], statistics)
    return cells.index[summary]


def _agrees(row: Floats, above: Floats, tolerance: float) -> NDArray[np.bool_]:
    """Whether each value is the sum (first row) or the mean (second row) of the column above it."""
    if len(above) < 2:
        return np.zeros((2, len(row)), dtype=bool)
    with np.errstate(over="ignore", invalid="ignore"):
        return np.isclose(row, [above.sum(axis=0), above.mean(axis=0)], rtol=tolerance, atol=0)


def _check_last_row(grid: Grid, cells: pd.DataFrame, numbers: Floats, statistics: pd.Series) -> None:
    """Refuse a last row that sums up the others without saying Total or Mean."""
    if len(cells) < 4:
        return
    line, last, above = cells.index[-1], numbers[-1], numbers[:-1]
    label = statistics[line]
    named = bool(label) and label == cells.iloc[-1, 0] and (statistics == label).sum() == 1 and len(label) > 3
    unnamed = any(is_empty(column).tolist() == [False] * 3 + [True] for _, column in cells.tail(4).items())
    apart = unnamed or line - cells.index[-2] > cells.index[-2] - cells.index[-3]
    is_sum, is_mean = _agrees(last, above, 5e-3 if apart else 1e-6)
    # Short exact series (1, 2, 3, 6) and the centre point of a design do this by chance.
    unlikely = apart or (len(above) >= 5 and len(last) > 1)
    fresh = (above != last).all(axis=0).any() and (above != above[0]).any(axis=0).all()
    scattered = np.linalg.matrix_rank(above - above[0], rtol=1e-9) == len(last)  # The law is not linear.
    if named or (unlikely and fresh and (is_sum.all() or (is_mean.all() and (apart or scattered)))):
        what = (
            f"is labelled {quote(label)}"
            if named
            else f"is the {'sum' if is_sum.all() else 'mean'} of the rows above"
        )
        raise TableError(
            f"{grid.place(line)} {what}. Remove it if it is a summary, or move it up if it is a measurement."
        )
