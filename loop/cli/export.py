"""The command that takes equations, tables, a report or the whole campaign away."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import click

from loop.cli.options import ID, open_campaign, shared_options
from loop.cli.output import console, printed_as_json, say
from loop.design.wording import counted

STANDARD_OUTPUT = ("-", "/dev/stdout")  # Where the second leads to a file, that must not be replaced.


@click.command()
@click.option("--format", "-f", metavar="FORMAT", help="Default: by the suffix of --output, else latex.")
@click.option("--output", "-o", metavar="PATH", help="A file to write, or a folder/ for all the tables.")
@click.option("--table", metavar="TABLE", help="Which table a CSV holds. Default: measurements.")
@click.option("--model", type=ID, metavar="ID", help="Another model than the leader.")
@click.option("--system", metavar="LABEL", help="Fill in the parameters of one system.")
@click.option("--composed", is_flag=True, help="One equation for all systems, in their known properties.")
@click.option("--to", metavar="PATH|URL", help="Copy the whole campaign into another store.")
@shared_options
def export(to: str | None, output: str | None, **choices: Any) -> None:
    """Write an equation, a table or a report, or copy the campaign.

    \b
    latex, sympy, numpy, spreadsheet   the leader's equation (.tex, .py)
    html                               a report in one file (.html)
    csv                                a table (.csv): measurements, models,
                                       parameters, requests, runs, verdicts,
                                       iterations or systems

    \b
    eqloop export -o report.html
    eqloop export -o parameters.csv
    eqloop export -o tables/
    eqloop export --format spreadsheet --model 7
    eqloop export --to postgresql://lab@host/eqloop
    """
    if to is not None:
        if output or any(choices.values()):
            raise click.UsageError("--to copies the whole campaign, and takes no other choice.")
        _copy(to)
        return
    exported = open_campaign().exported(output=None if output in STANDARD_OUTPUT else output, **choices)
    if printed_as_json(replace(exported, content="") if exported.path else exported):
        return
    if exported.path:
        say(f"Wrote {exported.path} ({exported.format}).")
    else:
        click.echo(exported.content.encode(), nl=not exported.content.endswith("\n"))
    for note in exported.notes:
        console(stderr=True).print(note, style="dim", soft_wrap=True)


def _copy(db: str) -> None:
    copied = open_campaign().copy_to(db)
    if not printed_as_json(copied):
        say(
            f"Copied '{copied.campaign}' to {copied.db}: {counted(copied.measurements, 'measurement')}, "
            f"{counted(copied.iterations, 'iteration')} and {counted(copied.requests, 'request')}."
        )
        say("The original is as it was. From now on, add measurements to only one of the two.")
