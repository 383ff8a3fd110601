"""One map, four characters: the discount picks the exit, and the slip picks the path.

There is a near +1, a far +10, and a -10 cliff along the short way to both. The impatient take the near
exit, and the sure-footed walk the edge.
"""

import matplotlib.pyplot as plt
from figures import figure_path

import ozgym

Cell = tuple[int, int]

WALLS = [(1, 1), (2, 1), (2, 3)]
CELLS = [(row, column) for row in range(5) for column in range(5) if (row, column) not in WALLS]
EXITS = {(2, 2): 1, (2, 4): 10} | {(4, column): -10 for column in range(5)}
MOVES = {"up": (-1, 0), "right": (0, 1), "down": (1, 0), "left": (0, -1)}
START = 3, 0


def cliff(discount: float, slip: float) -> ozgym.MDP:
    def transition(cell: Cell, action: str) -> list[tuple[Cell, float]]:
        down, right = MOVES[action]
        chances = {(down, right): 1 - 2 * slip, (right, down): slip, (-right, -down): slip}
        landings = [((cell[0] + rows, cell[1] + columns), p) for (rows, columns), p in chances.items()]
        return [(ahead if ahead in CELLS else cell, p) for ahead, p in landings]

    return ozgym.MDP.from_functions(
        CELLS,
        MOVES,
        lambda cell: EXITS.get(cell, 0),
        transition,
        discount=discount,
        terminal=list(EXITS),
        start=START,
        layout=ozgym.problems.cliff_5x5().layout,  # the ready-made problem lends its picture
    )


figure, panels = plt.subplots(2, 2, figsize=(10, 10), layout="constrained")
for panel, (discount, slip) in zip(panels.flat, [(0.3, 0), (0.3, 0.1), (0.9, 0), (0.9, 0.1)], strict=True):
    best = ozgym.solve(cliff(discount, slip))
    print(f"Discount {discount}, slip {slip}: go {best.action_at(START)}, for {best.expected_return:.6f}")
    panel.imshow(ozgym.draw(best, title=f"Slip {slip}").array)
    panel.axis("off")
figure.savefig(figure_path("cliff_choices"))
