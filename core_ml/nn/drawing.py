"""A computation graph as on a blackboard: values flow to the right, and gradients come back."""

from collections import defaultdict
from itertools import pairwise
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch

from .autodiff import Tensor

MAX_NODES = 150
VALUE_COLOUR, GRADIENT_COLOUR = "#14692e", "#c0281c"
COLUMN_INCHES, ROW_INCHES = 1.4, 0.95


def draw_graph(output: Tensor, ax: Axes | None = None) -> Any:
    """Draw each node with its value above it and, once ``backward`` has run, its gradient below.

    Returns the matplotlib figure.
    """
    nodes = output.graph()
    if len(nodes) > MAX_NODES:
        raise ValueError(f"the graph has {len(nodes):,} nodes, and more than {MAX_NODES} cannot be read")
    places, routes = _layout(nodes)
    n_columns, n_rows = output.depth + 1, np.ptp([y for _, y in places.values()]) + 1
    if ax is None:
        size = (COLUMN_INCHES * n_columns + 0.4, ROW_INCHES * n_rows + 0.5)
        _, ax = plt.subplots(figsize=size, layout="constrained")
    ax.set(xlim=(-0.5, n_columns - 0.5), ylim=(n_rows / 2 + 0.1, -n_rows / 2))
    ax.set_axis_off()

    boxes = {node: _draw_node(ax, node, places[node]) for node in nodes}
    for route in routes:
        for start, end in pairwise(route):
            arrow = FancyArrowPatch(
                places[start],
                places[end],
                patchA=boxes.get(start),
                patchB=boxes.get(end),
                shrinkA=0,
                shrinkB=0,
                arrowstyle="-|>" if end in boxes else "-",
                mutation_scale=12,
                color="0.45",
                zorder=4,  # after the boxes, whose size is known only once they are drawn
            )
            ax.add_patch(arrow)
    ax.text(1, 0.07, "value", color=VALUE_COLOUR, ha="right", va="bottom", transform=ax.transAxes)
    ax.text(1, 0.07, "gradient", color=GRADIENT_COLOUR, ha="right", va="top", transform=ax.transAxes)
    return ax.figure


def _layout(nodes: list[Tensor]) -> tuple[dict[Any, tuple[int, float]], list[list[Any]]]:
    """Where each node goes, and each edge's route. A long edge gets a free spot in each column it crosses."""
    column: dict[Any, int] = {node: node.depth for node in nodes}
    for node in reversed(nodes):  # a constant sits just before the operation that uses it
        column |= {source: node.depth - 1 for source, _ in node.inputs if _is_literal(source)}
    routes = []
    for node in nodes:
        for source, _ in node.inputs:
            bends = {object(): crossed for crossed in range(column[source] + 1, column[node])}
            column |= bends
            routes.append([source, *bends, node])

    # From the output back, each stop is drawn towards the stops it feeds, first inputs on top.
    places: dict[Any, tuple[int, float]] = {nodes[0]: (nodes[0].depth, 0.0)}
    for x in reversed(range(nodes[0].depth)):
        pulls = defaultdict(list)
        for route in routes:
            for stop, following in pairwise(route):
                if column[stop] == x and following in places:
                    pulls[stop].append(places[following][1])
        ordered = sorted(pulls, key=lambda stop: np.mean(pulls[stop]))
        places |= {stop: (x, row - (len(ordered) - 1) / 2) for row, stop in enumerate(ordered)}
    return places, routes


def _is_literal(node: Tensor) -> bool:
    return node.is_constant and not node.inputs


def _draw_node(ax: Axes, node: Tensor, place: tuple[int, float]) -> Any:
    """Draw the node, and return the outline that arrows stop at."""
    if _is_literal(node):
        label, colour = _numbers(node.value), "white"
    elif node.inputs:
        label, colour = f"{node.name} = {node.symbol}" if node.name else node.symbol, "#fdf0c8"
    else:
        label, colour = node.name or "input", "#dbe9fa"
    outline = {"boxstyle": "round,pad=0.4", "facecolor": colour, "edgecolor": "0.3"}
    text = ax.text(*place, label, ha="center", va="center", fontsize=11, bbox=outline, parse_math=False)
    beside: dict[str, Any] = {"textcoords": "offset points", "ha": "center", "zorder": 5}
    if not _is_literal(node):
        ax.annotate(_numbers(node.value), place, (0, 13), va="bottom", color=VALUE_COLOUR, **beside)
    if node.grad is not None:
        ax.annotate(_numbers(node.grad), place, (0, -14), va="top", color=GRADIENT_COLOUR, **beside)
    return text.get_bbox_patch()


def _numbers(array: np.ndarray) -> str:
    """A number, a short vector, or else the shape."""
    if array.ndim > 1 or array.size > 4:
        return "×".join(map(str, array.shape)) + " array"
    text = ", ".join(f"{number + 0:.4g}" for number in array.ravel())  # adding 0 turns -0 into 0
    return f"({text})" if array.ndim else text
