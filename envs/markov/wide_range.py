"""The rule of `elimination` in numbers that cannot underflow, for chains with barriers of 1e-300 and beyond.

A long walk against the odds has such a chance, and yet the ratio of two of them may decide the answer. A wide
number is kept as ``complex(fraction, exponent)``, and stands for ``fraction * 2**exponent``. Its sums are
far slower than a float's, so this is used only where floats were seen to fail.
"""

import math
from typing import Any

import numpy as np
from scipy import sparse

from envs.compiled import inlined, kernel
from envs.markov.factors import unscaled
from envs.markov.ordering import elimination_order
from envs.markov.rates import Rates, StalledError
from envs.markov.sparse_elimination import admit, pop, with_room

ZERO, ONE = complex(0.0, -1e15), complex(0.5, 1.0)
CHUNK, MAX_WORK = 10_000_000, 2_000_000_000


class WideFactors:
    """Laid out as `Factors` are, in one block."""

    def __init__(self, rates: Rates) -> None:
        try:
            self.order, _ = elimination_order(rates, MAX_WORK)
            self.matrix = _eliminate(rates, self.order)
        except StalledError:
            raise ValueError(
                "the answer turns on chances below 1e-270, and the chain is too large to follow those exactly"
            ) from None
        self.rank = self.order.argsort()

    def solve(self, b: np.ndarray, transposed: bool, guess: np.ndarray | None, tol: float) -> np.ndarray:
        matrix, x = self.matrix.T.tocsr() if transposed else self.matrix, _widened(b[self.order])
        for backwards in False, True:
            _substitute(matrix.indptr, matrix.indices, matrix.data, x, backwards, backwards == transposed)
        with np.errstate(over="ignore"):
            return np.ldexp(x.real, x.imag.clip(-2000, 2000).astype(np.int32))[self.rank]

    def balance(self, classes: np.ndarray) -> np.ndarray:
        """The last state of each class, which has no way on, gets weight 1."""
        matrix = self.matrix.T.tocsr()
        x = _widened(matrix.diagonal().real == 0)
        _substitute(matrix.indptr, matrix.indices, matrix.data, x, True, True)
        return unscaled(x.real[self.rank], x.imag[self.rank], classes)


def _widened(numbers: np.ndarray) -> np.ndarray:
    fractions, exponents = np.frexp(numbers.astype(float))
    return np.where(fractions == 0, ZERO, fractions + 1j * exponents)


def _eliminate(rates: Rates, order: np.ndarray) -> Any:
    size, row, work = order.size, 0, 0
    given = rates.indptr, order.argsort()[rates.indices], _widened(rates.data), _widened(rates.leaks[order])
    starts, middles = np.zeros(size + 1, np.int64), np.empty(size, np.int64)
    columns, values = np.empty(0, np.int32), np.empty(0, complex)
    while row < size:
        if work > MAX_WORK:
            raise StalledError
        if (used := starts[row]) + size > values.size:
            columns, values = (with_room(array[:used], 6 * size) for array in (columns, values))
        row, done = _eliminate_rows(*given, order, starts, middles, columns, values, row)
        work += done
    return sparse.csr_array((values[: starts[-1]], columns[: starts[-1]], starts), (size, size))


@inlined
def _wide(fraction: float, exponent: float) -> complex:
    fraction, shift = math.frexp(fraction)
    return complex(fraction, exponent + shift) if fraction else ZERO


@inlined
def _plus_product(total: complex, first: complex, second: complex) -> complex:
    fraction, exponent = first.real * second.real, first.imag + second.imag
    if exponent > total.imag:
        return _wide(fraction + math.ldexp(total.real, int(max(total.imag - exponent, -99))), exponent)
    return _wide(total.real + math.ldexp(fraction, int(max(exponent - total.imag, -99))), total.imag)


@inlined
def _over(top: complex, bottom: complex) -> complex:
    """``top`` itself if ``bottom`` is 0."""
    return _wide(top.real / bottom.real, top.imag - bottom.imag) if bottom.real else top


@kernel
def _eliminate_rows(
    indptr: np.ndarray,
    ranks: np.ndarray,
    data: np.ndarray,
    leaks: np.ndarray,
    order: np.ndarray,
    starts: np.ndarray,
    middles: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    row: int,
) -> tuple[int, int]:
    """Go on from ``row`` for a chunk of work, while there is room; return the next row and the work done."""
    size, work = order.size, 0
    slots, pending = np.full(size, -1, np.int32), np.empty(size + 1, np.int32)
    spread = np.full(size, ZERO)  # the row being worked on, by column
    while row < size and work < CHUNK and starts[row] + size <= values.size:
        n_pending, stop = admit(row, slots, pending, 0, 0), starts[row]
        for given in range(indptr[order[row]], indptr[order[row] + 1]):
            n_pending = admit(ranks[given], slots, pending, n_pending, 0)
            spread[ranks[given]] = _plus_product(spread[ranks[given]], data[given], ONE)
        pivot = ZERO
        while n_pending:
            column = pending[0]
            n_pending, rate = pop(pending, n_pending), spread[column]
            columns[stop], values[stop], spread[column], slots[column] = column, rate, ZERO, -1
            if column < row:
                leaks[row] = _plus_product(leaks[row], rate, leaks[column])
                for entry in range(middles[column] + 1, starts[column + 1]):
                    n_pending = admit(np.int64(columns[entry]), slots, pending, n_pending, 0)
                    spread[columns[entry]] = _plus_product(spread[columns[entry]], rate, values[entry])
                work += starts[column + 1] - middles[column]
            elif column == row:
                middles[row], pivot = stop, leaks[row]
            else:
                pivot = _plus_product(pivot, rate, ONE)
            stop += 1
        values[middles[row]], leaks[row] = pivot, _over(leaks[row], pivot)
        for entry in range(middles[row] + 1, stop):
            values[entry] = _over(values[entry], pivot)
        row += 1
        starts[row] = stop
    return row, work


@kernel
def _substitute(
    indptr: np.ndarray, indices: np.ndarray, values: np.ndarray, x: np.ndarray, backwards: bool, divide: bool
) -> None:
    """Add to each ``x`` its row times the ``x`` already passed, and perhaps ``divide`` by its pivot."""
    for step in range(x.size):
        row = x.size - 1 - step if backwards else step
        total, pivot = x[row], ONE
        for entry in range(indptr[row], indptr[row + 1]):
            if indices[entry] == row:
                pivot = values[entry]
            elif (indices[entry] > row) == backwards:
                total = _plus_product(total, values[entry], x[indices[entry]])
        x[row] = _over(total, pivot) if divide else total
