"""How results that several commands share are shown."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from loop.campaign.wording import listed
from loop.cli.output import cell, say, show_table
from loop.design.wording import counted

if TYPE_CHECKING:
    from loop.campaign.results import Iteration, ModelSummary, Request


def equation(target: str, model: ModelSummary) -> str:
    return f"{target} = {model.display}" + (f"  ({model.hypothesis})" if model.hypothesis else "")


def span(name: str, low: float, high: float) -> str:
    return f"{name} = {cell(low, 4)}" if low == high else f"{name} {cell(low, 4)} to {cell(high, 4)}"


def region(spans: Mapping[str, tuple[float, float]]) -> str:
    return ", ".join(span(name, *ends) for name, ends in spans.items())


def outliers(ids: Sequence[int]) -> str:
    if not ids:
        return ""
    return (
        f"{listed('measurement', ids)}: far from the leader and given no weight. Retract any that is a typo."
    )


def show_iteration(target: str, iteration: Iteration) -> None:
    ending = ", interrupted" * iteration.interrupted
    say(
        f"Iteration {iteration.iteration}: {counted(iteration.measurements, 'measurement')}, "
        f"{counted(iteration.fits, 'fit')} in {iteration.seconds:.1f} s{ending}."
    )
    say(f"Leader: {equation(target, iteration.leader)}", "bold")
    say(f"Noise: {iteration.leader.noise}. Rivals that the data cannot rule out: {iteration.rivals}.")
    if iteration.outliers:
        say(f"Outliers: {outliers(iteration.outliers)}", "yellow")


def show_parameters(model: ModelSummary) -> None:
    rows = [
        (
            p.name,
            p.value,
            cell(p.stderr, 2),
            p.low,
            p.high,
            "" if p.determined else "not determined by the data",
        )
        for p in model.parameters
    ]
    if rows:
        show_table(("parameter", "value", "error", "95% from", "to", ""), rows)


def show_outcome(request: Request) -> None:
    measured = f"{counted(request.matched, 'measurement')} for its {counted(len(request.runs), 'run')}"
    reason = f" ({request.status_reason})" if request.status_reason else ""
    say(
        f"Request {request.id} is {request.status}{reason}: {measured}.",
        "bold",
    )
    if request.verdict:
        for line in request.verdict["lines"]:
            say(f"  {line}")
        if suspects := request.verdict["suspect_measurements"]:
            say(f"  That reading is {listed('measurement', suspects)}.")


def show_runs(request: Request, limit: int | None = None) -> None:
    """The runs that remain, with the interval in which the leader expects each reading."""
    headers = ["run", *request.runs[0].settings]
    rows: list[list[object]] = [[run.label, *run.settings.values()] for run in request.runs]
    if request.predictions:
        headers += ["leader expects", "95% from", "to"]
        for key in ("value", "prediction_low", "prediction_high"):
            for row, value in zip(rows, request.predictions[0][key], strict=True):
                row.append(None if value is None else float(cell(float(value), 4)))
    rows = [row for row, run in zip(rows, request.runs, strict=True) if not run.done]
    if rows:
        show_table(headers, rows[:limit])
    if limit and len(rows) > limit:
        say(f"and {len(rows) - limit:,} more, which --csv and --json give.")
