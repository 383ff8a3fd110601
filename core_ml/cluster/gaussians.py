"""A weighted set of Gaussians, and the two steps of EM on it."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from core_ml.compiled import in_slices, inner_kernel, kernel
from core_ml.linear.products import qr_triangle
from core_ml.validation import Floats, Indices

STRETCH_NUMBERS = 2**15  # rows are taken a cache-sized stretch at a time
# A Cholesky pivot that keeps less than this share of its variance has lost half its digits.
COLLINEAR = 1e-8
# Densities below e^-700 of a row's largest are raised to it: smaller floats are very slow to work with.
LEAST_LOG_RATIO = -700.0
NEGLIGIBLE = 1e-30  # a responsibility below this share of a component's weight is left out of its covariance


class Gaussians(NamedTuple):
    """``(x - means[c]) @ whiteners[c]`` is standard normal under component c.

    A whitener is an upper triangular matrix. Diagonal covariances and their whiteners are kept as vectors.
    """

    weights: Floats
    means: Floats
    covariances: Floats
    whiteners: Floats


def log_joint(X: Floats, gaussians: Gaussians) -> Floats:
    """log (weight × density), for each component and each row."""
    weights, means, _, whiteners = gaussians
    is_diagonal = whiteners.ndim == 2
    diagonals = whiteners if is_diagonal else np.diagonal(whiteners, axis1=1, axis2=2)
    log_peaks = np.log(weights) + np.log(diagonals).sum(axis=1) - X.shape[1] / 2 * math.log(2 * math.pi)
    joint, zeros, ones = np.empty((len(means), len(X))), np.zeros(X.shape[1]), np.ones(X.shape[1])

    def fill_slice(start: int, stop: int) -> None:
        for rows in _stretches(start, stop, X.shape[1]):
            for mean, whitener, log_peak, out in zip(means, whiteners, log_peaks, joint, strict=True):
                if is_diagonal:
                    _log_bell(X[rows], mean, whitener, log_peak, out[rows])
                else:
                    _log_bell(_centred(X[rows], mean) @ whitener, zeros, ones, log_peak, out[rows])

    in_slices(fill_slice, len(X), _work(X, len(means), is_diagonal))
    return joint


def expectation(X: Floats, gaussians: Gaussians) -> tuple[Floats, Floats]:
    """Bayes' rule: each component's responsibility for each row, and each row's log density."""
    responsibilities, log_densities = log_joint(X, gaussians), np.empty(len(X))

    def normalise_slice(start: int, stop: int) -> None:
        joint = responsibilities[:, start:stop]
        largest = joint.max(axis=0)
        joint -= largest
        np.exp(np.maximum(joint, LEAST_LOG_RATIO, out=joint), out=joint)
        total = joint.sum(axis=0)
        joint /= total
        log_densities[start:stop] = largest + np.log(total)

    in_slices(normalise_slice, len(X), 40 * responsibilities.size)
    return responsibilities, log_densities


def maximisation(X: Floats, responsibilities: Floats, floor: Floats, is_diagonal: bool) -> Gaussians:
    """Each component's weight, mean and covariance, with rows weighted by its responsibilities.

    ``floor`` is added to the variances, so that no component can collapse onto a point.
    """
    masses = np.maximum(responsibilities.sum(axis=1), np.finfo(float).tiny)
    n_components, work = len(masses), _work(X, len(masses), is_diagonal)
    sums = in_slices(lambda start, stop: responsibilities[:, start:stop] @ X[start:stop], len(X), work)
    rough_means = np.sum(sums, axis=0) / masses[:, None]

    def fit_component(component: int) -> tuple[Floats, Floats, Floats]:
        shares = responsibilities[component] / masses[component]
        return _fit_gaussian(X, shares, rough_means[component], floor, is_diagonal)

    fits = in_slices(lambda first, last: list(map(fit_component, range(first, last))), n_components, work)
    means, covariances, whiteners = map(np.array, zip(*(fit for some in fits for fit in some), strict=True))
    return Gaussians(masses / masses.sum(), means, covariances, whiteners)


def _fit_gaussian(
    X: Floats, shares: Floats, rough_mean: Floats, floor: Floats, is_diagonal: bool
) -> tuple[Floats, Floats, Floats]:
    """The mean, covariance and whitener of rows whose ``shares`` sum to 1."""
    n_columns = X.shape[1]
    members = np.flatnonzero(shares > NEGLIGIBLE)
    # Moments about a point near the mean lose nothing to a large offset; the first corrects that point.
    drift, scatter = np.zeros(n_columns), np.zeros(n_columns if is_diagonal else (n_columns, n_columns))
    for rows in _stretches(0, len(members), n_columns):
        scaled = _weighted_deviations(X, members[rows], shares, rough_mean, drift)
        scatter += np.einsum("ij,ij->j", scaled, scaled) if is_diagonal else scaled.T @ scaled
    mean = rough_mean + drift

    if is_diagonal:
        variances = np.maximum(scatter - drift**2, 0) + floor
        _check_spread(variances)
        return mean, variances, variances**-0.5

    covariance = scatter - drift[:, None] * drift + np.diag(floor)
    factor, failed = dpotrf(covariance)
    if failed or (factor.diagonal() ** 2 < COLLINEAR * covariance.diagonal()).any():
        # QR gives the same factor from the rows themselves, without squaring them.
        scaled = _weighted_deviations(X, members, shares, mean, drift)
        factor = qr_triangle(np.vstack([scaled, np.diag(np.sqrt(floor))]))
        factor *= np.sign(factor.diagonal())[:, None]
        _check_spread(factor.diagonal())
    return mean, covariance, dtrtri(factor)[0]


def _check_spread(spreads: Floats) -> None:
    if not spreads.all():
        raise ValueError(
            f"A component has collapsed: it has no spread left in column {spreads.argmin()}. "
            "Raise reg_covar or lower n_components."
        )


def _stretches(start: int, stop: int, n_columns: int) -> list[slice]:
    length = max(STRETCH_NUMBERS // n_columns, 256)
    return [slice(first, min(first + length, stop)) for first in range(start, stop, length)]


def _work(X: Floats, n_components: int, is_diagonal: bool) -> float:
    return X.size * n_components * (3 if is_diagonal else 6 + X.shape[1] / 4)


@inner_kernel
def _log_bell(X: Floats, mean: Floats, scales: Floats, log_peak: float, out: Floats) -> None:
    for row in range(len(X)):
        square = 0.0
        for column in range(X.shape[1]):
            square += ((X[row, column] - mean[column]) * scales[column]) ** 2
        out[row] = log_peak - square / 2


@kernel
def _centred(X: Floats, mean: Floats) -> Floats:
    """``X - mean``, which numpy is slow at when the rows are short."""
    centred = np.empty(X.shape)
    for row in range(len(X)):
        for column in range(X.shape[1]):
            centred[row, column] = X[row, column] - mean[column]
    return centred


@kernel
def _weighted_deviations(X: Floats, rows: Indices, shares: Floats, mean: Floats, drift: Floats) -> Floats:
    """√share (x - mean) for each of ``rows``. Also adds each share (x - mean) to ``drift``."""
    scaled = np.empty((len(rows), X.shape[1]))
    for place in range(len(rows)):
        row = np.uintp(rows[place])
        root = math.sqrt(shares[row])
        for column in range(X.shape[1]):
            scaled[place, column] = deviation = root * (X[row, column] - mean[column])
            drift[column] += root * deviation
    return scaled
