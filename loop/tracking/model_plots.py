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
MAX_ANSWER_ROWS = 200


def front_plot(record: IterationRecord) -> Figure:
    """The best score at each size, with the knee and the rivals."""
    discovery, ids = record.discovery, record.model_ids
    sizes = np.array([model.size for model in discovery.models])
    above = np.array([model.score for model in discovery.models]) - discovery.leader.score
    front, rivals = list(discovery.front_indices), slice(1, 1 + discovery.n_rivals)
    listed = sorted((i for i in front if i), key=lambda i: abs(sizes[i] - sizes[0]))[:MAX_LISTED]
    title = f"Iteration {record.number}: the best model at each size, by its id"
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
    """What the frozen models predicted, against what was then measured."""
    rows = answer.rows.take(slice(0, MAX_ANSWER_ROWS))
    models = answer.frozen[: 1 + len(RIVALS)]
    bands = [model.predict(rows.x) for model in models]
    title = f"Request {answer.request_id}: predictions frozen beforehand, with 95% intervals, and what came"
    if not all(np.isfinite(band.value).all() for band in bands):
        title += "\nWhere a model has no mark, it is undefined or far off the scale"
    figure, (panel,) = figures.panels(1, title, 1 + len(models))
    target = figures.axis_label(record.spec, record.spec.target.name)
    if len(rows.names) == 1:
        along, label = rows.x[:, 0], figures.axis_label(record.spec, rows.names[0])
    else:
        along, label = rows.y.argsort().argsort().astype(float) + 1, "run, by measured value"
        panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    panel.plot(along, rows.y, "D", color=INK, markersize=5, zorder=4, label="measured")
    left, right = figures.limits(along, False, 0.05)
    for rank, (model, band, outcome) in enumerate(zip(models, bands, answer.verdict.outcomes, strict=False)):
        colour, role = (RIVALS[rank - 1], "rival") if rank else (LEADER, "leader")
        fate = "held" if outcome.passed else "failed"
        # Side by side, so that one model's intervals do not hide another's.
        beside = along + 0.005 * rank * (right - left)
        text = plain(f"{role}, {fate} ({chance(outcome.p_value)}): {model.display}")
        panel.plot(beside, band.value, "o" if outcome.passed else "x", color=colour, markersize=4, label=text)
        panel.vlines(
            beside, band.prediction_low, band.prediction_high, color=colour, linewidth=1.2, alpha=0.7
        )
    log = figures.spans_decades(rows.y)
    if log:
        figures.make_log(panel, panel.yaxis, rows.y)
    predicted = np.concatenate([np.r_[band.prediction_low, band.prediction_high] for band in bands])
    panel.set_ylim(figures.limits(np.r_[rows.y, predicted.clip(*figures.limits(rows.y, log, 1))], log, 0.08))
    panel.set(xlim=(left, right), xlabel=label, ylabel=target)
    figures.legend(figure, panel)
    return figure
