"""Rule points out quickly, so that only a few need measuring.

All squared distances could come from one matrix product, as |q|² - 2 q·p + |p|², but that formula cancels and
can rank points wrongly. Here it only screens: taken in single precision, less its worst rounding error, it is
a lower bound. What the bound leaves open is then measured exactly.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from core_ml.compiled import in_slices, inner_kernel, kernel
from core_ml.validation import Floats

Singles = NDArray[np.float32]
Keys = NDArray[np.int32]
INFINITE_KEY = int(np.float32(np.inf).view(np.int32))

# Squared lengths, in the screen's units, that single precision holds with room to spare.
TINY, HUGE = 1e-30, 1e30


class Screen(NamedTuple):
    """Rows are rounded as ``(row - origin) * scale``. Any choice is safe; one amid the data is sharp."""

    origin: Floats
    scale: float

    @classmethod
    def around(cls, points: Floats) -> "Screen":
        sample = points[:: len(points) // 16 + 1]
        median = np.sort(sample, axis=0)[len(sample) // 2]
        return cls(median, 1 / max(float(np.abs(sample - median).sum()) / sample.size, 1e-120))

    def points(self, rows: Floats) -> Singles:
        """Rows (p, |p|²)."""
        rounded = np.empty((len(rows), rows.shape[1] + 1), np.float32)
        in_slices(lambda a, b: _round_points(self, rows[a:b], rounded[a:b]), len(rows), 4 * rows.size)
        return rounded


@kernel
def round_queries(screen: Screen, rows: Floats, rounded: Singles, squares: Singles) -> None:
    """Fill in rows (-2 q, 1), and each |q|². That and the product with a point's row make the lower bound.

    It returns no array: both Python and other files' kernels call it, and numba can fail to hand one over
    when their caches hold separate compilations.
    """
    n_rows, n_columns = rows.shape
    _round_points(screen, rows, rounded)
    for row in range(n_rows):
        for column in range(n_columns):
            rounded[row, column] *= -2
        squares[row], rounded[row, n_columns] = rounded[row, n_columns], 1


@inner_kernel
def key_of(bound: np.float32, index: int, mask: int) -> np.int32:
    """A bound's bits, with the last few replaced by the index of what it bounds.

    Positive floats sort as their bits do, so the least key is found with no branch, many at a time.
    """
    return np.int32(np.int32(np.float32(bound).view(np.int32) & np.int32(~mask)) | np.int32(index))


@inner_kernel
def bound_of(key: np.int32, mask: int) -> np.float32:
    """The bound in a key, rounded towards 0."""
    return np.int32(key & ~mask).view(np.float32)


@inner_kernel
def allowance(n_columns: int) -> float:
    """Rounding q and p, and summing their products, errs by less than this share of |q|² + |p|²."""
    return (n_columns + 8) * 2.0**-23


@inner_kernel
def round_point(screen: Screen, rows: Floats, row: int | np.uintp, rounded: Singles, place: int) -> None:
    n_columns, square = rows.shape[1], 0.0
    for column in range(n_columns):
        rounded[place, column] = value = (rows[row, column] - screen.origin[column]) * screen.scale
        square += value * value
    rounded[place, n_columns] = square * (1 - allowance(n_columns)) - TINY
    if not square < HUGE:  # nothing can be ruled out for so remote a row
        for column in range(n_columns):
            rounded[place, column] = 0.0
        rounded[place, n_columns] = -np.inf


@kernel
def _round_points(screen: Screen, rows: Floats, rounded: Singles) -> None:
    for row in range(len(rows)):
        round_point(screen, rows, row, rounded, row)
