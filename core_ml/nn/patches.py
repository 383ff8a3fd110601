"""The array work of a convolution: a table with a row for each patch of the images, times the kernels.

The whole table would be many times the size of the images. It is made a block of rows at a time, and each
block is used while it is still in the cache.
"""

from functools import reduce

import numpy as np

from ..compiled import kernel

# OpenBLAS has a quicker routine for products of under a million multiplications.
SMALL_PRODUCT = 900_000
# Fewer neighbouring numbers than this are quicker to copy one by one.
SHORTEST_RUN = 16


class Patches:
    """The table for a batch of ``images``, and a window that stops at ``grid`` = (rows, columns) places.

    In the flattened images, row ``r`` is a run of numbers from ``starts[r] + offset``, for each offset.
    """

    def __init__(
        self, images: np.ndarray, window: tuple[int, int], grid: tuple[int, int], stride: int
    ) -> None:
        n_images, height, width, n_channels = images.shape
        line, run = width * n_channels, window[1] * n_channels
        self.pixels = images.ravel()
        self.starts = _sums(
            (n_images, height * line), (grid[0], stride * line), (grid[1], stride * n_channels)
        )
        self.offsets = _sums((window[0], line), (run if run < SHORTEST_RUN else 1, 1))

    def times(self, matrix: np.ndarray, bias: np.ndarray) -> np.ndarray:
        """``table @ matrix + bias``"""
        y, block = np.empty((len(self.starts), len(bias)), matrix.dtype), self._block(*matrix.shape)
        biases = np.tile(bias.astype(y.dtype), len(block))
        _multiply(self.pixels, self.starts, self.offsets, block, np.array(matrix, order="C"), biases, y)
        return y

    def matrix_gradient(self, g: np.ndarray, patch_size: int) -> np.ndarray:
        """``table.T @ g``"""
        total, share = np.zeros((2, patch_size, g.shape[1]), g.dtype)
        _sum_products(self.pixels, self.starts, self.offsets, self._block(*total.shape), g, share, total)
        return total

    def pixel_gradient(self, g: np.ndarray, matrix: np.ndarray) -> np.ndarray:
        """Each row of ``g @ matrix.T``, added onto the pixels that its patch came from."""
        total = np.zeros_like(self.pixels)
        _add_back(total, self.starts, self.offsets, self._block(*matrix.shape), g, matrix.T.copy())
        return total

    def _block(self, patch_size: int, n_kernels: int) -> np.ndarray:
        n_rows = SMALL_PRODUCT // (patch_size * n_kernels)
        n_rows = min(n_rows if n_rows >= 32 else 256, 1024, len(self.starts))
        return np.empty((n_rows, patch_size), self.pixels.dtype)


def _sums(*axes: tuple[int, int]) -> np.ndarray:
    """The flat index of each point of a grid whose ``axes`` are (length, step).

    Unsigned, so that numba need not allow for negative indices.
    """
    return reduce(np.add.outer, (np.arange(0, n * step, step, dtype=np.uint64) for n, step in axes)).ravel()


@kernel
def _multiply(
    pixels: np.ndarray,
    starts: np.ndarray,
    offsets: np.ndarray,
    block: np.ndarray,
    matrix: np.ndarray,
    biases: np.ndarray,
    y: np.ndarray,
) -> None:
    for first in range(0, len(starts), len(block)):
        rows = slice(first, first + len(block))
        outputs = np.dot(_filled(block, pixels, starts[rows], offsets), matrix, y[rows]).ravel()
        for k in range(len(outputs)):
            outputs[k] += biases[k]


@kernel
def _sum_products(
    pixels: np.ndarray,
    starts: np.ndarray,
    offsets: np.ndarray,
    block: np.ndarray,
    g: np.ndarray,
    share: np.ndarray,
    total: np.ndarray,
) -> None:
    shares, totals = share.ravel(), total.ravel()
    for first in range(0, len(starts), len(block)):
        rows = slice(first, first + len(block))
        np.dot(_filled(block, pixels, starts[rows], offsets).T, g[rows], share)
        for k in range(len(totals)):
            totals[k] += shares[k]


@kernel
def _add_back(
    total: np.ndarray,
    starts: np.ndarray,
    offsets: np.ndarray,
    block: np.ndarray,
    g: np.ndarray,
    transposed: np.ndarray,
) -> None:
    run = block.shape[1] // len(offsets)
    for first in range(0, len(starts), len(block)):
        n_rows = min(len(block), len(starts) - first)
        np.dot(g[first : first + n_rows], transposed, block[:n_rows])
        for row in range(n_rows):
            for a in range(len(offsets)):
                pixel, column = starts[first + row] + offsets[a], np.uint64(a * run)
                for k in range(run):
                    total[pixel + np.uint64(k)] += block[row, column + np.uint64(k)]


@kernel
def _filled(block: np.ndarray, pixels: np.ndarray, starts: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The top of ``block``, holding the patches at ``starts``."""
    run = block.shape[1] // len(offsets)
    for row in range(len(starts)):
        start = starts[row]
        if run == 1:
            for a in range(len(offsets)):
                block[row, a] = pixels[start + offsets[a]]
        else:
            for a in range(len(offsets)):
                pixel, column = start + offsets[a], np.uint64(a * run)
                for k in range(run):
                    block[row, column + np.uint64(k)] = pixels[pixel + np.uint64(k)]
    return block[: len(starts)]
