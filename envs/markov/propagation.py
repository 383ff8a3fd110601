"""Carry a distribution forward in time."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from envs.compiled import kernel
from envs.markov.blas import dense_product
from envs.markov.factors import TINY
from envs.markov.limits import check_size
from envs.markov.rates import rows_of

if TYPE_CHECKING:
    from scipy import sparse

# Multiplications in one call of a kernel; between calls Python can answer Ctrl-C.
CHUNK = 100_000_000
# How many multiplications of a dense product take the time of one in a sparse product.
DENSE_SPEEDUP = 20


def chunks(steps: int, cost_of_step: int) -> list[int]:
    """Divide ``steps`` among calls of a kernel."""
    check_size(steps, "steps")
    stride = 1 + CHUNK // cost_of_step
    return [min(stride, steps - done) for done in range(0, steps, stride)]


def advance(
    matrix: Any, mass: np.ndarray, steps: int, discount: float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """``mass (discount P)^steps``, and the sum of the same for all fewer steps."""
    rows, mass, visits = rows_of(matrix), np.array(mass, dtype=float), np.zeros(len(mass))
    for chunk in chunks(steps, rows.data.size + mass.size):
        _advance(*rows, float(discount), mass, visits, chunk)
    return mass, visits


def distribution_after(matrix: sparse.csr_array, start: np.ndarray, steps: int) -> np.ndarray:
    """``start P^steps``: step by step, or by squaring where that is less work."""
    if steps * matrix.nnz * DENSE_SPEEDUP > (start.size**3 + 1e6) * max(steps.bit_length(), 1):
        return start @ power(matrix, steps)
    mass, _ = advance(matrix, start, steps)
    return mass / mass.sum()


def power(matrix: sparse.csr_array, steps: int) -> sparse.csr_array:
    """``P^steps`` by repeated squaring."""
    from scipy import sparse

    result, square = sparse.eye_array(matrix.shape[0], format="csr"), matrix
    while steps:
        if steps & 1:
            result = _product(result, square)
        if steps := steps >> 1:
            square = _product(square, square)
    return sparse.csr_array(result)


def _product(left: Any, right: Any) -> Any:
    """Dense once that is quicker. Rows are set to sum to 1, since each squaring would double their error."""
    from scipy import sparse

    size = left.shape[0]
    if sparse.issparse(left) and sparse.issparse(right):
        work = int(np.diff(right.indptr)[left.indices].sum(dtype=np.int64))
        check_size(min(work, size * size), "entries in a power of the matrix")
        if work * DENSE_SPEEDUP < size**3 - 1e6:
            product = left @ right
            product.data /= product.sum(axis=1).repeat(np.diff(product.indptr))
            return product
    left, right = (factor.toarray() if sparse.issparse(factor) else factor for factor in (left, right))
    product = dense_product(left, right)
    product[product < TINY] = 0
    return product / product.sum(axis=1, keepdims=True)


@kernel
def _advance(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    discount: float,
    mass: np.ndarray,
    visits: np.ndarray,
    steps: int,
) -> None:
    later = np.zeros(mass.size)
    for _ in range(steps):
        for state in range(mass.size):
            if mass[state] > TINY:
                visits[state] += mass[state]
                leaving = discount * mass[state]
                for entry in range(np.uint64(indptr[state]), np.uint64(indptr[state + 1])):
                    later[np.uint64(indices[entry])] += leaving * data[entry]
        for state in range(mass.size):
            mass[state], later[state] = later[state], 0.0
