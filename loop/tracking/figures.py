"""What the plots share. pyplot is never imported, so the user's backend stays as it is."""

from __future__ import annotations

import io
import warnings

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, StrMethodFormatter

from loop.fitting.measurements import Floats
from loop.spec import Spec

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
LEADER = "#0072B2"
RIVALS = ("#D55E00", "#009E73", "#CC79A7", "#E69F00")
NEW = "#56B4E9"
REQUEST = "#F0E442"
INK = "#222222"
FAINT = "#999999"

WIDTH = 10.0  # inches
TALLEST = 10.0  # of the panels together
LINE = 0.21  # the height of a legend's line
COLUMNS = 3
LOG_SPAN = 100  # values that span more than this factor get a log axis


def panels(
    count: int, title: str, legend_lines: int = 0, *, columns: int = 0, headed: bool = False
) -> tuple[Figure, list[Axes]]:
    """A titled grid with room for a legend below and, if `headed`, for two lines above each panel.

    Fixed margins draw twice as fast as computed ones.
    """
    columns = columns or (2 if count == 4 else min(count, COLUMNS))
    rows = -(-count // columns)
    above, below = 0.45 + LINE * (title.count("\n") + 2 * headed), 0.7 + LINE * legend_lines
    height = above + below + (3.8 if rows == 1 else min(2.8 * rows, TALLEST))
    figure = Figure(figsize=(WIDTH, height), dpi=100)
    figure.text(0.085, 1 - 0.12 / height, title, fontsize=11, va="top")
    grid = figure.add_gridspec(
        rows,
        columns,
        left=0.085,
        right=0.98,
        top=1 - above / height,
        bottom=below / height,
        wspace=0.27 if columns <= COLUMNS else 0.45,
        hspace=0.55 if headed else 0.3,
    )
    axes = [figure.add_subplot(grid[divmod(i, columns)]) for i in range(count)]
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        for axis in (panel.xaxis, panel.yaxis):
            axis.set_major_locator(
                MaxNLocator(9 if count == 1 else 5 if columns <= COLUMNS else 3, steps=[1, 2, 5, 10])
            )
    return figure, axes


def legend(figure: Figure, panel: Axes) -> None:
    handles, labels = panel.get_legend_handles_labels()
    figure.legend(handles, labels, loc="lower left", bbox_to_anchor=(0.075, 0), frameon=False, fontsize=9)


def plain(text: str, width: int = 120) -> str:
    """One line of a user's text, with no `$` left to start mathematics."""
    line = " ".join(text.split())
    return (line if len(line) <= width else line[: width - 1] + "…").replace("$", r"\$")


def axis_label(spec: Spec, name: str) -> str:
    unit = spec.variables.get(name, spec.target).unit
    return plain(f"{name} ({unit})" if unit else name, 40)


def spans_decades(values: Floats) -> bool:
    return bool(values.min() > 0 and values.max() > LOG_SPAN * values.min())


def make_log(panel: Axes, axis: Axis, values: Floats) -> None:
    """A log axis with plain numbers: typeset powers of ten are slow to draw."""
    panel.set(**{f"{axis.axis_name}scale": "log"})  # type: ignore[attr-defined]
    axis.set_major_locator(LogLocator(subs=(1,) if spans_decades(values) else (1, 2, 5), numticks=9))
    axis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axis.set_minor_locator(NullLocator())


def limits(values: Floats, log: bool, margin: float) -> tuple[float, float]:
    """The span of the finite values, widened by a share of itself."""
    values = values[np.isfinite(values) & ((values > 0) | (not log))]
    low, high = np.log([values.min(), values.max()]) if log else (values.min(), values.max())
    pad = margin * (high - low or abs(high) or 1.0)
    return (np.exp(low - pad), np.exp(high + pad)) if log else (low - pad, high + pad)


def png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # A name in a script that the font lacks.
        figure.savefig(buffer, format="png", dpi="figure", pil_kwargs={"compress_level": 3})
    return buffer.getvalue()
