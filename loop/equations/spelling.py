"""Suggestions for a misspelled name."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches

from loop.errors import EqloopError


class UnknownNameError(EqloopError, ValueError):
    """A word is none of those that are allowed in its place."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence that names the nearest known word, with a leading space; empty if none is near."""
    folded = {name.casefold(): name for name in known}
    near = get_close_matches(word.casefold(), folded, n=1)
    return f" Did you mean '{folded[near[0]]}'?" if near else ""


def require(word: str, known: Collection[str], what: str) -> str:
    if word not in known:
        listed = f" Choose from {', '.join(known)}." if known else ""
        raise UnknownNameError(f"'{word}' is not {what}.{did_you_mean(word, known) or listed}")
    return word
