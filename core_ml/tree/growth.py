"""Grow a tree greedily from the root, and send rows down it."""

import math
from typing import NamedTuple

import numpy as np
from sklearn.utils import assert_all_finite

from core_ml.compiled import in_slices, inner_kernel, kernel
from core_ml.tree.splits import (
    GINI,
    ROW_MASK,
    SQUARED_ERROR,
    Sample,
    Scratch,
    best_split,
    partition,
    sort_columns,
)
from core_ml.validation import Floats, Indices

LEAF = -1
ENTRIES_PER_CALL = 10_000_000  # growth returns to Python this often, so that Ctrl-C is heard
ROWS_TOGETHER = 256


class Tree(NamedTuple):
    """One entry per node, the root first. A row goes left if ``row[feature] <= threshold``.

    A leaf has -1 for its children and its feature. ``value`` holds the class shares, or the mean target.
    ``gap`` is the distance between the training values on either side of the threshold.
    """

    children_left: Indices
    children_right: Indices
    feature: Indices
    depth: Indices
    n_node_samples: Indices
    threshold: Floats
    gap: Floats
    impurity: Floats
    weighted_n_node_samples: Floats
    value: Floats

    @property
    def node_count(self) -> int:
        return len(self.feature)


class Limits(NamedTuple):
    """What stops a node from splitting."""

    max_depth: int
    min_samples_split: int
    min_samples_leaf: int
    min_gain: float


def grow_tree(
    X: Floats,
    columns: Indices,
    targets: Floats,
    weights: Floats,
    criterion: int,
    n_values: int,
    limits: Limits,
) -> Tree:
    """``columns`` is the order in which they are tried, and ``n_values`` the number of classes, or 1."""
    n_rows = len(X)
    most_nodes = 2 * min(n_rows, 2 ** min(limits.max_depth, 62))
    tree = Tree._make(
        [*np.zeros((5, most_nodes), np.intp), *np.zeros((4, most_nodes)), np.zeros((most_nodes, n_values))]
    )
    tree.n_node_samples[0] = n_rows
    sample = Sample(sort_columns(X, columns), targets, weights, criterion)
    scratch = Scratch.allocate(n_rows, n_values)
    waiting = np.zeros((n_rows + 1, 2), np.intp)
    n_nodes = n_waiting = 1
    while n_waiting > 0:
        n_nodes, n_waiting = _grow(tree, n_nodes, waiting, n_waiting, X, columns, sample, limits, scratch)
    return Tree._make(per_node[:n_nodes].copy() for per_node in tree)


def find_leaves(tree: Tree, X: Floats) -> Indices:
    leaves = np.zeros(len(X), np.intp)

    def descend_slice(start: int, stop: int) -> bool:
        return _descend(tree.feature, tree.threshold, tree.children_left, X[start:stop], leaves[start:stop])

    if not all(in_slices(descend_slice, len(X), X.size + 20 * len(X) * math.log2(tree.node_count))):
        assert_all_finite(X, input_name="X")
    return leaves


@inner_kernel
def _grow(
    tree: Tree,
    n_nodes: int,
    waiting: Indices,
    n_waiting: int,
    X: Floats,
    columns: Indices,
    sample: Sample,
    limits: Limits,
    scratch: Scratch,
) -> tuple[int, int]:
    """Split nodes from the stack ``waiting``, whose rows are (node, its first position), for a while."""
    entries, n_read = sample.entries, 0
    while n_waiting > 0 and n_read < ENTRIES_PER_CALL:
        n_waiting -= 1
        node, start = waiting[n_waiting, 0], waiting[n_waiting, 1]
        size = tree.n_node_samples[node]
        stop = start + size
        n_read += size * len(entries)

        is_pure = _describe(tree, node, sample, start, stop)
        tree.feature[node] = tree.children_left[node] = tree.children_right[node] = LEAF
        if is_pure or tree.depth[node] >= limits.max_depth or size < limits.min_samples_split:
            continue
        mean = tree.value[node, 0]
        column, middle, gain = best_split(sample, start, stop, mean, limits.min_samples_leaf, scratch)
        if column < 0 or gain < limits.min_gain:
            continue

        feature = columns[column]
        below = X[entries[column, middle - 1] & ROW_MASK, feature]
        above = X[entries[column, middle] & ROW_MASK, feature]
        halfway = below / 2 + above / 2  # between neighbouring floats, this may round to the upper one
        tree.feature[node], tree.threshold[node] = feature, halfway if below <= halfway < above else below
        tree.gap[node] = above - below
        partition(entries, start, middle, stop, column, scratch)

        left, right = n_nodes, n_nodes + 1
        tree.children_left[node], tree.children_right[node] = left, right
        tree.depth[left] = tree.depth[right] = tree.depth[node] + 1
        tree.n_node_samples[left], tree.n_node_samples[right] = middle - start, stop - middle
        waiting[n_waiting, 0], waiting[n_waiting, 1] = right, middle
        waiting[n_waiting + 1, 0], waiting[n_waiting + 1, 1] = left, start
        n_nodes, n_waiting = n_nodes + 2, n_waiting + 2
    return n_nodes, n_waiting


@inner_kernel
def _describe(tree: Tree, node: int, sample: Sample, start: int, stop: int) -> bool:
    """Record a node's weight, value and impurity. Returns whether all its targets are equal."""
    entries, targets, weights, criterion = sample
    value, first = tree.value, targets[entries[0, start] & ROW_MASK]
    is_pure, weight, excess, impurity = True, 0.0, 0.0, 0.0
    for position in range(start, stop):
        row = entries[0, position] & ROW_MASK
        is_pure &= targets[row] == first
        weight += weights[row]
        if criterion == SQUARED_ERROR:
            excess += weights[row] * (targets[row] - first)
        else:
            value[node, int(targets[row])] += weights[row]

    if criterion == SQUARED_ERROR:
        value[node, 0] = mean = first + excess / weight
        for position in range(start, stop):
            row = entries[0, position] & ROW_MASK
            impurity += weights[row] / weight * (targets[row] - mean) ** 2
    else:
        for label in range(value.shape[1]):
            value[node, label] = share = value[node, label] / weight
            if share > 0:
                impurity += share * (1 - share if criterion == GINI else -math.log2(share))
    tree.weighted_n_node_samples[node], tree.impurity[node] = weight, impurity
    return is_pure


@kernel
def _descend(feature: Indices, threshold: Floats, children_left: Indices, X: Floats, nodes: Indices) -> bool:
    """Move each row from the root to its leaf. Many step in turn, so that their memory reads overlap.

    Returns whether all of ``X`` is finite. Checking that here also brings the rows into the cache.
    """
    moving, n_finite = np.empty(ROWS_TOGETHER, np.uintp), 0
    for start in range(0, len(X), ROWS_TOGETHER):
        values = X[start : start + ROWS_TOGETHER].reshape(-1)
        for place in range(len(values)):
            n_finite += abs(values[place]) < np.inf
        n_moving = min(ROWS_TOGETHER, len(X) - start) if feature[0] != LEAF else 0
        for place in range(n_moving):
            moving[place] = start + place
        while n_moving > 0:
            n_left = 0
            for place in range(n_moving):
                row = moving[place]
                node = np.uintp(nodes[row])
                goes_right = X[row, np.uintp(feature[node])] > threshold[node]
                nodes[row] = child = children_left[node] + goes_right  # the right child follows the left
                moving[np.uintp(n_left)] = row
                n_left += feature[np.uintp(child)] != LEAF
            n_moving = n_left
    return n_finite == X.size
