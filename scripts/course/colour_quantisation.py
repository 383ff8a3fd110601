"""Colour quantisation: cluster a photograph's pixels, and paint each with its centre's colour.

The photograph ships with scikit-learn. It is by Flickr user danielbuechele, under CC BY 2.0.
"""

import matplotlib.pyplot as plt
import numpy as np
from figures import figure_path
from sklearn.datasets import load_sample_image

from core_ml import KMeans

photo = load_sample_image("china.jpg")[::2, ::2] / 255
pixels = photo.reshape(-1, 3)

figure, axes = plt.subplots(2, 2, figsize=(10, 7.2), layout="constrained")
axes[0, 0].imshow(photo)
axes[0, 0].set_title("The photograph: 24-bit pixels")
for ax, bits in zip(axes.flat[1:], (5, 3, 1), strict=True):
    palette = KMeans(2**bits, random_state=0).fit(pixels)
    painted = palette.cluster_centers_[palette.labels_]
    print(f"{2**bits:2} colours: a channel is off by {255 * np.std(painted - pixels):.1f} of 255, typically")
    ax.imshow(painted.reshape(photo.shape))
    ax.set_title(f"{2**bits} colours: {bits}-bit pixels")
for ax in axes.flat:
    ax.axis("off")
figure.savefig(figure_path("colour_quantisation"))
