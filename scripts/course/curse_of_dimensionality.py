"""The curse of dimensionality: with many columns, the nearest point is hardly nearer than the farthest.

The class here depends on two columns alone. Each further column is noise, and adds as much to a distance.
"""

import matplotlib.pyplot as plt
import numpy as np
from figures import figure_path

from core_ml import DecisionTreeClassifier, KNeighborsClassifier

DIMENSIONS = [2, 4, 8, 16, 32, 64, 128, 256, 512]
N_TRAINING = 500

points = np.random.default_rng(0).uniform(-1, 1, (1000, max(DIMENSIONS)))
classes = np.hypot(points[:, 0], points[:, 1]) < 0.8
y, test_y = np.split(classes, [N_TRAINING])

contrasts, neighbour_scores, tree_scores = [], [], []
for dimension in DIMENSIONS:
    X, test_X = np.split(points[:, :dimension], [N_TRAINING])
    neighbours = KNeighborsClassifier().fit(X, y)
    distances, _ = neighbours.kneighbors(test_X[:100], N_TRAINING)
    contrasts.append(np.mean(distances[:, 0] / distances[:, -1]))
    neighbour_scores.append(neighbours.score(test_X, test_y))
    tree_scores.append(DecisionTreeClassifier().fit(X, y).score(test_X, test_y))
    print(
        f"{dimension:3} columns: nearest / farthest {contrasts[-1]:.2f}, "
        f"accuracy of neighbours {neighbour_scores[-1]:.0%}, of a tree {tree_scores[-1]:.0%}"
    )

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
left.semilogx(DIMENSIONS, contrasts, "o-")
left.set(title="Distances become alike", xlabel="columns", ylabel="nearest / farthest", ylim=(0, 1))
right.semilogx(DIMENSIONS, neighbour_scores, "o-", label="5 nearest neighbours")
right.semilogx(DIMENSIONS, tree_scores, "o-", label="a tree, which picks its columns")
right.axhline(0.5, color="grey", linestyle=":", label="guessing")
right.set(title="Neighbours stop being informative", xlabel="columns", ylabel="accuracy on new points")
right.legend()
figure.savefig(figure_path("curse_of_dimensionality"))
