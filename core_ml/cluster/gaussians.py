"""A weighted set of Gaussians, and the two steps of EM on it.

The data are held transposed, as (columns, rows), and taken a cache-sized stretch of rows at a time.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from core_ml.compiled import in_slices
from core_ml.validation import Floats

STRETCH_NUMBERS = 2**15
# A Cholesky pivot that keeps less than this share of its variance has lost half its digits.
COLLINEAR = 1e-8
# Densities below e^-700 of a row's largest are raised to it: smaller floats are very slow to work with.
LEAST_LOG_RATIO = -700.0
NEGLIGIBLE = 1e-30  # a responsibility below this share of a component's weight is left out of its covariance


class Gaussians(NamedTuple):
    """``whiteners[c].T @ (x - means[c])`` is standard normal under component c.

    A whitener is an upper triangular matrix. Diagonal covariances and their whiteners are kept as vectors.
    """

    weights: Floats
    means: Floats
    covariances: Floats
    whiteners: Floats


def expectation(data: Floats, gaussians: Gaussians) -> tuple[Floats, Floats]:
    """Bayes' rule: each component's responsibility for each row, and each row's log density."""
    weights, means, _, whiteners = gaussians
    n_columns, n_rows = data.shape
    is_diagonal = whiteners.ndim == 2
    diagonals = whiteners if is_diagonal else np.diagonal(whiteners, axis1=1, axis2=2)
    log_peaks = np.log(weights) + np.log(diagonals).sum(axis=1) - n_columns / 2 * math.log(2 * math.pi)
    responsibilities, log_densities = np.empty((len(means), n_rows)), np.empty(n_rows)

    def expect_slice(start: int, stop: int) -> None:
        for rows in _stretches(start, stop, n_columns):
            stretch, joint = np.ascontiguousarray(data[:, rows]), responsibilities[:, rows]
            for mean, whitener, squares in zip(means, whiteners, joint, strict=True):
                centred = stretch - mean[:, None]
                white = whitener[:, None] * centred if is_diagonal else whitener.T @ centred
                np.einsum("ij,ij->j", white, white, out=squares)
            joint *= -0.5
            joint += log_peaks[:, None]
            largest = joint.max(axis=0)
            joint -= largest
            np.exp(np.maximum(joint, LEAST_LOG_RATIO, out=joint), out=joint)
            total = joint.sum(axis=0)
            joint /= total
            log_densities[rows] = largest + np.log(total)

    in_slices(expect_slice, n_rows, _work(data, len(means), is_diagonal))
    return responsibilities, log_densities


def maximisation(data: Floats, responsibilities: Floats, floor: Floats, is_diagonal: bool) -> Gaussians:
    """Each component's weight, mean and covariance, with rows weighted by its responsibilities.

    ``floor`` is added to the variances, so that no component can collapse onto a point.
    """
    n_columns, n_rows = data.shape
    masses = np.maximum(responsibilities.sum(axis=1), np.finfo(float).tiny)
    n_components, work = len(masses), _work(data, len(masses), is_diagonal)
    sums = in_slices(
        lambda start, stop: responsibilities[:, start:stop] @ data[:, start:stop].T, n_rows, work
    )
    rough_means = np.sum(sums, axis=0) / masses[:, None]

    def fit_component(component: int) -> tuple[Floats, Floats, Floats]:
        shares = responsibilities[component] / masses[component]
        return _fit_gaussian(data, shares, rough_means[component], floor, is_diagonal)

    fits = in_slices(lambda first, last: list(map(fit_component, range(first, last))), n_components, work)
    means, covariances, whiteners = map(np.array, zip(*(fit for some in fits for fit in some), strict=True))
    return Gaussians(masses / masses.sum(), means, covariances, whiteners)


def _fit_gaussian(
    data: Floats, shares: Floats, rough_mean: Floats, floor: Floats, is_diagonal: bool
) -> tuple[Floats, Floats, Floats]:
    """The mean, covariance and whitener of rows whose ``shares`` sum to 1."""
    n_columns = len(data)
    members = np.flatnonzero(shares > NEGLIGIBLE)
    roots = np.sqrt(shares[members])
    # Moments about a point near the mean lose nothing to a large offset; the first corrects that point.
    drift, scatter = np.zeros(n_columns), np.zeros(n_columns if is_diagonal else (n_columns, n_columns))
    for rows in _stretches(0, len(members), n_columns):
        scaled = data.take(members[rows], axis=1)
        scaled -= rough_mean[:, None]
        scaled *= roots[rows]
        drift += scaled @ roots[rows]
        scatter += np.einsum("ij,ij->i", scaled, scaled) if is_diagonal else scaled @ scaled.T
    mean = rough_mean + drift

    if is_diagonal:
        variances = np.maximum(scatter - drift**2, 0) + floor
        _check_spread(variances)
        return mean, variances, variances**-0.5

    covariance = scatter - drift[:, None] * drift + np.diag(floor)
    factor, failed = dpotrf(covariance)
    if failed or (factor.diagonal() ** 2 < COLLINEAR * covariance.diagonal()).any():
        # QR gives the same factor from the rows themselves, without squaring them.
        scaled = (data.take(members, axis=1) - mean[:, None]) * roots
        factor = np.linalg.qr(np.vstack([scaled.T, np.diag(np.sqrt(floor))]), mode="r")
        factor *= np.sign(factor.diagonal())[:, None]
        _check_spread(factor.diagonal())
    return mean, covariance, dtrtri(factor)[0]


def _check_spread(spreads: Floats) -> None:
    if not spreads.all():
        raise ValueError(
            f"A component has collapsed: it has no spread left in column {spreads.argmin()}. "
            "Raise reg_covar or lower n_components."
        )


def _stretches(start: int, stop: int, n_columns: int) -> Iterator[slice]:
    length = max(STRETCH_NUMBERS // n_columns, 256)
    return (slice(first, min(first + length, stop)) for first in range(start, stop, length))


def _work(data: Floats, n_components: int, is_diagonal: bool) -> float:
    return data.size * n_components * (8 if is_diagonal else 8 + len(data) / 4)
