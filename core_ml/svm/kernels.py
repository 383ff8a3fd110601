"""The kernel functions of a support vector machine: inner products in a larger space of features."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import factorial
from sklearn.preprocessing import PolynomialFeatures

from core_ml.compiled import in_slices, kernel, simd_kernel
from core_ml.linear.exponential import exp_negative
from core_ml.validation import Floats

BLOCK_SIDE = 256
MOST_POLYNOMIAL_FEATURES = 300
# Beyond this value of gamma · |x|², expanding |a - b|² as |a|² - 2a·b + |b|² loses too many digits.
LARGEST_EXPANSION = 1e6


@dataclass(frozen=True)
class Kernel:
    """``a·b``, or ``(gamma a·b + coef0)^degree``, or ``exp(-gamma |a - b|²)``.

    ``matrix`` and ``sums`` take rows from which ``origin`` has been subtracted.
    """

    name: str
    gamma: float
    degree: int
    coef0: float
    origin: Floats

    def matrix(self, A: Floats, B: Floats) -> Floats:
        """The kernel between each row of ``A`` and each row of ``B``."""
        # Given one array twice, numpy fills in half the product and mirrors it, which is slower.
        products = A @ (B.copy() if B is A else B).T
        if self.name == "poly":
            _raise_to_power(products, self.gamma, self.coef0, self.degree)
        elif self.name == "rbf" and not _gaussian(products, A, B, self.gamma):
            return np.exp(-self.gamma * cdist(A, B, "sqeuclidean"))
        return products

    def sums(self, A: Floats, B: Floats, coefficients: Floats) -> Floats:
        """``matrix(A, B) @ coefficients``, a block at a time."""
        if self.name == "linear":
            return A @ (B.T @ coefficients)
        total = np.zeros((len(A), *coefficients.shape[1:]))

        def over_rows(first: int, last: int) -> None:
            for top, left in product(range(first, last, BLOCK_SIDE), range(0, len(B), 2 * BLOCK_SIDE)):
                rows, columns = slice(top, min(top + BLOCK_SIDE, last)), slice(left, left + 2 * BLOCK_SIDE)
                total[rows] += self.matrix(A[rows], B[columns]) @ coefficients[columns]

        in_slices(over_rows, len(A), len(A) * len(B) * (2 + A.shape[1] / 20))
        return total

    def has_few_terms(self, n_columns: int) -> bool:
        """Whether a polynomial's larger space is small enough to write out."""
        return self.coef0 >= 0 and math.comb(n_columns + self.degree, n_columns) <= MOST_POLYNOMIAL_FEATURES

    def features(self, X: Floats) -> Floats:
        """Features whose inner products are the kernel, less a constant that the intercept makes up for."""
        if self.name == "linear":
            return X
        lowest = 1 if self.coef0 else self.degree
        monomials = PolynomialFeatures((lowest, self.degree), include_bias=False).fit(X[:1])
        used = monomials.powers_.sum(axis=1)
        ways = (
            factorial(self.degree) / factorial(self.degree - used) / factorial(monomials.powers_).prod(axis=1)
        )
        return monomials.transform(X * np.sqrt(self.gamma)) * np.sqrt(
            ways * self.coef0 ** (self.degree - used)
        )


@kernel
def _raise_to_power(products: Floats, gamma: float, coef0: float, degree: int) -> None:
    base = np.empty(products.shape[1])
    for i in range(len(products)):
        for j in range(len(base)):
            base[j] = gamma * products[i, j] + coef0
            products[i, j] = base[j]
        for _ in range(degree - 1):
            for j in range(len(base)):
                products[i, j] *= base[j]


@simd_kernel
def _scaled_squares(X: Floats, gamma: float, squares: Floats) -> float:
    """Fill in ``gamma · |x|²`` for each row. Returns the largest."""
    largest = 0.0
    for i in range(len(X)):
        total = 0.0
        for j in range(X.shape[1]):
            total += X[i, j] * X[i, j]
        squares[i] = gamma * total
        largest = max(largest, squares[i])
    return largest


@kernel
def _gaussian(products: Floats, A: Floats, B: Floats, gamma: float) -> bool:
    """Turn the products ``a·b`` into ``exp(-gamma |a - b|²)``, if that can be done accurately."""
    of_a, of_b = np.empty(len(A)), np.empty(len(B))
    if max(_scaled_squares(A, gamma, of_a), _scaled_squares(B, gamma, of_b)) > LARGEST_EXPANSION:
        return False
    for i in range(len(A)):
        row, own = products[i], of_a[i]
        for j in range(len(B)):
            row[j] = exp_negative(min(2 * gamma * row[j] - own - of_b[j], 0.0))
    return True
