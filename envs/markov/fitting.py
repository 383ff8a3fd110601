"""Estimate a chain from sequences, by counting."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from itertools import count
from numbers import Real
from typing import Any, Literal, get_args

import numpy as np
from scipy import sparse

from envs.markov.frames import is_frame, is_pandas
from envs.markov.labels import Labels
from envs.markov.limits import check_count, check_size

DeadEnds = Literal["absorb", "restart", "uniform"]
GAP = "a sequence has a gap (NaN); split it there, and fit the parts together"


def count_moves(
    sequences: Sequence[Any], order: int, states: Iterable[Hashable] | None = None
) -> tuple[Labels, sparse.csr_array, np.ndarray]:
    """The states, how often each followed each, and the share of the sequences that began in each."""
    order = check_count(order, "the order")
    sequences = [_listed(sequence) for sequence in sequences]
    if len(sequences) == 1 and len(sequences[0]) and _is_sequence(sequences[0][0]):
        sequences = [_listed(sequence) for sequence in sequences[0]]
    sequences = [sequence for sequence in sequences if len(sequence) >= order]
    if not any(len(sequence) > order for sequence in sequences):
        raise ValueError(f"fitting a chain of order {order} needs a sequence of at least {order + 1} items")
    lengths = np.array([len(sequence) for sequence in sequences])
    names, codes = _numbered(sequences)
    if order > 1:
        names, codes = _windows(names, codes, lengths, order)
        lengths -= order - 1
    labels = Labels(names if states is None else states)
    if states is not None:
        codes = np.array([labels.index(name) for name in names])[codes]

    size, firsts = len(labels), lengths.cumsum() - lengths
    moves = np.delete(codes[:-1] * size + codes[1:], firsts[1:] - 1)
    if size * size <= moves.size:
        counts = sparse.csr_array(np.bincount(moves, minlength=size * size).reshape(size, size))
    else:
        moves, times = np.unique(moves, return_counts=True)
        counts = sparse.csr_array((times, np.divmod(moves, size)), shape=(size, size))
    return labels, counts, np.bincount(codes[firsts], minlength=size) / firsts.size


def chances_from(
    counts: sparse.csr_array, start: np.ndarray, smoothing: float, dead_ends: DeadEnds
) -> sparse.csr_array:
    """Each row over its sum. A row without any counts follows the rule ``dead_ends``."""
    if dead_ends not in get_args(DeadEnds):
        raise ValueError(f"dead_ends must be one of {get_args(DeadEnds)}, not {dead_ends!r}")
    if not (isinstance(smoothing, Real) and 0 <= float(smoothing) < np.inf):
        raise ValueError(f"smoothing must be a number, 0 or more, not {smoothing!r}")
    if smoothing:
        check_size(start.size**2, "moves in a smoothed chain")
        counts = sparse.csr_array(counts.toarray() + smoothing)
    dead = (counts.sum(axis=1) == 0).astype(float)
    if dead_ends == "absorb":
        counts = counts + sparse.diags_array(dead)
    else:
        onward = start if dead_ends == "restart" else np.ones(start.size)
        check_size(int(dead.sum()) * np.count_nonzero(onward), "moves from dead ends")
        counts = counts + sparse.csr_array(dead[:, None]) @ sparse.csr_array(onward[None, :])
    counts.data /= counts.sum(axis=1).repeat(np.diff(counts.indptr))
    return counts


def _is_sequence(item: Any) -> bool:
    """A tuple or a string could be a state, so it counts as one."""
    return isinstance(item, list | np.ndarray) or is_pandas(item)


def _listed(sequence: Any) -> Any:
    if is_frame(sequence):
        raise ValueError("pass a data frame's column, or .to_numpy() if each of its rows is a sequence")
    if is_pandas(sequence) and sequence.hasnans:
        raise ValueError(GAP)
    if not np.iterable(sequence) or isinstance(sequence, Mapping | Set):
        kind = type(sequence).__name__
        raise ValueError(f"a chain is fitted to sequences of states, and this {kind} is not a sequence")
    return sequence if isinstance(sequence, np.ndarray | list) else list(sequence)


def _numbered(sequences: list[Any]) -> tuple[list[Any], np.ndarray]:
    """The distinct items, sorted if they can be, and all the sequences end to end as indices into them."""
    if all(isinstance(each, np.ndarray) and each.ndim == 1 and each.dtype.kind == "i" for each in sequences):
        items = np.concatenate(sequences)
        if items.min() >= 0 and items.max() < items.size:
            seen = np.bincount(items) > 0
            return np.flatnonzero(seen).tolist(), (seen.cumsum() - 1)[items]
    numbers: defaultdict[Any, int] = defaultdict(count().__next__)
    plain = (each.tolist() if isinstance(each, np.ndarray) else each for each in sequences)
    try:
        codes = np.array([numbers[item] for sequence in plain for item in sequence])
    except TypeError as error:
        raise ValueError(f"states must be hashable, as tuples are: {error}") from None
    names = list(numbers)
    if any(isinstance(name, float) and np.isnan(name) for name in names):
        raise ValueError(GAP)
    with suppress(TypeError):
        names = sorted(names)
    return names, np.argsort([numbers[name] for name in names])[codes]


def _windows(
    names: list[Any], codes: np.ndarray, lengths: np.ndarray, order: int
) -> tuple[list[Any], np.ndarray]:
    """The same for each run of ``order`` items inside a sequence."""
    places = np.flatnonzero(lengths.cumsum().repeat(lengths) - np.arange(codes.size) >= order)
    check_size(places.size * order, "items in the states of the chain")
    windows = codes[places]
    for shift in range(1, order):
        _, windows = np.unique(windows * len(names) + codes[places + shift], return_inverse=True)
    examples = np.empty(windows.max() + 1, dtype=np.int64)
    examples[windows] = places
    items = np.fromiter(names, dtype=object, count=len(names))
    return list(zip(*(items[codes[examples + shift]] for shift in range(order)), strict=True)), windows
