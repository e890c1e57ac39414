"""How results that several commands share are shown."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from loop.campaign.wording import listed
from loop.cli.output import Figure, cell, say, show_table
from loop.design.wording import counted, to_error

if TYPE_CHECKING:
    from loop.campaign.results import Iteration, ModelSummary, ParameterSummary, Request
    from loop.spec import Spec


def equation(target: str, model: ModelSummary) -> str:
    return f"{target} = {model.display}" + (f"  ({model.hypothesis})" if model.hypothesis else "")


def span(name: str, low: float, high: float) -> str:
    return f"{name} = {cell(low, 4)}" if low == high else f"{name} {cell(low, 4)} to {cell(high, 4)}"


def region(request: Request) -> str:
    spans = ", ".join(span(name, *ends) for name, ends in request.region.items())
    if request.new_system:
        return f"{spans}, for the new system {request.new_system}"
    systems = sorted(request.systems, key=lambda label: (len(label), label))  # 2 comes before 10.
    return f"{spans}, for {listed('system', systems)}" if systems else spans


def variation(model: ModelSummary) -> str:
    """What differs between the systems; empty without any."""
    if model.hidden_properties is None:
        return ""
    spans = ", ".join(span(name, *ends) for name, ends in model.varying.items())
    return f"{spans}; hidden properties: {model.hidden_properties}" if spans else "all alike"


def outliers(ids: Sequence[int]) -> str:
    if not ids:
        return ""
    return (
        f"{listed('measurement', ids)}: far from the leader and given no weight. Retract any that is a typo."
    )


def show_iteration(target: str, iteration: Iteration) -> None:
    ending = ", interrupted" * iteration.interrupted
    fits = f"{counted(iteration.fits, 'fit')} in" if iteration.fits else "fitted in"
    say(
        f"Iteration {iteration.iteration}: {counted(iteration.measurements, 'measurement')}, "
        f"{fits} {iteration.seconds:.1f} s{ending}."
    )
    say(f"Leader: {equation(target, iteration.leader)}", "bold")
    say(f"Noise: {iteration.leader.noise}. Rivals that the data cannot rule out: {iteration.rivals}.")
    if between := variation(iteration.leader):
        say(f"Systems: {between}.")
    if iteration.outliers:
        say(f"Outliers: {outliers(iteration.outliers)}", "yellow")


def show_parameters(model: ModelSummary) -> None:
    """Each number goes to the second digit of the parameter's error."""
    rows = [
        (
            p.name,
            *(figure_to(number, p.stderr) for number in (p.value, p.stderr, p.low, p.high)),
            _remark(p, model),
        )
        for p in model.parameters
    ]
    if rows:
        show_table(("parameter", "value", "error", "95% from", "to", ""), rows)


def _remark(parameter: ParameterSummary, model: ModelSummary) -> str:
    ends = model.varying.get(parameter.name)
    remarks = [f"varies from {cell(ends[0], 4)} to {cell(ends[1], 4)}"] if ends else []
    return "; ".join(remarks + ["not determined by the data"] * (not parameter.determined))


def figure_to(number: float | None, error: float | None) -> Figure:
    return Figure("-" if number is None or not math.isfinite(number) else to_error(number, error or math.inf))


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


def show_runs(spec: Spec, request: Request, limit: int | None = None) -> None:
    """The runs that remain, with the interval in which the leader expects each reading."""
    expected = [] if request.runs[0].pool_row is not None else uncontrollable(spec)
    names = request.runs[0].settings
    headers = ["run", *(_with_unit(spec, name, name) + " (expected)" * (name in expected) for name in names)]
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


def uncontrollable(spec: Spec) -> list[str]:
    return [name for name in spec.names if not spec.entry(name).controllable]


def to_fill_in(spec: Spec, request: Request) -> list[str]:
    """The headers of the run sheet's empty columns that a row cannot do without."""
    rows = [run.pool_row or {} for run in request.remaining]
    if all(row.get(spec.target.name) is not None for row in rows):
        return []
    labels = [header for header in (spec.target.sigma, spec.target.group) if isinstance(header, str)]
    known = {*map(spec.header, spec.recorded), spec.system_name, *rows[0]}
    recorded = [] if spec.target.name in rows[0] else uncontrollable(spec)
    recorded += [
        name for name in spec.properties if any(r.settings.get(name) is None for r in request.remaining)
    ]
    measured = [_with_unit(spec, name, spec.header(name)) for name in (spec.target.name, *recorded)]
    return [*measured, *(name for name in labels if name not in known)]


def _with_unit(spec: Spec, name: str, shown: str) -> str:
    unit = (spec.target if name == spec.target.name else spec.entry(name)).unit
    return f"{shown} ({unit})" if unit and not shown.endswith((f"({unit})", f"[{unit}]")) else shown
