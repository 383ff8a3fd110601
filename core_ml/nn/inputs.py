"""How an estimator's examples, a table or images, become the well-scaled numbers that a network needs."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import gen_batches
from sklearn.utils.validation import validate_data

from . import images

# Large arrays are worked through in chunks of about this many numbers.
CHUNK = 100_000
# Pixels stay as they come: 60,000 digits take eight times the memory as float64.
DTYPES = [np.float64, np.float32, np.uint8]


@dataclass(frozen=True)
class Scaling:
    """``(X - offset) / spread``, for each column of a table or each channel of images."""

    offset: np.ndarray
    spread: np.ndarray

    @classmethod
    def identity(cls, X: np.ndarray) -> "Scaling":
        return cls(np.zeros(X.shape[-1]), np.ones(X.shape[-1]))

    @classmethod
    def of(cls, X: np.ndarray) -> "Scaling":
        """Standardise, but leave zero at zero in a column with many zeros, such as pixels or indicators.

        The spread of such a column is the root mean square of its other entries. That of a constant
        column is infinite: training says nothing about it, so it must not sway a prediction.
        """
        table, width = X.reshape(len(X), -1), X.shape[-1]
        n_values = X.size // width

        def pooled(reduce: Any, by_column: np.ndarray) -> np.ndarray:
            return reduce(by_column.reshape(-1, width), axis=0).astype(float)  # a channel has many columns

        low, high = pooled(np.min, table.min(axis=0)), pooled(np.max, table.max(axis=0))
        n_nonzero = pooled(np.sum, (table != 0).sum(axis=0, dtype=np.uint32))
        is_sparse, is_constant = n_nonzero < 0.9 * n_values, low == high
        offset = np.where(is_sparse, 0, pooled(np.mean, table.mean(axis=0, dtype=float)))
        span = np.where(is_constant, 1, high - low)  # measuring in spans keeps the squares from overflowing
        deviations = (cls(offset, span).apply(X[rows]).reshape(-1, table.shape[1]) for rows in chunks(X))
        squares = pooled(np.sum, np.array([np.einsum("ij,ij->j", each, each) for each in deviations], float))
        spread = span * np.sqrt(squares / np.where(is_sparse, np.maximum(n_nonzero, 1), n_values))
        return cls(offset, np.where(is_constant, np.inf, spread))

    def apply(self, X: np.ndarray, dtype: Any = np.float32) -> np.ndarray:
        scaled, precision = np.empty(X.shape, dtype), np.result_type(X, dtype)
        # Repeated along a whole image row, since numpy is slow on runs as short as a pixel's channels.
        offset, spread = (
            np.tile(each.astype(precision), (*X.shape[2:-1], 1)) for each in (self.offset, self.spread)
        )
        for rows in chunks(X):
            scaled[rows] = (X[rows] - offset) / spread
        return scaled

    def undo(self, scaled: np.ndarray) -> np.ndarray:
        return self.offset + scaled * np.where(np.isinf(self.spread), 0, self.spread)


def chunks(X: np.ndarray) -> list[slice]:
    return list(gen_batches(len(X), CHUNK // X[0].size + 1))


def examples_to_fit(estimator: BaseEstimator, X: Any, rows_are_images: bool) -> np.ndarray:
    """A table, or an array of images. Records on the estimator what later examples must be brought to."""
    shape = _checked_shape(estimator.image_shape)
    if images.holds_images(X):
        stacks = images.as_stacks(X)
        vars(estimator).pop("feature_names_in_", None)
    else:
        table = validate_data(estimator, X, dtype=DTYPES)
        if shape is None and not rows_are_images:
            estimator.image_shape_, estimator.unit_range_ = None, False
            return table
        shape = shape or _square_or_strip(table.shape[1])
        stacks = [_rows_as_images(table, shape)]
    estimator.image_shape_ = images.common_shape(stacks, shape)
    estimator.unit_range_ = images.has_usual_range(stacks)
    estimator.n_features_in_ = math.prod(estimator.image_shape_)
    return images.conform(stacks, estimator.image_shape_, estimator.unit_range_)


def examples_to_predict(estimator: BaseEstimator, X: Any) -> np.ndarray:
    """``X`` in the form that the estimator was fitted on."""
    shape = estimator.image_shape_
    if shape is not None and images.is_one_image(X, shape):
        raise ValueError("X is a single image: pass [image] instead")
    if images.holds_images(X):
        stacks = images.as_stacks(X)
        if shape is None:
            X = np.concatenate([stack.reshape(len(stack), -1) for stack in stacks])
            return validate_data(estimator, X, dtype=DTYPES, reset=False)
    elif shape is None:
        return validate_data(estimator, X, dtype=DTYPES, reset=False)
    else:
        stacks = [_rows_as_images(validate_data(estimator, X, dtype=DTYPES, reset=False), shape)]
    return images.conform(stacks, shape, estimator.unit_range_)


def _checked_shape(shape: Any) -> tuple[int, ...] | None:
    if shape is None:
        return None
    if np.shape(shape) not in [(2,), (3,)] or np.asarray(shape).dtype.kind != "i" or min(shape) < 1:
        raise ValueError(f"image_shape must be (height, width) or (height, width, channels), not {shape!r}")
    return tuple(map(int, shape))


def _square_or_strip(n_pixels: int) -> tuple[int, int]:
    side = math.isqrt(n_pixels)
    return (side, side) if side * side == n_pixels else (1, n_pixels)


def _rows_as_images(table: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    n_channels = shape[2] if len(shape) == 3 else table.shape[1] // (shape[0] * shape[1])
    if shape[0] * shape[1] * n_channels != table.shape[1]:
        raise ValueError(f"rows of {table.shape[1]} numbers are not images of shape {shape}")
    return table.reshape(len(table), *shape[:2], n_channels)
