"""Read pandas tables by their labels, without importing pandas."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from envs.markov.labels import Labels


def is_pandas(table: Any) -> bool:
    return hasattr(table, "iloc")


def is_frame(table: Any) -> bool:
    return is_pandas(table) and table.ndim == 2


def aligned(table: Any, *axes: Labels) -> Any:
    """A series or a data frame as an array in the order of ``axes``. Anything else is left as it is."""
    if not is_pandas(table):
        return table
    array = table.to_numpy()
    for number, (names, labels) in enumerate(zip(table.axes, axes, strict=False)):
        if _is_unnamed(names) and (len(names) != len(labels) or not all(name in labels for name in names)):
            continue
        places = [labels.index(name) for name in Labels(names, labels.kind)]
        if missing := set(range(len(labels))).difference(places):
            raise ValueError(f"the table has no entry for {labels.kind} {labels[min(missing)]!r}")
        array = array.take(np.argsort(places), axis=number)
    return array


def square_table(frame: Any, states: Iterable[Hashable] | None = None) -> tuple[np.ndarray, Labels]:
    """A matrix and its states. Columns may be in another order than rows, and only one side need be named.

    ``states`` either puts the frame's own names in order, or replaces them all.
    """
    rows, columns = frame.axes
    if stray := [name for name in (*rows, *columns) if name not in rows or name not in columns]:
        if not (_is_unnamed(rows) or _is_unnamed(columns)):
            raise ValueError(f"rows and columns must name the same states, but only one has {stray[0]!r}")
        if len(rows) != len(columns):
            raise ValueError(f"the table must be square, but its shape is {frame.shape}")
        rows = columns if _is_unnamed(rows) else rows
        frame = frame.set_axis(rows, axis=0).set_axis(rows, axis=1)
    own = Labels(rows)
    labels = own if states is None else Labels.of(states, len(own))
    shared = [label in own for label in labels]
    order = labels if all(shared) or (any(shared) and not _is_unnamed(rows)) else own
    return aligned(frame, order, order), labels


def _is_unnamed(axis: Any) -> bool:
    """Whether an axis has only the numbers 0, 1, ... that pandas gives by default."""
    return axis.name is None and list(axis) == list(range(len(axis)))
