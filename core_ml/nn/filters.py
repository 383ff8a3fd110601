"""Image kernels, applied by the same convolution that the networks learn with."""

from collections.abc import Mapping
from types import MappingProxyType

import numpy as np
from numpy.typing import ArrayLike

from .convolution import conv2d
from .images import pixels_of

# An image is filtered in tiles whose patches hold about this many numbers, so that Ctrl-C is soon answered.
PATCH_BUDGET = 500_000

_SOBEL = np.outer([1.0, 2, 1], [1, 0, -1])

KERNELS: Mapping[str, np.ndarray] = MappingProxyType(
    {
        "box": np.ones((3, 3)) / 9,
        "gaussian": np.outer([1, 2, 1], [1, 2, 1]) / 16,
        "sharpen": np.array([[0.0, -1, 0], [-1, 5, -1], [0, -1, 0]]),
        "ridge": np.array([[0.0, -1, 0], [-1, 4, -1], [0, -1, 0]]),
        "vertical_edge": _SOBEL,
        "horizontal_edge": _SOBEL.T,
    }
)


def box_kernel(size: int) -> np.ndarray:
    """The mean of a square with an odd side of ``size`` pixels."""
    if size < 1:
        raise ValueError(f"a box must be 1 pixel wide or more, not {size}")
    return np.ones((size, size)) / size**2


def gaussian_kernel(sigma: float) -> np.ndarray:
    """A bell with a standard deviation of ``sigma`` pixels, cut off at three of them. It sums to 1."""
    if not 0 < sigma <= 100:
        raise ValueError(f"sigma must be above 0 and at most 100 pixels, not {sigma}")
    radius = np.ceil(3 * sigma)
    bell = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    return np.outer(bell, bell) / bell.sum() ** 2


def convolve(image: ArrayLike, kernel: str | ArrayLike) -> np.ndarray:
    """Convolution as mathematics defines it: ``correlate`` with the kernel turned half a circle."""
    return correlate(image, _weights(kernel)[::-1, ::-1])


def correlate(image: ArrayLike, kernel: str | ArrayLike) -> np.ndarray:
    """Replace each pixel by the sum of its neighbours, weighted by the kernel centred on it.

    ``image`` is (height, width) or (height, width, channels), and is zero beyond its border.
    ``kernel`` is a matrix or a name in ``KERNELS``. The result has the image's shape, in floats, unclipped.
    """
    pixels, weights = pixels_of(image), _weights(kernel)
    if pixels.ndim not in (2, 3) or pixels.size == 0:
        raise ValueError(
            f"an image has shape (height, width) or (height, width, channels), not {pixels.shape}"
        )
    result = np.empty(pixels.shape, np.float32 if pixels.dtype == np.float32 else np.float64)
    weights = weights.astype(result.dtype)[:, :, None, None]
    height, width = weights.shape[:2]
    across = min(pixels.shape[1], PATCH_BUDGET // weights.size + 1)
    down = PATCH_BUDGET // (weights.size * across) + 1
    for channel, filtered in zip(_channels(pixels), _channels(result), strict=True):
        padded = np.pad(channel, [(height // 2,), (width // 2,)])[None, :, :, None]
        for top in range(0, len(channel), down):
            for left in range(0, channel.shape[1], across):
                tile = padded[:, top : top + down + height - 1, left : left + across + width - 1]
                filtered[top : top + down, left : left + across] = conv2d(tile, weights).value[0, :, :, 0]
    return result


def _channels(image: np.ndarray) -> np.ndarray:
    return np.atleast_3d(image).transpose(2, 0, 1)


def _weights(kernel: str | ArrayLike) -> np.ndarray:
    if isinstance(kernel, str):
        if kernel not in KERNELS:
            raise ValueError(f"no kernel is named {kernel!r}: give a matrix or one of {', '.join(KERNELS)}")
        return KERNELS[kernel]
    weights = np.asarray(kernel, np.float64)
    if weights.ndim != 2 or weights.size % 2 == 0:
        raise ValueError(f"a kernel is a matrix with odd sides, so that it has a centre, not {weights.shape}")
    return weights
