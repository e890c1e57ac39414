"""The simulate command."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from loop.cli.options import open_campaign, shared_options
from loop.cli.output import cell, printed_as_json, progress_bar, say, say_next, show_table
from loop.design.wording import counted

if TYPE_CHECKING:
    from loop.campaign.results import Rehearsal, Simulation


@click.command()
@click.option("--law", required=True, metavar="EQ", help='The truth, with numbers: "212*S/(0.3 + S)".')
@click.option(
    "--noise", metavar="5%|0.1", help="Of each reading. Default: the spec's sigma, or the leader's."
)
@click.option("--seeds", type=int, default=3, metavar="N", help="Rehearsals of each strategy. Default: 3.")
@click.option("--rounds", type=int, default=12, metavar="N", help="Requests in each, at most. Default: 12.")
@click.option(
    "--strategies",
    default="nearest,strongest,random",
    metavar="A,B",
    help="Default: nearest,strongest,random.",
)
@click.option("--seconds", type=float, metavar="S", help="The cap on each search. Default: the spec's.")
@click.option("--plot", default="simulation.png", metavar="FILE", help="Default: simulation.png.")
@shared_options
def simulate(strategies: str, **options: Any) -> None:
    """Rehearse this campaign against a known law.

    It starts from the settings of your measurements, in a scratch store. Yours is only read.
    """
    campaign = open_campaign()
    with progress_bar() as progress:
        names = strategies.replace(",", " ").split()
        simulation = campaign.simulate(strategies=names, progress=progress, **options)
    if printed_as_json(simulation):
        return
    _show(campaign.spec.target.name, simulation)
    say_next(
        "look at the plot. Edit the spec and run {} to rehearse another plan, or start with {}",
        "init",
        "propose --csv runs.csv",
    )


def _show(target: str, simulation: Simulation) -> None:
    first = simulation.first_measurements
    start = f"the settings of your {counted(first, 'measurement')}" if first else "no data"
    say(f"Law: {target} = {simulation.law}", "bold")
    say(f"Noise: {simulation.noise} ({simulation.noise_source}).")
    say(f"Each rehearsal starts from {start}, and may request {counted(simulation.budget, 'measurement')}.")
    columns = {
        "strategy": lambda r: r.strategy,
        "seed": lambda r: r.seed,
        "ended": _ending,
        "requested": lambda r: r.measurements,
        **({"travel": lambda r: round(r.travel, 1)} if first else {}),
        "matched": _match,
        "last leader": lambda r: r.rounds[-1].leader,
    }
    order = [summary.strategy for summary in simulation.strategies]
    listed = sorted(simulation.rehearsals, key=lambda rehearsal: order.index(rehearsal.strategy))
    show_table(list(columns), [[column(rehearsal) for column in columns.values()] for rehearsal in listed])
    say()
    for summary in simulation.strategies:
        line = f"{summary.strategy}: matched the law in {summary.matched} of {summary.seeds}"
        if summary.matched_after is not None:
            line += f", after a median of {cell(summary.matched_after)} measurements"
            line += f" and travel of {cell(summary.travel_until_matched, 3)}" * bool(first)
        wrongly = summary.wrongly_converged
        say(f"{line}." + f" It converged wrongly in {wrongly}." * bool(wrongly), "red" if wrongly else "bold")
    travel = " Travel adds up the runs' distances from your measurements, in shares of the ranges."
    say(
        "\nA leader has matched once it stays within the noise of the law over the ranges."
        + travel * bool(first),
        "dim",
    )
    if any(rehearsal.state and _ending(rehearsal) != rehearsal.state for rehearsal in listed):
        say("One that was cut off had reached --rounds, or the spec's budget.", "dim")
    say(f"Plot: {simulation.plot}")


def _ending(rehearsal: Rehearsal) -> str:
    if rehearsal.state in ("converged", "undecidable", "shift_suspected"):
        return rehearsal.state
    return f"cut off, {rehearsal.state}" if rehearsal.state else "cut off"


def _match(rehearsal: Rehearsal) -> str:
    if rehearsal.matched_after is None:
        return "no"
    return f"after {rehearsal.matched_after:,}" + ", by another form" * (not rehearsal.same_form)
