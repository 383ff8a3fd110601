"""An order of the states in which elimination causes little fill-in."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from envs.compiled import kernel
from envs.markov.rates import Rates, StalledError, as_csr, sources_of
from envs.markov.rows import offsets_of

# A part whose breadth-first levels are no wider than this is a band already.
NARROW = 6


def elimination_order(rates: Rates, max_work: float) -> tuple[np.ndarray, np.ndarray]:
    """The order, and where its blocks begin. Stalls if a rough count of the work passes ``max_work``.

    A block is a communicating class, and they go downstream first. Inside each, nested dissection (George
    and Liu, 1978) puts last a small set of states that splits the rest in two, and so on.
    """
    size = rates.leaks.size
    _, classes = csgraph.connected_components(as_csr(rates), connection="strong")
    descents = classes[sources_of(rates)] - classes[rates.indices]
    assert descents.min(initial=0) >= 0, "scipy numbers the classes downstream first"
    inside = descents == 0
    links = sparse.csr_array(
        (np.ones(inside.sum(), bool), rates.indices[inside], offsets_of(inside)[rates.indptr]), (size, size)
    )
    links = links + links.T
    degrees = np.diff(links.indptr).astype(np.int64)
    hubs = degrees > max(np.sqrt(size), 10 * degrees.mean())
    order = np.empty(size, np.int64)
    if (
        _dissect(links.indptr.astype(np.int64), links.indices.astype(np.int32), hubs, max_work, order)
        > max_work
    ):
        raise StalledError
    return order[np.argsort(classes[order], kind="stable")], offsets_of(np.bincount(classes))


@kernel
def _dissect(
    indptr: np.ndarray, indices: np.ndarray, hubs: np.ndarray, max_work: float, order: np.ndarray
) -> float:
    """Fill ``order``: twigs from the front; hubs, then separators, from the back. Returns the work."""
    size = hubs.size
    placed, back = hubs.copy(), size
    for state in range(size):
        if hubs[state]:
            back -= 1
            order[back] = state
    work = float(size - back) ** 3
    _place_twigs(indptr, indices, placed, order)

    queue, levels = np.empty(size, np.int32), np.empty(size + 1, np.int64)
    for root in range(size):
        while not placed[root] and work <= max_work:
            depth = _search(indptr, indices, placed, np.int64(root), queue, levels)
            depth = _search(indptr, indices, placed, np.int64(queue[levels[depth] - 1]), queue, levels)
            count, widest = levels[depth], 0
            first, stop = 0, count
            for level in range(depth):
                width = levels[level + 1] - levels[level]
                widest = max(widest, width)
                central = levels[level] <= 0.7 * count and levels[level + 1] >= 0.3 * count
                if central and width < stop - first:
                    first, stop = levels[level], levels[level + 1]
            if widest <= NARROW:
                first, stop = 0, count
            else:
                work += float(stop - first) ** 3
            for place in range(first, stop):
                back -= 1
                order[back], placed[queue[place]] = queue[place], True
    return work


@kernel
def _place_twigs(indptr: np.ndarray, indices: np.ndarray, placed: np.ndarray, order: np.ndarray) -> None:
    """A state with one neighbour left causes no fill-in, so trees go first, from their leaves inwards."""
    neighbours = np.zeros(placed.size, np.int32)
    for state in range(placed.size):
        for entry in range(indptr[state], indptr[state + 1]):
            neighbours[state] += not placed[indices[entry]]
    front = 0
    for leaf in range(placed.size):
        state = leaf
        while not placed[state] and neighbours[state] <= 1:
            order[front], placed[state] = state, True
            front += 1
            for entry in range(indptr[state], indptr[state + 1]):
                if not placed[indices[entry]]:
                    state = indices[entry]
                    neighbours[state] -= 1
                    break


@kernel
def _search(
    indptr: np.ndarray,
    indices: np.ndarray,
    placed: np.ndarray,
    root: np.int64,
    queue: np.ndarray,
    levels: np.ndarray,
) -> int:
    """Breadth first, past the placed. Level ``d`` is ``queue[levels[d]:levels[d + 1]]``. Gives the depth."""
    queue[0], placed[root] = root, True
    levels[0] = depth = 0
    count = 1
    while levels[depth] < count:
        levels[depth + 1] = count
        for place in range(levels[depth], levels[depth + 1]):
            for entry in range(np.uint64(indptr[queue[place]]), np.uint64(indptr[queue[place] + 1])):
                neighbour = np.uint64(indices[entry])
                if not placed[neighbour]:
                    queue[count], placed[neighbour] = neighbour, True
                    count += 1
        depth += 1
    for place in range(count):
        placed[queue[place]] = False
    return depth
