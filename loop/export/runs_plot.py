"""A request that no model stands behind yet: where its runs lie."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from loop.spec import Spec
from loop.tracking import figures
from loop.tracking.data_plots import MAX_SLICES


def runs_plot(spec: Spec, request: int, runs: Sequence[Mapping[str, Any]], names: Collection[str]) -> Figure:
    shown = list(names)[:MAX_SLICES]
    figure, axes = figures.panels(len(shown), f"Request {request}: the settings of its runs")
    for panel, name in zip(axes, shown, strict=True):
        settings = np.array([run[name] for run in runs], float)
        panel.plot(settings, np.arange(len(runs)) + 1, "o", color=figures.LEADER)
        panel.set_xlabel(figures.axis_label(spec, name) if name in spec.variables else name)
        panel.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
        if spec.entry(name).scale == "log":
            figures.make_log(panel, panel.xaxis, settings)
    axes[0].set_ylabel("run")
    return figure
