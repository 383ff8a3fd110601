"""A table seen with its column means taken out, without a centred copy of it.

Centring removes the intercept from a fit, and with it the rounding errors that large offsets bring.
"""

from collections.abc import Iterator
from copy import copy

import numpy as np
from sklearn.utils import assert_all_finite

from core_ml.compiled import in_slices, kernel, simd_kernel
from core_ml.linear.products import CELLS_PER_BLOCK, NARROW, qr_triangle
from core_ml.validation import Floats

# Squares of numbers outside this range overflow or vanish.
SMALLEST_SPREAD, LARGEST_SPREAD = 1e-140, 1e140
# A column has wild values if its spread is this many times the distances between most of its rows.
WILD = 100
FEW_COLUMNS, STRETCH = 6, 2048


class Centred:
    """``X`` less its weighted column means; without an intercept, less nothing.

    A mean is held in two parts, ``centre + remainder``, since it may fall between two floats. ``spread``
    is the root mean square of each centred column, and exactly 0 for a constant one.
    """

    def __init__(self, X: Floats, row_weights: Floats, fit_intercept: bool = True, name: str = "X") -> None:
        self.X, self.row_weights, self.fit_intercept = X, row_weights, fit_intercept
        self.n_rows, self.n_columns = X.shape
        self.total_weight = float(row_weights.sum())

        zeros = np.zeros(self.n_columns)
        origin = X[row_weights.argmax()].astype(float) if fit_intercept else zeros
        # Inner loops are quick when they are long, and follow the order of memory.
        self.by_column = self.n_columns <= FEW_COLUMNS or not X.flags.c_contiguous
        moments = _moments_by_column if self.by_column else _moments
        sums = in_slices(lambda i, j: moments(X[i:j], row_weights[i:j], origin), len(X), X.size)
        first, second, size = np.add.reduce(sums) / self.total_weight
        if not (usable := (size == 0) | ((size > SMALLEST_SPREAD) & (size < LARGEST_SPREAD))).all():
            assert_all_finite(X, input_name=name)
            raise ValueError(
                f"column {usable.argmin()} of {name} varies by about {size[usable.argmin()]:.0e}; "
                f"change its units to bring that between {SMALLEST_SPREAD:g} and {LARGEST_SPREAD:g}"
            )
        shift = first if fit_intercept else zeros
        self.centre = origin + shift
        self.remainder = shift - (self.centre - origin)
        self.spread = np.sqrt(np.maximum(second - shift**2, 0.0))

    def rows(self) -> Floats:
        """The centred table, written out."""
        return self.X - self.centre - self.remainder

    def design(self) -> Floats:
        """The centred table with a last column of ones, for the intercept."""
        ones = np.ones(self.n_rows)
        return self.written(ones[:, None], ones)

    def written(self, beside: Floats, row_weights: Floats, rows: slice = slice(None)) -> Floats:
        """``√row_weights · [centred X, beside]``, for some or all of the rows."""
        X = self.X[rows]
        block = np.empty((len(X), self.n_columns + beside.shape[1]), order="F" if self.by_column else "C")
        roots = np.sqrt(row_weights[rows])
        if self.by_column:
            _fill_by_column(block.T, X, self.centre, self.remainder, roots)
        else:
            _fill(block, X, self.centre, self.remainder, roots)
        np.multiply(beside[rows].T, roots, out=block[:, self.n_columns :].T)
        return block

    def gram(self, beside: Floats, row_weights: Floats) -> Floats:
        """``AᵀA``, where ``A`` is the ``written`` table."""
        width = self.n_columns + beside.shape[1]

        def over_rows(first: int, last: int) -> Floats:
            total = np.zeros((width, width))
            for block in self._blocks(beside, row_weights, first, last):
                # Given one narrow array twice, numpy works out half the product, which is the slower way.
                total += block.T @ (block.copy(order="K") if width <= NARROW else block)
            return total

        first, *rest = in_slices(over_rows, self.n_rows, self.n_rows * width * (1 + width / 25))
        return sum(rest, first)

    def compressed(self, beside: Floats) -> Floats:
        """A table with the same ``gram`` and no more rows than columns, found without squaring anything."""
        table = np.empty((0, self.n_columns + beside.shape[1]))
        for block in self._blocks(beside, self.row_weights, 0, self.n_rows):
            table = np.vstack([table, block])
            if len(table) > table.shape[1]:
                table = qr_triangle(table)
        return table

    def part(self, rows: slice, columns: np.ndarray) -> "Centred":
        """Some rows, and the columns where a mask is true, still measured from the means of the whole."""
        part = copy(self)
        X = self.X[rows] if columns.all() else self.X[rows].take(np.flatnonzero(columns), axis=1)
        part.X = np.ascontiguousarray(X)
        part.row_weights = np.ascontiguousarray(self.row_weights[rows])
        part.centre, part.remainder, part.spread = (
            self.centre[columns],
            self.remainder[columns],
            self.spread[columns],
        )
        part.n_rows, part.n_columns = part.X.shape
        return part

    def about_the_bulk(self) -> tuple["Centred", Floats]:
        """The table with any column that has wild values measured from its median; and their usual sizes.

        One stray 999999999 drags a mean so far that the other rows all look alike. That matters to a loss
        which can ignore the stray row. The usual size of a column without wild values is given as infinite.
        """
        counted = np.flatnonzero(self.row_weights > 0)
        sample = np.sort(self.X[counted[:: len(counted) // 32 + 1]], axis=0)
        median = sample[len(sample) // 2]
        distances = np.abs(sample - median)
        is_near = (distances > 0) & (WILD * distances < self.spread)
        is_wild = (2 * is_near.sum(axis=0) > (distances > 0).sum(axis=0)) & (
            np.abs(median - self.centre) <= 2 * self.spread
        )
        if not is_wild.any():
            return self, np.full(self.n_columns, np.inf)
        moved, is_moved = copy(self), is_wild & self.fit_intercept
        moved.centre = np.where(is_moved, median, self.centre)
        moved.remainder = np.where(is_moved, 0.0, self.remainder)
        return moved, np.where(is_wild, (distances * is_near).max(axis=0), np.inf)

    def _blocks(self, beside: Floats, row_weights: Floats, first: int, last: int) -> Iterator[Floats]:
        """The ``written`` table in pieces that fit the cache."""
        width = self.n_columns + beside.shape[1]
        height = max(CELLS_PER_BLOCK // max(width, 1), 4 * width)
        for start in range(first, last, height):
            yield self.written(beside, row_weights, slice(start, min(start + height, last)))


@kernel
def _moments(X: Floats, row_weights: Floats, origin: Floats) -> Floats:
    """The weighted sums of ``x - origin``, of its square and of its size."""
    sums = np.zeros((3, X.shape[1]))
    for i in range(X.shape[0]):
        weight = row_weights[i]
        for j in range(X.shape[1]):
            difference = X[i, j] - origin[j]
            sums[0, j] += weight * difference
            sums[1, j] += weight * difference * difference
            sums[2, j] += weight * abs(difference)
    return sums


@simd_kernel
def _moments_by_column(X: Floats, row_weights: Floats, origin: Floats) -> Floats:
    sums = np.zeros((3, X.shape[1]))
    for start in range(0, len(X), STRETCH):
        for j in range(X.shape[1]):
            first = second = size = 0.0
            for offset in range(min(STRETCH, len(X) - start)):
                i = np.uintp(start + offset)
                difference = X[i, j] - origin[j]
                first += row_weights[i] * difference
                second += row_weights[i] * difference * difference
                size += row_weights[i] * abs(difference)
            sums[0, j], sums[1, j], sums[2, j] = sums[0, j] + first, sums[1, j] + second, sums[2, j] + size
    return sums


@kernel
def _fill(block: Floats, X: Floats, centre: Floats, remainder: Floats, roots: Floats) -> None:
    for i in range(X.shape[0]):
        root = roots[i]
        for j in range(X.shape[1]):
            block[i, j] = root * (X[i, j] - centre[j] - remainder[j])


@kernel
def _fill_by_column(columns: Floats, X: Floats, centre: Floats, remainder: Floats, roots: Floats) -> None:
    for j in range(X.shape[1]):
        column, middle, rest = columns[j], centre[j], remainder[j]
        for i in range(X.shape[0]):
            column[i] = roots[i] * (X[i, j] - middle - rest)
