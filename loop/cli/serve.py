"""The command that serves a store over HTTP."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from loop.cli.options import given, shared_options
from loop.cli.output import console, printed_as_json, say

if TYPE_CHECKING:
    from loop.service.server import Serving


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 takes a free one."
)
@click.option(
    "--token-file",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Holds the token, and is made if missing. Default: EQLOOP_TOKEN, else a file in your data folder.",
)
@shared_options
def serve(host: str, port: int, token_file: Path | None) -> None:
    """Serve the campaigns over HTTP, and iterate when rows arrive."""
    from loop.service import server

    server.serve(given("db"), given("campaign"), host, port, token_file, _announce)


def _announce(serving: Serving) -> None:
    if not printed_as_json(serving):
        lines = (
            f"Serving {serving.db} at {serving.url}. Ctrl-C stops it.",
            f"Routes: {serving.url}/docs",
            f"The token is in {serving.token_file or 'EQLOOP_TOKEN'}",
        )
        console().print("\n".join(lines), soft_wrap=True)
        if not serving.loopback:
            say(
                "Other machines can connect, and plain HTTP shows them the token. Put TLS in front.", "yellow"
            )
