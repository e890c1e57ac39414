"""The kinds of value that a spec holds."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from loop.equations.spelling import require
from loop.tables.labels import system_label

MAX_TEXT = 200  # characters in a name, header or unit


def not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"it must be a number, not {str(value).lower()}")
    return value


def one_of(known: Collection[str]) -> AfterValidator:
    return AfterValidator(lambda word: require(word, known, "a choice here"))


def _identifier(name: str) -> str:
    if not name.isidentifier():
        raise ValueError(
            f"'{name}' cannot stand in an equation. Choose a name of letters, digits and _ that starts "
            f'with a letter, and give the header of your files as column = "{name}"'
        )
    return name


def _pair(value: Any) -> Any:
    if isinstance(value, str) or not isinstance(value, Collection) or len(value) != 2:
        raise ValueError(f"it must be two numbers, [low, high], with decimal points; not {value!r}")
    return value


def _rising(ends: tuple[float, float]) -> tuple[float, float]:
    if not ends[0] < ends[1]:
        raise ValueError(f"it must be [low, high] with low below high, not [{ends[0]:g}, {ends[1]:g}]")
    return ends


def _label(name: Any) -> Any:
    return system_label(name) if isinstance(name, str | int | float) else name


def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"it has '{repeated[0]}' twice. Remove one")
    return names


Limit = Annotated[float, BeforeValidator(not_boolean)]
Number = Annotated[Limit, Field(allow_inf_nan=False)]
Positive = Annotated[Number, Field(gt=0)]
Whole = Annotated[int, BeforeValidator(not_boolean)]
Text = Annotated[str, Field(min_length=1, max_length=MAX_TEXT, pattern=r"^[^\x00]*$")]
Unit = Annotated[Text | None, BeforeValidator(lambda unit: None if unit == "" else unit)]
Name = Annotated[Text, AfterValidator(_identifier)]
Range = Annotated[tuple[Number, Number], BeforeValidator(_pair), AfterValidator(_rising)]
Bounds = Annotated[tuple[Limit, Limit], BeforeValidator(_pair), AfterValidator(_rising)]
Label = Annotated[Text, BeforeValidator(_label)]
DISTINCT = AfterValidator(_distinct)
