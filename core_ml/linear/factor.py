"""The normal equations ``(XᵀX + αI) w = Xᵀy``, solved accurately whatever the columns are like.

Cholesky's method is quickest, but forming ``XᵀX`` squares the condition number. When that would cost
digits, a QR decomposition of ``X`` itself takes over, and directions in which ``X`` is flat are set aside.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack, qr, solve_triangular

from core_ml.linear.base import Plane
from core_ml.linear.centred import Centred
from core_ml.linear.products import qr_triangle
from core_ml.validation import Floats

EPSILON = np.finfo(float).eps
# The reciprocal condition number of a triangle below which its Gram matrix has lost half its digits.
WELL_CONDITIONED = 1e-4
# A column that the others explain to within this share of its size is never taken for rounding noise.
LARGEST_NOISE = 1e-5


@dataclass(frozen=True)
class Factor:
    """``RᵀR = XᵀX + αI`` and ``Rᵀ projected = Xᵀy``, with ``R`` the upper ``triangle``.

    If the columns are dependent, ``X`` stands for ``X @ basis``. The orthonormal ``basis`` spans the weights
    that change predictions, so a solution within it is the shortest of all solutions.
    """

    triangle: Floats
    projected: Floats
    basis: Floats | None = None
    well_conditioned: bool = True

    @property
    def rank(self) -> int:
        return len(self.triangle)

    def weights(self) -> Floats:
        """The solution, a column per target."""
        return self._expanded(solve_triangular(self.triangle, self.projected, check_finite=False))

    def inverse_root(self) -> Floats:
        """``S`` with ``SSᵀ = (XᵀX + αI)⁻¹``, within the basis."""
        return self._expanded(lapack.dtrtri(self.triangle)[0] if self.rank else self.triangle)

    def _expanded(self, matrix: Floats) -> Floats:
        return matrix if self.basis is None else self.basis @ matrix


def factorise(table: Centred, alpha: float, targets: Floats | None = None) -> Factor:
    """Factor the normal equations of ``table``, for centred ``targets`` with a column each."""
    d = table.n_columns
    targets = np.empty((table.n_rows, 0)) if targets is None else targets
    if table.n_rows >= d:
        gram = table.gram(targets, table.row_weights)
        if (triangle := accurate_cholesky(gram[:d, :d], alpha)) is not None:
            return Factor(triangle, forward_solve(triangle, gram[:d, d:]))
        # Often only constant columns are at fault, such as the blank pixels of images.
        kept = np.flatnonzero(table.spread)
        if 0 < len(kept) < d and (triangle := accurate_cholesky(gram[kept][:, kept], alpha)) is not None:
            projected = forward_solve(triangle, gram[kept, d:])
            return Factor(triangle, projected, np.eye(d)[:, kept], well_conditioned=False)

    X, targets = np.hsplit(table.compressed(targets), [d])
    basis = _row_space(X, table)
    X = X if basis is None else X @ basis
    rank = X.shape[1]
    # A ridge penalty is a made-up row per column, with target 0.
    made_up = np.sqrt(alpha) * np.eye(rank, rank + targets.shape[1])
    triangle = qr_triangle(np.vstack([made_up, np.hstack([X, targets])]))
    return Factor(triangle[:rank, :rank], triangle[:rank, rank:], basis, well_conditioned=False)


def accurate_cholesky(gram: Floats, alpha: float = 0.0) -> Floats | None:
    """The upper triangle ``R`` with ``RᵀR = gram + αI``, or ``None`` if it is too near singular to trust."""
    if (triangle := _cholesky(gram, alpha)) is None:
        return None
    # The units of the columns do not affect the accuracy, so they are divided out.
    closeness, _ = lapack.dtrcon(triangle / np.sqrt(gram.diagonal() + alpha))
    return triangle if closeness > WELL_CONDITIONED else None


def damped_cholesky(matrix: Floats, ridge: Floats) -> Floats:
    """The triangle of ``matrix + diag(ridge)``, its diagonal raised by the least that makes it definite."""
    diagonal = matrix.diagonal() + ridge
    diagonal[diagonal <= 0] = 1.0
    for damping in (1e-15, 1e-13, 1e-11, 1e-8, 1.0):
        if (triangle := _cholesky(matrix, ridge + damping * diagonal)) is not None:
            return triangle
    raise ValueError("the fit overflowed: give the columns or the penalty more ordinary sizes")


def cholesky_solve(triangle: Floats, vector: Floats) -> Floats:
    """``x`` with ``RᵀR x = vector``."""
    return lapack.dpotrs(triangle, vector)[0]


def forward_solve(triangle: Floats, vector: Floats) -> Floats:
    """``x`` with ``Rᵀx = vector``."""
    return lapack.dtrtrs(triangle, vector, trans=1)[0] if vector.size else vector


def _cholesky(matrix: Floats, added: Floats | float) -> Floats | None:
    matrix = matrix.copy()
    matrix.reshape(-1)[:: len(matrix) + 1] += added
    triangle, failed = lapack.dpotrf(matrix.T, overwrite_a=True)
    return None if failed else triangle


def _row_space(X: Floats, table: Centred) -> Floats | None:
    """An orthonormal basis of the rows of ``X``, or ``None`` if its columns are independent.

    A column is dependent if the others explain it to within the rounding of its raw values.
    """
    if len(X) < X.shape[1]:
        # Centred rows sum to 0, so one is spare. If the others are clearly independent, they are the answer.
        rows = X[1:] if table.fit_intercept else X
        if len(rows) and (triangle := accurate_cholesky(rows @ rows.T)) is not None:
            return rows.T @ lapack.dtrtri(triangle)[0]
    varying = np.flatnonzero(table.spread)
    spread = table.spread[varying]
    if not len(varying):
        return np.empty((X.shape[1], 0))
    rounding = 4 * EPSILON * (np.abs(table.centre[varying]) + 10 * np.sqrt(sum(X.shape)) * spread)
    noise = np.minimum(rounding, LARGEST_NOISE * spread) * np.sqrt(table.total_weight)
    # Of columns that explain each other, keep the larger, so that the others are small multiples of them.
    preference = (spread / spread.max()) ** (1 / 16)
    triangle, order = qr(X[:, varying] * (preference / noise), mode="r", pivoting=True, check_finite=False)
    above_noise = np.abs(triangle.diagonal()) > preference[order][: len(triangle)]
    rank = int(np.logical_and.accumulate(above_noise).sum())
    if rank == X.shape[1]:
        return None

    # Each other column as a mix of the kept ones. A share that is only noise must be exactly 0, or columns
    # of very different sizes would leak into each other.
    mix = solve_triangular(triangle[:rank, :rank], triangle[:rank, rank:], check_finite=False)
    mix[np.abs(mix * triangle.diagonal()[:rank, None]) < preference[order][rank:]] = 0
    unit = (noise / preference)[order]
    rows = np.vstack([np.eye(rank), (mix * unit[rank:] / unit[:rank, None]).T])
    basis = np.zeros((X.shape[1], rank))
    basis[varying[order]] = np.linalg.qr(rows).Q
    return basis


@dataclass(frozen=True)
class Coordinates:
    """A table whose columns suit an iterative solver, with the same ridge penalty written for them."""

    table: Centred
    ridge: Floats
    basis: Floats | None = None

    def plane(self, original: Centred, columns: Centred, weights: Floats, level: Floats) -> Plane:
        """The plane over the ``original`` table, from one over ``columns``: this table, about any centre."""
        if self.basis is None:
            return Plane.over(columns, weights, level)
        shift = columns.centre + columns.remainder
        return Plane.over(original, self.basis @ weights, level - shift @ weights)


def untangle(table: Centred, ridge: float) -> Coordinates:
    """Replace nearly dependent columns by uncorrelated mixes of them, for a penalty ``ridge · |w|² / 2``.

    The penalty is on the scale of a mean loss. The objective is unchanged; only its coordinates are new.
    """
    unchanged = Coordinates(table, np.full(table.n_columns, ridge))
    if ridge > WELL_CONDITIONED**2 * table.spread.max() ** 2:
        return unchanged
    factor = factorise(table, ridge * table.total_weight)
    if factor.well_conditioned:
        return unchanged
    basis = factor.inverse_root() * np.sqrt(table.total_weight)
    # Rotate so that the penalty is again a sum over the columns.
    basis = basis @ np.linalg.eigh(basis.T @ basis * ridge).eigenvectors
    ridges = ridge * np.square(basis).sum(axis=0)
    mixed = Centred(table.rows() @ basis, table.row_weights, table.fit_intercept)
    return Coordinates(mixed, ridges, basis)
