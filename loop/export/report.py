"""The report: one HTML file that needs no network and no script."""

from __future__ import annotations

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from loop.design import tuning
from loop.export.formulas import Formula
from loop.export.pages import template
from loop.spec import Spec
from loop.tracking.figures import png
from loop.tracking.plots import plots_of
from loop.tracking.record import IterationRecord

MAX_REQUESTS = 40  # the latest
DPI = 130
CAPTIONS = {
    "data": "The measurements and the models. Where the bands part, a measurement could tell them apart.",
    "systems": "Each system's measurements, with the leading form fitted to them.",
    "residuals": "What the leader leaves over. A pattern here is something that the equation misses.",
    "parameters": "The parameters that vary between the systems.",
    "front": "The best score at each size; lower is better. The leader is where more size stops paying.",
    "verdict": "Predictions that were frozen before the runs were made, against what was then measured.",
}


@dataclass(frozen=True, eq=False)
class Findings:
    """The mappings are results, as the command line prints them under --json."""

    spec: Spec
    status: Mapping[str, Any]
    requests: Sequence[Mapping[str, Any]]
    retracted: int
    record: IterationRecord | None = None  # None until something is fitted
    models: Sequence[Mapping[str, Any]] = ()
    systems: Mapping[str, Any] | None = None


def write_report(findings: Findings) -> str:
    shown: dict[str, Any] = {"plots": {}, "spans": {}}
    if record := findings.record:
        x = record.data.settings
        ends = zip(x.min(axis=0).tolist(), x.max(axis=0).tolist(), strict=True)
        shown = {
            "plots": _plots(record),
            "spans": dict(zip(record.data.variables, ends, strict=True)),
            "formula": Formula.of(record.spec.target.name, record.discovery.leader),
        }
    return (
        template("report.html")
        .render(vars(findings) | shown, tuning=tuning, today=datetime.now(UTC), version=version("eqloop"))
        .lstrip()
    )


def _plots(record: IterationRecord) -> dict[str, list[dict[str, str]]]:
    """By kind; there may be several verdicts."""
    plots: dict[str, list[dict[str, str]]] = {}
    for name, figure in plots_of(record).items():
        if (kind := name.partition("-")[0]) in CAPTIONS:
            figure.set_dpi(DPI)
            image = {"png": base64.b64encode(png(figure)).decode(), "caption": CAPTIONS[kind]}
            plots.setdefault(kind, []).append(image)
    return plots
