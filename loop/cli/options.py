"""Options that several commands share."""

from __future__ import annotations

import shlex
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from loop.campaign.campaign import Campaign

Command = TypeVar("Command", bound=Callable[..., Any])


class _Id(click.ParamType):
    name = "id"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        if not (text := str(value)).isdecimal() or len(text) > 18 or not int(text):
            where = _SHOWN_BY.get(str(param and param.name), "")
            self.fail(f"Give a number from 1 up, not '{text[:40]}'.{where}", param, ctx)
        return int(text)


_SHOWN_BY = {
    "ids": " `eqloop measurements` shows each one's id.",
    "replaces": " `eqloop measurements` shows each row's import.",
    "number": " `eqloop requests` shows them: R3 is 3.",
    "model": " `eqloop models` shows each one's id.",
}
ID = _Id()


def shared_options(command: Command) -> Command:
    """--db, --campaign and --json, which hold for a subcommand wherever they are given."""
    kept: dict[str, Any] = {"expose_value": False, "callback": _keep}
    for option in (
        click.option("--json", is_flag=True, help="Print one JSON value, and nothing else.", **kept),
        click.option("--campaign", metavar="NAME", help="Needed where the store holds several.", **kept),
        click.option(
            "--db", metavar="PATH|URL", help="The store. Default: EQLOOP_DB, else eqloop.db.", **kept
        ),
    ):
        command = option(command)
    return command


def reading_options(command: Command) -> Command:
    for option in (
        click.option(
            "--decimal", type=click.Choice([".", ","]), help="The decimal mark, where it is unclear."
        ),
        click.option("--table", metavar="N|all", help="Which of several stacked tables to read."),
        click.option("--sheet", metavar="NAME|N|all", help="Which sheet of a workbook to read."),
        click.option("--where", metavar="EXPR", help='Keep the rows that meet it, such as "T < 400".'),
    ):
        command = option(command)
    return command


def given(name: str) -> Any:
    """The value of a shared option, or None."""
    return click.get_current_context().meta.get(f"eqloop.{name}")


def choose(name: str, value: Any) -> None:
    click.get_current_context().meta[f"eqloop.{name}"] = value


def open_campaign() -> Campaign:
    from loop.campaign.campaign import Campaign

    return Campaign.open(given("db"), given("campaign"))


def command_line(arguments: str) -> str:
    """A command to suggest, on the same store and campaign. A URL may hold a password: it is left out."""
    db, campaign = given("db"), given("campaign")
    store = f" --db {'URL' if '://' in db else shlex.quote(db)}" if db else ""
    return f"eqloop {arguments}{store}" + (f" --campaign {shlex.quote(campaign)}" if campaign else "")


def _keep(_context: click.Context, option: click.Parameter, value: Any) -> None:
    if value:
        choose(str(option.name), value)
