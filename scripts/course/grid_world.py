"""The 4x3 world, written from scratch and solved by value iteration.

A move goes as meant with 0.8 and to either side with 0.1. Each sweep carries the news of the two exits one
cell further. `ozgym/GridWorld4x3-v0` is this same problem, ready made.
"""

from itertools import islice

import numpy as np
from figures import figure_path

import ozgym

Cell = tuple[int, int]

CELLS = [(row, column) for row in range(3) for column in range(4) if (row, column) != (1, 1)]
EXITS = {(0, 3): 1, (1, 3): -1}
MOVES = {"up": (-1, 0), "right": (0, 1), "down": (1, 0), "left": (0, -1)}


def reward(cell: Cell) -> float:
    return EXITS.get(cell, 0)


def step(cell: Cell, down: int, right: int) -> Cell:
    ahead = cell[0] + down, cell[1] + right
    return ahead if ahead in CELLS else cell


def transition(cell: Cell, action: str) -> list[tuple[Cell, float]]:
    down, right = MOVES[action]
    return [(step(cell, down, right), 0.8), (step(cell, right, down), 0.1), (step(cell, -right, -down), 0.1)]


layout = ozgym.grid_world([". . . +1", ". # . -1", "S . . ."]).layout  # only for the picture
world = ozgym.MDP.from_functions(
    CELLS, MOVES, reward, transition, discount=0.9, terminal=list(EXITS), start=(2, 0), layout=layout
)

best = ozgym.value_iteration(world)
for sweep in islice(ozgym.iterate_values(world), 8):
    informed, worth = np.count_nonzero(sweep.values), sweep.value_of((2, 0))
    print(f"Sweep {sweep.iterations}: {informed} cells have news; the start is worth {worth:.4f}")
print(f"After {best.iterations} sweeps the start is worth {best.expected_return:.6f}")
ozgym.draw(world, best, title="The 4x3 world").save(figure_path("grid_world"))
