"""What every call passes first: the token, then the limits on its body."""

from __future__ import annotations

import asyncio
import logging
import re

from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from loop.errors import EqloopError
from loop.service.documents import check_nesting
from loop.service.errors import STOPPING, ServiceError, refusal
from loop.service.notes import HEADER, as_header, collected_notes
from loop.service.token import Token

MAX_TABLE_BYTES = 100_000_000
MAX_OTHER_BYTES = 1_000_000
TABLE_ROUTES = ("/ingest", "/measurements", "/predict", "/propose", "/draft")
# The description of the routes, which is the same for every store. A browser cannot send the token.
PUBLIC = re.compile(r"/(docs|openapi\.json|docs-assets/[\w-]+\.\w+)?")

log = logging.getLogger("eqloop.service")


class Guard:
    def __init__(self, app: ASGIApp, token: Token) -> None:
        self.app, self.token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)

        async def reply(message: Message) -> None:
            if message["type"] == "http.response.start":
                if notes:
                    message["headers"] = [*message["headers"], (HEADER.encode(), as_header(notes))]
                # The route, not the URL, where a careless caller may have put the token.
                route = getattr(scope.get("route"), "path", "-")
                log.info("%s %s %s", scope["method"][:10], route, message["status"])
            await send(message)

        async def admitted() -> Message:
            return unread.pop() if unread else await receive()

        with collected_notes() as notes:
            try:
                unread = [{"type": "http.request", "body": await self._admit(Request(scope, receive))}]
                await self.app(scope, admitted, reply)
            except ClientDisconnect:
                log.info("A caller left before its body had arrived.")
            except asyncio.CancelledError:  # It was still under way when the time for ending ran out.
                await refusal(ServiceError(STOPPING, 503))(scope, receive, reply)
            except Exception as error:
                if not isinstance(error, EqloopError):
                    log.exception("A call failed unexpectedly.")
                await refusal(error)(scope, receive, reply)

    async def _admit(self, request: Request) -> bytes:
        path = request.scope["path"]
        if request.method == "GET" and PUBLIC.fullmatch(path):
            return b""
        if not self.token.admits(request.headers.get("Authorization", "")):
            raise ServiceError("Send the service's token in the header Authorization: Bearer TOKEN.", 401)
        limit = MAX_TABLE_BYTES if path in TABLE_ROUTES else MAX_OTHER_BYTES
        too_large = ServiceError(
            f"The body is over this route's limit of {limit:,} bytes. Send less at a time, or use the "
            "command line.",
            413,
        )
        if int(request.headers.get("Content-Length", 0)) > limit:
            raise too_large
        chunks, size = [], 0
        async for chunk in request.stream():  # A chunked body states no length.
            if (size := size + len(chunk)) > limit:
                raise too_large
            chunks.append(chunk)
        body = b"".join(chunks)
        check_nesting(body)
        return body
