"""Losses against the margin, and a circular boundary from a linear classifier.

The margin is the score times the label, ±1: positive means right. The squared loss also punishes being very
right. And a circle is a plane in the features (x₁, x₂, x₁² + x₂²); a kernel finds such features unasked.
"""

import matplotlib.pyplot as plt
import numpy as np
from figures import figure_path
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from core_ml import SVC, LinearClassifier, losses

rng = np.random.default_rng(0)
figure, (left, middle, right) = plt.subplots(1, 3, figsize=(14, 4.8), layout="constrained")

margins = np.linspace(-2, 3, 501)
for name in ("squared", "hinge", "logistic", "absolute", "zero_one"):
    charges = getattr(losses, name)(1, margins)
    left.plot(margins, charges, "--" if name == "absolute" else "-", label=name.replace("_", "-"))
left.set(title="What each loss charges", xlabel="margin", ylabel="loss", ylim=(-0.1, 3))
left.legend()

X = np.vstack(
    [rng.normal(centre, 0.6, (count, 2)) for centre, count in [((-1, 0), 50), ((1, 0), 35), ((9, 4), 15)]]
)
y = np.repeat([-1, 1], 50)
middle.scatter(*X.T, c=y, cmap="coolwarm", s=12)
heights = np.array([-3, 6])
for name in ("squared", "hinge", "logistic"):
    model = LinearClassifier(name).fit(X, y)
    print(f"The {name} loss gets {model.score(X, y):.0%} right.")
    (across, up), intercept = model.coef_[0], model.intercept_[0]
    middle.plot(-(intercept + up * heights) / across, heights, label=name)
middle.set(title="Easy, distant points drag the squared loss", ylim=heights)
middle.legend(loc="lower right")


def with_squared_radius(points: np.ndarray) -> np.ndarray:
    return np.column_stack([points, (points**2).sum(axis=1)])


X = rng.uniform(-2, 2, (300, 2))
y = np.hypot(X[:, 0] - 0.4, X[:, 1] + 0.2) + rng.normal(0, 0.1, 300) < 1.2
lifted = make_pipeline(FunctionTransformer(with_squared_radius), LinearClassifier(alpha=1e-4)).fit(X, y)
(w1, w2, w3), b = lifted[-1].coef_[0], lifted[-1].intercept_[0]
centre = -np.array([w1, w2]) / (2 * w3)
radius = np.sqrt(centre @ centre - b / w3)
line = LinearClassifier().fit(X, y)
print(f"\nA line gets {line.score(X, y):.0%} of a disc; with x₁² + x₂², {lifted.score(X, y):.0%}.")
print(f"It finds centre {centre.round(2)} and radius {radius:.2f}; the truth is [0.4 -0.2] and 1.2.")

right.scatter(*X.T, c=y, cmap="coolwarm", s=12)
grid = np.stack(np.meshgrid(*[np.linspace(-2, 2, 80)] * 2), axis=-1)
for name, classifier, style in [("squared radius", lifted, "-"), ("RBF kernel", SVC().fit(X, y), "--")]:
    scores = classifier.decision_function(grid.reshape(-1, 2)).reshape(80, 80)
    right.contour(grid[..., 0], grid[..., 1], scores, [0], colors="black", linestyles=style)
    right.plot([], [], style, color="black", label=name)
right.set(title="A circular boundary", aspect="equal")
right.legend(loc="upper left")
figure.savefig(figure_path("margins"))
