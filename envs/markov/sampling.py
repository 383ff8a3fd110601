"""Random draws inside kernels.

A stream is one unsigned 64-bit counter, so it is cheap to step and trivial to save. The generator is
SplitMix64 (Steele, Lea and Flood, 2014).
"""

import numpy as np

from envs.compiled import inlined


def new_streams(seed: int | None, count: int = 1) -> np.ndarray:
    """``count`` independent streams, fixed by ``seed`` or else by the operating system's entropy."""
    return np.random.SeedSequence(seed).generate_state(count, np.uint64)


@inlined
def uniform(streams: np.ndarray, which: int) -> float:
    """Advance ``streams[which]`` and return a draw in [0, 1)."""
    bits = streams[which] + np.uint64(0x9E3779B97F4A7C15)
    streams[which] = bits
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@inlined
def pick(cumulative: np.ndarray, start: int, stop: int, draw: float) -> int:
    """The first index in ``range(start, stop)`` whose ``cumulative`` (see `rows.cumulated`) exceeds ``draw``.

    Long rows are bisected. The last few entries are counted instead: a random draw would mispredict a branch.
    """
    while stop - start > 8:
        middle = (start + stop) >> 1
        if cumulative[np.uint64(middle - 1)] <= draw:
            start = middle
        else:
            stop = middle
    chosen = start
    for entry in range(7):
        if start + entry + 1 >= stop:
            break
        chosen += cumulative[np.uint64(start + entry)] <= draw
    return chosen
