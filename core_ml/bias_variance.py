"""Split an estimator's error into what it gets wrong on average and what changes with its training set."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import mode
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.utils import resample

from core_ml.validation import check_choice, check_count, real_targets

Sampler = Callable[[np.random.Generator], tuple[ArrayLike, ArrayLike]]


@dataclass(frozen=True)
class Decomposition:
    """``error = bias + variance``, each averaged over the test rows.

    For the squared loss, ``bias`` is the squared bias. ``predictions`` has a row for each training set.
    """

    error: float
    bias: float
    variance: float
    predictions: np.ndarray = field(repr=False)


def bias_variance_decomposition(
    estimator: BaseEstimator,
    training: tuple[ArrayLike, ArrayLike] | Sampler,
    X_test: ArrayLike,
    y_test: ArrayLike,
    *,
    loss: str | None = None,
    rounds: int = 100,
    seed: int | np.random.Generator | None = None,
) -> Decomposition:
    """Fit copies of ``estimator`` on many training sets, and compare their predictions with ``y_test``.

    The bias is the error of the typical prediction: the mean, or for classes the most frequent one. The
    variance is what straying from it adds. For classes that can be negative, since straying from a wrong
    answer may hit the right one. Noise in ``y_test`` counts as bias; give noiseless targets to leave it out.
    So does the chance part of the typical prediction itself, about ``variance / rounds``.

    Args:
        training: ``(X, y)``, which is resampled with replacement; or a function that draws a fresh
            ``(X, y)`` from the random generator it is given.
        loss: ``"squared"`` or ``"zero_one"``; by default, the second for a classifier.
        seed: fixes the training sets, and any ``random_state`` that the estimator leaves open.
    """
    default = "zero_one" if is_classifier(estimator) else "squared"
    loss = check_choice("loss", loss or default, ("squared", "zero_one"))
    rng = np.random.default_rng(seed)
    fits = (_fit_copy(estimator, training, rng) for _ in range(check_count("rounds", rounds, least=2)))
    predictions = np.array([fitted.predict(X_test) for fitted in fits])
    truth = np.asarray(y_test)
    if truth.shape != predictions.shape[1:]:
        raise ValueError(f"y_test has shape {truth.shape}, but the predictions have {predictions.shape[1:]}")

    if loss == "squared":
        misses = predictions - real_targets(truth, len(truth), multi_output=True)
        error, bias, variance = (
            np.mean(misses**2),
            np.mean(misses.mean(axis=0) ** 2),
            misses.var(axis=0).mean(),
        )
    else:
        classes, codes = np.unique(predictions, return_inverse=True)
        typical = classes[mode(codes.reshape(predictions.shape), axis=0).mode]
        error, bias = np.mean(predictions != truth), np.mean(typical != truth)
        variance = error - bias
    return Decomposition(float(error), float(bias), float(variance), predictions)


def _fit_copy(
    estimator: BaseEstimator, training: tuple[ArrayLike, ArrayLike] | Sampler, rng: np.random.Generator
) -> Any:
    state = int(rng.integers(2**31))
    X, y = training(rng) if callable(training) else resample(*training, random_state=state)
    unseeded = [
        name
        for name, value in estimator.get_params().items()
        if name.endswith("random_state") and value is None
    ]
    return clone(estimator).set_params(**dict.fromkeys(unseeded, state)).fit(X, y)
