"""A model's predictions at the rows of a table."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

import pandas as pd

from loop.campaign.access import Access, log, spec_of
from loop.campaign.data import beside, load_data, with_systems
from loop.campaign.forecasts import forecast
from loop.campaign.models import iteration_of
from loop.campaign.snapshot import load_fit
from loop.campaign.systems import NO_SYSTEMS
from loop.design.extrapolation import extrapolated
from loop.errors import CampaignError
from loop.export.files import write_files
from loop.systems.model import SystemsModel
from loop.tables.rows import read_rows
from loop.tables.sheets import csv_text


def predict(
    access: Access, source: Any, model_id: int | None, given: Any, reading: Mapping[str, Any]
) -> pd.DataFrame:
    with access.read() as transaction:
        iteration = iteration_of(transaction, model_id)
        spec = spec_of(transaction, iteration.spec_id)
        data = load_data(transaction, spec, revision=iteration.revision)
        fit = load_fit(transaction, iteration, data.ids)
    if given is not None and spec.systems is None:
        raise CampaignError(f"--given is for a new one of several similar systems. {NO_SYSTEMS}")
    rows = read_rows(source, spec, with_target=False, with_system=False, **reading)
    first = None
    if given is not None:
        # An id or a group says nothing about a forecast, so the file need not have them.
        plain = spec.model_copy(update={"id": None, "target": spec.target.model_copy(update={"group": None})})
        first = read_rows(given, plain, with_system=False, decimal=reading.get("decimal"))
    for note in (*rows.notes, *(first.notes if first else ())):
        log.warning("%s", note)
    found = fit.discovery
    model = found.models[0 if model_id is None else fit.model_ids.index(model_id)]
    if isinstance(model, SystemsModel):
        contenders = cast("tuple[SystemsModel, ...]", (found.leader, *found.rivals))
        table = forecast(spec, data.measurements, model, contenders, rows, first)
        return beside(with_systems(rows.values, rows.systems, spec), table)
    x = rows.values[list(spec.names)].to_numpy(dtype=float, copy=True)
    columns = model.predict(x)._asdict()
    columns["rivals_low"], columns["rivals_high"] = found.spread(x)
    columns["extrapolated"] = extrapolated(data.measurements.x, x, spec.logarithmic(spec.names))
    return beside(rows.values, pd.DataFrame(columns))


def write_predictions(access: Access, table: pd.DataFrame, output: str | os.PathLike[str]) -> None:
    path = Path(output).expanduser()
    if path.suffix.lower() != ".csv":
        raise CampaignError(f"Predictions are written as CSV. Name the file {path.stem}.csv.")
    write_files({path: csv_text(table)}, access.database.address.path)
