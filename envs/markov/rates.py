"""The form in which every linear solver here takes a chain.

The equations ``x = b + discount * P x`` are kept as

    leak[i] * x[i] + sum over j != i of rate[i, j] * (x[i] - x[j]) = b[i]

where ``rate = discount * P`` and a state's leak is its chance of stopping, by termination or by discounting.
The chance of staying put never appears, so nothing computes ``1 - 0.99999999999999999999``.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from envs.compiled import kernel
from envs.markov.rows import frozen, offsets_of, reduce_rows

if TYPE_CHECKING:
    from scipy import sparse


class Rows(NamedTuple):
    """A square matrix as compressed rows, without the cost of making a scipy object."""

    indptr: np.ndarray
    indices: np.ndarray
    data: np.ndarray


def rows_of(matrix: Any) -> Rows:
    """Read-only views of a CSR matrix's arrays, in the one set of types that kernels are compiled for."""
    return Rows(
        frozen(np.ascontiguousarray(matrix.indptr, np.int64).view()),
        frozen(np.ascontiguousarray(matrix.indices, np.int32).view()),
        frozen(np.ascontiguousarray(matrix.data, np.float64).view()),
    )


def as_csr(matrix: Any) -> sparse.csr_array:
    """A scipy matrix over the same entries."""
    from scipy import sparse

    if isinstance(matrix, sparse.csr_array):
        return matrix
    size = len(matrix.indptr) - 1
    indptr = matrix.indptr.astype(sparse.get_index_dtype(maxval=matrix.indptr[-1]))
    return sparse.csr_array((matrix.data, matrix.indices, indptr), shape=(size, size))


def sources_of(matrix: Any) -> np.ndarray:
    """The row of each entry."""
    return np.arange(len(matrix.indptr) - 1, dtype=np.int32).repeat(np.diff(matrix.indptr))


def without_rows(matrix: Any, marked: np.ndarray) -> Rows:
    """The matrix with the ``marked`` rows left empty."""
    lengths = np.diff(matrix.indptr)
    kept = (~marked).repeat(lengths)
    return Rows(offsets_of(lengths * ~marked), matrix.indices[kept], matrix.data[kept])


class Rates(NamedTuple):
    """Positive rates between distinct states, as compressed rows, and each state's leak."""

    indptr: np.ndarray
    indices: np.ndarray
    data: np.ndarray
    leaks: np.ndarray

    @staticmethod
    def of(matrix: Any, exits: np.ndarray, discount: float = 1.0) -> Rates:
        rows = rows_of(matrix)
        indptr, indices, data = (np.empty_like(array) for array in rows)
        count = _without_loops(*rows, float(discount), indptr, indices, data)
        return Rates(indptr, indices[:count], data[:count], (1.0 - discount) + discount * exits)

    def stopped_at(self, marked: np.ndarray) -> Rates:
        """The same, but the ``marked`` states leak at once."""
        return Rates(*without_rows(self, marked), np.where(marked, 1.0, self.leaks))

    def outflows(self) -> np.ndarray:
        """Each state's total rate of leaving: the diagonal of the equations."""
        return self.leaks + reduce_rows(self.data, self.indptr)


@kernel
def _without_loops(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    discount: float,
    starts: np.ndarray,
    targets: np.ndarray,
    rates: np.ndarray,
) -> int:
    """Fill the last three arrays, and return the number of rates."""
    starts[0] = count = 0
    for state in range(indptr.size - 1):
        for entry in range(np.uint64(indptr[state]), np.uint64(indptr[state + 1])):
            rate = discount * data[entry]
            targets[np.uint64(count)], rates[np.uint64(count)] = indices[entry], rate
            count += (indices[entry] != state) & (rate > 0)
        starts[state + 1] = count
    return count


class StalledError(Exception):
    """A method cannot reach full accuracy at a fair cost, so the next one should try."""
