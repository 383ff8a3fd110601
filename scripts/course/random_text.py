"""Random text: the state is the last few words, and the next is drawn as often as it followed them.

A longer memory reads better, but leaves fewer choices, until the chain only recites its source.
"""

import matplotlib.pyplot as plt
import numpy as np
from figures import figure_path
from scipy.special import entr

import ozgym

TEXT = """
The road to the city is paved with yellow brick, and the road to the river is paved with nothing at all.
The girl took the road to the city, and the dog took the road to the river. The rain fell on the road and
on the river, and the snow fell on the city. When the rain stopped, the girl went to the river to look for
the dog. When the snow stopped, the dog went to the city to look for the girl. The lion saw the girl on the
road and ran to the forest. The lion saw the dog in the forest and ran to the city. There are never two nice
days in a row, so the girl and the dog and the lion went home in the rain.
"""

for order in 1, 2, 4:
    print(f"Order {order}: {ozgym.TextGenerator(TEXT, order).generate(30, seed=1)}\n")

orders = range(1, 9)
for unit in "words", "letters":
    chains = [ozgym.TextGenerator(TEXT, order, letters=unit == "letters").chain for order in orders]
    # e to the entropy of a step: as uncertain as choosing evenly among this many.
    entropies = [each.long_run_distribution() @ entr(each.matrix.toarray()).sum(axis=1) for each in chains]
    plt.plot(orders, np.exp(entropies), "o-", label=unit)
plt.gca().set(xlabel="order", ylabel="effective choices at each step", title="More memory, less invention")
plt.legend()
plt.savefig(figure_path("random_text"))
