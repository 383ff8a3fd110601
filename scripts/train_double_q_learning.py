"""Double Q-learning in a casino. Q-learning takes a table's lucky streak for promise, and goes in."""

from statistics import mean

import ozgym
from ozgym import Outcome


def actions(place: str) -> list[str]:
    return ["go home", "go in"] if place == "street" else [f"table {number}" for number in range(20)]


def outcomes(place: str, action: str) -> list[Outcome]:
    if place == "casino":
        return [Outcome(0.5, "home", pay, terminated=True) for pay in (0.9, -1.1)]
    return [Outcome(1, "casino")] if action == "go in" else [Outcome(1, "home", terminated=True)]


casino = ozgym.MDP.explore("street", actions, outcomes, discount=1)

for rule in ozgym.QLearning, ozgym.DoubleQLearning:
    agents = [rule(casino, seed=seed, step_size=0.1, exploration=0.3).learn(2_000) for seed in range(100)]
    regret = mean(ozgym.evaluate(casino, agent).regret for agent in agents)
    print(f"{rule.__name__:<15} mean regret {regret:.4f}")
