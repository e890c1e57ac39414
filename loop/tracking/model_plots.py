"""Plots that compare models: the front, and how frozen predictions fared."""

from __future__ import annotations

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator, StrMethodFormatter

from loop.design.wording import chance
from loop.tracking import figures
from loop.tracking.figures import FAINT, INK, LEADER, RIVALS, plain
from loop.tracking.record import Answer, IterationRecord

MAX_LISTED = 8
MAX_ANSWER_ROWS = 40
MAX_TICKS = 14
MAX_MISS = 4.0  # half intervals


def front_plot(record: IterationRecord) -> Figure:
    """The best score at each size, with the knee and the rivals."""
    discovery, ids = record.discovery, record.model_ids
    sizes = np.array([model.size for model in discovery.models])
    above = np.array([model.score for model in discovery.models]) - discovery.leader.score
    front, rivals = list(discovery.front_indices), slice(1, 1 + discovery.n_rivals)
    listed = sorted((i for i in front if i), key=lambda i: abs(sizes[i] - sizes[0]))[:MAX_LISTED]
    title = f"Iteration {record.number}: the best model at each size, by its id. Lower is better"
    figure, (panel,) = figures.panels(1, title, 1 + bool(discovery.n_rivals) + len(listed))
    panel.axhline(0, color=FAINT, linewidth=0.5)
    panel.plot(sizes[front], above[front], "-o", color=INK, linewidth=1, markersize=4)
    knee = plain(f"knee, leader {ids[0]}: {discovery.leader.display}")
    panel.plot(sizes[0], 0, "*", color=LEADER, markersize=17, zorder=4, label=knee)
    if discovery.n_rivals:
        label = f"rivals: {discovery.n_rivals}"
        panel.plot(
            sizes[rivals], above[rivals], "o", color=RIVALS[0], fillstyle="none", markersize=8, label=label
        )
    for i in sorted(listed, key=sizes.__getitem__):
        panel.plot(
            [], [], "o", color=INK, markersize=4, label=plain(f"{ids[i]}: {discovery.models[i].display}")
        )
    for i in front:
        panel.annotate(str(ids[i]), (sizes[i], above[i]), (8, 8), textcoords="offset points", fontsize=9)
    # Linear among the rivals, where single nats matter; logarithmic beyond.
    panel.set_yscale("symlog", linthresh=10)
    panel.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    panel.yaxis.set_minor_locator(NullLocator())
    finite = above[np.isfinite(above)]
    panel.set_ylim(min(2 * finite.min(), -2), max(2 * finite.max(), 12))
    panel.set_xlim(sizes.min() - 0.5, sizes.max() + 0.7)
    panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    panel.set_xlabel("size (uses of a variable plus calls of a function)")
    panel.set_ylabel("score above the leader's (nats)")
    figures.legend(figure, panel)
    return figure


def verdict_plot(record: IterationRecord, answer: Answer) -> Figure:
    """What the frozen models predicted, against what was then measured: a column for each run."""
    every, name = answer.rows, answer.rows.names[0]
    along_setting = len(every.names) == 1
    order = np.argsort(every.x[:, 0] if along_setting else every.y, kind="stable")
    rows = every.take(order[:: -(-len(order) // MAX_ANSWER_ROWS)])
    models, runs = answer.frozen[: 1 + len(RIVALS)], np.arange(1, len(rows) + 1)
    bands = [model.predict(rows.x) for model in models]
    title = f"Request {answer.request_id}: predictions frozen beforehand, with 95% intervals, and what came"
    title += f" ({len(rows)} of {len(every):,} runs)" * (len(rows) < len(every))
    figure, (panel, misses) = figures.panels(2, title, 1 + len(models), columns=1)
    panel.hlines(rows.y, runs - 0.42, runs + 0.42, color=INK, linewidth=1.8, zorder=4, label="measured")
    misses.axhspan(-1, 1, color=FAINT, alpha=0.2, linewidth=0)
    for rank, (model, band, outcome) in enumerate(zip(models, bands, answer.verdict.outcomes, strict=False)):
        colour, role = (RIVALS[rank - 1], "rival") if rank else (LEADER, "leader")
        fate, marker = ("held", "o") if outcome.passed else ("failed", "x")
        beside = runs + 0.16 * (rank - (len(models) - 1) / 2)
        text = plain(f"{role}, {fate} ({chance(outcome.p_value)}): {model.display}")
        panel.plot(beside, band.value, marker, color=colour, markersize=4, label=text)
        panel.vlines(beside, band.prediction_low, band.prediction_high, color=colour, lw=1.2, alpha=0.7)
        end = np.where(rows.y > band.value, band.prediction_high, band.prediction_low)
        miss = ((rows.y - band.value) / np.abs(end - band.value)).clip(-MAX_MISS, MAX_MISS)
        misses.plot(beside, miss, marker, color=colour, markersize=4, clip_on=False)
    log = figures.spans_decades(rows.y) and bool((bands[0].prediction_low > 0).all())
    if log:
        figures.make_log(panel, panel.yaxis, rows.y)
    predicted = np.concatenate([np.r_[band.prediction_low, band.prediction_high] for band in bands])
    panel.set_ylim(figures.limits(np.r_[rows.y, predicted.clip(*figures.limits(rows.y, log, 1))], log, 0.08))
    panel.set_ylabel(figures.axis_label(record.spec, record.spec.target.name))
    misses.set(ylim=(-MAX_MISS, MAX_MISS), ylabel="miss / half the interval")
    misses.set_title(
        "Measured minus predicted. In the band: inside the interval. At the edge: further off",
        fontsize=9,
        loc="left",
    )
    ticks = runs[:: -(-len(runs) // MAX_TICKS)]
    labels = [f"{value:.4g}" for value in rows.x[ticks - 1, 0]] if along_setting else ticks
    for axes in (panel, misses):
        axes.set_xticks(ticks, labels, fontsize=9)
        axes.set_xlim(0.4, len(runs) + 0.6)
    by = figures.axis_label(record.spec, name) if along_setting else "the measured value"
    misses.set_xlabel(f"the runs, by {by}")
    figures.legend(figure, panel)
    return figure
