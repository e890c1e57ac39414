"""The demo command."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from loop.cli import views
from loop.cli.options import choose, given, shared_options
from loop.cli.output import console, printed_as_json, progress_bar, say_next
from loop.cli.requests import short_verdict
from loop.design.wording import counted

if TYPE_CHECKING:
    from loop.campaign.simulation import Turn


@click.command()
@click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="Of the lab's noise and the search."
)
@click.option("--tracking/--no-tracking", default=True, help="Keep the history in MLflow. Default: yes.")
@shared_options
def demo(seed: int, tracking: bool) -> None:
    """Watch a whole campaign against a simulated lab.

    It runs in a new folder, eqloop-demo, and keeps its store there unless --db names another.
    """
    from loop.campaign.access import DEFAULT_DB
    from loop.campaign.demo import LAW, DemoLab, start_demo
    from loop.campaign.results import to_json
    from loop.campaign.simulation import drive

    lab = DemoLab(seed)
    campaign, folder = start_demo(lab, given("db"), seed, tracking=tracking)
    _tell(
        "A simulated lab has measured y at 100 points with x in [0, 2], with 10% noise.\n"
        f"It can go up to x = 20. eqloop is not told the law. The campaign's files are in {folder}/."
    )
    with progress_bar() as progress:
        for turn in drive(campaign, lab, progress):
            _tell_turn(turn)
    now = campaign.status()
    if printed_as_json(to_json(now) | {"folder": str(folder), "law": LAW}) or now.leader is None:
        return
    _tell(
        f"\neqloop's law:   {views.equation('y', now.leader)}",
        "bold",
    )
    _tell(f"The lab's law:  y = {LAW}")
    if given("db"):
        choose("campaign", campaign.name)
    else:
        choose("db", str(folder / DEFAULT_DB))
    say_next("see its history with {}, or its requests with {}", "ui", "requests")


def _tell_turn(turn: Turn) -> None:
    proposal, request = turn.proposal, turn.answered
    if iteration := proposal.iteration:
        _tell(
            f"\nIteration {iteration.iteration}, {iteration.measurements} measurements: {proposal.state}",
            "bold",
        )
        _tell(f"  leader   {views.equation('y', iteration.leader)}  ({counted(iteration.rivals, 'rival')})")
    if request:
        _tell(f"  request  {counted(len(request.runs), 'run')}, {views.region(request)}")
        _tell(f"  verdict  {short_verdict(request)}")
    else:
        for line in proposal.explanation:
            _tell(f"  {line}")


def _tell(text: str, style: str | None = None) -> None:
    # On a terminal the story shares the progress bar's console, so that neither tears the other.
    on_stderr = given("json") or (console().is_terminal and console(stderr=True).is_terminal)
    console(stderr=bool(on_stderr)).print(text, style=style, soft_wrap=True)
