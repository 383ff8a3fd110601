"""Our vector environment, as stable-baselines3 wants one."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode

from agents.sb3.extra import base_class
from envs.inspection import DISCOUNT_WITHOUT_MODEL, encoding_of, model_of, time_limit_of
from envs.markov.mdp import MDP
from envs.vector_env import MDPVectorEnv

VecEnv: Any = base_class("stable_baselines3.common.vec_env:VecEnv")
Indices = int | Sequence[int] | None


class SB3VecEnv(VecEnv):
    """``num_envs`` copies of a problem, stepped by one kernel, in place of ``DummyVecEnv``.

    Args:
        problem: a registered id, an environment that has a model, or an `MDP`.
        num_envs: by default one, or as many as a vector environment has.
        max_episode_steps, observation, render_mode: by default, those of ``problem``.

    Attributes:
        native: the `MDPVectorEnv` that does the work.
    """

    def __init__(
        self,
        problem: str | gym.Env | gym.vector.VectorEnv | MDP,
        num_envs: int | None = None,
        *,
        max_episode_steps: int | None = None,
        observation: str | None = None,
        render_mode: str | None = None,
    ) -> None:
        problem = gym.make(problem) if isinstance(problem, str) else problem
        has_discount = hasattr(getattr(problem, "unwrapped", None), "mdp") or isinstance(problem, MDP)
        mdp = model_of(problem, None if has_discount else DISCOUNT_WITHOUT_MODEL)
        self.native = native = MDPVectorEnv(
            mdp,
            getattr(problem, "num_envs", 1) if num_envs is None else num_envs,
            time_limit_of(problem) if max_episode_steps is None else max_episode_steps,
            AutoresetMode.SAME_STEP,
            render_mode or getattr(problem, "render_mode", None),
            observation or encoding_of(problem, mdp).kind,
        )
        self._shared = {
            "mdp": mdp,
            "spec": getattr(problem, "spec", None),
            "render_mode": native.render_mode,
            "metadata": native.metadata,
            "observation_space": native.single_observation_space,
            "action_space": native.single_action_space,
            "action_masks": native.action_masks,
        }
        self._attributes: list[dict[str, Any]] = [{} for _ in range(native.num_envs)]
        super().__init__(native.num_envs, native.single_observation_space, native.single_action_space)

    def reset(self) -> np.ndarray:
        observations, info = self.native.reset(seed=self._seeds)
        for copy, options in enumerate(self._options):
            if options:
                only = {"reset_mask": np.arange(self.num_envs) == copy}
                observations, info = self.native.reset(options=options | only)
        self.reset_infos = [{"action_mask": mask} for mask in info["action_mask"]]
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        observations, rewards, terminated, truncated, info = self.native.step(self._actions)
        dones, final = terminated | truncated, info.get("final_info", {})
        infos = [{"action_mask": mask, "TimeLimit.truncated": False} for mask in info["action_mask"]]
        for copy in dones.nonzero()[0].tolist():
            self.reset_infos[copy] = {"action_mask": infos[copy]["action_mask"]}
            infos[copy] = {
                "action_mask": final["action_mask"][copy],
                # The algorithms bootstrap from the last observation unless the episode really terminated.
                "TimeLimit.truncated": not terminated[copy],
                "terminal_observation": info["final_obs"][copy],
            }
        for part in info, final:
            if "illegal_action" in part:
                for copy in part["illegal_action"].nonzero()[0].tolist():
                    infos[copy]["illegal_action"] = True
        return observations, rewards.astype(np.float32), dones, infos

    def get_attr(self, attr_name: str, indices: Indices = None) -> list[Any]:
        try:
            return [(self._shared | self._attributes[copy])[attr_name] for copy in self._get_indices(indices)]
        except KeyError:
            raise AttributeError(f"the copies of an SB3VecEnv have no attribute {attr_name!r}") from None

    def set_attr(self, attr_name: str, value: Any, indices: Indices = None) -> None:
        if attr_name in self._shared or hasattr(self.native, attr_name):
            raise AttributeError(f"{attr_name!r} is fixed when an SB3VecEnv is made; make another")
        for copy in self._get_indices(indices):
            self._attributes[copy][attr_name] = value

    def env_method(self, method_name: str, *args: Any, indices: Indices = None, **kwargs: Any) -> list[Any]:
        if method_name not in ("action_masks", "render"):
            raise AttributeError(
                f"the copies of an SB3VecEnv have action_masks and render, not {method_name!r}"
            )
        results = getattr(self.native, method_name)(*args, **kwargs)
        return [None if results is None else results[copy] for copy in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class: type, indices: Indices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def get_images(self) -> list[Any]:
        return self.env_method("render")

    def close(self) -> None:
        self.native.close()
