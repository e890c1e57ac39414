"""A spec from its file."""

from __future__ import annotations

import os
import re
import tomllib
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from loop.errors import SpecError
from loop.spec.model import Spec
from loop.tables.encoding import decode

MAX_BYTES = 1_000_000
_DRAFTING = "To draft a spec from measurements, run `eqloop init --from FILE --target HEADER`."

# tomllib takes time and memory in the square of the length of a key such as a.b.c.
_DEEP_KEY = r"""(?:\.\s*(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')\s*){30}"""


def load_spec(source: Spec | Mapping[str, Any] | str | os.PathLike[str]) -> Spec:
    """The spec in a TOML file, or in a dict with the same content."""
    if isinstance(source, Spec):
        return source
    if isinstance(source, Mapping):
        return Spec.from_json(source)
    try:
        with Path(source).expanduser().open("rb") as file:
            return parse_spec(str(source), file.read(MAX_BYTES + 1))
    except OSError as error:
        raise SpecError(f"Cannot read {source}: {error.strerror}. {_DRAFTING}") from None


def parse_spec(label: str, raw: bytes) -> Spec:
    """The spec in the content of a TOML file. The label names it in messages."""
    return Spec.from_json(_content(label, raw), label)


def _content(label: str, raw: bytes) -> dict[str, Any]:
    if len(raw) > MAX_BYTES:
        raise SpecError(f"{label} is over the limit of {MAX_BYTES:,} bytes for a spec. Is it the data?")
    text = decode(raw)
    if text is None:
        raise SpecError(f"{label} is not text. Save the spec as plain text in UTF-8. {_DRAFTING}")
    too_deep = SpecError(f"{label} has lists or tables nested too deeply to be a spec.")
    if re.search(_DEEP_KEY, text):
        raise too_deep
    text = unicodedata.normalize("NFC", text).replace("\xa0", " ")  # as pasted from a page
    try:
        # TOML would want quotes around a name such as Température.
        return tomllib.loads(re.sub(r"(?m)^(\[variables\.)(\w+)\]", r'\1"\2"]', text))
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise SpecError(
            f"{label} is not valid TOML: {error}. Put text, and keys with accents, in straight quotes, "
            "write decimals as 0.5, and give each key and section once."
        ) from None
