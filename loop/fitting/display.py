"""Fitted models in a notebook: typeset, and plotted against their rows."""

from __future__ import annotations

import io
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from loop.errors import FitError
from loop.fitting.measurements import Measurements

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_ROWS = 2000  # kept for a plot
MAX_CURVES = 10


class Displayed:
    """A part of Model. The estimator gives its models the rows to plot."""

    def _repr_latex_(self: Any) -> str:
        from loop.equations.typesetting import latex

        return rf"$\displaystyle {latex(self.display)}$"

    def plot(self: Any) -> Figure:
        """In one variable, the curve with its 95% band. In more, the readings against the predictions."""
        if "_rows" not in vars(self):
            raise FitError("This model has no rows to plot. Take it from a fitted SymbolicRegressor.")
        rows: Measurements = self._rows
        figure, panel = _one_panel()
        if len(rows.variables) > 1:
            panel.plot(self.value(rows.x), rows.y, ".", alpha=0.6)
            panel.axline((rows.y[0], rows.y[0]), slope=1, color="grey", linewidth=1)
            panel.set(xlabel="predicted", ylabel="measured")
        else:
            for number in np.unique(rows.system)[:MAX_CURVES]:
                own = rows.take(np.flatnonzero(rows.system == number))
                x = np.linspace(own.x.min(axis=0), own.x.max(axis=0), 300)
                band = self.predict(x)
                colour = panel.plot(x[:, 0], band.value)[0].get_color()
                panel.fill_between(x[:, 0], band.low, band.high, color=colour, alpha=0.2, linewidth=0)
                panel.plot(own.x[:, 0], own.y, ".", color=colour)
            panel.set_xlabel(rows.variables[0], parse_math=False)
        panel.set_title(self.display.replace("$", r"\$"), fontsize=10, wrap=True)
        return figure


class ModelList(list):
    def _repr_html_(self) -> str:
        from loop.equations.typesetting import mathml

        rows = "".join(
            f"<tr><th>{place}</th><td>{model.size}</td><td>{model.score:.1f}</td><td>{model.rss:.4g}</td>"
            f'<td style="text-align:left">{mathml(model.display)}</td></tr>'
            for place, model in enumerate(self)
        )
        headers = "".join(f"<th>{header}</th>" for header in ("", "size", "score", "rss", "equation"))
        plain = 'class="tex2jax_ignore mathjax_ignore"'  # Jupyter would take $ for mathematics.
        return f"<table {plain}><thead><tr>{headers}</tr></thead><tbody>{rows}</tbody></table>"

    def plot(self) -> Figure:
        """Each model's score against its size, labelled with its place in the list."""
        figure, panel = _one_panel()
        best = min((model.score for model in self), default=0.0)
        points = [(model.size, model.score - best) for model in self]
        panel.plot(*zip(*points, strict=True), "o")
        for place, point in enumerate(points):
            panel.annotate(str(place), point, (6, 6), textcoords="offset points")
        panel.set_yscale("symlog", linthresh=10)
        panel.locator_params(axis="x", integer=True)
        panel.set(xlabel="size", ylabel="score above the best (nats)")
        return figure


def keep_rows(models: Iterable[object], rows: Measurements) -> None:
    """Gives each model a sample of the rows, to plot itself against."""
    sample = rows.take(np.sort(np.random.default_rng(0).permutation(len(rows))[:MAX_ROWS]))
    for model in models:
        vars(model)["_rows"] = sample


def for_notebook(figure: Figure) -> Figure:
    """IPython draws a figure by itself only once pyplot has chosen a backend."""
    vars(figure)["_repr_png_"] = partial(_png, figure)
    return figure


def _png(figure: Figure) -> bytes:
    figure.savefig(buffer := io.BytesIO(), format="png")
    return buffer.getvalue()


def _one_panel() -> tuple[Figure, Any]:
    from matplotlib.figure import Figure

    figure = for_notebook(Figure(layout="constrained"))
    return figure, figure.add_subplot()
