"""The problem as the user has changed it."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from envs.markov.layout import CLIFF, EXIT, FLOOR, GOAL, START, WALL, Cell, GridLayout
from envs.markov.mdp import MDP
from envs.problems.grid import build_grid
from envs.problems.grid_text import format_map

BRUSHES = {
    "wall": WALL,
    "floor": FLOOR,
    "start": START,
    "exit": EXIT,
    "reward": FLOOR,
    "goal": GOAL,
    "cliff": CLIFF,
}
PAYING_BRUSHES = "exit", "reward", "goal"


@dataclass(frozen=True, eq=False)
class Draft:
    """A change is cheap and makes a new draft; `build` does the work. ``grid`` is any editable map."""

    original: MDP
    discount: float
    grid: GridLayout | None

    @classmethod
    def of(cls, mdp: MDP) -> Draft:
        editable = isinstance(mdp.layout, GridLayout) and mdp.layout.rules is not None
        return cls(mdp, mdp.discount, mdp.layout if editable else None)  # type: ignore[arg-type]

    def build(self) -> MDP:
        grid = self.grid
        if grid is None or grid.rules is None or grid is self.original.layout:
            return self.original.with_discount(self.discount)
        settings = asdict(grid.rules) | {"fences": grid.fences, "wind": grid.wind}
        return build_grid(grid.tiles, grid.payoffs, discount=self.discount, **settings)

    def with_rules(self, **changes: Any) -> Draft:
        assert self.grid is not None and self.grid.rules is not None
        return replace(self, grid=replace(self.grid, rules=replace(self.grid.rules, **changes)))

    def shows(self, cell: Cell, brush: str, amount: float) -> bool:
        """Whether ``cell`` is already what ``brush`` would make it."""
        assert self.grid is not None and self.grid.payoffs is not None
        tile, payoff = self._paint(cell, brush, amount)
        return self.grid.tiles[cell] == tile and np.array_equal(
            self.grid.payoffs[cell], payoff, equal_nan=True
        )

    def painted(self, cells: list[Cell], brush: str, amount: float) -> Draft:
        """The draft with ``cells`` changed; a ValueError if that is no model. Setting the start moves it."""
        assert self.grid is not None and self.grid.payoffs is not None
        cells = cells[-1:] if brush == "start" else cells
        if all(self.shows(cell, brush, amount) for cell in cells):
            return self
        tiles, payoffs = self.grid.tiles.copy(), self.grid.payoffs.copy()
        if brush == "start":
            tiles[tiles == START] = FLOOR
        for cell in cells:
            tiles[cell], payoffs[cell] = self._paint(cell, brush, amount)
        if (tiles == CLIFF).any() and (tiles == START).sum() != 1:
            raise ValueError("a cliff returns to the start, so the map needs one S")
        if (tiles == WALL).all():
            raise ValueError("the map needs a cell to stand on")
        return replace(self, grid=replace(self.grid, tiles=tiles, payoffs=payoffs))

    def _paint(self, cell: Cell, brush: str, amount: float) -> tuple[str, float]:
        """A reward goes on the cell as it is, unless that is a wall."""
        assert self.grid is not None
        tile = (
            self.grid.tiles[cell] if brush == "reward" and self.grid.tiles[cell] != WALL else BRUSHES[brush]
        )
        return tile, amount if brush in PAYING_BRUSHES else np.nan

    def same_map(self, other: Draft) -> bool:
        """Whether saving either would write the same file."""
        mine, theirs = self.grid, other.grid
        if self is other or mine is None or theirs is None:
            return True
        return (
            (self.discount, mine.rules) == (other.discount, theirs.rules)
            and np.array_equal(mine.tiles, theirs.tiles)
            and np.array_equal(mine.payoffs, theirs.payoffs, equal_nan=True)  # type: ignore[arg-type]
        )

    def text(self) -> str:
        assert self.grid is not None
        return format_map(self.grid, self.discount)
