"""Bytes to text."""

import math

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def decode(raw: bytes) -> str | None:
    """The text of a UTF-8, UTF-16 or Windows file, with Unix line ends; None if it is none of these."""
    from charset_normalizer import from_bytes  # Not above: `status` imports this module.

    # No text is too odd to accept. Windows text comes last, because valid UTF-8 is nearly always valid there.
    matches = from_bytes(raw, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if match is None or "\0" in (text := str(match))[:8]:
        return None
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", " ")
