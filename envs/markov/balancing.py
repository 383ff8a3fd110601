"""Stationary distributions by iteration, for chains that elimination would fill in.

Gauss-Seidel sweeps settle each state against its neighbours. Where that is slow, states are also lumped into
groups, and the smaller chain between the groups settles their totals, and so on down (Horton and
Leutenegger, 1994). Nothing is subtracted, so two halves that a link of 1e-20 joins get their right weights.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from envs.compiled import kernel
from envs.markov.blas import one_thread
from envs.markov.elimination import eliminate_dense
from envs.markov.graph import communicating_classes
from envs.markov.rates import Rates, StalledError, as_csr, sources_of
from envs.markov.rows import offsets_of, reduce_rows

ACCURACY = 1e-12
SWEEPS = 4
# How many past rounds an extrapolation draws on.
MEMORY = 5
# A chain of this many states is solved outright.
SMALL = 200
# A lighter state, beside a total of 1, is not held to ACCURACY: its flows would underflow.
LIGHTEST = 1e-250
# Doubt about a weight below this is no reason to give up.
NEGLIGIBLE = 1e-30


def balance(rates: Rates, classes: np.ndarray, patience: int) -> np.ndarray:
    """Weights that sum to 1 in each class. Stalls unless about ``patience`` rounds will do."""
    with np.errstate(all="ignore"), one_thread():  # `_gaps` catches an overflow
        weights = _agreed_weights(Level(rates, classes), patience)
    if not (held := weights > LIGHTEST).all():
        # Parts that meet only through lighter states cannot be weighed against each other.
        parts = communicating_classes(as_csr(rates)[held][:, held])
        if np.unique(parts[weights[held] > NEGLIGIBLE]).size > np.unique(classes).size:
            raise StalledError
    return weights


def _agreed_weights(level: Level, patience: int) -> np.ndarray:
    """Improve two random starts until they agree in every state.

    A small change per round proves nothing where parts of a chain are barely joined. Agreement does.
    """
    runs = 1 + np.random.default_rng(0).random((2, level.classes.size))
    runs /= np.where(level.moving, level.outflows, 1)
    gaps = []
    for gap in _gaps(level, runs, _plain_rounds):
        gaps.append(gap)
        if gap <= ACCURACY:
            return runs[0]
        if len(gaps) > 4 and not gap < gaps[-3] / 10:
            break
    # The groups follow the flows, so they are drawn afresh as those settle, ever less often.
    gaps = []
    while _on_course(gaps, patience):
        level.forget_groups()
        for gap in islice(_gaps(level, runs, _lumped_rounds), 4 + len(gaps)):
            gaps.append(gap)
            if gap <= ACCURACY:
                return runs[0]
    raise StalledError


def _gaps(level: Level, runs: np.ndarray, rounds: Callable[..., Iterator[float]]) -> Iterator[float]:
    """After each round of both runs: how far they differ, or how far they moved if that is more."""
    for changes in zip(*(rounds(level, run) for run in runs), strict=True):
        if not np.isfinite(runs).all():
            raise StalledError
        yield max(*changes, _gap(*runs))


def _gap(first: np.ndarray, second: np.ndarray) -> float:
    return (np.abs(first - second) / (np.maximum(first, second) + LIGHTEST)).max()


def _on_course(gaps: list[float], patience: int) -> bool:
    """Whether the progress of the latest half of the rounds, kept up, would be enough."""
    if not (done := len(gaps)):
        return True
    rate = min(gaps[-1] / gaps[done // 2], 1) ** (2 / done)
    return done < min(patience / 5, 100) or gaps[-1] * rate ** (patience - done) <= ACCURACY


def _plain_rounds(level: Level, weights: np.ndarray) -> Iterator[float]:
    """Improve ``weights`` in place, and yield how much they changed."""
    while True:
        before = weights.copy()
        level.improve(weights, lumping=False)
        yield _gap(weights, before)


def _lumped_rounds(level: Level, weights: np.ndarray) -> Iterator[float]:
    """The same with lumping, and with Anderson's extrapolation (1965) of the weights' logarithms."""
    changes: deque[np.ndarray] = deque(maxlen=MEMORY + 1)
    steps: deque[np.ndarray] = deque(maxlen=MEMORY)
    leap = np.zeros(weights.size)
    while True:
        weights *= np.exp(leap)
        before = weights + LIGHTEST
        level.improve(weights, lumping=True)
        change = np.log((weights + LIGHTEST) / before)
        yield np.abs(change).max()
        if not np.abs(change).max() < 1:  # too far off for the rounds to be linear
            changes.clear()
            steps.clear()
            leap[:] = 0
            continue
        changes.append(change)
        if len(changes) > 1:
            steps.append(leap + change)
            turns = np.diff(changes, axis=0)
            products = turns @ turns.T
            sizes = np.sqrt(products.diagonal()) + LIGHTEST
            mix = np.linalg.lstsq(products / sizes / sizes[:, None], turns @ change / sizes, 1e-10)[0] / sizes
            leap = np.clip(-mix @ np.array(steps), -1, 1)


class Level:
    """A chain without leaks, whose rates may be replaced by others in the same places."""

    def __init__(self, rates: Rates, classes: np.ndarray) -> None:
        self.classes = classes
        places = as_csr(rates._replace(data=np.arange(rates.data.size))).tocsc()
        self._by_target = places.indptr.astype(np.int64), places.indices.astype(np.int32)
        self._places = places.data
        self._set_rates(rates)
        self.forget_groups()

    def forget_groups(self) -> None:
        self._lumped: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Level] | None = None

    def _set_rates(self, rates: Rates) -> None:
        self.rates, self.outflows, self._inflows = rates, rates.outflows(), rates.data[self._places]
        self.moving = self.outflows > 0

    def improve(self, weights: np.ndarray, lumping: bool) -> None:
        """Bring ``weights`` nearer to balance, in place, with a sum of 1 in each class."""
        if lumping and self.moving.any():
            np.maximum(weights, LIGHTEST * ACCURACY, out=weights)
            self._lumped = self._lumped or self._lump(weights)
            groups, sources, crossing, merged, smaller = self._lumped
            totals = np.bincount(groups, weights)
            weights /= totals[groups]
            flows = np.bincount(merged, weights[sources] * self.rates.data[crossing], smaller.rates.data.size)
            smaller._set_rates(smaller.rates._replace(data=flows.astype(float)))
            if totals.size <= SMALL:
                totals = eliminate_dense(smaller.rates).balance(smaller.classes)
            else:
                for _ in range(1 + (flows.size < self.rates.data.size / 2.2)):
                    smaller.improve(totals, lumping)
            weights *= totals[groups]
        for _ in range(SWEEPS):
            _sweep(*self._by_target, self._inflows, self.outflows, weights)
        weights /= np.bincount(self.classes, weights)[self.classes]

    def _lump(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Level]:
        """Each state joins the source of its largest inflow, whose weight its own follows most closely."""
        rates, sources, size = self.rates, sources_of(self.rates), self.classes.size
        indptr, feeders = self._by_target
        flows = weights[feeders] * self._inflows * (1 + np.random.default_rng(0).random(sources.size) / 10)
        best = self._places[flows == reduce_rows(flows, indptr, np.maximum).repeat(np.diff(indptr))]
        joins = sparse.coo_array((np.ones(best.size), (sources[best], rates.indices[best])), (size, size))
        count, groups = csgraph.connected_components(joins, directed=False)
        groups = groups.astype(np.int64)
        crossing = np.flatnonzero(groups[sources] != groups[rates.indices])
        sources = sources[crossing]
        pairs, merged = np.unique(
            groups[sources] * count + groups[rates.indices[crossing]], return_inverse=True
        )
        indptr = offsets_of(np.bincount(pairs // count, minlength=count))
        between = Rates(indptr, (pairs % count).astype(np.int32), np.ones(pairs.size), np.zeros(count))
        classes = np.empty(count, np.int64)
        classes[groups] = self.classes
        return groups, sources, crossing, merged, Level(between, classes)


@kernel
def _sweep(
    indptr: np.ndarray, sources: np.ndarray, rates: np.ndarray, outflows: np.ndarray, weights: np.ndarray
) -> None:
    """Move each state's weight towards inflow / outflow. Stopping short damps any period."""
    for state in range(outflows.size):
        inflow = 0.0
        for entry in range(np.uint64(indptr[state]), np.uint64(indptr[state + 1])):
            inflow += rates[entry] * weights[np.uint64(sources[entry])]
        if outflows[state] > 0:
            weights[state] = 0.05 * weights[state] + 0.95 * inflow / outflows[state]
