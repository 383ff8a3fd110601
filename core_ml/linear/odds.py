"""Three ways to say how likely something is: probability ``p``, odds ``p / (1 - p)``, and their logarithm."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from core_ml.validation import Floats


def probability_to_odds(probability: ArrayLike) -> Floats:
    """``p / (1 - p)``: a probability of 0.75 is odds of 3 to 1."""
    p = within("a probability", probability, 0, 1)
    with np.errstate(divide="ignore"):
        return p / (1 - p)


def odds_to_probability(odds: ArrayLike) -> Floats:
    """``odds / (1 + odds)``."""
    with np.errstate(divide="ignore"):
        return 1 / (1 + 1 / within("odds", odds, 0, np.inf))


def probability_to_log_odds(probability: ArrayLike) -> Floats:
    """``log(p / (1 - p))``, the logit: the scale on which logistic regression is linear."""
    return logit(within("a probability", probability, 0, 1))


def log_odds_to_probability(log_odds: ArrayLike) -> Floats:
    """``1 / (1 + exp(-log_odds))``, the sigmoid."""
    return expit(within("log-odds", log_odds, -np.inf, np.inf))


def within(name: str, values: ArrayLike, least: float, most: float) -> Floats:
    """``values`` as floats, which must all lie from ``least`` to ``most``."""
    numbers = np.asarray(values, dtype=float)
    if (outside := ~((numbers >= least) & (numbers <= most))).any():
        raise ValueError(f"{name} must be from {least:g} to {most:g}, not {numbers[outside][0]:g}")
    return numbers
