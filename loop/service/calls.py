"""What the routes share: the options of every call, its idempotency key, and the form of a reply."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Header, Request, Response
from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import to_json as json_bytes

from loop.campaign.results import to_json
from loop.campaign.retries import Receipt, Reply
from loop.service.errors import ServiceError
from loop.service.service import Service
from store.campaigns import LARGEST_ID

Id = Annotated[int, Field(ge=1, le=LARGEST_ID)]
Text = Annotated[str, Field(max_length=2000, pattern=r"^[^\x00]*$")]  # Postgres stores no NUL.


class Strict(BaseModel):
    """An unknown key is refused: a misspelt dry_run must not store the rows."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class Options(Strict):
    campaign: Text | None = Field(None, description="Needed where the store holds several.")


@dataclass(frozen=True)
class IdempotencyKey:
    key: Annotated[
        str | None,
        Header(
            alias="Idempotency-Key",
            pattern=r"^[ -~]{1,255}$",
            description="Any text that is new for each call. A retry with it gets the first reply.",
        ),
    ] = None

    def receipt(self, *asked: Any, contents: Sequence[bytes] = ()) -> Receipt | None:
        """Of what was asked, not how: a retry may spell it in another order or with another boundary."""
        if self.key is None:
            return None
        digests = [hashlib.sha256(content).hexdigest() for content in contents]
        text = json.dumps([asked, digests], default=lambda options: options.model_dump(exclude={"campaign"}))
        return Receipt(self.key, hashlib.sha256(text.encode()).hexdigest())

    def require_for(self, **options: bool) -> None:
        """Options that act anew each time cannot be retried safely without a key."""
        for name, chosen in options.items():
            if chosen and self.key is None:
                raise ServiceError(
                    f"{name} needs the header Idempotency-Key, or a retry would do it twice. Send any text "
                    "that is new for this call, such as a UUID, and the same with each retry.",
                    400,
                )


async def _service(request: Request) -> Service:
    return request.app.state.service


Served = Annotated[Service, Depends(_service)]
Key = Annotated[IdempotencyKey, Depends()]


def as_json(result: Any) -> Response:
    """What the command prints under --json."""
    reply = result if isinstance(result, Reply) else Reply(to_json(result))
    headers = {"Idempotent-Replayed": "true"} if reply.replayed else None
    return Response(json_bytes(reply.content), headers=headers, media_type="application/json")


def as_file(content: str | bytes, media_type: str, name: str) -> Response:
    """`name` is of our own making, never a user's text."""
    headers = {"Content-Disposition": f'attachment; filename="{name}"', "X-Content-Type-Options": "nosniff"}
    return Response(content, headers=headers, media_type=media_type)
