"""k-means before and after standardising: distance listens only to the column with the largest units.

Three groups of customers differ in income (tens of thousands) and in satisfaction (0 to 10).
"""

import matplotlib.pyplot as plt
import numpy as np
from figures import figure_path
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import StandardScaler

from core_ml import KMeans

groups = np.arange(150) % 3
typical = np.array([(45_000, 8), (55_000, 3), (85_000, 7)])
X = np.random.default_rng(0).normal(typical[groups], (8_000, 0.7))

figure, axes = plt.subplots(1, 2, figsize=(10, 4.5), sharey=True, layout="constrained")
scalers = {"Raw": StandardScaler(with_std=False), "Standardised": StandardScaler()}
for ax, (name, scaler) in zip(axes, scalers.items(), strict=True):
    model = KMeans(3, n_init=10, random_state=0).fit(scaler.fit_transform(X))
    print(f"{name}: agreement with the true groups is {adjusted_rand_score(groups, model.labels_):.2f} of 1")
    ax.scatter(*X.T, color=[f"C{label}" for label in model.labels_], s=18)
    ax.scatter(*scaler.inverse_transform(model.cluster_centers_).T, color="black", marker="X", s=120)
    ax.set(title=name, xlabel="income")
axes[0].set_ylabel("satisfaction")
figure.savefig(figure_path("kmeans_scaling"))
