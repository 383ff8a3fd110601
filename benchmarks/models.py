"""Families of models that favour different solvers, as arrays that every peer can read."""

from typing import NamedTuple

import numpy as np
from scipy import sparse, stats

import ozgym


class Arrays(NamedTuple):
    """Row ``s * n_actions + a`` of ``transitions`` is where action ``a`` leads from state ``s``."""

    transitions: sparse.csr_array
    rewards: np.ndarray
    discount: float
    terminal: np.ndarray | None = None

    def mdp(self) -> ozgym.MDP:
        return ozgym.MDP.from_arrays(
            self.transitions, self.rewards, discount=self.discount, terminal=self.terminal
        )

    def shuffled(self, seed: int = 0) -> "Arrays":
        """The same model with its states numbered at random."""
        n_states, n_actions = self.rewards.shape
        order = np.random.default_rng(seed).permutation(n_states)
        rows = np.add.outer(order * n_actions, np.arange(n_actions)).ravel()
        transitions = self.transitions[rows][:, order]
        transitions.sort_indices()
        terminal = None if self.terminal is None else self.terminal[order]
        return Arrays(transitions, self.rewards[order], self.discount, terminal)


def _matrix(
    shape: tuple[int, int, int], successors: np.ndarray, chances: np.ndarray | float
) -> sparse.csr_array:
    """``successors`` and ``chances`` broadcast to ``shape``: states, actions, outcomes."""
    n_states, n_actions, width = shape
    columns = np.broadcast_to(successors, shape).astype(np.int32, order="C").ravel()
    starts = np.arange(0, columns.size + 1, width, dtype=np.int32)
    matrix = sparse.csr_array(
        (np.broadcast_to(chances, shape).flatten(), columns, starts), (n_states * n_actions, n_states)
    )
    matrix.sum_duplicates()
    return matrix


def grid(side: int = 300, discount: float = 0.999, seed: int = 0, slip: float = 0.1) -> Arrays:
    """Slippery, with 15% walls. One cell pays +1 for ever, and one in two hundred pays -1 for ever."""
    rng, n_cells = np.random.default_rng(seed), side**2
    walled = rng.random(n_cells) < 0.15
    goal, *traps = rng.choice(np.flatnonzero(~walled), 1 + max(1, n_cells // 200), replace=False)
    here = np.arange(n_cells)
    padded = np.pad(here.reshape(side, side), 1, mode="edge")
    beside = padded[:-2, 1:-1], padded[1:-1, 2:], padded[2:, 1:-1], padded[1:-1, :-2]
    arrivals = np.stack(beside, axis=-1).reshape(n_cells, 4)
    rewards = np.zeros((n_cells, 4))
    rewards[goal], rewards[traps] = 1, -1
    stuck = walled[arrivals] | walled[:, None] | (rewards != 0)
    arrivals = np.where(stuck, here[:, None], arrivals)
    headings = (np.arange(4)[:, None] + np.array([0, -1, 1])) % 4
    chances = np.array([1 - 2 * slip, slip, slip])
    return Arrays(_matrix((n_cells, 4, 3), arrivals[:, headings], chances), rewards, discount)


def orchard(side: int = 300, discount: float = 0.95) -> Arrays:
    """The same grid, but every action pays something of its own."""
    arrays = grid(side, discount)
    return arrays._replace(rewards=np.random.default_rng(0).random(arrays.rewards.shape))


def garnet(
    n_states: int = 100_000, discount: float = 0.99, seed: int = 0, n_actions: int = 10, width: int = 10
) -> Arrays:
    """Random successors, so it mixes fast and elimination fills in. Width 1 makes it deterministic."""
    rng, shape = np.random.default_rng(seed), (n_states, n_actions, width)
    successors = rng.integers(n_states, size=shape)
    chances = rng.dirichlet(np.ones(width), size=shape[:2])
    return Arrays(_matrix(shape, successors, chances), rng.random(shape[:2]), discount)


def queue(n_states: int = 100_000, discount: float = 0.9999) -> Arrays:
    """Customers arrive with chance 0.35 and are served at one of five speeds. It mixes very slowly."""
    waiting, speeds = np.arange(n_states), np.linspace(0.1, 0.6, 5)
    successors = np.column_stack([np.minimum(waiting + 1, n_states - 1), np.maximum(waiting - 1, 0), waiting])
    chances = np.array([[0.35, speed, 1 - 0.35 - speed] for speed in speeds])
    costs = np.add.outer(waiting.clip(max=200) / 100, 8 * speeds**2)
    return Arrays(_matrix((n_states, 5, 3), successors[:, None], chances), -costs, discount)


def inventory(n_states: int = 5_000, discount: float = 0.995) -> Arrays:
    """Order up to 39 items against Poisson demand: many actions, and wide rows in a band."""
    orders, demands = np.arange(40), np.arange(30)
    chances = stats.poisson(12).pmf(demands)
    chances /= chances.sum()
    shelved = np.add.outer(np.arange(n_states), orders).clip(max=n_states - 1)[..., None]
    sold = np.minimum(shelved, demands)
    takings = (2 * sold - 0.002 * (shelved - sold)) @ chances
    return Arrays(
        _matrix(sold.shape, shelved - sold, chances), takings - orders - 5 * np.sign(orders), discount
    )


def dense(n_states: int = 1_000, discount: float = 0.99, n_actions: int = 10) -> Arrays:
    """Every state can follow every action."""
    rng, shape = np.random.default_rng(0), (n_states, n_actions, n_states)
    chances = rng.dirichlet(np.ones(n_states), size=shape[:2])
    return Arrays(_matrix(shape, np.arange(n_states), chances), rng.random(shape[:2]), discount)


def acyclic(n_states: int = 200_000, discount: float = 0.9999) -> Arrays:
    """Each step goes up to twenty states further on, until the last, which absorbs."""
    rng, shape = np.random.default_rng(0), (n_states, 4, 3)
    successors = np.minimum(np.arange(n_states)[:, None, None] + rng.integers(1, 21, shape), n_states - 1)
    return Arrays(
        _matrix(shape, successors, rng.dirichlet(np.ones(3), shape[:2])), rng.random(shape[:2]), discount
    )


def corridor(n_states: int = 10_000, discount: float = 0.9999) -> Arrays:
    """Step left or right, surely. The left end pays a little and the right end more."""
    successors = np.add.outer(np.arange(n_states), [-1, 1]).clip(0, n_states - 1)
    rewards = np.zeros((n_states, 2))
    rewards[0, 0], rewards[-1, 1] = 0.8, 1
    return Arrays(_matrix((n_states, 2, 1), successors[..., None], 1.0), rewards, discount)


def forest(n_states: int = 100_000, discount: float = 0.999) -> Arrays:
    """Let a forest age, at the risk of fire, or cut it down. Every state can fall back to the first."""
    successors = np.zeros((n_states, 2, 2), dtype=int)
    successors[:, 0, 0] = np.minimum(np.arange(n_states) + 1, n_states - 1)
    rewards = np.column_stack([np.zeros(n_states), np.arange(n_states) ** 1.5 / 100])
    return Arrays(_matrix(successors.shape, successors, np.array([0.99, 0.01])), rewards, discount)


def shortest_path(side: int = 300) -> Arrays:
    """An open slippery grid at discount 1: each step costs 1 until a corner is reached."""
    mdp = ozgym.grid_world(["." * side] * (side - 1) + ["." * (side - 1) + "G"], slip=0.1, discount=1)
    return Arrays(_moves_of(mdp), np.where(mdp.terminal[:, None], 0.0, -np.ones(4)), 1.0, mdp.terminal)


def four_by_three() -> Arrays:
    """The 4x3 world with exits that pay for ever, since QuantEcon's episodes cannot end."""
    mdp = ozgym.problems.grid_world_4x3(absorbing="forever")
    return Arrays(_moves_of(mdp), mdp.expected_rewards.copy(), mdp.discount)


def _moves_of(mdp: ozgym.MDP) -> sparse.csr_array:
    offsets, chances, successors, _, _ = mdp.dynamics
    matrix = sparse.csr_array((chances, successors, offsets), (mdp.legal.size, mdp.n_states), copy=True)
    matrix.sum_duplicates()
    return matrix
