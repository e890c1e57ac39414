"""Predictions for similar systems: those that were fitted, and new ones."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd

from loop.campaign.access import log
from loop.campaign.properties import first_clash
from loop.campaign.wording import listed
from loop.design.extrapolation import extrapolated
from loop.design.wording import counted
from loop.errors import CampaignError, FitError
from loop.fitting.measurements import Floats, Indices, Measurements
from loop.spec import Spec
from loop.systems.model import SystemsModel
from loop.tables.rows import Rows

IMITATED_SETTINGS = 30
MAX_IMITATIONS = 500  # fits of a rival to a system that is known by its properties alone


class Basis(StrEnum):
    """What a system's parameters were taken from."""

    FITTED = "fitted"
    GIVEN = "given"
    PROPERTIES = "properties"
    POPULATION = "population"


@dataclass(frozen=True, eq=False)
class Subject:
    """One system that predictions are asked for."""

    label: str
    rows: Indices  # of the table that asks
    properties: Mapping[str, float]
    number: int | None  # if it was fitted
    measured: Measurements | None  # its fitted or given rows

    def basis(self, model: SystemsModel) -> Basis:
        if self.measured:
            return Basis.GIVEN if self.number is None else Basis.FITTED
        lawful = model.laws and np.isfinite(list(self.properties.values())).all()
        return Basis.PROPERTIES if lawful else Basis.POPULATION

    def under(self, model: SystemsModel, x: Floats) -> tuple[SystemsModel, Floats]:
        """The model that knows this system, and the settings with its number there."""
        if self.number is not None:
            return model, _in_system(x, self.number)
        return model.extended(self.label, self.properties, self.measured), _in_system(x, len(model.labels))


def forecast(
    spec: Spec,
    data: Measurements,
    model: SystemsModel,
    contenders: Sequence[SystemsModel],
    asked: Rows,
    given: Rows | None,
) -> pd.DataFrame:
    """The columns of `predict`, and each row's `basis`. `contenders` are the leader and its rivals."""
    x, subjects = _settings(asked, spec), list(_subjects(spec, data, asked, given))
    leader, *rivals = contenders
    imitations = len(rivals) * sum(subject.basis(leader) == Basis.PROPERTIES for subject in subjects)
    if imitations > MAX_IMITATIONS:
        log.warning("Too many systems are known by properties alone: their rivals' spread was left out.")
    parts = []
    for subject in subjects:
        points, basis = x[subject.rows], subject.basis(model)
        fitted, at = subject.under(model, points)
        columns = fitted.predict(at)._asdict()
        values = np.full((1, len(points)), np.nan)
        if imitations <= MAX_IMITATIONS or subject.basis(leader) != Basis.PROPERTIES:
            values = np.array([*values, *_contending(subject, contenders, data, points)])
        columns |= {"rivals_low": np.fmin.reduce(values), "rivals_high": np.fmax.reduce(values)}
        columns |= {"extrapolated": _extrapolated(spec, data, subject, basis, points), "basis": basis.value}
        parts.append(pd.DataFrame(columns, subject.rows))
    _warn_of_population(spec, model, leader, subjects)
    known = len(np.unique(data.system))
    if known <= len(model.varying) + 1 and any(subject.number is None for subject in subjects):
        log.warning(
            "With %s measured, it is not known how systems differ. A new one may lie outside its intervals.",
            counted(known, "system"),
        )
    return pd.concat(parts).sort_index()


def _subjects(spec: Spec, data: Measurements, asked: Rows, given: Rows | None) -> Iterator[Subject]:
    assert data.systems
    own_rows = data.by_system()
    fitted = {label: n for n, label in enumerate(data.systems.labels) if len(own_rows[n])}
    labels, given_labels = _paired(asked, given)
    first_rows = pd.Series(given_labels).groupby(given_labels).indices
    if again := [label for label in first_rows if label in fitted]:
        log.warning("Forecast from the given rows alone, though fitted too: %s.", listed("system", again))
    fitted = {label: number for label, number in fitted.items() if label not in first_rows}

    stated = _properties(asked, spec).set_axis(labels)
    stored = pd.DataFrame(dict(data.systems.properties), pd.Index(data.systems.labels)).loc[list(fitted)]
    told = [] if given is None else [_properties(given, spec).set_axis(given_labels)]
    measured = stated.index.isin([*fitted, *first_rows])
    table = pd.concat([stored, *told, stated[measured]])
    if spec.properties and (clash := first_clash(table)):
        raise CampaignError(
            f"Cannot predict: {clash[2]} in its measurements. To ask about other properties, give the rows "
            "a new system's name, or none."
        )
    # Without measurements, one name or none may stand for many systems that differ in their properties.
    known = pd.concat([table, stated[~measured & (labels != "")]]).groupby(level=0).first()
    values = np.where(stated.isna(), known.reindex(labels), stated).astype(float)
    keys = pd.DataFrame(values).assign(label=labels)
    for rows in keys.groupby(list(keys), dropna=False, sort=False).indices.values():
        label, rows_of_it = labels[rows[0]], None
        if given is not None and label in first_rows:
            y = given.values[spec.target.name].to_numpy(dtype=float)
            rows_of_it = Measurements(spec.names, _settings(given, spec), y, given.sigma)
            rows_of_it = rows_of_it.take(first_rows[label])
        elif label in fitted:
            rows_of_it = data.take(own_rows[fitted[label]])
        properties = dict(zip(spec.properties, values[rows[0]].tolist(), strict=True))
        yield Subject(label, np.asarray(rows), properties, fitted.get(label), rows_of_it)


def _paired(asked: Rows, given: Rows | None) -> tuple[np.ndarray, np.ndarray]:
    """Each row's system in both tables. One that names none means the other's only system."""
    assert asked.systems is not None
    if given is None or given.systems is None:
        return asked.systems, asked.systems[:0]
    wanted, told = set(asked.systems), set(given.systems)
    if not told:
        raise CampaignError(f"{given.source} has no reading yet. Fill in the target, or leave out --given.")
    if wanted == {""} and len(told) == 1:
        return np.full(len(asked), given.systems[0], object), given.systems
    if told == {""} and len(wanted) == 1:
        return asked.systems, np.full(len(given), asked.systems[0], object)
    if "" in wanted | told:
        raise CampaignError(
            f"With several systems, every row of {asked.source} and {given.source} has to name its own."
        )
    if not wanted & told:
        raise CampaignError(
            f"{given.source} has rows of {listed('system', sorted(told))}, but {asked.source} asks about "
            f"{listed('system', sorted(wanted))}. Name the same system in both."
        )
    return asked.systems, given.systems


def _contending(
    subject: Subject, contenders: Sequence[SystemsModel], data: Measurements, x: Floats
) -> Iterator[Floats]:
    """The value of each that is defined for this system."""
    for model in contenders:
        with suppress(FitError):
            fitted, at = subject.under(model, x)
            yield fitted.value(at)
            if subject.basis(model) == Basis.PROPERTIES and len(contenders) > 1:
                # Only the leader has laws, so its rivals are fitted to its curve where others were measured.
                settings = np.unique(data.settings, axis=0)
                settings = settings[:: -(-len(settings) // IMITATED_SETTINGS)]
                curve = fitted.value(_in_system(settings, len(model.labels)))
                rows = Measurements(data.variables, settings, curve).take(np.isfinite(curve))
                subject = Subject(subject.label, subject.rows, {}, None, rows)


def _extrapolated(spec: Spec, data: Measurements, subject: Subject, basis: Basis, x: Floats) -> np.ndarray:
    assert data.systems
    if basis == Basis.POPULATION:
        return np.ones(len(x), dtype=bool)
    beyond = extrapolated((subject.measured or data).settings, x, spec.logarithmic(spec.names))
    if basis == Basis.PROPERTIES:
        known = np.column_stack(list(data.systems.properties.values()))
        wanted = np.array([list(subject.properties.values())])
        beyond |= extrapolated(
            known[np.isfinite(known).all(axis=1)], wanted, spec.logarithmic(spec.properties)
        )
    return beyond


def _warn_of_population(
    spec: Spec, model: SystemsModel, leader: SystemsModel, subjects: Sequence[Subject]
) -> None:
    blind = [subject.label for subject in subjects if subject.basis(model) == Basis.POPULATION]
    if not blind:
        return
    named = list(dict.fromkeys(filter(None, blind)))
    who = [listed("system", named)] * bool(named) + ["an unnamed system"] * ("" in blind)
    properties = ", ".join(spec.properties)
    if model.laws:
        more = f", or its {properties}"
    elif leader.laws:
        more = f". Only the leader has laws in {properties}"
    else:
        more = f". No law in {properties} has been found" * bool(properties)
    log.warning(
        "There are no measurements of %s, so the value is that of a typical system, and the intervals span "
        "the differences between systems. To narrow them, give its first rows with --given%s.",
        " or of ".join(who),
        more,
    )


def _settings(rows: Rows, spec: Spec) -> Floats:
    return rows.values[list(spec.names)].to_numpy(dtype=float, copy=True)


def _properties(rows: Rows, spec: Spec) -> pd.DataFrame:
    return rows.values.reindex(columns=list(spec.properties))


def _in_system(x: Floats, number: int) -> Floats:
    return np.column_stack([x, np.full(len(x), number)])
