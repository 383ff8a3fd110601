"""Q-learning on the 4x3 world: train, watch the exact regret fall, then save and draw the agent."""

import gymnasium as gym

import ozgym

env = gym.make("ozgym/GridWorld4x3-v0")
agent = ozgym.QLearning(env, seed=0)

for total in 100, 1_000, 10_000, 100_000, 1_000_000:
    agent.learn(total - agent.steps)
    score = ozgym.evaluate(env, agent)
    print(f"{agent.steps:>9,} steps: return {score.expected_return:9.6f}, regret {score.regret:.6f}")

agent.save("ozgym-output/q_learning.ozgym")
ozgym.draw(env, agent, q_values=True).save("ozgym-output/q_learning.png")
print("The agent and its picture are in ozgym-output/")
