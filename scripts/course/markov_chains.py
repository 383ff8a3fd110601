"""Markov chains: the weather in the Land of Oz forgets where it started, and a gambler does not.

Row i of the matrix is where state i goes next, so a distribution moves on by ``distribution @ matrix``.
"""

import matplotlib.pyplot as plt
from figures import figure_path

import ozgym

oz = ozgym.MarkovChain([[0, 0.5, 0.5], [0.25, 0.5, 0.25], [0.25, 0.25, 0.5]], states=["nice", "rain", "snow"])
print(f"Two days after a nice one: {oz.distribution('nice', steps=2)}")
print(f"Regular: {oz.is_regular}, so every start tends to {oz.stationary_distribution()}")
print(f"A fortnight: {' '.join(oz.walk(13, 'nice', seed=0))}")
ozgym.draw(oz, title="The Land of Oz").save(figure_path("land_of_oz"))

game = ozgym.problems.gamblers_ruin(stake=5, opponent=5, win=0.6)
print(f"The gambler's final classes: {game.final_classes()}")
print(f"From $5: wins all with {game.hitting_probabilities(10)[5]:.6f}, ", end="")
print(f"and plays {game.absorption_times()[5]:.6f} rounds on average")

_, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
for start in oz.states:
    left.plot([oz.distribution(start, day)[1] for day in range(7)], "o-", label=f"from {start}")
left.set(xlabel="day", ylabel="chance of rain", title="One final class: one limit")
for dollars in 1, 2, 5:
    right.plot([game.distribution(dollars, bets)[10] for bets in range(81)], label=f"from ${dollars}")
right.set(xlabel="round", ylabel="chance of having won all", title="Two final classes: the start matters")
left.legend()
right.legend()
plt.savefig(figure_path("markov_chains"))
