"""The Gymnasium ids. Only strings and numbers are registered, so that importing stays quick."""

from types import ModuleType
from typing import NamedTuple

NAMESPACE = "ozgym"


class Entry(NamedTuple):
    """A function of `envs.problems`, its time limit, and the return that counts as solving it.

    The threshold is the undiscounted return of the optimal policy within the limit, less 5% of its size.
    """

    function: str
    max_episode_steps: int
    reward_threshold: float


PROBLEMS = {
    "SafeRiskyDead": Entry("safe_risky_dead", 1000, 113.99),
    "GridWorld4x3": Entry("grid_world_4x3", 100, 0.92397),
    "LandOfOz": Entry("land_of_oz", 100, 47.5),
    "Maze": Entry("maze", 100, -11.55),
    "Dice": Entry("dice", 100, 7.7347),
    "Cliff5x5": Entry("cliff_5x5", 100, 9.1373),
    "GamblersRuin": Entry("gambler", 1000, 0.37911),
    "Blackjack": Entry("blackjack", 100, -0.045269),
    "TicTacToe": Entry("tic_tac_toe", 100, 0.94505),
    "GridWorld": Entry("any_grid", 1000, -18.317),
    "WindyGrid": Entry("windy_grid", 500, -15.75),
    "FourRooms": Entry("four_rooms", 500, 0.95),
    "RiverSwim": Entry("river_swim", 100, 21.377),
    "DeepSea": Entry("deep_sea", 1000, 0.9405),
    "Inventory": Entry("inventory", 100, 1376.5),
    "Garnet": Entry("garnet", 100, 77.583),
}


def register(gymnasium: ModuleType) -> None:
    for name, entry in PROBLEMS.items():
        gymnasium.register(
            f"{NAMESPACE}/{name}-v0",
            entry_point="envs.env:make_env",
            vector_entry_point="envs.vector_env:make_vector_env",
            max_episode_steps=entry.max_episode_steps,
            reward_threshold=entry.reward_threshold,
            kwargs={"problem": entry.function},
        )
