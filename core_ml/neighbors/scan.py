"""Compare every query with every point: the best there is in many dimensions."""

from functools import partial

import numpy as np

from core_ml.compiled import in_slices, inner_kernel
from core_ml.neighbors.screen import Screen, Singles, round_queries
from core_ml.neighbors.shortlist import Ballots, Shortlist, manhattan_distance, offer, squared_distance
from core_ml.validation import Floats

SLAB_NUMBERS = 2**21  # rounded to single precision at a time
TILE_QUERIES, TILE_POINTS = 256, 512  # a tile of products stays in the processor's cache
RUN = 64  # points that are taken together


def scan_manhattan(points: Floats, queries: Floats, shortlist: Shortlist, ballots: Ballots) -> None:
    def scan_slice(start: int, stop: int) -> None:
        _measure_all(points, queries[start:stop], shortlist.rows(start, stop), ballots)

    in_slices(scan_slice, len(queries), len(queries) * points.size)


def scan_euclidean(points: Floats, queries: Floats, shortlist: Shortlist, ballots: Ballots) -> None:
    """Screen a tile of pairs with one matrix product, and measure those that it cannot rule out."""
    screen = Screen.around(points)
    squares = np.empty(len(queries), np.float32)
    rounded_queries = round_queries(screen, queries, squares)

    def scan_slice(slab: Singles, slab_start: int, start: int, stop: int) -> None:
        for top in range(start, stop, TILE_QUERIES):
            rows = slice(top, min(top + TILE_QUERIES, stop))
            asking = queries[rows], squares[rows], shortlist.rows(rows.start, rows.stop)
            for left in range(0, len(slab), TILE_POINTS):
                with np.errstate(invalid="ignore"):
                    products = rounded_queries[rows] @ slab[left : left + TILE_POINTS].T
                _measure_promising(products, screen.scale, points, slab_start + left, *asking, ballots)

    slab_size = max(SLAB_NUMBERS // points.shape[1] // TILE_POINTS, 1) * TILE_POINTS
    for slab_start in range(0, len(points), slab_size):
        slab = screen.points(points[slab_start : slab_start + slab_size])
        work = len(queries) * (slab.size / 4 + 2_000 * shortlist.points.shape[1])
        in_slices(partial(scan_slice, slab, slab_start), len(queries), work)


@inner_kernel
def _measure_promising(
    products: Singles,
    scale: float,
    points: Floats,
    first_point: int,
    queries: Floats,
    query_squares: Singles,
    shortlist: Shortlist,
    ballots: Ballots,
) -> None:
    width = products.shape[1]
    for query in range(len(queries)):
        reach = shortlist.distances[query, 0]
        limit = np.float32(reach * scale**2 - query_squares[query])
        for start in range(0, width, RUN):
            if start + RUN <= width and _all_above(products, query, start, limit):
                continue
            for offset in range(start, min(start + RUN, width)):
                if products[query, np.uintp(offset)] > limit:
                    continue
                length = squared_distance(queries, query, points, first_point + offset)
                if length <= reach:
                    reach = offer(shortlist, query, first_point + offset, length, ballots)
                    limit = np.float32(reach * scale**2 - query_squares[query])


@inner_kernel
def _all_above(products: Singles, query: int, start: int, limit: np.float32) -> bool:
    n_above = np.int32(0)
    for offset in range(RUN):
        # An unsigned index needs no test for counting from the end, which lets the loop vectorise.
        n_above = np.int32(n_above + (products[query, np.uintp(start + offset)] > limit))
    return bool(n_above == RUN)


@inner_kernel
def _measure_all(points: Floats, queries: Floats, shortlist: Shortlist, ballots: Ballots) -> None:
    for start in range(0, len(points), RUN):
        for query in range(len(queries)):
            reach = shortlist.distances[query, 0]
            for point in range(start, min(start + RUN, len(points))):
                length = manhattan_distance(queries, query, points, point)
                if length <= reach:
                    reach = offer(shortlist, query, point, length, ballots)
