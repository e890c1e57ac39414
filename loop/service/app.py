"""The routes, the guard and the OpenAPI description, as one application."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import Any

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse, Response
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from pydantic import ValidationError
from starlette.exceptions import HTTPException

from loop.errors import EqloopError
from loop.service.errors import Failure, refusal
from loop.service.guard import Guard
from loop.service.routes import export, measurements, models, overview, requests
from loop.service.service import Service
from loop.service.token import Token

DESCRIPTION = """Each route answers with the JSON that the command of its name prints under `--json`.

Press **Authorize** and paste the token from the file that `eqloop serve` named."""


def create_app(service: Service, token: Token) -> FastAPI:
    app = FastAPIOffline(  # Its docs page loads no script from another host, which would see the token.
        title="eqloop",
        version=version("eqloop"),
        description=DESCRIPTION,
        redoc_url=None,
        static_url="/docs-assets",
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service = service
    bearer = Depends(HTTPBearer(auto_error=False))  # For the description alone: the guard checks it.
    failures: dict[int | str, dict[str, Any]] = {
        "4XX": {"model": Failure, "description": "Refused. Nothing was changed."},
        "5XX": {"model": Failure, "description": "Failed. It is safe to retry."},
    }
    for group in (overview, measurements, requests, models, export):
        app.include_router(group.router, dependencies=[bearer], responses=failures)
    app.add_route("/", lambda _request: RedirectResponse("docs"), include_in_schema=False)
    for kind in (EqloopError, HTTPException, RequestValidationError, ValidationError):
        app.add_exception_handler(kind, _refuse)
    app.add_middleware(Guard, token=token)
    app.openapi = partial(_described, app.openapi)  # type: ignore[method-assign]
    return app


async def _refuse(_request: Request, error: Exception) -> Response:
    return refusal(error)


def _described(generate: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """A request's JSON has its `points`, which are no field of the class."""
    description = generate()
    points = {
        "type": "array",
        "items": {"type": "object"},
        "description": "The runs that remain, as settings.",
    }
    description["components"]["schemas"]["Request"]["properties"]["points"] = points
    return description
