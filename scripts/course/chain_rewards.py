"""Chains with rewards: each state pays as it is left, so ``v = R + discount * P v``.

The total is finite without a discount when the final classes pay nothing. Paying 1 in some states then
counts the visits to them. Where a final class does pay, only a discount or a horizon keeps it finite.
"""

import matplotlib.pyplot as plt
from figures import figure_path

import ozgym

game = ozgym.problems.gamblers_ruin(stake=5, opponent=5, win=0.6)
rounds = game.values(rewards=dict.fromkeys(range(1, 10), 1))
behind = game.values(rewards=dict.fromkeys(range(1, 5), 1))
print(f"From $5 the game lasts {rounds[5]:.6f} rounds, and {behind[5]:.6f} of them are played below $5.")

oz, takings = ozgym.problems.oz_weather(), {"nice": 10, "rain": 1, "snow": -2}
gain = oz.gain_and_bias(takings)[0]
print(f"An ice-cream stall in Oz earns {oz.values(1, rewards=takings)[0]} in all, {gain[0]:.2f} a day,")
print(f"and {oz.values(0.9, rewards=takings)[0]:.6f} at discount 0.9 if it opens on a nice day.")

_, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
left.bar(game.states, rounds, label="all rounds")
left.bar(game.states, behind, label="below $5")
left.set(xlabel="dollars at the start", ylabel="expected rounds", title="Rewards that count")
right.plot([oz.values(0.9, days, takings) for days in range(41)], label=list(oz.states))
right.hlines(oz.values(0.9, rewards=takings), 0, 40, color="grey", linestyle=":")
right.set(xlabel="days counted", ylabel="value at discount 0.9", title="The sum tends to the solution")
left.legend()
right.legend(title="first day", loc="lower right")
plt.savefig(figure_path("chain_rewards"))
