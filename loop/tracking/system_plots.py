"""Plots of similar systems: each one's fit, their parameters, and L1 against L2."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from loop.fitting.measurements import Floats, Indices
from loop.systems.model import SystemsModel
from loop.tracking import figures
from loop.tracking.figures import FAINT, INK, LEADER, RIVALS, plain
from loop.tracking.record import IterationRecord

MAX_SYSTEMS = 12
MAX_ROWS = 300  # of one system
MAX_QUANTITIES = 5  # in the scatter matrix
MAX_ERROR_BARS = 200
MAX_LISTED = 10
CURVE_POINTS = 150


def systems_plot(record: IterationRecord, leader: SystemsModel) -> Figure:
    """A panel a system: its curve or, with several variables, what was measured against the prediction."""
    data, spec = record.data, record.spec
    own = {number: rows for number, rows in enumerate(data.by_system()) if len(rows)}
    shown = list(own)
    title = plain(f"{spec.target.name} = {leader.display}, in each system, with 95% bands", 110)
    if len(own) > MAX_SYSTEMS:
        errors = leader.standardised(data) ** 2
        ranked = sorted(own, key=lambda number: errors[own[number]].mean())
        shown = [ranked[place] for place in np.linspace(0, len(own) - 1, MAX_SYSTEMS).round().astype(int)]
        title += f"\n{MAX_SYSTEMS} of {len(own):,} systems, evenly from the best fitted to the worst"
    figure, axes = figures.panels(len(shown), title, headed=True)
    # On axes of two kinds, one law would look like two.
    tall = all(figures.spans_decades(data.y[own[number]]) for number in shown)
    for panel, number in zip(axes, shown, strict=True):
        _draw_system(panel, record, leader, own[number], tall)
        values = zip(leader.template.parameters, leader.members[number], strict=True)
        varying = ", ".join(f"{name} = {value:.3g}" for name, value in values if name in leader.varying)
        heading = plain(f"{data.names[-1]} {leader.labels[number]}", 40) + "\n" + plain(varying, 44)
        panel.set_title(heading, fontsize=9, loc="left")
        if panel.get_subplotspec().is_first_col():  # type: ignore[union-attr]
            panel.set_ylabel(figures.axis_label(spec, spec.target.name))
    return figure


def _draw_system(
    panel: Axes, record: IterationRecord, leader: SystemsModel, rows: Indices, tall: bool
) -> None:
    spec, wild = record.spec, rows[np.isin(rows, record.discovery.outliers)]
    rows = np.setdiff1d(rows, wild) if len(wild) < len(rows) else rows
    rows = rows[:: -(-len(rows) // MAX_ROWS)]
    x, y = record.data.x[np.r_[rows, wild]], record.data.y[rows]
    if len(spec.names) == 1:
        along, label = x[:, 0], figures.axis_label(spec, spec.names[0])
        log = bool(spec.entry(spec.names[0]).scale == "log" and along.min() > 0)
        line = (np.geomspace if log else np.linspace)(along.min(), along.max(), CURVE_POINTS)
        band = leader.predict(np.column_stack([line, np.full(len(line), x[0, -1])]))
        panel.plot(line, band.value, color=LEADER, linewidth=1.5, zorder=3)
        panel.fill_between(line, band.low, band.high, color=LEADER, alpha=0.2, linewidth=0)
        drawn = band.value
    else:
        along, label = leader.value(x), plain(f"predicted {spec.target.name}", 40)
        drawn, log = np.sort(along), tall and bool(along.min() > 0)
        panel.plot(drawn, drawn, color=LEADER, linewidth=1.5)
    size = 4 if len(rows) < 60 else 2
    panel.plot(along[: len(rows)], y, "o", color=INK, markersize=size, markeredgewidth=0, alpha=0.7)
    if log:
        figures.make_log(panel, panel.xaxis, along)
    if tall:
        figures.make_log(panel, panel.yaxis, y)
    panel.set_ylim(figures.limits(np.r_[y, drawn.clip(*figures.limits(y, tall, 0.5))], tall, 0.08))
    edge = record.data.y[wild].clip(*panel.get_ylim())
    panel.plot(along[len(rows) :], edge, "x", color="red", clip_on=False, scaley=False)
    panel.set_xlabel(label, labelpad=1)


def parameters_plot(record: IterationRecord, leader: SystemsModel) -> Figure:
    """The scatter matrix of the varying parameters and the known properties, a point a system."""
    assert record.data.systems
    numbers = np.unique(record.data.system)
    fitted = [{p.name: (p.value, p.stderr) for p in leader.parameters_of(number)} for number in numbers]
    quantities = {name: np.array([one[name] for one in fitted]).T for name in leader.varying}
    properties = {
        name: np.array([values[numbers], np.zeros(len(numbers))])
        for name, values in record.data.systems.properties.items()
        if np.isfinite(values).any()
    }
    # Properties come first, so that a parameter is drawn against what may explain it.
    room = max(MAX_QUANTITIES - len(quantities), 1)
    names = [*list(properties)[:room], *quantities][:MAX_QUANTITIES]
    quantities |= properties
    title = plain(f"The parameters of {leader.display} in {len(numbers):,} systems", 110)
    title += f"\nHidden properties: {leader.hidden_properties}"
    title += ". Points on a curve mean that one fixes the other" * (len(names) > 1)
    title += ". Bars are standard errors" * (len(numbers) <= MAX_ERROR_BARS and len(names) > 1)
    figure, axes = figures.panels(len(names) ** 2, title, columns=len(names))
    for (row, column), panel in np.ndenumerate(np.array(axes, dtype=object).reshape(len(names), -1)):
        if column > row:
            panel.remove()
            continue
        _draw_pair(panel, quantities[names[column]], None if row == column else quantities[names[row]])
        if row == len(names) - 1:
            panel.set_xlabel(plain(names[column], 30))
        if column in (0, row):
            panel.set_ylabel("systems" if row == column else plain(names[row], 30), labelpad=1)
    return figure


def _draw_pair(panel: Axes, across: Floats, up: Floats | None) -> None:
    """Each is (2, n_systems): values and errors. Without `up`, the histogram."""
    for axis, quantity in ((panel.xaxis, across), (panel.yaxis, up)):
        if quantity is not None:
            values = quantity[0][np.isfinite(quantity[0])]
            if log := figures.spans_decades(values):
                figures.make_log(panel, axis, values)
            ends = figures.limits(values, log, 0.12)
            (panel.set_xlim if axis is panel.xaxis else panel.set_ylim)(ends)
    if up is None:
        spaced = np.geomspace if panel.get_xscale() == "log" else np.linspace
        low, high = np.nanmin(across[0]), np.nanmax(across[0])
        panel.hist(across[0], spaced(low, high, 13).tolist() if low < high else 1, color=LEADER, alpha=0.6)
        panel.locator_params(axis="y", integer=True)
        return
    few = across.shape[1] <= MAX_ERROR_BARS
    if few:
        panel.errorbar(across[0], up[0], up[1], across[1], "none", ecolor=FAINT, elinewidth=0.7)
    panel.plot(across[0], up[0], "o", color=LEADER, markersize=4 if few else 2, markeredgewidth=0, zorder=3)


def tradeoff_plot(record: IterationRecord) -> Figure:
    """How well each model fits the systems, against how much their parameters leave unexplained."""
    discovery, ids = record.discovery, record.model_ids
    l1, l2 = (np.array([model.criteria[name] for model in discovery.models]) for name in ("L1", "L2"))
    front = [index for index in dict.fromkeys([0, *discovery.front_indices]) if np.isfinite(l1 + l2)[index]]
    listed = sorted(front, key=lambda i: abs(discovery.models[i].size - discovery.leader.size))[:MAX_LISTED]
    title = f"Iteration {record.number}: L1 against L2 for the leader and the front, by id. Lower is better"
    figure, (panel,) = figures.panels(1, title, len(listed) + bool(discovery.n_rivals))
    if rivals := list(range(1, 1 + discovery.n_rivals)):
        label = f"rivals: {discovery.n_rivals}"
        panel.plot(l1[rivals], l2[rivals], "o", color=RIVALS[0], fillstyle="none", markersize=8, label=label)
    for index in front:
        label = plain(f"{ids[index]}, L = {l1[index] + l2[index]:.3g}: {discovery.models[index].display}")
        marker, colour, size = ("o", INK, 4) if index else ("*", LEADER, 17)
        named = label if index in listed else None
        panel.plot(l1[index], l2[index], marker, color=colour, markersize=size, label=named)
        panel.annotate(
            str(ids[index]), (l1[index], l2[index]), (8, 8), textcoords="offset points", fontsize=9
        )
    for axis, values in ((panel.xaxis, l1[front + rivals]), (panel.yaxis, l2[front + rivals])):
        positive = values[np.isfinite(values) & (values > 0)]
        if len(positive) and figures.spans_decades(positive):
            figures.make_log(panel, axis, positive)
            if (values == 0).any():  # L2 is zero where nothing varies.
                scale = panel.set_xscale if axis is panel.xaxis else panel.set_yscale
                scale("symlog", linthresh=positive.min())
    panel.margins(0.08)
    panel.set_xlabel("L1: the mean of the systems' mean squared errors")
    panel.set_ylabel("L2: the error of predicting parameters from others")
    figures.legend(figure, panel)
    return figure
