"""Expected SARSA on the four rooms. Averaging over the next action makes it steadier than SARSA."""

from statistics import mean

import gymnasium as gym

import ozgym

env = gym.make("ozgym/FourRooms-v0")

for rule in ozgym.Sarsa, ozgym.ExpectedSarsa:
    agents = [rule(env, seed=seed, step_size=0.5, exploration=0.3).learn(300_000) for seed in range(20)]
    regret = mean(ozgym.evaluate(env, agent).regret for agent in agents)
    print(f"{rule.__name__:<13} at a large step size: mean regret {regret:.4f}")
