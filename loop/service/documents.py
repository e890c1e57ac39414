"""JSON as callers send it."""

from __future__ import annotations

import json
import re
from typing import Any

from loop.service.errors import ServiceError
from loop.tables.encoding import decode
from loop.tables.records import unique_keys

MAX_NESTING = 20
_LEAD = rb"[\xef\xbb\xbf\xfe\xff\0\s]*"  # byte order marks, and white space in UTF-8 or UTF-16
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))


def check_nesting(raw: bytes) -> None:
    """Refuses JSON past the limit without parsing it, which is what the limit guards."""
    if not re.match(_LEAD + rb"[\[{]", raw):
        return
    unescaped = raw.replace(b"\0", b"").replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = unescaped.translate(bytes.maketrans(b"{}", b"[]"), _NOT_STRUCTURE)
    brackets = b"".join(marks.replace(b'""', b"").split(b'"')[::2])  # those outside strings
    for _ in range(MAX_NESTING):
        brackets = brackets.replace(b"[]", b"")  # the innermost level
    if b"[]" in brackets or brackets.count(b"[") > MAX_NESTING:
        raise ServiceError(f"The JSON is nested more than {MAX_NESTING} deep. Send a list of rows.")


def json_object(raw: bytes) -> dict[str, Any] | None:
    """None unless it starts as one. Raises ValueError if it does not go on so."""
    text = decode(raw) if re.match(_LEAD + rb"\{", raw) else None
    return None if text is None else json.loads(text, object_pairs_hook=unique_keys)
