"""Train stable-baselines3's PPO on a problem, and watch its exact regret fall.

Usage: python train_sb3.py [ID] [--steps N] [--seed N] [--save MODEL.zip]
"""

import argparse

import gymnasium as gym
from stable_baselines3 import PPO
from stable_baselines3.common.utils import LinearSchedule

import ozgym

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("id", nargs="?", default="ozgym/GridWorld4x3-v0", help="a Gymnasium id with a model")
parser.add_argument("--steps", type=int, default=20_000)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--save", metavar="MODEL.zip", help="keep the model, for `ozgym evaluate`")
arguments = parser.parse_args()

copies = ozgym.SB3VecEnv(gym.make(arguments.id), num_envs=16)
model = PPO(
    "MlpPolicy",
    copies,
    gamma=copies.native.mdp.discount,  # left at 0.99, PPO would learn the answer to another question
    learning_rate=LinearSchedule(2e-3, 1e-4, 1),
    n_steps=32,
    batch_size=256,
    n_epochs=4,
    gae_lambda=0.5,
    ent_coef=0.1,  # keeps trying the actions that are nearly as good
    seed=arguments.seed,
    device="cpu",
)
curve = ozgym.RegretCallback(copies, every=max(arguments.steps // 10, 1))
model.learn(arguments.steps, curve)
if arguments.save:
    model.save(arguments.save)

for steps, regret in zip(curve.steps, curve.regrets, strict=True):
    print(f"{steps:>9,} steps: regret {regret:.4f}")
print(ozgym.evaluate(copies, model))
