"""Commands on measurements: ingest, list and retract."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from loop.campaign.wording import listed
from loop.cli import views
from loop.cli.options import ID, given, open_campaign, reading_options, shared_options
from loop.cli.output import printed_as_json, say, say_next, show_table
from loop.design.wording import counted

if TYPE_CHECKING:
    from loop.campaign.results import FileReport

SHOWN_ROWS = 50


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@reading_options
@click.option("--dry-run", is_flag=True, help="Show what would be stored, and store nothing.")
@click.option("--all-new", is_flag=True, help="Rows that equal stored ones are new readings.")
@click.option("--skip-known", is_flag=True, help="Leave out the rows that are stored, and add the rest.")
@click.option(
    "--replaces", type=ID, metavar="IMPORT", help="The file corrects that import: retract what changed."
)
@shared_options
def ingest(files: tuple[str, ...], **options: Any) -> None:
    """Store measurements, and match them to requests. FILE may be - for standard input."""
    result = open_campaign().ingest(*files, **options)
    if printed_as_json(result):
        return
    for report in result.files:
        _show_file(report, result.dry_run)
    for request in result.requests:
        say()
        views.show_outcome(request)
    if result.dry_run:
        say_next("nothing was stored. If this is right, run it again without --dry-run.")
    elif any(request.status == "open" for request in result.requests):
        say_next("measure the rest. For a sheet of what remains: {}", "propose --csv runs.csv")
    elif any(request.runs[0].pool_row is not None for request in result.requests):
        say_next("{}", "propose --pool FILE --csv runs.csv")
    elif result.added or result.retracted:
        say_next("{}", "propose --csv runs.csv")
    elif result.skipped and not result.duplicates:
        say_next("fill in the readings, then ingest the file again.")
    else:
        say_next(
            "{}." + " If the duplicates are new readings, ingest with --all-new." * bool(result.duplicates),
            "status",
        )


def _show_file(report: FileReport, dry_run: bool) -> None:
    did = "would add" if dry_run else "added"
    stored = f" as import {report.import_id}" if report.import_id else ""
    say(
        f"{report.source}: {did} {counted(report.added, 'measurement')}{stored}.",
        "bold",
    )
    for number, fate in (
        (report.matched, "matched to a request"),
        (report.duplicates, f"already stored ({listed('line', report.duplicate_lines, report.duplicates)})"),
        (report.skipped, "skipped, with no value of the target"),
        (report.filtered, "left out by --where"),
        (report.retracted, "of the replaced import retracted"),
    ):
        if number:
            say(f"  {counted(number, 'row')} {fate}")
    for note in report.notes:
        say(f"  {note}", "yellow")
    if dry_run and report.preview:
        show_table(list(report.preview[0]), [list(row.values()) for row in report.preview])


@click.group(invoke_without_command=True)
@click.option("--id", "ids", type=ID, multiple=True, metavar="ID", help="Only this one. May be repeated.")
@click.option(
    "--last", type=ID, metavar="N", help=f"The newest N. Default: {SHOWN_ROWS}, or all under --json."
)
@click.option("--retracted", is_flag=True, help="Include the retracted ones.")
@shared_options
def measurements(ids: tuple[int, ...], last: int | None, retracted: bool) -> None:
    """List the measurements, or retract some."""
    if click.get_current_context().invoked_subcommand:
        return
    campaign = open_campaign()
    table = campaign.measurements(
        ids=ids, retracted=retracted, last=last or (None if given("json") else SHOWN_ROWS)
    )
    if printed_as_json(table):
        return
    if table.empty:
        say("There are no measurements.")
        say_next("{}", "ingest FILE")
        return
    table = table.iloc[:, :-1].dropna(axis="columns", how="all")  # The last column holds the unused cells.
    show_table(list(table), table.to_numpy(dtype=object, na_value=None).tolist())
    if len(table) < (total := campaign.status().measurements) and not ids:
        say(f"\nThese are the newest of {total:,}. --last N shows more.")
    say_next("to withdraw a wrong one, {}", 'measurements retract ID --why "..."')


@measurements.command()
@click.argument("ids", nargs=-1, required=True, type=ID, metavar="ID...")
@click.option("--why", required=True, help="The reason, which is kept with the measurement.")
@shared_options
def retract(ids: tuple[int, ...], why: str) -> None:
    """Withdraw measurements. They stay in the store, but no longer count."""
    result = open_campaign().retract(ids, why)
    if printed_as_json(result):
        return
    say(f"Retracted {listed('measurement', result.retracted)}.")
    for request in result.requests:
        views.show_outcome(request)
    say_next("ingest any corrected readings, then {}", "propose --csv runs.csv")
