"""Solve the 4x3 world by policy iteration. Every round's policy is at least as good as the last."""

import gymnasium as gym

import ozgym

env = gym.make("ozgym/GridWorld4x3-v0")

print("round  expected return  regret")
for solution in ozgym.iterate_policies(env):
    regret = ozgym.evaluate(env, solution.policy).regret
    print(f"{solution.iterations:5}  {solution.expected_return:15.6f}  {regret:.6f}")

print(solution)
