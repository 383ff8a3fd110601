"""Many copies of a model as one Gymnasium vector environment, stepped by one kernel."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from envs import problems
from envs.compiled import kernel
from envs.encoding import Encoding
from envs.env import METADATA, check_arguments, chosen_state
from envs.markov.limits import check_count, check_size
from envs.markov.mdp import MDP
from envs.markov.sampling import uniform
from envs.simulator import Simulator, sample_start, sample_step, simulator_of

if TYPE_CHECKING:
    from envs.render.episode import EpisodeRenderer

NEXT_STEP, SAME_STEP, DISABLED = range(3)
MODES = {
    AutoresetMode.NEXT_STEP: NEXT_STEP,
    AutoresetMode.SAME_STEP: SAME_STEP,
    AutoresetMode.DISABLED: DISABLED,
}
# What stands in place of a copy's step count once its episode is over.
OVER = -1
REFUSED = -1


@partial(kernel, _nrt=False)
def _step_all(
    model: Simulator,
    mode: int,
    limit: int,
    states: np.ndarray,
    elapsed: np.ndarray,
    streams: np.ndarray,
    actions: np.ndarray,
    reached: np.ndarray,
    rewards: np.ndarray,
    terminations: np.ndarray,
    truncations: np.ndarray,
) -> int:
    """Fill the last four arrays, and count the episodes that ended; or change nothing and refuse."""
    refused: Any = False
    for copy in range(states.size):
        refused |= np.uint64(actions[copy]) >= np.uint64(model.firsts.shape[1])
        refused |= (mode == DISABLED) & (elapsed[copy] == OVER)
    if refused:
        return REFUSED

    n_ended = 0
    for copy in range(states.size):
        draw, steps = uniform(streams, copy), elapsed[copy] + 1
        if elapsed[copy] == OVER:
            state, reward, terminated = sample_start(model, draw), 0.0, False
        else:
            state, reward, terminated = sample_step(model, states[copy], actions[copy], draw)
        truncated = steps == limit
        reached[copy], rewards[copy], terminations[copy], truncations[copy] = (
            state,
            reward,
            terminated,
            truncated,
        )
        if terminated | truncated:
            n_ended += 1
            steps = OVER
            if mode == SAME_STEP:
                state, steps = sample_start(model, uniform(streams, copy)), 0
        states[copy], elapsed[copy] = state, steps
    return n_ended


@partial(kernel, _nrt=False)
def _restart(model: Simulator, chosen: np.ndarray, states: np.ndarray, streams: np.ndarray) -> None:
    for copy in range(states.size):
        if chosen[copy]:
            states[copy] = sample_start(model, uniform(streams, copy))


class MDPVectorEnv(gym.vector.VectorEnv):
    """``num_envs`` independent copies of `MDPEnv`, with their own time limit and all three autoreset modes.

    ``reset`` takes the options ``"state"``, one label for every copy, and ``"reset_mask"``.
    """

    metadata = METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        mdp: MDP,
        num_envs: int = 1,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        observation: str = "index",
    ) -> None:
        check_arguments(mdp, render_mode)
        self.mdp = mdp
        self.num_envs = num_envs = check_count(num_envs, "num_envs")
        unlimited = max_episode_steps in (None, -1)  # `gymnasium.make` takes -1 for no limit
        self.max_episode_steps = None if unlimited else check_count(max_episode_steps, "max_episode_steps")
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = self.metadata | {"autoreset_mode": self.autoreset_mode}
        self.render_mode = render_mode
        self.encoding = Encoding(mdp, observation)
        width = max(mdp.n_actions, *self.encoding.space.shape or [1])
        check_size(num_envs * width, "entries in each step's observations and masks")
        self.single_observation_space = self.encoding.space
        self.single_action_space = gym.spaces.Discrete(mdp.n_actions)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

        self._model = simulator_of(mdp)
        self._mode = MODES[self.autoreset_mode]
        self._states = np.zeros(num_envs, dtype=np.int64)
        self._elapsed = np.zeros(num_envs, dtype=np.int64)
        self._streams = np.random.default_rng().integers(2**64, size=num_envs, dtype=np.uint64)
        self._started = False
        self._everyone = np.ones(num_envs, dtype=bool)
        self._full_masks = np.ones((num_envs, mdp.n_actions), dtype=np.int8) if mdp.legal.all() else None
        self._renderer: EpisodeRenderer | None = None

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        options = options or {}
        chosen = np.array(options.get("reset_mask", self._everyone))
        if chosen.shape != (self.num_envs,) or chosen.dtype != bool:
            raise ValueError(f"reset_mask must be a bool array of shape ({self.num_envs},), not {chosen!r}")
        if not (self._started or chosen.all()):
            raise gym.error.ResetNeeded("the first reset() must reset every copy")
        state = chosen_state(self.mdp, options, "reset_mask")
        if seed is not None:
            self._seed(seed, chosen)
        _restart(self._model, chosen, self._states, self._streams)
        if state is not None:
            self._states[chosen] = state
        self._elapsed[chosen] = 0
        self._started = True
        if self.render_mode == "human":
            self.render()
        return self.encoding(self._states.copy()), self._info(self._states, chosen)

    def _seed(self, seed: Any, chosen: np.ndarray) -> None:
        """As in Gymnasium's own vector classes, one number seeds the copies with it and its successors."""
        seeds = range(int(seed), int(seed) + self.num_envs) if isinstance(seed, Integral) else list(seed)
        if len(seeds) != self.num_envs:
            raise ValueError(f"{len(seeds)} seeds were given for {self.num_envs} copies")
        copies = [copy for copy in np.flatnonzero(chosen).tolist() if seeds[copy] is not None]
        # A stream scrambles its counter, so neighbouring seeds give unrelated draws.
        self._streams[copies] = [check_count(seeds[copy], "a seed", least=0) % 2**64 for copy in copies]
        if isinstance(seed, Integral):
            super().reset(seed=int(seed))

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        if not self._started:
            raise gym.error.ResetNeeded("call reset() before step()")
        count = self.num_envs
        actions = np.ascontiguousarray(actions)
        if actions.shape != (count,) or actions.dtype.kind not in "iu":
            raise ValueError(
                f"actions must be {count} whole numbers, not {actions.dtype} of shape {actions.shape}"
            )
        actions = actions.astype(np.int64, copy=False)
        illegal = None if self._full_masks is not None else self._illegal(actions)

        reached, rewards = np.empty(count, np.int64), np.empty(count)
        terminations, truncations = np.empty(count, bool), np.empty(count, bool)
        copies = self._states, self._elapsed, self._streams
        results = reached, rewards, terminations, truncations
        n_ended = _step_all(self._model, self._mode, self.max_episode_steps or -1, *copies, actions, *results)
        if n_ended == REFUSED:
            raise self._refusal(actions)

        info = self._info(self._states, self._everyone)
        if n_ended and self._mode == SAME_STEP:
            ended = terminations | truncations
            final_info = self._info(reached, ended)
            if illegal is not None:
                _flag(final_info, "illegal_action", illegal & ended)
                illegal &= ~ended
            info |= {"final_obs": self.encoding(reached), "_final_obs": ended}
            info |= {"final_info": final_info, "_final_info": ended.copy()}
            reached = self._states.copy()
        if illegal is not None:
            _flag(info, "illegal_action", illegal)
        if self.render_mode == "human":
            self.render()
        return self.encoding(reached), rewards, terminations, truncations, info

    def _illegal(self, actions: np.ndarray) -> np.ndarray:
        # An action outside the space is clipped here, and refused by the kernel.
        legal = self.mdp.legal.take(self._states * self.mdp.n_actions + actions, mode="clip")
        return ~legal & (self._elapsed != OVER)

    def _refusal(self, actions: np.ndarray) -> Exception:
        last = self.mdp.n_actions - 1
        for copy in np.flatnonzero((actions < 0) | (actions > last)):
            return ValueError(
                f"copy {copy}: an action is a whole number from 0 to {last}, not {actions[copy]}"
            )
        over = np.flatnonzero(self._elapsed == OVER)[0]
        return gym.error.ResetNeeded(
            f"copy {over} has ended; call reset(options={{'reset_mask': ...}}) first"
        )

    def _info(self, states: np.ndarray, present: np.ndarray) -> dict[str, Any]:
        full = self._full_masks
        masks = self.mdp.legal.view(np.int8).take(states, axis=0) if full is None else full.copy()
        return {"action_mask": masks, "_action_mask": present.copy()}

    def action_masks(self) -> np.ndarray:
        """bool (num_envs, A): which actions are legal now."""
        return self.mdp.legal.take(self._states, axis=0)

    def render(self) -> Any:
        """A frame for each copy. The ``human`` window shows the first."""
        if self.render_mode is None:
            return None
        if self._renderer is None:
            from envs.render.episode import EpisodeRenderer

            self._renderer = EpisodeRenderer(self.mdp, self.render_mode, self.metadata["render_fps"])
        if self.render_mode == "human":
            return self._renderer.render(int(self._states[0]), None)
        return tuple(self._renderer.render(state, None) for state in self._states.tolist())

    def close_extras(self, **kwargs: Any) -> None:
        if self._renderer is not None:
            self._renderer.close()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_model": None, "_renderer": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._model = simulator_of(self.mdp)


def _flag(info: dict[str, Any], key: str, flags: np.ndarray) -> None:
    if flags.any():
        info[key], info[f"_{key}"] = flags, flags.copy()


def make_vector_env(problem: str, **settings: Any) -> MDPVectorEnv:
    """What `gymnasium.make_vec` calls; see `envs.env.make_env`."""
    own = "num_envs", "max_episode_steps", "autoreset_mode", "render_mode", "observation"
    options = {name: settings.pop(name) for name in own if name in settings}
    return MDPVectorEnv(getattr(problems, problem)(**settings), **options)
