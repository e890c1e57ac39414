"""From the unit that a file states to the unit of the spec."""

from __future__ import annotations

import re
import unicodedata
from functools import cache, lru_cache
from typing import Any

import numpy as np

from loop.fitting.measurements import Floats

_FACTOR = re.compile(r"[x×]?\s*(?:10\^|1e)\(?([-+]?\d{1,2})\)?[\s*]*")
_CAPITALISED = r"^(?!Mohms|Mbars)[A-Z][a-z]{4,}$|(?:Torr|Bar|Sec|Volt|Ohm|Watt)\b"  # Kelvin, but not Mbar
_POWER = r"\^\(?-?\d(?:\.\d+)?\)?(?![\d^])"


class UnitError(ValueError):
    """Says why two units cannot be converted."""


def _tidy(unit: str) -> str:
    unit = re.sub(r"[-⁻]?[⁰¹²³⁴⁵⁶⁷⁸⁹]+", r"^\g<0>", unit.replace("º", "°"))
    return unicodedata.normalize("NFKC", unit).replace("−", "-").replace("**", "^").strip()


def same_spelling(a: str, b: str) -> bool:
    return _tidy(a).split() == _tidy(b).split()


def bracketed(cell: str) -> str | None:
    """The unit in `[K]`, `(K)` or `Temperature (K)`, but not a part of one, as in `W/(m K)`."""
    parts = re.fullmatch(r"(?:[^\W\d][\w ]{2,})?(?:\[(.*)\]|\((.*)\))", cell)
    return (parts[1] or parts[2] or "-").strip() if parts else None


def is_known(unit: str) -> bool:
    return bool(unit.strip()) and convertible(unit, unit)


@cache
def _registry() -> Any:
    import pint  # Slow to load, so only when two units differ.

    return pint.UnitRegistry()


def _parse(unit: str) -> tuple[float, Any]:
    """A power of ten and pint's unit, from spellings such as `10^19 m-3` and `Pa.s`."""
    text, factor = _tidy(unit), 1.0
    if scaled := _FACTOR.match(text):
        text, factor = text[scaled.end() :], 10.0 ** int(scaled[1])
    text = re.sub(r"(?<=[^\W\d])(-?\d)(?!\w)", r"^\1", text)
    text = re.sub(r"[·⋅]|\.(?!\d)", "*", text).replace("° ", "°")
    text = re.sub(r"(?i)^deg(?:rees?)?\.? ?([cf])$", lambda scale: f"°{scale[1].upper()}", text)
    text = re.sub(_CAPITALISED, lambda word: word[0].lower(), re.sub(r"^oC$", "°C", text))
    text = "1" * text.startswith("/") + text
    # Pint evaluates arithmetic, which must stay small.
    if len(text) <= 60 and "^" not in re.sub(_POWER, "", text) and text.count("^") <= 4:
        try:
            return factor, _registry().parse_units(text)
        except Exception:  # Pint's parser raises many kinds, down to AssertionError.
            pass
    raise UnitError(f"'{unit}' is not a known unit")


def _pair(stated: str, wanted: str) -> tuple[float, Any, Any]:
    (numerator, old), (denominator, new) = _parse(stated), _parse(wanted)
    if old.is_compatible_with("K") and wanted in ("C", "F"):
        new = _parse(f"°{wanted}")[1]
    elif new.is_compatible_with("K") and stated in ("C", "F"):
        old = _parse(f"°{stated}")[1]
    if not old.is_compatible_with(new):
        raise UnitError("they measure different things")
    return numerator / denominator, old, new


@lru_cache(maxsize=1024)
def convertible(stated: str, wanted: str) -> bool:
    try:
        return bool(_pair(stated, wanted))
    except UnitError:
        return False


def convert(values: Floats, stated: str, wanted: str, *, difference: bool = False) -> Floats:
    """The values in the wanted unit. A difference, such as a standard deviation, ignores offsets."""
    recased = _tidy(stated) in (_tidy(wanted).lower(), _tidy(wanted).upper())
    alike = same_spelling(stated.lower(), wanted.lower())
    if same_spelling(stated, wanted) or (alike and not convertible(stated, wanted)):
        return values
    factor, old, new = _pair(stated, wanted)
    if old == new and factor == 1:
        return values
    if recased:
        raise UnitError("they differ only in letter case, which may be a slip or a factor of millions")
    registry = _registry()
    if registry.get_root_units(old)[1] != registry.get_root_units(new)[1]:
        # Pint counts an angle as a pure number, and would give 1 Hz as 1 rad/s.
        raise UnitError("only one of them counts an angle, so the factor may or may not include 2π")
    try:
        converted = registry.convert(values * factor, old, new)
        return _rounded(converted - registry.convert(0.0, old, new) if difference else converted)
    except TypeError as error:  # Pint's errors for units with an offset are TypeErrors.
        raise UnitError(str(error)) from None


def _rounded(values: Floats) -> Floats:
    """To 14 digits, so that 700 mA is the same float as 0.7 A."""
    with np.errstate(all="ignore"):
        digits = 13 - np.floor(np.log10(np.abs(values)))
        exact = (digits >= 0) & (digits <= 22)  # Only these powers of ten are floats.
        return np.where(exact, np.round(values * 10**digits) / 10**digits, values)
