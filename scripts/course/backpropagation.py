"""Backpropagation by hand, checked and drawn: values flow to the right and gradients come back.

Work each exercise on paper first. A node's gradient is the sum, over the arrows that leave it, of the next
node's gradient times that node's slope.
"""

from collections.abc import Callable
from typing import Any

import matplotlib.pyplot as plt
from figures import figure_path

from core_ml.nn import Tensor, draw_graph

EXERCISES: list[tuple[str, Callable[..., Tensor], dict[str, Any]]] = [
    ("2z(x + y)", lambda x, y, z: 2 * z * (x + y), {"x": 1, "y": 2, "z": 3}),
    ("(w · (1, 3) − 1)²", lambda w: (w @ [1, 3] - 1) ** 2, {"w": [0, 4]}),
    ("5xy + 4xz + 3yz", lambda x, y, z: 5 * x * y + 4 * x * z + 3 * y * z, {"x": -1, "y": 1, "z": 2}),
    ("(3x + xy)³", lambda x, y: (3 * x + x * y) ** 3, {"x": 2, "y": -2}),
]

figure, axes = plt.subplots(2, 2, figsize=(13, 9), height_ratios=(2, 3), layout="constrained")
for ax, (formula, function, point) in zip(axes.flat, EXERCISES, strict=True):
    variables = {name: Tensor(value, name) for name, value in point.items()}
    output = function(**variables)
    output.backward()
    slopes = ", ".join(f"∂/∂{name} = {variable.grad}" for name, variable in variables.items())
    print(f"{formula} at {point} is {output.item():g}: {slopes}")
    draw_graph(output, ax)
    ax.set_title(formula)
figure.savefig(figure_path("backpropagation"))
