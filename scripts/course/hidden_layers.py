"""What depth buys: decision boundaries on circles and spirals as hidden layers are added.

With no hidden layer the boundary is a line. One layer of ReLUs folds it into a polygon, which is enough
for a circle; each further layer folds the folds, and the spirals come apart.
"""

import warnings

import matplotlib.pyplot as plt
import numpy as np
from figures import figure_path
from sklearn.datasets import make_circles
from sklearn.exceptions import ConvergenceWarning

from core_ml import MLPClassifier

warnings.simplefilter("ignore", ConvergenceWarning)  # every network gets the same short budget
rng = np.random.default_rng(0)
arm, radius = np.arange(400) % 2, np.sqrt(rng.uniform(0.01, 1, 400))
angle = 3.5 * np.pi * radius + np.pi * arm
spirals = radius[:, None] * np.c_[np.cos(angle), np.sin(angle)] + rng.normal(0, 0.02, (400, 2))
DATA = {"circles": make_circles(400, noise=0.08, factor=0.5, random_state=0), "spirals": (spirals, arm)}

ticks = np.linspace(-1.3, 1.3, 120)
grid = np.stack(np.meshgrid(ticks, ticks), axis=-1).reshape(-1, 2)
figure, axes = plt.subplots(2, 4, figsize=(12, 6.6), layout="constrained")
for row, (name, (X, y)) in zip(axes, DATA.items(), strict=True):
    for depth, ax in enumerate(row):
        hidden = (16,) * depth
        model = MLPClassifier(hidden, learning_rate_init=0.02, batch_size=100, random_state=0)
        accuracy = model.fit(X[:300], y[:300]).score(X[300:], y[300:])
        shape = "-".join(map(str, [2, *hidden, 1]))
        print(
            f"{name}, {shape}: {model.network_.n_parameters} parameters, {accuracy:.0%} of new points right"
        )

        chance = model.predict_proba(grid)[:, 1].reshape(len(ticks), -1)
        ax.imshow(chance, extent=(-1.3, 1.3, -1.3, 1.3), origin="lower", cmap="RdBu", vmin=-0.6, vmax=1.6)
        ax.contour(ticks, ticks, chance, levels=[0.5], colors="black", linewidths=1)
        ax.scatter(*X.T, c=y, cmap="RdBu", vmin=-0.1, vmax=1.1, s=7)
        ax.set(title=f"{shape}: {accuracy:.0%}", xticks=[], yticks=[])
figure.savefig(figure_path("hidden_layers"))
