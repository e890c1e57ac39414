"""What the measurements say against every model: shifts, lack of fit and wild rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from loop.design import tuning
from loop.design.adequacy import Adequacy, check_adequacy
from loop.design.candidates import Bench
from loop.design.requests import PastRequest
from loop.design.residuals import Replicates, Residuals, find_replicates, residuals_of
from loop.design.shifts import Shift, find_shift
from loop.fitting.measurements import Indices, Measurements

if TYPE_CHECKING:
    from loop.discovery.result import Discovery


@dataclass(frozen=True, eq=False)
class Health:
    replicates: Replicates
    residuals: Residuals  # the leader's
    shift: Shift
    adequacy: Adequacy  # the leader's
    no_model_fits: bool
    noise_known: bool  # from sigma or replicates, whatever the model
    wild_rows: Indices  # outliers within the ranges that await a repeat, newest first


def examine(
    data: Measurements, discovery: Discovery, bench: Bench, history: Sequence[PastRequest], *, timed: bool
) -> Health:
    """`timed` says that the rows' order is the order in which they were measured."""
    replicates = find_replicates(data, np.array(discovery.outliers, dtype=np.intp), bench.space)
    residuals = residuals_of(discovery.leader, data, replicates)
    starts = sorted(int(request.rows.min()) for request in history if len(request.rows))
    shift = find_shift(residuals, replicates, starts) if timed else Shift(suspected=False, doubted=False)
    given = data.sigma is not None
    adequacy = check_adequacy(residuals, replicates, sigma_given=given)
    closest = min((discovery.leader, *discovery.rivals), key=lambda model: model.misfit_nats)
    no_model_fits = (
        adequacy.inadequate
        and check_adequacy(residuals_of(closest, data, replicates), replicates, sigma_given=given).inadequate
    )
    wild = replicates.unrepeated[::-1]
    wild = wild[bench.space.contains(data.x[wild]) & bench.avoids_infeasible(data.x[wild])]
    noise_known = given or replicates.dof >= tuning.MIN_REPLICATES
    return Health(replicates, residuals, shift, adequacy, no_model_fits, noise_known, wild)
