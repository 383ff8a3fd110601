"""Q-learning written out by hand, then the same with ozgym's compiled loop.

The agent never sees the transition probabilities. After each step it moves Q(s, a) a little towards the
reward plus the discounted value of the best action in the state that it reached.
"""

import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np
from figures import figure_path

import ozgym

DISCOUNT, STEP_SIZE, EXPLORATION, STEPS = 0.9, 0.1, 0.3, 30_000

env = gym.make("ozgym/GridWorld4x3-v0")
rng = np.random.default_rng(0)
q = np.zeros((11, 4))

state, info = env.reset(seed=0)
for _ in range(STEPS):
    action = rng.integers(4) if rng.random() < EXPLORATION else q[state].argmax()
    next_state, reward, terminated, truncated, info = env.step(action)
    future = 0 if terminated else q[next_state].max()  # a time limit is no end: the future is still there
    q[state, action] += STEP_SIZE * (float(reward) + DISCOUNT * future - q[state, action])
    state = env.reset()[0] if terminated or truncated else next_state

by_hand = ozgym.evaluate(env, q.argmax(axis=1))
print(f"By hand, after {STEPS:,} steps: return {by_hand.expected_return:.4f}, regret {by_hand.regret:.4f}")

# A constant step size never stops chasing the latest luck. One that decays settles on the true values.
figure, (left, right) = plt.subplots(1, 2, figsize=(12, 4.5), layout="constrained")
left.imshow(ozgym.draw(by_hand, title="Learned by hand").array)
left.axis("off")
best, steps = ozgym.solve(env), np.logspace(2, 7, 40).astype(int)
schedules: dict[str, float | ozgym.Decay] = {"0.1": 0.1, "0.01": 0.01, "visits ^ -0.6": ozgym.Decay(0.6)}
for name, step_size in schedules.items():
    agent = ozgym.QLearning(env, seed=0, step_size=step_size, exploration=EXPLORATION)
    errors = [np.abs(agent.learn(total - agent.steps).values - best.values).mean() for total in steps]
    right.loglog(steps, errors, label=name)
right.set(xlabel="steps", ylabel="mean error of the learned values")
right.legend(title="step size")
figure.savefig(figure_path("q_learning"))
