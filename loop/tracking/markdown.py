"""Markdown for MLflow's descriptions, in which a user's text stays text."""

import re


def text(words: str) -> str:
    # Character references, as MLflow's renderer honours no backslash before < or &.
    return re.sub(r"[\\`*_\[\]<>&|~#]", lambda match: f"&#{ord(match[0])};", " ".join(words.split()))


def code(equation: str) -> str:
    """Equations hold identifiers and arithmetic only, so nothing in one can end the span."""
    return f"`{equation}`"
