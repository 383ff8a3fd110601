"""Nine numbers blur a picture, sharpen it or find its edges. A convolutional layer learns such numbers.

Usage: python image_filters.py [IMAGE]
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from figures import figure_path
from PIL import Image
from sklearn.datasets import load_sample_image

from core_ml import nn

# The sample is a photograph by danielbuechele (CC BY 2.0) that comes with scikit-learn.
photo = (
    Image.open(sys.argv[1])
    if sys.argv[1:]
    else Image.fromarray(load_sample_image("china.jpg")[30:330, 30:430])
)
photo.thumbnail((200, 200))  # small enough that a change of one pixel shows
image = np.asarray(photo.convert("L")) / 255

panels = {"original": image} | {name: nn.convolve(image, name) for name in nn.KERNELS}
panels["vertical_edge, correlated"] = nn.correlate(image, "vertical_edge")
for name, kernel in nn.KERNELS.items():
    print(f"{name}, whose weights sum to {kernel.sum():g}:\n{kernel.round(3)}")
print("Convolution flips the kernel and correlation does not, so an edge filter changes sign between them.")

figure, axes = plt.subplots(2, 4, figsize=(14, 6), layout="constrained")
for ax, (name, filtered) in zip(axes.flat, panels.items(), strict=True):
    is_signed = "edge" in name or name == "ridge"  # weights that sum to 0 answer to change, either way
    ax.imshow(filtered, cmap="gray", vmin=-1 if is_signed else 0, vmax=1)
    ax.set(title=name.replace("_", " "), xticks=[], yticks=[])
figure.savefig(figure_path("image_filters"))
