"""What every planner's result can do: name its actions, act in an environment, print, and be saved."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from envs.archive import checked_array, read_archive, write_archive
from envs.encoding import Encoding
from envs.markov.mdp import MDP
from envs.markov.rows import frozen
from envs.markov.storage import pack_model, unpack_model

MAX_PRINTED_STATES = 24


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Plan:
    """A policy for ``mdp``, an action index per state, and how far the numbers beside it can be trusted."""

    kind: ClassVar[str]

    mdp: MDP
    encoding: Encoding
    policy: np.ndarray
    error_bound: float
    converged: bool
    iterations: int

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                frozen(value)

    def action_at(self, state: Any) -> Any:
        """The label of the action to take in the state with this label."""
        return self.mdp.actions[self.policy[self.mdp.state_index(state)]]

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = True
    ) -> tuple[np.ndarray, Any]:
        """The action for one observation or a batch, as in stable-baselines3."""
        return np.array(self.policy[self.encoding.states_of(observation)]), None

    def save(self, path: str | Path) -> None:
        """Write the result and its model to one file. A failed write leaves an older file whole."""
        contents = {field.name: getattr(self, field.name) for field in fields(self)}
        write_archive(
            path, self.kind, contents | {"mdp": pack_model(self.mdp), "encoding": self.encoding.kind}
        )

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read what `save` wrote."""
        with read_archive(path, cls.kind) as contents:
            mdp = contents["mdp"] = unpack_model(contents["mdp"])
            contents["encoding"] = Encoding(mdp, contents["encoding"])
            for field in fields(cls):
                value = contents[field.name]
                if not isinstance(value, field.type):  # type: ignore[arg-type]
                    raise ValueError(f"its contents are damaged: {field.name} is {value!r}")
                if field.name in ("policy", "policies") and value is not None:
                    _check_actions(mdp, value, n_dimensions=1 + (field.name == "policies"))
                elif isinstance(value, np.ndarray):
                    checked_array(value, float, (mdp.n_states,))
            return cls(**contents)

    def _table(self, title: str, columns: Mapping[str, np.ndarray]) -> str:
        """A row per state, with its label, ``columns`` and action; of many, only the first and last few."""
        mdp, half = self.mdp, MAX_PRINTED_STATES // 2
        shown = [*range(min(half, mdp.n_states)), *range(max(half, mdp.n_states - half), mdp.n_states)]
        rows = [["state", *columns, "action"]]
        for state in shown:
            numbers = [f"{column[state] + 0.0:.6g}" for column in columns.values()]
            action = "-" if mdp.terminal[state] else str(mdp.actions[self.policy[state]])
            rows.append([str(mdp.states[state]), *numbers, action])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join([name.ljust(widths[0]), *map(str.rjust, numbers, widths[1:]), action])
            for name, *numbers, action in rows
        ]
        if hidden := mdp.n_states - len(shown):
            lines.insert(1 + half, f"... {hidden:,} more states")
        verdict = "" if self.converged else ", not converged"
        return "\n".join([f"{title}, error bound {self.error_bound:.2g}{verdict}", *lines])


def _check_actions(mdp: MDP, actions: np.ndarray, n_dimensions: int) -> None:
    fits = actions.dtype.kind == "i" and actions.ndim == n_dimensions and actions.shape[-1] == mdp.n_states
    if not (fits and actions.size and 0 <= actions.min() <= actions.max() < mdp.n_actions):
        raise ValueError("its contents are damaged: the policy does not fit the model")
