"""Gaussian elimination that never subtracts (Grassmann, Taksar and Heyman, 1985).

Eliminating state ``k`` reroutes what went into it:

    rate[i, j] += rate[i, k] * rate[k, j] / pivot[k]        leak[i] += rate[i, k] * leak[k] / pivot[k]

and a pivot is the *sum* of its state's leak and remaining rates. Only positive numbers are added, so the
smallest probability keeps as many correct digits as the largest. Banded and dense matrices have their loops
here, others in `sparse_elimination`, and all give `Factors`.
"""

from contextlib import nullcontext

import numpy as np

from envs.compiled import inlined, kernel
from envs.markov.blas import dense_product, one_thread
from envs.markov.factors import Factors, flushed
from envs.markov.limits import check_size
from envs.markov.rates import Rates, as_csr

# Multiplications in one call of a kernel; between calls Python can answer Ctrl-C.
CHUNK = 200_000_000
DENSE_BLOCK = 96
# Products large enough for BLAS to start threads, yet so brief that waiting for a busy core outlasts them.
UNTHREADED_SIZES = range(500, 4_000)


def band_of(rates: Rates) -> tuple[np.ndarray, np.ndarray, float]:
    """The ``starts`` and ``middles`` of rows wide enough for all fill-in, and the multiplications to come."""
    starts, middles = np.empty(rates.indptr.size, np.int64), np.empty(rates.leaks.size, np.int64)
    return starts, middles, _measure_band(rates.indptr, rates.indices, starts, middles)


@kernel
def _measure_band(indptr: np.ndarray, indices: np.ndarray, starts: np.ndarray, middles: np.ndarray) -> float:
    starts[0] = last = 0
    work = 0.0
    for row in range(middles.size):
        first, last = row, max(last, row)
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            first, last = min(first, indices[entry]), max(last, indices[entry])
        middles[row] = starts[row] + row - first
        starts[row + 1] = middles[row] + last - row + 1
        work += (row - first) * (last - row + 1.0)
    return work


def eliminate_band(rates: Rates, starts: np.ndarray, middles: np.ndarray) -> Factors:
    columns, values = np.empty(starts[-1], np.int32), np.zeros(starts[-1])
    leaks, row = rates.leaks.copy(), 0
    while row < middles.size:
        row = _eliminate_band_rows(*rates[:3], leaks, starts, middles, columns, values, row)
    return Factors(starts, middles, columns, values, np.array([0, row]))


@inlined
def close_row(values: np.ndarray, middle: int, stop: int, leak: float) -> float:
    """Set a row's pivot, turn the rates after it into chances, and return the chance of leaking."""
    pivot = leak
    for entry in range(np.uint64(middle + 1), np.uint64(stop)):
        pivot += values[entry]
    values[np.uint64(middle)] = pivot
    if pivot == 0:
        return 0.0
    for entry in range(np.uint64(middle + 1), np.uint64(stop)):
        values[entry] = flushed(values[entry] / pivot)
    return flushed(leak / pivot)


@kernel
def _eliminate_band_rows(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    leaks: np.ndarray,
    starts: np.ndarray,
    middles: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    row: int,
) -> int:
    """Go on from ``row`` for one chunk of work, and return the next row. Unsigned indices vectorise."""
    work = 0
    while row < middles.size and work < CHUNK:
        origin = middles[row] - row  # where this row's column 0 would be
        for entry in range(starts[row], starts[row + 1]):
            columns[np.uint64(entry)] = entry - origin
        for given in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            values[np.uint64(origin + indices[given])] += data[given]
        leak = leaks[row]
        for earlier in range(starts[row] - origin, row):
            rate = values[np.uint64(origin + earlier)]
            if rate != 0:
                leak += rate * leaks[np.uint64(earlier)]
                source, target = np.uint64(middles[np.uint64(earlier)] + 1), np.uint64(origin + earlier + 1)
                width = starts[np.uint64(earlier + 1)] - np.int64(source)
                for step in range(np.uint64(width)):
                    values[target + step] += rate * values[source + step]
                work += width
        leaks[row] = close_row(values, middles[row], starts[row + 1], leak)
        row += 1
    return row


def eliminate_dense(rates: Rates) -> Factors:
    size = rates.leaks.size
    check_size(size * size, "entries in the dense matrix that solving this chain exactly would take")
    matrix = as_csr(rates).toarray()
    with one_thread() if size in UNTHREADED_SIZES else nullcontext():
        _eliminate_halves(matrix, rates.leaks)
    return Factors(*_full_rows(size), matrix.ravel(), np.array([0, size]))


def _full_rows(size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    starts = np.arange(size + 1) * size
    return starts, starts[:-1] + np.arange(size), np.tile(np.arange(size, dtype=np.int32), size)


def _eliminate_halves(matrix: np.ndarray, leaks: np.ndarray) -> None:
    """In place, by halves, which leaves nearly all the work to matrix products."""
    size = len(matrix)
    if size <= DENSE_BLOCK:
        starts, middles, columns = _full_rows(size)
        block = Rates(starts, columns, matrix.flatten(), leaks)
        matrix[:] = eliminate_band(block, starts, middles).values.reshape(size, size)
        return
    head, tail = slice(size // 2), slice(size // 2, size)
    _eliminate_halves(matrix[head, head], leaks[head] + matrix[head, tail].sum(axis=1))
    pivots = matrix[head, head].diagonal()
    pivots = np.where(pivots > 0, pivots, 1.0)
    # Copies, since rows that lie together in memory are passed down twice as fast.
    onward, inward = np.column_stack([matrix[head, tail], leaks[head]]), matrix[tail, head].T.copy()
    _pass_down(matrix[head, head], pivots, onward)
    _pass_down(matrix[head, head].T, np.ones_like(pivots), inward)
    matrix[head, tail], matrix[tail, head] = onward[:, :-1], inward.T
    rerouted = dense_product(inward.T, onward)
    matrix[tail, tail] += rerouted[:, :-1]
    _eliminate_halves(matrix[tail, tail], leaks[tail] + rerouted[:, -1])


def _pass_down(lower: np.ndarray, pivots: np.ndarray, rows: np.ndarray) -> None:
    """In place and in order: ``rows[i] = (rows[i] + lower[i, :i] @ rows[:i]) / pivots[i]``.

    scipy's triangular solver would do, but its threads and numpy's fight over the cores.
    """
    half = len(rows) // 2
    if len(rows) <= 8:
        for row in range(len(rows)):
            rows[row] = (rows[row] + lower[row, :row] @ rows[:row]) / pivots[row]
        return
    _pass_down(lower[:half, :half], pivots[:half], rows[:half])
    rows[half:] += dense_product(lower[half:, :half], rows[:half])
    _pass_down(lower[half:, half:], pivots[half:], rows[half:])
