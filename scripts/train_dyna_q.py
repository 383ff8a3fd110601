"""Dyna-Q in the maze. The more steps it imagines, the fewer real ones it needs."""

import gymnasium as gym

import ozgym

env = gym.make("ozgym/Maze-v0")

for planning_steps in 0, 5, 50:
    agent = ozgym.DynaQ(env, seed=0, planning_steps=planning_steps)
    while agent.steps < 100_000 and (regret := ozgym.evaluate(env, agent).regret) > 0:
        agent.learn(50)
    print(f"{planning_steps:>2} imagined steps a step: regret {regret} after {agent.steps:,} real steps")
