"""Where k-means starts: at rows of the data."""

import math
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from core_ml.compiled import in_slices, inner_kernel, kernel, simd_kernel
from core_ml.neighbors.screen import Screen, Singles, round_point, round_queries
from core_ml.neighbors.shortlist import squared_distance
from core_ml.validation import Floats, Indices

BLOCK = 256  # rows that are screened together


class _State(NamedTuple):
    """Each row's weight, squared distance to the nearest centre, cost, and bound for each candidate."""

    weights: Floats
    nearest: Floats
    costs: Floats
    bounds: Singles


def sampled_centres(X: Floats, weights: Floats, k: int, random: np.random.RandomState) -> Floats:
    """k different rows, each as likely as its weight."""
    return X[random.choice(len(X), k, replace=False, p=weights / weights.sum())]


def spread_centres(X: Floats, weights: Floats, k: int, random: np.random.RandomState) -> Floats:
    """k-means++ (Arthur and Vassilvitskii, 2007): draw each centre in proportion to the rows' present cost.

    A row's cost is its weight times its squared distance to the nearest centre so far. Of a few draws, the
    one that promises the least total cost is kept.
    """
    n_rows, n_draws = len(X), 2 + int(math.log(k))
    screen = Screen.around(X)
    unit = screen.scale**-2
    blocks = np.zeros((math.ceil(n_rows / BLOCK), X.shape[1] + 1, BLOCK), np.float32)
    in_slices(partial(_fill_blocks, X, screen, blocks), len(blocks), 8 * X.size)
    bounds = np.empty((n_draws, len(blocks) * BLOCK), np.float32)
    state = _State(weights, np.full(n_rows, np.inf), weights.copy(), bounds)

    centres = np.empty((k, X.shape[1]))
    for centre in range(k):
        candidates = X[_draw_rows(state.costs, random.random_sample(n_draws if centre else 1))]
        try_on = partial(_promised_costs, candidates, screen, blocks, state, unit)
        best = reduce(np.add, in_slices(try_on, len(blocks), 2 * blocks.size + 20 * n_rows)).argmin()
        centres[centre] = candidates[best]
        in_slices(partial(_adopt, X, candidates, int(best), state, unit), n_rows, 20 * X.size / (centre + 1))
    return centres


@kernel
def _fill_blocks(X: Floats, screen: Screen, blocks: Singles, start: int, stop: int) -> None:
    """Round the rows for the screen, and lay each block of them out column by column."""
    rounded = np.zeros((BLOCK, X.shape[1] + 1), np.float32)
    for block in range(start, stop):
        for lane in range(min(BLOCK, len(X) - block * BLOCK)):
            round_point(screen, X, block * BLOCK + lane, rounded, lane)
        for column in range(rounded.shape[1]):
            for lane in range(BLOCK):
                blocks[block, column, lane] = rounded[lane, column]


@kernel
def _draw_rows(costs: Floats, draws: Floats) -> Indices:
    """For each uniform draw, the row at which the running total of ``costs`` passes that share."""
    rows = np.empty(len(draws), np.intp)
    block_costs, total = np.empty((len(costs) - 1) // BLOCK + 1), 0.0
    for block in range(len(block_costs)):
        block_costs[block] = _sum(costs[block * BLOCK : (block + 1) * BLOCK])
        total += block_costs[block]
    for draw in range(len(draws)):
        block, rest = _spend(block_costs, draws[draw] * total)
        rows[draw] = block * BLOCK + _spend(costs[block * BLOCK : (block + 1) * BLOCK], rest)[0]
    return rows


@inner_kernel
def _sum(values: Floats) -> float:
    total = 0.0
    for index in range(len(values)):
        total += values[index]
    return total


@inner_kernel
def _spend(costs: Floats, budget: float) -> tuple[int, float]:
    """Pay the costs in turn. Returns the first that cannot be paid (or the last), and what is left."""
    index = 0
    while costs[index] <= budget and index + 1 < len(costs):
        budget -= costs[index]
        index += 1
    return index, budget


@simd_kernel
def _promised_costs(
    candidates: Floats, screen: Screen, blocks: Singles, state: _State, unit: float, start: int, stop: int
) -> Floats:
    """The total cost with each candidate added, by the screen's lower bounds, which are kept in the state."""
    squares = np.empty(len(candidates), np.float32)
    queries = np.empty((len(candidates), candidates.shape[1] + 1), np.float32)
    round_queries(screen, candidates, queries, squares)
    totals = np.zeros(len(candidates))
    for block in range(start, stop):
        rows = slice(block * BLOCK, (block + 1) * BLOCK)
        weights, nearest = state.weights[rows], state.nearest[rows]
        for draw in range(len(queries)):
            bounds, total = state.bounds[draw][rows], 0.0
            _lower_bounds(queries[draw], squares[draw], blocks[block], bounds)
            for lane in range(len(weights)):
                total += weights[lane] * min(nearest[lane], bounds[lane] * unit if bounds[lane] > 0 else 0.0)
            totals[draw] += total
    return totals


@inner_kernel
def _lower_bounds(query: Singles, square: np.float32, block: Singles, bounds: Singles) -> None:
    """For so few queries this beats a matrix product. Taking four columns at a time saves on stores."""
    for lane in range(BLOCK):
        bounds[lane] = square
    for four in range(len(query) // 4):
        j = 4 * four
        a, b, c, d = query[j], query[j + 1], query[j + 2], query[j + 3]
        for lane in range(BLOCK):
            bounds[lane] += (
                a * block[j, lane] + b * block[j + 1, lane] + c * block[j + 2, lane] + d * block[j + 3, lane]
            )
    for j in range(len(query) - len(query) % 4, len(query)):
        a = query[j]
        for lane in range(BLOCK):
            bounds[lane] += a * block[j, lane]


@kernel
def _adopt(
    X: Floats, candidates: Floats, best: int, state: _State, unit: float, start: int, stop: int
) -> None:
    """Measure the rows that the new centre may have come nearer to."""
    weights, nearest, costs, bounds = state
    rows, n_rows = np.empty(stop - start, np.uintp), 0
    for offset in range(stop - start):
        rows[np.uintp(n_rows)] = row = np.uintp(start + offset)
        n_rows += not bounds[best, row] * unit > nearest[row]
    for row in rows[:n_rows]:
        nearest[row] = min(nearest[row], squared_distance(X, row, candidates, best))
        costs[row] = weights[row] * nearest[row]
