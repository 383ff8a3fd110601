"""Principal components of images: a few of them describe a digit, and leaving out the rest removes noise.

Noise spreads evenly over all 64 directions, but the digits vary along only some.
"""

import matplotlib.pyplot as plt
import numpy as np
from figures import figure_path
from sklearn.datasets import load_digits

from core_ml import PCA

X = load_digits().data
noisy = X + np.random.default_rng(0).normal(0, 4, X.shape)

full = PCA().fit(X)
kept = full.explained_variance_ratio_.cumsum()
print(f"Of the variance, 5 components keep {kept[4]:.0%} and 20 keep {kept[19]:.0%}")

denoised = PCA(16).fit(noisy).reconstruct(noisy)
print(f"A noisy pixel is off by {np.std(noisy - X):.1f}; from 16 components, by {np.std(denoised - X):.1f}")

strips = {
    "digits": X,
    "from 5\ncomponents": PCA(5).fit(X).reconstruct(X),
    "from 20": PCA(20).fit(X).reconstruct(X),
    "with noise": noisy,
    "denoised": denoised,
}
figure, (top, *axes) = plt.subplots(1 + len(strips), figsize=(10, 6.4), layout="constrained")
top.imshow(np.hstack(list(full.components_[:10].reshape(-1, 8, 8))), cmap="RdBu", vmin=-0.4, vmax=0.4)
top.set(ylabel="first ten\ncomponents", xticks=[], yticks=[])
for ax, (name, images) in zip(axes, strips.items(), strict=True):
    ax.imshow(np.hstack(list(images[:10].reshape(-1, 8, 8))), cmap="gray_r", vmin=0, vmax=16)
    ax.set(ylabel=name, xticks=[], yticks=[])
figure.savefig(figure_path("principal_images"))
