"""Squared distances from rows to centres: exact, and as fast as a matrix product.

The usual shortcut |x|² - 2 x·c + |c|² cancels when the data lie far from the origin, so these sum squared
differences. To make that fast, a block of rows is laid out column by column, and one vector instruction
then serves several rows.
"""

import numpy as np

from core_ml.compiled import in_slices, kernel, simd_kernel
from core_ml.validation import Floats, Indices

BLOCK = 128


def nearest_centres(X: Floats, centres: Floats) -> tuple[Indices, Floats]:
    """Each row's nearest centre (the lower index of a tie), and its squared distance."""
    labels, squares = np.empty(len(X), np.intp), np.empty(len(X))

    def assign_slice(start: int, stop: int) -> None:
        rows = np.arange(start, stop)
        two_nearest(X, rows, centres, labels[start:stop], squares[start:stop], np.empty(len(rows)))

    in_slices(assign_slice, len(X), distance_work(len(X), centres))
    return labels, squares


def distance_work(n_rows: int, centres: Floats) -> int:
    return n_rows * (len(centres) + 8) * (centres.shape[1] + 4)


class BlockedRows:
    """A table laid out in blocks once, to be measured against many centres."""

    def __init__(self, X: Floats) -> None:
        self.blocks = np.zeros((-(-len(X) // BLOCK), X.shape[1], BLOCK))

        def lay_out(first: int, last: int) -> None:
            _fill_blocks(X, np.arange(first * BLOCK, min(last * BLOCK, len(X))), self.blocks[first:last])

        in_slices(lay_out, len(self.blocks), 10 * X.size)

    def squared_distances(self, centres: Floats) -> Floats:
        """An array (centres, rows). It runs on past the last row, to the end of its block."""
        squares = np.empty((len(centres), len(self.blocks) * BLOCK))
        in_slices(
            lambda first, last: _measure_blocks(self.blocks, first, last, centres, squares),
            len(self.blocks),
            self.blocks.size * len(centres),
        )
        return squares


@kernel
def two_nearest(
    X: Floats, rows: Indices, centres: Floats, labels: Indices, nearest: Floats, second: Floats
) -> None:
    """For each of ``rows``, find its nearest centre and the squared distances to the nearest two."""
    blocks, squares = np.zeros((1, X.shape[1], BLOCK)), np.empty((len(centres), BLOCK))
    for start in range(0, len(rows), BLOCK):
        stop = min(start + BLOCK, len(rows))
        _fill_blocks(X, rows[start:stop], blocks)
        _measure_blocks(blocks, np.intp(0), np.intp(1), centres, squares)
        _keep_two_least(squares, labels[start:stop], nearest[start:stop], second[start:stop])


@kernel
def _keep_two_least(squares: Floats, labels: Indices, least: Floats, second: Floats) -> None:
    for lane in range(len(labels)):
        labels[lane], least[lane], second[lane] = 0, squares[0, lane], np.inf
    for centre in range(1, len(squares)):
        for lane in range(len(labels)):
            square, best, runner_up = squares[centre, lane], least[lane], second[lane]
            loser = best if square < best else square
            second[lane] = loser if loser < runner_up else runner_up
            least[lane] = square if square < best else best
            # Later centres have higher indices; taking a maximum avoids a slow conditional store.
            labels[lane] = max(labels[lane], centre if square < best else 0)


@kernel
def _fill_blocks(X: Floats, rows: Indices, blocks: Floats) -> None:
    for place in range(len(rows)):
        row, block, lane = np.uintp(rows[place]), place // BLOCK, place % BLOCK
        for column in range(X.shape[1]):
            blocks[block, column, lane] = X[row, column]


@simd_kernel
def _measure_blocks(blocks: Floats, first: int, last: int, centres: Floats, squares: Floats) -> None:
    """Four columns are taken at a time, so that each running sum is loaded and stored a quarter as often."""
    n_columns = centres.shape[1]
    for block in range(first, last):
        offset = np.uintp(block * BLOCK)
        for centre in range(len(centres)):
            for lane in range(BLOCK):
                squares[centre, offset + np.uintp(lane)] = 0.0
            for four in range(n_columns // 4):
                j = 4 * four
                a, b, c, d = (
                    centres[centre, j],
                    centres[centre, j + 1],
                    centres[centre, j + 2],
                    centres[centre, j + 3],
                )
                for lane in range(BLOCK):
                    squares[centre, offset + np.uintp(lane)] += (
                        (blocks[block, j, lane] - a) ** 2
                        + (blocks[block, j + 1, lane] - b) ** 2
                        + (blocks[block, j + 2, lane] - c) ** 2
                        + (blocks[block, j + 3, lane] - d) ** 2
                    )
            for j in range(n_columns - n_columns % 4, n_columns):
                a = centres[centre, j]
                for lane in range(BLOCK):
                    squares[centre, offset + np.uintp(lane)] += (blocks[block, j, lane] - a) ** 2
