"""The `MDP` and `MarkovChain` models, and their mathematics."""
