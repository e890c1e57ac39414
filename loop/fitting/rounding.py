"""The least noise that readings can have, given the digits that they were written with."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from loop.fitting.measurements import Floats

MAX_DIGITS = 12
SAMPLE = 2000
FEWEST_COARSE = 3  # Fewer large readings may end in zeros by chance.


@dataclass(frozen=True)
class Rounding:
    finest: float = 0.0  # the standard deviation that the finest digit implies
    digits: int | None = None  # where readings keep so many significant digits, not so many decimals

    @classmethod
    def of(cls, y: Floats, noise: str) -> Rounding:
        """Noise that is said to be constant means plain least squares, so there one floor serves all rows."""
        sizes = np.abs(y[y != 0][:SAMPLE])
        if not len(sizes) or not (finest := _finest_digit(sizes)):
            return cls()
        decades = _decade(sizes)
        needed = (d for d in range(1, MAX_DIGITS + 1) if _are_whole(sizes / decades * 10.0 ** (d - 1)))
        rounding = cls(finest / math.sqrt(12), next(needed, None))
        coarse = np.unique(sizes[rounding.at(sizes) > 2 * rounding.finest])
        return rounding if len(coarse) >= FEWEST_COARSE and noise != "constant" else cls(rounding.finest)

    def at(self, y: Floats) -> Floats:
        """Each reading's standard deviation."""
        if self.digits is None:
            return np.full(len(y), self.finest)
        return np.maximum(_decade(np.abs(y)) * 10.0 ** (1 - self.digits) / math.sqrt(12), self.finest)


def _decade(sizes: Floats) -> Floats:
    return 10.0 ** np.floor(np.log10(np.maximum(sizes, 1e-300)))


def _are_whole(counts: Floats) -> bool:
    return bool((np.abs(counts - np.round(counts)) <= 1e-14 * counts).all())


def _finest_digit(sizes: Floats) -> float:
    top = math.floor(math.log10(sizes.min()))
    with np.errstate(over="ignore", invalid="ignore"):
        digits = 10.0 ** np.arange(top, max(top - MAX_DIGITS, -300), -1)
        return next((float(digit) for digit in digits if _are_whole(sizes / digit)), 0.0)
