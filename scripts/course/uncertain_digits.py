"""A network with one hidden layer reads digits. Which images is it least sure of?

Usage: python uncertain_digits.py [mnist.npz | FOLDER] [--convolutional] [--save MODEL.npz]

Without a path it reads scikit-learn's 8x8 digits. A folder holds one subfolder of images for each class,
so the same lesson reads road signs.
"""

import argparse

import matplotlib.pyplot as plt
import numpy as np
from figures import figure_path
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from core_ml import ConvClassifier, MLPClassifier, nn

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument(
    "path", nargs="?", help="an .npz file of images and labels, or a folder of images by class"
)
parser.add_argument("--convolutional", action="store_true", help="train a convolutional network instead")
parser.add_argument("--save", metavar="MODEL.npz", help="keep the trained model")
arguments = parser.parse_args()

try:
    images, labels = (
        nn.load_images(arguments.path) if arguments.path else (load_digits().images, load_digits().target)
    )
except (OSError, ValueError) as error:
    parser.error(str(error))
train_images, test_images, train_labels, test_labels = train_test_split(
    images, labels, test_size=0.2, random_state=0
)

network = ConvClassifier() if arguments.convolutional else MLPClassifier(128)
model = network.set_params(early_stopping=True, tol=0.001, random_state=0, verbose=True)
model.fit(train_images, train_labels)
if arguments.save:
    model.save(arguments.save)

probabilities = model.predict_proba(test_images)
guesses, certainty = model.predict(test_images), probabilities.max(axis=1)
least_certain = np.argsort(certainty)[:12]
is_wrong = guesses != test_labels
print(model.summary())
print(f"{1 - is_wrong.mean():.1%} of {len(test_labels):,} unseen images are read correctly.")
print(f"The least certain hold {is_wrong[least_certain].sum()} of the {is_wrong.sum()} mistakes.")

figure, axes = plt.subplots(2, 6, figsize=(12, 5.2), layout="constrained")
figure.suptitle("The least certain images, with the two likeliest readings; mistakes in red")
for ax in axes.flat:
    ax.set_axis_off()
for ax, i in zip(axes.flat, least_certain, strict=False):
    ax.imshow(test_images[i].squeeze(), cmap="gray")
    readings = ", ".join(
        f"{model.classes_[k]}: {probabilities[i, k]:.0%}" for k in np.argsort(-probabilities[i])[:2]
    )
    ax.set_title(
        f"is {test_labels[i]}\n{readings}", color="firebrick" if is_wrong[i] else "black", fontsize=10
    )
figure.savefig(figure_path("uncertain_digits"))
