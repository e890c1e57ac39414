"""Bytes to text."""

import math


def decode(raw: bytes) -> str | None:
    """The text of a UTF-8, UTF-16 or Windows file, with Unix line ends; None if it is none of these."""
    from charset_normalizer import from_bytes  # Not above: `status` imports this module.

    # With no sample to judge by, it takes what decodes. It would mistake °, ± and Δ for a wrong encoding.
    match = from_bytes(
        raw,
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        preemptive_behaviour=False,
    ).best()
    return None if match is None else str(match).replace("\r\n", "\n").replace("\r", "\n")
