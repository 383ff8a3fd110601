"""The field's test problems: two that are hard to explore, one from operations research, and a random one."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from envs.markov.labels import Cells, Labels
from envs.markov.layout import FLOOR, START, WALL, GraphLayout, GridLayout
from envs.markov.limits import check_count, check_size
from envs.markov.mdp import MDP
from envs.markov.rows import normalised
from envs.problems.building import Formulas, amount, from_formulas, number_chart


def river_swim(length: int = 6, discount: float = 0.95) -> MDP:
    """Swim up a river for a large reward, or drift down for a tiny one that is easy to find.

    The figures are those of Osband, Russo and Van Roy. Left always works, and pays 0.005 at the left bank.
    Right advances with 0.35 and falls back with 0.05. It leaves the left bank with 0.6, and at the right bank
    it holds on with 0.6, which pays 1.
    """
    length = check_count(length, "length", least=2)
    check_size(length * 2 * 3, "outcomes")
    chances = np.tile([[1, 0, 0], [0.05, 0.6, 0.35]], (length, 1, 1))  # back, stay, on
    chances[0, 1], chances[-1, 1] = (0, 0.4, 0.6), (0.4, 0.6, 0)
    rewards = np.zeros(chances.shape)
    rewards[0, 0, 0], rewards[-1, 1, 1] = 0.005, 1
    places = np.arange(length)
    outcome = Formulas(chances, np.maximum(places[:, None, None] + [-1, 0, 1], 0), rewards)
    in_a_row = GraphLayout(np.column_stack([places, np.zeros(length)]))
    actions = Labels(["left", "right"], "action")
    return from_formulas(Labels(range(length)), actions, outcome, discount=discount, start=0, layout=in_a_row)


def deep_sea(size: int = 10, discount: float = 1.0) -> MDP:
    """Dive one row a step, left for free or right at a small cost. Only going right every time finds the 1.

    This is bsuite's problem, without its shuffling of the actions. Right costs ``0.01 / size``, so the
    optimum is 0.99, and random play finds it once in ``2 ** size`` episodes. A state is (row, column).
    """
    size = check_count(size, "size")
    check_size(size * (size + 1), "outcomes")
    cells = np.column_stack(np.tril_indices(size))
    row, column = cells.T[:, :, None, None]
    right = np.array([[False], [True]])
    bottom = row == size - 1
    below = (row + 1) * (row + 2) // 2 + np.where(right, column + 1, np.maximum(column - 1, 0))
    outcome = Formulas(
        probability=1.0,
        state=np.where(bottom, row * (row + 1) // 2 + column, below),
        reward=np.where(right, (column == size - 1) - 0.01 / size, 0.0),
        terminated=bottom,
    )
    tiles, payoffs = np.where(np.tri(size, dtype=bool), FLOOR, WALL), np.full((size, size), np.nan)
    tiles[0, 0], payoffs[-1, -1] = START, 1
    layout = GridLayout(tiles, cells, moves=((1, -1), (1, 1)), payoffs=payoffs)
    actions = Labels(["left", "right"], "action")
    return from_formulas(Cells(cells), actions, outcome, discount=discount, start=(0, 0), layout=layout)


def inventory(
    capacity: int = 20,
    demand: float | Sequence[float] = 4.0,
    price: float = 8.0,
    unit_cost: float = 2.0,
    order_cost: float = 12.0,
    holding_cost: float = 0.5,
    discount: float = 0.95,
) -> MDP:
    """Order stock each month to meet a random demand (Puterman's inventory model).

    The state is the stock, at first 0, and the action is how many to order, up to ``capacity`` in all. They
    arrive at once. An order costs ``order_cost`` plus ``unit_cost`` each, all stock then costs
    ``holding_cost`` each, and a sale earns ``price``. Demand that is not met is lost. ``demand`` is the mean
    of a Poisson law, or lists the chances of 0, 1, 2, ...
    """
    count = check_count(capacity, "capacity") + 1
    check_size(count**3, "outcomes")
    exactly = _demand_chances(demand, count)
    at_least = np.maximum(1 - (exactly.cumsum() - exactly), 0)

    stock, order, sold = np.ix_(*[np.arange(count)] * 3)
    shelf = stock + order
    costs = amount("order_cost", order_cost) * (order > 0) + amount("unit_cost", unit_cost) * order
    outcome = Formulas(
        probability=np.where(sold == shelf, at_least[sold], exactly[sold] * (sold < shelf)),
        state=shelf - sold,
        reward=amount("price", price) * sold - costs - amount("holding_cost", holding_cost) * shelf,
    )
    stocks, orders, layout = (
        Labels(range(count)),
        Labels(range(count), "action"),
        number_chart(count, "stock"),
    )
    return from_formulas(stocks, orders, outcome, shelf < count, discount=discount, start=0, layout=layout)


def _demand_chances(demand: Any, count: int) -> np.ndarray:
    """The chances of a demand of 0, 1, ..., ``count - 1``."""
    if np.ndim(demand) == 0:
        from scipy.special import gammaln, xlogy

        mean, units = amount("demand", demand), np.arange(count)
        return np.exp(xlogy(units, mean) - mean - gammaln(units + 1))
    listed = np.array([amount("a chance in demand", chance) for chance in demand])
    return np.pad(normalised(listed, np.array([0, listed.size]), lambda _: "demand"), (0, count))[:count]


def garnet(
    n_states: int = 20, n_actions: int = 4, branching: int = 3, seed: int = 0, discount: float = 0.95
) -> MDP:
    """A seeded random problem of any size, with no structure to exploit.

    Each action leads to ``branching`` distinct random states, with chances cut at random from the unit
    interval, and pays a fixed reward drawn from [0, 1). It starts anywhere and never ends.
    """
    pairs = n_states, n_actions = check_count(n_states, "n_states"), check_count(n_actions, "n_actions")
    if (branching := check_count(branching, "branching")) > n_states:
        raise ValueError(f"branching must be at most n_states = {n_states}, not {branching}")
    check_size(n_states * n_actions * branching, "outcomes")
    rng = np.random.default_rng(check_count(seed, "seed", least=0))
    # Sharing out the states to skip in this way makes every set of next states equally likely.
    skipped = rng.multinomial(n_states - branching, rng.dirichlet(np.ones(branching + 1), pairs))
    outcome = Formulas(
        probability=rng.dirichlet(np.ones(branching), pairs),
        state=skipped[..., :-1].cumsum(axis=2) + np.arange(branching),
        reward=rng.random((*pairs, 1)),
    )
    angles = np.linspace(0, 2 * np.pi, n_states, endpoint=False)
    in_a_ring = GraphLayout(np.column_stack([np.sin(angles), -np.cos(angles)]))
    states, actions = Labels(range(n_states)), Labels(range(n_actions), "action")
    return from_formulas(states, actions, outcome, discount=discount, layout=in_a_ring)
