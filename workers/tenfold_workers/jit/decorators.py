"""How every kernel is compiled."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numba import njit

from tenfold_workers.jit.cache import KernelCache

signed = cast(Callable[[Any], int], np.int64)
unsigned = cast(Callable[[Any], int], np.uint64)
"""An unsigned index spares Numba's check for counting from the end."""

# Left unset, `fastmath` is that of the first caller to be compiled, and results would depend on it.
_COMMON = {"error_model": "numpy", "no_cfunc_wrapper": True, "fastmath": False}
_OPTIONS = _COMMON | {"nogil": True}
_STEP_OPTIONS = _COMMON | {"forceinline": True, "_nrt": False, "no_cpython_wrapper": True}
_REORDERING = {"fastmath": {"reassoc", "contract", "nsz"}}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Cached on disk, and free of the GIL so that threads and cancelling work."""
    return _cached(function, **_OPTIONS)


def summing_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel whose sums may be vectorised. Their order is still fixed for one kind of CPU."""
    return _cached(function, **(_OPTIONS | _REORDERING))


def step[Function: Callable[..., Any]](function: Function) -> Function:
    """Part of a kernel: inlined, and free of reference counting, so it can neither allocate nor
    give an array to a kernel.
    """
    return cast(Function, njit(**_STEP_OPTIONS)(function))


def outline[Function: Callable[..., Any]](function: Function) -> Function:
    """A step that mostly calls other steps. Pasting it into its one caller spares compiling all
    that it calls once more.
    """
    return cast(Function, njit(inline="always")(function))


def preallocated_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel that is given all the memory it needs, and so counts no references."""
    return _cached(function, _nrt=False, **_OPTIONS)


def summing_step[Function: Callable[..., Any]](function: Function) -> Function:
    """A step whose arithmetic may be reordered and fused, whatever kernel it is part of."""
    return cast(Function, njit(**(_STEP_OPTIONS | _REORDERING))(function))


def _cached[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    dispatcher = njit(**options)(function)
    dispatcher._cache = KernelCache(function, options)
    return cast(Function, dispatcher)
