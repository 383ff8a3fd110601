"""The matrix products of the linear models, in the shapes that a plain ``@`` is slow at."""

import numpy as np

from core_ml.compiled import in_slices, inner_kernel, simd_kernel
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
    if weights.size == len(weights):
        return _widened_scores(X, weights.flatten(), intercept).reshape(len(X), *weights.shape[1:])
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


def _widened_scores(X: Floats, weights: Floats, intercept: Floats) -> Floats:
    """One score for each row of a single-precision table, whose numbers are widened as they are read."""
    scores = np.full(len(X), intercept, dtype=float)
    add, lines = (_add_by_row, X) if X.flags.c_contiguous else (_add_by_column, X.T)
    in_slices(lambda first, last: add(lines, first, weights, scores[first:last]), len(X), X.size)
    return scores


@simd_kernel
def _add_by_row(X: Floats, first: int, weights: Floats, scores: Floats) -> None:
    """Four rows at a time, which share each weight that is read."""
    X, whole = X[first:], len(scores) - len(scores) % 4
    for i in range(0, whole, 4):
        a = b = c = d = 0.0
        for j in range(len(weights)):
            a += X[i, j] * weights[j]
            b += X[i + 1, j] * weights[j]
            c += X[i + 2, j] * weights[j]
            d += X[i + 3, j] * weights[j]
        scores[i], scores[i + 1] = scores[i] + a, scores[i + 1] + b
        scores[i + 2], scores[i + 3] = scores[i + 2] + c, scores[i + 3] + d
    for i in range(whole, len(scores)):
        scores[i] += dot(weights, X[i])


@simd_kernel
def _add_by_column(columns: Floats, first: int, weights: Floats, scores: Floats) -> None:
    """Four columns at a time, which saves on stores."""
    whole = len(weights) - len(weights) % 4
    for j in range(0, whole, 4):
        a, b, c, d = (
            columns[j][first:],
            columns[j + 1][first:],
            columns[j + 2][first:],
            columns[j + 3][first:],
        )
        p, q, r, s = weights[j], weights[j + 1], weights[j + 2], weights[j + 3]
        for i in range(len(scores)):
            scores[i] += p * a[i] + q * b[i] + r * c[i] + s * d[i]
    for j in range(whole, len(weights)):
        a, p = columns[j][first:], weights[j]
        for i in range(len(scores)):
            scores[i] += p * a[i]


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
