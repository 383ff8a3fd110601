"""SARSA on the windy grid. It learns the value of the policy that it follows, exploration and all."""

import gymnasium as gym

import ozgym

env = gym.make("ozgym/WindyGrid-v0")
agent = ozgym.Sarsa(env, seed=0, exploration=0.1).learn(2_000_000)

exploring = ozgym.evaluate(env, agent, deterministic=False)
greedy = ozgym.evaluate(env, agent)
believed = env.get_wrapper_attr("mdp").start @ (agent.action_probabilities() * agent.q_values).sum(axis=1)

print(f"The agent believes that the start is worth {believed:.2f}")
print(f"While it explores, the start is worth      {exploring.expected_return:.2f}")
print(f"Once it stops exploring, it is worth       {greedy.expected_return:.2f}: regret {greedy.regret:.2f}")
