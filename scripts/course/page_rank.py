"""PageRank: a surfer follows a link with chance 0.85, and otherwise jumps to any page.

From a page without links they always jump. Jumping makes the chain regular, so it has one stationary
distribution, and that is the ranking. Without it, two pages that link only to each other would take it all.
"""

import matplotlib.pyplot as plt
import numpy as np
from figures import figure_path

import ozgym

WEB = {
    "home": ["news", "shop", "about"],
    "news": ["home", "story"],
    "story": ["home", "advert"],
    "about": ["home"],
    "shop": [],
    "advert": ["offer"],
    "offer": ["advert"],
}
links = np.array([[target in targets for target in WEB] for targets in WEB.values()])

follow = links | ~links.any(axis=1, keepdims=True)
surfer = ozgym.MarkovChain(0.85 * follow / follow.sum(axis=1, keepdims=True) + 0.15 / len(WEB), WEB)
# `pagerank` gets the same without the dense matrix, so it serves for millions of pages.
for page, by_chain, rank in zip(WEB, surfer.stationary_distribution(), ozgym.pagerank(links), strict=True):
    print(f"{page:>7}  stationary {by_chain:.6f}  PageRank {rank:.6f}")

dampings = np.linspace(0, 0.999, 100)
plt.stackplot(dampings, np.transpose([ozgym.pagerank(links, each) for each in dampings]), labels=list(WEB))
plt.axvline(0.85, color="black", linestyle=":")
plt.gca().set(xlabel="chance of following a link", ylabel="PageRank", title="Fewer jumps favour the trap")
plt.margins(0)
plt.legend(loc="upper left", reverse=True)
plt.savefig(figure_path("page_rank"))
