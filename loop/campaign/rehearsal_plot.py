"""The strategies of a simulation, side by side."""

from __future__ import annotations

import os
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from loop.campaign.lab import RMS_MISS
from loop.campaign.results import Rehearsal, Simulation
from loop.errors import CampaignError
from loop.tracking import figures

COLOURS = {"nearest": figures.LEADER, "strongest": figures.RIVALS[0], "random": figures.FAINT}
SHOWN_MISS = (1e-3, 1e4)  # A leader that explodes, or is undefined, is drawn at the top.


def check_path(path: str | os.PathLike[str]) -> None:
    """So that a long simulation does not end in a mistake that was plain at its start."""
    file = Path(path)
    if file.suffix.lower() != ".png" or file.is_dir():
        raise CampaignError(f"The plot is a PNG file, so {path} cannot hold it. Give a name like plot.png.")
    if not file.parent.is_dir() or not os.access(file if file.exists() else file.parent, os.W_OK):
        raise CampaignError(f"Cannot write {path}. Choose a folder that exists and can be written to.")


def write_plot(simulation: Simulation, path: str | os.PathLike[str]) -> None:
    title = f"Rehearsal against {figures.plain(simulation.law, 70)}, with noise {simulation.noise}"
    title += "\nThin lines are single seeds, and thick ones their median."
    count = 2 if simulation.first_measurements else 1  # Travel is counted from the first measurements.
    figure, panels = figures.panels(count, title, legend_lines=len(simulation.strategies) + 1)
    for summary in simulation.strategies:
        label = f"{summary.strategy}: matched the law in {summary.matched} of {summary.seeds} seeds"
        if summary.matched_after is not None:
            label += f", after a median of {summary.matched_after:g} measurements"
        own = [rehearsal for rehearsal in simulation.rehearsals if rehearsal.strategy == summary.strategy]
        for panel, name in zip(panels, ("error", "travel"), strict=False):
            _draw(panel, own, name, label)
            panel.set_xlabel("measurements requested")
    errors = panels[0]
    errors.axhline(RMS_MISS, color=figures.INK, linestyle=":", linewidth=1, label="the noise of one reading")
    shown = np.concatenate([line.get_ydata() for line in errors.lines])
    figures.make_log(errors, errors.yaxis, shown[np.isfinite(shown)])
    errors.set_ylabel("leader's rms error over the ranges / noise")
    for panel in panels[1:]:
        panel.set_ylabel("travel, in shares of the ranges")
    figures.legend(figure, errors)
    try:
        Path(path).write_bytes(figures.png(figure))
    except OSError as error:
        raise CampaignError(f"Cannot write {path}: {error.strerror}.") from None


def _draw(panel: Axes, rehearsals: list[Rehearsal], name: str, label: str) -> None:
    colour = COLOURS[rehearsals[0].strategy]
    grid = sorted({past.measurements for rehearsal in rehearsals for past in rehearsal.rounds})
    curves = []
    for rehearsal in rehearsals:
        spent = [past.measurements for past in rehearsal.rounds]
        values = np.array([getattr(past, name) for past in rehearsal.rounds])
        if name == "error":
            fitted = [past.leader is not None for past in rehearsal.rounds]
            values = np.where(fitted, values.clip(*SHOWN_MISS), np.nan)
        panel.plot(spent, values, color=colour, linewidth=0.7, alpha=0.45)
        curves.append(values[np.searchsorted(spent, grid, side="right") - 1])  # One that has ended stays put.
    style = "s--" if rehearsals[0].strategy == "strongest" else "o-"  # The two may coincide.
    panel.plot(grid, np.median(curves, axis=0), style, color=colour, linewidth=2, markersize=4, label=label)
