"""Sutton and Barto's example 6.6: Q-learning finds the best path, and SARSA earns more while they learn.

Q-learning values the greedy policy, so it walks the edge of the cliff, and its exploring steps make it fall.
SARSA values the policy that it follows, falls and all, so it keeps its distance.
"""

import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np
from figures import figure_path

import ozgym

RUNS, EPISODES, STEPS = 200, 500, 30_000

cliff = ozgym.MDP.from_env(gym.make("CliffWalking-v1"), discount=1)
figure, panels = plt.subplot_mosaic("ac;bc", figsize=(13, 5.5), layout="constrained")

for rule, panel in (ozgym.Sarsa, panels["a"]), (ozgym.QLearning, panels["b"]):
    agents = [rule(cliff, seed=seed, step_size=0.5, exploration=0.1) for seed in range(RUNS)]
    returns = [agent.learn(STEPS, record_every=STEPS).curve.episode_returns[:EPISODES] for agent in agents]
    earned = np.mean(returns, axis=0)
    panels["c"].plot(earned, label=rule.__name__)

    scores = sorted((ozgym.evaluate(cliff, agent) for agent in agents), key=lambda score: score.regret)
    typical = scores[RUNS // 2]
    panel.imshow(ozgym.draw(typical, title=rule.__name__).array)
    panel.axis("off")
    print(
        f"{rule.__name__:<9} earns {earned[-100:].mean():.1f} an episode while it learns; "
        f"its median greedy path is worth {typical.expected_return:.0f}"
    )

panels["c"].set(xlabel="episode", ylabel=f"sum of rewards, mean of {RUNS} runs", ylim=(-100, -10))
panels["c"].legend()
figure.savefig(figure_path("cliff_walking"))
