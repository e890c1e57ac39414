"""Which rows of a file the store already holds.

A row with an id or a run label is known by it. The others are compared with each earlier import as
multisets. Retracted measurements count, so that ingesting a file again does not bring them back.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, or_, true

from store.campaigns import Record
from store.equality import Codes, Positions, codes, joined, keys_near, pair_up
from store.measurements import Batch
from store.schema import measurements

COMPARED = ("target", "sigma", "group_label", "system_label")
NEEDED = (*COMPARED, "id_label", "run_label", "request_id", "retracted_revision")
LOOKED_UP_ROWS = 5000  # A longer file is compared with the whole campaign.

Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Comparison:
    """`twins` gives, for each row of the file, its position among the stored rows, or -1 if it is new."""

    twins: Positions
    changed: Positions  # the file's rows whose label is stored with other values
    rewritten: Positions  # for each of those, that stored row
    overlapping: Positions  # the file's rows that may be repeats or may be new readings
    dropped: Positions  # standing rows of the replaced import that the file no longer holds


def bearing_on(new: Batch, *labels: str) -> ColumnElement[bool]:
    """True of all measurements that `compare` needs, and of those that share one of these labels."""
    if len(new) > LOOKED_UP_ROWS:
        return true()
    named = {
        name: new.columns[name].dropna().unique().tolist() for name in ("id_label", "run_label", *labels)
    }
    return or_(
        measurements.c.target_key.in_(keys_near(new.columns["target"].to_numpy(dtype=float))),
        measurements.c.retracted_revision.is_not(None),
        *(measurements.c[name].in_(values) for name, values in named.items() if values),
    )


def around(source: Record) -> ColumnElement[bool]:
    """True of all that an import's file held, and of what lies between."""
    bounds = _bounds(source)
    return measurements.c.id.between(int(bounds.min()), int(bounds.max()) - 1)


def compare(
    new: Batch,
    stored: Batch,
    imports: Sequence[Record],
    replaces: int | None = None,
    unrelated: Mask | None = None,
) -> Comparison:
    """`stored` holds the measurements that bear on the file, and all of an import that it replaces.

    The `request_id` of `new` is the one that its run label names. No row without a label is taken for an
    `unrelated` stored one.
    """
    nothing = np.empty(0, dtype=np.intp)
    if not len(stored):
        return Comparison(np.full(len(new), -1, dtype=np.intp), nothing, nothing, nothing, nothing)
    pairing = _Pairing(new, stored, imports)
    dropped = nothing if replaces is None else pairing.replace(imports[replaces - 1])
    changed, rewritten = pairing.by_label()
    if unrelated is not None:
        pairing.set_apart(unrelated)
    pairing.labelled_since(changed)
    return Comparison(pairing.twins, changed, rewritten, pairing.by_value(), dropped)


def row_codes(first: Batch, second: Batch, columns: Sequence[str] = ()) -> Codes:
    """Equal where the settings and these columns are."""
    sides = [[*rows.settings.T, *(rows.columns[c].to_numpy() for c in columns)] for rows in (first, second)]
    return joined([codes(*column) for column in zip(*sides, strict=True)])


def spans(ids: NDArray[Any]) -> list[list[int]]:
    """Whole numbers as [first, last] runs, in order."""
    ids = np.sort(ids)
    ends = np.flatnonzero(np.diff(ids) > 1)
    return np.column_stack([ids[np.r_[0, ends + 1]], ids[np.r_[ends, -1]]]).tolist() if len(ids) else []


def content(source: Record, ids: NDArray[Any]) -> tuple[Positions, int]:
    """Where an import's file's rows are among these rising ids, and how many of them are not there."""
    bounds = _bounds(source)
    held = np.concatenate([np.arange(*ends) for ends in np.searchsorted(ids, bounds)])
    return held, int(np.diff(bounds).sum()) - len(held)


def _bounds(source: Record) -> Positions:
    """The [start, stop) ranges of the ids that an import repeated and added."""
    added = (source.first_measurement, source.first_measurement + source.n_measurements - 1)
    return np.array([*source.repeated, added]) + np.array([0, 1])


class _Pairing:
    """Gives rows of the file their twins, the surest first. A stored row is the twin of one at most."""

    def __init__(self, new: Batch, stored: Batch, imports: Sequence[Record]) -> None:
        self.new, self.stored, self.imports = new, stored, imports
        self.values = row_codes(new, stored, [name for name in COMPARED if new.columns[name].notna().any()])
        self.labels = codes(_labels(new), _labels(stored))
        self.labelled, self.stored_labelled = (side >= 0 for side in self.labels)
        self.ids = stored.columns["id"].to_numpy()
        self.standing = stored.columns["retracted_revision"].isna().to_numpy()
        self.twins = np.full(len(new), -1, dtype=np.intp)
        self.free = np.ones(len(stored), dtype=bool)
        self.n_codes = len(new) + len(stored) + 1

    def replace(self, source: Record) -> Positions:
        """Pairs the file with the import that it corrects, and gives that one's rows to retract."""
        held = np.zeros(len(self.stored), dtype=bool)
        held[content(source, self.ids)[0]] = True
        self._claim(self.labelled, held, self.labels)
        self._claim(~self.labelled, held)
        dropped = np.flatnonzero(held & self.free & self.standing)
        # Other retracted rows are let go too, so that a correction can be taken back by replacing it in turn.
        self.free &= ~held & self.standing
        return dropped

    def by_label(self) -> tuple[Positions, Positions]:
        """Gives the rows whose label is stored with other values, and those stored rows."""
        self._claim(self.labelled, self.stored_labelled, self.labels)
        # A sheet may come back with its run labels or its ids added, or with its ids removed.
        has_id, had_id = (rows.columns["id_label"].notna().to_numpy() for rows in (self.new, self.stored))
        for column, rows, candidates in (
            ("run_label", ~has_id, had_id),
            ("run_label", self.labelled, ~had_id),
            ("request_id", self.labelled, ~self.stored_labelled),
        ):
            if (waiting := rows & self.new.columns[column].notna().to_numpy()).any():
                keys = codes(self.new.columns[column].to_numpy(), self.stored.columns[column].to_numpy())
                self._claim(waiting, candidates, keys)

        # A label binds while its row stands. A run label that names no request here binds nothing.
        binding = had_id | self.stored.columns["request_id"].notna().to_numpy()
        holders = np.flatnonzero(self.free & self.standing & binding & self.stored_labelled)
        (labels, stored_labels), holder_of = self.labels, np.full(self.n_codes, -1, dtype=np.intp)
        holder_of[stored_labels[holders]] = holders
        changed = np.flatnonzero(self.labelled & (self.twins < 0) & (holder_of[labels] >= 0))
        return changed, holder_of[labels[changed]]

    def set_apart(self, unrelated: Mask) -> None:
        self.values = self.values[0], np.where(unrelated, self.n_codes - 1, self.values[1])

    def labelled_since(self, changed: Positions) -> None:
        """Pairs an import that comes back whole with labels filled in. One equal row may be chance."""
        rows = self.twins < 0
        rows[changed] = False
        if not (rows & self.labelled).any() or self.stored_labelled.all():
            return
        whole = np.zeros(len(self.stored), dtype=bool)
        for held, _, is_whole in self._sharing(rows):
            whole[held] |= is_whole and len(np.unique(self.values[1][held])) > 1
        self._claim(~self.labelled, whole)
        self._claim(rows, whole & ~self.stored_labelled)

    def by_value(self) -> Positions:
        """Pairs the rows without labels, and gives those whose twins only the user can confirm."""
        rows = ~self.labelled & (self.twins < 0)
        sure, doubted = (np.zeros(len(self.stored), dtype=bool) for _ in range(2))
        for held, common, is_whole in self._sharing(rows, settled=sure):
            if common == rows.sum():
                sure[:] = False
                sure[held] = True
                break
            if is_whole:
                sure[held] |= ~doubted[held]
            else:  # A log whose last row was corrected still holds its earlier versions whole.
                doubted[held] = True
        self._claim(rows, sure)
        return self._claim(rows, self.free)

    def _sharing(self, rows: Mask, settled: Mask | None = None) -> Iterator[tuple[Positions, int, bool]]:
        """The imports that share values with these rows, newest first.

        Of each: its unpaired rows, how many of them these rows hold, and whether they hold all that stand.
        """
        counts, values = np.bincount(self.values[0][rows], minlength=self.n_codes), self.values[1]
        shared = self.free & (counts[values] > 0)
        for source in reversed(self.imports):
            if not shared.any():
                return
            held, absent = content(source, self.ids)
            held = held[self.free[held]]
            if not shared[held].any():
                continue
            distinct, place = np.unique(values[held], return_inverse=True)
            common = np.minimum(np.bincount(place), counts[distinct]).sum()
            enough = np.bincount(place, self.standing[held]) <= counts[distinct]
            yield held, common, not absent and bool(enough.all())
            if settled is not None:
                shared &= ~settled

    def _claim(self, rows: Mask, candidates: Mask, keys: Codes | None = None) -> Positions:
        """Pairs rows that have the same values and keys, and gives the file's."""
        waiting, offered = np.flatnonzero(rows & (self.twins < 0)), np.flatnonzero(candidates & self.free)
        if not (len(waiting) and len(offered)):
            return waiting[:0]
        offered = offered[np.argsort(~self.standing[offered], kind="stable")]
        mine, theirs = self.values if keys is None else joined([self.values, keys])
        partners = pair_up(mine[waiting], theirs[offered])
        found = waiting[partners >= 0]
        self.twins[found] = offered[partners[partners >= 0]]
        self.free[self.twins[found]] = False
        return found


def _labels(batch: Batch) -> NDArray[Any]:
    """A row's id, else its run label, else NaN."""
    ids, runs = (batch.columns[name].astype("str") for name in ("id_label", "run_label"))
    return ("id " + ids).fillna("run " + runs).to_numpy(dtype=object)
