"""A decision tree cuts the plane into boxes, a question at a time. Grown in full, it memorises the noise."""

import matplotlib.pyplot as plt
import numpy as np
from figures import figure_path
from sklearn.datasets import make_moons
from sklearn.model_selection import train_test_split

from core_ml import DecisionTreeClassifier

X, test_X, y, test_y = train_test_split(
    *make_moons(5000, noise=0.4, random_state=0), train_size=800, random_state=0
)
grid = np.stack(np.meshgrid(np.linspace(-2, 3, 250), np.linspace(-1.5, 2, 175)), axis=-1)

print(DecisionTreeClassifier(max_depth=2).fit(X, y).export_text(["across", "up"]))

figure, axes = plt.subplots(1, 3, figsize=(13, 4), sharey=True, layout="constrained")
for ax, max_depth in zip(axes, (1, 4, None), strict=True):
    tree = DecisionTreeClassifier(max_depth=max_depth).fit(X, y)
    scores = f"{tree.score(X, y):.0%} right on these points, {tree.score(test_X, test_y):.0%} on new ones"
    print(f"Depth {tree.get_depth()}, {tree.get_n_leaves()} leaves: {scores}")

    shares = tree.predict_proba(grid.reshape(-1, 2))[:, 1].reshape(grid.shape[:2])
    ax.pcolormesh(grid[..., 0], grid[..., 1], shares, cmap="coolwarm", vmin=-0.5, vmax=1.5)
    ax.scatter(*X.T, c=y, cmap="coolwarm", s=14)
    ax.set_title(f"Depth {tree.get_depth()}\n{scores}")
figure.savefig(figure_path("decision_tree"))
