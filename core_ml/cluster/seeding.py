"""Where k-means starts: at rows of the data."""

import math

import numpy as np

from core_ml.cluster.blocks import BlockedRows
from core_ml.compiled import kernel, simd_kernel
from core_ml.validation import Floats, Indices


def sampled_centres(X: Floats, weights: Floats, k: int, random: np.random.RandomState) -> Floats:
    """k different rows, each as likely as its weight."""
    return X[random.choice(len(X), k, replace=False, p=weights / weights.sum())]


def spread_centres(X: Floats, weights: Floats, k: int, random: np.random.RandomState) -> Floats:
    """k-means++ (Arthur and Vassilvitskii, 2007): draw each centre in proportion to the rows' present cost.

    A row's cost is its weight times its squared distance to the nearest centre so far. Of a few draws,
    the one that leaves the least total cost is kept.
    """
    table = BlockedRows(X)
    chosen = np.empty(k, np.intp)
    nearest = np.full(len(X), np.inf)
    costs, total = weights.copy(), weights.sum()
    for centre in range(k):
        n_draws = 2 + int(math.log(k)) if centre else 1
        candidates = _rows_at(costs, np.sort(random.random_sample(n_draws)) * total)
        best, total = _adopt_best(table.squared_distances(X[candidates]), weights, nearest, costs)
        chosen[centre] = candidates[best]
    return X[chosen]


@kernel
def _rows_at(costs: Floats, marks: Floats) -> Indices:
    """The rows at which the running total of ``costs`` passes each of the rising ``marks``."""
    rows = np.empty(len(marks), np.intp)
    row, total = 0, costs[0]
    for draw in range(len(marks)):
        while total <= marks[draw] and row + 1 < len(costs):
            row += 1
            total += costs[row]
        rows[draw] = row
    return rows


@simd_kernel
def _adopt_best(squares: Floats, weights: Floats, nearest: Floats, costs: Floats) -> tuple[int, float]:
    """Update ``nearest`` and ``costs`` for the candidate that leaves the least total. Returns both."""
    best, least = 0, np.inf
    for candidate in range(len(squares)):
        total = 0.0
        for row in range(len(weights)):
            total += weights[row] * min(nearest[row], squares[candidate, row])
        if total < least:
            best, least = candidate, total
    for row in range(len(weights)):
        nearest[row] = min(nearest[row], squares[best, row])
        costs[row] = weights[row] * nearest[row]
    return best, least
