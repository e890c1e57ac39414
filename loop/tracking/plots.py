"""Every plot of an iteration."""

from __future__ import annotations

import numpy as np
from matplotlib.figure import Figure

from loop.systems.model import SystemsModel
from loop.tracking.data_plots import data_plot, residual_plot
from loop.tracking.model_plots import front_plot, verdict_plot
from loop.tracking.record import IterationRecord
from loop.tracking.system_plots import parameters_plot, systems_plot, tradeoff_plot

MAX_VERDICT_PLOTS = 3


@np.errstate(all="ignore")  # Models are drawn where they are undefined or overflow, too.
def plots_of(record: IterationRecord) -> dict[str, Figure]:
    leader = record.discovery.leader
    plots = {"data": data_plot(record), "front": front_plot(record), "residuals": residual_plot(record)}
    if isinstance(leader, SystemsModel):
        plots |= {"systems": systems_plot(record, leader), "L1-L2": tradeoff_plot(record)}
        if leader.varying:
            plots["parameters"] = parameters_plot(record, leader)
    for answer in record.answers[-MAX_VERDICT_PLOTS:]:
        plots[f"verdict-R{answer.request_id}"] = verdict_plot(record, answer)
    return plots
