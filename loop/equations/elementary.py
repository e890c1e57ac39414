"""exp, log and sin as branch-free arithmetic, good to about two units in the last place.

A loop that calls the C library's versions handles one row at a time. With these, the compiler
handles four or eight, and they are most of what a fit spends.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from loop.equations.compiling import inlined

# Each constant is split, so that a multiple of its first part is exact (Cody and Waite).
_LN2, _LN2_REST = 0.693147180369123816490, 1.90821492927058770002e-10
_PI, _PI_REST, _PI_LAST = 3.141592651605606, 1.9841871479187034e-09, 1.1442377452219664e-17
# Taylor coefficients, highest power first.
_EXP = tuple(1 / math.factorial(k) for k in range(13, -1, -1))
_ATANH = tuple(1 / k for k in range(21, 0, -2))
_SIN = tuple((-1) ** (k // 2) / math.factorial(k) for k in range(21, 0, -2))


def _reinterpret(source: Any, target: Any) -> Any:
    @intrinsic
    def cast(context: Any, value: Any) -> Any:
        return target(source), lambda context, builder, _, args: builder.bitcast(
            args[0], context.get_value_type(target)
        )

    return cast


_bits, _number = _reinterpret(types.float64, types.int64), _reinterpret(types.int64, types.float64)


@inlined
def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    total = 0.0
    for coefficient in coefficients:
        total = total * x + coefficient
    return total


@inlined
def exp(x: float) -> float:
    clipped = 710.0 if x > 710 else x if x > -746 else -746.0
    twos = np.rint(clipped * (1 / math.log(2)))
    value = _polynomial(_EXP, clipped - twos * _LN2 - twos * _LN2_REST)
    half = np.int64(np.int32(twos) >> 1)  # scaling in two steps reaches the largest and smallest numbers
    value = value * _number((half + 1023) << 52) * _number((np.int32(twos) - half + 1023) << 52)
    return value if x == x else x


@inlined
def log(x: float) -> float:
    tiny = x < 1e-300
    bits = _bits(x * 2.0**100 if tiny else x)
    twos = (bits - _bits(math.sqrt(0.5))) >> 52
    mantissa = _number(bits - (twos << 52))
    ratio = (mantissa - 1) / (mantissa + 1)
    scale = np.float64(np.int32(twos)) - (100.0 if tiny else 0.0)
    value = scale * _LN2 + (2 * ratio * _polynomial(_ATANH, ratio * ratio) + scale * _LN2_REST)
    return value if 0 < x < np.inf else -np.inf if x == 0 else np.nan if x < 0 else x


@inlined
def sine(x: float, shift: float) -> float:
    """sin(x + shift·π), for a shift of 0, ½ or 1. Undefined beyond 10¹⁵, where x has no digits left."""
    turns = np.rint(x * (1 / math.pi) + shift)
    reduced = x - (turns - shift) * _PI - (turns - shift) * _PI_REST - (turns - shift) * _PI_LAST
    value = reduced * _polynomial(_SIN, reduced * reduced)
    return (value if np.rint(turns / 2) * 2 == turns else -value) if abs(x) < 1e15 else np.nan
