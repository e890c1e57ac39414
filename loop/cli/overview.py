"""Commands on the campaign as a whole: init, status and ui."""

from __future__ import annotations

import shlex
import signal
import sys
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import click

from loop.campaign.wording import listed
from loop.cli import views
from loop.cli.options import choose, given, open_campaign, reading_options, shared_options
from loop.cli.output import console, printed_as_json, say, say_next, show_facts
from loop.design.wording import counted
from loop.errors import CampaignError


@click.command()
@click.argument("spec", default="campaign.toml")
@click.option("--from", "source", metavar="FILE", help="Draft SPEC from this file of measurements.")
@click.option("--target", metavar="HEADER", help="With --from: the column to find an equation for.")
@reading_options
@shared_options
def init(spec: str, source: str | None, target: str | None, **reading: Any) -> None:
    """Create a campaign from its spec, or apply edits to it. With --from, draft the spec."""
    if source and target:
        _draft(spec, source, target, reading)
    elif source:
        raise click.UsageError("--from needs --target, the header of the column to find an equation for.")
    elif target or any(reading.values()):
        raise click.UsageError("--target, --where, --sheet, --table and --decimal go with --from FILE.")
    elif spec.lower().endswith((".csv", ".tsv", ".xlsx", ".xls", ".ods", ".parquet")):
        raise click.UsageError(f"{spec} is no spec. To draft one from it, add --from and --target HEADER.")
    else:
        _create(spec)


def _draft(path: str, source: str, target: str, reading: dict[str, Any]) -> None:
    from loop.spec.draft import draft_spec

    draft = draft_spec(source, target, given("campaign"), **reading)
    draft.save(path)
    if printed_as_json({"spec": path, **asdict(draft)}):
        return
    say(f"Drafted {path}: {draft.target} against {', '.join(draft.variables)}.")
    if draft.problem:
        say(f"The file cannot be ingested as it is. {draft.problem}", "yellow")
    options = [word for name, value in draft.options.items() for word in (f"--{name}", value)]
    say_next(
        "check the variables and ranges in it, then {} and {}",
        shlex.join(["init", path]),
        shlex.join(["ingest", source, *options]),
    )


def _create(spec: str) -> None:
    from loop.campaign.campaign import Campaign
    from loop.spec import load_spec

    loaded = load_spec(spec)
    if given("campaign") not in (None, loaded.name):
        raise CampaignError(
            f"{spec} names the campaign '{loaded.name}'. Change its name, or leave out --campaign."
        )
    setup = Campaign.create(loaded, given("db")).setup
    if setup is None or printed_as_json(setup):
        return
    question = f"{loaded.target.name} against {', '.join(loaded.names)}"
    question += f", for each {loaded.system_name}" if loaded.systems else ""
    did = "Created" if setup.created else "Edited" if setup.edited else "Nothing has changed in"
    say(f"{did} campaign '{setup.campaign}' in {setup.db}: {question}.")
    if setup.superseded:
        say(f"The edit supersedes {listed('request', setup.superseded)}.")
    if len(setup.campaigns) > 1:
        say(f"This store holds {counted(len(setup.campaigns), 'campaign')}, so commands need --campaign.")
        choose("campaign", setup.campaign)
    if setup.measurements:
        say_next("{}", "propose --csv runs.csv")
    else:
        say_next("{} if you have measurements, else {}", "ingest FILE", "propose --csv runs.csv")


@click.command()
@shared_options
def status() -> None:
    """Show where the campaign stands, and what to do next."""
    now = open_campaign().status()
    if printed_as_json(now):
        return
    show_facts(
        {
            "campaign": now.campaign,
            "state": "not yet worked out for the latest changes" if now.stale else now.state,
            "measurements": f"{now.measurements:,}",
            "budget": now.budget is not None and f"{now.requested:,} of {now.budget:,} requested",
            "iterations": now.iterations,
            "last leader" if now.stale else "leader": now.leader and views.equation(now.target, now.leader),
            "systems": now.leader and views.variation(now.leader),
            "noise": now.leader and now.leader.noise,
            "rivals": now.leader and str(now.rivals),
            "outliers": views.outliers(now.outliers),
            "open": now.open_request_ids and listed("request", now.open_request_ids),
            "why": "\n".join(now.explanation),
        }
    )
    if now.open_requests > 1:
        say_next(
            "measure the open runs, then {}. For a sheet: {}",
            "ingest FILE",
            "requests show ID --csv runs.csv",
        )
    elif now.open_requests:
        say_next(
            "measure the open runs, then {}. For their sheet: {}", "ingest FILE", "propose --csv runs.csv"
        )
    elif now.done:
        say_next("no request is due. See {} or {}", "models", "predict FILE")
    elif now.measurements:
        say_next("{}", "propose --csv runs.csv")
    else:
        say_next("{} if you have measurements, else {}", "ingest FILE", "propose --csv runs.csv")


@click.command()
@click.option(
    "--port", type=click.IntRange(0, 65535), default=5000, help="If it is taken, a free one is used."
)
@click.option("--browser/--no-browser", default=None, help="Open a browser. Default: on a terminal.")
@shared_options
def ui(port: int, browser: bool | None) -> None:
    """Open the campaign's history in MLflow."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the server is stopped too.
    with open_campaign().ui(port) as page, suppress(KeyboardInterrupt):
        if not printed_as_json({"url": page.url}):
            console().print(page.url, soft_wrap=True)
            say_next("open that address." + " Ctrl-C stops the server." * (page.server is not None))
        if sys.stdout.isatty() if browser is None else browser:
            click.launch(page.url)
        page.wait()
