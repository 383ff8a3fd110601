"""Random paths of a chain, at a constant cost per step by the alias method (Walker, 1977; Vose, 1991)."""

from typing import Any

import numpy as np

from envs.compiled import kernel
from envs.markov.limits import check_size
from envs.markov.rates import rows_of
from envs.markov.rows import cumulated
from envs.markov.sampling import new_streams, pick, uniform

STEPS_PER_CALL = 2_000_000


class Walker:
    """Each row of ``n`` moves becomes ``n`` equally likely slots, and each slot splits between two moves."""

    def __init__(self, matrix: Any) -> None:
        rows = rows_of(matrix)
        self._indptr, self._slots = rows.indptr, _alias_slots(*rows)

    def paths(self, start: np.ndarray, steps: int, runs: int, seed: int | None) -> np.ndarray:
        check_size(runs * (steps + 1), "simulated steps")
        paths, stream = np.empty((runs, steps + 1), np.int32), new_streams(seed)
        starts = np.flatnonzero(start)
        start_table = starts, cumulated(start[starts], np.array([0, starts.size]))
        for first in range(0, paths.size, STEPS_PER_CALL):
            stop = min(first + STEPS_PER_CALL, paths.size)
            _walk(self._indptr, *self._slots, *start_table, stream, paths.ravel(), steps + 1, first, stop)
        return paths


@kernel
def _alias_slots(indptr: np.ndarray, indices: np.ndarray, data: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Slot ``k`` gives ``targets[2k]`` with chance ``splits[k]``, and else ``targets[2k + 1]``."""
    splits, targets = np.empty(data.size), np.empty(2 * data.size, np.int32)
    waiting = np.empty(indptr.size, np.int64)  # slots with too little from the front, too much from the back
    for state in range(indptr.size - 1):
        width = indptr[state + 1] - indptr[state]
        short, over = 0, width
        for slot in range(indptr[state], indptr[state + 1]):
            splits[slot] = data[slot] * width
            targets[2 * slot] = targets[2 * slot + 1] = indices[slot]
            if splits[slot] < 1:
                waiting[short] = slot
                short += 1
            else:
                over -= 1
                waiting[over] = slot
        while short > 0 and over < width:
            taker, giver = waiting[short - 1], waiting[over]
            targets[2 * taker + 1] = indices[giver]
            splits[giver] -= 1 - splits[taker]
            if splits[giver] < 1:
                waiting[short - 1] = giver
                over += 1
            else:
                short -= 1
    return splits, targets


@kernel
def _walk(
    indptr: np.ndarray,
    splits: np.ndarray,
    targets: np.ndarray,
    starts: np.ndarray,
    start_sums: np.ndarray,
    stream: np.ndarray,
    paths: np.ndarray,
    length: int,
    first: int,
    stop: int,
) -> None:
    """Fill ``paths[first:stop]``, where a new path begins every ``length`` places."""
    state, next_start = np.int64(paths[max(first - 1, 0)]), (first + length - 1) // length * length
    for place in range(first, stop):
        draw = uniform(stream, 0)
        if place == next_start:
            state = starts[pick(start_sums, 0, starts.size, draw)]
            next_start += length
        else:
            row = indptr[np.uint64(state)]
            width = indptr[np.uint64(state + 1)] - row
            # In integers, since the next step waits for this one and conversions are slow.
            slot = row + ((np.int64(draw * 2.0**32) * width) >> 32)
            state = np.int64(targets[np.uint64(2 * slot + (uniform(stream, 0) >= splits[np.uint64(slot)]))])
        paths[np.uint64(place)] = state
