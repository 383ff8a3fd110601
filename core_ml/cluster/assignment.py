"""Each row's nearest centre, exactly, and its *margin*: how much nearer that centre is than any other.

The single-precision screen settles nearly every row. One that it leaves open is measured against each centre.
"""

import math

import numpy as np

from core_ml.compiled import in_slices, inner_kernel, kernel
from core_ml.neighbors.screen import (
    INFINITE_KEY,
    TINY,
    Keys,
    Screen,
    Singles,
    allowance,
    bound_of,
    key_of,
    round_point,
    round_queries,
)
from core_ml.neighbors.shortlist import squared_distance
from core_ml.validation import Floats, Indices

UNASSIGNED = -1
ROUNDING = 1e-12  # a generous bound on the relative error of a measured distance
BLOCK = 256  # rows screened by one matrix product


def nearest_centres(X: Floats, centres: Floats) -> Indices:
    """A tie goes to the lower index. A row at no finite distance from any centre is left ``UNASSIGNED``."""
    screen, labels = Screen.around(centres), np.empty(len(X), np.intp)

    def assign_slice(start: int, stop: int) -> None:
        assign(X, np.arange(start, stop), centres, screen, labels[start:stop], np.empty(stop - start))

    in_slices(assign_slice, len(X), assignment_work(len(X), centres))
    return labels


def distances_to_centres(X: Floats, centres: Floats) -> Floats:
    distances = np.empty((len(X), len(centres)))
    in_slices(lambda a, b: _measure_all(X[a:b], centres, distances[a:b]), len(X), len(X) * centres.size)
    return distances


def assignment_work(n_rows: int, centres: Floats) -> float:
    return n_rows * (len(centres) + 16) * (centres.shape[1] + 16) / 6


@kernel
def assign(
    X: Floats, rows: Indices, centres: Floats, screen: Screen, labels: Indices, margins: Floats
) -> None:
    """Fill in a label and a lower bound on the margin for each of ``rows``."""
    centre_squares = np.empty(len(centres), np.float32)
    rounded_centres = np.empty((len(centres), X.shape[1] + 1), np.float32)
    round_queries(screen, centres, rounded_centres, centre_squares)
    block = np.zeros((BLOCK, X.shape[1] + 1), np.float32)
    products = np.empty((len(centres), BLOCK), np.float32)
    least, second, squares = np.empty(BLOCK, np.int32), np.empty(BLOCK, np.int32), np.empty(BLOCK, np.float32)
    label_mask = 1
    while label_mask < len(centres) - 1:
        label_mask = 2 * label_mask + 1

    for start in range(0, len(rows), BLOCK):
        these, their_labels, their_margins = rows[start : start + BLOCK], labels[start:], margins[start:]
        for lane in range(len(these)):
            round_point(screen, X, np.uintp(these[lane]), block, lane)
            squares[lane] = block[lane, X.shape[1]]
        np.dot(rounded_centres, block.T, products)
        _two_least(products, centre_squares, label_mask, least, second)
        for lane in range(len(these)):
            their_labels[lane] = least[lane] & label_mask
            their_margins[lane] = _margin(least[lane], second[lane], label_mask, squares[lane], X.shape[1])
        for lane in range(len(these)):
            if their_margins[lane] > 0:
                their_margins[lane] /= screen.scale
            else:
                their_labels[lane], their_margins[lane] = _measure_row(X, these[lane], centres)


@inner_kernel
def _two_least(
    products: Singles, centre_squares: Singles, label_mask: int, least: Keys, second: Keys
) -> None:
    """Each row's two least bounds, as keys that carry the centre's label."""
    for lane in range(BLOCK):
        least[lane] = second[lane] = INFINITE_KEY
    for centre in range(len(products)):
        square = centre_squares[centre]
        for lane in range(BLOCK):
            key = key_of(products[centre, lane] + square, centre, label_mask)
            second[lane] = min(second[lane], max(least[lane], key))
            least[lane] = min(least[lane], key)


@inner_kernel
def _margin(
    least: np.int32, second: np.int32, label_mask: int, row_square: np.float32, n_columns: int
) -> float:
    """A lower bound on the second distance, less an upper bound on the first; NaN if there are none."""
    first = abs(np.int32(least | label_mask).view(np.float32))
    # A bound is low by at most twice the allowance on |x|² + |c|², and |c|² ≤ 2 |x|² + 2 |x - c|².
    slack = np.float32(8 * allowance(n_columns))
    upper = (first + slack * abs(row_square) + np.float32(8 * TINY)) / (np.float32(1) - slack)
    return np.sqrt(bound_of(second, label_mask)) - np.sqrt(upper)


@inner_kernel
def _measure_row(X: Floats, row: int, centres: Floats) -> tuple[int, float]:
    label, least, second = UNASSIGNED, np.inf, np.inf
    for centre in range(len(centres)):
        square = squared_distance(X, row, centres, centre)
        second = min(second, max(least, square))
        if square < least:
            label, least = centre, square
    return label, math.sqrt(second) * (1 - ROUNDING) - math.sqrt(least)


@inner_kernel
def _measure_all(X: Floats, centres: Floats, distances: Floats) -> None:
    for row in range(len(X)):
        for centre in range(len(centres)):
            distances[row, centre] = math.sqrt(squared_distance(X, row, centres, centre))
