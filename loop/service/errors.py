"""What a caller is told when a call fails: one message, under a status that says whether to retry."""

from __future__ import annotations

from dataclasses import dataclass

from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import ValidationError
from starlette.exceptions import HTTPException

from loop.campaign.access import NotFoundError, UnreachableError
from loop.errors import CampaignError, EqloopError

STOPPING = "The service is stopping. Try again when it is back."
UNEXPECTED = "eqloop failed unexpectedly. The service's log has the details."


class ServiceError(EqloopError):
    """The service cannot start, or refuses a call."""

    def __init__(self, message: str, status: int = 422) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Failure:
    error: str


def refusal(error: Exception) -> JSONResponse:
    headers: dict[str, str] = {}
    match error:
        case ServiceError():
            status, message = error.status, str(error)
        case NotFoundError():
            status, message = 404, str(error)
        case UnreachableError():
            status, message = 503, str(error)
        case EqloopError():
            status, message = 409 if isinstance(error, CampaignError) else 422, str(error)
        case RequestValidationError() | ValidationError():
            status, message = 422, _explain(error)
        case HTTPException():
            status, message = error.status_code, f"{error.detail.rstrip('.')}. /docs describes the routes."
            headers.update(error.headers or {})
        case _:
            status, message = 500, UNEXPECTED
    headers |= {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "2"}}.get(status, {})
    # The message may quote text that is not valid Unicode.
    return JSONResponse({"error": message.encode(errors="replace").decode()}, status, headers)


def _explain(invalid: RequestValidationError | ValidationError) -> str:
    """Without the value that was given, which may be large or secret."""
    error = invalid.errors()[0]
    place = ".".join(map(str, error["loc"]))[:100]
    if error["type"] == "extra_forbidden":
        return f"{place} is not an option of this route. /docs lists them."
    if place == "body" or error["type"] == "json_invalid":
        return "The body must be a JSON object, sent with Content-Type: application/json. See /docs."
    return f"{place}: {error['msg']}."
