"""Telling equal readings apart by when they were taken.

A coarse instrument gives the same reading at the same settings on many days. The campaign's own columns
cannot tell that from a repeated row, but a date or time among the file's other columns can.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from store.campaigns import Record
from store.duplicates import Comparison, Mask, compare
from store.equality import SAME
from store.measurements import Batch, extras_of

_NAMES_A_TIME = re.compile(r"date|day|time|when|week|stamp|datum|zeit|jour|heure|fecha|hora", re.IGNORECASE)
_NOT_OF_THE_READING = re.compile(r"export|print|save|modif|updat|generat|load|report|edit", re.IGNORECASE)
_LOOKS_LIKE_A_TIME = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{1,4}\b|\d\d?:\d\d\b")
COARSE_DIGITS = 7
CHANCE_ROWS = 5  # So many different rows may all come out as they did on an earlier day,
CHANCE_SHARE = 0.9  # and of more rows, less than this share.


def time_columns(extras: pd.DataFrame) -> list[str]:
    return [
        name
        for name in (extras.columns if len(extras) else ())
        if not _NOT_OF_THE_READING.search(name)
        and (_NAMES_A_TIME.search(name) or _LOOKS_LIKE_A_TIME.match(str(extras[name].iloc[0])))
    ]


def by_occasion(
    plain: Comparison, new: Batch, times: pd.DataFrame, stored: Batch, imports: Sequence[Record]
) -> tuple[Comparison, list[str]]:
    """The comparison once the file's `times` count, and what to tell the user. `stored` has its extras."""
    unlabelled = new.columns[["id_label", "run_label"]].isna().all(axis="columns").to_numpy()
    if not (unlabelled & (plain.twins >= 0)).any():
        return plain, []
    unrelated = _at_other_times(times, stored, imports)
    dated = compare(new, stored, imports, unrelated=unrelated) if unrelated.any() else plain
    freed = np.flatnonzero((plain.twins >= 0) & (dated.twins < 0))
    if not len(freed):
        return dated, []
    differing = f"Some rows equal stored measurements, but for their {' or '.join(map(repr, times))}"
    equal, origins = new.take(freed), stored.columns["import_id"].to_numpy()[plain.twins[freed]]
    too_fine, too_many = _has_fine_readings(equal), _repeats_a_file(equal, origins, len(new), imports)
    if too_fine and too_many:
        return plain, []
    if too_fine or too_many:  # The dates may have been corrected.
        return replace(plain, overlapping=np.union1d(plain.overlapping, freed)), [f"{differing}."]
    return dated, [f"{differing}, so they count as new readings."]


def _at_other_times(times: pd.DataFrame, stored: Batch, imports: Sequence[Record]) -> Mask:
    """The stored rows whose time is written like the file's, and is none of them."""
    earlier = pd.concat(
        extras_of(imports[number - 1], stored.take(rows)).reindex(columns=times.columns).set_axis(rows)
        for number, rows in stored.columns.groupby("import_id").indices.items()
    ).sort_index()
    other = np.zeros(len(stored), dtype=bool)
    for name, cells in earlier.items():
        texts = set(times[name].dropna().tolist())
        if unseen := set(cells.dropna().tolist()) - texts - {""}:
            moments = set(map(_moment, texts))
            layouts = {layout for layout, _ in moments}
            apart = [text for text in unseen if (m := _moment(text)) not in moments and m[0] in layouts]
            other |= cells.isin(apart).to_numpy()
    return other


def _moment(text: str) -> tuple[str, tuple[str, ...]]:
    """How a date or time is laid out, and its parts, without what a spreadsheet changes within a layout."""
    text = re.sub(r"^(\d+)[.,]\d+$", r"\1", text.strip().lower())
    parts = [part.lstrip("0") for part in re.findall(r"\d+|[^\W\d]+", text)]
    if re.match(r"\d\d?([-/.])\d\d?\1\d+", text):  # Day or month first, and a year of two digits or four.
        parts[:3] = *sorted(parts[:2]), parts[2][-2:]
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d]+", "a", text)), tuple(parts)


def _has_fine_readings(rows: Batch) -> bool:
    readings = rows.columns["target"].unique()
    rounded = [float(f"{reading:.{COARSE_DIGITS}g}") for reading in readings]
    return not np.allclose(readings, rounded, rtol=SAME, atol=0)


def _repeats_a_file(equal: Batch, origins: np.ndarray, n_rows: int, imports: Sequence[Record]) -> bool:
    """Whether the rows that one import shares with the file are nearly all of either, and many."""
    values = pd.DataFrame(equal.settings).assign(target=equal.columns["target"])
    return any(
        len(shared) >= CHANCE_SHARE * min(n_rows, imports[number - 1].n_measurements)
        and len(shared.drop_duplicates()) > CHANCE_ROWS
        for number, shared in values.groupby(origins)
    )
