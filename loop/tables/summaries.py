"""Rows of totals and means, which look like measurements and are not."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

from loop.errors import TableError
from loop.fitting.measurements import Floats
from loop.tables.grid import Grid, quote
from loop.tables.layout import selected
from loop.tables.numbers import is_number
from loop.tables.totals import ROUNDING, Mask, check_unlabelled

_SUM = (
    "(?:grand |sub-? ?)?totals?|totale|totaal|totaux|sums?|summe|somme|suma|somma|gesamt(?:ergebnis)?|Σ|∑|"
    "合计|合計|итого"
)
_MEAN = "means?|averages?|avg|mittelwert|durchschnitt|moyenne|média|promedio|gemiddelde|平均|среднее"
_TOTAL = f"{_SUM}|{_MEAN}"
_STATISTIC = (
    r"median|min(?:imum)?|max(?:imum)?|count|n|s\.d|(?:% ?)?r?sd|std|sem?|cv|var(?:iance)?|range|stabw|"
    r"st(?:d|andard)?\.? ?(?:dev(?:iation)?|err(?:or)?)|standardabweichung|écart[- ]type|25%|50%|75%"
)
_END = r"\.?\s*(?:\(.*\))?\s*[:=]?"
_TOTAL_LABEL = rf"(?i)(?:\w+ ){{0,2}}(?:{_TOTAL})(?: of .*| \w+)?{_END}"
_ANY_LABEL = rf"{_TOTAL_LABEL}|(?:{_STATISTIC}){_END}"
_QUALIFIED = rf"^(?:\w+ ){{0,2}}(?:{_TOTAL}) (?!(?:{_TOTAL}|values?|all)$)([^\W\d]\w+)(?: \(.*\))?$"
_PLAIN_LABEL = rf"(?i)(?:mean|avg|total|sum|median|st\w*\.? ?dev\w*){_END}"
_HINT = rf"(?i)(?:{_TOTAL})|^(?:{_STATISTIC})"  # in every label, and far quicker to compile
_NEARLY = 0.03


def find_summaries(
    grid: Grid, cells: pd.DataFrame, values: Floats, positions: list[int], where: str | None
) -> pd.Index:
    """The lines that sum up others. `values` are the numbers in the columns at `positions`, the target last.

    A complete row is left out only if its label and its numbers agree, and refused if they do not.
    A label that `where` quotes is left for that condition to decide.
    """
    finite = np.isfinite(values)
    complete = np.asarray(finite.all(axis=1))
    labels, prominent = _labels(cells, positions, complete, where or "")
    labels[_are_names(labels, cells, values, complete)] = ""
    labelled = (labels != "").to_numpy()
    summary = np.zeros(len(cells), dtype=bool)
    if labelled.any():
        total = labels.str.fullmatch(_TOTAL_LABEL).to_numpy()
        agrees = np.logical_or(*_sums_up(values, complete & ~labelled, labelled, ROUNDING))
        prominent = prominent | (_to_the_end(labelled) & ~labels.duplicated(keep=False).to_numpy())
        lacks_setting = ~finite[:, : max(len(positions) - 1, 1)].all(axis=1)
        summary = total & (agrees.all(axis=1) | (prominent & (agrees[:, -1] | ~complete)))
        summary |= lacks_setting & (total | prominent)
        # Max may be a person and SD a site, so these count only beside a total or a mean.
        block = np.cumsum(~labelled)
        once = ~pd.DataFrame({"block": block, "label": labels}).duplicated(keep=False).to_numpy()
        summary |= labelled & once & np.isin(block, block[summary & total])
        plainly = labels.str.fullmatch(_PLAIN_LABEL).to_numpy()
        if (doubtful := ~summary & complete & ((total & prominent) | plainly)).any():
            label = labels.iloc[doubtful.argmax()]
            raise TableError(
                f"{grid.place(cells.index[doubtful.argmax()])} is labelled {quote(label)}, but is not the "
                "sum or mean of the rows above. Remove it if it is a summary, and change the label if it is "
                f'a measurement; or choose with --where, as in "COLUMN != {quote(label)}".'
            )
    if not grid.headed:
        check_unlabelled(grid, selected(cells, complete & ~summary), values[complete & ~summary])
    return cells.index[summary]


def _labels(cells: pd.DataFrame, positions: list[int], complete: Mask, where: str) -> tuple[pd.Series, Mask]:
    """Each row's label or "", and whether it stands where no category would: first, or among numbers."""
    labels, prominent = pd.Series("", cells.index, dtype="str"), np.zeros(len(cells), dtype=bool)
    for position in cells:
        column = cells[position]
        if position > max(positions) and (column == "").all():
            break  # What lies beyond is beside the table, as a few statistics often are.
        words = column[~complete] if position in positions else column
        distinct = words[~is_number(words)].drop_duplicates()  # Far quicker than the search for labels.
        distinct = distinct[distinct.str.contains(_HINT)]
        if distinct.empty:
            continue
        found = words[words.isin(distinct[distinct.str.fullmatch(_ANY_LABEL)])]
        found = found[~found.isin(re.findall(r"""['"]([^'"]*)['"]""", where))]
        if not found.str.fullmatch("(?i)min").any():  # Quartiles come after it. Else they are percentages.
            found = found[~found.str.fullmatch(r"\d+%")]
        # In a table of means, the word is on most rows.
        if found.empty or (position not in positions and _is_category(found, len(cells))):
            continue
        here = cells.index.isin(found.index)
        labels[here] = found
        among_numbers = is_number(column[~here].head(100)).any()
        prominent[here] = among_numbers | (cells.loc[here, : position - 1] == "").all(axis=1).to_numpy()
    return labels, prominent


def _are_names(labels: pd.Series, cells: pd.DataFrame, values: Floats, complete: Mask) -> Mask:
    """`Total RNA` names a sample. `Mean control` does not, if rows say `control` or its numbers are near."""
    labelled = (labels != "").to_numpy()
    subjects = labels[labelled].astype(object).str.lower().str.extract(_QUALIFIED)[0].dropna()
    for _, column in cells.items() if len(subjects) else ():
        subjects = subjects[~subjects.isin(column.str.lower().drop_duplicates())]
    names = labels.index.isin(subjects.index)
    if not names.any():
        return names
    sums, means = _sums_up(values, complete & ~labelled, labelled, _NEARLY)
    as_labelled = np.where(labels.str.contains(f"(?i){_MEAN}"), means[:, -1], sums[:, -1])
    # Two rows add up to a third by chance, as in 1, 2, 3. Subtotals would go on to the table's end.
    near = (sums | means).all(axis=1) & as_labelled & (labelled[-1] | (np.cumsum(~labelled) > 2))
    return names & ~near & np.isfinite(values[:, :-1]).all(axis=1)


def _is_category(found: pd.Series, n_rows: int) -> bool:
    return len(found) == n_rows or found.value_counts().iloc[0] > n_rows / 2


def _to_the_end(mask: Mask) -> Mask:
    return np.logical_and.accumulate(mask[::-1])[::-1]


def _sums_up(values: Floats, plain: Mask, labelled: Mask, tolerance: float) -> Mask:
    """Whether each value is the sum, and whether the mean, of the plain rows above, or since a label."""
    with np.errstate(all="ignore"):
        running = np.where(plain[:, None], np.column_stack([values, plain]), 0).cumsum(axis=0)
        block_starts = ~labelled & np.append(False, labelled[:-1])
        start = np.maximum.accumulate(np.where(block_starts, np.arange(len(plain)), 0))
        before = np.where(start[:, None] > 0, running[start - 1], 0)
        agrees = np.zeros((2, *values.shape), dtype=bool)
        for above in (running, running - before):
            sums, count = above[:, :-1], above[:, -1:]
            agrees |= (count >= 2) & np.isclose(values, [sums, sums / count], rtol=tolerance, atol=0)
    return agrees
