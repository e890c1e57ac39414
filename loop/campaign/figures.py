"""The plot of a model, an iteration, a request or a proposal."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

from matplotlib.figure import Figure

from loop.campaign.access import Access, spec_of
from loop.campaign.records import build_record
from loop.campaign.results import Models, ModelSummary, Proposal, Request, SystemsReport
from loop.errors import CampaignError
from loop.export.runs_plot import runs_plot
from loop.fitting.display import for_notebook
from loop.tracking.plots import plots_of
from loop.tracking.record import IterationRecord


def figure_of(result: Any, access: Access | None, kind: str | None) -> Figure:
    if access is None:
        raise CampaignError("This copy has lost its store. Get it from the Campaign again to plot it.")
    if isinstance(result, Proposal):
        result = result.request or result.iteration
    elif isinstance(result, Models):
        result = result[0] if result else None
    if result is None:
        raise CampaignError("There is nothing to plot yet. Ingest measurements, then iterate.")
    if isinstance(result, Request) and result.iteration is None:
        with access.read() as transaction:
            spec = spec_of(transaction)
        return for_notebook(runs_plot(spec, result.id, [run.settings for run in result.runs], result.region))
    record = build_record(access, result.iteration, result.id if isinstance(result, Request) else None)
    another = isinstance(result, ModelSummary) and result.role != "leader"
    plots = plots_of(_alone(record, result) if another and kind != "front" else record)
    kind = kind or ("systems" if isinstance(result, SystemsReport) else "data")
    if kind not in plots:
        raise CampaignError(f"There is no plot '{kind}' of this. Choose from {', '.join(plots)}.")
    figure = plots[kind]
    if another and kind != "front":
        for text in (*figure.texts, *(text for legend in figure.legends for text in legend.texts)):
            text.set_text(re.sub(r"^leader(?= )|(?<=the )leader\b", "model", text.get_text()))
    return for_notebook(figure)


def _alone(record: IterationRecord, model: ModelSummary) -> IterationRecord:
    """As if it were the only model, since plots are drawn around the first."""
    fitted = record.discovery.models[record.model_ids.index(model.id)]
    alone = replace(
        record.discovery, models=(fitted,), weights=(model.weight,), n_rivals=0, front_indices=(0,)
    )
    return replace(record, discovery=alone, model_ids=(model.id,))
