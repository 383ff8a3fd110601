"""Under- and overfitting: training error always falls with capacity, but error on new data turns back up.

Cross-validation finds the turn without new data. Bias and variance explain it. The noise, which no model can
predict, is the Bayes error; a consistent estimator nears it as the data grow, and too simple a one cannot.
"""

from functools import partial

import matplotlib.pyplot as plt
import numpy as np
from figures import figure_path
from sklearn.model_selection import cross_val_score

from core_ml import LinearRegression, bias_variance_decomposition

NOISE = 0.3
DEGREES = range(1, 11)
rng = np.random.default_rng(2)
grid = np.linspace(-1, 1, 200)
truth = np.sin(4 * grid)


def powers(x: np.ndarray, degree: int) -> np.ndarray:
    return x[:, None] ** np.arange(1, degree + 1)


def draw(rng: np.random.Generator, size: int, degree: int) -> tuple[np.ndarray, np.ndarray]:
    x = np.linspace(-1, 1, size)
    return powers(x, degree), np.sin(4 * x) + rng.normal(0, NOISE, size)


def decompose(size: int, degree: int, rounds: int) -> tuple[float, float]:
    """Squared bias and variance, against the noiseless truth."""
    sampler, test_X = partial(draw, size=size, degree=degree), powers(grid, degree)
    parts = bias_variance_decomposition(LinearRegression(), sampler, test_X, truth, rounds=rounds, seed=0)
    return parts.bias, parts.variance


figure, ((fits, validation), (trade, growth)) = plt.subplots(2, 2, figsize=(11, 8), layout="constrained")

X, y = draw(rng, 20, 14)
fits.scatter(X[:, 0], y, color="grey")
fits.plot(grid, truth, "k--", linewidth=1, label="truth")
for degree in (1, 5, 14):
    curve = LinearRegression().fit(X[:, :degree], y).predict(powers(grid, degree))
    fits.plot(grid, curve, label=f"degree {degree}")
fits.set(title="Too stiff, about right, too supple", ylim=(-2.2, 2.2), xlabel="x")

folds = [(np.flatnonzero(np.arange(20) % 5 != k), np.arange(k, 20, 5)) for k in range(5)]
training = [np.mean((LinearRegression().fit(X[:, :d], y).predict(X[:, :d]) - y) ** 2) for d in DEGREES]
held_out = [
    -cross_val_score(LinearRegression(), X[:, :d], y, cv=folds, scoring="neg_mean_squared_error").mean()
    for d in DEGREES
]
print(f"Training error is least at degree {DEGREES[np.argmin(training)]}, the most on offer.")
print(f"Cross-validation picks degree {DEGREES[np.argmin(held_out)]}.")
validation.semilogy(DEGREES, training, "o-", label="training")
validation.semilogy(DEGREES, held_out, "o-", label="cross-validated")
validation.set(title="Choosing the degree", xlabel="degree", ylabel="mean squared error")

bias, variance = np.transpose([decompose(20, degree, rounds=40) for degree in DEGREES])
print(f"Bias² + variance is least at degree {DEGREES[np.argmin(bias + variance)]}.")
trade.semilogy(DEGREES, bias, "o-", label="bias²")
trade.semilogy(DEGREES, variance, "o-", label="variance")
trade.semilogy(DEGREES, bias + variance + NOISE**2, "o-", label="expected error")
trade.set(title="Bias falls as variance rises", xlabel="degree", ylabel="mean squared error")

sizes = [15, 30, 100, 300, 1000, 3000]
print(f"\nThe Bayes error is {NOISE**2:.3f}.")
for degree in (3, 9):
    errors = [sum(decompose(size, degree, rounds=15)) + NOISE**2 for size in sizes]
    print(f"Degree {degree} errs by {errors[0]:.3f} on {sizes[0]} points, {errors[-1]:.3f} on {sizes[-1]:,}.")
    growth.semilogx(sizes, errors, "o-", label=f"degree {degree}")
growth.set(title="More data cures variance, not bias", xlabel="training points", ylabel="expected error")

for ax in (validation, trade, growth):
    ax.axhline(NOISE**2, color="black", linestyle=":", label="Bayes error")
for ax in figure.axes:
    ax.legend()
figure.savefig(figure_path("overfitting"))
