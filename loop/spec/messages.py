"""Pydantic's errors, in the words of the spec's own file."""

import re
import reprlib
from collections.abc import Mapping
from typing import Any

_LEAST = "A spec needs a name, a [target] with its name, and at least one [variables.NAME]"
_EXPECTED = {
    "model_type": "a section with keys of its own",
    "dict_type": "a section with keys of its own",
    "tuple_type": "a list in [square brackets]",
    "string_type": "text in quotes",
    "string_pattern_mismatch": "text without control characters",
    **dict.fromkeys(("float_type", "float_parsing"), "a number"),
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float"), "a whole number"),
    **dict.fromkeys(("bool_type", "bool_parsing"), "true or false"),
}


def explain(error: Mapping[str, Any]) -> str:
    steps = (f"[{step + 1}]" if isinstance(step, int) else f".{step}" for step in error["loc"])
    place = "".join(steps).removeprefix(".").removesuffix(".[key]")
    kind, given = error["type"], reprlib.repr(error["input"])
    if kind == "missing":
        least = "Each needs an equation" if place.startswith("hypotheses") else _LEAST
        least = "It is the header that tells each row's system" if place == "systems.column" else least
        return f"{place} is missing. {least}."
    if kind == "value_error":
        cause = str(error["ctx"]["error"])
    elif place == "hypotheses" and kind == "tuple_type":
        cause = "start each one with [[hypotheses]], in double brackets"
    elif kind in _EXPECTED:
        cause = f"it must be {_EXPECTED[kind]}" + ("" if place.startswith("tracking") else f", not {given}")
    else:
        cause = re.sub(r"^\w+ should", "it must", error["msg"]).replace(" after validation", "")
    return f"{place}{': ' * bool(place)}{cause}{'' if cause.endswith(('.', '?')) else '.'}"
