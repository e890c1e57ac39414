"""Plots of the measurements: against the models, and what the leader leaves over."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from loop.design.space import Mask
from loop.fitting.measurements import Floats, Indices
from loop.tracking import figures
from loop.tracking.figures import FAINT, INK, LEADER, NEW, REQUEST, RIVALS, plain
from loop.tracking.record import IterationRecord

MAX_ROWS = 1500
MAX_CENTRE_ROWS = 10_000
MAX_SLICES = 9
CURVE_POINTS = 300


@dataclass(frozen=True, eq=False)
class Slice:
    """A line along one variable, with the others held at a centre."""

    index: int
    log: bool
    x: Floats  # (CURVE_POINTS, n_variables)
    measured: tuple[float, float]  # the span of the data

    @property
    def along(self) -> Floats:
        return self.x[:, self.index]


def data_plot(record: IterationRecord) -> Figure:
    """The measurements, the leader's and rivals' bands, and the requested region."""
    data, leader = record.data, record.discovery.leader
    centre = _centre(record)
    slices = _slices(record, centre)
    rows = _sample(record, data.system == centre[-1] if data.systems else None)
    title = f"Iteration {record.number}: {_count(rows, record)}, and the models with their 95% bands"
    if data.systems:
        title += "\n" + plain(f"In {data.names[-1]} {data.systems.labels[int(centre[-1])]}", 110)
    if len(data.variables) > 1:
        some = f" along {len(slices)} of {len(data.variables)} variables," * (
            len(slices) < len(data.variables)
        )
        held = ", ".join(f"{data.names[line.index]} = {centre[line.index]:.3g}" for line in slices)
        title += "\n" + plain(f"Slices{some} through {held}", 110)
        title += "\nEach measurement is moved onto the slice, and keeps its error against the leader"
    named = min(record.discovery.n_rivals, len(RIVALS) + 1)
    figure, axes = figures.panels(len(slices), title, 2 + named + bool(record.request) + bool(record.n_new))
    fitted = leader.value(data.x[rows])
    for panel, line in zip(axes, slices, strict=True):
        x = np.tile(centre, (len(rows), 1))
        x[:, line.index] = data.x[rows, line.index]
        if len(data.variables) == 1:
            y = data.y[rows]
        elif leader.noise.kind in ("relative", "lognormal"):
            y = leader.value(x) * data.y[rows] / fitted
        else:
            y = leader.value(x) + data.y[rows] - fitted
        _draw_slice(panel, record, line, y[~np.isin(rows, record.discovery.outliers)])
        _draw_rows(panel, record, rows, x[:, line.index], y)
        _draw_request(panel, record, line)
    figures.legend(figure, axes[0])
    return figure


def residual_plot(record: IterationRecord) -> Figure:
    """The leader's errors in units of the noise, against the variables, the prediction and time."""
    leader, rows = record.discovery.leader, _sample(record)
    data = record.data.take(rows)
    fitted = leader.value(data.x)
    errors = leader.noise.residual(data.y, fitted) / (
        leader.scatter(data.x, fitted) if data.sigma is None else data.sigma
    )
    against = [
        (figures.axis_label(record.spec, data.names[line.index]), data.x[:, line.index], line.log)
        for line in _slices(record, _centre(record), MAX_SLICES - 2 - bool(data.systems))
    ]
    if data.systems:
        against.append((plain(f"{data.names[-1]}, in order of first row", 40), data.x[:, -1] + 1, False))
    against.append((plain(f"predicted {record.spec.target.name}", 40), fitted, figures.spans_decades(fitted)))
    against.append(("row, oldest first", rows.astype(float) + 1, False))
    title = plain(f"Residuals of {leader.display}", 110)
    title += "\n" + plain(
        f"{_count(rows, record)}; noise: {leader.noise.describe()}; 95% should lie in the band"
    )
    if record.n_new:
        title += ". Blue points are new"
    figure, axes = figures.panels(len(against), title)
    for panel, (label, along, log) in zip(axes, against, strict=True):
        panel.axhspan(-1.96, 1.96, color=LEADER, alpha=0.1, linewidth=0)
        panel.axhline(0, color=LEADER, linewidth=1)
        _draw_rows(panel, record, rows, along, errors)
        panel.set_xlabel(label)
        if log:
            figures.make_log(panel, panel.xaxis, along)
    axes[0].set_ylabel("residual / noise")
    return figure


def _draw_slice(panel: Axes, record: IterationRecord, line: Slice, measured: Floats) -> None:
    discovery = record.discovery
    for rank, model in enumerate((discovery.leader, *discovery.rivals)):
        if rank > len(RIVALS):
            others = f"{discovery.n_rivals - len(RIVALS)} more rivals" if rank == len(RIVALS) + 1 else None
            panel.plot(line.along, model.value(line.x), color=FAINT, linewidth=0.5, zorder=1, label=others)
            continue
        colour, role = (RIVALS[rank - 1], "rival") if rank else (LEADER, "leader")
        label = plain(
            f"{role} {record.model_ids[rank]}, weight {discovery.weights[rank]:.2g}: {model.display}"
        )
        band = model.predict(line.x)
        panel.plot(
            line.along,
            band.value,
            color=colour,
            linewidth=1.1 if rank else 2,
            zorder=2 if rank else 3,
            label=label,
        )
        panel.fill_between(line.along, band.low, band.high, color=colour, alpha=0.15, linewidth=0)
    # The view follows the data and the leader up to the request. Further out, any model may explode.
    along = line.along
    seen = np.r_[line.measured, record.request.points[:, line.index] if record.request else ()]
    near = (along >= seen.min()) & (along <= seen.max())
    measured = measured[np.isfinite(measured)] if np.isfinite(measured).any() else record.data.y
    log = figures.spans_decades(np.delete(record.data.y, discovery.outliers)) and bool(measured.min() > 0)
    shown = np.r_[measured, discovery.leader.value(line.x[near]).clip(*figures.limits(measured, log, 3))]
    if log:
        figures.make_log(panel, panel.yaxis, measured)
    if line.log:
        figures.make_log(panel, panel.xaxis, along)
    panel.set_xlim(figures.limits(along, line.log, 0.02))
    panel.set_ylim(figures.limits(shown, log, 0.18))
    panel.set_xlabel(figures.axis_label(record.spec, record.data.names[line.index]))
    if panel.get_subplotspec().is_first_col():  # type: ignore[union-attr]
        panel.set_ylabel(figures.axis_label(record.spec, record.spec.target.name))


def _draw_rows(panel: Axes, record: IterationRecord, rows: Indices, x: Floats, y: Floats) -> None:
    wild = np.isin(rows, record.discovery.outliers)
    size, alpha = (4, 0.7) if len(rows) < 300 else (2, 0.35)
    label = "measurements" + " (red cross: an outlier, at the edge if off the scale)" * bool(wild.any())
    panel.plot(x[~wild], y[~wild], "o", color=INK, ms=size, mew=0, alpha=alpha, zorder=2.5, label=label)
    if record.n_new:
        new = ~wild & (rows >= len(record.data) - record.n_new)
        label = "new since the iteration before"
        panel.plot(
            x[new], y[new], "o", color=NEW, ms=size + 1.5, mec=INK, mew=size / 6, zorder=2.6, label=label
        )
    # An outlier goes at the edge of the view, rather than flatten everything else.
    edge = y[wild].clip(*panel.get_ylim())
    panel.plot(x[wild], edge, "x", color="red", markersize=8, zorder=4, clip_on=False, scaley=False)


def _draw_request(panel: Axes, record: IterationRecord, line: Slice) -> None:
    request, name = record.request, record.data.names[line.index]
    if request is None or name not in request.region:
        return
    label = f"request {request.id} ({request.purpose}): its region, and a tick for each run"
    panel.axvspan(*request.region[name], color=REQUEST, alpha=0.18, zorder=0, label=label)
    settings = request.points[:, line.index]
    panel.vlines(settings, 0, 0.035, color=INK, linewidth=1, transform=panel.get_xaxis_transform())


def _sample(record: IterationRecord, among: Mask | None = None) -> Indices:
    """All rows, or of very many a sample that keeps the newest and the outliers."""
    rows = np.arange(len(record.data)) if among is None else np.flatnonzero(among)
    if len(rows) <= MAX_ROWS:
        return rows
    drawn = np.random.default_rng(0).choice(rows, MAX_ROWS, replace=False)
    kept = np.r_[rows[-50:], rows[np.isin(rows, record.discovery.outliers)][:50]]
    return np.union1d(drawn[len(kept) :], kept)


def _count(rows: Indices, record: IterationRecord) -> str:
    return f"{f'{len(rows):,} of ' * (len(rows) < len(record.data))}{len(record.data):,} measurements"


def _centre(record: IterationRecord) -> Floats:
    """The middle of the request, where the rivals part; else of the data.

    Its system is the measured one with the most runs, and then with the most rows.
    """
    points = record.request.points if record.request else record.data.x
    centre = np.median(points[:: 1 + len(points) // MAX_CENTRE_ROWS], axis=0)
    if record.data.systems:
        numbers, counts = np.unique(record.data.system, return_counts=True)
        runs = np.bincount(points[:, -1].astype(int), minlength=numbers[-1] + 1)[numbers]
        centre[-1] = numbers[np.lexsort((-counts, -runs))[0]]
    return centre


def _slices(record: IterationRecord, centre: Floats, most: int = MAX_SLICES) -> list[Slice]:
    """A slice a variable, over its range and its data. Of too many, those that move the leader most."""
    slices, lows, highs = [], record.data.x.min(axis=0), record.data.x.max(axis=0)
    for index, variable in enumerate(map(record.spec.entry, record.spec.names)):
        ends = np.array([lows[index], highs[index], *(variable.values or variable.range or ())])
        log = bool(variable.scale == "log" and ends.min() > 0)
        x = np.tile(centre, (CURVE_POINTS, 1))
        x[:, index] = (np.geomspace if log else np.linspace)(ends.min(), ends.max(), CURVE_POINTS)
        slices.append(Slice(index, log, x, (lows[index], highs[index])))
    effects = [np.nansum(np.abs(np.diff(record.discovery.leader.value(line.x)))) for line in slices]
    return [slices[i] for i in sorted(np.argsort(np.negative(effects), kind="stable")[:most])]
