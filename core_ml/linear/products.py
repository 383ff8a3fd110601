"""The matrix products of the linear models, in the shapes that a plain ``@`` is slow at."""

import numpy as np

from core_ml.compiled import in_slices, inner_kernel
from core_ml.validation import Floats

CELLS_PER_BLOCK = 2**15  # a block of this many numbers stays in the processor's cache
# With no more columns than this, BLAS spends longer on rearranging them than on multiplying.
NARROW = 32
STRETCH = 512


def affine(X: Floats, weights: Floats, intercept: Floats) -> Floats:
    """``X @ weights + intercept``. A block at a time, several outputs and single precision cost least."""
    if X.size <= CELLS_PER_BLOCK or (X.dtype == np.float64 and weights.size == len(weights)):
        scores = X @ weights
        scores += intercept
        return scores
    scores, weights = np.empty((len(X), *weights.shape[1:])), np.ascontiguousarray(weights)
    height = min(max(CELLS_PER_BLOCK // X.shape[1], 64, 4 * scores[0].size), len(X))
    intercepts = np.full_like(scores[:height], intercept)  # numpy is slow to repeat a short row

    @np.errstate(invalid="ignore")
    def over_rows(first: int, last: int) -> None:
        for start in range(first, last, height):
            rows = slice(start, min(start + height, last))
            block = np.matmul(X[rows].astype(float, copy=False), weights, out=scores[rows])
            block += intercepts[: len(block)]

    in_slices(over_rows, len(X), X.size + len(X) * weights.size / 8)
    return scores


def qr_triangle(table: Floats) -> Floats:
    """``R`` with ``RᵀR = tableᵀ table``, found without squaring anything."""
    return np.asarray(np.linalg.qr(table, mode="r"))


def weighted_gram(columns: Floats, row_weights: Floats) -> Floats:
    """``Aᵀ diag(row_weights) A``, from the ``columns`` of ``A``, each laid out as a row."""
    width = len(columns)
    height = max(CELLS_PER_BLOCK // max(width, 1), 4 * width)

    def over_rows(first: int, last: int) -> Floats:
        total = np.zeros((width, width))
        if width <= NARROW:
            _add_narrow_gram(columns, row_weights, first, last, np.empty(STRETCH), total)
            return total
        for start in range(first, last, height):
            rows = slice(start, min(start + height, last))
            block = columns[:, rows] * np.sqrt(row_weights[rows])
            total += block @ block.T
        return total

    first, *rest = in_slices(over_rows, columns.shape[1], columns.size * (0.2 + width / 25))
    return sum(rest, first)


@inner_kernel
def _add_narrow_gram(
    columns: Floats, row_weights: Floats, first: int, last: int, weighted: Floats, total: Floats
) -> None:
    for start in range(first, last, STRETCH):
        stop = min(start + STRETCH, last)
        for a in range(len(columns)):
            column, weights = columns[a][start:stop], row_weights[start:stop]
            for i in range(len(column)):
                weighted[i] = weights[i] * column[i]
            for b in range(a + 1):
                total[a, b] = total[b, a] = total[a, b] + dot(columns[b][start:stop], weighted)


@inner_kernel
def dot(a: Floats, b: Floats) -> float:
    """``a · b``, over the length of ``a``."""
    total = 0.0
    for j in range(len(a)):
        total += a[j] * b[j]
    return total
