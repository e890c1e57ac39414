"""How kernels are compiled, and kept on disk."""

import logging
import zlib
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

njit: Any = numba.njit  # its annotations lack the options for inner functions

# Sums may be reordered so that loops vectorise, but NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz"},
    "no_cfunc_wrapper": True,
}

allocating = njit(no_cpython_wrapper=True, **_OPTIONS)  # called from other kernels
# The same for one that makes no array: without reference counts it compiles and runs faster.
kernel = njit(no_cpython_wrapper=True, _nrt=False, **_OPTIONS)
# For one with few callers: each compiled function optimises all that it calls over again.
pasted = njit(inline="always", **_OPTIONS)
# Arithmetic whose order matters, copied into each loop that calls it.
inlined = njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS | {"fastmath": {"contract"}})


def entry(function: Function) -> Any:
    """A kernel that is called from Python."""
    # Numba renews a cache when the kernel's own file changes, but not when one that it draws on does.
    sources = b"".join(Path(name).read_bytes() for name in sorted(_files(function.__globals__, set())))
    function.__qualname__ += f"_{zlib.crc32(sources):x}"
    _notice.entries.add(function)
    try:
        return njit(cache=True, nogil=True, **_OPTIONS)(function)
    except RuntimeError:  # no folder can be written
        _notice.text = (
            "Compiling numerical routines, which takes up to 20 s. To do that only once, set NUMBA_CACHE_DIR "
            "to a folder that can be written."
        )
        return njit(nogil=True, **_OPTIONS)(function)


def flags(*values: int) -> tuple[Any, ...]:
    """As NumPy scalars: Numba compiles a function anew for each plain constant that is passed to it."""
    return tuple(np.array(values))


def _files(scope: dict[str, Any], found: set[str]) -> set[str]:
    """The module's file, and those of the kernels and tables of constants that it imports."""
    found.add(scope["__file__"])
    for value in scope.values():
        if isinstance(value, ModuleType) and value.__name__.startswith("loop."):
            found.add(vars(value)["__file__"])
        elif numba.extending.is_jitted(value) and value.py_func.__globals__["__file__"] not in found:
            _files(value.py_func.__globals__, found)
    return found


class _Notice(event.Listener):
    """Tells the user once, when a kernel is not on disk yet."""

    def __init__(self) -> None:
        self.text = "Compiling numerical routines, which takes up to 20 s. Each is compiled only once."
        self.entries: set[Callable[..., Any]] = set()

    def on_start(self, event: Any) -> None:
        if self.text and event.data["dispatcher"].py_func in self.entries:
            logging.getLogger("eqloop").warning(self.text)
            self.text = ""

    def on_end(self, event: Any) -> None:
        pass


_notice = _Notice()
event.register("numba:compile", _notice)
