"""The campaign over its iterations, in one picture."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from loop.tracking import figures
from loop.tracking.figures import FAINT, INK, LEADER, RIVALS, plain

Series = Mapping[int, float]  # by iteration number
TITLES = {
    "rivals": "Rivals left",
    "prediction_error": "Error of the frozen leader / expected (1 is right)",
    "reach": "Reach of the request (share of the ranges)",
}


def progress_plot(name: str, charts: Mapping[str, Series], weights: Mapping[str, Series]) -> Figure:
    """`weights` holds each form's, by its label, the leader's first."""
    numbers, title = sorted(charts["rivals"]), plain(name, 60)
    title += f": iterations {numbers[0]} to {numbers[-1]}" if len(numbers) > 1 else ": its first iteration"
    figure, (forms, *others) = figures.panels(4, title, len(weights), headed=True)
    for rank, (label, series) in enumerate(weights.items()):
        colour = (LEADER, *RIVALS)[rank % (1 + len(RIVALS))]
        style = "-o" if rank <= len(RIVALS) else "--s"
        forms.plot(*zip(*series.items(), strict=True), style, color=colour, markersize=4, label=plain(label))
    forms.set_title("Each form's weight", fontsize=10, loc="left")
    forms.set_ylim(-0.05, 1.05)
    for panel, (key, heading) in zip(others, TITLES.items(), strict=True):
        values = np.array(list(charts[key].values()))
        panel.plot(list(charts[key]), values, "-o", color=INK, linewidth=1, markersize=4, clip_on=False)
        panel.set_title(heading, fontsize=10, loc="left")
        if key == "prediction_error":
            panel.axhline(1, color=FAINT, linewidth=0.7)
        if key == "prediction_error" and values.max(initial=0) > 10 and values.min() > 0:
            figures.make_log(panel, panel.yaxis, np.r_[1, values])
        else:
            panel.set_ylim(0, 1.15 * max(values.max(initial=0), 1))
    others[0].yaxis.set_major_locator(MaxNLocator(5, integer=True))
    for panel in (forms, *others):
        panel.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
        panel.set(xlim=(numbers[0] - 0.5, numbers[-1] + 0.5), xlabel="iteration")
    figures.legend(figure, forms)
    return figure
