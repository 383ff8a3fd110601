"""How hot loops are compiled, and spread over threads when the work is large."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any, TypeVar

import joblib
import numba

Function = TypeVar("Function", bound=Callable[..., Any])
Result = TypeVar("Result")

# Starting a thread costs about as much as this many arithmetic operations.
WORK_PER_THREAD = 2_000_000


def kernel(function: Function, **options: Any) -> Function:
    """Compile ``function`` with numba: without the GIL, and cached on disk if anywhere is writable."""
    options = {"nogil": True, "error_model": "numpy", **options}
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:
        return numba.njit(function, **options)


def simd_kernel(function: Function) -> Function:
    """A ``kernel`` that may reorder its sums, so that they vectorise. Infinities and NaN stay exact."""
    return kernel(function, fastmath={"reassoc", "contract"})


def in_slices(task: Callable[[int, int], Result], n_items: int, work: float) -> list[Result]:
    """Call ``task(start, stop)`` on slices of ``range(n_items)``, on several threads if ``work`` pays for them.

    The threads live for this call only, so a forked process inherits none.
    """
    n_threads = min(int(work // WORK_PER_THREAD), n_items)
    if n_threads > 1:
        n_threads = min(n_threads, joblib.cpu_count())
    if n_threads <= 1:
        return [task(0, n_items)]
    first, *rest = pairwise(n_items * thread // n_threads for thread in range(n_threads + 1))
    with ThreadPoolExecutor(len(rest)) as pool:
        others = [pool.submit(task, *bounds) for bounds in rest]
        return [task(*first), *(other.result() for other in others)]
