"""A problem built in code: ``ozgym solve examples/robot.py:recycling_robot --set rescue=-1``."""

import ozgym
from ozgym import Outcome


def recycling_robot(rescue: float = -3.0, discount: float = 0.9) -> ozgym.MDP:
    """Searching for cans pays best, but drains the battery. A robot that runs flat must be rescued."""
    outcomes = {
        ("high", "search"): [Outcome(0.7, "high", 2), Outcome(0.3, "low", 2)],
        ("high", "wait"): [Outcome(1, "high", 1)],
        ("low", "search"): [Outcome(0.6, "low", 2), Outcome(0.4, "high", rescue)],
        ("low", "wait"): [Outcome(1, "low", 1)],
        ("low", "recharge"): [Outcome(1, "high", 0)],
    }
    return ozgym.MDP.explore(
        "high",
        lambda battery: [action for state, action in outcomes if state == battery],
        lambda battery, action: outcomes[battery, action],
        discount=discount,
    )
