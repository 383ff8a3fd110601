"""Unrolling a manifold: PCA can only cast a shadow of a rolled sheet, but Isomap measures along it.

With too many neighbours, the graph jumps between layers, and the sheet stays rolled.
"""

import matplotlib.pyplot as plt
from figures import figure_path
from scipy.stats import spearmanr
from sklearn.datasets import make_swiss_roll

from core_ml import PCA, Isomap

X, along_the_roll = make_swiss_roll(1200, random_state=0)
models: dict[str, PCA | Isomap] = {
    "PCA": PCA(2),
    "Isomap, 10 neighbours": Isomap(n_neighbors=10),
    "Isomap, 60 neighbours": Isomap(n_neighbors=60),
}

figure = plt.figure(figsize=(10, 8), layout="constrained")
ax = figure.add_subplot(2, 2, 1, projection="3d", elev=12, azim=-75, title="A sheet, rolled up")
ax.scatter(*X.T, c=along_the_roll, s=8)
for place, (name, model) in enumerate(models.items(), start=2):
    flat = model.fit_transform(X)
    agreement = abs(spearmanr(flat[:, 0], along_the_roll).statistic)
    print(f"{name}: the first coordinate has rank correlation {agreement:.2f} with the place on the sheet")
    figure.add_subplot(2, 2, place, title=name).scatter(flat[:, 0], flat[:, 1], c=along_the_roll, s=8)
figure.savefig(figure_path("unrolling_a_manifold"))
