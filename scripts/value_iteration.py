"""Solve the 4x3 world by value iteration. The policy is right long before the values are."""

import gymnasium as gym

import ozgym

env = gym.make("ozgym/GridWorld4x3-v0")

print("sweep  error bound  regret")
for solution in ozgym.iterate_values(env):
    regret = ozgym.evaluate(env, solution.policy).regret
    print(f"{solution.iterations:5}  {solution.error_bound:11.2e}  {regret:.6f}")

print(solution)
