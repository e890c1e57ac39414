"""A model's predictions at the rows of a table."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import pandas as pd

from loop.campaign.access import Access, log, spec_of
from loop.campaign.data import beside, load_data
from loop.campaign.models import choose_iteration
from loop.campaign.snapshot import load_fit
from loop.design.extrapolation import extrapolated
from loop.tables.rows import read_rows
from store.schema import models

BANDS = ("value", "low", "high", "prediction_low", "prediction_high")


def predict(access: Access, source: Any, model_id: int | None, reading: Mapping[str, Any]) -> pd.DataFrame:
    with access.read() as transaction:
        number = None if model_id is None else transaction.get(models, model_id).iteration_id
        iteration = choose_iteration(transaction, number)
        spec = spec_of(transaction, iteration.spec_id)
        data = load_data(transaction, spec, revision=iteration.revision)
        fit = load_fit(transaction, iteration, data.ids)
    rows = read_rows(source, spec, with_target=False, **reading)
    for note in rows.notes:
        log.warning("%s", note)
    x = rows.values[list(spec.names)].to_numpy(dtype=float, copy=True)
    predicted = fit.discovery.models[0 if model_id is None else fit.model_ids.index(model_id)].predict(x)
    columns = {name: getattr(predicted, name) for name in BANDS}
    columns["rivals_low"], columns["rivals_high"] = fit.discovery.spread(x)
    logarithmic = [variable.scale == "log" for variable in spec.variables.values()]
    columns["extrapolated"] = extrapolated(data.measurements.x, x, logarithmic)
    return beside(rows.values, pd.DataFrame(columns))
