"""When to stop: roll a die and add it to your total, or cash in. A 1 loses everything.

Rewards belong to states here, so cashing in leads to a state of its own that pays the total and ends.
A roll gains 20/6 on average and risks total/6, which is why the answer is 20.
"""

import matplotlib.pyplot as plt
from figures import figure_path

import ozgym

State = tuple[str, int]

CAP = 100
PLAYING = [("playing", total) for total in range(CAP + 1)]
PAID = [("paid", total) for total in range(CAP + 1)]


def reward(state: State) -> float:
    stage, total = state
    return total if stage == "paid" else 0


def transition(state: State, action: str) -> list[tuple[State, float]]:
    _, total = state
    if action == "cash in":
        return [(("paid", total), 1)]
    return [(("paid", 0), 1 / 6)] + [(("playing", min(total + face, CAP)), 1 / 6) for face in range(2, 7)]


game = ozgym.MDP.from_functions(
    PLAYING + PAID, ["roll", "cash in"], reward, transition, discount=1, terminal=PAID, start=("playing", 0)
)
best = ozgym.solve(game)
cashing = best.optimal_actions[:, game.action_index("cash in")]
print(f"Cash in from {cashing.argmax()}. The game is worth {best.expected_return:.6f}.")

plt.plot(best.q_values[:41], label=list(game.actions))
plt.gca().set(xlabel="total", ylabel="value, playing on at best", title="Roll until the lines cross")
plt.legend()
plt.savefig(figure_path("dice"))
