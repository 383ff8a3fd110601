"""The principal axes of a table, and the sum of squares along each.

They are the eigenvectors and eigenvalues of the scatter matrix (X - mean)ᵀ(X - mean), which is quick to
form. But it holds the small eigenvalues only to within rounding of the largest, so where those are asked
for, they come from the singular values of X - mean instead.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh
from scipy.linalg.lapack import dgejsv

from core_ml.compiled import in_slices, kernel, one_blas_thread, simd_kernel
from core_ml.linear.products import affine, qr_triangle
from core_ml.validation import Floats, check_squarable

# An eigenvalue this far below the largest still has eight right digits.
TRUSTED_RATIO = 1e-7
# A mean within this many spreads of the origin costs at most three digits if it is taken out last.
HARMLESS_OFFSET = 1e3
STRETCH_NUMBERS = 2**15
SCATTER_ROWS = 2056  # not a power of two, at which the columns would crowd each other out of the cache


class Axes(NamedTuple):
    """``directions`` has an axis in each row, the widest first; ``total`` is the sum of squares along all."""

    mean: Floats
    directions: Floats
    squares: Floats
    total: float


def principal_axes(X: Floats, n_axes: int, n_needed: int) -> Axes:
    """The first ``n_axes``, of which the first ``n_needed`` are accurate however small they are."""
    is_wide = len(X) < X.shape[1]
    with np.errstate(all="ignore"):
        # Sums about a point near the mean lose nothing to an offset, and are exact for a constant column.
        some_rows = X[:: len(X) // 64 + 1].astype(float)
        origin = some_rows[0] + (some_rows - some_rows[0]).mean(axis=0)
        if is_wide:  # the smaller matrix of products between rows has the same eigenvalues
            centred, drift = _centred(X, origin)
            products = centred @ centred.T
        else:
            drift, products = _scatter(X, origin)
        total = products.trace()
    if not 1e-180 < total < 1e200:  # any bad number shows here, which saves a pass over X to look for one
        check_squarable("X", X)

    squares, vectors = top_eigenpairs(products, n_axes)
    if not is_trusted(squares, n_needed):
        squares, directions = _singular_axes(_centred(X, origin)[0])
    elif is_wide:
        directions = vectors.T @ centred
        directions /= np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), np.finfo(float).tiny)
    else:
        directions = vectors.T
    return Axes(origin + drift, with_fixed_signs(directions[:n_axes]), squares[:n_axes], float(total))


def is_trusted(eigenvalues: Floats, count: int) -> bool:
    return bool(eigenvalues[count - 1] > TRUSTED_RATIO * eigenvalues[0])


def top_eigenpairs(symmetric: Floats, count: int) -> tuple[Floats, Floats]:
    """The largest eigenvalues, falling, and their eigenvectors as columns."""
    size = len(symmetric)
    if size > 64 and 6 * count < size:
        with one_blas_thread():  # scipy's threads would compete with numpy's, which linger after a product
            values, vectors = eigh(symmetric, subset_by_index=(size - count, size - 1), check_finite=False)
    else:
        values, vectors = np.linalg.eigh(symmetric)
    return values[::-1][:count], vectors[:, ::-1][:, :count]


def with_fixed_signs(rows: Floats) -> Floats:
    """An axis has no sign of its own: make the largest entry of each positive."""
    largest = rows[np.arange(len(rows)), np.abs(rows).argmax(axis=1)]
    return np.multiply(rows, np.copysign(1.0, largest)[:, None], order="C")


@np.errstate(all="ignore")
def project(X: Floats, mean: Floats, directions: Floats, spreads: Floats) -> Floats:
    """(X - mean) directionsᵀ, where the data have the given spread along each direction."""
    if (np.abs(directions) @ np.abs(mean) < HARMLESS_OFFSET * spreads).all():
        return affine(X, directions.T, -(directions @ mean))
    scores, columns = np.empty((len(X), len(directions))), np.ascontiguousarray(directions.T)

    @np.errstate(all="ignore")
    def project_slice(start: int, stop: int) -> None:
        for rows, centred, _ in _centred_stretches(X, mean, start, stop, least_rows=64):
            np.matmul(centred, columns, out=scores[rows])

    in_slices(project_slice, len(X), X.size * (4 + len(directions) / 4))
    return scores


def _scatter(X: Floats, origin: Floats) -> tuple[Floats, Floats]:
    """The mean less ``origin``, and the scatter matrix about the mean."""
    n_rows, n_columns = X.shape
    stretch = max(4 * n_columns, SCATTER_ROWS)

    @np.errstate(all="ignore")
    def sum_slice(first: int, last: int) -> tuple[Floats, Floats]:
        sums, products = np.zeros(n_columns), np.zeros((n_columns, n_columns))
        for _, centred, column_sums in _centred_stretches(X, origin, first, last, stretch):
            sums += column_sums
            products += centred.T @ centred
        return sums, products

    sums, products = map(sum, zip(*in_slices(sum_slice, n_rows, X.size * 10), strict=True))
    drift = np.divide(sums, n_rows)
    return drift, products - n_rows * drift[:, None] * drift


def _centred(X: Floats, origin: Floats) -> tuple[Floats, Floats]:
    centred = np.empty(X.shape)
    drift = _subtract(X, origin, centred) / len(X)
    centred -= drift
    return centred, drift


def _centred_stretches(
    X: Floats, origin: Floats, start: int, stop: int, least_rows: int
) -> Iterator[tuple[slice, Floats, Floats]]:
    """Cache-sized stretches of ``X - origin``, each with its rows and its column sums."""
    length = min(max(STRETCH_NUMBERS // X.shape[1], least_rows), stop - start)
    buffer = np.empty(length * X.shape[1])
    for first in range(start, stop, length):
        rows = slice(first, min(first + length, stop))
        cells = buffer[: (rows.stop - first) * X.shape[1]]
        if X.flags.c_contiguous:
            centred = cells.reshape(-1, X.shape[1])
            yield rows, centred, _subtract(X[rows], origin, centred)
        else:  # a data frame lies in memory column by column
            columns = cells.reshape(X.shape[1], -1)
            yield rows, columns.T, _subtract_by_column(X.T, first, origin, columns)


@kernel
def _subtract(X: Floats, origin: Floats, centred: Floats) -> Floats:
    sums = np.zeros(len(origin))
    for row in range(len(X)):
        for column in range(len(origin)):
            centred[row, column] = difference = X[row, column] - origin[column]
            sums[column] += difference
    return sums


@simd_kernel
def _subtract_by_column(columns: Floats, first_row: int, origin: Floats, centred: Floats) -> Floats:
    sums = np.zeros(len(origin))
    for column in range(len(origin)):
        values, middle, total = columns[column][first_row:], origin[column], 0.0
        for row in range(centred.shape[1]):
            centred[column, row] = values[row] - middle
        for row in range(centred.shape[1]):
            total += centred[column, row]
        sums[column] = total
    return sums


def _singular_axes(centred: Floats) -> tuple[Floats, Floats]:
    """Columns that differ by many orders of magnitude keep their digits if the widest go first, and then
    only by Jacobi's method, which is the slower.
    """
    spreads = np.einsum("ij,ij->j", centred, centred)
    order = np.argsort(-spreads)
    table = centred[:, order]
    if len(table) > len(order):
        table = qr_triangle(table)  # the same axes from a square matrix
    if (spreads[spreads > 0] < TRUSTED_RATIO**2 * spreads.max()).any():
        singular, vectors, _, work, _, failed = dgejsv(table.T, joba=2, jobr=0, jobp=0)
        if failed:
            raise np.linalg.LinAlgError("The singular value decomposition of X did not converge")
        singular, directions = singular * (work[0] / work[1]), vectors.T
    else:
        _, singular, directions = np.linalg.svd(table, full_matrices=False)
        singular[singular < len(singular) * np.finfo(float).eps * singular[0]] = 0  # only rounding
    return singular**2, directions[:, order.argsort()]
