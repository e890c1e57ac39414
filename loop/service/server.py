"""Listening, and ending cleanly."""

from __future__ import annotations

import asyncio
import logging
import os
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path

import uvicorn

# Loaded now: the first calls would wait for them, and two threads may not import a package safely at once.
import loop.campaign.ingestion
import loop.campaign.prediction  # noqa: F401
from loop.campaign.access import Location, open_store
from loop.service.app import create_app
from loop.service.errors import ServiceError
from loop.service.service import Service
from loop.service.token import find_token
from loop.service.worker import Worker

GRACE_SECONDS = 8  # for calls that are under way when it is told to stop; Docker kills after 10

log = logging.getLogger("eqloop.service")


@dataclass(frozen=True)
class Serving:
    url: str
    db: str  # without its password
    token_file: str | None  # None if the token is EQLOOP_TOKEN
    loopback: bool


class _Server(uvicorn.Server):
    service: Service

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await asyncio.to_thread(self.service.stop)  # First, so that calls that wait for a search end at once.
        await super().shutdown(sockets)


def serve(
    db: Location,
    only: str | None,
    host: str,
    port: int,
    token_file: Path | None,
    announce: Callable[[Serving], None],
) -> None:
    """Serves the store, or its campaign `only`, until SIGTERM or Ctrl-C. A missing store is created."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Uvicorn raises the signal again as it ends.
    with _listen(host, port) as listener, suppress(KeyboardInterrupt):
        service = Service(open_store(db, create=only is None), Worker(), only)
        if only:
            service.access(only)
        token = find_token(service.database.address, token_file)
        _log_to_stderr()
        config = uvicorn.Config(
            create_app(service, token),
            ws="none",
            log_config=None,
            access_log=False,  # It would show URLs. The guard logs each call.
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
        server = _Server(config)
        server.service = service
        host, port = listener.getsockname()[:2]
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        where = str(token.file) if token.file else None
        try:
            service.start()
            announce(Serving(url, str(service.database.address), where, ip_address(host).is_loopback))
            server.run([listener])
        finally:
            service.stop()


def _listen(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        cause = os.strerror(number) if (number := getattr(error, "errno", 0)) > 0 else "No such host"
        raise ServiceError(
            f"Cannot listen on {host}:{port}: {cause}. Choose another --host or --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Else each reply waits 40 ms for an ACK.
    return listener


def _log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
