"""The step size in gradient descent: too small crawls, too large overshoots and runs away.

On a quadratic the edge is 2 / (largest curvature). Stochastic steps stay noisy unless their size decays.
"""

import matplotlib.pyplot as plt
import numpy as np
from figures import figure_path

from core_ml import DivergenceError, LinearRegression, gradient_descent

rng = np.random.default_rng(0)
X = np.column_stack([np.ones(40), rng.uniform(0, 3, 40)])
y = X @ [1, 2] + rng.normal(0, 1, 40)
best = LinearRegression(fit_intercept=False).fit(X, y).coef_
edge = 2 / np.linalg.eigvalsh(X.T @ X / len(X)).max()
print(f"Steps are stable below {edge:.3f}.")


def loss(w: np.ndarray, X: np.ndarray, y: np.ndarray) -> float:
    return np.mean((X @ w - y) ** 2) / 2


def gradient(w: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    return X.T @ (X @ w - y) / len(y)


shared: dict = {"data": (X, y), "max_iterations": 30, "tol": 0, "keep_path": True, "seed": 0}
settings: dict[str, dict] = {
    "Too small": {"step": 0.02 * edge},
    "About right": {"step": 0.7 * edge},
    "Too large": {"step": 1.03 * edge},
    "Line search": {},
    "Stochastic, fixed step": {"step": 0.2 * edge, "batch_size": 1},
    "Stochastic, decaying step": {"step": 0.2 * edge, "batch_size": 1, "decay": 0.5},
}
intercepts, slopes = np.meshgrid(np.linspace(-3, 4, 60), np.linspace(-1.5, 6.5, 60))
surface = np.vectorize(lambda b, w: loss(np.array([b, w]), X, y))(intercepts, slopes)

figure, axes = plt.subplots(2, 3, figsize=(12, 7.5), sharex=True, sharey=True, layout="constrained")
for ax, (name, options) in zip(axes.flat, settings.items(), strict=True):
    try:
        path = np.asarray(gradient_descent(loss, [-2, 0.5], gradient, **shared, **options).path)
        print(f"{name}: {np.linalg.norm(path[-1] - best):.3f} from the minimum after 30 passes")
    except DivergenceError as error:
        path = np.asarray(error.path)
        print(f"{name}: {error}")
    ax.contour(intercepts, slopes, np.log(surface), 10, colors="lightgrey", linestyles="-")
    ax.plot(*path.T, ".-", linewidth=0.7, markersize=3)
    ax.plot(*best, "*", color="C3", markersize=11)
    ax.set(title=name, xlim=(-3, 4), ylim=(-1.5, 6.5), xlabel="intercept", ylabel="slope")
    ax.label_outer()
figure.savefig(figure_path("step_size"))
