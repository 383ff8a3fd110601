"""What accuracy was asked for, and what to say when it is missed."""

import warnings
from numbers import Real
from typing import Any

DEFAULT_TOL = 1e-6


class Tolerance:
    """A ``tol`` that the user gave must be met. The default gives way to the floor that rounding sets."""

    def __init__(self, tol: Any) -> None:
        if tol is not None and not (isinstance(tol, Real) and float(tol) >= 0):
            raise ValueError(f"tol must be a number, 0 or more, not {tol!r}")
        self.given = tol is not None
        self.tol = float(tol) if self.given else DEFAULT_TOL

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
        warnings.warn(message, RuntimeWarning, stacklevel=3)
        return False
