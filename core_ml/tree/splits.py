"""The best question to ask of a node's rows.

A split should leave the least impurity, summed over its two sides by weight. With side weight W, class
weights W_c and targets y, that sum is a constant less the *purity* of each side:

    Gini            Σ W_c² / W
    entropy         Σ W_c log W_c - W log W
    squared error   (Σ w y)² / W

One more row changes one term, so a sweep along a sorted column prices every threshold in it.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from core_ml.compiled import in_slices, inner_kernel
from core_ml.validation import Floats, Indices

GINI, ENTROPY, SQUARED_ERROR = range(3)
# Purities closer than this share of their size differ only by rounding: the earlier split keeps its place.
TIE = 1e-13

# A column in sorted order. Each entry has the rank of its value in the high half, and its row in the low.
Entries = NDArray[np.int64]
ROW_BITS = 32
ROW_MASK = 2**ROW_BITS - 1


class Sample(NamedTuple):
    """The training rows. A node owns the same range of positions in every row of ``entries``."""

    entries: Entries
    targets: Floats  # a number, or the index of a class
    weights: Floats
    criterion: int


class Scratch(NamedTuple):
    """Working space, allocated once for the whole tree."""

    left_purity: Floats
    right_purity: Floats
    class_weights: Floats
    whole_x_log_x: Floats  # looked up, because weights are nearly always whole and logarithms are slow
    goes_left: NDArray[np.bool_]
    set_aside: Entries

    @classmethod
    def allocate(cls, n_rows: int, n_classes: int) -> "Scratch":
        whole = np.maximum(np.arange(n_rows + 1.0), 1.0)
        return cls(
            np.empty(n_rows),
            np.empty(n_rows),
            np.empty(n_classes),
            whole * np.log(whole),
            np.empty(n_rows, np.bool_),
            np.empty(n_rows, np.int64),
        )


def sort_columns(X: Floats, columns: Indices) -> Entries:
    """Sort once for the whole tree: a split keeps each side in order."""
    entries = np.empty(X.shape[::-1], np.int64)

    def sort_slice(start: int, stop: int) -> None:
        for column in range(start, stop):
            values = X[:, columns[column]].copy()
            _rank(values, values.argsort(), entries[column])

    in_slices(sort_slice, X.shape[1], 50 * X.size)
    return entries


@inner_kernel
def _rank(values: Floats, order: Indices, entries: Entries) -> None:
    rank, previous = 0, values[order[0]]
    for position in range(len(order)):
        row = order[position]
        rank += values[row] != previous
        entries[position], previous = rank << ROW_BITS | row, values[row]


@inner_kernel
def best_split(
    sample: Sample, start: int, stop: int, mean: float, min_leaf: int, scratch: Scratch
) -> tuple[int, int, float]:
    """The column, the first position of the right side, and the fall in weighted impurity.

    The column is -1 if no split is possible. Ties go to the earlier column, then to the lower threshold.
    """
    entries, left, right = sample.entries, scratch.left_purity, scratch.right_purity
    best_column, best_position, best_purity, to_beat, unsplit = -1, 0, 0.0, -np.inf, 0.0
    for column in range(len(entries)):
        if entries[column, start] >> ROW_BITS == entries[column, stop - 1] >> ROW_BITS:
            continue
        # The right side gets a sweep of its own, since taking rows away from a total would cancel.
        _sweep(sample, column, start, stop, mean, scratch, left)
        _sweep(sample, column, stop - 1, start - 1, mean, scratch, right)
        for position in range(start + min_leaf, stop - min_leaf + 1):
            before, at = np.uintp(position - 1), np.uintp(position)
            purity = left[before] + right[at]
            if purity > to_beat and entries[column, before] >> ROW_BITS != entries[column, at] >> ROW_BITS:
                best_column, best_position, best_purity, unsplit = column, position, purity, right[start]
                to_beat = purity + TIE * (abs(purity) + abs(unsplit))
    return best_column, best_position, max(best_purity - unsplit, 0.0)


@inner_kernel
def _sweep(
    sample: Sample, column: int, first: int, end: int, mean: float, scratch: Scratch, purity: Floats
) -> None:
    """Take rows one by one, from position ``first`` towards ``end``, and record the purity of those taken."""
    entries, targets, weights, criterion = sample
    class_weights, table = scratch.class_weights, scratch.whole_x_log_x
    for label in range(len(class_weights)):
        class_weights[label] = 0.0
    step = 1 if end > first else -1
    side_weight, total = 0.0, 0.0
    for taken in range(abs(end - first)):
        position = np.uintp(first + step * taken)
        row = entries[column, position] & ROW_MASK
        weight = weights[row]
        side_weight += weight
        if criterion == SQUARED_ERROR:
            total += weight * (targets[row] - mean)  # centred, so that a large offset costs no digits
            purity[position] = total * total / side_weight
            continue
        label = np.uint32(targets[row])
        before = class_weights[label]
        class_weights[label] = after = before + weight
        if criterion == GINI:
            total += weight * (before + after)
            purity[position] = total / side_weight
        else:
            total += _x_log_x(after, table) - _x_log_x(before, table)
            purity[position] = (total - _x_log_x(side_weight, table)) * (1 / math.log(2))


@inner_kernel
def _x_log_x(x: float, table: Floats) -> float:
    whole = int(min(x, len(table) - 1))
    return table[whole] if whole == x else x * math.log(x)


@inner_kernel
def partition(entries: Entries, start: int, middle: int, stop: int, chosen: int, scratch: Scratch) -> None:
    """In every column, move to the front the rows that stand before ``middle`` in the chosen column."""
    goes_left, set_aside = scratch.goes_left, scratch.set_aside
    for position in range(start, stop):
        goes_left[entries[chosen, position] & ROW_MASK] = position < middle
    for column in range(len(entries)):
        n_right = 0
        for position in range(start, stop):
            entry = entries[column, np.uintp(position)]
            # Writing to both sides is cheaper than a branch that cannot be predicted.
            entries[column, np.uintp(position - n_right)] = set_aside[np.uintp(n_right)] = entry
            n_right += not goes_left[entry & ROW_MASK]
        for taken in range(n_right):
            entries[column, np.uintp(middle + taken)] = set_aside[taken]
