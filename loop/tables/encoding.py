"""Bytes to text."""

from charset_normalizer import from_bytes


def decode(raw: bytes) -> str | None:
    """The text of a UTF-8, UTF-16 or Windows file, with Unix line ends; None if it is none of these."""
    match = from_bytes(
        raw, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0, preemptive_behaviour=False
    ).best()
    if match is None or "\0" in str(match)[:8]:
        return None
    return str(match).replace("\r\n", "\n").replace("\r", "\n").replace("\0", " ")
