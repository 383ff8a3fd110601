"""The three problems that the course starts from."""

from typing import Any

import numpy as np

from envs.markov.layout import GraphLayout
from envs.markov.mdp import MDP
from envs.markov.outcomes import Outcome
from envs.problems.grid import grid_world

OZ_WEATHER = {
    "nice": {"rain": 1 / 2, "snow": 1 / 2},
    "rain": {"nice": 1 / 4, "rain": 1 / 2, "snow": 1 / 4},
    "snow": {"nice": 1 / 4, "rain": 1 / 4, "snow": 1 / 2},
}


def safe_risky_dead(discount: float = 1.0) -> MDP:
    """Live safely on 1 a round or riskily on 2, until you die.

    From safe, blue stays safe with 0.9 and red goes to risky. From risky, either action kills with 0.1;
    otherwise blue returns to safe and red stays. Blue is best above discount 10/11, and red below it.
    """
    rewards = {"safe": 1, "risky": 2}
    moves = {
        "safe": {"blue": {"safe": 0.9, "risky": 0.1}, "red": {"risky": 1.0}},
        "risky": {"blue": {"safe": 0.9, "dead": 0.1}, "red": {"risky": 0.9, "dead": 0.1}},
    }

    def outcomes(state: str, action: str) -> list[Outcome]:
        return [Outcome(p, to, rewards[state], to == "dead") for to, p in moves[state][action].items()]

    in_a_row = GraphLayout(np.array([[0.0, 0.0], [1.0, 0.0], [2.0, 0.0]]))
    return MDP.explore("safe", ["blue", "red"], outcomes, discount=discount, layout=in_a_row)


def grid_world_4x3(
    discount: float = 0.9, slip: float = 0.1, living_reward: float = 0.0, **settings: Any
) -> MDP:
    """Russell and Norvig's slippery grid: reach the +1 exit and keep away from the -1 beside it.

    A move goes as meant with 0.8 and to either side with 0.1. The step that leaves an exit pays and ends;
    with ``absorbing="forever"`` exits pay every round instead. It takes the settings of `grid_world`.
    """
    map = """
        . . . +1
        . # . -1
        S . .  .
    """
    return grid_world(map, discount=discount, slip=slip, living_reward=living_reward, **settings)


def land_of_oz(discount: float = 0.9) -> MDP:
    """Forecast the weather in Oz, where there are never two nice days in a row.

    The action names tomorrow's weather and earns 1 if it is right. The weather takes no notice.
    """

    def outcomes(today: str, forecast: str) -> list[Outcome]:
        return [
            Outcome(p, tomorrow, float(tomorrow == forecast)) for tomorrow, p in OZ_WEATHER[today].items()
        ]

    triangle = GraphLayout(np.array([[0.5, 0.0], [0.0, 0.8], [1.0, 0.8]]))
    return MDP.explore("nice", list(OZ_WEATHER), outcomes, discount=discount, layout=triangle)
