"""Compare every query with every point: the best there is in many dimensions.

Euclidean distances could all come from one matrix product, as |q|² - 2 q·p + |p|², but that formula cancels
and can rank neighbours wrongly. Here it only screens. Taken in single precision, less its worst rounding
error, it is a lower bound; the few points that it cannot rule out are then measured exactly.
"""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from core_ml.compiled import in_slices, kernel, simd_kernel
from core_ml.neighbors.shortlist import Ballots, Shortlist, distance, offer
from core_ml.validation import Floats

Singles = NDArray[np.float32]

SLAB_NUMBERS = 2**21  # rounded to single precision at a time
TILE_QUERIES, TILE_POINTS = 256, 512  # a tile of products stays in the processor's cache
RUN = 64  # products that are ruled out together
# Squared lengths, in units of the data's spread, that single precision holds with room to spare.
TINY, HUGE = 1e-30, 1e30


def scan_manhattan(points: Floats, queries: Floats, shortlist: Shortlist, ballots: Ballots) -> None:
    def scan_slice(start: int, stop: int) -> None:
        _measure_all(points, queries[start:stop], shortlist.rows(start, stop), ballots)

    in_slices(scan_slice, len(queries), len(queries) * points.size)


def scan_euclidean(points: Floats, queries: Floats, shortlist: Shortlist, ballots: Ballots) -> None:
    sample = points[:: len(points) // 32 + 1]
    centre = np.sort(sample, axis=0)[len(sample) // 2]
    unit = max(np.abs(sample - centre).mean(), 1e-120)

    # With rows (-2q, 1) and (p, |p|²), one product gives all of the formula but |q|².
    rounded_queries = _rounded(queries, centre, unit)
    query_squares = rounded_queries[:, -1].astype(np.float64)
    rounded_queries *= -2
    rounded_queries[:, -1] = 1

    def scan_slice(slab: Singles, slab_start: int, start: int, stop: int) -> None:
        for top in range(start, stop, TILE_QUERIES):
            rows = slice(top, min(top + TILE_QUERIES, stop))
            asking = queries[rows], query_squares[rows], shortlist.rows(rows.start, rows.stop)
            for left in range(0, len(slab), TILE_POINTS):
                with np.errstate(invalid="ignore"):
                    products = rounded_queries[rows] @ slab[left : left + TILE_POINTS].T
                _measure_promising(products, unit, points, slab_start + left, *asking, ballots)

    slab_size = max(SLAB_NUMBERS // points.shape[1] // TILE_POINTS, 1) * TILE_POINTS
    for slab_start in range(0, len(points), slab_size):
        slab = _rounded(points[slab_start : slab_start + slab_size], centre, unit)
        in_slices(partial(scan_slice, slab, slab_start), len(queries), len(queries) * slab.size / 4)


def _rounded(rows: Floats, centre: Floats, unit: float) -> Singles:
    """Centred rows in single precision, each followed by its squared length less an allowance for error."""
    rounded = np.empty((len(rows), rows.shape[1] + 1), np.float32)
    in_slices(
        lambda start, stop: _round_rows(rows[start:stop], centre, 1 / unit, rounded[start:stop]),
        len(rows),
        4 * rows.size,
    )
    return rounded


@simd_kernel
def _round_rows(rows: Floats, centre: Floats, scale: float, rounded: Singles) -> None:
    n_columns = rows.shape[1]
    # Rounding q and p and summing their n products errs by less than this share of |q|² + |p|².
    allowance = (n_columns + 8) * 2.0**-23
    for row in range(len(rows)):
        square = 0.0
        for column in range(n_columns):
            value = (rows[row, column] - centre[column]) * scale
            rounded[row, column] = value
            square += value * value
        rounded[row, n_columns] = square * (1 - allowance) - TINY
        if square > HUGE:  # nothing can be ruled out for so remote a row
            for column in range(n_columns):
                rounded[row, column] = 0.0
            rounded[row, n_columns] = -np.inf


@kernel
def _measure_promising(
    products: Singles,
    unit: float,
    points: Floats,
    first_point: int,
    queries: Floats,
    query_squares: Floats,
    shortlist: Shortlist,
    ballots: Ballots,
) -> None:
    width, scale = products.shape[1], 1 / unit**2
    for query in range(len(queries)):
        reach = shortlist.distances[query, 0]
        limit = np.float32(reach * scale - query_squares[query])
        for start in range(0, width, RUN):
            if start + RUN <= width and _all_above(products, query, start, limit):
                continue
            for offset in range(start, min(start + RUN, width)):
                if products[query, np.uintp(offset)] > limit:
                    continue
                length = distance(queries, query, points, first_point + offset, np.bool_(False))
                if length <= reach:
                    reach = offer(shortlist, query, first_point + offset, length, ballots)
                    limit = np.float32(reach * scale - query_squares[query])


@kernel
def _all_above(products: Singles, query: int, start: int, limit: np.float32) -> bool:
    above = np.True_
    for offset in range(RUN):
        # An unsigned index needs no test for counting from the end, which lets the loop vectorise.
        above &= products[query, np.uintp(start + offset)] > limit
    return bool(above)


@kernel
def _measure_all(points: Floats, queries: Floats, shortlist: Shortlist, ballots: Ballots) -> None:
    for start in range(0, len(points), RUN):
        for query in range(len(queries)):
            reach = shortlist.distances[query, 0]
            for point in range(start, min(start + RUN, len(points))):
                length = distance(queries, query, points, point, np.bool_(True))
                if length <= reach:
                    reach = offer(shortlist, query, point, length, ballots)
