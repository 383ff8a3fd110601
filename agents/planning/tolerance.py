"""What accuracy was asked for, and what to say when it is missed."""

import warnings
from numbers import Real
from typing import Any

import numpy as np

DEFAULT_TOL = 1e-6


def within_range(values: Any) -> Any:
    """``values``, unless they have overflowed."""
    if not np.isfinite(values).all():
        raise ValueError("the values are too large for floating point; scale the rewards down")
    return values


class Tolerance:
    """A ``tol`` that the user gave must be met. The default gives way to the floor that rounding sets."""

    def __init__(self, tol: Any, depth: int = 1) -> None:
        """A warning points to the user's line, which is ``depth`` calls above the one to `judge`."""
        if tol is not None and not (isinstance(tol, Real) and float(tol) >= 0):
            raise ValueError(f"tol must be a number, 0 or more, not {tol!r}")
        self.given, self.depth = tol is not None, depth
        self.tol = DEFAULT_TOL if tol is None else float(tol)

    def judge(self, bound: float, at_floor: bool, cap: str = "") -> bool:
        """Whether a final ``bound`` has converged. If not, a warning says why; ``cap`` names a limit hit."""
        if bound <= self.tol or (at_floor and not self.given):
            return True
        if at_floor:
            reason = "rounding allows no lower bound on this model; ask for less, or leave tol out"
        elif cap:
            reason = f"it stopped at {cap}"
        else:
            reason = "episodes can last so long, or loops cost so little, that rounding hides the rest"
        message = f"not converged: the error bound is {bound:.3g} and tol is {self.tol:g}, because {reason}"
        warnings.warn(message, RuntimeWarning, stacklevel=2 + self.depth)
        return False
