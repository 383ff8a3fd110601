"""Lloyd's algorithm: move each centre to the mean of its rows, give each row to its nearest centre, repeat.

Two savings leave the result unchanged. A row is measured again only when the centres have moved far enough
to use up its *margin*, the lead of its nearest centre over the second (after Hamerly, 2010). And a mean is
updated only by the rows that joined or left it.
"""

import math
from typing import NamedTuple

import numpy as np

from core_ml.cluster.assignment import ROUNDING, UNASSIGNED, assign, assignment_work
from core_ml.compiled import in_slices, inner_kernel, kernel
from core_ml.neighbors.screen import Screen
from core_ml.validation import Floats, Indices


class Clustering(NamedTuple):
    centres: Floats
    labels: Indices
    inertia: float
    n_iterations: int
    converged: bool


def lloyd(X: Floats, weights: Floats, centres: Floats, max_iterations: int, tol: float) -> Clustering:
    """Stop when the assignments repeat, or the centres' squared moves sum to less than ``tol`` of the
    variance within clusters. (The variance of the whole would hide fine clusters beside a distant one.)
    """
    clusters = _Clusters(X, weights, centres)
    clusters.assign_rows()
    small_move = np.inf
    for iteration in range(1, max_iterations + 1):
        move = clusters.move_centres()
        n_changed = clusters.assign_rows()
        if n_changed == 0 or move <= small_move:
            inertia = float(clusters.recount().sum())
            variance = inertia / weights.sum() / X.shape[1]
            small_move = tol * variance
            next_move = np.square(clusters.means() - clusters.centres).sum()
            is_settled = move <= small_move or next_move <= ROUNDING**2 * variance
            if is_settled and (clusters.masses.all() or inertia == 0):
                return Clustering(clusters.centres, clusters.labels, inertia, iteration, True)
    inertia = float(clusters.recount().sum())
    return Clustering(clusters.centres, clusters.labels, inertia, max_iterations, False)


class _Clusters:
    """The state of a run. A cluster's mass is Σ w and its pull is Σ w (x - centre), over its rows."""

    def __init__(self, X: Floats, weights: Floats, centres: Floats) -> None:
        self.X, self.weights, self.centres = X, weights, centres
        self.screen = Screen.around(X)
        self.labels = np.full(len(X), UNASSIGNED, np.intp)
        self.margins = np.zeros(len(X))
        self.margin_losses = np.zeros(len(centres))
        self.masses, self.pulls = np.zeros(len(centres)), np.zeros(centres.shape)
        self.lightest = weights.min()
        self.n_measured = len(X)

    def means(self) -> Floats:
        return self.centres + self.pulls / np.maximum(self.masses, self.lightest)[:, None]

    def move_centres(self) -> float:
        """Returns the sum of the squared moves. A centre without rows moves to one of the worst served."""
        if self.masses.min() > self.lightest / 2:
            moved = self.means()
        else:
            costs = self.recount()
            moved = self.means()
            empty = np.flatnonzero(self.masses == 0)
            moved[empty] = self.X[np.argsort(-costs, kind="stable")[: len(empty)]]
        steps = moved - self.centres
        self.pulls -= self.masses[:, None] * steps
        self.centres = moved
        return _margin_losses(steps, self.margin_losses)

    def assign_rows(self) -> int:
        """Returns how many rows changed cluster."""

        def assign_slice(start: int, stop: int) -> tuple[int, int, Floats, Floats]:
            rows = _rows_in_doubt(self.labels, self.margins, self.margin_losses, start, stop)
            labels, margins = np.empty_like(rows), np.empty(len(rows))
            assign(self.X, rows, self.centres, self.screen, labels, margins)
            self.margins[rows] = margins
            masses, pulls = np.zeros(len(self.centres)), np.zeros(self.centres.shape)
            n_changed = _transfer(
                self.X, self.weights, self.centres, self.labels, rows, labels, masses, pulls
            )
            return len(rows), n_changed, masses, pulls

        work = 8 * len(self.X) + assignment_work(self.n_measured, self.centres)
        n_measured, n_changed, masses, pulls = zip(*in_slices(assign_slice, len(self.X), work), strict=True)
        self.n_measured = sum(n_measured)
        self.masses, self.pulls = sum(masses, self.masses), sum(pulls, self.pulls)
        return sum(n_changed)

    def recount(self) -> Floats:
        """Sum masses and pulls afresh, free of the updates' rounding. Returns each row's cost."""
        costs = np.empty(len(self.X))

        def count_slice(start: int, stop: int) -> tuple[Floats, Floats]:
            rows, masses, pulls = (
                slice(start, stop),
                np.zeros(len(self.centres)),
                np.zeros(self.centres.shape),
            )
            _count(
                self.X[rows], self.weights[rows], self.centres, self.labels[rows], costs[rows], masses, pulls
            )
            return masses, pulls

        masses, pulls = zip(*in_slices(count_slice, len(self.X), 4 * self.X.size), strict=True)
        self.masses, self.pulls = np.sum(masses, axis=0), np.sum(pulls, axis=0)
        return costs


@kernel
def _margin_losses(steps: Floats, losses: Floats) -> float:
    """A row's own centre may have fled by its step, and a rival approached by the longest other step."""
    total, longest, second = 0.0, 0.0, 0.0
    for centre in range(len(steps)):
        square = 0.0
        for column in range(steps.shape[1]):
            square += steps[centre, column] ** 2
        total += square
        losses[centre] = length = math.sqrt(square) * (1 + ROUNDING)
        longest, second = max(longest, length), max(second, min(longest, length))
    for centre in range(len(steps)):
        losses[centre] += second if losses[centre] == longest else longest
    return total


@kernel
def _rows_in_doubt(labels: Indices, margins: Floats, losses: Floats, start: int, stop: int) -> Indices:
    rows, n_rows = np.empty(stop - start, np.intp), 0
    for offset in range(stop - start):
        row = np.uintp(start + offset)
        margins[row] = margin = margins[row] - losses[labels[row]]
        rows[np.uintp(n_rows)] = row  # kept only if the count moves on: no branch to mispredict
        n_rows += margin <= 0
    return rows[:n_rows]


@inner_kernel
def _transfer(
    X: Floats,
    weights: Floats,
    centres: Floats,
    labels: Indices,
    rows: Indices,
    new_labels: Indices,
    masses: Floats,
    pulls: Floats,
) -> int:
    """Relabel ``rows``, and add the changes to ``masses`` and ``pulls``. Returns how many rows changed."""
    n_changed = 0
    for place in range(len(rows)):
        row = rows[place]
        old, new = labels[row], new_labels[place]
        if new != old:
            if old != UNASSIGNED:
                _add_row(X, row, -weights[row], centres, old, masses, pulls)
            _add_row(X, row, weights[row], centres, new, masses, pulls)
            labels[row] = new
            n_changed += 1
    return n_changed


@inner_kernel
def _count(
    X: Floats, weights: Floats, centres: Floats, labels: Indices, costs: Floats, masses: Floats, pulls: Floats
) -> None:
    for row in range(len(X)):
        costs[row] = _add_row(X, row, weights[row], centres, labels[row], masses, pulls)


@inner_kernel
def _add_row(
    X: Floats, row: int, weight: float, centres: Floats, label: int, masses: Floats, pulls: Floats
) -> float:
    """Add a row to a cluster's mass and pull. Returns its cost there."""
    masses[label] += weight
    square = 0.0
    for column in range(X.shape[1]):
        difference = X[row, column] - centres[label, column]
        pulls[label, column] += weight * difference
        square += difference * difference
    return weight * square
