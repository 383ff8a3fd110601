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
LARGE_SIDE = 1 / 8  # of a node's weight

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
    sums: Floats  # a side's weight in each class, or its Σ w y; and last, its whole weight
    node_sums: Floats
    whole_x_log_x: Floats  # looked up, because weights are nearly always whole and logarithms are slow
    goes_left: NDArray[np.bool_]
    set_aside: Entries

    @classmethod
    def allocate(cls, n_rows: int, n_classes: int) -> "Scratch":
        whole = np.maximum(np.arange(n_rows + 1.0), 1.0)
        return cls(
            np.empty(n_rows),
            np.empty(n_rows),
            np.empty(n_classes + 1),
            np.empty(n_classes + 1),
            whole * np.log(whole),
            np.empty(n_rows, np.bool_),
            np.empty(n_rows, np.int64),
        )


def sort_columns(X: Floats, columns: Indices) -> Entries:
    """Sort once for the whole tree: a split keeps each side in order."""
    entries = np.empty(X.shape[::-1], np.int64)
    # numpy's default sort is the quicker, unless most values are equal: then it is many times the slower.
    some_rows = np.sort(X[:: len(X) // 32 + 1], axis=0)
    is_crowded = 2 * (some_rows == some_rows[len(some_rows) // 2]).sum(axis=0) > len(some_rows)

    def sort_slice(start: int, stop: int) -> None:
        for column, ranked in zip(columns[start:stop], entries[start:stop], strict=True):
            values = X[:, column].copy()
            _rank(values, values.argsort(stable=bool(is_crowded[column])), ranked)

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
    sums, node_sums = scratch.sums, scratch.node_sums
    _clear(node_sums)
    _sweep(sample, 0, start, stop, mean, scratch, node_sums, left)
    unsplit, criterion, table = left[stop - 1], sample.criterion, scratch.whole_x_log_x
    best_column, best_position, best_purity, to_beat = -1, 0, 0.0, -np.inf
    for column in range(len(entries)):
        first_cut, last_cut = _outer_cuts(entries, column, start, stop)
        if first_cut > last_cut:
            continue
        # Each side gets a sweep of its own, since a small side taken as the whole less the rest would cancel.
        _clear(sums)
        _sweep(sample, column, stop - 1, first_cut - 1, mean, scratch, sums, right)
        # A large side would not, which spares a sweep over the many zeros of a pixel or a one-hot column.
        is_large = first_cut - start > len(sums) and sums[-1] < (1 - LARGE_SIDE) * node_sums[-1]
        for term in range(len(sums)):
            sums[term] = node_sums[term] - sums[term] if is_large else 0.0
        if is_large:
            left[first_cut - 1] = _purity(criterion, _total(criterion, sums, table), sums[-1], table)
        _sweep(sample, column, first_cut if is_large else start, last_cut, mean, scratch, sums, left)

        for position in range(max(start + min_leaf, first_cut), min(stop - min_leaf, last_cut) + 1):
            before, at = np.uintp(position - 1), np.uintp(position)
            purity = left[before] + right[at]
            if purity > to_beat and entries[column, before] >> ROW_BITS != entries[column, at] >> ROW_BITS:
                best_column, best_position, best_purity = column, position, purity
                to_beat = purity + TIE * (abs(purity) + abs(unsplit))
    return best_column, best_position, max(best_purity - unsplit, 0.0)


@inner_kernel
def _outer_cuts(entries: Entries, column: int, start: int, stop: int) -> tuple[int, int]:
    """Where the lowest value ends and the highest begins. In a constant column they come out reversed."""
    lowest, highest = entries[column, start] >> ROW_BITS, entries[column, stop - 1] >> ROW_BITS
    if lowest == highest:
        return stop, start
    last = stop - 1
    while entries[column, np.uintp(last - 1)] >> ROW_BITS == highest:
        last -= 1
    first = last if entries[column, last - 1] >> ROW_BITS == lowest else start + 1
    while entries[column, np.uintp(first)] >> ROW_BITS == lowest:
        first += 1
    return first, last


@inner_kernel
def _clear(sums: Floats) -> None:
    for term in range(len(sums)):
        sums[term] = 0.0


@inner_kernel
def _sweep(
    sample: Sample,
    column: int,
    first: int,
    end: int,
    mean: float,
    scratch: Scratch,
    sums: Floats,
    purity: Floats,
) -> None:
    """Add rows to a side's ``sums``, from position ``first`` towards ``end``, and record each new purity."""
    entries, targets, weights, criterion = sample
    table, side_weight = scratch.whole_x_log_x, sums[-1]
    total = _total(criterion, sums, table) if side_weight > 0 else 0.0
    step = 1 if end > first else -1
    for taken in range(abs(end - first)):
        position = np.uintp(first + step * taken)
        row = entries[column, position] & ROW_MASK
        weight = weights[row]
        side_weight += weight
        if criterion == SQUARED_ERROR:
            total += weight * (targets[row] - mean)  # centred, so that a large offset costs no digits
        else:
            label = np.uint32(targets[row])
            before = sums[label]
            sums[label] = after = before + weight
            if criterion == GINI:
                total += weight * (before + after)
            else:
                total += _x_log_x(after, table) - _x_log_x(before, table)
        purity[position] = _purity(criterion, total, side_weight, table)
    sums[-1] = side_weight
    if criterion == SQUARED_ERROR:
        sums[0] = total


@inner_kernel
def _total(criterion: int, sums: Floats, table: Floats) -> float:
    """The Σ in a side's purity."""
    if criterion == SQUARED_ERROR:
        return sums[0]
    total = 0.0
    for label in range(len(sums) - 1):
        sums[label] = weight = max(sums[label], 0.0)  # a difference may round to just below 0
        total += weight * weight if criterion == GINI else _x_log_x(weight, table)
    return total


@inner_kernel
def _purity(criterion: int, total: float, side_weight: float, table: Floats) -> float:
    if criterion == ENTROPY:
        return (total - _x_log_x(side_weight, table)) * (1 / math.log(2))
    return (total if criterion == GINI else total * total) / side_weight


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
        # A constant column is never swept again. The first also serves as the list of a node's rows.
        if column > 0 and entries[column, start] >> ROW_BITS == entries[column, stop - 1] >> ROW_BITS:
            continue
        n_right = 0
        for position in range(start, stop):
            entry = entries[column, np.uintp(position)]
            # Writing to both sides is cheaper than a branch that cannot be predicted.
            entries[column, np.uintp(position - n_right)] = set_aside[np.uintp(n_right)] = entry
            n_right += not goes_left[entry & ROW_MASK]
        for taken in range(n_right):
            entries[column, np.uintp(middle + taken)] = set_aside[taken]
