"""The picture of a fit: the model over the data where they fit in a plane, and else predictions or groups."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from sklearn.metrics import ConfusionMatrixDisplay

import core_ml
from envs.atomic import atomic_write
from ozgym.fitting.dataset import Column
from ozgym.fitting.fit import Fit
from ozgym.fitting.models import terms_of

MAX_POINTS = 5000
MAX_LINES = 6
COLOURS = [f"C{at}" for at in range(10)]


def save_plot(fit: Fit, path: str | Path) -> None:
    """Write the picture in the format that the name ends in."""
    # A column may be called "$ spent" or "cost_$": that is text, not mathematics.
    with matplotlib.rc_context({"text.parse_math": False}):
        figure = Figure(figsize=(7, 5), dpi=130, layout="constrained")
        axes = figure.subplots()
        shown = np.random.default_rng(0).permutation(len(fit.data.X))[:MAX_POINTS]
        if fit.target is None:
            _draw_structure(axes, fit, shown)
        elif fit.target.levels:
            _draw_classes(axes, fit, fit.target, shown)
        else:
            _draw_regression(axes, fit, fit.target, shown)
        measure, (_, held_out) = next(iter(fit.scores.items()))
        verdict = "" if np.isnan(held_out) else f": cross-validated {measure} {held_out:.3f}"
        axes.set_title(type(fit.estimator).__name__ + verdict)
        with atomic_write(path) as file:
            figure.savefig(file, format=Path(path).suffix[1:] or "png")


def _draw_regression(axes: Axes, fit: Fit, target: Column, shown: np.ndarray) -> None:
    """Against one numeric column, a curve for each kind of row; otherwise actual against fitted."""
    X, y, names = fit.data.X[shown], target.values[shown], fit.data.names
    kinds, kind_of = np.unique(X[:, 1:], axis=0, return_inverse=True)
    if fit.data.n_numeric != 1 or len(kinds) > MAX_LINES:
        axes.scatter(fit.pipeline.predict(X), y, s=14, alpha=0.7)
        axes.axline((y.mean(), y.mean()), slope=1, color="gray")
        axes.set(xlabel=f"fitted {target.name}", ylabel=target.name)
        return
    across = np.linspace(X[:, 0].min(), X[:, 0].max(), 300)
    for at, kind in enumerate(kinds):
        label = ", ".join(name for name, on in zip(names[1:], kind, strict=True) if on) or fit.data.baseline
        axes.scatter(X[kind_of == at, 0], y[kind_of == at], s=14, alpha=0.7, color=COLOURS[at])
        curve = fit.pipeline.predict(np.column_stack([across, np.tile(kind, (across.size, 1))]))
        axes.plot(across, curve, color=COLOURS[at], label=label)
    axes.set(xlabel=names[0], ylabel=target.name)
    if len(kinds) > 1:
        axes.legend()


def _draw_classes(axes: Axes, fit: Fit, target: Column, shown: np.ndarray) -> None:
    """Over two numeric columns, the region of each class; otherwise the counts of right and wrong."""
    X, names = fit.data.X, fit.data.names
    if not len(names) == fit.data.n_numeric == 2 or len(target.levels) > len(COLOURS):
        ConfusionMatrixDisplay.from_predictions(
            target.values,
            fit.pipeline.predict(X),
            display_labels=target.levels,
            ax=axes,
            cmap="Blues",
            values_format=",",
            colorbar=False,
        )
        axes.set(xlabel=f"fitted {target.name}", ylabel=target.name)
        return
    _draw_groups(axes, X[shown], names, target.values[shown], [f"{target.name}={at}" for at in target.levels])
    across, up = np.meshgrid(np.linspace(*axes.get_xlim(), 200), np.linspace(*axes.get_ylim(), 200))
    regions = fit.pipeline.predict(np.column_stack([across.ravel(), up.ravel()])).reshape(across.shape)
    shades = ListedColormap(COLOURS)
    extent = *axes.get_xlim(), *axes.get_ylim()
    axes.imshow(
        regions, shades, vmin=0, vmax=len(COLOURS), alpha=0.15, origin="lower", extent=extent, aspect="auto"
    )


def _draw_structure(axes: Axes, fit: Fit, shown: np.ndarray) -> None:
    """Clusters or an embedding. More than two columns are seen along their first two components."""
    points, names, groups = fit.data.X[shown], fit.data.names, np.zeros(shown.size, dtype=int)
    components = ["component 1", "component 2"]
    if not hasattr(fit.estimator, "predict"):
        points, names = fit.pipeline.transform(points)[:, :2], components
    else:
        groups = fit.pipeline.predict(points)
        if len(names) > 2:
            points, names = core_ml.PCA(2).fit_transform(terms_of(fit.pipeline, points)), components
    if points.shape[1] == 1:
        points, names = np.column_stack([points, fit.data.rows[shown]]), [names[0], "row"]
    _draw_groups(axes, points, names, groups, [f"cluster {at}" for at in range(groups.max() + 1)])


def _draw_groups(
    axes: Axes, points: np.ndarray, names: Sequence[str], groups: np.ndarray, labels: Sequence[str]
) -> None:
    for at, label in enumerate(labels):
        across, up = points[groups == at].T
        axes.scatter(across, up, s=14, alpha=0.8, color=COLOURS[at % len(COLOURS)], label=label)
    axes.set(xlabel=names[0], ylabel=names[1])
    if 1 < len(labels) <= len(COLOURS):
        axes.legend()
