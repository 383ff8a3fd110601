"""PCA before nearest neighbours: a fraction of the dimensions classifies as well, and noisy images better.

The digits are enlarged to 16 x 16, so that, as in any larger picture, neighbouring pixels say much the same.
"""

import matplotlib.pyplot as plt
import numpy as np
from figures import figure_path
from scipy.ndimage import zoom
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from core_ml import PCA, KNeighborsClassifier

DIMENSIONS = [256, 100, 50, 25, 10, 5, 2]

digits = load_digits()
clean = zoom(digits.images, (1, 2, 2), order=1).reshape(-1, 256)
noisy = clean + np.random.default_rng(0).normal(0, 9, clean.shape)

figure, ax = plt.subplots(figsize=(7, 4.5), layout="constrained")
print("dimensions", *(f"{dimension:6}" for dimension in DIMENSIONS))
for name, images in {"clean": clean, "noisy": noisy}.items():
    X, test_X, y, test_y = train_test_split(images, digits.target, random_state=0)
    models = [make_pipeline(PCA(dimension), KNeighborsClassifier()) for dimension in DIMENSIONS]
    scores = [model.fit(X, y).score(test_X, test_y) for model in models]
    print(f"{name:10}", *(f"{score:6.1%}" for score in scores))
    ax.semilogx(DIMENSIONS, scores, "o-", label=f"{name} images")
ax.set_xticks(DIMENSIONS, map(str, DIMENSIONS))
ax.minorticks_off()
ax.set(xlabel="dimensions kept", ylabel="accuracy on new images", title="Nearest neighbours after PCA")
ax.legend()
figure.savefig(figure_path("pca_before_neighbours"))
