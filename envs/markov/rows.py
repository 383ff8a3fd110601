"""Ragged rows in a flat array: row ``i`` is ``values[offsets[i]:offsets[i + 1]]``."""

from collections.abc import Callable

import numpy as np

EPSILON = float(np.finfo(np.float64).eps)
# Covers single precision, and probabilities typed to six places.
ROW_SUM_TOLERANCE = 2e-6


def frozen(array: np.ndarray) -> np.ndarray:
    """``array`` itself, made read-only."""
    array.flags.writeable = False
    return array


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    offsets = np.zeros(lengths.size + 1, dtype=np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def row_of(offsets: np.ndarray, entry: int | np.integer) -> int:
    return int(np.searchsorted(offsets, entry, side="right")) - 1


def reduce_rows(values: np.ndarray, offsets: np.ndarray, operation: np.ufunc = np.add) -> np.ndarray:
    """The sum of each row, or another reduction. An empty row gives 0."""
    filled = offsets[1:] > offsets[:-1]
    if filled.all():
        return operation.reduceat(values, offsets[:-1])
    reduced = operation.reduceat(values, offsets[:-1][filled])
    result = np.zeros(filled.size, dtype=reduced.dtype)
    result[filled] = reduced
    return result


def normalised(
    probabilities: np.ndarray,
    offsets: np.ndarray,
    name_row: Callable[[int], str],
    required: np.ndarray | bool = True,
) -> np.ndarray:
    """Check that the ``required`` rows are distributions, and take the rounding out of their sums.

    Afterwards each sums to 1 within 4 units of rounding. The input is left as it was.
    """
    lowest = probabilities.min(initial=0.0)
    if not lowest >= 0:
        # 1 - 0.9 - 0.1 is a hair below zero: that is rounding too.
        if (bad := np.flatnonzero(~(probabilities >= -4 * EPSILON))).size:
            chance = probabilities[bad[0]]
            fault = "not a number (NaN)" if np.isnan(chance) else f"negative ({chance:g})"
            raise ValueError(f"{name_row(row_of(offsets, bad[0]))}: a probability is {fault}")
        probabilities = np.maximum(probabilities, 0.0)
    sums = reduce_rows(probabilities, offsets)
    miss = np.where(required, np.abs(sums - 1), 0.0)
    if (bad := np.flatnonzero(miss > ROW_SUM_TOLERANCE)).size:
        raise ValueError(f"{name_row(int(bad[0]))}: the probabilities sum to {sums[bad[0]]:.10g}, not 1")
    if miss.max() > 4 * EPSILON:
        return probabilities / np.where(miss > 4 * EPSILON, sums, 1.0).repeat(np.diff(offsets))
    return probabilities


def cumulated(probabilities: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Running sums along each row, for sampling: a draw ``u`` in [0, 1) picks the first entry above ``u``.

    A row's last possible entry gets exactly 1, so rounding can neither overrun the row nor pick a zero.
    """
    cumulative = np.empty_like(probabilities)
    lengths = np.diff(offsets)
    # One sum over the whole array would lose the small probabilities, so rows go by equal length.
    for length in np.flatnonzero(np.bincount(lengths)[1:]) + 1:
        entries = offsets[:-1][lengths == length, None] + np.arange(length)
        sums = probabilities[entries].cumsum(axis=1)
        cumulative[entries] = np.where(sums == sums[:, -1:], 1.0, sums)
    return frozen(cumulative)
