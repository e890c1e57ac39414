"""The notes that the command line prints on stderr, gathered for the caller whom they concern."""

from __future__ import annotations

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from loop.campaign.access import log

HEADER = "eqloop-notes"
MAX_HEADER_BYTES = 3000  # Proxies refuse a reply whose headers pass 4 kB.
LONGEST_NOTE = 400

_notes: ContextVar[list[str]] = ContextVar("notes")


class _Collector(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.name == log.name:
            _notes.get([]).append(record.getMessage())


log.addHandler(_Collector(logging.WARNING))


@contextmanager
def collected_notes() -> Iterator[list[str]]:
    notes: list[str] = []
    mark = _notes.set(notes)
    try:
        yield notes
    finally:
        _notes.reset(mark)


def as_header(notes: list[str]) -> bytes:
    """The first that fit, as a JSON list in ASCII: users' text can neither end the header nor add one."""
    shown = [note[:LONGEST_NOTE] for note in dict.fromkeys(notes)]
    while len(header := json.dumps(shown).replace("\x7f", "\\u007f")) > MAX_HEADER_BYTES:
        shown.pop()
    return header.encode()
