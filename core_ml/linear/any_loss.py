"""Linear models that pair any loss with any penalty: ``mean loss(y, x·w + b) + alpha · penalty(w)``."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from core_ml import losses
from core_ml.compiled import one_blas_thread
from core_ml.descent import gradient_descent
from core_ml.fitting import all_or_nothing
from core_ml.linear.base import (
    FINITE,
    LinearModel,
    Plane,
    PlaneClassifier,
    PlaneRegressor,
    signs,
    weighted_classes,
)
from core_ml.linear.centred import Centred
from core_ml.linear.interior_point import fit_kinked
from core_ml.linear.lasso import fit_lasso
from core_ml.linear.least_squares import centred_targets, fit_ridge
from core_ml.linear.logistic import fit_logistic
from core_ml.validation import Floats, check_choice, check_count, check_number, fit_features, real_targets


class _AnyLoss(LinearModel):
    """Fits a plane to each column of targets: exactly, or by gradient descent if a step is given."""

    _loss_names: tuple[str, ...]

    def __init__(
        self,
        loss: str | losses.Loss,
        penalty: str | losses.Penalty | None,
        alpha: float,
        fit_intercept: bool,
        step: float | None,
        decay: float,
        batch_size: int | None,
        max_iter: int,
        tol: float,
        random_state: Any,
    ) -> None:
        self.loss = loss
        self.penalty = penalty
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.step = step
        self.decay = decay
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def _fit_planes(self, X: Floats, targets: Floats) -> Plane:
        loss, penalty = self.loss, self.penalty or losses.l2
        if not isinstance(loss, losses.Loss):
            loss = getattr(losses, check_choice("loss", loss, self._loss_names))
        if not isinstance(penalty, losses.Penalty):
            penalty = getattr(losses, check_choice("penalty", penalty, ("l1", "l2")))
        alpha = check_number("alpha", self.alpha, most=FINITE) if self.penalty else 0.0
        check_count("max_iter", self.max_iter)
        check_number("tol", self.tol)
        loss.gradient(targets[0], targets[0])  # a loss with no gradient explains itself

        table = Centred(X, np.ones(len(X)), bool(self.fit_intercept))
        by_descent = self.step is not None or self.batch_size is not None or self.decay
        fit = self._descend if by_descent else self._solve
        planes, iterations = zip(
            *(fit(table, y.copy(), loss, penalty, alpha) for y in targets.T), strict=True
        )
        self.n_iter_ = max(iterations)
        return Plane.side_by_side(planes)

    def _solve(
        self, table: Centred, y: Floats, loss: losses.Loss, penalty: losses.Penalty, alpha: float
    ) -> tuple[Plane, int]:
        ridge, lasso = (alpha, 0.0) if type(penalty) is losses.L2 else (0.0, alpha)
        limits, ones = (self.max_iter, self.tol), np.ones(len(y))
        match type(loss) if type(penalty) in (losses.L1, losses.L2) else None:
            case losses.Squared if lasso:
                return fit_lasso(table, centred_targets(table, y), lasso, *limits)
            case losses.Squared:
                return fit_ridge(table, centred_targets(table, y), ridge * len(y)), 1
            case losses.Logistic:
                return fit_logistic(table, (y > 0).astype(np.intp), ridge, lasso, *limits)
            case losses.Hinge:
                plane, _, steps = fit_kinked(
                    table, y, np.minimum(y, 0), np.maximum(y, 0), ridge, lasso, *limits
                )
                return plane, steps
            case losses.Absolute:
                # The solver expects residuals of about 1, so y is put in those units.
                middle = np.median(y) if table.fit_intercept else 0.0
                unit = np.median(np.abs(y - middle)[y != middle]) if (y != middle).any() else 1.0
                plane, _, steps = fit_kinked(
                    table, (y - middle) / unit, -ones, ones, ridge * unit, lasso, *limits
                )
                return replace(plane, weights=plane.weights * unit, level=plane.level * unit + middle), steps
        raise ValueError("a loss or penalty of your own is fitted by gradient descent: pass step=")

    def _descend(
        self, table: Centred, y: Floats, loss: losses.Loss, penalty: losses.Penalty, alpha: float
    ) -> tuple[Plane, int]:
        """Plain gradient descent on the raw columns, as it is taught. The last parameter is the intercept."""

        def mean_loss(parameters: Floats, X: Floats, y: Floats) -> float:
            return loss(y, X @ parameters[:-1] + parameters[-1]).mean()

        def gradient(parameters: Floats, X: Floats, y: Floats) -> Floats:
            slopes = loss.gradient(y, X @ parameters[:-1] + parameters[-1]) / len(y)
            return np.append(slopes @ X, slopes.sum() * table.fit_intercept)

        def shrink(parameters: Floats, step: float) -> Floats:
            return np.append(penalty.proximal(parameters[:-1], alpha * step), parameters[-1])

        descent = gradient_descent(
            mean_loss,
            np.zeros(table.n_columns + 1),
            gradient,
            step=self.step,
            decay=self.decay,
            data=(table.X, y),
            batch_size=self.batch_size,
            proximal=shrink if alpha else None,
            max_iterations=self.max_iter,
            tol=self.tol,
            seed=check_random_state(self.random_state).randint(2**31),
        )
        plane = Plane(descent.x[:-1, None], descent.x[-1:], np.zeros(table.n_columns), far_from_origin=False)
        return plane, descent.iterations


class LinearRegressor(PlaneRegressor, _AnyLoss):
    """Minimises ``mean loss(y, x·w + b) + alpha · penalty(w)``.

    Args:
        loss: ``"squared"``, ``"absolute"``, or a ``core_ml.losses.Loss``.
        penalty: ``None``, ``"l1"``, ``"l2"``, or a ``core_ml.losses.Penalty``.
        step, decay, batch_size: by default the minimum is found exactly. With a ``step`` it is sought by
            ``core_ml.gradient_descent`` on the raw columns, which raises ``DivergenceError`` if it runs away.
        random_state: shuffles the batches.
    """

    _loss_names = ("squared", "absolute")

    def __init__(
        self,
        loss: str | losses.Loss = "squared",
        penalty: str | losses.Penalty | None = None,
        *,
        alpha: float = 0.01,
        fit_intercept: bool = True,
        step: float | None = None,
        decay: float = 0.0,
        batch_size: int | None = None,
        max_iter: int = 1000,
        tol: float = 1e-10,
        random_state: Any = None,
    ) -> None:
        super().__init__(
            loss, penalty, alpha, fit_intercept, step, decay, batch_size, max_iter, tol, random_state
        )

    @all_or_nothing
    @one_blas_thread()
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        X = fit_features(self, X)
        self._keep(self._fit_planes(X, real_targets(y, len(X))[:, None]), flat=True)
        return self


class LinearClassifier(PlaneClassifier, _AnyLoss):
    """Minimises ``mean loss(±1, x·w + b) + alpha · penalty(w)``, for each class against the rest.

    ``loss`` may also be ``"hinge"`` or ``"logistic"``; the other parameters are those of ``LinearRegressor``.
    The zero-one loss is refused: it has no slope to follow, and its exact minimum is NP-hard to find.
    """

    _loss_names = ("hinge", "logistic", "squared", "absolute", "zero_one")

    def __init__(
        self,
        loss: str | losses.Loss = "hinge",
        penalty: str | losses.Penalty | None = "l2",
        *,
        alpha: float = 0.01,
        fit_intercept: bool = True,
        step: float | None = None,
        decay: float = 0.0,
        batch_size: int | None = None,
        max_iter: int = 1000,
        tol: float = 1e-10,
        random_state: Any = None,
    ) -> None:
        super().__init__(
            loss, penalty, alpha, fit_intercept, step, decay, batch_size, max_iter, tol, random_state
        )

    @all_or_nothing
    @one_blas_thread()
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        X = fit_features(self, X)
        self.classes_, codes, _ = weighted_classes(y, len(X), None)
        self._keep(self._fit_planes(X, signs(codes, len(self.classes_))))
        return self
