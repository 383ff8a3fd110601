"""Train a stable-baselines3 model on a problem, with settings that suit small finite ones."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from agents.sb3.extra import imported
from envs.inspection import time_limit_of
from envs.markov.limits import check_count


class Algorithm(NamedTuple):
    """Where an algorithm's class lives, and the settings in which we depart from its defaults."""

    home: str
    settings: dict[str, Any]


# The network's overhead per call dwarfs its arithmetic, so many copies and large batches are nearly free.
# Actions that are nearly as good as the best must stay in play, and be judged with little noise.
_PPO = {
    "num_envs": 16,
    "n_steps": 32,
    "batch_size": 256,
    "n_epochs": 4,
    "learning_rate": partial(np.interp, xp=(0, 1), fp=(1e-4, 2e-3)),  # of the share of the run that is left
    "gae_lambda": 0.5,
    "ent_coef": 0.1,
}
ALGORITHMS = {
    "ppo": Algorithm("stable_baselines3:PPO", _PPO),
    "a2c": Algorithm("stable_baselines3:A2C", {"num_envs": 16, "learning_rate": 2e-3, "ent_coef": 0.01}),
    "dqn": Algorithm(
        "stable_baselines3:DQN",
        {
            "num_envs": 16,
            "train_freq": 1,
            "batch_size": 256,
            "learning_rate": 1e-3,
            "buffer_size": 100_000,
            "target_update_interval": 500,
            "exploration_fraction": 0.5,
            "exploration_final_eps": 0.2,
        },
    ),
    "maskable-ppo": Algorithm("sb3_contrib:MaskablePPO", _PPO),
}
DEFAULT_STEPS = 50_000
# Without any limit, a copy that fell into a trap would show the model nothing else.
FALLBACK_TIME_LIMIT = 1000


def setting_names(name: str) -> set[str]:
    """What `make_model` takes as settings for this algorithm."""
    parameters = inspect.signature(imported(ALGORITHMS[name].home)).parameters
    return {"num_envs", *parameters} - {"env", "seed", "_init_setup_model"}


def make_model(name: str, env: Any, seed: int | None = None, **settings: Any) -> Any:
    """An untrained model, on copies of ``env`` with its discount, time limit and encoding.

    ``settings`` are those of the algorithm's class, and ``num_envs``. PyTorch is left with one thread.
    """
    from agents.sb3.vec_env import SB3VecEnv

    if name not in ALGORITHMS:
        raise ValueError(f"the algorithm must be one of {', '.join(ALGORITHMS)}, not {name!r}")
    if unknown := settings.keys() - setting_names(name):
        raise ValueError(
            f"{name} has no setting {min(unknown)!r}; it has {', '.join(sorted(setting_names(name)))}"
        )
    # More threads only slow down networks this small, and would make a run depend on the number of cores.
    imported("torch:set_num_threads")(1)
    settings = {"policy": "MlpPolicy", "device": "cpu"} | ALGORITHMS[name].settings | settings
    copies = SB3VecEnv(
        env, settings.pop("num_envs"), max_episode_steps=time_limit_of(env) or FALLBACK_TIME_LIMIT
    )
    settings.setdefault("gamma", copies.native.mdp.discount)
    monitored = imported("stable_baselines3.common.vec_env:VecMonitor")(copies)
    try:
        return imported(ALGORITHMS[name].home)(env=monitored, seed=seed, **settings)
    except (AssertionError, TypeError) as error:
        raise ValueError(f"{name} refuses its settings: {error}") from error


def train(model: Any, steps: int, progress: Callable[[int], object] | None = None) -> Any:
    """Learn from ``steps`` more, rounded up to whole rollouts. After Ctrl-C, ``model`` is as far as it got.

    ``progress`` is called with the number of steps that are newly done.
    """

    def report(*_: Any) -> bool:
        if progress is not None:
            progress(model.n_envs)
        return True

    return model.learn(check_count(steps, "steps", least=0), report, reset_num_timesteps=False)
