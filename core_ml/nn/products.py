"""The array work of a dense layer, tuned for the shapes that training meets."""

import numpy as np

from ..compiled import simd_kernel


def product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """``a @ b``, skipping the zeros of ``a`` where that beats BLAS.

    It does for a batch of drawings or word counts.
    """
    # Smaller products are not worth the look, and larger ones have BLAS's threads.
    if 1e6 < a.size * b.shape[1] < 1e8 and b.shape[1] >= 64 and a.dtype == b.dtype == np.float32:
        sample = a.ravel("K")[:: a.size // 256 | 1]
        if np.count_nonzero(sample) < 0.3 * len(sample):
            result = np.empty((len(a), b.shape[1]), np.float32)
            _sum_weighted_rows(a, np.ascontiguousarray(b), result)
            return result
    return a @ b


def column_sums(table: np.ndarray) -> np.ndarray:
    """``table.sum(axis=0)``, left to BLAS if there are many rows."""
    return np.ones(len(table), table.dtype) @ table if len(table) > 100 else np.add.reduce(table)


@simd_kernel
def _sum_weighted_rows(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    # Rows of b are added four at a time, so the lists of non-zeros have room to be padded with zeros.
    rows, factors = np.zeros(len(b) + 4, np.uint32), np.zeros(len(b) + 4, a.dtype)
    for i in range(len(a)):
        count = np.uint64(0)
        for k in range(len(b)):
            factor = a[i, k]
            rows[count], factors[count] = k, factor
            count += np.uint64(factor != 0)  # no branch to mispredict
        for k in range(4):
            factors[count + np.uint64(k)] = 0
        for j in range(b.shape[1]):
            out[i, j] = 0
        for k in range(0, np.int64(count), 4):
            r0, r1, r2, r3 = rows[k], rows[k + 1], rows[k + 2], rows[k + 3]
            f0, f1, f2, f3 = factors[k], factors[k + 1], factors[k + 2], factors[k + 3]
            for j in range(b.shape[1]):
                out[i, j] += f0 * b[r0, j] + f1 * b[r1, j] + f2 * b[r2, j] + f3 * b[r3, j]
