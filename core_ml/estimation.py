"""Estimating a distribution's parameters from a sample, and measuring how far two distributions differ."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solve_triangular
from scipy.special import rel_entr

from core_ml.linear.base import FINITE, POSITIVE
from core_ml.linear.odds import within
from core_ml.validation import Floats, check_number


@dataclass(frozen=True)
class Estimate:
    """A parameter's estimate. With a prior, ``standard_error`` is the posterior's standard deviation."""

    value: float
    standard_error: float

    def __str__(self) -> str:
        return f"{self.value:.6g} ± {self.standard_error:.3g}"


@dataclass(frozen=True)
class GaussianEstimate:
    mean: Estimate
    variance: Estimate

    def __str__(self) -> str:
        return f"mean {self.mean}, variance {self.variance}"


def estimate_bernoulli(sample: ArrayLike, prior: tuple[float, float] | None = None) -> Estimate:
    """The chance of a 1, from a sample of 0s and 1s.

    By maximum likelihood it is the share ``p`` of 1s, with standard error ``√(p (1 - p) / m)``. With
    ``prior=(a, b)``, a Beta distribution, it is the peak of the posterior Beta(a + ones, b + zeros).
    """
    outcomes = _checked_sample(sample)
    if (other := (outcomes != 0) & (outcomes != 1)).any():
        raise ValueError(
            f"a Bernoulli sample holds only 0 and 1, but item {other.argmax()} is {outcomes[other][0]:g}"
        )
    m, ones = len(outcomes), float(outcomes.sum())
    if prior is None:
        return Estimate(ones / m, math.sqrt(ones * (m - ones) / m**3))
    a, b = (check_number("each part of the prior", part, POSITIVE, FINITE) for part in _pair(prior))
    a, b = a + ones, b + (m - ones)
    # A Beta density with a parameter below 1 is highest at that end.
    peak = 0.0 if a <= 1 else 1.0 if b <= 1 else (a - 1) / (a + b - 2)
    return Estimate(peak, math.sqrt(a / (a + b) * b / (a + b) / (a + b + 1)))


def estimate_gaussian(
    sample: ArrayLike,
    prior: tuple[float, float] | None = None,
    *,
    variance: float | None = None,
    unbiased: bool = False,
) -> GaussianEstimate:
    """The mean and variance of a Gaussian, by maximum likelihood. The mean's standard error is ``σ / √m``.

    Args:
        prior: the mean and variance of a Gaussian belief about the mean. The estimate is then the MAP: the
            average of the prior's mean and the sample's, each weighted by its precision.
        variance: ``σ²``, if known. Otherwise the sample's variance stands in for it.
        unbiased: divide the sum of squares by ``m - 1``. Maximum likelihood divides by ``m``.
    """
    values = _checked_sample(sample)
    m, deviations = len(values), values - values[0]
    if variance is not None:
        spread = Estimate(check_number("variance", variance, POSITIVE, FINITE), 0.0)
    elif m < 2:
        raise ValueError("one value says nothing about the variance: give more, or pass variance=")
    else:
        variance = float(deviations.var(ddof=int(unbiased)))
        spread = Estimate(variance, variance * math.sqrt(2 / (m - unbiased)))

    mean, doubt = float(values[0] + deviations.mean()), spread.value / m
    if prior is not None:
        prior_mean = check_number("the prior's mean", _pair(prior)[0], -FINITE, FINITE)
        prior_variance = check_number("the prior's variance", prior[1], POSITIVE, FINITE)
        mean += (prior_mean - mean) * (doubt / (doubt + prior_variance))
        doubt *= prior_variance / (doubt + prior_variance)
    return GaussianEstimate(Estimate(mean, math.sqrt(doubt)), spread)


def kl_divergence(p: ArrayLike, q: ArrayLike) -> float:
    """``Σ p log(p / q)`` in nats, for two lists of probabilities; infinite if only ``q`` has a 0."""
    p, q = _distribution("p", p), _distribution("q", q)
    if p.shape != q.shape:
        raise ValueError(f"p and q must cover the same outcomes, but have shapes {p.shape} and {q.shape}")
    return max(float(rel_entr(p, q).sum()), 0.0)


def gaussian_kl_divergence(
    mean_p: ArrayLike, variance_p: ArrayLike, mean_q: ArrayLike, variance_q: ArrayLike
) -> float:
    """KL(p ‖ q) in nats for two Gaussians: numbers, or mean vectors with covariance matrices.

    It is ``(trace(Σq⁻¹ Σp) + (μq - μp)ᵀ Σq⁻¹ (μq - μp) - d + log(det Σq / det Σp)) / 2``.
    """
    centre_p, root_p = _gaussian("p", mean_p, variance_p)
    centre_q, root_q = _gaussian("q", mean_q, variance_q)
    if len(centre_p) != len(centre_q):
        raise ValueError(f"p has {len(centre_p)} dimensions, but q has {len(centre_q)}")
    ratio = solve_triangular(root_q, root_p, lower=True)
    shift = solve_triangular(root_q, centre_q - centre_p, lower=True)
    return max(
        float((np.square(ratio).sum() + shift @ shift - len(shift)) / 2 - np.log(ratio.diagonal()).sum()), 0.0
    )


def _pair(prior: tuple[float, float]) -> tuple[float, float]:
    if np.shape(prior) != (2,):
        raise ValueError(f"prior must be a pair of numbers, not {prior!r}")
    return prior


def _checked_sample(sample: ArrayLike) -> Floats:
    values = within("each value of the sample", sample, -1e150, 1e150)
    if values.ndim != 1 or not len(values):
        raise ValueError(f"the sample must be a list of at least one number, but has shape {values.shape}")
    return values


def _distribution(name: str, probabilities: ArrayLike) -> Floats:
    values = within(f"each probability in {name}", probabilities, 0, 1)
    if abs(values.sum() - 1) > 1e-6:
        raise ValueError(f"the probabilities in {name} must sum to 1, not {values.sum():.9g}")
    return values / values.sum()


def _gaussian(name: str, mean: ArrayLike, variance: ArrayLike) -> tuple[Floats, Floats]:
    """The mean as a vector, and the lower Cholesky triangle of the covariance."""
    centre = np.atleast_1d(within(f"mean_{name}", mean, -FINITE, FINITE))
    covariance = np.atleast_2d(within(f"variance_{name}", variance, -FINITE, FINITE))
    if centre.ndim != 1 or covariance.shape != (len(centre), len(centre)):
        raise ValueError(
            f"mean_{name} has shape {centre.shape}, which variance_{name}'s {covariance.shape} does not fit"
        )
    try:
        root = np.linalg.cholesky(covariance).astype(float)
    except np.linalg.LinAlgError:
        raise ValueError(f"variance_{name} must be positive, or a positive definite matrix") from None
    deviations = np.sqrt(covariance.diagonal())
    if (np.abs(covariance - covariance.T) > 1e-6 * np.outer(deviations, deviations)).any():
        raise ValueError(f"variance_{name} must be a symmetric matrix")
    return centre, root
