"""Printing. Nothing is read as markup, so users' names and cells stay text."""

from __future__ import annotations

import json
import logging
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import click
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from loop.cli.options import command_line, given

PIPED_WIDTH = 140  # Wide enough that a log keeps a table's rows on one line each.


@cache
def console(*, stderr: bool = False) -> Console:
    terminal = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not terminal.is_terminal:
        terminal.width = PIPED_WIDTH
    return terminal


class Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        console(stderr=True).print(f"Note: {record.getMessage()}", style="yellow", soft_wrap=True)


def complain(message: str) -> None:
    console(stderr=True).print(Text.assemble(("Error: ", "bold red"), message), soft_wrap=True)


def print_json(content: Any) -> None:
    click.echo(json.dumps(content, allow_nan=False))


def printed_as_json(result: Any) -> bool:
    """Prints the result if --json was given, and says whether it was."""
    if given("json"):
        from loop.campaign.results import to_json

        print_json(to_json(result))
    return bool(given("json"))


def say(text: str = "", style: str | None = None) -> None:
    console().print(text, style=style, soft_wrap=not console().is_terminal)


def say_next(advice: str, *commands: str) -> None:
    """`advice` has a {} for each command, which is printed whole so that it can be copied."""
    text = Text("\nNext: ", style="none")
    for position, words in enumerate(advice.split("{}")):
        text.append(words)
        if position < len(commands):
            text.append(command_line(commands[position]), style="bold cyan")
    console().print(text, soft_wrap=True)


class Figure(str):
    """A number that is already rounded, and lines up like any other."""


def show_table(headers: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Columns of numbers are set flush right. No cell is ever cut short."""
    listed = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for position, header in enumerate(headers):
        words = any(
            isinstance(row[position], str) and not isinstance(row[position], Figure) for row in listed
        )
        table.add_column(Text(header), justify="left" if words else "right", overflow="fold")
    for row in listed:
        table.add_row(*(Text(cell(value)) for value in row))
    say()
    _print_trimmed(table)


def show_facts(facts: Mapping[str, Any]) -> None:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="dim", no_wrap=True)
    grid.add_column(overflow="fold")
    for name, value in facts.items():
        if value:
            grid.add_row(Text(name), Text(cell(value)))
    _print_trimmed(grid)


def _print_trimmed(table: Table) -> None:
    """Rich pads every line to the table's width, which wraps in a narrower window and clutters a log."""
    for segments in console().render_lines(table, pad=False):
        line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
        line.rstrip()
        console().print(line, soft_wrap=True)


def cell(value: Any, digits: int = 6) -> str:
    if isinstance(value, float):
        return f"{value:.{digits}g}" if math.isfinite(value) else "-"
    return "" if value is None else str(value)


@contextmanager
def progress_bar() -> Iterator[Callable[[float, str], None]]:
    """On a terminal's stderr, from the first report on."""
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    errors = console(stderr=True)
    columns = (
        SpinnerColumn(),
        BarColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
    )
    bar = Progress(
        *columns, console=errors, transient=True, redirect_stdout=False, disable=not errors.is_terminal
    )
    task = bar.add_task("", total=1.0)

    def report(share: float, text: str) -> None:
        bar.update(task, completed=share, description=text)
        bar.start()

    try:
        yield report
    finally:
        if errors.is_terminal:
            bar.stop()
