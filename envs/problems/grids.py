"""The problems that are a map and a few rules."""

from typing import Any

import numpy as np

from envs.markov.layout import FLOOR, GOAL, START, WALL
from envs.markov.limits import check_count, check_size
from envs.markov.mdp import MDP
from envs.problems.building import amount
from envs.problems.grid import build_grid, grid_world


def maze(discount: float = 1.0, living_reward: float = -1.0, **settings: Any) -> MDP:
    """Find the way through a 4x4 maze of thin walls, at a cost of 1 a step.

    The finish is three cells from the start, and eleven steps away. It takes the settings of `grid_world`.
    """
    map = ["S..G", "....", "....", "...."]
    east_of = [(0, 0), (1, 0), (3, 0), (1, 1), (2, 1), (0, 2), (1, 2)]
    south_of = [(2, 1), (2, 3)]
    fences = [((row, column), (row, column + 1)) for row, column in east_of]
    fences += [((row, column), (row + 1, column)) for row, column in south_of]
    return grid_world(map, discount=discount, living_reward=living_reward, **{"fences": fences} | settings)


def cliff_5x5(discount: float = 0.9, slip: float = 0.1, **settings: Any) -> MDP:
    """Choose between a near +1 and a far +10, and between the edge of a -10 cliff and the long way round.

    The discount decides the exit and the slip decides the path. Every number is an exit: the step that
    leaves it pays and ends. It takes the settings of `grid_world`.
    """
    map = """
          .   .   .   .   .
          .   #   .   .   .
          .   #  +1   # +10
          S   .   .   .   .
        -10 -10 -10 -10 -10
    """
    return grid_world(map, discount=discount, slip=slip, **settings)


def windy_grid(discount: float = 1.0, living_reward: float = -1.0, **settings: Any) -> MDP:
    """Cross a grid whose middle columns blow you upwards (Sutton and Barto, example 6.5).

    Each step costs 1, and the best route takes 15. It takes the settings of `grid_world`.
    """
    map = ["." * 10] * 3 + ["S......G.."] + ["." * 10] * 3
    wind = 0, 0, 0, 1, 1, 1, 2, 2, 1, 0
    return grid_world(map, discount=discount, living_reward=living_reward, **{"wind": wind} | settings)


def four_rooms(discount: float = 0.99, slip: float = 1 / 6, goal_reward: float = 1.0, **settings: Any) -> MDP:
    """Find the goal through the doorways of four rooms, on the map of Sutton, Precup and Singh.

    Only reaching the goal pays. A move goes as meant with 2/3, as in their paper, and otherwise to either
    side; theirs could also go backwards. It takes the settings of `grid_world`.
    """
    map = """
        #############
        #S....#.....#
        #.....#.....#
        #...........#
        #.....#.....#
        #.....#.....#
        ##.####.....#
        #.....###.###
        #.....#.....#
        #.....#..G..#
        #...........#
        #.....#.....#
        #############
    """
    return grid_world(map, discount=discount, slip=slip, goal_reward=goal_reward, **settings)


def any_grid(map: str | list[str] | None = None, **settings: Any) -> MDP:
    """Walk your own map, or a seeded random one of any size.

    With ``map`` this is `grid_world`, and without it `random_grid`. It takes their settings.
    """
    return random_grid(**settings) if map is None else grid_world(map, **settings)


def random_grid(
    size: int | tuple[int, int] = 8,
    seed: int = 0,
    walls: float = 0.25,
    discount: float = 0.99,
    slip: float = 0.1,
    living_reward: float = -1.0,
    **settings: Any,
) -> MDP:
    """Go from the top left corner to the bottom right one, among random walls, at a cost of 1 a step.

    ``size`` is a side, or (rows, columns). A cell is a wall with the chance ``walls``, but the goal can be
    reached from every cell that is not. It takes the settings of `grid_world`.
    """
    from scipy import ndimage

    sides = size if isinstance(size, tuple | list) and len(size) == 2 else (size, size)
    n_rows, n_columns = (check_count(side, "size") for side in sides)
    if n_rows * n_columns == 1:
        raise ValueError("size must leave room for a start and a goal")
    check_size(n_rows * n_columns * 4 * 3, "outcomes")
    rng = np.random.default_rng(check_count(seed, "seed", least=0))
    floor = rng.random((n_rows, n_columns)) >= amount("walls", walls, most=1)

    # Clear a random staircase from corner to corner, then wall up whatever is cut off from it.
    downwards = rng.permutation(n_rows + n_columns - 2) < n_rows - 1
    floor[0, 0] = floor[downwards.cumsum(), (~downwards).cumsum()] = True
    regions, _ = ndimage.label(floor)
    tiles = np.where(regions == regions[0, 0], FLOOR, WALL)
    tiles[0, 0], tiles[-1, -1] = START, GOAL
    return build_grid(tiles, discount=discount, slip=slip, living_reward=living_reward, **settings)
