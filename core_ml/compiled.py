"""How hot loops are compiled, and spread over threads when the work is large."""

import math
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

import joblib
import numba
from threadpoolctl import ThreadpoolController

Function = TypeVar("Function", bound=Callable[..., Any])
Result = TypeVar("Result")

# Starting a thread costs about as much as this many arithmetic operations.
WORK_PER_THREAD = 2_000_000
# This many take a fraction of a second, however slow their kind.
WORK_PER_SLICE = 200_000_000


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
    """Call ``task(start, stop)`` on slices of ``range(n_items)``, on threads if ``work`` pays for them.

    Results come in the order of the slices. Large work is cut into more slices than threads, so that Ctrl-C
    is answered between them. The threads live for this call only, so a forked process inherits none.
    """
    n_threads = min(int(work // WORK_PER_THREAD), n_items)
    if n_threads <= 1:
        return [task(0, n_items)]
    n_threads = min(n_threads, _n_cores())
    n_slices = min(n_threads * math.ceil(work / n_threads / WORK_PER_SLICE), n_items)
    waiting = deque(range(n_slices))
    results: dict[int, Result] = {}

    def take_slices() -> None:
        try:
            while (piece := _next_or_none(waiting)) is not None:
                results[piece] = task(n_items * piece // n_slices, n_items * (piece + 1) // n_slices)
        finally:
            waiting.clear()

    # Our threads fill the cores, so matrix products inside them must not start more.
    with _blas().limit(limits=1), ThreadPoolExecutor(n_threads) as pool:
        helpers = [pool.submit(take_slices) for _ in range(n_threads - 1)]
        take_slices()
        for helper in helpers:
            helper.result()
    return [results[piece] for piece in range(n_slices)]


def _next_or_none(waiting: deque[int]) -> int | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


_n_cores = cache(joblib.cpu_count)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
