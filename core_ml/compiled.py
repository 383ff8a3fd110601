"""How hot loops are compiled, and spread over threads when the work is large."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import joblib
import numba
from threadpoolctl import LibController, ThreadpoolController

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


def inner_kernel(function: Function) -> Function:
    """A ``simd_kernel`` that creates no array, and so is spared the cost of counting references."""
    return kernel(function, fastmath={"reassoc", "contract"}, _nrt=False, forceinline=True)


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

    with one_blas_thread(), ThreadPoolExecutor(n_threads) as pool:
        helpers = [pool.submit(take_slices) for _ in range(n_threads - 1)]
        take_slices()
        for helper in helpers:
            helper.result()
    return [results[piece] for piece in range(n_slices)]


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep matrix products on the thread that calls them, where theirs would only compete with ours.

    Only a caller that lowered a limit restores it, so calls may nest and overlap.
    """
    lowered = [(blas, count) for blas in _blas_libraries() if (count := blas.get_num_threads()) > 1]
    try:
        for blas, _ in lowered:
            blas.set_num_threads(1)
        yield
    finally:
        for blas, count in lowered:
            blas.set_num_threads(count)


def _next_or_none(waiting: deque[int]) -> int | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


@cache
def _n_cores() -> int:
    """``NUMBA_NUM_THREADS`` lowers it. joblib sets that in its workers, so that they share the cores."""
    return min(joblib.cpu_count(), numba.config.NUMBA_NUM_THREADS)


@cache
def _blas_libraries() -> list[LibController]:
    return ThreadpoolController().select(user_api="blas").lib_controllers
