"""Commands on requests: propose, list and end."""

from __future__ import annotations

import shlex
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import click

from loop.campaign.wording import listed
from loop.cli import views
from loop.cli.options import ID, command_line, given, open_campaign, reading_options, shared_options
from loop.cli.output import printed_as_json, progress_bar, say, say_next, show_table
from loop.design.wording import counted
from loop.tables.labels import check_sheet_name

if TYPE_CHECKING:
    from loop.campaign.results import Proposal, Request
    from loop.spec import Spec

SHOWN_RUNS = 30
SHOWN_REQUESTS = 20


@click.command()
@click.option("--csv", "path", metavar="FILE", help="Write the runs that remain as a sheet to fill in.")
@click.option("--another", is_flag=True, help="Make a further request, which allows for the open ones.")
@click.option("--pool", metavar="FILE", help="Pick the runs among the rows of this table.")
@reading_options
@shared_options
def propose(path: str | None, another: bool, pool: str | None, **reading: Any) -> None:
    """Ask for the next runs, on up-to-date models."""
    if pool is None and any(reading.values()):
        raise click.UsageError("--where, --sheet, --table and --decimal say how to read --pool.")
    if path:
        check_sheet_name(PurePath(path))  # Before the search.
    campaign = open_campaign()
    with progress_bar() as progress:
        proposal = campaign.propose(another=another, pool=pool, progress=progress, **reading)
    if proposal.request and path:
        campaign.write_sheet(proposal.request, path)
    if printed_as_json(proposal):
        return
    spec = campaign.spec
    _show_proposal(spec, proposal)
    if others := [
        n for n in campaign.status().open_request_ids if proposal.request and n != proposal.request.id
    ]:
        say(f"\nAlso open: {listed('request', others)}.")
    if proposal.request is None:
        say_next("no request is due. See {} or {}", "models", "predict FILE")
    elif not path:
        say_next(
            "measure these, then {}. For a sheet to fill in: {}",
            "ingest FILE",
            f"requests show {proposal.request.id} --csv runs.csv",
        )
    else:
        # A header may hold braces, so it stays out of the advice's template.
        if empty := views.to_fill_in(spec, proposal.request):
            say(f"\nThe runs are in {path}. Its columns to fill in: {', '.join(empty)}.")
        say_next("measure, fill in the sheet, then {}" if empty else "{}", f"ingest {shlex.quote(path)}")


def _show_proposal(spec: Spec, proposal: Proposal) -> None:
    if proposal.iteration:
        views.show_iteration(spec.target.name, proposal.iteration)
        say()
    if proposal.superseded:
        say(f"Superseded by other measurements: {listed('request', proposal.superseded)}.", "yellow")
    say(f"State: {proposal.state}", "bold")
    for line in proposal.explanation:
        say(f"  {line}")
    if request := proposal.request:
        runs = counted(len(request.runs), "run")
        amount = runs if proposal.is_new else f"still open, {len(request.remaining):,} of {runs} to do"
        say(
            f"\nRequest {request.id} ({request.purpose}): {amount}, in {views.region(request)}.",
            "bold",
        )
        views.show_runs(spec, request, SHOWN_RUNS)


@click.group(invoke_without_command=True)
@click.option(
    "--last", type=ID, metavar="N", help=f"The newest N. Default: {SHOWN_REQUESTS}, or all under --json."
)
@shared_options
def requests(last: int | None) -> None:
    """List the requests with their verdicts, or end one."""
    if click.get_current_context().invoked_subcommand:
        return
    made = open_campaign().requests(last=last or (None if given("json") else SHOWN_REQUESTS))
    if printed_as_json(made):
        return
    if not made:
        say("There are no requests yet.")
        say_next("{}", "propose --csv runs.csv")
        return
    show_table(
        ("id", "status", "purpose", "measured", "region", "verdict"),
        [
            (
                r.id,
                r.status,
                r.purpose,
                f"{r.matched} of {len(r.runs)}",
                views.region(r),
                short_verdict(r),
            )
            for r in made
        ],
    )
    if len(made) < made[-1].id:
        say(f"\nThese are the newest of {made[-1].id:,}. --last N shows more.")
    say_next("{} for one in full, or {}", "requests show ID", "propose --csv runs.csv")


def short_verdict(request: Request) -> str:
    if not request.verdict:
        return ""
    leader, *rivals = request.verdict["outcomes"]
    fate = "failed" if not leader["passed"] else "held" if leader["sharp"] else "held loosely"
    failed = sum(not rival["passed"] for rival in rivals)
    return f"leader {fate}" + (f", {failed} of {counted(len(rivals), 'rival')} failed" if rivals else "")


@requests.command()
@click.argument("number", type=ID, metavar="ID")
@click.option("--csv", "path", metavar="FILE", help="Write the runs that remain as a sheet to fill in.")
@shared_options
def show(number: int, path: str | None) -> None:
    """Show a request's reasons, its verdict and the runs that remain."""
    campaign = open_campaign()
    request = campaign.request(number)
    if path:
        campaign.write_sheet(request, path)
    if printed_as_json(request):
        return
    views.show_outcome(request)
    say(f"\nIt was made to {request.purpose}, in {views.region(request)}.")
    for line in request.explanation:
        say(f"  {line}")
    views.show_runs(campaign.spec, request)
    if request.status == "open":
        say_next("measure these, then {}", f"ingest {shlex.quote(path or 'FILE')}")
    else:
        say_next("{}", "propose --csv runs.csv")


def _add_ending(name: str, description: str) -> None:
    @requests.command(name, help=description)
    @click.argument("number", type=ID, metavar="ID")
    @click.option("--why", help="The reason, which is kept with the request.")
    @shared_options
    def end(number: int, why: str | None) -> None:
        request = getattr(open_campaign(), name)(number, why)
        if not printed_as_json(request):
            views.show_outcome(request)
            if request.status == "infeasible":
                say(
                    f"Later requests avoid all of {views.region(request)}. If only a part of that "
                    f"cannot be run, take this back with `{command_line(f'requests cancel {number}')}`, "
                    "and put the limit in the spec's proposal.constraints.",
                    "yellow",
                )
            say_next("{}", "propose --csv runs.csv")


_add_ending("cancel", "Withdraw a request. Rows that come late still get a verdict.")
_add_ending("close", "Count a request as fulfilled with the rows that it has.")
_add_ending("infeasible", "End a request that cannot be run, and avoid its region from now on.")
