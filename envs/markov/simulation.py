"""Random paths of a chain, at a constant cost per step by the alias method (Walker, 1977; Vose, 1991)."""

from typing import Any

import numpy as np

from envs.compiled import kernel
from envs.markov.limits import check_size
from envs.markov.rates import rows_of
from envs.markov.rows import cumulated
from envs.markov.sampling import new_streams, pick, uniform

STEPS_PER_CALL = 2_000_000
SLOT = np.dtype([("split", float), ("below", np.int64), ("above", np.int64), ("state", np.int64)])


class Walker:
    """Each row of ``n`` moves becomes ``n`` equally likely slots, and each slot splits between two moves.

    A step can begin only when the last has ended, so all that it needs is in the one slot that it reads. That
    names the next state by its link: the place of the state's first slot, shifted 32 bits, plus their number.
    """

    def __init__(self, matrix: Any) -> None:
        rows = rows_of(matrix)
        self._links = rows.indptr[:-1] << 32 | np.diff(rows.indptr)
        self._slots = np.empty(rows.data.size, SLOT)
        _fill_slots(*rows, self._links, self._slots)

    def paths(self, start: np.ndarray, steps: int, runs: int, seed: int | None) -> np.ndarray:
        check_size(runs * (steps + 1), "simulated steps")
        paths, stream = np.empty((runs, steps + 1), np.int32), new_streams(seed)
        starts = np.flatnonzero(start)
        start_table = self._links[starts], cumulated(start[starts], np.array([0, starts.size]))
        link = 0
        for first in range(0, paths.size, STEPS_PER_CALL):
            stretch = paths.ravel()[first : first + STEPS_PER_CALL]
            link = _walk(self._slots, *start_table, stream, stretch, steps + 1, -first % (steps + 1), link)
        return paths


@kernel
def _fill_slots(
    indptr: np.ndarray, indices: np.ndarray, data: np.ndarray, links: np.ndarray, slots: np.ndarray
) -> None:
    """Give each move a slot, then top up the slots that have too little from those that have too much."""
    waiting = np.empty(links.size, np.int64)  # the former from the front, the latter from the back
    for state in range(links.size):
        width = indptr[state + 1] - indptr[state]
        short, over = 0, width
        for move in range(indptr[state], indptr[state + 1]):
            slots[move]["state"], slots[move]["split"] = state, data[move] * width
            slots[move]["below"] = slots[move]["above"] = links[indices[move]]
            if slots[move]["split"] < 1:
                waiting[short] = move
                short += 1
            else:
                over -= 1
                waiting[over] = move
        while short > 0 and over < width:
            taker, giver = slots[waiting[short - 1]], slots[waiting[over]]
            taker["above"] = giver["below"]
            giver["split"] -= 1 - taker["split"]
            if giver["split"] < 1:
                waiting[short - 1] = waiting[over]
                over += 1
            else:
                short -= 1


@kernel
def _walk(
    slots: np.ndarray,
    start_links: np.ndarray,
    start_sums: np.ndarray,
    stream: np.ndarray,
    path: np.ndarray,
    length: int,
    next_start: int,
    link: int,
) -> int:
    """Fill ``path`` onwards from ``link``, starting afresh at ``next_start`` and every ``length`` after."""
    for place in range(path.size):
        if place == next_start:
            link = start_links[pick(start_sums, 0, start_sums.size, uniform(stream, 0))]
            next_start += length
        bits = np.int64(uniform(stream, 0) * 2.0**32)
        slot = slots[np.uint64((link >> 32) + (bits * (link & 0xFFFFFFFF) >> 32))]
        path[place] = slot["state"]
        # Arithmetic in place of a branch, which a random draw would mispredict.
        link = slot["below"] ^ (slot["below"] ^ slot["above"]) & -np.int64(
            uniform(stream, 0) >= slot["split"]
        )
    return link
