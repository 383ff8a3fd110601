"""PageRank (Brin and Page, 1998): the stationary distribution of a surfer who follows links or jumps."""

from numbers import Real
from typing import Any

import numpy as np

from envs.compiled import kernel
from envs.markov.chain_input import square_matrix
from envs.markov.frames import is_frame, square_table
from envs.markov.labels import Labels
from envs.markov.linear import LinearSystem
from envs.markov.rates import Rows, as_csr, rows_of
from envs.markov.rows import reduce_rows, row_of

MAX_SWEEPS = 500


def pagerank(adjacency: Any, damping: float = 0.85, *, jump: Any = None, tol: float = 1e-12) -> np.ndarray:
    """The share of time spent on each page, with errors that sum to at most ``tol``.

    ``adjacency[i, j]``, dense or sparse, is the weight of the link from page ``i`` to page ``j``. The surfer
    follows a link with chance ``damping``. Otherwise, and from a page without links, they jump to a page
    drawn from ``jump`` (a page, ``{page: chance}`` or an array of chances; default: uniform). Pages are
    indices, or the labels of a data frame, whose ranks come in the order of its rows.
    """
    if not (isinstance(damping, Real) and 0 <= float(damping) < 1):
        raise ValueError(f"the damping must be a number from 0 up to but not including 1, not {damping!r}")
    if not (isinstance(tol, Real) and float(tol) > 0):
        raise ValueError(f"tol must be a positive number, not {tol!r}")
    pages = None
    if is_frame(adjacency):
        adjacency, pages = square_table(adjacency)
    links = rows_of(square_matrix(adjacency, "an adjacency matrix", copy=False))
    size = links.indptr.size - 1
    pages = Labels(pages or range(size), "page")
    totals = _total_weights(links, pages)
    dangling = totals == 0
    links = links._replace(data=links.data / (totals + dangling).repeat(np.diff(links.indptr)))
    jump = np.full(size, 1 / size) if jump is None else pages.distribution(jump, "jump")

    # Ranks are proportional to the visits between two jumps: visits = jump + damping * visits @ P.
    repeats = 1 / (1 - damping * as_csr(links).diagonal())  # the visits that a link to itself makes of one
    visits, unplaced = np.zeros(size), jump.copy()
    for _ in range(MAX_SWEEPS):
        if 2 * _sweep(*links, float(damping), repeats, jump, visits, unplaced) <= tol * (1 - damping):
            break
    else:  # a damping so near 1 that sweeps barely progress
        visits = LinearSystem(links, dangling, damping).solve_transposed(jump)
    visits = np.maximum(visits, 0.0)
    return visits / visits.sum()


def _total_weights(links: Rows, pages: Labels) -> np.ndarray:
    totals = reduce_rows(links.data, links.indptr)
    if links.data.min(initial=0.0) < 0 or not np.isfinite(totals).all():
        bad = np.argmin((links.data >= 0) & np.isfinite(totals).repeat(np.diff(links.indptr)))
        page = pages[row_of(links.indptr, bad)]
        raise ValueError(f"the links from page {page!r} need finite weights, 0 or more")
    return totals


@kernel
def _sweep(
    indptr: np.ndarray,
    indices: np.ndarray,
    chances: np.ndarray,
    damping: float,
    repeats: np.ndarray,
    jump: np.ndarray,
    visits: np.ndarray,
    unplaced: np.ndarray,
) -> float:
    """Credit each page with the visits it is owed, and pass them on. Returns the share still unplaced."""
    placed = 0.0
    for page in range(visits.size):
        owed = unplaced[page] * repeats[page]
        unplaced[page] -= owed
        visits[page] += owed
        placed += visits[page]
        owed *= damping
        for link in range(np.uint64(indptr[page]), np.uint64(indptr[page + 1])):
            unplaced[np.uint64(indices[link])] += owed * chances[link]
    # Taking away a multiple of `jump` only rescales the answer, and it cancels the slowest part of the error.
    surplus = left = 0.0
    for page in range(visits.size):
        surplus += unplaced[page]
    for page in range(visits.size):
        unplaced[page] -= surplus * jump[page]
        left += abs(unplaced[page])
    return left / placed
