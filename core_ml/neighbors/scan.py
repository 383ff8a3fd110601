"""Compare every query with every point: the best there is in many dimensions."""

from functools import partial

import numpy as np

from core_ml.compiled import in_slices, inner_kernel, simd_kernel
from core_ml.neighbors.screen import (
    HUGE,
    INFINITE_KEY,
    Keys,
    Screen,
    Singles,
    bound_of,
    key_of,
    round_queries,
)
from core_ml.neighbors.shortlist import Ballots, Shortlist, manhattan_distance, offer, squared_distance
from core_ml.validation import Floats

SLAB_NUMBERS = 2**21  # rounded to single precision at a time
TILE_QUERIES, TILE_POINTS = 256, 1024  # a tile of products stays in the processor's cache
POSITION_MASK = TILE_POINTS - 1
LANES = 64
RUN = 64  # points that are taken together


def scan_manhattan(points: Floats, queries: Floats, shortlist: Shortlist, ballots: Ballots) -> None:
    def scan_slice(start: int, stop: int) -> None:
        _measure_all(points, queries[start:stop], shortlist.rows(start, stop), ballots)

    in_slices(scan_slice, len(queries), len(queries) * points.size)


def scan_euclidean(points: Floats, queries: Floats, shortlist: Shortlist, ballots: Ballots) -> None:
    """Screen a tile of pairs with one matrix product, and measure those that it cannot rule out."""
    screen = Screen.around(points)
    squares = np.empty(len(queries), np.float32)
    rounded_queries = np.empty((len(queries), queries.shape[1] + 1), np.float32)
    round_queries(screen, queries, rounded_queries, squares)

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


@simd_kernel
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
    """Take each query's points from the lowest bound up, until a bound is beyond its last place.

    Point ``i`` of the tile runs in lane ``i % LANES``, and each lane keeps the least key of its points.
    """
    width, lanes = products.shape[1], np.empty(LANES, np.int32)
    for query in range(len(queries)):
        # A remote query's square is -inf, which would cancel the inf that marks a point as taken.
        square, reach = max(query_squares[query], np.float32(-100 * HUGE)), shortlist.distances[query, 0]
        _fill_lanes(products, query, square, lanes)
        for _ in range(width):
            key = _least(lanes)
            if bound_of(key, POSITION_MASK) > reach * scale**2:
                break
            position = int(key & POSITION_MASK)
            length = squared_distance(queries, query, points, first_point + position)
            if length <= reach:
                reach = offer(shortlist, query, first_point + position, length, ballots)
            products[query, position], least = np.inf, np.int32(INFINITE_KEY)
            for other in range(position % LANES, width, LANES):
                least = min(least, _key(products, query, other, square))
            lanes[position % LANES] = least


@inner_kernel
def _key(products: Singles, query: int, position: int, square: np.float32) -> np.int32:
    # An unsigned index needs no test for counting from the end, which lets a loop vectorise.
    return key_of(products[query, np.uintp(position)] + square, position, POSITION_MASK)


@inner_kernel
def _fill_lanes(products: Singles, query: int, square: np.float32, lanes: Keys) -> None:
    width = products.shape[1]
    for lane in range(LANES):
        lanes[lane] = INFINITE_KEY
    for lap in range(width // LANES):
        for lane in range(LANES):
            lanes[lane] = min(lanes[lane], _key(products, query, lap * LANES + lane, square))
    for lane in range(width % LANES):
        lanes[lane] = min(lanes[lane], _key(products, query, width // LANES * LANES + lane, square))


@inner_kernel
def _least(lanes: Keys) -> np.int32:
    least = np.int32(INFINITE_KEY)
    for lane in range(LANES):
        least = min(least, lanes[lane])
    return least


@inner_kernel
def _measure_all(points: Floats, queries: Floats, shortlist: Shortlist, ballots: Ballots) -> None:
    for start in range(0, len(points), RUN):
        for query in range(len(queries)):
            reach = shortlist.distances[query, 0]
            for point in range(start, min(start + RUN, len(points))):
                length = manhattan_distance(queries, query, points, point)
                if length <= reach:
                    reach = offer(shortlist, query, point, length, ballots)
