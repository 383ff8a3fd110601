"""What a planner returns."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from envs.archive import read_archive, write_archive
from envs.markov.mdp import MDP
from envs.markov.rows import EPSILON, frozen
from envs.markov.storage import pack_model, unpack_model


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """Optimal values and a policy that attains them."""

    mdp: MDP
    values: np.ndarray
    policy: np.ndarray
    error_bound: float
    converged: bool
    iterations: int
    policies: np.ndarray | None = None
    next_values: np.ndarray | None = None

    @property
    def discount(self) -> float:
        return self.mdp.discount

    @property
    def horizon(self) -> int | None:
        return None if self.policies is None else len(self.policies)

    @property
    def expected_return(self) -> float:
        starts = self.mdp.start > 0
        return float(self.mdp.start[starts] @ self.values[starts])

    @cached_property
    def q_values(self) -> np.ndarray:
        mdp = self.mdp
        ahead = mdp.transitions @ (self.values if self.next_values is None else self.next_values)
        q_values = mdp.expected_rewards + mdp.discount * ahead.reshape(mdp.legal.shape)
        return frozen(np.where(mdp.legal, q_values, -np.inf))

    @cached_property
    def optimal_actions(self) -> np.ndarray:
        best = self.q_values.max(axis=1, keepdims=True)
        slack = 2 * self.error_bound if np.isfinite(self.error_bound) else 0
        return self.mdp.legal & (self.q_values >= best - slack - 1e3 * EPSILON)

    def value_of(self, state: Any) -> float:
        return float(self.values[self.mdp.state_index(state)])

    def action_at(self, state: Any) -> Any:
        return self.mdp.actions[self.policy[self.mdp.state_index(state)]]

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = True
    ) -> tuple[np.ndarray, Any]:
        return np.asarray(self.policy[observation]), None

    def save(self, path: str | Path) -> None:
        contents = {field.name: getattr(self, field.name) for field in fields(self)}
        write_archive(path, "solution", contents | {"mdp": pack_model(self.mdp)})

    @classmethod
    def load(cls, path: str | Path) -> Solution:
        with read_archive(path, "solution") as contents:
            return cls(**contents | {"mdp": unpack_model(contents["mdp"])})
