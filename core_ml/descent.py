"""Gradient descent on any function: ``x ← x - step · ∇f(x)``."""

import math
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

EPSILON = np.finfo(float).eps
MAX_HALVINGS = 200
RECENT_VALUES = 10
# Mini-batch noise lifts the value a little. Ending this many times higher than the start is not noise.
NOISE_ALLOWANCE = 1e3

Evaluate = Callable[..., tuple[float, np.ndarray]]
Proximal = Callable[[np.ndarray, float], np.ndarray]


class DivergenceError(ArithmeticError):
    """The descent ran away. ``path`` holds the points up to then, if ``keep_path`` was set."""

    def __init__(self, message: str, path: np.ndarray | None = None) -> None:
        super().__init__(message)
        self.path = path


@dataclass(frozen=True)
class Descent:
    """Where a descent ended. With ``keep_path``, ``path`` holds the start and the point after each step."""

    x: np.ndarray
    value: float
    iterations: int
    converged: bool
    path: np.ndarray | None = field(default=None, repr=False)


def gradient_descent(
    function: Callable[..., Any],
    start: ArrayLike,
    gradient: Callable[..., ArrayLike] | None = None,
    *,
    step: float | None = None,
    decay: float = 0.0,
    data: Sequence[ArrayLike] = (),
    batch_size: int | None = None,
    proximal: Proximal | None = None,
    max_iterations: int = 10_000,
    tol: float = 1e-8,
    keep_path: bool = False,
    seed: int | np.random.Generator | None = None,
) -> Descent:
    """Walk downhill on ``function(x, *data)`` from ``start``, an array of any shape.

    Args:
        gradient: ``gradient(x, *data)``. Without it, ``function`` is given a ``core_ml.nn.Tensor`` and
            differentiated automatically.
        step: the step size. By default a line search finds one afresh at each point.
        decay: iteration ``t``, counted from 0, uses ``step / (1 + decay * t)``.
        data: arrays with one row per example. With batches, ``function`` should be a mean over the rows.
        batch_size: rows per step, reshuffled on each pass; 1 is stochastic descent. By default, all.
        proximal: ``proximal(x, step)`` is applied after each step, to add a penalty with a kink, such as L1.
        max_iterations: the cap on passes over the data. Reaching it gives a ``ConvergenceWarning``.
        tol: stop once the gradient is below ``tol``, and below ``tol`` times its size at the start.
            With 0, take all ``max_iterations`` and do not warn.

    Raises:
        DivergenceError: if the value overflows, or ends higher than it began.
    """
    x = np.array(start, dtype=float)
    arrays = [np.asarray(array) for array in data]
    _check_settings(step, decay, arrays, batch_size, proximal, max_iterations, tol)
    evaluate = _evaluator(function, gradient)
    rng = np.random.default_rng(seed)
    path = [x] if keep_path else None

    def move(x: np.ndarray, slope: np.ndarray, size: float) -> np.ndarray:
        x = np.asarray(x - size * slope)
        return x if proximal is None else proximal(x, size)

    def pulls(x: np.ndarray, slope: np.ndarray, size: float) -> np.ndarray:
        return np.abs(slope if proximal is None else (x - move(x, slope, size)) / size)

    def steepness(x: np.ndarray, slope: np.ndarray, size: float) -> float:
        return float(pulls(x, slope, size).max(initial=0.0))

    def diverged(how: str) -> DivergenceError:
        advice = "the function may have no minimum" if step is None else f"try a step below {step:g}"
        message = f"gradient descent diverged: {how} after {iterations} iterations; {advice}"
        return DivergenceError(message, None if path is None else np.array(path))

    with np.errstate(over="ignore", invalid="ignore"):
        value, slope = evaluate(x, *arrays)
        if not _finite(value, slope):
            raise ValueError("the function or its gradient is not finite at the start")
        size = step or 1 / (steepness(x, slope, 1.0) or 1.0)
        first_value, first_steepness = value, steepness(x, slope, size)
        rounding = tol * np.maximum(pulls(x, slope, size), 1.0)
        line_search = _LineSearch(evaluate, arrays, size)
        iterations, converged = 0, first_steepness == 0

        while iterations < max_iterations and not (converged and tol > 0):
            before = x
            size = line_search(x, value, slope) if step is None else step / (1 + decay * iterations)
            iterations += 1
            try:
                for batch in _batches(arrays, batch_size, rng):
                    x = move(x, slope if batch is arrays else evaluate(x, *batch)[1], size)
                    if path is not None:
                        path.append(x)
                value, slope = evaluate(x, *arrays)
            except OverflowError:
                value = math.inf
            if not _finite(value, slope):
                raise diverged("the value stopped being finite")

            converged = steepness(x, slope, size) <= tol * min(1.0, first_steepness)
            if np.array_equal(x, before):
                # Where rounding leaves the point in place, either test of the gradient has to do. Each
                # coordinate is held to its own start, or a steep one would excuse a gentle one.
                converged = bool((pulls(x, slope, size) <= rounding).all())
                if batch_size is None and tol > 0 and not line_search.is_lengthening:
                    break

    allowance = NOISE_ALLOWANCE * (1 + abs(first_value)) if batch_size else 1e-9 * abs(first_value)
    # A proximal step trades the function against its penalty, so there a rise alone proves nothing.
    worse = proximal is None or steepness(x, slope, size) > first_steepness
    if not converged and worse and value > first_value + allowance:
        raise diverged(f"the value rose from {first_value:.3g} to {value:.3g}")
    if not converged and tol > 0:
        warnings.warn(
            f"gradient descent stopped after {iterations} of at most {max_iterations} iterations with a "
            f"gradient of size {steepness(x, slope, size):.3g}, so this may not be a minimum",
            ConvergenceWarning,
            stacklevel=2,
        )
    return Descent(x, value, iterations, converged, None if path is None else np.array(path))


class _LineSearch:
    """Step sizes: one over the curvature met on the last step (Barzilai and Borwein), halved as needed.

    A step need only beat the worst of the last few values. The rare long steps that this lets through are
    what makes progress along a narrow valley.
    """

    def __init__(self, evaluate: Evaluate, data: list[np.ndarray], size: float) -> None:
        self.evaluate, self.data, self.size = evaluate, data, size
        self.recent: deque[float] = deque(maxlen=RECENT_VALUES)
        self.is_lengthening = False

    def __call__(self, x: np.ndarray, value: float, slope: np.ndarray) -> float:
        self.recent.append(value)
        size, promise = self.size, float(np.vdot(slope, slope))
        for _ in range(MAX_HALVINGS):
            new_value, new_slope = self.evaluate(np.asarray(x - size * slope), *self.data)
            # Near a minimum the values differ by rounding alone.
            if new_value <= max(self.recent) - 1e-4 * size * promise + 16 * EPSILON * abs(value):
                break
            size /= 2
        bend = promise - float(np.vdot(slope, new_slope))
        self.is_lengthening = size == self.size and bend <= 0
        self.size = size * promise / bend if bend > 0 else 2 * size if promise else size
        return size


def _batches(
    data: list[np.ndarray], batch_size: int | None, rng: np.random.Generator
) -> Iterator[list[np.ndarray]]:
    """One pass over the data: all of it at once, or shuffled and cut into batches."""
    if batch_size is None:
        yield data
        return
    order = rng.permutation(len(data[0]))
    for first in range(0, len(order), batch_size):
        yield [array[order[first : first + batch_size]] for array in data]


def _evaluator(function: Callable[..., Any], gradient: Callable[..., ArrayLike] | None) -> Evaluate:
    if gradient is None:
        from core_ml.nn.autodiff import value_and_gradient

        return value_and_gradient(function)

    def evaluate(x: np.ndarray, *data: np.ndarray) -> tuple[float, np.ndarray]:
        value, slope = (
            np.asarray(function(x, *data), dtype=float),
            np.asarray(gradient(x, *data), dtype=float),
        )
        if value.size != 1:
            raise ValueError(f"the function must return one number, not an array of shape {value.shape}")
        if slope.shape != x.shape:
            raise ValueError(f"the gradient has shape {slope.shape}, but the point has shape {x.shape}")
        return value.item(), slope

    return evaluate


def _finite(value: float, slope: np.ndarray) -> bool:
    return math.isfinite(value) and bool(np.isfinite(slope).all())


def _check_settings(
    step: float | None,
    decay: float,
    data: list[np.ndarray],
    batch_size: int | None,
    proximal: Proximal | None,
    max_iterations: int,
    tol: float,
) -> None:
    if step is None and (decay or batch_size is not None or proximal is not None):
        raise ValueError("decay, batch_size and proximal need a step size: pass step=")
    if step is not None and not 0 < step < math.inf:
        raise ValueError(f"step must be positive and finite, not {step}")
    for name, setting in (("decay", decay), ("tol", tol), ("max_iterations", max_iterations)):
        if not 0 <= setting < math.inf:
            raise ValueError(f"{name} must be finite and not negative, not {setting}")
    if batch_size is not None:
        if batch_size < 1:
            raise ValueError(f"batch_size must be at least 1, not {batch_size}")
        if len(lengths := {len(array) for array in data}) != 1:
            raise ValueError(f"batches need data=, arrays of one length; got lengths {sorted(lengths)}")
