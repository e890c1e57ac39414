"""Lists in messages."""

from collections.abc import Sequence

LISTED = 8


def listed(noun: str, items: Sequence[object], total: int | None = None) -> str:
    """Such as "lines 2, 5, 9 and 40 more"."""
    total = len(items) if total is None else total
    more = f" and {total - LISTED:,} more" if total > LISTED else ""
    return f"{noun}{'s' * (total != 1)} {', '.join(map(str, items[:LISTED]))}{more}"
