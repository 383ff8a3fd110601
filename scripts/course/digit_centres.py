"""k-means centres as images: shown no labels, it finds most of the ten digits by itself.

A centre is the mean of its images, so it is an image too. More centres find several ways to write a digit.
"""

import matplotlib.pyplot as plt
import numpy as np
from figures import figure_path
from sklearn.datasets import load_digits
from sklearn.metrics.cluster import contingency_matrix

from core_ml import KMeans

X, digits = load_digits(return_X_y=True)

figure, axes = plt.subplots(2, figsize=(9, 5), height_ratios=(1, 3), layout="constrained")
for ax, k in zip(axes, (10, 30), strict=True):
    model = KMeans(k, n_init=10, random_state=0).fit(X)
    counts = contingency_matrix(model.labels_, digits)
    purity = counts.max(axis=1).sum() / len(X)
    print(f"{k} centres: {purity:.0%} of the images are of their cluster's commonest digit")

    images = model.cluster_centers_[counts.argmax(axis=1).argsort()].reshape(-1, 10, 8, 8)
    images = np.pad(images, [(0, 0), (0, 0), (1, 1), (1, 1)])
    ax.imshow(np.vstack([np.hstack(row) for row in images]), cmap="gray_r")
    ax.set(title=f"{k} centres, in the order of their commonest digit", xticks=[], yticks=[])
figure.savefig(figure_path("digit_centres"))
