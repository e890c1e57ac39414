"""The command on similar systems."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from loop.cli import views
from loop.cli.options import ID, open_campaign, shared_options
from loop.cli.output import Figure, cell, printed_as_json, say, say_next, show_facts, show_table

if TYPE_CHECKING:
    from loop.campaign.results import ModelSummary, ParameterSummary, SystemSummary

SHOWN_SYSTEMS = 30
METRICS = ("L1", "L2", "L")


@click.command()
@click.option("--iteration", type=ID, metavar="N", help="Those of an earlier iteration.")
@click.option("--all", "every", is_flag=True, help=f"List all systems, not the first {SHOWN_SYSTEMS}.")
@shared_options
def systems(iteration: int | None, every: bool) -> None:
    """Show each system's parameters, what they share, and their laws."""
    campaign = open_campaign()
    report = campaign.systems(iteration)
    if printed_as_json(report):
        return
    target = campaign.spec.target.name
    say(f"Leader of iteration {report.iteration}: {views.equation(target, report.leader)}", "bold")
    shared = [f"{p.name} = {_with_error(p)}" for p in report.leader.parameters if p.name in report.shared]
    show_facts(
        {
            "shared": ", ".join(shared) or "none",
            "varying": ", ".join(report.varying) or "none",
            "hidden properties": str(report.hidden_properties),
            "laws": "\n".join(f"{law.parameter} = {law.display}" for law in report.laws),
            "composed": report.composed and f"{target} = {report.display}",
        }
    )
    for note in report.notes:
        say(note, "yellow")
    shown = report.systems if every else report.systems[:SHOWN_SYSTEMS]
    _show_systems(shown, report.varying)
    if len(shown) < len(report.systems):
        say(f"and {len(report.systems) - len(shown):,} more, which --all and --json give.")
    _show_front(report.front)
    say(
        "\nErrors are standard errors. L1 is the systems' mean squared error, L2 what their parameters do "
        "not tell of each other, and L the sum.",
        "dim",
    )
    say_next("{} for a new system, or {}", "predict FILE --given FIRST_ROWS", "propose --csv runs.csv")


def _with_error(parameter: ParameterSummary) -> Figure:
    value, error = (views.figure_to(n, parameter.stderr) for n in (parameter.value, parameter.stderr))
    return Figure(f"{value} ± {error}" + " (not determined)" * (not parameter.determined))


def _show_systems(shown: Sequence[SystemSummary], varying: Sequence[str]) -> None:
    show_table(
        ("system", "rows", *shown[0].properties, *varying),
        [
            (
                system.system,
                system.measurements,
                *system.properties.values(),
                *(_with_error(p) for p in system.parameters if p.name in varying),
            )
            for system in shown
        ],
    )


def _show_front(front: Sequence[ModelSummary]) -> None:
    show_table(
        ("id", "role", "size", "hidden", *METRICS, "equation"),
        [
            (
                model.id,
                model.role,
                model.size,
                model.hidden_properties,
                *(Figure(cell(model.criteria[name], 4) or "-") for name in METRICS),
                model.display,
            )
            for model in sorted(front, key=lambda model: model.size)
        ],
    )
