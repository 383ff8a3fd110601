"""Optimise, certify, and refine until the bound is met or rounding forbids it."""

import numpy as np

from agents.planning.certificate import Certificate, certify
from agents.planning.optimiser import Optimiser

MAX_REFINEMENTS = 6
# The bound is about the residual times the length of an episode, which at discount 1 is not known in advance.
GUESSED_LENGTH = 1e4


def certified_optimum(optimiser: Optimiser, tol: float) -> Certificate:
    discount = optimiser.moves.discount
    residual = tol * (1 - discount if discount < 1 else 1 / GUESSED_LENGTH) / 2
    values, ceilings = optimiser.optimise(residual)
    best = certify(optimiser, values, tol, ceilings)
    for _ in range(MAX_REFINEMENTS):
        if best.bound <= tol or not np.isfinite(best.values).all():
            break
        advantages = best.advantages
        if advantages.residual <= 2 * advantages.noise and not best.bound < 4 * tol:
            break
        # The correction is the optimal value of the same moves paying their advantages. It is small, and so
        # is its rounding error.
        residual = max(advantages.residual * tol / best.bound, advantages.noise / 8) / 4
        correction, _ = optimiser.optimise(residual, advantages.estimates.copy())
        refined = certify(optimiser, best.values + correction, tol)
        stalled = refined.at_floor or not refined.advantages.residual < advantages.residual / 2
        best = refined if refined.bound <= best.bound else best
        if stalled:
            break
    return best
