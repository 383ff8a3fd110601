"""Convolution and max-pooling, on batches of images shaped (images, height, width, channels).

A convolution is one dense layer applied to every patch of an image, and it is computed as just that.
"""

import operator
from typing import Any

import numpy as np

from ..compiled import kernel
from .autodiff import Operand, Tensor, as_tensor, operation
from .patches import Patches
from .products import column_sums


def conv2d(
    images: Operand, kernels: Operand, bias: Operand | None = None, stride: int = 1, padding: int | str = 0
) -> Tensor:
    """``y[n, i, j, k] = bias[k] + Σ images[n, stride·i + a, stride·j + b, c] · kernels[a, b, c, k]``.

    As in every network library, the kernels are not flipped: strictly, this is correlation.
    ``padding`` is the width of a border of zeros, or ``"same"`` for the one that keeps the size at stride 1.
    """
    x, w = _batch(images), as_tensor(kernels)
    if w.ndim != 4 or w.shape[2] != x.shape[3] or w.size == 0:
        raise ValueError(
            f"for images of shape {x.shape}, kernels must have shape (height, width, {x.shape[3]}, kernels), "
            f"not {w.shape}"
        )
    height, width, _, n_kernels = w.shape
    x = _pad(x, _border(padding, height), _border(padding, width))
    grid = _positions(x, height, width, stride)
    b = as_tensor(np.zeros(n_kernels, w.value.dtype) if bias is None else bias)
    if b.shape != (n_kernels,):
        raise ValueError(f"{n_kernels} kernels take a bias of shape ({n_kernels},), not {b.shape}")

    dtype = np.result_type(x.value, w.value)
    patches = Patches(x.value.astype(dtype, copy=False), (height, width), grid, stride)
    matrix = w.value.astype(dtype, copy=False).reshape(-1, n_kernels)

    def by_patch(g: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(g).reshape(-1, n_kernels)

    return operation(
        "conv",
        patches.times(matrix, b.value).reshape(len(x), *grid, n_kernels),
        (x, lambda g: patches.pixel_gradient(by_patch(g), matrix).reshape(x.shape)),
        (w, lambda g: patches.matrix_gradient(by_patch(g), len(matrix)).reshape(w.shape)),
        (b, lambda g: column_sums(by_patch(g))),
    )


def max_pool(images: Operand, size: int | tuple[int, int] = 2, stride: int | None = None) -> Tensor:
    """The largest value in each window, channel by channel. Of pixels that tie, one gets the gradient.

    Windows lie side by side, unless ``stride`` sets their distance.
    """
    x = _batch(images)
    height, width = size if isinstance(size, tuple) else (size, size)
    down, across = (height, width) if stride is None else (stride, stride)
    rows, columns = _positions(x, height, width, down)[0], _positions(x, height, width, across)[1]
    y = np.empty((len(x), rows, columns, x.shape[3]), x.value.dtype)
    winners = np.empty(y.shape, np.uint32)
    _find_maxima(np.ascontiguousarray(x.value), height, width, down, across, y, winners)

    def route(g: np.ndarray) -> np.ndarray:
        gradient = np.zeros(x.shape, g.dtype)
        _add_to_winners(*(array.reshape(len(x), -1, x.shape[3]) for array in (gradient, winners, g)))
        return gradient

    return operation("max-pool", y, (x, route))


def _pad(x: Tensor, vertical: tuple[int, int], horizontal: tuple[int, int]) -> Tensor:
    if not any(vertical + horizontal):
        return x
    n_images, height, width, n_channels = x.shape
    inside = np.s_[:, vertical[0] : vertical[0] + height, horizontal[0] : horizontal[0] + width]
    y = np.zeros((n_images, height + sum(vertical), width + sum(horizontal), n_channels), x.value.dtype)
    y[inside] = x.value
    return operation("pad", y, (x, lambda g: g[inside]))


def _border(padding: int | str, window: int) -> tuple[int, int]:
    if padding == "same":
        return (window - 1) // 2, window // 2
    if isinstance(padding, str) or padding < 0:
        raise ValueError(f"padding must be 'same' or a number of pixels, 0 or more, not {padding!r}")
    return padding, padding


def _positions(x: Tensor, height: int, width: int, stride: int) -> tuple[int, int]:
    """How many times a window fits, down and across."""
    if min(map(operator.index, (height, width, stride))) < 1:
        raise ValueError(f"a window's size and stride must be 1 or more, not {height}x{width} and {stride}")
    if height > x.shape[1] or width > x.shape[2]:
        raise ValueError(f"a {height}x{width} window does not fit in a {x.shape[1]}x{x.shape[2]} image")
    return (x.shape[1] - height) // stride + 1, (x.shape[2] - width) // stride + 1


def _batch(images: Operand) -> Tensor:
    x = as_tensor(images)
    if x.ndim != 4 or x.size == 0:
        raise ValueError(f"images must be a batch of shape (images, height, width, channels), not {x.shape}")
    return x


@kernel
def _find_maxima(
    x: np.ndarray, height: int, width: int, down: int, across: int, y: np.ndarray, winners: np.ndarray
) -> None:
    """Fill ``y`` with each window's maximum, and ``winners`` with the number of its pixel in its image.

    A pass over the channels costs more to start than to run, so each takes in a 2x2 block of the window.
    """
    n_images, rows, columns, n_channels = y.shape
    for n, i, j in np.ndindex(n_images, rows, columns):
        top, left = i * down, j * across
        for a in range(top, top + height, 2):
            for b in range(left, left + width, 2):
                below, right = min(a + 1, top + height - 1), min(b + 1, left + width - 1)
                is_first = a == top and b == left
                for c in range(n_channels):
                    best, winner = x[n, a, b, c], np.uint32(a * x.shape[2] + b)
                    best, winner = _larger(best, winner, x[n, a, right, c], a * x.shape[2] + right)
                    best, winner = _larger(best, winner, x[n, below, b, c], below * x.shape[2] + b)
                    best, winner = _larger(best, winner, x[n, below, right, c], below * x.shape[2] + right)
                    if not is_first:
                        best, winner = _larger(y[n, i, j, c], winners[n, i, j, c], best, winner)
                    y[n, i, j, c], winners[n, i, j, c] = best, winner


@kernel
def _larger(best: float, winner: Any, pixel: float, number: Any) -> tuple[float, Any]:
    wins = (pixel > best) | np.isnan(pixel)  # NaN is passed on
    return (pixel, np.uint32(number)) if wins else (best, winner)


@kernel
def _add_to_winners(gradient: np.ndarray, winners: np.ndarray, shares: np.ndarray) -> None:
    n_images, n_windows, n_channels = winners.shape
    for n in range(n_images):
        for window in range(n_windows):
            for c in range(n_channels):
                gradient[n, winners[n, window, c], c] += shares[n, window, c]  # overlapping windows add up
