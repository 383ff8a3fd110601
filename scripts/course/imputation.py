"""Imputation: pixels vary together, so a low-rank model can fill in missing ones from the rest."""

import matplotlib.pyplot as plt
import numpy as np
from figures import figure_path
from sklearn.datasets import load_digits

from core_ml import LowRankImputer

X = load_digits().data[:800]
is_missing = np.random.default_rng(0).random(X.shape) < 0.3
damaged = np.where(is_missing, np.nan, X)

repairs = {
    "column means": np.where(is_missing, np.nanmean(damaged, axis=0), X),
    "rank 12": LowRankImputer(12, tol=1e-3).fit_transform(damaged),
}
for name, repaired in repairs.items():
    print(f"{name}: a filled pixel is off by {np.std((repaired - X)[is_missing]):.1f} of 16, typically")

strips = {"digits": X, "30% missing": damaged, **repairs}
colours = plt.get_cmap("gray_r").with_extremes(bad="lightcoral")
figure, axes = plt.subplots(len(strips), figsize=(11, 4.8), layout="constrained")
for ax, (name, images) in zip(axes, strips.items(), strict=True):
    ax.imshow(np.hstack(list(images[:10].reshape(-1, 8, 8))), cmap=colours, vmin=0, vmax=16)
    ax.set(ylabel=name, xticks=[], yticks=[])
figure.savefig(figure_path("imputation"))
