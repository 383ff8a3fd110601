"""A maze is a decision problem: charge 1 for each step, and a cell's value is minus its distance to go.

Following the best action from the start then walks the shortest route.
"""

from figures import figure_path

import ozgym

Cell = tuple[int, int]

CELLS = [(row, column) for row in range(4) for column in range(4)]
START, FINISH = (0, 0), (0, 3)
MOVES = {"up": (-1, 0), "right": (0, 1), "down": (1, 0), "left": (0, -1)}
WALLS = [
    *([(row, 0), (row, 1)] for row in (0, 1, 3)),
    *([(row, 1), (row, 2)] for row in (1, 2)),
    *([(row, 2), (row, 3)] for row in (0, 1)),
    *([(2, column), (3, column)] for column in (1, 3)),
]


def reward(cell: Cell) -> float:
    return 0 if cell == FINISH else -1


def transition(cell: Cell, action: str) -> list[tuple[Cell, float]]:
    down, right = MOVES[action]
    ahead = cell[0] + down, cell[1] + right
    blocked = ahead not in CELLS or sorted([cell, ahead]) in WALLS
    return [(cell if blocked else ahead, 1)]


layout = ozgym.grid_world(["S..G", "....", "....", "...."], fences=WALLS).layout  # only for the picture
maze = ozgym.MDP.from_functions(
    CELLS, MOVES, reward, transition, discount=1, terminal=[FINISH], start=START, layout=layout
)
best = ozgym.solve(maze)
print(best.values.reshape(4, 4).round())

cell, route = START, []
while cell != FINISH:
    route.append(best.action_at(cell))
    [(cell, _)] = transition(cell, route[-1])
print(f"{len(route)} steps:", *route)
ozgym.draw(maze, best, title="The maze").save(figure_path("maze"))
