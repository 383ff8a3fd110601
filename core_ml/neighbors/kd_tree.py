"""A k-d tree: boxes within boxes, so that a search in few dimensions can pass over most of the points."""

from typing import NamedTuple

import numpy as np

from core_ml.compiled import in_slices, inner_kernel, kernel
from core_ml.neighbors.shortlist import Ballots, Shortlist, offer
from core_ml.validation import Floats, Indices

LEAF_SIZE = 48
# A box and a point inside it round their distances differently; this keeps the box's from being the larger.
SHAVE = 1 - 1e-13
TRIAL_POINTS, TRIAL_QUERIES, MOST_TRIAL_COLUMNS = 1000, 16, 32
# Reaching a point through the tree costs about as much as scanning this many.
COST_OF_A_VISIT = 40


class KDTree(NamedTuple):
    """Node ``i`` holds the points ``columns[:, start[i]:stop[i]]`` in the box from ``low[i]`` to ``high[i]``.

    Its children are ``child[i]`` and ``child[i] + 1``; a leaf has 0 there. ``rows`` says where each of the
    reordered points stood in the training data.
    """

    columns: Floats  # with a leaf's worth of spare points at the end
    rows: Indices
    start: Indices
    stop: Indices
    child: Indices
    low: Floats
    high: Floats
    largest_leaf: int = 0  # copies of a point cannot be split, however many they are


def tree_pays(points: Floats, ballots: Ballots, manhattan: bool) -> bool:
    """The curse of dimensionality: each further column multiplies the boxes that a search must open.

    But many columns may hold few dimensions, which a trial on a sample shows.
    """
    n_points, n_columns = points.shape
    if n_columns > MOST_TRIAL_COLUMNS:
        return False
    if n_points >= 4**n_columns:
        return True
    if n_points < 4 * TRIAL_POINTS:
        return False
    stride = n_points // TRIAL_POINTS
    queries = points[1 :: stride * (TRIAL_POINTS // TRIAL_QUERIES)].copy()
    shortlist = Shortlist.empty(len(queries), 5, ballots.n_options)
    visits = _search(build_tree(points[::stride]), queries, shortlist, ballots, manhattan) / len(queries)
    return visits < min(TRIAL_POINTS / 4, n_points / COST_OF_A_VISIT)


def build_tree(points: Floats) -> KDTree:
    n_points, n_columns = points.shape
    start, stop, child = np.zeros((3, 2 * n_points), np.intp)
    low, high = np.empty((2, 2 * n_points, n_columns))  # the part that is never written takes no memory
    columns = np.zeros((n_columns, n_points + LEAF_SIZE))
    columns[:, :n_points] = points.T
    tree = KDTree(columns, np.arange(n_points), start, stop, child, low, high)
    stop[0] = n_points
    n_done, n_nodes = 0, 1
    while n_done < n_nodes:
        n_done, n_nodes = n_nodes, _split_level(tree, n_done, n_nodes)
    start, stop, child, low, high = (
        per_node[:n_nodes].copy() for per_node in (start, stop, child, low, high)
    )
    return KDTree(columns, tree.rows, start, stop, child, low, high, int((stop - start)[child == 0].max()))


def search_tree(
    tree: KDTree, queries: Floats, shortlist: Shortlist, ballots: Ballots, manhattan: bool
) -> None:
    def search_slice(start: int, stop: int) -> None:
        _search(tree, queries[start:stop], shortlist.rows(start, stop), ballots, manhattan)

    work_per_query = (
        200 * (shortlist.points.shape[1] + 5) * 2 ** min(queries.shape[1], 8) + 20 * tree.largest_leaf
    )
    in_slices(search_slice, len(queries), len(queries) * work_per_query)


@kernel
def _split_level(tree: KDTree, first_node: int, n_nodes: int) -> int:
    """Box the newest nodes, and halve the large ones across their widest side. Returns the node count."""
    columns, rows, start, stop, child, low, high, _ = tree
    for node in range(first_node, n_nodes):
        widest, width = 0, 0.0
        for column in range(len(columns)):
            least, most = np.inf, -np.inf
            for point in range(start[node], stop[node]):
                least, most = min(least, columns[column, point]), max(most, columns[column, point])
            low[node, column], high[node, column] = least, most
            if most - least > width:
                widest, width = column, most - least
        if stop[node] - start[node] <= LEAF_SIZE or width == 0:
            continue

        # Between neighbouring floats the middle may round up, which would leave the upper half empty.
        middle = low[node, widest] + width / 2
        cut = middle if middle < high[node, widest] else low[node, widest]
        boundary = start[node]
        for point in range(start[node], stop[node]):
            is_low = columns[widest, point] <= cut
            # Swapping every time is harmless, and cheaper than a branch that cannot be predicted.
            for column in range(len(columns)):
                value = columns[column, point]
                columns[column, point] = columns[column, boundary]
                columns[column, boundary] = value
            rows[point], rows[boundary] = rows[boundary], rows[point]
            boundary += is_low
        child[node] = n_nodes
        start[n_nodes], stop[n_nodes] = start[node], boundary
        start[n_nodes + 1], stop[n_nodes + 1] = boundary, stop[node]
        n_nodes += 2
    return n_nodes


@kernel
def _search(tree: KDTree, queries: Floats, shortlist: Shortlist, ballots: Ballots, manhattan: bool) -> int:
    """Visit the nearer box first, and skip any beyond the last place. Returns how many points it measured."""
    columns, rows, start, stop, child, low, high, _ = tree
    stack, gaps, lengths = np.empty(len(child), np.intp), np.empty(len(child)), np.empty(LEAF_SIZE)
    n_measured = 0
    for query in range(len(queries)):
        reach = np.inf
        stack[0], gaps[0], height = 0, 0.0, 1
        while height > 0:
            height -= 1
            node = stack[height]
            if gaps[height] > reach:
                continue
            if child[node] == 0:
                n_measured += stop[node] - start[node]
                for first in range(start[node], stop[node], LEAF_SIZE):
                    if _measure_leaf(queries, query, columns, first, manhattan, reach, lengths):
                        for place in range(min(LEAF_SIZE, stop[node] - first)):
                            if lengths[place] <= reach:
                                reach = offer(shortlist, query, rows[first + place], lengths[place], ballots)
                continue
            lower = _gap_to_box(queries, query, low, high, child[node], manhattan)
            upper = _gap_to_box(queries, query, low, high, child[node] + 1, manhattan)
            stack[height], gaps[height] = child[node] + (upper >= lower), max(lower, upper)
            stack[height + 1], gaps[height + 1] = child[node] + (upper < lower), min(lower, upper)
            height += 2
    return n_measured


@inner_kernel
def _measure_leaf(
    queries: Floats, query: int, columns: Floats, first: int, manhattan: bool, reach: float, lengths: Floats
) -> bool:
    """Measure a full leaf's worth of points at once, which vectorises. Returns whether any is in reach."""
    for place in range(LEAF_SIZE):
        lengths[place] = 0.0
    for column in range(len(columns)):
        value = queries[query, column]
        for place in range(LEAF_SIZE):
            gap = abs(value - columns[column, np.uintp(first + place)])
            lengths[place] += gap if manhattan else gap * gap
    n_in_reach = 0
    for place in range(LEAF_SIZE):
        n_in_reach += lengths[place] <= reach
    return n_in_reach > 0


@inner_kernel
def _gap_to_box(queries: Floats, query: int, low: Floats, high: Floats, node: int, manhattan: bool) -> float:
    total = 0.0
    for column in range(queries.shape[1]):
        value = queries[query, column]
        gap = abs(value - min(max(value, low[node, column]), high[node, column]))
        total += gap if manhattan else gap * gap
    return total * SHAVE
