"""Anomaly detection: model the density of normal data, and flag what falls where it is low.

One Gaussian takes the gap between the two moons for the likeliest place of all. A mixture follows them.
"""

import matplotlib.pyplot as plt
import numpy as np
from figures import figure_path
from sklearn.datasets import make_moons

from core_ml import GaussianMixture

normal, new_normal = np.split(make_moons(2000, noise=0.07, random_state=0)[0], 2)
intruders = np.random.default_rng(0).uniform((-1.4, -0.9), (2.4, 1.4), (80, 2))
grid = np.stack(np.meshgrid(np.linspace(-1.8, 2.8, 150), np.linspace(-1.3, 1.8, 100)), axis=-1)

one = GaussianMixture().fit(normal)
candidates = [GaussianMixture(k, random_state=0).fit(normal) for k in range(2, 15)]
best = min(candidates, key=lambda model: model.bic(normal))

figure, axes = plt.subplots(1, 2, figsize=(11, 4.4), sharey=True, layout="constrained")
models = {"One Gaussian": one, f"{best.n_components} Gaussians, chosen by BIC": best}
for ax, (name, model) in zip(axes, models.items(), strict=True):
    threshold = np.quantile(model.anomaly_score(normal), 0.99)
    caught = model.anomaly_score(intruders) > threshold
    false_alarms = model.anomaly_score(new_normal) > threshold
    print(f"{name}: catches {caught.mean():.0%} of intruders, with {false_alarms.mean():.1%} false alarms")

    scores = model.anomaly_score(grid.reshape(-1, 2)).reshape(grid.shape[:2])
    ax.contourf(grid[..., 0], grid[..., 1], scores, [scores.min(), threshold], colors="aliceblue")
    ax.contour(grid[..., 0], grid[..., 1], scores, [threshold], colors="C0")
    ax.scatter(*normal.T, s=3, color="grey", label="normal")
    ax.scatter(*intruders[caught].T, marker="x", color="C3", label="caught")
    ax.scatter(*intruders[~caught].T, facecolor="none", edgecolor="black", label="missed")
    ax.set_title(name)
axes[1].legend(loc="lower center", ncols=3)
figure.savefig(figure_path("anomaly_detection"))
