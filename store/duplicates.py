"""Which rows of a file the store already holds.

A row with an id or a run label is known by it. The others are compared with each earlier import as
multisets. Retracted measurements count, so that ingesting a file again does not bring them back.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from store.campaigns import Record
from store.measurements import Batch

COMPARED = ("target", "sigma", "group_label", "system_label")
NEEDED = (*COMPARED, "id_label", "run_label", "request_id", "retracted_revision")
# About 12 digits: a spreadsheet that saves a file again keeps only 15.
MANTISSA_BITS = 40

Positions = NDArray[np.intp]
Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Comparison:
    """`twins` gives, for each row of the file, its position among the stored rows, or -1 if it is new."""

    twins: Positions
    changed: Positions  # the file's rows whose label is stored with other values
    rewritten: Positions  # for each of those, that stored row
    overlapping: Positions  # the file's rows that may be repeats or may be new readings
    dropped: Positions  # standing rows of the replaced import that the file no longer holds


def compare(new: Batch, stored: Batch, imports: Sequence[Record], replaces: int | None = None) -> Comparison:
    """`stored` holds every measurement of the campaign, in order, so position + 1 is the id.

    The `request_id` of `new` is the one that its run label names.
    """
    twins = np.full(len(new), -1, dtype=np.intp)
    nothing = twins[:0]
    if not len(stored):
        return Comparison(twins, nothing, nothing, nothing, nothing)
    compared = [name for name in COMPARED if new.columns[name].notna().any()]
    values, stored_values = _codes(fingerprints(new, compared), fingerprints(stored, compared))
    labels, stored_labels = _codes(_labels(new), _labels(stored))
    labelled = labels >= 0
    both, stored_both = _joined((values, stored_values), (labels, stored_labels))
    free = np.ones(len(stored), dtype=bool)
    standing = stored.columns["retracted_revision"].isna().to_numpy()

    def claim(rows: Mask, candidates: Positions, codes: Positions, stored_codes: Positions) -> Positions:
        waiting, candidates = np.flatnonzero(rows & (twins < 0)), candidates[free[candidates]]
        partners = pair_up(codes[waiting], stored_codes[candidates])
        found = waiting[partners >= 0]
        twins[found] = candidates[partners[partners >= 0]]
        free[twins[found]] = False
        return found

    dropped = nothing
    if replaces is not None:
        held = _content(imports[replaces - 1])
        claim(labelled, held, both, stored_both)
        claim(~labelled, held, values, stored_values)
        dropped = held[free[held] & standing[held]]
        free[held] = False
        free &= standing  # So that a correction can be taken back by replacing it in turn.

    everything = np.arange(len(stored))
    claim(labelled, everything, both, stored_both)
    # A sheet may come back with its run labels or its ids added, or with its ids removed.
    has_id, had_id = (rows.columns["id_label"].notna().to_numpy() for rows in (new, stored))
    for column, rows, candidates in (
        ("run_label", ~has_id, had_id),
        ("run_label", labelled, ~had_id),
        ("request_id", labelled, stored_labels < 0),
    ):
        waiting = rows & (twins < 0) & new.columns[column].notna().to_numpy()
        if waiting.any():
            keys = _codes(new.columns[column].to_numpy(), stored.columns[column].to_numpy())
            claim(waiting, np.flatnonzero(candidates), *_joined((values, stored_values), keys))

    # A label binds while its row stands. A run label that names no request here binds nothing.
    binding = had_id | stored.columns["request_id"].notna().to_numpy()
    holders = np.flatnonzero(free & standing & binding & (stored_labels >= 0))
    holder_of = np.full(len(new) + len(stored), -1, dtype=np.intp)
    holder_of[stored_labels[holders]] = holders
    changed = np.flatnonzero(labelled & (twins < 0) & (holder_of[labels] >= 0))

    counts = np.bincount(values[~labelled & (twins < 0)], minlength=len(new) + len(stored))
    contained, repeat_of = _compare_imports(counts, stored_values, free, imports)
    claim(~labelled, contained if repeat_of is None else repeat_of, values, stored_values)
    overlapping = claim(~labelled, everything, values, stored_values)
    return Comparison(twins, changed, holder_of[labels[changed]], overlapping, dropped)


def fingerprints(batch: Batch, columns: Sequence[str] = ()) -> NDArray[np.uint64]:
    """One hash a row, of its settings and these columns."""
    others = [batch.columns[name].to_numpy() for name in columns]
    return _hash([_rounded(part) if part.dtype == float else part for part in (*batch.settings.T, *others)])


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


def spans(ids: NDArray[Any]) -> list[list[int]]:
    """Whole numbers as [first, last] runs, in order."""
    ids = np.sort(ids)
    pieces = np.split(ids, np.flatnonzero(np.diff(ids) > 1) + 1)
    return [[int(piece[0]), int(piece[-1])] for piece in pieces if len(piece)]


def _compare_imports(
    counts: Positions, stored_values: Positions, free: Mask, imports: Sequence[Record]
) -> tuple[Positions, Positions | None]:
    """The rows of imports that the file holds whole, and those of an import that holds the file whole."""
    contained, total = np.zeros(len(free), dtype=bool), counts.sum()
    for source in reversed(imports):
        held = _content(source)
        held = held[free[held]]
        if contained[held].all() or not counts[stored_values[held]].any():
            continue
        distinct, times = np.unique(stored_values[held], return_counts=True)
        common = np.minimum(times, counts[distinct]).sum()
        if common == total:
            return held[:0], held
        contained[held] |= common == len(held)
    return np.flatnonzero(contained), None


def _content(source: Record) -> Positions:
    """All that an import's file held: the rows that it added and those that it repeated."""
    added = (source.first_measurement, source.first_measurement + source.n_measurements - 1)
    return np.concatenate([np.arange(first - 1, last) for first, last in (*source.repeated, added)])


def _labels(batch: Batch) -> NDArray[Any]:
    """A row's id, else its run label, else NaN."""
    ids, runs = (batch.columns[name].astype("str") for name in ("id_label", "run_label"))
    return ("id " + ids).fillna("run " + runs).to_numpy(dtype=object)


def _codes(first: NDArray[Any], second: NDArray[Any]) -> tuple[Positions, Positions]:
    """Small whole numbers that are equal where the values are; -1 for a missing value."""
    codes = pd.factorize(np.concatenate([first, second]))[0]
    return codes[: len(first)], codes[len(first) :]


def _joined(*codes: tuple[Positions, Positions]) -> tuple[Positions, Positions]:
    """Codes for the file and the store that are equal where all of these are."""
    return _codes(*(_hash(side) for side in zip(*codes, strict=True)))


def _hash(columns: Sequence[NDArray[Any]]) -> NDArray[np.uint64]:
    return pd.util.hash_pandas_object(pd.DataFrame(dict(enumerate(columns))), index=False).to_numpy()


def _rounded(values: NDArray[np.float64]) -> NDArray[np.float64]:
    mantissa, exponent = np.frexp(values)
    return np.ldexp(np.round(mantissa * 2.0**MANTISSA_BITS), exponent - MANTISSA_BITS) + 0.0  # -0 is 0
