"""How kernels are compiled. Numba caches each entry point on disk, keyed by its own file alone."""

from typing import Any

import numba
import numpy as np

njit: Any = numba.njit  # its annotations lack the options for inner functions

# Sums may be reordered so that loops vectorise, but NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz"},
    "no_cfunc_wrapper": True,
}

entry = njit(cache=True, nogil=True, **_OPTIONS)  # called from Python
allocating = njit(no_cpython_wrapper=True, **_OPTIONS)  # called from other kernels
# The same for one that makes no array: without reference counts it compiles and runs faster.
kernel = njit(no_cpython_wrapper=True, _nrt=False, **_OPTIONS)
# For one with few callers: each compiled function optimises all that it calls over again.
pasted = njit(inline="always", **_OPTIONS)
# Arithmetic whose order matters, copied into each loop that calls it.
inlined = njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS | {"fastmath": {"contract"}})


def flags(*values: int) -> tuple[Any, ...]:
    """As NumPy scalars: Numba compiles a function anew for each plain constant that is passed to it."""
    return tuple(np.array(values))
