"""Safe, risky or dead: how much you care about the future decides how you should live.

Safe pays 1 a round and risky pays 2, but each risky round kills with chance 0.1. Blue heads for safety and
red for risk. We value both policies at every discount, and find where the better one changes.
"""

import matplotlib.pyplot as plt
import numpy as np
from figures import figure_path

import ozgym

REWARDS = {"safe": 1, "risky": 2, "dead": 0}


def transition(state: str, action: str) -> list[tuple[str, float]]:
    if state == "safe":
        return [("safe", 0.9), ("risky", 0.1)] if action == "blue" else [("risky", 1.0)]
    return [("safe" if action == "blue" else "risky", 0.9), ("dead", 0.1)]


life = ozgym.MDP.from_functions(
    REWARDS, ["blue", "red"], REWARDS.__getitem__, transition, discount=1, terminal="dead", start="safe"
)

for discount in 0.5, 0.9, 0.95, 1:
    best = ozgym.solve(life, discount=discount)
    print(f"At discount {discount}, play {best.action_at('safe')}: safe is worth {best.value_of('safe'):.4f}")

discounts = np.linspace(0.5, 0.97, 48)
for action in life.actions:
    always = {"safe": action, "risky": action}
    values = [ozgym.evaluate(life, always, discount=discount).value_of("safe") for discount in discounts]
    plt.plot(discounts, values, color=action, label=f"always {action}")
plt.axvline(10 / 11, color="gray", linestyle=":", label="a tie at 10/11")
plt.gca().set(xlabel="discount", ylabel="value of being safe", title="Patience favours blue")
plt.legend()
plt.savefig(figure_path("safe_or_risky"))
