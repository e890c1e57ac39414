"""The tables in a call's body. Each becomes an Upload, so nothing that a caller sends is taken for a path."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeVar

from fastapi import Depends, Request
from pydantic import Field

from loop.service.calls import Options, Text
from loop.service.documents import check_nesting, json_object
from loop.service.errors import ServiceError
from loop.tables.sources import Upload

MAX_FILES = 100
LABEL = "upload"


class Reading(Options):
    where: Text | None = Field(None, description="Keep the rows that meet it, such as T < 400.")
    sheet: Text | None = Field(None, description="Which sheet of a workbook: a name, a number or all.")
    table: Text | None = Field(None, description="Which of several stacked tables: a number or all.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark, where it is unclear.")

    @property
    def reading(self) -> dict[str, Any]:
        return self.model_dump(include=set(Reading.model_fields) - set(Options.model_fields))


Chosen = TypeVar("Chosen", bound=Options)


@dataclass(frozen=True)
class Tables:
    parts: dict[str, list[Upload]]

    @property
    def contents(self) -> list[bytes]:
        return [upload.content for uploads in self.parts.values() for upload in uploads]

    def all(self, part: str) -> list[Upload]:
        if not self.parts[part]:
            raise ServiceError(f'The body has no {part}. Send a file, or JSON: [{{"x": 1, "y": 2}}, ...].')
        return self.parts[part]

    def one(self, part: str) -> Upload:
        if len(self.all(part)) > 1:
            raise ServiceError(f"Send one table as {part}, not {len(self.parts[part])}.")
        return self.parts[part][0]

    def optional(self, part: str) -> Upload | None:
        return self.one(part) if self.parts[part] else None


@dataclass(frozen=True)
class Body:
    raw: bytes
    form: list[tuple[str, Upload | str]] | None

    def unpack(self, options: Chosen, main: str, *others: str) -> tuple[Tables, Chosen]:
        """The tables by the names of the route's parts, and the options with those that the body adds.

        The body is the main table itself, a form with files, or a JSON object with the parts as keys.
        """
        parts: dict[str, list[Upload]] = {name: [] for name in (main, *others)}
        added = {}
        for name, value in self._entries(type(options), main) if self.form is None else self.form:
            if isinstance(value, Upload):
                if name not in (*parts, "file", "files"):
                    raise ServiceError(f"Send each file under one of these names: file, {', '.join(parts)}.")
                parts.get(name, parts[main]).append(value)
            elif name in parts and isinstance(value, list | dict):
                parts[name].append(Upload(name, json.dumps(value).encode()))
            elif name in (*parts, "file", "files") and value is not None:
                raise ServiceError(
                    f"{name} must be a list of rows or a file. The service opens no path or URL."
                )
            elif name not in parts:
                added[name] = value
        return Tables(parts), options.model_validate(options.model_dump() | added)

    def _entries(self, options: type[Options], main: str) -> list[tuple[str, Any]]:
        whole = [(main, Upload(LABEL, self.raw))] if self.raw else []
        try:
            content = json_object(self.raw)
        except ValueError:  # JSON lines, or a fault that the table reader will name
            content = None
        if content is None and self.raw.count(b",") > 2 and not re.search(rb"[\r\n\[{]", self.raw):
            raise ServiceError("The table is all on one line. With curl, send it by --data-binary, not -d.")
        if content is None:
            return whole
        is_part = main in content and not isinstance(content[main], int | float)  # else a variable's name
        if is_part or content.keys() <= options.model_fields.keys():
            return list(content.items())
        if stray := content.keys() & options.model_fields.keys():
            raise ServiceError(
                f'{min(stray)} could be an option or a column. Send {{"{main}": [...]}}, with any options '
                "beside it."
            )
        return whole


async def _read(request: Request) -> Body:
    if not request.headers.get("Content-Type", "").startswith("multipart/form-data"):
        return Body(await request.body(), None)
    entries: list[tuple[str, Upload | str]] = []
    async with request.form(max_files=MAX_FILES, max_fields=MAX_FILES) as form:
        for name, value in form.multi_items():
            if isinstance(value, str):
                entries.append((name, value))
            else:
                label = "".join(filter(str.isprintable, (value.filename or "")[:200]))
                check_nesting(content := await value.read())
                entries.append((name, Upload(label or name, content)))
    return Body(b"", entries)


Posted = Annotated[Body, Depends(_read)]


def described(*parts: str, required: bool = True) -> dict[str, Any]:
    """The OpenAPI entry of such a body."""
    rows = {"type": "array", "items": {"type": "object"}, "examples": [[{"x": 1.5, "y": 0.2}]]}
    file = {"type": "string", "format": "binary"}
    schemas = {
        "application/json": {"anyOf": [rows, {"type": "object", "properties": dict.fromkeys(parts, rows)}]},
        "multipart/form-data": {"type": "object", "properties": dict.fromkeys(parts, file)},
        "application/octet-stream": file,
    }
    content = {media_type: {"schema": schema} for media_type, schema in schemas.items()}
    return {"requestBody": {"required": required, "content": content}}
