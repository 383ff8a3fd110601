"""Where a model's states go in a picture. Layouts hold plain data only, so they are saved with the model."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

FLOOR, WALL, START, EXIT, GOAL, CLIFF, HOLE = ".", "#", "S", "E", "G", "C", "H"
UP, RIGHT, DOWN, LEFT = (-1, 0), (0, 1), (1, 0), (0, -1)

Cell = tuple[int, int]


@dataclass(frozen=True)
class GridRules:
    """How moving on a grid works; see `grid_world`."""

    slip: tuple[float, float] = (0.0, 0.0)
    living_reward: float = 0.0
    goal_reward: float = 0.0
    cliff_reward: float = -100.0
    absorbing: Literal["once", "forever"] = "once"


@dataclass(frozen=True, eq=False)
class GridLayout:
    """States as cells of a map, and actions as arrows.

    Attributes:
        tiles: (rows, columns) of the one-letter kinds above.
        cells: (S, 2), the row and column of each state.
        moves: the (rows, columns) step that each action's arrow shows.
        payoffs: (rows, columns), a cell's own reward, NaN where it has none.
        fences: thin walls, each between two neighbouring cells.
        wind: how many cells each column pushes upwards.
        rules: present if the grid builder made the model, which can then be edited and built again.
    """

    tiles: np.ndarray
    cells: np.ndarray
    moves: tuple[Cell, ...] = (UP, RIGHT, DOWN, LEFT)
    payoffs: np.ndarray | None = None
    fences: tuple[tuple[Cell, Cell], ...] = ()
    wind: tuple[int, ...] = ()
    rules: GridRules | None = None


@dataclass(frozen=True, eq=False)
class GraphLayout:
    """States as the nodes of a graph, at ``positions`` (S, 2): x rightwards and y downwards, in any unit."""

    positions: np.ndarray


@dataclass(frozen=True, eq=False)
class TableLayout:
    """States as the cells of one or more tables side by side.

    Attributes:
        cells: (S, 3), each state's panel, row and column; all -1 for a state that is not shown.
        rows, columns, panels: their headings.
        row_title, column_title: what the headings count.
    """

    cells: np.ndarray
    rows: tuple[str, ...]
    columns: tuple[str, ...]
    panels: tuple[str, ...] = ("",)
    row_title: str = ""
    column_title: str = ""


@dataclass(frozen=True)
class BoardLayout:
    """A board game. A label has a letter per square, "." if empty; action ``i`` marks square ``i``."""

    shape: Cell = (3, 3)


Layout = GridLayout | GraphLayout | TableLayout | BoardLayout
