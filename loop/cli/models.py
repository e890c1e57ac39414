"""Commands on models: iterate, list and predict."""

from __future__ import annotations

import json
import os
from typing import Any

import click

from loop.cli import views
from loop.cli.options import ID, command_line, open_campaign, reading_options, shared_options
from loop.cli.output import Figure, cell, printed_as_json, progress_bar, say, say_next, show_table
from loop.design.wording import counted

SHOWN_ROWS = 50
SHOWN_MODELS = 12


@click.command()
@shared_options
def iterate() -> None:
    """Search for equations, fit them and store the result."""
    campaign = open_campaign()
    with progress_bar() as progress:
        iteration = campaign.iterate(progress=progress)
    if not printed_as_json(iteration):
        views.show_iteration(campaign.spec.target.name, iteration)
        say_next("{} for the next runs, or {}", "propose --csv runs.csv", "models")


@click.command()
@click.option("--iteration", type=ID, metavar="N", help="Those of an earlier iteration.")
@click.option("--all", "every", is_flag=True, help=f"List them all, not the first {SHOWN_MODELS}.")
@shared_options
def models(iteration: int | None, every: bool) -> None:
    """List the leader, its rivals and the rest of the front."""
    campaign = open_campaign()
    found = campaign.models(iteration)
    if printed_as_json(found):
        return
    if not found:
        say("There are no models yet.")
        if campaign.status().measurements:
            say_next("{}", "iterate")
        else:
            say_next("{}, then {}", "ingest FILE", "iterate")
        return
    leader, target = found[0], campaign.status().target
    say(f"Leader of iteration {leader.iteration}: {views.equation(target, leader)}", "bold")
    say(f"Form: {leader.form}\nNoise: {leader.noise}")
    views.show_parameters(leader)
    if leader.varying:
        say(
            f"\nWhat varies is shown for a typical system. `{command_line('systems')}` has each one's.", "dim"
        )
    shown = found if every else found[:SHOWN_MODELS]
    show_table(
        ("id", "role", "weight", "size", "Δ score", "rss", "equation"),
        [
            (
                model.id,
                "ruled out" if model.role == "front" and model.hypothesis else model.role,
                Figure(f"{model.weight:.3f}" if model.weight >= 0.001 else "<0.001")
                if model.weight
                else None,
                model.size,
                None if model.score is None or leader.score is None else round(model.score - leader.score, 1),
                None if model.rss is None else float(cell(model.rss, 4)),
                views.equation(target, model).removeprefix(f"{target} = "),
            )
            for model in shown
        ],
    )
    if len(shown) < len(found):
        say(f"and {len(found) - len(shown):,} more, which --all and --json give.")
    say("\nΔ score is in nats, and lower is better. The front holds the best model of each size.", "dim")
    say_next("{} for the next runs, or {}", "propose --csv runs.csv", "predict FILE")


@click.command()
@click.argument("file")
@click.option(
    "--model", type=ID, metavar="ID", help="Another model than the leader, as `models` numbers them."
)
@click.option("--given", metavar="FILE", help="The first measurements of new systems, to forecast them from.")
@click.option("--csv", "--output", "-o", "output", metavar="FILE", help="Write the predictions as CSV.")
@reading_options
@shared_options
def predict(file: str, **options: Any) -> None:
    """Predict the target at the rows of FILE, with 95% intervals.

    FILE may be - for standard input, or one setting such as T=300,p=1.5.
    """
    table = open_campaign().predict(_setting(file) or file, **options)
    if printed_as_json(table):
        return
    if options["output"]:
        say(f"Wrote {counted(len(table), 'prediction')} to {options['output']}.")
        return
    inputs = list(table.columns[: table.columns.get_loc("value")])
    bands = (("low", "high"), ("prediction_low", "prediction_high"), ("rivals_low", "rivals_high"))
    last = list(table.columns[table.columns.get_loc("extrapolated") + 1 :])  # with systems, the basis
    show_table(
        [*inputs, "value", "curve, 95%", "new reading, 95%", "rivals", *last, ""],
        [
            [
                *(row[name] for name in inputs),
                row["value"],
                *(f"{cell(row[low], 4)} to {cell(row[high], 4)}" for low, high in bands),
                *(row[name] for name in last),
                "extrapolated" * row["extrapolated"],
            ]
            for row in table.head(SHOWN_ROWS).to_dict("records")
        ],
    )
    if len(table) > SHOWN_ROWS:
        say(f"and {len(table) - SHOWN_ROWS:,} more, which --csv and --json give.")
    if beyond := int(table["extrapolated"].sum()):
        say(
            f"\nExtrapolated: {counted(beyond, 'row')}, with no measurement nearby. There the intervals "
            "hold only if this form is right; the rivals' spread shows what else the data allow.",
            "yellow",
        )
    say_next("to narrow a prediction, set it as proposal.goal in the spec, then {} and {}", "init", "propose")


def _setting(text: str) -> Any:
    """Text such as T=300,p=1.5 as a table of one row, unless a file has that name."""
    from loop.tables.sources import Upload

    pairs = [[word.strip() for word in part.split("=")] for part in text.split(",")]
    if os.path.exists(text) or any(len(pair) != 2 for pair in pairs):
        return None
    return Upload(text, json.dumps([dict(pairs)]).encode())
