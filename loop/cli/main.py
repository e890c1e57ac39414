"""The `eqloop` command, and how it reports a mistake."""

from __future__ import annotations

import atexit
import gc
import logging
import sys
from collections.abc import Sequence
from typing import Any

import click

from loop.cli.demo import demo
from loop.cli.export import export
from loop.cli.measurements import ingest, measurements
from loop.cli.models import iterate, models, predict
from loop.cli.output import Notes, complain, print_json
from loop.cli.overview import init, status, ui
from loop.cli.requests import propose, requests
from loop.cli.serve import serve
from loop.cli.simulate import simulate
from loop.cli.systems import systems
from loop.errors import EqloopError

INTERRUPTED = 130
GC_OBJECTS = 50_000  # new objects between collections


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # In the order of use.

    def main(self, args: Sequence[str] | None = None, *other: Any, **options: Any) -> Any:
        arguments = list(sys.argv[1:] if args is None else args)
        log, notes = logging.getLogger("eqloop"), Notes()
        log.addHandler(notes)
        options["standalone_mode"] = False
        try:
            sys.exit(super().main(arguments, *other, **options) or 0)
        except click.exceptions.NoArgsIsHelpError as error:
            click.echo(error.format_message())
            sys.exit(0)
        except click.UsageError as error:
            command = error.ctx.command_path if error.ctx else "eqloop"
            message, code = f"{error.format_message()} See `{command} --help`.", error.exit_code
        except EqloopError as error:
            message, code = str(error), 1
        except click.Abort:
            message, code = "Interrupted. What was stored before is kept.", INTERRUPTED
        finally:
            log.removeHandler(notes)
        if "--json" in arguments:
            print_json({"error": message})
        else:
            complain(message)
        sys.exit(code)


@click.group(
    "eqloop",
    cls=Commands,
    commands=[
        demo,
        init,
        ingest,
        iterate,
        propose,
        status,
        models,
        systems,
        predict,
        measurements,
        requests,
        simulate,
        export,
        ui,
        serve,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="eqloop")
def main() -> None:
    """Find the equation behind an experiment with few and cheap measurements.

    \b
    eqloop init campaign.toml       describe the experiment
    eqloop ingest results.csv       store what was measured
    eqloop propose --csv runs.csv   get the next runs; measure, ingest, repeat
    """


def run() -> None:
    """The installed command. Most of a quick one's life is imports, whose objects are never garbage."""
    gc.set_threshold(GC_OBJECTS)
    atexit.register(gc.freeze)  # Spares the collections at exit.
    main()
