"""How hot loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function, **options: Any) -> Function:
    """Compile ``function`` with numba: without the GIL, and cached on disk if anywhere is writable.

    Kernels check no index. Their callers do, once, before the call. A kernel gives Python numbers or one
    array, never a named tuple or a tuple of arrays: numba crashes if Ctrl-C comes while it builds those.
    """
    options = {"nogil": True, "error_model": "numpy", **options}
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:
        return numba.njit(function, **options)


# numba's own inline="always" has compiled nested loops wrongly, so the pasting is left to LLVM.
INLINED = {"forceinline": True, "_nrt": False, "error_model": "numpy"}


def inlined(function: Function) -> Function:
    """A small ``kernel`` that is pasted into its callers.

    It counts no references to arrays, so it may neither allocate one nor return one.
    """
    return kernel(function, **INLINED)
