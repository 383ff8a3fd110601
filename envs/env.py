"""Any model as a Gymnasium environment."""

from __future__ import annotations

from bisect import bisect_right
from operator import index
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np

from envs import problems
from envs.encoding import Encoding
from envs.markov.mdp import MDP

if TYPE_CHECKING:
    from envs.render.episode import EpisodeRenderer

METADATA: dict[str, Any] = {"render_modes": ["human", "rgb_array", "ansi"], "render_fps": 4}
DRAWS_PER_BATCH = 128


def check_arguments(mdp: MDP, render_mode: str | None) -> None:
    if not isinstance(mdp, MDP):
        raise TypeError(f"an environment is made from an MDP, not from {type(mdp).__name__}")
    if render_mode not in (None, *METADATA["render_modes"]):
        raise ValueError(
            f"render_mode must be None or one of {METADATA['render_modes']}, not {render_mode!r}"
        )


def chosen_state(mdp: MDP, options: dict[str, Any], *also_known: str) -> int | None:
    """The state that the options of ``reset`` ask for. Others only warn, since they may be a wrapper's."""
    if unknown := options.keys() - {"state", *also_known}:
        gym.logger.warn("reset ignores the options %s; to choose the start, pass 'state'", list(unknown))
    return mdp.state_index(options["state"]) if "state" in options else None


class MDPEnv(gym.Env[Any, Any]):
    """Samples ``mdp`` one step at a time. Actions are indices; so are observations, unless encoded.

    ``reset(options={"state": label})`` starts anywhere. An illegal action acts as the state's lowest legal
    one and sets ``info["illegal_action"]``. The time limit is `gymnasium.wrappers.TimeLimit`'s job.
    """

    metadata = METADATA

    def __init__(self, mdp: MDP, render_mode: str | None = None, observation: str = "index") -> None:
        check_arguments(mdp, render_mode)
        self.mdp = mdp
        self.render_mode = render_mode
        self.encoding = Encoding(mdp, observation)
        self.observation_space = self.encoding.space
        self.action_space = gym.spaces.Discrete(mdp.n_actions)
        self.state: int | None = None
        self._last_action: int | None = None
        self._renderer: EpisodeRenderer | None = None
        self._draws: list[float] = []
        self._view_model()

    def _view_model(self) -> None:
        # A memoryview gives Python numbers, several times faster than indexing the array would.
        offsets, _, next_states, rewards, terminated = self.mdp.dynamics
        arrays = offsets, self.mdp.cumulative, next_states, rewards, terminated
        self._tables: tuple[Any, ...] = (self.mdp.n_actions, *(array.data for array in arrays))
        self._start_table = tuple(array.data for array in self.mdp.start_table)
        self._masks = self.mdp.legal.view(np.int8)
        self._full_mask = self._masks[0] if self._masks.all() else None
        self._encoded = self.encoding.kind != "index"

    def _more_draws(self) -> list[float]:
        """Random numbers come in batches, since a single one costs a quarter of a step."""
        self._draws = self.np_random.random(DRAWS_PER_BATCH).tolist()
        return self._draws

    @property
    def np_random(self) -> np.random.Generator:
        return super().np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        self._np_random, self._np_random_seed, self._draws = generator, -1, []

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict]:
        chosen = chosen_state(self.mdp, options) if options else None
        if seed is not None:
            super().reset(seed=seed)
            self._draws = []
        states, cumulative = self._start_table
        draw = (self._draws or self._more_draws()).pop()
        self.state = state = states[bisect_right(cumulative, draw)] if chosen is None else chosen
        self._last_action = None
        if self.render_mode == "human":
            self.render()
        return self.encoding(state), {"action_mask": self._masks[state].copy()}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        n_actions, offsets, cumulative, next_states, rewards, terminated = self._tables
        state = self.state
        if state is None:
            raise gym.error.ResetNeeded("call reset() before step()")
        try:
            taken = asked = index(action)
        except TypeError:
            taken = asked = -1
        if not 0 <= asked < n_actions:
            raise ValueError(f"an action is a whole number from 0 to {n_actions - 1}, not {action!r}")

        pair = state * n_actions + asked
        first, stop = offsets[pair], offsets[pair + 1]
        if first == stop:
            taken = int(self.mdp.taken_actions[state, asked])
            first, stop = offsets[pair - asked + taken], offsets[pair - asked + taken + 1]
        outcome = bisect_right(cumulative, (self._draws or self._more_draws()).pop(), first, stop)
        self.state = state = next_states[outcome]
        self._last_action = taken

        mask = self._full_mask
        info: dict[str, Any] = {"action_mask": (self._masks[state] if mask is None else mask).copy()}
        if taken != asked:
            info["illegal_action"] = True
        if self.render_mode == "human":
            self.render()
        return (
            self.encoding(state) if self._encoded else state,
            rewards[outcome],
            terminated[outcome],
            False,
            info,
        )

    def action_masks(self) -> np.ndarray:
        """Which actions are legal now, as sb3-contrib's MaskablePPO asks."""
        if self.state is None:
            raise gym.error.ResetNeeded("call reset() before action_masks()")
        return self.mdp.legal[self.state].copy()

    def render(self) -> Any:
        if self.render_mode is None:
            gym.logger.warn("render() draws nothing unless the environment is made with a render_mode")
            return None
        if self._renderer is None:
            from envs.render.episode import EpisodeRenderer

            self._renderer = EpisodeRenderer(self.mdp, self.render_mode, self.metadata["render_fps"])
        return self._renderer.render(self.state, self._last_action)

    def close(self) -> None:
        if self._renderer is not None:
            self._renderer.close()
            self._renderer = None

    def __getstate__(self) -> dict[str, Any]:
        """Views and windows cannot be copied; they are made again."""
        return vars(self) | dict.fromkeys(["_tables", "_start_table", "_masks", "_full_mask", "_renderer"])

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._view_model()


def make_env(
    problem: str, render_mode: str | None = None, observation: str = "index", **settings: Any
) -> MDPEnv:
    """What `gymnasium.make` calls: ``settings`` go to the function of `envs.problems` named ``problem``."""
    return MDPEnv(getattr(problems, problem)(**settings), render_mode, observation)


make_env.metadata = METADATA  # type: ignore[attr-defined]  # where `make` looks for the render modes
